package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// remedy tries to lift one wait of a deadlock. It reports whether it has made a new decision.
type remedy func(wait) bool

// applyRemedy makes the mildest decision that may undo a deadlock, and reports whether it found one.
func (r *repairer) applyRemedy(d deadlock) bool {
	remedies := []remedy{
		r.drop(lateLeave),
		r.drop(exportWait),
		r.drop(lateAside),
		r.drop(trafficWait),
		r.drop(founderWait),
		r.drop(lateGate),
		r.restoring(r.advance),
		r.overtake,
		r.skipDelay,
		r.drop(healthWait),
		r.drop(returnWait),
		r.restoring(r.admitLater),
		r.drop(undoWait),
		r.drop(fallbackWait),
		r.drop(leaverWait),
		r.tieEarlierIfFresh,
		r.restoring(r.stopDraining),
		r.restoring(func(wt wait) bool { return r.giveUpCap(wt, d) }),
		r.restoring(func(wt wait) bool { return r.giveUpTurns(wt, d) }),
		r.restoring(r.leavePort),
		r.releaseTogether,
		r.releaseClaim,
		r.tieEarlier,
		r.skipDataWait,
		r.drop(rebootWait),
	}
	for _, try := range remedies {
		changed := false
		// Going backwards keeps, of two delays, the one that comes first by name.
		for _, wt := range slices.Backward(d.waits) {
			if changed = try(wt) || changed; changed && r.round < carefulRounds {
				break
			}
		}
		if changed {
			return true
		}
	}
	return false
}

// mark adds a use port to a set, and reports whether it was missing.
func mark(set map[*usePort]bool, u *usePlan) bool {
	was := set[u.usePort]
	set[u.usePort] = true
	return !was
}

// drop makes the remedy that does without a preferred order.
func (r *repairer) drop(kind orderKind) remedy {
	return func(wt wait) bool {
		if !wt.orderedBy(kind) || r.decided.order.dropped[wt.order.preference()] {
			return false
		}
		r.decided.order.dropped[wt.order.preference()] = true
		return true
	}
}

// stopDraining makes a user leave its group, if the reboot of its own machine is among the members' turns.
func (r *repairer) stopDraining(wt wait) bool {
	if !wt.orderedBy(rebootWait) {
		return false
	}
	uses := r.ways.usesOf(wt.order.instance)
	at := slices.IndexFunc(uses, func(u usePlan) bool { return u.drains })
	return at >= 0 && mark(r.decided.ways.mustLeave, &uses[at])
}

// overtake swaps two instances that each hold a claim only for a while.
func (r *repairer) overtake(wt wait) bool {
	if !wt.orderedBy(handOver) || !wt.order.giver.temporary() || !wt.order.taker.temporary() {
		return false
	}
	overtakes, giver, taker := r.decided.order.overtakes, wt.order.giver, wt.order.taker
	if overtakes[[2]holding{taker, giver}] || overtakes[[2]holding{giver, taker}] {
		return false
	}
	overtakes[[2]holding{taker, giver}] = true
	return true
}

// skipDelay lets a user go down before its new providers are up.
func (r *repairer) skipDelay(wt wait) bool {
	return (wt.orderedBy(delay) || wt.orderedBy(passedDelay)) && mark(r.decided.order.noDelay, wt.order.use)
}

// admitLater lets a group roll without waiting for its new members.
func (r *repairer) admitLater(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	u := wt.ends.use
	couldRoll := u.canDrain() && (u.turns.inView > 0 || u.turns.drainsSick || r.ways.losesMember(u.usePort))
	return couldRoll && u.before(wt.ends.member) == nil && mark(r.decided.ways.lateArrivals, u)
}

// tieEarlierIfFresh is tieEarlier, but only where the user is not left with data that is out of date.
func (r *repairer) tieEarlierIfFresh(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	u := wt.ends.use.usePort
	outdated := wt.tie.Last == r.ways.lastUseEpoch(u) && r.ways.outdatedBy(u, wt.ends.member, wt.tie.Epoch-1)
	return !outdated && r.tieEarlier(wt)
}

