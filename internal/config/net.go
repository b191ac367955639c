package config

import (
	"maps"
	"slices"
	"strings"
)

type arc struct{ transition, to string }

// checkCycles reports one cycle for each behavior that has any.
func (t *typeInfo) checkCycles(transitions Node) {
	arcs := map[string]map[string][]arc{}
	moves := nameSet{}
	for _, name := range transitions.value.Keys {
		d := t.def.Transitions[name]
		if d.From == "" || d.Behavior == "" {
			continue
		}
		if arcs[d.Behavior] == nil {
			arcs[d.Behavior] = map[string][]arc{}
		}
		for _, to := range d.To {
			if to != "" {
				arcs[d.Behavior][d.From] = append(arcs[d.Behavior][d.From], arc{name, to})
				moves[d.Behavior] = moves[d.Behavior] || to != d.From
			}
		}
	}
	for _, behavior := range slices.Sorted(maps.Keys(arcs)) {
		if !moves[behavior] {
			continue
		}
		if cycle := findCycle(arcs[behavior]); cycle != nil {
			transitions.Get(cycle[len(cycle)-1].transition).Errorf(
				"The behavior %s has a cycle: %s. Only a behavior made wholly of transitions from a place to itself may loop; "+
					"give one of these transitions another behavior.", quote(behavior), describeCycle(cycle))
		}
	}
}

func findCycle(arcs map[string][]arc) []arc {
	var path []arc
	depth, finished := map[string]int{}, nameSet{}
	var visit func(place string) []arc
	visit = func(place string) []arc {
		if finished[place] {
			return nil
		}
		if start, onPath := depth[place]; onPath {
			return path[start:]
		}
		depth[place] = len(path)
		for _, a := range arcs[place] {
			path = append(path, a)
			if cycle := visit(a.to); cycle != nil {
				return cycle
			}
			path = path[:len(path)-1]
		}
		finished[place] = true
		return nil
	}
	for _, place := range slices.Sorted(maps.Keys(arcs)) {
		if cycle := visit(place); cycle != nil {
			return cycle
		}
	}
	return nil
}

func describeCycle(cycle []arc) string {
	var text strings.Builder
	text.WriteString(cycle[len(cycle)-1].to)
	for _, a := range cycle {
		text.WriteString(" -(" + a.transition + ")-> " + a.to)
	}
	return text.String()
}

// checkReachable reports each unreachable place once, at a transition that leaves it.
func (t *typeInfo) checkReachable(transitions Node) {
	next := map[string][]string{}
	for _, d := range t.def.Transitions {
		next[d.From] = append(next[d.From], d.To...)
	}
	reached := nameSet{t.def.Initial: true}
	for queue := []string{t.def.Initial}; len(queue) > 0; queue = queue[1:] {
		for _, place := range next[queue[0]] {
			if !reached[place] {
				reached[place] = true
				queue = append(queue, place)
			}
		}
	}
	reported := nameSet{}
	for _, name := range transitions.value.Keys {
		d, ok := t.def.Transitions[name]
		if !ok || reached[d.From] || reported[d.From] || transitions.reader.mistakes > MaxProblems {
			continue
		}
		reported[d.From] = true
		transitions.Get(name).Get("from").Errorf("The place %s is unreachable from the initial place %s. Did you mean %s?",
			quote(d.From), quote(t.def.Initial), quote(nearest(d.From, maps.Keys(reached))))
	}
}
