package assembly

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

const shownFailures, shownHalts = 10, 3

// explain says why a run did not finish, and what the next apply will do.
func (a *apply) explain(plan *planner.Plan, config runner.Config, result runner.Result) diag.List {
	engine, needs := config.Ledger.Engine, config.Needs
	diagnostics := a.explainFailures(result.Failures)
	for _, crossing := range result.Crossings[:min(len(result.Crossings), shownFailures)] {
		diagnostics = append(diagnostics, a.explainCrossing(crossing)...)
	}
	if result.Finished {
		return diagnostics
	}
	for _, halt := range result.Halts[:min(len(result.Halts), shownHalts)] {
		diagnostics = append(diagnostics, explainHalt(halt))
	}
	if result.JournalErr != nil {
		diagnostics = append(diagnostics, journalFailure(result.JournalErr)...)
	}
	busy := plan.BusyMachines()
	for _, key := range slices.Sorted(maps.Keys(result.Unreachable)) {
		diagnostics = append(diagnostics, explainUnreachable(key, result.Unreachable[key], busy[key], needs)...)
	}
	if len(result.Diverged) > 0 {
		diagnostics = append(diagnostics, diag.Fail("A switch took an arm that the plan did not foresee",
			"A switch led "+phrase.Names(result.Diverged, 8)+" somewhere else than planned. Everything that did not depend on that has run. Plan again to go on from there.")...)
	}
	slices.Sort(result.Running)
	switch {
	case result.Interrupted && len(result.Running) > 0:
		diagnostics = append(diagnostics, diag.Fail("The apply was interrupted",
			"Nothing new was started. These go on running on their hosts: "+phrase.Names(result.Running, 12)+". The next apply collects them and continues.")...)
	case result.Interrupted:
		diagnostics = append(diagnostics, diag.Fail("The apply was interrupted", "No action is running. The next apply continues from here.")...)
	case result.Cancelled:
		diagnostics = append(diagnostics, cancellation()...)
	case !diagnostics.Failed():
		diagnostics = diag.Fail("The program cannot go on", "After a switch took another arm than planned, "+phrase.Names(waits(engine), 6)+". Plan again to go on from there.")
	default:
		// The error of a shut gate says that the rest of the roll has not happened.
		if held := waits(engine); len(held) > 0 && len(result.Halts) == 0 {
			diagnostics = append(diagnostics, diag.Warn("Instances were held up by the failure", "Independent work has finished. Still to do: "+phrase.Names(held, 6)+".")...)
		}
	}
	return diagnostics
}

func cancellation() diag.List {
	return diag.Fail("The apply was cancelled", "The running actions were ended and nothing new was started. The next apply continues from here.")
}

func waits(engine *concerto.Engine) []string {
	var lines []string
	last := concerto.NodeID(-1)
	for _, b := range engine.Blocks() {
		if b.Node != last && b.On != b.Node {
			lines, last = append(lines, strings.ReplaceAll(engine.Name(b.Node)+" waits for "+b.For, concerto.Successor, "")), b.Node
		}
	}
	return lines
}

func explainUnreachable(key string, err error, changes []*planner.Change, needs map[string][]string) diag.List {
	var objection diag.Diagnostic
	if errors.As(err, &objection) {
		objection.Detail += " Nothing was run there."
		return diag.List{objection}
	}
	var names, removed []string
	for _, c := range changes {
		if names = append(names, c.Instance); c.Removed {
			removed = append(removed, c.Instance)
		}
	}
	detail := fmt.Sprintf("Host %s: %v.\n\n", record.HostName(key), err)
	if len(names) > 0 {
		detail += "No action of " + phrase.Names(slices.Compact(names), 8) + " was started. "
	}
	detail += "The next apply tries again."
	if spared := spared(needs, key, names); len(spared) > 0 {
		detail += " Left untouched, so as not to go down in vain: " + phrase.Names(spared, 8) + "."
	}
	if slices.ContainsFunc(changes, holdsRole) {
		detail += " A role that an instance there holds stays taken. If the machine is off, give the host `state = \"lost\"`."
	}
	if len(removed) > 0 {
		detail += " If the machine is gone for good, set `forget_unreachable` in the provider block, or CONCERTO_FORGET_UNREACHABLE=1, to drop " + phrase.Names(removed, 8) +
			" without a teardown. If Terraform destroyed the machine first, give its resource `create_before_destroy`, so that it outlives what runs on it."
	}
	return diag.Fail("A host cannot be used", detail)
}

func (a *apply) explainFailures(failures []runner.Failure) diag.List {
	slices.SortStableFunc(failures, func(a, b runner.Failure) int {
		return cmp.Or(cmp.Compare(a.Instance, b.Instance), cmp.Compare(a.Transition, b.Transition))
	})
	var diagnostics diag.List
	var rest []string
	for _, f := range failures {
		if len(diagnostics) < shownFailures || !f.Undo && !diagnostics.Failed() {
			diagnostics = append(diagnostics, a.explainFailure(f))
		} else {
			rest = append(rest, f.Instance+"."+f.Transition+f.Place)
		}
	}
	if len(rest) > 0 {
		diagnostics = append(diagnostics, diag.Warn(phrase.Count(len(rest), "more action")+" failed", phrase.Names(rest, 20)+". The report in the work directory has every log.")...)
	}
	return diagnostics
}

