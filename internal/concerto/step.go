package concerto

import "slices"

type stepKind uint8

// The end of an action is not among these, because it never waits: see endTransition.
const (
	beginBehaviorStep stepKind = iota
	leaveStep                  // from a place to before each of its transitions
	beginActionStep            // from before a transition onto it
	enterStep                  // from after transitions onto their destination
	endBehaviorStep
	undoStep
	checkStep
	checkpointStep
)

// step is a move that is due, and may be waiting for a guard.
type step struct {
	node *node
	kind stepKind
	// index is the place, the transition or the checkpoint.
	index int
	cause Cause
	// obstacle is what the step last waited for.
	obstacle obstacle
}

// try takes a step, or parks it on whatever holds it back.
func (e *Engine) try(s *step) {
	n := s.node
	delete(n.parked, s)
	switch s.kind {
	case beginBehaviorStep:
		e.beginBehavior(s)
	case endBehaviorStep:
		e.endBehavior(n)
	case undoStep:
		if !e.pass(s, n.gates[pointKey{kind: CleanUp}]) {
			return
		}
		if held, ok := e.acquire(s); ok {
			e.start(s, held)
		}
	case checkStep:
		e.check(s)
	case checkpointStep:
		e.reach(s)
	case leaveStep:
		e.leave(s)
	case beginActionStep:
		from, to := []Spot{n.typ.BeforeSpot(s.index)}, n.typ.OnSpot(s.index)
		e.signal(n, pointKey{Ready, s.index, n.behaviors}, s.cause)
		if !e.pass(s, n.gates[pointKey{Start, s.index, n.behaviors}]) || !e.mayEnter(s, to) {
			return
		}
		if held, ok := e.acquire(s); ok {
			e.move(n, from, []Spot{to}, s.cause)
			e.start(s, held)
		}
	case enterStep:
		e.enter(s)
	}
}

func (e *Engine) start(s *step, held []*resource) {
	id := Action(len(e.actions))
	e.actions = append(e.actions, action{s, held, e.occupy(s)})
	if s.kind == checkStep {
		e.emit(Event{Kind: Checking, Node: s.node.id, Action: id})
		return
	}
	e.emit(Event{Kind: Started, Node: s.node.id, Action: id, Transition: s.index, Undo: s.kind == undoStep})
}

// reports says whether an implied step waits for an answer, or passes at once.
func (e *Engine) reports(n *node, implied *Transition) bool {
	return e.RunsChecks || e.TakesTime != nil && e.TakesTime(n.id, implied)
}

func (e *Engine) check(s *step) {
	switch {
	case !e.pass(s, s.node.gates[pointKey{kind: Examine}]):
	case !e.reports(s.node, ClosingCheck):
		s.node.cause = s.cause
		e.endJob(s)
	case e.machineIsFree(s):
		e.start(s, nil)
	}
}

func (e *Engine) leave(s *step) {
	n, place := s.node, Spot(s.index)
	transitions := n.typ.Outgoing(n.run.Behavior, s.index)
	before := make([]Spot, len(transitions))
	for i, tr := range transitions {
		before[i] = n.typ.BeforeSpot(tr)
	}
	closing := make([]*port, 0, 4)
	for _, index := range n.typ.portsAt[place] {
		p := &n.ports[index]
		if p.kind != Provide || slices.ContainsFunc(before, func(b Spot) bool { return n.typ.InGroup(index, b) }) {
			continue
		}
		if p.tokens == 1 || e.cautious && !n.stillProvidedAfter(index, place) {
			closing = append(closing, p)
		} else if e.loose && !n.stillProvidedAfter(index, place) {
			p.raced = true
		}
	}
	if e.loose {
		closing = e.skipRaces(s, closing)
	}
	if !e.announce(s, closing) || slices.ContainsFunc(closing, func(p *port) bool { return !e.mayLeave(s, p) }) {
		return
	}
	e.move(n, []Spot{place}, before, s.cause)
	for _, tr := range transitions {
		e.scheduleStep(n, beginActionStep, tr, s.cause)
	}
	n.run.unfinished--
}

