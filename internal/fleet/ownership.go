package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// survey locks a machine, and reads what earlier applies left there. An error
// that is a diag.Diagnostic is the machine's objection to the whole apply.
func (f *Fleet) survey(ctx context.Context, st *site) error {
	entry, name := f.machines[st.key], record.HostName(st.key)
	if err := st.machine.Lock(ctx, f.name, f.owner); errors.Is(err, host.ErrBusy) {
		return diag.Diagnostic{Summary: "Another apply of this assembly is running", Detail: fmt.Sprintf(
			"Host %s is locked by another apply of assembly %q. Wait for it to end.", name, f.name)}
	} else if err != nil {
		return err
	}
	// After a renaming, the new name must be free and the marker is under the old one.
	for _, under := range slices.Compact([]string{f.name, cmp.Or(entry.Marked, f.name)}) {
		found, err := readMarker(ctx, st.machine, under)
		if err != nil {
			return err
		}
		if found.Generation != "" && (st.found.Generation == "" || st.found.State == released) {
			st.found = found
		}
	}
	st.space = cmp.Or(entry.Space, f.ours.Generation)
	found := st.found
	wiped := found.Generation == "" && entry.Marked != "" && !entry.Adopted
	if wiped && f.config.ResumedJournal != "" && st.key == name && name != concerto.Local {
		return diag.Diagnostic{Kind: diag.StaleJournal, Summary: "The journal tells of an apply that a host does not know", Detail: fmt.Sprintf(
			"The work directory holds an unfinished first apply, but host %s no longer has its marker. "+
				"It was wiped, or the assembly was destroyed from elsewhere. "+
				"To start from nothing, delete %s and apply again.", name, f.config.ResumedJournal)}
	}
	foreign := found.Generation != f.ours.Generation || found.Creates > f.ours.Creates && found.State == owned
	if found.Generation == "" || foreign && found.State == released {
		return nil
	}
	runs, err := st.machine.Runs(ctx, found.Space)
	if err != nil {
		return err
	}
	resumes := found.Serial == f.ours.Serial && f.config.Fingerprint.Matches(found.Digest)
	switch {
	case !foreign, found.State == creating && f.ours.State == creating && (resumes || len(runs) == 0):
	case entry.Adopted:
		return nil
	default:
		return f.refuseForeign(name, found)
	}
	st.space = found.Space
	st.old, st.unknown = f.knows.sort(found, runs)
	if st.overruled = !resumes; !resumes && !entry.Adopted {
		return refuseUnknown(name, st.unknown)
	}
	return nil
}

func (f *Fleet) refuseForeign(hostName string, found Marker) error {
	detail := fmt.Sprintf("Host %s carries another assembly named %q, which another state manages or once managed. ", hostName, f.name)
	if found.State == creating {
		detail += "Its first apply was cut off, and was for a different configuration: " +
			"apply that configuration again to resume it. Otherwise give"
	} else {
		if f.config.CreatedHere(found.Generation) {
			detail += "It was created from this directory: if Terraform was killed before it had saved that, " +
				"apply the same configuration again, which resumes it. "
		}
		detail += "Destroy that one first (so it cannot be replaced under create_before_destroy), give"
	}
	detail += " this one another `name`, or adopt what runs there with `assume`."
	return diag.Diagnostic{Kind: diag.NameTaken, Summary: "The name is taken on a host", Detail: detail}
}

func refuseUnknown(hostName string, unknown []record.RunID) error {
	var actions []string
	for _, id := range unknown {
		if !id.Undo() {
			actions = append(actions, id.Action())
		}
	}
	if len(actions) == 0 {
		return nil
	}
	slices.Sort(actions)
	return diag.Diagnostic{Summary: "A host has run actions that the state does not know", Detail: fmt.Sprintf(
		"An apply of a different configuration ran these on host %s, and neither the state nor the journal here holds it: %s. "+
			"Apply that configuration again, which collects its results, and then this one. "+
			"If the state is out of date, use the newer one. "+
			"Or look at the host, and say where its instances are with `assume`.", hostName, phrase.Names(slices.Compact(actions), 12))}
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
			if st.claimErr = st.err; st.err == nil {
				st.claimErr = f.mark(ctx, st)
			}
		}()
	}
}

func (f *Fleet) mark(ctx context.Context, st *site) error {
	var ids []string
	for _, id := range st.unknown {
		if !f.knows.undos[id] {
			ids = append(ids, id.String())
		}
		if !st.overruled && !f.limited {
			continue
		}
		// Actions of an apply that was lost may still run, under locks that this one knows nothing of.
		if _, err := st.machine.Collect(ctx, host.Action{Space: st.space, ID: id.String()}); err != nil {
			return err
		}
	}
	if st.overruled && len(ids) > 0 {
		if err := st.machine.Prune(ctx, st.space, ids); err != nil {
			return err
		}
	}
	if err := st.machine.SetMarker(ctx, f.name, f.markerFor(st, f.ours.State)); err != nil {
		return err
	}
	if former := f.machines[st.key].Marked; former != "" && former != f.name {
		return st.machine.SetMarker(ctx, former, "")
	}
	return nil
}

func (f *Fleet) markerFor(st *site, state markerState) string {
	m := f.ours
	m.Space, m.State = st.space, state
	return m.String()
}
