// Package custody decides what a call may do with a generation that it meets: in Terraform's state, in a journal, in
// a plan's note or in a marker. Each of those is read as a State, and Decide is the one table for all of them.
package custody

// State says who has a generation.
type State uint8

const (
	Free       State = iota // there is none, or it has left the machine
	Unsaved                 // a first apply that has not told Terraform of itself, as far as is known
	HandedOver              // a failed first apply that Terraform has let go of, for the create that follows
	Returned                // given to Terraform, which has saved it unless it was killed just then
	Saved                   // in a state, or to be taken for that
	Superseded              // a failed first apply that a later create has taken over
	Destroyed
)

// Call is what Terraform asks for.
type Call uint8

const (
	Update Call = iota // or a refresh
	Create
	Destroy
	DestroyTainted // the first half of the replacement of a failed first apply
)

// Case is a call that meets a generation.
type Case struct {
	Call      Call
	State     State
	Own       bool // it is the generation of the call's record
	Fits      bool // a create could go on from what it has done
	Replaces  bool // it is the failed first apply that the create's own plan replaces
	Unclaimed bool // the user says that no state holds it
	Untouched bool // it is a first apply that has neither run nor assumed anything on the machine
	Vouched   bool // an assumption vouches for each of the call's instances on the machine
}

// Verdict is what the call does.
type Verdict uint8

const (
	Refuse   Verdict = iota // leave the generation alone, and fail if it is in the way
	Begin                   // nothing is in the way
	Continue                // go on with the call's own generation
	Resume                  // take an unfinished first apply over
	Adopt                   // take the machine on the user's word, and nothing of the generation
	HandOver                // keep it for the create that follows, and tear nothing down
	LetGo                   // drop it from the state, and tear nothing down
)

// Decide goes by the first row that holds.
func Decide(c Case) Verdict {
	live := c.State != Superseded && c.State != Destroyed
	inNoState := c.State == Unsaved || c.State == HandedOver || c.State == Returned && c.Unclaimed
	switch {
	case c.State == Free, c.State == Destroyed && !c.Own:
		return Begin
	case c.Own && c.State == Superseded && (c.Call == Destroy || c.Call == DestroyTainted):
		return LetGo
	case c.Own && live && c.Call == DestroyTainted:
		return HandOver
	case c.Own && live:
		return Continue
	case c.Call == Create && live && (c.Untouched || c.Fits && (inNoState || c.Replaces)):
		return Resume
	case c.Vouched:
		return Adopt
	}
	return Refuse
}
