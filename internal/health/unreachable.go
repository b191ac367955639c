package health

import (
	"context"
	"sync"
	"sync/atomic"

	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/store/record"
)

// Revisit asks after the hosts of unreachable instances that no check of this refresh covers, since nothing else
// would end that condition. It reports whether the record has changed.
func Revisit(ctx context.Context, r *record.Record, access fleet.Access, skipChecks bool) bool {
	waiting := map[string][]*record.Instance{}
	for _, in := range r.Instances {
		if in.Unreachable && !r.IsLost(in) && (skipChecks || len(r.CheckedPlaces(in)) == 0) {
			waiting[in.Host] = append(waiting[in.Host], in)
		}
	}
	if len(waiting) == 0 {
		return false
	}
	visitor := fleet.NewVisitor(access, r)
	defer visitor.Close()
	var all sync.WaitGroup
	var changed atomic.Bool
	for key, instances := range waiting {
		all.Go(func() {
			if _, err := visitor.Visit(ctx, key); err == nil {
				for _, in := range instances {
					in.Unreachable = false
				}
				changed.Store(true)
			}
		})
	}
	all.Wait()
	return changed.Load()
}
