package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// warningLines holds the lines of the warnings by their summary.
type warningLines map[string][]string

func (found warningLines) add(summary, line string) { found[summary] = append(found[summary], line) }

// gatherWarnings returns one warning of each kind, however many instances it concerns.
func gatherWarnings(a *reconcile.Assembly, solved *solver) diag.List {
	found := warningLines{}
	edits := map[[2]*concerto.Type]bool{}
	for _, in := range a.Instances {
		found.aboutWay(in, solved.ways.Of(in))
		for _, u := range in.Uses {
			found.aboutUse(&solved.ways.Uses[u.ID], solved)
		}
		if key := [2]*concerto.Type{in.Notes.EditedFrom, in.Type}; in.Notes.EditedFrom != nil && !edits[key] {
			edits[key] = true
			if scripts := idleScripts(a, solved.ways, in.Notes.EditedFrom, in.Type); len(scripts) > 0 {
				found.add("A changed script does not run by itself", fmt.Sprintf(
					"Type %s: %s. The new text serves the next time that the transition runs; "+
						"a trigger runs a behavior now.", in.Type.Name, phrase.Some(scripts)))
			}
		}
	}
	for i := range solved.ways.Rolls {
		found.aboutRoll(&solved.ways.Rolls[i], solved)
	}
	for _, orphan := range solved.ordering.Orphans {
		found.add("A role is not given up", fmt.Sprintf(
			"%s is dropped while it may hold a claim across the assembly. No other instance can take that claim "+
				"until host %s is `lost`, or an `assume` says who has it.", orphan.Instance, orphan.HostName))
	}
	for _, w := range slices.Concat(a.Warnings, solved.ordering.Warnings) {
		found.add(w.Summary, w.Detail)
	}
	var warnings diag.List
	for _, summary := range slices.Sorted(maps.Keys(found)) {
		lines := phrase.Lines(slices.Compact(found[summary]), 8)
		warnings = append(warnings, diag.Warn(summary, strings.Join(lines, "\n"))...)
	}
	return warnings
}

// idleScripts names the edited scripts of a type that some instance of it does not run in this plan.
func idleScripts(a *reconcile.Assembly, w *choose.Ways, before, now *concerto.Type) []string {
	var names []string
	for i, tr := range now.Transitions {
		skips := func(in *reconcile.Instance) bool {
			fires := func(step Step) bool { return slices.Contains(step.Fired, i) }
			return in.Notes.EditedFrom == before && !slices.ContainsFunc(w.Of(in).Steps, fires)
		}
		old, ok := before.Def.Transitions[tr.Name]
		if ok && old.Run != tr.Run && !now.Def.ActionsUnknown && slices.ContainsFunc(a.Instances, skips) {
			names = append(names, tr.Name)
		}
	}
	return names
}

func (found warningLines) aboutWay(in *reconcile.Instance, w *search.Way) {
	if in.Removed() && !in.Forgotten && w.End != in.Type.Start() {
		found.add("An instance is dropped without a full teardown", fmt.Sprintf(
			"No behavior takes %s back to %s, so it is left at %s and then forgotten.",
			in.Name, in.Type.Def.Initial, phrase.Some(w.End.Places())))
	}
	for _, name := range in.Notes.Waiting {
		if !w.Applies(name) && in.Entry.Params[name].Next != nil {
			summary := "A value waits for a stopped service"
			if in.EndsProviding() {
				summary = "A value waits for a later step"
			}
			found.add(summary, fmt.Sprintf(
				"The parameter %s of %s takes effect at its next %s.",
				name, in.Name, strings.Join(in.Type.Def.Params[name].AppliedBy, " or ")))
		}
	}
	for _, name := range takenAsApplied(in, w) {
		found.add("A new parameter is taken as applied", fmt.Sprintf(
			"Applying %s to %s is impossible or would lose data, so its value counts as in effect.", name, in.Name))
	}
	for _, step := range w.Steps {
		if step.Listed > 0 && len(step.Fired) == 0 && step.From.Stable() {
			found.add("A listed behavior does nothing", fmt.Sprintf(
				"%s is at %s, where %s has no transition.", in.Name, phrase.Some(step.From.Places()), step.Behavior))
		}
	}
}

func (found warningLines) aboutUse(u *choose.UsePlan, solved *solver) {
	switch untimed := solved.forWays.UntimedIn(&u.Group); {
	case len(untimed) > 0:
		why := "something that they use themselves"
		for _, s := range untimed {
			if solved.ways.MustStepAside(s.First()) {
				why = "a reboot"
			} else if s.First().Entry.Kind == record.KindImport {
				why = "one change of their owner"
			}
		}
		found.add("A group goes down beyond its cap", fmt.Sprintf(
			"Several members of %s must go down together for %s, so the user has no group meanwhile.", u, why))
	case u.Leaving && u.IsList && u.Group.MaxUnavailable > 0 && !u.AcrossHandOver:
		found.add("A user leaves its group", fmt.Sprintf(
			"%s cannot keep a member throughout the change, so its instance leaves the port meanwhile.", u))
	}
	if u.Stranded() && u.ActiveAtEnd() {
		found.add("A user's provider is on a lost host", fmt.Sprintf(
			"%s stays as it is, but %s, which it uses, is down.", u.User.Name, phrase.Some(u.Group.Lost)))
	}
	for _, p := range u.Linked {
		if solved.forOrder.Waived[choose.Link{Use: u.UsePort, Member: p}] {
			found.add("Instances that are removed need each other", fmt.Sprintf(
				"%s goes down while %s still uses it.", p, u.User.Name))
		}
	}
	if u.HasToFollow() && len(solved.ways.Of(u.User).Trace(u.Port).Epochs) == 0 {
		found.add("A user may be left with old data", fmt.Sprintf(
			"The data of %s may change, but taking it up is impossible or would lose data; "+
				"the next plan shows whether it has to follow.", u))
	}
}
