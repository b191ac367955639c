package planner_test

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

func newSetback(before *record.Record, plan *planner.Plan, target *concerto.Target) planner.Setback {
	s := planner.Setback{Before: before, Target: target, Leaving: map[string]bool{}}
	for _, c := range plan.Changes {
		s.Leaving[c.Instance] = s.Leaving[c.Instance] || c.Removed
	}
	return s
}

func startSettling(plan *planner.Plan, target *concerto.Target) *run {
	r := startRun(plan, target)
	r.settling = true
	return r
}

// launch notes that a script starts, and judges it by the state of its machine.
func (r *run) launch(a *action) {
	host := r.Engine.Host(a.node)
	switch state := r.target.Hosts[host].State; {
	case state == concerto.HostLost:
		r.fault("%s runs on a lost host", a.String())
	case !a.Transition.Destructive:
	case r.settling:
		r.fault("%s is destructive, and runs in settling", a.String())
	case state == concerto.HostDrained && !a.Undo && !r.removed(a.node):
		r.fault("%s is destructive, and runs for a drain", a.String())
	}
	if r.settling && (a.Undo && r.Record.Reverting() == nil || a.Transition.Reboots) {
		r.fault("%s is no part of settling", a.String())
	}
	for _, other := range r.running {
		if other.checkpoint == nil && r.Engine.Host(other.node) == host && (a.Transition.Reboots || other.Transition.Reboots) {
			r.fault("%s and %s run together, and one reboots", a.String(), other.String())
		}
	}
	if r.running = append(r.running, a); a.Transition.Reboots && !a.Undo {
		r.checkNeighbours(a)
	}
}

// checkNeighbours requires that whoever serves when its machine reboots has a check, or has been named in a warning.
func (r *run) checkNeighbours(a *action) {
	for id := range concerto.NodeID(len(r.ports)) {
		if id == a.node || r.Engine.Host(id) != r.Engine.Host(a.node) || !slices.Contains(r.ports[id], true) {
			continue
		}
		resting := !slices.ContainsFunc(r.tokens[id], func(t concertotest.Token) bool { return t.Transition != "" })
		if name := concerto.BaseName(r.Engine.Name(id)); resting && !r.verifies(id) && !r.warned("reboot", name+" ") {
			r.fault("%s is in service during %s", name, a.String())
		}
	}
}

// checkUndos requires that a port stays up while an undo runs that lies within a use of it.
func (r *run) checkUndos(provider concerto.Member) {
	for _, a := range r.running {
		// An owed teardown waits for no port.
		if !a.Undo || isOwed(a.Instance) {
			continue
		}
		for port, read := range a.inputs.Reads {
			uses := func(b record.Binding) bool { return b.String() == r.portName(provider) }
			if len(read) == 1 && uses(read[0]) && r.wasUp[provider] && !r.warned("An undo cannot wait", port) {
				r.fault("%s goes down during the undo %s", r.portName(provider), a.String())
			}
		}
	}
}

// allLost reports whether a port is to have providers, and all of them are on lost hosts.
func (r *run) allLost(user, port string) bool {
	members := r.target.Instances[user].Connections[port].Members
	return len(members) > 0 && !slices.ContainsFunc(members, func(m concerto.PortRef) bool {
		return r.target.Hosts[r.target.Instances[m.Instance].Host].State != concerto.HostLost
	})
}

func isOwed(key string) bool { return record.InstanceName(key) != key }
