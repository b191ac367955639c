package assembly

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// probePatience bounds one attempt to connect.
	probePatience = 10 * time.Second
	// removalPatience is how long a host is retried on which instances are only removed or changed.
	removalPatience = 15 * time.Second
	// objectionPatience is how long all actions wait for slow hosts to object.
	objectionPatience = 3 * time.Second
)

// preflight reaches for every machine that the plan needs, and waits for those
// whose answer decides what may run. A host that is still booting delays only its own actions.
func (op *operation) preflight(ctx context.Context, plan *planner.Plan) diag.List {
	f, busy := op.fleet, busyMachines(plan)
	wanted := map[string]bool{}
	for _, in := range op.target.Instances {
		wanted[in.Host] = true
	}
	decisive := map[string]bool{}
	for key, changes := range busy {
		removes := slices.ContainsFunc(changes, func(c *planner.Change) bool { return c.Removed })
		adds := slices.ContainsFunc(changes, func(c *planner.Change) bool { return c.Added })
		patience := time.Duration(0)
		if removes && !adds {
			patience = removalPatience
		}
		gone := op.mayBeGone(key, changes)
		decisive[key] = gone || removes && op.settings.ForgetUnreachable
		f.approach(ctx, key, patience, !gone)
	}
	for _, key := range plan.MachineKeys {
		f.approach(ctx, key, removalPatience, true)
		decisive[key] = true
	}
	moves := readdressed(plan)
	for key := range moves {
		f.approach(ctx, key, 0, true)
		decisive[key] = true
	}
	named := op.firstNamed(plan)
	for _, key := range named {
		f.approach(ctx, key, 0, true)
		decisive[key] = true
	}
	// The rest only have their marker moved, set or released, if they answer.
	// An apply that was cut off may have left one that the record does not know.
	for key, m := range plan.Start.Machines {
		resumed := strings.HasPrefix(m.Stamp, marker{Serial: f.ours.Serial}.stamp())
		if m.Adopted || resumed || m.Marked != "" && (m.Marked != f.name || !wanted[key]) {
			f.approach(ctx, key, 0, false)
		}
	}
	grace := time.After(objectionPatience)
	for _, st := range f.sorted() {
		if decisive[st.key] {
			wait(ctx, st.surveyed, nil)
		} else if !wait(ctx, st.tried, grace) {
			grace = time.After(0)
		}
	}
	if ctx.Err() != nil {
		return interrupted(f.name)
	}
	return slices.Concat(op.judgeSurveys(busy, wanted), op.checkMoves(moves), op.checkFirstNames(named))
}

func wait(ctx context.Context, done chan struct{}, timeout <-chan time.Time) bool {
	select {
	case <-done:
		return true
	case <-timeout:
	case <-ctx.Done():
	}
	return false
}

// mayBeGone reports whether a machine was replaced: its host stands for another
// now, or has left the configuration while its instances go on elsewhere.
func (op *operation) mayBeGone(key string, changes []*planner.Change) bool {
	name := record.HostName(key)
	if _, renewed := op.target.Hosts[name]; name == key || renewed {
		return name != key
	}
	return !slices.ContainsFunc(changes, func(c *planner.Change) bool { return c.Successor == "" })
}

// readdressed maps each new machine to an old one that it takes instances from and might really be.
func readdressed(plan *planner.Plan) map[string]string {
	moves := map[string]string{}
	for _, c := range plan.Changes {
		old, now := plan.Start.Machines[c.Entry.Host], plan.Start.Machines[c.Successor]
		retired := record.HostName(c.Entry.Host) != c.Entry.Host
		if c.Successor != "" && c.Successor != concerto.Local && retired && old.Marked != "" && now.Marked == "" && (old.ID == "" || now.ID == "") {
			moves[c.Successor] = c.Entry.Host
		}
	}
	return moves
}

