package concerto

import (
	"math"
	"slices"
)

// thread is a list of instructions and the progress through it.
type thread struct {
	code []boundInstruction
	// next indexes code. The thread has ended when it is len(code).
	next  int
	cause Cause
	// obstacle is what the next instruction last waited for.
	obstacle obstacle
}

// boundInstruction is an instruction with its names looked up.
type boundInstruction struct {
	*Instruction
	node *node
	// port is the use port of a Con or a Dcon.
	port *port
	// link is nil for a Con that names no provider.
	link *link
	undo int
}

func (e *Engine) runThread(t *thread) {
	for t.next < len(t.code) && e.execute(t, &t.code[t.next]) {
		t.next++
	}
}

func (t *thread) block(list *[]*thread, why obstacle) bool {
	*list = append(*list, t)
	t.obstacle = why
	return false
}

// execute reports whether the instruction went through.
func (e *Engine) execute(t *thread, in *boundInstruction) bool {
	n := in.node
	switch in.Op {
	case Add:
		return e.add(t, n)
	case Del:
		return e.del(t, n)
	case Con:
		in.port.connected, in.port.cause = true, e.later(in.port.cause, t.cause)
		if in.link != nil {
			e.connect(in.link)
		}
		e.wake(&in.port.waiters)
		e.emit(Event{Kind: Connected, Node: n.id, Port: in.port.index, Provider: in.Provider})
	case Dcon:
		if in.link.inUse() {
			return t.block(&in.port.threadWaiters, obstacle{kind: StillUsing, port: in.port})
		}
		t.cause = e.later(t.cause, in.port.cause)
		e.disconnect(in.link)
		e.emit(Event{Kind: Disconnected, Node: n.id, Port: in.port.index, Provider: in.Provider})
	case PushB:
		e.enqueue(n, job{behavior: in.Name, cause: t.cause})
	case Undo:
		e.enqueue(n, job{undo: in.undo, cause: t.cause})
	case Check:
		e.enqueue(n, job{check: true, cause: t.cause})
	case Wait:
		return e.await(t, n)
	case WaitAll:
		if e.busy > 0 {
			return t.block(&e.idleWaiters, obstacle{kind: Busy})
		}
		for _, other := range e.nodes {
			t.cause = e.later(t.cause, other.cause)
		}
	}
	return true
}

// inUse reports whether the user relies on the link now, or will in a later epoch.
func (l *link) inUse() bool {
	user := l.user
	if len(user.ties) == 0 {
		return user.tokens > 0
	}
	if user.heldUntil == nil {
		user.heldUntil = map[*port]int{}
		for _, tie := range user.ties {
			if !tie.Loose && tie.Last == Forever {
				user.heldUntil[tie.provider] = math.MaxInt
			} else if !tie.Loose {
				user.heldUntil[tie.provider] = max(user.heldUntil[tie.provider], tie.Last)
			}
		}
	}
	last, held := user.heldUntil[l.provider]
	return held && last > user.ended
}

func (e *Engine) await(t *thread, n *node) bool {
	if len(n.queue) > 0 {
		return t.block(&n.idleWaiters, obstacle{kind: Busy, node: n})
	}
	t.cause = e.later(t.cause, n.cause)
	return true
}

func (e *Engine) passThread(t *thread, g *gate) bool {
	if g == nil {
		return true
	}
	if g.pending > 0 {
		return t.block(&g.threads, obstacle{kind: Gated, gate: g})
	}
	t.cause = e.later(t.cause, g.cause)
	return true
}

func (e *Engine) add(t *thread, n *node) bool {
	if !e.passThread(t, n.gates[pointKey{kind: Arrive}]) {
		return false
	}
	initial := Spot(n.typ.Initial)
	for _, index := range n.typ.portsAt[initial] {
		if p := &n.ports[index]; p.isHeldDown() || p.kind == Claim && !e.passThread(t, n.gates[pointKey{Enter, index, 1}]) {
			return false
		}
	}
	n.present, n.cause = true, t.cause
	n.tokens[initial] = t.cause
	e.emit(Event{Kind: Added, Node: n.id})
	// A port on the initial place begins its first epoch with the instance.
	for _, index := range n.typ.portsAt[initial] {
		p := &n.ports[index]
		p.tokens, p.baseEpoch, p.begun = 1, 1, 1
		if p.kind == Claim {
			e.takeClaim(p, p.nextName)
			continue
		}
		e.signal(n, pointKey{Up, index, 1}, t.cause)
		e.providerChanged(p, PortUp, -1, t.cause)
	}
	return true
}

// del deletes a node once its queue is empty and nobody needs its ports.
// It also waits until every connection without ties has been disconnected.
func (e *Engine) del(t *thread, n *node) bool {
	if !e.await(t, n) {
		return false
	}
	for i := range n.ports {
		if p := &n.ports[i]; p.kind == Provide && p.tokens > 0 {
			e.signal(n, pointKey{Near, i, p.begun}, t.cause)
			e.signal(n, pointKey{Due, i, p.begun}, t.cause)
		}
	}
	for i := range n.ports {
		p := &n.ports[i]
		if at := slices.IndexFunc(p.links, (*link).untied); at >= 0 {
			l := p.links[at]
			return t.block(&p.threadWaiters, obstacle{kind: StillConnected, port: l.user, other: l.provider})
		}
		if p.kind != Provide || p.tokens == 0 {
			continue
		}
		if !e.passThread(t, n.gates[pointKey{Leave, i, p.begun}]) {
			return false
		}
		if p.neededBy() != nil {
			return t.block(&p.threadWaiters, obstacle{kind: InUse, port: p})
		}
	}
	for i := range n.ports {
		p := &n.ports[i]
		if p.tokens > 0 {
			p.tokens = 1
			e.removeToken(p, t.cause)
		}
		if p.kind != Provide {
			e.endEpochs(p, p.begun)
		}
		for p.kind == Use && len(p.links) > 0 {
			e.disconnect(p.links[0])
		}
	}
	clear(n.tokens)
	n.present = false
	e.signal(n, pointKey{kind: Gone}, t.cause)
	e.emit(Event{Kind: Deleted, Node: n.id})
	return true
}

func (l *link) untied() bool { return len(l.user.ties) == 0 }
