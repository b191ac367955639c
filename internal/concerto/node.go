package concerto

import "slices"

type node struct {
	id         NodeID
	name, host string
	typ        *Type
	present    bool
	tokens     map[Spot]Cause
	ports      []port
	// cause is when the node last became free for its next job.
	cause Cause

	// queue holds the job under way, then those to come.
	queue []job
	// behaviors counts those that have begun; run is the one under way.
	behaviors int
	run       *run
	failed    bool

	gates   map[pointKey]*gate
	signals map[pointKey][]*condition
	// idleWaiters wait for the queue to empty.
	idleWaiters []*thread
	parked      map[*step]struct{}
}

// job is a behavior to run or, without one, a transition's script to run as an undo.
type job struct {
	behavior string
	undo     int
	cause    Cause
}

// run is the progress of one execution.
type run struct {
	*Execution
	// inbound and arrived are indexed by the execution's slots.
	inbound []int32
	arrived [][]Spot
	// resolved is when each slot last lost an inbound ending.
	resolved []Cause
	// stays and takes count down, by period, what is not yet left behind.
	stays []int32
	takes []int
	// moving counts the steps and actions that are owed.
	moving int
	// deviated is set once a switch took another arm, lostTake if that skipped a renewal.
	deviated, lostTake bool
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
	s := &step{node: n, kind: beginStep, cause: e.later(n.cause, j.cause)}
	if j.behavior == "" {
		s.kind, s.index = undoStep, j.undo
	}
	e.readySteps.push(s)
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
		stays: make([]int32, len(x.Periods)), takes: make([]int, len(x.Periods)),
	}
	for i := range x.Periods {
		r.stays[i], r.takes[i] = x.Periods[i].stays, len(x.Periods[i].Takes)
	}
	n.run = r
	e.emit(Event{Kind: BehaviorBegan, Node: n.id, Count: n.behaviors})
	for _, spot := range x.From.Spots {
		n.tokens[spot] = s.cause
		switch token := n.typ.spots[spot]; token.Phase {
		case Before:
			e.owe(n, startStep, token.Transition, s.cause)
		case After:
			r.arrived[x.slot[token.Place]] = append(r.arrived[x.slot[token.Place]], spot)
		case OnPlace, On:
		}
	}
	for slot, place := range x.places {
		_, marked := n.tokens[Spot(place)]
		switch {
		case x.loop && marked && len(x.leavingAtStart(place)) > 0:
			e.owe(n, splitStep, place, s.cause)
		case r.inbound[slot] == 0:
			e.resolve(n, slot)
		}
	}
	e.endIfStill(n)
}

// owe queues a step of the behavior under way.
func (e *Engine) owe(n *node, kind stepKind, index int, cause Cause) {
	n.run.moving++
	e.readySteps.push(&step{node: n, kind: kind, index: index, cause: cause})
}

func (e *Engine) endIfStill(n *node) {
	if n.run.moving == 0 {
		e.readySteps.push(&step{node: n, kind: endStep})
	}
}

// resolve goes on from a place that no further token can reach.
func (e *Engine) resolve(n *node, slot int) {
	r := n.run
	place := r.places[slot]
	cause, marked := n.tokens[Spot(place)]
	switch {
	case len(r.arrived[slot]) > 0:
		e.owe(n, enterStep, place, r.resolved[slot])
	case marked && len(r.leaving(place)) > 0:
		e.owe(n, splitStep, place, e.later(cause, r.resolved[slot]))
	case !marked:
		e.skipPlace(n, place, r.resolved[slot])
	}
}

// skipPlace gives up a place that a switch has cut off, and what only it leads to.
func (e *Engine) skipPlace(n *node, place int, cause Cause) {
	e.leaveBehind(n, Spot(place), cause)
	for _, i := range n.run.leaving(place) {
		tr := &n.typ.Transitions[i]
		if _, planned := n.run.order.latest[n.typ.OnSpot(i)]; planned && len(tr.Takes) > 0 {
			n.run.lostTake = true
		}
		e.leaveBehind(n, n.typ.BeforeSpot(i), cause)
		e.leaveBehind(n, n.typ.OnSpot(i), cause)
		e.settleEndings(n, i, -1, cause)
	}
}

// settleEndings tells a transition's destinations which of them gets its token, if any.
func (e *Engine) settleEndings(n *node, transition, chosen int, cause Cause) {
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
		if r.lostTake || !equivalent(state, r.To, n.queue[1:]) {
			e.emit(Event{Kind: Diverged, Node: n.id, Count: n.behaviors})
			return
		}
		for _, transition := range r.Fired {
			e.signal(n, pointKey{Done, transition, n.behaviors}, n.cause)
		}
	}
	for i := range r.Periods {
		p := &n.ports[r.Periods[i].Port]
		if last := i+1 == len(r.Periods) || r.Periods[i+1].Port != p.index; last {
			p.base += r.Periods[i].Epoch
		}
		// The next behavior decides anew whether the port refuses.
		e.wake(&p.waiters)
	}
	e.dequeue(n)
}

// equivalent reports whether the queued behaviors lead from the actual state to
// where they would from the planned one, with the same turns on every port and
// no loss of data that the plan did not show.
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
