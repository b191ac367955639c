package guarantee_test

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/planner"
)

// roll restarts the users of one database, a tenth of them at a time. They share a type.
func roll(b *testing.B, instances int, more string) guarantee.Change {
	b.Helper()
	more += group(instances-1, `"max_unavailable": "10%"`)
	before, after := targetOf(b, tiers("restarts", instances-1, 0, 0), more), targetOf(b, tiers("restarts", instances-1, 0, 1), more)
	return changeOf(deployed(b, before), after, planner.Options{})
}

func BenchmarkAtLeast(b *testing.B) {
	for _, instances := range []int{100, 1000} {
		b.Run(fmt.Sprint(instances), func(b *testing.B) {
			c := roll(b, instances, promise("web*.up", `, "at_least": "90%"`))
			for b.Loop() {
				if refusal := guarantee.Judge(c); refusal != nil {
					b.Fatal(refusal)
				}
			}
		})
	}
}
