package runner

import (
	"cmp"
	"slices"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/seal"
	"terraform-provider-concerto/internal/store/record"
)

// job is a task through its attempts.
type job struct {
	*ledger.Task
	attempts int
	// ended holds the ids of the latest of its runs after the first few, undos included.
	ended []string
	// undoFailures holds the positions in Failures of its first failed undo and its latest.
	undoFailures []int
	// after is the job whose end let it start.
	after *job
	// began is when it was free to start, and waited how long its attempts have waited for locks since.
	began  time.Time
	waited time.Duration
}

func (j *job) path() []string {
	var names []string
	for ; j != nil; j = j.after {
		if j.Transition.Run != "" || j.Entry.StandsIn() {
			names = append(names, j.Instance+"."+j.Transition.Name)
		}
	}
	slices.Reverse(names)
	return names
}

func (j *job) label(transition string, undo bool) report.Action {
	return report.Action{Instance: j.Instance, Transition: transition, Host: record.HostName(j.Entry.Host), Attempt: max(j.attempts, 1), Undo: undo, Scripted: true}
}

func (r *run) start(j *job) {
	if r.stopping() {
		r.withdraw(j)
		return
	}
	j.began = cmp.Or(j.began, time.Now())
	admit := func(key string) bool { return r.admit(key, func() { r.start(j) }, func() { r.withdraw(j) }) }
	for _, key := range r.Needs[j.Instance] {
		if !admit(key) {
			return
		}
	}
	switch {
	case !r.vetted(j):
	case j.Entry.StandsIn():
		r.dueMoves = append(r.dueMoves, dueMove{j, r.Ledger.Venture(j.Task)})
	case j.Transition.Run == "":
		r.pass(j)
	case !admit(j.Entry.Host):
	case j.Undo:
		r.undo(j, j.Transition.Name, func() { r.succeed(j, 0, nil) })
	default:
		r.try(j)
	}
}

// admit reports whether a machine is ready. If not, it calls again once it is, or giveUp if it cannot be used.
func (r *run) admit(key string, again, giveUp func()) bool {
	s := r.sites[key]
	if s == nil {
		s = &site{}
		r.sites[key] = s
		asked := time.Now()
		r.await(func() func() {
			access, err := r.Open(r.ctx, key)
			return func() {
				s.readyAt = time.Now()
				r.ClaimWait = cmp.Or(r.ClaimWait, s.readyAt.Sub(asked))
				r.opened(key, access, err)
			}
		})
	}
	switch {
	case s.err != nil:
		giveUp()
	case !s.ready:
		s.waiting = append(s.waiting, again)
	}
	return s.ready && s.err == nil
}

// since is the time from a moment, or from when the last of some machines was ready. A log-in is no part of a step.
func (r *run) since(began time.Time, machines ...string) time.Duration {
	took := time.Since(began)
	for _, key := range machines {
		if s := r.sites[key]; s != nil && s.ready {
			took = min(took, time.Since(s.readyAt))
		}
	}
	return took
}

// measure counts all that a job has held its instance up for, but locks: validation, uploads, the journal and failed attempts.
func (r *run) measure(j *job) {
	took := min(r.since(j.began, j.Entry.Host), r.since(j.began, r.Needs[j.Instance]...))
	r.Ledger.Measure(j.Node(), j.Transition, max(took-j.waited, 0))
}

// pass ends a transition that has no script.
func (r *run) pass(j *job) {
	if !j.Undo {
		label := j.label(j.Transition.Name, false)
		label.Scripted = false
		r.Ledger.Begin(j.Task, "", 1)
		seal.Sealer{Record: r.record}.Begin(j.Entry, j.Transition.Applies, nil, "")
		r.Report.Started(label)
		r.Report.Finished(label, report.Outcome{OK: true})
	}
	r.Ledger.Succeed(j.Task, 0, nil)
}

func (r *run) succeed(j *job, arm int, outputs map[string]string) {
	r.last = j
	r.Ledger.Succeed(j.Task, arm, outputs)
}

func (r *run) withdraw(j *job) { r.Ledger.Withdraw(j.Task) }

func (r *run) opened(key string, access Access, err error) {
	s := r.sites[key]
	s.Access, s.ready, s.err = access, true, err
	if err != nil && r.ctx.Err() == nil {
		r.Unreachable[key] = err
	}
	if err == nil {
		access.Learned.Enter(r.record, key)
		if r.entry.Machines == nil {
			r.entry.Machines = map[string]record.Machine{}
		}
		r.entry.Machines[key] = r.record.Machines[key]
		for hop := range access.Learned.Keys {
			r.entry.Machines[hop] = r.record.Machines[hop]
		}
	}
	for _, again := range s.waiting {
		again()
	}
	s.waiting = nil
}

