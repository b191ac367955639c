package preview

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Repairs plans nothing but repairs, and refuses them if the provider block lacks a key. The plan is nil if there are none.
func Repairs(prior *record.Record, applied *concerto.Target, keys Keys) (*planner.Plan, diag.List) {
	plan, problems := planner.Heal(prior, applied)
	if plan == nil {
		return nil, problems
	}
	plan.Start.MarkSensitive(nil)
	return plan, append(keys.check(plan, applied), checkGuarantees(guarantee.Change{Prior: prior, Target: applied, Plan: plan}, keys)...)
}
