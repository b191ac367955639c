package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// carefulRounds is how long repairs change one thing at a time. After that they
// change all of a kind at once, so that large assemblies need few rounds.
const carefulRounds = 6

// repair makes the mildest change that may undo a knot, and reports whether it found one.
func (p *planning) repair(k knot, d *draft, round int) bool {
	remedies := []func(concerto.Block, *draft) bool{
		p.overtake, skipDelay, admitLater, tieEarlierIfFresh, k.giveUpCap(p), p.leavePort, p.releaseTogether, releaseClaim, tieEarlier, skipDataWait,
	}
	for _, remedy := range remedies {
		changed := false
		// From the back, so that of two delays the one first by name is kept.
		for _, b := range slices.Backward(k.blocks) {
			if changed = remedy(b, d) || changed; changed && round < carefulRounds {
				break
			}
		}
		if changed {
			return true
		}
	}
	return false
}

func (d *draft) orderBehind(b concerto.Block, kind orderKind) (orderOrigin, bool) {
	if b.Rule.Kind != concerto.Ordered || d.orders[b.Rule.Index].kind != kind {
		return orderOrigin{}, false
	}
	return d.orders[b.Rule.Index], true
}

// set turns a flag on and reports whether it was off.
func set(flag *bool) bool {
	was := *flag
	*flag = true
	return !was
}

func skipDelay(b concerto.Block, d *draft) bool {
	origin, ok := d.orderBehind(b, delay)
	if !ok {
		origin, ok = d.orderBehind(b, relay)
	}
	return ok && set(&origin.usage.noDelay)
}

func skipDataWait(b concerto.Block, d *draft) bool {
	origin, ok := d.orderBehind(b, dataWait)
	return ok && set(&origin.usage.noDataWait)
}

// admitLater lets a group roll without waiting for its new members.
func admitLater(b concerto.Block, d *draft) bool {
	if b.Rule.Kind != concerto.TieEntry {
		return false
	}
	origin := d.ties[b.Rule.Index]
	u := origin.usage
	return u.canDrain() && (u.rota.inView > 0 || u.losesMember()) && u.before(origin.member) == nil && set(&u.lateArrivals)
}

// tieEarlierIfFresh is tieEarlier where the user is not left with data that is out of date.
func tieEarlierIfFresh(b concerto.Block, d *draft) bool {
	if b.Rule.Kind != concerto.TieEntry {
		return false
	}
	tie, origin := d.Ties[b.Rule.Index], d.ties[b.Rule.Index]
	return (tie.Last != origin.usage.lastTurn() || !origin.usage.outdatedBy(origin.member, tie.Epoch-1)) && tieEarlier(b, d)
}

// tieEarlier lets a use that ends again happen in its provider's previous turn.
func tieEarlier(b concerto.Block, d *draft) bool {
	if b.Rule.Kind != concerto.TieEntry {
		return false
	}
	tie, u, o := d.Ties[b.Rule.Index], d.ties[b.Rule.Index].usage, d.ties[b.Rule.Index].member
	if tie.Last == concerto.Forever || u.drains() || u.user.pinned != nil || tie.Epoch == 1 && !o.upAtStart() {
		return false
	}
	if u.turnOf == nil {
		u.turnOf = map[tieKey]int{}
	}
	for turn := 1; turn <= tie.First; turn++ {
		if chosen, ok := u.turnOf[tieKey{o, turn}]; !ok || chosen >= tie.Epoch {
			u.turnOf[tieKey{o, turn}] = tie.Epoch - 1
		}
	}
	return true
}

