package reconcile

import (
	"cmp"
	"fmt"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// An assumption vouches once. The entry of its instance remembers it, and after a teardown Record.Spent does.

func (r *reconciler) newAssumption(entry *record.Instance, want *concerto.Instance) bool {
	return want.Assume != nil && !want.Assume.Trigger.Unknown && record.AssumptionDigest(want.Assume) != entry.Assumed
}

// adopts reports whether an instance that the record lacks is to be assumed. If its assumption is spent, it is
// deployed.
func (r *reconciler) adopts(in *Instance, want *concerto.Instance) bool {
	spent := cmp.Or(r.Start.Spent[in.Name], r.Start.Spent[want.MovedFrom])
	if want.Assume == nil {
		delete(r.Start.Spent, in.Name)
		return false
	}
	if spent == "" || r.newAssumption(&record.Instance{Assumed: spent}, want) {
		return true
	}
	in.Entry.Assumed, in.Notes.Uncertain = spent, want.Assume.Trigger.Unknown
	r.warn("An assumption has been used before", fmt.Sprintf(
		"%s has been torn down since its `assume` was written, so it is deployed. If it does run, give the "+
			"assumption a new `trigger`.", in.Name))
	return false
}

// checkAssumptions refuses an assumption that has moved to another name, away from an instance that is torn down.
func (r *reconciler) checkAssumptions() {
	type likeness struct{ host, typ, assumption string }
	of := func(in *Instance) likeness { return likeness{in.Entry.Host, in.Type.Name, in.Entry.Assumed} }
	tornDown := map[likeness]string{}
	for _, in := range r.Instances {
		if in.Removed() && !in.Forgotten && in.Successor == nil && in.Entry.Assumed != "" {
			tornDown[of(in)], r.Start.Spent[in.Name] = in.Name, in.Entry.Assumed
		}
	}
	for _, in := range r.Instances {
		if old := tornDown[of(in)]; old != "" && in.Notes.Assumed && in.Entry.Born == r.Start.Applies {
			r.refuse("An assumption has been used before", fmt.Sprintf(
				"%s is new, and has the `assume` that %s took, which this plan tears down on the same host. "+
					"If it is the same instance, write `moved_from = %[2]q`. If not, give the assumption a new "+
					"`trigger`.",
				in.Name, old), "instances", in.Name, "assume")
		}
	}
}

// assume records an instance where the user says that it is, with all its values in effect.
func (r *reconciler) assume(in *Instance) {
	e := in.Entry
	e.Places, e.Assumed, e.Vouched = in.Want.Assume.Places, record.AssumptionDigest(in.Want.Assume), true
	e.Progress, e.Undo, e.Attempted, e.Drift, e.Params, e.Uses = nil, nil, nil, nil, nil, nil
	e.Unfreed, e.FailedUndos, e.Repairing, e.StillUp, e.Unreachable = nil, nil, false, false, false
	if e.Finding == record.FoundWorsened {
		e.Finding = record.FoundDegraded
	}
	in.Start, _ = in.Type.Resting(e.Places)
	in.Notes.Assumed = true
	r.dropUndeclared(in)
	r.takeValues(in, true)
	e.Settle()
	// The listed behaviors go on from the last one that leads here, if any does.
	e.Behaviors, in.Listed = in.Want.Behaviors, len(in.Want.Behaviors)
	state := in.Type.Start()
	for i := 0; i <= len(in.Want.Behaviors); i++ {
		if state == in.Start {
			e.Behaviors, in.Listed = in.Want.Behaviors[:i], i
		}
		if i < len(in.Want.Behaviors) {
			state = state.Run(in.Want.Behaviors[i]).To
		}
	}
	r.assumeFiles(in)
	if in.Start != in.Goal {
		r.explain(in, "it is assumed to be at "+phrase.Some(e.Places), in.Name+"'s behaviors")
	}
}
