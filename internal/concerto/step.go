package concerto

import "slices"

type stepKind uint8

const (
	beginStep stepKind = iota
	splitStep
	startStep
	enterStep
	endStep
	undoStep
)

// step is a move that is due, and may be waiting for a guard.
type step struct {
	node *node
	kind stepKind
	// index is the place or the transition.
	index int
	cause Cause
	// obstacle is what the step last waited for.
	obstacle obstacle
}

func (e *Engine) try(s *step) {
	n := s.node
	delete(n.parked, s)
	switch s.kind {
	case beginStep:
		e.beginBehavior(s)
	case endStep:
		e.endBehavior(n)
	case undoStep:
		if held, ok := e.acquire(s); ok {
			e.start(s, held)
		}
	case splitStep:
		e.split(s)
	case startStep:
		from, to := []Spot{n.typ.BeforeSpot(s.index)}, n.typ.OnSpot(s.index)
		if !e.mayEnter(s, to) {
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
	e.actions = append(e.actions, action{s, held})
	e.emit(Event{Kind: Started, Node: s.node.id, Action: id, Transition: s.index, Undo: s.kind == undoStep})
}

func (e *Engine) split(s *step) {
	n, place := s.node, Spot(s.index)
	transitions := n.typ.Outgoing(n.run.Behavior, s.index)
	before := make([]Spot, len(transitions))
	for i, tr := range transitions {
		before[i] = n.typ.BeforeSpot(tr)
	}
	for _, index := range n.typ.portsAt[place] {
		p := &n.ports[index]
		if p.kind != Provide || slices.ContainsFunc(before, func(b Spot) bool { return n.typ.InGroup(index, b) }) {
			continue
		}
		if p.tokens == 1 || e.cautious && !n.stillProvidedAfter(index, place) {
			if !e.mayLeave(s, p) {
				return
			}
		}
	}
	e.move(n, []Spot{place}, before, s.cause)
	for _, tr := range transitions {
		e.owe(n, startStep, tr, s.cause)
	}
	n.run.moving--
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
		e.owe(n, splitStep, s.index, s.cause)
	}
	r.moving--
	e.endIfStill(n)
}

// endTransition needs no guard: it can activate no use port and deactivate no provide port.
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
		if r.takes[index]--; r.takes[index] == 0 {
			e.endTurns(p, p.base)
		}
	}
	for _, index := range n.typ.Transitions[transition].Takes {
		e.dropOldClaim(&n.ports[index], cause)
	}
	e.move(n, []Spot{on}, []Spot{n.typ.AfterSpot(transition, arm)}, cause)
	e.signal(n, pointKey{Done, transition, n.behaviors}, cause)
	e.settleEndings(n, transition, arm, cause)
	r.moving--
	e.endIfStill(n)
}

// move adds tokens before it removes any, so a port that spans the step never blinks.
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

// leaveBehind notes that no token will be on a spot again, which may end a turn.
func (e *Engine) leaveBehind(n *node, spot Spot, cause Cause) {
	r := n.run
	for _, index := range r.periodAt[spot] {
		period := &r.Periods[index]
		p := &n.ports[period.Port]
		if period.Open || p.kind == Provide {
			continue
		}
		p.cause = e.later(p.cause, cause)
		if r.stays[index]--; r.stays[index] == 0 {
			e.endTurns(p, p.base+period.Epoch)
		}
	}
}
