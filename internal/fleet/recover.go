package fleet

import (
	"context"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/store/record"
)

// Recover reads, on every machine that may have some, the receipts of the applies whose results were lost.
func (v *Visitor) Recover(ctx context.Context) []receipt.Found {
	return v.recover(ctx, nil)
}

func (v *Visitor) recover(ctx context.Context, surveyed map[string]*site) []receipt.Found {
	keys := slices.DeleteFunc(slices.Sorted(v.record.Searchable()), func(key string) bool { return surveyed[key] != nil })
	found := make([]receipt.Found, len(keys))
	var all sync.WaitGroup
	for i, key := range keys {
		all.Go(func() {
			// A machine that does not answer is asked again before anything runs there.
			if visit, err := v.Visit(ctx, key); err == nil && (visit.Behind || visit.Doubt == "" && visit.found.Succeeded != nil) {
				found[i] = visit.found
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(found, func(f receipt.Found) bool { return f.Key == "" })
}

// IsBehind reports whether a machine has told of an apply whose result was lost.
func (f *Fleet) IsBehind() bool {
	return slices.ContainsFunc(f.sorted(), func(st *site) bool { return closed(st.surveyed) && st.isBehind() })
}

func (st *site) isBehind() bool { return st.err == nil && (len(st.Runs) > 0 || st.behind) }

// Recover is that of a Visitor, for the machines of an apply. start is that of its plan. A first apply that no state holds goes
// on under its own generation, which is then written into r.
func (f *Fleet) Recover(ctx context.Context, r, start *record.Record) (found []receipt.Found) {
	for _, st := range f.sorted() {
		wait(ctx, st.tried, nil)
		if !closed(st.surveyed) || st.err != nil || !st.isBehind() && st.Succeeded == nil {
			continue
		}
		found = append(found, st.Found)
		if st.found.Generation != r.Generation && len(r.Instances) == 0 && f.config.Custody(st.found.Generation) == custody.Unsaved {
			r.Generation, r.Creates = st.found.Generation, st.found.Creates+1
		}
	}
	view := &record.Record{Name: start.Name, Generation: r.Generation, Creates: r.Creates, Machines: start.Machines}
	visitor := &Visitor{access: f.config.Access, pool: f.pool, record: view, knows: f.knows, resumes: f.resumes, silent: map[string]error{}}
	return append(found, visitor.recover(ctx, f.sites)...)
}

// Renewed returns a fleet for a record that has learned more. It keeps the connections and the locks.
func (f *Fleet) Renewed(prior *record.Record, plan *planner.Plan) *Fleet {
	return newFleet(f.config, f.pool, f.owner, prior, plan)
}
