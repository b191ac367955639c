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
	return slices.Concat(diagnostics, diag.Warn(title, summarise(plan, estimate)), plan.Warnings)
}

// Protected lists the instances that a target protects, under their former names too.
func Protected(target *concerto.Target) []string {
	var names []string
	for name, in := range target.Instances {
		if in.Protect {
			names = append(names, name, cmp.Or(in.MovedFrom, name))
		}
	}
	return union(names, nil)
}

// Replace previews a destroy of old, and then a create. The Plan is that
// of the create, but its TornDown and Destructive cover the destroy too.
func Replace(old *record.Record, target *concerto.Target, keys Keys) (Preview, diag.List) {
	protected := slices.DeleteFunc(Protected(target), func(name string) bool { return old.Instances[name] == nil })
	if len(protected) > 0 {
		return Preview{}, diag.Fail("Replacing the assembly would tear down protected instances",
			"These instances have protect = true: "+phrase.Names(protected, 10)+". To replace them, apply protect = false first.")
	}
	destroy, diagnostics := teardown(old)
	if diagnostics.Failed() {
		return Preview{}, diagnostics
	}
	prior := record.New()
	prior.SpendAssumptions(old, target)
	result, diagnostics := Change(prior, target, keys)
	if p := result.Plan; p != nil {
		p.TornDown, p.Destructive = union(p.TornDown, destroy.TornDown()), union(p.Destructive, destroy.Destructive())
	}
	return result, append(WarnOfTeardown(old, target), diagnostics...)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// MayReplace previews a create beside an assembly of the same name in the state. Terraform does
// not tell a provider whether that one is tainted, or has left the configuration, so the Plan is unknown.
func MayReplace(old *record.Record, target *concerto.Target, keys Keys) (Preview, diag.List) {
	after := record.New()
	after.SpendAssumptions(old, target)
	result, diagnostics := Change(after, target, keys)
	if result.Plan = nil; len(after.Spent) > 0 {
		result.Status = nil
	}
	return result, append(WarnOfTeardown(old, target), diagnostics...)
}

// WarnOfTeardown names what the replacement of an assembly destroys.
func WarnOfTeardown(old *record.Record, target *concerto.Target) diag.List {
	destroy, _ := teardown(old)
	if destroy == nil || len(destroy.TornDown()) == 0 {
		return nil
	}
	detail := fmt.Sprintf("The state holds an assembly named %q. If this plan replaces or destroys it, these are torn down: %s.",
		old.Name, phrase.Names(destroy.TornDown(), 12))
	actions, after := destroy.Destructive(), record.New()
	if after.SpendAssumptions(old, target); len(after.Spent) > 0 && !target.Unknown.Everything && len(target.Unknown.Instances) == 0 {
		if create, problems := planner.Make(after, target, planner.Options{}); problems == nil {
			actions = union(actions, create.Destructive())
		}
	}
	if len(actions) > 0 {
		detail += " Destructive actions that may run: " + phrase.Names(actions, 12) + "."
	}
	return diag.Warn("A replacement tears the assembly down first",
		detail+" No `assume` vouches for what is torn down. To keep it, use `terraform untaint` or a `moved` block.")
}

// RefuseVoidedProtection stops a plan that destroys an assembly, while a new one adopts and protects its instances.
func RefuseVoidedProtection(old *record.Record, target *concerto.Target) diag.List {
	after := record.New()
	after.SpendAssumptions(old, target)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(after.Spent)), func(name string) bool { return !target.Instances[name].Protect })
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
	destroy, _ := teardown(prior)
	if destroy == nil || len(destroy.TornDown()) == 0 {
		return nil
	}
	return diag.Warn("The assembly gets another name", "That runs nothing. But if this plan also replaces the resource, these are torn down: "+
		phrase.Names(destroy.TornDown(), 12)+". Destructive actions that may then run: "+cmp.Or(phrase.Names(destroy.Destructive(), 12), "none")+".")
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
		detail += " What is left:\n\n" + cmp.Or(summarise(plan, estimate), "  nothing")
		diagnostics = append(diagnostics, plan.Warnings...)
		if result.Plan != nil && len(result.Plan.Lacks(plan)) > 0 {
			result.Plan = nil
		}
	}
	return result, append(diagnostics, diag.Warn("An unfinished first apply is resumed", detail)...)
}
