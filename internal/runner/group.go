package runner

import (
	"strconv"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/store/record"
)

const (
	groupVariable = "GROUP"
	// The scripts of a group have the default timeouts of a check and of a transition.
	lastTimeout, evictTimeout = 30 * time.Second, time.Hour
)

// addGroup sets a member's GROUP variables. An owed teardown sees no members, since another may have its name by now.
func addGroup(a *host.Action, r *record.Record, in *record.Instance, text func(record.Value) string) {
	if in.Group == "" {
		return
	}
	var peers []record.Binding
	for name, peer := range r.Members(in.Group) {
		if peer.Joined && in.Kind != record.KindOwed {
			peers = append(peers, r.Peer(name, peer))
		}
	}
	for _, datum := range r.Groups[in.Group].Data {
		a.Env[groupVariable+"_"+concerto.VariableName(datum)] = ""
	}
	addProviders(a, groupVariable, peers, text)
	a.Env[groupVariable+"_FOUNDING"] = strconv.FormatBool(in.Founder)
}

// Last prepares the script `last` of a member's group. It is run like a check, and has no place.
func Last(r *record.Record, instance string, in *record.Instance, secrets map[string]string) *check.Check {
	script := concerto.TransitionDef{Run: r.Groups[in.Group].Last, Timeout: lastTimeout}
	return &check.Check{Instance: instance, Machine: in.Host, Action: groupScript(r, instance, in, script, secrets)}
}

// groupScript gives a script of a group what a check of that member would see.
func groupScript(r *record.Record, instance string, in *record.Instance, script concerto.TransitionDef, secrets map[string]string) host.Action {
	t := r.TypeOf(in)
	inputs := ledger.InEffect(in, t, t.Start().Spots[0])
	for port, use := range in.Uses {
		inputs.Reads[port] = use.Read
	}
	return assemble(r, instance, in, "", script, inputs, secrets)
}
