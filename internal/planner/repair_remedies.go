package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// remedy tries to lift one wait of a deadlock. It reports whether it has made a new decision.
type remedy func(wait) bool

// applyRemedy makes the mildest decision that may undo a deadlock, and reports whether it found one.
func (s *solver) applyRemedy(d deadlock) bool {
	remedies := []remedy{
		s.drop(d, order.Slower),
		s.restoring(s.advance),
		s.restoring(s.align),
		s.restoring(s.endTurnEarly),
		s.overtake,
		s.drop(d, order.Hastier),
		s.restoring(s.admitLater),
		s.drop(d, order.Unguarded),
		s.tieEarlierIfFresh,
		s.restoring(s.stopDraining),
		s.restoring(s.giveUpTurns(order.TurnWait, d)),
		s.restoring(s.giveUpTurns(order.RollWait, d)),
		s.restoring(s.leavePort),
		s.releaseTogether,
		s.releaseClaim,
		s.tieEarlier,
		s.drop(d, order.LastResort),
	}
	for _, try := range remedies {
		changed := false
		// Going backwards keeps, of two delays, the one that comes first by name.
		for _, wt := range slices.Backward(d.waits) {
			changed = try(wt) || changed
			if changed && s.round < carefulRounds {
				break
			}
		}
		if changed {
			return true
		}
	}
	return false
}

// mark adds a key to a set, and reports whether it was missing.
func mark[K comparable](set map[K]bool, key K) bool {
	was := set[key]
	set[key] = true
	return !was
}

// drop makes the remedy that does without the orders of a deadlock whose rule has the lowest rank, up to a limit.
func (s *solver) drop(d deadlock, limit order.DropRank) remedy {
	dropped := s.forOrder.Dropped
	// A user that waits for its provider anyway would gain nothing by not waiting for the check.
	waitsAnyway := map[[2]*reconcile.Instance]bool{}
	for _, wt := range d.waits {
		if !wt.orderedBy(order.EntryCheck) {
			waitsAnyway[[2]*reconcile.Instance{wt.waiter, wt.awaited}] = true
		}
	}
	droppable := func(wt wait) bool {
		if wt.orderedBy(order.EntryCheck) && waitsAnyway[[2]*reconcile.Instance{wt.waiter, wt.awaited}] {
			return false
		}
		return wt.order != nil && wt.order.Rule.Rank > 0 && wt.order.Rule.Rank <= limit && !dropped[wt.order.Preference]
	}
	for _, wt := range d.waits {
		if droppable(wt) {
			limit = wt.order.Rule.Rank
		}
	}
	return func(wt wait) bool { return droppable(wt) && mark(dropped, wt.order.Preference) }
}

// stopDraining makes a user leave its group, if the reboot of its own machine is among the members' turns.
func (s *solver) stopDraining(wt wait) bool {
	if !wt.orderedBy(order.RebootWait) {
		return false
	}
	uses := s.ways.UsesOf(wt.order.Instance)
	at := slices.IndexFunc(uses, func(u choose.UsePlan) bool { return u.Drains })
	return at >= 0 && mark(s.forWays.MustLeave, uses[at].UsePort)
}

// overtake swaps two instances that each hold a claim only for a while.
func (s *solver) overtake(wt wait) bool {
	if !wt.orderedBy(order.HandOver) || !wt.order.Giver.Temporary() || !wt.order.Taker.Temporary() {
		return false
	}
	overtakes, giver, taker := s.forOrder.Overtakes, wt.order.Giver, wt.order.Taker
	if overtakes[[2]order.Holding{taker, giver}] || overtakes[[2]order.Holding{giver, taker}] {
		return false
	}
	overtakes[[2]order.Holding{taker, giver}] = true
	return true
}

// admitLater lets a group roll without waiting for its new members.
func (s *solver) admitLater(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	u := wt.ends.Use
	couldRoll := u.CanDrain() && (u.Roll.InView > 0 || u.Roll.DropsDead || s.ways.LosesMember(u.UsePort))
	return couldRoll && u.Before(wt.ends.Member) == nil && mark(s.forWays.LateArrivals, u.UsePort)
}

// tieEarlierIfFresh is tieEarlier, but only where the user is not left with data that is out of date.
func (s *solver) tieEarlierIfFresh(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	u := wt.ends.Use.UsePort
	outdated := wt.tie.Last == s.ways.LastUseEpoch(u) && s.ways.OutdatedBy(u, wt.ends.Member, wt.tie.Epoch-1)
	return !outdated && s.tieEarlier(wt)
}

// suspects lists the instances whose turns may be behind a deadlock. The first suspects are those that wait for a
// provider of their own, or that one waits for.
func (d deadlock) suspects() []map[*reconcile.Instance]bool {
	waiting, tied := map[*reconcile.Instance]bool{}, map[*reconcile.Instance]bool{}
	for _, wt := range d.waits {
		waiting[wt.waiter] = true
		if wt.tie != nil {
			tied[wt.ends.Use.User] = true
		}
	}
	return []map[*reconcile.Instance]bool{tied, waiting}
}

// restoring wraps a remedy that changes the turns. The orders that were dropped before it may have been dropped in vain,
// so they come back. That ends, since such a remedy is never taken back.
func (s *solver) restoring(try remedy) remedy {
	return func(wt wait) bool {
		changed := try(wt)
		if changed {
			clear(s.forOrder.Dropped)
		}
		return changed
	}
}

