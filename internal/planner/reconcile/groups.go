package reconcile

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
	if len(r.Target.Groups)+len(r.Prior.Groups) == 0 {
		return
	}
	rg := regrouping{reconciler: r, was: map[string]record.Membership{}, formerNames: map[string]string{}, owed: map[string]bool{}}
	for key, e := range r.Start.Instances {
		rg.owed[record.InstanceName(key)] = rg.owed[record.InstanceName(key)] || e.Kind == record.KindOwed
	}
	rg.followRenames()
	r.Start.Groups = make(map[string]record.Group, len(r.Target.Groups))
	for name := range r.Target.Instances {
		rg.entryAtEnd(name).Membership = record.Membership{}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Target.Groups)) {
		rg.reconcileGroup(name)
	}
}

// PriorEntry finds an instance in the prior record by the name that it has now.
func (a *Assembly) PriorEntry(name string) *record.Instance {
	return cmp.Or(a.Prior.Instances[name], a.Prior.Instances[a.renamedFrom[name]])
}

// entryAtEnd is the entry of an instance of the target. One on a lost host is in the start record only.
func (rg regrouping) entryAtEnd(name string) *record.Instance {
	if in := rg.current[name]; in != nil {
		return in.Entry
	}
	return rg.Start.Instances[name]
}

// followRenames takes a new group for one that has gone, if it has one of its members.
func (rg regrouping) followRenames() {
	newNames := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(rg.Target.Groups)) {
		if _, known := rg.Prior.Groups[name]; known {
			rg.formerNames[name], newNames[name] = name, name
			continue
		}
		for _, member := range rg.Target.Groups[name].Members {
			e := rg.PriorEntry(member)
			if e == nil || e.Group == "" || newNames[e.Group] != "" {
				continue
			}
			if _, stays := rg.Target.Groups[e.Group]; !stays {
				rg.formerNames[name], newNames[e.Group] = e.Group, name
				break
			}
		}
	}
	renamedTo := make(map[string]string, len(rg.renamedFrom))
	for name, old := range rg.renamedFrom {
		renamedTo[old] = name
	}
	for name, e := range rg.Prior.Instances {
		if m := e.Membership; newNames[m.Group] != "" && e.Kind != record.KindOwed {
			m.Group = newNames[m.Group]
			rg.was[cmp.Or(renamedTo[name], name)] = m
		}
	}
}

func (rg regrouping) reconcileGroup(name string) {
	want, old := rg.Target.Groups[name], rg.Prior.Groups[rg.formerNames[name]]
	g := &Group{Group: want, ID: len(rg.Groups), Name: name, Evictions: slices.Clone(old.Evictions)}
	rg.Groups = append(rg.Groups, g)
	listed := make(map[string]bool, len(want.Members))
	for _, member := range want.Members {
		listed[member] = true
	}
	founders, founded := rg.findFounders(name, old, listed)
	roster := withLeavers(want.Members, old.Members, func(member string) bool { return !listed[member] && rg.was[member].Group == name })
	stored := record.Group{Group: want, Founded: founded}
	stored.Members = nil
	for _, member := range roster {
		s := &Seat{Group: g}
		if rg.was[member].Group == name {
			rg.vacate(s, member, listed[member], old.Last == want.Last)
		}
		if listed[member] {
			rg.admit(s, member, founders[member])
		}
		if s.Before != nil || s.After != nil {
			g.Seats = append(g.Seats, s)
		}
		if listed[member] || s.Before != nil && s.Before.Removed() {
			stored.Members = append(stored.Members, member)
		}
	}
	slices.Sort(g.Evictions)
	if want.Evict == "" {
		g.Evictions = nil
	}
	g.Evictions = slices.Compact(g.Evictions)
	stored.Evictions = g.Evictions
	rg.Start.Groups[name] = stored
	g.pairSeats()
	rg.seatInOrder(g)
}

// findFounders picks the listed members that may found the cluster. It also reports whether the record has to remember that
// this has happened, because a member that has been up leaves while a founder that has not stays.
func (rg regrouping) findFounders(name string, old record.Group, listed map[string]bool) (founders map[string]bool, founded bool) {
	var wasUp, upLeaves, hadFounder, keepsFounder bool
	for _, member := range old.Members {
		was := rg.was[member]
		up := was.Joined && !was.Founder
		wasUp, upLeaves = wasUp || up, upLeaves || up && !listed[member]
		hadFounder, keepsFounder = hadFounder || was.Founder, keepsFounder || was.Founder && listed[member]
	}
	unfounded, members := !wasUp && !old.Founded, rg.Target.Groups[name].Members
	// A list that takes the place of all founders, none of which came up, is a first list again.
	first := (len(old.Members) == 0 || unfounded && hadFounder && !keepsFounder) && !slices.ContainsFunc(members, rg.deployedBefore)
	founders = map[string]bool{}
	for _, member := range members {
		moves := unfounded && rg.was[member].Group == name && rg.was[member].Founder
		founders[member] = first || moves || slices.Contains(old.Founders, member) && rg.PriorEntry(member) == nil
	}
	return founders, !first && (old.Founded || upLeaves && keepsFounder)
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
	e, in := rg.PriorEntry(name), rg.current[name]
	return e != nil && !e.Untouched() || rg.owed[name] || rg.entryAtEnd(name).Assumed != "" || in != nil && in.Notes.Assumed
}

