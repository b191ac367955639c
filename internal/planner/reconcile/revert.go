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

// ForRepairs builds the assembly in which instances are repaired, without those that are left. It is nil if none is.
func (s Setback) ForRepairs(left map[string]bool) *Assembly {
	st := s.newSettler(left)
	var healed []*Instance
	// Only then does the target tell what the last apply has left undone.
	current := record.FingerprintOf(st.Target).Matches(st.Start.Digest)
	for _, name := range st.names {
		// Its scripts would get the new value of a secret, and that is a change.
		if e := st.Start.Instances[name]; len(e.RotatedParams())+len(st.Start.RotatedData(e)) > 0 {
			delete(st.candidates, name)
			continue
		}
		if left[name] || !st.needsRepair(name, current) {
			continue
		}
		if in := st.returning(name, nil); in != nil {
			st.candidates[name], healed = in, append(healed, in)
		}
	}
	st.Start.Applies++
	for _, e := range s.Now.Instances {
		if e.Progress.Has(record.Running) {
			st.MachineKeys[e.Host] = e.Host
		}
	}
	return st.moveWithUsers(healed, func(user *Instance) bool {
		// One that is away from its goal has stepped aside for a repair that failed.
		return user.Start == user.Goal || current && st.hasNoChange(user.Name)
	})
}

// needsRepair reports whether an instance is in doubt, and is not in the middle of a change of its own.
func (st *settler) needsRepair(name string, current bool) bool {
	e := st.Start.Instances[name]
	_, wanted := st.Target.Instances[name]
	conditions, goal := st.Start.Conditions(e), record.Goal(st.Start.TypeOf(e), e.Behaviors)
	if !wanted || e.FirstDeployment || goal == nil || !conditions.Any(record.Drifted|record.OwesCheck) ||
		conditions.Any(record.Returning|record.Unreachable|record.InDoubt) {
		return false
	}
	if e.Progress == nil && slices.Equal(e.Places, goal.Places()) {
		halfApplied := func(p record.Param) bool { return p.Dirty && p.Next != nil }
		return !slices.ContainsFunc(slices.Collect(maps.Values(e.Params)), halfApplied)
	}
	asked := e.Progress != nil && (e.Progress.Trigger != "" || e.Progress.Listed)
	return conditions.Any(record.OwesCheck) && !asked && current && st.hasNoChange(name)
}

// hasNoChange reports whether an instance has taken in all that the target asks of it.
func (st *settler) hasNoChange(name string) bool {
	e, want := st.Start.Instances[name], st.Target.Instances[name]
	for behavior, value := range want.Triggers {
		if triggerDigest(value) != e.Triggers[behavior] {
			return false
		}
	}
	for param, value := range want.Params {
		if p := e.Params[param]; p.Value != st.Start.KeepFor(p, value) {
			return false
		}
	}
	return e.Host == want.Host && st.Start.TypeOf(e).Name == want.Type && slices.Equal(e.Behaviors, want.Behaviors)
}
