package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// orderPorts writes the ties and orders of each use port at which something happens.
func (b *builder) orderPorts() {
	for i := range b.Uses {
		if b.touched(&b.Uses[i]) {
			b.orderPort(&b.Uses[i])
		}
	}
}

func (b *builder) orderPort(u *choose.UsePlan) {
	if u.Timetable == nil {
		b.orderCap(u)
	}
	t := b.Of(u.User).Trace(u.Port)
	switch {
	case u.Timetable != nil:
		b.orderTimetable(u)
	case !u.ActiveAtStart():
		b.tieFinal(u, 1, b.finalMembers(u))
	case u.Drains:
		b.tieDrains(u)
	default:
		// The pivot is the first epoch with the final providers. If one of them goes down and comes back, the user
		// can meet it again only by entering the port.
		pivot := min(1, len(t.Epochs))
		if len(t.Epochs) > 1 && b.dropsDeadIn(u.User, t.Epochs[0].Step) {
			pivot = 2
		}
		returns := func(p *reconcile.ProvidePort) bool {
			return b.Interrupts(u.UsePort, p) && (p.UpAtEnd() || !u.CanDrain())
		}
		if u.Leaving || u.Passive() || slices.ContainsFunc(u.Members, returns) {
			pivot = t.FirstEntry()
		}
		b.tieFirstEpochs(u, pivot)
		b.tieFinal(u, pivot, b.finalMembers(u))
	}
	// A port without any tie would fall under the thesis's rules, which know nothing of faults.
	if !b.result.Tied[u.ID] && u.ActiveAtStart() && len(u.Linked) > 0 {
		b.tie(u, 0, 0, u.Linked[0], 0, true)
	}
}

// touched reports whether the program changes anything at either end of the connection.
func (b *builder) touched(u *choose.UsePlan) bool {
	in := u.User
	t := b.Of(in).Trace(u.Port)
	if len(t.Epochs) > 0 || t.Released >= 0 || in.Removed() || len(u.Linked) != len(u.Members) {
		return true
	}
	return slices.ContainsFunc(u.Members, func(p *reconcile.ProvidePort) bool {
		return !u.Is(reconcile.IsLinked, p) || b.Closes(p) || b.LastEpoch(p) > 0
	})
}

// finalMembers lists the members that the user has once it has taken up the change.
func (b *builder) finalMembers(u *choose.UsePlan) []*reconcile.ProvidePort {
	up := b.EverUp
	if u.Enough((*reconcile.ProvidePort).UpAtEnd) {
		up = (*reconcile.ProvidePort).UpAtEnd
	}
	return slices.DeleteFunc(slices.Clone(u.Members), func(p *reconcile.ProvidePort) bool { return !up(p) || b.PassesOver(u.UsePort, p) })
}

// tieFirstEpochs ties the epochs before the pivot to the providers that the user has now. Without a pivot, it ties
// all epochs to them.
func (b *builder) tieFirstEpochs(u *choose.UsePlan, pivot int) {
	last := pivot - 1
	if pivot == 0 {
		last = b.LastUseEpoch(u.UsePort)
	}
	var leavers []*reconcile.ProvidePort
	for _, p := range u.Relied {
		hasTurn := u.HasTurn(p)
		// A user that has read one member only is not carried by the others.
		carried := u.Passive() || hasTurn && len(u.Relied) > 1
		loose := u.Rolls() && carried && (b.Closes(p) || !u.Is(reconcile.IsMember, p)) || !p.UpAtStart()
		b.tie(u, 0, last, p, 0, loose)
		if loose && b.Closes(p) && u.Roll.Anchor != nil {
			origin := AnchorWait.at(u)
			b.awaitTurn(choose.Turn{Up: u.Roll.Anchor}, b.gateTurn(u, p, origin), origin)
			b.waitsForTurn[p] = true
		}
		if loose && b.Closes(p) && !hasTurn {
			leavers = append(leavers, p)
		}
	}
	b.orderLeavers(u, leavers)
	if last != concerto.Forever {
		return
	}
	// A user that stays is tied to the epoch in which each provider comes to rest.
	for _, p := range b.finalMembers(u) {
		if b.LastEpoch(p) > 0 || !u.Is(reconcile.IsRelied, p) {
			b.tie(u, 0, last, p, b.LastEpoch(p), false)
		}
	}
}

