package placement

import (
	"fmt"
	"slices"
)

const exactSteps = 20_000_000

// exact is a branch and bound over all layouts.
type exact struct {
	*state
	best  *layout
	bound int64
	steps int
	// order lists the items, and rank the hosts, in the order in which they are tried.
	order, rank []int
	// twin gives, by host, the previous host in rank that is interchangeable with it, or nowhere.
	twin []int
	// need[k] is the total demand of order[k:], and smallest[k] the least demand among them. Both are by dimension.
	need, smallest [][]int64
}

// searchExactly improves best, and reports whether the search was complete.
// If so, best is optimal. If best then still has unplaced items, no layout exists.
func (m *model) searchExactly(best *layout, bound int64, steps int) bool {
	e := &exact{state: m.newState(), best: best, bound: bound, steps: steps, rank: m.byValue()}
	if e.settled() {
		return true
	}
	e.order = sortedBy(len(m.items), func(i int) int64 { return -m.items[i].size })
	e.need, e.smallest = make([][]int64, len(m.items)), make([][]int64, len(m.items))
	for k, i := range slices.Backward(e.order) {
		e.need[k], e.smallest[k] = slices.Clone(m.items[i].demand), slices.Clone(m.items[i].demand)
		for d := 0; d < len(m.dimensions) && k+1 < len(e.order); d++ {
			e.need[k][d] += e.need[k+1][d]
			e.smallest[k][d] = min(e.smallest[k][d], e.smallest[k+1][d])
		}
	}
	e.findTwins()
	e.search(0)
	return e.steps > 0 || e.settled()
}

func (e *exact) settled() bool { return e.best.missing == 0 && e.best.cost <= e.bound }

func (e *exact) findTwins() {
	isHome, last := map[int]bool{}, map[string]int{}
	for _, it := range e.items {
		for _, home := range it.homes {
			isHome[home.host] = true
		}
	}
	e.twin = slices.Repeat([]int{nowhere}, len(e.hosts))
	for _, h := range e.rank {
		if isHome[h] || e.problem.States[e.hosts[h].Name] == Silent {
			continue
		}
		key := fmt.Sprintf("%d %d %q", e.cost[h], e.capacity[h], e.hosts[h].Labels)
		if previous, seen := last[key]; seen {
			e.twin[h] = previous
		}
		last[key] = h
	}
}

func (e *exact) search(k int) {
	if k == len(e.order) {
		e.offer(e.best)
		return
	}
	if e.steps -= (len(e.hosts) + 2) * (len(e.dimensions) + 1); !e.promising(k) {
		return
	}
	i := e.order[k]
	for _, h := range e.rank {
		if e.steps <= 0 || e.settled() {
			return
		}
		redundant := len(e.on[h]) == 0 && e.twin[h] != nowhere && len(e.on[e.twin[h]]) == 0
		if !redundant && e.fits(i, h) && e.affordable(e.extra(i, h)) {
			e.put(i, h)
			e.search(k + 1)
			e.take(i)
		}
	}
}

func (e *exact) affordable(extra int64) bool {
	return e.best.missing > 0 || e.now.cost+extra < e.best.cost
}

// promising checks that the usable room, with the hosts that can still be paid for, holds the remaining items.
func (e *exact) promising(k int) bool {
	for d, need := range e.need[k] {
		var spare, largest, cheapest int64
		for h, room := range e.room {
			switch {
			case room[d] == 0 || !within(e.smallest[k], room):
			case len(e.on[h]) > 0:
				need -= room[d]
			default:
				if spare == 0 || e.cost[h] < cheapest {
					cheapest = e.cost[h]
				}
				spare, largest = spare+room[d], max(largest, room[d])
			}
		}
		if need > spare || need > 0 && !e.affordable(ceilDiv(need, largest)*cheapest) {
			return false
		}
	}
	return true
}
