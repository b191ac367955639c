// Package runner drives the token engine in real time. One goroutine owns the
// engine and the record; each running action has another that only waits for its host.
package runner

import (
	"context"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
)

// Machine runs actions. It is a host.Machine outside tests.
type Machine interface {
	Run(ctx context.Context, action host.Action) (host.Result, error)
	Collect(ctx context.Context, action host.Action) (host.Result, error)
	Check(ctx context.Context, action host.Action) (host.Result, error)
	Reserve(ctx context.Context, action host.Action) (release func(), err error)
	Peek(ctx context.Context, action host.Action) ([]byte, error)
	Cancel(ctx context.Context, space, id string) error
}

// Access is a machine that is ready for this apply's actions.
type Access struct {
	Machine Machine
	Learned Learned
	// SealKey is the key of the seals of the instances there.
	SealKey string
	// Undescribed holds the receipts of formats 1 and 2 that are to be collected there.
	Undescribed []record.RunID
}

// Opener blocks until a machine, named by its key in the record, is ready.
type Opener func(ctx context.Context, key string) (Access, error)

// Checker runs checks on those machines.
func (open Opener) Checker() *check.Driver {
	return check.NewDriver(func(ctx context.Context, key string) (check.Machine, error) {
		access, err := open(ctx, key)
		return access.Machine, err
	})
}

// Learned is what making contact with a machine adds to the record.
type Learned struct {
	Marked, Space, Stamp string
	Doubt                record.Doubt
	// LastRun is the highest number of a run there.
	LastRun int
	// Keys holds the host keys that were seen, by machine: its own and its bastions'.
	Keys map[string]string
}

// Enter writes it into a record.
func (l Learned) Enter(r *record.Record, key string) {
	m := r.Machines[key].Unmark()
	m.Marked, m.Space, m.Stamp, m.Doubt = l.Marked, l.Space, l.Stamp, l.Doubt
	r.Machines[key] = m
	r.NoteRun(key, l.LastRun)
	for hop, seen := range l.Keys {
		m := r.Machines[hop]
		m.PinnedKey, m.Rebuilt = seen, false
		r.Machines[hop] = m
	}
}

// Journal keeps the record's changes.
type Journal interface{ Append(journal.Entry) error }

// Config is what a run needs.
type Config struct {
	Ledger *ledger.Ledger
	Permit Permit
	// Open waits for a machine for as long as an action may, and OpenForCheck as long as a check may.
	Open, OpenForCheck Opener
	// Needs lists, by instance, machines besides its own that must be ready before it does anything.
	Needs    map[string][]string
	Journal  Journal
	Exchange Exchange
	Report   *report.Run
	Secrets  map[string]string
	// SkipChecks lets every check pass without running it.
	SkipChecks bool
	// Settles is set for a run that only restores service.
	Settles bool
	// Began, if set, reports whether an instance has an undescribed receipt that is still to be collected.
	Began func(instance string) bool
	// Cancel is closed to end the running actions and start no more.
	Cancel <-chan struct{}
}

// Result is how a run ended.
type Result struct {
	// Finished is set when the whole program ran.
	Finished bool
	// Actions counts the scripts that ran to their end in this run, retries and undos included.
	Actions   int
	Failures  []Failure
	Crossings []Crossing
	// Halts lists the health gates that stayed shut. Unwell holds the members that any gate found not well.
	Halts  []Halt
	Unwell map[string]Failure
	// Unreachable maps a machine's key to why actions could not start there.
	Unreachable map[string]error
	// Running lists, as "instance.transition", the actions whose outcome is not known yet.
	Running []string
	// Kept lists the edited files that have been replaced.
	Kept []KeptCopy
	// Diverged lists the instances that a switch led off the program.
	Diverged               []string
	Interrupted, Cancelled bool
	JournalErr             error
	// CriticalPath is the chain of actions that ended last.
	CriticalPath []string
	// ClaimWait is how long the first machine to be ready was waited for.
	ClaimWait time.Duration
}

