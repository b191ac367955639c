package placement

import "slices"

const nowhere = -1

// layout is a host, or nowhere, for each item.
type layout struct {
	host    []int
	cost    int64
	missing int
}

func (l layout) unplaced() []int {
	return slices.DeleteFunc(indexes(len(l.host)), func(i int) bool { return l.host[i] != nowhere })
}

func (l layout) beats(other layout) bool {
	return l.missing < other.missing || l.missing == other.missing && l.cost < other.cost
}

// state is a layout that keeps every rule while it is changed. Its cost counts unplaced items at their floor.
type state struct {
	*model
	now layout
	// room is the capacity that is left, by host and dimension.
	room [][]int64
	// on lists the items on each host.
	on [][]int
	// present counts the members that are placed, by group and domain.
	present [][]int16
}

func (m *model) newState() *state {
	s := &state{model: m, on: make([][]int, len(m.hosts))}
	s.now = layout{host: slices.Repeat([]int{nowhere}, len(m.items)), missing: len(m.items)}
	for _, capacity := range m.capacity {
		s.room = append(s.room, slices.Clone(capacity))
	}
	for range m.groups {
		s.present = append(s.present, make([]int16, len(m.hosts)))
	}
	for _, it := range m.items {
		s.now.cost += it.floor
	}
	return s
}

func (s *state) fits(i, h int) bool {
	return s.items[i].allowed[h] && within(s.items[i].demand, s.room[h]) && s.fullGroup(i, h) == nowhere
}

// fullGroup returns a group whose limit keeps an item off a host.
func (s *state) fullGroup(i, h int) int {
	for _, membership := range s.items[i].memberships {
		if g := &s.groups[membership.group]; int(s.present[membership.group][g.domain[h]])+membership.count > g.limit {
			return membership.group
		}
	}
	return nowhere
}

// extra is what placing an item adds to the cost.
func (s *state) extra(i, h int) int64 {
	cost := s.items[i].moveCost(h) - s.items[i].floor
	if len(s.on[h]) == 0 {
		cost += s.cost[h]
	}
	return cost
}

func (s *state) occupy(i, h, sign int) {
	for d, amount := range s.items[i].demand {
		s.room[h][d] -= int64(sign) * amount
	}
	s.count(i, h, sign)
	s.now.missing -= sign
}

func (s *state) count(i, h, sign int) {
	for _, membership := range s.items[i].memberships {
		s.present[membership.group][s.groups[membership.group].domain[h]] += int16(sign * membership.count)
	}
}

func (s *state) put(i, h int) {
	s.now.cost += s.extra(i, h)
	s.now.host[i], s.on[h] = h, append(s.on[h], i)
	s.occupy(i, h, 1)
}

func (s *state) take(i int) {
	h := s.now.host[i]
	at := slices.Index(s.on[h], i)
	s.now.host[i], s.on[h] = nowhere, slices.Delete(s.on[h], at, at+1)
	s.now.cost -= s.extra(i, h)
	s.occupy(i, h, -1)
}

func (s *state) empty(h int) {
	for len(s.on[h]) > 0 {
		s.take(s.on[h][0])
	}
}

func (s *state) restore(l layout) {
	for i, h := range l.host {
		if at := s.now.host[i]; at != h {
			if at != nowhere {
				s.take(i)
			}
			if h != nowhere {
				s.put(i, h)
			}
		}
	}
}

// offer replaces best if the state beats it.
func (s *state) offer(best *layout) {
	if best.host == nil || s.now.beats(*best) {
		*best = layout{slices.Clone(s.now.host), s.now.cost, s.now.missing}
	}
}
