package concerto

import "slices"

// node is the state of one instance during a run.
type node struct {
	id         NodeID
	name, host string
	typ        *Type
	// present is set from the instance's add, or the start, until its del.
	present bool
	// tokens has an entry for each occupied spot: the moment at which the token arrived.
	tokens map[Spot]Cause
	// ports is indexed like Type.Ports. It never grows, so pointers into it stay valid.
	ports []port
	// cause is when the node last became free for its next job.
	cause Cause

	// queue holds the job under way, then those to come.
	queue []job
	// behaviors counts the behaviors that have begun.
	behaviors int
	// run is the behavior under way, or nil.
	run *run
	// failed is set once an action has failed. The node's current job then never ends.
	failed bool

	// gates holds back this node's steps. A point without an entry is open.
	gates map[pointKey]*gate
	// signals lists, by point, the conditions that are met when this node gets there.
	signals map[pointKey][]*condition
	// checkpoints holds the kinds of its checkpoints, by their Count.
	checkpoints map[int]CheckpointKind
	// idleWaiters wait for the queue to empty.
	idleWaiters []*thread
	// parked holds the steps that wait for something, so that Blocks can explain them.
	parked map[*step]struct{}
}

// job is a behavior to run. If behavior is empty, it is a check, or else an undo: the script of the transition numbered
// undo.
type job struct {
	behavior string
	undo     int
	check    bool
	cause    Cause
}

// run is the progress of one execution.
type run struct {
	*Execution
	// inbound counts, by slot, the arms that may still bring a token to the place.
	// The place is neither entered nor left until that is 0.
	inbound []int32
	// arrived lists, by slot, the tokens that wait to enter the place.
	arrived [][]Spot
	// resolved is, by slot, when inbound last went down.
	resolved []Cause
	// spotsLeft counts, by period, the spots that a token is on or may yet reach.
	// At 0 the period's epoch ends.
	spotsLeft []int32
	// renewalsLeft counts, by period, the renewals that have not succeeded yet.
	// At 0 the epoch before the renewal ends.
	renewalsLeft []int
	// unfinished counts the steps that are due and the actions that run. At 0 the behavior ends.
	unfinished int
	// deviated is set once a switch has taken an arm other than its first.
	deviated bool
	// skippedRenewal is set if that cut off a renewal that was planned.
	skippedRenewal bool
}

func (e *Engine) enqueue(n *node, j job) {
	n.queue = append(n.queue, j)
	if len(n.queue) == 1 {
		e.busy++
		e.startJob(n)
	}
}

func (e *Engine) startJob(n *node) {
	j := n.queue[0]
	s := &step{node: n, kind: beginBehaviorStep, cause: e.later(n.cause, j.cause)}
	if j.check {
		s.kind = checkStep
	} else if j.behavior == "" {
		s.kind, s.index = undoStep, j.undo
	}
	e.readySteps.push(s)
}

// endJob ends a check or an undo.
func (e *Engine) endJob(s *step) {
	n := s.node
	if s.kind == checkStep {
		e.signal(n, pointKey{kind: Healthy}, n.cause)
	} else if len(n.queue) == 1 || n.queue[1].behavior != "" || n.queue[1].check {
		e.signal(n, pointKey{kind: Undone}, n.cause)
	}
	e.dequeue(n)
}

func (e *Engine) dequeue(n *node) {
	if n.queue = n.queue[1:]; len(n.queue) > 0 {
		e.startJob(n)
		return
	}
	e.wakeThreads(&n.idleWaiters)
	if e.busy--; e.busy == 0 {
		e.wakeThreads(&e.idleWaiters)
	}
}

func (n *node) state() *State {
	spots := make([]Spot, 0, len(n.tokens))
	for s := range n.tokens {
		spots = append(spots, s)
	}
	return n.typ.StateOf(spots...)
}

func (e *Engine) beginBehavior(s *step) {
	n := s.node
	if !e.pass(s, n.gates[pointKey{kind: Begin, count: n.behaviors + 1}]) {
		return
	}
	n.behaviors++
	n.cause = s.cause
	x := n.state().Run(n.queue[0].behavior)
	r := &run{
		Execution: x, inbound: slices.Clone(x.inbound),
		arrived: make([][]Spot, len(x.places)), resolved: make([]Cause, len(x.places)),
		spotsLeft: make([]int32, len(x.Periods)), renewalsLeft: make([]int, len(x.Periods)),
	}
	for i := range x.Periods {
		r.spotsLeft[i], r.renewalsLeft[i] = x.Periods[i].spots, len(x.Periods[i].Takes)
	}
	n.run = r
	e.emit(Event{Kind: BehaviorBegan, Node: n.id, Count: n.behaviors})
	for _, spot := range x.From.Spots {
		n.tokens[spot] = s.cause
		switch token := n.typ.spots[spot]; token.Phase {
		case Before:
			e.scheduleStep(n, beginActionStep, token.Transition, s.cause)
		case After:
			r.arrived[x.slot[token.Place]] = append(r.arrived[x.slot[token.Place]], spot)
		case OnPlace, On:
		}
	}
	for slot, place := range x.places {
		_, marked := n.tokens[Spot(place)]
		switch {
		case x.selfLoops && marked && len(x.leavingAtStart(place)) > 0:
			e.scheduleStep(n, leaveStep, place, s.cause)
		case r.inbound[slot] == 0:
			e.resolve(n, slot)
		}
	}
	e.endIfDone(n)
}

