package health

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/store/record"
)

// noteUnchecked gives the instances that have no check to run the word of their machine's visit. errs goes by keys.
func (o *observations) noteUnchecked(r *record.Record, keys []string, errs []error) {
	for _, in := range r.Residents() {
		if at, asked := slices.BinarySearch(keys, in.Host); asked && len(r.CheckedPlaces(in)) == 0 {
			// A host is drained so that it may be switched off.
			silent := errs[at] != nil && !r.Conditions(in).Any(record.Drained)
			o.changed, in.Unreachable = o.changed || silent != in.Unreachable, silent
		}
	}
}

// Revisit asks after the hosts of unreachable instances that this refresh has not visited, since nothing else
// would end that condition. It reports whether the record has changed.
func Revisit(ctx context.Context, r *record.Record, access fleet.Access, skipChecks bool) bool {
	waiting := map[string][]*record.Instance{}
	for _, in := range r.Instances {
		if in.Unreachable && !r.IsLost(in) && (skipChecks || len(r.CheckedPlaces(in)) == 0 && !r.Machines[in.Host].ExpectsMarker(in.Host)) {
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
