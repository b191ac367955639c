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
	for _, pool := range plan.Pools {
		if pool.Named {
			lines = append(lines, "group "+pool.Name+": "+describeRoll(pool))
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

func describeRoll(pool planner.Pool) string {
	var parts []string
	if len(pool.Evictions) > 0 {
		parts = append(parts, "evicts "+phrase.Names(pool.Evictions, 4))
	}
	if pool.Founds {
		return strings.Join(append(parts, "founded by "+phrase.Names(pool.Batches[0], 4)+", all at once"), "; ")
	}
	if len(pool.Batches) > 0 {
		parts = append(parts, describeBatches(pool.Batches))
	}
	if len(pool.Batches) > 1 && !slices.ContainsFunc(pool.Batches, func(batch []string) bool { return len(batch) > 1 }) {
		parts[len(parts)-1] += ", one at a time"
	}
	limit := fmt.Sprintf("at most %d down", pool.Cap)
	if len(pool.Out) > 0 {
		limit += ", counting " + phrase.Names(pool.Out, 4)
	}
	if parts = append(parts, limit); pool.Soak > 0 && len(pool.Batches) > 0 {
		parts = append(parts, "soaks "+pool.Soak.String()+" after each batch")
	}
	if pool.Reverts {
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