// giveUpCap frees from their group's order the members that something else takes down together.
func (k knot) giveUpCap(p *planning) func(concerto.Block, *draft) bool {
	return func(b concerto.Block, d *draft) bool {
		origin, ok := d.orderBehind(b, lane)
		if !ok {
			return false
		}
		u := origin.usage
		// A member is forced if one of its own providers waits for it, or it for that provider.
		inKnot, caught := map[*subject]bool{}, map[*subject]bool{}
		for _, other := range k.blocks {
			inKnot[p.engineOrder[other.Node]] = true
			if other.Rule.Kind == concerto.TieEntry || other.Rule.Kind == concerto.TieHold {
				caught[d.ties[other.Rule.Index].usage.user] = true
			}
		}
		for _, candidates := range []map[*subject]bool{caught, inKnot} {
			changed := false
			for _, s := range u.rota.slots {
				if s.down != nil && !u.forced[s.member] && (candidates[s.member.provider] || candidates[s.down.provider]) {
					if u.forced == nil {
						u.forced = map[*offer]bool{}
					}
					u.forced[s.member], changed = true, true
				}
			}
			if changed {
				return true
			}
		}
		return false
	}
}

// leavePort makes a user leave a port in which it was meant to stay while its providers change.
func (p *planning) leavePort(b concerto.Block, d *draft) bool {
	var u *usage
	if origin, ok := d.orderBehind(b, anchor); ok {
		u = origin.usage
	} else if b.Rule.Kind == concerto.TieHold || b.Rule.Kind == concerto.TieEntry {
		u = d.ties[b.Rule.Index].usage
	}
	stays := u != nil && u.activeAtStart() && u.activeAtEnd() && !u.leaving && (u.renewable() || u.passive() || len(u.members) > 1)
	if !stays || !slices.ContainsFunc(u.relied, (*offer).closes) {
		return false
	}
	leaving := append(slices.Clone(u.user.own), duty{kind: release, port: u.port})
	return p.find(u.user.problem(leaving)).way != nil && set(&u.mustLeave)
}

func (p *planning) releaseTogether(b concerto.Block, _ *draft) bool {
	s := p.engineOrder[b.Node]
	releases := 0
	for _, d := range s.duties {
		if d.kind == release {
			releases++
		}
	}
	if releases < 2 || s.together || s.pinned != nil {
		return false
	}
	q := s.problem(s.duties)
	q.together = true
	s.together = p.find(q).way != nil
	return s.together
}

// overtake swaps two instances that each hold a claim only for a while.
func (p *planning) overtake(b concerto.Block, d *draft) bool {
	origin, ok := d.orderBehind(b, handOver)
	pair := [2]holding{origin.taker, origin.giver}
	if !ok || !origin.giver.passing() || !origin.taker.passing() || p.overtakes[pair] || p.overtakes[[2]holding{origin.giver, origin.taker}] {
		return false
	}
	p.overtakes[pair] = true
	return true
}

// releaseClaim makes a holder give a claim up before it takes its new one.
func releaseClaim(b concerto.Block, d *draft) bool {
	origin, ok := d.orderBehind(b, handOver)
	if !ok {
		return false
	}
	s, wish := origin.giver.subject, duty{kind: release, port: origin.giver.port}
	if s.removed() || s.way.trace(wish.port).released >= 0 || slices.Contains(s.wishes, wish) {
		return false
	}
	s.wishes = append(s.wishes, wish)
	return true
}

// waive unties instances that are all being removed: the first by name stops
// waiting for its users. Where they wait to enter a port, one goes without it.
func (p *planning) waive(k knot, d *draft) bool {
	var first *subject
	for _, b := range k.blocks {
		if b.Rule.Kind != concerto.TieHold || d.Ties[b.Rule.Index].First > 0 || d.Ties[b.Rule.Index].Last > 0 {
			continue
		}
		origin := d.ties[b.Rule.Index]
		if first == nil {
			first = origin.member.provider
		}
		if u := origin.usage; origin.member.provider == first {
			if u.waived == nil {
				u.waived = map[*offer]bool{}
			}
			u.waived[origin.member] = true
		}
	}
	if first != nil {
		return true
	}
	for _, b := range k.blocks {
		if b.Rule.Kind != concerto.TieHold && b.Rule.Kind != concerto.TieEntry {
			continue
		}
		u := d.ties[b.Rule.Index].usage
		if ban := (duty{kind: neverRenew, port: u.port}); !slices.Contains(u.user.bans, ban) {
			u.user.bans, u.user.pinned = append(u.user.bans, ban), nil
			return true
		}
	}
	return false
}
