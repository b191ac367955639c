package lifecycle

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// choice lists the switches that do not take their first arm. Nil is the planned way.
type choice struct {
	transition, arm int
	earlier         *choice
}

// marking is where the tokens are after some choice: a bit for each place, then for each transition.
type marking struct {
	tokens string
	choice *choice
}

func (m marking) has(node int) bool { return m.tokens[node/8]&(1<<(node%8)) != 0 }

func (m marking) moved(from int, to ...int) marking {
	bits := []byte(m.tokens)
	bits[from/8] &^= 1 << (from % 8)
	for _, node := range to {
		bits[node/8] |= 1 << (node % 8)
	}
	return marking{string(bits), m.choice}
}

// worthTrying lists a choice for each state in which a behavior can end, and
// one for each arm. It sweeps the net once and merges equal markings on the
// way, so switches whose arms meet again add up instead of multiplying.
func worthTrying(x *concerto.Execution) (choices []*choice, complete bool) {
	t := x.From.Type
	if !slices.ContainsFunc(x.Possible, func(i int) bool { return len(t.Transitions[i].Dests) > 1 }) {
		return []*choice{nil}, true
	}
	places := len(t.Places)
	next := map[int][]int{}
	for _, i := range x.Possible {
		source := t.Transitions[i].Source
		next[source], next[places+i] = append(next[source], places+i), t.Transitions[i].Dests
	}
	start := make([]int, len(x.From.Spots))
	for i, spot := range x.From.Spots {
		start[i] = int(spot)
	}
	empty := marking{tokens: string(make([]byte, (places+len(t.Transitions))/8+1))}
	markings, complete := []marking{empty.moved(0, start...)}, true
	var arms []*choice
	for _, node := range sweepOrder(start, next) {
		var after []marking
		seen, armsNoted := map[string]bool{}, false
		keep := func(m marking) {
			if !seen[m.tokens] {
				seen[m.tokens], after = true, append(after, m)
			}
		}
		for _, m := range markings {
			switch {
			case !m.has(node):
				keep(m)
			case node < places:
				keep(m.moved(node, next[node]...))
			default:
				for arm, place := range next[node] {
					taken := m.moved(node, place)
					if arm > 0 {
						if taken.choice = (&choice{node - places, arm, m.choice}); !armsNoted {
							arms = append(arms, taken.choice)
						}
					}
					keep(taken)
				}
				armsNoted = true
			}
		}
		markings, complete = after[:min(len(after), MaxStates)], complete && len(after) <= MaxStates
	}
	choices = append([]*choice{nil}, arms...)
	for _, m := range markings {
		if m.choice != nil && !slices.Contains(arms, m.choice) {
			choices = append(choices, m.choice)
		}
	}
	return choices, complete
}

// sweepOrder sorts the nodes that lead somewhere topologically, finishing one branch before it opens the next.
func sweepOrder(start []int, next map[int][]int) []int {
	waiting := map[int]int{}
	for _, targets := range next {
		for _, node := range targets {
			waiting[node]++
		}
	}
	var order []int
	var visit func(node int)
	visit = func(node int) {
		if len(next[node]) > 0 {
			order = append(order, node)
		}
		for _, target := range next[node] {
			if waiting[target]--; waiting[target] == 0 {
				visit(target)
			}
		}
	}
	for _, node := range slices.DeleteFunc(slices.Clone(start), func(node int) bool { return waiting[node] > 0 }) {
		visit(node)
	}
	return order
}
