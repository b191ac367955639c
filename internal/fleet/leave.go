package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-concerto/internal/store/record"
)

const (
	// tidyPatience bounds the work on hosts after the last action; interruptPatience does after Ctrl-C.
	tidyPatience      = 20 * time.Second
	interruptPatience = 400 * time.Millisecond
)

// AwaitClaims waits for the machines that had no action to wait for them.
func (f *Fleet) AwaitClaims(ctx context.Context) {
	each(ctx, probePatience, f.sorted(), func(ctx context.Context, st *site) { wait(ctx, st.claimed, nil) })
}

// Record writes what was learned of the machines into the record. After a
// finished apply, it drops those that have no instance any more.
func (f *Fleet) Record(r *record.Record, finished bool) {
	for _, st := range f.sites {
		if st.ready() {
			st.cleared = finished && f.inDoubt(st) && len(f.residents[st.key].staying) == 0
			f.learned(st).Enter(r, st.key)
		} else if m, known := r.Machines[st.key]; known && closed(st.surveyed) && st.err != nil {
			m.Announced = f.machines[st.key].Announced
			r.Machines[st.key] = m
		} else if known && closed(st.surveyed) && len(st.Runs) > 0 {
			// The next apply then waits for this machine.
			m.Doubt = record.UnknownRuns
			r.Machines[st.key] = m
		}
	}
	if !finished {
		return
	}
	used := r.Inhabited()
	for _, st := range f.sorted() {
		if st.ready() && !used[st.key] {
			r.Vacated = append(slices.Clip(r.Vacated), vacancyOf(r, st.key))
		}
	}
	for key, m := range r.Machines {
		switch {
		case used[key]:
		case record.IsRetired(key):
			delete(r.Machines, key)
		default:
			r.Machines[key] = m.Unmark()
		}
	}
}

// Ending says how an apply has ended.
type Ending struct {
	Finished, Interrupted bool
	// Unheard is set when Terraform is no longer there to save the end.
	Unheard bool
	// Destroyed is set after a finished destroy, and Replaced if a create is to follow it.
	Destroyed, Replaced bool
}

// Leave brings the markers up to date and removes receipts that no apply can
// need again. None of it is essential, so it is bounded and its errors are only logged.
func (f *Fleet) Leave(r *record.Record, end Ending) {
	ready := slices.DeleteFunc(f.sorted(), func(st *site) bool { return !st.ready() })
	patience := tidyPatience
	if end.Interrupted {
		patience = interruptPatience
	}
	tidy := func(work func(ctx context.Context, st *site) error) {
		each(context.Background(), patience, ready, func(ctx context.Context, st *site) {
			if err := work(ctx, st); err != nil {
				f.config.Settings.Logger.Warn("could not tidy a host", "host", record.HostName(st.key), "error", err)
			}
		})
	}
	if end.Destroyed {
		tidy(func(ctx context.Context, st *site) error { return f.clear(ctx, st, end.Replaced) })
		return
	}
	state := owned
	if end.Unheard {
		state = f.ours.State
	}
	f.ours.Finished = end.Finished && !end.Unheard
	used, uploads := r.Inhabited(), r.UploadsInEffect()
	vacates := end.Finished && slices.ContainsFunc(ready, func(st *site) bool { return !used[st.key] })
	// Two hosts may share a home directory, so those that stay are marked last.
	if vacates {
		tidy(func(ctx context.Context, st *site) error {
			if used[st.key] {
				return nil
			}
			return st.machine.SetMarker(ctx, f.name, f.markerFor(st, released).String())
		})
	}
	tidy(func(ctx context.Context, st *site) error {
		var pruned error
		if len(st.old) > 0 && end.Finished {
			pruned = st.machine.Prune(ctx, st.space, st.old, uploads[st.key]...)
		}
		if (f.ours.State != state || end.Finished) && (used[st.key] || !end.Finished) {
			return errors.Join(pruned, st.machine.Part(ctx, f.name, f.markerFor(st, state).String()))
		}
		return pruned
	})
}

// clear removes a destroyed assembly's files from a machine. A marker stays only where a later
// apply needs it: Terraform may not save a replacement, and an assumption must not vouch again.
func (f *Fleet) clear(ctx context.Context, st *site, replaced bool) error {
	last, text := f.markerFor(st, destroyed), ""
	if replaced || len(last.Spent) > 0 {
		text = last.String()
	}
	// The marker goes first, since it would vouch for receipts that are no longer there.
	err := errors.Join(st.machine.SetMarker(ctx, f.name, text), st.machine.Clear(ctx, st.space))
	if last.Renamed && text == "" {
		err = errors.Join(err, st.machine.SetMarker(ctx, signpost(f.ours.Generation), ""))
	}
	return err
}