// Failure is an action whose last attempt did not succeed.
type Failure struct {
	Instance, Transition, Host string
	Attempts                   int
	// Undo is set for a clean-up, whose failure stops nothing. Frees is set instead if a claim depended on it.
	Undo, Frees bool
	// Place and Verdict are set, in place of Transition, for a check.
	Place   string
	Verdict check.Verdict
	// Soak is set for a check that had passed before. Evicts names the former member that an eviction was for.
	Soak   bool
	Evicts string
	// Files is set for a chore. Gone is set too if its account no longer exists, which stops nothing.
	Files, Gone bool
	// Outcome is meaningless if Err says why it is not known.
	Outcome host.Outcome
	Err     error
	Summary string
	Log     []byte
	LogPath string
}

type run struct {
	Config
	Result
	ctx     context.Context
	record  *record.Record
	outages *perf.Outages
	// unproven holds, by node, the ports that are back as soon as its check has passed.
	unproven map[concerto.NodeID][]string
	judge    *Judge
	checker  *check.Driver
	facts    *receipt.Writer

	// news carries work from the waiting goroutines back to the owner.
	news chan func()
	// owed counts the goroutines and timers that will send news.
	owed  int
	sites map[string]*site
	// due holds the attempts that start once the journal has them.
	due     []*attempt
	running map[*attempt]bool
	// dueMoves and moving are the same for stand-ins. waits ends their waits, also on `cancel`.
	dueMoves  []dueMove
	moving    int
	waits     context.Context
	endWaits  context.CancelFunc
	importers map[string][]string
	locks     assemblyLocks
	entry     journal.Entry
	// inspectors is keyed by the index of the group.
	inspectors map[int]*inspector
	// batches holds the announcements that are still to be made.
	batches map[string]*string
	// undoing holds the undos that are running, by instance and transition, with the runs of each that wait.
	undoing      map[[2]string][]func()
	reservations reservations
	// trials is keyed by instance. validates is set if there can be any.
	trials    map[string]*trial
	validates bool
	// last is the job that ended most recently.
	last *job
}

// site is a machine as the run sees it.
type site struct {
	Access
	ready bool
	err   error
	// readyAt is when it answered.
	readyAt time.Time
	// waiting holds what is to be tried again once the machine has answered.
	waiting []func()
}

const (
	waitReportInterval = 3 * time.Second
	cancelInterval     = 500 * time.Millisecond
)

// Run executes the ledger's program until it is finished or nothing more can be
// done. When ctx ends it returns at once, and leaves running actions on record.
func Run(ctx context.Context, config Config) Result {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &run{
		Config: config, ctx: ctx, record: config.Ledger.Record, outages: perf.NewOutages(config.Ledger.Engine),
		news: make(chan func()), sites: map[string]*site{}, running: map[*attempt]bool{}, locks: assemblyLocks{},
		inspectors: map[int]*inspector{}, batches: batchTitles(config.Ledger.GroupPlans),
		undoing: map[[2]string][]func(){}, reservations: newReservations(), unproven: map[concerto.NodeID][]string{},
	}
	r.trials, r.validates = map[string]*trial{}, hasValidations(r.record)
	r.waits, r.endWaits = context.WithCancel(ctx)
	r.checker = config.OpenForCheck.Checker()
	r.facts = receipt.NewWriter(r.record, func(key string) bool { return config.Ledger.ChangeOf(key) != nil })
	r.judge = NewJudge(r.record, config.Ledger.Program, config.Secrets)
	r.Unreachable, r.Unwell = map[string]error{}, map[string]Failure{}
	// Waits are reported a while after something has happened, so a long action costs no CPU.
	waits := time.After(waitReportInterval)
	for r.advance(); r.commit(); r.advance() {
		select {
		case handle := <-r.news:
			r.handle(handle)
			if waits == nil {
				waits = time.After(waitReportInterval)
			}
		case <-waits:
			waits = nil
			r.reportWaits()
		case <-r.Cancel:
			r.cancel()
		case <-ctx.Done():
		}
	}
	return r.finish()
}

