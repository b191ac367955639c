package reconcile

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// RevertBans is what no way of a revert, of a repair or of settling does.
var RevertBans = []search.Requirement{{Kind: search.NeverDestroy}, {Kind: search.NeverReboot}}

// moveWithUsers builds the assembly in which some instances move in turns, with those of their users that may follow.
// It is nil if none is chosen.
func (st *settler) moveWithUsers(chosen []*Instance, follows func(user *Instance) bool) *Assembly {
	if len(chosen) == 0 {
		return nil
	}
	moving := st.withUsers(chosen, follows)
	for _, in := range moving {
		st.moves[in.Name] = &comeback{}
	}
	clear(st.inUse)
	for _, name := range st.names {
		if st.moves[name] == nil {
			st.noteUses(st.Start.Instances[name], true)
		}
	}
	for _, in := range moving {
		m := st.restrict(in, true)
		for port, connection := range m.connections {
			m.renews[port] = m.renews[port] ||
				slices.ContainsFunc(connection.Members, func(ref concerto.PortRef) bool { return st.moves[ref.Instance] != nil })
		}
		m.bans, st.moves[in.Name] = append(m.bans, in.Own...), m
	}
	st.build()
	st.seatMembers()
	return st.Assembly
}

// withUsers adds to some instances those that use them, however indirectly, and are in a state to follow.
func (st *settler) withUsers(moving []*Instance, follows func(user *Instance) bool) []*Instance {
	users, seen := st.usersByProvider(), map[*Instance]bool{}
	moving = slices.Clone(moving)
	for _, in := range moving {
		seen[in] = true
	}
	for i := 0; i < len(moving); i++ {
		for _, name := range users[moving[i].Name] {
			// A candidate has a next value only if that is an upload, which a restart would apply.
			if user := st.candidates[name]; !seen[user] && follows(user) &&
				!slices.ContainsFunc(slices.Collect(maps.Values(user.Entry.Params)), func(p record.Param) bool { return p.Next != nil }) {
				seen[user], moving = true, append(moving, user)
			}
		}
	}
	return moving
}

// seatMembers rebuilds the groups of the instances that move, without batches, soak or evictions.
func (st *settler) seatMembers() {
	for _, name := range slices.Sorted(maps.Keys(st.Start.Groups)) {
		stored := st.Start.Groups[name]
		g := &Group{Group: concerto.Group{MaxUnavailable: stored.MaxUnavailable, BatchBy: stored.BatchBy}, ID: len(st.Groups), Name: name}
		for member, e := range st.Start.Members(name) {
			if in := st.current[member]; in != nil && e.Joined {
				in.Seat = &Seat{Group: g, Before: in, After: in, Last: e.Last}
				in.silent, in.Sick, g.Seats = st.Silent[e.Host], st.Sick[member], append(g.Seats, in.Seat)
			}
		}
		st.Groups = append(st.Groups, g)
		st.seatInOrder(g)
	}
}

// returning describes an instance that is to reach its goal with the values in effect. It returns nil if it has no harmless way.
func (st *settler) returning(name string) *Instance {
	e := st.Start.Instances[name]
	in := st.recovering(name, st.Start.TypeOf(e), nil)
	if in == nil {
		return nil
	}
	for param, p := range in.Entry.Params {
		p.Next = nil
		in.Entry.Params[param] = p
	}
	st.demandPending(in)
	if !st.hasWay(in, in.Own) {
		return nil
	}
	return in
}

// recovering describes an instance from where its faults leave it, under a type. Its goal is that of some behaviors, or else of
// those that it has begun. It returns nil if the instance is out of reach, or owes a destructive undo.
func (st *settler) recovering(name string, t *concerto.Type, behaviors *[]string) *Instance {
	e := st.Start.Instances[name].Clone()
	if st.Silent[e.Host] || st.Start.Conditions(e).Any(outOfReach) {
		return nil
	}
	in := &Instance{Name: name, Node: name, Entry: e, Type: t, Want: &concerto.Instance{}, Goal: t.Start()}
	dropStaleFindings(in, st.Start.TypeOf(e))
	if !st.resolveFaults(in, st.Start.TypeOf(e)) || slices.ContainsFunc(e.Undo, func(undo string) bool { return t.Def.Transitions[undo].Destructive }) {
		return nil
	}
	in.Want.Behaviors = e.Behaviors
	if behaviors != nil {
		in.Want.Behaviors = *behaviors
	}
	in.Goal, in.Listed = record.Goal(t, in.Want.Behaviors), len(in.Want.Behaviors)
	if in.Goal == nil {
		return nil
	}
	if !in.Goal.Checked() {
		e.Repairing, e.Finding = false, ""
	}
	return in
}

// demandPending asks for each value that still has to be applied.
func (st *settler) demandPending(in *Instance) {
	for _, param := range slices.Sorted(maps.Keys(in.Entry.Params)) {
		switch {
		case !in.Entry.Params[param].Pending():
		case in.stoppedFor(param):
			in.Notes.Waiting = append(in.Notes.Waiting, param)
		default:
			in.Own = append(in.Own, search.Requirement{Kind: search.ApplyParam, Name: param, Optional: slices.Contains(in.Notes.NewParams, param)})
		}
	}
	st.nameClaims(in)
}

// hasWay reports whether an instance can harmlessly meet those of some requirements that are not optional.
func (st *settler) hasWay(in *Instance, requirements []search.Requirement) bool {
	return st.harmlessWay(in, requirements) != nil
}

func (st *settler) harmlessWay(in *Instance, requirements []search.Requirement) *search.Way {
	firm := slices.DeleteFunc(slices.Concat(requirements, RevertBans), func(req search.Requirement) bool { return req.Optional })
	return st.finder.Find(in.Query(firm, false)).Way
}
