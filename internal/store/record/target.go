package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// EmptyTarget is the target of a destroy: the recorded hosts, and no instance.
// It leaves out those that are lost, since no teardown can stay owed after a destroy.
func (r *Record) EmptyTarget() *concerto.Target {
	hosts := r.Hosts()
	maps.DeleteFunc(hosts, func(key string, h concerto.Host) bool { return IsRetired(key) || h.State == concerto.HostLost })
	return &concerto.Target{Name: r.Name, MaxParallel: r.MaxParallel, Hosts: hosts}
}

// SharesMachine reports whether a target puts an instance on one of the record's machines.
func (r *Record) SharesMachine(target *concerto.Target) bool {
	used := map[string]bool{}
	for _, in := range target.Instances {
		used[in.Host] = true
	}
	for key, m := range r.Machines {
		if key == concerto.Local {
			// Every record has an entry for `local`, used or not.
			if used[key] && (m.Marked != "" || len(r.Machines) == 1) {
				return true
			}
			continue
		}
		for name, h := range target.Hosts {
			if used[name] && m.SameMachine(h, name == key) == concerto.Same {
				return true
			}
		}
	}
	return false
}

// HoldsMachineOf reports whether the record has its marker on a machine that a target puts an instance on.
func (r *Record) HoldsMachineOf(target *concerto.Target) bool {
	marked := Record{Machines: maps.Clone(r.Machines)}
	maps.DeleteFunc(marked.Machines, func(_ string, m Machine) bool { return m.Marked == "" })
	return marked.SharesMachine(target)
}

// Fingerprint identifies what a target asks of its instances. Scripts and settings
// are left out, so that mending them does not stand in the way of resuming.
type Fingerprint struct {
	// Digest is what records, journals and markers store.
	Digest string
	// asWritten is the digest that format 1 stored, for which the spelling of an address counted.
	asWritten string
}

// Matches reports whether a stored digest is that of the same configuration.
func (f Fingerprint) Matches(digest string) bool { return digest == f.Digest || digest == f.asWritten }

// FingerprintOf gives the same Digest however a machine's address is spelt.
func FingerprintOf(target *concerto.Target) Fingerprint {
	digest, asWritten := digestOf(target, concerto.Host.Endpoint), ""
	for _, h := range target.Hosts {
		if h.Endpoint() != endpointAsWritten(h) {
			asWritten = digestOf(target, endpointAsWritten)
			break
		}
	}
	return Fingerprint{digest, cmp.Or(asWritten, digest)}
}

func endpointAsWritten(h concerto.Host) concerto.Endpoint {
	return concerto.Endpoint{Address: h.Address, Port: h.Port}
}

func digestOf(target *concerto.Target, endpoint func(concerto.Host) concerto.Endpoint) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(target.Instances)) {
		in := target.Instances[name]
		h := target.Hosts[in.Host]
		at := endpoint(h)
		_, _ = fmt.Fprintf(sum, "%q %q %q %q\n", name, in.Type, in.Behaviors, cmp.Or(h.ID, fmt.Sprint(at.Address, at.Port)))
		for _, values := range []map[string]concerto.Value{in.Params, in.Triggers} {
			for _, key := range slices.Sorted(maps.Keys(values)) {
				_, _ = fmt.Fprintf(sum, "%s %d %s\n", key, len(values[key].Text), values[key].Text)
			}
		}
		for _, behavior := range in.Operations {
			_, _ = fmt.Fprintln(sum, "run", behavior)
		}
		for _, port := range slices.Sorted(maps.Keys(in.Connections)) {
			_, _ = fmt.Fprintln(sum, port, in.Connections[port].Members)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// IsOn reports whether an instance is on the machine that a target's host leads to.
func (r *Record) IsOn(in *Instance, target *concerto.Target, host string) bool {
	if in.Host == concerto.Local || host == concerto.Local {
		return in.Host == host
	}
	return r.Machines[in.Host].SameMachine(target.Hosts[host], in.Host == host) != concerto.Different
}

// SpendAssumptions voids those assumptions of a target that the destroy of another record makes untrue.
func (r *Record) SpendAssumptions(destroyed *Record, target *concerto.Target) {
	for name, want := range target.Instances {
		old := cmp.Or(destroyed.Instances[name], destroyed.Instances[want.MovedFrom])
		if want.Assume == nil || old == nil || old.Forget {
			continue
		}
		if digest := AssumptionDigest(want.Assume); digest == old.Assumed || destroyed.IsOn(old, target, want.Host) {
			r.Spent[name] = digest
		}
	}
}
