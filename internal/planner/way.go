package planner

import (
	"iter"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Step is one behavior of a way.
type Step struct {
	*concerto.Execution
	// Trigger is the digest of the trigger that it serves, if any.
	Trigger string
	// Listed is its position in the instance's `behaviors`, from 1, or 0.
	Listed int
	// drains is 1 + the use port for which it takes members out of a group, or 0.
	drains int
}

func (s Step) leavesPorts() bool { return s.To.ActivePorts() < s.From.ActivePorts() }

// way is a sequence of behaviors. It never changes, because instances with the same query share it.
type way struct {
	steps []Step
	end   *concerto.State
	// destructive is set when some step may lose data.
	destructive bool
	// traces is indexed by port number.
	traces []trace
}

// trace is what a way does to one port.
type trace struct {
	// epochs describes epoch 1 onwards. Epoch 0 is the one that is under way at the start.
	epochs []epoch
	// released is the step in which a period first ends, or -1.
	released int
}

// epoch says how an epoch of a port begins.
type epoch struct {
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
				t.epochs = append(t.epochs, epoch{i, !period.Continued})
			}
			if !period.Open && t.released < 0 {
				t.released = i
			}
		}
	}
	return w
}

func (w *way) trace(port int) *trace { return &w.traces[port] }

// firstEntry returns the number of the first epoch that enters the port, or 0 if none does.
func (t *trace) firstEntry() int {
	return 1 + slices.IndexFunc(t.epochs, func(e epoch) bool { return e.entry })
}

// meets reports whether the way does every demand and breaks no ban.
func (w *way) meets(requirements []requirement) bool {
	for _, req := range requirements {
		met := slices.ContainsFunc(w.steps, func(s Step) bool { return req.metBy(s.Execution) })
		if req.isDemand() && !met && !req.optional || req.isBan() && met {
			return false
		}
	}
	return true
}

func (w *way) applies(param string) bool {
	return w.meets([]requirement{{kind: applyParam, name: param}})
}

// reboots yields the step and the transition of each reboot on a way.
func (w *way) reboots() iter.Seq2[int, *concerto.Transition] {
	return func(yield func(int, *concerto.Transition) bool) {
		for i, step := range w.steps {
			for _, fired := range step.Fired {
				if tr := &step.From.Type.Transitions[fired]; tr.Reboots && !yield(i, tr) {
					return
				}
			}
		}
	}
}

// turnStep returns the step of its way with which a member's turn begins, or -1. The renewals with which it first
// drains a list of its own are no part of the turn, since the members of that list wait for them.
func (w *way) turnStep() int {
	return slices.IndexFunc(w.steps, func(step Step) bool { return step.drains == 0 })
}
