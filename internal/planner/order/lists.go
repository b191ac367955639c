package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// orderCap keeps a list within its cap. Each member goes down once the one that is width places ahead of it is back.
func (b *builder) orderCap(u *choose.UsePlan) {
	t := &u.Roll
	if t.Width <= 0 {
		return
	}
	begins := b.gateTurns(u)
	b.awaitOpenTurns(u, begins)
	for i := max(t.Out, t.Width); i < len(t.Turns); i++ {
		first := i - t.Width
		if i < t.Out+t.Width {
			// More members may be out at the start than the cap allows. All of the excess must be back first.
			first = 0
		}
		for _, ahead := range t.Turns[first : i-t.Width+1] {
			if down := t.Turns[i].Down; ahead.Up != nil {
				b.awaitTurn(ahead, begins[down], TurnWait.in(&u.Roll.Roll))
				b.waitsForTurn[down] = true
				if machine := t.Turns[i].Machine; machine != "" && ahead.After.Machine != machine {
					b.beforeReboot[machine] = append(b.beforeReboot[machine], b.backAndWell(ahead.Up))
				}
			}
		}
	}
}

// awaitOpenTurns lets no member go before the turns that an earlier apply began have passed their checks.
func (b *builder) awaitOpenTurns(u *choose.UsePlan, begins map[*reconcile.ProvidePort]concerto.Point) {
	var open []choose.Turn
	// The turns beyond one width wait for these anyway.
	room := u.Roll.Width
	for _, t := range u.Roll.Turns {
		switch {
		case t.Open:
			open, room = append(open, t), u.Roll.Width
		case t.Down != nil && room > 0:
			room--
			for _, ahead := range open {
				b.awaitTurn(ahead, begins[t.Down], TurnWait.in(&u.Roll.Roll))
				b.waitsForTurn[t.Down] = true
			}
		}
	}
}

// awaitTurn holds a point back until a member is up again, and healthy.
func (b *builder) awaitTurn(t choose.Turn, then concerto.Point, origin Origin) {
	if t.Up != nil {
		b.order(b.finallyUp(t.Up), then, origin)
		b.awaitHealth(t.Up, then)
	}
}

// orderLeavers gives the last turns to members that go down for good while the user still has them.
// The turn of a leaver ends with the behavior that takes its port down.
func (b *builder) orderLeavers(u *choose.UsePlan, leavers []*reconcile.ProvidePort) {
	origin := LeaverWait.at(u)
	// A named group gives its leavers their turns itself.
	leavers = slices.DeleteFunc(leavers, func(p *reconcile.ProvidePort) bool {
		return b.PositionOf(p.Provider).Batch > 0 && p.Provider.Seat.Group.MaxUnavailable <= u.Group.MaxUnavailable
	})
	if !u.IsList || len(leavers) == 0 || b.drops(origin) {
		return
	}
	var ends []concerto.Point
	for _, t := range u.Roll.Turns {
		if t.Up != nil {
			ends = append(ends, b.backAndWell(t.Up))
		}
	}
	width := max(1, u.Roll.Width)
	for _, p := range leavers {
		if begin := b.gateTurn(u, p, origin); len(ends) >= width {
			b.order(ends[len(ends)-width], begin, origin)
		}
		end := p.Provider.Point(concerto.Gone)
		if step := b.Of(p.Provider).Trace(p.Port).Released; step >= 0 {
			end = p.Provider.StepPoint(concerto.Ended, step)
		}
		ends = append(ends, end)
	}
}

// backAndWell is the point at which a member's turn is over.
func (b *builder) backAndWell(p *reconcile.ProvidePort) concerto.Point {
	if b.Verifies(p.Provider) {
		return p.Provider.Point(concerto.Healthy)
	}
	return b.finallyUp(p)
}

// dropsDeadIn reports whether a step is the renewal with which a user lets go of the dead members of some list.
func (b *builder) dropsDeadIn(in *reconcile.Instance, step int) bool {
	return slices.ContainsFunc(b.UsesOf(in), func(u choose.UsePlan) bool {
		return u.Drains && u.Roll.DropsDead && slices.Contains(drainSteps(b.Ways, &u)[0], step)
	})
}

// tieDrains ties each renewal of a user that drains its group to all members but one batch.
func (b *builder) tieDrains(u *choose.UsePlan) {
	in := u.User
	first := 1 + slices.IndexFunc(b.Of(in).Trace(u.Port).Epochs, func(t search.Epoch) bool {
		return b.Of(in).Steps[t.Step].Drains == 1+u.Port
	})
	batches := u.Roll.Batches
	final, regrouped := first+len(batches), first+u.Regrouping()
	out, back := map[*reconcile.ProvidePort]int{}, map[*reconcile.ProvidePort]int{}
	for i, batch := range batches {
		for _, turn := range batch {
			out[turn.Down], back[turn.Member] = first+i, first+i+1
		}
	}
	for _, p := range u.Relied {
		until, drained := out[p]
		stops := u.Is(reconcile.IsMember, p) && p.UpAtStart() && !p.UpAtEnd()
		if !drained && (u.Lingers(p) || stops) {
			until = regrouped
		} else if !drained {
			until = first
		}
		b.tie(u, 0, until-1, p, 0, !p.UpAtStart())
	}
	for _, batch := range batches[1:] {
		for _, turn := range batch {
			// A member that an earlier apply has drained serves again until its batch is due.
			if turn.Down != nil && !u.Is(reconcile.IsRelied, turn.Down) && !turn.Down.Provider.Doubted() {
				b.tie(u, first, out[turn.Down]-1, turn.Down, 0, false)
			}
		}
	}
	members := b.finalMembers(u)
	for _, p := range members {
		from, hasTurn := back[p]
		if !hasTurn && u.Before(p) == nil {
			from = regrouped
		} else if !hasTurn {
			from = first
		}
		if u.LateArrivals && u.Before(p) == nil && p != u.Roll.Anchor {
			from = final
		} else if epochs := b.Of(in).Trace(u.Port).Epochs; hasTurn && from <= len(epochs) {
			b.awaitTraffic(u, p, epochs[from-1].Step)
		}
		if from == final {
			continue
		}
		b.tie(u, from, final-1, p, b.LastEpoch(p), false)
		if b.LastEpoch(p) > 0 {
			b.awaitData(u, p, from)
		}
	}
	b.tieFinal(u, final, members)
}
