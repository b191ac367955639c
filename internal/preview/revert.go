package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
)

// LacksSecret reports whether the provider block has no value under a key, or an empty one.
func (k Keys) LacksSecret(key string) bool {
	_, known := slices.BinarySearch(k.Secrets, key)
	return !k.Unknown && (!known || slices.Contains(k.EmptySecrets, key))
}

// GoingBack says in one line whether a change can be taken back, and warns of the instances that a revert would leave.
// The line is empty if nothing reverts and no step has `revert = false`.
func GoingBack(plan *planner.Plan, schedule *perf.Schedule, target *concerto.Target, keys Keys) (line string, warnings diag.List) {
	stays := plan.Foresee(target, keys.LacksSecret)
	if stays == nil {
		if step := firstStep(schedule, func(_ string, tr *concerto.Transition) bool { return tr.Final }); step != "" {
			return "the change cannot be taken back once " + step + " has begun", nil
		}
		return "", nil
	}
	if len(stays) == 0 && target.Reverts {
		return "the whole change can be taken back if it fails", nil
	}
	if len(stays) == 0 {
		return "the change of each group that reverts can be taken back", nil
	}
	causes := map[string]bool{}
	for _, stay := range stays {
		causes[stay.Cause] = true
	}
	step := firstStep(schedule, func(name string, tr *concerto.Transition) bool { return causes[name] && (tr.Final || tr.Destructive) })
	if step == "" {
		step = firstStep(schedule, func(name string, _ *concerto.Transition) bool { return stays[name].Why != "" })
	}
	line = "the change cannot be taken back whole"
	if step != "" {
		line = "the change cannot be taken back once " + step + " has begun"
	}
	return line, warnOfStays(stays, target)
}

func firstStep(schedule *perf.Schedule, counts func(instance string, tr *concerto.Transition) bool) string {
	for _, span := range schedule.Spans {
		if name := concerto.BaseName(span.Instance); counts(name, span.Transition) {
			return name + "." + span.Transition.Name
		}
	}
	return ""
}

func warnOfStays(stays planner.Stays, target *concerto.Target) diag.List {
	byReason := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(stays)) {
		byReason[stays[name].Why] = append(byReason[stays[name].Why], name)
	}
	var lines []string
	for why, names := range byReason {
		lines = append(lines, fmt.Sprintf("%s: %s", phrase.Names(names, 12), why))
	}
	slices.Sort(lines)
	summary := "Some members cannot be reverted"
	if target.Reverts {
		summary = "Some instances cannot be reverted"
	}
	return diag.Warn(summary, "If the change fails late, a revert leaves these as they are:\n  "+strings.Join(phrase.Lines(lines, 12), "\n  "))
}
