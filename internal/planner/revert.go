package planner

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// revertBans is what no way of a revert or of settling does.
var revertBans = []requirement{{kind: neverDestroy}, {kind: neverReboot}}

// forRevert builds the assembly in which the touched members go back, without those that are left. It is nil if none does.
func (s Setback) forRevert(left map[string]bool) *assembly {
	st := s.newSettler(left)
	var reverted []*instance
	for _, group := range st.start.Reverting() {
		for name, e := range st.start.Members(group) {
			if !e.Touched {
				continue
			}
			if in := st.returning(name, e.Previous); in != nil && !left[name] {
				in.entry.Soaking = false
				st.candidates[name], reverted = in, append(reverted, in)
			} else {
				delete(st.candidates, name)
			}
		}
	}
	return st.moveWithUsers(reverted, func(user *instance) bool { return user.start == user.goal })
}

// moveWithUsers builds the assembly in which some instances move in turns, with those of their users that may follow.
// It is nil if none is chosen.
func (st *settler) moveWithUsers(chosen []*instance, follows func(user *instance) bool) *assembly {
	if len(chosen) == 0 {
		return nil
	}
	moving := st.withUsers(chosen, follows)
	for _, in := range moving {
		st.moves[in.name] = &comeback{}
	}
	clear(st.inUse)
	for _, name := range st.names {
		if st.moves[name] == nil {
			st.noteUses(st.start.Instances[name], true)
		}
	}
	for _, in := range moving {
		m := st.restrict(in, true)
		for port, connection := range m.connections {
			m.renews[port] = m.renews[port] ||
				slices.ContainsFunc(connection.Members, func(ref concerto.PortRef) bool { return st.moves[ref.Instance] != nil })
		}
		m.bans, st.moves[in.name] = append(m.bans, in.own...), m
	}
	st.build()
	st.seatMembers()
	return st.assembly
}

// returning describes an instance that is to reach its goal with these values, and otherwise with those in effect.
// It returns nil if it has no harmless way.
func (st *settler) returning(name string, values map[string]record.Param) *instance {
	e := st.start.Instances[name].Clone()
	t := st.start.TypeOf(e)
	if st.Silent[e.Host] || st.start.Conditions(e).Any(outOfReach) {
		return nil
	}
	in := &instance{name: name, node: name, entry: e, typ: t, want: &concerto.Instance{Behaviors: e.Behaviors}, goal: t.Goal(e.Behaviors)}
	if !st.resolveFaults(in, t) || slices.ContainsFunc(e.Undo, func(undo string) bool { return t.Def.Transitions[undo].Destructive }) {
		return nil
	}
	in.want.Behaviors, in.goal, in.listed = e.Behaviors, t.Goal(e.Behaviors), len(e.Behaviors)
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
			in.own = append(in.own, requirement{kind: applyParam, name: param})
		}
	}
	slices.SortFunc(in.own, func(a, b requirement) int { return strings.Compare(a.name, b.name) })
	st.nameClaims(in)
	if st.finder.find(in.query(slices.Concat(in.own, revertBans), false)).way == nil {
		return nil
	}
	return in
}

// withUsers adds to some instances those that use them, however indirectly, and are in a state to follow.
func (st *settler) withUsers(moving []*instance, follows func(user *instance) bool) []*instance {
	users, seen := st.usersByProvider(), map[*instance]bool{}
	moving = slices.Clone(moving)
	for _, in := range moving {
		seen[in] = true
	}
	for i := 0; i < len(moving); i++ {
		for _, name := range users[moving[i].name] {
			// A candidate has a pending value only if that is an upload, which a restart would apply.
			if user := st.candidates[name]; !seen[user] && follows(user) &&
				!slices.ContainsFunc(slices.Collect(maps.Values(user.entry.Params)), record.Param.Pending) {
				seen[user], moving = true, append(moving, user)
			}
		}
	}
	return moving
}

// seatMembers rebuilds the groups of the instances that move, without batches, soak or evictions.
func (st *settler) seatMembers() {
	for _, name := range slices.Sorted(maps.Keys(st.start.Groups)) {
		stored := st.start.Groups[name]
		g := &group{Group: concerto.Group{MaxUnavailable: stored.MaxUnavailable, BatchBy: stored.BatchBy}, id: len(st.groups), name: name}
		for member, e := range st.start.Members(name) {
			if in := st.current[member]; in != nil && e.Joined {
				in.seat = &seat{group: g, before: in, after: in, last: e.Last}
				in.silent, in.sick, g.seats = st.Silent[e.Host], st.Sick[member], append(g.seats, in.seat)
			}
		}
		st.groups = append(st.groups, g)
		st.seatInOrder(g)
	}
}

// keepPrevious notes the value that each parameter had before the first apply that changed it.
func (in *instance) keepPrevious(prior *record.Instance) {
	e := in.entry
	if prior == nil || in.notes.assumed {
		return
	}
	previous := map[string]record.Param{}
	for name, param := range e.Params {
		old, known := prior.Params[name]
		if kept, isKept := e.Previous[name]; isKept && (e.Touched || kept.Value == old.Value) {
			old = kept
		}
		if known && old.Value.Kind == param.Value.Kind && old.Value != param.Wanted() {
			previous[name] = record.Param{Value: old.Value, Path: old.Path}
		}
	}
	e.Previous = previous
	if len(previous) == 0 {
		e.Previous, e.Touched = nil, false
	}
}

// revertDemands asks for each previous value that needs an action to be applied.
func (in *instance) revertDemands() []requirement {
	var demands []requirement
	for _, name := range slices.Sorted(maps.Keys(in.entry.Previous)) {
		if len(in.typ.Def.Params[name].AppliedBy) > 0 && !in.stoppedFor(name) {
			demands = append(demands, requirement{kind: applyParam, name: name})
		}
	}
	return demands
}
