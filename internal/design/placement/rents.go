package placement

import (
	"fmt"
	"math"
	"slices"
)

// tariff splits the price of one kind of host over its dimensions. An item pays for the share of each that it takes,
// so the items on a host never pay more than the host costs.
type tariff struct {
	host int
	// takes says, by item, whether some host of this kind can take it.
	takes []bool
	// weights sum to at most scale. load is the shares of the items that chose this kind, by dimension.
	weights, load []int64
}

// rents gives what each item pays at the least, wherever it goes, in units of the dearest price divided by scale*scale.
// Their total is a lower bound. It is the better one where large items do not fit the machines of best value.
func (m *model) rents(price []int64) (rents []int64, total int64) {
	const steps, mostRounds = 20_000_000, 300
	tariffs, dearest := m.tariffs(price), max(1, slices.Max(price))
	var highest int64
	for round := range int64(min(mostRounds, 1+steps/(1+len(m.items)*len(tariffs)*len(m.dimensions)))) {
		var sum int64
		paid := make([]int64, len(m.items))
		for i := range m.items {
			var chosen *tariff
			paid[i] = math.MaxInt64
			for _, t := range tariffs {
				if !t.takes[i] {
					continue
				}
				var share int64
				for d, weight := range t.weights {
					share += weight * m.share(i, t.host, d)
				}
				if rent := mulDiv(share, price[t.host], dearest); rent < paid[i] {
					chosen, paid[i] = t, rent
				}
			}
			for d := range chosen.load {
				chosen.load[d] += m.share(i, chosen.host, d)
			}
			sum += paid[i]
		}
		if sum >= highest {
			rents, highest = paid, sum
		}
		for _, t := range tariffs {
			t.shift(round + 3)
		}
	}
	return rents, mulDiv(highest, dearest, scale*scale)
}

func (m *model) tariffs(price []int64) (tariffs []*tariff) {
	byKind := map[string]*tariff{}
	for h := range m.hosts {
		kind, n := fmt.Sprint(price[h], m.capacity[h]), len(m.dimensions)
		if byKind[kind] == nil {
			byKind[kind] = &tariff{h, make([]bool, len(m.items)), slices.Repeat([]int64{scale / int64(max(1, n))}, n), make([]int64, n)}
			tariffs = append(tariffs, byKind[kind])
		}
		for i, takes := 0, byKind[kind].takes; i < len(takes); i++ {
			takes[i] = takes[i] || m.items[i].allowed[h]
		}
	}
	return tariffs
}

func (m *model) share(i, h, d int) int64 {
	return mulDiv(m.items[i].demand[d], scale, max(1, m.capacity[h][d]))
}

// shift moves one part in so many of the price to the dimension that is in most demand.
func (t *tariff) shift(parts int64) {
	if len(t.load) == 0 || slices.Max(t.load) == 0 {
		return
	}
	scarce := slices.Index(t.load, slices.Max(t.load))
	for d, weight := range t.weights {
		t.weights[d] -= weight / parts
		t.weights[scarce] += weight / parts
	}
	clear(t.load)
}
