package fleet

import (
	"context"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/runner"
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
			f.learned(st).Enter(r, st.key)
		}
	}
	if !finished {
		return
	}
	used := r.Inhabited()
	for key, m := range r.Machines {
		switch {
		case used[key]:
		case record.IsRetired(key):
			delete(r.Machines, key)
		case key == concerto.Local:
			r.Machines[key] = record.Machine{}
		default:
			m.Marked, m.Space, m.Stamp, m.Adopted = "", "", "", false
			r.Machines[key] = m
		}
	}
}

// Leave brings the markers up to date and removes receipts that no apply can
// need again. None of it is essential, so it is bounded and its errors are only logged.
func (f *Fleet) Leave(r *record.Record, result runner.Result, destroyed bool) {
	ready := slices.DeleteFunc(f.sorted(), func(st *site) bool { return !st.ready() })
	patience := tidyPatience
	if result.Interrupted {
		patience = interruptPatience
	}
	tidy := func(work func(ctx context.Context, st *site) error) {
		each(context.Background(), patience, ready, func(ctx context.Context, st *site) {
			if err := work(ctx, st); err != nil {
				f.config.Settings.Logger.Warn("could not tidy a host", "host", record.HostName(st.key), "error", err)
			}
		})
	}
	if destroyed {
		tidy(func(ctx context.Context, st *site) error {
			if err := st.machine.Clear(ctx, st.space); err != nil {
				return err
			}
			return st.machine.SetMarker(ctx, f.name, "")
		})
		return
	}
	used := r.Inhabited()
	vacates := result.Finished && slices.ContainsFunc(ready, func(st *site) bool { return !used[st.key] })
	// Two hosts may share a home directory, so those that stay are marked last.
	if vacates {
		tidy(func(ctx context.Context, st *site) error {
			if used[st.key] {
				return nil
			}
			return st.machine.SetMarker(ctx, f.name, f.markerFor(st, released))
		})
	}
	tidy(func(ctx context.Context, st *site) error {
		if (f.ours.State == creating || vacates) && (used[st.key] || !result.Finished) {
			if err := st.machine.SetMarker(ctx, f.name, f.markerFor(st, owned)); err != nil {
				return err
			}
		}
		if len(st.old) == 0 || !result.Finished {
			return nil
		}
		return st.machine.Prune(ctx, st.space, st.old)
	})
}
