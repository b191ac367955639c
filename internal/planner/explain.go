package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

const longestChain = 12

func (p *planning) noWay(certain bool, s *subject, lines []string, advice string) {
	if len(lines) > longestChain {
		skipped := fmt.Sprintf("... %d more ...", len(lines)-longestChain)
		lines = slices.Concat(lines[:longestChain/2], []string{skipped}, lines[len(lines)-longestChain/2:])
	}
	problem := diag.Diagnostic{Kind: diag.Impossible, Summary: "No program can make this change", Path: []string{"instances", s.instance}}
	intro := "The change is impossible as written:"
	if !certain {
		problem.Kind, problem.Summary = diag.GaveUp, "The planner gave up on this change"
		intro = "A program may exist, but the search ended without one. Making the change in smaller steps can help. The last obstacle:"
	}
	problem.Detail = intro + "\n\n  " + strings.Join(lines, "\n  ") + "\n\n" + advice
	p.problems = append(p.problems, problem)
}

// explainFailure follows the bans from the instance that has no way to the one that caused them.
func (p *planning) explainFailure(f *failure, certain bool) {
	var lines []string
	first := f.subject
	for {
		lines = append(lines, f.describe())
		at := slices.IndexFunc(f.duties, func(d duty) bool { return d.cause != nil })
		if at < 0 {
			break
		}
		f = f.duties[at].cause
	}
	p.noWay(certain, first, lines, f.advice())
}

func (f *failure) describe() string {
	s := f.subject
	if f.cutShort {
		return fmt.Sprintf("%s: the search for its way reached the limit on search effort (%d positions for one way, %d for a whole plan).", s.instance, searchLimit, effortLimit)
	}
	var must, mustNot []string
	for _, d := range f.duties {
		if d.isTask() {
			must = append(must, s.describeDuty(d))
		} else {
			mustNot = append(mustNot, s.describeDuty(d))
		}
	}
	if s.goal != nil {
		must = append(must, "end at "+list(s.goal.Places()))
	} else {
		must = append(must, "be removed")
	}
	text := fmt.Sprintf("%s is at %s and has to %s, but no behaviors of type %s do that", s.instance, list(s.start.Places()), strings.Join(must, ", then "), s.typ.Name)
	if s.pinned != nil {
		text = fmt.Sprintf("%s has to %s, but the only way found for it together with its neighbours does not do that", s.instance, strings.Join(must, ", then "))
	}
	if len(mustNot) > 0 {
		text += " without " + strings.Join(mustNot, " or ")
	}
	return text + "."
}

func (s *subject) describeDuty(d duty) string {
	switch d.kind {
	case runTrigger:
		return "run " + d.name + " for its trigger"
	case applyParam:
		return fmt.Sprintf("apply its parameter %s (by %s)", d.name, list(s.typ.Def.Params[d.name].AppliedBy))
	default:
	}
	port := s.typ.Ports[d.port]
	switch {
	case port.Kind == concerto.Claim:
		return fmt.Sprintf("give up its claim %q", port.Name)
	case d.kind == release:
		return fmt.Sprintf("let go of its port %s while %s is down", port.Name, names(s.uses[d.port].relied))
	case d.kind == enter:
		return "bring up " + s.portName(d.port) + " for a user"
	case d.kind == neverRelease:
		return "taking down " + s.portName(d.port)
	case d.isBan() && !s.uses[d.port].connected:
		return "entering its port " + port.Name + ", which is not connected"
	case d.isBan():
		return fmt.Sprintf("entering its port %s, which needs %s", port.Name, names(s.uses[d.port].members))
	case s.uses[d.port].news == newProviders && len(s.uses[d.port].relied) > 0:
		return fmt.Sprintf("switch its port %s from %s to %s", port.Name, names(s.uses[d.port].relied), cmp.Or(names(s.uses[d.port].members), "no provider"))
	default:
		return fmt.Sprintf("take up the change of %s on its port %s", cmp.Or(names(s.uses[d.port].members), "providers"), port.Name)
	}
}

