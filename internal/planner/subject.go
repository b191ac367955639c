package planner

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// subject is one instance as the planner sees it. A replaced instance is two
// subjects: one that is removed, and its successor.
type subject struct {
	id, rank       int
	name, instance string
	typ            *concerto.Type
	entry          *record.Instance
	// want is nil for an instance that is removed.
	want                   *concerto.Instance
	added, forgotten       bool
	lostMachine            bool
	predecessor, successor *subject
	assumed, uncertain     bool
	// wiped is set when the undo of a failed check loses data.
	wiped bool
	// editedFrom is its type as recorded, if the definition has changed.
	editedFrom *concerto.Type
	// inFlight lists the transitions whose actions are still to be collected.
	inFlight []string
	// newParams have just been declared; waiting ones are for a service that is stopped.
	newParams, waiting []string
	motives            []motive
	// follows is set when the first motive comes from a provider that goes down.
	follows bool

	start, goal *concerto.State
	// resume is the unfinished behavior that goes on first, if any.
	resume *Step
	// listed is how many of want.Behaviors are behind it. halfway lets the next begin off its usual state.
	listed  int
	halfway bool
	// own holds the duties that come from its own configuration.
	own []duty

	// uses and offers are indexed by port, and nil for ports of another kind.
	uses   []*usage
	offers []*offer
	claims map[string]concerto.ClaimNames

	// bans and wishes are what failures elsewhere have taught.
	bans     []duty
	wishes   []duty
	together bool
	// pinned is a way fixed by the exact search.
	pinned *way
	// knot is the set that was searched with it.
	knot []*subject

	duties []duty
	way    *way
	// threaded is set when the program has a thread for it.
	queued, planned, threaded bool
}

func (s *subject) removed() bool { return s.want == nil }

func (s *subject) portName(port int) string { return s.instance + "." + s.typ.Ports[port].Name }

// shift is 1 for a port that comes up with the instance itself, which is then its first turn.
func (s *subject) shift(port int) int {
	if s.added && s.start.Active[port] {
		return 1
	}
	return 0
}

// offer is a provide port.
type offer struct {
	provider *subject
	port     int
	users    []*usage
	// inUse is set when some user is in the port at the start.
	inUse bool

	// What the provider's way means for its data:
	final record.Binding
	// volatile is set when an action sets an output among the data, which may or may not change it.
	volatile   bool
	publishers []publisher
}

// publisher is a transition that changes a port's data, in a step of the way.
type publisher struct{ step, transition int }

func (o *offer) String() string { return o.provider.portName(o.port) }

func (o *offer) ref() concerto.PortRef {
	return concerto.PortRef{Instance: o.provider.name, Port: o.provider.typ.Ports[o.port].Name}
}

func (o *offer) upAtStart() bool {
	s := o.provider
	return !s.added && !s.forgotten && s.start.Active[o.port]
}

func (o *offer) upAtEnd() bool { return !o.provider.removed() && o.provider.goal.Active[o.port] }

// closes reports whether the period under way at the start ends.
func (o *offer) closes() bool {
	return o.upAtStart() && (o.provider.removed() || o.provider.way.trace(o.port).released >= 0)
}

func (o *offer) lastTurn() int {
	return o.provider.shift(o.port) + len(o.provider.way.trace(o.port).turns)
}

func (o *offer) everUp() bool { return o.upAtStart() || o.lastTurn() > 0 }

// surelyUp reports whether the port is up at some time, whichever way its instance takes.
func (o *offer) surelyUp() bool {
	return o.upAtStart() || o.upAtEnd() || o.provider.shift(o.port) > 0
}

func (o *offer) point(kind concerto.PointKind, turn int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: o.provider.name, Name: o.ref().Port, Count: turn}
}

// usage is a use port with its providers before and after the change.
type usage struct {
	user *subject
	port int
	// linked are connected at the start; relied are those that the user has read.
	linked, relied []*offer
	// members are connected at the end, or until the user is deleted.
	members   []*offer
	connected bool
	// wasConnected is set if the record has the port, even with no provider.
	wasConnected bool
	// roles says, for each of these, which of the lists hold it.
	roles map[*offer]role

	group          bool
	maxUnavailable int

	// What repairs have decided:
	lateArrivals, mustLeave, noDelay, noDataWait bool
	// forced are members that go down together, whatever the cap says.
	forced map[*offer]bool
	// waived are providers that go although this user, which goes too, still holds them.
	waived map[*offer]bool
	// turnOf ties a turn of the user to a provider's turn other than its last.
	turnOf map[tieKey]int

	// What the providers' ways mean for the user:
	rota rota
	news news
	// leaving is set when they make it leave the port; unsure when it is not sure to find them up.
	leaving, unsure bool
	// tied is set when the program has ties for the port; readsEarly when they may leave it with old data.
	tied, readsEarly bool
}

type role uint8

const (
	isLinked role = 1 << iota
	isRelied
	isMember
)

type tieKey struct {
	member *offer
	turn   int
}

func (u *usage) String() string { return u.user.portName(u.port) }

func (u *usage) name() string { return u.user.typ.Ports[u.port].Name }

func (u *usage) is(r role, o *offer) bool { return u.roles[o]&r != 0 }

func (u *usage) activeAtStart() bool { return !u.user.added && u.user.start.Active[u.port] }

func (u *usage) activeAtEnd() bool { return !u.user.removed() && u.user.goal.Active[u.port] }

func (u *usage) passive() bool { return u.user.typ.Def.Uses[u.name()].Passive }

func (u *usage) renewable() bool { return u.user.typ.Ports[u.port].Renewable }

// enough reports whether the user can be in the port with the members that pass a test.
func (u *usage) enough(up func(*offer) bool) bool {
	count := 0
	for _, m := range u.members {
		if up(m) {
			count++
		}
	}
	return count == len(u.members) || count > 0 && len(u.members)-count <= u.maxUnavailable
}