func (op *operation) checkMoves(moves map[string]string) diag.List {
	var diagnostics diag.List
	for _, key := range slices.Sorted(maps.Keys(moves)) {
		st, old := op.fleet.sites[key], op.fleet.machines[moves[key]]
		if !st.reached {
			// Tearing the old machine down is no use, and may be fatal, while the new one cannot be seen.
			diagnostics = append(diagnostics, diag.Fail("A host cannot be reached", fmt.Sprintf("Host %s: %v. Nothing was run.", key, st.err), "hosts", key)...)
		} else if keys := st.machine.HostKeys(); st.found.Generation == op.fleet.ours.Generation && (old.PinnedKey == "" || slices.Index(keys, old.PinnedKey) == 0) {
			diagnostics = append(diagnostics, diag.Fail("A new address leads to the old machine", fmt.Sprintf(
				"Host %s has a new address and no `id` to go by, so the plan was to tear its instances down and deploy them anew. But %s is the machine that they run on. "+
					"Nothing was run. Give the host an `id` under its present name, and the new address will only change data.", key, address(op.fleet.machines[key])), "hosts", key)...)
		}
	}
	return diagnostics
}

// firstNamed lists the machines that get their first id along with a new address,
// which is also how it looks when an id is added to a machine that is being replaced.
func (op *operation) firstNamed(plan *planner.Plan) []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(plan.Start.Machines)) {
		old, now := op.prior.Machines[key], plan.Start.Machines[key]
		if old.ID == "" && now.ID != "" && old.Marked != "" && now.Marked != "" && (old.Address != now.Address || old.Port != now.Port) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (op *operation) checkFirstNames(keys []string) diag.List {
	var diagnostics diag.List
	for _, key := range keys {
		switch st := op.fleet.sites[key]; {
		case errors.Is(st.err, host.ErrHostKey), st.err == nil && st.found.Generation == "":
			diagnostics = append(diagnostics, diag.Fail("A first id came with another machine", fmt.Sprintf(
				"Host %s has an `id` for the first time, so the plan took it for the same machine. But %s is not the one that its instances run on. "+
					"Nothing was run. Apply without the `id`, which deploys them there, and add it afterwards.", key, address(op.fleet.machines[key])), "hosts", key)...)
		case !st.reached:
			diagnostics = append(diagnostics, diag.Fail("A host cannot be reached", fmt.Sprintf("Host %s: %v. Nothing was run.", key, st.err), "hosts", key)...)
		}
	}
	return diagnostics
}

// errUnmarked tells a machine from its predecessor when both have one address and one host key, as images of one snapshot do.
var errUnmarked = errors.New("what answers at its address lacks the assembly's marker, so it is another machine")

// judgeSurveys turns objections into errors, and notes the machines that count as lost.
func (op *operation) judgeSurveys(busy map[string][]*planner.Change, wanted map[string]bool) diag.List {
	var diagnostics diag.List
	for _, st := range op.fleet.sorted() {
		if !closed(st.surveyed) {
			continue
		}
		name, changes := record.HostName(st.key), busy[st.key]
		if st.err == nil && st.found.Generation == "" && op.fleet.machines[st.key].Marked != "" && op.mayBeGone(st.key, changes) {
			st.err, st.reached = errUnmarked, false
		}
		if st.err == nil {
			continue
		}
		var removed []string
		for _, c := range changes {
			if c.Removed {
				removed = append(removed, c.Instance)
			}
		}
		forget := func(summary, why string) {
			if op.lost[st.key] = true; len(removed) > 0 {
				diagnostics = append(diagnostics, warning(summary, fmt.Sprintf("%s These are dropped from the record without any action: %s.", why, list(removed, 12))))
			}
		}
		var refused *refusal
		silent := !st.reached && !errors.Is(st.err, host.ErrAuth)
		switch {
		case errors.As(st.err, &refused) && refused.foreign && !wanted[st.key]:
			forget("Another assembly has taken a host over", fmt.Sprintf("Host %s now belongs to another assembly named %q.", name, op.fleet.name))
		case refused != nil:
			diagnostics = append(diagnostics, diag.Fail(refused.summary, refused.detail+" Nothing was run.")...)
		case silent && op.mayBeGone(st.key, changes):
			forget("A replaced machine no longer answers", fmt.Sprintf("The former machine of host %s: %v.", name, st.err))
		case !st.reached && op.settings.ForgetUnreachable:
			forget("Instances on an unreachable host are forgotten", fmt.Sprintf("Host %s: %v.", name, st.err))
		}
	}
	return diagnostics
}
