package synthesis

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// planningLimit bounds the planner's work, counted in instances planned. Each call costs callCost more.
// A refusal costs refusalCost more, because it follows an exact search.
const (
	planningLimit = 500_000
	callCost      = 20
	refusalCost   = 200
)

// choice says that node serves need. If need is nil, it says that node is added.
type choice struct {
	node *node
	need *need
}

// conflict is a set of choices that the planner refuses, whatever else is chosen.
type conflict struct {
	choices []choice
	refusal diag.Diagnostic
}

// conflictsWith reports whether serving the need by a provider is part of some conflict.
func (n *need) conflictsWith(provider *node) bool {
	return slices.ContainsFunc(n.conflicts, func(c *conflict) bool {
		return slices.Contains(c.choices, choice{provider, n})
	})
}

// checker puts drafts before the planner.
type checker struct {
	*universe
	// budget is what is left of planningLimit.
	budget int
	// unsure is set once a draft was dropped because the planner gave up on it.
	unsure bool
}

// plan asks the planner to deploy nodes from nothing. A port runs without a provider
// if it has none among the nodes. That can only make the deployment easier.
func (ck *checker) plan(nodes []*node, providers map[*need]*node) diag.List {
	ck.budget -= callCost + len(nodes)
	target := &concerto.Target{
		Types:     map[string]*concerto.Type{},
		Hosts:     map[string]concerto.Host{},
		Instances: make(map[string]concerto.Instance, len(nodes)),
	}
	for _, n := range nodes {
		instance := n.instance
		if instance.Host == "" {
			instance.Host = "of " + n.name // No real host has a space in its name.
		}
		if instance.Host != concerto.Local {
			target.Hosts[instance.Host] = concerto.Host{Address: instance.Host}
		}
		instance.Connections = make(map[string]concerto.Connection, len(n.instance.Connections)+len(n.needs))
		maps.Copy(instance.Connections, n.instance.Connections)
		for _, open := range n.needs {
			if provider := providers[open]; provider != nil {
				members := []concerto.PortRef{{Instance: provider.name, Port: open.port()}}
				instance.Connections[open.port()] = concerto.Connection{Members: members, MaxUnavailable: 1}
			} else if !open.unused {
				instance.Connections[open.port()] = concerto.Connection{Group: true}
			}
		}
		target.Types[instance.Type], target.Instances[n.name] = ck.types[instance.Type], instance
	}
	outside := func(ref concerto.PortRef) bool { _, in := target.Instances[ref.Instance]; return !in }
	for _, instance := range target.Instances {
		for port, c := range instance.Connections {
			if slices.ContainsFunc(c.Members, outside) {
				instance.Connections[port] = concerto.Connection{Group: true}
			}
		}
	}
	_, problems := planner.Make(record.New(), target, planner.Options{})
	if problems != nil {
		ck.budget -= refusalCost
	}
	return problems
}

// learn turns the refusals of a draft into conflicts. It returns problems if another draft cannot help.
func (ck *checker) learn(d *draft, refusals diag.List) diag.List {
	byName := make(map[string]*node, len(d.nodes))
	for _, n := range d.nodes {
		byName[n.name] = n
	}
	known := len(ck.conflicts)
	for _, refusal := range refusals {
		if ck.budget < 0 {
			break
		}
		blamed := d.nodes[0]
		if len(refusal.Path) > 1 && byName[refusal.Path[1]] != nil {
			blamed = byName[refusal.Path[1]]
		}
		c := ck.isolate(d, d.nearestFirst(blamed, byName))
		if len(c.choices) == 0 {
			return diag.List{c.refusal}
		}
		same := func(o *conflict) bool { return slices.Equal(o.choices, c.choices) }
		if !slices.ContainsFunc(ck.conflicts[known:], same) {
			ck.remember(c)
		}
	}
	if ck.budget < 0 {
		return gaveUp("The planner refused every design that was tried. The last refusal:\n\n" + refusals[0].Detail)
	}
	return nil
}

