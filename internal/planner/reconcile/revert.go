package reconcile

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// reverter builds the assembly of a revert: the touched instances go to their previous configuration, and their users follow.
type reverter struct {
	*settler
	left  map[string]bool
	stays Stays
	// remarks holds why an instance that moves will not be back altogether.
	remarks Stays
}

// ForRevert builds the assembly of the revert that Now has begun, without the instances that are left. It is nil if none
// moves. It adds to left those that cannot move, and to stays why an instance will not be back.
func (s Setback) ForRevert(left map[string]bool, stays Stays) *Assembly {
	maps.Copy(stays, heldByFinals(s.Now))
	for {
		rv := &reverter{settler: s.newSettler(left), left: left, stays: stays, remarks: Stays{}}
		a := rv.moveWithUsers(rv.choose(), func(user *Instance) bool { return user.Start == user.Goal || !user.Entry.StandsIn() })
		if !rv.leaveStuck() {
			maps.Copy(stays, rv.remarks)
			return a
		}
	}
}

// choose lists the instances that move for a reason of their own, and makes candidates of those that could follow them.
func (rv *reverter) choose() (chosen []*Instance) {
	for _, name := range rv.names {
		e := rv.Start.Instances[name]
		if !rv.Start.InRevert(e) {
			continue
		}
		if why := rv.whyStays(e); why != "" {
			rv.stays.note(name, "", "%s", why)
		}
		if in := rv.goingBack(name, e); in != nil {
			rv.candidates[name], rv.Start.Instances[name], rv.goesBack[name], chosen = in, in.Entry, true, append(chosen, in)
		} else if in := rv.candidates[name]; in != nil && e.Restored && !e.Touched && offersOtherData(in) {
			chosen = append(chosen, in)
		}
	}
	for _, name := range rv.names {
		if !rv.goesBack[name] && !rv.left[name] {
			rv.prepareFollower(name)
		}
	}
	return append(chosen, rv.makeWay(chosen)...)
}

// offersOtherData reports whether a value in a port's data has gone back without an action.
func offersOtherData(in *Instance) bool {
	for param := range in.Entry.Previous {
		if len(in.Type.Def.Params[param].AppliedBy) == 0 && shared(in.Type, param) {
			return true
		}
	}
	return false
}

// goingBack describes a touched instance on its way to its previous configuration. It returns nil if that stays, or is there.
func (rv *reverter) goingBack(name string, e *record.Instance) *Instance {
	if _, stays := rv.stays[name]; stays || !e.Touched || rv.left[name] {
		return nil
	}
	up := rv.Start.AtGoal(e) && !rv.Sick[name]
	if secret := rv.goneSecret(e); secret != "" && (e.Differs() || !up) {
		const why = "the previous value of the secret in %s is gone"
		if up {
			rv.stays.note(name, "", why, secret)
			return nil
		}
		// It is down, so it has nothing to lose.
		rv.remarks.note(name, "", why, secret)
	}
	if !e.Differs() && (e.HasServedTrigger() || e.PreviousBehaviors != nil && !slices.Equal(e.Behaviors, *e.PreviousBehaviors) && up) {
		rv.remarks.note(name, "", "a trigger or a listed behavior is all its change, and is not taken back")
	}
	if up && !e.Differs() {
		return nil
	}
	behaviors := e.PreviousBehaviors
	if !e.Differs() {
		behaviors = nil
	}
	in := rv.recovering(name, rv.Start.PreviousTypeOf(e), behaviors)
	if in == nil {
		rv.stays.note(name, "", "it could go on from where it is only with a destructive undo, or with its edited type")
		return nil
	}
	in.Entry.Soaking = false
	rv.restore(in)
	rv.findListed(in)
	rv.findFileRequirements(in)
	rv.demandPending(in)
	if !rv.hasWay(in, in.Own) {
		rv.stays.note(name, "", "it has no way back without a destructive, manual or rebooting transition")
		return nil
	}
	rv.demandPreviousScripts(in)
	for _, port := range slices.Sorted(maps.Keys(e.PreviousConnections)) {
		if lost := lostProviders(rv.Start, e.PreviousConnections[port]); len(lost) > 0 {
			rv.remarks.note(name, lost[0], "its previous provider %s is torn down", lost[0])
		}
	}
	return in
}

// demandPreviousScripts has the transitions whose edited script is in effect run again.
func (rv *reverter) demandPreviousScripts(in *Instance) {
	if in.Entry.OtherGoal || !in.Goal.InService(in.Want.Behaviors) {
		// The way to the goal undoes what they did, or the next start does.
		in.Entry.Edited = nil
	}
	for _, name := range in.Entry.Edited {
		index, _ := in.Type.TransitionIndex(name)
		fires := func(demands []search.Requirement) bool {
			w := rv.harmlessWay(in, demands)
			return w != nil && slices.ContainsFunc(w.Steps, func(s search.Step) bool { return slices.Contains(s.Fired, index) })
		}
		demands := append(slices.Clip(in.Own), search.Requirement{Kind: search.RunTrigger, Name: in.Type.Transitions[index].Behavior})
		switch {
		case fires(in.Own):
		case fires(demands):
			in.Own = demands
		default:
			rv.remarks.note(in.Name, "", "it has no harmless way to run the previous script of %s", name)
		}
	}
}

