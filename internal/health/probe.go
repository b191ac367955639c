package health

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// probe is one check of one place or, without a place, the script `last` on one member.
type probe struct {
	instance, place string
	entry           *record.Instance
	check           concerto.CheckDef
	action          host.Action
	result          host.Result
	err             error
	// halfRepaired is set when an apply that the state does not know has begun to repair it.
	halfRepaired bool
}

// repairedBy reports whether some runs include the start of this instance's repair.
// The drift is then taken to last, so that the same plan comes out and collects them.
func (p *probe) repairedBy(r *record.Record, runs []record.RunID) bool {
	ran := func(transition string, undo bool) bool {
		name := r.NextRun(p.instance, transition, undo).Name
		return len(runs) > 0 && slices.Contains(runs, record.RunID{Serial: runs[0].Serial, Name: name, Count: 1})
	}
	t := r.TypeOf(p.entry)
	if t.Def.Transitions[p.check.Undo].Run != "" {
		return ran(p.check.Undo, true)
	}
	for name, tr := range t.Def.Transitions {
		if tr.From == p.check.Fallback && ran(name, false) {
			return true
		}
	}
	return false
}

// verdict tells a service that is down from a check that could not look.
func (p *probe) verdict() (healthy bool, doubt string) {
	if p.halfRepaired && p.err == nil {
		return false, ""
	}
	return runner.Verdict(p.result, p.err)
}

// isLast reads the result of the script `last`, if that was run.
func (p *probe) isLast(run bool) (last bool, doubt string) {
	if !run {
		return false, ""
	}
	return runner.Verdict(p.result, p.err)
}

func (p *probe) describe() string {
	if p.halfRepaired {
		return fmt.Sprintf("  %s was being healed by an apply whose result was never saved", p.instance)
	}
	text := fmt.Sprintf("  %s is no longer at %s (%s)", p.instance, p.place, runner.Summary(p.result))
	if tail := report.LastLines(p.result.Log); len(tail) > 0 {
		text += ": " + tail[len(tail)-1]
	}
	return text
}
