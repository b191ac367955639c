package reconcile

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/store/record"
)

// ForRepairs builds the assembly in which instances are repaired, without those that are left. It is nil if none is.
func (s Setback) ForRepairs(left map[string]bool) *Assembly {
	st := s.newSettler(left)
	var healed []*Instance
	current := s.isCurrent()
	for _, name := range st.names {
		if st.awaitsSecret(name) {
			delete(st.candidates, name)
			continue
		}
		if left[name] || !st.needsRepair(name, current) {
			continue
		}
		if in := st.returning(name); in != nil {
			st.findFileRequirements(in)
			st.candidates[name], healed = in, append(healed, in)
		}
	}
	st.Start.Applies++
	return st.moveWithUsers(healed, func(user *Instance) bool {
		// One that is away from its goal has stepped aside for a repair that failed.
		return user.Start == user.Goal || current && st.hasNoChange(user.Name)
	})
}

// ForReturns builds the assembly that settles an apply which was cut off, for the instances with no change of their own.
// It is nil if none returns.
func (s Setback) ForReturns(left map[string]bool) *Assembly {
	if !s.Now.Open || !s.isCurrent() {
		return nil
	}
	st := s.newSettler(left)
	maps.DeleteFunc(st.candidates, func(name string, _ *Instance) bool { return st.awaitsSecret(name) || !st.hasNoChange(name) })
	st.chooseMoves()
	if len(st.moves) == 0 {
		return nil
	}
	st.Start.Applies++
	st.build()
	return st.Assembly
}

// isCurrent reports whether the target is that of the last apply. Only then does it tell what that has left undone.
func (s Setback) isCurrent() bool { return record.FingerprintOf(s.Target).Matches(s.Now.Digest) }

// awaitsSecret reports whether an instance's scripts would get the new value of a secret, which is a change.
func (st *settler) awaitsSecret(name string) bool {
	e := st.Start.Instances[name]
	return len(e.RotatedParams())+len(st.Start.RotatedData(e)) > 0
}

// needsRepair reports whether an instance is in doubt, and is not in the middle of a change of its own.
func (st *settler) needsRepair(name string, current bool) bool {
	e := st.Start.Instances[name]
	_, wanted := st.Target.Instances[name]
	conditions, goal := st.Start.Conditions(e), record.Goal(st.Start.TypeOf(e), e.Behaviors)
	if !wanted || e.FirstDeployment || goal == nil || !conditions.Any(record.Drifted|record.OwesCheck|record.FileDrifted) ||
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
