package assembly

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/ledger"
	"terraform-provider-concerto/internal/store/record"
)

// flight is an action that an earlier apply left running.
type flight struct {
	instance string
	entry    *record.Instance
	token    *record.Token
	key      string
	result   host.Result
	err      error
}

// collect waits for the actions that the prior record shows as running and
// writes their results into it. The plan that is run is made from the outcome,
// so that nothing is decided on a guess. A failure that nobody has seen yet stops the apply.
func (op *operation) collect(ctx context.Context, plan *planner.Plan) (collected bool, diagnostics diag.List) {
	forgotten := map[string]bool{}
	for _, c := range plan.Changes {
		forgotten[c.Instance] = forgotten[c.Instance] || c.Removed && op.lost[c.Entry.Host]
	}
	var flights []*flight
	var all sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(op.prior.Instances)) {
		in := op.prior.Instances[name]
		if !in.Progress.Has(record.Running) {
			continue
		}
		for i := range in.Progress.Tokens {
			fl := &flight{instance: name, entry: in, token: &in.Progress.Tokens[i], key: plan.MachineKeys[in.Host]}
			if fl.token.State != record.Running {
				continue
			}
			flights = append(flights, fl)
			st := op.fleet.sites[fl.key]
			if fl.err = st.err; forgotten[name] {
				fl.result.Outcome, fl.err = host.Cancelled, nil
			} else if fl.err == nil {
				action := op.inFlight(fl)
				action.Space = st.space
				all.Go(func() { fl.result, fl.err = st.machine.Collect(ctx, action) })
			}
		}
	}
	all.Wait()
	judge := runner.NewJudge(op.prior, nil, op.settings.Secrets)
	for _, fl := range flights {
		diagnostics = append(diagnostics, op.land(ctx, judge, fl)...)
	}
	return len(flights) > 0, diagnostics
}

func (op *operation) inFlight(fl *flight) host.Action {
	t := op.prior.TypeOf(fl.entry)
	index, _ := t.TransitionIndex(fl.token.Transition)
	inputs := ledger.InEffect(fl.entry, t, t.OnSpot(index))
	maps.Copy(inputs.Reads, fl.token.Reads)
	action := runner.Action(op.prior, fl.instance, fl.entry, fl.token.Transition, inputs, op.settings.Secrets)
	action.ID = fl.token.Run
	return action
}

func (op *operation) land(ctx context.Context, judge *runner.Judge, fl *flight) diag.List {
	t := op.prior.TypeOf(fl.entry)
	index, _ := t.TransitionIndex(fl.token.Transition)
	tr := &t.Transitions[index]
	switch {
	case fl.err != nil && ctx.Err() != nil:
		return diag.Fail("The apply was interrupted", fmt.Sprintf("It was waiting for %s.%s, which an earlier apply started. The next apply collects it.", fl.instance, tr.Name))
	case fl.err != nil:
		return diag.Fail("A running action cannot be collected", fmt.Sprintf(
			"An earlier apply left %s.%s running on host %s, and its result must be known first: %v.\n\nNothing new was run. If the machine is gone for good, remove the instance with `forget_unreachable` set.",
			fl.instance, tr.Name, record.HostName(fl.key), fl.err))
	case fl.result.Outcome == host.NotStarted:
		*fl.token = record.Token{Transition: tr.Name, State: record.Waiting}
		return nil
	}
	if id, ok := record.ParseRunID(fl.token.Run); ok {
		op.prior.Spend(id)
	}
	result := judge.Verdict(fl.instance, fl.entry, tr, fl.result)
	op.collected = append(op.collected, collectedAction{fl.instance, tr.Name, fl.key, result})
	if result.Outcome == host.Succeeded {
		arm, outputs := runner.Choice(tr, result)
		fl.entry.Succeed(fl.token, tr.To[arm], outputs)
		return nil
	}
	attempts := fl.token.Attempt
	fl.token.State, fl.token.Run, fl.token.Attempt = record.Failed, "", 0
	if result.Outcome == host.Cancelled || result.Outcome == host.Refused || attempts <= tr.Retries && runner.Retriable(result.Outcome) {
		return nil
	}
	op.unseen = append(op.unseen, runner.Failure{
		Instance: fl.instance, Transition: tr.Name, Host: record.HostName(fl.key), Attempts: attempts,
		Outcome: result.Outcome, Summary: runner.Summary(result), Log: result.Log,
	})
	return nil
}

// collectedAction is kept for the report, which begins only once the plan is known.
type collectedAction struct {
	instance, transition, key string
	judged                    host.Result
}
