package record

import (
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// Machine is a host as it was last reached. The entry for `local` has no Host.
type Machine struct {
	concerto.Host
	PinnedKey string `json:"pinned_key,omitempty"`
	// Rebuilt is set for a new id at a known address, until its key is pinned.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Marked is the name under which the assembly's marker lies there, or empty.
	Marked string `json:"marked,omitempty"`
	// Space is the directory of the receipts there.
	Space string `json:"space,omitempty"`
	// Stamp names the apply that last wrote the marker.
	Stamp string `json:"stamp,omitempty"`
	// Adopted is set by `assume`: the next contact may overrule what other applies left there.
	Adopted bool `json:"adopted,omitempty"`
}

// Retired marks the key of a machine that no host of the configuration stands for any more.
const Retired = "~"

// HostName is what the configuration calls, or called, the machine with this key.
func HostName(key string) string {
	name, _, _ := strings.Cut(key, Retired)
	return name
}

// IsRetired reports whether no host of the configuration stands for the machine with this key.
func IsRetired(key string) bool { return strings.Contains(key, Retired) }

// Hosts lists the machines that are reached over SSH, retired ones included.
func (r *Record) Hosts() map[string]concerto.Host {
	hosts := make(map[string]concerto.Host, len(r.Machines))
	for key, m := range r.Machines {
		if key != concerto.Local {
			hosts[key] = m.Host
		}
	}
	return hosts
}

// Inhabited holds the keys of the machines that have an instance.
func (r *Record) Inhabited() map[string]bool {
	keys := map[string]bool{}
	for _, in := range r.Instances {
		keys[in.Host] = true
	}
	return keys
}
