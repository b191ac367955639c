package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// sameMachine reports whether a host of the target is a recorded machine. With
// an unknown identity it says no, and that it is not sure.
func (p *planning) sameMachine(oldKey, newKey string) (same, sure bool) {
	if oldKey == concerto.Local || newKey == concerto.Local {
		return oldKey == newKey, true
	}
	likeness := p.prior.Machines[oldKey].SameMachine(p.target.Hosts[newKey], oldKey == newKey)
	if likeness == concerto.Same && p.standApart(oldKey, newKey) {
		return false, true
	}
	return likeness == concerto.Same, likeness != concerto.MaybeSame
}

// standApart reports whether a recorded host is still listed, as another machine than the host newKey.
// Their addresses may be equal all the same, behind different bastions.
func (p *planning) standApart(oldKey, newKey string) bool {
	kept, listed := p.target.Hosts[oldKey]
	return listed && p.machines[oldKey] != p.machines[newKey] && kept.Bastion != p.target.Hosts[newKey].Bastion &&
		p.prior.Machines[oldKey].SameMachine(kept, true) == concerto.Same
}

// reconcileMachines gives each host its entry, with what is known of the machine behind it.
func (p *planning) reconcileMachines() {
	p.start.Machines, p.machines = map[string]record.Machine{}, concerto.Machines(p.target.Hosts)
	byID, byAddress := map[string]string{}, map[concerto.Endpoint]string{}
	for _, key := range slices.Sorted(maps.Keys(p.prior.Machines)) {
		if m := p.prior.Machines[key]; key != concerto.Local {
			byID[m.ID], byAddress[m.Endpoint()] = key, key
		}
	}
	delete(byID, "")
	continued := map[string]bool{concerto.Local: true}
	p.start.Machines[concerto.Local] = p.prior.Machines[concerto.Local]
	for key, host := range p.target.Hosts {
		neighbour, knownAddress := byAddress[host.Endpoint()]
		machine := record.Machine{Rebuilt: knownAddress && host.ID != ""}
		for _, candidate := range []string{key, byID[host.ID], neighbour} {
			if old, known := p.prior.Machines[candidate]; known {
				if same, _ := p.sameMachine(candidate, key); same {
					machine, continued[candidate] = old, true
					break
				}
			}
		}
		if host.HostKey != "" && host.HostKey != machine.HostKey {
			machine.PinnedKey = ""
		}
		machine.Host = host
		p.start.Machines[key] = machine
	}
	// A machine that still carries the marker is kept until it has been released.
	for _, key := range slices.Sorted(maps.Keys(p.prior.Machines)) {
		if !continued[key] && p.prior.Machines[key].Marked != "" {
			p.keyInStart(key)
		}
	}
}

// keyInStart finds a recorded machine among the hosts, or keeps it as retired.
func (p *planning) keyInStart(oldKey string) string {
	if key, known := p.retired[oldKey]; known {
		return key
	}
	candidates := []string{oldKey}
	if _, kept := p.target.Hosts[oldKey]; !kept || !p.surelySame(oldKey, oldKey) {
		candidates = slices.Sorted(maps.Keys(p.target.Hosts))
	}
	if oldKey == concerto.Local {
		return oldKey
	}
	for _, key := range candidates {
		if p.surelySame(oldKey, key) && p.prior.Machines[oldKey].User == p.target.Hosts[key].User || key == oldKey && p.surelySame(oldKey, key) {
			p.retired[oldKey] = key
			return key
		}
	}
	key := oldKey
	for n := 1; !record.IsRetired(key) || p.taken(key, oldKey); n++ {
		key = fmt.Sprint(record.HostName(oldKey), record.Retired, n)
	}
	machine := p.prior.Machines[oldKey]
	p.retired[oldKey], p.start.Machines[key] = key, machine
	if bastion := machine.Bastion; bastion != "" {
		// A bastion that was rebuilt under its name is still the way in.
		if _, kept := p.target.Hosts[bastion]; !kept {
			machine.Bastion = p.keyInStart(bastion)
		}
	}
	p.start.Machines[key] = machine
	return key
}

func (p *planning) taken(key, by string) bool {
	_, now := p.start.Machines[key]
	_, before := p.prior.Machines[key]
	return now || before && key != by
}

func (p *planning) surelySame(oldKey, newKey string) bool {
	same, sure := p.sameMachine(oldKey, newKey)
	return same && sure
}
