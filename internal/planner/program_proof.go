package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// world is the start of the assembly as the engine sees it. It is the same in every round.
type world struct {
	*concerto.World
	// instances is indexed by the engine's node numbers: first the instances that exist, then those that are added.
	instances []*instance
}

func newWorld(a *assembly) *world {
	w := &world{World: &concerto.World{
		Types: make(map[string]*concerto.Type, len(a.target.Types)), Newcomers: map[string]concerto.Node{},
		Nodes:    make([]concerto.Node, 0, len(a.start.Instances)),
		HostCaps: map[string]int{}, MaxParallel: a.start.MaxParallel,
	}}
	maps.Copy(w.Types, a.target.Types)
	for _, key := range slices.Sorted(maps.Keys(a.start.Machines)) {
		w.HostCaps[key] = a.start.Machines[key].MaxParallel
	}
	for _, in := range a.instances {
		n := concerto.Node{Name: in.node, Host: in.entry.Host, State: in.start, Claims: in.claims}
		for _, u := range in.uses {
			if u.group.MaxUnavailable != 1 && u.isList {
				if n.MaxUnavailable == nil {
					n.MaxUnavailable = map[string]int{}
				}
				n.MaxUnavailable[u.name()] = u.group.MaxUnavailable
			}
			if in.added || !u.connected && len(u.linked) == 0 {
				continue
			}
			if n.Connections == nil {
				n.Connections = make(map[string][]concerto.PortRef, len(in.uses))
			}
			refs := make([]concerto.PortRef, len(u.linked))
			for i, p := range u.linked {
				refs[i] = p.ref()
			}
			n.Connections[u.name()] = refs
		}
		if in.added {
			w.Newcomers[in.node], w.Types[in.typ.Name] = n, in.typ
		} else {
			w.Nodes, w.instances = append(w.Nodes, n), append(w.instances, in)
		}
	}
	for _, in := range a.instances {
		if in.added {
			w.instances = append(w.instances, in)
		}
	}
	return w
}

// deadlock is a set of instances that wait only for each other.
type deadlock struct {
	instances []*instance
	// waits is never empty.
	waits []wait
}

// wait is one thing that an instance waits for, traced back to the line of the program that causes it.
type wait struct {
	concerto.Block
	waiter, awaited *instance
	// tie and ends are set when the rule is a tie's, and order is set when it is an order's. They point into the
	// ordering.
	tie   *concerto.Tie
	ends  *tieOrigin
	order *orderOrigin
}

// orderedBy reports whether the wait comes from an order of the given rule.
func (wt wait) orderedBy(r *rule) bool { return wt.order != nil && wt.order.rule == r }

func newWait(w *world, ordered *ordering, b concerto.Block) wait {
	traced := wait{Block: b, waiter: w.instances[b.Node], awaited: w.instances[b.On]}
	switch b.Rule.Kind {
	case concerto.TieEntry, concerto.TieHold:
		traced.tie, traced.ends = &ordered.ties[b.Rule.Index], &ordered.tieOrigins[b.Rule.Index]
	case concerto.Ordered:
		traced.order = &ordered.orderOrigins[b.Rule.Index]
	default:
	}
	return traced
}

// findDeadlocks finds the strongly connected sets of instances that wait for nothing outside, by Tarjan's algorithm.
func findDeadlocks(w *world, ordered *ordering, blocks []concerto.Block) []deadlock {
	count := len(w.instances)
	out := make([][]concerto.Block, count)
	for _, b := range blocks {
		out[b.Node] = append(out[b.Node], b)
	}
	index, low, component := make([]int, count), make([]int, count), make([]int, count)
	var stack []concerto.NodeID
	var found []deadlock
	visited := 0
	var visit func(n concerto.NodeID)
	visit = func(n concerto.NodeID) {
		visited++
		index[n], low[n] = visited, visited
		base := len(stack)
		stack = append(stack, n)
		for _, b := range out[n] {
			if index[b.On] == 0 {
				visit(b.On)
			}
			if component[b.On] == 0 {
				low[n] = min(low[n], low[b.On])
			}
		}
		if low[n] != index[n] {
			return
		}
		members := stack[base:]
		stack = stack[:base]
		slices.Sort(members)
		var inside []concerto.Block
		for _, m := range members {
			component[m] = index[n]
			inside = append(inside, out[m]...)
		}
		// An instance that waits for nothing has finished, so whoever waits for it waits in vain.
		escapes := func(b concerto.Block) bool { return component[b.On] != index[n] && len(out[b.On]) > 0 }
		if len(inside) == 0 || slices.ContainsFunc(inside, escapes) {
			return
		}
		d := deadlock{waits: make([]wait, len(inside))}
		for _, m := range members {
			d.instances = append(d.instances, w.instances[m])
		}
		for i, b := range inside {
			d.waits[i] = newWait(w, ordered, b)
			if component[b.On] != index[n] {
				d.instances = append(d.instances, w.instances[b.On])
			}
		}
		found = append(found, d)
	}
	for _, b := range blocks {
		if index[b.Node] == 0 {
			visit(b.Node)
		}
	}
	return found
}