// prepareFollower decides how an instance that does not go back would follow a provider that does.
func (rv *reverter) prepareFollower(name string) {
	e, in := rv.Start.Instances[name], rv.candidates[name]
	switch {
	case in == nil && e.IsNew():
		// It has not come up, and must not hold its providers for that.
		in = rv.standingAside(name)
	case in == nil && e.Touched && !e.Changes():
		in = rv.returning(name)
	case in != nil && in.Start == in.Goal && rv.couldNotReturn(e):
		for port := range in.Type.Def.Uses {
			index, _ := in.Type.PortIndex(concerto.Use, port)
			in.Own = append(in.Own, search.Requirement{Kind: search.NeverRelease, Port: index})
		}
		slices.SortFunc(in.Own, func(a, b search.Requirement) int { return a.Port - b.Port })
	}
	if in != nil {
		rv.candidates[name] = in
	}
}

// couldNotReturn reports whether an instance would come back from a stop without a secret that it had before the change.
func (rv *reverter) couldNotReturn(e *record.Instance) bool {
	lacks := func(p record.Param) bool { return rv.lacks(p.Value) }
	return rv.goneSecret(e) != "" || rv.Start.InRevert(e) && slices.ContainsFunc(slices.Collect(maps.Values(e.Previous)), lacks)
}

// standingAside describes a new instance that leaves service and stays out of it. It returns nil if that is not allowed.
func (rv *reverter) standingAside(name string) *Instance {
	e := rv.Start.Instances[name]
	if !rv.Start.InRevert(e) || e.Final != "" || e.Fate == record.Assumed || rv.left[name] {
		return nil
	}
	in := rv.recovering(name, rv.Start.TypeOf(e), nil)
	if in != nil {
		rv.aimAside(in, in.Start)
		in.Entry.Repairing = in.Entry.Repairing && in.Goal.Checked()
		rv.nameClaims(in)
	}
	return in
}

// makeWay lists the new instances that stand aside: those with a claim that one of the chosen needs, and their new users.
func (rv *reverter) makeWay(chosen []*Instance) (aside []*Instance) {
	seen := map[string]bool{}
	take := func(name string) {
		if seen[name] || !rv.Start.Instances[name].IsNew() {
			return
		}
		seen[name] = true
		if in := rv.standingAside(name); in != nil {
			rv.candidates[name], aside = in, append(aside, in)
		}
	}
	for _, in := range chosen {
		for key := range in.ClaimsAt(in.Goal, NextName) {
			for _, holder := range rv.taken[key] {
				take(holder)
			}
		}
	}
	users := rv.usersByProvider()
	for i := 0; i < len(aside); i++ {
		for _, user := range users[aside[i].Name] {
			take(user)
		}
	}
	return aside
}

// leaveStuck finds the instances that cannot move as the others stand, and reports whether there are any.
func (rv *reverter) leaveStuck() (found bool) {
	for _, in := range rv.Instances {
		switch {
		case in.Fixed:
			continue
		case rv.wouldLackSecret(in):
			rv.left[in.Name] = true
			rv.stays.note(in.Name, "", "the provider block has no value for a secret that its scripts get")
		case rv.moves[in.Name].stranded != "":
			rv.stays.note(in.Name, "", "the previous providers of its port %s are not up", rv.moves[in.Name].stranded)
		case rv.hasWay(in, in.Own):
			continue
		case rv.goesBack[in.Name]:
			rv.stays.note(in.Name, "", "its way back needs a provider that is down, a claim that is taken, or the leave of a user that stays")
		default:
			rv.left[in.Name] = true
		}
		found = true
	}
	return found
}

// leaveToRevert keeps settling away from the instances that a revert is about to change, and from the users that have stepped
// aside for them. Those would come up with the new configuration, only to go down again.
func (st *settler) leaveToRevert() {
	held, users := heldByFinals(st.Start), st.usersByProvider()
	var todo []string
	for name, e := range st.Start.Services() {
		if _, isHeld := held[name]; st.Start.InRevert(e) && e.Touched && e.Differs() && !isHeld && st.whyStays(e) == "" {
			delete(st.candidates, name)
			todo = append(todo, name)
		}
	}
	for ; len(todo) > 0; todo = todo[1:] {
		for _, user := range users[todo[0]] {
			if in := st.candidates[user]; in != nil && in.Start != in.Goal {
				delete(st.candidates, user)
				todo = append(todo, user)
			}
		}
	}
}
