package runner

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// attempt is one run of one script that may change a host: an action, an undo or an eviction. All take this road, so the
// journal, the permit, `cancel` and the logs see each of them.
type attempt struct {
	id      record.RunID
	def     concerto.TransitionDef
	request Request
	action  host.Action
	label   report.Action
	// before holds the work on files that is another account's. unmade says why its files cannot be made.
	before Chores
	unmade error
	// withdraw is called if it will not start. judge, if set, may turn a success into a failure, and says whether more
	// attempts can follow. then goes on once the result is known.
	withdraw func()
	judge    func(host.Result) (judged host.Result, again bool)
	then     func(ending)

	// landed is closed when the host has answered.
	landed chan struct{}
	// waiting is set while the action waits for a lock, and so has not started.
	waiting atomic.Bool
}

// ending is how an attempt has ended.
type ending struct {
	host.Result
	// held is how long it has waited for locks, here and on its host.
	held    time.Duration
	logPath string
}

func (r *run) launch(a *attempt) {
	machine := r.sites[a.request.Entry.Host].Machine
	a.action.ID, a.landed, r.running[a] = a.id.String(), make(chan struct{}), true
	r.Report.Started(a.label)
	r.offerOutput(a, machine)
	if why := cmp.Or(r.Permit(a.request), r.refusalOfRescue(a)); why != "" {
		machine, a.before = refuser{why: why}, nil
	} else if a.unmade != nil {
		machine = refuser{why: a.unmade.Error()}
	}
	told := ""
	a.action.OnWait = func(obstacle string) {
		a.waiting.Store(obstacle != "")
		if obstacle != "" && obstacle != told {
			told = obstacle
			r.Report.Note(a.label.Label() + " waits for " + obstacle)
		}
	}
	locks := r.locks.of(a.def.Locks)
	r.await(func() func() {
		asked := time.Now()
		for _, lock := range locks {
			lock.Lock()
			defer lock.Unlock()
		}
		held := time.Since(asked)
		result, err := a.run(r.ctx, machine)
		end := ending{Result: result, held: held + result.Waited}
		close(a.landed)
		return func() { r.landed(a, end, err) }
	})
}

func (a *attempt) run(ctx context.Context, machine Machine) (host.Result, error) {
	if failed := a.before.do(ctx, machine); failed != nil {
		return host.Result{Outcome: host.Refused, Problem: failed.Why(), Log: failed.Result.Log}, ctx.Err()
	}
	return machine.Run(ctx, a.action)
}

// offerOutput lets `logs --follow` see a running script, unless that is to set a sensitive output. Nobody could mask
// that before it is set.
func (r *run) offerOutput(a *attempt, machine Machine) {
	action := a.action
	if slices.ContainsFunc(a.def.Outputs, func(name string) bool { return slices.Contains(action.SensitiveOutputs, name) }) {
		return
	}
	r.Report.Offer(a.label, func() []byte {
		text, _ := machine.Peek(r.ctx, action) // The action itself reports a host that is lost.
		return text
	})
}

func (r *run) landed(a *attempt, end ending, err error) {
	if r.ctx.Err() != nil && err != nil {
		return
	}
	delete(r.running, a)
	r.reservations.ran(a.label.Instance, a.label.Transition)
	if err != nil {
		// The action may still be running, so it stays on record for the next apply to collect.
		r.Report.Finished(a.label, report.Outcome{Summary: "outcome unknown"})
		r.Failures = append(r.Failures, Failure{Instance: a.label.Instance, Transition: a.label.Transition, Host: a.label.Host, Attempts: a.label.Attempt, Err: err})
		return
	}
	for _, c := range a.before {
		r.noteKept(c.Machine, c.Result)
	}
	r.noteKept(a.request.Entry.Host, end.Result)
	again := false
	if a.judge != nil {
		end.Result, again = a.judge(end.Result)
	}
	if end.Outcome != host.Refused {
		r.spend(a.id)
	}
	end.logPath = r.Report.Finished(a.label, report.Outcome{
		OK: end.Outcome == host.Succeeded, Summary: end.Summary(), Log: end.Log, Waited: end.Waited, Again: again,
	})
	a.then(end)
}

// newRun gives a run its id. If an earlier release has left a receipt for it, it takes that one's.
func (r *run) newRun(machine, instance, transition string, undo bool) record.RunID {
	if id := r.record.CountedRun(instance, transition, undo); slices.Contains(r.sites[machine].Undescribed, id) {
		return id
	}
	id := r.record.NewRun(machine, instance, transition, undo)
	if r.entry.LastRuns == nil {
		r.entry.LastRuns = map[string]int{}
	}
	r.entry.LastRuns[machine] = id.Number
	return id
}

// sideRun gives an undo or an eviction the id under which it was started before, or a new one. over records its end.
func (r *run) sideRun(instance string, in *record.Instance, s record.SideRun) (id record.RunID, over func()) {
	id, started := in.SideRunOf(s)
	switch {
	case started:
	case s.Evicts != "":
		id = r.newRun(in.Host, s.Evicts, record.EvictTransition, true)
	default:
		id = r.newRun(in.Host, instance, s.Undo, true)
	}
	s.Run = id.String()
	return id, r.Ledger.NoteSideRun(instance, s)
}

// describe gives the attempts that are due their facts. Those of one instance share them.
func (r *run) describe() {
	facts := map[string][]string{}
	for _, a := range r.due {
		key := a.label.Instance
		if facts[key] == nil {
			facts[key] = r.facts.Describe(key, a.request.Entry, r.Ledger.Turn(key))
		}
		a.action.Facts = facts[key]
	}
}

func (r *run) spend(id record.RunID) {
	r.Actions++
	if id.Count > 0 {
		r.record.Spend(id)
		r.entry.Runs = r.record.Runs
	}
}
