package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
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
			Name: s.name, Instance: s.instance, Entry: s.entry, Reasons: s.reasons(), Steps: slices.Clone(s.way.steps),
			Added: s.added, Removed: s.removed(), Forgotten: s.forgotten,
			TornDown: s.way.destructive || s.wiped && !s.forgotten || s.removed() && (!s.entry.Forget || s.lostMachine),
		}
		// An action in flight may turn out not to have started, and then runs in this apply.
		c.TornDown = c.TornDown || slices.ContainsFunc(s.inFlight, func(name string) bool { return s.typ.Def.Transitions[name].Destructive })
		if c.InFlight = s.inFlight; s.successor != nil {
			c.Successor = s.successor.entry.Host
		}
		if s.follows {
			c.Follows = s.motives[0].why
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

// restated lists the instances whose entries are renamed or assumed, which no action shows.
func (p *planning) restated() (renamed, assumed []string) {
	for _, s := range p.subjects {
		if !s.added && !s.removed() && p.prior.Instances[s.instance] == nil && p.prior.Instances[s.want.MovedFrom] != nil {
			renamed = append(renamed, s.instance)
		}
		if s.assumed {
			assumed = append(assumed, s.instance)
		}
	}
	return renamed, assumed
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
			s.follows = s.follows || len(s.motives) == 0
			s.explain(fmt.Sprintf("%s goes down for %s", o, o.cause()), o.cause())
		case d.kind == renewLater:
			o := s.uses[d.port].firstClosing()
			s.explain(fmt.Sprintf("its group %s rolls for %s", s.uses[d.port].name(), o.cause()), o.cause())
		case d.kind == renew && !s.uses[d.port].leaving:
			u := s.uses[d.port]
			what := map[news]string{maybeData: "the data of its port %s may change", newData: "the data of its port %s changes", newProviders: "the providers of its port %s change"}
			s.explain(fmt.Sprintf(what[u.news], u.name()), s.instance+"'s port "+u.name())
		}
	}
	switch {
	case len(s.motives) > 0 || !s.threaded:
	case s.start != s.goal:
		s.explain("it is not at its goal", s.instance+"'s return to its goal")
	case len(s.way.steps) > 0:
		s.explain("it has to step aside for others", s.instance+"'s stepping aside")
	case len(s.entry.Undo) > 0:
		s.explain("a failed action is still to be undone", s.instance+"'s undo")
	default:
		s.explain("its connections change, which needs no action now", s.instance+"'s connections")
	}
}

// motive is a reason as an instance's own line gives it, and why as its users' lines do.
type motive struct {
	reason, why string
	// duty is set if the motive is over once that is met.
	duty *duty
}

func (s *subject) explain(reason, why string) {
	s.motives = append(s.motives, motive{reason: reason, why: why})
}

func (s *subject) reasons() []string {
	var reasons []string
	for _, m := range s.motives {
		if m.reason != "" {
			reasons = append(reasons, m.reason)
		}
	}
	return reasons
}

func (u *usage) firstClosing() *offer {
	return u.relied[max(0, slices.IndexFunc(u.relied, (*offer).closes))]
}

// cause names the change for which the port goes down: the first that was not over by then.
func (o *offer) cause() string {
	s := o.provider
	before := s.way.steps[:max(0, s.way.trace(o.port).released)]
	for _, m := range s.motives {
		if m.duty == nil || !slices.ContainsFunc(before, func(step Step) bool { return m.duty.metBy(step.Execution) }) {
			return m.why
		}
	}
	if len(s.motives) == 0 {
		return "a change of " + s.instance
	}
	return s.motives[0].why
}