func (ck *checker) remember(c *conflict) {
	ck.conflicts, ck.unsure = append(ck.conflicts, c), ck.unsure || c.refusal.Kind == diag.GaveUp
	for _, made := range c.choices {
		if made.need != nil {
			made.need.conflicts = append(made.need.conflicts, c)
		} else {
			made.node.conflicts = append(made.node.conflicts, c)
		}
	}
}

// nearestFirst orders a draft's nodes: one, then what it waits for, then the rest.
func (d *draft) nearestFirst(start *node, byName map[string]*node) []*node {
	order, seen := []*node{start}, map[*node]bool{start: true}
	visit := func(n *node) {
		if n != nil && !seen[n] {
			seen[n], order = true, append(order, n)
		}
	}
	for i := 0; i < len(order); i++ {
		for _, open := range order[i].needs {
			visit(d.providers[open])
		}
		given := order[i].instance.Connections
		for _, port := range slices.Sorted(maps.Keys(given)) {
			for _, ref := range given[port].Members {
				visit(byName[ref.Instance])
			}
		}
	}
	for _, n := range d.nodes {
		visit(n)
	}
	return order
}

// isolate cuts a refused draft down to a set of choices that is still refused. No choice in it can be left out.
func (ck *checker) isolate(d *draft, order []*node) *conflict {
	var scope []*node
	var refusals diag.List
	for size := 2; refusals == nil && len(scope) < len(order); size *= 2 {
		scope = order[:min(size, len(order))]
		refusals = ck.plan(scope, d.providers)
	}
	var choices []choice
	for _, n := range scope {
		if !n.given {
			choices = append(choices, choice{node: n})
		}
		for _, open := range n.needs {
			if !open.unused {
				choices = append(choices, choice{d.providers[open], open})
			}
		}
	}
	// Try to spare ever smaller runs of choices, starting with all of them.
	for run := len(choices); run > 0 && ck.budget >= 0; run /= 2 {
		for end := len(choices); end > 0 && ck.budget >= 0; end -= run {
			fewer := slices.Concat(choices[:max(end-run, 0)], choices[end:])
			if still := ck.planChoices(scope, fewer); still != nil {
				choices, refusals = fewer, still
			}
		}
	}
	return &conflict{choices, refusals[0]}
}

// planChoices plans the given instances of a scope with nothing but the choices.
func (ck *checker) planChoices(scope []*node, choices []choice) diag.List {
	nodes := slices.DeleteFunc(slices.Clone(scope), func(n *node) bool { return !n.given })
	providers := map[*need]*node{}
	for _, c := range choices {
		if c.need == nil {
			nodes = append(nodes, c.node)
		} else {
			providers[c.need] = c.node
		}
	}
	return ck.plan(nodes, providers)
}

// findAmbiguities looks for a port that another given instance could serve just as well.
func (ck *checker) findAmbiguities(d *draft) diag.List {
	var problems diag.List
	reported := map[string]bool{}
	for _, user := range d.nodes {
		for _, n := range user.needs {
			if len(problems) == mostProblems || reported[n.port()] {
				continue
			}
			if equals := ck.equallyGood(d, n); len(equals) > 1 {
				problems, reported[n.port()] = append(problems, explainAmbiguity(n, equals)), true
			} else if ck.budget < 0 && problems == nil {
				return gaveUp("A design was found. It is not known whether another provider would serve " +
					n.String() + " as well.")
			}
		}
	}
	return problems
}

// equallyGood lists the given providers with which the draft works as it does with the chosen one.
func (ck *checker) equallyGood(d *draft, n *need) []*node {
	chosen := d.providers[n]
	if chosen == nil || !chosen.given {
		return nil
	}
	defer func() { d.providers[n] = chosen }()
	equals := []*node{chosen}
	for _, other := range n.supply.providers {
		if !other.given || len(equals) == mostNamed || ck.budget < 0 {
			break
		}
		if other == chosen || other == n.user || other.rank(n.port()) != chosen.rank(n.port()) {
			continue
		}
		if d.providers[n] = other; ck.plan(d.nodes, d.providers) == nil {
			equals = append(equals, other)
		}
	}
	return equals
}
