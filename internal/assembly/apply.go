package assembly

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/ledger"
	"terraform-provider-concerto/internal/store/record"
)

// operation is one create, update or destroy.
type operation struct {
	*Service
	prior           *record.Record
	target          *concerto.Target
	digest          string
	create, destroy bool
	// approved lists what the user agreed to have torn down; nil puts no bound.
	approved []string
	// unvouched is the path of the journal that a create resumes, if no state led to it.
	unvouched string

	fleet *fleet
	// lost holds the machines whose instances are dropped if they are to be removed.
	lost      map[string]bool
	needs     map[string][]string
	collected []collectedAction
	// unseen are failures of actions that an earlier apply started.
	unseen []runner.Failure
	began  time.Time
}

// destroyPatience is how long a refused create waits for a destroy of the same
// name to begin. Terraform runs the two at once when a resource is renamed.
const destroyPatience = 2 * time.Second

// Apply creates or updates an assembly. The State is to be stored even after
// errors; it is nil only if nothing has happened.
func (s *Service) Apply(ctx context.Context, change Change) (*State, diag.List) {
	state, diagnostics, taken := s.apply(ctx, change)
	if taken && change.Record == "" && wait(ctx, s.channel(s.destroyed, change.Target.Name, 0), time.After(destroyPatience)) {
		state, diagnostics, _ = s.apply(ctx, change)
	}
	return state, diagnostics
}

func (s *Service) apply(ctx context.Context, change Change) (state *State, diagnostics diag.List, taken bool) {
	unlock, diagnostics := s.lock(ctx, change.Target.Name)
	if diagnostics.Failed() {
		return nil, diagnostics, false
	}
	defer unlock()
	op := &operation{Service: s, target: change.Target, digest: digestOf(change.Target), create: change.Record == ""}
	if op.create {
		op.prior, op.unvouched, diagnostics = s.takeUp(op.target, op.digest)
	} else {
		var superseded bool
		if op.prior, _, superseded, diagnostics = s.recall(change.Record); superseded {
			diagnostics = diag.Fail("The state is out of date", fmt.Sprintf("A later create has taken assembly %q over. Nothing was run. Use the state that it wrote.", op.target.Name))
		}
		if change.Approved != nil {
			op.approved = append([]string{}, change.Approved.TornDown...)
		}
	}
	if diagnostics.Failed() {
		return nil, diagnostics, false
	}
	state, diagnostics = op.run(ctx)
	reports := func(summary string) bool {
		return slices.ContainsFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Summary == summary })
	}
	if state == nil && op.create && len(op.prior.Instances) > 0 && !reports(staleJournal) {
		// Terraform has let go of the first attempt, and must not lose sight of it.
		op.prior.Revision++
		state = stateOf(op.prior, op.prior.Encode())
		state.LastRun = &LastRun{}
	}
	return state, diagnostics, state == nil && reports(nameTaken)
}

// takeUp returns the record that a create starts from.
func (s *Service) takeUp(target *concerto.Target, digest string) (prior *record.Record, unvouched string, diagnostics diag.List) {
	found, err := s.unfinishedCreate(target, digest)
	if err != nil {
		return nil, "", diag.Fail("The assembly's journal cannot be read", diag.Sentence(err))
	}
	if found == nil {
		prior = record.New()
		prior.Generation = strings.ToLower(rand.Text())
		s.forgetDestroyed(target.Name)
	} else if prior = found.Record; !found.HandedOver {
		unvouched = s.dir.journal(prior.Generation)
	}
	prior.Creating = true
	prior.Creates++
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[prior.Generation] = true
	return prior, unvouched, nil
}