func (a *apply) explainFailure(f runner.Failure) diag.Diagnostic {
	r := a.record
	name := f.Instance + "." + f.Transition
	if f.Place != "" {
		return explainCheck(f, a.reverts(f.Instance))
	}
	if f.Err != nil {
		return diag.Diagnostic{Summary: "The result of " + name + " is not known", Detail: fmt.Sprintf(
			"Host %s: %v.\n\nThe action may still be running. The next apply collects its result and does not run it again.", f.Host, f.Err)}
	}
	var b strings.Builder
	fmt.Fprintf(&b, "  instance:   %s\n  transition: %s\n  host:       %s\n  result:     %s\n", f.Instance, f.Transition, f.Host, report.Plain(f.Summary))
	if f.Attempts > 1 && !f.Undo {
		fmt.Fprintf(&b, "  attempts:   %d\n", f.Attempts)
	}
	if f.LogPath != "" {
		fmt.Fprintf(&b, "  log:        %s\n", f.LogPath)
	}
	if tail := report.LastLines(f.Log); len(tail) > 0 {
		fmt.Fprintf(&b, "\nLast output:\n  %s\n", strings.Join(tail, "\n  "))
	}
	if f.Files {
		return explainChore(f, b.String())
	}
	if f.Evicts != "" {
		b.WriteString("\nNo member has taken its turn since. The next apply runs `evict` again, with the script as it is then.")
		return diag.Diagnostic{Summary: fmt.Sprintf("The eviction of %s failed on host %s", f.Evicts, f.Host), Detail: b.String()}
	}
	if f.Undo && f.Outcome == host.Refused {
		return diag.Warn("The undo "+name+" was left out", "The apply went on without it.\n\n"+b.String())[0]
	}
	if f.Undo {
		return diag.Warn("The undo "+name+" failed", "The apply went on without it.\n\n"+b.String())[0]
	}
	if f.Frees {
		b.WriteString("\nA claim is free only once this undo has succeeded, so nothing that waits for it has started. The next apply runs it again. " +
			"Or stop " + f.Instance + " by hand and say so with `assume`; if its host is off, set `state = \"lost\"`.")
		return diag.Diagnostic{Summary: fmt.Sprintf("The undo %s failed on host %s", name, f.Host), Detail: b.String()}
	}
	next := "runs " + f.Transition + " again, with the script as it is then"
	if in := r.Instances[f.Instance]; in != nil && f.Outcome != host.Refused {
		if undo := r.TypeOf(in).Def.Transitions[f.Transition].Undo; undo != "" && !in.IsUndone(f.Transition) && (!in.Protect || !r.TypeOf(in).Def.Transitions[undo].Destructive) {
			next = "runs its undo, " + undo + ", and then " + strings.TrimPrefix(next, "runs ")
		}
	}
	switch in := r.Instances[f.Instance]; {
	case a.operation == destroying && in != nil && in.Progress != nil && in.Progress.Goal != nil:
		b.WriteString("\nAn earlier apply started it. The next destroy gives it up and tears down.")
	case a.operation == destroying:
		b.WriteString("\nThe next destroy goes on from here and runs " + f.Transition + " again. A destroy uses the scripts last applied: to use a mended one, apply it with the instances removed.")
	case a.operation == creating:
		b.WriteString("\nThe next apply " + next + ". Terraform will show a replacement, but nothing is torn down and no finished action runs again.")
	case a.reverts(f.Instance):
		b.WriteString("\nThe next apply tries the change again, with the scripts as they are then.")
	default:
		b.WriteString("\nThe next apply " + next + "; no finished action runs again. Reverting the edit rolls back instead.")
	}
	return diag.Diagnostic{Summary: fmt.Sprintf("Action %s failed on host %s", name, f.Host), Detail: b.String()}
}

// reverts reports whether a failure of this instance is followed by a revert.
func (a *apply) reverts(instance string) bool {
	in := a.record.Instances[instance]
	return a.operation == updating && in != nil && (a.target.Reverts || a.target.Groups[in.Group].Reverts)
}

func holdsRole(c *planner.Change) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.Claims)), concerto.IsRole)
}

func explainCheck(f runner.Failure, reverts bool) diag.Diagnostic {
	if f.Verdict == check.Degraded {
		f.Summary = "says that it is degraded, which it was not before"
	}
	detail := fmt.Sprintf("The check of %s at %s, on host %s, %s.", f.Instance, f.Place, f.Host, report.Plain(f.Summary))
	if tail := report.LastLines(f.Log); len(tail) > 0 {
		detail += "\n\nLast output:\n  " + strings.Join(tail, "\n  ")
	}
	switch {
	case f.Verdict == check.Broken, f.Verdict == check.Excused:
		return diag.Diagnostic{Summary: "The check of " + f.Instance + " cannot run", Detail: detail +
			"\n\nThat is no pass. Mend the release or the check, and the next apply checks again."}
	case f.Verdict == check.Degraded:
		return diag.Diagnostic{Summary: "Instance " + f.Instance + " has become degraded", Detail: detail +
			"\n\nIt serves, so nothing restarts it. Mend the cause, or take the edit back."}
	case f.Err != nil:
		return diag.Diagnostic{Summary: "The health of " + f.Instance + " is not known", Detail: detail + "\n\nThe next apply checks again."}
	case f.Soak:
		return diag.Diagnostic{Summary: "Instance " + f.Instance + " did not stay healthy", Detail: detail +
			"\n\nThe roll has stopped there. Mend the cause or take the edit back, and apply again."}
	}
	next := "repairs it"
	if reverts {
		next = "tries the change again"
	}
	return diag.Diagnostic{Summary: "Instance " + f.Instance + " is not healthy", Detail: detail +
		"\n\nThe next apply " + next + ". If the service only needs longer to start, raise the check's `healthy_within`."}
}

// spared lists the instances of other machines that waited for this one in vain.
func spared(needs map[string][]string, key string, residents []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(needs)), func(name string) bool {
		return !slices.Contains(needs[name], key) || slices.Contains(residents, name)
	})
}
