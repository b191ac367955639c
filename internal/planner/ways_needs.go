package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// usePlan is what the ways of its providers mean for a use port.
type usePlan struct {
	*usePort
	// roll is the order in which the members go down. It is empty if the user is removed.
	roll listRoll
	// change is how what the user has read differs from what it will be offered.
	change portChange
	// leaving is set when the user has to leave the port for a while, although it starts and ends inside it.
	leaving bool
	// acrossHandOver is set when it leaves because its new provider needs a claim that its old one holds.
	acrossHandOver bool
	// onlyForProvider is set when it is leaving, and would not leave the port for any reason of its own.
	onlyForProvider bool
	// drains is set when the user stays, and takes members out of its variables before they go down. It excludes
	// leaving.
	drains bool
	// lateArrivals is set when new members are taken up only after the group has rolled.
	lateArrivals bool
	// timetable is set where the exact search has decided all that.
	timetable *timetable
}

// portChange says how much changes behind a use port. A larger value is a larger change.
type portChange uint8

const (
	noChange portChange = iota
	maybeData
	newData
	newProviders
)

// planUse works out what the providers' ways so far mean for a use port.
func (w *ways) planUse(port *usePort, decided *wayDecisions) usePlan {
	u := usePlan{usePort: port, lateArrivals: decided.lateArrivals[port], timetable: decided.timetables[port]}
	if u.user.removed() {
		return u
	}
	u.roll = w.planList(port, decided)
	if u.user.added {
		return u
	}
	interrupted := u.activeAtStart() && u.activeAtEnd() && slices.ContainsFunc(u.relied, w.closes)
	if u.timetable != nil {
		u.leaving, u.change = interrupted && decided.pinned[u.user].trace(u.port).released >= 0, w.findChange(port)
		return u
	}
	if interrupted {
		u.acrossHandOver = !u.roll.steady && w.handsOver(port)
		if u.acrossHandOver {
			u.roll = listRoll{}
		}
		u.leaving = decided.mustLeave[port] || len(decided.untimedIn(&u.group)) > 0 || !u.roll.bridged
	}
	u.leaving = u.leaving || port.rewired()
	u.roll.drainsSick = u.roll.drainsSick && !decided.mustLeave[port]
	u.change = w.findChange(port)
	u.drains = u.canDrain() && (u.roll.inView > 0 || u.roll.drainsSick || u.lateArrivals && w.losesMember(port))
	if u.drains {
		u.roll.batches = u.roll.drainBatches()
	}
	return u
}

// handsOver reports whether a provider that goes down holds a claim which a member needs to come up.
func (w *ways) handsOver(u *usePort) bool {
	held := map[claimKey]*instance{}
	for _, p := range u.relied {
		if w.closes(p) {
			for key := range p.provider.claimsAt(p.provider.start, heldName) {
				held[key] = p.provider
			}
		}
	}
	return len(held) > 0 && slices.ContainsFunc(u.members, func(m *providePort) bool {
		if m.upAtStart() || !m.upAtEnd() {
			return false
		}
		for key := range m.provider.claimsAt(m.provider.goal, nextName) {
			// A successor gets the claim within its own turn.
			if holder := held[key]; holder != nil && holder != m.provider && holder != m.provider.predecessor {
				return true
			}
		}
		return false
	})
}

// hasToFollow reports whether there is a change that cannot wait for the user's next start.
func (u *usePlan) hasToFollow() bool {
	return u.change != noChange && !u.passive() && (u.activeAtEnd() || !u.user.stoppedOutside(u.port))
}

func (u *usePlan) canDrain() bool {
	return u.renewable() && !u.leaving && u.activeAtStart() && u.activeAtEnd()
}

// rolls reports whether the user stays in the port, without draining, while the members take their turns.
func (u *usePlan) rolls() bool {
	return u.activeAtStart() && u.activeAtEnd() && !u.leaving && !u.renewable() && u.roll.bridged
}

