package assembly

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Plan previews a create, if stored is empty, or an update. The Preview depends
// on the arguments alone; what the work directory knows goes into warnings.
func (s *Service) Plan(stored string, target *concerto.Target) (Preview, diag.List) {
	prior := record.New()
	if stored != "" {
		var err error
		if prior, err = record.Decode(stored); err != nil {
			return Preview{}, diag.Fail("The assembly's record cannot be read", diag.Sentence(err))
		}
		if !prior.Creating {
			s.acknowledge(prior)
		}
	}
	if target.Unknown.Everything || len(target.Unknown.Instances) > 0 {
		return Preview{}, planShapeless(prior, target)
	}
	plan, problems := planner.Make(prior, target, planner.Options{})
	if problems != nil {
		return Preview{}, explainProblems(problems, planner.Uncertainties(prior, target))
	}
	diagnostics := slices.Concat(checkProtection(plan), s.checkKeys(plan, target))
	if diagnostics.Failed() {
		return Preview{}, diagnostics
	}
	preview := Preview{Idle: len(plan.Uncertain) == 0 && plan.Idle(prior), Status: expectedStatus(plan, target)}
	estimate, _ := Estimate(plan, prior.History())
	work := "no behavior to run"
	if n := len(estimate.Behaviors); n > 0 {
		work = count(n, "instance") + " in about " + duration(estimate.EstimatedSeconds)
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
		diagnostics = append(diagnostics, warning(title, summary))
	}
	diagnostics = append(diagnostics, plan.Warnings...)
	diagnostics = append(diagnostics, warnOfMissedMoves(plan, target)...)
	if stored == "" {
		diagnostics = append(diagnostics, s.warnOfResuming(target)...)
	}
	return preview, diagnostics
}

// warnOfMissedMoves catches a typo in `moved_from`. Where nothing is removed,
// a name that matches nothing is ordinary: it stays in a module after the move.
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
	return diag.List{warning("A `moved_from` matches no instance", fmt.Sprintf(
		"These are deployed anew, since the record has no instance of their former name: %s. If they were meant to take over from %s, which this plan tears down, mend the name.",
		list(added, 6), list(removed, 6)))}
}

func unknownBecause(instances []string) string {
	if len(instances) == 0 {
		return "`plan` is not known until apply, because an estimate, a lock or a cap is not."
	}
	return "`plan` is not known until apply, because values of " + list(instances, 6) + " are not. If they all turn out to change:"
}