// Destroy tears an assembly down. After errors, the State is to be stored if there is one.
func (s *Service) Destroy(ctx context.Context, removal Removal) (*State, diag.List) {
	stored, err := record.Decode(removal.Record)
	if err != nil {
		return nil, diag.Fail("The assembly's record cannot be read", diag.Sentence(err))
	}
	unlock, diagnostics := s.lock(ctx, stored.Name)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
	s.announceDestroy(stored.Name)
	prior, _, superseded, diagnostics := s.recall(removal.Record)
	switch {
	case diagnostics.Failed():
		return nil, diagnostics
	case superseded && (removal.BeforeCreate || s.created(prior.Generation)):
		return nil, nil
	case superseded:
		return nil, diag.List{warning("Nothing was torn down", fmt.Sprintf(
			"A later create has taken assembly %q over from this failed first apply. If no state holds that create, its services still run: apply, which resumes it, and then destroy.", prior.Name))}
	case removal.BeforeCreate && prior.Creating:
		// The create may never come, so the record goes to the disk and not to memory.
		head := journal.Head{Workspace: workspace(), Name: removal.Successor, HandedOver: true}
		if err := journal.Write(s.dir.journal(prior.Generation), head, prior); err != nil {
			return nil, journalFailure(err)
		}
		return nil, nil
	}
	target := emptyTarget(prior)
	return (&operation{Service: s, prior: prior, target: target, digest: digestOf(target), destroy: true}).run(ctx)
}

func (s *Service) announceDestroy(name string) {
	begun := s.channel(s.destroyed, name, 0)
	// The assembly's lock is held, so nobody else closes it meanwhile.
	if !closed(begun) {
		close(begun)
	}
}

func journalFailure(err error) diag.List {
	return diag.Fail("The journal cannot be written", fmt.Sprintf("%v. No action is started that the journal does not hold. Free some space, or set `work_dir`, and apply again.", err))
}

func (op *operation) makePlan() (*planner.Plan, diag.List) {
	plan, problems := planner.Make(op.prior, op.target, planner.Options{Lost: op.lost})
	if problems != nil {
		return nil, explainProblems(problems, nil)
	}
	diagnostics := slices.Concat(checkProtection(plan), op.checkKeys(plan, op.target))
	extra := slices.DeleteFunc(plan.TornDown(), func(name string) bool { _, ok := slices.BinarySearch(op.approved, name); return ok })
	if op.approved != nil && len(extra) > 0 {
		diagnostics = append(diagnostics, diag.Fail("The plan is out of date",
			"What has run since it was made means that this apply would also tear down "+list(extra, 12)+". Nothing new was run. Plan again.")...)
	}
	return plan, diagnostics
}

func (op *operation) run(ctx context.Context) (*State, diag.List) {
	op.began, op.lost = time.Now(), map[string]bool{}
	plan, diagnostics := op.makePlan()
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	knows := knowledgeOf(op.prior)
	op.fleet = op.newFleet(plan.Start, knows, op.digest)
	op.fleet.unvouched = op.unvouched
	// The machines outlive a Ctrl-C by the moment that it takes to update their markers.
	defer op.fleet.pool.Close()
	surveys, endSurveys := context.WithCancel(ctx)
	defer endSurveys()
	if diagnostics = op.preflight(surveys, plan); diagnostics.Failed() {
		return nil, diagnostics
	}
	collected, more := op.collect(ctx, plan)
	if diagnostics = append(diagnostics, more...); !diagnostics.Failed() && (collected || len(op.lost) > 0) {
		plan, more = op.makePlan()
		diagnostics = append(diagnostics, more...)
	}
	if diagnostics.Failed() || len(op.unseen) > 0 {
		return op.stopEarly(diagnostics)
	}
	for key := range busyMachines(plan) {
		op.fleet.approach(surveys, key, 0, true)
	}
	plan.Start.Serial, plan.Start.Open, plan.Start.Digest = knows.serial, true, op.digest
	state, more := op.execute(surveys, plan)
	return state, append(diagnostics, more...)
}

func (op *operation) head() journal.Head {
	return journal.Head{Workspace: workspace(), Name: op.target.Name, Digest: op.digest}
}

func (op *operation) beginReport(planned report.Schedule, onCancel func()) (*report.Run, diag.List) {
	kind := "update"
	if op.create {
		kind = "create"
	} else if op.destroy {
		kind = "destroy"
	}
	log, err := report.Begin(report.Options{
		WorkDir: string(op.dir), Assembly: op.target.Name, Operation: kind, Planned: planned,
		Terminal: op.settings.Progress, Logger: op.settings.Logger, OnCancel: onCancel,
	})
	if err != nil {
		return nil, diag.Fail("The work directory cannot be written", fmt.Sprintf("%v. Nothing new was run. Free some space, or set `work_dir`.", err))
	}
	for _, c := range op.collected {
		label := report.Action{Instance: c.instance, Transition: c.transition, Host: record.HostName(c.key), Attempt: 1, Scripted: true}
		log.Started(label)
		path := log.Finished(label, report.Outcome{OK: runner.Summary(c.judged) == "", Summary: runner.Summary(c.judged), Log: c.judged.Log})
		for i := range op.unseen {
			if op.unseen[i].Instance == c.instance && op.unseen[i].Transition == c.transition {
				op.unseen[i].LogPath = path
			}
		}
	}
	return log, nil
}

