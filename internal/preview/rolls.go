package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
)

// RollLines says in one line how each group, and each list outside the groups, will roll.
func RollLines(plan *planner.Plan) []string {
	var lines []string
	for _, group := range plan.GroupPlans {
		if group.Named {
			lines = append(lines, "group "+group.Name+": "+describeRoll(group))
		}
	}
	for _, list := range plan.Lists {
		width := strconv.Itoa(list.Width)
		if list.Width == 1 {
			width = "one"
		}
		line := fmt.Sprintf("list %s: %s, %s at a time", list.Name, phrase.Count(list.Turns, "turn"), width)
		if list.Drained {
			line += ", each drained first"
		}
		lines = append(lines, line)
	}
	return phrase.Lines(lines, summaryLines)
}

func describeRoll(group planner.GroupPlan) string {
	var parts []string
	if len(group.Evictions) > 0 {
		parts = append(parts, "evicts "+phrase.Names(group.Evictions, 4))
	}
	if group.Founds {
		return strings.Join(append(parts, "founded by "+phrase.Names(group.Batches[0], 4)+", all at once"), "; ")
	}
	if len(group.Batches) > 0 {
		parts = append(parts, describeBatches(group.Batches))
	}
	if len(group.Batches) > 1 && !slices.ContainsFunc(group.Batches, func(batch []string) bool { return len(batch) > 1 }) {
		parts[len(parts)-1] += ", one at a time"
	}
	limit := fmt.Sprintf("at most %d down", group.Cap)
	if len(group.Out) > 0 {
		limit += ", counting " + phrase.Names(group.Out, 4)
	}
	if parts = append(parts, limit); group.Soak > 0 && len(group.Batches) > 0 {
		parts = append(parts, "soaks "+group.Soak.String()+" after each batch")
	}
	if group.Reverts {
		parts = append(parts, "reverts on failure")
	}
	return strings.Join(parts, "; ")
}

// describeBatches names the members of a few batches, and gives the sizes of many.
func describeBatches(batches [][]string) string {
	const named = 6
	var parts []string
	if len(batches) <= named {
		for _, batch := range batches {
			parts = append(parts, phrase.Names(batch, 3))
		}
		return strings.Join(parts, " > ")
	}
	for _, batch := range batches {
		parts = append(parts, strconv.Itoa(len(batch)))
	}
	last := batches[len(batches)-1]
	return fmt.Sprintf("%d batches of %s, from %s to %s", len(batches), phrase.Names(phrase.Repeats(parts), named), batches[0][0], last[len(last)-1])
}
