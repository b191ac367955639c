package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// survey locks a machine, and reads what earlier applies left there. An error
// that is a diag.Diagnostic is the machine's objection to the whole apply.
func (f *Fleet) survey(ctx context.Context, st *site) error {
	entry, name := f.machines[st.key], record.HostName(st.key)
	if err := st.sight.take(ctx); err != nil {
		return err
	}
	found, err := findMarker(ctx, st.sight, f.name, f.ours.Generation, entry)
	if err != nil {
		return err
	}
	st.found, st.space = found, cmp.Or(entry.Space, f.ours.Generation)
	here := f.residents[st.key]
	met := found.meet(f.ours.Generation, f.ours.Creates, entry, f.config.Custody)
	var runs []string
	if met.Own || found.State == creating {
		if runs, err = st.sight.runs(ctx, found.Space); err != nil {
			return err
		}
	}
	if f.ours.State == creating {
		met.Call = custody.Create
	}
	met.Fits = len(runs) == 0 || found.Format > 2 || f.resumes(found)
	met.Untouched = found.State == creating && len(runs) == 0 && len(found.Spent) == 0
	met.Vouched = here.allVouched()
	switch verdict := custody.Decide(met); {
	case verdict == custody.Continue && found.Serial > f.ours.Serial && !met.Vouched:
		// The receipts need not show it, since a later apply removes them.
		return refuseOutdated(name, f.name)
	case verdict == custody.Continue:
		return f.takeUp(ctx, st, runs)
	case verdict == custody.Resume:
		untrue := Marker{Spent: slices.DeleteFunc(slices.Clone(found.Spent), func(digest string) bool { return slices.Contains(found.Vouched, digest) })}
		return cmp.Or(here.refuseSpent(name, untrue), f.takeUp(ctx, st, runs))
	case verdict == custody.Refuse && met.State == custody.Destroyed:
		return refuseOutlived(name, f.name)
	case verdict == custody.Refuse:
		return f.refuseForeign(name, found, met.State, here)
	case verdict == custody.Begin:
		st.wiped = entry.Marked != ""
		if f.config.ResumedJournal != "" && entry.ExpectsMarker(st.key) && !record.IsRetired(st.key) && !met.Vouched {
			return refuseStaleJournal(name, f.config.ResumedJournal)
		}
	}
	return here.refuseSpent(name, found)
}

// meet reads a marker for a record of the given generation. journal says what the work directory knows of another.
func (m Marker) meet(generation string, creates int, entry record.Machine, journal func(string) custody.State) custody.Case {
	own := m.Generation == generation
	switch {
	case m.State == destroyed:
		return custody.Case{State: custody.Destroyed, Own: own && entry.Marked != ""}
	case own && m.Creates > creates && m.State == owned:
		return custody.Case{State: custody.Superseded, Own: true}
	case own:
		return custody.Case{State: custody.Saved, Own: true}
	case !m.holds():
		return custody.Case{State: custody.Free}
	}
	switch known := journal(m.Generation); {
	case known == custody.Returned:
		return custody.Case{State: known}
	case m.State == creating && (known == custody.Unsaved || known == custody.HandedOver):
		return custody.Case{State: custody.Unsaved}
	}
	return custody.Case{State: custody.Saved}
}

func (f *Fleet) resumes(found Marker) bool {
	return found.Serial == f.ours.Serial && f.config.Fingerprint.Matches(found.Digest)
}

// takeUp goes on from the receipts that a machine has.
func (f *Fleet) takeUp(ctx context.Context, st *site, runs []string) (err error) {
	st.space = st.found.Space
	if st.inventory, err = f.knows.takeInventory(ctx, st.machine, st.key, st.found, runs); err != nil {
		return err
	}
	name, here := record.HostName(st.key), f.residents[st.key]
	// The same configuration shows that it is this state's own apply, and that Terraform was killed just as it returned.
	if unvouched := here.unvouchedRuns(st.newRuns()); len(unvouched) > 0 && f.knows.isOutdated(st.found, st.inventory) && !f.resumes(st.found) {
		return refuseOlder(name, unvouched)
	}
	return cmp.Or(refuseDamaged(name, here.unvouchedRuns(st.damaged)), f.admitUndescribed(st))
}

// inDoubt reports whether a machine has lost its marker, and no assumption has said since where its instances are.
func (f *Fleet) inDoubt(st *site) bool {
	return (st.wiped || st.found.Wiped) && f.machines[st.key].ExpectsMarker(st.key) && f.residents[st.key].someUnproved()
}

// lossOfMarker stops each apply that would keep an instance on a machine in doubt.
func (f *Fleet) lossOfMarker(st *site) (loss diag.Diagnostic, lost bool) {
	if !f.inDoubt(st) || len(f.residents[st.key].staying) == 0 {
		return loss, false
	}
	return reportWiped(record.HostName(st.key), f.residents[st.key].staying), true
}

// Losses reports the surveyed machines that have lost their marker.
func (f *Fleet) Losses() diag.List {
	var losses diag.List
	for _, st := range f.sorted() {
		if !closed(st.surveyed) || st.err != nil {
			continue
		}
		if loss, lost := f.lossOfMarker(st); lost {
			losses = append(losses, loss)
		}
	}
	return losses
}

// Announce notes in a record the markers that Claim is to write. A later apply then knows them for its own.
func (f *Fleet) Announce(r *record.Record) {
	for key := range f.sites {
		if m, known := r.Machines[key]; known && m.Stamp != f.ours.stamp() && !slices.Contains(m.Announced, f.ours.stamp()) {
			m.Announced = append(slices.Clip(m.Announced), f.ours.stamp())
			r.Machines[key] = m
		}
	}
}

// Claim marks each machine that has been approached as this apply's, as soon as its survey allows.
func (f *Fleet) Claim(ctx context.Context) {
	for _, st := range f.sites {
		if st.claiming {
			continue
		}
		st.claiming = true
		go func() {
			defer close(st.claimed)
			<-st.surveyed
			st.claimErr = st.err
			if st.err == nil {
				st.claimErr = f.mark(ctx, st)
			}
		}()
	}
}

func (f *Fleet) mark(ctx context.Context, st *site) error {
	if len(st.Runs) > 0 {
		return reportLate(record.HostName(st.key), st.newRuns())
	}
	if err := f.awaitUndescribed(ctx, st); err != nil {
		return err
	}
	if err := st.machine.SetMarker(ctx, f.name, f.markerFor(st, f.ours.State).String()); err != nil || !f.renames(st) {
		return err
	}
	if err := st.machine.SetMarker(ctx, signpost(f.ours.Generation), f.name); err != nil {
		return err
	}
	return st.machine.SetMarker(ctx, st.found.under, "")
}

// renames reports whether the assembly's marker on a machine lies under another name than it has now.
func (f *Fleet) renames(st *site) bool {
	return st.found.Generation == f.ours.Generation && st.found.under != f.name
}

func (f *Fleet) markerFor(st *site, state markerState) Marker {
	m := f.ours
	m.Space, m.State, m.SealKey = st.space, state, cmp.Or(st.found.SealKey, m.SealKey)
	m.Wiped = f.inDoubt(st) && !st.cleared
	var earlier []string
	if st.found.Generation == m.Generation {
		earlier, m.Renamed = st.found.Spent, st.found.Renamed || f.renames(st)
	}
	here := f.residents[st.key]
	m.Spent = here.spent(earlier)
	if state == creating && here.someVouched() {
		m.Vouched = slices.Compact(slices.Sorted(maps.Values(here.vouched)))
	}
	return m
}
