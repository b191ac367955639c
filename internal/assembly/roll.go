package assembly

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
)

const shutGate = "A group has no member to spare"

// roll runs to the target. Where a health gate finds room for a smaller batch only, it plans again around the members
// that are not well. It also plans again to repair what has not come back from a reboot.
func (a *apply) roll(ctx context.Context) (warnings diag.List) {
	// rebooted holds the instances that are still to be repaired if they fail their check. Each is once.
	rebooted := map[string]bool{}
	for _, c := range a.first.Changes {
		rebooted[c.Instance] = c.Rebooted
	}
	for {
		before := a.last
		diagnostics := a.run(ctx, a.target)
		if a.last == before {
			return append(warnings, diagnostics...)
		}
		narrow := !slices.ContainsFunc(a.last.Halts, func(h runner.Halt) bool { return !h.Narrow })
		others := slices.DeleteFunc(slices.Clone(diagnostics), func(d diag.Diagnostic) bool { return d.Kind == diag.Halted })
		news, casualties := a.noteUnwell(), a.casualties(rebooted)
		switch {
		case a.last.Finished:
			return slices.Concat(warnings, diagnostics, a.warnOfUnwell(), a.recheck(ctx))
		case casualties != nil && a.maySettle(ctx):
			maps.DeleteFunc(rebooted, func(name string, _ bool) bool { return slices.Contains(casualties, name) })
			a.log.Milestone("repairing what has not come back from the reboot: " + phrase.Names(casualties, 4))
			continue
		case !news || !narrow || len(a.last.Halts) == 0 || others.Failed():
			return append(warnings, diagnostics...)
		}
		warnings = append(warnings, a.explainFailures(a.last.Failures)...)
		a.log.Milestone("the rest is planned again, around the members that are not well")
	}
}

// casualties lists the instances that have failed their check after a reboot, if nothing else has failed in the latest run.
func (a *apply) casualties(rebooted map[string]bool) (names []string) {
	for _, f := range a.last.Failures {
		switch {
		case f.Undo:
		case rebooted[f.Instance] && f.Place != "" && !f.Soak && len(a.record.Instances[f.Instance].Drift) > 0:
			names = append(names, f.Instance)
		default:
			return nil
		}
	}
	return names
}

// noteUnwell takes over what the gates of the latest run have found, and reports whether any of it is new.
func (a *apply) noteUnwell() (news bool) {
	for name, trouble := range a.last.Unwell {
		found := a.sick
		if trouble.Err != nil {
			found = a.silent
		}
		news, found[name] = news || !found[name], true
	}
	return news
}

// warnOfUnwell names the members that a finished apply has worked around. Those that it changed have passed their checks.
func (a *apply) warnOfUnwell() diag.List {
	unwell := maps.Clone(a.sick)
	maps.Copy(unwell, a.silent)
	for _, c := range a.first.Changes {
		if c.Verifies || c.Removed {
			delete(unwell, c.Instance)
		}
	}
	if len(unwell) == 0 {
		return nil
	}
	return diag.Warn("Some members are not well", fmt.Sprintf(
		"A health gate found these sick or silent, and counted them against the cap: %s. The next plan checks them again.",
		phrase.Names(slices.Sorted(maps.Keys(unwell)), 12)))
}

func explainHalt(h runner.Halt) diag.Diagnostic {
	var lines []string
	for _, f := range h.Troubles {
		line := fmt.Sprintf("%s: its check of %s failed (%s)", f.Instance, f.Place, f.Summary)
		if f.Verdict == check.Degraded {
			line = f.Instance + ": it is degraded"
		}
		if tail := report.LastLines(f.Log); f.Err != nil {
			line = fmt.Sprintf("%s: its host %s did not answer: %v", f.Instance, f.Host, f.Err)
		} else if len(tail) > 0 {
			line += ": " + tail[len(tail)-1]
		}
		lines = append(lines, report.Plain(line))
	}
	if h.Worsened {
		return diag.Diagnostic{Kind: diag.Halted, Summary: "The change has left a member degraded", Detail: fmt.Sprintf(
			"The turn of %s was next, in %s:\n\n  %s\n\nThe roll has stopped there. It goes on once the member is well, so mend the cause, or take the edit back.",
			phrase.Names(h.Going, 8), h.Group.Name, strings.Join(phrase.Lines(lines, 8), "\n  "))}
	}
	for _, name := range h.Group.Out {
		lines = append(lines, name+": it was down already")
	}
	return diag.Diagnostic{Kind: diag.Halted, Summary: shutGate, Detail: fmt.Sprintf(
		"The turn of %s was next, but %s allows %d of its members to be down at once:\n\n  %s\n\n"+
			"The roll has stopped there. The next apply repairs the members whose check fails, and then goes on. "+
			"If a machine is off, give its host `state = \"lost\"` and move the member, or raise `max_unavailable`.",
		phrase.Names(h.Going, 8), h.Group.Name, h.Group.Cap, strings.Join(phrase.Lines(lines, 8), "\n  "))}
}
