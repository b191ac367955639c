package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// explanation says why one instance changes.
type explanation struct {
	// reasons lists its own reasons first, and then what other instances ask of it.
	reasons []reconcile.Reason
	// follows is set when the first reason is that a provider goes down.
	follows bool
}

func (e *explanation) add(text, cause string) {
	e.reasons = append(e.reasons, reconcile.Reason{Text: text, Cause: cause})
}

func (e *explanation) texts() []string {
	var texts []string
	for _, r := range e.reasons {
		if r.Text != "" {
			texts = append(texts, r.Text)
		}
	}
	return texts
}

// explainer works out the explanations, which are indexed by Instance.ID.
type explainer struct {
	*choose.Ways
	explanations []explanation
}

// explainChanges returns an explanation for each instance, by id. Providers go first, because users quote them.
func explainChanges(a *reconcile.Assembly, w *choose.Ways, written *program) []explanation {
	x := explainer{Ways: w, explanations: make([]explanation, len(a.Instances))}
	for _, in := range a.Instances {
		x.explanations[in.ID].reasons = slices.Clip(in.Notes.Reasons)
	}
	for _, in := range a.ByRank {
		x.explain(in, written.threaded[in.ID])
	}
	return x.explanations
}

// explain adds what other instances ask of an instance to its own reasons.
func (x explainer) explain(in *reconcile.Instance, threaded bool) {
	e, uses := &x.explanations[in.ID], x.UsesOf(in)
	for _, req := range x.Choices[in.ID].Requirements {
		switch {
		case req.Kind == search.StepAside:
			e.add("its machine reboots", "the reboot of "+record.HostName(in.Entry.Host))
		case req.Kind == search.Release && in.Entry.Returning && slices.Contains(in.Own, req):
		case req.Kind == search.Release && in.Entry.StandsIn() && len(in.Notes.Reasons) > 0:
		case req.Kind == search.Enter:
			e.add("a user needs "+in.PortName(req.Port)+" for a while", in.Name+"'s users")
		case req.Kind == search.Release && req.Port >= len(in.Uses):
			e.add(fmt.Sprintf("it hands over its claim %q", in.Type.Ports[req.Port].Name), in.Name+"'s claim")
		case req.Kind == search.Release:
			p := x.firstClosing(in.Uses[req.Port])
			e.follows = e.follows || len(e.reasons) == 0
			e.add(fmt.Sprintf("%s goes down for %s", p, x.cause(p)), x.cause(p))
		case req.Kind == search.RenewLater && uses[req.Port].Roll.DropsDead && !slices.ContainsFunc(in.Uses[req.Port].Relied, x.Closes):
			e.add(fmt.Sprintf("its group %s has a dead member", in.Uses[req.Port].Name()), in.Name+"'s port "+in.Uses[req.Port].Name())
		case req.Kind == search.RenewLater:
			p := x.firstClosing(in.Uses[req.Port])
			e.add(fmt.Sprintf("its group %s rolls for %s", in.Uses[req.Port].Name(), x.cause(p)), x.cause(p))
		case req.Kind == search.Renew && !uses[req.Port].Leaving:
			u := &uses[req.Port]
			what := map[choose.PortChange]string{
				choose.MaybeData:    "the data of its port %s may change",
				choose.NewData:      "the data of its port %s changes",
				choose.NewProviders: "the providers of its port %s change",
			}
			if !slices.ContainsFunc(u.Members, offersData) {
				what[choose.MaybeData], what[choose.NewData] = "the address behind its port %s may change", "the address behind its port %s changes"
			}
			if in.Entry.Uses[u.Name()].Dirty && u.Change == choose.NewData {
				what[choose.NewData] = "an unfinished action has left its port %s in doubt"
			}
			e.add(fmt.Sprintf(what[u.Change], u.Name()), in.Name+"'s port "+u.Name())
		}
	}
	switch {
	case len(e.reasons) > 0 || !threaded:
	case in.Start != in.Goal:
		e.add("it is not at its goal", in.Name+"'s return to its goal")
	case len(x.Of(in).Steps) > 0:
		e.add("it has to step aside for others", in.Name+"'s stepping aside")
	case len(in.Entry.Undo) > 0:
		e.add("a failed action is still to be undone", in.Name+"'s undo")
	case in.Entry.Soaking:
		e.add("its soak is unfinished", in.Name+"'s soak")
	case in.Notes.Assumed && (x.Verifies(in) || in.Tidies(x.Of(in))):
		e.add("it is assumed", in.Name+"'s check")
	case in.AfterReboot && x.Verifies(in):
		e.add("its machine has rebooted", in.Name+"'s check")
	case x.RebootOf(in) != "" && x.Verifies(in):
		e.add("its machine reboots", in.Name+"'s check")
	case x.Verifies(in):
		e.add("it is not known to be healthy", in.Name+"'s check")
	case in.Tidies(x.Of(in)):
		e.add("the work on its files is unfinished", in.Name+"'s files")
	default:
		e.add("its connections change, which needs no action now", in.Name+"'s connections")
	}
}

func (x explainer) firstClosing(u *reconcile.UsePort) *reconcile.ProvidePort {
	return u.Relied[max(0, slices.IndexFunc(u.Relied, x.Closes))]
}

// cause names the change for which a port goes down. That is its instance's first reason that is not over by then.
func (x explainer) cause(p *reconcile.ProvidePort) string {
	w, reasons := x.Of(p.Provider), x.explanations[p.Provider.ID].reasons
	before := w.Steps[:max(0, w.Trace(p.Port).Released)]
	for _, r := range reasons {
		ends := func(step Step) bool { return r.Until.MetBy(step.Execution) }
		if r.Until == nil || !slices.ContainsFunc(before, ends) {
			return r.Cause
		}
	}
	if len(reasons) == 0 {
		return "a change of " + p.Provider.Name
	}
	return reasons[0].Cause
}

func offersData(p *reconcile.ProvidePort) bool {
	return p.Provider.Entry.StandsIn() || len(p.Provider.Type.Def.Provides[p.Ref().Port].Data) > 0
}
