package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderTimetable writes the ties and orders of a port as the exact search has found them.
func (b *orderBuilder) orderTimetable(u *usePlan) {
	epochs, origin := len(b.of(u.user).trace(u.port).epochs), timetableWait.at(u)
	until := func(epoch int) int {
		if epoch == epochs {
			return b.lastUseEpoch(u.usePort)
		}
		return epoch
	}
	tie := func(epoch int, p *providePort, theirs int) {
		spared := slices.ContainsFunc(u.timetable.falls, func(f fall) bool { return f.memberEpoch == memberEpoch{p, theirs} && f.sparedIn == epoch })
		b.tie(u, epoch, until(epoch), p, theirs, spared || theirs == 0 && !p.upAtStart())
		if spared && epoch > 0 {
			b.order(u.user.stepPoint(concerto.Ended, b.of(u.user).trace(u.port).epochs[epoch-1].step), p.point(concerto.Leave, theirs), origin)
		}
		if epoch == 0 && until(0) == concerto.Forever && b.lastEpoch(p) > theirs {
			// A user that stays is tied to the epoch in which each provider comes to rest.
			b.tie(u, 0, concerto.Forever, p, b.lastEpoch(p), false)
		}
	}
	for _, p := range u.relied {
		tie(0, p, 0)
	}
	for _, m := range slices.Backward(u.timetable.meetings) {
		tie(m.epoch, m.member, m.providerEpoch)
		switch {
		case m.epoch < epochs:
		case m.providerEpoch == b.lastEpoch(m.member):
			b.awaitData(u, m.member, m.epoch)
		case b.outdatedBy(u.usePort, m.member, m.providerEpoch):
			b.forgo(dataWait.at(u))
		}
	}
	for _, f := range slices.Backward(u.timetable.falls) {
		begin := f.member.point(concerto.Leave, f.epoch)
		if f.epoch == 0 && u.hasTurn(f.member) {
			begin = b.gateTurn(u, f.member, origin)
		}
		for _, ahead := range f.after {
			if ahead.epoch == 0 {
				continue
			}
			b.order(ahead.member.point(concerto.Up, ahead.epoch), begin, origin)
			if ahead.epoch == b.lastEpoch(ahead.member) {
				b.awaitHealth(ahead.member, begin)
			}
		}
	}
}
