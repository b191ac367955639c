package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

func triggerDigest(v concerto.Value) string {
	if v.Unknown {
		return "unknown"
	}
	return record.Digest(v.Text)
}

// TriggersDigest changes when any of an instance's triggers or operations does.
func TriggersDigest(want *concerto.Instance) string {
	if len(want.Triggers)+len(want.Operations) == 0 {
		return ""
	}
	digests := map[string]string{}
	for _, behavior := range want.Operations {
		digests[record.Requested+" "+behavior] = ""
	}
	for behavior, value := range want.Triggers {
		digests[behavior] = triggerDigest(value)
	}
	return record.Digest(fmt.Sprint(digests))
}

// takeValues puts the configured parameters and triggers into an instance's entry. If first is set, the instance has
// no earlier values, so nothing is left to apply.
func (r *reconciler) takeValues(in *Instance, first bool) {
	e := in.Entry
	if e.Params == nil && len(in.Want.Params) > 0 {
		e.Params = make(map[string]record.Param, len(in.Want.Params))
	}
	for name, configured := range in.Want.Params {
		param, known := e.Params[name]
		value := r.Start.KeepFor(param, configured)
		needsAction := len(in.Type.Def.Params[name].AppliedBy) > 0
		switch {
		case first || !needsAction:
			param = record.Param{Value: value, Fresh: needsAction}
		case !known:
			param = record.Param{Value: value, Dirty: true}
			in.Notes.NewParams = append(in.Notes.NewParams, name)
		case value.Label != "" && value.Label == param.Value.Label && value.Site == param.Value.Site && !param.Fresh && !param.Dirty:
			// The host has an upload of this version.
			param.Next = nil
		case value == param.Value:
			param.Next = nil
		case param.Fresh:
			param.Value, param.Dirty = value, true
		default:
			param.Next = &value
		}
		param.Path = configured.Path
		e.Params[name] = param
		if configured.Unknown && (!first && needsAction || e.Born < r.Start.Applies && shared(in.Type, name)) {
			in.Notes.Uncertain = true
		}
	}
	if !first {
		return
	}
	e.Triggers, e.Seals = nil, nil
	for behavior, value := range in.Want.Triggers {
		if e.Triggers == nil {
			e.Triggers = map[string]string{}
		}
		e.Triggers[behavior] = triggerDigest(value)
	}
}

// shared reports whether a parameter can affect other instances.
func shared(t *concerto.Type, param string) bool {
	for _, port := range t.Def.Provides {
		if slices.Contains(port.Data, param) {
			return true
		}
	}
	for claim := range t.Def.Claims {
		if strings.Contains(claim, "{"+param+"}") {
			return true
		}
	}
	return false
}

// findOwnRequirements demands a run for each changed trigger, and a transition for each changed parameter.
func (r *reconciler) findOwnRequirements(in *Instance) {
	e := in.Entry
	for _, behavior := range slices.Sorted(maps.Keys(in.Want.Triggers)) {
		value := in.Want.Triggers[behavior]
		in.Notes.Uncertain = in.Notes.Uncertain || value.Unknown
		digest := triggerDigest(value)
		resumed := in.Resume != nil && in.Resume.Behavior == behavior && in.Resume.Trigger == digest
		if digest == e.Triggers[behavior] || resumed {
			continue
		}
		req := search.Requirement{Kind: search.RunTrigger, Name: behavior}
		in.Own = append(in.Own, req)
		in.Notes.Reasons = append(in.Notes.Reasons, Reason{
			Text: "its trigger " + behavior + " changes", Cause: in.Name + "'s trigger " + behavior, Until: &req,
		})
	}
	r.findOperations(in)
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		if !e.Params[name].Pending() {
			continue
		}
		if in.stoppedFor(name) {
			in.Notes.Waiting = append(in.Notes.Waiting, name)
			continue
		}
		// A parameter that the type has just gained is not worth losing data for.
		optional := slices.Contains(in.Notes.NewParams, name)
		in.Own = append(in.Own, search.Requirement{Kind: search.ApplyParam, Name: name, Optional: optional})
		if e.Params[name].Next != nil || len(in.Notes.Reasons) == 0 {
			changed = append(changed, name)
		}
	}
	if names := phrase.Some(changed); len(changed) == 1 {
		r.explain(in, "its parameter "+names+" changes", in.Name+"'s parameter "+names)
	} else if len(changed) > 1 {
		r.explain(in, "its parameters "+names+" change", in.Name+"'s parameters "+names)
	}
}

// nameClaims works out the name under which an instance holds each claim now, and the name that it takes next.
func (r *reconciler) nameClaims(in *Instance) {
	if len(in.Type.Def.Claims) == 0 {
		return
	}
	in.Claims = map[string]concerto.ClaimNames{}
	for claim := range in.Type.Def.Claims {
		in.Claims[claim] = concerto.ClaimNames{
			Held: r.claimName(in, claim, func(_ string, param record.Param) record.Value { return param.Value }),
			Next: r.claimName(in, claim, func(name string, param record.Param) record.Value {
				if in.Removed() || in.Drained || slices.Contains(in.Notes.Waiting, name) {
					return param.Value
				}
				return param.Wanted()
			}),
		}
	}
}

// UnknownMark is in the name of a claim exactly if one of its parameters is unknown.
const UnknownMark = "\x00"

// claimName fills a claim's parameters in. An unknown value gives a name that nobody else has.
func (r *reconciler) claimName(in *Instance, claim string, value func(string, record.Param) record.Value) string {
	var pairs []string
	for name, param := range in.Entry.Params {
		if !strings.Contains(claim, "{"+name+"}") {
			continue
		}
		v := value(name, param)
		if v.Unknown {
			return claim + UnknownMark + in.Node
		}
		pairs = append(pairs, "{"+name+"}", r.Start.Text(v))
	}
	return strings.NewReplacer(pairs...).Replace(claim)
}
