package planner

import (
	"math/bits"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// The exact search can also decide which members a user is given at each entry and renewal, and when each member of
// a list goes down. It then writes a timetable for each use port, which takes the place of the usual turns and drains.

// exactMembers bounds the providers of a port that gets a timetable, since every subset of them is tried.
const exactMembers = 6

// view is the providers that a user has, with a bit for each of participant.offered. During a renewal it also needs
// those that it gets.
type view struct {
	has, gets uint8
	grip      grip
	// period is the Period.Epoch with which the behavior under way has entered the port, or 0.
	period uint8
}

// grip says how a user holds its providers.
type grip uint8

const (
	firm grip = iota
	// sparing lets them go down while others are up, as a user does that cannot drain its list.
	sparing
	renewing
)

// withLists adds the other ends of the instances' lists, and their rivals for claims. It returns nil if that makes too many.
func withLists(instances []*instance, rivals map[*instance][]*instance) []*instance {
	all := slices.Clone(instances)
	for i := 0; i < len(all); i++ {
		uses := slices.Clone(all[i].uses)
		for _, p := range all[i].provides {
			if p != nil {
				uses = append(uses, p.users...)
			}
		}
		others := slices.Clone(rivals[all[i]])
		for _, u := range uses {
			if u.isList && len(u.members) > exactInstances {
				return nil
			} else if u.isList {
				others = append(append(others, u.user), providersOf(u.relied, u.members)...)
			}
		}
		for _, in := range others {
			if !slices.Contains(all, in) {
				all = append(all, in)
			}
			if len(all) > exactInstances || in.resume != nil || in.fixed {
				return nil
			}
		}
	}
	return all
}

func providersOf(lists ...[]*providePort) (providers []*instance) {
	for _, p := range slices.Concat(lists...) {
		providers = append(providers, p.provider)
	}
	return providers
}

// offeredTo lists the providers of a port that is to get a timetable, or nil.
func (x *exactSearch) offeredTo(u *usePort) []*providePort {
	offered := slices.Concat(u.members, slices.DeleteFunc(slices.Clone(u.relied), func(p *providePort) bool { return u.is(isMember, p) }))
	outside := func(p *providePort) bool { _, inside := x.index[p.provider]; return !inside }
	if !x.timetables || u.passive() || u.user.resume != nil || len(offered) > exactMembers || slices.ContainsFunc(offered, outside) {
		return nil
	}
	return offered
}

func (part *participant) setOf(port int, test func(*providePort) bool) (set uint8) {
	for i, p := range part.offered[port] {
		if test(p) {
			set |= 1 << i
		}
	}
	return set
}

func restingGrip(u *usePort) grip {
	if u.isList && u.group.MaxUnavailable > 0 && !u.renewable() && !u.user.removed() {
		return sparing
	}
	return firm
}

func (part *participant) firstViews() []view {
	views := make([]view, len(part.uses))
	for port, u := range part.uses {
		views[port].has = part.setOf(port, func(p *providePort) bool { return u.is(isRelied, p) })
		views[port].grip = restingGrip(u)
	}
	return views
}

// hasAll reports whether the ports that a participant ends in have just the members that end up.
func (part *participant) hasAll(at localState) bool {
	for port, u := range part.uses {
		final := part.setOf(port, func(p *providePort) bool { return u.is(isMember, p) && p.upAtEnd() })
		if u.activeAtEnd() && at.views[port].has != final {
			return false
		}
	}
	return true
}

func (x *exactSearch) isUp(now *jointState, p *providePort) bool {
	at, inside := x.index[p.provider]
	return inside && now.locals[at].tokens[p.port] > 0 && x.present(now, p.provider) && !p.provider.forgotten
}

// holds reports whether a user with a timetable keeps a provider up.
func (x *exactSearch) holds(now *jointState, u *usePort, p *providePort) bool {
	i := x.index[u.user]
	v, at := now.locals[i].views[u.port], slices.Index(x.participants[i].offered[u.port], p)
	carries := func(m *providePort) bool { return m.provider != p.provider && x.isUp(now, m) }
	return at >= 0 && (v.has|v.gets)&(1<<at) != 0 && (v.grip != sparing || !slices.ContainsFunc(u.members, carries))
}

// fallsOf applies the caps to a port that is to go down.
func (x *exactSearch) fallsOf(now *jointState, p *providePort) (falls []fall, allowed bool) {
	at := func(m *providePort) memberEpoch { return memberEpoch{m, x.epochOf(now.locals[x.index[m.provider]], m)} }
	for _, u := range p.users {
		if i, inside := x.index[u.user]; !inside || x.participants[i].offered[u.port] == nil || !u.isList || u.group.MaxUnavailable == 0 || u.user.removed() {
			continue
		}
		f, down, spare := fall{use: u, memberEpoch: at(p), sparedIn: -1}, 0, u.group.MaxUnavailable-len(u.group.lost)
		if user := now.locals[x.index[u.user]]; user.tokens[u.port] > 0 && user.views[u.port].grip == sparing {
			f.sparedIn = epochsBefore(user, u.port)
		}
		for _, m := range u.members {
			switch old := u.before(m); {
			case m != p && x.isUp(now, m):
				f.after = append(f.after, at(m))
			case old == nil || old != p && x.isUp(now, old):
			case m.upAtEnd():
				down++
			case !old.upAtStart():
				spare--
			}
		}
		if u.hasTurn(p) && p.upAtStart() && down > max(1, spare) {
			return nil, false
		}
		falls = append(falls, f)
	}
	return falls, true
}

// choose lists each way in which a move can give a port providers, as the port begins an epoch.
func (x *exactSearch) choose(now *jointState, i int, m jointMove, period concerto.Period) (moves []jointMove) {
	part, port := &x.participants[i], period.Port
	u, old := part.uses[port], m.to.views[port]
	if !period.Continued && int(old.period) == period.Epoch {
		// Parallel branches share one epoch, so they cannot leave a gap in which its providers change.
		return nil
	}
	wanted := part.setOf(port, func(p *providePort) bool { return u.is(isMember, p) })
	up := part.setOf(port, func(p *providePort) bool { return x.isUp(now, p) })
	// A user that ends outside the port has no later chance to read the others.
	var needed uint8
	if !u.activeAtEnd() {
		needed = wanted & part.setOf(port, (*providePort).upAtEnd)
	}
	for set := range uint8(1) << len(part.offered[port]) {
		missing := bits.OnesCount8(wanted &^ set)
		next := view{has: set, period: uint8(period.Epoch)}
		fits := set&^wanted == 0 && needed&^set == 0 && (missing == 0 || set != 0 && missing <= u.group.MaxUnavailable && u.isList)
		if period.Continued {
			next = view{has: old.has, gets: set, grip: renewing}
			fits = set == wanted || set == old.has || set != 0 && set&^(wanted|old.has) == 0 && u.isList && u.group.MaxUnavailable > 0
		}
		if !fits || set&^up != 0 {
			continue
		}
		chosen := m
		chosen.to.views, chosen.meetings, chosen.cost = slices.Clone(m.to.views), slices.Clip(m.meetings), m.cost+missing
		chosen.to.views[port] = next
		for n, p := range part.offered[port] {
			if set&(1<<n) != 0 {
				mine, theirs := epochsBefore(m.to, port)+period.Epoch, x.epochOf(now.locals[x.index[p.provider]], p)
				chosen.meetings = append(chosen.meetings, meeting{link{u, p}, mine, theirs})
			}
		}
		moves = append(moves, chosen)
	}
	return moves
}

// chooseAll makes that choice for each of some periods whose port has a timetable.
func (x *exactSearch) chooseAll(now *jointState, i int, m jointMove, periods []concerto.Period) []jointMove {
	moves := []jointMove{m}
	for _, period := range periods {
		if offered := x.participants[i].offered; period.Port < len(offered) && offered[period.Port] != nil {
			var more []jointMove
			for _, m := range moves {
				more = append(more, x.choose(now, i, m, period)...)
			}
			moves = more
		}
	}
	return moves
}

// restViews is what a participant needs once a behavior has ended. It lets go of the providers that it has drained.
func (part *participant) restViews(views []view) []view {
	views = slices.Clone(views)
	for port, v := range views {
		views[port].grip, views[port].period = restingGrip(part.uses[port]), 0
		if v.grip == renewing {
			views[port].has, views[port].gets = v.gets, 0
		}
	}
	return views
}

// timetablesOf collects the timetables on the way to a solution.
func (x *exactSearch) timetablesOf(end *jointState) map[*usePort]*timetable {
	tables := map[*usePort]*timetable{}
	for _, part := range x.participants {
		for port, u := range part.uses {
			if part.offered[port] != nil {
				tables[u] = &timetable{}
			}
		}
	}
	for at := end; at != nil; at = at.parent {
		for _, m := range at.meetings {
			if table := tables[m.use]; table != nil {
				table.meetings = append(table.meetings, m)
			}
		}
		for _, f := range at.falls {
			tables[f.use].falls = append(tables[f.use].falls, f)
		}
	}
	return tables
}
