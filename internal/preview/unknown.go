package preview

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

func unknownBecause(instances []string) string {
	if len(instances) == 0 {
		return "`plan` is not known until apply, because an estimate, a lock, a cap, a group or a number of retries is not."
	}
	return "`plan` is not known until apply, because values of " + phrase.Names(instances, 6) +
		" are not. If they all turn out to change:"
}

// blameUnknowns adds to the planner's problems that an unknown value may be their only cause.
func blameUnknowns(problems diag.List, uncertain []string) diag.List {
	if len(uncertain) == 0 {
		return problems
	}
	for i := range problems {
		problems[i].Detail += "\n\nValues of " + phrase.Names(uncertain, 6) + " are not known yet, and were taken to change. " +
			"If they will not, apply what they come from first, with -target."
	}
	return problems
}

// judgeUnknownShape gives the worst case of a target in which some instance's shape is not known.
func judgeUnknownShape(prior *record.Record, target *concerto.Target) diag.List {
	kept := map[string]bool{}
	for name, in := range target.Instances {
		kept[name], kept[in.MovedFrom] = true, true
	}
	var atRisk, protected []string
	for name, in := range prior.Residents() {
		if !kept[name] && (!in.Forget || slices.Contains(target.Unknown.Instances, name)) {
			atRisk = append(atRisk, name)
			if in.Protect {
				protected = append(protected, name)
			}
		}
	}
	what := "It is not known until apply which instances there are"
	if !target.Unknown.Everything {
		what = "Something that shapes " + phrase.Names(target.Unknown.Instances, 6) +
			", such as a type, host, behavior or connection, is not known until apply"
	}
	if len(protected) > 0 {
		return diag.Fail("A protected instance may be torn down", fmt.Sprintf(
			"%s. In the worst case that tears down %s, which `protect` forbids. "+
				"Apply what the unknown values come from first, with -target.",
			what, phrase.Names(protected, 6)), "instances", protected[0])
	}
	detail := what + ", so `plan` is not either. The program is checked before anything runs."
	if len(atRisk) > 0 {
		detail += " In the worst case these are torn down, and their users restarted: " + phrase.Names(atRisk, 12) + "."
	}
	return diag.Warn("The assembly's plan is not known yet", detail)
}
