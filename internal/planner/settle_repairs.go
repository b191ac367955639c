package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/store/record"
)

// forRepairs builds the assembly in which instances are repaired, without those that are left. It is nil if none is.
func (s Setback) forRepairs(left map[string]bool) *assembly {
	st := s.newSettler(left)
	var healed []*instance
	// Only then does the target tell what the last apply has left undone.
	current := record.FingerprintOf(st.Target).Matches(st.start.Digest)
	for _, name := range st.names {
		if left[name] || !st.needsRepair(name, current) {
			continue
		}
		if in := st.returning(name, nil); in != nil {
			st.candidates[name], healed = in, append(healed, in)
		}
	}
	st.start.Applies++
	for _, e := range s.Now.Instances {
		if e.Progress.Has(record.Running) {
			st.machineKeys[e.Host] = e.Host
		}
	}
	return st.moveWithUsers(healed, func(user *instance) bool {
		// One that is away from its goal has stepped aside for a repair that failed.
		return user.start == user.goal || current && st.hasNoChange(user.name)
	})
}

// needsRepair reports whether an instance is in doubt, and is not in the middle of a change of its own.
func (st *settler) needsRepair(name string, current bool) bool {
	e := st.start.Instances[name]
	_, wanted := st.Target.Instances[name]
	conditions, goal := st.start.Conditions(e), record.Goal(st.start.TypeOf(e), e.Behaviors)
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
	e, want := st.start.Instances[name], st.Target.Instances[name]
	for behavior, value := range want.Triggers {
		if triggerDigest(value) != e.Triggers[behavior] {
			return false
		}
	}
	for param, value := range want.Params {
		if p := e.Params[param]; p.Value != st.start.KeepFor(p, value) {
			return false
		}
	}
	return e.Host == want.Host && st.start.TypeOf(e).Name == want.Type && slices.Equal(e.Behaviors, want.Behaviors)
}
