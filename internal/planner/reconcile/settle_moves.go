package reconcile

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// chooseMoves decides who moves. Each instance that returns may let its users follow, so those are looked at again.
func (st *settler) chooseMoves() {
	users, queued := st.usersByProvider(), map[string]bool{}
	for todo := slices.Clone(st.names); len(todo) > 0; todo = todo[1:] {
		name := todo[0]
		in := st.candidates[name]
		queued[name] = false
		if in == nil {
			continue
		}
		m := st.findMove(in, true)
		if m == nil {
			// It is better back with the group that it had than left down.
			m = st.findMove(in, false)
		}
		if m == nil {
			continue
		}
		news := st.moves[name] == nil && in.Start != in.Goal
		st.moves[name] = m
		if !news {
			continue
		}
		for _, user := range users[name] {
			if !queued[user] {
				queued[user], todo = true, append(todo, user)
			}
		}
	}
}

// usersByProvider lists the candidates that use an instance, or are to.
func (st *settler) usersByProvider() map[string][]string {
	users := map[string][]string{}
	for _, name := range st.names {
		if in := st.candidates[name]; in != nil {
			for port := range in.Type.Def.Uses {
				wanted, previous := st.providers(in, port)
				for _, ref := range slices.Concat(wanted, previous) {
					users[ref.Instance] = append(users[ref.Instance], name)
				}
			}
		}
	}
	return users
}

// providers lists those that the target gives a port, and those that its user has read and that are still there.
func (st *settler) providers(in *Instance, port string) (wanted, previous []concerto.PortRef) {
	for _, read := range in.Entry.Uses[port].Read {
		if provider := st.Start.Instances[read.Instance]; provider != nil && provider.Born == read.Born {
			previous = append(previous, read.PortRef)
		}
	}
	want, _ := st.wanted(in.Name)
	return slices.DeleteFunc(slices.Clone(want.Connections[port].Members),
		func(ref concerto.PortRef) bool {
			provider := st.Start.Instances[ref.Instance]
			return provider != nil && st.Start.IsLost(provider)
		}), previous
}

// serving is Record.Serving, except that a check which needs its users does not keep them out.
func (st *settler) serving(e *record.Instance) *concerto.State {
	state, err := e.State(st.Start.TypeOf(e))
	if err == nil && st.Start.Conditions(e)&^record.Degraded == record.OwesCheck && state.CheckNeedsUsers() {
		return state
	}
	return st.Start.Serving(e)
}

// isUp reports whether a port serves, or will when its instance has returned.
func (st *settler) isUp(ref concerto.PortRef) bool {
	e := st.Start.Instances[ref.Instance]
	if e == nil {
		return false
	}
	state := st.serving(e)
	if st.moves[ref.Instance] != nil {
		state = st.candidates[ref.Instance].Goal
	}
	port, known := st.Start.TypeOf(e).PortIndex(concerto.Provide, ref.Port)
	if in := st.candidates[ref.Instance]; known && in != nil && !in.Goal.Active[port] {
		// It is up only in passing.
		return false
	}
	return known && state != nil && state.Active[port]
}

// findMove returns nil if an instance has nothing to do, or no harmless way to do it.
// With regroup, it also takes up the members that serve now in the ports that it is in.
func (st *settler) findMove(in *Instance, regroup bool) *comeback {
	m := st.restrict(in, regroup)
	var demands []search.Requirement
	for port, def := range in.Type.Ports {
		if def.Kind == concerto.Use && m.renews[def.Name] {
			demands = append(demands, search.Requirement{Kind: search.Renew, Port: port})
		}
		if in.Start.Active[port] && in.Goal.Active[port] && (def.Kind == concerto.Provide || def.Kind == concerto.Use && in.Resume == nil) {
			m.bans = append(m.bans, search.Requirement{Kind: search.NeverRelease, Port: port})
		}
	}
	if in.Start == in.Goal && len(demands) == 0 {
		return nil
	}
	w := st.finder.Find(in.Query(slices.Concat(demands, m.bans), false)).Way
	if w == nil {
		return nil
	}
	for name, p := range in.Entry.Params {
		// The file of the value in effect is no longer at hand.
		if p.Next != nil && w.Applies(name) {
			return nil
		}
	}
	for key := range in.ClaimsAt(in.Goal, NextName) {
		st.taken[key] = append(st.taken[key], in.Name)
	}
	return m
}

