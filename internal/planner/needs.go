package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// findDuties lists what a subject's way must do, given the ways of the others so far.
func (s *subject) findDuties() []duty {
	duties := slices.Clone(s.own)
	for _, u := range s.uses {
		duties = u.appendDuties(duties)
	}
	for _, o := range s.offers {
		if o == nil {
			continue
		}
		if o.inUse && !s.removed() {
			duties = append(duties, duty{kind: ratherNotRelease, port: o.port})
		}
		if !o.surelyUp() && slices.ContainsFunc(o.users, func(u *usage) bool { return u.awaits(o) }) {
			duties = append(duties, duty{kind: enter, port: o.port, imposed: true})
		}
	}
	return append(append(duties, s.wishes...), s.bans...)
}

// awaits reports whether the user's way enters the port, and can only if this provider comes up on purpose.
func (u *usage) awaits(o *offer) bool {
	return u.is(isMember, o) && u.unsure && len(u.user.way.trace(u.port).turns) > 0
}

func (u *usage) appendDuties(duties []duty) []duty {
	s := u.user
	add := func(kind dutyKind, d duty) {
		d.kind, d.port = kind, u.port
		duties = append(duties, d)
	}
	u.unsure = !u.enough((*offer).surelyUp)
	switch {
	case !u.connected, !u.enough(func(o *offer) bool { return !o.provider.forgotten }):
		add(neverEnter, duty{})
	case u.unsure:
		add(ratherNotEnter, duty{})
	}
	u.rota, u.leaving = u.makeRota(), false
	if s.removed() || s.added {
		return duties
	}
	if u.activeAtStart() && u.activeAtEnd() && u.cannotStay() {
		u.leaving = true
		add(release, duty{imposed: true})
	}
	u.news = u.findNews()
	switch {
	case u.drains():
		add(renewLater, duty{})
	case u.hasToFollow():
		add(renew, duty{optional: u.news == maybeData})
	}
	return duties
}

// hasToFollow reports whether there is news that cannot wait for the user's next start.
func (u *usage) hasToFollow() bool {
	return u.news != noNews && !u.passive() && (u.activeAtEnd() || !u.user.stoppedOutside(u.port))
}

// cannotStay reports whether the providers' ways leave the user with too little.
func (u *usage) cannotStay() bool {
	if !slices.ContainsFunc(u.relied, (*offer).closes) {
		return false
	}
	return u.mustLeave || len(u.forced) > 0 || !u.rota.bridged
}

// drains reports whether the user takes members out of its variables before they go down.
func (u *usage) drains() bool {
	return u.canDrain() && (u.rota.inView > 0 || u.lateArrivals && u.losesMember())
}

func (u *usage) canDrain() bool {
	return u.renewable() && !u.leaving && u.activeAtStart() && u.activeAtEnd()
}

// losesMember reports whether a provider goes down while others carry the user, so
// that a renewal of its own can let it go before the new members are there.
func (u *usage) losesMember() bool {
	stays := func(o *offer) bool { return u.is(isMember, o) && o.upAtStart() && !o.closes() }
	return slices.ContainsFunc(u.relied, (*offer).closes) && slices.ContainsFunc(u.relied, stays)
}

// news is how what a user has read differs from what it will be offered.
type news uint8

const (
	noNews news = iota
	maybeData
	newData
	newProviders
)

func (u *usage) findNews() news {
	s := u.user
	use := s.entry.Uses[u.name()]
	reads := s.typ.Ports[u.port].Reads
	active := u.activeAtStart() && u.activeAtEnd()
	switch {
	case !use.Entered && active:
		return newProviders
	case !use.Entered, !active && !reads:
		return noNews
	}
	found, seen := noNews, 0
	if use.Dirty {
		found = newData
	}
	read := make(map[concerto.PortRef]int, len(use.Read))
	for i, b := range use.Read {
		read[b.PortRef] = i
	}
	for _, o := range u.members {
		i, known := read[o.final.PortRef]
		known = known && use.Read[i].Born == o.final.Born
		switch {
		case !known && o.upAtEnd(), known && active && !o.upAtEnd():
			return newProviders
		case !known:
			continue
		case reads && o.stale(use.Read[i]):
			found = newData
		case reads && o.volatile:
			found = max(found, maybeData)
		}
		seen++
	}
	if seen < len(use.Read) {
		return newProviders
	}
	return found
}
