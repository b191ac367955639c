package concerto

import (
	"maps"
	"slices"
)

// Engine runs a program by the token rules. It takes every step that needs no
// action by itself, and tells its caller which actions to run. Apply, estimate
// and verification differ only in how they answer.
type Engine struct {
	// nodes is indexed by NodeID. It includes those that are not yet added or already deleted.
	nodes   []*node
	threads []*thread
	// checkpoints is the program's, and checkpointsLeft counts those that have not passed.
	checkpoints     []Checkpoint
	checkpointsLeft int
	// instructions counts those of all threads.
	instructions int
	// cautious is set by Verify. A token that could be the last to leave a
	// provide port then waits as if it were the last.
	cautious bool
	// loose is set by Loosen.
	loose bool

	// Advance serves these three queues in this order. Threads go first because instructions take no time.
	readyThreads fifo[*thread]
	freed        fifo[*resource]
	readySteps   fifo[*step]
	// events holds what has happened since Advance last returned.
	events []Event

	// resources and claims get an entry when it is first needed.
	resources map[resourceKey]*resource
	claims    map[resourceKey]*claim
	// rebooted holds the machines that some instance can reboot.
	rebooted map[string]*machine
	// RunsChecks makes the engine report each check, health gate and eviction, and wait for the answer. Otherwise they
	// pass at once.
	RunsChecks bool
	// TakesTime, if set, picks those that are reported even so, because they count in an estimate.
	TakesTime func(node NodeID, implied *Transition) bool
	// These four are copied from the World. serial is its OneActionPerInstance.
	hostCaps    map[string]int
	machines    map[string]string
	maxParallel int
	serial      bool

	// actions is indexed by Action, and causes by Cause. Both only grow.
	actions []action
	causes  []CauseNode
	// busy counts the nodes whose queue is not empty. idleWaiters wait for it to be 0.
	busy        int
	idleWaiters []*thread
}

// Action identifies one run of a transition's script. Actions count from 0 in order of start.
type Action int

type action struct {
	step *step
	// held is nil once the action has ended.
	held []*resource
	// machine is set while the action counts against a reboot of it.
	machine *machine
}

// EventKind says what happened.
type EventKind uint8

// What the engine reports. Only Started, Checking and Reached ask for an answer.
const (
	Started EventKind = iota
	Added
	Deleted
	Connected
	Disconnected
	BehaviorBegan
	BehaviorEnded
	// EpochBegan is a use port's entry, or its renewal.
	EpochBegan
	PortUp
	PortDown
	Moved
	// Diverged says that a switch led the instance off its program. The instance does nothing more.
	Diverged
	// Checking asks for the checks of an instance to be run. Like Started, it needs an answer.
	Checking
	// Reached starts a checkpoint, and needs an answer too.
	Reached
)

// Event is one thing that happened to a node.
type Event struct {
	Kind EventKind
	Node NodeID
	// Action, Transition and Undo describe a Started event.
	Action     Action
	Transition int
	Undo       bool
	// Renewal is set if an epoch began while the port was already active.
	// AtPlace is set if it began on a place, and so with no action.
	Renewal, AtPlace bool
	Port             int
	// Count is the epoch, or the behavior's position among those pushed, from 1, or an index of Program.Checkpoints.
	Count int
	// Provider is the other end of a connection.
	Provider PortRef
	// View is set for an EpochBegan that is AtPlace, and State for a BehaviorEnded.
	// The event carries them because the engine may have moved on before it is read.
	View  []Member
	State *State
	// From and To are the spots that a Moved event empties and fills.
	From, To []Spot
}

// NodeID numbers the world's nodes in order, then those that the program adds.
type NodeID int

// Advance takes all possible steps and returns what happened, in order. The
// slice is valid until the next call.
func (e *Engine) Advance() []Event {
	for {
		if t, ok := e.readyThreads.pop(); ok {
			e.runThread(t)
		} else if r, ok := e.freed.pop(); ok {
			e.admit(r)
		} else if s, ok := e.readySteps.pop(); ok {
			e.try(s)
		} else {
			events := e.events
			e.events = e.events[:0]
			return events
		}
	}
}

// Finish reports that an action succeeded and chose its arm-th destination.
func (e *Engine) Finish(id Action, arm int) {
	s := e.actions[id].step
	e.release(id)
	cause := e.cause(CauseNode{First: s.cause, Action: id})
	switch s.kind {
	case checkpointStep:
		e.passCheckpoint(s, cause)
	case undoStep, checkStep:
		s.node.cause = cause
		e.endJob(s)
	default:
		e.endTransition(s.node, s.index, arm, cause)
	}
}

