package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// cost orders ways. An earlier field outweighs all later ones.
type cost struct {
	destructive, early, disruptions, actions int
	declared                                 time.Duration
}

func (c cost) compare(o cost) int {
	return cmp.Or(cmp.Compare(c.destructive, o.destructive), cmp.Compare(c.early, o.early),
		cmp.Compare(c.disruptions, o.disruptions), cmp.Compare(c.actions, o.actions),
		cmp.Compare(c.declared, o.declared))
}

// position is a stable state together with what is still to do.
type position struct {
	state *concerto.State
	done  int
	// open has a byte for each demand, 1 until it is met.
	open string
}

// route is the beginning of a way, with the position that it has reached.
type route struct {
	position
	cost  cost
	steps []Step
}

func (r *route) Compare(o *route) int {
	if c := r.cost.compare(o.cost); c != 0 {
		return c
	}
	return slices.CompareFunc(r.steps, o.steps, func(a, b Step) int { return strings.Compare(a.Behavior, b.Behavior) })
}

// search is the state of the search for the answer to one query.
type search struct {
	query
	demands []requirement
	// after[i] is the state that the first i listed behaviors lead to.
	after   []*concerto.State
	effects map[*concerto.Execution]*effect
	visited int
}

// effect is what an execution means for this search.
type effect struct {
	banned      bool
	meets       []int
	disruptions int
	// reenters lists the release demands whose port it enters.
	reenters []int
}

func newSearch(q query) *search {
	s := &search{query: q, effects: map[*concerto.Execution]*effect{}, after: []*concerto.State{q.start.Type.Start()}}
	for _, req := range q.requirements {
		if req.isDemand() {
			s.demands = append(s.demands, req)
		}
	}
	for i, behavior := range q.listed {
		s.after = append(s.after, s.after[i].Run(behavior).To)
	}
	return s
}

func (s *search) effectOf(x *concerto.Execution) *effect {
	if known := s.effects[x]; known != nil {
		return known
	}
	e := &effect{}
	for _, req := range s.requirements {
		if !req.isDemand() && req.metBy(x) {
			e.banned = e.banned || req.isBan()
			e.disruptions++
		}
	}
	for i, req := range s.demands {
		if req.metBy(x) && (req.kind != renewLater || s.visited > 0) {
			e.meets = append(e.meets, i)
		}
		if req.kind == release && (requirement{kind: enter, port: req.port}).metBy(x) {
			e.reenters = append(e.reenters, i)
		}
	}
	s.effects[x] = e
	return e
}

// extend returns the route with one more step, or nil if that step is not allowed.
func (s *search) extend(r *route, step Step) *route {
	e := s.effectOf(step.Execution)
	if e.banned {
		return nil
	}
	next := &route{position: position{step.To, max(r.done, step.Listed), r.open}, cost: r.cost}
	open := []byte(r.open)
	changes, triggered := false, false
	for _, i := range e.meets {
		if open[i] == 1 {
			open[i] = 0
			triggered = triggered || s.demands[i].kind == runTrigger
			changes = changes || s.demands[i].kind == applyParam
		}
	}
	manual := slices.Contains(step.From.Type.Def.ManualBehaviors, step.Behavior)
	if manual && !triggered && step.Listed == 0 && len(r.steps) >= s.forced() {
		return nil
	}
	next.open = string(open)
	if s.together && len(e.reenters) > 0 && s.pending(next.open, release) {
		return nil
	}
	retries := slices.ContainsFunc(step.Fired, func(i int) bool { return slices.Contains(s.failed, i) })
	if (changes || retries || step.Listed > 0) && s.pending(next.open, runTrigger) {
		next.cost.early++
	}
	if triggered {
		step.Trigger = triggerDue
	}
	if step.Destructive {
		next.cost.destructive++
	}
	next.cost.disruptions += e.disruptions
	next.cost.actions += len(step.Fired)
	next.cost.declared += step.Declared
	next.steps = append(slices.Clip(r.steps), step)
	return next
}

func (s *search) forced() int {
	if s.resume != nil {
		return 1
	}
	return 0
}

func (s *search) pending(open string, kind requirementKind) bool {
	for i, req := range s.demands {
		if req.kind == kind && open[i] == 1 {
			return true
		}
	}
	return false
}

// first is the route so far before any choice.
func (s *search) first() *route {
	r := &route{position: position{s.start, s.done, strings.Repeat("\x01", len(s.demands))}}
	if s.resume != nil {
		r = s.extend(r, *s.resume)
		clear(s.effects)
	}
	s.visited++
	return r
}

func (s *search) successors(r *route) []*route {
	var routes []*route
	try := func(step Step) {
		if next := s.extend(r, step); next != nil {
			routes = append(routes, next)
		}
	}
	if r.done < len(s.listed) {
		x := r.state.Run(s.listed[r.done])
		catchesUp := s.halfway && r.done == s.done && len(x.Fired) > 0 && x.To == s.after[r.done+1]
		if r.state == s.after[r.done] || catchesUp {
			try(Step{Execution: x, Listed: r.done + 1})
		}
	}
	for _, behavior := range r.state.Enabled() {
		try(Step{Execution: r.state.Run(behavior)})
	}
	return routes
}

func (s *search) complete(r *route) bool {
	return r.done >= len(s.listed) && !strings.Contains(r.open, "\x01")
}

func (s *search) arrived(r *route) bool {
	return s.complete(r) && r.state == cmp.Or(s.goal, s.after[0])
}

func (s *search) run() outcome {
	from := s.first()
	if from == nil {
		return outcome{}
	}
	best, cutShort := s.cheapest(from, s.arrived)
	if cutShort {
		best = s.greedy(from)
	}
	if best == nil {
		return outcome{cutShort: cutShort}
	}
	return outcome{way: newWay(s.start, best.steps)}
}

// cheapest is Dijkstra's search. For a removal that cannot get back to the
// initial place, it settles for the state with the fewest active ports.
func (s *search) cheapest(from *route, wanted func(*route) bool) (best *route, cutShort bool) {
	frontier := queue.Queue[*route]{from}
	seen := map[position]bool{}
	for len(frontier) > 0 {
		r := frontier.Pop()
		if seen[r.position] {
			continue
		}
		seen[r.position] = true
		s.visited++
		if wanted(r) {
			return r, false
		}
		if len(seen) > searchLimit || len(frontier) > 10*searchLimit {
			return nil, true
		}
		if s.goal == nil && s.complete(r) && (best == nil || r.state.ActivePorts() < best.state.ActivePorts()) {
			best = r
		}
		for _, next := range s.successors(r) {
			if !seen[next.position] {
				frontier.Push(next)
			}
		}
	}
	return best, false
}

func (s *search) greedy(r *route) *route {
	for r != nil && !s.complete(r) {
		before := r
		r, _ = s.cheapest(r, func(next *route) bool { return next.open != before.open || next.done != before.done })
		if r != nil && r.position == before.position {
			return nil
		}
	}
	if r != nil {
		r, _ = s.cheapest(r, s.arrived)
	}
	return r
}
