package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/store/record"
)

// sweepTries bounds the applies that a machine can delay which is gone for good.
const sweepTries = 3

func vacancyOf(r *record.Record, key string) record.Vacancy {
	v := record.Vacancy{Key: key, Route: map[string]record.Machine{}}
	for ; key != ""; key = r.Machines[key].Bastion {
		v.Route[key] = r.Machines[key]
	}
	return v
}

// Sweep removes the assembly's files from the machines that earlier applies have left. This apply began from their result.
func (f *Fleet) Sweep(ctx context.Context, r *record.Record) {
	vacated := slices.Clone(r.Vacated)
	var all sync.WaitGroup
	for i := range vacated {
		all.Go(func() {
			v := &vacated[i]
			if v.Tries++; f.isLost(v.Key) {
				return
			}
			if err := f.sweep(ctx, *v); err != nil {
				f.config.Settings.Logger.Warn("could not clean a former host", "host", record.HostName(v.Key), "error", err)
			} else {
				v.Tries = sweepTries
			}
		})
	}
	all.Wait()
	r.Vacated = slices.DeleteFunc(vacated, func(v record.Vacancy) bool { return v.Tries >= sweepTries })
}

func (f *Fleet) sweep(ctx context.Context, v record.Vacancy) error {
	target, err := f.config.target(v.Route, v.Key)
	if err != nil {
		return err
	}
	machine, left := f.pool.Machine(target), v.Route[v.Key]
	if err := machine.Probe(ctx, visitPatience); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tidyPatience)
	defer cancel()
	found, err := readMarker(ctx, &sight{machine: machine}, left.Marked)
	if err != nil || found.State != released || found.Generation != f.ours.Generation || found.stamp() != left.Stamp {
		// The machine is in use again, by this assembly or another.
		return err
	}
	// A marker stays where an assumption must not vouch again.
	if len(found.Spent) == 0 {
		err = machine.SetMarker(ctx, left.Marked, "")
		if found.Renamed {
			err = errors.Join(err, machine.SetMarker(ctx, signpost(found.Generation), ""))
		}
	}
	return errors.Join(err, machine.Clear(ctx, found.Space))
}
