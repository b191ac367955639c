package concerto

import "slices"

// port is the state of one port or claim of one node.
type port struct {
	node   *node
	index  int
	kind   PortKind
	tokens int
	// base is the turn at the start of the behavior under way. Turns up to
	// begun have begun, and those up to ended have ended.
	base, begun, ended int
	// cause is the port's last change.
	cause Cause
	links []*link
	// waiters and threadWaiters are woken by any change that could let them through.
	waiters       []*step
	threadWaiters []*thread

	// A use port's side.
	connected      bool
	maxUnavailable int
	ties           []boundTie
	// heldUntil gives, by provider, the last turn that a tie holds it for. The first dcon fills it.
	heldUntil map[*port]int
	// down counts providers that are not active.
	down int
	// needing is set while the port is active and no tie speaks for it.
	needing bool

	// A provide port's side: the links whose user is needing.
	needed map[*link]struct{}

	// A claim's side.
	next   string
	claims []*claim
}

type link struct {
	user, provider *port
	// leaving is set when the program disconnects the link.
	leaving bool
	// atUser and atProvider are its positions in the two ports' links, so that a disconnection searches neither.
	atUser, atProvider int
}

type boundTie struct {
	*Tie
	provider *port
}

func (t *Tie) spans(turn int) bool { return t.First <= turn && (t.Last == Forever || turn <= t.Last) }

func (p *port) name() string { return p.node.typ.Ports[p.index].Name }

func (p *port) ref() PortRef { return PortRef{p.node.name, p.name()} }

// covered reports whether ties govern the port now. They do not on the arm of
// a switch that the plan did not foresee, where the thesis's guards take over.
func (p *port) covered() bool { return len(p.ties) > 0 && p.begun > p.ended }

// turnAt is the turn that a token begins by reaching a spot, or 0 for none.
// position is the port's place in Type.PortsAt.
func (p *port) turnAt(spot Spot, position int) (turn int, renewal bool) {
	r := p.node.run
	at := r.periodAt[spot]
	if at == nil {
		return 0, false
	}
	period := &r.Periods[at[position]]
	if !period.beginsWith(p.node.typ.spots[spot]) {
		return 0, false
	}
	if turn = p.base + period.Epoch; turn <= p.begun {
		return 0, false
	}
	return turn, period.Continued
}

// beginsWith reports whether a token can be the one that begins the period's turn.
func (p *Period) beginsWith(token Token) bool {
	return !p.Continued || token.Phase == On && slices.Contains(p.Takes, token.Transition)
}

// mayEnter is the first guard: a use port becomes active only while it is provided.
func (e *Engine) mayEnter(s *step, spot Spot) bool {
	n := s.node
	for i, index := range n.typ.portsAt[spot] {
		p := &n.ports[index]
		if p.kind == Provide {
			continue
		}
		turn, _ := p.turnAt(spot, i)
		// Parallel branches each pass the gate, so that each depends on it.
		if at := n.run.periodAt[spot]; at != nil && n.run.Periods[at[i]].beginsWith(n.typ.spots[spot]) {
			period := &n.run.Periods[at[i]]
			g := n.gates[pointKey{Enter, index, p.base + period.Epoch}]
			if (period.Continued || !p.canSpareFailed(g, p.base+period.Epoch)) && !e.pass(s, g) {
				return false
			}
		}
		switch {
		case p.kind == Claim:
			if (p.tokens == 0 || turn > 0) && !e.mayClaim(s, p) {
				return false
			}
		case p.tokens > 0 || p.covered() || turn > 0 && len(p.ties) > 0:
		case !e.provided(s, p):
			return false
		}
	}
	return true
}

// canSpareFailed reports whether a shut entry gate waits only for members of a
// group that have failed, and for few enough of them.
func (p *port) canSpareFailed(g *gate, turn int) bool {
	if g == nil || g.pending == 0 || !g.faulty || p.kind != Use {
		return false
	}
	// The latest conditions tend to be met last, so this ends early.
	for _, c := range slices.Backward(g.conditions) {
		if !c.met && !c.source.failed {
			return false
		}
	}
	up := 0
	for _, tie := range p.ties {
		if tie.spans(turn) && tie.provider.begun >= tie.Epoch {
			if tie.provider.node.failed && tie.provider.tokens > 0 && g.awaits(tie.provider.node) {
				return false
			}
			up++
		}
	}
	staying := 0
	for _, l := range p.links {
		if !l.leaving {
			staying++
		}
	}
	return up > 0 && staying-up <= p.maxUnavailable
}

// provided is the thesis's rule for a use port without ties.
func (e *Engine) provided(s *step, p *port) bool {
	if !p.connected {
		e.park(s, &p.waiters, obstacle{kind: Unconnected, port: p})
		return false
	}
	for _, l := range p.links {
		if l.leaving && len(p.ties) > 0 {
			continue
		}
		if l.provider.tokens == 0 || len(p.ties) == 0 && l.provider.refusing() {
			e.park(s, &p.waiters, obstacle{kind: NotProvided, port: p, other: l.provider})
			return false
		}
		s.cause = e.later(s.cause, l.provider.cause)
	}
	s.cause = e.later(s.cause, p.cause)
	return true
}

// refusing reports whether a provide port is only waiting to go down.
func (p *port) refusing() bool {
	n := p.node
	if n.run == nil {
		return false
	}
	stays := func(tr int) bool { return n.typ.InGroup(p.index, n.typ.BeforeSpot(tr)) }
	for spot := range n.tokens {
		if !n.typ.InGroup(p.index, spot) {
			continue
		}
		if n.typ.spots[spot].Phase != OnPlace {
			return false
		}
		if leaving := n.run.leaving(int(spot)); len(leaving) == 0 || slices.ContainsFunc(leaving, stays) {
			return false
		}
	}
	return true
}

