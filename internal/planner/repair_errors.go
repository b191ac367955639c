package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// longestChain is the most lines of an explanation that are shown.
const longestChain = 12

// noProgram is the error for a change that was not planned. If certain is set, the change is impossible. Otherwise the
// planner gave up.
func noProgram(certain bool, in *instance, lines []string, advice string) diag.List {
	if len(lines) > longestChain {
		skipped := fmt.Sprintf("... %d more ...", len(lines)-longestChain)
		lines = slices.Concat(lines[:longestChain/2], []string{skipped}, lines[len(lines)-longestChain/2:])
	}
	problem := diag.Diagnostic{
		Kind: diag.Impossible, Summary: "No program can make this change", Path: []string{"instances", in.name},
	}
	intro := "The change is impossible as written:"
	if !certain {
		problem.Kind, problem.Summary = diag.GaveUp, "The planner gave up on this change"
		intro = "A program may exist, but the search ended without one. " +
			"Making the change in smaller steps can help. The last obstacle:"
	}
	problem.Detail = intro + "\n\n  " + strings.Join(lines, "\n  ") + "\n\n" + advice
	return diag.List{problem}
}

// explainFailure follows the bans from the instance that has no way to the one that caused them.
func explainFailure(f *failure, decided *wayDecisions, certain bool) diag.List {
	var lines []string
	first := f.instance
	for {
		lines = append(lines, describeFailure(f, decided.pinned[f.instance] != nil))
		at := slices.IndexFunc(f.requirements, func(req requirement) bool { return req.cause > 0 })
		if at < 0 {
			break
		}
		f = decided.causes[f.requirements[at].cause-1]
	}
	return noProgram(certain, first, lines, advice(f))
}

// describeFailure says in one sentence what an instance cannot do. pinned tells whether the exact search has fixed its way.
func describeFailure(f *failure, pinned bool) string {
	in := f.instance
	if f.cutShort {
		return fmt.Sprintf("%s: the search for its way reached the limit on search effort "+
			"(%d positions for one way, %d for a whole plan).", in.name, searchLimit, effortLimit)
	}
	var must, mustNot []string
	for _, req := range f.requirements {
		if req.isDemand() {
			must = append(must, describe(in, req))
		} else {
			mustNot = append(mustNot, describe(in, req))
		}
	}
	if in.goal != nil {
		must = append(must, "end at "+phrase.Some(in.goal.Places()))
	} else {
		must = append(must, "be removed")
	}
	text := fmt.Sprintf("%s is at %s and has to %s, but no behaviors of type %s do that",
		in.name, phrase.Some(in.start.Places()), strings.Join(must, ", then "), in.typ.Name)
	if pinned {
		text = fmt.Sprintf(
			"%s has to %s, but the only way found for it together with its neighbours does not do that",
			in.name, strings.Join(must, ", then "))
	}
	if len(mustNot) > 0 {
		text += " without " + strings.Join(mustNot, " or ")
	}
	return text + "."
}

// describe words a demand to follow "has to", and a ban to follow "without".
func describe(in *instance, req requirement) string {
	switch req.kind {
	case runTrigger:
		if in.askedFor(req.name) == record.Requested {
			return "run " + req.name + " for `run`"
		}
		return "run " + req.name + " for its trigger"
	case restart:
		return "restart"
	case applyParam:
		return fmt.Sprintf("apply its parameter %s (by %s)", req.name, phrase.Some(in.typ.Def.Params[req.name].AppliedBy))
	case neverDestroy:
		return "a destructive transition"
	case neverReboot:
		return "a reboot"
	case neverServe:
		return "serving on the drained host " + in.entry.Host
	default:
	}
	port := in.typ.Ports[req.port]
	switch {
	case port.Kind == concerto.Claim && req.isBan():
		return fmt.Sprintf("taking the claim %q, which is not known to be free", port.Name)
	case port.Kind == concerto.Claim:
		return fmt.Sprintf("give up its claim %q", port.Name)
	case req.kind == release && req.port < len(in.uses):
		return fmt.Sprintf("let go of its port %s while %s is down", port.Name, names(in.uses[req.port].relied))
	case req.kind == release:
		return "take down " + in.portName(req.port)
	case req.kind == enter:
		return "bring up " + in.portName(req.port) + " for a user"
	case req.kind == neverRelease:
		return "taking down " + in.portName(req.port)
	case req.isBan() && !in.uses[req.port].connected:
		return "entering its port " + port.Name + ", which is not connected"
	case req.isBan() && in.uses[req.port].stranded():
		return fmt.Sprintf("entering its port %s, which needs %s on a lost host", port.Name,
			phrase.Some(in.uses[req.port].group.lost))
	case req.isBan():
		return fmt.Sprintf("entering its port %s, which needs %s", port.Name, names(in.uses[req.port].members))
	case req.newProviders && len(in.uses[req.port].relied) > 0:
		return fmt.Sprintf("switch its port %s from %s to %s",
			port.Name, names(in.uses[req.port].relied), cmp.Or(names(in.uses[req.port].members), "no provider"))
	default:
		return fmt.Sprintf("take up the change of %s on its port %s",
			cmp.Or(names(in.uses[req.port].members), "providers"), port.Name)
	}
}

