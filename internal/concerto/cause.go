package concerto

// Cause names the moment at which something could happen. Zero is the start.
// Causes form the dependency graph of the run, from which formulas are read.
type Cause int

// CauseNode is the end of an action that started at First.
// If Action is Join, it is instead the later of First and Second.
type CauseNode struct {
	First, Second Cause
	Action        Action
}

// Join marks a CauseNode that is no action.
const Join Action = -1

// Causes returns the graph so far, indexed by Cause. Nodes refer to earlier ones only.
func (e *Engine) Causes() []CauseNode { return e.causes }

func (e *Engine) cause(n CauseNode) Cause {
	e.causes = append(e.causes, n)
	return Cause(len(e.causes) - 1)
}

// later returns the moment at which both a and b have happened.
func (e *Engine) later(a, b Cause) Cause {
	switch {
	case a == 0 || a == b:
		return b
	case b == 0:
		return a
	default:
		return e.cause(CauseNode{First: a, Second: b, Action: Join})
	}
}
