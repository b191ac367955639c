package concerto

import (
	"cmp"
	"slices"
)

// pointKey is a Point within one node. Claims use the kinds of use ports.
type pointKey struct {
	kind         PointKind
	index, count int
}

func (k pointKey) compare(o pointKey) int {
	return cmp.Or(cmp.Compare(k.kind, o.kind), cmp.Compare(k.index, o.index), cmp.Compare(k.count, o.count))
}

// gate holds steps and threads back until all its conditions are met.
// It never shuts again. Verify depends on that.
type gate struct {
	conditions []*condition
	// pending counts the conditions that are not met. The gate is open when it is 0.
	pending int
	// ordered counts those of them that come from orders, and not from ties.
	ordered int
	cause   Cause
	// sourceFailed is set once a node that the gate waits for has failed.
	// The user of a group may then pass the shut gate: see canSpareFailed.
	sourceFailed bool
	// waiters and threads are woken when the gate opens.
	waiters []*step
	threads []*thread
	// onOpen lists the conditions of other gates that are met when this one opens.
	onOpen []*condition
}

// condition is one signal that a gate waits for. It comes from a tie or an order.
type condition struct {
	gate   *gate
	met    bool
	source *node
	signal pointKey
	rule   Rule
}

func (n *node) gate(key pointKey) *gate {
	if n.gates == nil {
		n.gates = map[pointKey]*gate{}
	}
	if n.gates[key] == nil {
		n.gates[key] = &gate{}
	}
	return n.gates[key]
}

func (g *gate) awaits(n *node) bool {
	return slices.ContainsFunc(g.conditions, func(c *condition) bool { return !c.met && c.source == n })
}

// require keeps g shut until the node gives a signal.
func (n *node) require(signal pointKey, g *gate, rule Rule) {
	c := &condition{gate: g, source: n, signal: signal, rule: rule}
	g.conditions = append(g.conditions, c)
	if g.pending++; rule.Kind == Ordered {
		g.ordered++
	}
	if signal.kind == Cleared {
		begin := n.gate(pointKey{kind: Begin, count: signal.count})
		begin.onOpen = append(begin.onOpen, c)
		return
	}
	if n.signals == nil {
		n.signals = map[pointKey][]*condition{}
	}
	n.signals[signal] = append(n.signals[signal], c)
}

func (e *Engine) signal(n *node, key pointKey, cause Cause) {
	e.meet(n.signals[key], cause)
}

func (e *Engine) meet(conditions []*condition, cause Cause) {
	for _, c := range conditions {
		if c.met {
			continue
		}
		c.met = true
		g := c.gate
		g.cause = e.later(g.cause, cause)
		lastOrder := false
		if c.rule.Kind == Ordered {
			g.ordered--
			lastOrder = g.ordered == 0
		}
		if g.pending--; g.pending == 0 {
			e.wake(&g.waiters)
			e.wakeThreads(&g.threads)
			e.meet(g.onOpen, g.cause)
		} else if g.sourceFailed || lastOrder {
			e.wake(&g.waiters)
		}
	}
}

// pass lets a step through an open or absent gate, and parks it at a shut one.
func (e *Engine) pass(s *step, g *gate) bool {
	if g == nil {
		return true
	}
	if g.pending > 0 {
		e.park(s, &g.waiters, obstacle{kind: Gated, gate: g})
		return false
	}
	s.cause = e.later(s.cause, g.cause)
	return true
}

// park puts a step on a waiting list. Waking the list makes the step check all its guards again.
func (e *Engine) park(s *step, list *[]*step, why obstacle) {
	*list = append(*list, s)
	s.node.blockedBy(s, why)
}

func (n *node) blockedBy(s *step, why obstacle) {
	s.obstacle = why
	if n.parked == nil {
		n.parked = map[*step]struct{}{}
	}
	n.parked[s] = struct{}{}
}

func (e *Engine) wake(list *[]*step) {
	e.readySteps.push(*list...)
	*list = nil
}

func (e *Engine) wakeThreads(list *[]*thread) {
	e.readyThreads.push(*list...)
	*list = nil
}
