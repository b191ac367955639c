package reconcile

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// RevertBans is what no way of a revert or of settling does.
var RevertBans = []search.Requirement{{Kind: search.NeverDestroy}, {Kind: search.NeverReboot}}

// ForRevert builds the assembly in which the touched members go back, without those that are left. It is nil if none does.
func (s Setback) ForRevert(left map[string]bool) *Assembly {
	st := s.newSettler(left)
	var reverted []*Instance
	for _, group := range st.Start.Reverting() {
		for name, e := range st.Start.Members(group) {
			if !e.Touched {
				continue
			}
			if in := st.returning(name, e.Previous); in != nil && !left[name] {
				in.Entry.Soaking = false
				st.candidates[name], reverted = in, append(reverted, in)
			} else {
				delete(st.candidates, name)
			}
		}
	}
	return st.moveWithUsers(reverted, func(user *Instance) bool { return user.Start == user.Goal })
}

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

// returning describes an instance that is to reach its goal with these values, and otherwise with those in effect.
// It returns nil if it has no harmless way.
func (st *settler) returning(name string, values map[string]record.Param) *Instance {
	e := st.Start.Instances[name].Clone()
	t := st.Start.TypeOf(e)
	if st.Silent[e.Host] || st.Start.Conditions(e).Any(outOfReach) {
		return nil
	}
	in := &Instance{Name: name, Node: name, Entry: e, Type: t, Want: &concerto.Instance{Behaviors: e.Behaviors}, Goal: t.Goal(e.Behaviors)}
	if !st.resolveFaults(in, t) || slices.ContainsFunc(e.Undo, func(undo string) bool { return t.Def.Transitions[undo].Destructive }) {
		return nil
	}
	in.Want.Behaviors, in.Goal, in.Listed = e.Behaviors, t.Goal(e.Behaviors), len(e.Behaviors)
	for param, p := range e.Params {
		previous, changed := values[param]
		p.Next = nil
		if !changed {
			previous = p
		}
		p.Path = previous.Path
		switch {
		case len(t.Def.Params[param].AppliedBy) == 0:
			p.Value = previous.Value
		case p.Value != previous.Value:
			p.Next = &previous.Value
		}
		e.Params[param] = p
		if p.Pending() && !in.stoppedFor(param) {
			in.Own = append(in.Own, search.Requirement{Kind: search.ApplyParam, Name: param})
		}
	}
	slices.SortFunc(in.Own, func(a, b search.Requirement) int { return strings.Compare(a.Name, b.Name) })
	st.nameClaims(in)
	if st.finder.Find(in.Query(slices.Concat(in.Own, RevertBans), false)).Way == nil {
		return nil
	}
	return in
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
			// A candidate has a pending value only if that is an upload, which a restart would apply.
			if user := st.candidates[name]; !seen[user] && follows(user) &&
				!slices.ContainsFunc(slices.Collect(maps.Values(user.Entry.Params)), record.Param.Pending) {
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

// KeepPrevious notes the value that each parameter had before the first apply that changed it.
func (in *Instance) KeepPrevious(prior *record.Instance) {
	e := in.Entry
	if prior == nil || in.Notes.Assumed {
		return
	}
	previous := map[string]record.Param{}
	for name, param := range e.Params {
		old, known := prior.Params[name]
		if kept, isKept := e.Previous[name]; isKept && (e.Touched || kept.Value == old.Value) {
			old = kept
		}
		if known && old.Value.Kind == param.Value.Kind && old.Value != param.Wanted() && !old.Value.SameSecret(param.Wanted()) {
			previous[name] = record.Param{Value: old.Value, Path: old.Path}
		}
	}
	e.Previous = previous
	if len(previous) == 0 {
		e.Previous, e.Touched = nil, false
	}
}

// RevertDemands asks for each previous value that needs an action to be applied.
func (in *Instance) RevertDemands() []search.Requirement {
	var demands []search.Requirement
	for _, name := range slices.Sorted(maps.Keys(in.Entry.Previous)) {
		if len(in.Type.Def.Params[name].AppliedBy) > 0 && !in.stoppedFor(name) {
			demands = append(demands, search.Requirement{Kind: search.ApplyParam, Name: name})
		}
	}
	return demands
}
