package search

import (
	"iter"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// Step is one behavior of a way.
type Step struct {
	*concerto.Execution
	// Trigger is the digest of the trigger that it serves, if any.
	Trigger string
	// Listed is its position in the instance's `behaviors`, from 1, or 0.
	Listed int
	// Drains is 1 + the use port for which it takes members out of a group, or 0.
	Drains int
}

// TakesIn reports whether the step puts a parameter into effect, or renews a port.
func (s Step) TakesIn() bool {
	return slices.ContainsFunc(s.Fired, func(i int) bool {
		tr := &s.From.Type.Transitions[i]
		return len(tr.Applies)+len(tr.Takes) > 0
	})
}

func (s Step) LeavesPorts() bool { return s.To.ActivePorts() < s.From.ActivePorts() }

// Way is a sequence of behaviors. It never changes, because instances with the same query share it.
type Way struct {
	Steps []Step
	End   *concerto.State
	// Destructive is set when some step may lose data.
	Destructive bool
	// Traces is indexed by port number.
	Traces []Trace
}

// Trace is what a way does to one port.
type Trace struct {
	// Epochs describes epoch 1 onwards. Epoch 0 is the one that is under way at the start.
	Epochs []Epoch
	// Released is the step in which a period first ends, or -1.
	Released int
}

// Epoch says how an epoch of a port begins.
type Epoch struct {
	Step int
	// Entry is false for a renewal.
	Entry bool
}

func NewWay(start *concerto.State, steps []Step) *Way {
	w := &Way{Steps: steps, End: start, Traces: make([]Trace, len(start.Type.Ports))}
	for port := range w.Traces {
		w.Traces[port].Released = -1
	}
	for i, step := range steps {
		w.End, w.Destructive = step.To, w.Destructive || step.Destructive
		for _, period := range step.Periods {
			t := &w.Traces[period.Port]
			if !period.Continued || period.Renews() {
				t.Epochs = append(t.Epochs, Epoch{i, !period.Continued})
			}
			if !period.Open && t.Released < 0 {
				t.Released = i
			}
		}
	}
	return w
}

func (w *Way) Trace(port int) *Trace { return &w.Traces[port] }

// FirstEntry returns the number of the first epoch that enters the port, or 0 if none does.
func (t *Trace) FirstEntry() int {
	return 1 + slices.IndexFunc(t.Epochs, func(e Epoch) bool { return e.Entry })
}

// Meets reports whether the way does every demand and breaks no ban.
func (w *Way) Meets(requirements []Requirement) bool {
	for _, req := range requirements {
		met := slices.ContainsFunc(w.Steps, func(s Step) bool { return req.MetBy(s.Execution) })
		if req.IsDemand() && !met && !req.Optional || req.IsBan() && met {
			return false
		}
	}
	return true
}

func (w *Way) Applies(param string) bool {
	return w.Meets([]Requirement{{Kind: ApplyParam, Name: param}})
}

// Reboots yields the step and the transition of each reboot on a way.
func (w *Way) Reboots() iter.Seq2[int, *concerto.Transition] {
	return func(yield func(int, *concerto.Transition) bool) {
		for i, step := range w.Steps {
			for _, fired := range step.Fired {
				if tr := &step.From.Type.Transitions[fired]; tr.Reboots && !yield(i, tr) {
					return
				}
			}
		}
	}
}

// TurnStep returns the step of its way with which a member's turn begins, or -1. The renewals with which it first
// drains a list of its own are no part of the turn, since the members of that list wait for them.
func (w *Way) TurnStep() int {
	return slices.IndexFunc(w.Steps, func(step Step) bool { return step.Drains == 0 })
}

type Kind uint8

const (
	// A demand is something that a way must do.

	RunTrigger Kind = iota
	ApplyParam
	// RunOneOf runs one of the transitions in Name, which has spaces between them.
	RunOneOf
	// Release ends the period of a port that is under way.
	Release
	// Enter begins a new period of a port.
	Enter
	// Renew begins a new epoch of a port, by entering it or by running one of its `applied_by` transitions.
	Renew
	// RenewLater is like renew, but the unfinished behavior does not count, because it runs before a group rolls.
	RenewLater
	// Reread runs a transition whose script takes up a port's providers. A token that only passes through the port does not.
	Reread
	// StepAside comes to rest, for a reboot, where no more ports are active than the number in port.
	StepAside
	// Restart does so with a behavior that leads elsewhere, which counts for a type without ports.
	Restart

	// A ban is something that a way must not do.

	NeverRelease
	NeverEnter
	NeverRenew
	// These three are about no one port. They ban destructive transitions, reboots, and bringing a provide port up.
	NeverDestroy
	NeverReboot
	NeverServe

	// A cost is something that a way avoids if it can.

	RatherNotRelease
	RatherNotEnter
)

// Requirement is one condition on an instance's way: a demand, a ban or a cost.
type Requirement struct {
	Kind Kind
	// An optional demand is dropped when it cannot be met without losing data.
	Optional bool
	// An imposed demand follows from another instance's way, so that instance can be asked to choose again.
	Imposed bool
	// NewProviders is set when a renewal is for other providers, and not only for new data. Errors say which it is.
	NewProviders bool
	// Name is the behavior of RunTrigger or the parameter of ApplyParam. All other kinds are about port.
	Name string
	Port int
	// Cause numbers the failure that led to a ban, or is 0.
	Cause int
}

func (req Requirement) IsDemand() bool { return req.Kind < NeverRelease }

func (req Requirement) IsBan() bool { return req.Kind >= NeverRelease && req.Kind < RatherNotRelease }

// MetBy reports whether an execution does what a demand demands, or what a ban or a cost is about.
func (req Requirement) MetBy(x *concerto.Execution) bool {
	t := x.From.Type
	switch req.Kind {
	case RunTrigger:
		return x.Behavior == req.Name && len(x.Fired) > 0 && x.From.Stable()
	case ApplyParam:
		applies := func(i int) bool { return slices.Contains(t.Transitions[i].Applies, req.Name) }
		return slices.ContainsFunc(x.Fired, applies)
	case Reread:
		enters := Requirement{Kind: Enter, Port: req.Port}.MetBy(x)
		return slices.ContainsFunc(x.Fired, func(i int) bool {
			return slices.Contains(t.Transitions[i].Takes, req.Port) || enters && t.InGroup(req.Port, t.OnSpot(i))
		})
	case RunOneOf:
		return slices.ContainsFunc(x.Fired, func(i int) bool { return slices.Contains(strings.Fields(req.Name), t.Transitions[i].Name) })
	case StepAside:
		return x.To.ActivePorts() <= req.Port
	case Restart:
		return x.To != x.From && x.To.ActivePorts() <= req.Port
	case NeverDestroy:
		return x.Destructive || slices.ContainsFunc(x.Possible, func(i int) bool {
			return t.Transitions[i].ConfirmWithin > 0 && t.Def.Transitions[t.Transitions[i].Undo].Destructive
		})
	case NeverReboot:
		return slices.ContainsFunc(x.Possible, func(i int) bool { return t.Transitions[i].Reboots })
	case NeverServe:
		return slices.ContainsFunc(x.Periods, func(p concerto.Period) bool {
			return !p.Continued && t.Ports[p.Port].Kind == concerto.Provide
		})
	case Release, NeverRelease, RatherNotRelease:
		return slices.ContainsFunc(x.PeriodsOf(req.Port), func(p concerto.Period) bool { return !p.Open })
	case Enter, NeverEnter, RatherNotEnter:
		return slices.ContainsFunc(x.PeriodsOf(req.Port), func(p concerto.Period) bool { return !p.Continued })
	default:
		return slices.ContainsFunc(x.PeriodsOf(req.Port), func(p concerto.Period) bool { return p.Epoch > 0 })
	}
}
