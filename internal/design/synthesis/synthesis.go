// Package synthesis completes a partial design, as Aeolus does: it connects
// each open use port to a provide port of the same name, and adds as few
// instances as it can. It is pure, and its searches are bounded by steps.
//
// The cheapest design is found with a rough view of timing, and shown to the
// planner. A refusal is cut down to the few choices that cause it, and the next
// search avoids that combination.
package synthesis

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// Request is a partial design. An empty Host stands for a machine that is shared with no other instance.
type Request struct {
	Types     map[string]*concerto.Type
	Instances map[string]concerto.Instance
	// Candidates holds, by type, what an added instance looks like.
	Candidates map[string]concerto.Instance
}

// Design is what completes a Request.
type Design struct {
	// Added maps the name of each new instance to its type.
	Added map[string]string
	// Connections holds the connections that were left out, by instance and use port.
	Connections map[string]map[string]concerto.PortRef
	// Minimal is set when no design adds fewer instances, and unset when a search was cut short.
	Minimal bool
}

// Complete returns a design that the planner can deploy, or the reasons why it has none.
func Complete(request Request) (*Design, diag.List) {
	u := newUniverse(request)
	if problems := u.explainUnprovided(); problems != nil {
		return nil, problems
	}
	ck := &checker{universe: u, budget: planningLimit}
	solutions := map[partKey]*solution{}
	for {
		d, stuck := u.propose(solutions)
		if stuck != nil {
			return nil, ck.explainStuck(stuck)
		}
		refusals := ck.plan(d.nodes, d.providers)
		if refusals == nil {
			if problems := ck.findAmbiguities(d); problems != nil {
				return nil, problems
			}
			return d.design(!ck.unsure), nil
		}
		if problems := ck.learn(d, refusals); problems != nil {
			return nil, problems
		}
	}
}

// draft is a design that the planner has yet to confirm.
type draft struct {
	nodes     []*node
	providers map[*need]*node
	minimal   bool
}

// propose finds the cheapest draft that avoids the known conflicts, or a part that has none.
func (u *universe) propose(solutions map[partKey]*solution) (*draft, *solution) {
	d := &draft{nodes: append([]*node(nil), u.given...), providers: map[*need]*node{}, minimal: true}
	for _, p := range u.parts() {
		c := solutions[p.key()]
		if c == nil {
			c = u.solve(p)
			solutions[p.key()] = c
		}
		if !c.found {
			return nil, c
		}
		d.nodes, d.minimal = append(d.nodes, c.added...), d.minimal && !c.cutShort
		for n, provider := range c.providers {
			d.providers[n] = provider
		}
	}
	d.connectTheRest()
	return d, nil
}

// connectTheRest gives each need that took no search the best provider that is there.
func (d *draft) connectTheRest() {
	present := make(map[*node]bool, len(d.nodes))
	for _, n := range d.nodes {
		present[n] = true
	}
	for _, user := range d.nodes {
		for _, n := range user.needs {
			if d.providers[n] == nil {
				d.providers[n] = n.best(func(p *node) bool { return present[p] })
			}
		}
	}
}

func (d *draft) design(sure bool) *Design {
	design := &Design{
		Added:       map[string]string{},
		Connections: map[string]map[string]concerto.PortRef{},
		Minimal:     d.minimal && sure,
	}
	for _, user := range d.nodes {
		if !user.given {
			design.Added[user.name] = user.instance.Type
		}
		design.Connections[user.name] = map[string]concerto.PortRef{}
		for _, n := range user.needs {
			if provider := d.providers[n]; provider != nil {
				design.Connections[user.name][n.port()] = concerto.PortRef{Instance: provider.name, Port: n.port()}
			}
		}
	}
	return design
}
