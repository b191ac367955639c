package synthesis

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// findPrerequisites lists, by provide port, the needs that a candidate has to have met before the port is first up.
func (n *node) findPrerequisites() {
	t := n.goal.Type
	n.prerequisites = map[string][]*need{}
	// behind holds, by place, the ports that a token has passed on its way there.
	behind := map[int]map[int]bool{t.Initial: {}}
	state := t.Start()
	for _, behavior := range n.instance.Behaviors {
		n.notePrerequisites(behind)
		x := state.Run(behavior)
		for _, i := range x.Fired {
			source, dest := t.Transitions[i].Source, t.Transitions[i].Dests[0]
			if behind[dest] == nil {
				behind[dest] = map[int]bool{}
			}
			maps.Copy(behind[dest], behind[source])
			for _, port := range slices.Concat(t.PortsAt(t.OnSpot(i)), t.PortsAt(concerto.Spot(dest))) {
				behind[dest][port] = true
			}
		}
		state = x.To
	}
	n.notePrerequisites(behind)
}

// notePrerequisites keeps the needs that lie on the way to every place of a provide port.
// Reaching any one of those places brings the port up.
func (n *node) notePrerequisites(behind map[int]map[int]bool) {
	t := n.goal.Type
	for place, passed := range behind {
		for _, i := range t.PortsAt(concerto.Spot(place)) {
			port := t.Ports[i]
			if port.Kind != concerto.Provide {
				continue
			}
			needs, known := n.prerequisites[port.Name]
			if !known {
				needs = slices.Clone(n.needs)
			}
			n.prerequisites[port.Name] = slices.DeleteFunc(needs, func(open *need) bool {
				use, _ := t.PortIndex(concerto.Use, open.port())
				return !passed[use]
			})
		}
	}
}

// startup is Aeolus's saturation over some candidates: a port comes up once its
// prerequisites are met, and never goes down. Given instances are taken to be up.
// What cannot start even so is not worth showing to the planner.
type startup struct {
	// met holds, for each need that can be met, the first provider to be up for it.
	met map[*need]*node
	// stuck lists the others.
	stuck []*need
}

// startUp lets a need that is not pinned to a provider take any.
func startUp(candidates []*node, pinned map[*need]*node) startup {
	s := startup{met: make(map[*need]*node, len(candidates))}
	waiting := map[string][]*need{}
	var all []*need
	for _, c := range candidates {
		for _, n := range c.needs {
			provider := pinned[n]
			if provider == nil && len(n.supply.providers) > 0 {
				provider = n.supply.providers[0]
			}
			switch {
			case n.unused:
			case provider != nil && provider.given:
				s.met[n] = provider
			default:
				waiting[n.port()], all = append(waiting[n.port()], n), append(all, n)
			}
		}
	}
	unmet := func(n *need) bool { return s.met[n] == nil }
	for todo := slices.Clone(candidates); len(todo) > 0; todo = todo[1:] {
		provider := todo[0]
		for _, port := range provider.goal.Type.Ports {
			if port.Kind != concerto.Provide || len(waiting[port.Name]) == 0 ||
				slices.ContainsFunc(provider.prerequisites[port.Name], unmet) {
				continue
			}
			waiting[port.Name] = slices.DeleteFunc(waiting[port.Name], func(n *need) bool {
				if n.user == provider || !provider.suits(n.supply) || pinned[n] != nil && pinned[n] != provider {
					return false
				}
				s.met[n], todo = provider, append(todo, n.user)
				return true
			})
		}
	}
	s.stuck = slices.DeleteFunc(all, func(n *need) bool { return !unmet(n) })
	return s
}

func (s *search) startUp(pinned map[*need]*node) startup {
	const stepsPerCandidate = 20
	s.steps -= stepsPerCandidate * len(s.added)
	return startUp(s.added, pinned)
}

// breakCycle finds needs that all wait for each other, and asks for a new provider for any of them.
func (s *search) breakCycle(start startup) openNeed {
	q := openNeed{need: start.stuck[0], circular: true}
	circle := []*need{q.need}
	for i := 0; i < len(circle); i++ {
		n := circle[i]
		providers := []*node{s.providers[n]}
		if n.conflicts == nil {
			q.need, providers = n, n.supply.providers
			for _, p := range s.options(n) {
				if !s.present[p.id] && !slices.Contains(q.options, p) {
					q.options = append(q.options, p)
				}
			}
		}
		for _, p := range providers {
			before := p.prerequisites[n.port()]
			s.steps -= len(circle)
			inCircle := func(o *need) bool { return slices.Contains(circle, o) }
			if !s.present[p.id] || p == n.user || slices.ContainsFunc(before, inCircle) {
				continue
			}
			circle = append(circle, before[slices.IndexFunc(before, func(o *need) bool { return start.met[o] == nil })])
		}
	}
	return q
}

// wire gives each need of a solution the best provider that is there, except where
// that would leave it stuck. It returns only the candidates that then serve somebody.
func (s *search) wire(start startup) ([]*node, map[*need]*node) {
	needs := slices.Clone(s.best.part.roots)
	for _, user := range s.added {
		needs = append(needs, user.needs...)
	}
	providers := maps.Clone(s.providers)
	for _, n := range needs {
		if providers[n] == nil && !n.unused {
			providers[n] = n.best(func(p *node) bool { return s.present[p.id] })
		}
	}
	for _, n := range s.startUp(providers).stuck {
		providers[n] = start.met[n]
	}
	var added []*node
	used := map[*need]*node{}
	kept := map[*node]bool{}
	for todo := slices.Clone(s.best.part.roots); len(todo) > 0; todo = todo[1:] {
		if p := providers[todo[0]]; p != nil {
			if used[todo[0]] = p; !p.given && !kept[p] {
				kept[p], added, todo = true, append(added, p), append(todo, p.needs...)
			}
		}
	}
	return added, used
}
