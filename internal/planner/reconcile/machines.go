package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// sameMachine reports whether a host of the target is a recorded machine. If the host's identity is unknown, it
// answers that they differ and that it is not sure.
func (r *reconciler) sameMachine(oldKey, newKey string) (same, sure bool) {
	if oldKey == concerto.Local || newKey == concerto.Local {
		return oldKey == newKey, true
	}
	likeness := r.Prior.Machines[oldKey].SameMachine(r.Target.Hosts[newKey], oldKey == newKey)
	if likeness == concerto.Same && r.standApart(oldKey, newKey) {
		return false, true
	}
	return likeness == concerto.Same, likeness != concerto.MaybeSame
}

// standApart reports whether a recorded host is still listed, as another machine than the host newKey.
// Their addresses may be equal all the same, behind different bastions.
func (r *reconciler) standApart(oldKey, newKey string) bool {
	kept, listed := r.Target.Hosts[oldKey]
	host := r.Target.Hosts[newKey]
	return listed && r.machines[oldKey] != r.machines[newKey] &&
		(kept.Bastion != host.Bastion || kept.SameMachine(host, false) == concerto.Different) &&
		r.Prior.Machines[oldKey].SameMachine(kept, true) == concerto.Same
}

func (r *reconciler) reconcileMachines() {
	r.Start.Machines, r.machines = map[string]record.Machine{}, concerto.Machines(r.Target.Hosts)
	byID, byAddress := map[string]string{}, map[concerto.Endpoint]string{}
	for _, key := range slices.Sorted(maps.Keys(r.Prior.Machines)) {
		if m := r.Prior.Machines[key]; key != concerto.Local {
			byID[m.ID], byAddress[m.Endpoint()] = key, key
		}
	}
	delete(byID, "")
	continued := map[string]bool{concerto.Local: true}
	r.Start.Machines[concerto.Local] = r.Prior.Machines[concerto.Local]
	for key, host := range r.Target.Hosts {
		neighbour, knownAddress := byAddress[host.Endpoint()]
		machine := record.Machine{Rebuilt: knownAddress && host.ID != ""}
		for _, candidate := range []string{key, byID[host.ID], neighbour} {
			if old, known := r.Prior.Machines[candidate]; known {
				if same, _ := r.sameMachine(candidate, key); same {
					machine, continued[candidate] = old, true
					break
				}
			}
		}
		if host.HostKey != "" && host.HostKey != machine.HostKey {
			machine.PinnedKey = ""
		}
		machine.NewUser = machine.Marked != "" && (machine.NewUser || machine.User != host.User)
		machine.Host = host
		r.Start.Machines[key] = machine
	}
	// A machine that still carries the marker is kept until it has been released.
	for _, key := range slices.Sorted(maps.Keys(r.Prior.Machines)) {
		if !continued[key] && r.Prior.Machines[key].Marked != "" {
			r.keyInStart(key)
		}
	}
}

// keyInStart returns the key of a recorded machine in the start record. If no host of the target is that machine, it
// keeps the machine under a retired key, so that its instances can still be removed.
func (r *reconciler) keyInStart(oldKey string) string {
	if key, known := r.retired[oldKey]; known {
		return key
	}
	candidates := []string{oldKey}
	if _, kept := r.Target.Hosts[oldKey]; !kept || !r.surelySame(oldKey, oldKey) {
		candidates = slices.Sorted(maps.Keys(r.Target.Hosts))
	}
	if oldKey == concerto.Local {
		return oldKey
	}
	for _, key := range candidates {
		sameUser := r.Prior.Machines[oldKey].User == r.Target.Hosts[key].User
		if (sameUser || key == oldKey) && r.surelySame(oldKey, key) {
			r.retired[oldKey] = key
			return key
		}
	}
	key := oldKey
	for n := 1; !record.IsRetired(key) || r.taken(key, oldKey); n++ {
		key = fmt.Sprint(record.HostName(oldKey), record.Retired, n)
	}
	machine := r.Prior.Machines[oldKey]
	r.retired[oldKey], r.Start.Machines[key] = key, machine
	if bastion := machine.Bastion; bastion != "" {
		// A bastion that was rebuilt under its name is still the way in.
		if _, kept := r.Target.Hosts[bastion]; !kept {
			machine.Bastion = r.keyInStart(bastion)
		}
	}
	r.Start.Machines[key] = machine
	return key
}

func (r *reconciler) taken(key, by string) bool {
	_, now := r.Start.Machines[key]
	_, before := r.Prior.Machines[key]
	return now || before && key != by
}

func (r *reconciler) surelySame(oldKey, newKey string) bool {
	same, sure := r.sameMachine(oldKey, newKey)
	return same && sure
}

// findNeighbours lists the instances of each machine that can be rebooted. Two hosts are one
// machine only if the prior record says so, since a plan must not depend on an address that is unknown.
func (r *reconciler) findNeighbours() {
	if !slices.ContainsFunc(r.Instances, func(in *Instance) bool { return in.Type.Reboots() }) {
		return
	}
	machines := concerto.Machines(r.Prior.Hosts())
	machineOf := func(in *Instance) string {
		if key := in.Entry.Host; machines[key] != "" && r.Start.Machines[key].Marked != "" {
			return machines[key]
		}
		return "new " + in.Entry.Host
	}
	r.Neighbours = map[string][]*Instance{}
	for _, in := range r.Instances {
		if in.Type.Reboots() {
			r.Neighbours[machineOf(in)] = nil
		}
	}
	for _, in := range r.Instances {
		if others, rebooted := r.Neighbours[machineOf(in)]; rebooted && !in.Forgotten {
			in.Machine = machineOf(in)
			r.Neighbours[in.Machine] = append(others, in)
		}
	}
	for _, neighbours := range r.Neighbours {
		if !slices.ContainsFunc(neighbours, r.hasRebooted) {
			continue
		}
		for _, in := range neighbours {
			in.AfterReboot = !in.Added && !in.Removed() && in.Start.Checked()
			in.Unproven = in.Unproven || in.AfterReboot
		}
	}
	if len(r.Groups) > 0 {
		r.orderMachinesBySeats()
	}
}

// hasRebooted reports whether an earlier apply has ended during a behavior in which an instance has rebooted its machine.
func (r *reconciler) hasRebooted(in *Instance) bool {
	e := r.PriorEntry(in.Name)
	if e == nil || e.Progress == nil || in.Added {
		return false
	}
	transitions := r.Prior.TypeOf(e).Def.Transitions
	return slices.ContainsFunc(e.Progress.Finished, func(ending record.Ending) bool { return transitions[ending.Transition].Reboots }) ||
		slices.ContainsFunc(in.InFlight, func(name string) bool { return transitions[name].Reboots })
}

// orderMachinesBySeats renames the machines so that they sort as their members do. Reboots go in that order.
func (r *reconciler) orderMachinesBySeats() {
	renamed := make(map[string][]*Instance, len(r.Neighbours))
	for machine, all := range r.Neighbours {
		var first *Seat
		last := false
		for _, in := range all {
			if s := in.Seat; s != nil {
				last = last || s.Last
				if first == nil || s.Group.ID < first.Group.ID {
					first = s
				}
			}
		}
		if first != nil {
			machine = fmt.Sprintf("~%t %09d %09d %s", last, first.Group.ID, first.Position, machine)
		}
		for _, in := range all {
			in.Machine = machine
		}
		renamed[machine] = all
	}
	r.Neighbours = renamed
}
