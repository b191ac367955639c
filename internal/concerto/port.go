package concerto

import "slices"

// port is the state of one port or claim of one node.
type port struct {
	node  *node
	index int
	kind  PortKind
	// tokens counts the node's tokens in the port. The port is active while it is above 0.
	tokens int
	// baseEpoch is the port's epoch when the current behavior began. Period.Epoch counts from it.
	baseEpoch int
	// begun is the last epoch that has begun, and ended the last that has ended. Neither ever goes down.
	// ended starts at -1 if the port is active at the start. Provide ports do not keep it up to date.
	begun, ended int
	// cause is the port's last change.
	cause Cause
	// links lists the port's connections, in no particular order.
	links []*link
	// waiters and threadWaiters are woken by any change that could let them through.
	waiters       []*step
	threadWaiters []*thread

	// The fields below are for use ports.

	// connected can be set without any link: the port then runs without a provider.
	connected bool
	// maxUnavailable is how many members of the port's group may be down at once.
	maxUnavailable int
	ties           []boundTie
	// heldUntil gives, by provider, the last epoch of this port that a tie keeps it up for.
	// It is nil until a dcon needs it.
	heldUntil map[*port]int
	// providersDown counts the links whose provider is not active.
	providersDown int
	// needsProviders is set while the port is active and no tie governs it.
	// The second guard then keeps its providers up.
	needsProviders bool

	// The fields below are for provide ports.

	// neededLinks holds exactly the links whose user has needsProviders set.
	neededLinks map[*link]struct{}
	// rises counts the times that it has come up, and heldRise is the one that HoldDown prevents.
	rises, heldRise int
	// raced is set in a loose run once a token has left it that could have been the last.
	raced bool

	// The fields below are for claims.

	// nextName is what the claim is called from its next epoch on, with parameters filled in.
	nextName string
	// claims lists what the port holds, oldest first. During a renewal it may hold both the old name and the new.
	claims []*claim
}

// link is the connection of one use port to one provide port.
type link struct {
	user, provider *port
	// leaving is set from the start if the program will disconnect the link.
	leaving bool
	// atUser and atProvider index the two ports' links, so that disconnecting needs no search.
	atUser, atProvider int
}

type boundTie struct {
	*Tie
	provider *port
}

func (t *Tie) spans(epoch int) bool {
	return t.First <= epoch && (t.Last == Forever || epoch <= t.Last)
}

func (p *port) name() string { return p.node.typ.Ports[p.index].Name }

func (p *port) ref() PortRef { return PortRef{p.node.name, p.name()} }

// governedByTies reports whether the port has ties and is in an epoch.
// An unplanned arm of a switch can activate the port outside any epoch. The two plain guards apply there.
func (p *port) governedByTies() bool { return len(p.ties) > 0 && p.begun > p.ended }

// epochAt is the epoch that a token begins by reaching a spot, or 0 for none.
// position is the port's index in Type.PortsAt(spot).
func (p *port) epochAt(spot Spot, position int) (epoch int, renewal bool) {
	r := p.node.run
	at := r.periodAt[spot]
	if at == nil {
		return 0, false
	}
	period := &r.Periods[at[position]]
	if !period.beginsWith(p.node.typ.spots[spot]) {
		return 0, false
	}
	if epoch = p.baseEpoch + period.Epoch; epoch <= p.begun {
		return 0, false
	}
	return epoch, period.Continued
}

// beginsWith reports whether a token can be the one that begins the period's epoch.
func (p *Period) beginsWith(token Token) bool {
	return !p.Continued || token.Phase == On && slices.Contains(p.Takes, token.Transition)
}

// mayEnter is the first guard: a use port becomes active only while it is provided.
func (e *Engine) mayEnter(s *step, spot Spot) bool {
	n := s.node
	for i, index := range n.typ.portsAt[spot] {
		p := &n.ports[index]
		if p.kind == Provide && p.isHeldDown() {
			return false
		} else if p.kind == Provide {
			continue
		}
		epoch, _ := p.epochAt(spot, i)
		// Parallel branches each pass the gate, so that each depends on it.
		if at := n.run.periodAt[spot]; at != nil && n.run.Periods[at[i]].beginsWith(n.typ.spots[spot]) {
			period := &n.run.Periods[at[i]]
			g := n.gates[pointKey{Enter, index, p.baseEpoch + period.Epoch}]
			if (period.Continued || !p.canSpareFailed(g, p.baseEpoch+period.Epoch)) && !e.pass(s, g) {
				return false
			}
		}
		switch {
		case p.kind == Claim:
			if (p.tokens == 0 || epoch > 0) && !e.mayClaim(s, p) {
				return false
			}
		case p.tokens > 0 || p.governedByTies() || epoch > 0 && len(p.ties) > 0:
		case !e.awaitProviders(s, p):
			return false
		}
	}
	return true
}

