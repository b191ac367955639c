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

// gate holds steps back until all its conditions are met. It never shuts again,
// which is why one run can vouch for every timing.
type gate struct {
	conditions []*condition
	pending    int
	cause      Cause
	// faulty is set once the source of a condition has failed; the gate may then be passed while shut.
	faulty  bool
	waiters []*step
	threads []*thread
	// then lists the conditions that wait for this gate to open.
	then []*condition
}

// condition is one tie's or order's share in a gate.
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
	g.pending++
	if signal.kind == Cleared {
		begin := n.gate(pointKey{kind: Begin, count: signal.count})
		begin.then = append(begin.then, c)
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
		if g.pending--; g.pending == 0 {
			e.wake(&g.waiters)
			e.wakeThreads(&g.threads)
			e.meet(g.then, g.cause)
		} else if g.faulty {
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
