package planner

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// makePorts completes an instance whose entry is final.
func (r *reconciler) makePorts(in *instance) {
	in.conditions = r.start.Conditions(in.entry)
	in.uses, in.provides = make([]*usePort, len(in.typ.Ports)), make([]*providePort, len(in.typ.Ports))
	for i, port := range in.typ.Ports {
		switch port.Kind {
		case concerto.Use:
			in.uses[i] = &usePort{id: r.useCount, user: in, port: i, roles: map[*providePort]role{}}
			r.useCount++
		case concerto.Provide:
			in.provides[i] = &providePort{id: r.provideCount, provider: in, port: i}
			r.provideCount++
		case concerto.Claim:
		}
	}
	// Use ports come first, so the slice can end with them.
	in.uses = in.uses[:len(in.typ.Def.Uses)]
}

// attach adds a provider to the list of a use port that has the given role, unless it is there already.
func (r *reconciler) attach(u *usePort, as role, to *[]*providePort, p *providePort) {
	if p == nil || u.is(as, p) {
		return
	}
	if u.roles[p] == 0 {
		p.users = append(p.users, u)
	}
	u.roles[p] |= as
	*to = append(*to, p)
}

// wire joins an instance's use ports to their providers before and after the change.
func (r *reconciler) wire(in *instance) {
	for _, u := range in.uses {
		use, known := in.entry.Uses[u.name()]
		if in.entry.Kind == record.KindOwed {
			// An owed teardown waits for no port. Its scripts see what they saw last.
			u.connected, u.wasConnected = true, true
			continue
		}
		u.connected, u.wasConnected = known, known
		if !in.removed() {
			use = r.wireMembers(u, use)
		}
		for _, ref := range use.Members {
			r.attach(u, isLinked, &u.linked, providePortOf(r.former[ref.Instance], ref.Port))
		}
		for _, read := range use.Read {
			provider := r.former[read.Instance]
			p := providePortOf(provider, read.Port)
			if p == nil || provider.entry.Born != read.Born {
				continue
			}
			if len(in.entry.Undo) > 0 {
				u.undone = append(u.undone, p)
			}
			if u.activeAtStart() {
				r.attach(u, isRelied, &u.relied, p)
				r.attach(u, isLinked, &u.linked, p)
			}
		}
		for _, p := range u.relied {
			p.inUse = true
		}
		if in.removed() {
			for _, p := range u.linked {
				r.attach(u, isMember, &u.members, p)
			}
			// A port whose providers have all vanished is not an empty group.
			u.connected = known && (len(u.members) > 0 || len(use.Members) == 0)
		}
		u.isList, u.group.MaxUnavailable = use.Group, use.MaxUnavailable
		u.unsure = !u.enough((*providePort).surelyUp)
		u.seatProviders()
		if !known && !u.connected {
			continue
		}
		use.Members = r.recordedMembers(u, use.Members)
		if in.entry.Uses == nil {
			in.entry.Uses = map[string]record.Use{}
		}
		in.entry.Uses[u.name()] = use
	}
}

// seatProviders gives a seat to each member of a port, and to each provider that leaves it.
func (u *usePort) seatProviders() {
	g := &u.group
	g.list = u
	for _, m := range u.members {
		s := &seat{group: g, after: m.provider, old: cmp.Or(u.before(m), m.serving()), member: m, newcomer: u.before(m) == nil}
		if s.old != nil {
			s.before = s.old.provider
		}
		g.seats = append(g.seats, s)
	}
	for _, p := range u.relied {
		if !u.hasTurn(p) {
			g.seats = append(g.seats, &seat{group: g, before: p.provider, old: p})
		}
	}
}

// recordedMembers lists the providers that a port is connected to at the start. Those on lost hosts stay in the
// record, or the port would later pass for one that runs without a provider.
func (r *reconciler) recordedMembers(u *usePort, before []concerto.PortRef) []concerto.PortRef {
	var members []concerto.PortRef
	for _, p := range u.linked {
		members = append(members, concerto.PortRef{Instance: p.provider.name, Port: p.ref().Port})
	}
	if len(r.lostHosts) == 0 {
		return members
	}
	if !u.user.removed() {
		before = u.user.want.Connections[u.name()].Members
	}
	for _, ref := range before {
		if provider := r.start.Instances[ref.Instance]; provider != nil && r.isLost(provider.Host) {
			members = append(members, ref)
		}
	}
	if len(members) > len(u.linked) {
		slices.SortFunc(members, concerto.PortRef.Compare)
	}
	return members
}

// wireMembers attaches the providers that the target names, and returns the port's entry with its new settings.
func (r *reconciler) wireMembers(u *usePort, use record.Use) record.Use {
	in := u.user
	connection, connected := in.want.Connections[u.name()]
	u.connected = connected
	use.Group, use.MaxUnavailable = connection.Group, connection.MaxUnavailable
	for _, ref := range connection.Members {
		p := providePortOf(r.current[ref.Instance], ref.Port)
		if p == nil {
			u.group.lost = append(u.group.lost, ref.String())
			continue
		}
		r.attach(u, isMember, &u.members, p)
		// An assumed user has read what its providers are meant to offer, if they are there.
		if in.notes.assumed && !p.provider.added {
			use.Members = append(use.Members, ref)
			if p.upAtStart() {
				use.Read = append(use.Read, r.start.Offer(ref, p.provider.entry))
			}
		}
	}
	u.quiet = u.stranded() || in.drained && !u.activeAtEnd()
	if in.notes.assumed {
		use.Entered = u.activeAtStart()
	}
	return use
}

// rank orders the instances so that providers come before their users, as far as cycles allow.
func (r *reconciler) rank() {
	seen := make([]bool, len(r.instances))
	var visit func(in *instance)
	visit = func(in *instance) {
		if seen[in.id] {
			return
		}
		seen[in.id] = true
		for _, u := range in.uses {
			for _, p := range slices.Concat(u.linked, u.members) {
				visit(p.provider)
			}
		}
		in.rank, r.byRank = len(r.byRank), append(r.byRank, in)
	}
	for _, in := range r.instances {
		visit(in)
	}
}
