package reconcile

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// KeepPast notes in each entry how the configuration before the change differs from the target. After an apply that was
// cut off, that is still the configuration before the first. follows reports whether an instance takes up news from a provider.
func (a *Assembly) KeepPast(follows func(u *UsePort, p *ProvidePort) bool) {
	prior := a.Prior
	if len(a.renamedFrom) > 0 {
		newNames := map[string]string{}
		for name, old := range a.renamedFrom {
			newNames[old] = name
		}
		prior = prior.Clone()
		prior.Rename(newNames)
	}
	leavers := map[string]*record.Instance{}
	for _, in := range a.Instances {
		e, before := in.Entry, prior.Instances[in.Name]
		switch {
		case e.Kind != record.KindService:
		case in.Added && in.Predecessor != nil:
			e.Past = record.Past{Fate: record.Replaced}
		case in.Added:
			e.Past = record.Past{Fate: record.Added}
		case in.Notes.Assumed || before == nil:
			e.Past = record.Past{Fate: record.Assumed}
		case before.IsNew() || before.FirstDeployment:
			e.Past = record.Past{Fate: cmp.Or(before.Fate, record.Added), Touched: before.Touched, Final: before.Final, Destroyed: before.Destroyed}
		default:
			a.compareWithPast(in, before)
			if !e.Changes() && a.followsOutsider(in, follows) {
				e.Fate = record.Follows
			}
			leavers[in.Name] = e
		}
	}
	a.Start.RevertsAll = false
	a.Start.NoteLeavers(leavers)
}

func (a *Assembly) compareWithPast(in *Instance, before *record.Instance) {
	e, t := in.Entry, a.Prior.PreviousTypeOf(before)
	e.Past = record.Past{Touched: before.Touched, Final: before.Final, Destroyed: before.Destroyed}
	if key := cmp.Or(before.PreviousType, before.Type); key != e.Type {
		e.PreviousType, e.Edited = key, before.Edited
	}
	for name := range t.Def.Params {
		previous, differed := before.Previous[name]
		if p, known := before.Params[name]; !differed && known {
			previous = record.Param{Value: p.Value, Path: p.Path, Newest: p.Newest}
		} else if !differed {
			continue
		}
		if now, kept := e.Params[name]; !kept || now.Value != previous.Value || now.Wanted() != previous.Value {
			put(&e.Previous, name, previous)
		}
	}
	for port := range t.Def.Uses {
		previous, differed := before.PreviousConnections[port]
		if !differed {
			previous = connectionOf(before.Uses[port])
		}
		if in.Removed() || !slices.Equal(previous.Members, in.Want.Connections[port].Members) {
			put(&e.PreviousConnections, port, previous)
		}
	}
	behaviors := behaviorsBefore(before)
	if in.Removed() {
		e.Fate, e.PreviousBehaviors = record.Removed, &behaviors
		return
	}
	if !slices.Equal(behaviors, in.Want.Behaviors) {
		goal := record.Goal(t, behaviors)
		e.PreviousBehaviors, e.OtherGoal = &behaviors, goal == nil || !slices.Equal(goal.Places(), in.Goal.Places())
	}
	digests := map[string]string{}
	for behavior := range in.Want.Triggers {
		digests[behavior] = ""
	}
	maps.Copy(digests, before.Triggers)
	maps.Copy(digests, before.PreviousTriggers)
	for behavior, previous := range digests {
		if value, kept := in.Want.Triggers[behavior]; !kept || triggerDigest(value) != previous || e.Triggers[behavior] != previous {
			put(&e.PreviousTriggers, behavior, previous)
		}
	}
}

func behaviorsBefore(e *record.Instance) []string {
	begun := e.Behaviors
	switch {
	case e.PreviousBehaviors != nil:
		begun = *e.PreviousBehaviors
	case e.Progress != nil && e.Progress.Listed && len(begun) > 0:
		begun = begun[:len(begun)-1]
	}
	// An empty list has to outlast JSON, which would read null as no list.
	return append([]string{}, begun...)
}

// connectionOf is what a port was configured with. One that a failed apply has left between two providers has the one that it read.
func connectionOf(use record.Use) concerto.Connection {
	c := concerto.Connection{Members: use.Members, Group: use.Group, MaxUnavailable: use.MaxUnavailable}
	if !use.Group && len(use.Members) > 1 && len(use.Read) == 1 {
		c.Members = []concerto.PortRef{use.Read[0].PortRef}
	}
	c.Members = slices.SortedFunc(slices.Values(c.Members), concerto.PortRef.Compare)
	return c
}

// followsOutsider reports whether an instance that reverts takes up news from a provider that does not revert with it.
func (a *Assembly) followsOutsider(in *Instance, follows func(u *UsePort, p *ProvidePort) bool) bool {
	if !a.Target.Reverts && !a.Target.Groups[in.Entry.Group].Reverts {
		return false
	}
	for _, u := range in.Uses {
		for _, p := range u.Members {
			e := p.Provider.Entry
			if (e.StandsIn() || !a.Target.Reverts && !a.Target.Groups[e.Group].Reverts) && follows(u, p) {
				return true
			}
		}
	}
	return false
}

// put keeps empty maps nil.
func put[V record.Param | concerto.Connection | string | Stay](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
