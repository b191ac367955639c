package concerto

import (
	"slices"
	"time"
)

// Execution is one behavior run from one state, with every switch taking its
// first destination. It is worked out once and never lists interleavings.
type Execution struct {
	From, To *State
	Behavior string
	// Fired lists the transitions that run, in an order in which they can.
	Fired []int
	// Possible also holds the transitions on the other arms of switches.
	Possible []int
	// Destructive is set when any possible transition loses data.
	Destructive bool
	// Declared is the sum of the fired transitions' estimates.
	Declared time.Duration
	// Periods is sorted by port, then by time.
	Periods []Period

	// selfLoops is set if every transition of the behavior leads back to its source.
	// Such a behavior leaves each place only once.
	selfLoops bool
	// places lists the places that a token can reach. A slot is an index into it.
	// slot maps a place to its slot.
	slot   map[int]int
	places []int
	// inbound counts, by slot, the arms of transitions that can bring a token there.
	inbound []int32
	order   stepOrder
	// periodAt says which periods a spot belongs to. Its values run parallel to Type.PortsAt and index Periods.
	// A spot that only another arm of a switch reaches has no entry.
	periodAt map[Spot][]int32
}

type executionKey struct {
	from     *State
	behavior string
}

// Run returns the execution of a behavior from this state. A state that is not
// stable continues the behavior that its tokens are in.
func (s *State) Run(behavior string) *Execution {
	key := executionKey{s, behavior}
	if known := s.Type.executions[key]; known != nil {
		return known
	}
	x := &Execution{From: s, Behavior: behavior, selfLoops: s.Type.hasSelfLoops(behavior), slot: map[int]int{}}
	x.findPossible()
	x.findPlanned()
	x.findPeriods()
	s.Type.executions[key] = x
	return x
}

// Stable reports whether every token is on a place.
func (s *State) Stable() bool { return int(s.Spots[len(s.Spots)-1]) < len(s.Type.Places) }

// Enabled lists, in name order, the behaviors that fire a transition from a stable state.
func (s *State) Enabled() []string {
	if s.enabled == nil {
		s.enabled = []string{}
		for _, place := range s.Spots {
			s.enabled = append(s.enabled, s.Type.behaviorsAt[place]...)
		}
		slices.Sort(s.enabled)
		s.enabled = slices.Compact(s.enabled)
	}
	return s.enabled
}

func (t *Type) hasSelfLoops(behavior string) bool {
	for source, transitions := range t.outgoing[behavior] {
		return t.Transitions[transitions[0]].Dests[0] == source
	}
	return false
}

// leaving lists the transitions that a token takes when it reaches a place.
func (x *Execution) leaving(place int) []int {
	if x.selfLoops {
		return nil
	}
	return x.From.Type.Outgoing(x.Behavior, place)
}

// leavingAtStart is like leaving, for a token that is on the place when the behavior begins.
// Self-loops all leave their places at once, so a resumed behavior does not leave them again.
func (x *Execution) leavingAtStart(place int) []int {
	if x.selfLoops && x.From.Stable() {
		return x.From.Type.Outgoing(x.Behavior, place)
	}
	return x.leaving(place)
}

// walk lists the transitions that a token can take, and calls reach for every place on the way.
// It follows only the first arm of a switch unless allArms is set.
func (x *Execution) walk(allArms bool, reach func(place int, inbound bool)) []int {
	t := x.From.Type
	var found []int
	left := map[int]bool{}
	leave := func(place int, transitions []int) {
		if !left[place] {
			left[place] = true
			found = append(found, transitions...)
		}
	}
	for _, spot := range x.From.Spots {
		switch token := t.spots[spot]; token.Phase {
		case OnPlace:
			reach(token.Place, false)
			leave(token.Place, x.leavingAtStart(token.Place))
		case After:
			reach(token.Place, false)
			leave(token.Place, x.leaving(token.Place))
		case Before, On:
			found = append(found, token.Transition)
		}
	}
	for i := 0; i < len(found); i++ {
		dests := t.Transitions[found[i]].Dests
		if !allArms {
			dests = dests[:1]
		}
		for _, place := range dests {
			reach(place, true)
			leave(place, x.leaving(place))
		}
	}
	return found
}

func (x *Execution) findPossible() {
	x.Possible = x.walk(true, func(place int, inbound bool) {
		slot, known := x.slot[place]
		if !known {
			slot = len(x.places)
			x.slot[place] = slot
			x.places = append(x.places, place)
			x.inbound = append(x.inbound, 0)
		}
		if inbound {
			x.inbound[slot]++
		}
	})
	for _, i := range x.Possible {
		x.Destructive = x.Destructive || x.From.Type.Transitions[i].Destructive
	}
}

// findPlanned plays the behavior once, in any valid order, to number its steps.
func (x *Execution) findPlanned() {
	t := x.From.Type
	waiting := make([]int, len(x.places))
	x.walk(false, func(place int, inbound bool) {
		if inbound {
			waiting[x.slot[place]]++
		}
	})
	o := &x.order
	o.begin(x.From.Spots)
	arrived := make([][]Spot, len(x.places))
	var ready, final []Spot
	split := func(place int, transitions []int) {
		if len(transitions) == 0 {
			final = append(final, Spot(place))
			return
		}
		before := make([]Spot, len(transitions))
		for i, tr := range transitions {
			before[i] = t.BeforeSpot(tr)
		}
		o.step([]Spot{Spot(place)}, before)
		ready = append(ready, before...)
	}
	resolve := func(slot int) {
		place := x.places[slot]
		if len(arrived[slot]) > 0 {
			o.step(arrived[slot], []Spot{Spot(place)})
		}
		split(place, x.leaving(place))
	}
	marked := make([]bool, len(x.places))
	for _, spot := range x.From.Spots {
		switch token := t.spots[spot]; {
		case token.Phase == After:
			arrived[x.slot[token.Place]] = append(arrived[x.slot[token.Place]], spot)
		case token.Phase != OnPlace:
			ready = append(ready, spot)
		case x.selfLoops:
			split(token.Place, x.leavingAtStart(token.Place))
		default:
			marked[x.slot[token.Place]] = true
		}
	}
	for slot := range x.places {
		if waiting[slot] == 0 && (marked[slot] || len(arrived[slot]) > 0) {
			resolve(slot)
		}
	}
	for i := 0; i < len(ready); i++ {
		index := t.spots[ready[i]].Transition
		tr := &t.Transitions[index]
		if t.spots[ready[i]].Phase == Before {
			o.step(ready[i:i+1], []Spot{t.OnSpot(index)})
		}
		o.step([]Spot{t.OnSpot(index)}, []Spot{t.AfterSpot(index, 0)})
		x.Fired = append(x.Fired, index)
		if tr.Estimate != nil {
			x.Declared += *tr.Estimate
		}
		slot := x.slot[tr.Dests[0]]
		arrived[slot] = append(arrived[slot], t.AfterSpot(index, 0))
		if waiting[slot]--; waiting[slot] == 0 {
			resolve(slot)
		}
	}
	x.To = t.StateOf(final...)
}
