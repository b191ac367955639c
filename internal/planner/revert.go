package planner

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// revertBans is what no way of a revert or of settling does.
var revertBans = []requirement{{kind: neverDestroy}, {kind: neverReboot}}

// FailedRolls lists the groups that revert, and whose members have begun a change that not all of them have ended well.
func FailedRolls(r *record.Record) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Groups)), func(group string) bool {
		touched, unfinished := false, false
		for _, e := range r.Members(group) {
			if e.Previous == nil {
				continue
			}
			touched = touched || e.Touched
			unfinished = unfinished || !e.Touched || e.Soaking || !r.AtGoal(e) ||
				r.Serving(e).InService(e.Behaviors) && slices.ContainsFunc(slices.Collect(maps.Values(e.Params)), record.Param.Pending)
		}
		return !r.Groups[group].Reverts || !touched || !unfinished
	})
}

// Revert plans the way back to their previous values for the members that were touched, in the groups that the record
// has as reverting. Those members take turns within the cap, and their users follow. All else stays as it is. The plan
// is nil if it would be empty.
func Revert(s Setback) (plan *Plan, problems diag.List) {
	excluded := map[string]bool{}
	for {
		st := s.newSettler(excluded)
		reverted := st.chooseReverts(excluded)
		if len(reverted) == 0 {
			return nil, problems
		}
		st.build()
		st.seatMembers()
		solved, found := solve(st.assembly)
		if found == nil {
			return newPlan(st.assembly, solved), problems
		}
		problems = append(problems, found...)
		if !exclude(excluded, found, reverted) {
			return nil, problems
		}
	}
}

// exclude leaves out those that some problems are about, since one that cannot move must not keep the others from it.
// It reports whether any is new.
func exclude(excluded map[string]bool, problems diag.List, chosen []*instance) bool {
	count := len(excluded)
	for _, problem := range problems {
		switch {
		case len(problem.Path) < 2:
		case problem.Path[0] == "groups":
			for _, in := range chosen {
				if in.entry.Group == problem.Path[1] && in.servesAtStart() {
					excluded[in.name] = true
				}
			}
		default:
			excluded[problem.Path[1]] = true
		}
	}
	return len(excluded) > count
}

// chooseReverts decides who moves: the members that go back, and the users that have to follow them.
func (st *settler) chooseReverts(excluded map[string]bool) (reverted []*instance) {
	for _, group := range st.start.Reverting() {
		for name, e := range st.start.Members(group) {
			if !e.Touched {
				continue
			}
			if in := st.returning(name, e.Previous); in != nil && !excluded[name] {
				in.entry.Soaking = false
				st.candidates[name], reverted = in, append(reverted, in)
			} else {
				delete(st.candidates, name)
			}
		}
	}
	st.moveWithUsers(reverted, func(user *instance) bool { return user.start == user.goal })
	return reverted
}

// moveWithUsers gives moves to some instances, and to those of their users that may follow.
func (st *settler) moveWithUsers(chosen []*instance, follows func(user *instance) bool) {
	moving := st.withUsers(chosen, follows)
	for _, in := range moving {
		st.moves[in.name] = &move{}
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
}

// returning describes an instance that is to reach its goal with these values, and otherwise with those in effect.
// It returns nil if it has no harmless way.
func (st *settler) returning(name string, values map[string]record.Param) *instance {
	e := st.start.Instances[name].Clone()
	t := st.start.TypeOf(e)
	if st.Silent[e.Host] || st.start.Machines[e.Host].State != concerto.HostUp || e.Progress.Has(record.Running) {
		return nil
	}
	in := &instance{name: name, node: name, entry: e, typ: t, want: &concerto.Instance{Behaviors: e.Behaviors}, goal: t.Goal(e.Behaviors)}
	if !st.resolveFaults(in, t) || slices.ContainsFunc(e.Undo, func(undo string) bool { return t.Def.Transitions[undo].Destructive }) {
		return nil
	}
	in.want.Behaviors, in.goal, in.listed = e.Behaviors, t.Goal(e.Behaviors), len(e.Behaviors)
	for param, p := range e.Params {
		previous, changed := values[param]
		if p.Next = nil; !changed {
			previous = p
		}
		switch p.Path = previous.Path; {
		case len(t.Def.Params[param].AppliedBy) == 0:
			p.Value = previous.Value
		case p.Value != previous.Value:
			p.Next = &previous.Value
		}
		if e.Params[param] = p; p.Pending() && !in.stoppedFor(param) {
			in.own = append(in.own, requirement{kind: applyParam, name: param})
		}
	}
	slices.SortFunc(in.own, func(a, b requirement) int { return strings.Compare(a.name, b.name) })
	st.nameClaims(in)
	if st.finder.find(newQuery(in, slices.Concat(in.own, revertBans), false)).way == nil {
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