// mayLeave is the second guard: a provide port goes down only when nobody needs it.
func (e *Engine) mayLeave(s *step, p *port) bool {
	if !e.pass(s, p.node.gates[pointKey{Leave, p.index, p.begun}]) {
		return false
	}
	if p.neededBy() != nil {
		e.park(s, &p.waiters, obstacle{kind: InUse, port: p})
		return false
	}
	s.cause = e.later(s.cause, p.cause)
	return true
}

// neededBy finds a user without ties that cannot do without this provider.
func (p *port) neededBy() *link {
	for l := range p.needed {
		if l.user.cannotSpare() {
			return l
		}
	}
	return nil
}

func (p *port) cannotSpare() bool { return p.down >= p.maxUnavailable || p.down+1 >= len(p.links) }

func (e *Engine) addToken(p *port, spot Spot, position int, cause Cause) {
	p.tokens++
	turn, renewal := p.turnAt(spot, position)
	if turn > 0 {
		p.begun = turn
	}
	switch p.kind {
	case Provide:
		if turn > 0 {
			e.signal(p.node, pointKey{Up, p.index, turn}, cause)
		}
		if p.tokens == 1 {
			e.providerChanged(p, PortUp, -1, cause)
			break
		}
		// A token that waited as the last in the group may not be that any more.
		e.wake(&p.waiters)
		if g := p.node.gates[pointKey{Leave, p.index, p.begun}]; g != nil {
			e.wake(&g.waiters)
		}
	case Use:
		if turn > 0 || p.tokens == 1 && !p.covered() {
			event := Event{Kind: EpochBegan, Node: p.node.id, Port: p.index, Count: p.begun, Renewal: renewal}
			if event.AtPlace = p.node.typ.spots[spot].Phase == OnPlace; event.AtPlace {
				event.View = e.View(p.node.id, p.index)
			}
			e.emit(event)
		}
		if p.tokens == 1 && len(p.waiters) > 0 {
			e.wake(&p.waiters)
		}
		e.updateNeed(p, cause)
	case Claim:
		if p.tokens == 1 || turn > 0 {
			e.takeClaim(p, p.next)
		}
	}
}

func (e *Engine) removeToken(p *port, cause Cause) {
	if p.tokens--; p.tokens > 0 {
		return
	}
	switch p.kind {
	case Provide:
		e.providerChanged(p, PortDown, 1, cause)
	case Use:
		p.cause = e.later(p.cause, cause)
		e.updateNeed(p, cause)
		e.wakeThreads(&p.threadWaiters)
	case Claim:
		e.dropClaims(p, len(p.claims), cause)
	}
}

func (e *Engine) providerChanged(p *port, kind EventKind, down int, cause Cause) {
	p.cause = cause
	e.emit(Event{Kind: kind, Node: p.node.id, Port: p.index, Count: p.begun})
	for _, l := range p.links {
		user := l.user
		user.down += down
		if kind == PortDown {
			continue
		}
		e.wake(&user.waiters)
		if user.needing && len(user.links) > 1 {
			e.wakeProviders(user, cause)
		}
	}
}

func (e *Engine) wakeProviders(user *port, cause Cause) {
	for _, l := range user.links {
		if p := l.provider; p.tokens > 0 {
			p.cause = e.later(p.cause, cause)
			e.wake(&p.waiters)
			e.wakeThreads(&p.threadWaiters)
		}
	}
}

func (e *Engine) updateNeed(p *port, cause Cause) {
	needing := p.tokens > 0 && !p.covered()
	if needing == p.needing {
		return
	}
	p.needing = needing
	for _, l := range p.links {
		l.setNeeded(needing)
	}
	if !needing {
		e.wakeProviders(p, cause)
	}
}

func (l *link) setNeeded(needed bool) {
	if !needed {
		delete(l.provider.needed, l)
		return
	}
	if l.provider.needed == nil {
		l.provider.needed = map[*link]struct{}{}
	}
	l.provider.needed[l] = struct{}{}
}

// endTurns ends the turns of a use port or a claim up to last.
func (e *Engine) endTurns(p *port, last int) {
	for p.ended < last {
		p.ended++
		e.signal(p.node, pointKey{over, p.index, p.ended}, p.cause)
	}
	if p.kind == Use {
		e.updateNeed(p, p.cause)
		e.wakeThreads(&p.threadWaiters)
	}
}

func (e *Engine) connect(l *link) {
	user := l.user
	l.atUser, l.atProvider = len(user.links), len(l.provider.links)
	user.links = append(user.links, l)
	l.provider.links = append(l.provider.links, l)
	if l.provider.tokens == 0 {
		user.down++
	}
	l.setNeeded(user.needing)
}

func (e *Engine) disconnect(l *link) {
	user := l.user
	last := user.links[len(user.links)-1]
	user.links[l.atUser], last.atUser = last, l.atUser
	user.links = user.links[:len(user.links)-1]
	last = l.provider.links[len(l.provider.links)-1]
	l.provider.links[l.atProvider], last.atProvider = last, l.atProvider
	l.provider.links = l.provider.links[:len(l.provider.links)-1]
	if l.provider.tokens == 0 {
		user.down--
	}
	l.setNeeded(false)
	user.connected = len(user.links) > 0 || len(user.ties) > 0
	e.wake(&user.waiters)
	e.wake(&l.provider.waiters)
	e.wakeThreads(&l.provider.threadWaiters)
	e.wakeThreads(&user.threadWaiters)
}
