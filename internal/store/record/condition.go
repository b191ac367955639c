package record

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Conditions is how an instance is: the set of rows of the table below that hold for it. It is empty if all is well.
//
// ActionFailed and ActionRunning imply Underway, CheckFailed implies OwesCheck, and Draining excludes Drained.
// Drift beside Underway is that of the place which a failed action was leaving. All else combines freely.
type Conditions uint32

const (
	Lost Conditions = 1 << iota
	ActionFailed
	CheckFailed
	ActionRunning
	Underway
	InDoubt
	Unreachable
	Drifted
	OwesCheck
	OwesUndo
	Unchecked
	Degraded
	Draining
	Drained
	Returning
	FileDrifted

	// Unreliable holds the conditions in which no provide port counts as up, wherever the tokens are.
	Unreliable = Lost | Drifted | OwesCheck | OwesUndo | Returning
)

// ground is what an instance's conditions take from its machine.
type ground struct {
	state   concerto.HostState
	inDoubt bool
}

// conditions is ordered: `status` shows the word of the first row that holds.
var conditions = []struct {
	is    Conditions
	word  string
	holds func(in *Instance, m ground, r *Record) bool
}{
	{Lost, "lost", func(_ *Instance, m ground, _ *Record) bool { return m.state == concerto.HostLost }},
	{ActionFailed, "failed", func(in *Instance, _ ground, _ *Record) bool { return in.Progress.Has(Failed) }},
	{CheckFailed, "failed", func(in *Instance, _ ground, _ *Record) bool {
		return in.Repairing && (len(in.Drift) > 0 || in.Finding == FoundUnchecked && in.Progress == nil)
	}},
	{ActionRunning, "unfinished", func(in *Instance, _ ground, _ *Record) bool { return in.Progress.Has(Running) }},
	{Underway, "unfinished", func(in *Instance, _ ground, _ *Record) bool { return in.Progress != nil }},
	{InDoubt, "unknown", func(_ *Instance, m ground, _ *Record) bool { return m.inDoubt }},
	{Unreachable, "unreachable", func(in *Instance, _ ground, _ *Record) bool { return in.Unreachable }},
	{Drifted, "drifted", func(in *Instance, _ ground, _ *Record) bool { return len(in.Drift) > 0 }},
	{OwesCheck, "unfinished", func(in *Instance, _ ground, _ *Record) bool { return in.Repairing }},
	{OwesUndo, "unfinished", func(in *Instance, _ ground, _ *Record) bool { return len(in.Undo) > 0 }},
	{Unchecked, "unchecked", func(in *Instance, _ ground, _ *Record) bool { return in.Finding == FoundUnchecked }},
	{Degraded, "degraded", func(in *Instance, _ ground, _ *Record) bool {
		return in.Finding == FoundDegraded || in.Finding == FoundWorsened
	}},
	{Draining, "unfinished", func(in *Instance, m ground, r *Record) bool {
		return m.state == concerto.HostDrained && !r.isAside(in)
	}},
	{Drained, "drained", func(in *Instance, m ground, r *Record) bool {
		return m.state == concerto.HostDrained && r.isAside(in)
	}},
	{Returning, "unfinished", func(in *Instance, _ ground, _ *Record) bool { return in.Returning }},
	{FileDrifted, "drifted", func(in *Instance, _ ground, _ *Record) bool { return in.HasDriftedFile() }},
}

// Conditions says how an instance is.
func (r *Record) Conditions(in *Instance) (found Conditions) {
	m := r.Machines[in.Host]
	for _, row := range conditions {
		if row.holds(in, ground{m.State, m.Doubt != ""}, r) {
			found |= row.is
		}
	}
	return found
}

// Any reports whether one of some conditions holds.
func (c Conditions) Any(of Conditions) bool { return c&of != 0 }

// String is the word for `status`.
func (c Conditions) String() string {
	for _, row := range conditions {
		if c.Any(row.is) {
			return row.word
		}
	}
	return "ok"
}

// Goal is where an instance's behaviors lead, or nil if its type has lost one of them.
func Goal(t *concerto.Type, behaviors []string) *concerto.State {
	if slices.ContainsFunc(behaviors, func(name string) bool { return !t.HasBehavior(name) }) {
		return nil
	}
	return t.Goal(behaviors)
}

func (r *Record) isAside(in *Instance) bool {
	t := r.TypeOf(in)
	state, err := in.State(t)
	goal := Goal(t, in.Behaviors)
	return err == nil && goal != nil && in.Progress == nil && state == state.Aside(goal)
}

// Serving is the state to judge an instance's provide ports by. It is nil if none of them can be relied on.
func (r *Record) Serving(in *Instance) *concerto.State {
	t := r.TypeOf(in)
	if place, failed := in.FailedExit(t); failed && in.StillUp {
		state, _ := t.Resting(append(slices.Clone(in.Places), place))
		return state
	}
	if r.Conditions(in).Any(Unreliable) {
		return nil
	}
	state, _ := in.State(t)
	return state
}

// AtGoal reports whether an instance rests where its behaviors lead, with no fault.
func (r *Record) AtGoal(in *Instance) bool {
	state := r.Serving(in)
	return state != nil && in.Progress == nil && state == Goal(r.TypeOf(in), in.Behaviors)
}

// IsDown reports whether an instance is neither where some wanted behaviors lead, nor at the goal that it had before.
func (r *Record) IsDown(in *Instance, wanted []string) bool {
	state, t := r.Serving(in), r.TypeOf(in)
	// Only a transition from a place to itself, such as a backup, fails with the service where it was.
	moves := func(token Token) bool {
		tr := t.Def.Transitions[token.Transition]
		return tr.From != tr.To[0]
	}
	if state == nil || in.Progress != nil && !in.StillUp && slices.ContainsFunc(in.Progress.Tokens, moves) {
		return true
	}
	isGoal := func(behaviors []string) bool {
		goal := Goal(t, behaviors)
		return goal != nil && slices.Equal(state.Places(), goal.Places())
	}
	return !isGoal(wanted) && (in.FirstDeployment || !isGoal(in.Behaviors))
}
