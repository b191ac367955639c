package reconcile

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// makePorts completes an instance whose entry is final.
func (r *reconciler) makePorts(in *Instance) {
	in.Conditions = r.Start.Conditions(in.Entry)
	for range in.Type.Def.Uses {
		u := &UsePort{ID: len(r.Uses), User: in, Port: len(in.Uses), relations: map[*ProvidePort]Relation{}}
		in.Uses, r.Uses = append(in.Uses, u), append(r.Uses, u)
	}
	for range in.Type.Def.Provides {
		in.Provides = append(in.Provides, &ProvidePort{ID: r.ProvideCount, Provider: in, Port: len(in.Uses) + len(in.Provides)})
		r.ProvideCount++
	}
}

// attach adds a provider to the list of a use port that has the given relation, unless it is there already.
func (r *reconciler) attach(u *UsePort, as Relation, to *[]*ProvidePort, p *ProvidePort) {
	if p == nil || u.Is(as, p) {
		return
	}
	if u.relations[p] == 0 {
		p.Users = append(p.Users, u)
	}
	u.relations[p] |= as
	*to = append(*to, p)
}

// wire joins an instance's use ports to their providers before and after the change.
func (r *reconciler) wire(in *Instance) {
	for _, u := range in.Uses {
		use, known := in.Entry.Uses[u.Name()]
		if in.Entry.Kind == record.KindOwed {
			// An owed teardown waits for no port. Its scripts see what they saw last.
			u.Connected, u.WasConnected = true, true
			continue
		}
		u.Connected, u.WasConnected = known, known
		if !in.Removed() {
			use = r.wireMembers(u, use)
		}
		for _, ref := range use.Members {
			r.attach(u, IsLinked, &u.Linked, providePortOf(r.former[ref.Instance], ref.Port))
		}
		for _, read := range use.Read {
			provider := r.former[read.Instance]
			p := providePortOf(provider, read.Port)
			if p == nil || provider.Entry.Born != read.Born {
				u.readsLost = u.ActiveAtStart()
				continue
			}
			if len(in.Entry.Undo) > 0 {
				u.Undone = append(u.Undone, p)
			}
			if u.ActiveAtStart() {
				r.attach(u, IsRelied, &u.Relied, p)
				r.attach(u, IsLinked, &u.Linked, p)
			}
		}
		for _, p := range u.Relied {
			p.InUse = true
		}
		if in.Removed() {
			for _, p := range u.Linked {
				r.attach(u, IsMember, &u.Members, p)
			}
			// A port whose providers have all vanished is not an empty group.
			u.Connected = known && (len(u.Members) > 0 || len(use.Members) == 0)
		}
		u.IsList, u.Group.MaxUnavailable = use.Group, use.MaxUnavailable
		u.Unsure = !u.Enough((*ProvidePort).SurelyUp)
		u.seatProviders()
		if !known && !u.Connected {
			continue
		}
		use.Members = r.recordedMembers(u, use.Members)
		if in.Entry.Uses == nil {
			in.Entry.Uses = map[string]record.Use{}
		}
		in.Entry.Uses[u.Name()] = use
	}
}

// seatProviders gives a seat to each member of a port, and to each provider that leaves it.
func (u *UsePort) seatProviders() {
	g := &u.Group
	g.List = u
	for _, m := range u.Members {
		s := &Seat{Group: g, After: m.Provider, Old: cmp.Or(u.Before(m), m.serving()), Member: m, Newcomer: u.Before(m) == nil}
		if s.Old != nil {
			s.Before = s.Old.Provider
		}
		g.Seats = append(g.Seats, s)
	}
	for _, p := range u.Relied {
		if !u.HasTurn(p) {
			g.Seats = append(g.Seats, &Seat{Group: g, Before: p.Provider, Old: p})
		}
	}
}

// recordedMembers lists the providers that a port is connected to at the start. Those on lost hosts stay in the
// record, or the port would later pass for one that runs without a provider.
func (r *reconciler) recordedMembers(u *UsePort, before []concerto.PortRef) []concerto.PortRef {
	var members []concerto.PortRef
	for _, p := range u.Linked {
		members = append(members, concerto.PortRef{Instance: p.Provider.Name, Port: p.Ref().Port})
	}
	if len(r.lostHosts) == 0 {
		return members
	}
	if !u.User.Removed() {
		before = u.User.Want.Connections[u.Name()].Members
	}
	for _, ref := range before {
		if provider := r.Start.Instances[ref.Instance]; provider != nil && r.isLost(provider.Host) {
			members = append(members, ref)
		}
	}
	if len(members) > len(u.Linked) {
		slices.SortFunc(members, concerto.PortRef.Compare)
	}
	return members
}

// wireMembers attaches the providers that the target names, and returns the port's entry with its new settings.
func (r *reconciler) wireMembers(u *UsePort, use record.Use) record.Use {
	in := u.User
	connection, connected := in.Want.Connections[u.Name()]
	u.Connected = connected
	use.Group, use.MaxUnavailable = connection.Group, connection.MaxUnavailable
	for _, ref := range connection.Members {
		p := providePortOf(r.current[ref.Instance], ref.Port)
		if p == nil {
			u.Group.Lost = append(u.Group.Lost, ref.String())
			continue
		}
		r.attach(u, IsMember, &u.Members, p)
		// An assumed user has read what its providers are meant to offer, if they are there.
		if in.Notes.Assumed && !p.Provider.Added {
			use.Members = append(use.Members, ref)
			if p.UpAtStart() {
				use.Read = append(use.Read, r.Start.Offer(ref, p.Provider.Entry))
			}
		}
	}
	u.Quiet = u.Stranded() || in.Drained && !u.ActiveAtEnd()
	if in.Notes.Assumed {
		use.Entered = u.ActiveAtStart()
	}
	return use
}

// rank orders the instances so that providers come before their users, as far as cycles allow.
func (r *reconciler) rank() {
	seen := make([]bool, len(r.Instances))
	var visit func(in *Instance)
	visit = func(in *Instance) {
		if seen[in.ID] {
			return
		}
		seen[in.ID] = true
		for _, u := range in.Uses {
			for _, p := range slices.Concat(u.Linked, u.Members) {
				visit(p.Provider)
			}
		}
		in.rank, r.ByRank = len(r.ByRank), append(r.ByRank, in)
	}
	for _, in := range r.Instances {
		visit(in)
	}
}
