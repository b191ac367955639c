package perf

import (
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// term is a moment of the run. A term with a name is the end of that action, and its one operand is the start.
// A term without a name is the latest of its operands.
type term struct {
	name     string
	operands []int
}

type terms struct {
	// list[0] is the start of the run. A term's operands always come before it.
	list []term
	// maxima finds an unnamed term by its operands, so that each is made once.
	maxima map[string]int
}

// Formula writes Total with max and +, over "instance.transition" for the
// duration of each action. Where one expression would repeat too much, lines
// such as "t1 = ..." name its shared parts, and the last line is the total.
// Where actions compete for a lock or a cap, it holds the order of this run.
func (s *Schedule) Formula() string {
	t, total := s.terms()
	if total == 0 {
		return "0"
	}
	if text, fits := t.expression(total, max(200, 3*len(s.Spans))); fits {
		return text
	}
	return t.definitions(total)
}

// terms turns the engine's causes, which join two moments at a time, into terms.
func (s *Schedule) terms() (t *terms, total int) {
	causes := s.Engine.Causes()
	uses, starts := make([]int, len(causes)), make([]bool, len(causes))
	for i, c := range slices.Backward(causes) {
		if c.Action != concerto.Join {
			starts[c.First] = true
		} else if uses[i] > 0 || starts[i] {
			uses[c.First]++
			uses[c.Second]++
		}
	}
	t = &terms{list: []term{{}}, maxima: map[string]int{}}
	names, termOf, ends := s.actionNames(), make([]int, len(causes)), make([]int, len(s.Spans))
	const unnamed = -1
	var gather func(found []int, c concerto.Cause) []int
	gather = func(found []int, c concerto.Cause) []int {
		if termOf[c] != unnamed {
			return append(found, termOf[c])
		}
		return gather(gather(found, causes[c].First), causes[c].Second)
	}
	for i := 1; i < len(causes); i++ {
		switch c := causes[i]; {
		case c.Action != concerto.Join:
			if ends[c.Action] == 0 {
				ends[c.Action] = t.add(term{names[c.Action], []int{termOf[c.First]}})
			}
			termOf[i] = ends[c.Action]
		case starts[i] || uses[i] > 1:
			termOf[i] = t.latest(gather(gather(nil, c.First), c.Second))
		default:
			termOf[i] = unnamed
		}
	}
	followed := t.below(ends)
	return t, t.latest(slices.DeleteFunc(ends, func(end int) bool { return followed[end] > 0 }))
}

// actionNames names each action "instance.transition".
// The successor of a replaced instance gets its own name only where its duration differs.
func (s *Schedule) actionNames() []string {
	names, durations := make([]string, len(s.Spans)), map[string]time.Duration{}
	for i, span := range s.Spans {
		names[i] = span.Name()
		if known, seen := durations[names[i]]; !seen {
			durations[names[i]] = span.End - span.Start
		} else if known != span.End-span.Start {
			names[i] = span.Instance + concerto.Successor + "." + span.Transition.Name
		}
	}
	return names
}

func (t *terms) add(one term) int {
	t.list = append(t.list, one)
	return len(t.list) - 1
}

// below counts how often each term is an operand of the given ones, or of theirs.
func (t *terms) below(tops []int) []int {
	counts, top := make([]int, len(t.list)), make([]bool, len(t.list))
	for _, i := range tops {
		top[i] = true
	}
	for i, one := range slices.Backward(t.list) {
		if top[i] || counts[i] > 0 {
			for _, operand := range one.operands {
				counts[operand]++
			}
		}
	}
	return counts
}

// latest makes the maximum of some terms, without those that another one follows.
func (t *terms) latest(given []int) int {
	// Merging a wide maximum into each of its users would take quadratic space.
	const widestMerged = 16
	var operands []int
	for _, i := range given {
		if one := t.list[i]; one.name == "" && len(one.operands) <= widestMerged {
			operands = append(operands, one.operands...)
		} else {
			operands = append(operands, i)
		}
	}
	slices.Sort(operands)
	switch operands = t.withoutFollowed(slices.Compact(operands)); len(operands) {
	case 0:
		return 0
	case 1:
		return operands[0]
	}
	key := fmt.Sprint(operands)
	if t.maxima[key] == 0 {
		t.maxima[key] = t.add(term{operands: operands})
	}
	return t.maxima[key]
}

// withoutFollowed drops the terms that another of them comes after.
// Its search is bounded. A term that it misses makes the formula longer, but never wrong.
func (t *terms) withoutFollowed(sorted []int) []int {
	if len(sorted) < 2 {
		return sorted
	}
	followed, queue := map[int]bool{}, slices.Clone(sorted)
	for effort := 256 + 8*len(sorted); len(queue) > 0 && effort > 0; queue = queue[1:] {
		operands := t.list[queue[0]].operands
		for _, i := range operands[:min(len(operands), effort)] {
			if effort--; i >= sorted[0] && !followed[i] {
				followed[i], queue = true, append(queue, i)
			}
		}
	}
	return slices.DeleteFunc(sorted, func(i int) bool { return followed[i] })
}
