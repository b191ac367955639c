package planner_test

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

func (r *run) verifies(id concerto.NodeID) bool {
	return slices.ContainsFunc(r.plan.Changes, func(c *planner.Change) bool { return c.Name == r.Engine.Name(id) && c.Verifies })
}

// noteUnchecked puts an action's instance in doubt, or all on its machine if it reboots.
func (r *run) noteUnchecked(a *action) {
	r.unchecked[a.node] = true
	for id := range concerto.NodeID(r.Engine.Nodes()) {
		if a.Transition.Reboots && !a.Undo && r.Engine.Host(id) == r.Engine.Host(a.node) && !r.warned("reboot", r.Engine.Name(id)+" ") {
			r.unchecked[id] = true
		}
	}
}

func (r *run) noteEntry(user, provider concerto.Member) {
	founds := func(m concerto.Member) bool { return slices.Contains(r.founders, r.Engine.Name(m.Node)) }
	if r.cameUp[provider] && r.unchecked[provider.Node] && !r.passive(user) && (!founds(user) || !founds(provider)) &&
		!r.warned("before its check", r.portName(user)) {
		r.early[provider] = r.portName(user)
	}
}

// checkEntries requires that no user has entered an instance's ports before its check, unless that needs them.
func (r *run) checkEntries(id concerto.NodeID, e *record.Instance) {
	delete(r.unchecked, id)
	state, _ := e.State(r.Engine.Type(id))
	for port, user := range r.early {
		if port.Node == id && !state.CheckNeedsUsers() {
			r.fault("%s is given %s before its check", user, r.portName(port))
		}
	}
}

// checkChecked requires that a run which has finished has checked every instance after the last thing that happened to it.
func (r *run) checkChecked() {
	for id := range r.unchecked {
		if name := concerto.BaseName(r.Engine.Name(id)); r.Engine.Present(id) && len(r.Record.CheckedPlaces(r.Record.Instances[name])) > 0 {
			r.fault("%s ends without its check", name)
		}
	}
}