// handle takes all the news that is there, so that one journal entry serves it all.
func (r *run) handle(first func()) {
	for handle := first; ; {
		r.owed--
		handle()
		r.advance()
		select {
		case handle = <-r.news:
		default:
			return
		}
	}
}

// await runs work aside, and then what it returns on the owner's goroutine.
func (r *run) await(work func() func()) {
	r.owed++
	go func() {
		then := work()
		select {
		case r.news <- then:
		case <-r.ctx.Done():
		}
	}()
}

func (r *run) stopping() bool { return r.Cancelled || r.JournalErr != nil || r.ctx.Err() != nil }

// advance steps the engine until every action that it has started needs a host.
func (r *run) advance() {
	for {
		var started []*job
		var checks []ledger.Verification
		var reached []concerto.Event
		events := r.Ledger.Advance()
		r.reportPorts(events)
		for _, event := range events {
			switch event.Kind {
			case concerto.Started:
				started = append(started, &job{Task: r.Ledger.Task(event), after: r.last})
			case concerto.Checking:
				checks = append(checks, r.Ledger.Verification(event))
			case concerto.Reached:
				reached = append(reached, event)
			case concerto.Diverged:
				r.Diverged = append(r.Diverged, concerto.BaseName(r.Ledger.Engine.Name(event.Node)))
			}
		}
		if len(started)+len(checks)+len(reached) == 0 {
			return
		}
		for _, v := range checks {
			r.conclude(v)
		}
		for _, event := range reached {
			r.reach(event)
		}
		for _, j := range started {
			r.announce(j.Instance)
			r.startReserved(j)
		}
	}
}

// commit writes the journal, launches what it now holds, and reports whether the run goes on.
func (r *run) commit() bool {
	r.entry.Instances = r.Ledger.Flush()
	if r.JournalErr == nil && len(r.entry.Instances)+len(r.entry.Machines)+len(r.entry.Runs) > 0 {
		r.JournalErr = r.Journal.Append(r.entry)
	}
	r.entry = journal.Entry{}
	r.describe()
	for _, a := range r.due {
		if r.stopping() {
			a.withdraw()
		} else {
			r.launch(a)
		}
	}
	for _, m := range r.dueMoves {
		if r.stopping() {
			m.retract()
			r.withdraw(m.job)
		} else {
			r.launchMove(m)
		}
	}
	r.due, r.dueMoves = nil, nil
	if r.stopping() {
		r.endWaits()
	}
	if r.ctx.Err() != nil {
		return false
	}
	// Once stopping, only actions are worth waiting for: not connections, nor retry delays.
	return len(r.running)+r.moving > 0 || r.owed > 0 && !r.stopping()
}

func (r *run) cancel() {
	r.Cancel, r.Cancelled = nil, true
	for a := range r.running {
		machine := r.sites[a.request.Entry.Host].Machine
		go func() {
			// The action may still be on its way to the host, where there is nothing to end yet.
			for r.ctx.Err() == nil {
				_ = machine.Cancel(r.ctx, a.action.Space, a.action.ID)
				select {
				case <-a.landed:
					return
				case <-time.After(cancelInterval):
				}
			}
		}()
	}
}

func (r *run) finish() Result {
	r.Interrupted = r.ctx.Err() != nil
	r.reservations.releaseAll()
	for a := range r.running {
		if !a.waiting.Load() {
			r.Running = append(r.Running, a.label.Instance+"."+a.label.Transition)
		}
	}
	r.Ledger.Flush()
	r.Finished = r.Ledger.Engine.Finished()
	r.CriticalPath = r.last.path()
	return r.Result
}

func (r *run) reportWaits() {
	engine := r.Ledger.Engine
	var waits []report.Wait
	last := concerto.NodeID(-1)
	for _, b := range engine.Blocks() {
		if b.Node != last && (b.On != b.Node || b.Obstacle == concerto.Locked) {
			waits, last = append(waits, report.Wait{Instance: concerto.BaseName(engine.Name(b.Node)), For: b.For}), b.Node
		}
	}
	r.Report.Waiting(waits)
}
