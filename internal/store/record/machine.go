package record

import (
	"iter"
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
	// Announced names the applies that were about to write it, and were killed before they knew whether they had.
	Announced []string `json:"announced,omitempty"`
	// LastRun is the number up to which the record knows the runs there.
	LastRun int `json:"last_run,omitempty"`
	// NewUser is set when the marker was written under another `user`, and so lies in another home.
	NewUser bool `json:"new_user,omitempty"`
	// Doubt is set by a refresh that found the machine otherwise than the record has it.
	Doubt Doubt `json:"doubt,omitempty"`
	// Adopted occurs only in format 1. Restore turns it into Instance.Vouched.
	Adopted bool `json:"adopted,omitempty"`
}

// Vacancy is a machine that an apply has left. Its receipts are needed until the state holds that apply's result.
type Vacancy struct {
	Key string `json:"key"`
	// Route holds the machine and its bastions by key, since they may leave the configuration.
	Route map[string]Machine `json:"route"`
	// Tries counts the applies that could not reach it.
	Tries int `json:"tries,omitempty"`
}

// Doubt says why a record may be out of date about a machine.
type Doubt string

// What a refresh can find on a machine.
const (
	Unmarked    Doubt = "unmarked"     // the assembly's marker is gone
	Taken       Doubt = "taken"        // the assembly was destroyed there, or another has its name
	UnknownRuns Doubt = "unknown_runs" // an apply that the record does not know has run actions
)

// ExpectsMarker reports whether the lack of a marker on the machine with this key would tell of a loss.
// The marker of `local` lies in the work directory, which many throw away after each run.
func (m Machine) ExpectsMarker(key string) bool {
	return m.Marked != "" && !m.NewUser && key != concerto.Local
}

// SameMachine is that of the host, except that a first id cannot vouch for a machine that has lost its marker.
func (m Machine) SameMachine(now concerto.Host, sameName bool) concerto.Likeness {
	if m.Doubt == Unmarked && m.ID == "" && now.ID != "" {
		return concerto.Different
	}
	return m.Host.SameMachine(now, sameName)
}

// Unmark forgets the assembly's marker on a machine, and all that goes with it.
func (m Machine) Unmark() Machine {
	return Machine{Host: m.Host, PinnedKey: m.PinnedKey, Rebuilt: m.Rebuilt, LastRun: m.LastRun}
}

// InDoubt reports whether some machine has a Doubt.
func (r *Record) InDoubt() bool {
	for _, m := range r.Machines {
		if m.Doubt != "" {
			return true
		}
	}
	return false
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
	for _, in := range r.Residents() {
		keys[in.Host] = true
	}
	return keys
}

// Searchable yields the machines that may hold receipts: all but the lost ones, and bastions on which nothing has run.
func (r *Record) Searchable() iter.Seq[string] {
	bastions := map[string]bool{}
	for _, m := range r.Machines {
		bastions[m.Bastion] = true
	}
	return func(yield func(string) bool) {
		for key, m := range r.Machines {
			if m.State != concerto.HostLost && (!bastions[key] || m.Marked != "") && !yield(key) {
				return
			}
		}
	}
}