// queue readies an attempt at the job's own script, or at its undo.
func (r *run) queue(j *job, transition string, id record.RunID, inputs ledger.Inputs, then func(ending)) {
	def := r.record.TypeOf(j.Entry).Def.Transitions[transition]
	a := &attempt{
		id: id, def: def, label: j.label(transition, id.Undo()), action: Action(r.record, j.Instance, j.Entry, transition, inputs, r.Secrets),
		request: Request{
			Instance: record.InstanceName(j.Instance), Transition: transition, Entry: j.Entry, Destructive: def.Destructive,
			Listed: !id.Undo() && j.Entry.Progress != nil && j.Entry.Progress.Listed,
		},
		withdraw: func() { r.withdraw(j) },
		judge: func(result host.Result) (host.Result, bool) {
			if id.Undo() {
				return result, true
			}
			result = r.judge.Verdict(j.Instance, j.Entry, j.Transition, result)
			return result, r.triesAgain(j, result)
		},
		then: func(end ending) {
			if j.attempts > report.KeptAttempts {
				j.ended = append(j.ended, id.String())
			}
			j.waited += end.held
			then(end)
		},
	}
	files := r.files(j.Instance, j.Entry)
	a.before, a.unmade = files.join(&a.action, transition, inputs.Files)
	if id.Undo() || a.action.Teardown {
		files.lend(&a.action, transition, id.String(), inputs.Params)
	}
	if len(j.ended) > 2*report.KeptAttempts {
		a.action.Obsolete, j.ended = j.ended[0], j.ended[1:]
	}
	if transition != j.Transition.Name {
		// An undo between attempts works on what the attempts do, so it needs their locks too.
		a.action.Locks = append(a.action.Locks, hostLocks(j.Transition.Locks)...)
	}
	if !id.Undo() {
		r.arm(a, j)
	}
	r.due = append(r.due, a)
}

func (r *run) try(j *job) {
	j.attempts++
	id := r.newRun(j.Entry.Host, j.Instance, j.Transition.Name, false)
	inputs := r.Ledger.Begin(j.Task, id.String(), j.attempts)
	seal.Sealer{Record: r.record, Secrets: r.Secrets}.Begin(j.Entry, j.Transition.Applies, inputs.Reads, r.sites[j.Entry.Host].SealKey)
	r.queue(j, j.Transition.Name, id, inputs, func(end ending) {
		if end.Undone || end.Stuck {
			r.Ledger.Rescued(j.Task, end.Undone)
		}
		switch result := end.Result; {
		case result.Outcome == host.Succeeded:
			if !result.Earlier {
				r.measure(j)
			}
			arm, outputs := Choice(j.Transition, result)
			r.succeed(j, arm, outputs)
		case r.triesAgain(j, result):
			r.retry(j)
		default:
			r.fail(j, j.Transition.Name, false, end)
			if result.Outcome == host.Refused {
				r.withdraw(j)
			} else {
				r.Ledger.Fail(j.Task)
			}
		}
	})
}

func (r *run) triesAgain(j *job, result host.Result) bool {
	return j.attempts <= j.Transition.Retries && Retriable(result.Outcome) && !r.stopping()
}

// Retriable reports whether `retries` covers an outcome. An action that was
// lost may have done anything, so only a person decides to run it again.
func Retriable(o host.Outcome) bool {
	return o == host.Failed || o == host.TimedOut || o == host.BadOutput
}

func (r *run) retry(j *job) {
	r.Ledger.Retry(j.Task)
	again := func() {
		r.await(func() func() {
			r.pause(j.Transition.RetryDelay)
			return func() { r.start(j) }
		})
	}
	undo := j.Transition.Undo
	if !slices.Contains(j.Entry.Undo, undo) {
		again()
		return
	}
	if r.record.TypeOf(j.Entry).Def.Transitions[undo].Run == "" {
		r.Ledger.CleanedUp(j.Task, undo, false)
		again()
		return
	}
	r.undo(j, undo, again)
}

// undo runs a clean-up once no other run of it is under way, since those would share a run id.
func (r *run) undo(j *job, transition string, then func()) {
	key := [2]string{j.Instance, transition}
	if waiting, busy := r.undoing[key]; busy {
		r.undoing[key] = append(waiting, func() { r.undo(j, transition, then) })
		return
	}
	r.undoing[key] = nil
	r.cleanUp(j, transition, func(goesOn bool) {
		waiting := r.undoing[key]
		delete(r.undoing, key)
		for _, next := range waiting {
			next()
		}
		if goesOn {
			then()
		}
	})
}

// cleanUp runs an undo. Its job normally goes on whether or not that succeeds.
func (r *run) cleanUp(j *job, transition string, ended func(goesOn bool)) {
	id, over := r.sideRun(j.Instance, j.Entry, record.SideRun{Undo: transition, After: j.Failed()})
	r.queue(j, transition, id, r.Ledger.CleanUp(j.Task, transition), func(result ending) {
		over()
		succeeded := result.Outcome == host.Succeeded
		// Such an undo stays owed, and its instance stops.
		staysOwed := !succeeded && (result.LockedOut || j.UndoFrees())
		if !succeeded {
			r.fail(j, transition, !staysOwed, result)
		}
		if result.Outcome == host.Cancelled || staysOwed {
			r.withdraw(j)
			ended(false)
			return
		}
		if succeeded {
			r.Ledger.CleanedUp(j.Task, transition, true)
		} else {
			r.Ledger.CleanUpFailed(j.Task, transition)
		}
		ended(true)
	})
}

func (r *run) fail(j *job, transition string, undo bool, result ending) {
	failure := Failure{
		Instance: j.Instance, Transition: transition, Host: record.HostName(j.Entry.Host), Attempts: j.attempts, Undo: undo,
		Frees: j.UndoFrees(), Outcome: result.Outcome, Summary: result.Summary(), Log: result.Log, LogPath: result.logPath,
	}
	if undo && len(j.undoFailures) == 2 {
		r.Failures[j.undoFailures[1]] = failure
		return
	}
	if undo {
		j.undoFailures = append(j.undoFailures, len(r.Failures))
	}
	r.Failures = append(r.Failures, failure)
}
