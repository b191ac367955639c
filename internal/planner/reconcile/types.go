package reconcile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
)

// kinship says what it means that an instance's type has another name than its record has.
type kinship uint8

const (
	// sameType is a type that was renamed, or copied. The instance stays.
	sameType kinship = iota
	// otherType replaces the instance.
	otherType
	// otherTypeAtWorst is sameType or otherType, depending on a script that is not known yet.
	otherTypeAtWorst
	// unclear could be either, and is refused.
	unclear
)

// kinshipOf judges each pair of types once.
func (r *reconciler) kinshipOf(old, now *concerto.Type) kinship {
	if old.Name == now.Name {
		return sameType
	}
	key := [2]*concerto.Type{old, now}
	if _, known := r.kinships[key]; !known {
		r.kinships[key] = r.judgeKinship(old, now)
	}
	return r.kinships[key]
}

// judgeKinship lets a renaming come with any edit that would run nothing by itself.
func (r *reconciler) judgeKinship(old, now *concerto.Type) kinship {
	declared := r.Target.Types[old.Name]
	inUse := false
	for _, in := range r.Prior.Instances {
		inUse = inUse || r.Prior.TypeOf(in).Name == now.Name
	}
	switch {
	case declared == nil && !inUse:
		return r.judgeRenaming(old, now)
	case now.Def.ActionsUnknown:
		return otherTypeAtWorst
	case sameWork(old.Def, now.Def), declared != nil && sameWork(declared.Def, now.Def):
		return sameType
	}
	// Both names stand for a type of their own, so the user has chosen between two.
	return otherType
}

// judgeRenaming is for a name that has gone, and another that is new. Only their scripts tell whether they are one
// type.
func (r *reconciler) judgeRenaming(old, now *concerto.Type) kinship {
	var kept, edited []string
	common := 0
	for _, tr := range old.Transitions {
		twin, there := now.Def.Transitions[tr.Name]
		switch {
		case !there:
			continue
		case twin.Run != tr.Run && !now.Def.ActionsUnknown:
			edited = append(edited, tr.Name)
		case tr.Run != "":
			kept = append(kept, tr.Name)
		}
		common++
	}
	sameTransitions := common == len(old.Transitions) && common == len(now.Transitions)
	switch {
	case old.Def.Initial != now.Def.Initial, len(kept) == 0 && !sameTransitions:
		return otherType
	case len(kept) < len(edited):
		return unclear
	case len(edited) > 0:
		r.warn("A type is taken as renamed", fmt.Sprintf(
			"Type %s has gone, and %s has most of its scripts, so their instances stay as they are. "+
				"These scripts differ: %s. "+
				"To tear the instances down and deploy them anew, keep %[1]s in `types` for this apply.",
			old.Name, now.Name, phrase.Some(edited)))
	}
	return sameType
}

// sameWork reports whether two definitions differ at most in checks, and in settings such as estimates and timeouts.
func sameWork(a, b concerto.Definition) bool {
	sameAction := func(x, y concerto.TransitionDef) bool {
		return x.From == y.From && slices.Equal(x.To, y.To) && x.Behavior == y.Behavior && x.Run == y.Run
	}
	return a.Initial == b.Initial && maps.EqualFunc(a.Transitions, b.Transitions, sameAction) &&
		reflect.DeepEqual(a.Provides, b.Provides) && reflect.DeepEqual(a.Uses, b.Uses) &&
		reflect.DeepEqual(a.Params, b.Params)
}

func (r *reconciler) refuseUnclearType(name string, old, now *concerto.Type) {
	r.refuse("A type may be renamed or replaced", fmt.Sprintf(
		"%s was of type %s, which has gone, and is now of type %s, "+
			"which has a like life cycle and mostly other scripts. "+
			"To keep the instance, rename the type and edit its scripts in separate applies. "+
			"To tear it down and deploy it anew, keep %[2]s in `types` for this apply.", name, old.Name, now.Name),
		"instances", name, "type")
}

// shelveOutputs puts away the outputs that a type no longer declares, and brings back those that it declares again.
// An output may be the only copy of a password.
func (r *reconciler) shelveOutputs(in *Instance, before *concerto.Type) {
	e := in.Entry
	all, shelved := map[string]string{}, []string{}
	maps.Copy(all, e.Shelved)
	maps.Copy(all, e.Outputs)
	if len(all) == 0 {
		return
	}
	for name := range e.Outputs {
		if !in.Type.HasOutput(name) {
			shelved = append(shelved, name)
			if slices.Contains(before.Def.SensitiveOutputs, name) {
				e.Remember(r.Start.Keep(concerto.Value{Text: e.Outputs[name]}))
			}
		}
	}
	e.Outputs, e.Shelved = maps.Clone(all), all
	maps.DeleteFunc(e.Outputs, func(name, _ string) bool { return !in.Type.HasOutput(name) })
	maps.DeleteFunc(e.Shelved, func(name, _ string) bool { return in.Type.HasOutput(name) })
	slices.Sort(shelved)
	if len(shelved) > 0 {
		r.warn("A stored output is no longer declared", fmt.Sprintf(
			"Type %s no longer has these outputs of %s: %s. "+
				"Scripts and results lose them, but the record keeps their values, "+
				"which return with the name. An output under a new name is not set until its transition runs again.",
			in.Type.Name, in.Name, phrase.Some(shelved)))
	}
}
