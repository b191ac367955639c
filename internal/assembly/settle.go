package assembly

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// settle brings back what only stepped aside for a change that has failed, reverts the assembly or the groups that ask for it,
// and ends the error with what is still down.
func (a *apply) settle(ctx context.Context, diagnostics diag.List) diag.List {
	if !a.maySettle(ctx) {
		return diagnostics
	}
	a.checkFailedExits(ctx)
	setback := planner.Setback{Before: a.before, Now: a.record, Target: a.target, Leaving: map[string]bool{}, LacksSecret: a.keys().LacksSecret}
	for _, c := range a.first.Changes {
		setback.Leaving[c.Instance] = setback.Leaving[c.Instance] || c.Removed
	}
	if !a.repairsOnly {
		setback.BeginRevert()
	}
	setback.RevertFollows = len(a.record.Reverting()) > 0
	returned, problems := a.restore(ctx, setback)
	diagnostics = append(diagnostics, problems...)
	var whereabouts, outcome string
	if setback.RevertFollows && a.maySettle(ctx) {
		setback.RevertFollows = false
		followed, stays, problems := a.revert(ctx, setback)
		more, last := a.restore(ctx, setback)
		returned, diagnostics = slices.Concat(returned, followed, more), slices.Concat(diagnostics, problems, last)
		whereabouts, outcome = a.describeRevert(stays)
		a.log.Milestone(cmp.Or(strings.TrimSpace(outcome), "there was nothing to revert"))
	}
	if a.maySettle(ctx) && !a.repairsOnly {
		setback.Now = a.record
		setback.EndRevert()
	}
	a.markSilent()
	return endWith(diagnostics, whereabouts+outcome+a.describeService(returned))
}

// restore runs the plans of settling, and lists the instances that have come back.
func (a *apply) restore(ctx context.Context, setback planner.Setback) (returned []string, diagnostics diag.List) {
	// An instance that fails on its way back may hold others up. They go on without it in the next round.
	for more := true; more && a.maySettle(ctx); {
		setback.Now, setback.Silent, setback.Barred = a.record, a.silentMachines(), a.barredStandIns(ctx)
		plan, problems := planner.Settle(setback)
		if problems != nil {
			diagnostics = append(diagnostics, diag.Warn("The apply could not settle", problems[0].Detail)...)
		}
		if plan == nil {
			break
		}
		before, silent := a.last, len(setback.Silent)
		diagnostics = append(diagnostics, a.execute(ctx, plan, runner.Config{Gate: a.newGate(nil), Settles: true})...)
		for _, c := range plan.Changes {
			if c.Entry.Progress == nil && !c.Entry.Repairing && slices.Equal(c.Entry.Places, c.Goal) && len(c.Steps) > 0 && !c.Entry.StandsIn() {
				returned = append(returned, c.Instance)
			}
		}
		more = a.last != before && !a.last.Finished && (hasFailedAction(a.last.Failures) || len(a.silentMachines()) > silent)
	}
	return returned, diagnostics
}

// silentMachines holds those that cannot be used, or have stopped answering at a health gate.
func (a *apply) silentMachines() map[string]bool {
	silent := a.fleet.Silent()
	for name := range a.silent {
		if in := a.record.Instances[name]; in != nil {
			silent[in.Host] = true
		}
	}
	return silent
}

func hasFailedAction(failures []runner.Failure) bool {
	return slices.ContainsFunc(failures, func(f runner.Failure) bool { return !f.Undo && f.Outcome != host.Refused })
}

// maySettle is false after Ctrl-C and `cancel`, and for an apply that has neither run nor collected anything.
func (a *apply) maySettle(ctx context.Context) bool {
	switch {
	case ctx.Err() != nil, a.operation == destroying:
		return false
	case a.last != nil:
		return !a.last.Cancelled && a.last.JournalErr == nil
	}
	// The fleet knows machines by the keys of the first plan, which this record does not have yet.
	sameMachine := func(old, now record.Machine) bool {
		return old.SameMachine(now.Host, true) == concerto.Same && old.State == now.State
	}
	return a.collected.Failures() != nil && a.told && maps.EqualFunc(a.record.Machines, a.first.Start.Machines, sameMachine)
}

// checkFailedExits asks whether the instances whose action out of a port has failed still serve.
func (a *apply) checkFailedExits(ctx context.Context) {
	if a.settings.SkipChecks {
		return
	}
	a.fleet.Claim(ctx)
	silent := a.fleet.Silent()
	var checks []*check.Check
	for name, in := range a.record.Residents() {
		if in.Progress != nil && !silent[in.Host] && a.fleet.Approached(in.Host) {
			checks = append(checks, runner.Checks(a.record, name, in, a.record.CheckedPlaces(in), a.settings.Secrets)...)
		}
	}
	runner.Opener(a.fleet.OpenForCheck).Checker().Run(ctx, checks)
	for _, c := range checks {
		if in := a.record.Instances[c.Instance]; c.Verdict == check.Healthy || c.Verdict == check.Degraded || c.Verdict == check.Sick {
			in.Observe(a.record.TypeOf(in), c.Place, c.Verdict != check.Sick)
		}
	}
}

// markSilent keeps the checked instances of a host that did not answer from reading "ok".
func (a *apply) markSilent() {
	silent := a.fleet.Unreached()
	for _, in := range a.record.Instances {
		in.Unreachable = in.Unreachable || silent[in.Host] && len(a.record.CheckedPlaces(in)) > 0
	}
}

// describeService says what settling has brought back, and what is still down.
func (a *apply) describeService(returned []string) string {
	var down []string
	for _, name := range slices.Sorted(maps.Keys(a.target.Instances)) {
		if in := a.record.Instances[name]; a.first.Goals[name] == nil && (in == nil || a.record.IsDown(in, a.target.Instances[name].Behaviors)) {
			down = append(down, name)
		}
	}
	text := "Still down: nothing."
	if len(down) > 0 {
		text = "Still down: " + phrase.Names(down, 20) + "."
	}
	if slices.Sort(returned); len(returned) > 0 {
		text = "Back in service after the failure: " + phrase.Names(slices.Compact(returned), 20) + ". " + text
	}
	return text
}

// endWith adds a paragraph to the last error, which is the last thing that Terraform prints.
func endWith(diagnostics diag.List, text string) diag.List {
	for i, d := range slices.Backward(diagnostics) {
		if d.Kind != diag.Warning {
			diagnostics[i].Detail += "\n\n" + text
			break
		}
	}
	return diagnostics
}