func names(offers []*offer) string {
	all := make([]string, len(offers))
	for i, o := range offers {
		all[i] = o.String()
	}
	return list(all)
}

func (f *failure) advice() string {
	s := f.subject
	if f.cutShort {
		return fmt.Sprintf("Change fewer parameters, triggers and connections of %s at once.", s.instance)
	}
	advice := fmt.Sprintf("Give type %s a behavior that leads there, or undo the edit.", s.typ.Name)
	for _, d := range slices.Backward(f.duties) {
		switch {
		case d.kind == applyParam:
			advice = fmt.Sprintf("Give type %s behaviors that lead to one of those transitions and back, or name another in the parameter's `applied_by`.", s.typ.Name)
		case d.kind == release && d.port < len(s.uses):
			advice = fmt.Sprintf("Give type %s a behavior that leaves the port %s and one that comes back, narrow the port's `during`, or remove %s.", s.typ.Name, s.uses[d.port].name(), s.instance)
		case d.kind == enter:
			advice = fmt.Sprintf("Change the `behaviors` of %s so that the port comes up, or connect its users elsewhere.", s.instance)
		case d.kind == renew || d.kind == renewLater:
			advice = fmt.Sprintf("In type %s, add behaviors that leave the port and enter it again, or name a transition that takes up the change in `uses.%s.applied_by` ([] if none is needed).", s.typ.Name, s.uses[d.port].name())
		case d.kind == neverEnter && !s.uses[d.port].connected:
			return fmt.Sprintf("Add the port to the `connections` of %s; `%s = []` runs without a provider.", s.instance, s.uses[d.port].name())
		}
	}
	if manual := s.typ.Def.ManualBehaviors; len(manual) > 0 {
		advice += " Manual behaviors (" + list(manual) + ") run only when listed or triggered."
	}
	return advice
}

// explainKnot shows one cycle of waits.
func (p *planning) explainKnot(k knot, certain bool) {
	next := map[concerto.NodeID]concerto.Block{}
	for _, b := range slices.Backward(k.blocks) {
		if _, chosen := next[b.Node]; !chosen || b.On != b.Node {
			next[b.Node] = b
		}
	}
	var chain []concerto.Block
	for b, ok := next[k.blocks[0].Node]; ok; b, ok = next[b.On] {
		if at := slices.Index(chain, b); at >= 0 {
			chain = chain[at:]
			break
		}
		chain = append(chain, b)
	}
	lines := []string{"It ends in a deadlock."}
	for _, b := range chain {
		lines = append(lines, fmt.Sprintf("%s, %s, waits for %s.", p.engineOrder[b.Node].instance, b.At, strings.ReplaceAll(b.For, concerto.Successor, "")))
	}
	p.noWay(certain, p.engineOrder[chain[0].Node], lines,
		"Break the cycle: narrow the `during` of one of these use ports, let one provide port come up earlier or stay up longer, or drop a connection.")
}

// checkCaps refuses to take a member down while others use up its group's cap.
func (p *planning) checkCaps() {
	for _, s := range p.subjects {
		for _, u := range s.uses {
			r := u.rota
			unreachable := slices.ContainsFunc(r.unavailable, func(o *offer) bool { return o.provider.entry.Unreachable })
			if u.maxUnavailable == 0 || len(r.unavailable) < u.maxUnavailable || len(r.slots) == r.out || !unreachable && !u.activeAtEnd() {
				continue
			}
			p.refuse("A group has no member to spare", fmt.Sprintf(
				"%s has to go down, but %s allows %d of its group to be down at once, and these are stopped or unreachable: %s. Bring them back, take them out of the group, or raise `max_unavailable`.",
				r.slots[r.out].member, u, u.maxUnavailable, names(r.unavailable)), "instances", s.instance, "max_unavailable")
		}
	}
}