func names(ports []*providePort) string {
	all := make([]string, len(ports))
	for i, p := range ports {
		all[i] = p.String()
	}
	return phrase.Some(all)
}

// advice says what the user can change.
func advice(f *failure) string {
	in := f.instance
	if f.cutShort {
		return fmt.Sprintf("Change fewer parameters, triggers and connections of %s at once.", in.name)
	}
	advice := fmt.Sprintf("Give type %s a behavior that leads there, or undo the edit.", in.typ.Name)
	for _, req := range slices.Backward(f.requirements) {
		switch {
		case req.kind == applyParam:
			advice = fmt.Sprintf("Give type %s behaviors that lead to one of those transitions and back, "+
				"or name another in the parameter's `applied_by`.", in.typ.Name)
		case req.kind == release && req.port < len(in.uses):
			advice = fmt.Sprintf("Give type %s a behavior that leaves the port %s and one that comes back, "+
				"narrow the port's `during`, or remove %s.", in.typ.Name, in.uses[req.port].name(), in.name)
		case req.kind == enter:
			advice = fmt.Sprintf("Change the `behaviors` of %s so that the port comes up, "+
				"or connect its users elsewhere.", in.name)
		case req.kind == renew || req.kind == renewLater:
			advice = fmt.Sprintf("In type %s, add behaviors that leave the port and enter it again, "+
				"or name a transition that takes up the change in `uses.%s.applied_by` ([] if none is needed).",
				in.typ.Name, in.uses[req.port].name())
		case in.drained && (req.kind == neverDestroy || req.kind == neverServe):
			return fmt.Sprintf("Connect the users of %s elsewhere, or let host %s be up for this change.",
				in.name, in.entry.Host)
		case req.kind == neverEnter && in.uses[req.port].stranded():
			return fmt.Sprintf("Connect %s to another provider, move that one, or wait for its host.", in.name)
		case req.kind == neverEnter && !in.uses[req.port].connected:
			return fmt.Sprintf("Add the port to the `connections` of %s; `%s = []` runs without a provider.",
				in.name, in.uses[req.port].name())
		}
	}
	if manual := in.typ.Def.ManualBehaviors; len(manual) > 0 {
		advice += " Manual behaviors (" + phrase.Some(manual) + ") run only when listed or triggered."
	}
	return advice
}

// explainDeadlock shows one cycle of waits.
func explainDeadlock(d deadlock, certain bool) diag.List {
	next := map[concerto.NodeID]wait{}
	for _, wt := range slices.Backward(d.waits) {
		if _, chosen := next[wt.Node]; !chosen || wt.On != wt.Node {
			next[wt.Node] = wt
		}
	}
	var chain []wait
	for wt, ok := next[d.waits[0].Node]; ok; wt, ok = next[wt.On] {
		if at := slices.Index(chain, wt); at >= 0 {
			chain = chain[at:]
			break
		}
		chain = append(chain, wt)
	}
	lines := []string{"It ends in a deadlock."}
	for _, wt := range chain {
		lines = append(lines, fmt.Sprintf("%s, %s, waits for %s.",
			wt.waiter.name, wt.At, strings.ReplaceAll(wt.For, concerto.Successor, "")))
	}
	return noProgram(certain, chain[0].waiter, lines,
		"Break the cycle: narrow the `during` of one of these use ports, "+
			"let one provide port come up earlier or stay up longer, or drop a connection.")
}
