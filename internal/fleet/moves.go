package fleet

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// A plan judges by id and address which machine a host is. Where that may be wrong
// and would cost data, the checks in this file ask the machine itself.

// readdressed maps each new machine to an old one that it takes instances from and might really be.
func readdressed(plan *planner.Plan) map[string]string {
	moves := map[string]string{}
	for _, c := range plan.Changes {
		old, now := plan.Start.Machines[c.Entry.Host], plan.Start.Machines[c.Successor]
		retired := record.IsRetired(c.Entry.Host)
		if c.Successor != "" && c.Successor != concerto.Local && retired && old.State != concerto.HostLost &&
			old.Marked != "" && now.Marked == "" && (old.ID == "" || now.ID == "") {
			moves[c.Successor] = c.Entry.Host
		}
	}
	return moves
}

func (f *Fleet) checkMoves(moves map[string]string) diag.List {
	var diagnostics diag.List
	for _, key := range slices.Sorted(maps.Keys(moves)) {
		st, old := f.sites[key], f.machines[moves[key]]
		if !st.reached {
			// Tearing the old machine down is no use, and may be fatal, while the new one cannot be seen.
			diagnostics = append(diagnostics, unreachable(st)...)
		} else if keys := st.machine.HostKeys(); st.found.Generation == f.ours.Generation && !st.found.Wiped &&
			(old.PinnedKey == "" || slices.Index(keys, old.PinnedKey) == 0) {
			diagnostics = append(diagnostics, diag.Fail("A new address leads to the old machine", fmt.Sprintf(
				"Host %s has a new address and no `id` to go by, so the plan was to tear its instances down and deploy them anew. "+
					"But %s is the machine that they run on. Nothing was run. "+
					"Give the host an `id` under its present name, and the new address will only change data.",
				key, login(f.machines[key])), "hosts", key)...)
		}
	}
	return diagnostics
}

// firstNamed lists the machines that get their first id along with a new address,
// which is also how it looks when an id is added to a machine that is being replaced.
func firstNamed(prior *record.Record, plan *planner.Plan) []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(plan.Start.Machines)) {
		old, now := prior.Machines[key], plan.Start.Machines[key]
		if old.ID == "" && now.ID != "" && old.Marked != "" && now.Marked != "" && old.Endpoint() != now.Endpoint() {
			keys = append(keys, key)
		}
	}
	return keys
}

func (f *Fleet) checkFirstNames(keys []string) diag.List {
	var diagnostics diag.List
	for _, key := range keys {
		switch st := f.sites[key]; {
		case errors.Is(st.err, host.ErrHostKey), st.err == nil && st.found.Generation == "":
			diagnostics = append(diagnostics, diag.Fail("A first id came with another machine", fmt.Sprintf(
				"Host %s has an `id` for the first time, so the plan took it for the same machine. "+
					"But %s is not the one that its instances run on. Nothing was run. "+
					"Apply without the `id`, which deploys them there, and add it afterwards.",
				key, login(f.machines[key])), "hosts", key)...)
		case !st.reached:
			diagnostics = append(diagnostics, unreachable(st)...)
		}
	}
	return diagnostics
}

func unreachable(st *site) diag.List {
	return diag.Fail("A host cannot be reached", fmt.Sprintf("Host %s: %v. Nothing was run. Apply again when it answers.", st.key, st.err), "hosts", st.key)
}

func login(m record.Machine) string {
	if m.User == "" {
		return m.Endpoint().String()
	}
	return m.User + "@" + m.Endpoint().String()
}
