package lifecycle

import (
	"cmp"
	"math/big"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Event is a port becoming active, or ceasing to be.
type Event struct {
	Port      string
	Kind      concerto.PortKind
	Activates bool
	// After indexes the events that directly precede this one under every timing.
	After []int
}

// moment is when an event happens. A port becomes active at the first of the steps that bring a token in.
// It becomes inactive at the last of the steps that take one out.
type moment struct {
	port  int
	first bool
	steps []int
}

// step is the step at which the event happens, if steps run in the order of their numbers.
func (m moment) step() int {
	if m.first {
		return m.steps[0]
	}
	return m.steps[len(m.steps)-1]
}

func every(steps []int, holds func(int) bool) bool {
	return !slices.ContainsFunc(steps, func(s int) bool { return !holds(s) })
}

// precedes reports whether m comes before o under every timing.
func (m moment) precedes(o moment, steps []concerto.PortStep) bool {
	before := func(a, b int) bool {
		_, found := slices.BinarySearch(steps[b].After, a)
		return found
	}
	overOthers := slices.ContainsFunc[[]int]
	if o.first {
		overOthers = every
	}
	if m.first {
		return overOthers(o.steps, func(b int) bool {
			return slices.ContainsFunc(m.steps, func(a int) bool { return before(a, b) })
		})
	}
	return every(m.steps, func(a int) bool { return overOthers(o.steps, func(b int) bool { return before(a, b) }) })
}

func momentsOf(x *concerto.Execution, steps []concerto.PortStep) []moment {
	entries, exits := make([][]int, len(x.Periods)), make([][]int, len(x.Periods))
	for i, step := range steps {
		for _, c := range step.Changes {
			if c.Tokens > 0 {
				entries[c.Period] = append(entries[c.Period], i)
			} else {
				exits[c.Period] = append(exits[c.Period], i)
			}
		}
	}
	var moments []moment
	for i, period := range x.Periods {
		if x.From.Type.Ports[period.Port].Kind == concerto.Claim {
			continue
		}
		if !period.Continued {
			moments = append(moments, moment{period.Port, true, entries[i]})
		}
		if !period.Open {
			moments = append(moments, moment{period.Port, false, exits[i]})
		}
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.step(), b.step()) })
	return moments
}

// eventsOf lists an execution's events in an order in which they can happen.
func eventsOf(x *concerto.Execution) []Event {
	steps := x.PortSteps()
	moments := momentsOf(x, steps)
	events, earlier := make([]Event, len(moments)), make([]big.Int, len(moments))
	for i, m := range moments {
		port := x.From.Type.Ports[m.port]
		events[i] = Event{Port: port.Name, Kind: port.Kind, Activates: m.first}
		for j := i - 1; j >= 0; j-- {
			if earlier[i].Bit(j) == 0 && moments[j].precedes(m, steps) {
				earlier[i].SetBit(earlier[i].Or(&earlier[i], &earlier[j]), j, 1)
				events[i].After = append(events[i].After, j)
			}
		}
		slices.Reverse(events[i].After)
	}
	return events
}
