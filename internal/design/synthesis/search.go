package synthesis

import (
	"cmp"
	"slices"
	"strings"
)

// A step is one look at a provider. The search for a part's first solution may take findingLimit steps.
// The search for a smaller one may take improvingLimit more.
const (
	findingLimit   = 50_000_000
	improvingLimit = 8_000_000
)

// solution is the outcome of the search in one part.
type solution struct {
	part            *part
	found, cutShort bool
	added           []*node
	providers       map[*need]*node
}

// search is a branch and bound over the candidates to add.
type search struct {
	best  solution
	steps int
	roots []*need
	added []*node
	// present and barred are indexed by id. A barred candidate was tried by an earlier branch.
	present, barred []bool
	// providers has the needs that are in conflicts. Any provider that is there serves the others.
	providers map[*need]*node
	// counted holds, by id, the last round of lowerBound that counted the candidate.
	counted []int
	round   int
}

func (u *universe) solve(p *part) *solution {
	count := len(u.given) + len(u.candidates)
	s := &search{
		best: solution{part: p}, steps: findingLimit, providers: map[*need]*node{},
		present: make([]bool, count), barred: make([]bool, count), counted: make([]int, count),
	}
	for _, n := range u.given {
		s.present[n.id] = true
	}
	// What serves one user of a port serves them all.
	asked := map[*supply]bool{}
	for _, n := range p.roots {
		if n.conflicts != nil || !asked[n.supply] {
			s.roots, asked[n.supply] = append(s.roots, n), asked[n.supply] || n.conflicts == nil
		}
	}
	s.explore()
	return &s.best
}

// openNeed is an unmet need with the providers that are left for it.
type openNeed struct {
	need    *need
	options []*node
	// circular is set when the options are those of several needs that wait for each other.
	circular bool
}

func (s *search) explore() {
	open := s.openNeeds()
	if len(open) == 0 {
		start := s.startUp(s.providers)
		if len(start.stuck) == 0 {
			s.keep(start)
			return
		}
		open = append(open, s.breakCycle(start))
	}
	q := slices.MinFunc(open, func(a, b openNeed) int {
		return cmp.Or(cmp.Compare(len(a.options), len(b.options)), strings.Compare(a.need.port(), b.need.port()))
	})
	if len(q.options) == 0 || s.best.found && len(s.added)+s.lowerBound(open) >= len(s.best.added) {
		return
	}
	s.sort(q, open)
	var tried []*node
	for _, option := range q.options {
		if s.steps < 0 {
			s.best.cutShort = true
			break
		}
		s.try(q.need, option)
		if q.need.conflicts == nil {
			s.barred[option.id], tried = true, append(tried, option)
		} else if option.given && !q.need.conflictsWith(option) {
			break // It is free and harmless, so no other option does better.
		}
	}
	for _, option := range tried {
		s.barred[option.id] = false
	}
}

func (s *search) keep(start startup) {
	if !s.best.found {
		// Each conflict starts the search anew, so those with many get less.
		s.steps = improvingLimit / (1 + len(s.best.part.conflicts))
	}
	if added, providers := s.wire(start); !s.best.found || len(added) < len(s.best.added) {
		s.best.found, s.best.added, s.best.providers = true, added, providers
	}
}

func (s *search) try(n *need, provider *node) {
	if n.conflicts != nil {
		s.providers[n] = provider
		defer delete(s.providers, n)
	}
	if !s.present[provider.id] {
		s.present[provider.id], s.added = true, append(s.added, provider)
		defer func() { s.present[provider.id], s.added = false, s.added[:len(s.added)-1] }()
	}
	s.explore()
}

func (s *search) openNeeds() []openNeed {
	var open []openNeed
	ask := func(needs []*need) {
		for _, n := range needs {
			if n.unused || n.conflicts == nil && s.served(n) || n.conflicts != nil && s.providers[n] != nil {
				continue
			}
			open = append(open, openNeed{need: n, options: s.options(n)})
		}
	}
	ask(s.roots)
	for _, user := range s.added {
		ask(user.needs)
	}
	return open
}

