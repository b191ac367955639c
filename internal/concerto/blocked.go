package concerto

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Obstacle is the kind of thing that an instance waits for.
type Obstacle uint8

// What can hold a step or an instruction back.
const (
	Gated Obstacle = iota
	Unconnected
	NotProvided
	InUse
	Locked
	Claimed
	StillUsing
	StillConnected
	Busy
	Rebooting
)

// obstacle is why a step or a thread waits. The kind decides which other fields are set.
type obstacle struct {
	kind        Obstacle
	gate        *gate
	node        *node
	port, other *port
	name        string
}

// Rule points to the tie or order of the program behind a wait.
type Rule struct {
	Kind  RuleKind
	Index int
}

// RuleKind tells the two sides of a tie, and orders, apart.
type RuleKind uint8

// NoRule is a wait that comes from the token rules alone.
const (
	NoRule RuleKind = iota
	TieEntry
	TieHold
	Ordered
)

// Block says that one instance waits for another, or for something of its own.
type Block struct {
	Node NodeID
	// On is the instance waited for, or Node itself.
	On       NodeID
	Obstacle Obstacle
	Rule     Rule
	// At says what the instance wants to do, as in "to run start".
	// For completes the words "waits for".
	At, For string
	// Line is that of a waiting instruction, or 0.
	Line int
}

// Blocks lists what is being waited for, in order of node.
func (e *Engine) Blocks() []Block {
	var blocks []Block
	for _, n := range e.nodes {
		first := len(blocks)
		seen := map[*gate]bool{}
		for _, s := range n.parkedSteps() {
			if g := s.obstacle.gate; g == nil || !seen[g] {
				seen[g] = true
				blocks = e.explain(blocks, Block{Node: n.id, At: s.String()}, s.obstacle)
			}
		}
		blocks = append(blocks[:first], slices.Compact(blocks[first:])...)
	}
	for _, t := range e.threads {
		if t.next == len(t.code) {
			continue
		}
		in, why := t.code[t.next], t.obstacle
		if in.node == nil {
			in.node = e.nodes[slices.IndexFunc(e.nodes, func(n *node) bool { return len(n.queue) > 0 })]
		}
		blocks = e.explain(blocks, Block{Node: in.node.id, At: "at " + in.String(), Line: in.Line}, why)
	}
	slices.SortStableFunc(blocks, func(a, b Block) int { return cmp.Compare(a.Node, b.Node) })
	return blocks
}

func (n *node) parkedSteps() []*step {
	return slices.SortedFunc(maps.Keys(n.parked), func(a, b *step) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.index, b.index)) })
}

func (s *step) String() string {
	t := s.node.typ
	switch s.kind {
	case leaveStep:
		return "to leave " + t.Places[s.index]
	case enterStep:
		return "to enter " + t.Places[s.index]
	case beginActionStep, undoStep:
		return "to run " + t.Transitions[s.index].Name
	case checkStep:
		return "to run its checks"
	case checkpointStep:
		return "to let its group go on"
	default:
		return "to begin " + s.node.queue[0].behavior
	}
}

func (e *Engine) explain(blocks []Block, b Block, why obstacle) []Block {
	b.Obstacle, b.On = why.kind, b.Node
	switch why.kind {
	case Gated:
		for _, c := range why.gate.conditions {
			if !c.met {
				b.On, b.Rule, b.For = c.source.id, c.rule, c.String()
				blocks = append(blocks, b)
			}
		}
		return blocks
	case InUse:
		for _, l := range why.port.links {
			if l.user.needsProviders && l.user.cannotSpare() {
				b.On, b.For = l.user.node.id, fmt.Sprintf("%s to let go of %s", l.user.ref(), why.port.ref())
				blocks = append(blocks, b)
			}
		}
		return blocks
	case Unconnected:
		b.For = fmt.Sprintf("%s to be connected", why.port.ref())
	case NotProvided:
		b.On, b.For = why.other.node.id, fmt.Sprintf("%s to come up", why.other.ref())
		if why.other.tokens > 0 {
			b.For = fmt.Sprintf("%s, which is about to go down and refuses new users", why.other.ref())
		}
	case Locked:
		b.For = "a free slot under max_parallel_actions"
		if why.name != "" {
			b.For = fmt.Sprintf("the lock %q", why.name)
		}
	case Rebooting:
		b.For = "its machine, where a reboot and other actions exclude each other"
	case Claimed:
		b.On = why.other.node.id
		b.For = fmt.Sprintf("%s to give up the claim %q", why.other.node.name, why.other.name())
	case StillUsing:
		b.For = fmt.Sprintf("%s to become inactive", why.port.ref())
	case StillConnected:
		b.For = fmt.Sprintf("%s to be disconnected from %s", why.port.ref(), why.other.ref())
	case Busy:
		b.For = "its queued behaviors to finish"
	}
	return append(blocks, b)
}

func (c *condition) String() string {
	n := c.source
	switch c.signal.kind {
	case Up:
		return fmt.Sprintf("%s to come up", n.ports[c.signal.index].ref())
	case epochEnded:
		p := &n.ports[c.signal.index]
		if p.kind == Claim {
			return fmt.Sprintf("%s to give up the claim %q", n.name, p.name())
		}
		if n.typ.Name == exportType {
			return n.name + " to close"
		}
		return fmt.Sprintf("%s to let go of its port %s", n.name, p.name())
	case Done:
		return fmt.Sprintf("%s.%s to finish", n.name, n.typ.Transitions[c.signal.index].Name)
	case Passed:
		return n.checkpoints[c.signal.count].awaited(n.name)
	case Due, Near:
		return fmt.Sprintf("%s to be about to go down", n.ports[c.signal.index].ref())
	case Ready:
		return fmt.Sprintf("%s to come to %s", n.name, n.typ.Transitions[c.signal.index].Name)
	case Ended:
		return fmt.Sprintf("%s to step aside", n.name)
	case Undone:
		return fmt.Sprintf("the undo of %s", n.name)
	case Healthy:
		return fmt.Sprintf("%s to pass its check", n.name)
	case Gone:
		return fmt.Sprintf("the old %s to be removed", n.name)
	default:
		return fmt.Sprintf("the new providers of %s", n.name)
	}
}

// Verify runs a program cautiously, with actions that take no time.
// If the returned engine has Finished and all uses are tied, the program finishes under every timing.
// If it has not, its Blocks say what stands in the way.
func Verify(w *World, p *Program) (*Engine, error) {
	e, err := NewEngine(w, p)
	if err != nil {
		return nil, err
	}
	e.cautious = true
	for finished := Action(0); ; finished++ {
		e.Advance()
		if int(finished) == len(e.actions) {
			return e, nil
		}
		e.Finish(finished, 0)
	}
}
