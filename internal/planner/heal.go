package planner

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// Heal plans the repairs of a record and nothing else. Each drifted instance goes back to its goal with the values in
// effect, and its users follow. If there is none, those return that stepped aside for an apply which was cut off. applied
// is the configuration of the last apply, which may have failed: what that has left undone stays so. The plan runs nothing
// destructive and reboots nothing. It is nil if it would be empty.
func Heal(prior *record.Record, applied *concerto.Target) (plan *Plan, problems diag.List) {
	if prior.Creating || len(prior.Reverting()) > 0 {
		return nil, nil
	}
	ended, machines := withActionsEnded(prior)
	setback := Setback{Before: ended, Now: ended, Target: applied}
	plan, problems, _ = restore(setback.ForRepairs)
	if plan == nil {
		plan, _, _ = restore(setback.ForReturns)
	}
	if plan != nil {
		plan.MachineKeys = machines
	}
	return plan, problems
}

// withActionsEnded takes the running actions to succeed, as any plan does, and names their machines. The apply collects
// them, and then plans again.
func withActionsEnded(prior *record.Record) (ended *record.Record, machines map[string]string) {
	ended, machines = prior.Clone(), map[string]string{}
	for _, e := range ended.Instances {
		if !e.Progress.Has(record.Running) {
			continue
		}
		machines[e.Host] = e.Host
		for i := range e.Progress.Tokens {
			if token := &e.Progress.Tokens[i]; token.State == record.Running && !ended.IsLost(e) {
				e.Succeed(token, ended.TypeOf(e).Def.Transitions[token.Transition].To[0], nil)
			}
		}
	}
	return ended, machines
}
