package concerto

import "slices"

// reachLimit bounds the states that Reach visits.
const reachLimit = 2_000

// ActivePorts counts the ports and claims that have a token.
func (s *State) ActivePorts() int {
	count := 0
	for _, active := range s.Active {
		if active {
			count++
		}
	}
	return count
}

// Harmless reports whether an execution may run without being asked for: it is neither destructive nor manual.
func (x *Execution) Harmless() bool {
	return !x.Destructive && !slices.Contains(x.From.Type.Def.ManualBehaviors, x.Behavior)
}

// Reach lists s and the states to which the allowed executions lead from it, nearest first.
func (s *State) Reach(allowed func(*Execution) bool) []*State {
	found, seen := []*State{s}, map[*State]bool{s: true}
	for i := 0; i < len(found) && len(found) < reachLimit; i++ {
		for _, behavior := range found[i].Enabled() {
			if x := found[i].Run(behavior); !seen[x.To] && allowed(x) {
				seen[x.To], found = true, append(found, x.To)
			}
		}
	}
	return found
}

// Aside is where an instance goes from s for a drain or a reboot: the nearest state with the
// fewest active ports that it can reach, and leave again for s or home, by harmless executions.
func (s *State) Aside(home *State) *State {
	key := [2]*State{s, home}
	if known := s.Type.asides[key]; known != nil {
		return known
	}
	best, back := s, func(state *State) bool { return state == s || state == home }
	for _, state := range s.Reach((*Execution).Harmless) {
		if state.ActivePorts() < best.ActivePorts() && slices.ContainsFunc(state.Reach((*Execution).Harmless), back) {
			best = state
		}
	}
	s.Type.asides[key] = best
	return best
}
