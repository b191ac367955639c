package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// Collector waits for the actions that an earlier apply left running.
type Collector struct {
	// Record gets their results.
	Record *record.Record
	// Next is the record with today's types, which may call more outputs sensitive.
	Next *record.Record
	// Reach gives a machine, by its key in Record.
	Reach func(key string) (Receipts, error)
	// Dropped holds the instances whose machine is gone. Their actions count as cancelled.
	Dropped map[string]bool
	Secrets map[string]string
	Report  *report.Run
	// Cancel is closed to have the actions ended.
	Cancel <-chan struct{}
}

// Receipts is where the results of a machine's actions lie.
type Receipts struct {
	Machine Machine
	Space   string
	// Wiped is set when the assembly's files there are gone. An action without a receipt may then have run.
	Wiped bool
}

// Collection is what a Collector has found.
type Collection struct {
	// InFlight counts the actions that the record had as running.
	InFlight int
	// Ended holds those of them that had really started.
	Ended []Collected
}

// Collected is an action of an earlier apply that has ended.
type Collected struct {
	label  report.Action
	result host.Result
	// failure is set if it failed for good. Nobody has seen that yet.
	failure *Failure
}

// Fold writes into a record what the receipts of lost applies say, and lists the instances of which it has learned.
func Fold(r, view *record.Record, found []receipt.Found, secrets map[string]string) []string {
	judge := NewJudge(r, nil, secrets)
	return receipt.Fold(r, view, found, func(key string, in *record.Instance, tr *concerto.Transition, outputs map[string]string) (int, map[string]string, bool) {
		result := judge.Verdict(key, in, tr, host.Result{Outcome: host.Succeeded, Outputs: outputs})
		arm, kept := Choice(tr, result)
		return arm, kept, result.Outcome == host.Succeeded
	})
}

// flight is an action that the record has as running.
type flight struct {
	instance string
	entry    *record.Instance
	token    *record.Token
	wiped    bool
	result   host.Result
	err      error
}

// Collect waits for all running actions, and writes their results into the record.
func (c Collector) Collect(ctx context.Context) (found Collection, diagnostics diag.List) {
	flights := c.flights()
	var all sync.WaitGroup
	for _, fl := range flights {
		receipts, err := c.Reach(fl.entry.Host)
		fl.wiped = receipts.Wiped
		if c.Dropped[fl.instance] {
			fl.result.Outcome = host.Cancelled
		} else if fl.err = err; err == nil {
			action := c.action(fl)
			action.Space = receipts.Space
			c.Report.Note(fmt.Sprintf("collecting %s.%s on %s, which an earlier apply started",
				fl.instance, fl.token.Transition, record.HostName(fl.entry.Host)))
			all.Go(func() { fl.result, fl.err = c.await(ctx, receipts.Machine, action) })
		}
	}
	all.Wait()
	found.InFlight = len(flights)
	judge := NewJudge(c.Record, nil, c.Secrets)
	for _, fl := range flights {
		switch {
		case fl.err != nil:
			diagnostics = append(diagnostics, fl.explain(ctx)...)
		case fl.result.Outcome == host.NotStarted && fl.wiped:
			fl.result.Outcome = host.Lost
			found.Ended = append(found.Ended, c.land(judge, fl))
		case fl.result.Outcome == host.NotStarted, fl.result.Outcome == host.Refused:
			*fl.token = record.Token{Transition: fl.token.Transition, State: record.Waiting}
		default:
			found.Ended = append(found.Ended, c.land(judge, fl))
		}
	}
	found.report(c.Report)
	return found, diagnostics
}

func (c Collector) await(ctx context.Context, machine Machine, action host.Action) (host.Result, error) {
	waiting, ended := context.WithCancel(ctx)
	defer ended()
	go func() {
		select {
		case <-c.Cancel:
			// If the host cannot be told, the wait for the result fails too.
			_ = machine.Cancel(waiting, action.Space, action.ID)
		case <-waiting.Done():
		}
	}()
	return machine.Collect(ctx, action)
}

