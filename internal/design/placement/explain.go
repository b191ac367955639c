package placement

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/phrase"
)

// proveInfeasible looks for a short proof that there is no placement.
func (m *model) proveInfeasible() error {
	for i, it := range m.items {
		if !slices.Contains(it.allowed, true) {
			return fmt.Errorf("%w: no host can take %v: %v", ErrInfeasible, m.names([]int{i}), m.whyNoHost(it))
		}
		for _, membership := range it.memberships {
			if g := m.groups[membership.group]; membership.count > g.limit {
				return fmt.Errorf("%w: %v must be together, which %v forbids", ErrInfeasible, m.names([]int{i}), g.rule)
			}
		}
	}
	for _, g := range m.groups {
		if reach := len(m.reached(g)); len(g.items) > reach*g.limit {
			return fmt.Errorf("%w: %v needs %v hosts for %v, and only %v can take them",
				ErrInfeasible, g.rule, len(g.items), m.names(g.items), reach)
		}
	}
	for _, region := range m.regions() {
		for d, need := range m.demandOf(region.items) {
			for _, h := range region.hosts {
				need -= m.capacity[h][d]
			}
			if need > 0 {
				return fmt.Errorf("%w: the hosts that can take %v have too little %v between them: %v more is needed",
					ErrInfeasible, m.names(region.items), m.dimensions[d], m.amount(d, need))
			}
		}
	}
	if m.fewestHosts(m.regions()[0]) > len(m.hosts) {
		return fmt.Errorf("%w: %v are too large to share the %v hosts",
			ErrInfeasible, m.names(indexes(len(m.items))), len(m.hosts))
	}
	return nil
}

func (m *model) whyNoHost(it item) string {
	if it.pinned {
		return "nothing may move now, and it no longer fits where it is"
	}
	candidates := slices.DeleteFunc(indexes(len(m.hosts)), func(h int) bool {
		return !labelled(m.hosts[h], it.members) || m.problem.States[m.hosts[h].Name] == Silent
	})
	switch {
	case !slices.ContainsFunc(m.hosts, func(h Host) bool { return m.problem.States[h.Name] == Up }):
		return "there are no hosts"
	case len(candidates) == 0:
		return "none has the labels that labels and spread_by ask for"
	}
	nearest := candidates[sortedBy(len(candidates), func(k int) (lack int64) {
		for d, need := range it.demand {
			lack += mulDiv(max(0, need-m.capacity[candidates[k]][d]), scale, max(1, need))
		}
		return lack
	})[0]]
	var short, offers []string
	for d, name := range m.dimensions {
		if slices.ContainsFunc(candidates, func(h int) bool { return m.capacity[h][d] < it.demand[d] }) {
			short = append(short, name)
		}
		if has := m.capacity[nearest][d]; has < it.demand[d] {
			offers = append(offers, fmt.Sprintf("%s = %s of the %s that it needs", name, m.amount(d, has), m.amount(d, it.demand[d])))
		}
	}
	what := m.hosts[nearest].Name
	if machine, rented := m.rentals[what]; rented {
		what = "the machine type " + machine.typeName
	}
	return fmt.Sprintf("each host with the right labels has too little %s. The nearest is %s, with %s",
		strings.Join(short, " or "), what, strings.Join(offers, " and "))
}

func decimal(n, unit int64) string {
	return strconv.FormatFloat(float64(n)/float64(max(1, unit)), 'f', -1, 64)
}

func (m *model) amount(d int, n int64) string { return decimal(n, m.problem.Units[m.dimensions[d]]) }

// blameStates names the hosts that a failed placement had to do without.
func (p Problem) blameStates() (text string) {
	for state, says := range []string{Silent: "These hosts are silent, and get no new instance", Drained: "These are drained", Lost: "These are lost"} {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(p.States)), func(name string) bool {
			return p.States[name] != State(state) || !p.has(name)
		})
		if len(names) > 0 {
			text += fmt.Sprintf(". %s: %s", says, phrase.Names(names, 10))
		}
	}
	return text
}

func (p Problem) has(name string) bool {
	return slices.ContainsFunc(p.Hosts, func(h Host) bool { return h.Name == name }) || p.typeOf(name) != nil
}

// blameMax says how far one machine type's max, or else all, would have to rise.
func (p Problem) blameMax() string {
	const mostTries = 4
	var tries [][]int
	var limited []int
	for k, t := range p.MachineTypes {
		if t.Max != Unlimited {
			tries, limited = append(tries, []int{k}), append(limited, k)
		}
	}
	if len(limited) > 1 {
		tries = append(tries[:min(len(tries), mostTries)], limited)
	}
	for _, lifted := range tries {
		if rises := p.risesWithout(lifted); rises != nil {
			return ". It fits with " + strings.Join(rises, " and ")
		}
	}
	return ""
}

// risesWithout lifts the max of some types, and lists those that a quick placement then exceeds.
func (p Problem) risesWithout(lifted []int) (rises []string) {
	types := p.MachineTypes
	p.MachineTypes, p.Hosts = slices.Clone(types), slices.Clone(p.Hosts)
	// Only the lifted types cost anything, so that as few of them are used as can be.
	for h := range p.Hosts {
		p.Hosts[h].Cost = 0
	}
	for k := range types {
		if p.MachineTypes[k].Cost = 0; slices.Contains(lifted, k) {
			p.MachineTypes[k].Cost, p.MachineTypes[k].Max = 1, Unlimited
		}
	}
	m, err := newModel(p)
	if err != nil || m.proveInfeasible() != nil {
		return nil
	}
	best := m.construct()
	if m.searchExactly(&best, m.lowerBound(true), exactSteps/100); best.missing > 0 {
		return nil
	}
	rented := map[string]int{}
	for _, typeName := range m.solution(best, 0).Machines {
		rented[typeName]++
	}
	for _, t := range types {
		if rented[t.Name] > t.Max {
			rises = append(rises, fmt.Sprintf("max = %d for the machine type %s", rented[t.Name], t.Name))
		}
	}
	return rises
}

func (p Problem) overBudget(s Solution) error {
	text := fmt.Sprintf("it is %s, and the cheapest placement found costs %s", decimal(*p.Budget, CostScale), decimal(s.Cost, CostScale))
	if s.LowerBound < s.Cost {
		text += fmt.Sprintf(". None costs less than %s", decimal(s.LowerBound, CostScale))
	}
	if slices.ContainsFunc(p.Instances, func(i Instance) bool { return i.MoveCost == nil && i.CurrentHost == s.Assignment[i.Name] }) {
		text += ". Instances without a move_cost were left where they are"
	}
	return fmt.Errorf("%w: %s%s", ErrOverBudget, text, p.blameStates())
}
