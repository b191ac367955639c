package ledger

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Task is an action that the engine has started, through all its attempts.
type Task struct {
	Action     concerto.Action
	Instance   string
	Entry      *record.Instance
	Transition *concerto.Transition
	// Undo is set when the script runs only to clean up. Leaves is set when it takes the instance out of service.
	Undo, Leaves bool

	account *account
	index   int
	// cleaned is set once an undo of the program is off the queue.
	cleaned bool
	// untried is the entry's past before the first attempt, for as long as that is the only one.
	untried *record.Past
}

// Failed names the transition whose attempt the task cleans up after. An undo of the program takes the next in line.
func (task *Task) Failed() string {
	if task.Undo {
		return ""
	}
	return task.Transition.Name
}

// Inputs is what a script sees of parameters and providers.
type Inputs struct {
	Params map[string]record.Value
	// Uploads lists the parameters whose files are to be copied.
	Uploads []string
	// Files lists what becomes of paths before the script runs.
	Files []FileChange
	// Reads has an entry for each use port whose group holds the transition.
	Reads map[string][]record.Binding
}

// Task describes a Started event.
func (l *Ledger) Task(event concerto.Event) *Task {
	a := l.accounts[event.Node]
	return &Task{
		Action: event.Action, Instance: a.instance, Entry: a.entry, Undo: event.Undo,
		Transition: &l.Engine.Type(a.id).Transitions[event.Transition], account: a, index: event.Transition,
		Leaves: !event.Undo && l.Engine.Type(a.id).LeavesService(event.Transition),
	}
}

// Begin records an attempt under a run id, and returns what it sees. A
// transition sees the new value of what it applies, and the old one of the rest.
func (l *Ledger) Begin(task *Task, run string, attempt int) Inputs {
	a, tr := task.account, task.Transition
	l.dirty[a] = true
	a.underway()
	a.trust()
	task.untried = nil
	if attempt == 1 {
		task.untried = new(a.entry.Past)
	}
	l.noteBegun(task, tr.Name, false)
	token := &record.Token{Transition: tr.Name, State: record.Running, Run: run, Attempt: attempt}
	a.tokens[task.index] = token
	inputs := l.current(task, tr.Name)
	for _, name := range tr.Applies {
		if token.Params == nil {
			token.Params = map[string]record.Value{}
		}
		wanted := a.entry.Params[name].Wanted()
		token.Params[name], inputs.Params[name] = wanted, wanted
		if wanted.Kind == concerto.Upload {
			inputs.Uploads = append(inputs.Uploads, name)
		}
	}
	if run != "" {
		inputs.Files = l.beginFiles(task, token)
	}
	t := l.Engine.Type(a.id)
	for _, port := range t.PortsAt(t.OnSpot(task.index)) {
		name := t.Ports[port].Name
		if t.Ports[port].Kind != concerto.Use || !a.entering[port] && !slices.Contains(tr.Takes, port) {
			continue
		}
		if token.Reads == nil {
			token.Reads = map[string][]record.Binding{}
		}
		token.Reads[name] = l.read(a, port)
		inputs.Reads[name] = token.Reads[name]
	}
	return inputs
}

func (l *Ledger) noteBegun(task *Task, transition string, undo bool) {
	if l.keepsPast && !task.Entry.StandsIn() {
		l.Record.NoteBegun(task.Entry, transition, undo)
	} else if !undo {
		task.Entry.NoteRedone(transition)
	}
}

