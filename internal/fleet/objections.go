package fleet

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// A machine's objections are errors of its survey. Each says what was found, and how to go on.

func refuseStaleJournal(hostName, path string) error {
	return diag.Diagnostic{Kind: diag.StaleJournal, Summary: "The journal tells of an apply that a host does not know", Detail: fmt.Sprintf(
		"The work directory holds an unfinished first apply, but host %s no longer has its marker. "+
			"It was wiped, or the assembly was destroyed from elsewhere. "+
			"To start from nothing, delete %s and apply again.", hostName, path)}
}

const replaceAgain = "If a replacement of this assembly was killed, apply with -replace again, which resumes it."

func refuseOutlived(hostName, assembly string) error {
	return diag.Diagnostic{Kind: diag.NameTaken, Summary: "The state is out of date", Detail: fmt.Sprintf(
		"Assembly %q has been destroyed on host %s, and this state does not know. %s "+
			"If there is a newer state, use that.", assembly, hostName, replaceAgain)}
}

func refuseOutdated(hostName, assembly string) error {
	return diag.Diagnostic{Summary: "The state is out of date", Detail: fmt.Sprintf(
		"Host %s has seen applies of assembly %q finish that this state does not know. Use the newer state. "+
			"If there is none, look at the host, and say with `assume` where each of its instances is.", hostName, assembly)}
}

func (f *Fleet) refuseForeign(hostName string, found Marker, state custody.State, here *residents) error {
	detail := fmt.Sprintf("Host %s carries another assembly named %q, which another state manages or once managed.", hostName, f.name)
	switch {
	case f.ours.State != creating:
		detail += " " + replaceAgain
	case state == custody.Returned:
		detail += " It was created from this directory. If Terraform was killed before it had saved that, " +
			"so that no state holds it, apply with CONCERTO_RESUME=" + found.Generation + "."
	case state == custody.Unsaved:
		detail += " Its first apply, by an earlier release, was cut off, and was for a different configuration: apply that one again to resume it."
	}
	if f.ours.State == creating && state != custody.Returned {
		detail += " If it is this resource's own failed first apply, run `terraform untaint`."
	}
	detail += " Otherwise destroy that one first (so it cannot be replaced under create_before_destroy), " +
		"give this one another `name`, or adopt what runs there with `assume`."
	if here.someVouched() {
		detail += " An assumption vouches for its own instance alone, and these have no new one: " + phrase.Names(here.unvouched, 8) +
			". One that is not there yet can assume its initial place."
	}
	return diag.Diagnostic{Kind: diag.NameTaken, Summary: "The name is taken on a host", Detail: detail}
}

// RefuseAssumptions objects to assumptions that an earlier generation has taken. where says how that is known.
func RefuseAssumptions(where string, instances []string, stillHeld bool) diag.Diagnostic {
	refusal := diag.Diagnostic{Summary: "An assumption has been used before", Path: diag.Path{"instances", instances[0], "assume"}}
	since, otherwise := "has torn it down since", "To deploy it anew, take `assume` out."
	if stillHeld {
		refusal.Kind, since, otherwise = diag.NameTaken, "still holds it", "That takes it away from the state that manages it now."
	}
	refusal.Detail = fmt.Sprintf(
		"The `assume` of %s was taken by an earlier assembly %s, which %s. An assumption vouches only once. "+
			"If you have checked that it is true today, give it a new `trigger`. %s", phrase.Names(instances, 8), where, since, otherwise)
	return refusal
}

const unknownRuns = "A host has run actions that the state does not know"

func actionsOf(runs []record.RunID) string {
	actions := make([]string, len(runs))
	for i, id := range runs {
		actions[i] = id.Action()
	}
	slices.Sort(actions)
	return phrase.Names(slices.Compact(actions), 12)
}

func reportUnaccounted(hostName string, runs []record.RunID) diag.Diagnostic {
	return diag.Diagnostic{Summary: unknownRuns, Detail: fmt.Sprintf(
		"An apply whose result was lost ran these on host %s, and they are no part of this one: %s. "+
			"Everything else is done. Look at the host, and say with `assume` where each of those instances is.", hostName, actionsOf(runs))}
}

func refuseRuns(runs []record.RunID, format, hostName string) error {
	if len(runs) == 0 {
		return nil
	}
	return diag.Diagnostic{Summary: unknownRuns, Detail: fmt.Sprintf(format, hostName, actionsOf(runs))}
}

func refuseOlder(hostName string, runs []record.RunID) error {
	return refuseRuns(runs, "An apply of a different configuration ran these on host %s and finished, so this state is out of date: %s. "+
		"Use the newer state. If Terraform was killed before it had saved that, apply that configuration again, which collects its results, "+
		"and then this one.", hostName)
}

func refuseUndescribed(hostName string, runs []record.RunID) error {
	return refuseRuns(runs, "An earlier release of the provider ran these on host %s, and neither the state nor the journal here holds them: %s. "+
		"Its receipts do not say what they were. Apply that configuration again, with that release if the apply had failed, and then this one. "+
		"If the state is out of date, use the newer one. Or look at the host, and say with `assume` where each of those instances is.", hostName)
}

func refuseDamaged(hostName string, runs []record.RunID) error {
	return refuseRuns(runs, "An apply whose result was lost ran these on host %s, and the host has lost the files that say what they were: %s. "+
		"Look at the host, and say with `assume` where each of those instances is.", hostName)
}

func reportLate(hostName string, runs []record.RunID) error {
	return refuseRuns(runs, "Host %s answered only after the work had begun, with the receipts of an apply whose result was lost: %s. "+
		"Apply again, which waits for them.", hostName)
}

func reportWiped(hostName string, instances []string) diag.Diagnostic {
	return diag.Diagnostic{Summary: "A host has lost the assembly's marker", Detail: fmt.Sprintf(
		"The marker in ~/.concerto on host %s is gone, so nothing shows that these are still where the state has them: %s. "+
			"Look at the host. If it was rebuilt, give it a new `id`, which deploys them anew. Otherwise say with `assume` where each of them is, "+
			"also if only those files were lost. Until then every apply stops here.", hostName, phrase.Names(instances, 8))}
}

func warnOfWiped(hostName string, instances []string) diag.List {
	return diag.Warn("A teardown runs on a host that has lost the assembly's marker", fmt.Sprintf(
		"The marker in ~/.concerto on host %s is gone, so nothing shows that these are still there: %s. Their teardown runs all the same. "+
			"If the address leads to another machine now, they may still run on the former one.", hostName, phrase.Names(instances, 8)))
}
