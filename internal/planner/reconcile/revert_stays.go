package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Stay says why an instance is not reverted. The words suit a plan as well as an error.
type Stay struct {
	Why string
	// Cause is the instance that runs what is not taken back, if that is why.
	Cause string
}

// Stays holds them by instance.
type Stays map[string]Stay

// note keeps the first reason that is found.
func (stays Stays) note(name, cause, why string, arguments ...any) {
	if _, known := stays[name]; !known {
		stays[name] = Stay{Why: fmt.Sprintf(why, arguments...), Cause: cause}
	}
}

// heldByFinals finds the instances that have run what is not taken back, their providers, and the users of what was destroyed.
func heldByFinals(r *record.Record) Stays {
	held := Stays{}
	var pinned []string
	for name, e := range r.Services() {
		if e.Final == "" {
			continue
		}
		if r.TypeOf(e).Def.Transitions[e.Final].Destructive {
			held.note(name, name, "its transition %s is destructive", e.Final)
		} else {
			held.note(name, name, "its transition %s has `revert = false`", e.Final)
		}
		// One that goes away has no more need of its providers.
		if e.Fate != record.Removed {
			pinned = append(pinned, name)
		}
	}
	// The provider of a provider could not go back without taking that one down.
	for i := 0; i < len(pinned); i++ {
		cause := held[pinned[i]].Cause
		for _, provider := range providersOf(r.Instances[pinned[i]]) {
			if _, known := held[provider]; !known && r.Instances[provider] != nil {
				held.note(provider, cause, "%s relies on it, and stays", cause)
				pinned = append(pinned, provider)
			}
		}
	}
	for name, e := range r.Services() {
		for _, provider := range providersOf(e) {
			if p := r.Instances[provider]; p != nil && p.Destroyed && p.Fate != record.Removed {
				held.note(name, provider, "its provider %s runs a destructive transition", provider)
			}
		}
		for _, port := range slices.Sorted(maps.Keys(e.Uses)) {
			previous, differs := e.PreviousConnections[port]
			if !differs {
				previous = connectionOf(e.Uses[port])
			}
			if lost := lostProviders(r, previous); !e.IsNew() && len(lost) > 0 && !previous.Group {
				held.note(name, lost[0], "its previous provider %s is torn down", lost[0])
			}
		}
	}
	return held
}

// providersOf lists the instances that an entry is connected to, or has read.
func providersOf(e *record.Instance) (names []string) {
	for _, use := range e.Uses {
		for _, ref := range use.Members {
			names = append(names, ref.Instance)
		}
		for _, read := range use.Read {
			names = append(names, read.Instance)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// lostProviders lists the members of a previous connection that the change has torn down. In a list, a successor takes the place.
func lostProviders(r *record.Record, previous concerto.Connection) (names []string) {
	for _, ref := range previous.Members {
		p := r.Instances[ref.Instance]
		if p == nil || p.Fate == record.Removed && p.Destroyed || p.Fate == record.Replaced && !previous.Group {
			names = append(names, ref.Instance)
		}
	}
	return names
}

// whyStays says what keeps an instance from its previous configuration, whatever the others do, or returns "".
func (st *settler) whyStays(e *record.Instance) string {
	conditions := st.Start.Conditions(e)
	switch {
	case e.Fate == record.Added:
		return "it is new"
	case e.Fate == record.Replaced:
		return "it takes the place of an instance that is torn down"
	case e.Fate == record.Assumed:
		return "`assume` leaves it no previous configuration"
	case e.Fate == record.Removed && e.Group != "":
		return "it leaves its group"
	case e.Fate == record.Follows:
		return "it follows a provider that does not revert"
	case conditions.Any(record.Lost | record.Draining | record.Drained):
		return "its host is drained or lost"
	case e.Touched && conditions.Any(record.ActionRunning):
		return "the result of its action is not known"
	case e.Touched && st.Silent[e.Host]:
		return "its host does not answer"
	}
	for _, param := range slices.Sorted(maps.Keys(e.Previous)) {
		if heir := st.heirOf(e, e.Previous[param].Value); heir != "" {
			return fmt.Sprintf("%s has taken over the previous path of its parameter %s", heir, param)
		}
		if st.lacks(e.Previous[param].Value) {
			return "the provider block has no value for the previous secret of its parameter " + param
		}
	}
	return ""
}

// heirOf names an instance that stays, and has another file at the path which a previous value is to go back to.
func (st *settler) heirOf(e *record.Instance, previous record.Value) string {
	path := previous.Site.Path
	if _, held := e.ValueAt(path); path == "" || held {
		return ""
	}
	for name, other := range st.Start.Services() {
		v, holds := other.ValueAt(path)
		if holds && other.Host == e.Host && v != previous && (other.IsNew() || other.Final != "" || !st.Start.InRevert(other)) {
			return name
		}
	}
	return ""
}

// lacks reports whether a value needs a secret that is missing or empty.
func (st *settler) lacks(v record.Value) bool {
	return st.LacksSecret != nil && !v.Unknown && slices.ContainsFunc(st.Start.SecretKeys(v), st.LacksSecret)
}

// goneSecret names a parameter, or a use port, whose secret has changed under its key since an instance was given it.
func (st *settler) goneSecret(e *record.Instance) string {
	names := slices.Concat(e.RotatedParams(), slices.Collect(maps.Keys(st.Start.RotatedData(e))))
	for param := range e.Previous {
		if e.SecretIsGone(param) {
			names = append(names, param)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// wouldLackSecret reports whether a script of an instance that moves could be given a secret that is missing or empty.
func (st *settler) wouldLackSecret(in *Instance) bool {
	lacks := func(p record.Param) bool { return st.lacks(p.Value) || st.lacks(p.Wanted()) }
	if slices.ContainsFunc(slices.Collect(maps.Values(in.Entry.Params)), lacks) {
		return true
	}
	for b := range in.Entry.Bindings() {
		if slices.ContainsFunc(slices.Collect(maps.Values(b.Data)), st.lacks) {
			return true
		}
	}
	for _, u := range in.Uses {
		for _, p := range u.Members {
			offered := func(name string) bool { return lacks(p.Provider.Entry.Params[name]) }
			if slices.ContainsFunc(p.Provider.Type.Def.Provides[p.Ref().Port].Data, offered) {
				return true
			}
		}
	}
	return false
}