// warnAboutWays gathers warnings by kind, so that a thousand instances give one of each.
func (p *planning) warnAboutWays() {
	found := map[string][]string{}
	note := func(kind, line string) { found[kind] = append(found[kind], line) }
	edits := map[[2]*concerto.Type]bool{}
	for _, s := range p.subjects {
		s.noteWarnings(note)
		if key := [2]*concerto.Type{s.editedFrom, s.typ}; s.editedFrom != nil && !edits[key] {
			edits[key] = true
			if scripts := p.idleScripts(s.editedFrom, s.typ); len(scripts) > 0 {
				note("A changed script does not run by itself", fmt.Sprintf("Type %s: %s. The new text serves the next time that the transition runs; a trigger runs a behavior now.", s.typ.Name, list(scripts)))
			}
		}
	}
	for _, w := range p.warnings {
		found[w.Summary] = append(found[w.Summary], w.Detail)
	}
	p.warnings = nil
	for _, kind := range slices.Sorted(maps.Keys(found)) {
		lines := slices.Compact(found[kind])
		lines = phrase.Lines(lines, 8)
		p.warn(kind, strings.Join(lines, "\n"))
	}
}

// idleScripts names the edited scripts of a type that some instance of it does not run in this plan.
func (p *planning) idleScripts(before, now *concerto.Type) []string {
	var names []string
	for i, tr := range now.Transitions {
		skips := func(s *subject) bool {
			return s.editedFrom == before && !slices.ContainsFunc(s.way.steps, func(step Step) bool { return slices.Contains(step.Fired, i) })
		}
		if old, ok := before.Def.Transitions[tr.Name]; ok && old.Run != tr.Run && !now.Def.ActionsUnknown && slices.ContainsFunc(p.subjects, skips) {
			names = append(names, tr.Name)
		}
	}
	return names
}

func (s *subject) noteWarnings(note func(kind, line string)) {
	if s.removed() && !s.forgotten && s.way.end != s.typ.Start() {
		note("An instance is dropped without a full teardown", fmt.Sprintf("No behavior takes %s back to %s, so it is left at %s and then forgotten.",
			s.instance, s.typ.Def.Initial, list(s.way.end.Places())))
	}
	for _, name := range s.waiting {
		if !s.way.meets([]duty{{kind: applyParam, name: name}}) && s.entry.Params[name].Next != nil {
			note("A value waits for a stopped service", fmt.Sprintf("The parameter %s of %s takes effect at its next %s.", name, s.instance, strings.Join(s.typ.Def.Params[name].AppliedBy, " or ")))
		}
	}
	for _, name := range s.newParams {
		if !slices.Contains(s.waiting, name) && !s.way.meets([]duty{{kind: applyParam, name: name}}) {
			note("A new parameter is taken as applied", fmt.Sprintf("Applying %s to %s is impossible or would lose data, so its value counts as in effect.", name, s.instance))
			param := s.entry.Params[name]
			param.Dirty = false
			s.entry.Params[name] = param
		}
	}
	for _, step := range s.way.steps {
		if step.Listed > 0 && len(step.Fired) == 0 && step.From.Stable() {
			note("A listed behavior does nothing", fmt.Sprintf("%s is at %s, where %s has no transition.", s.instance, list(step.From.Places()), step.Behavior))
		}
	}
	for _, u := range s.uses {
		switch {
		case len(u.forced) > 0:
			note("A group goes down beyond its cap", fmt.Sprintf("Several members of %s must go down together for something that they use themselves, so the user has no group meanwhile.", u))
		case u.leaving && u.group && u.maxUnavailable > 0:
			note("A user leaves its group", fmt.Sprintf("%s cannot keep a member throughout the change, so its instance leaves the port meanwhile.", u))
		}
		for _, o := range u.linked {
			if u.waived[o] {
				note("Instances that are removed need each other", fmt.Sprintf("%s goes down while %s still uses it.", o, s.instance))
			}
		}
		if u.hasToFollow() && len(s.way.trace(u.port).turns) == 0 {
			note("A user may be left with old data", fmt.Sprintf("The data of %s may change, but taking it up is impossible or would lose data; the next plan shows whether it has to follow.", u))
		} else if u.readsEarly && !u.passive() {
			note("A user reads data before it is final", fmt.Sprintf("%s cannot wait for its provider's data; the next plan shows whether it has to follow.", u))
		}
	}
}
