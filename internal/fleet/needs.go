package fleet

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/planner"
)

// Needs lists, by instance, the machines in doubt that it must hear from before
// it starts. Otherwise a user would stop for a provider that cannot be changed,
// or an instance leave its machine for one that cannot be reached, and stay down.
func (f *Fleet) Needs(plan *planner.Plan, target *concerto.Target, schedule *perf.Schedule) map[string][]string {
	goesDown := map[string]bool{}
	for _, o := range schedule.Outages {
		goesDown[o.Port[:strings.LastIndex(o.Port, ".")]] = true
	}
	followers := map[string][]string{}
	for _, c := range plan.Changes {
		if c.Added || c.Removed {
			continue
		}
		for _, connection := range target.Instances[c.Instance].Connections {
			// The user of a group that only rolls stays up.
			if !connection.Group || c.Follows != "" {
				for _, member := range connection.Members {
					followers[member.Instance] = append(followers[member.Instance], c.Instance)
				}
			}
		}
	}
	needs, busy := map[string][]string{}, plan.BusyMachines()
	for _, key := range slices.Sorted(maps.Keys(busy)) {
		if st := f.sites[key]; closed(st.surveyed) && st.err == nil {
			continue
		}
		var todo []string
		for _, c := range busy[key] {
			if goesDown[c.Instance] || strings.HasSuffix(c.Name, concerto.Successor) {
				todo = append(todo, c.Instance)
			}
		}
		for seen := map[string]bool{}; len(todo) > 0; todo = todo[1:] {
			if name := todo[0]; !seen[name] {
				seen[name], needs[name] = true, append(needs[name], key)
				if goesDown[name] {
					todo = append(todo, followers[name]...)
				}
			}
		}
	}
	return needs
}
