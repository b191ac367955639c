package planner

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
	likeness := r.prior.Machines[oldKey].SameMachine(r.target.Hosts[newKey], oldKey == newKey)
	if likeness == concerto.Same && r.standApart(oldKey, newKey) {
		return false, true
	}
	return likeness == concerto.Same, likeness != concerto.MaybeSame
}

// standApart reports whether a recorded host is still listed, as another machine than the host newKey.
// Their addresses may be equal all the same, behind different bastions.
func (r *reconciler) standApart(oldKey, newKey string) bool {
	kept, listed := r.target.Hosts[oldKey]
	host := r.target.Hosts[newKey]
	return listed && r.machines[oldKey] != r.machines[newKey] &&
		(kept.Bastion != host.Bastion || kept.SameMachine(host, false) == concerto.Different) &&
		r.prior.Machines[oldKey].SameMachine(kept, true) == concerto.Same
}

func (r *reconciler) reconcileMachines() {
	r.start.Machines, r.machines = map[string]record.Machine{}, concerto.Machines(r.target.Hosts)
	byID, byAddress := map[string]string{}, map[concerto.Endpoint]string{}
	for _, key := range slices.Sorted(maps.Keys(r.prior.Machines)) {
		if m := r.prior.Machines[key]; key != concerto.Local {
			byID[m.ID], byAddress[m.Endpoint()] = key, key
		}
	}
	delete(byID, "")
	continued := map[string]bool{concerto.Local: true}
	r.start.Machines[concerto.Local] = r.prior.Machines[concerto.Local]
	for key, host := range r.target.Hosts {
		neighbour, knownAddress := byAddress[host.Endpoint()]
		machine := record.Machine{Rebuilt: knownAddress && host.ID != ""}
		for _, candidate := range []string{key, byID[host.ID], neighbour} {
			if old, known := r.prior.Machines[candidate]; known {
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
		r.start.Machines[key] = machine
	}
	// A machine that still carries the marker is kept until it has been released.
	for _, key := range slices.Sorted(maps.Keys(r.prior.Machines)) {
		if !continued[key] && r.prior.Machines[key].Marked != "" {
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
	if _, kept := r.target.Hosts[oldKey]; !kept || !r.surelySame(oldKey, oldKey) {
		candidates = slices.Sorted(maps.Keys(r.target.Hosts))
	}
	if oldKey == concerto.Local {
		return oldKey
	}
	for _, key := range candidates {
		sameUser := r.prior.Machines[oldKey].User == r.target.Hosts[key].User
		if (sameUser || key == oldKey) && r.surelySame(oldKey, key) {
			r.retired[oldKey] = key
			return key
		}
	}
	key := oldKey
	for n := 1; !record.IsRetired(key) || r.taken(key, oldKey); n++ {
		key = fmt.Sprint(record.HostName(oldKey), record.Retired, n)
	}
	machine := r.prior.Machines[oldKey]
	r.retired[oldKey], r.start.Machines[key] = key, machine
	if bastion := machine.Bastion; bastion != "" {
		// A bastion that was rebuilt under its name is still the way in.
		if _, kept := r.target.Hosts[bastion]; !kept {
			machine.Bastion = r.keyInStart(bastion)
		}
	}
	r.start.Machines[key] = machine
	return key
}

func (r *reconciler) taken(key, by string) bool {
	_, now := r.start.Machines[key]
	_, before := r.prior.Machines[key]
	return now || before && key != by
}

func (r *reconciler) surelySame(oldKey, newKey string) bool {
	same, sure := r.sameMachine(oldKey, newKey)
	return same && sure
}
