package assembly

import (
	"context"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// operation is Terraform's reason for an apply, in the word that reports use.
type operation string

const (
	creating   operation = "create"
	updating   operation = "update"
	destroying operation = "destroy"
)

// apply is one create, update or destroy. It is opened, collects what an
// earlier one left running, makes one run or several, settles if it has failed, and is closed.
type apply struct {
	*Service
	operation   operation
	target      *concerto.Target
	fingerprint record.Fingerprint
	// approved bounds what the apply may destroy. It is nil where Terraform's plan gave no bound:
	// for a destroy, and when `plan` was unknown.
	approved *preview.Plan
	// replaced is set for a destroy that a create is to follow.
	replaced bool
	// repairsOnly is set for an apply that plans nothing but repairs. leavesOpen is set if that must not count as finished.
	repairsOnly, leavesOpen bool
	// resumedJournal is the path of the journal that a create resumes, if no state led to it.
	resumedJournal string
	began          time.Time
	// stopwatch times the work around its program.
	stopwatch stopwatch

	// before is the record as the apply found it, and first its first plan.
	before *record.Record
	first  *planner.Plan
	// record is the newest record. Each step brings it up to date.
	record *record.Record
	// unrun is a plan from record to target, kept so that the first run need not make it again.
	unrun     *planner.Plan
	fleet     *fleet.Fleet
	collected runner.Collection
	// meeting is nil unless the assembly has exports or imports.
	meeting *meeting
	// sick and silent hold the members that its health gates have found so.
	sick, silent map[string]bool
	// log is nil until there is a first plan.
	log      *report.Run
	estimate time.Duration
	// downtime is the estimate by port.
	downtime map[string]time.Duration
	// rotated is set if it was refused for a secret that has changed, which the record is to keep.
	rotated bool
	// told is set once the failures among the collected actions have been reported.
	told bool
	// unjournalled is set for an update whose work directory lacks the journal of the last apply.
	unjournalled bool
	// recovered is set if receipts have told the record of an apply whose result was lost.
	recovered bool
	// rechecked is set once the program has finished, and the checks that follow it have run.
	rechecked bool
	programs  []string
	// kept lists the edited files that its runs have replaced.
	kept []runner.KeptCopy
	// cancelled is closed by the `cancel` command.
	cancelled chan struct{}
	// last is the result of the latest run, and nil before the first. Its Actions counts those of all runs.
	last *runner.Result
}

func (s *Service) newApply(op operation, prior *record.Record, target *concerto.Target) *apply {
	return &apply{
		Service: s, operation: op, before: prior, record: prior, target: target, fingerprint: record.FingerprintOf(target),
		began: time.Now(), cancelled: make(chan struct{}), sick: map[string]bool{}, silent: map[string]bool{},
	}
}

// perform is the whole apply. The State is nil if nothing has happened.
func (a *apply) perform(ctx context.Context) (*State, diag.List) {
	// Hosts that are still being tried are given up at the end.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	// An apply that was killed has left its changes of files open.
	for _, in := range a.record.Residents() {
		a.record.ConfirmFiles(in)
	}
	diagnostics := a.open(ctx)
	// The next plan may need machines that the last did not, but a few rounds reach all.
	for round := 0; round < 4 && !diagnostics.Failed() && a.recover(ctx); round++ {
		diagnostics = a.open(ctx)
	}
	if !diagnostics.Failed() {
		a.mendExchange(ctx, a.first)
		diagnostics = append(diagnostics, a.collect(ctx)...)
	}
	if !diagnostics.Failed() {
		diagnostics = append(diagnostics, a.checkSecrets(ctx)...)
	}
	if !diagnostics.Failed() {
		diagnostics = append(diagnostics, a.checkAssumedFiles(ctx)...)
	}
	switch {
	case diagnostics.Failed():
	case a.collected.Failures() != nil:
		diagnostics = append(diagnostics, a.reportUnseen()...)
	case a.record.ResumesRevert(a.target):
		diagnostics = append(diagnostics, a.resumeRevert()...)
	default:
		diagnostics = append(diagnostics, a.roll(ctx)...)
	}
	if diagnostics.Failed() {
		diagnostics = a.settle(ctx, diagnostics)
		if a.last != nil && ctx.Err() == nil || a.maySettle(ctx) {
			diagnostics = append(a.takeFilesBack(ctx), diagnostics...)
		}
	}
	return a.close(ctx, diagnostics)
}

// open plans, to learn which machines are needed, and surveys them and the exchange. It runs nothing.
func (a *apply) open(ctx context.Context) diag.List {
	plan, diagnostics := a.plan(a.target, nil)
	if diagnostics.Failed() {
		return diagnostics
	}
	if a.meeting != nil {
		a.meeting.host.Close()
	}
	learned, warnings := a.openExchange(ctx, plan)
	if warnings.Failed() {
		return warnings
	} else if learned {
		if plan, diagnostics = a.plan(a.target, nil); diagnostics.Failed() {
			return diagnostics
		}
	}
	diagnostics, a.first, a.unrun = warnings, plan, plan
	if a.fleet != nil {
		a.fleet = a.fleet.Renewed(a.record, plan)
		return append(diagnostics, a.fleet.Preflight(ctx, a.record, plan, a.target)...)
	}
	if failure := a.beginReport(plan); failure != nil {
		return append(diagnostics, failure...)
	}
	a.fleet = fleet.New(fleet.Config{
		Access: a.access(), Fingerprint: a.fingerprint, ForgetUnreachable: a.settings.ForgetUnreachable,
		ResumedJournal: a.resumedJournal, Custody: a.dir.Custody, Note: a.log.Note,
	}, a.record, plan)
	return append(diagnostics, a.fleet.Preflight(ctx, a.record, plan, a.target)...)
}

// collect waits for the actions that the record has as running, so that no run is planned on a guess.
func (a *apply) collect(ctx context.Context) (diagnostics diag.List) {
	plan, gone, dropped := a.unrun, a.fleet.Gone(), map[string]bool{}
	for _, c := range plan.Changes {
		dropped[c.Instance] = dropped[c.Instance] || c.Removed && gone[c.Entry.Host]
	}
	for name, in := range a.record.Instances {
		if key, inFlight := plan.MachineKeys[in.Host]; inFlight && plan.Start.Machines[key].State == concerto.HostLost {
			dropped[name] = true
		}
	}
	a.collected, diagnostics = runner.Collector{
		Record: a.record, Next: plan.Start, Dropped: dropped, Secrets: a.settings.Secrets, Report: a.log, Cancel: a.cancelled,
		Reach: func(key string) (runner.Receipts, error) { return a.fleet.Surveyed(plan.MachineKeys[key]) },
	}.Collect(ctx)
	select {
	case <-a.cancelled:
		diagnostics = append(diagnostics, cancellation()...)
	default:
	}
	if a.collected.InFlight > 0 || len(gone) > 0 {
		a.unrun = nil
	}
	return diagnostics
}

// run plans from the newest record to a target, and executes that plan. It can
// be called again, with any target that has the same name and hosts.
func (a *apply) run(ctx context.Context, target *concerto.Target) (diagnostics diag.List) {
	plan := a.unrun
	if a.unrun = nil; plan == nil || target != a.target {
		if plan, diagnostics = a.plan(target, a.fleet.Gone()); diagnostics.Failed() {
			return diagnostics
		}
	}
	return a.execute(ctx, plan, runner.Config{Permit: a.newPermit(plan.Destructive())})
}

// close writes the last journal, leaves the machines, ends the report and makes the state.
func (a *apply) close(ctx context.Context, diagnostics diag.List) (*State, diag.List) {
	if a.fleet != nil {
		// The connections outlive a Ctrl-C by the moment that it takes to update the markers.
		defer a.fleet.Close()
	}
	if a.meeting != nil {
		defer a.meeting.host.Close()
	}
	var result runner.Result
	switch {
	case a.last != nil:
		result = *a.last
		if a.rechecked {
			a.tolerateDegraded()
		}
		diagnostics = append(a.closeFiles(ctx), diagnostics...)
		if result.Finished {
			a.fleet.AwaitClaims(ctx)
			diagnostics = append(diagnostics, a.fleet.Unaccounted(a.record)...)
		}
		result.Finished = result.Finished && !diagnostics.Failed()
		diagnostics = append(diagnostics, a.closeExchange(ctx, result)...)
		result.Finished = result.Finished && !diagnostics.Failed() && !a.leavesOpen
		if result.Finished {
			a.record.Finish()
		}
		if !result.Interrupted && !a.repairsOnly {
			a.record.EndOperations()
			a.fleet.Sweep(ctx, a.record)
		}
		a.fleet.Record(a.record, result.Finished)
	case len(a.collected.Ended) > 0, a.recovered, a.rotated:
		a.record.Applies++
		if !a.told {
			diagnostics = append(diagnostics, a.reportUnseen()...)
		}
	default:
		return nil, append(diagnostics, a.endReport(nil, diagnostics)...)
	}
	a.record.Revision++
	diagnostics = append(diagnostics, a.leave(ctx, result)...)
	if result.Finished {
		a.measureOverhead(result)
	}
	state := stateOf(a.record, a.record.Encode())
	state.LastRun = &LastRun{Seconds: preview.Seconds(time.Since(a.began)), Actions: result.Actions}
	return state, append(diagnostics, a.endReport(state.LastRun, diagnostics)...)
}
