package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// findNeighbours lists the instances of each machine that can be rebooted. Two hosts are one
// machine only if the prior record says so, since a plan must not depend on an address that is unknown.
func (r *reconciler) findNeighbours() {
	if !slices.ContainsFunc(r.instances, func(in *instance) bool { return in.typ.Reboots() }) {
		return
	}
	machines := concerto.Machines(r.prior.Hosts())
	machineOf := func(in *instance) string {
		if key := in.entry.Host; machines[key] != "" && r.start.Machines[key].Marked != "" {
			return machines[key]
		}
		return "new " + in.entry.Host
	}
	r.neighbours = map[string][]*instance{}
	for _, in := range r.instances {
		if in.typ.Reboots() {
			r.neighbours[machineOf(in)] = nil
		}
	}
	for _, in := range r.instances {
		if others, rebooted := r.neighbours[machineOf(in)]; rebooted && !in.forgotten {
			in.machine = machineOf(in)
			r.neighbours[in.machine] = append(others, in)
		}
	}
	if len(r.groups) > 0 {
		r.orderMachinesBySeats()
	}
}

// orderMachinesBySeats renames the machines so that they sort as their members do. Reboots go in that order.
func (r *reconciler) orderMachinesBySeats() {
	renamed := make(map[string][]*instance, len(r.neighbours))
	for machine, all := range r.neighbours {
		var first *seat
		last := false
		for _, in := range all {
			if s := in.seat; s != nil {
				last = last || s.last
				if first == nil || s.group.id < first.group.id {
					first = s
				}
			}
		}
		if first != nil {
			machine = fmt.Sprintf("~%t %09d %09d %s", last, first.group.id, first.position, machine)
		}
		for _, in := range all {
			in.machine = machine
		}
		renamed[machine] = all
	}
	r.neighbours = renamed
}
