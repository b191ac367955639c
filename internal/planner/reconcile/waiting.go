package reconcile

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/search"
)

// restart returns what the first listed behavior would do from the goal. It returns nil if that leads nowhere else,
// because a behavior of self-loops starts nothing.
func (in *Instance) restart() *concerto.Execution {
	if len(in.Want.Behaviors) > 0 {
		if x := in.Goal.Run(in.Want.Behaviors[0]); x.To != in.Goal {
			return x
		}
	}
	return nil
}

// EndsProviding reports whether the goal provides a port or holds a role. Such an instance is no stopped service.
func (in *Instance) EndsProviding() bool {
	for port, def := range in.Type.Ports {
		if in.Goal.Active[port] && (def.Kind == concerto.Provide || def.IsRole()) {
			return true
		}
	}
	return false
}

// comesThrough reports whether a port is active at some time on the way up to the goal.
func (in *Instance) comesThrough(port int) bool {
	state := in.Type.Start()
	for _, behavior := range in.Want.Behaviors {
		if state == in.Goal {
			break
		}
		x := state.Run(behavior)
		if len(x.PeriodsOf(port)) > 0 {
			return true
		}
		state = x.To
	}
	return in.Goal.Active[port]
}

// stoppedFor reports whether applying a parameter would mean starting a stopped service. For one that provides, it reports
// whether that would take it beyond its goal, as a promotion would a standby: such a value is not in effect there.
func (in *Instance) stoppedFor(param string) bool {
	var appliers []int
	for _, name := range in.Type.Def.Params[param].AppliedBy {
		i, _ := in.Type.TransitionIndex(name)
		appliers = append(appliers, i)
	}
	providing := in.EndsProviding()
	applies := func(i int) bool { return slices.Contains(appliers, i) }
	if x := in.restart(); !providing && x != nil && slices.ContainsFunc(x.Fired, applies) {
		return true
	}
	if len(in.Want.Behaviors) == 0 && !providing {
		return !slices.ContainsFunc(appliers, func(i int) bool {
			tr := &in.Type.Transitions[i]
			return tr.Source == in.Type.Initial && tr.Dests[0] == tr.Source
		})
	}
	for port, def := range in.Type.Ports {
		outside := def.Kind != concerto.Claim && !in.Goal.Active[port]
		if providing {
			outside = (def.Kind != concerto.Claim || def.IsRole()) && !in.comesThrough(port)
		}
		if outside && !slices.ContainsFunc(appliers, func(i int) bool { return !restsIn(in.Type, i, port) }) {
			return true
		}
	}
	return false
}

// ServesBeyond reports whether the user ends up providing, outside a port that it has come through, and can enter again. A primary
// has come through the port of a standby too, but has no upstream.
func (u *UsePort) ServesBeyond() bool {
	return !u.ActiveAtEnd() && u.User.EndsProviding() && u.User.comesThrough(u.Port) && len(u.Members) > 0 && u.Enough((*ProvidePort).UpAtEnd)
}

// WaitsForStart reports whether a change behind a port that the user ends outside of waits until it next enters.
func (u *UsePort) WaitsForStart() bool {
	in := u.User
	if u.ServesBeyond() {
		return false
	}
	if x := in.restart(); len(in.Want.Behaviors) == 0 || x != nil && len(x.PeriodsOf(u.Port)) > 0 {
		return true
	}
	for i := range in.Type.Transitions {
		if restsIn(in.Type, i, u.Port) {
			return true
		}
	}
	return false
}

// restsIn reports whether a transition ends on a place of a port, and its behavior stays in that port.
func restsIn(t *concerto.Type, transition, port int) bool {
	tr := &t.Transitions[transition]
	place := concerto.Spot(tr.Dests[0])
	return t.InGroup(port, place) && t.StateOf(place).Run(tr.Behavior).To.Active[port]
}

// applyOnDrainedHost asks an instance that cannot leave service to take the values that it can take where it stays.
func (r *reconciler) applyOnDrainedHost(in *Instance) {
	if !in.EndsProviding() || !in.Goal.InService(in.Want.Behaviors) {
		return
	}
	claims := strings.Join(slices.Collect(maps.Keys(in.Type.Def.Claims)), " ")
	for _, name := range slices.Sorted(maps.Keys(in.Entry.Params)) {
		req := search.Requirement{Kind: search.ApplyParam, Name: name}
		inPlace := func(behavior string) bool {
			x := in.Goal.Run(behavior)
			moves := slices.ContainsFunc(x.Periods, func(p concerto.Period) bool { return !p.Continued || !p.Open })
			return x.To == in.Goal && x.Harmless() && !moves && req.MetBy(x) && !(search.Requirement{Kind: search.NeverReboot}).MetBy(x)
		}
		if in.Entry.Params[name].Pending() && !strings.Contains(claims, "{"+name+"}") && slices.ContainsFunc(in.Goal.Enabled(), inPlace) {
			in.Own = append(in.Own, req)
			r.explain(in, "its parameter "+name+" changes", in.Name+"'s parameter "+name)
		}
	}
}
