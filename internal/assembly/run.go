package assembly

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/journal"
)

// plan makes a plan from the newest record, and refuses one that goes beyond what was approved.
func (a *apply) plan(target *concerto.Target, gone map[string]bool) (*planner.Plan, diag.List) {
	if a.repairsOnly {
		return a.planRepairs()
	}
	plan, diagnostics := preview.Approvable(a.record, target, a.keys(), planner.Options{Gone: gone, Sick: a.sick, Silent: a.silent})
	// The plan has shown the warnings.
	diagnostics = slices.DeleteFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Kind == diag.Warning })
	if plan == nil || a.approved == nil {
		return plan, diagnostics
	}
	if extra := a.approved.Lacks(plan); len(extra) > 0 {
		diagnostics = append(diagnostics, diag.Fail("The plan is out of date",
			"What has run since it was made means that this apply would also tear down or run "+phrase.Names(extra, 12)+
				". Nothing new was run. Plan again.")...)
	}
	return plan, diagnostics
}

// reportUnseen tells of the collected actions. A failure among them stops the apply, so that none is retried unseen.
func (a *apply) reportUnseen() diag.List {
	a.told = true
	return a.explainFailures(a.collected.Failures())
}

// execute runs a plan, with what is particular to the run in config. Its Start becomes the newest record as soon as the journal holds it.
func (a *apply) execute(ctx context.Context, plan *planner.Plan, config runner.Config) diag.List {
	a.fleet.Approach(ctx, plan)
	r := plan.Start
	r.Serial, r.Open, r.Digest = a.fleet.Serial(), true, a.fingerprint.Digest
	if a.meeting != nil {
		// Until the closing sync, the files may be ahead of the record or behind it.
		unsynced := *r.Exchange
		unsynced.Stale, r.Exchange = true, &unsynced
	}
	// Plans go by a host's name, since its address may not be known yet.
	plan.World.Machines = concerto.Machines(r.Hosts())
	books, err := ledger.Open(plan)
	if err != nil {
		return diag.Of(diag.Bug, "The program cannot be loaded", diag.Sentence(err))
	}
	a.programs = append(a.programs, plan.Program.String())
	a.log.SaveProgram(strings.Join(a.programs, "\n# A further run of the same apply:\n"))
	// The journal comes before any marker, so that a killed create is found again.
	a.fleet.Announce(r)
	writer, err := a.dir.StartJournal(a.head(), r)
	if err != nil {
		return journalFailure(err)
	}
	a.record = r
	a.fleet.Claim(ctx)
	if losses := a.fleet.Losses(); losses != nil && !config.Settles && !a.repairsOnly {
		a.last = cmp.Or(a.last, &runner.Result{})
		a.fleet.AwaitClaims(ctx)
		_ = writer.Close() // Nothing was appended.
		return losses
	}
	config.Ledger, config.Needs = books, a.fleet.Needs(plan)
	config.Open, config.OpenForCheck = a.fleet.Open, a.fleet.OpenForCheck
	config.Journal, config.Report, config.Cancel = a.watchJournal(writer), a.log, a.cancelled
	config.Exchange = runner.Exchange{Do: a.cross, Downtime: a.downtime, Returns: a.replaced}
	config.Secrets, config.SkipChecks = a.settings.Secrets, a.settings.SkipChecks
	config.Began = func(instance string) bool { return a.fleet.Began(r, instance) }
	result := a.stopwatch.time(func() runner.Result { return runner.Run(ctx, config) })
	var diagnostics diag.List
	if err := writer.Close(); result.JournalErr == nil && err != nil {
		diagnostics = diag.Warn("The journal may not have reached the disk", diag.Sentence(err))
	}
	if result.Finished && !config.Settles {
		books.Close()
	}
	if a.last != nil {
		result.Actions += a.last.Actions
		result.CriticalPath = slices.Concat(a.last.CriticalPath, result.CriticalPath)
	}
	a.last, a.kept = &result, append(a.kept, result.Kept...)
	return append(diagnostics, a.explain(plan, config, result)...)
}

// leave writes the last journal, and tidies the machines.
func (a *apply) leave(ctx context.Context, result runner.Result) diag.List {
	end := fleet.Ending{
		Finished: result.Finished, Interrupted: result.Interrupted, Unheard: ctx.Err() != nil && !a.stopping.Load(),
		Destroyed: a.operation == destroying && result.Finished, Replaced: a.replaced,
	}
	// No create resumes a first apply that has returned, so its journal says so as late as it can.
	// Other applies write theirs first, because tidying removes receipts.
	if a.operation == creating {
		a.fleet.Leave(a.record, end)
		a.endCreating(ctx)
	} else {
		defer a.fleet.Leave(a.record, end)
	}
	head := a.head()
	head.Returned, head.Destroyed = ctx.Err() == nil || a.stopping.Load(), end.Destroyed
	if err := a.dir.WriteJournal(head, a.record); err != nil && result.JournalErr == nil {
		return diag.Warn("The journal is not up to date", err.Error()+". The state holds everything.")
	}
	return nil
}

func (a *apply) head() journal.Head {
	return journal.Head{Name: a.target.Name, Digest: a.fingerprint.Digest}
}

func journalFailure(err error) diag.List {
	return diag.Fail("The journal cannot be written", fmt.Sprintf(
		"%v. No action is started that the journal does not hold. Free some space, or set `work_dir`, and apply again.", err))
}

// beginReport begins the report that all runs of an apply share. From then on `watch` and `cancel` find the apply.
func (a *apply) beginReport(first *planner.Plan) diag.List {
	schedule := preview.Schedule(first, a.record.History())
	planned := report.Chart(schedule)
	log, err := report.Begin(report.Options{
		WorkDir: string(a.dir), Assembly: a.target.Name, Operation: string(a.operation), Planned: planned,
		Terminal: a.settings.Progress, ProgressFile: a.settings.ProgressFile, Logger: a.settings.Logger,
		OnCancel: sync.OnceFunc(func() { close(a.cancelled) }),
	})
	if err != nil {
		return diag.Fail("The work directory cannot be written",
			fmt.Sprintf("%v. Nothing new was run. Free some space, or set `work_dir`.", err))
	}
	a.stopwatch.scope = first.Scope()
	a.log, a.estimate, a.downtime = log, planned.Total, schedule.Downtime()
	return nil
}

// endReport writes the report, if one has begun, and gives its path to lastRun, if there is one.
func (a *apply) endReport(lastRun *LastRun, diagnostics diag.List) diag.List {
	if a.log == nil {
		return nil
	}
	failure, failed := diagnostics.FirstError()
	outcome := report.Result{OK: !failed, Message: failure.Summary}
	if a.last != nil {
		outcome.CriticalPath = a.last.CriticalPath
	}
	path, err := a.log.End(outcome)
	if err != nil {
		return diag.Warn("The report could not be written", diag.Sentence(err)+" The apply does not depend on it. Look at the space and the rights in the work directory.")
	}
	if lastRun != nil {
		lastRun.Report = path
		lastRun.Outcome = a.describeOutcome(lastRun, failed)
	}
	return nil
}
