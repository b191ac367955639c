// Package preview tells what a change would do: its plan, its summary and the
// status that it leads to. It is pure, because Terraform plans again at apply
// and accepts no other answer than the first. The provider and the simulation share it.
package preview

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Preview is the result of planning.
type Preview struct {
	// Idle is set when an apply would have nothing to run, collect or record.
	Idle bool
	// Quiet is set when no instance has anything to do.
	Quiet bool
	// Plan is nil while an unknown value could change it.
	Plan *Plan
	// Status is nil while the instances' names or goals are unknown.
	Status map[string]Status
}

// Plan is the `plan` attribute.
type Plan struct {
	EstimatedSeconds, MinSeconds, MaxSeconds float64
	Behaviors                                map[string][]string
	CriticalPath                             []string
	DowntimeSeconds                          map[string]float64
	// TornDown lists instances, and Destructive "instance.transition". Both are sorted.
	TornDown, Destructive []string
	Program               string
	// Unestimated counts the actions with neither a measurement nor an estimate.
	Unestimated int
	// Measured is set if some of its times are from past runs.
	Measured bool
}

// Lacks lists the instances that a plan tears down, and the destructive actions that it may run, beyond those of p.
func (p *Plan) Lacks(plan *planner.Plan) []string {
	beyond := func(names, approved []string) []string {
		return slices.DeleteFunc(names, func(name string) bool {
			_, found := slices.BinarySearch(approved, name)
			return found
		})
	}
	return append(beyond(plan.TornDown(), p.TornDown), beyond(plan.Destructive(), p.Destructive)...)
}

// Approvable plans a change, and refuses it if `protect` or a guarantee forbids it, or the provider block lacks a key for it.
func Approvable(prior *record.Record, target *concerto.Target, keys Keys, options planner.Options) (*planner.Plan, diag.List) {
	plan, problems := planner.Make(prior, target, options)
	if problems != nil {
		return nil, blameRotations(blameUnknowns(problems, planner.Uncertainties(prior, target)), prior, target, options)
	}
	plan.Start.MarkSensitive(nil)
	return plan, slices.Concat(checkProtection(plan), checkLeases(prior, plan), keys.check(plan, target), checkRotations(prior, target, plan, keys, options),
		checkGuarantees(guarantee.Change{Prior: prior, Target: target, Plan: plan, Options: options}, keys))
}

// checkGuarantees judges the worst case of unknown values, and tells the plan whom its gates are to ask.
// An unknown group has none, so the apply judges alone.
func checkGuarantees(change guarantee.Change, keys Keys) diag.List {
	if change.Target.Unknown.Timing {
		return nil
	}
	change.LacksSecret, change.Plan.Guarded = keys.LacksSecret, guarantee.CountedOn(change)
	return blameUnknowns(guarantee.Judge(change), change.Plan.Uncertain)
}

// Change previews a create or an update.
func Change(prior *record.Record, target *concerto.Target, keys Keys) (Preview, diag.List) {
	if target.Unknown.Everything || len(target.Unknown.Instances) > 0 {
		return Preview{}, judgeUnknownShape(prior, target)
	}
	plan, diagnostics := Approvable(prior, target, keys, planner.Options{})
	if diagnostics.Failed() {
		return Preview{}, diagnostics
	}
	if prior.ResumesRevert(target) {
		return Preview{}, append(diagnostics, diag.Warn("A revert is unfinished", fmt.Sprintf(
			"An apply has failed, and was reverting %s when it ended. This apply ends that revert and then fails, without "+
				"trying the change again. To go on with another change instead, edit the instances.",
			phrase.Names(prior.Reverting(), 8)))...)
	}
	preview := Preview{
		Idle:  len(plan.Uncertain) == 0 && plan.Idle(prior) && !prior.InDoubt(),
		Quiet: len(plan.Changes) == 0, Status: expectedStatus(plan, target),
	}
	estimate, schedule := Estimate(plan, prior.History())
	goingBack, stays := GoingBack(plan, schedule, target, keys)
	work := "no behavior to run"
	if n := len(estimate.Behaviors); n > 0 {
		work = phrase.Count(n, "instance") + " in about " + duration(estimate.EstimatedSeconds)
	}
	title := fmt.Sprintf("Assembly %s: %s", cmp.Or(target.Name, "(name not known yet)"), work)
	summary := summarise(plan, estimate, goingBack)
	if states := target.Unknown.HostStates; len(states) > 0 {
		preview = Preview{}
		diagnostics = append(diagnostics, diag.Warn("The assembly's plan is not known yet", fmt.Sprintf(
			"The `state` of %s is not known until apply, so `plan` and `status` are not either. The summary takes it to be \"up\".",
			phrase.Names(states, 6)))...)
	} else if len(plan.Uncertain) == 0 && !target.Unknown.Timing {
		estimate.Program = cutProgram(estimate.Program)
		preview.Plan = estimate
	} else if summary != "" {
		title += ", in the worst case"
		summary = unknownBecause(plan.Uncertain) + "\n\n" + summary
	}
	if summary != "" {
		diagnostics = append(diagnostics, diag.Warn(title, summary)...)
	}
	return preview, slices.Concat(diagnostics, plan.Warnings, stays, warnOfRotations(plan), warnOfMissedMoves(plan, target), warnOfRenaming(prior, target), warnOfStaleFiles(prior), warnOfRequests(plan))
}

// warnOfMissedMoves catches a typo in `moved_from`. A name that matches nothing is
// ordinary if nothing is removed, since it stays in a module after the move.
func warnOfMissedMoves(plan *planner.Plan, target *concerto.Target) diag.List {
	var added, removed []string
	for _, c := range plan.Changes {
		if c.Added && c.Name == c.Instance && target.Instances[c.Instance].MovedFrom != "" {
			added = append(added, c.Instance)
		} else if c.Removed && c.TornDown && c.Successor == "" {
			removed = append(removed, c.Instance)
		}
	}
	if added == nil || removed == nil {
		return nil
	}
	return diag.Warn("A `moved_from` matches no instance", fmt.Sprintf(
		"These are deployed anew, since the record has no instance of their former name: %s. "+
			"If they were meant to take over from %s, which this plan tears down, mend the name.",
		phrase.Names(added, 6), phrase.Names(removed, 6)))
}
