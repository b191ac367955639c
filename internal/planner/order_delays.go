package planner

import "terraform-provider-concerto/internal/concerto"

// orderDelays keeps a user that is to enter a port again up until there is something new to enter it with. The users
// of that user stay up as long.
func (b *orderBuilder) orderDelays() {
	for _, in := range b.assembly.byRank {
		_, ordered := b.result.closedFor[in]
		for _, port := range in.uses {
			u := &b.uses[port.id]
			if !ordered {
				b.orderLateLeave(u)
			}
			origin := delay.at(u)
			if !u.activeAtStart() || in.removed() {
				continue
			}
			step, signals := b.pause(u), []concerto.Point(nil)
			if u.drains {
				step = b.drainSteps(u)[0][0]
			} else if step >= 0 && b.of(in).trace(u.port).firstEntry() > 0 {
				signals = b.awaited(u)
			}
			if signals == nil && !ordered {
				signals, origin.passedOn = b.heldProviders(u), true
			}
			b.hold(in, step, origin, signals...)
		}
	}
}

// pause returns the first step in which a user goes down, by leaving the port or by taking down a port of its own.
// It returns -1 if the user never leaves the port.
func (b *orderBuilder) pause(u *usePlan) int {
	in := u.user
	first := b.of(in).trace(u.port).released
	for _, p := range in.provides {
		if p != nil && b.closes(p) && !in.removed() {
			first = min(first, b.of(in).trace(p.port).released)
		}
	}
	return first
}

// awaited lists what must happen before a user can come back, and can happen while it is still up.
func (b *orderBuilder) awaited(u *usePlan) []concerto.Point {
	var signals []concerto.Point
	for _, p := range u.members {
		old := u.before(p)
		needsUserOut := b.interrupts(u.usePort, p) && !u.rolls() || u.leaving && old != nil || u.acrossHandOver
		onlyRecovers := old != nil && !old.upAtStart() && u.change == noChange
		if needsUserOut || onlyRecovers || !p.upAtEnd() {
			continue
		}
		if b.lastEpoch(p) > 0 {
			signals = append(signals, b.backAndWell(p))
		}
		signals = append(signals, b.publications(u, p)...)
	}
	return signals
}

func (b *orderBuilder) heldProviders(u *usePlan) []concerto.Point {
	closing := u.relied
	if u.drains {
		closing = nil
		for _, t := range u.roll.batches[0] {
			if t.down != nil {
				closing = append(closing, t.down)
			}
		}
	} else if !u.leaving {
		return nil
	}
	var signals []concerto.Point
	for _, p := range closing {
		for _, step := range b.held[p.provider] {
			if b.closes(p) && step <= b.of(p.provider).trace(p.port).released {
				signals = append(signals, p.provider.stepPoint(concerto.Cleared, step))
			}
		}
	}
	return signals
}
