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
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Preview is the result of planning.
type Preview struct {
	// Idle is set when an apply would have nothing to run, collect or record.
	Idle bool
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
	TornDown                                 []string
	Program                                  string
	// Unestimated counts the actions with neither a measurement nor an estimate.
	Unestimated int
}

// Approvable plans a change, and refuses it if `protect` forbids it or the provider block lacks a key for it.
func Approvable(prior *record.Record, target *concerto.Target, keys Keys, options planner.Options) (*planner.Plan, diag.List) {
	plan, problems := planner.Make(prior, target, options)
	if problems != nil {
		return nil, blameUnknowns(problems, planner.Uncertainties(prior, target))
	}
	return plan, slices.Concat(checkProtection(plan), keys.check(plan, target))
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
	preview := Preview{Idle: len(plan.Uncertain) == 0 && plan.Idle(prior), Status: expectedStatus(plan, target)}
	estimate, _ := Estimate(plan, prior.History())
	work := "no behavior to run"
	if n := len(estimate.Behaviors); n > 0 {
		work = phrase.Count(n, "instance") + " in about " + duration(estimate.EstimatedSeconds)
	}
	title := fmt.Sprintf("Assembly %s: %s", cmp.Or(target.Name, "(name not known yet)"), work)
	summary := summarise(plan, estimate)
	if len(plan.Uncertain) == 0 && !target.Unknown.Timing {
		estimate.Program = cutProgram(estimate.Program)
		preview.Plan = estimate
	} else if summary != "" {
		title += ", in the worst case"
		summary = unknownBecause(plan.Uncertain) + "\n\n" + summary
	}
	if summary != "" {
		diagnostics = append(diagnostics, diag.Warn(title, summary)...)
	}
	return preview, slices.Concat(diagnostics, plan.Warnings, warnOfMissedMoves(plan, target))
}

// Destroy refuses to destroy protected instances, and sums up the rest.
func Destroy(prior *record.Record) diag.List {
	// Keys are checked by the destroy itself, so that a plan can be shown without them.
	plan, diagnostics := Approvable(prior, prior.EmptyTarget(), Keys{Unknown: true}, planner.Options{})
	if diagnostics.Failed() || len(plan.Changes) == 0 {
		return diagnostics
	}
	estimate, _ := Estimate(plan, prior.History())
	title := fmt.Sprintf("Assembly %s: destroyed in about %s", prior.Name, duration(estimate.EstimatedSeconds))
	return append(diag.Warn(title, summarise(plan, estimate)), plan.Warnings...)
}

// Resume tells what is left of a first apply that did not finish.
func Resume(prior *record.Record, target *concerto.Target) diag.List {
	detail := "The work directory holds a first apply that did not finish. " +
		"This apply goes on from there and runs no finished action again."
	if plan, problems := planner.Make(prior, target, planner.Options{}); problems == nil {
		estimate, _ := Estimate(plan, prior.History())
		detail += " What is left:\n\n" + cmp.Or(summarise(plan, estimate), "  nothing")
	}
	return diag.Warn("An unfinished first apply is resumed", detail)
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
