package planner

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
func (r *reconciler) adopts(in *instance, want *concerto.Instance) bool {
	spent := cmp.Or(r.start.Spent[in.name], r.start.Spent[want.MovedFrom])
	if want.Assume == nil {
		delete(r.start.Spent, in.name)
		return false
	}
	if spent == "" || r.newAssumption(&record.Instance{Assumed: spent}, want) {
		return true
	}
	in.entry.Assumed, in.notes.uncertain = spent, want.Assume.Trigger.Unknown
	r.warn("An assumption has been used before", fmt.Sprintf(
		"%s has been torn down since its `assume` was written, so it is deployed. If it does run, give the "+
			"assumption a new `trigger`.", in.name))
	return false
}

// checkAssumptions refuses an assumption that has moved to another name, away from an instance that is torn down.
func (r *reconciler) checkAssumptions() {
	type likeness struct{ host, typ, assumption string }
	of := func(in *instance) likeness { return likeness{in.entry.Host, in.typ.Name, in.entry.Assumed} }
	tornDown := map[likeness]string{}
	for _, in := range r.instances {
		if in.removed() && !in.forgotten && in.successor == nil && in.entry.Assumed != "" {
			tornDown[of(in)], r.start.Spent[in.name] = in.name, in.entry.Assumed
		}
	}
	for _, in := range r.instances {
		if old := tornDown[of(in)]; old != "" && in.notes.assumed && in.entry.Born == r.start.Applies {
			r.refuse("An assumption has been used before", fmt.Sprintf(
				"%s is new, and has the `assume` that %s took, which this plan tears down on the same host. "+
					"If it is the same instance, write `moved_from = %[2]q`. If not, give the assumption a new "+
					"`trigger`.",
				in.name, old), "instances", in.name, "assume")
		}
	}
}

// assume records an instance where the user says that it is, with all its values in effect.
func (r *reconciler) assume(in *instance) {
	e := in.entry
	e.Places, e.Assumed, e.Vouched = in.want.Assume.Places, record.AssumptionDigest(in.want.Assume), true
	e.Progress, e.Undo, e.Attempted, e.Drift, e.Params, e.Uses = nil, nil, nil, nil, nil, nil
	e.Unfreed, e.FailedUndos, e.Repairing, e.StillUp, e.Unreachable = nil, nil, false, false, false
	in.start, _ = in.typ.Resting(e.Places)
	in.notes.assumed = true
	r.dropUndeclared(in)
	r.takeValues(in, true)
	e.Settle()
	// The listed behaviors go on from the last one that leads here, if any does.
	e.Behaviors, in.listed = in.want.Behaviors, len(in.want.Behaviors)
	state := in.typ.Start()
	for i := 0; i <= len(in.want.Behaviors); i++ {
		if state == in.start {
			e.Behaviors, in.listed = in.want.Behaviors[:i], i
		}
		if i < len(in.want.Behaviors) {
			state = state.Run(in.want.Behaviors[i]).To
		}
	}
	if in.start != in.goal {
		r.explain(in, "it is assumed to be at "+phrase.Some(e.Places), in.name+"'s behaviors")
	}
}