// canSpareFailed reports whether a user may pass a shut entry gate.
// It may if the gate waits only for failed members of its group, and enough other members are up.
func (p *port) canSpareFailed(g *gate, epoch int) bool {
	if g == nil || g.pending == 0 || !g.sourceFailed || p.kind != Use {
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
		if tie.spans(epoch) && tie.provider.begun >= tie.Epoch {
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

// awaitProviders applies the first guard where no tie does. It parks the step and returns false if it must wait.
func (e *Engine) awaitProviders(s *step, p *port) bool {
	if !p.connected {
		e.park(s, &p.waiters, obstacle{kind: Unconnected, port: p})
		return false
	}
	for _, l := range p.links {
		if l.leaving && len(p.ties) > 0 {
			continue
		}
		if l.provider.tokens == 0 || len(p.ties) == 0 && l.provider.refusesNewUsers() {
			e.park(s, &p.waiters, obstacle{kind: NotProvided, port: p, other: l.provider})
			return false
		}
		s.cause = e.later(s.cause, l.provider.cause)
	}
	s.cause = e.later(s.cause, p.cause)
	return true
}

// refusesNewUsers reports whether every token in a provide port is only waiting to leave it.
func (p *port) refusesNewUsers() bool {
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
	for l := range p.neededLinks {
		if l.user.cannotSpare() {
			return l
		}
	}
	return nil
}

// cannotSpare reports whether one more provider going down would exceed the cap, or leave the user with none.
func (p *port) cannotSpare() bool {
	return p.providersDown >= p.maxUnavailable || p.providersDown+1 >= len(p.links)
}

func (e *Engine) addToken(p *port, spot Spot, position int, cause Cause) {
	p.tokens++
	epoch, renewal := p.epochAt(spot, position)
	if epoch > 0 {
		p.begun = epoch
	}
	switch p.kind {
	case Provide:
		if epoch > 0 {
			e.signal(p.node, pointKey{Up, p.index, epoch}, cause)
		}
		if p.tokens == 1 {
			e.providerChanged(p, PortUp, -1, cause)
			break
		}
		// A waiting token is no longer the last in the port, so it may be free to leave.
		e.wake(&p.waiters)
		if g := p.node.gates[pointKey{Leave, p.index, p.begun}]; g != nil {
			e.wake(&g.waiters)
		}
	case Use:
		if epoch > 0 || p.tokens == 1 && !p.governedByTies() {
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
		if p.tokens == 1 || epoch > 0 {
			e.takeClaim(p, p.nextName)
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
	p.cause, p.raced = cause, false
	if kind == PortUp {
		p.rises++
	}
	e.emit(Event{Kind: kind, Node: p.node.id, Port: p.index, Count: p.begun})
	for _, l := range p.links {
		user := l.user
		user.providersDown += down
		if kind == PortDown {
			continue
		}
		e.wake(&user.waiters)
		if user.needsProviders && len(user.links) > 1 {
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
	needsProviders := p.tokens > 0 && !p.governedByTies()
	if needsProviders == p.needsProviders {
		return
	}
	p.needsProviders = needsProviders
	for _, l := range p.links {
		l.setNeeded(needsProviders)
	}
	if !needsProviders {
		e.wakeProviders(p, cause)
	}
}

func (l *link) setNeeded(needed bool) {
	if !needed {
		delete(l.provider.neededLinks, l)
		return
	}
	if l.provider.neededLinks == nil {
		l.provider.neededLinks = map[*link]struct{}{}
	}
	l.provider.neededLinks[l] = struct{}{}
}

// endEpochs ends the epochs of a use port or a claim up to last.
func (e *Engine) endEpochs(p *port, last int) {
	for p.ended < last {
		p.ended++
		e.signal(p.node, pointKey{epochEnded, p.index, p.ended}, p.cause)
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
		user.providersDown++
	}
	l.setNeeded(user.needsProviders)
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
		user.providersDown--
	}
	l.setNeeded(false)
	user.connected = len(user.links) > 0 || len(user.ties) > 0
	e.wake(&user.waiters)
	e.wake(&l.provider.waiters)
	e.wakeThreads(&l.provider.threadWaiters)
	e.wakeThreads(&user.threadWaiters)
}
