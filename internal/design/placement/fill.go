package placement

import "slices"

// fillWindow is how many waiting items a machine chooses from, which keeps the work linear.
const fillWindow = 1_000

// filler packs machine by machine. It fills one of each type on trial, and rents the one that gives most for its cost.
// Packing item by item cannot do that, since it has to choose a type before it knows what will go with the first item.
type filler struct {
	*state
	waiting []int
	// shape is each item's demand in the scale of the largest host, and worth what placing it is taken to be worth.
	shape [][]int64
	worth []int64
}

// fill offers several such packings. After each, the items of the poorly filled machines count for more, and so go earlier.
func (m *model) fill(best *layout, stay bool) {
	const effort = 12_000
	f := &filler{shape: make([][]int64, len(m.items)), worth: make([]int64, len(m.items))}
	rents, _ := m.rents(m.cost)
	for i, it := range m.items {
		for d, amount := range it.demand {
			f.shape[i] = append(f.shape[i], m.scaled(d, amount))
		}
		f.worth[i] = rents[i]>>8 + 1
	}
	for range min(30, 1+effort/len(m.items)*4/max(4, len(m.problem.MachineTypes))) {
		f.pack(m, stay).offer(best)
		f.reprice()
	}
}

func (f *filler) pack(m *model, stay bool) *state {
	f.state = m.newState()
	order := sortedBy(len(m.items), func(i int) int64 { return -f.worth[i] })
	if stay {
		f.stayHome(order)
	}
	f.waiting = slices.DeleteFunc(order, func(i int) bool { return f.now.host[i] != nowhere })
	kinds := m.fresh()
	for h, host := range m.hosts {
		if len(f.on[h]) > 0 {
			f.load(h)
			f.prune()
		} else if !m.rentals[host.Name].fresh {
			kinds = f.joinKind(kinds, h)
		}
	}
	for len(f.waiting) > 0 {
		chosen, worth := nowhere, int64(0)
		for k, hosts := range kinds {
			if len(hosts) == 0 {
				continue
			}
			gain := f.load(hosts[0])
			if gain > 0 && (chosen == nowhere || cheaper(m.cost[hosts[0]], gain, m.cost[kinds[chosen][0]], worth) < 0) {
				chosen, worth = k, gain
			}
			for len(f.on[hosts[0]]) > 0 {
				f.take(f.on[hosts[0]][0])
			}
		}
		if chosen == nowhere {
			break
		}
		f.load(kinds[chosen][0])
		kinds[chosen] = kinds[chosen][1:]
		f.prune()
	}
	return f.state
}

// joinKind adds a host to those of the same size and cost. Of many kinds only the first few are tried.
func (f *filler) joinKind(kinds [][]int, h int) [][]int {
	for k, hosts := range kinds {
		if f.cost[hosts[0]] == f.cost[h] && slices.Equal(f.capacity[hosts[0]], f.capacity[h]) {
			kinds[k] = slices.Insert(hosts, 0, h)
			return kinds
		}
	}
	if len(kinds) < len(f.problem.MachineTypes)+16 {
		kinds = append(kinds, []int{h})
	}
	return kinds
}

func (f *filler) prune() {
	f.waiting = slices.DeleteFunc(f.waiting, func(i int) bool { return f.now.host[i] != nowhere })
}

// load fills a host, and returns the worth that it took. Each step takes the item that is worth most for the share
// of the remaining room that it uses up in its tightest dimension, and prefers large ones.
func (f *filler) load(h int) (gain int64) {
	stride := 1 + (len(f.waiting)-1)/fillWindow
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