// stopEarly ends an apply that has started nothing, but may have collected results.
func (op *operation) stopEarly(diagnostics diag.List) (*State, diag.List) {
	if len(op.collected) == 0 {
		return nil, diagnostics
	}
	op.prior.Applies++
	log, more := op.beginReport(report.Schedule{}, func() {})
	diagnostics = slices.Concat(diagnostics, more, op.explainFailures(op.prior, op.unseen))
	return op.conclude(op.prior, log, runner.Result{}, diagnostics)
}

func (op *operation) execute(ctx context.Context, plan *planner.Plan) (*State, diag.List) {
	r := plan.Start
	schedule := newGuesser(plan, op.prior.History()).simulate(plan, likely)
	plan.World.Machines = sharedMachines(r)
	books, err := ledger.Open(plan)
	if err != nil {
		return nil, diag.Fail("The program cannot be loaded", diag.Sentence(err))
	}
	cancelled := make(chan struct{})
	log, diagnostics := op.beginReport(Chart(schedule), sync.OnceFunc(func() { close(cancelled) }))
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	log.SaveProgram(plan.Program.String())
	// The journal comes before any marker, so that a killed create is found again.
	writer, err := journal.Start(op.dir.journal(r.Generation), op.head(), r)
	if err != nil {
		_, _ = log.End(report.Result{Message: "The journal cannot be written."})
		return nil, journalFailure(err)
	}
	for _, st := range op.fleet.sites {
		op.fleet.claim(ctx, st)
	}
	op.needs = op.findNeeds(plan, schedule)
	result := runner.Run(ctx, runner.Config{
		Ledger: books, Open: op.fleet.open, Needs: op.needs,
		Journal: op.watchJournal(writer), Report: log, Secrets: op.settings.Secrets, Cancel: cancelled,
	})
	if err := writer.Close(); result.JournalErr == nil && err != nil {
		diagnostics = append(diagnostics, warning("The journal may not have reached the disk", diag.Sentence(err)))
	}
	if result.Finished {
		books.Close()
		op.fleet.awaitClaims(ctx)
	}
	op.fleet.settle(r, result.Finished)
	diagnostics = append(diagnostics, op.explain(plan, books.Engine, result)...)
	return op.conclude(r, log, result, diagnostics)
}

// conclude writes the last journal, tidies the hosts and the report, and makes the state.
func (op *operation) conclude(r *record.Record, log *report.Run, result runner.Result, diagnostics diag.List) (*State, diag.List) {
	r.Revision++
	head := op.head()
	head.Returned, head.Destroyed = true, op.destroy && result.Finished
	if err := journal.Write(op.dir.journal(r.Generation), head, r); err != nil && result.JournalErr == nil {
		diagnostics = append(diagnostics, warning("The journal is not up to date", fmt.Sprintf("%v. The state holds everything.", err)))
	}
	op.fleet.leave(r, result, head.Destroyed)
	state := stateOf(r, r.Encode())
	state.LastRun = &LastRun{Seconds: Seconds(time.Since(op.began)), Actions: result.Actions}
	if log == nil {
		return state, diagnostics
	}
	outcome := report.Result{OK: !diagnostics.Failed(), CriticalPath: result.CriticalPath}
	if at := slices.IndexFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Kind != diag.Warning }); at >= 0 {
		outcome.Message = diagnostics[at].Summary
	}
	var err error
	if state.LastRun.Report, err = log.End(outcome); err != nil {
		diagnostics = append(diagnostics, warning("The report could not be written", diag.Sentence(err)))
	}
	return state, diagnostics
}

// sharedMachines lets hosts that are one machine share its locks. Plans go by
// name, since an address may not be known yet.
func sharedMachines(r *record.Record) map[string]string {
	shared := map[string]string{}
	for key, m := range r.Machines {
		if m.ID != "" {
			shared[key] = "id " + m.ID
		} else if key != concerto.Local {
			m.User = ""
			shared[key] = m.Bastion + " " + address(m)
		}
	}
	return shared
}
