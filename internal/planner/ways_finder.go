package planner

import (
	"encoding/binary"
	"fmt"

	"terraform-provider-concerto/internal/concerto"
)

// searchLimit bounds the positions that the search for one way may visit. effortLimit bounds the whole planning: it counts
// positions visited and instances handled.
const searchLimit, effortLimit = 20_000, 5_000_000

// triggerDue stands for the trigger's digest in a way, because instances with different triggers share ways.
const triggerDue = "due"

// query asks for one instance's way. It names no instance, so that many can share the answer.
type query struct {
	start  *concerto.State
	resume *Step
	// goal is nil for a removal, which gets as near to the initial place as it can.
	goal *concerto.State
	// listed holds the instance's behaviors. Those from index done on are still to run.
	listed  []string
	done    int
	halfway bool
	// failed lists the transitions that a trigger is to run ahead of.
	failed       []int
	requirements []requirement
	// together keeps the instance out of the ports that it has released until it has released them all.
	together bool
}

func (q *query) key() string {
	key := fmt.Appendf(nil, "%p %p %v %v %d", q.start, q.goal, q.halfway, q.together, q.done)
	for _, transition := range q.failed {
		key = binary.AppendVarint(append(key, 2), int64(transition))
	}
	if q.resume != nil {
		key = fmt.Appendf(key, "%p %s %d", q.resume.Execution, q.resume.Trigger, q.resume.Listed)
	}
	for _, behavior := range q.listed {
		key = append(append(key, behavior...), 0)
	}
	for _, req := range q.requirements {
		key = binary.AppendVarint(append(key, 1, byte(req.kind)), int64(req.port))
		key = append(append(key, req.name...), 0)
	}
	return string(key)
}

// outcome is the answer to a query. Its way is nil if none was found.
type outcome struct {
	way *way
	// cutShort is set when there is no way because the search gave up.
	cutShort bool
}

// harmless reports whether there is a way, and it loses no data.
func (o outcome) harmless() bool { return o.way != nil && !o.way.destructive }

// finder answers queries. It lasts for all rounds, because an answer depends on nothing but its query.
type finder struct {
	known map[string]outcome
	empty map[*concerto.State]*way
	// effort counts the work of all stages so far against effortLimit. It only grows.
	effort int
}

func newFinder() *finder {
	return &finder{known: map[string]outcome{}, empty: map[*concerto.State]*way{}}
}

// find returns the cheapest way, and remembers it for instances with the same query.
func (f *finder) find(q query) outcome {
	key := q.key()
	found, known := f.known[key]
	if !known {
		s := newSearch(q)
		found = s.run()
		f.known[key] = found
		f.effort += s.visited
	}
	return found
}

// stay returns the way without steps, which instances share too.
func (f *finder) stay(at *concerto.State) *way {
	if f.empty[at] == nil {
		f.empty[at] = newWay(at, nil)
	}
	return f.empty[at]
}
