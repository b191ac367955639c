package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// teardown plans a destroy. The destroy itself checks its keys, so that a plan can be shown without them.
func teardown(prior *record.Record) (*planner.Plan, diag.List) {
	return Approvable(prior, prior.EmptyTarget(), Keys{Unknown: true}, planner.Options{})
}

// Destroy refuses to destroy protected instances, and sums up the rest.
func Destroy(prior *record.Record) diag.List {
	plan, diagnostics := teardown(prior)
	if diagnostics.Failed() || len(plan.Changes) == 0 {
		return diagnostics
	}
	estimate, _ := Estimate(plan, prior.History())
	title := fmt.Sprintf("Assembly %s: destroyed in about %s", prior.Name, duration(estimate.EstimatedSeconds))
	return slices.Concat(diagnostics, diag.Warn(title, summarise(plan, estimate, "")), plan.Warnings)
}

// After is the record from which a create begins once old has been destroyed. Only its assumptions are spent.
func After(old *record.Record, target *concerto.Target) *record.Record {
	after := record.New()
	after.SpendAssumptions(old, target)
	return after
}

// Replace previews a destroy of old, and then a create. The Plan is that
// of the create, but its TornDown and Destructive cover the destroy too.
func Replace(old *record.Record, target *concerto.Target, keys Keys) (Preview, diag.List) {
	Protect(old, Protected(target))
	destroy, diagnostics := teardown(old)
	if diagnostics.Failed() {
		return Preview{}, diagnostics
	}
	result, diagnostics := Change(After(old, target), target, keys)
	if p := result.Plan; p != nil {
		p.TornDown, p.Destructive = phrase.Distinct(p.TornDown, destroy.TornDown()), phrase.Distinct(p.Destructive, destroy.Destructive())
	}
	return result, append(WarnOfTeardown(old, target), diagnostics...)
}

// MayReplace previews a create beside an assembly of the same name in the state. Terraform does
// not tell a provider whether that one is tainted, or has left the configuration, so the Plan is unknown.
func MayReplace(old *record.Record, target *concerto.Target, keys Keys) (Preview, diag.List) {
	after := After(old, target)
	result, diagnostics := Change(after, target, keys)
	result.Plan = nil
	if len(after.Spent) > 0 {
		result.Status = nil
	}
	return result, append(WarnOfTeardown(old, target), diagnostics...)
}

// losses names what the replacement of an assembly tears down, and what either half of it may destroy. It is empty if nothing goes.
func losses(old *record.Record, target *concerto.Target) string {
	destroy, _ := teardown(old)
	if destroy == nil || len(destroy.TornDown()) == 0 {
		return ""
	}
	actions := destroy.Destructive()
	if !target.Unknown.Everything && len(target.Unknown.Instances) == 0 {
		if create, problems := planner.Make(After(old, target), target, planner.Options{}); problems == nil {
			actions = phrase.Distinct(actions, create.Destructive())
		}
	}
	return fmt.Sprintf("these are torn down: %s. Destructive actions that may run: %s.", phrase.Names(destroy.TornDown(), 12), cmp.Or(phrase.Names(actions, 12), "none"))
}

// WarnOfTeardown names what the replacement of an assembly destroys.
func WarnOfTeardown(old *record.Record, target *concerto.Target) diag.List {
	if lost := losses(old, target); lost != "" {
		return diag.Warn("A replacement tears the assembly down first", fmt.Sprintf("The state holds an assembly named %q. If this plan replaces or destroys it, %s "+
			"No `assume` vouches for what is torn down. To keep it, use `terraform untaint` or a `moved` block.", old.Name, lost))
	}
	return nil
}

// RefuseVoidedProtection stops a plan that destroys an assembly, while a new one adopts and protects its instances.
func RefuseVoidedProtection(old *record.Record, target *concerto.Target) diag.List {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(After(old, target).Spent)), func(name string) bool { return !target.Instances[name].Protect })
	if len(names) == 0 {
		return nil
	}
	return diag.Fail("A protected instance would be torn down", fmt.Sprintf(
		"This resource assumes and protects %s, but the same plan destroys assembly %q, which has them now. "+
			"To keep them, use a `moved` block, or a `removed` block with `destroy = false`.", phrase.Names(names, 8), old.Name), "instances", names[0])
}

// warnOfRenaming names the teardown that -replace would add. Terraform shows the warnings of this plan call alone.
func warnOfRenaming(prior *record.Record, target *concerto.Target) diag.List {
	if prior.Name == target.Name || prior.Generation == "" {
		return nil
	}
	if lost := losses(prior, target); lost != "" {
		return diag.Warn("The assembly gets another name", "That runs nothing. But if this plan also replaces the resource, "+lost)
	}
	return nil
}

// Resume previews a create that goes on from a first apply which did not finish. Terraform shows
// the provider no state then, so the Plan is that of a create from nothing. It is unknown if
// that would hide a teardown.
func Resume(prior *record.Record, target *concerto.Target, keys Keys) (Preview, diag.List) {
	result, diagnostics := Change(record.New(), target, keys)
	if result.Status == nil {
		return result, diagnostics
	}
	detail := "An earlier first apply did not finish. This apply goes on from there and runs no finished action again."
	if plan, problems := planner.Make(prior, target, planner.Options{}); problems == nil {
		estimate, _ := Estimate(plan, prior.History())
		detail += " What is left:\n\n" + cmp.Or(summarise(plan, estimate, ""), "  nothing")
		diagnostics = append(diagnostics, plan.Warnings...)
		for name, left := range expectedStatus(plan, target) {
			status := result.Status[name]
			status.Outputs.admit(left.Outputs)
			status.SensitiveOutputs.admit(left.SensitiveOutputs)
			result.Status[name] = status
		}
		if result.Plan != nil && len(result.Plan.Lacks(plan)) > 0 {
			result.Plan = nil
		}
	}
	return result, append(diagnostics, diag.Warn("An unfinished first apply is resumed", detail)...)
}
