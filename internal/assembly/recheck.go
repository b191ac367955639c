package assembly

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// recheck follows a program that has finished. It asks the instances that a later step can have harmed or mended,
// and fails if one that has been changed is no longer healthy, or if any has become degraded.
func (a *apply) recheck(ctx context.Context) (diagnostics diag.List) {
	a.rechecked = true
	if a.settings.SkipChecks {
		return nil
	}
	r, changed := a.record, map[string]bool{}
	for _, c := range a.first.Changes {
		changed[c.Instance] = true
	}
	byInstance := a.prepareRechecks(changed)
	a.runChecks(ctx, slices.Concat(slices.Collect(maps.Values(byInstance))...))
	if ctx.Err() != nil {
		a.rechecked = false
		return diag.Fail("The apply was interrupted", "Only its last checks were left. The next apply continues from here.")
	}
	var failures []runner.Failure
	var sick []string
	for name, checks := range byInstance {
		in, verdict := r.Instances[name], check.Worst(checks)
		// The plan has promised the condition of one that was well and is left alone, unless the apply fails.
		if changed[name] || in.Finding != "" || verdict == check.Degraded {
			runner.Note(in, checks, true)
		}
		worst := checks[slices.IndexFunc(checks, func(c *check.Check) bool { return c.Verdict == verdict })]
		failure := runner.FailureOf(name, worst)
		switch {
		case changed[name] && verdict == check.Sick:
			in.Observe(r.TypeOf(in), worst.Place, false)
			failure.Summary = "had passed, and failed at the end of the apply (" + failure.Summary + ")"
		case changed[name] && verdict == check.Broken, in.Finding == record.FoundWorsened:
		case verdict == check.Sick && !a.sick[name]:
			sick = append(sick, name)
			continue
		default:
			continue
		}
		failures = append(failures, failure)
	}
	if sick != nil {
		slices.Sort(sick)
		diagnostics = diag.Warn("Some instances fail their checks", "The apply has not changed these, and they were sick at its end: "+
			phrase.Names(sick, 12)+". The next plan checks them again.")
	}
	return append(diagnostics, a.explainFailures(failures)...)
}

// prepareRechecks gives the checks of each instance that has a finding, or whose provider, user or fellow member has changed.
func (a *apply) prepareRechecks(changed map[string]bool) map[string][]*check.Check {
	near, changedMembers := map[string]bool{}, map[string]map[string]bool{}
	for _, r := range []*record.Record{a.before, a.record} {
		for name, in := range r.Residents() {
			for b := range in.Bindings() {
				near[name], near[b.Instance] = near[name] || changed[b.Instance], near[b.Instance] || changed[name]
			}
			if changed[name] && in.Group != "" {
				if changedMembers[in.Group] == nil {
					changedMembers[in.Group] = map[string]bool{}
				}
				changedMembers[in.Group][name] = true
			}
		}
	}
	r, silent, byInstance := a.record, a.silentMachines(), map[string][]*check.Check{}
	for name, in := range r.Services() {
		fellows := changedMembers[in.Group]
		affected := near[name] || len(fellows) > 1 || len(fellows) == 1 && !fellows[name] || in.Finding != "" && len(changed) > 0
		beyondReach := silent[in.Host] || r.Conditions(in).Any(record.Unreliable|record.Unreachable|record.InDoubt) || a.keys().CheckSecrets(r, in) != nil
		if !affected && in.Finding != record.FoundWorsened || beyondReach {
			continue
		}
		var while []check.Verdict
		if changed[name] {
			while = append(while, check.Sick)
		}
		if in.Finding != record.FoundDegraded {
			while = append(while, check.Degraded)
		}
		if checks := runner.Checks(r, name, in, r.CheckedPlaces(in), a.settings.Secrets); len(checks) > 0 {
			runner.Await(r.TypeOf(in), checks, while...)
			byInstance[name] = checks
		}
	}
	return byInstance
}

// runChecks also reaches machines on which the apply has had nothing to do. `cancel` ends its waits.
func (a *apply) runChecks(ctx context.Context, checks []*check.Check) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-a.cancelled:
			stop()
		case <-ctx.Done():
		}
	}()
	visitor := fleet.NewVisitor(a.access(), a.record)
	defer visitor.Close()
	visits := map[string]func() (fleet.Visit, error){}
	for _, c := range checks {
		visits[c.Machine] = sync.OnceValues(func() (fleet.Visit, error) { return visitor.Visit(ctx, c.Machine) })
	}
	check.NewDriver(func(ctx context.Context, key string) (check.Machine, error) {
		if a.fleet.Approached(key) {
			access, err := a.fleet.OpenForCheck(ctx, key)
			return access.Machine, err
		}
		visit, err := visits[key]()
		if err == nil && visit.Machine == nil {
			err = errors.New("its marker does not match the state")
		}
		return visit.Machine, err
	}).Run(ctx, checks)
}

// tolerateDegraded follows the report of the instances that have become degraded. To the next apply, they were so before.
func (a *apply) tolerateDegraded() {
	for _, in := range a.record.Instances {
		if in.Finding == record.FoundWorsened {
			in.Finding = record.FoundDegraded
		}
	}
}
