package assembly

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/aftermath"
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
	m := &mending{apply: a, ctx: ctx}
	outcome := aftermath.Mend(m, a.first, planner.Setback{Before: a.before, Target: a.target, LacksSecret: a.keys().LacksSecret}, !a.repairsOnly)
	var whereabouts, reverted string
	if outcome.Reverts {
		whereabouts, reverted = a.describeRevert(outcome)
		a.log.Milestone(cmp.Or(strings.TrimSpace(reverted), "there was nothing to revert"))
	}
	a.markSilent()
	return endWith(slices.Concat(diagnostics, outcome.Warnings, m.diagnostics), whereabouts+reverted+a.describeService(outcome.Returned))
}

// mending is an apply as the aftermath drives it.
type mending struct {
	apply       *apply
	ctx         context.Context
	diagnostics diag.List
}

func (m *mending) Record() *record.Record  { return m.apply.record }
func (m *mending) GoesOn() bool            { return m.apply.maySettle(m.ctx) }
func (m *mending) Silent() map[string]bool { return m.apply.silentMachines() }
func (m *mending) Sick() map[string]bool   { return m.apply.sick }
func (m *mending) Barred() map[string]bool { return m.apply.barredStandIns(m.ctx) }

func (m *mending) BeginRevert() {
	m.apply.log.Milestone("reverting " + phrase.Names(m.apply.record.Reverting(), 4))
}

func (m *mending) FindObstacles(plan *planner.Plan, setback planner.Setback) bool {
	return m.apply.findObstacles(m.ctx, plan, setback)
}

func (m *mending) Execute(plan *planner.Plan) aftermath.Run {
	a := m.apply
	before, silent := a.last, len(a.silentMachines())
	m.diagnostics = append(m.diagnostics, a.execute(m.ctx, plan, runner.Config{Permit: a.newPermit(nil), Settles: true})...)
	if a.last == before {
		return aftermath.Run{}
	}
	news, failed := a.noteUnwell(), hasFailedAction(a.last.Failures)
	return aftermath.Run{
		Hindered: !a.last.Finished && (failed || len(a.silentMachines()) > silent),
		Halted:   news && len(a.last.Halts) > 0 && !failed,
	}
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
	down := aftermath.StillDown(a.record, a.target, a.first)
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
