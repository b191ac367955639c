// Package lifecycle gives a component type's behavioral interface (thesis,
// section 5.4): where an instance can rest, and what its ports do on the way.
package lifecycle

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Limits on an interface. Parallel switches can multiply stable states without end.
const (
	MaxStates     = 2048
	MaxExecutions = 4096
	// maxEffort bounds the transitions compiled and the pairs of events compared.
	maxEffort = 2_000_000
)

// Interface is a type as its neighbors see it.
type Interface struct {
	Type *concerto.Type
	// States is in order of distance from the initial one, which comes first.
	States     []State
	Executions []Execution
	// Complete is false if a limit was reached.
	Complete bool
}

// State is a set of places on which an instance can rest.
type State struct {
	Places, ActivePorts []string
}

// Execution is one way in which a behavior runs. From and To index Interface.States.
type Execution struct {
	From, To int
	Behavior string
	Events   []Event
}

type explorer struct {
	*Interface
	states []*concerto.State
	index  map[*concerto.State]int
	effort int
}

// Explore finds the interface. Every arm of a switch is taken by some execution.
// A combination of arms is tried only if it ends in a state of its own.
func Explore(t *concerto.Type) (*Interface, error) {
	e := &explorer{Interface: &Interface{Type: t, Complete: true}, index: map[*concerto.State]int{}}
	e.number(t.Start())
	for from := 0; from < len(e.states); from++ {
		for _, behavior := range e.states[from].Enabled() {
			if e.exhausted() {
				return e.Interface, nil
			}
			if err := e.run(from, behavior); err != nil {
				return nil, err
			}
		}
	}
	return e.Interface, nil
}

func (e *explorer) exhausted() bool {
	spent := len(e.Executions) >= MaxExecutions || e.effort > maxEffort
	e.Complete = e.Complete && !spent
	return spent
}

func (e *explorer) number(s *concerto.State) (int, bool) {
	if i, known := e.index[s]; known {
		return i, true
	}
	if len(e.states) == MaxStates {
		e.Complete = false
		return 0, false
	}
	state := State{Places: s.Places()}
	for i, port := range e.Type.Ports {
		if s.Active[i] && port.Kind != concerto.Claim {
			state.ActivePorts = append(state.ActivePorts, port.Name)
		}
	}
	slices.Sort(state.ActivePorts)
	e.index[s], e.states, e.States = len(e.states), append(e.states, s), append(e.States, state)
	return e.index[s], true
}

func (e *explorer) run(from int, behavior string) error {
	choices, complete := worthTrying(e.states[from].Run(behavior))
	e.Complete = e.Complete && complete
	seen := map[string]bool{}
	for _, c := range choices {
		if e.exhausted() {
			break
		}
		t, err := e.choosing(c)
		if err != nil {
			return err
		}
		// Places are numbered by name, and their spots come first, in both types.
		x := t.StateOf(e.states[from].Spots...).Run(behavior)
		to, ok := e.number(e.Type.StateOf(x.To.Spots...))
		events := eventsOf(x)
		e.effort += len(x.Fired) + len(events)*len(events)/16
		if key := fmt.Sprint(to, events); ok && !seen[key] {
			seen[key] = true
			e.Executions = append(e.Executions, Execution{From: from, To: to, Behavior: behavior, Events: events})
		}
	}
	return nil
}

// choosing returns the type with the chosen arms put first, because an execution follows first arms.
func (e *explorer) choosing(c *choice) (*concerto.Type, error) {
	if c == nil {
		return e.Type, nil
	}
	def := e.Type.Def
	def.Transitions = maps.Clone(def.Transitions)
	for ; c != nil; c = c.earlier {
		tr := e.Type.Transitions[c.transition]
		tr.To = slices.Clone(tr.To)
		tr.To[0], tr.To[c.arm] = tr.To[c.arm], tr.To[0]
		def.Transitions[tr.Name] = tr.TransitionDef
	}
	e.effort += 4 * len(def.Transitions)
	return concerto.Compile(e.Type.Name, def)
}
