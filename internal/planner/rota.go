package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// rota is the order in which the members of a group go down.
type rota struct {
	// slots holds those that are out already, then those that go down and come
	// back, then those that go down for good.
	slots []slot
	// out counts the first kind, and inView those of the others that the user relies on.
	out, inView int
	// drained counts those that come next, which an earlier apply has taken out of the user's view.
	drained int
	// width is how many may be down at once.
	width int
	// anchor is a member that must be up before any goes down, or nil.
	anchor *offer
	// bridged is set when the user has some provider throughout.
	bridged bool
	// unavailable lists the members that use up the cap for the whole change.
	unavailable []*offer
}

// slot is one member's time out of service. A replaced member goes down as one
// instance and comes back as another.
type slot struct {
	// down is nil if it is down at the start; up is nil if it does not come back.
	down, up *offer
	member   *offer
}

// before is the offer that a member was at the start, if it was connected then.
func (u *usage) before(member *offer) *offer {
	if u.is(isLinked, member) {
		return member
	}
	if old := offerOf(member.provider.predecessor, member.ref().Port); old != nil && u.is(isLinked, old) {
		return old
	}
	return nil
}

func (u *usage) makeRota() rota {
	var r rota
	if u.user.added || u.user.removed() {
		return r
	}
	var out, returning, stopping []slot
	var arrival *offer
	steady := false
	for _, m := range u.members {
		old := u.before(m)
		s := slot{down: old, up: m, member: m}
		if !m.upAtEnd() {
			s.up = nil
		}
		switch {
		case old == nil:
			if arrival == nil && m.upAtEnd() {
				arrival = m
			}
		case !old.upAtStart() && s.up != nil:
			out = append(out, slot{up: m, member: m})
		case !old.upAtStart(), !old.closes() && m.provider.entry.Unreachable:
			r.unavailable = append(r.unavailable, m)
		case !old.closes():
			steady = true
		case s.up == nil:
			stopping = append(stopping, s)
		case u.forced[m]:
			out = append(out, slot{up: m, member: m})
		case m.provider.entry.Unreachable, u.activeAtStart() && u.renewable() && !u.is(isRelied, old):
			// It serves nobody now, so it goes first.
			returning = slices.Insert(returning, 0, s)
		default:
			returning = append(returning, s)
		}
	}
	r.slots, r.out = slices.Concat(out, returning, stopping), len(out)
	r.width = u.maxUnavailable - len(r.unavailable)
	if !u.activeAtEnd() {
		r.slots = r.slots[:len(out)+len(returning)]
		// Stopped members do not hold up a group that nobody is in, but the others still take turns.
		r.width = max(r.width, min(1, u.maxUnavailable))
	}
	for _, s := range r.slots[r.out:] {
		if u.is(isRelied, s.down) {
			r.inView++
		} else if r.inView == 0 {
			r.drained++
		}
	}
	if len(out)+len(returning) == 0 {
		// Members that only stop are let go by the one renewal that takes up the change.
		r.inView = 0
	}
	closing := len(r.slots) > r.out
	switch {
	case steady || len(u.members) == 0:
	case arrival != nil:
		r.anchor = arrival
	default:
		if u.activeAtStart() && u.activeAtEnd() && len(r.slots) > 1 {
			r.width = min(r.width, len(r.slots)-1)
		}
		if len(out) > 0 && len(returning) == 0 {
			r.anchor = out[0].up
		}
		r.bridged = !closing || r.width > 0 && len(r.slots) > 1
		return r
	}
	r.bridged = !closing || r.width > 0
	return r
}

// lanes returns the orders that keep a group within its cap: each member goes
// down once the one `width` places ahead of it is back.
func (r *rota) lanes() []concerto.Order {
	if r.width <= 0 {
		return nil
	}
	var orders []concerto.Order
	for i := max(r.out, r.width); i < len(r.slots); i++ {
		first := i - r.width
		if i < r.out+r.width {
			// More may be out at the start than the cap allows; all the excess must be back.
			first = 0
		}
		for _, ahead := range r.slots[first : i-r.width+1] {
			if ahead.up != nil {
				orders = append(orders, concerto.Order{After: ahead.up.point(concerto.Up, ahead.up.lastTurn()), Before: r.slots[i].down.point(concerto.Leave, 0)})
			}
		}
	}
	return orders
}

// batches cuts the slots into the groups that a draining user takes out in turn.
// Slots that are in no batch are back before the first one is taken out.
func (r *rota) batches() [][]slot {
	if r.inView == 0 {
		// Only members that leave the group are taken out.
		return [][]slot{nil}
	}
	slots := r.slots
	if r.out+r.drained >= r.width {
		slots = slots[r.out+r.drained:]
	}
	return slices.Collect(slices.Chunk(slots, r.width))
}
