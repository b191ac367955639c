package assembly

import (
	"context"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/health"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/runner"
)

// recover folds into the record what the hosts know of applies whose results were lost, and reports whether there was any.
// A refresh has mostly done that. It does not know the hosts that are new, and none comes before a create.
func (a *apply) recover(ctx context.Context) bool {
	unasked := a.unjournalled && a.hasVacantNewHost()
	if !a.record.Recovered && !a.fleet.IsBehind() && !unasked {
		return false
	}
	a.unjournalled = false
	found := a.fleet.Recover(ctx, a.record, a.first.Start)
	a.record.Recovered, a.first.Start.Recovered = false, false
	if len(found) == 0 {
		return false
	}
	if learned := runner.Fold(a.record, a.first.Start, found, a.settings.Secrets); len(learned) > 0 {
		a.recovered = true
		a.log.Note("the receipts of an apply whose result was lost tell of " + phrase.Names(learned, 8))
		a.checkRecovered(ctx)
	}
	return true
}

// checkRecovered runs the checks that a refresh would have. Until then, an instance that serves would count as down.
func (a *apply) checkRecovered(ctx context.Context) {
	round := health.Prepare(a.record, a.keys(), a.settings.Secrets)
	if round.OnlyOwed(); !a.settings.SkipChecks && !round.Empty() {
		// What is not well shows in the plan that follows.
		_, _ = round.Run(ctx, a.access())
	}
}

// hasVacantNewHost reports whether the configuration has a host that neither the refresh nor the plan has asked.
func (a *apply) hasVacantNewHost() bool {
	for key := range a.first.Start.Searchable() {
		if _, known := a.record.Machines[key]; !known && key != concerto.Local && !a.fleet.Approached(key) {
			return true
		}
	}
	return false
}
