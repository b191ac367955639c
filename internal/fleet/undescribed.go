package fleet

import (
	"context"
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// A receipt of formats 1 and 2 has only its id. If the apply that left it was lost, an apply of the same configuration can
// still take it up: it gives the same run the same id, and so collects it.

// lacksCounted reports whether the record knows nothing of such a run.
func (k knowledge) lacksCounted(m Marker, id record.RunID) bool {
	if id.Serial == k.serial {
		return id.Count > k.spent[id.Name]
	}
	// The marker tells of an apply that the record never saw, unless that one only left the host.
	return id.Serial == m.Serial && !k.stamps[m.stamp()] && (m.State != released || id.Serial > k.serial)
}

// admitUndescribed decides whether the apply takes up a machine's receipts of those formats, sets them aside or is refused.
func (f *Fleet) admitUndescribed(st *site) error {
	unvouched := f.residents[st.key].unvouchedRuns(st.undescribed)
	// Settling has taken instances back to where the same run is due again.
	st.overruled = f.knows.repairedOnly(st.found) || !f.resumes(st.found) || slices.ContainsFunc(unvouched, record.RunID.Settles)
	if !st.overruled || f.knows.repairedOnly(st.found) {
		return nil
	}
	// An undo that was owed may have run, and runs again harmlessly.
	return refuseUndescribed(record.HostName(st.key), slices.DeleteFunc(unvouched, record.RunID.Undo))
}

// repairedOnly reports whether the apply of a marker had the configuration that the record has reached. What it has left
// undone, the checks find.
func (k knowledge) repairedOnly(m Marker) bool {
	return m.Serial == k.serial && k.reached != "" && k.reached == m.Digest
}

// adopted lists the ids that the runs on a machine are to take.
func (f *Fleet) adopted(st *site) []record.RunID {
	return slices.DeleteFunc(slices.Clone(st.undescribed), func(id record.RunID) bool { return st.overruled && !f.knows.undos[id] })
}

// awaitUndescribed waits for those runs, unless each is left to its own turn, and removes the ones that are set aside.
func (f *Fleet) awaitUndescribed(ctx context.Context, st *site) error {
	if !st.overruled && !f.limited {
		return nil
	}
	var aside []string
	for _, id := range st.undescribed {
		// They may still run, under locks that this apply knows nothing of.
		if _, err := st.machine.Collect(ctx, host.Action{Space: st.space, ID: id.String()}); err != nil {
			return err
		}
		if st.overruled && !f.knows.undos[id] {
			aside = append(aside, id.String())
		}
	}
	if aside == nil {
		return nil
	}
	return st.machine.Prune(ctx, st.space, aside, f.uploads[st.key]...)
}

// Unaccounted reports the runs that this apply was to take up, and has not come to. The record would be wrong about their instances.
func (f *Fleet) Unaccounted(r *record.Record) diag.List {
	var objections diag.List
	for _, st := range f.sorted() {
		if !st.ready() || st.overruled {
			continue
		}
		left := slices.DeleteFunc(f.residents[st.key].unvouchedRuns(st.undescribed), func(id record.RunID) bool { return id.Count <= r.Runs[id.Name] })
		if len(left) > 0 && len(r.Instances) > 0 {
			objections = append(objections, reportUnaccounted(record.HostName(st.key), left))
		}
	}
	return objections
}

// Began reports whether an instance has such a run that is still to be taken up.
func (f *Fleet) Began(r *record.Record, instance string) bool {
	in := r.Instances[instance]
	if in == nil {
		return false
	}
	st := f.sites[in.Host]
	return st != nil && closed(st.surveyed) && !st.overruled && slices.ContainsFunc(st.undescribed, func(id record.RunID) bool {
		return id.Count > r.Runs[id.Name] && id.Instance() == instance
	})
}
