package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

type dutyKind uint8

const (
	// What a way must do.
	runTrigger dutyKind = iota
	applyParam
	// release ends the period under way; enter begins a new one; renew begins any new turn.
	release
	enter
	renew
	// renewLater does not count the unfinished behavior, which runs before a group rolls.
	renewLater

	// What a way must not do.
	neverRelease
	neverEnter
	neverRenew
	// Costs, which a way avoids if it can.
	ratherNotRelease
	ratherNotEnter
)

// duty is one demand on an instance's way.
type duty struct {
	kind dutyKind
	// name is the behavior or the parameter; port is for the other kinds.
	name string
	port int
	// optional duties are dropped when they cannot be met without losing data.
	optional bool
	// imposed duties follow from another instance's way, which can be asked to change.
	imposed bool
	// cause is the failure that led to a ban.
	cause *failure
}

func (d duty) isTask() bool { return d.kind < neverRelease }

func (d duty) isBan() bool { return d.kind >= neverRelease && d.kind < ratherNotRelease }

// metBy reports whether an execution does what a task demands, or what a ban or a cost is about.
func (d duty) metBy(x *concerto.Execution) bool {
	t := x.From.Type
	switch d.kind {
	case runTrigger:
		return x.Behavior == d.name && len(x.Fired) > 0 && x.From.Stable()
	case applyParam:
		return slices.ContainsFunc(x.Fired, func(i int) bool { return slices.Contains(t.Transitions[i].Applies, d.name) })
	case release, neverRelease, ratherNotRelease:
		return slices.ContainsFunc(x.PeriodsOf(d.port), func(p concerto.Period) bool { return !p.Open })
	case enter, neverEnter, ratherNotEnter:
		return slices.ContainsFunc(x.PeriodsOf(d.port), func(p concerto.Period) bool { return !p.Continued })
	default:
		return slices.ContainsFunc(x.PeriodsOf(d.port), func(p concerto.Period) bool { return p.Epoch > 0 })
	}
}

// way is a sequence of behaviors. Instances with the same problem share one.
type way struct {
	steps []Step
	end   *concerto.State
	// destructive is set when some step may lose data.
	destructive bool
	traces      []trace
}

// trace is what a way does to one port.
type trace struct {
	// turns describes turn 1 onwards.
	turns []turn
	// released is the step in which a period first ends, or -1.
	released int
}

type turn struct {
	step int
	// entry is false for a renewal.
	entry bool
}

func newWay(start *concerto.State, steps []Step) *way {
	w := &way{steps: steps, end: start, traces: make([]trace, len(start.Type.Ports))}
	for port := range w.traces {
		w.traces[port].released = -1
	}
	for i, step := range steps {
		w.end, w.destructive = step.To, w.destructive || step.Destructive
		for _, period := range step.Periods {
			t := &w.traces[period.Port]
			if !period.Continued || period.Renews() {
				t.turns = append(t.turns, turn{i, !period.Continued})
			}
			if !period.Open && t.released < 0 {
				t.released = i
			}
		}
	}
	return w
}

func (w *way) trace(port int) *trace { return &w.traces[port] }

// firstEntry is the number of the first turn that enters the port, or 0.
func (t *trace) firstEntry() int {
	return 1 + slices.IndexFunc(t.turns, func(u turn) bool { return u.entry })
}

// meets reports whether the way does every task and breaks no ban.
func (w *way) meets(duties []duty) bool {
	for _, d := range duties {
		met := slices.ContainsFunc(w.steps, func(s Step) bool { return d.metBy(s.Execution) })
		if d.isTask() && !met && !d.optional || d.isBan() && met {
			return false
		}
	}
	return true
}
