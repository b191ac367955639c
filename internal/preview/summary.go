package preview

import (
	"fmt"
	"strings"
	"time"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

const (
	summaryLines = 16
	programLines = 200
)

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
	if d >= time.Minute {
		d = d.Round(time.Second)
	}
	return d.String()
}

func cutProgram(text string) string {
	lines := strings.SplitAfterN(text, "\n", programLines)
	if len(lines) < programLines || strings.Count(lines[programLines-1], "\n") <= 1 {
		return text
	}
	more := strings.Count(lines[programLines-1], "\n")
	return strings.Join(lines[:programLines-1], "") + fmt.Sprintf("# %d more lines; an apply writes the whole program to the work directory\n", more)
}

// summarise tells a person what a plan does and why. Terraform does not re-wrap indented lines.
func summarise(plan *planner.Plan, estimate *Plan, goingBack string) string {
	var tornDown, others []*planner.Change
	for _, c := range plan.Changes {
		if c.TornDown {
			tornDown = append(tornDown, c)
		} else if len(c.Steps) > 0 || c.Removed || len(c.InFlight) > 0 || c.Verifies || c.Tidies || len(c.Entry.Undo) > 0 {
			others = append(others, c)
		}
	}
	var b strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "%s\n  %s\n\n", title, strings.Join(lines, "\n  "))
		}
	}
	section(fmt.Sprintf("Torn down (%d):", len(estimate.TornDown)), changeLines(tornDown))
	if len(estimate.Destructive) > 0 {
		section("Destructive actions that may run:", []string{phrase.Names(estimate.Destructive, 12)})
	}
	section("Changes:", changeLines(others))
	section("Rolls:", RollLines(plan))
	if goingBack != "" {
		section("Going back:", []string{goingBack})
	}
	section("Waits for other assemblies:", WaitLines(plan))
	section("Recorded without an action:", restatedLines(plan))
	var timing []string
	if path := estimate.CriticalPath; len(path) > 8 {
		timing = append(timing, fmt.Sprintf("critical path: %s > ... %d more ... > %s", strings.Join(path[:4], " > "), len(path)-7, strings.Join(path[len(path)-3:], " > ")))
	} else if len(path) > 0 && estimate.EstimatedSeconds > 0 {
		timing = append(timing, "critical path: "+strings.Join(path, " > "))
	}
	if down := downtimes(estimate.DowntimeSeconds); len(down) > 0 {
		timing = append(timing, "downtime: "+phrase.Names(down, 4))
	}
	if waits := len(WaitLines(plan)) > 0; estimate.MinSeconds != estimate.MaxSeconds && (estimate.Measured || waits) {
		basis := "past runs"
		if waits {
			basis = "past runs and the waits"
		}
		timing = append(timing, fmt.Sprintf("by %s: %s to %s", basis, duration(estimate.MinSeconds), duration(estimate.MaxSeconds)))
	}
	if estimate.Unestimated > 0 {
		timing = append(timing, phrase.Count(estimate.Unestimated, "action")+" with neither an estimate nor a measurement, counted as 0s")
	}
	section("Time:", timing)
	return strings.TrimSpace(b.String())
}

func downtimes(seconds map[string]float64) []string {
	ports := phrase.LargestFirst(seconds)
	for i, port := range ports {
		ports[i] = port + " " + duration(seconds[port])
	}
	return ports
}

func restatedLines(plan *planner.Plan) []string {
	var lines []string
	if len(plan.Renamed) > 0 {
		lines = append(lines, phrase.Names(plan.Renamed, 8)+": renamed, by `moved_from`")
	}
	if len(plan.Assumed) > 0 {
		lines = append(lines, phrase.Names(plan.Assumed, 8)+": taken to be where `assume` says, with all values in effect")
	}
	return lines
}

// groupBy gathers the instances that are described alike. Those with reasons of their own come first.
func groupBy(changes []*planner.Change, describe func(*planner.Change) string) (texts []string, names map[string][]string) {
	names = map[string][]string{}
	for _, followers := range []bool{false, true} {
		for _, c := range changes {
			if followers != (c.Follows != "") {
				continue
			}
			text := describe(c)
			if names[text] == nil {
				texts = append(texts, text)
			}
			names[text] = append(names[text], record.InstanceName(c.Instance))
		}
	}
	return texts, names
}

// changeLines gives instances that do the same for the same reason one line.
func changeLines(changes []*planner.Change) []string {
	texts, names := groupBy(changes, describe)
	if len(texts) > summaryLines {
		// There is no room to tell through which port each follower is reached.
		texts, names = groupBy(changes, func(c *planner.Change) string {
			if c.Follows == "" {
				return describe(c)
			}
			return describeSteps(c) + ", because a provider goes down for " + c.Follows
		})
	}
	var lines []string
	rest := len(changes)
	for _, text := range texts[:min(len(texts), summaryLines)] {
		lines, rest = append(lines, phrase.Names(names[text], 4)+": "+text), rest-len(names[text])
	}
	if rest > 0 {
		lines = append(lines, "and "+phrase.Count(rest, "more instance")+"; plan.behaviors and plan.torn_down list them all")
	}
	return lines
}

func describe(c *planner.Change) string {
	if len(c.Reasons) == 0 {
		return describeSteps(c) + ", in place of the old one"
	}
	return describeSteps(c) + ", because " + phrase.Names(c.Reasons, 2)
}

func describeSteps(c *planner.Change) string {
	var parts []string
	for _, transition := range c.InFlight {
		parts = append(parts, "collect "+transition)
	}
	for _, transition := range c.Entry.Undo {
		parts = append(parts, transition+" (as undo)")
	}
	behaviors := make([]string, len(c.Steps))
	for i, step := range c.Steps {
		behaviors[i] = step.Behavior
	}
	parts = append(parts, phrase.Repeats(behaviors)...)
	if c.Tidies && len(parts) == 0 {
		return "its files, without a transition"
	}
	if c.Verifies && len(parts) == 0 {
		return "check"
	}
	if c.Forgotten || c.Removed && len(parts) == 0 {
		return "dropped without an action"
	}
	return phrase.Names(parts, 10)
}
