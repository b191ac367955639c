package rehearsal

import (
	"cmp"
	"math"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/queue"
)

// A late failure comes after all that has a duration, and a slow gate after that.
const late, slow = time.Duration(math.MaxInt64 / 8), time.Duration(math.MaxInt64 / 4)

// run is the runner's part, for hosts that answer as a scenario says.
type run struct {
	*ledger.Ledger
	Scenario
	durations perf.Durations
	// result is nil for a run that settles or reverts.
	result  *Result
	steps   Steps
	now     time.Duration
	pending queue.Queue[answer]
	failed  bool
}

type answer struct {
	at     time.Duration
	action concerto.Action
	give   func()
}

func (a answer) Compare(b answer) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.action, b.action))
}

// perform runs a plan, and reports whether it has finished.
func perform(plan *planner.Plan, scenario Scenario, durations perf.Durations, result *Result) bool {
	// The planner has loaded this very program, so it loads again.
	books, _ := ledger.Open(plan)
	r := &run{Ledger: books, Scenario: scenario, durations: durations, result: result, steps: Steps{}}
	for {
		for _, event := range r.Advance() {
			r.take(event)
		}
		if len(r.pending) == 0 {
			break
		}
		next := r.pending.Pop()
		r.now = next.at
		next.give()
	}
	r.Flush()
	return r.Engine.Finished()
}

func (r *run) take(event concerto.Event) {
	node := r.Engine.Name(event.Node)
	switch event.Kind {
	case concerto.Started:
		task := r.Task(event)
		step := r.steps.Next(node, task.Transition.Name)
		r.await(event, step, task.Transition.Run != "", r.takes(event, task.Transition), r.begin(task, step))
	case concerto.Checking:
		step := r.steps.Next(node, concerto.ClosingCheck.Name)
		r.await(event, step, false, r.takes(event, concerto.ClosingCheck), func(fails bool) {
			// What fails its check after a reboot is repaired before the apply ends.
			if v := r.Verification(event); fails && !r.ChangeOf(node).Rebooted {
				r.Reject(v, r.Record.CheckedPlaces(v.Entry))
			} else {
				r.Pass(v)
			}
		})
	case concerto.Reached:
		c := r.Program.Checkpoints[event.Count]
		r.await(event, r.steps.Next(node, c.Kind.String()), c.Kind == concerto.Evict, c.Duration+r.takes(event, c.Kind.Step()), func(fails bool) { r.pass(event, c, fails) })
		if c.Kind == concerto.Inspect && r.result != nil && !r.failed {
			r.result.Gates = append(r.result.Gates, event.Count)
		}
	default:
	}
}

func (r *run) takes(event concerto.Event, tr *concerto.Transition) time.Duration {
	if r.durations == nil {
		return 0
	}
	return r.durations(r.Engine.Name(event.Node), r.Engine.Type(event.Node), tr)
}

// await has a step answered in its time. script is set if it runs one that changes a host.
func (r *run) await(event concerto.Event, step Step, script bool, takes time.Duration, give func(fails bool)) {
	at, fails := r.now+takes, step == r.Fails
	switch {
	case fails && r.Late:
		at = max(at, late)
	case event.Kind == concerto.Reached && r.Slow[event.Count]:
		at = max(at, slow)
	}
	if script && r.result != nil {
		r.result.Actions = append(r.result.Actions, step)
		if r.now < slow {
			r.result.Prompt++
		}
	}
	r.pending.Push(answer{at, event.Action, func() {
		r.failed = r.failed || fails
		give(fails)
	}})
}

// begin records the start of a task, and returns its end.
func (r *run) begin(task *ledger.Task, step Step) (end func(fails bool)) {
	switch tr := task.Transition; {
	case task.Entry.StandsIn():
		retract := r.Venture(task)
		return func(fails bool) {
			if fails {
				retract()
				r.Withdraw(task)
				return
			}
			r.Cross(task, task.Entry.Imported().Published)
		}
	case task.Undo:
		return func(fails bool) {
			switch {
			case tr.Run == "":
			case !fails:
				r.CleanedUp(task, tr.Name, true)
			case task.UndoFrees():
				r.Withdraw(task)
				return
			default:
				r.CleanUpFailed(task, tr.Name)
			}
			r.Succeed(task, 0, nil)
		}
	}
	r.Begin(task, "", 1)
	return func(fails bool) { r.end(task, step, fails) }
}

func (r *run) end(task *ledger.Task, step Step, fails bool) {
	tr := task.Transition
	if !fails || tr.Run == "" {
		outputs := map[string]string{}
		for _, name := range tr.Outputs {
			outputs[name] = cmp.Or(task.Entry.Outputs[name], "the "+name+" of "+task.Instance)
		}
		r.Succeed(task, r.Arms[step], outputs)
		return
	}
	if tr.Retries > 0 {
		r.Retry(task)
		r.CleanedUp(task, tr.Undo, r.Record.TypeOf(task.Entry).Def.Transitions[tr.Undo].Run != "")
		r.Begin(task, "", tr.Retries+1)
	}
	r.Fail(task)
}

func (r *run) pass(event concerto.Event, c concerto.Checkpoint, fails bool) {
	switch {
	case c.Kind == concerto.Inspect && !r.HasFailedTurn(event):
		r.Admit(event)
	case c.Kind == concerto.Soak && !fails:
		r.Soaked(event)
	case c.Kind == concerto.Evict && !fails:
		r.Evicted(event)
	case c.Kind == concerto.Soak:
		m := r.Member(c.Instance)
		for _, place := range m.Places {
			r.Drifted(m, place)
		}
		fallthrough
	default:
		r.Engine.Fail(event.Action)
	}
}
