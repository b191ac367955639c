package placement

import "slices"

// fillWindow is how many waiting items a machine chooses from, which keeps the work linear.
const fillWindow = 1_000

// filler packs machine by machine. It fills one of each type on trial, and rents the one that gives most for its cost.
// Packing item by item cannot do that, since it has to choose a type before it knows what will go with the first item.
type filler struct {
	*state
	waiting []int
	// kinds lists the empty hosts, by size and cost.
	kinds [][]int
	// shape is each item's demand in the scale of the largest host, and worth what placing it is taken to be worth.
	shape [][]int64
	worth []int64
	// market gives, by host, the price that the first worths come from.
	market []int64
}

// newFiller takes the items' rents for their worth.
func (m *model) newFiller() *filler {
	f := &filler{shape: make([][]int64, len(m.items)), worth: make([]int64, len(m.items)), market: m.marketPrices()}
	rents, _ := m.rents(f.market)
	for i, it := range m.items {
		for d, amount := range it.demand {
			f.shape[i] = append(f.shape[i], m.scaled(d, amount))
		}
		f.worth[i] = rents[i]>>8 + 1
	}
	return f
}

// marketPrices values the hosts that can run out like the machine of worst value. One free host must not make every item worthless.
func (m *model) marketPrices() []int64 {
	machines, worst := map[string]int{}, nowhere
	for h, host := range m.hosts {
		if machine, rented := m.rentals[host.Name]; rented {
			if machines[machine.typeName]++; worst == nowhere || cheaper(m.cost[worst], m.size[worst], m.cost[h], m.size[h]) < 0 {
				worst = h
			}
		}
	}
	price := slices.Clone(m.cost)
	for h, host := range m.hosts {
		if t := m.problem.typeOf(host.Name); worst != nowhere && (t == nil || machines[t.Name] >= t.Max) {
			price[h] = max(price[h], mulDiv(m.cost[worst], min(m.size[h], 16*m.size[worst]), m.size[worst]))
		}
	}
	return price
}

// fill offers several packings. After each, the items of the poorly filled machines count for more, and so go earlier.
// If the best of them wastes much, it also offers a blend of their machines.
func (m *model) fill(best *layout, stay bool) {
	const effort = 12_000
	f := m.newFiller()
	worth := slices.Clone(f.worth)
	var patterns []pattern
	var packed int
	for range min(30, 1+effort/len(m.items)*4/max(4, len(m.problem.MachineTypes))) {
		f.begin(m, stay)
		packed += len(f.waiting)
		patterns = append(patterns, f.pack()...)
		f.offer(best)
		f.reprice()
	}
	bound := m.boundWithoutMoves()
	if !stay {
		// A packing that looks at nobody's home pays for nearly every move.
		for _, it := range m.items {
			bound += it.moveAll
		}
	}
	if best.cost > bound+bound/50 && packed <= fewItems*len(patterns) {
		f.worth = worth
		f.begin(m, stay)
		f.blend(patterns)
		f.pack()
		f.offer(best)
	}
}

// begin starts a packing, in which only the hosts that are in use anyway are filled.
func (f *filler) begin(m *model, stay bool) {
	f.state, f.kinds = m.newState(), m.fresh()
	order := sortedBy(len(m.items), func(i int) int64 { return -f.worth[i] })
	if stay {
		f.stayHome(order)
	}
	f.waiting = slices.DeleteFunc(order, func(i int) bool { return f.now.host[i] != nowhere })
	for h, host := range m.hosts {
		if len(f.on[h]) > 0 {
			f.load(h)
			f.prune()
		} else if !m.rentals[host.Name].fresh {
			f.joinKind(h)
		}
	}
}

// pack places the waiting items on empty hosts, and returns what it gave to each.
func (f *filler) pack() (patterns []pattern) {
	for len(f.waiting) > 0 {
		chosen, worth := nowhere, int64(0)
		for k, hosts := range f.kinds {
			if len(hosts) == 0 {
				continue
			}
			gain := f.load(hosts[0])
			if gain > 0 && (chosen == nowhere || cheaper(f.cost[hosts[0]], gain, f.cost[f.kinds[chosen][0]], worth) < 0) {
				chosen, worth = k, gain
			}
			f.empty(hosts[0])
		}
		if chosen == nowhere {
			break
		}
		h := f.kinds[chosen][0]
		f.load(h)
		patterns, f.kinds[chosen] = append(patterns, pattern{kind: chosen, items: slices.Clone(f.on[h])}), f.kinds[chosen][1:]
		f.prune()
	}
	return patterns
}

// joinKind adds a host to those of the same size and cost. Of many kinds only the first few are tried.
func (f *filler) joinKind(h int) {
	for k, hosts := range f.kinds {
		if f.cost[hosts[0]] == f.cost[h] && slices.Equal(f.capacity[hosts[0]], f.capacity[h]) {
			f.kinds[k] = slices.Insert(hosts, 0, h)
			return
		}
	}
	if len(f.kinds) < len(f.problem.MachineTypes)+16 {
		f.kinds = append(f.kinds, []int{h})
	}
}

// stride is the step that takes at most fillWindow of the waiting items.
func (f *filler) stride() int { return 1 + (len(f.waiting)-1)/fillWindow }

func (f *filler) prune() {
	f.waiting = slices.DeleteFunc(f.waiting, func(i int) bool { return f.now.host[i] != nowhere })
}

// load fills a host, and returns the worth that it took. Each step takes the item that is worth most for the share
// of the remaining room that it uses up in its tightest dimension, and prefers large ones.
func (f *filler) load(h int) (gain int64) {
	stride := f.stride()
	var choices []int
	for k := 0; k < len(f.waiting); k += stride {
		choices = append(choices, f.waiting[k])
	}
	room := make([]int64, len(f.dimensions))
	for {
		choices = slices.DeleteFunc(choices, func(i int) bool { return f.now.host[i] != nowhere || !f.fits(i, h) })
		if len(choices) == 0 {
			return gain
		}
		for d := range room {
			room[d] = (scale << 10) / (f.scaled(d, f.room[h][d]) + 1)
		}
		chosen, highest := nowhere, int64(-1)
		for _, i := range choices {
			var share int64
			for d, amount := range f.shape[i] {
				share = max(share, amount*room[d]>>20)
			}
			if score := f.worth[i] << 10 / (share + 64); score > highest {
				chosen, highest = i, score
			}
		}
		f.put(chosen, h)
		gain += f.worth[chosen]
	}
}

// reprice moves each item's worth towards its share of what its host costs.
func (f *filler) reprice() {
	var worth, cost int64
	for h, items := range f.on {
		for _, i := range items {
			worth += f.worth[i]
		}
		cost += f.cost[h] * int64(min(1, len(items)))
	}
	for h, items := range f.on {
		var here int64
		for _, i := range items {
			here += f.worth[i]
		}
		for _, i := range items {
			paid := mulDiv(mulDiv(f.cost[h], worth, max(1, cost)), f.worth[i], here)
			f.worth[i] = (f.worth[i]+paid)/2 + 1
		}
	}
}
