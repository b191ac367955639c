package planner

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// problem is the search for one instance's way.
type problem struct {
	start  *concerto.State
	resume *Step
	// goal is nil for a removal, which gets as near to the initial place as it can.
	goal *concerto.State
	// listed is the instance's behaviors, of which those from done on are still to run.
	listed  []string
	done    int
	halfway bool
	duties  []duty
	// together keeps the instance out of released ports until all have been released.
	together bool
}

type outcome struct {
	way *way
	// cutShort is set when there is no way because the search gave up.
	cutShort bool
}

// triggerDue stands for the trigger's digest in a way, which instances share.
const triggerDue = "due"

// searchLimit bounds the positions that the search for one way may visit.
const searchLimit = 20_000

func (s *subject) problem(duties []duty) problem {
	q := problem{start: s.start, resume: s.resume, goal: s.goal, done: s.listed, halfway: s.halfway, duties: duties, together: s.together}
	if s.want != nil && s.listed < len(s.want.Behaviors) {
		q.listed = s.want.Behaviors
	}
	return q
}

func (q *problem) key() string {
	key := fmt.Appendf(nil, "%p %p %v %v %d", q.start, q.goal, q.halfway, q.together, q.done)
	if q.resume != nil {
		key = fmt.Appendf(key, "%p %s %d", q.resume.Execution, q.resume.Trigger, q.resume.Listed)
	}
	for _, behavior := range q.listed {
		key = append(append(key, behavior...), 0)
	}
	for _, d := range q.duties {
		key = binary.AppendVarint(append(key, 1, byte(d.kind)), int64(d.port))
		key = append(append(key, d.name...), 0)
	}
	return string(key)
}

// find returns the cheapest way, remembering it for instances with the same problem.
func (p *planning) find(q problem) *outcome {
	key := q.key()
	if p.ways[key] == nil {
		s := newSearch(q)
		p.ways[key] = s.run()
		p.effort += s.visited
	}
	return p.ways[key]
}

// cost orders ways: the fields are compared in turn.
type cost struct {
	destructive, early, disruptions, actions int
	declared                                 time.Duration
}

func (c cost) compare(o cost) int {
	return cmp.Or(cmp.Compare(c.destructive, o.destructive), cmp.Compare(c.early, o.early),
		cmp.Compare(c.disruptions, o.disruptions), cmp.Compare(c.actions, o.actions), cmp.Compare(c.declared, o.declared))
}

// position is a stable state together with what is still to do.
type position struct {
	state *concerto.State
	done  int
	// open has a byte for each task, 1 until it is met.
	open string
}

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

type search struct {
	problem
	tasks []duty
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
	// reenters lists the release tasks whose port it enters.
	reenters []int
}

func newSearch(q problem) *search {
	s := &search{problem: q, effects: map[*concerto.Execution]*effect{}, after: []*concerto.State{q.start.Type.Start()}}
	for _, d := range q.duties {
		if d.isTask() {
			s.tasks = append(s.tasks, d)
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
	for _, d := range s.duties {
		if !d.isTask() && d.metBy(x) {
			e.banned = e.banned || d.isBan()
			e.disruptions++
		}
	}
	for i, d := range s.tasks {
		if d.metBy(x) && (d.kind != renewLater || s.visited > 0) {
			e.meets = append(e.meets, i)
		}
		if d.kind == release && (duty{kind: enter, port: d.port}).metBy(x) {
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
			triggered = triggered || s.tasks[i].kind == runTrigger
			changes = changes || s.tasks[i].kind == applyParam
		}
	}
	if manual := slices.Contains(step.From.Type.Def.ManualBehaviors, step.Behavior); manual && !triggered && step.Listed == 0 && len(r.steps) >= s.forced() {
		return nil
	}
	next.open = string(open)
	if s.together && len(e.reenters) > 0 && s.pending(next.open, release) {
		return nil
	}
	if (changes || step.Listed > 0) && s.pending(next.open, runTrigger) {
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

// forced is the number of steps that the search does not choose.
func (s *search) forced() int {
	if s.resume != nil {
		return 1
	}
	return 0
}

func (s *search) pending(open string, kind dutyKind) bool {
	for i, d := range s.tasks {
		if d.kind == kind && open[i] == 1 {
			return true
		}
	}
	return false
}

// first is the route so far before any choice.
func (s *search) first() *route {
	r := &route{position: position{s.start, s.done, strings.Repeat("\x01", len(s.tasks))}}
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
		if r.state == s.after[r.done] || s.halfway && r.done == s.done && len(x.Fired) > 0 && x.To == s.after[r.done+1] {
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

func (s *search) run() *outcome {
	from := s.first()
	if from == nil {
		return &outcome{}
	}
	best, cutShort := s.cheapest(from, s.arrived)
	if cutShort {
		best = s.greedy(from)
	}
	if best == nil {
		return &outcome{cutShort: cutShort}
	}
	return &outcome{way: newWay(s.start, best.steps)}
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
		if s.goal == nil && s.complete(r) && (best == nil || activePorts(r.state) < activePorts(best.state)) {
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

// greedy meets one task after another, for an instance with too many to try every order.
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

func activePorts(s *concerto.State) int {
	count := 0
	for _, active := range s.Active {
		if active {
			count++
		}
	}
	return count
}