// giveUpCap frees from their turns the members of a group that something else takes down together.
func (r *repairer) giveUpCap(wt wait, d deadlock) bool {
	if !wt.orderedBy(turnWait) {
		return false
	}
	u, forced := wt.order.use, r.decided.ways.forced
	for _, suspects := range d.suspects() {
		changed := false
		for _, t := range u.turns.all {
			if t.down == nil || forced[u.usePort][t.member] {
				continue
			}
			if suspects[t.member.provider] || suspects[t.down.provider] {
				if forced[u.usePort] == nil {
					forced[u.usePort] = map[*providePort]bool{}
				}
				forced[u.usePort][t.member], changed = true, true
			}
		}
		if changed {
			return true
		}
	}
	return false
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
func (r *repairer) restoring(try remedy) remedy {
	return func(wt wait) bool {
		changed := try(wt)
		if changed {
			clear(r.decided.order.dropped)
			clear(r.decided.order.noDelay)
		}
		return changed
	}
}

// giveUpTurns does for a named group what giveUpCap does for a list.
func (r *repairer) giveUpTurns(wt wait, d deadlock) bool {
	if !wt.orderedBy(rollWait) || r.handled[wt.order.roll] {
		return false
	}
	roll, untimed := wt.order.roll, r.decided.ways.untimed
	r.handled[roll] = true
	for _, suspects := range d.suspects() {
		count := len(untimed)
		for _, b := range roll.batches {
			for _, s := range b.seats {
				if b.kind != recovering && (suspects[s.before] || suspects[s.after]) {
					untimed[s] = true
				}
			}
		}
		if len(untimed) > count {
			return true
		}
	}
	return false
}

// advance lets a member go first, if another whose turn is earlier needs its change and can stay up meanwhile.
func (r *repairer) advance(wt wait) bool {
	needs := wt.orderedBy(handOver) || (wt.orderedBy(delay) || wt.orderedBy(dataWait)) && !wt.order.use.leaving ||
		wt.Rule.Kind == concerto.TieEntry && !wt.ends.use.leaving
	early, late, ahead := wt.waiter.seat, wt.awaited.seat, r.decided.ways.advanced
	if !needs || early == nil || late == nil || early.group != late.group || ahead[late] > 0 {
		return false
	}
	first, then, batches := r.ways.placeOf(wt.waiter).batch, r.ways.placeOf(wt.awaited).batch, r.ways.rolls[late.group.id].batches
	if first == 0 || then <= first || batches[then-1].kind != changing || batches[first-1].kind <= ailing {
		return false
	}
	ahead[late] = len(ahead) + 1
	return true
}

// leavePort makes a user leave a port in which it was meant to stay while its providers change.
func (r *repairer) leavePort(wt wait) bool {
	var u *usePlan
	switch {
	case wt.orderedBy(anchorWait):
		u = wt.order.use
	case wt.tie != nil:
		u = wt.ends.use
	default:
		return false
	}
	stays := u.activeAtStart() && u.activeAtEnd() && !u.leaving && (u.renewable() || u.passive() || len(u.members) > 1)
	if !stays || !slices.ContainsFunc(u.relied, r.ways.closes) {
		return false
	}
	leaving := append(slices.Clone(u.user.own), requirement{kind: release, port: u.port})
	found := r.finder.find(newQuery(u.user, leaving, r.decided.ways.together[u.user]))
	return found.way != nil && mark(r.decided.ways.mustLeave, u)
}

// releaseTogether makes an instance that leaves several ports be out of all of them at the same time.
func (r *repairer) releaseTogether(wt wait) bool {
	in, decided := wt.waiter, &r.decided.ways
	requirements, releases := r.ways.choices[in.id].requirements, 0
	for _, req := range requirements {
		if req.kind == release {
			releases++
		}
	}
	if releases < 2 || decided.together[in] || decided.pinned[in] != nil {
		return false
	}
	decided.together[in] = r.finder.find(newQuery(in, requirements, true)).way != nil
	return decided.together[in]
}

// releaseClaim makes a holder give a claim up before it takes its new one.
func (r *repairer) releaseClaim(wt wait) bool {
	if !wt.orderedBy(handOver) {
		return false
	}
	in, demand := wt.order.giver.instance, requirement{kind: release, port: wt.order.giver.port}
	releases := r.decided.ways.claimReleases
	if in.removed() || r.ways.of(in).trace(demand.port).released >= 0 || slices.Contains(releases[in], demand) {
		return false
	}
	releases[in] = append(releases[in], demand)
	r.decided.ways.rivals[in] = append(r.decided.ways.rivals[in], wt.order.taker.instance)
	return true
}

// tieEarlier moves a use that ends within the program to its provider's previous epoch.
func (r *repairer) tieEarlier(wt wait) bool {
	if wt.Rule.Kind != concerto.TieEntry {
		return false
	}
	tie, u, p := wt.tie, wt.ends.use, wt.ends.member
	pinned := r.decided.ways.pinned[u.user] != nil
	if tie.Last == concerto.Forever || u.drains || pinned || tie.Epoch == 1 && !p.upAtStart() {
		return false
	}
	epochs := r.decided.order.providerEpoch[u.usePort]
	if epochs == nil {
		epochs = map[tieKey]int{}
		r.decided.order.providerEpoch[u.usePort] = epochs
	}
	for epoch := 1; epoch <= tie.First; epoch++ {
		if chosen, ok := epochs[tieKey{p, epoch}]; !ok || chosen >= tie.Epoch {
			epochs[tieKey{p, epoch}] = tie.Epoch - 1
		}
	}
	return true
}

// skipDataWait lets a user enter a port before the provider's data is final.
func (r *repairer) skipDataWait(wt wait) bool {
	return wt.orderedBy(dataWait) && mark(r.decided.order.noDataWait, wt.order.use)
}
