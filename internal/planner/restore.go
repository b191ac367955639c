package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// FailedRolls lists the groups that revert, and whose members have begun a change that not all of them have ended well.
func FailedRolls(r *record.Record) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Groups)), func(group string) bool {
		touched, unfinished := false, false
		for _, e := range r.Members(group) {
			if e.Previous == nil {
				continue
			}
			touched = touched || e.Touched
			unfinished = unfinished || !e.Touched || e.Soaking || e.Finding == record.FoundWorsened || !r.AtGoal(e) ||
				r.Serving(e).InService(e.Behaviors) && slices.ContainsFunc(slices.Collect(maps.Values(e.Params)), record.Param.Pending)
		}
		return !r.Groups[group].Reverts || !touched || !unfinished
	})
}

// Settle plans the least that restores service after a failure. Each instance that only stepped aside goes back to
// where it was, with the values in effect, if its providers are up. Each member that is up goes back into its group.
// The plan runs nothing destructive, retries nothing that failed and starts no change. It is nil if it would be empty.
func Settle(s Setback) (*Plan, diag.List) {
	plan, problems, stuck := restore(s.ForSettling)
	if !stuck {
		problems = nil
	}
	return plan, problems
}

// Revert plans the way back to their previous values for the members that were touched, in the groups that the record
// has as reverting. Those members take turns within the cap, and their users follow. All else stays as it is. The plan
// is nil if it would be empty. The problems say who is left out.
func Revert(s Setback) (*Plan, diag.List) {
	plan, problems, _ := restore(s.ForRevert)
	return plan, problems
}

// restore plans for as many instances as it can: one that cannot go back must not keep the others from it. stuck is set if
// there is no plan, and nobody more to leave out.
func restore(build func(left map[string]bool) *reconcile.Assembly) (plan *Plan, problems diag.List, stuck bool) {
	left := map[string]bool{}
	for a := build(left); a != nil; a = build(left) {
		plan, found := solve(a)
		count := len(left)
		for _, problem := range found {
			for _, in := range a.Instances {
				inGroup := slices.Equal(problem.Path, []string{"groups", in.Entry.Group, "max_unavailable"})
				if inGroup && !in.Fixed && in.ServesAtStart() || len(problem.Path) > 1 && problem.Path[0] == "instances" && problem.Path[1] == in.Name {
					left[in.Name] = true
				}
			}
		}
		problems = append(problems, found...)
		if len(left) == count {
			return plan, problems, plan == nil
		}
	}
	return nil, problems, false
}
