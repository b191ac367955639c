package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/store/record"
)

// explanation says why one instance changes.
type explanation struct {
	// reasons lists its own reasons first, and then what other instances ask of it.
	reasons []reason
	// follows is set when the first reason is that a provider goes down.
	follows bool
}

func (e *explanation) add(text, cause string) {
	e.reasons = append(e.reasons, reason{text: text, cause: cause})
}

func (e *explanation) texts() []string {
	var texts []string
	for _, r := range e.reasons {
		if r.text != "" {
			texts = append(texts, r.text)
		}
	}
	return texts
}

// explainer works out the explanations, which are indexed by instance.id.
type explainer struct {
	*ways
	explanations []explanation
}

// explainChanges returns an explanation for each instance, by id. Providers go first, because users quote them.
func explainChanges(a *assembly, w *ways, written *program) []explanation {
	x := explainer{ways: w, explanations: make([]explanation, len(a.instances))}
	for _, in := range a.instances {
		x.explanations[in.id].reasons = slices.Clip(in.notes.reasons)
	}
	for _, in := range a.byRank {
		x.explain(in, written.threaded[in.id])
	}
	return x.explanations
}

// explain adds what other instances ask of an instance to its own reasons.
func (x explainer) explain(in *instance, threaded bool) {
	e, uses := &x.explanations[in.id], x.usesOf(in)
	for _, req := range x.choices[in.id].requirements {
		switch {
		case req.kind == stepAside:
			e.add("its machine reboots", "the reboot of "+record.HostName(in.entry.Host))
		case req.kind == release && in.entry.Returning && slices.Contains(in.own, req):
		case req.kind == release && in.entry.StandsIn() && len(in.notes.reasons) > 0:
		case req.kind == enter:
			e.add("a user needs "+in.portName(req.port)+" for a while", in.name+"'s users")
		case req.kind == release && req.port >= len(in.uses):
			e.add(fmt.Sprintf("it hands over its claim %q", in.typ.Ports[req.port].Name), in.name+"'s claim")
		case req.kind == release:
			p := x.firstClosing(in.uses[req.port])
			e.follows = e.follows || len(e.reasons) == 0
			e.add(fmt.Sprintf("%s goes down for %s", p, x.cause(p)), x.cause(p))
		case req.kind == renewLater:
			p := x.firstClosing(in.uses[req.port])
			e.add(fmt.Sprintf("its group %s rolls for %s", in.uses[req.port].name(), x.cause(p)), x.cause(p))
		case req.kind == renew && !uses[req.port].leaving:
			u := &uses[req.port]
			what := map[portChange]string{
				maybeData:    "the data of its port %s may change",
				newData:      "the data of its port %s changes",
				newProviders: "the providers of its port %s change",
			}
			e.add(fmt.Sprintf(what[u.change], u.name()), in.name+"'s port "+u.name())
		}
	}
	switch {
	case len(e.reasons) > 0 || !threaded:
	case in.start != in.goal:
		e.add("it is not at its goal", in.name+"'s return to its goal")
	case len(x.of(in).steps) > 0:
		e.add("it has to step aside for others", in.name+"'s stepping aside")
	case len(in.entry.Undo) > 0:
		e.add("a failed action is still to be undone", in.name+"'s undo")
	case in.entry.Soaking:
		e.add("its soak is unfinished", in.name+"'s soak")
	case x.verifies(in):
		e.add("it is not known to be healthy", in.name+"'s check")
	default:
		e.add("its connections change, which needs no action now", in.name+"'s connections")
	}
}

func (x explainer) firstClosing(u *usePort) *providePort {
	at := slices.IndexFunc(u.relied, x.closes)
	if at < 0 {
		at = slices.IndexFunc(u.relied, func(p *providePort) bool { return !p.upAtStart() })
	}
	return u.relied[max(0, at)]
}

// cause names the change for which a port goes down. That is its instance's first reason that is not over by then.
func (x explainer) cause(p *providePort) string {
	w, reasons := x.of(p.provider), x.explanations[p.provider.id].reasons
	before := w.steps[:max(0, w.trace(p.port).released)]
	for _, r := range reasons {
		ends := func(step Step) bool { return r.until.metBy(step.Execution) }
		if r.until == nil || !slices.ContainsFunc(before, ends) {
			return r.cause
		}
	}
	if len(reasons) == 0 {
		return "a change of " + p.provider.name
	}
	return reasons[0].cause
}
