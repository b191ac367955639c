package reconcile

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// BeginRevert notes in Now what is to be reverted: the assembly, or the groups whose roll is unfinished. Those of their instances
// on which nothing has run have their previous configuration back at once, so that no check or restart meets an edited script.
func (s Setback) BeginRevert() { s.beginRevert(false) }

// BeginLateRevert is BeginRevert for a failure that comes while every roll is at its very end.
func (s Setback) BeginLateRevert() { s.beginRevert(true) }

func (s Setback) beginRevert(everyGroup bool) {
	r := s.Now
	st := &settler{reconciler: &reconciler{Assembly: &Assembly{Start: r}}, Setback: s}
	byGroup := map[string][]string{}
	var all []string
	for name, e := range r.Services() {
		all, byGroup[e.Group] = append(all, name), append(byGroup[e.Group], name)
	}
	left := map[string]bool{}
	for name, group := range r.Leavers {
		left[group] = left[group] || r.Instances[name] == nil || r.Instances[name].Fate == record.Replaced
	}
	r.RevertsAll = s.Target.Reverts && (r.RevertsAll || st.hasBegunChange(all, slices.Contains(slices.Collect(maps.Values(left)), true)))
	for name, g := range r.Groups {
		members := byGroup[name]
		if s.Target.Groups[name].Reverts && st.hasBegunChange(members, left[name]) && (everyGroup || slices.ContainsFunc(members, st.owesChange)) {
			g.Reverting = true
			r.Groups[name] = g
		}
	}
	held := heldByFinals(r)
	for name, e := range r.Services() {
		if _, isHeld := held[name]; !r.InRevert(e) || e.Touched || !e.Differs() || isHeld || st.whyStays(e) != "" {
			continue
		}
		if _, err := e.State(r.PreviousTypeOf(e)); err == nil {
			st.restore(&Instance{Name: name, Entry: e, Type: r.PreviousTypeOf(e)})
		}
	}
}

// hasBegunChange reports whether some instances that were there before have a change, and something has run on them.
// One that has left counts for all three.
func (st *settler) hasBegunChange(names []string, someHaveLeft bool) bool {
	old, changes, touched := false, false, false
	for _, name := range names {
		e := st.Start.Instances[name]
		old, changes, touched = old || !e.IsNew(), changes || e.Changes(), touched || e.Touched
	}
	return someHaveLeft || old && changes && touched
}

// owesChange reports whether a member has yet to begin its turn, or to end it well.
func (st *settler) owesChange(name string) bool {
	r, e := st.Start, st.Start.Instances[name]
	if _, wanted := st.Target.Instances[name]; !wanted || e.Fate == record.Removed {
		return true
	}
	if e.Touched && (e.Soaking || e.Finding == record.FoundWorsened || !r.AtGoal(e)) {
		return true
	}
	if !e.Touched && (e.OtherGoal || len(e.PreviousConnections) > 0 || e.Fate == record.Follows) {
		return true
	}
	state := r.Serving(e)
	pending := slices.ContainsFunc(slices.Collect(maps.Values(e.Params)), record.Param.Pending)
	return (state == nil || state.InService(e.Behaviors)) && (pending || !st.hasNoChange(name))
}

// restore gives an entry its previous type, triggers and values. Those that a transition has replaced are then pending.
func (st *settler) restore(in *Instance) {
	e, def, edited := in.Entry, in.Type.Def, st.Start.TypeOf(in.Entry)
	e.Type, e.Restored = cmp.Or(e.PreviousType, e.Type), true
	st.shelveOutputs(in, edited)
	maps.DeleteFunc(e.Uses, func(name string, _ record.Use) bool { _, declared := def.Uses[name]; return !declared })
	params := make(map[string]record.Param, len(def.Params))
	for name, param := range def.Params {
		p, known := e.Params[name]
		previous, differs := e.Previous[name]
		p.Next = nil
		switch {
		case !differs && !known:
			continue
		case !differs, p.Value.HoldsSecret() && p.Value.SameButEdition(previous.Value):
		case p.Value == previous.Value:
			p.Path = previous.Path
		case len(param.AppliedBy) == 0, !e.Touched:
			p = previous
		case !known:
			p = record.Param{Value: previous.Value, Path: previous.Path, Dirty: true}
			in.Notes.NewParams = append(in.Notes.NewParams, name)
		default:
			p.Next, p.Path = &previous.Value, previous.Path
		}
		params[name] = p
	}
	e.Params = params
	for port, previous := range e.PreviousConnections {
		use := e.Uses[port]
		use.Group, use.MaxUnavailable = previous.Group, previous.MaxUnavailable
		if !e.Touched {
			use.Members = previous.Members
		}
		if e.Uses == nil {
			e.Uses = map[string]record.Use{}
		}
		e.Uses[port] = use
	}
	if !e.Differs() {
		return
	}
	// The next plan then shows the whole change again, and taking the edit back runs nothing.
	for behavior, digest := range e.PreviousTriggers {
		put(&e.Triggers, behavior, digest)
	}
	maps.DeleteFunc(e.Triggers, func(_, digest string) bool { return digest == "" })
	if e.PreviousBehaviors != nil && (!e.Touched || !e.OtherGoal) {
		e.Behaviors = *e.PreviousBehaviors
	}
}

// previousConnections lays an entry's previous connections over those of the target. A list that has lost a member stays as it is.
func (st *settler) previousConnections(e *record.Instance, wanted map[string]concerto.Connection) map[string]concerto.Connection {
	if len(e.PreviousConnections) == 0 {
		return wanted
	}
	connections := map[string]concerto.Connection{}
	maps.Copy(connections, wanted)
	for port, previous := range e.PreviousConnections {
		lost := lostProviders(st.Start, previous)
		if _, configured := wanted[port]; len(lost) > 0 && configured {
			continue
		}
		previous.Members = slices.DeleteFunc(slices.Clone(previous.Members), func(ref concerto.PortRef) bool { return slices.Contains(lost, ref.Instance) })
		connections[port] = previous
	}
	return connections
}

// EndRevert notes in Now that a failed apply has reverted all that it will. An instance keeps its past only if the
// change has left it no other configuration that is known to work.
func (s Setback) EndRevert() {
	r := s.Now
	held := heldByFinals(r)
	r.RevertsAll, r.Leavers = false, nil
	for name, g := range r.Groups {
		g.Reverting = false
		r.Groups[name] = g
	}
	for name, e := range r.Services() {
		_, isHeld := held[name]
		if isHeld || !e.Differs() || e.Touched && r.AtGoal(e) || !e.Touched && e.Restored {
			e.Past = record.Past{}
		}
		e.Restored = false
	}
}