// CleanUp returns what an undo sees. After a failed attempt that is what the attempt
// saw, so that `stop` finds what `start` left on the new port.
func (l *Ledger) CleanUp(task *Task, transition string) Inputs {
	task.untried = nil
	if task.Entry.MayLoseData(false) || !l.Record.TypeOf(task.Entry).Def.Transitions[transition].Destructive {
		l.noteBegun(task, transition, true)
	}
	inputs, attempt := l.current(task, transition), task.Entry.Attempt(transition, task.Failed())
	if l.Record.TypeOf(task.Entry).Def.Transitions[attempt.Transition].ConfirmWithin > 0 {
		return l.Rescue(task, transition)
	}
	for name, value := range attempt.Params {
		// A revert may have taken the new secret out of the provider block.
		if _, declared := inputs.Params[name]; declared && value.Kind != concerto.Secret {
			inputs.Params[name] = value
		}
	}
	for port, read := range attempt.Reads {
		if _, within := inputs.Reads[port]; within {
			inputs.Reads[port] = read
		}
	}
	return inputs
}

// current returns what a transition's script sees when it applies nothing: the values in effect.
func (l *Ledger) current(task *Task, transition string) Inputs {
	a := task.account
	t := l.Engine.Type(a.id)
	index, _ := t.TransitionIndex(transition)
	inputs := InEffect(a.entry, t, t.OnSpot(index))
	for name := range inputs.Reads {
		if t.Def.Uses[name].Passive || !a.entry.Uses[name].Entered {
			port, _ := t.PortIndex(concerto.Use, name)
			if view := l.view(a, port); len(view) > 0 {
				inputs.Reads[name] = l.bindings(view)
			}
		}
	}
	return inputs
}

// InEffect is what a script sees at a spot, from the record alone.
func InEffect(in *record.Instance, t *concerto.Type, spot concerto.Spot) Inputs {
	inputs := Inputs{Params: make(map[string]record.Value, len(in.Params)), Reads: map[string][]record.Binding{}}
	for name, param := range in.Params {
		inputs.Params[name] = param.Value
	}
	for _, port := range t.PortsAt(spot) {
		if def := t.Ports[port]; def.Kind == concerto.Use {
			inputs.Reads[def.Name] = in.Uses[def.Name].Read
		}
	}
	return inputs
}

// Succeed records the end of a task and tells the engine. arm is its destination's position in To.
func (l *Ledger) Succeed(task *Task, arm int, outputs map[string]string) {
	a := task.account
	l.dirty[a] = true
	if task.Undo {
		l.CleanedUp(task, task.Transition.Name, false)
	} else {
		// The tokens now show whether it holds the claims that this action has led into or out of.
		if claims := l.claimsOf(task); len(claims) > 0 {
			a.entry.Free(func(claim string) bool { return slices.Contains(claims, claim) })
		}
		a.entry.Unreachable = a.entry.Unreachable && task.Transition.Run == ""
		token := a.tokens[task.index]
		for name := range token.Reads {
			port, _ := l.Engine.Type(a.id).PortIndex(concerto.Use, name)
			delete(a.entering, port)
		}
		for _, name := range task.Transition.Outputs {
			if old := a.entry.Outputs[name]; old != outputs[name] && l.Record.SensitiveOutput(a.entry, name) {
				a.entry.Remember(l.Record.Keep(concerto.Value{Text: old}))
			}
		}
		a.succeeded++
		a.entry.Succeed(token, task.Transition.To[arm], outputs)
		a.leave(func(port int) bool { return !l.Engine.Active(a.id, port) })
	}
	a.trust()
	l.Engine.Finish(task.Action, arm)
}

// Retry readies a task whose attempt failed for another one, after its undo.
func (l *Ledger) Retry(task *Task) {
	l.dirty[task.account] = true
	task.Entry.Reset(task.account.tokens[task.index], task.Transition.Undo)
	task.Entry.Unfree(l.claimsOf(task)...)
}

// claimsOf names the claims that cover a task's transition.
func (l *Ledger) claimsOf(task *Task) []string {
	var names []string
	t := l.Engine.Type(task.account.id)
	for _, port := range t.PortsAt(t.OnSpot(task.index)) {
		if t.Ports[port].Kind == concerto.Claim {
			names = append(names, task.account.change.Claims[t.Ports[port].Name].Next)
		}
	}
	return names
}

