package fleet

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
)

// apart is the most machines in doubt whose effects are worked out one by one. More are taken together.
const apart = 8

// Needs lists, by instance, the machines in doubt that it must hear from before it starts.
// Nothing goes down while a host that is needed to bring it back has not answered.
func (f *Fleet) Needs(plan *planner.Plan) map[string][]string {
	doubtful := slices.Sorted(maps.Keys(f.Silent()))
	size := 1
	if len(doubtful) > apart {
		size = len(doubtful)
	}
	needs := map[string][]string{}
	for machines := range slices.Chunk(doubtful, size) {
		for _, name := range preview.Stranded(plan, machines) {
			needs[name] = append(needs[name], machines...)
		}
	}
	return needs
}