// tieFinal ties each period, from an epoch on, to the members' last epochs, unless a repair chose earlier ones.
func (b *builder) tieFinal(u *choose.UsePlan, from int, members []*reconcile.ProvidePort) {
	epochs := b.Of(u.User).Trace(u.Port).Epochs
	for first := from; first > 0 && first <= len(epochs); {
		next := first + 1
		for next <= len(epochs) && !epochs[next-1].Entry {
			next++
		}
		last := next - 1
		if last == len(epochs) {
			last = b.LastUseEpoch(u.UsePort)
		}
		for _, p := range members {
			epoch, chosen := b.decided.ProviderEpoch[u.UsePort][TieKey{p, first}]
			if !chosen || epoch > b.LastEpoch(p) || last == concerto.Forever {
				epoch = b.LastEpoch(p)
			}
			b.tie(u, first, last, p, epoch, false)
			if next > len(epochs) && epoch < b.LastEpoch(p) && b.OutdatedBy(u.UsePort, p, epoch) {
				b.forgo(DataWait.at(u))
			}
			if epoch == b.LastEpoch(p) && (first == from || next > len(epochs)) {
				b.awaitData(u, p, first)
			}
		}
		first = next
	}
}

// awaitData holds back one of the user's epochs until a provider's data is final.
func (b *builder) awaitData(u *choose.UsePlan, p *reconcile.ProvidePort, epoch int) {
	for _, signal := range b.publications(u, p) {
		b.order(signal, u.Entry(epoch), DataWait.at(u))
	}
}

// publications lists the changes of a provider's data that may still be to come when its last epoch begins.
func (b *builder) publications(u *choose.UsePlan, p *reconcile.ProvidePort) []concerto.Point {
	if !u.User.Type.Ports[u.Port].Reads || b.drops(DataWait.at(u)) {
		return nil
	}
	in, opening := p.Provider, -1
	if epochs := b.Of(in).Trace(p.Port).Epochs; len(epochs) > 0 {
		opening = epochs[len(epochs)-1].Step
	}
	var signals []concerto.Point
	for _, pub := range b.DataOf(p).Publishers {
		tr := &in.Type.Transitions[pub.Transition]
		if pub.Step > opening ||
			pub.Step == opening && !b.Of(in).Steps[opening].PrecedesLastPeriod(pub.Transition, p.Port) {
			signals = append(signals, in.ActionPoint(concerto.Done, pub.Step, tr))
		}
	}
	return signals
}

// orderTimetable writes the ties and orders of a port as the exact search has found them.
func (b *builder) orderTimetable(u *choose.UsePlan) {
	epochs, origin := len(b.Of(u.User).Trace(u.Port).Epochs), TimetableWait.at(u)
	until := func(epoch int) int {
		if epoch == epochs {
			return b.LastUseEpoch(u.UsePort)
		}
		return epoch
	}
	tie := func(epoch int, p *reconcile.ProvidePort, theirs int) {
		spared := slices.ContainsFunc(u.Timetable.Falls, func(f choose.Fall) bool {
			return f.MemberEpoch == choose.MemberEpoch{Member: p, Epoch: theirs} && f.SparedIn == epoch
		})
		b.tie(u, epoch, until(epoch), p, theirs, spared || theirs == 0 && !p.UpAtStart())
		if spared && epoch > 0 {
			b.order(u.User.StepPoint(concerto.Ended, b.Of(u.User).Trace(u.Port).Epochs[epoch-1].Step), p.Point(concerto.Leave, theirs), origin)
		}
		if epoch == 0 && until(0) == concerto.Forever && b.LastEpoch(p) > theirs {
			// A user that stays is tied to the epoch in which each provider comes to rest.
			b.tie(u, 0, concerto.Forever, p, b.LastEpoch(p), false)
		}
	}
	for _, p := range u.Relied {
		tie(0, p, 0)
	}
	for _, m := range slices.Backward(u.Timetable.Meetings) {
		tie(m.Epoch, m.Member, m.ProviderEpoch)
		switch {
		case m.Epoch < epochs:
		case m.ProviderEpoch == b.LastEpoch(m.Member):
			b.awaitData(u, m.Member, m.Epoch)
		case b.OutdatedBy(u.UsePort, m.Member, m.ProviderEpoch):
			b.forgo(DataWait.at(u))
		}
	}
	for _, f := range slices.Backward(u.Timetable.Falls) {
		begin := f.Member.Point(concerto.Leave, f.Epoch)
		if f.Epoch == 0 && u.HasTurn(f.Member) {
			begin = b.gateTurn(u, f.Member, origin)
		}
		for _, ahead := range f.After {
			if ahead.Epoch == 0 {
				continue
			}
			b.order(ahead.Member.Point(concerto.Up, ahead.Epoch), begin, origin)
			if ahead.Epoch == b.LastEpoch(ahead.Member) {
				b.awaitHealth(ahead.Member, begin)
			}
		}
	}
}
