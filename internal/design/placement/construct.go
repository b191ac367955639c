package placement

import "slices"

// construct returns the best of first-fit-decreasing and best-fit, over several orders of items and hosts.
func (m *model) construct() layout {
	itemOrders := [][]int{sortedBy(len(m.items), func(i int) int64 { return -m.items[i].size })}
	peaks := make([]int64, len(m.items))
	for i, it := range m.items {
		for d, amount := range it.demand {
			peaks[i] = max(peaks[i], m.scaled(d, amount))
		}
	}
	itemOrders = append(itemOrders, sortedBy(len(m.items), func(i int) int64 { return -peaks[i] }))
	hostOrders := slices.CompactFunc([][]int{
		m.byValue(), sortedBy(len(m.hosts), func(h int) int64 { return m.cost[h] }), indexes(len(m.hosts)),
	}, slices.Equal)
	stays := []bool{false}
	if slices.ContainsFunc(m.items, func(it item) bool { return it.homes != nil }) {
		stays = []bool{true, false}
	}
	var best layout
	for _, stay := range stays {
		for _, items := range itemOrders {
			for _, hosts := range hostOrders {
				m.greedy(items, hosts, stay, false).offer(&best)
				m.greedy(items, hosts, stay, true).offer(&best)
			}
		}
		if len(m.rentals) > 0 && len(m.items) > 0 {
			m.fill(&best, stay)
		}
	}
	return best
}

// byValue lists hosts by rising cost for their size.
func (m *model) byValue() []int {
	highest := int64(1)
	for _, cost := range m.cost {
		highest = max(highest, cost)
	}
	return sortedBy(len(m.hosts), func(h int) int64 { return mulDiv(m.cost[h], 1<<60, highest) / m.size[h] })
}

func (m *model) greedy(items, hosts []int, stay, tightest bool) *state {
	s := m.newState()
	if stay {
		s.stayHome(items)
	}
	for _, i := range items {
		if s.now.host[i] == nowhere {
			if h := s.choose(i, hosts, tightest); h != nowhere {
				s.put(i, h)
			}
		}
	}
	return s
}

// stayHome leaves items where they are, as far as they fit. Those that may not move go first.
func (s *state) stayHome(items []int) {
	for _, pinned := range []bool{true, false} {
		for _, i := range items {
			for _, home := range s.items[i].homes {
				if s.items[i].pinned == pinned && s.now.host[i] == nowhere && s.fits(i, home.host) {
					s.put(i, home.host)
				}
			}
		}
	}
}

// choose takes the first or the tightest host in use, and else the first empty one.
func (s *state) choose(i int, hosts []int, tightest bool) int {
	used, empty, least := nowhere, nowhere, int64(0)
	for _, h := range hosts {
		switch {
		case !s.fits(i, h):
		case len(s.on[h]) == 0:
			if empty == nowhere {
				empty = h
			}
		case !tightest:
			return h
		default:
			if room := s.measure(s.room[h]); used == nowhere || room < least {
				used, least = h, room
			}
		}
	}
	if used == nowhere {
		return empty
	}
	return used
}
