package planner

import (
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/reconcile"
)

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

// restore plans for as many instances as it can: one that cannot go back must not keep the others from it. stuck is set if
// there is no plan, and nobody more to leave out.
func restore(build func(left map[string]bool) *reconcile.Assembly) (plan *Plan, problems diag.List, stuck bool) {
	left := map[string]bool{}
	for a := build(left); a != nil; a = build(left) {
		plan, found := solve(a)
		problems = append(problems, found...)
		if plan != nil {
			return plan, problems, false
		}
		culprits := named(a, found)
		if len(culprits) == 0 {
			return nil, problems, true
		}
		for _, in := range culprits {
			left[in.Name] = true
		}
	}
	return nil, problems, false
}

// named lists the instances that move, and that some problems are about.
func named(a *reconcile.Assembly, problems diag.List) []*reconcile.Instance {
	return slices.DeleteFunc(slices.Clone(a.Instances), func(in *reconcile.Instance) bool {
		return in.Fixed || !slices.ContainsFunc(problems, func(problem diag.Diagnostic) bool {
			inGroup := slices.Equal(problem.Path, []string{"groups", in.Entry.Group, "max_unavailable"})
			return inGroup && in.ServesAtStart() || len(problem.Path) > 1 && problem.Path[0] == "instances" && problem.Path[1] == in.Name
		})
	})
}