// giveUpTurns frees from their turns the members of a group that something else takes down together.
func (s *solver) giveUpTurns(rule *order.Rule, d deadlock) remedy {
	handled, untimed := map[*choose.Roll]bool{}, s.forWays.Untimed
	return func(wt wait) (changed bool) {
		if !wt.orderedBy(rule) || handled[wt.order.Roll] {
			return false
		}
		handled[wt.order.Roll] = true
		for _, suspects := range d.suspects() {
			for _, t := range wt.order.Roll.Turns {
				if t.Kind != choose.Recovering && !untimed[t.Seat] && (suspects[t.Before] || suspects[t.After]) {
					untimed[t.Seat], changed = true, true
				}
			}
			if changed {
				break
			}
		}
		return changed
	}
}

// align has the groups agree on one order, in which the members that go down for one cause take their turns together.
func (s *solver) align(wt wait) bool {
	if s.forWays.JointTurns != nil || !wt.orderedBy(order.TurnWait) && !wt.orderedBy(order.RollWait) {
		return false
	}
	s.ways.Align(s.assembly, s.forWays)
	return true
}

// endTurnEarly frees a member's group from waiting until that member has followed the roll of its own list.
func (s *solver) endTurnEarly(wt wait) (changed bool) {
	if !wt.orderedBy(order.RollWait) {
		return false
	}
	for _, t := range wt.order.Roll.Turns {
		if in := t.First(); (in == wt.waiter || in == wt.awaited) && s.ways.OwnSteps(in) < len(s.ways.Of(in).Steps) {
			changed = mark(s.forOrder.EarlyEnds, in) || changed
		}
	}
	return changed
}

// advance lets a member go first, if another whose turn is earlier needs its change and can stay up meanwhile.
func (s *solver) advance(wt wait) bool {
	awaits := wt.orderedBy(order.Delay) && !wt.order.PassedOn || wt.orderedBy(order.DataWait)
	needs := wt.orderedBy(order.HandOver) || awaits && !s.ways.Uses[wt.order.Use.ID].Leaving ||
		wt.Rule.Kind == concerto.TieEntry && !wt.ends.Use.Leaving
	early, late, ahead := wt.waiter.Seat, wt.awaited.Seat, s.forWays.Advanced
	if !needs || early == nil || late == nil || early.Group != late.Group || ahead[late] > 0 {
		return false
	}
	first, then := s.ways.PositionOf(wt.waiter), s.ways.PositionOf(wt.awaited)
	if then.Batch <= first.Batch || then.Kind != choose.Changing || first.Kind <= choose.Ailing {
		return false
	}
	ahead[late] = len(ahead) + 1
	return true
}

// leavePort makes a user leave a port in which it was meant to stay while its providers change.
func (s *solver) leavePort(wt wait) bool {
	var u *choose.UsePlan
	switch {
	case wt.orderedBy(order.AnchorWait):
		u = &s.ways.Uses[wt.order.Use.ID]
	case wt.tie != nil:
		u = wt.ends.Use
	default:
		return false
	}
	stays := u.ActiveAtStart() && u.ActiveAtEnd() && !u.Leaving && (u.Renewable() || u.Passive() || len(u.Members) > 1)
	if !stays || !slices.ContainsFunc(u.Relied, s.ways.Closes) {
		return false
	}
	leaving := append(slices.Clone(u.User.Own), search.Requirement{Kind: search.Release, Port: u.Port})
	found := s.finder.Find(u.User.Query(leaving, s.forWays.Together[u.User]))
	return found.Way != nil && mark(s.forWays.MustLeave, u.UsePort)
}

// releaseTogether makes an instance that leaves several ports be out of all of them at the same time.
func (s *solver) releaseTogether(wt wait) bool {
	in, decided := wt.waiter, s.forWays
	requirements, releases := s.ways.Choices[in.ID].Requirements, 0
	for _, req := range requirements {
		if req.Kind == search.Release {
			releases++
		}
	}
	if releases < 2 || decided.Together[in] || decided.Pinned[in] != nil {
		return false
	}
	decided.Together[in] = s.finder.Find(in.Query(requirements, true)).Way != nil
	return decided.Together[in]
}

// releaseClaim makes a holder give a claim up before it takes its new one.
func (s *solver) releaseClaim(wt wait) bool {
	if !wt.orderedBy(order.HandOver) {
		return false
	}
	in, demand := wt.order.Giver.Instance, search.Requirement{Kind: search.Release, Port: wt.order.Giver.Port}
	if in.Removed() || s.ways.Of(in).Trace(demand.Port).Released >= 0 || !s.forWays.Ask(in, demand) {
		return false
	}
	s.forWays.Rivals[in] = append(s.forWays.Rivals[in], wt.order.Taker.Instance)
	return true
}

// tieEarlier moves a use that ends within the program to its provider's previous epoch.
func (s *solver) tieEarlier(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	tie, u, p := wt.tie, wt.ends.Use, wt.ends.Member
	pinned := s.forWays.Pinned[u.User] != nil
	if tie.Last == concerto.Forever || u.Drains || pinned || tie.Epoch == 1 && !p.UpAtStart() {
		return false
	}
	epochs := s.forOrder.ProviderEpoch[u.UsePort]
	if epochs == nil {
		epochs = map[order.TieKey]int{}
		s.forOrder.ProviderEpoch[u.UsePort] = epochs
	}
	for epoch := 1; epoch <= tie.First; epoch++ {
		if chosen, ok := epochs[order.TieKey{Member: p, Epoch: epoch}]; !ok || chosen >= tie.Epoch {
			epochs[order.TieKey{Member: p, Epoch: epoch}] = tie.Epoch - 1
		}
	}
	return true
}
