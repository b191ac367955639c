package concerto

import (
	"strings"
	"time"
)

// World is the assembly that a program starts from.
type World struct {
	Types map[string]*Type
	Nodes []Node
	// Newcomers gives the claims and the caps of instances that the program adds, by name.
	Newcomers   map[string]Node
	HostCaps    map[string]int
	MaxParallel int
	// OneActionPerInstance takes away the parallelism inside components, for comparisons.
	OneActionPerInstance bool
	// Machines maps hosts that are one machine to one name, so that they share locks.
	Machines map[string]string
}

// Node is an instance that exists before the program starts.
type Node struct {
	Name  string
	Host  string
	State *State
	// Connections has an entry for each connected use port.
	Connections map[string][]PortRef
	// MaxUnavailable is by use port, and 1 without an entry.
	MaxUnavailable map[string]int
	// Claims is keyed by the name in the type; a claim without an entry goes by that name.
	Claims map[string]ClaimNames
}

// ClaimNames is what a claim stands for now, and from its next epoch on.
type ClaimNames struct{ Held, Next string }

// Program is a reconfiguration. A hand-written one is usually a single thread.
// A generated one has a thread for each instance, and ties and orders between them.
type Program struct {
	Threads [][]Instruction
	Ties    []Tie
	Orders  []Order
	// Checkpoints are the jobs of groups.
	Checkpoints []Checkpoint
	// Estimates overrides declared durations.
	Estimates []Estimate
}

// Op is the kind of an instruction.
type Op uint8

// Add to Wait are the six instructions of the thesis, and WaitAll comes from its implementation.
// Undo queues a transition's script without moving a token.
// Check queues the checks of the places on which the instance then rests.
const (
	Add Op = iota
	Del
	Con
	Dcon
	PushB
	Wait
	WaitAll
	Undo
	Check
)

// Instruction is one line of a thread.
type Instruction struct {
	Op       Op
	Instance string
	// Name is the type (Add), use port (Con, Dcon), behavior (PushB) or transition (Undo).
	Name string
	// Host is where Add puts the instance.
	Host string
	// Provider is zero in a Con that connects a port to nobody.
	Provider PortRef
	// Line is the place in the source text, or 0.
	Line int
}

// Forever is the last epoch of a tie that outlasts the program.
const Forever = -1

// Tie binds the epochs First to Last of a use port to one epoch of a provider.
// The user begins them only once the provider's epoch has begun.
// The provider stays up until the user has ended them.
type Tie struct {
	User        PortRef
	First, Last int
	Provider    PortRef
	Epoch       int
	// Loose lets the provider end its epoch before the user has ended its own.
	Loose bool
	Line  int
}

// Order keeps a gate shut until a signal is given.
type Order struct {
	After, Before Point
	Line          int
}

// Point is a moment in the life of one instance.
type Point struct {
	Kind     PointKind
	Instance string
	// Name is a port, a claim or a transition, as the kind needs.
	Name string
	// Count is an epoch, or the position of a behavior among those pushed, from 1, or a checkpoint's number.
	Count int
}

// PointKind says which moment a Point is.
type PointKind uint8

// Signals come first, then gates.
const (
	Up         PointKind = iota // a provide port's epoch has begun
	Released                    // a claim's epoch has ended
	Done                        // a transition of a behavior has succeeded
	Cleared                     // nothing holds back a behavior's Begin any more
	Gone                        // the instance is deleted
	Due                         // a provide port would go down in an epoch, but for its users
	Ready                       // a token has come to a transition of a behavior
	Ended                       // a behavior has ended
	Undone                      // the undos that lead the instance's queue have run
	Healthy                     // the instance's checks have passed
	Near                        // a provide port would go down in an epoch, but for its users and for orders
	Passed                      // a checkpoint has passed
	Enter                       // a use port's epoch begins
	Acquire                     // a claim's epoch begins
	Leave                       // a provide port goes down in an epoch
	Begin                       // a behavior begins
	Arrive                      // the instance is added
	Start                       // the action of a transition starts, in a behavior
	CleanUp                     // an undo starts
	Reach                       // a checkpoint starts
	Examine                     // the instance's checks start
	epochEnded                  // a use port's epoch has ended (a signal for ties only)
)

// Estimate is a declared duration of one instance's transition.
type Estimate struct {
	Instance, Transition string
	Duration             time.Duration
	Line                 int
}

// Successor marks the instance that takes the place of one with the same name.
// No instance's own name can hold it.
const Successor = "~new"

// BaseName is the name in the configuration of an instance in a program.
func BaseName(name string) string { return strings.TrimSuffix(name, Successor) }