// vacate deals with an instance that was a member. If it goes without its teardown, the others have to evict it.
func (rg regrouping) vacate(s *Seat, name string, listed, sameLast bool) {
	g, was, in, prior := s.Group, rg.was[name], rg.former[name], rg.PriorEntry(name)
	was.Last, was.Soaking = was.Last && sameLast, was.Soaking && g.Soak > 0
	entry := rg.Start.Instances[name]
	kept := entry != nil && entry.Born == prior.Born && (in == nil || !in.Removed())
	tornDown := in != nil && in.Removed() && !in.Forgotten
	if tornDown || kept && listed {
		entry.Membership = was
	} else if !prior.Untouched() || was.Founder {
		g.Evictions = append(g.Evictions, name)
	}
	// One that only leaves the list keeps its seat for this change, so that the edit does not escape the cap.
	if in != nil && !in.Forgotten && (was.Joined || tornDown) {
		s.Before, s.Last = in, was.Last
		if tornDown {
			in.Seat = s
		}
	}
}

// admit deals with an instance that is listed. One that is deployed joins at once, and any other in its turn.
func (rg regrouping) admit(s *Seat, name string, founder bool) {
	g, in, e := s.Group, rg.current[name], rg.entryAtEnd(name)
	evicted := slices.Contains(g.Evictions, name)
	if e.Group == "" {
		e.Group, e.Founder = g.Name, founder
		e.Joined = founder || !e.FirstDeployment && len(e.Behaviors) > 0 && (in == nil || !in.Added)
		if founder || e.Joined && evicted {
			// It takes the place that the others still keep for it.
			g.Evictions = slices.DeleteFunc(g.Evictions, func(leaver string) bool { return leaver == name })
		}
	}
	if in == nil {
		if e.Joined {
			g.Lost = append(g.Lost, name)
		}
		return
	}
	if in.ServesAtStart() {
		e.Joined, e.Founder = true, e.Founder && (!in.Start.Stable() || !in.Start.HasComeUp(in.Want.Behaviors))
	}
	e.Soaking = e.Soaking && in.ServesAtEnd()
	s.After, in.Seat = in, s
	switch {
	case s.Before != nil:
	case in.Predecessor != nil && !in.Predecessor.Forgotten:
		// The cap holds from the edit that puts a running instance into the group.
		s.Before, in.Predecessor.Seat = in.Predecessor, cmp.Or(in.Predecessor.Seat, s)
	case e.Joined:
		s.Before = in
	}
}

// pairSeats gives a newcomer the seat of the leaver whose claim it needs, since it cannot come up before that one goes.
func (g *Group) pairSeats() {
	held := map[ClaimKey]*Seat{}
	for _, s := range g.Seats {
		if s.After == nil && s.Before.Removed() {
			for key := range s.Before.ClaimsAt(s.Before.Start, HeldName) {
				held[key] = s
			}
		}
	}
	g.Seats = slices.DeleteFunc(g.Seats, func(s *Seat) bool {
		if s.Before != nil {
			return false
		}
		for key := range s.After.ClaimsAt(s.After.Goal, NextName) {
			if leaver := held[key]; leaver != nil && leaver.After == nil {
				leaver.After, s.After.Seat = s.After, leaver
				return true
			}
		}
		return false
	})
}

// seatInOrder sorts a group's seats zone by zone. Within a zone leavers come late, and the members on which `last`
// has passed come last, as does their zone.
func (r *reconciler) seatInOrder(g *Group) {
	firstOf, endsWith := map[string]int{}, map[string]bool{}
	for i, s := range g.Seats {
		in := cmp.Or(s.Before, s.After)
		s.Zone = r.Start.Machines[in.Entry.Host].Labels[g.BatchBy]
		if in.Entry.Host == concerto.Local || g.BatchBy == "" {
			s.Zone = ""
		}
		firstOf[s.Zone], endsWith[s.Zone] = cmp.Or(firstOf[s.Zone], i+1), endsWith[s.Zone] || s.Last
	}
	slices.SortStableFunc(g.Seats, func(a, b *Seat) int {
		return cmp.Or(FalseFirst(endsWith[a.Zone], endsWith[b.Zone]), cmp.Compare(firstOf[a.Zone], firstOf[b.Zone]),
			FalseFirst(a.Last, b.Last), FalseFirst(a.After == nil, b.After == nil))
	})
	for i, s := range g.Seats {
		s.Position = i
		for _, in := range s.Holders() {
			in.Seats = append(in.Seats, s)
		}
	}
}

func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
