package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// longestChain is the most lines of an explanation that are shown.
const longestChain = 12

// noProgram is the error for a change that was not planned. If certain is set, the change is impossible. Otherwise the
// planner gave up.
func noProgram(certain bool, in *reconcile.Instance, lines []string, advice string) diag.List {
	if len(lines) > longestChain {
		skipped := fmt.Sprintf("... %d more ...", len(lines)-longestChain)
		lines = slices.Concat(lines[:longestChain/2], []string{skipped}, lines[len(lines)-longestChain/2:])
	}
	problem := diag.Diagnostic{
		Kind: diag.Impossible, Summary: "No program can make this change", Path: []string{"instances", in.Name},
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
func explainFailure(f *choose.Failure, decided *choose.Decisions, certain bool) diag.List {
	var lines []string
	first := f.Instance
	for {
		lines = append(lines, describeFailure(f, decided.Pinned[f.Instance] != nil))
		at := slices.IndexFunc(f.Requirements, func(req search.Requirement) bool { return req.Cause > 0 })
		if at < 0 {
			break
		}
		f = decided.Causes[f.Requirements[at].Cause-1]
	}
	return noProgram(certain, first, lines, advice(f))
}

// describeFailure says in one sentence what an instance cannot do. Pinned tells whether the exact search has fixed its way.
func describeFailure(f *choose.Failure, pinned bool) string {
	in := f.Instance
	if f.CutShort {
		return fmt.Sprintf("%s: the search for its way reached the limit on search effort "+
			"(%d positions for one way, %d for a whole plan).", in.Name, search.WayLimit, search.EffortLimit)
	}
	var must, mustNot []string
	for _, req := range f.Requirements {
		if req.IsDemand() {
			must = append(must, describe(in, req))
		} else {
			mustNot = append(mustNot, describe(in, req))
		}
	}
	if in.Goal != nil {
		must = append(must, "end at "+phrase.Some(in.Goal.Places()))
	} else {
		must = append(must, "be removed")
	}
	text := fmt.Sprintf("%s is at %s and has to %s, but no behaviors of type %s do that",
		in.Name, phrase.Some(in.Start.Places()), strings.Join(must, ", then "), in.Type.Name)
	if pinned {
		text = fmt.Sprintf(
			"%s has to %s, but the only way found for it together with its neighbours does not do that",
			in.Name, strings.Join(must, ", then "))
	}
	if len(mustNot) > 0 {
		text += " without " + strings.Join(mustNot, " or ")
	}
	return text + "."
}

// describe words a demand to follow "has to", and a ban to follow "without".
func describe(in *reconcile.Instance, req search.Requirement) string {
	switch req.Kind {
	case search.RunTrigger:
		if in.AskedFor(req.Name) == record.Requested {
			return "run " + req.Name + " for `run`"
		}
		return "run " + req.Name + " for its trigger"
	case search.Restart:
		return "restart"
	case search.ApplyParam:
		return fmt.Sprintf("apply its parameter %s (by %s)", req.Name, phrase.Some(in.Type.Def.Params[req.Name].AppliedBy))
	case search.NeverDestroy:
		return "a destructive transition"
	case search.NeverReboot:
		return "a reboot"
	case search.NeverServe:
		return "serving on the drained host " + in.Entry.Host
	default:
	}
	port := in.Type.Ports[req.Port]
	switch {
	case port.Kind == concerto.Claim && req.IsBan():
		return fmt.Sprintf("taking the claim %q, which is not known to be free", port.Name)
	case port.Kind == concerto.Claim:
		return fmt.Sprintf("give up its claim %q", port.Name)
	case req.Kind == search.Release && req.Port < len(in.Uses):
		return fmt.Sprintf("let go of its port %s while %s is down", port.Name, names(in.Uses[req.Port].Relied))
	case req.Kind == search.Release:
		return "take down " + in.PortName(req.Port)
	case req.Kind == search.Enter:
		return "bring up " + in.PortName(req.Port) + " for a user"
	case req.Kind == search.NeverRelease:
		return "taking down " + in.PortName(req.Port)
	case req.IsBan() && !in.Uses[req.Port].Connected:
		return "entering its port " + port.Name + ", which is not connected"
	case req.IsBan() && in.Uses[req.Port].Stranded():
		return fmt.Sprintf("entering its port %s, which needs %s on a lost host", port.Name,
			phrase.Some(in.Uses[req.Port].Group.Lost))
	case req.IsBan():
		return fmt.Sprintf("entering its port %s, which needs %s", port.Name, names(in.Uses[req.Port].Members))
	case req.NewProviders && len(in.Uses[req.Port].Relied) > 0:
		return fmt.Sprintf("switch its port %s from %s to %s",
			port.Name, names(in.Uses[req.Port].Relied), cmp.Or(names(in.Uses[req.Port].Members), "no provider"))
	default:
		return fmt.Sprintf("take up the change of %s on its port %s",
			cmp.Or(names(in.Uses[req.Port].Members), "providers"), port.Name)
	}
}

func names(ports []*reconcile.ProvidePort) string {
	all := make([]string, len(ports))
	for i, p := range ports {
		all[i] = p.String()
	}
	return phrase.Some(all)
}

// advice says what the user can change.
func advice(f *choose.Failure) string {
	in := f.Instance
	if f.CutShort {
		return fmt.Sprintf("Change fewer parameters, triggers and connections of %s at once.", in.Name)
	}
	advice := fmt.Sprintf("Give type %s a behavior that leads there, or undo the edit.", in.Type.Name)
	for _, req := range slices.Backward(f.Requirements) {
		switch {
		case req.Kind == search.ApplyParam:
			advice = fmt.Sprintf("Give type %s behaviors that lead to one of those transitions and back, "+
				"or name another in the parameter's `applied_by`.", in.Type.Name)
		case req.Kind == search.Release && req.Port < len(in.Uses):
			advice = fmt.Sprintf("Give type %s a behavior that leaves the port %s and one that comes back, "+
				"narrow the port's `during`, or remove %s.", in.Type.Name, in.Uses[req.Port].Name(), in.Name)
		case req.Kind == search.Enter:
			advice = fmt.Sprintf("Change the `behaviors` of %s so that the port comes up, "+
				"or connect its users elsewhere.", in.Name)
		case req.Kind == search.Renew || req.Kind == search.RenewLater:
			advice = fmt.Sprintf("In type %s, add behaviors that leave the port and enter it again, "+
				"or name a transition that takes up the change in `uses.%s.applied_by` ([] if none is needed).",
				in.Type.Name, in.Uses[req.Port].Name())
		case in.Drained && (req.Kind == search.NeverDestroy || req.Kind == search.NeverServe):
			return fmt.Sprintf("Connect the users of %s elsewhere, or let host %s be up for this change.",
				in.Name, in.Entry.Host)
		case req.Kind == search.NeverEnter && in.Uses[req.Port].Stranded():
			return fmt.Sprintf("Connect %s to another provider, move that one, or wait for its host.", in.Name)
		case req.Kind == search.NeverEnter && !in.Uses[req.Port].Connected:
			return fmt.Sprintf("Add the port to the `connections` of %s; `%s = []` runs without a provider.",
				in.Name, in.Uses[req.Port].Name())
		}
	}
	if manual := in.Type.Def.ManualBehaviors; len(manual) > 0 {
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
			wt.waiter.Name, wt.At, strings.ReplaceAll(wt.For, concerto.Successor, "")))
	}
	return noProgram(certain, chain[0].waiter, lines,
		"Break the cycle: narrow the `during` of one of these use ports, "+
			"let one provide port come up earlier or stay up longer, or drop a connection.")
}
