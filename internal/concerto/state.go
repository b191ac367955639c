package concerto

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// State is a set of tokens. In a stable state every token is on a place.
// A type hands out one State for each set, so states compare by pointer.
type State struct {
	Type  *Type
	Spots []Spot // sorted
	// Active is indexed like Type.Ports.
	Active []bool

	enabled []string
}

// StateOf returns the state with tokens on the given spots.
func (t *Type) StateOf(spots ...Spot) *State {
	// Most states have one token, and then need no allocation.
	if len(spots) > 1 {
		spots = slices.Clone(spots)
		slices.Sort(spots)
		spots = slices.Compact(spots)
	}
	key := make([]byte, 0, 16)
	for _, s := range spots {
		key = binary.AppendVarint(key, int64(s))
	}
	if known := t.states[string(key)]; known != nil {
		return known
	}
	state := &State{Type: t, Spots: slices.Clone(spots), Active: make([]bool, len(t.Ports))}
	for _, s := range spots {
		for _, port := range t.portsAt[s] {
			state.Active[port] = true
		}
	}
	t.states[string(key)] = state
	return state
}

// Start is the state of a new instance.
func (t *Type) Start() *State { return t.StateOf(Spot(t.Initial)) }

// Resting returns the stable state with tokens on the named places.
func (t *Type) Resting(places []string) (*State, error) {
	spots := make([]Spot, 0, 4)
	for _, name := range places {
		p, ok := t.placeIndex[name]
		if !ok {
			return nil, fmt.Errorf("type %s has no place %q", t.Name, name)
		}
		spots = append(spots, Spot(p))
	}
	return t.StateOf(spots...), nil
}

// Goal is where behaviors lead from the initial place.
func (t *Type) Goal(behaviors []string) *State {
	state := t.Start()
	for _, b := range behaviors {
		state = state.Run(b).To
	}
	return state
}

// Places names, in order, the place that each token is on or last left.
func (s *State) Places() []string {
	names := make([]string, len(s.Spots))
	for i, spot := range s.Spots {
		token := s.Type.spots[spot]
		if token.Phase == OnPlace {
			names[i] = s.Type.Places[token.Place]
		} else {
			names[i] = s.Type.Transitions[token.Transition].From
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