func (s *search) served(n *need) bool {
	for _, p := range n.supply.providers {
		if s.steps--; s.present[p.id] && p != n.user {
			return true
		}
	}
	return false
}

func (s *search) options(n *need) []*node {
	var options []*node
	for _, p := range n.supply.providers {
		s.steps--
		if p != n.user && !s.barred[p.id] && (p.first == nil || s.present[p.first.id]) && !s.clashes(n, p) {
			options = append(options, p)
		}
	}
	return options
}

// clashes reports whether serving a need by a provider would complete a conflict.
func (s *search) clashes(n *need, provider *node) bool {
	unmade := func(c choice) bool {
		s.steps--
		switch c.need {
		case nil:
			return c.node != provider && !s.present[c.node.id]
		case n:
			return c.node != provider
		}
		return s.providers[c.need] != c.node
	}
	complete := func(c *conflict) bool { return !slices.ContainsFunc(c.choices, unmade) }
	return slices.ContainsFunc(n.conflicts, complete) || slices.ContainsFunc(provider.conflicts, complete)
}

// sort puts first the providers that are already there. Next come those that add the fewest instances per need met.
// Only related needs count and equal providers stay in name order, so that choices are stable.
func (s *search) sort(q openNeed, open []openNeed) {
	if len(q.options) == 1 {
		return
	}
	price := make(map[*node]float64, len(q.options))
	for _, option := range q.options {
		if s.present[option.id] {
			continue
		}
		met := map[string]bool{}
		for _, other := range open {
			if s.steps--; slices.Contains(other.options, option) {
				met[other.need.port()] = true
			}
		}
		price[option] = option.expectedSize / float64(len(met))
	}
	slices.SortStableFunc(q.options, func(a, b *node) int { return cmp.Compare(price[a], price[b]) })
}

// lowerBound is how many more candidates must be added at least.
// It counts disjoint sets of candidates such that one of each set is needed.
func (s *search) lowerBound(open []openNeed) int {
	s.round++
	todo := make([][]*node, len(open))
	for i, q := range open {
		todo[i] = q.options
		if !q.circular {
			// A second instance that is no option yet may become one.
			todo[i] = slices.DeleteFunc(slices.Clone(q.need.supply.providers), func(p *node) bool {
				return p == q.need.user || s.barred[p.id] || s.clashes(q.need, p)
			})
		}
	}
	slices.SortStableFunc(todo, func(a, b []*node) int { return cmp.Compare(len(a), len(b)) })
	bound := 0
	for ; len(todo) > 0; todo = todo[1:] {
		set := todo[0]
		s.steps -= len(set)
		accountedFor := func(p *node) bool { return s.present[p.id] || s.counted[p.id] == s.round }
		if len(set) == 0 || slices.ContainsFunc(set, accountedFor) {
			continue
		}
		bound++
		for _, p := range set {
			s.counted[p.id] = s.round
		}
		todo = s.appendConsequences(todo, set)
	}
	return bound
}

// appendConsequences appends sets of which one member is needed, whichever member of set is added.
func (s *search) appendConsequences(sets [][]*node, set []*node) [][]*node {
	var union []*node
	for _, p := range set {
		i := slices.IndexFunc(p.needs, func(n *need) bool { return !n.unused && !s.served(n) })
		if i < 0 {
			return sets
		}
		union = append(union, p.needs[i].supply.providers...)
	}
	for _, n := range set[0].needs {
		lacksIt := func(p *node) bool {
			return !slices.ContainsFunc(p.needs, func(o *need) bool { return o.supply == n.supply && !o.unused })
		}
		if s.steps -= len(set); !slices.ContainsFunc(set, lacksIt) {
			sets = append(sets, n.supply.providers)
		}
	}
	slices.SortFunc(union, func(a, b *node) int { return cmp.Compare(a.id, b.id) })
	return append(sets, slices.Compact(union))
}
