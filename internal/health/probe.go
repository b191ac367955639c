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
	// steppedAside is set when such an apply has taken it off its place for another assembly. Its check then proves nothing.
	steppedAside bool
}

// recognise looks for this instance among the runs of such an apply.
func (p *probe) recognise(r *record.Record, runs []record.RunID) {
	if p.place == "" || len(runs) == 0 {
		return
	}
	ran := func(transition string, undo bool) bool {
		return slices.Contains(runs, record.RunID{Serial: runs[0].Serial, Name: r.NextRun(p.instance, transition, undo).Name, Count: 1})
	}
	t := r.TypeOf(p.entry)
	left := func(place string) bool {
		return slices.ContainsFunc(t.Transitions, func(tr concerto.Transition) bool {
			return tr.From == place && (place != p.place || tr.To[0] != place) && ran(tr.Name, false)
		})
	}
	// The drift is taken to last, so that the same plan comes out and collects the runs.
	if p.steppedAside = r.Exchange != nil && left(p.place); t.Def.Transitions[p.check.Undo].Run != "" {
		p.halfRepaired = ran(p.check.Undo, true)
	} else {
		p.halfRepaired = left(p.check.Fallback) && !p.steppedAside
	}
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
	return fmt.Sprintf("  %s is no longer at %s %s", p.instance, p.place, lastWords(p.result))
}

// lastWords says how a script ended, with the last line of its log.
func lastWords(result host.Result) string {
	text := "(" + runner.Summary(result) + ")"
	if tail := report.LastLines(result.Log); len(tail) > 0 {
		text += ": " + tail[len(tail)-1]
	}
	return text
}
