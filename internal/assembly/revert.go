package assembly

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform-provider-concerto/internal/aftermath"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/runner"
)

// resumeRevert makes the apply fail before it has run anything, so that it goes on to settle and revert.
func (a *apply) resumeRevert() diag.List {
	a.last = &runner.Result{}
	return diag.Fail("An earlier apply has failed", fmt.Sprintf(
		"It was reverting %s when it ended, so this apply has gone on with that, and has not tried the change again. "+
			"The next plan shows the change.", phrase.Names(a.record.Reverting(), 8)))
}

// findObstacles asks the hosts of a revert whether they answer, and have the uploads that it needs, before anything stops.
// It reports whether one does not, and has then added that to the setback or to what the apply knows as silent.
func (a *apply) findObstacles(ctx context.Context, plan *planner.Plan, setback planner.Setback) (found bool) {
	a.fleet.Approach(ctx, plan)
	var all sync.WaitGroup
	var mu sync.Mutex
	for key, changes := range plan.BusyMachines() {
		all.Go(func() {
			lacking, err := a.lackingUploads(ctx, key, plan, changes)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(setback.LacksUpload, lacking)
			found = found || len(lacking) > 0
			if err != nil && !setback.Silent[key] {
				a.silent[changes[0].Instance], found = true, true
			}
		})
	}
	all.Wait()
	return found
}

// lackingUploads names, by instance, a parameter whose upload some changes would apply and cannot be had.
func (a *apply) lackingUploads(ctx context.Context, key string, plan *planner.Plan, changes []*planner.Change) (map[string]string, error) {
	if err := a.fleet.Answers(ctx, key); err != nil {
		return nil, err
	}
	lacking, present := map[string]string{}, map[host.Upload]bool{}
	for _, c := range changes {
		for _, name := range plan.Applied(c) {
			p := c.Entry.Params[name]
			upload := host.Upload{Path: p.Path, SHA256: plan.Start.Text(p.Wanted())}
			if p.Wanted().Kind != concerto.Upload || present[upload] {
				continue
			}
			has, err := a.fleet.HasUpload(ctx, key, upload)
			if err != nil {
				return nil, err
			}
			present[upload] = has
			if !has {
				lacking[c.Instance] = name
			}
		}
	}
	return lacking, nil
}

// describeRevert says what is back, and where the rest is and why. The paragraph is empty if all is back.
func (a *apply) describeRevert(outcome aftermath.Outcome) (paragraph, sentences string) {
	reverted, left := outcome.Reverted, outcome.Left
	if len(reverted) > 0 {
		sentences = "Reverted to their previous values: " + phrase.Names(reverted, 20) + ". "
	}
	if len(left) == 0 {
		return "", sentences
	}
	var lines []string
	names := slices.Sorted(maps.Keys(left))
	for _, name := range names {
		where := name
		if e := a.record.Instances[name]; e != nil {
			where += ", at " + phrase.Some(a.record.Whereabouts(e))
		}
		lines = append(lines, where+": "+left[name].Why)
	}
	paragraph = "The revert leaves these as they are:\n  " + strings.Join(phrase.Lines(lines, 20), "\n  ") + "\n\n"
	return paragraph, sentences + "Not reverted: " + phrase.Names(names, 20) + ". "
}