// announce tells users that ports are due to go down, once nothing else holds the step back.
// Until then it parks the step, and returns false.
func (e *Engine) announce(s *step, closing []*port) bool {
	n := s.node
	tell := func(kind PointKind) {
		for _, p := range closing {
			if key := (pointKey{kind, p.index, p.begun}); n.signals[key] != nil && n.othersWaitToLeave(p) {
				e.signal(n, key, s.cause)
			}
		}
	}
	tell(Near)
	for _, p := range closing {
		if g := n.gates[pointKey{Leave, p.index, p.begun}]; g != nil && g.ordered > 0 {
			return e.pass(s, g)
		} else if g != nil {
			s.cause = e.later(s.cause, g.cause)
		}
	}
	tell(Due)
	return true
}

// othersWaitToLeave reports whether all of a port's tokens but one are parked on their way out.
// Only a cautious run parks more than one. It then gives the signal no earlier than any real run would.
func (n *node) othersWaitToLeave(p *port) bool {
	waiting := 1
	for s := range n.parked {
		if s.kind == leaveStep && n.typ.InGroup(p.index, Spot(s.index)) {
			waiting++
		}
	}
	return waiting >= p.tokens
}

// stillProvidedAfter reports whether, under every timing from here on, another
// token keeps the port active when the one on place leaves.
func (n *node) stillProvidedAfter(port int, place Spot) bool {
	step := n.run.order.leaves(place)
	seen := map[Spot]bool{place: true}
	for spot := range n.tokens {
		if n.run.outlasts(port, spot, step, seen) {
			return true
		}
	}
	return false
}

func (e *Engine) enter(s *step) {
	n, r, place := s.node, s.node.run, Spot(s.index)
	if !e.mayEnter(s, place) {
		return
	}
	s.cause = e.later(s.cause, n.cause)
	to := []Spot{place}
	if resting, marked := n.tokens[place]; marked {
		s.cause = e.later(s.cause, resting)
		n.tokens[place], to = s.cause, nil
	}
	e.move(n, r.arrived[r.slot[s.index]], to, s.cause)
	if len(r.leaving(s.index)) > 0 {
		e.scheduleStep(n, leaveStep, s.index, s.cause)
	}
	r.unfinished--
	e.endIfDone(n)
}

// endTransition moves a token off its transition.
// That can neither activate a use port nor deactivate a provide port, so it needs no guard.
func (e *Engine) endTransition(n *node, transition, arm int, cause Cause) {
	r, on := n.run, n.typ.OnSpot(transition)
	r.deviated = r.deviated || arm != 0
	for i, index := range r.periodAt[on] {
		period := &r.Periods[index]
		if !period.Renews() || !slices.Contains(period.Takes, transition) {
			continue
		}
		p := &n.ports[n.typ.portsAt[on][i]]
		p.cause = e.later(p.cause, cause)
		if r.renewalsLeft[index]--; r.renewalsLeft[index] == 0 {
			e.endEpochs(p, p.baseEpoch)
		}
	}
	for _, index := range n.typ.Transitions[transition].Takes {
		e.dropOldClaim(&n.ports[index], cause)
	}
	e.move(n, []Spot{on}, []Spot{n.typ.AfterSpot(transition, arm)}, cause)
	e.signal(n, pointKey{Done, transition, n.behaviors}, cause)
	e.resolveArms(n, transition, arm, cause)
	r.unfinished--
	e.endIfDone(n)
}

// move adds tokens before it removes any, so a port that holds both spots stays active.
func (e *Engine) move(n *node, from, to []Spot, cause Cause) {
	for _, spot := range to {
		n.tokens[spot] = cause
		for i, index := range n.typ.portsAt[spot] {
			e.addToken(&n.ports[index], spot, i, cause)
		}
	}
	for _, spot := range from {
		delete(n.tokens, spot)
		for _, index := range n.typ.portsAt[spot] {
			e.removeToken(&n.ports[index], cause)
		}
		e.leaveBehind(n, spot, cause)
	}
	e.emit(Event{Kind: Moved, Node: n.id, From: from, To: to})
}

// leaveBehind notes that no token will be on a spot again, which may end an epoch.
func (e *Engine) leaveBehind(n *node, spot Spot, cause Cause) {
	r := n.run
	for _, index := range r.periodAt[spot] {
		period := &r.Periods[index]
		p := &n.ports[period.Port]
		if period.Open || p.kind == Provide {
			continue
		}
		p.cause = e.later(p.cause, cause)
		if r.spotsLeft[index]--; r.spotsLeft[index] == 0 {
			e.endEpochs(p, p.baseEpoch+period.Epoch)
		}
	}
}
