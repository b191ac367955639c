package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// world is the start of the assembly as the engine sees it. It is the same in every round.
type world struct {
	*concerto.World
	// instances is indexed by the engine's node numbers: first the instances that exist, then those that are added.
	instances []*reconcile.Instance
}

func newWorld(a *reconcile.Assembly) *world {
	w := &world{World: &concerto.World{
		Types: make(map[string]*concerto.Type, len(a.Target.Types)), Newcomers: map[string]concerto.Node{},
		Nodes:    make([]concerto.Node, 0, len(a.Start.Instances)),
		HostCaps: map[string]int{}, MaxParallel: a.Start.MaxParallel,
	}}
	maps.Copy(w.Types, a.Target.Types)
	for _, key := range slices.Sorted(maps.Keys(a.Start.Machines)) {
		w.HostCaps[key] = a.Start.Machines[key].MaxParallel
	}
	for _, in := range a.Instances {
		n := concerto.Node{Name: in.Node, Host: in.Entry.Host, State: in.Start, Claims: in.Claims}
		for _, u := range in.Uses {
			if u.Group.MaxUnavailable != 1 && u.IsList {
				if n.MaxUnavailable == nil {
					n.MaxUnavailable = map[string]int{}
				}
				n.MaxUnavailable[u.Name()] = u.Group.MaxUnavailable
			}
			if in.Added || !u.Connected && len(u.Linked) == 0 {
				continue
			}
			if n.Connections == nil {
				n.Connections = make(map[string][]concerto.PortRef, len(in.Uses))
			}
			refs := make([]concerto.PortRef, len(u.Linked))
			for i, p := range u.Linked {
				refs[i] = p.Ref()
			}
			n.Connections[u.Name()] = refs
		}
		if in.Added {
			w.Newcomers[in.Node], w.Types[in.Type.Name] = n, in.Type
		} else {
			w.Nodes, w.instances = append(w.Nodes, n), append(w.instances, in)
		}
	}
	for _, in := range a.Instances {
		if in.Added {
			w.instances = append(w.instances, in)
		}
	}
	return w
}

// deadlock is a set of instances that wait only for each other.
type deadlock struct {
	instances []*reconcile.Instance
	// waits is never empty.
	waits []wait
}

// wait is one thing that an instance waits for, traced back to the line of the program that causes it.
type wait struct {
	concerto.Block
	waiter, awaited *reconcile.Instance
	// tie and ends are set when the rule is a tie's, and order is set when it is an order's. They point into the
	// ordering.
	tie   *concerto.Tie
	ends  *order.TieOrigin
	order *order.Origin
}

// orderedBy reports whether the wait comes from an order of the given rule.
func (wt wait) orderedBy(r *order.Rule) bool { return wt.order != nil && wt.order.Rule == r }

func newWait(w *world, ordered *order.Ordering, b concerto.Block) wait {
	traced := wait{Block: b, waiter: w.instances[b.Node], awaited: w.instances[b.On]}
	switch b.Rule.Kind {
	case concerto.TieEntry, concerto.TieHold:
		traced.tie, traced.ends = &ordered.Ties[b.Rule.Index], &ordered.TieOrigins[b.Rule.Index]
	case concerto.Ordered:
		traced.order = &ordered.OrderOrigins[b.Rule.Index]
	default:
	}
	return traced
}

// findDeadlocks finds the strongly connected sets of instances that wait for nothing outside, by Tarjan's algorithm.
func findDeadlocks(w *world, ordered *order.Ordering, blocks []concerto.Block) []deadlock {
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
