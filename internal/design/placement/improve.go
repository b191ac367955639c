package placement

import (
	"math"
	"math/rand/v2"
	"slices"
)

const improveSteps = 120_000_000

// improver takes items off their hosts and puts them back under a ceiling on the cost.
// An item without room evicts lighter ones. It gains weight each time, so items that are hard to place win in the end.
type improver struct {
	*state
	dice
	steps   int
	weight  []int64
	waiting []int
	usable  []bool
	// ring lists the hosts twice.
	ring []int
	// Scratch space.
	lack            []int64
	movable, chosen []int
}

// dice gives the same numbers on every machine, and with every version of Go.
type dice struct{ random *rand.PCG }

func (d dice) pick(n int) int { return int(d.random.Uint64() % uint64(n)) }

func (m *model) improve(best *layout, bound int64) {
	v := &improver{
		state: m.newState(), dice: dice{rand.NewPCG(1, 2)}, steps: min(improveSteps, 20_000*len(m.items)*len(m.hosts)),
		weight: make([]int64, len(m.items)), usable: make([]bool, len(m.hosts)), lack: make([]int64, len(m.dimensions)),
		ring: slices.Repeat(indexes(len(m.hosts)), 2),
	}
	if best.missing > 0 || best.cost-bound >= m.penalty/2 {
		v.complete(best)
	}
	need := m.demandOf(indexes(len(m.items)))
	for patience := 30; v.steps > 0 && best.missing == 0 && best.cost > bound; {
		v.restore(*best)
		v.steps -= len(m.items) + len(m.hosts)
		if v.disturb(); !v.hasRoomFor(need) {
			continue
		}
		if v.repair(best.cost-1, patience) {
			v.offer(best)
		} else {
			patience += patience/64 + 1
		}
	}
}

// complete seeks a first layout, allowing ever more moves of instances that should stay.
func (v *improver) complete(best *layout) {
	largestFirst := sortedBy(len(v.items), func(i int) int64 { return -v.items[i].size })
	start := v.greedy(largestFirst, v.byValue(), true, true).now
	for moves := int64(0); v.steps > 0; moves = moves*2 + 1 {
		ceiling, patience := int64(math.MaxInt64), math.MaxInt
		if limit := v.newState().now.cost + (moves+1)*v.penalty - 1; moves < v.withoutMoveCost() {
			ceiling, patience = limit, 200+20*start.missing
		}
		v.restore(start)
		for h := range v.usable {
			v.usable[h] = true
		}
		done := v.repair(ceiling, patience)
		if v.offer(best); done || patience == math.MaxInt {
			return
		}
	}
}

func (v *improver) withoutMoveCost() (n int64) {
	for _, it := range v.items {
		n += (it.moveAll - it.floor) / v.penalty
	}
	return n
}

// disturb sends a moved item home, or empties a host or two and perhaps offers others in exchange.
func (v *improver) disturb() {
	var used, empty, moved []int
	for h, items := range v.on {
		if v.usable[h] = len(items) > 0; v.usable[h] {
			used = append(used, h)
		} else {
			empty = append(empty, h)
		}
	}
	for i, h := range v.now.host {
		if v.items[i].moveCost(h) > v.items[i].floor {
			moved = append(moved, i)
		}
	}
	if len(moved) > 0 && v.pick(2) == 0 {
		v.take(moved[v.pick(len(moved))])
		for _, h := range empty {
			v.usable[h] = true
		}
		return
	}
	var saved int64
	for range 1 + v.pick(4)/3 {
		h := v.leastEfficient(used)
		if v.usable[h] {
			saved += v.cost[h]
		}
		v.usable[h] = false
		v.empty(h)
	}
	for tries := v.pick(3) * 4; tries > 0 && len(empty) > 0; tries-- {
		h := empty[v.pick(len(empty))]
		for range v.pick(8) {
			other := empty[v.pick(len(empty))]
			if v.cost[other] < saved && v.value(other, v.size[other]) > v.value(h, v.size[h]) {
				h = other
			}
		}
		if v.cost[h] < saved && !v.usable[h] {
			v.usable[h], saved = true, saved-v.cost[h]
		}
	}
}

func (v *improver) value(h int, load int64) int64 { return (load << 30) / (v.cost[h] + 1) }

// hasRoomFor reports whether the usable hosts are large enough in sum.
func (v *improver) hasRoomFor(need []int64) bool {
	for d, missing := range need {
		for h, usable := range v.usable {
			if usable {
				missing -= v.capacity[h][d]
			}
		}
		if missing > 0 {
			return false
		}
	}
	return true
}

// leastEfficient draws a few hosts and returns the one that carries least for its cost.
func (v *improver) leastEfficient(used []int) int {
	worst, least := nowhere, int64(0)
	for range 1 + v.pick(12) {
		h := used[v.pick(len(used))]
		if value := v.value(h, v.size[h]-v.measure(v.room[h])); worst == nowhere || value < least {
			worst, least = h, value
		}
	}
	return worst
}

