package health

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// probe is one check of one place or, without a place, the script `last` on one member.
type probe struct {
	*check.Check
	entry *record.Instance
	// halfRepaired is set when an apply that the state does not know has begun to repair it.
	halfRepaired bool
	// steppedAside is set when such an apply has taken it off its place for another assembly. Its check then proves nothing.
	steppedAside bool
}

// recognise looks for this instance among the runs of such an apply.
func (p *probe) recognise(r *record.Record, runs []record.RunID) {
	if p.Place == "" || len(runs) == 0 {
		return
	}
	ran := func(transition string, undo bool) bool {
		return slices.Contains(runs, record.RunID{Serial: runs[0].Serial, Name: r.NextRun(p.Instance, transition, undo).Name, Count: 1})
	}
	t := r.TypeOf(p.entry)
	def := t.Def.Checks[p.Place]
	left := func(place string) bool {
		return slices.ContainsFunc(t.Transitions, func(tr concerto.Transition) bool {
			return tr.From == place && (place != p.Place || tr.To[0] != place) && ran(tr.Name, false)
		})
	}
	// The drift is taken to last, so that the same plan comes out and collects the runs.
	if p.steppedAside = r.Exchange != nil && left(p.Place); t.Def.Transitions[def.Undo].Run != "" {
		p.halfRepaired = ran(def.Undo, true)
	} else {
		p.halfRepaired = left(def.Fallback) && !p.steppedAside
	}
}

func (p *probe) describe() string {
	if p.halfRepaired {
		return fmt.Sprintf("  %s was being healed by an apply whose result was never saved", p.Instance)
	}
	return fmt.Sprintf("  %s is no longer at %s %s", p.Instance, p.Place, lastWords(p.Why, p.Log))
}

// lastWords says how a script ended, with the last line of its log.
func lastWords(summary string, log []byte) string {
	text := "(" + summary + ")"
	if tail := report.LastLines(log); len(tail) > 0 {
		text += ": " + tail[len(tail)-1]
	}
	return text
}