// UndoFrees reports whether a claim depends on the success of the undos that lead the instance's thread.
func (task *Task) UndoFrees() bool { return task.Undo && task.account.change.UndoFrees }

// CleanedUp notes that an undo has run.
func (l *Ledger) CleanedUp(task *Task, transition string, succeeded bool) {
	l.dirty[task.account] = true
	e := task.Entry
	if !task.cleaned {
		e.EndUndo(transition, task.Failed())
	}
	task.cleaned = task.Undo
	if succeeded {
		l.Record.UndoSucceeded(e)
	}
}

// CleanUpFailed notes that an undo has run in vain, and that the instance goes on without it.
func (l *Ledger) CleanUpFailed(task *Task, transition string) {
	l.CleanedUp(task, transition, false)
	if e := task.Entry; slices.ContainsFunc(e.Unfreed, concerto.IsRole) && !slices.Contains(e.FailedUndos, transition) {
		e.FailedUndos = append(slices.Clone(e.FailedUndos), transition)
	}
}

// Fail records that a task's last attempt failed, and tells the engine.
func (l *Ledger) Fail(task *Task) {
	l.dirty[task.account] = true
	token := task.account.tokens[task.index]
	token.State, token.Run, token.Attempt = record.Failed, "", 0
	l.Engine.Fail(task.Action)
}

// Withdraw records that a task's attempt never started, and tells the engine that it will not.
func (l *Ledger) Withdraw(task *Task) {
	if !task.Undo {
		l.dirty[task.account] = true
		held := task.account.tokens[task.index]
		delete(task.account.tokens, task.index)
		if held != nil && held.Files != nil && held.Attempt == 1 {
			task.account.dropUnstarted()
		}
	}
	e := task.Entry
	if task.untried != nil && e.Final == task.Transition.Name && !task.account.hasBegunFinal(l.Record.TypeOf(e)) {
		e.Final, e.Destroyed = task.untried.Final, task.untried.Destroyed
	}
	l.Engine.Fail(task.Action)
}

// hasBegunFinal reports whether a transition of the behavior under way has begun that is not taken back.
func (a *account) hasBegunFinal(t *concerto.Type) bool {
	for i, token := range a.tokens {
		if token.State != record.Waiting && (t.Transitions[i].Final || t.Transitions[i].Destructive) {
			return true
		}
	}
	return false
}

// Verification is the checks that end a repair.
type Verification struct {
	Instance string
	Entry    *record.Instance
	// Checks is false if only its files are to be tidied.
	Checks bool

	action  concerto.Action
	account *account
}

// Verification describes a Checking event.
func (l *Ledger) Verification(event concerto.Event) Verification {
	a := l.accounts[event.Node]
	return Verification{Instance: a.instance, Entry: a.entry, Checks: a.change.Verifies, action: event.Action, account: a}
}

// Pass records that an instance is healthy, and tells the engine.
func (l *Ledger) Pass(v Verification) {
	l.dirty[v.account] = true
	v.Entry.Repairing, v.Entry.Unreachable = false, false
	l.Engine.Finish(v.action, 0)
}

// Reject tells the engine that an instance is not known to be healthy. failing lists the places whose checks have
// failed.
func (l *Ledger) Reject(v Verification, failing []string) {
	l.dirty[v.account] = true
	for _, place := range failing {
		v.Entry.Observe(l.Engine.Type(v.account.id), place, false)
	}
	l.Engine.Fail(v.action)
}

// NoteSideRun records that an undo or an eviction is under way on an instance. The function that it returns records its end.
func (l *Ledger) NoteSideRun(key string, s record.SideRun) (end func()) {
	a := l.accountOf(key)
	end = func() {
		l.dirty[a] = true
		a.entry.EndSideRuns(func(o record.SideRun) bool { return o.Run == s.Run })
	}
	end()
	a.entry.SideRuns = append(slices.Clip(a.entry.SideRuns), s)
	return end
}
