package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

func (p *planning) makePorts(s *subject) {
	s.uses, s.offers = make([]*usage, len(s.typ.Ports)), make([]*offer, len(s.typ.Ports))
	for i, port := range s.typ.Ports {
		switch port.Kind {
		case concerto.Use:
			s.uses[i] = &usage{user: s, port: i, roles: map[*offer]role{}}
		case concerto.Provide:
			s.offers[i] = &offer{provider: s, port: i}
		case concerto.Claim:
		}
	}
	// Use ports come first, so the slice can end with them.
	s.uses = s.uses[:len(s.typ.Def.Uses)]
}

func offerOf(s *subject, port string) *offer {
	if s == nil {
		return nil
	}
	if i, ok := s.typ.PortIndex(concerto.Provide, port); ok {
		return s.offers[i]
	}
	return nil
}

func (u *usage) attach(r role, to *[]*offer, o *offer) {
	if o == nil || u.is(r, o) {
		return
	}
	if u.roles[o] == 0 {
		o.users = append(o.users, u)
	}
	u.roles[o] |= r
	*to = append(*to, o)
}

// wire joins a subject's use ports to their providers before and after the change.
func (p *planning) wire(s *subject) {
	for _, u := range s.uses {
		use, known := s.entry.Uses[u.name()]
		u.connected, u.wasConnected = known, known
		if !s.removed() {
			use = p.wireMembers(u, use)
		}
		for _, ref := range use.Members {
			u.attach(isLinked, &u.linked, offerOf(p.former[ref.Instance], ref.Port))
		}
		for _, read := range use.Read {
			if provider := p.former[read.Instance]; provider != nil && provider.entry.Born == read.Born && u.activeAtStart() {
				o := offerOf(provider, read.Port)
				u.attach(isRelied, &u.relied, o)
				u.attach(isLinked, &u.linked, o)
			}
		}
		for _, o := range u.relied {
			o.inUse = true
		}
		if s.removed() {
			for _, o := range u.linked {
				u.attach(isMember, &u.members, o)
			}
			// A port whose providers have all vanished is not an empty group.
			u.connected = known && (len(u.members) > 0 || len(use.Members) == 0)
		}
		u.group, u.maxUnavailable = use.Group, use.MaxUnavailable
		if !known && !u.connected {
			continue
		}
		use.Members = nil
		for _, o := range u.linked {
			use.Members = append(use.Members, concerto.PortRef{Instance: o.provider.instance, Port: o.ref().Port})
		}
		if s.entry.Uses == nil {
			s.entry.Uses = map[string]record.Use{}
		}
		s.entry.Uses[u.name()] = use
	}
}

func (p *planning) wireMembers(u *usage, use record.Use) record.Use {
	s := u.user
	connection, connected := s.want.Connections[u.name()]
	u.connected = connected
	use.Group, use.MaxUnavailable = connection.Group, connection.MaxUnavailable
	for _, ref := range connection.Members {
		o := offerOf(p.current[ref.Instance], ref.Port)
		u.attach(isMember, &u.members, o)
		// An assumed user has read what its providers are meant to offer, if they are there.
		if s.assumed && !o.provider.added {
			use.Members = append(use.Members, ref)
			if o.upAtStart() {
				use.Read = append(use.Read, p.start.Offer(ref, o.provider.entry))
			}
		}
	}
	if s.assumed {
		use.Entered = u.activeAtStart()
	}
	return use
}

// checkGoal finds what is wrong with the target whichever way leads there.
func (p *planning) checkGoal() {
	for _, s := range p.subjects {
		for _, u := range s.uses {
			if u.activeAtEnd() {
				p.checkProvided(u)
			}
		}
	}
	p.checkClaims()
}

func (p *planning) checkProvided(u *usage) {
	s := u.user
	path := []string{"instances", s.instance, "connections", u.name()}
	if !u.connected {
		p.refuse("A use port is not connected", fmt.Sprintf(
			"%s ends at %s, where it uses its port %s, but `connections` has no entry for that port. Connect it, or write `%s = []` to run without a provider.",
			s.instance, list(s.goal.Places()), u.name(), u.name()), path[:2]...)
		return
	}
	if u.enough((*offer).upAtEnd) {
		return
	}
	var down []string
	for _, o := range u.members {
		if !o.upAtEnd() {
			down = append(down, fmt.Sprintf("%s ends at %s, but %s is up only at %s",
				o.provider.instance, list(o.provider.goal.Places()), o, list(o.provider.typ.Def.Provides[o.ref().Port].During)))
		}
	}
	p.refuse("A provider will not be up", fmt.Sprintf(
		"%s ends at %s, where it needs its port %s. %s. Change the `behaviors` of either side, or the connection.",
		s.instance, list(s.goal.Places()), u.name(), list(down)), path...)
}

// rank orders the subjects so that providers come before their users, as far as cycles allow.
func (p *planning) rank() {
	type visit struct {
		s    *subject
		todo []*offer
	}
	seen := make([]bool, len(p.subjects))
	next := 0
	var stack []visit
	push := func(s *subject) {
		if seen[s.id] {
			return
		}
		seen[s.id] = true
		v := visit{s: s}
		for _, u := range s.uses {
			v.todo = append(append(v.todo, u.linked...), u.members...)
		}
		stack = append(stack, v)
	}
	for _, root := range p.subjects {
		for push(root); len(stack) > 0; {
			top := &stack[len(stack)-1]
			if len(top.todo) == 0 {
				top.s.rank, next, stack = next, next+1, stack[:len(stack)-1]
				continue
			}
			provider := top.todo[0].provider
			top.todo = top.todo[1:]
			push(provider)
		}
	}
}

func (p *planning) world() *concerto.World {
	w := &concerto.World{
		Types: p.target.Types, Newcomers: map[string]concerto.Node{}, Nodes: make([]concerto.Node, 0, len(p.former)),
		HostCaps: map[string]int{}, MaxParallel: p.start.MaxParallel,
	}
	for _, key := range slices.Sorted(maps.Keys(p.start.Machines)) {
		w.HostCaps[key] = p.start.Machines[key].MaxParallel
	}
	for _, s := range p.subjects {
		n := concerto.Node{Name: s.name, Host: s.entry.Host, State: s.start, Claims: p.claimNames(s)}
		for _, u := range s.uses {
			if u.maxUnavailable != 1 && u.group {
				if n.MaxUnavailable == nil {
					n.MaxUnavailable = map[string]int{}
				}
				n.MaxUnavailable[u.name()] = u.maxUnavailable
			}
			if s.added || !u.connected && len(u.linked) == 0 {
				continue
			}
			if n.Connections == nil {
				n.Connections = make(map[string][]concerto.PortRef, len(s.uses))
			}
			refs := make([]concerto.PortRef, len(u.linked))
			for i, o := range u.linked {
				refs[i] = o.ref()
			}
			n.Connections[u.name()] = refs
		}
		if s.added {
			w.Newcomers[s.name] = n
		} else {
			w.Nodes, p.engineOrder = append(w.Nodes, n), append(p.engineOrder, s)
		}
	}
	for _, s := range p.subjects {
		if s.added {
			p.engineOrder = append(p.engineOrder, s)
		}
	}
	return w
}