// Fail reports that an action failed. Its token stays on the transition, so its
// ports stay active. Its locks and its share of the caps are given back.
func (e *Engine) Fail(id Action) {
	if e.release(id); e.actions[id].step.kind == checkpointStep {
		return
	}
	n := e.actions[id].step.node
	n.failed = true
	// A user of a group may now enter without this member.
	for _, signal := range slices.SortedFunc(maps.Keys(n.signals), pointKey.compare) {
		for _, c := range n.signals[signal] {
			if !c.met {
				c.gate.sourceFailed = true
				e.wake(&c.gate.waiters)
			}
		}
	}
}

// Finished reports whether every thread has ended, every queue is empty and every checkpoint has passed.
func (e *Engine) Finished() bool {
	return e.busy+e.checkpointsLeft == 0 &&
		!slices.ContainsFunc(e.threads, func(t *thread) bool { return t.next < len(t.code) })
}

// Nodes is the number of nodes, present or not.
func (e *Engine) Nodes() int { return len(e.nodes) }

// Name is a node's name in the program.
func (e *Engine) Name(id NodeID) string { return e.nodes[id].name }

// Host is where a node runs.
func (e *Engine) Host(id NodeID) string { return e.nodes[id].host }

// Type is a node's type.
func (e *Engine) Type(id NodeID) *Type { return e.nodes[id].typ }

// Failed reports whether an action or a check of a node has failed.
func (e *Engine) Failed(id NodeID) bool { return e.nodes[id].failed }

// Present reports whether a node is added and not deleted.
func (e *Engine) Present(id NodeID) bool { return e.nodes[id].present }

// With manyTokens, ticking spots off is quicker than sorting them. A wide fork is listed after each of its actions.
const manyTokens = 32

// Spots lists, in order, where a node's tokens are.
func (e *Engine) Spots(id NodeID) []Spot {
	spots := slices.AppendSeq(make([]Spot, 0, len(e.nodes[id].tokens)), maps.Keys(e.nodes[id].tokens))
	if len(spots) < manyTokens {
		slices.Sort(spots)
		return spots
	}
	marked := make([]bool, slices.Max(spots)+1)
	for _, spot := range spots {
		marked[spot] = true
	}
	spots = spots[:0]
	for spot, has := range marked {
		if has {
			spots = append(spots, Spot(spot))
		}
	}
	return spots
}

// Active reports whether a node has a token in a port.
func (e *Engine) Active(id NodeID, port int) bool { return e.nodes[id].ports[port].tokens > 0 }

// Member is a provider as one user sees it.
type Member struct {
	Node NodeID
	Port int
}

// View lists the providers that a use port relies on in its current epoch.
// A port that is passive or has no ties relies on every provider that is up and will stay connected.
func (e *Engine) View(id NodeID, index int) []Member {
	p := &e.nodes[id].ports[index]
	var view []Member
	if p.governedByTies() && !p.node.typ.Def.Uses[p.name()].Passive {
		for _, tie := range p.ties {
			if tie.spans(p.begun) && tie.provider.begun >= tie.Epoch {
				view = append(view, Member{tie.provider.node.id, tie.provider.index})
			}
		}
		return view
	}
	for _, l := range p.links {
		if !l.leaving && l.provider.tokens > 0 {
			view = append(view, Member{l.provider.node.id, l.provider.index})
		}
	}
	return view
}

// Providers lists those that are connected to a use port and up, even if the program will disconnect them.
func (e *Engine) Providers(id NodeID, index int) []Member {
	var up []Member
	for _, l := range e.nodes[id].ports[index].links {
		if l.provider.tokens > 0 {
			up = append(up, Member{l.provider.node.id, l.provider.index})
		}
	}
	return up
}

// eventsAtStart is about what one instance reports until its first action.
const eventsAtStart = 8

// emit records an event. A cautious run drops them, since nobody reads them.
func (e *Engine) emit(event Event) {
	if e.cautious {
		return
	}
	// Events are large, and most come at the start, so append's slow growth would cost more than the run.
	if len(e.events) == cap(e.events) {
		e.events = slices.Grow(e.events, max(len(e.events), eventsAtStart*min(len(e.nodes), e.instructions)))
	}
	e.events = append(e.events, event)
}

type fifo[T comparable] struct {
	items []T
	head  int
}

func (q *fifo[T]) push(items ...T) { q.items = append(q.items, items...) }

func (q *fifo[T]) pop() (item T, ok bool) {
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
		return item, false
	}
	q.head++
	return q.items[q.head-1], true
}