// explainProblems makes errors of the planner's problems, unless an unknown value may be their only cause.
func explainProblems(problems diag.List, uncertain []string) diag.List {
	var diagnostics diag.List
	for _, d := range problems {
		if len(uncertain) > 0 {
			d.Detail += "\n\nValues of " + list(uncertain, 6) + " are not known yet, and were taken to change. If they will not, apply what they come from first, with -target."
		}
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// planShapeless judges a target in which not even every instance's shape is known.
func planShapeless(prior *record.Record, target *concerto.Target) diag.List {
	kept := map[string]bool{}
	for name, in := range target.Instances {
		kept[name], kept[in.MovedFrom] = true, true
	}
	var atRisk, protected []string
	for _, name := range slices.Sorted(maps.Keys(prior.Instances)) {
		if in := prior.Instances[name]; !kept[name] && (!in.Forget || slices.Contains(target.Unknown.Instances, name)) {
			atRisk = append(atRisk, name)
			if in.Protect {
				protected = append(protected, name)
			}
		}
	}
	what := "It is not known until apply which instances there are"
	if !target.Unknown.Everything {
		what = "Something that shapes " + list(target.Unknown.Instances, 6) + ", such as a type, host, behavior or connection, is not known until apply"
	}
	if len(protected) > 0 {
		return diag.Fail("A protected instance may be torn down", fmt.Sprintf(
			"%s. In the worst case that tears down %s, which `protect` forbids. Apply what the unknown values come from first, with -target.",
			what, list(protected, 6)), "instances", protected[0])
	}
	detail := what + ", so `plan` is not either. The program is checked before anything runs."
	if len(atRisk) > 0 {
		detail += " In the worst case these are torn down, and their users restarted: " + list(atRisk, 12) + "."
	}
	return diag.List{warning("The assembly's plan is not known yet", detail)}
}

func checkProtection(plan *planner.Plan) diag.List {
	var diagnostics diag.List
	for _, c := range plan.Changes {
		if !c.TornDown || !c.Entry.Protect || untouched(plan, c) {
			continue
		}
		detail := fmt.Sprintf("%s has `protect` set, and this would tear it down: %s.", c.Instance, describe(c))
		if slices.Contains(plan.Uncertain, c.Instance) {
			detail += " That is the worst case of a value that is not known yet."
		}
		diagnostics = append(diagnostics, diag.Fail("A protected instance would be torn down",
			detail+" If that is meant, first apply `protect = false` with the instance still in the configuration.", "instances", c.Instance)...)
	}
	return diagnostics
}

// untouched reports whether an instance is removed before any of its actions
// ever started, as when its host's address had a typo.
func untouched(plan *planner.Plan, c *planner.Change) bool {
	t := plan.Start.TypeOf(c.Entry)
	return c.Removed && plan.Start.Open && c.Entry.Assumed == "" && len(t.Transitions) > 0 &&
		plan.Start.Machines[c.Entry.Host].Marked == "" && slices.Equal(c.Entry.Places, []string{t.Def.Initial})
}

// scripted reports whether a change needs its host.
func scripted(plan *planner.Plan, c *planner.Change) bool {
	t := plan.Start.TypeOf(c.Entry)
	runs := func(i int) bool { return t.Transitions[i].Run != "" }
	return !c.Forgotten && (len(c.InFlight) > 0 ||
		slices.ContainsFunc(c.Entry.Undo, func(name string) bool { return t.Def.Transitions[name].Run != "" }) ||
		slices.ContainsFunc(c.Steps, func(step planner.Step) bool { return slices.ContainsFunc(step.Possible, runs) }))
}

// busyMachines lists, by machine, the changes that run scripts there.
func busyMachines(plan *planner.Plan) map[string][]*planner.Change {
	busy := map[string][]*planner.Change{}
	for _, c := range plan.Changes {
		if scripted(plan, c) {
			busy[c.Entry.Host] = append(busy[c.Entry.Host], c)
		}
	}
	return busy
}

func (s *Service) warnOfResuming(target *concerto.Target) diag.List {
	found, err := s.unfinishedCreate(target, digestOf(target))
	if err != nil {
		return diag.Fail("The assembly's journal cannot be read", diag.Sentence(err))
	}
	if found == nil {
		return nil
	}
	prior := found.Record
	detail := "The work directory holds a first apply that did not finish. This apply goes on from there and runs no finished action again."
	if plan, problems := planner.Make(prior, target, planner.Options{}); problems == nil {
		estimate, _ := Estimate(plan, prior.History())
		detail += " What is left:\n\n" + cmp.Or(summarise(plan, estimate), "  nothing")
	}
	return diag.List{warning("An unfinished first apply is resumed", detail)}
}

func emptyTarget(r *record.Record) *concerto.Target {
	target := &concerto.Target{Name: r.Name, MaxParallel: r.MaxParallel, Hosts: map[string]concerto.Host{}}
	for key, m := range r.Machines {
		if key != concerto.Local && record.HostName(key) == key {
			target.Hosts[key] = m.Host
		}
	}
	return target
}

// PlanDestroy refuses to destroy protected instances, and sums up the rest.
func (s *Service) PlanDestroy(stored string) diag.List {
	prior, _, superseded, diagnostics := s.recall(stored)
	if diagnostics.Failed() || superseded {
		return diagnostics
	}
	plan, problems := planner.Make(prior, emptyTarget(prior), planner.Options{})
	if problems != nil {
		return explainProblems(problems, nil)
	}
	if diagnostics = checkProtection(plan); diagnostics.Failed() || len(plan.Changes) == 0 {
		return diagnostics
	}
	estimate, _ := Estimate(plan, prior.History())
	diagnostics = diag.List{warning(fmt.Sprintf("Assembly %s: destroyed in about %s", prior.Name, duration(estimate.EstimatedSeconds)), summarise(plan, estimate))}
	return append(diagnostics, plan.Warnings...)
}
