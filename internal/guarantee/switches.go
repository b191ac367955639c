package guarantee

import (
	"iter"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/rehearsal"
)

// turning is a run of a switch.
type turning struct {
	step       rehearsal.Step
	node       string
	typ        *concerto.Type
	transition int
}

func (t turning) arms() int { return len(t.typ.Transitions[t.transition].Dests) }

// courses yields each way through the switches that matter, with its run. The planned one comes first.
func (j *judge) courses(matters func(turning) bool) iter.Seq2[course, trial] {
	// Each call settles the switches that come after the first `settled` of the run.
	var walk func(along course, settled int, yield func(course, trial) bool) bool
	walk = func(along course, settled int, yield func(course, trial) bool) bool {
		t := j.try(along, true)
		if !yield(along, t) {
			return false
		}
		for i, s := range slices.Backward(t.switches[settled:]) {
			for arm := 1; arm < s.arms() && matters(s); arm++ {
				other := maps.Clone(along)
				if other[s.step] = arm; !walk(other, settled+i+1, yield) {
					return false
				}
			}
		}
		return true
	}
	return func(yield func(course, trial) bool) { walk(course{}, 0, yield) }
}

// countCourses estimates their number from one run. It stops counting far above what any effort allows.
func countCourses(t trial, matters func(turning) bool) int {
	count := 1
	for _, s := range t.switches {
		if matters(s) {
			count = min(count*s.arms(), MostEffort)
		}
	}
	return count
}

// bearsOnPorts is false for a switch whose arms meet again before any of them enters or leaves a port, or passes a gate.
func (j *judge) bearsOnPorts(s turning) bool {
	gated := slices.ContainsFunc(j.Plan.Program.Orders, func(o concerto.Order) bool {
		return o.Before.Instance == s.node && o.Before.Kind == concerto.Start
	})
	t := s.typ
	tr, ports := &t.Transitions[s.transition], t.PortsAt(t.OnSpot(s.transition))
	within := func(spots ...concerto.Spot) bool {
		return !slices.ContainsFunc(spots, func(spot concerto.Spot) bool { return !slices.Equal(t.PortsAt(spot), ports) })
	}
	// reached counts the arms that lead to each place.
	reached := map[int]int{}
	for arm, place := range tr.Dests {
		for after := t.AfterSpot(s.transition, arm); within(after); {
			if reached[place]++; reached[place] == len(tr.Dests) {
				return gated
			}
			next := t.Outgoing(tr.Behavior, place)
			if len(next) != 1 || len(t.Transitions[next[0]].Dests) > 1 || len(t.Transitions[next[0]].Takes) > 0 || t.Transitions[next[0]].Dests[0] == place ||
				!within(concerto.Spot(place), t.BeforeSpot(next[0]), t.OnSpot(next[0])) {
				break
			}
			after, place = t.AfterSpot(next[0], 0), t.Transitions[next[0]].Dests[0]
		}
	}
	return true
}
