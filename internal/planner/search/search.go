// Package search finds the cheapest way of one instance, by a shortest-path search over the states of its type. It knows of
// no other instance, so all that ask the same query share one answer.
package search

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// Cost orders ways. An earlier field outweighs all later ones.
type Cost struct {
	Destructive, early, disruptions, actions int
	declared                                 time.Duration
}

func (c Cost) compare(o Cost) int {
	return cmp.Or(cmp.Compare(c.Destructive, o.Destructive), cmp.Compare(c.early, o.early),
		cmp.Compare(c.disruptions, o.disruptions), cmp.Compare(c.actions, o.actions),
		cmp.Compare(c.declared, o.declared))
}

// position is a stable state together with what is still to do.
type position struct {
	State *concerto.State
	Done  int
	// Open has a byte for each demand, 1 until it is met.
	Open string
}

// Route is the beginning of a way, with the position that it has reached.
type Route struct {
	position
	Cost  Cost
	Steps []Step
}

func (r *Route) Compare(o *Route) int {
	if c := r.Cost.compare(o.Cost); c != 0 {
		return c
	}
	return slices.CompareFunc(r.Steps, o.Steps, func(a, b Step) int { return strings.Compare(a.Behavior, b.Behavior) })
}

// Search is the state of the search for the answer to one query.
type Search struct {
	Query
	demands []Requirement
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

func NewSearch(q Query) *Search {
	s := &Search{Query: q, effects: map[*concerto.Execution]*effect{}, after: []*concerto.State{q.Start.Type.Start()}}
	for _, req := range q.Requirements {
		if req.IsDemand() {
			s.demands = append(s.demands, req)
		}
	}
	for i, behavior := range q.Listed {
		s.after = append(s.after, s.after[i].Run(behavior).To)
	}
	return s
}

func (s *Search) effectOf(x *concerto.Execution) *effect {
	if known := s.effects[x]; known != nil {
		return known
	}
	e := &effect{}
	for _, req := range s.Requirements {
		if !req.IsDemand() && req.MetBy(x) {
			e.banned = e.banned || req.IsBan()
			e.disruptions++
		}
	}
	for i, req := range s.demands {
		if req.MetBy(x) && (req.Kind != RenewLater || s.visited > 0) {
			e.meets = append(e.meets, i)
		}
		if req.Kind == Release && (Requirement{Kind: Enter, Port: req.Port}).MetBy(x) {
			e.reenters = append(e.reenters, i)
		}
	}
	s.effects[x] = e
	return e
}

// extend returns the route with one more step, or nil if that step is not allowed.
func (s *Search) extend(r *Route, step Step) *Route {
	e := s.effectOf(step.Execution)
	if e.banned {
		return nil
	}
	next := &Route{position: position{step.To, max(r.Done, step.Listed), r.Open}, Cost: r.Cost}
	open := []byte(r.Open)
	changes, triggered := false, false
	for _, i := range e.meets {
		if open[i] == 1 {
			open[i] = 0
			triggered = triggered || s.demands[i].Kind == RunTrigger
			changes = changes || s.demands[i].Kind == ApplyParam
		}
	}
	manual := slices.Contains(step.From.Type.Def.ManualBehaviors, step.Behavior)
	if manual && !triggered && step.Listed == 0 && len(r.Steps) >= s.forced() {
		return nil
	}
	next.Open = string(open)
	if s.Together && len(e.reenters) > 0 && s.pending(next.Open, Release) {
		return nil
	}
	retries := slices.ContainsFunc(step.Fired, func(i int) bool { return slices.Contains(s.Failed, i) })
	if (changes || retries || step.Listed > 0) && s.pending(next.Open, RunTrigger) {
		next.Cost.early++
	}
	if triggered {
		step.Trigger = TriggerDue
	}
	if step.Destructive {
		next.Cost.Destructive++
	}
	next.Cost.disruptions += e.disruptions
	next.Cost.actions += len(step.Fired)
	next.Cost.declared += step.Declared
	next.Steps = append(slices.Clip(r.Steps), step)
	return next
}

func (s *Search) forced() int {
	if s.Resume != nil {
		return 1
	}
	return 0
}

func (s *Search) pending(open string, kind Kind) bool {
	for i, req := range s.demands {
		if req.Kind == kind && open[i] == 1 {
			return true
		}
	}
	return false
}

// First is the route so far before any choice.
func (s *Search) First() *Route {
	r := &Route{position: position{s.Start, s.Done, strings.Repeat("\x01", len(s.demands))}}
	if s.Resume != nil {
		r = s.extend(r, *s.Resume)
		clear(s.effects)
	}
	s.visited++
	return r
}

func (s *Search) Successors(r *Route) []*Route {
	var routes []*Route
	try := func(step Step) {
		if next := s.extend(r, step); next != nil {
			routes = append(routes, next)
		}
	}
	if r.Done < len(s.Listed) {
		x := r.State.Run(s.Listed[r.Done])
		catchesUp := s.Halfway && r.Done == s.Done && len(x.Fired) > 0 && x.To == s.after[r.Done+1]
		if r.State == s.after[r.Done] || catchesUp {
			try(Step{Execution: x, Listed: r.Done + 1})
		}
	}
	for _, behavior := range r.State.Enabled() {
		try(Step{Execution: r.State.Run(behavior)})
	}
	return routes
}

func (s *Search) complete(r *Route) bool {
	return r.Done >= len(s.Listed) && !strings.Contains(r.Open, "\x01")
}

func (s *Search) Arrived(r *Route) bool {
	return s.complete(r) && r.State == cmp.Or(s.Goal, s.after[0])
}

func (s *Search) run() Answer {
	from := s.First()
	if from == nil {
		return Answer{}
	}
	best, cutShort := s.cheapest(from, s.Arrived)
	if cutShort {
		best = s.greedy(from)
	}
	if best == nil {
		return Answer{CutShort: cutShort}
	}
	return Answer{Way: NewWay(s.Start, best.Steps)}
}

// cheapest is Dijkstra's search. For a removal that cannot get back to the
// initial place, it settles for the state with the fewest active ports.
func (s *Search) cheapest(from *Route, wanted func(*Route) bool) (best *Route, cutShort bool) {
	frontier := queue.Queue[*Route]{from}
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
		if len(seen) > WayLimit || len(frontier) > 10*WayLimit {
			return nil, true
		}
		if s.Goal == nil && s.complete(r) && (best == nil || r.State.ActivePorts() < best.State.ActivePorts()) {
			best = r
		}
		for _, next := range s.Successors(r) {
			if !seen[next.position] {
				frontier.Push(next)
			}
		}
	}
	return best, false
}

func (s *Search) greedy(r *Route) *Route {
	for r != nil && !s.complete(r) {
		before := r
		r, _ = s.cheapest(r, func(next *Route) bool { return next.Open != before.Open || next.Done != before.Done })
		if r != nil && r.position == before.position {
			return nil
		}
	}
	if r != nil {
		r, _ = s.cheapest(r, s.Arrived)
	}
	return r
}
