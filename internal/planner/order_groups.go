package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderCap keeps a list within its cap. Each member goes down once the one that is width places ahead of it is back.
func (b *orderBuilder) orderCap(u *usePlan) {
	t := &u.roll
	if t.width <= 0 {
		return
	}
	begins := b.gateTurns(u)
	for i := max(t.out, t.width); i < len(t.turns); i++ {
		first := i - t.width
		if i < t.out+t.width {
			// More members may be out at the start than the cap allows. All of the excess must be back first.
			first = 0
		}
		for _, ahead := range t.turns[first : i-t.width+1] {
			if down := t.turns[i].down; ahead.up != nil {
				b.awaitTurn(ahead, begins[down], turnWait.in(&u.roll.roll))
				b.waitsForTurn[down] = true
				if machine := t.turns[i].machine; machine != "" && ahead.after.machine != machine {
					b.beforeReboot[machine] = append(b.beforeReboot[machine], b.backAndWell(ahead.up))
				}
			}
		}
	}
}

// awaitTurn holds a point back until a member is up again, and healthy.
func (b *orderBuilder) awaitTurn(t turn, then concerto.Point, origin orderOrigin) {
	if t.up != nil {
		b.order(b.finallyUp(t.up), then, origin)
		b.awaitHealth(t.up, then)
	}
}

// orderLeavers gives the last turns to members that go down for good while the user still has them.
// The turn of a leaver ends with the behavior that takes its port down.
func (b *orderBuilder) orderLeavers(u *usePlan, leavers []*providePort) {
	origin := leaverWait.at(u)
	// A named group gives its leavers their turns itself.
	leavers = slices.DeleteFunc(leavers, func(p *providePort) bool {
		return b.placeOf(p.provider).batch > 0 && p.provider.seat.group.MaxUnavailable <= u.group.MaxUnavailable
	})
	if !u.isList || len(leavers) == 0 || b.drops(origin) {
		return
	}
	var ends []concerto.Point
	for _, t := range u.roll.turns {
		if t.up != nil {
			ends = append(ends, b.backAndWell(t.up))
		}
	}
	width := max(1, u.roll.width)
	for _, p := range leavers {
		if begin := b.gateTurn(u, p, origin); len(ends) >= width {
			b.order(ends[len(ends)-width], begin, origin)
		}
		end := p.provider.point(concerto.Gone)
		if step := b.of(p.provider).trace(p.port).released; step >= 0 {
			end = p.provider.stepPoint(concerto.Ended, step)
		}
		ends = append(ends, end)
	}
}

// backAndWell is the point at which a member's turn is over.
func (b *orderBuilder) backAndWell(p *providePort) concerto.Point {
	if b.verifies(p.provider) {
		return p.provider.point(concerto.Healthy)
	}
	return b.finallyUp(p)
}

// tieDrains ties each renewal of a user that drains its group to all members but one batch.
func (b *orderBuilder) tieDrains(u *usePlan) {
	in := u.user
	first := 1 + slices.IndexFunc(b.of(in).trace(u.port).epochs, func(t epoch) bool {
		return b.of(in).steps[t.step].drains == 1+u.port
	})
	batches := u.roll.batches
	final, regrouped := first+len(batches), first+u.regrouping()
	out, back := map[*providePort]int{}, map[*providePort]int{}
	for i, batch := range batches {
		for _, turn := range batch {
			out[turn.down], back[turn.member] = first+i, first+i+1
		}
	}
	for _, p := range u.relied {
		until, drained := out[p]
		if !drained && u.lingers(p) {
			until = regrouped
		} else if !drained {
			until = first
		}
		b.tie(u, 0, until-1, p, 0, !p.upAtStart())
	}
	for _, batch := range batches[1:] {
		for _, turn := range batch {
			// A member that an earlier apply has drained serves again until its batch is due.
			if turn.down != nil && !u.is(isRelied, turn.down) && !turn.down.provider.doubted() {
				b.tie(u, first, out[turn.down]-1, turn.down, 0, false)
			}
		}
	}
	members := b.finalMembers(u)
	for _, p := range members {
		from, hasTurn := back[p]
		if !hasTurn && u.before(p) == nil {
			from = regrouped
		} else if !hasTurn {
			from = first
		}
		if u.lateArrivals && u.before(p) == nil && p != u.roll.anchor {
			from = final
		} else if epochs := b.of(in).trace(u.port).epochs; hasTurn && from <= len(epochs) {
			b.awaitTraffic(u, p, epochs[from-1].step)
		}
		if from == final {
			continue
		}
		b.tie(u, from, final-1, p, b.lastEpoch(p), false)
		if b.lastEpoch(p) > 0 {
			b.awaitData(u, p, from)
		}
	}
	b.tieFinal(u, final, members)
}
