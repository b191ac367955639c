package search

import (
	"encoding/binary"
	"fmt"

	"terraform-provider-concerto/internal/concerto"
)

// WayLimit bounds the positions that the search for one way may visit. EffortLimit bounds the whole planning: it counts
// positions visited and instances handled.
const WayLimit, EffortLimit = 20_000, 5_000_000

// TriggerDue stands for the trigger's digest in a way, because instances with different triggers share ways.
const TriggerDue = "due"

// Query asks for one instance's way. It names no instance, so that many can share the answer.
type Query struct {
	Start  *concerto.State
	Resume *Step
	// Goal is nil for a removal, which gets as near to the initial place as it can.
	Goal *concerto.State
	// Listed holds the instance's behaviors. Those from index done on are still to run.
	Listed  []string
	Done    int
	Halfway bool
	// Failed lists the transitions that a trigger is to run ahead of.
	Failed       []int
	Requirements []Requirement
	// Together keeps the instance out of the ports that it has released until it has released them all.
	Together bool
}

func (q *Query) key() string {
	key := fmt.Appendf(nil, "%p %p %v %v %d", q.Start, q.Goal, q.Halfway, q.Together, q.Done)
	for _, transition := range q.Failed {
		key = binary.AppendVarint(append(key, 2), int64(transition))
	}
	if q.Resume != nil {
		key = fmt.Appendf(key, "%p %s %d", q.Resume.Execution, q.Resume.Trigger, q.Resume.Listed)
	}
	for _, behavior := range q.Listed {
		key = append(append(key, behavior...), 0)
	}
	for _, req := range q.Requirements {
		key = binary.AppendVarint(append(key, 1, byte(req.Kind)), int64(req.Port))
		key = append(append(key, req.Name...), 0)
	}
	return string(key)
}

// Answer is what a query finds. Its way is nil if none was found.
type Answer struct {
	Way *Way
	// CutShort is set when there is no way because the search gave up.
	CutShort bool
}

// Harmless reports whether there is a way, and it loses no data.
func (a Answer) Harmless() bool { return a.Way != nil && !a.Way.Destructive }

// Finder answers queries. It lasts for all rounds, because an answer depends on nothing but its query.
type Finder struct {
	known map[string]Answer
	empty map[*concerto.State]*Way
	// Effort counts the work of all stages so far against EffortLimit. It only grows.
	Effort int
}

func NewFinder() *Finder {
	return &Finder{known: map[string]Answer{}, empty: map[*concerto.State]*Way{}}
}

// Find returns the cheapest way, and remembers it for instances with the same query.
func (f *Finder) Find(q Query) Answer {
	key := q.key()
	found, known := f.known[key]
	if !known {
		s := NewSearch(q)
		found = s.run()
		f.known[key] = found
		f.Effort += s.visited
	}
	return found
}

// Stay returns the way without steps, which instances share too.
func (f *Finder) Stay(at *concerto.State) *Way {
	if f.empty[at] == nil {
		f.empty[at] = NewWay(at, nil)
	}
	return f.empty[at]
}