// losesMember reports whether a provider goes down while others carry the user. The user can then let it go with a
// renewal of its own, before the new members are there.
func (w *ways) losesMember(u *usePort) bool {
	stays := func(p *providePort) bool { return u.is(isMember, p) && p.upAtStart() && !w.closes(p) }
	return slices.ContainsFunc(u.relied, w.closes) && slices.ContainsFunc(u.relied, stays)
}

// passesOver reports whether a user does not take up a member that is sick or silent, because others carry it.
func (w *ways) passesOver(u *usePort, p *providePort) bool {
	trusted := func(m *providePort) bool { return m.upAtEnd() && !m.provider.doubted() }
	return p.provider.doubted() && u.activeAtStart() && u.activeAtEnd() && !u.is(isRelied, p) && p.upAtStart() &&
		!w.closes(p) && slices.ContainsFunc(u.members, trusted)
}

func (w *ways) findChange(u *usePort) portChange {
	in := u.user
	use := in.entry.Uses[u.name()]
	reads := in.typ.Ports[u.port].Reads
	active := u.activeAtStart() && u.activeAtEnd()
	switch {
	case u.quiet:
		return noChange
	case !use.Entered && active:
		return newProviders
	case !use.Entered, !active && !reads:
		return noChange
	}
	found, seen := noChange, 0
	if use.Dirty {
		found = newData
	}
	read := make(map[concerto.PortRef]int, len(use.Read))
	for i, b := range use.Read {
		read[b.PortRef] = i
	}
	for _, p := range u.members {
		i, known := read[w.dataOf(p).final.PortRef]
		known = known && use.Read[i].Born == w.dataOf(p).final.Born
		switch {
		case w.passesOver(u, p):
			continue
		case !known && p.upAtEnd(), known && active && !p.upAtEnd():
			return newProviders
		case !known:
			continue
		case reads && w.dataOf(p).stale(use.Read[i]):
			found = newData
		case reads && w.dataOf(p).volatile:
			found = max(found, maybeData)
		}
		seen++
	}
	if seen < len(use.Read) {
		return newProviders
	}
	return found
}

// requirementsOf lists what an instance's way must do, given the ways of the others so far. uses holds the plans of
// its use ports.
func (w *ways) requirementsOf(in *instance, uses []usePlan, decided *wayDecisions) []requirement {
	requirements := slices.Clone(in.own)
	for i := range uses {
		requirements = uses[i].appendRequirements(requirements)
	}
	for _, p := range in.provides {
		if p == nil {
			continue
		}
		if p.inUse && !in.removed() {
			requirements = append(requirements, requirement{kind: ratherNotRelease, port: p.port})
		}
		if !p.surelyUp() && slices.ContainsFunc(p.users, func(u *usePort) bool { return w.awaits(u, p) && decided.timetables[u] == nil }) {
			requirements = append(requirements, requirement{kind: enter, port: p.port, imposed: true})
		}
	}
	requirements = w.appendStepAside(requirements, in)
	return append(requirements, decided.asked[in]...)
}

// awaits reports whether a user's way enters its port, and can do so only if this provider comes up just for it.
func (w *ways) awaits(u *usePort, p *providePort) bool {
	return u.is(isMember, p) && u.unsure && len(w.of(u.user).trace(u.port).epochs) > 0
}

// appendRequirements adds what a use port asks of its user's way.
func (u *usePlan) appendRequirements(requirements []requirement) []requirement {
	add := func(req requirement) {
		req.port = u.port
		requirements = append(requirements, req)
	}
	switch {
	case !u.connected, u.stranded(), !u.enough(func(p *providePort) bool { return !p.provider.forgotten }):
		add(requirement{kind: neverEnter})
	case u.unsure:
		add(requirement{kind: ratherNotEnter})
	}
	if u.leaving {
		add(requirement{kind: release, imposed: true})
	}
	switch {
	case u.drains:
		onlySick := u.roll.inView == 0 && u.roll.drainsSick && !u.hasToFollow()
		add(requirement{kind: renewLater, optional: onlySick, newProviders: u.change == newProviders})
	case u.hasToFollow():
		add(requirement{kind: renew, optional: u.change == maybeData, newProviders: u.change == newProviders})
	}
	return requirements
}