func (c Collector) flights() []*flight {
	var flights []*flight
	for _, name := range slices.Sorted(maps.Keys(c.Record.Instances)) {
		in := c.Record.Instances[name]
		if in.Progress == nil {
			continue
		}
		for i := range in.Progress.Tokens {
			if token := &in.Progress.Tokens[i]; token.State == record.Running {
				flights = append(flights, &flight{instance: name, entry: in, token: token})
			}
		}
	}
	return flights
}

func (c Collector) action(fl *flight) host.Action {
	t := c.Record.TypeOf(fl.entry)
	index, _ := t.TransitionIndex(fl.token.Transition)
	inputs := ledger.InEffect(fl.entry, t, t.OnSpot(index))
	maps.Copy(inputs.Reads, fl.token.Reads)
	action := Action(c.Record, fl.instance, fl.entry, fl.token.Transition, inputs, c.Secrets)
	action.ID, action.Confirmation.Within = fl.token.Run, t.Transitions[index].ConfirmWithin
	if now := c.Next.Instances[fl.instance]; now != nil {
		action.Mask = append(action.Mask, sensitiveTo(c.Next, now)...)
		action.SensitiveOutputs = slices.Concat(action.SensitiveOutputs, c.Next.TypeOf(now).Def.SensitiveOutputs)
	}
	return action
}

func (fl *flight) explain(ctx context.Context) diag.List {
	name := fl.instance + "." + fl.token.Transition
	if ctx.Err() != nil {
		return diag.Fail("The apply was interrupted",
			fmt.Sprintf("It was waiting for %s, which an earlier apply started. The next apply collects it.", name))
	}
	return diag.Fail("A running action cannot be collected", fmt.Sprintf(
		"An earlier apply left %s running on host %s, and its result must be known first: %v.\n\n"+
			"Nothing new was run. If the machine is off, give its host `state = \"lost\"`. "+
			"If it is gone for good, you can also remove the instance with `forget_unreachable` set.",
		name, record.HostName(fl.entry.Host), fl.err))
}

func (c Collector) land(judge *Judge, fl *flight) Collected {
	t := c.Record.TypeOf(fl.entry)
	index, _ := t.TransitionIndex(fl.token.Transition)
	tr := &t.Transitions[index]
	if id, ok := record.ParseRunID(fl.token.Run); ok {
		c.Record.Spend(id)
	}
	result := judge.Verdict(fl.instance, fl.entry, tr, fl.result)
	label := report.Action{Instance: fl.instance, Transition: tr.Name, Host: record.HostName(fl.entry.Host), Attempt: 1, Scripted: true}
	ended := Collected{label: label, result: result}
	if result.Outcome == host.Succeeded {
		arm, outputs := Choice(tr, result)
		fl.entry.Succeed(fl.token, tr.To[arm], outputs)
		return ended
	}
	if result.Undone || result.Stuck {
		c.Record.NoteRescue(fl.entry, fl.token, result.Undone)
	}
	attempts := fl.token.Attempt
	fl.token.State, fl.token.Run, fl.token.Attempt = record.Failed, "", 0
	triedAgain := attempts <= tr.Retries && Retriable(result.Outcome)
	if result.Outcome != host.Cancelled && result.Outcome != host.Refused && !triedAgain {
		ended.failure = &Failure{
			Instance: fl.instance, Transition: tr.Name, Host: label.Host, Attempts: attempts,
			Outcome: result.Outcome, Summary: result.Summary(), Log: result.Log,
		}
	}
	return ended
}

// Failures lists the collected actions that failed for good.
func (c Collection) Failures() []Failure {
	var failures []Failure
	for _, ended := range c.Ended {
		if ended.failure != nil {
			failures = append(failures, *ended.failure)
		}
	}
	return failures
}

func (c Collection) report(log *report.Run) {
	for _, ended := range c.Ended {
		log.Started(ended.label)
		outcome := report.Outcome{OK: ended.result.Outcome == host.Succeeded, Summary: ended.result.Summary(), Log: ended.result.Log}
		if path := log.Finished(ended.label, outcome); ended.failure != nil {
			ended.failure.LogPath = path
		}
	}
}