// repair reports whether it placed every item within so many evictions.
func (v *improver) repair(ceiling int64, patience int) bool {
	v.waiting = v.now.unplaced()
	for i := range v.weight {
		v.weight[i] = v.items[i].size
	}
	for len(v.waiting) > 0 && patience > 0 && v.steps > 0 {
		at := 0
		for k, i := range v.waiting {
			if v.weight[i] > v.weight[v.waiting[at]] {
				at = k
			}
		}
		i := v.waiting[at]
		h, evicted := v.bestEviction(i, ceiling)
		if h == nowhere {
			if !v.makeWay(i) {
				return false
			}
			patience--
			continue
		}
		v.waiting = slices.Delete(v.waiting, at, at+1)
		for _, j := range evicted {
			v.evict(j)
		}
		if v.put(i, h); len(evicted) > 0 {
			v.weight[i] += v.items[i].size/8 + int64(v.pick(scale/64))
			patience--
		}
	}
	return len(v.waiting) == 0 && v.now.cost <= ceiling
}

func (v *improver) evict(j int) {
	v.take(j)
	v.waiting = append(v.waiting, j)
}

// makeWay evicts one random item that is in the way of item i. It is for when bestEviction finds no host.
func (v *improver) makeWay(i int) bool {
	v.steps -= len(v.hosts)
	v.chosen = v.chosen[:0]
	for h, allowed := range v.items[i].allowed {
		if allowed && v.usable[h] {
			v.chosen = append(v.chosen, h)
		}
	}
	if len(v.chosen) == 0 {
		return false
	}
	h := v.chosen[v.pick(len(v.chosen))]
	obstacles := v.on[h]
	if g := v.fullGroup(i, h); g != nowhere {
		domain := v.groups[g].domain
		obstacles = slices.DeleteFunc(slices.Clone(v.groups[g].items), func(j int) bool {
			return v.now.host[j] == nowhere || domain[v.now.host[j]] != domain[h]
		})
	}
	if len(obstacles) > 0 {
		v.evict(obstacles[v.pick(len(obstacles))])
	}
	return true
}

// bestEviction finds the host where an item displaces the least weight, in at most two items.
func (v *improver) bestEviction(i int, ceiling int64) (host int, evicted []int) {
	it, least := &v.items[i], int64(math.MaxInt64)
	host = nowhere
	v.steps -= len(v.hosts)
	for _, h := range v.candidates(it, ceiling) {
		if !v.usable[h] || !it.allowed[h] {
			continue
		}
		slack := ceiling - v.now.cost - v.extra(i, h)
		if slack < 0 {
			continue
		}
		if v.fits(i, h) {
			// Any free room beats any eviction, and tight room is best.
			if score := v.measure(v.room[h]) - math.MaxInt32*scale; score < least {
				host, evicted, least = h, evicted[:0], score
			}
			continue
		}
		for d, amount := range it.demand {
			v.lack[d] = amount - v.room[h][d]
		}
		v.movable = v.movable[:0]
		for _, j := range v.on[h] {
			if other := &v.items[j]; v.weight[j] < least && (other.moveAll <= slack || other.moveAll-other.moveCost(h) <= slack) {
				v.movable = append(v.movable, j)
			}
		}
		v.steps -= 2*len(v.on[h]) + len(v.movable)*len(v.movable)/2
		for a, j := range v.movable {
			if v.weight[j] < least && within(v.lack, v.items[j].demand) && v.groupsAdmit(i, h, j) {
				host, evicted, least = h, append(evicted[:0], j), v.weight[j]
			}
			for _, k := range v.movable[:a] {
				weight := v.weight[j] + v.weight[k]
				if weight < least && v.freesEnough(j, k) && v.groupsAdmit(i, h, j, k) {
					host, evicted, least = h, append(evicted[:0], j, k), weight
				}
			}
		}
	}
	return host, evicted
}

// candidates lists the hosts from a random one on, or only the item's homes if a move would pass the ceiling.
func (v *improver) candidates(it *item, ceiling int64) []int {
	first := v.pick(len(v.hosts))
	if it.moveAll-it.floor <= ceiling-v.now.cost {
		return v.ring[first : first+len(v.hosts)]
	}
	v.chosen = v.chosen[:0]
	for _, home := range it.homes {
		v.chosen = append(v.chosen, home.host)
	}
	return v.chosen
}

func (v *improver) freesEnough(j, k int) bool {
	for d, lack := range v.lack {
		if v.items[j].demand[d]+v.items[k].demand[d] < lack {
			return false
		}
	}
	return true
}

// groupsAdmit reports whether an item's groups admit it to a host once others have left.
func (v *improver) groupsAdmit(i, h int, leaving ...int) bool {
	if len(v.items[i].memberships) == 0 {
		return true
	}
	v.steps -= 4
	for _, j := range leaving {
		v.count(j, h, -1)
	}
	admitted := v.fullGroup(i, h) == nowhere
	for _, j := range leaving {
		v.count(j, h, 1)
	}
	return admitted
}
