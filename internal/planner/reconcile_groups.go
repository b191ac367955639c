package planner

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// regrouping works out who belongs to which group, once it is known what becomes of each instance.
type regrouping struct {
	*reconciler
	// was holds the membership that each name had in the prior record, with its group under the name that it has now.
	was map[string]record.Membership
	// formerNames holds the name that a group of the target has in the prior record, if it is there.
	formerNames map[string]string
	// owed holds the names whose teardown is owed.
	owed map[string]bool
}

// reconcileGroups puts the groups of the target into the start record, and gives each member its seat.
func (r *reconciler) reconcileGroups() {
	if len(r.target.Groups)+len(r.prior.Groups) == 0 {
		return
	}
	rg := regrouping{reconciler: r, was: map[string]record.Membership{}, formerNames: map[string]string{}, owed: map[string]bool{}}
	for key, e := range r.start.Instances {
		rg.owed[record.InstanceName(key)] = rg.owed[record.InstanceName(key)] || e.Kind == record.KindOwed
	}
	rg.followRenames()
	r.start.Groups = make(map[string]record.Group, len(r.target.Groups))
	for name := range r.target.Instances {
		rg.entryAtEnd(name).Membership = record.Membership{}
	}
	for _, name := range slices.Sorted(maps.Keys(r.target.Groups)) {
		rg.reconcileGroup(name)
	}
}

// priorEntry finds an instance in the prior record by the name that it has now.
func (a *assembly) priorEntry(name string) *record.Instance {
	return cmp.Or(a.prior.Instances[name], a.prior.Instances[a.renamedFrom[name]])
}

// entryAtEnd is the entry of an instance of the target. One on a lost host is in the start record only.
func (rg regrouping) entryAtEnd(name string) *record.Instance {
	if in := rg.current[name]; in != nil {
		return in.entry
	}
	return rg.start.Instances[name]
}

// followRenames takes a new group for one that has gone, if it has one of its members.
func (rg regrouping) followRenames() {
	newNames := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(rg.target.Groups)) {
		if _, known := rg.prior.Groups[name]; known {
			rg.formerNames[name], newNames[name] = name, name
			continue
		}
		for _, member := range rg.target.Groups[name].Members {
			e := rg.priorEntry(member)
			if e == nil || e.Group == "" || newNames[e.Group] != "" {
				continue
			}
			if _, stays := rg.target.Groups[e.Group]; !stays {
				rg.formerNames[name], newNames[e.Group] = e.Group, name
				break
			}
		}
	}
	renamedTo := make(map[string]string, len(rg.renamedFrom))
	for name, old := range rg.renamedFrom {
		renamedTo[old] = name
	}
	for name, e := range rg.prior.Instances {
		if m := e.Membership; newNames[m.Group] != "" && e.Kind != record.KindOwed {
			m.Group = newNames[m.Group]
			rg.was[cmp.Or(renamedTo[name], name)] = m
		}
	}
}

func (rg regrouping) reconcileGroup(name string) {
	want, old := rg.target.Groups[name], rg.prior.Groups[rg.formerNames[name]]
	g := &group{Group: want, id: len(rg.groups), name: name, evictions: slices.Clone(old.Evictions)}
	rg.groups = append(rg.groups, g)
	listed := make(map[string]bool, len(want.Members))
	for _, member := range want.Members {
		listed[member] = true
	}
	founds := len(old.Members) == 0 && !slices.ContainsFunc(want.Members, rg.deployedBefore)
	// While no founder has been up, one that moves is a founder still.
	unfounded := !slices.ContainsFunc(old.Members, func(member string) bool { return rg.was[member].Joined && !rg.was[member].Founder })
	roster := withLeavers(want.Members, old.Members, func(member string) bool { return !listed[member] && rg.was[member].Group == name })
	stored := record.Group{Group: want}
	stored.Members = nil
	for _, member := range roster {
		s := &seat{group: g}
		if rg.was[member].Group == name {
			rg.vacate(s, member, listed[member], old.Last == want.Last)
		}
		if listed[member] {
			rg.admit(s, member, founds || unfounded && rg.was[member].Group == name && rg.was[member].Founder)
		}
		if s.before != nil || s.after != nil {
			g.seats = append(g.seats, s)
		}
		if listed[member] || s.before != nil && s.before.removed() {
			stored.Members = append(stored.Members, member)
		}
	}
	slices.Sort(g.evictions)
	if want.Evict == "" {
		g.evictions = nil
	}
	g.evictions = slices.Compact(g.evictions)
	stored.Evictions = g.evictions
	rg.start.Groups[name] = stored
	g.pairSeats()
	rg.seatInOrder(g)
}

