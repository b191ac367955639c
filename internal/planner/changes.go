package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

func (p *planning) changes() []*Change {
	byRank := slices.Clone(p.subjects)
	slices.SortFunc(byRank, (*subject).Compare)
	for _, s := range byRank {
		s.findReasons()
	}
	var changes []*Change
	for _, s := range p.subjects {
		if !s.threaded && s.inFlight == nil {
			// Nothing is left to do, so the whole list counts as run.
			s.entry.Behaviors = s.want.Behaviors
			s.entry.Settle()
			continue
		}
		c := &Change{
			Name: s.name, Instance: s.instance, Entry: s.entry, Reasons: s.reasons, Steps: slices.Clone(s.way.steps),
			Added: s.added, Removed: s.removed(), Forgotten: s.forgotten,
			TornDown: s.way.destructive || s.removed() && (!s.entry.Forget || s.lostMachine),
		}
		if c.InFlight = s.inFlight; s.successor != nil {
			c.Successor = s.successor.entry.Host
		}
		if !s.removed() {
			c.Goal, c.Behaviors = s.goal.Places(), s.want.Behaviors
		}
		for i, step := range c.Steps {
			if step.Trigger == triggerDue {
				c.Steps[i].Trigger = triggerDigest(s.want.Triggers[step.Behavior])
			}
		}
		changes = append(changes, c)
	}
	return changes
}

// findReasons adds what other instances ask of a subject to its own reasons.
func (s *subject) findReasons() {
	for _, d := range s.duties {
		switch {
		case d.kind == enter:
			s.explain("a user needs "+s.portName(d.port)+" for a while", s.instance+"'s users")
		case d.kind == release && d.port >= len(s.uses):
			s.explain(fmt.Sprintf("it hands over its claim %q", s.typ.Ports[d.port].Name), s.instance+"'s claim")
		case d.kind == release:
			o := s.uses[d.port].firstClosing()
			s.explain(fmt.Sprintf("%s goes down for %s", o, o.provider.cause()), o.provider.cause())
		case d.kind == renewLater:
			o := s.uses[d.port].firstClosing()
			s.explain(fmt.Sprintf("its group %s rolls for %s", s.uses[d.port].name(), o.provider.cause()), o.provider.cause())
		case d.kind == renew && !s.uses[d.port].leaving:
			u := s.uses[d.port]
			what := map[news]string{maybeData: "the data of its port %s may change", newData: "the data of its port %s changes", newProviders: "the providers of its port %s change"}
			s.explain(fmt.Sprintf(what[u.news], u.name()), s.instance+"'s port "+u.name())
		}
	}
	if len(s.reasons) == 0 && len(s.way.steps) > 0 && s.predecessor == nil {
		reason := "it is not at its goal"
		if s.start == s.goal {
			reason = "it has to step aside for others"
		}
		s.explain(reason, s.instance+"'s return to its goal")
	}
}

func (u *usage) firstClosing() *offer {
	return u.relied[max(0, slices.IndexFunc(u.relied, (*offer).closes))]
}

func (s *subject) cause() string {
	if s.why == "" {
		return "a change of " + s.instance
	}
	return s.why
}

// warnAboutWays gathers warnings by kind, so that a thousand instances give one of each.
func (p *planning) warnAboutWays() {
	found := map[string][]string{}
	note := func(kind, format string, names ...string) {
		found[kind] = append(found[kind], strings.NewReplacer(pairsFor(names)...).Replace(format))
	}
	edits := map[[2]*concerto.Type]bool{}
	for _, s := range p.subjects {
		s.noteWarnings(note)
		if key := [2]*concerto.Type{s.editedFrom, s.typ}; s.editedFrom != nil && !edits[key] {
			edits[key] = true
			if scripts := editedScripts(s.editedFrom, s.typ); len(scripts) > 0 {
				note("A changed script does not run by itself", "Type $1: $2. The new text serves the next time that the transition runs; a trigger runs a behavior now.", s.typ.Name, list(scripts))
			}
		}
	}
	for _, w := range p.warnings {
		found[w.Summary] = append(found[w.Summary], w.Detail)
	}
	p.warnings = nil
	for _, kind := range slices.Sorted(maps.Keys(found)) {
		lines := found[kind]
		if most := 8; len(lines) > most {
			lines = append(lines[:most:most], fmt.Sprintf("And %d more like these.", len(lines)-most))
		}
		p.warn(kind, strings.Join(lines, "\n"))
	}
}

func pairsFor(values []string) []string {
	var pairs []string
	for i, v := range values {
		pairs = append(pairs, fmt.Sprintf("$%d", i+1), v)
	}
	return pairs
}

func editedScripts(before, now *concerto.Type) []string {
	var names []string
	for _, tr := range now.Transitions {
		if old, ok := before.Def.Transitions[tr.Name]; ok && old.Run != tr.Run && !now.Def.ActionsUnknown {
			names = append(names, tr.Name)
		}
	}
	return names
}

func (s *subject) noteWarnings(note func(kind, format string, names ...string)) {
	if s.removed() && !s.forgotten && s.way.end != s.typ.Start() {
		note("An instance is dropped without a full teardown", "No behavior takes $1 back to $2, so it is left at $3 and then forgotten.",
			s.instance, s.typ.Def.Initial, list(s.way.end.Places()))
	}
	for _, name := range s.waiting {
		if !s.way.meets([]duty{{kind: applyParam, name: name}}) && s.entry.Params[name].Next != nil {
			note("A value waits for a stopped service", "The parameter $1 of $2 takes effect at its next $3.", name, s.instance, strings.Join(s.typ.Def.Params[name].AppliedBy, " or "))
		}
	}
	for _, name := range s.newParams {
		if !slices.Contains(s.waiting, name) && !s.way.meets([]duty{{kind: applyParam, name: name}}) {
			note("A new parameter is taken as applied", "Applying $1 to $2 is impossible or would lose data, so its value counts as in effect.", name, s.instance)
			param := s.entry.Params[name]
			param.Dirty = false
			s.entry.Params[name] = param
		}
	}
	for _, step := range s.way.steps {
		if step.Listed > 0 && len(step.Fired) == 0 && step.From.Stable() {
			note("A listed behavior does nothing", "$1 is at $2, where $3 has no transition.", s.instance, list(step.From.Places()), step.Behavior)
		}
	}
	for _, u := range s.uses {
		switch {
		case len(u.forced) > 0:
			note("A group goes down beyond its cap", "Several members of $1 must go down together for something that they use themselves, so the user has no group meanwhile.", u.String())
		case u.leaving && u.group && u.maxUnavailable > 0:
			note("A user leaves its group", "$1 cannot keep a member throughout the change, so its instance leaves the port meanwhile.", u.String())
		}
		for _, o := range u.linked {
			if u.waived[o] {
				note("Instances that are removed need each other", "$1 goes down while $2 still uses it.", o.String(), s.instance)
			}
		}
		if u.noDataWait {
			note("A user reads data before it is final", "$1 cannot wait for its provider's data; the next plan shows whether it has to follow.", u.String())
		}
	}
}
