package perf

import (
	"maps"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// Comparison is how long the same actions take with less parallelism. A nil
// entry means that a hand-written program deadlocks under that timing.
type Comparison struct {
	// Sequential runs one action at a time.
	Sequential time.Duration
	// Aeolus runs one action of each instance at a time, in the order in which they come due (thesis, section 6.3.2).
	Aeolus *time.Duration
	// PerComponent is Aeolus with whole components waiting for each other.
	PerComponent *time.Duration
}

// Course is what a program does with one instance.
type Course struct {
	Name  string
	Steps []*concerto.Execution
	// Providers lists, by use port, everything that it is connected to at some time.
	Providers map[string][]concerto.PortRef
}

// Compare runs the program of a finished schedule again under the other models.
func (s *Schedule) Compare(
	w *concerto.World, p *concerto.Program, courses []Course, durations Durations,
) (Comparison, error) {
	var c Comparison
	for _, span := range s.Spans {
		c.Sequential += span.End - span.Start
	}
	serial := *w
	serial.OneActionPerInstance = true
	var err error
	if c.Aeolus, err = totalWith(&serial, p, nil, durations); err != nil {
		return c, err
	}
	c.PerComponent, err = totalWith(&serial, p, barriers(courses), durations)
	return c, err
}

// totalWith times a program with extra orders. It drops those that cause a deadlock,
// because components that need each other cannot run one after the other.
func totalWith(
	w *concerto.World, p *concerto.Program, extra []concerto.Order, durations Durations,
) (*time.Duration, error) {
	// Each try is a whole run. After this many, all the extra orders are dropped at once.
	const carefulTries = 32
	for try := 0; ; try++ {
		held := *p
		held.Orders = slices.Concat(p.Orders, extra)
		s, err := Simulate(w, &held, durations)
		if err != nil {
			return nil, err
		}
		if s.Engine.Finished() {
			return &s.Total, nil
		}
		if len(extra) == 0 {
			return nil, nil
		}
		onCycles := ordersOnCycles(s.Engine.Blocks(), len(p.Orders))
		var kept []concerto.Order
		for i, order := range extra {
			if !onCycles[len(p.Orders)+i] && len(onCycles) > 0 && try < carefulTries {
				kept = append(kept, order)
			}
		}
		extra = kept
	}
}

// ordersOnCycles finds cycles of instances that wait for each other.
// For each it returns the orders that make up one of its waits. Only orders numbered first or higher count.
func ordersOnCycles(blocks []concerto.Block, first int) map[int]bool {
	added := func(b concerto.Block) bool { return b.Rule.Kind == concerto.Ordered && b.Rule.Index >= first }
	waits := map[concerto.NodeID][]concerto.Block{}
	for _, b := range blocks {
		waits[b.Node] = append(waits[b.Node], b)
	}
	onCycles, visited, depth := map[int]bool{}, map[concerto.NodeID]bool{}, map[concerto.NodeID]int{}
	var path []concerto.Block
	var visit func(n concerto.NodeID)
	visit = func(n concerto.NodeID) {
		if start, onPath := depth[n]; onPath {
			if at := slices.IndexFunc(path[start:], added); at >= 0 {
				for _, b := range waits[path[start+at].Node] {
					if added(b) && b.On == path[start+at].On {
						onCycles[b.Rule.Index] = true
					}
				}
			}
		}
		if visited[n] {
			return
		}
		visited[n], depth[n] = true, len(path)
		for _, b := range waits[n] {
			path = append(path, b)
			visit(b.On)
			path = path[:len(path)-1]
		}
		delete(depth, n)
	}
	for _, b := range blocks {
		visit(b.Node)
	}
	return onCycles
}

// barriers makes whole components wait for each other.
// A provider begins to go down once its users have finished letting go.
// A user begins to come up once its providers have finished all their work.
func barriers(courses []Course) []concerto.Order {
	byName := make(map[string]Course, len(courses))
	for _, c := range courses {
		byName[c.Name] = c
	}
	var orders []concerto.Order
	for _, user := range courses {
		ports, stopped := slices.Sorted(maps.Keys(user.Providers)), 0
		for _, port := range ports {
			stopped = max(stopped, user.leavesAt(concerto.Use, port))
		}
		awaited := map[string]bool{}
		for _, port := range ports {
			released, enters := user.leavesAt(concerto.Use, port), user.entersAfter(stopped, port)
			for _, ref := range user.Providers[port] {
				provider := byName[ref.Instance]
				if closes := provider.leavesAt(concerto.Provide, ref.Port); closes > 0 {
					orders = user.orderBefore(orders, released, provider.Name, closes)
				}
				if enters && !awaited[provider.Name] {
					awaited[provider.Name] = true
					orders = provider.orderBefore(orders, len(provider.Steps), user.Name, stopped+1)
				}
			}
		}
	}
	return orders
}

func periodsOf(x *concerto.Execution, kind concerto.PortKind, port string) []concerto.Period {
	if index, ok := x.From.Type.PortIndex(kind, port); ok {
		return x.PeriodsOf(index)
	}
	return nil
}

// leavesAt is the position of the behavior that first leaves a port.
// It is 0 if the port is not active at the start, or is never left.
func (c Course) leavesAt(kind concerto.PortKind, port string) int {
	for i, x := range c.Steps {
		if periods := periodsOf(x, kind, port); len(periods) == 0 || !periods[0].Continued {
			return 0
		} else if !periods[0].Open {
			return i + 1
		}
	}
	return 0
}

func (c Course) entersAfter(position int, port string) bool {
	return slices.ContainsFunc(c.Steps[position:], func(x *concerto.Execution) bool {
		return slices.ContainsFunc(periodsOf(x, concerto.Use, port), func(p concerto.Period) bool {
			return !p.Continued
		})
	})
}

// orderBefore appends orders that make another instance's behavior wait for the first count behaviors of this one.
func (c Course) orderBefore(orders []concerto.Order, count int, other string, position int) []concerto.Order {
	for count > 0 && len(c.Steps[count-1].Fired) == 0 {
		count--
	}
	if count == 0 {
		return orders
	}
	x := c.Steps[count-1]
	for _, i := range x.Fired {
		if tr := &x.From.Type.Transitions[i]; slices.Contains(x.To.Spots, concerto.Spot(tr.Dests[0])) {
			orders = append(orders, concerto.Order{
				After:  concerto.Point{Kind: concerto.Done, Instance: c.Name, Name: tr.Name, Count: count},
				Before: concerto.Point{Kind: concerto.Begin, Instance: other, Count: position},
			})
		}
	}
	return orders
}
