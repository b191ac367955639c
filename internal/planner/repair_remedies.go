package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// remedy tries to lift one wait of a deadlock. It reports whether it has made a new decision.
type remedy func(wait) bool

// applyRemedy makes the mildest decision that may undo a deadlock, and reports whether it found one.
func (s *solver) applyRemedy(d deadlock) bool {
	remedies := []remedy{
		s.drop(d, slower),
		s.restoring(s.advance),
		s.overtake,
		s.drop(d, hastier),
		s.restoring(s.admitLater),
		s.drop(d, unguarded),
		s.tieEarlierIfFresh,
		s.restoring(s.stopDraining),
		s.restoring(s.giveUpTurns(turnWait, d)),
		s.restoring(s.giveUpTurns(rollWait, d)),
		s.restoring(s.leavePort),
		s.releaseTogether,
		s.releaseClaim,
		s.tieEarlier,
		s.drop(d, lastResort),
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
func (s *solver) drop(d deadlock, limit dropRank) remedy {
	dropped := s.forOrder.dropped
	droppable := func(wt wait) bool {
		return wt.order != nil && wt.order.rule.rank > 0 && wt.order.rule.rank <= limit && !dropped[wt.order.preference]
	}
	for _, wt := range d.waits {
		if droppable(wt) {
			limit = wt.order.rule.rank
		}
	}
	return func(wt wait) bool { return droppable(wt) && mark(dropped, wt.order.preference) }
}

// stopDraining makes a user leave its group, if the reboot of its own machine is among the members' turns.
func (s *solver) stopDraining(wt wait) bool {
	if !wt.orderedBy(rebootWait) {
		return false
	}
	uses := s.ways.usesOf(wt.order.instance)
	at := slices.IndexFunc(uses, func(u usePlan) bool { return u.drains })
	return at >= 0 && mark(s.forWays.mustLeave, uses[at].usePort)
}

// overtake swaps two instances that each hold a claim only for a while.
func (s *solver) overtake(wt wait) bool {
	if !wt.orderedBy(handOver) || !wt.order.giver.temporary() || !wt.order.taker.temporary() {
		return false
	}
	overtakes, giver, taker := s.forOrder.overtakes, wt.order.giver, wt.order.taker
	if overtakes[[2]holding{taker, giver}] || overtakes[[2]holding{giver, taker}] {
		return false
	}
	overtakes[[2]holding{taker, giver}] = true
	return true
}

// admitLater lets a group roll without waiting for its new members.
func (s *solver) admitLater(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	u := wt.ends.use
	couldRoll := u.canDrain() && (u.roll.inView > 0 || u.roll.drainsSick || s.ways.losesMember(u.usePort))
	return couldRoll && u.before(wt.ends.member) == nil && mark(s.forWays.lateArrivals, u.usePort)
}

// tieEarlierIfFresh is tieEarlier, but only where the user is not left with data that is out of date.
func (s *solver) tieEarlierIfFresh(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	u := wt.ends.use.usePort
	outdated := wt.tie.Last == s.ways.lastUseEpoch(u) && s.ways.outdatedBy(u, wt.ends.member, wt.tie.Epoch-1)
	return !outdated && s.tieEarlier(wt)
}

// suspects lists the instances whose turns may be behind a deadlock. The first suspects are those that wait for a
// provider of their own, or that one waits for.
func (d deadlock) suspects() []map[*instance]bool {
	waiting, tied := map[*instance]bool{}, map[*instance]bool{}
	for _, wt := range d.waits {
		waiting[wt.waiter] = true
		if wt.tie != nil {
			tied[wt.ends.use.user] = true
		}
	}
	return []map[*instance]bool{tied, waiting}
}

// restoring wraps a remedy that changes the turns. The orders that were dropped before it may have been dropped in vain,
// so they come back. That ends, since such a remedy is never taken back.
func (s *solver) restoring(try remedy) remedy {
	return func(wt wait) bool {
		changed := try(wt)
		if changed {
			clear(s.forOrder.dropped)
		}
		return changed
	}
}

// giveUpTurns frees from their turns the members of a group that something else takes down together.
func (s *solver) giveUpTurns(rule *rule, d deadlock) remedy {
	handled, untimed := map[*roll]bool{}, s.forWays.untimed
	return func(wt wait) (changed bool) {
		if !wt.orderedBy(rule) || handled[wt.order.roll] {
			return false
		}
		handled[wt.order.roll] = true
		for _, suspects := range d.suspects() {
			for _, t := range wt.order.roll.turns {
				if t.kind != recovering && !untimed[t.seat] && (suspects[t.before] || suspects[t.after]) {
					untimed[t.seat], changed = true, true
				}
			}
			if changed {
				break
			}
		}
		return changed
	}
}

// advance lets a member go first, if another whose turn is earlier needs its change and can stay up meanwhile.
func (s *solver) advance(wt wait) bool {
	awaits := wt.orderedBy(delay) && !wt.order.passedOn || wt.orderedBy(dataWait)
	needs := wt.orderedBy(handOver) || awaits && !s.ways.uses[wt.order.use.id].leaving ||
		wt.Rule.Kind == concerto.TieEntry && !wt.ends.use.leaving
	early, late, ahead := wt.waiter.seat, wt.awaited.seat, s.forWays.advanced
	if !needs || early == nil || late == nil || early.group != late.group || ahead[late] > 0 {
		return false
	}
	first, then := s.ways.placeOf(wt.waiter), s.ways.placeOf(wt.awaited)
	if then.batch <= first.batch || then.kind != changing || first.kind <= ailing {
		return false
	}
	ahead[late] = len(ahead) + 1
	return true
}

// leavePort makes a user leave a port in which it was meant to stay while its providers change.
func (s *solver) leavePort(wt wait) bool {
	var u *usePlan
	switch {
	case wt.orderedBy(anchorWait):
		u = &s.ways.uses[wt.order.use.id]
	case wt.tie != nil:
		u = wt.ends.use
	default:
		return false
	}
	stays := u.activeAtStart() && u.activeAtEnd() && !u.leaving && (u.renewable() || u.passive() || len(u.members) > 1)
	if !stays || !slices.ContainsFunc(u.relied, s.ways.closes) {
		return false
	}
	leaving := append(slices.Clone(u.user.own), requirement{kind: release, port: u.port})
	found := s.finder.find(u.user.query(leaving, s.forWays.together[u.user]))
	return found.way != nil && mark(s.forWays.mustLeave, u.usePort)
}

// releaseTogether makes an instance that leaves several ports be out of all of them at the same time.
func (s *solver) releaseTogether(wt wait) bool {
	in, decided := wt.waiter, s.forWays
	requirements, releases := s.ways.choices[in.id].requirements, 0
	for _, req := range requirements {
		if req.kind == release {
			releases++
		}
	}
	if releases < 2 || decided.together[in] || decided.pinned[in] != nil {
		return false
	}
	decided.together[in] = s.finder.find(in.query(requirements, true)).way != nil
	return decided.together[in]
}

// releaseClaim makes a holder give a claim up before it takes its new one.
func (s *solver) releaseClaim(wt wait) bool {
	if !wt.orderedBy(handOver) {
		return false
	}
	in, demand := wt.order.giver.instance, requirement{kind: release, port: wt.order.giver.port}
	if in.removed() || s.ways.of(in).trace(demand.port).released >= 0 || !s.forWays.ask(in, demand) {
		return false
	}
	s.forWays.rivals[in] = append(s.forWays.rivals[in], wt.order.taker.instance)
	return true
}

// tieEarlier moves a use that ends within the program to its provider's previous epoch.
func (s *solver) tieEarlier(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	tie, u, p := wt.tie, wt.ends.use, wt.ends.member
	pinned := s.forWays.pinned[u.user] != nil
	if tie.Last == concerto.Forever || u.drains || pinned || tie.Epoch == 1 && !p.upAtStart() {
		return false
	}
	epochs := s.forOrder.providerEpoch[u.usePort]
	if epochs == nil {
		epochs = map[tieKey]int{}
		s.forOrder.providerEpoch[u.usePort] = epochs
	}
	for epoch := 1; epoch <= tie.First; epoch++ {
		if chosen, ok := epochs[tieKey{p, epoch}]; !ok || chosen >= tie.Epoch {
			epochs[tieKey{p, epoch}] = tie.Epoch - 1
		}
	}
	return true
}
