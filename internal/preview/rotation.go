package preview

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// A secret can change with no edit to review, as when a CI job lacks a variable. So a rotation may do less than other changes.

const rotationSummary = "A secret has changed under its key"

// rotations lists, as "instance.parameter", the secrets whose new value a plan has to apply and that match.
func rotations(plan *planner.Plan, matches func(c *planner.Change, key string) bool) (names []string) {
	for _, c := range plan.Changes {
		for name, p := range c.Entry.Params {
			// In a first deployment, a new value takes the old one's place at once.
			rotated := p.Wanted().Edition > 0 && (p.Rotated() || p.Fresh && p.Dirty)
			if rotated && !c.Removed && slices.ContainsFunc(plan.Start.SecretKeys(p.Wanted()), func(key string) bool { return matches(c, key) }) {
				names = append(names, c.Instance+"."+name)
			}
		}
	}
	slices.Sort(names)
	return names
}

func moves(c *planner.Change, _ string) bool { return len(c.Steps) > 0 }

// checkRotations refuses a new value that is empty, or that would cost data.
func checkRotations(prior *record.Record, target *concerto.Target, plan *planner.Plan, keys Keys, options planner.Options) diag.List {
	const forDestroy = " To destroy the assembly as it is, add -refresh=false."
	empty := rotations(plan, func(_ *planner.Change, key string) bool { return slices.Contains(keys.EmptySecrets, key) })
	if empty != nil && !keys.Unknown {
		return diag.Fail("A secret has become empty", fmt.Sprintf("The provider's `secrets` now has an empty value for %s. "+
			"Most likely a variable is not set. If it is meant, put the empty value under a new key and point the parameter there.%s",
			phrase.Names(empty, 8), forDestroy))
	}
	if len(plan.Destructive())+len(plan.TornDown()) == 0 {
		return nil
	}
	before := prior.WithoutRotations()
	if before == nil {
		return nil
	}
	others := &Plan{}
	if without, _ := planner.Make(before, target, options); without != nil {
		others.TornDown, others.Destructive = without.TornDown(), without.Destructive()
	}
	if lost := others.Lacks(plan); len(lost) > 0 {
		return diag.Fail(rotationSummary, fmt.Sprintf("The new value of %s can be applied only in a destructive way, which would tear "+
			"down or run %s. Put the old value back, or add a harmless transition to the parameter's `applied_by`. If the loss is meant, "+
			"put the value under a new key and point the parameter there.%s", phrase.Names(rotations(plan, moves), 8), phrase.Names(lost, 8), forDestroy))
	}
	return nil
}

// Rotations lists, as "instance.parameter", the secrets whose new value a plan applies.
func Rotations(plan *planner.Plan) []string { return rotations(plan, moves) }

func warnOfRotations(plan *planner.Plan) diag.List {
	names := Rotations(plan)
	if names == nil {
		return nil
	}
	return diag.Warn(rotationSummary, fmt.Sprintf("This plan applies the new value of %s. The old one is gone, so that cannot be reverted, "+
		"and every script gets the new one from now on. If a secret differs in every run, give its parameter `applied_by = []`.", phrase.Names(names, 8)))
}

// blameRotations adds to the problems of a plan that would have none without the rotations.
func blameRotations(problems diag.List, prior *record.Record, target *concerto.Target, options planner.Options) diag.List {
	if before := prior.WithoutRotations(); before != nil {
		if _, remaining := planner.Make(before, target, options); remaining == nil {
			return append(problems, diag.Fail(rotationSummary, "Its new value cannot be applied. Put the old value back, "+
				"or name a transition that can apply it in the parameter's `applied_by`.")...)
		}
	}
	return problems
}