// withLeavers returns the new list of members, with each leaver after the member that it followed in the old one.
func withLeavers(members, old []string, leaves func(string) bool) []string {
	stays, followers, ahead := map[string]bool{}, map[string][]string{}, ""
	for _, member := range members {
		stays[member] = true
	}
	for _, member := range old {
		if stays[member] {
			ahead = member
		} else if leaves(member) {
			followers[ahead] = append(followers[ahead], member)
		}
	}
	roster := followers[""]
	for _, member := range members {
		roster = append(append(roster, member), followers[member]...)
	}
	return roster
}

func (rg regrouping) deployedBefore(name string) bool {
	e, in := rg.priorEntry(name), rg.current[name]
	return e != nil && !e.Untouched() || rg.owed[name] || rg.entryAtEnd(name).Assumed != "" || in != nil && in.notes.assumed
}

// vacate deals with an instance that was a member. If it goes without its teardown, the others have to evict it.
func (rg regrouping) vacate(s *seat, name string, listed, sameLast bool) {
	g, was, in, prior := s.group, rg.was[name], rg.former[name], rg.priorEntry(name)
	was.Last, was.Soaking = was.Last && sameLast, was.Soaking && g.Soak > 0
	if !g.Reverts {
		was.Previous, was.Touched = nil, false
	}
	entry := rg.start.Instances[name]
	kept := entry != nil && entry.Born == prior.Born && (in == nil || !in.removed())
	tornDown := in != nil && in.removed() && !in.forgotten
	if tornDown || kept && listed {
		entry.Membership = was
	} else if !prior.Untouched() || was.Founder {
		g.evictions = append(g.evictions, name)
	}
	// One that only leaves the list keeps its seat for this change, so that the edit does not escape the cap.
	if in != nil && !in.forgotten && (was.Joined || tornDown) {
		s.before, s.last = in, was.Last
		if tornDown {
			in.seat = s
		}
	}
}

// admit deals with an instance that is listed. One that is deployed joins at once, and any other in its turn.
func (rg regrouping) admit(s *seat, name string, founder bool) {
	g, in, e := s.group, rg.current[name], rg.entryAtEnd(name)
	evicted := slices.Contains(g.evictions, name)
	if e.Group == "" {
		e.Group, e.Founder = g.name, founder
		e.Joined = founder || !e.FirstDeployment && len(e.Behaviors) > 0 && (in == nil || !in.added)
		if founder || e.Joined && evicted {
			// It takes the place that the others still keep for it.
			g.evictions = slices.DeleteFunc(g.evictions, func(leaver string) bool { return leaver == name })
		}
	}
	if in == nil {
		if e.Joined {
			g.lost = append(g.lost, name)
		}
		return
	}
	if in.servesAtStart() {
		e.Joined, e.Founder = true, e.Founder && (!in.start.Stable() || !in.start.HasComeUp(in.want.Behaviors))
	}
	e.Soaking = e.Soaking && in.servesAtEnd()
	s.after, in.seat = in, s
	switch {
	case s.before != nil:
	case in.predecessor != nil && !in.predecessor.forgotten:
		// The cap holds from the edit that puts a running instance into the group.
		s.before, in.predecessor.seat = in.predecessor, cmp.Or(in.predecessor.seat, s)
	case e.Joined:
		s.before = in
	}
}

// pairSeats gives a newcomer the seat of the leaver whose claim it needs, since it cannot come up before that one goes.
func (g *group) pairSeats() {
	held := map[claimKey]*seat{}
	for _, s := range g.seats {
		if s.after == nil && s.before.removed() {
			for key := range s.before.claimsAt(s.before.start, heldName) {
				held[key] = s
			}
		}
	}
	g.seats = slices.DeleteFunc(g.seats, func(s *seat) bool {
		if s.before != nil {
			return false
		}
		for key := range s.after.claimsAt(s.after.goal, nextName) {
			if leaver := held[key]; leaver != nil && leaver.after == nil {
				leaver.after, s.after.seat = s.after, leaver
				return true
			}
		}
		return false
	})
}

// seatInOrder sorts a group's seats zone by zone. Within a zone leavers come late, and the members on which `last`
// has passed come last, as does their zone.
func (r *reconciler) seatInOrder(g *group) {
	firstOf, endsWith := map[string]int{}, map[string]bool{}
	for i, s := range g.seats {
		in := cmp.Or(s.before, s.after)
		s.zone = r.start.Machines[in.entry.Host].Labels[g.BatchBy]
		if in.entry.Host == concerto.Local || g.BatchBy == "" {
			s.zone = ""
		}
		firstOf[s.zone], endsWith[s.zone] = cmp.Or(firstOf[s.zone], i+1), endsWith[s.zone] || s.last
	}
	slices.SortStableFunc(g.seats, func(a, b *seat) int {
		return cmp.Or(falseFirst(endsWith[a.zone], endsWith[b.zone]), cmp.Compare(firstOf[a.zone], firstOf[b.zone]),
			falseFirst(a.last, b.last), falseFirst(a.after == nil, b.after == nil))
	})
	for i, s := range g.seats {
		s.position = i
		for _, in := range s.holders() {
			in.seats = append(in.seats, s)
		}
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
