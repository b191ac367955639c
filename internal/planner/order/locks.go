package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// ReturnLocks is the locks on hosts that some instances need, which are out of service together, before all are back.
// The program orders nothing by them, since only other assemblies can hold them up.
type ReturnLocks struct{ Needs []LockNeed }

// LockNeed is an action that takes locks on its machine.
type LockNeed struct {
	Instance, Transition, Machine string
	Locks                         []string
	// Node is the instance's name in the program, and Step an index of its steps.
	Node string
	Step int
}

// LockWait says that the locks of an outage have to be free before an action begins it.
type LockWait struct {
	*ReturnLocks
	// Step is an index of the instance's steps, and Transition one of its type's transitions.
	Step, Transition int
}

// LockWaits finds the actions that begin an outage which needs locks: those that leave service, and those that drain a member.
func LockWaits(a *reconcile.Assembly, w *choose.Ways, ordered *Ordering) map[*reconcile.Instance][]LockWait {
	locks := func(tr concerto.Transition) bool { return len(tr.Locks) > 0 }
	if !slices.ContainsFunc(a.Instances, func(in *reconcile.Instance) bool { return slices.ContainsFunc(in.Type.Transitions, locks) }) {
		return nil
	}
	outages, waits := joinOutages(a, w, ordered), map[*reconcile.Instance][]LockWait{}
	for _, in := range a.Instances {
		out, _ := departure(in, w.Of(in))
		outages[in.ID].Needs = append(outages[in.ID].Needs, lockNeeds(in, w.Of(in).Steps, max(0, out))...)
	}
	await := func(in *reconcile.Instance, step int, transitions []int, of *reconcile.Instance) {
		for _, transition := range transitions {
			if len(outages[of.ID].Needs) > 0 {
				waits[in] = append(waits[in], LockWait{outages[of.ID], step, transition})
			}
		}
	}
	for _, in := range a.Instances {
		out, exits := departure(in, w.Of(in))
		await(in, out, exits, in)
		for _, u := range w.UsesOf(in) {
			if !u.Drains {
				continue
			}
			for i, steps := range drainSteps(w, &u)[:len(u.Roll.Batches)] {
				for _, t := range u.Roll.Batches[i] {
					if t.Down != nil && steps != nil {
						await(in, steps[0], w.Of(in).Steps[steps[0]].Fired, t.Down.Provider)
					}
				}
			}
		}
	}
	return waits
}

// joinOutages gives one value to all instances that go down for each other, or for one that takes their place or claim.
func joinOutages(a *reconcile.Assembly, w *choose.Ways, ordered *Ordering) []*ReturnLocks {
	linked := make([][]*reconcile.Instance, len(a.Instances))
	link := func(x, y *reconcile.Instance) {
		linked[x.ID], linked[y.ID] = append(linked[x.ID], y), append(linked[y.ID], x)
	}
	for _, in := range a.Instances {
		for follower := range w.Followers(a, in) {
			link(in, follower)
		}
		if in.Successor != nil {
			link(in, in.Successor)
		}
	}
	for _, origin := range ordered.OrderOrigins {
		if origin.Rule == HandOver {
			link(origin.Giver.Instance, origin.Taker.Instance)
		}
	}
	outages := make([]*ReturnLocks, len(a.Instances))
	for _, in := range a.Instances {
		outage := &ReturnLocks{}
		for todo := []*reconcile.Instance{in}; len(todo) > 0; todo = todo[1:] {
			if id := todo[0].ID; outages[id] == nil {
				outages[id], todo = outage, append(todo, linked[id]...)
			}
		}
	}
	return outages
}

// departure returns the step in which an instance leaves service, or -1, and the transitions that do so. One without
// active ports leaves service with its place, unless it is there to reboot the machine.
func departure(in *reconcile.Instance, w *search.Way) (step int, exits []int) {
	t := in.Type
	portless := in.Start.ActivePorts() == 0 && in.ServesAtStart() && !t.Reboots()
	leaves := func(transition int) bool {
		from, to := concerto.Spot(t.Transitions[transition].Source), concerto.Spot(t.Transitions[transition].Dests[0])
		ends := func(port int) bool {
			return in.Start.Active[port] && (!t.InGroup(port, to) || !t.InGroup(port, t.OnSpot(transition)))
		}
		return portless && from != to || slices.ContainsFunc(t.PortsAt(from), ends)
	}
	for i, step := range w.Steps {
		if exits = slices.DeleteFunc(slices.Clone(step.Fired), func(transition int) bool { return !leaves(transition) }); len(exits) > 0 {
			return i, exits
		}
	}
	return -1, nil
}

// lockNeeds lists the actions that take locks on the host, from the first step until the instance is at its goal.
func lockNeeds(in *reconcile.Instance, steps []search.Step, first int) (needs []LockNeed) {
	for n, step := range steps[first:] {
		for _, i := range step.Possible {
			tr := &in.Type.Transitions[i]
			if locks := slices.DeleteFunc(slices.Clone(tr.Locks), concerto.SpansAssembly); len(locks) > 0 && tr.Run != "" {
				needs = append(needs, LockNeed{in.Name, tr.Name, in.Entry.Host, locks, in.Node, first + n})
			}
		}
		if step.To == in.Goal && step.From != in.Goal {
			break
		}
	}
	return needs
}
