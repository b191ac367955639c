package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderCap keeps a group within its cap. Each member goes down once the one that is width places ahead of it is back.
func (b *orderBuilder) orderCap(u *usePlan) {
	t := &u.turns
	if t.width <= 0 {
		return
	}
	for i := max(t.out, t.width); i < len(t.all); i++ {
		first := i - t.width
		if i < t.out+t.width {
			// More members may be out at the start than the cap allows. All of the excess must be back first.
			first = 0
		}
		for _, ahead := range t.all[first : i-t.width+1] {
			if ahead.up != nil {
				leave := t.all[i].down.point(concerto.Leave, 0)
				b.order(b.finallyUp(ahead.up), leave, orderOrigin{kind: turnWait, use: u})
				b.awaitHealth(ahead.up, leave)
				b.waitsForTurn[t.all[i].down] = true
				b.noteAhead(ahead.up, t.all[i].down.provider.machine)
			}
		}
	}
}

// orderLeavers gives the last turns to members that go down for good while the user still has them.
// The turn of a leaver ends with the behavior that takes its port down.
func (b *orderBuilder) orderLeavers(u *usePlan, leavers []*providePort) {
	if !u.group || len(leavers) == 0 {
		return
	}
	var ends []concerto.Point
	for _, t := range u.turns.all {
		if t.up != nil {
			ends = append(ends, b.finallyUp(t.up))
		}
	}
	width := max(1, u.turns.width)
	for _, p := range leavers {
		if len(ends) >= width {
			b.prefer(ends[len(ends)-width], p.point(concerto.Leave, 0), orderOrigin{kind: leaverWait, use: u})
		}
		end := p.provider.point(concerto.Gone)
		if step := b.of(p.provider).trace(p.port).released; step >= 0 {
			end = p.provider.stepPoint(concerto.Ended, step)
		}
		ends = append(ends, end)
	}
}

// tieDrains ties each renewal of a user that drains its group to all members but one batch.
func (b *orderBuilder) tieDrains(u *usePlan) {
	in := u.user
	first := 1 + slices.IndexFunc(b.of(in).trace(u.port).epochs, func(t epoch) bool {
		return b.of(in).steps[t.step].drains == 1+u.port
	})
	batches := u.turns.batches()
	final := first + len(batches)
	out, back := map[*providePort]int{}, map[*providePort]int{}
	for i, batch := range batches {
		for _, turn := range batch {
			out[turn.down], back[turn.member] = first+i, first+i+1
		}
	}
	for _, p := range u.relied {
		until, drained := out[p]
		if !drained {
			until = first
		}
		b.tie(u, 0, until-1, p, 0, !p.upAtStart())
	}
	for _, batch := range batches[1:] {
		for _, turn := range batch {
			// A member that an earlier apply has drained serves again until its batch is due.
			if turn.down != nil && !u.is(isRelied, turn.down) {
				b.tie(u, first, out[turn.down]-1, turn.down, 0, false)
			}
		}
	}
	members := b.finalMembers(u)
	for _, p := range members {
		from, hasTurn := back[p]
		if !hasTurn {
			from = first
		}
		if u.lateArrivals && u.before(p) == nil && p != u.turns.anchor {
			from = final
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
