package review

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Repairs is what can be mended while a plan is not applied.
type Repairs struct {
	// Addresses and Generations name the assemblies.
	Addresses, Generations []string
	// Behaviors says what each instance runs, by `assembly/instance`.
	Behaviors map[string][]string
	// Digest is the same for repairs that try the same thing.
	Digest [sha256.Size]byte
}

// Repairs plans from the refreshed state to the arguments in it. If the plan is targeted, it keeps to the plan's assemblies.
func (s Saved) Repairs(targeted bool) Repairs {
	repairs, entries := Repairs{Behaviors: map[string][]string{}}, s.entries()
	for _, resource := range assembliesOf(s.document) {
		address, values := resource.Get("address").Text, resource.Get("values")
		if targeted && !slices.ContainsFunc(entries, func(e entry) bool { return e.address() == address }) {
			continue
		}
		plan := planRepairs(values)
		if plan == nil {
			continue
		}
		repairs.Addresses, repairs.Generations = append(repairs.Addresses, address), append(repairs.Generations, plan.Start.Generation)
		for instance, behaviors := range plan.Behaviors() {
			repairs.Behaviors[plan.Start.Name+"/"+instance] = behaviors
		}
	}
	repairs.Digest = sha256.Sum256(fmt.Append(nil, repairs.Addresses, repairs.Behaviors))
	return repairs
}

// planRepairs gives nil for what cannot be read, too. The plan's own verdict tells of that.
func planRepairs(values config.Value) *planner.Plan {
	r, err := record.Decode(values.Get("record").Text)
	if err != nil {
		return nil
	}
	applied, problems := config.Planned(values, config.MapValue(map[string]config.Value{"upload_sha256": values.Get("upload_sha256")}))
	if problems != nil {
		return nil
	}
	plan, _ := planner.Heal(r, applied)
	return plan
}
