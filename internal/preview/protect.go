package preview

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

func checkProtection(plan *planner.Plan) diag.List {
	var diagnostics diag.List
	for _, c := range plan.Changes {
		name := record.InstanceName(c.Instance)
		if !c.Forbidden || untouched(plan, c) {
			continue
		}
		detail := fmt.Sprintf("%s has `protect` set, and this would tear it down: %s.", name, describe(c))
		if slices.Contains(plan.Uncertain, c.Instance) {
			detail += " That is the worst case of a value that is not known yet."
		}
		detail += " If that is meant, first apply `protect = false` with the instance still in the configuration."
		diagnostics = append(diagnostics, diag.Fail("A protected instance would be torn down", detail, "instances", name)...)
	}
	return diagnostics
}

// untouched reports whether an instance is removed before any of its actions
// ever started, as when its host's address had a typo.
func untouched(plan *planner.Plan, c *planner.Change) bool {
	t := plan.Start.TypeOf(c.Entry)
	return c.Removed && plan.Start.Open && c.Entry.Assumed == "" && len(t.Transitions) > 0 &&
		plan.Start.Machines[c.Entry.Host].Marked == "" && slices.Equal(c.Entry.Places, []string{t.Def.Initial})
}

// Protected lists the instances that a target protects, under their former names too.
func Protected(target *concerto.Target) (names []string) {
	for name, in := range target.Instances {
		if in.Protect {
			names = append(names, name, cmp.Or(in.MovedFrom, name))
		}
	}
	return phrase.Distinct(names)
}

// Protect brings into a record the `protect` that a configuration gives some instances, in sorted order, for a destroy, which sees none.
func Protect(r *record.Record, names []string) {
	for name, in := range r.Instances {
		_, listed := slices.BinarySearch(names, name)
		in.Protect = in.Protect || listed
	}
}

// RefuseUnapplied stops the destroy of instances that the configuration keeps from a teardown, while the record does not know yet.
func RefuseUnapplied(r *record.Record, kept []string) diag.List {
	var names []string
	kept = phrase.Distinct(kept)
	for key, in := range r.Residents() {
		if _, listed := slices.BinarySearch(kept, record.InstanceName(key)); listed && !in.Protect && !in.Forget {
			names = append(names, record.InstanceName(key))
		}
	}
	if names == nil {
		return nil
	}
	return diag.Fail("A protected instance would be torn down", fmt.Sprintf(
		"This plan destroys assembly %q, but the configuration now gives `protect` or `on_remove = \"forget\"` to %s. "+
			"If the teardown is meant, take that out. Otherwise apply the edit first; if the resource was renamed, with a `moved` block.",
		r.Name, phrase.Names(phrase.Distinct(names), 12)), "instances", names[0])
}