// restrict chooses an instance's providers, and bans what would harm those that do not move.
func (st *settler) restrict(in *Instance, regroup bool) *comeback {
	m := &comeback{connections: map[string]concerto.Connection{}, renews: map[string]bool{}, bans: slices.Clone(RevertBans)}
	for port, def := range in.Type.Ports {
		switch def.Kind {
		case concerto.Use:
			st.connect(m, in, port, regroup)
		case concerto.Claim:
			key := in.ClaimKey(def.Name, in.Claims[def.Name].Next)
			orphaned := slices.ContainsFunc(st.Start.Orphans, func(o record.Orphan) bool { return o.Claim == key.Name })
			if orphaned || slices.ContainsFunc(st.taken[key], func(holder string) bool { return holder != in.Name && !st.givesUp(holder, key) }) {
				m.bans = append(m.bans, search.Requirement{Kind: search.NeverRenew, Port: port})
			}
		case concerto.Provide:
			if in.Start.Active[port] && st.inUse[concerto.PortRef{Instance: in.Name, Port: def.Name}] {
				m.bans = append(m.bans, search.Requirement{Kind: search.NeverRelease, Port: port})
			}
		}
	}
	return m
}

// givesUp reports whether the holder of a claim moves, and ends without it.
func (st *settler) givesUp(holder string, claim ClaimKey) bool {
	if st.moves[holder] == nil {
		return false
	}
	in := st.candidates[holder]
	for key := range in.ClaimsAt(in.Goal, NextName) {
		if key == claim {
			return false
		}
	}
	return true
}

// connect chooses the providers of one use port.
func (st *settler) connect(m *comeback, in *Instance, port int, regroup bool) {
	name := in.Type.Ports[port].Name
	use := in.Entry.Uses[name]
	wanted, previous := st.providers(in, name)
	had := make(map[concerto.PortRef]bool, len(previous))
	for _, ref := range previous {
		had[ref] = true
	}
	up := func(refs []concerto.PortRef) []concerto.PortRef {
		return slices.DeleteFunc(slices.Clone(refs), func(ref concerto.PortRef) bool {
			// A member on a silent host is not put back into a group.
			e := st.Start.Instances[ref.Instance]
			return !st.isUp(ref) || len(refs) > 1 && !had[ref] && (st.Silent[e.Host] || e.Unreachable)
		})
	}
	enough := func(all []concerto.PortRef) bool {
		count := len(up(all))
		return count > 0 && len(all)-count <= use.MaxUnavailable
	}
	connection := concerto.Connection{Members: previous, Group: use.Group, MaxUnavailable: use.MaxUnavailable}
	want, _ := st.wanted(in.Name)
	configured, connected := want.Connections[name]
	_, reconnects := in.Entry.PreviousConnections[name]
	switch {
	case st.goesBack[in.Name] && (reconnects || !use.Group):
		connection.Members, m.renews[name] = wanted, true
		switch {
		case len(wanted) == 0 && use.Group:
		case enough(wanted), in.Start.Active[port] && len(up(wanted)) > 0:
			connection.Members = up(wanted)
		case reconnects && in.Goal.Active[port]:
			m.stranded = name
		default:
			m.bans, m.renews[name] = append(m.bans, search.Requirement{Kind: search.NeverEnter, Port: port}), false
		}
	case in.Start.Active[port] && (in.Resume == nil || in.Resume.To.Active[port]):
		serving := slices.Concat(up(wanted), up(previous))
		slices.SortFunc(serving, concerto.PortRef.Compare)
		serving = slices.Compact(serving)
		if len(serving) == 0 && len(configured.Members) > 0 {
			m.bans = append(m.bans, search.Requirement{Kind: search.NeverRenew, Port: port})
		}
		if regroup && use.Group && in.Type.Ports[port].Renewable && len(serving) > 0 &&
			(use.Dirty || !slices.Equal(serving, previous)) {
			connection.Members, m.renews[name] = serving, true
		}
	case enough(wanted), connected && len(configured.Members) == 0:
		connection.Members = up(wanted)
	case enough(previous):
		connection.Members = up(previous)
	default:
		m.bans = append(m.bans, search.Requirement{Kind: search.NeverEnter, Port: port})
	}
	m.connections[name] = connection
}