// scheduleStep queues a step of the behavior under way.
func (e *Engine) scheduleStep(n *node, kind stepKind, index int, cause Cause) {
	n.run.unfinished++
	e.readySteps.push(&step{node: n, kind: kind, index: index, cause: cause})
}

func (e *Engine) endIfDone(n *node) {
	if n.run.unfinished == 0 {
		e.readySteps.push(&step{node: n, kind: endBehaviorStep})
	}
}

// resolve lets tokens enter or leave a place, once no further token can reach it.
func (e *Engine) resolve(n *node, slot int) {
	r := n.run
	place := r.places[slot]
	cause, marked := n.tokens[Spot(place)]
	switch {
	case len(r.arrived[slot]) > 0:
		e.scheduleStep(n, enterStep, place, r.resolved[slot])
	case marked && len(r.leaving(place)) > 0:
		e.scheduleStep(n, leaveStep, place, e.later(cause, r.resolved[slot]))
	case !marked:
		e.skipPlace(n, place, r.resolved[slot])
	}
}

// skipPlace gives up a place that a switch has cut off, and everything that can only be reached through it.
func (e *Engine) skipPlace(n *node, place int, cause Cause) {
	e.leaveBehind(n, Spot(place), cause)
	for _, i := range n.run.leaving(place) {
		tr := &n.typ.Transitions[i]
		if _, planned := n.run.order.latest[n.typ.OnSpot(i)]; planned && len(tr.Takes) > 0 {
			n.run.skippedRenewal = true
		}
		e.leaveBehind(n, n.typ.BeforeSpot(i), cause)
		e.leaveBehind(n, n.typ.OnSpot(i), cause)
		e.resolveArms(n, i, -1, cause)
	}
}

// resolveArms tells each destination of a transition whether it gets the token.
// chosen is -1 if the transition was skipped.
func (e *Engine) resolveArms(n *node, transition, chosen int, cause Cause) {
	r := n.run
	for arm, place := range n.typ.Transitions[transition].Dests {
		slot, spot := r.slot[place], n.typ.AfterSpot(transition, arm)
		if arm == chosen {
			r.arrived[slot] = append(r.arrived[slot], spot)
		} else {
			e.leaveBehind(n, spot, cause)
		}
		r.resolved[slot] = e.later(r.resolved[slot], cause)
		if r.inbound[slot]--; r.inbound[slot] == 0 {
			e.resolve(n, slot)
		}
	}
}

func (e *Engine) endBehavior(n *node) {
	r := n.run
	for _, spot := range e.Spots(n.id) {
		n.cause = e.later(n.cause, n.tokens[spot])
	}
	n.run = nil
	state := r.To
	if r.deviated {
		state = n.state()
	}
	e.emit(Event{Kind: BehaviorEnded, Node: n.id, Count: n.behaviors, State: state})
	if r.deviated {
		if r.skippedRenewal || !equivalent(state, r.To, n.queue[1:]) {
			e.emit(Event{Kind: Diverged, Node: n.id, Count: n.behaviors})
			return
		}
		for _, transition := range r.Fired {
			e.signal(n, pointKey{Ready, transition, n.behaviors}, n.cause)
			e.signal(n, pointKey{Done, transition, n.behaviors}, n.cause)
		}
	}
	for i := range r.Periods {
		p := &n.ports[r.Periods[i].Port]
		if last := i+1 == len(r.Periods) || r.Periods[i+1].Port != p.index; last {
			p.baseEpoch += r.Periods[i].Epoch
		}
		// The next behavior decides anew whether the port refuses.
		e.wake(&p.waiters)
	}
	e.signal(n, pointKey{kind: Ended, count: n.behaviors}, n.cause)
	e.dequeue(n)
}

// equivalent reports whether the program can go on from the actual state as if it were the planned one.
// The queued behaviors must end in the same state and give every port the same epochs.
// They must not lose data unless the plan did too.
func equivalent(actual, planned *State, queue []job) bool {
	samePeriod := func(a, b Period) bool {
		return a.Port == b.Port && a.Epoch == b.Epoch && a.Continued == b.Continued && a.Open == b.Open
	}
	for _, j := range queue {
		if actual == planned || j.behavior == "" {
			break
		}
		a, p := actual.Run(j.behavior), planned.Run(j.behavior)
		if a.Destructive && !p.Destructive || !slices.EqualFunc(a.Periods, p.Periods, samePeriod) {
			return false
		}
		actual, planned = a.To, p.To
	}
	return actual == planned
}
