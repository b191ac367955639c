package placement

import (
	"cmp"
	"math/bits"
	"slices"
)

func (m *model) demandOf(items []int) []int64 {
	total := make([]int64, len(m.dimensions))
	for _, i := range items {
		for d, amount := range m.items[i].demand {
			total[d] += amount
		}
	}
	return total
}

// region is some hosts, and the items that can go nowhere else.
type region struct{ hosts, items []int }

// regions returns all hosts first, then the first few sets that some item is confined to.
func (m *model) regions() []region {
	const most = 16
	regions, seen := []region{{indexes(len(m.hosts)), indexes(len(m.items))}}, [][]bool{}
	for _, it := range m.items {
		same := func(s []bool) bool { return slices.Equal(s, it.allowed) }
		if len(seen) == most || !slices.Contains(it.allowed, false) || slices.ContainsFunc(seen, same) {
			continue
		}
		seen = append(seen, it.allowed)
		outside := slices.DeleteFunc(indexes(len(m.hosts)), func(h int) bool { return it.allowed[h] })
		regions = append(regions, region{
			slices.DeleteFunc(indexes(len(m.hosts)), func(h int) bool { return !it.allowed[h] }),
			slices.DeleteFunc(indexes(len(m.items)), func(i int) bool {
				return slices.ContainsFunc(outside, func(h int) bool { return m.items[i].allowed[h] })
			}),
		})
	}
	return regions
}

// lowerBound is a cost that no layout is below. A host is either kept and paid for,
// or all the items on it move away. So the cheaper of the two is certain.
func (m *model) lowerBound(withMoves bool) int64 {
	var certain, further int64
	price := slices.Clone(m.cost)
	for _, it := range m.items {
		if withMoves {
			certain += it.moveAll
			for _, home := range it.homes {
				paid := min(price[home.host], home.saving)
				price[home.host] -= paid
				certain -= home.saving - paid
			}
		}
	}
	for _, p := range m.regions() {
		var prices []int64
		for _, h := range p.hosts {
			prices = append(prices, price[h])
		}
		slices.Sort(prices)
		var cheapest int64
		for _, cost := range prices[:min(len(prices), m.fewestHosts(p))] {
			cheapest += cost
		}
		further = max(further, cheapest, m.fractionalCost(p, price))
	}
	if len(m.rentals) > 0 {
		_, total := m.rents(price)
		further = max(further, total)
	}
	return certain + further
}

func (m *model) boundWithoutMoves() int64 {
	if m.knownBound == nil {
		m.knownBound = new(m.lowerBound(false))
	}
	return *m.knownBound
}

func (m *model) fewestHosts(p region) int {
	fewest := min(1, len(p.items))
	for _, g := range m.groups {
		if len(p.hosts) == len(m.hosts) {
			fewest = max(fewest, int(ceilDiv(int64(len(g.items)), int64(g.limit))))
		}
	}
	for d, need := range m.demandOf(p.items) {
		order := sortedBy(len(p.hosts), func(k int) int64 { return -m.capacity[p.hosts[k]][d] })
		n := 0
		for ; need > 0 && n < len(order); n++ {
			need -= m.capacity[p.hosts[order[n]]][d]
		}
		fewest = max(fewest, n)
		// An item over j/(k+1) of the largest host counts as j/k of a host: no host holds more than 1 of those.
		for k := int64(1); k <= 10 && n > 0; k++ {
			var parts int64
			for _, i := range p.items {
				parts += max(0, (k+1)*m.items[i].demand[d]-1) / m.capacity[p.hosts[order[0]]][d]
			}
			fewest = max(fewest, int(ceilDiv(parts, k)))
		}
	}
	return fewest
}

// fractionalCost is what a region's demand would cost if parts of hosts could be bought.
// Any weighted sum of the dimensions gives such a bound, so it searches for good weights.
func (m *model) fractionalCost(p region, price []int64) int64 {
	const whole = 1 << 32
	need := m.demandOf(p.items)
	bound := func(weights []int64) (cost int64) {
		var missing int64
		offers := make([]int64, len(price))
		for d, weight := range weights {
			if need[d] > 0 {
				missing += weight * whole
				for _, h := range p.hosts {
					offers[h] += weight * (mulDiv(min(m.capacity[h][d], need[d]), whole, need[d]) + 1)
				}
			}
		}
		if missing == 0 {
			return 0
		}
		for _, h := range slices.SortedFunc(slices.Values(p.hosts), func(a, b int) int {
			return cheaper(price[a], offers[a], price[b], offers[b])
		}) {
			if offers[h] >= missing {
				return cost + mulDiv(price[h], missing, offers[h])
			}
			cost, missing = cost+price[h], missing-offers[h]
		}
		return cost
	}
	var best int64
	var weights []int64
	try := func(candidate []int64) {
		if cost := bound(candidate); cost > best || weights == nil {
			best, weights = cost, candidate
		}
	}
	for d := range need {
		alone := make([]int64, len(need))
		alone[d] = 64
		try(alone)
	}
	for _, step := range []int64{128, 64, 32, 32, 16, 16, 8, 8, 4, 4} {
		for d := range need {
			for _, change := range []int64{step, -step} {
				candidate := slices.Clone(weights)
				candidate[d] = max(0, candidate[d]+change)
				try(candidate)
			}
		}
	}
	return best
}

// cheaper compares costA/amountA with costB/amountB.
func cheaper(costA, amountA, costB, amountB int64) int {
	highA, lowA := bits.Mul64(uint64(costA), uint64(amountB))
	highB, lowB := bits.Mul64(uint64(costB), uint64(amountA))
	return cmp.Or(cmp.Compare(highA, highB), cmp.Compare(lowA, lowB))
}
