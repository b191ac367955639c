package exact

import (
	"math/bits"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// The exact search can also decide which members a user is given at each entry and renewal, and when each member of
// a list goes down. It then writes a timetable for each use port, which takes the place of the usual turns and drains.

// maxMembers bounds the providers of a port that gets a timetable, since every subset of them is tried.
const maxMembers = 6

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

// WithLists adds the other ends of the instances' lists, and their rivals for claims. It returns nil if that makes too many.
func WithLists(instances []*reconcile.Instance, rivals map[*reconcile.Instance][]*reconcile.Instance) []*reconcile.Instance {
	all := slices.Clone(instances)
	for i := 0; i < len(all); i++ {
		uses := slices.Clone(all[i].Uses)
		for _, p := range all[i].Provides {
			uses = append(uses, p.Users...)
		}
		others := slices.Clone(rivals[all[i]])
		for _, u := range uses {
			if u.IsList && len(u.Members) > MaxInstances {
				return nil
			} else if u.IsList {
				others = append(append(others, u.User), providersOf(u.Relied, u.Members)...)
			}
		}
		for _, in := range others {
			if !slices.Contains(all, in) {
				all = append(all, in)
			}
			if len(all) > MaxInstances || in.Resume != nil || in.Fixed {
				return nil
			}
		}
	}
	return all
}

func providersOf(lists ...[]*reconcile.ProvidePort) (providers []*reconcile.Instance) {
	for _, p := range slices.Concat(lists...) {
		providers = append(providers, p.Provider)
	}
	return providers
}

// offeredTo lists the providers of a port that is to get a timetable, or nil.
func (x *explorer) offeredTo(u *reconcile.UsePort) []*reconcile.ProvidePort {
	offered := slices.Concat(u.Members, slices.DeleteFunc(slices.Clone(u.Relied), func(p *reconcile.ProvidePort) bool { return u.Is(reconcile.IsMember, p) }))
	outside := func(p *reconcile.ProvidePort) bool { _, inside := x.index[p.Provider]; return !inside }
	if !x.timetables || u.Passive() || u.User.Resume != nil || len(offered) > maxMembers || slices.ContainsFunc(offered, outside) {
		return nil
	}
	return offered
}

func (part *participant) setOf(port int, test func(*reconcile.ProvidePort) bool) (set uint8) {
	for i, p := range part.offered[port] {
		if test(p) {
			set |= 1 << i
		}
	}
	return set
}

func restingGrip(u *reconcile.UsePort) grip {
	if u.IsList && u.Group.MaxUnavailable > 0 && !u.Renewable() && !u.User.Removed() {
		return sparing
	}
	return firm
}

func (part *participant) firstViews() []view {
	views := make([]view, len(part.Uses))
	for port, u := range part.Uses {
		views[port].has = part.setOf(port, func(p *reconcile.ProvidePort) bool { return u.Is(reconcile.IsRelied, p) })
		views[port].grip = restingGrip(u)
	}
	return views
}

// hasAll reports whether the ports that a participant ends in have just the members that end up.
func (part *participant) hasAll(at localState) bool {
	for port, u := range part.Uses {
		final := part.setOf(port, func(p *reconcile.ProvidePort) bool { return u.Is(reconcile.IsMember, p) && p.UpAtEnd() })
		if u.ActiveAtEnd() && at.views[port].has != final {
			return false
		}
	}
	return true
}

func (x *explorer) isUp(now *jointState, p *reconcile.ProvidePort) bool {
	at, inside := x.index[p.Provider]
	return inside && now.locals[at].tokens[p.Port] > 0 && x.present(now, p.Provider) && !p.Provider.Forgotten
}

// holds reports whether a user with a timetable keeps a provider up.
func (x *explorer) holds(now *jointState, u *reconcile.UsePort, p *reconcile.ProvidePort) bool {
	i := x.index[u.User]
	v, at := now.locals[i].views[u.Port], slices.Index(x.participants[i].offered[u.Port], p)
	// A member that the user has not been given cannot stand in.
	carriers := v.has & x.participants[i].setOf(u.Port, func(m *reconcile.ProvidePort) bool {
		return m.Provider != p.Provider && u.Is(reconcile.IsMember, m) && x.isUp(now, m)
	})
	return at >= 0 && (v.has|v.gets)&(1<<at) != 0 && (v.grip != sparing || carriers == 0)
}

// fallsOf applies the caps to a port that is to go down.
func (x *explorer) fallsOf(now *jointState, p *reconcile.ProvidePort) (falls []choose.Fall, allowed bool) {
	at := func(m *reconcile.ProvidePort) choose.MemberEpoch {
		return choose.MemberEpoch{Member: m, Epoch: x.epochOf(now.locals[x.index[m.Provider]], m)}
	}
	for _, u := range p.Users {
		if i, inside := x.index[u.User]; !inside || x.participants[i].offered[u.Port] == nil || !u.IsList || u.Group.MaxUnavailable == 0 || u.User.Removed() {
			continue
		}
		f, down, spare := choose.Fall{Use: u, MemberEpoch: at(p), SparedIn: -1}, 0, u.Group.MaxUnavailable-len(u.Group.Lost)
		if user := now.locals[x.index[u.User]]; user.tokens[u.Port] > 0 && user.views[u.Port].grip == sparing {
			f.SparedIn = epochsBefore(user, u.Port)
		}
		for _, m := range u.Members {
			switch old := u.Before(m); {
			case m != p && x.isUp(now, m):
				f.After = append(f.After, at(m))
			case old == nil || old != p && x.isUp(now, old):
			case m.UpAtEnd():
				down++
			case !old.UpAtStart():
				spare--
			}
		}
		if u.HasTurn(p) && p.UpAtStart() && down > max(1, spare) {
			return nil, false
		}
		falls = append(falls, f)
	}
	return falls, true
}

// choose lists each way in which a move can give a port providers, as the port begins an epoch.
func (x *explorer) choose(now *jointState, i int, m jointMove, period concerto.Period) (moves []jointMove) {
	part, port := &x.participants[i], period.Port
	u, old := part.Uses[port], m.to.views[port]
	if !period.Continued && int(old.period) == period.Epoch {
		// Parallel branches share one epoch, so they cannot leave a gap in which its providers change.
		return nil
	}
	wanted := part.setOf(port, func(p *reconcile.ProvidePort) bool { return u.Is(reconcile.IsMember, p) })
	up := part.setOf(port, func(p *reconcile.ProvidePort) bool { return x.isUp(now, p) })
	// A user that ends outside the port has no later chance to read the others.
	var needed uint8
	if !u.ActiveAtEnd() {
		needed = wanted & part.setOf(port, (*reconcile.ProvidePort).UpAtEnd)
	}
	for set := range uint8(1) << len(part.offered[port]) {
		missing := bits.OnesCount8(wanted &^ set)
		next := view{has: set, period: uint8(period.Epoch)}
		fits := set&^wanted == 0 && needed&^set == 0 && (missing == 0 || set != 0 && missing <= u.Group.MaxUnavailable && u.IsList)
		if period.Continued {
			next = view{has: old.has, gets: set, grip: renewing}
			fits = set == wanted || set == old.has || set != 0 && set&^(wanted|old.has) == 0 && u.IsList && u.Group.MaxUnavailable > 0
		}
		if !fits || set&^up != 0 {
			continue
		}
		chosen := m
		chosen.to.views, chosen.meetings, chosen.cost = slices.Clone(m.to.views), slices.Clip(m.meetings), m.cost+missing
		chosen.to.views[port] = next
		for n, p := range part.offered[port] {
			if set&(1<<n) != 0 {
				mine, theirs := epochsBefore(m.to, port)+period.Epoch, x.epochOf(now.locals[x.index[p.Provider]], p)
				chosen.meetings = append(chosen.meetings, choose.Meeting{Link: choose.Link{Use: u, Member: p}, Epoch: mine, ProviderEpoch: theirs})
			}
		}
		moves = append(moves, chosen)
	}
	return moves
}

// chooseAll makes that choice for each of some periods whose port has a timetable.
func (x *explorer) chooseAll(now *jointState, i int, m jointMove, periods []concerto.Period) []jointMove {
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
		views[port].grip, views[port].period = restingGrip(part.Uses[port]), 0
		if v.grip == renewing {
			views[port].has, views[port].gets = v.gets, 0
		}
	}
	return views
}
