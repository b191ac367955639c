package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderPorts writes the ties and orders of each use port at which something happens.
func (b *orderBuilder) orderPorts() {
	for i := range b.uses {
		if b.touched(&b.uses[i]) {
			b.orderPort(&b.uses[i])
		}
	}
}

func (b *orderBuilder) orderPort(u *usePlan) {
	if u.timetable == nil {
		b.orderCap(u)
	}
	t := b.of(u.user).trace(u.port)
	switch {
	case u.timetable != nil:
		b.orderTimetable(u)
	case !u.activeAtStart():
		b.tieFinal(u, 1, b.finalMembers(u))
	case u.drains:
		b.tieDrains(u)
	default:
		// The pivot is the first epoch with the final providers. If one of them goes down and comes back, the user
		// can meet it again only by entering the port.
		pivot := min(1, len(t.epochs))
		returns := func(p *providePort) bool { return b.interrupts(u.usePort, p) && (p.upAtEnd() || !u.canDrain()) }
		if u.leaving || u.passive() || slices.ContainsFunc(u.members, returns) {
			pivot = t.firstEntry()
		}
		b.tieFirstEpochs(u, pivot)
		b.tieFinal(u, pivot, b.finalMembers(u))
	}
	// A port without any tie would fall under the thesis's rules, which know nothing of faults.
	if !b.result.tied[u.id] && u.activeAtStart() && len(u.linked) > 0 {
		b.tie(u, 0, 0, u.linked[0], 0, true)
	}
}

// touched reports whether the program changes anything at either end of the connection.
func (b *orderBuilder) touched(u *usePlan) bool {
	in := u.user
	t := b.of(in).trace(u.port)
	if len(t.epochs) > 0 || t.released >= 0 || in.removed() || len(u.linked) != len(u.members) {
		return true
	}
	return slices.ContainsFunc(u.members, func(p *providePort) bool {
		return !u.is(isLinked, p) || b.closes(p) || b.lastEpoch(p) > 0
	})
}

// finalMembers lists the members that the user has once it has taken up the change.
func (b *orderBuilder) finalMembers(u *usePlan) []*providePort {
	up := b.everUp
	if u.enough((*providePort).upAtEnd) {
		up = (*providePort).upAtEnd
	}
	return slices.DeleteFunc(slices.Clone(u.members), func(p *providePort) bool { return !up(p) || b.passesOver(u.usePort, p) })
}

// tieFirstEpochs ties the epochs before the pivot to the providers that the user has now. Without a pivot, it ties
// all epochs to them.
func (b *orderBuilder) tieFirstEpochs(u *usePlan, pivot int) {
	last := pivot - 1
	if pivot == 0 {
		last = b.lastUseEpoch(u.usePort)
	}
	var leavers []*providePort
	for _, p := range u.relied {
		hasTurn := u.hasTurn(p)
		// A user that has read one member only is not carried by the others.
		carried := u.passive() || hasTurn && len(u.relied) > 1
		loose := u.rolls() && carried && (b.closes(p) || !u.is(isMember, p)) || !p.upAtStart()
		b.tie(u, 0, last, p, 0, loose)
		if loose && b.closes(p) && u.roll.anchor != nil {
			origin := anchorWait.at(u)
			b.awaitTurn(turn{up: u.roll.anchor}, b.gateTurn(u, p, origin), origin)
			b.waitsForTurn[p] = true
		}
		if loose && b.closes(p) && !hasTurn {
			leavers = append(leavers, p)
		}
	}
	b.orderLeavers(u, leavers)
	if last != concerto.Forever {
		return
	}
	// A user that stays is tied to the epoch in which each provider comes to rest.
	for _, p := range b.finalMembers(u) {
		if b.lastEpoch(p) > 0 || !u.is(isRelied, p) {
			b.tie(u, 0, last, p, b.lastEpoch(p), false)
		}
	}
}

// tieFinal ties each period, from an epoch on, to the members' last epochs, unless a repair chose earlier ones.
func (b *orderBuilder) tieFinal(u *usePlan, from int, members []*providePort) {
	epochs := b.of(u.user).trace(u.port).epochs
	for first := from; first > 0 && first <= len(epochs); {
		next := first + 1
		for next <= len(epochs) && !epochs[next-1].entry {
			next++
		}
		last := next - 1
		if last == len(epochs) {
			last = b.lastUseEpoch(u.usePort)
		}
		for _, p := range members {
			epoch, chosen := b.decided.providerEpoch[u.usePort][tieKey{p, first}]
			if !chosen || epoch > b.lastEpoch(p) || last == concerto.Forever {
				epoch = b.lastEpoch(p)
			}
			b.tie(u, first, last, p, epoch, false)
			if next > len(epochs) && epoch < b.lastEpoch(p) && b.outdatedBy(u.usePort, p, epoch) {
				b.forgo(dataWait.at(u))
			}
			if epoch == b.lastEpoch(p) && (first == from || next > len(epochs)) {
				b.awaitData(u, p, first)
			}
		}
		first = next
	}
}

// awaitData holds back one of the user's epochs until a provider's data is final.
func (b *orderBuilder) awaitData(u *usePlan, p *providePort, epoch int) {
	for _, signal := range b.publications(u, p) {
		b.order(signal, u.entry(epoch), dataWait.at(u))
	}
}

// publications lists the changes of a provider's data that may still be to come when its last epoch begins.
func (b *orderBuilder) publications(u *usePlan, p *providePort) []concerto.Point {
	if !u.user.typ.Ports[u.port].Reads || b.drops(dataWait.at(u)) {
		return nil
	}
	in, opening := p.provider, -1
	if epochs := b.of(in).trace(p.port).epochs; len(epochs) > 0 {
		opening = epochs[len(epochs)-1].step
	}
	var signals []concerto.Point
	for _, pub := range b.dataOf(p).publishers {
		tr := &in.typ.Transitions[pub.transition]
		if pub.step > opening ||
			pub.step == opening && !b.of(in).steps[opening].PrecedesLastPeriod(pub.transition, p.port) {
			signals = append(signals, in.actionPoint(concerto.Done, pub.step, tr))
		}
	}
	return signals
}
