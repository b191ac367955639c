package fleet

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
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// objectionPatience is how long all actions wait for slow hosts to object.
const objectionPatience = 3 * time.Second

// Preflight reaches for every machine that a plan needs, and waits for those whose
// answer decides what may run. A host that is still booting delays only its own actions.
func (f *Fleet) Preflight(ctx context.Context, prior *record.Record, plan *planner.Plan, target *concerto.Target) diag.List {
	busy, wanted, decisive := plan.BusyMachines(), map[string]bool{}, map[string]bool{}
	for _, in := range target.Instances {
		wanted[in.Host] = true
	}
	for key, changes := range busy {
		removes := slices.ContainsFunc(changes, func(c *planner.Change) bool { return c.Removed })
		adds := slices.ContainsFunc(changes, func(c *planner.Change) bool { return c.Added })
		replaced := isReplaced(key, changes, target)
		decisive[key] = replaced || removes && f.config.ForgetUnreachable
		switch {
		case replaced:
			f.approach(ctx, key, once)
		case removes && !adds:
			f.approach(ctx, key, briefly)
		default:
			f.approach(ctx, key, fully)
		}
	}
	for _, key := range plan.MachineKeys {
		f.approach(ctx, key, briefly)
		decisive[key] = true
	}
	// What a refresh has doubted, or an assumption vouches for, is settled before anything runs.
	for key, m := range plan.Start.Machines {
		if m.Doubt != "" && wanted[key] || f.residents[key].someVouched() {
			f.approach(ctx, key, once)
			decisive[key] = true
		}
	}
	moves, named := readdressed(plan), slices.DeleteFunc(firstNamed(prior, plan), f.isLost)
	for _, key := range slices.AppendSeq(slices.Clone(named), maps.Keys(moves)) {
		f.approach(ctx, key, fully)
		decisive[key] = true
	}
	f.approachPeers(ctx, plan)
	// The rest only have their marker moved, set or released, if they answer.
	// An apply that was cut off may have left a marker that the record does not know.
	for key, m := range plan.Start.Machines {
		resumed := strings.HasPrefix(m.Stamp, Marker{Serial: f.ours.Serial}.stamp())
		if resumed || m.Marked != "" && (m.Marked != f.name || !wanted[key]) {
			f.approach(ctx, key, once)
		}
	}
	grace := time.After(objectionPatience)
	for _, st := range f.sorted() {
		if decisive[st.key] {
			wait(ctx, st.surveyed, nil)
		} else if !wait(ctx, st.tried, grace) {
			grace = time.After(0)
		}
		// A health gate would take such a host for silent.
		if st.awaitsLock.Load() {
			wait(ctx, st.surveyed, nil)
		}
	}
	if ctx.Err() != nil {
		return Interrupted(f.name)
	}
	var diagnostics diag.List
	for _, st := range f.sorted() {
		if closed(st.surveyed) {
			diagnostics = append(diagnostics, f.judge(st, busy[st.key], wanted[st.key], isReplaced(st.key, busy[st.key], target))...)
		}
	}
	return slices.Concat(diagnostics, f.checkMoves(moves), f.checkFirstNames(named))
}

// Interrupted reports a Ctrl-C that came before the first action.
func Interrupted(assembly string) diag.List {
	return diag.Fail("The apply was interrupted", fmt.Sprintf("No action of assembly %q was started.", assembly))
}

// isReplaced reports whether a machine may be gone: its host stands for another
// now, or has left the configuration while its instances go on elsewhere.
func isReplaced(key string, changes []*planner.Change, target *concerto.Target) bool {
	if _, renewed := target.Hosts[record.HostName(key)]; renewed || !record.IsRetired(key) {
		return record.IsRetired(key)
	}
	return !slices.ContainsFunc(changes, func(c *planner.Change) bool { return c.Successor == "" })
}

// errUnmarked tells a machine from its predecessor when both have one address and
// one host key, as images of one snapshot do.
var errUnmarked = errors.New("what answers at its address lacks the assembly's marker, so it is another machine")

// judge turns a machine's objection into an error, or notes that the machine is gone.
func (f *Fleet) judge(st *site, changes []*planner.Change, wanted, replaced bool) diag.List {
	if st.err == nil && (st.found.Generation == "" || st.found.Wiped) && f.machines[st.key].Marked != "" && replaced {
		st.err, st.reached = errUnmarked, false
	}
	if st.err == nil && f.inDoubt(st) && len(f.residents[st.key].staying) == 0 {
		return warnOfWiped(record.HostName(st.key), f.residents[st.key].leaving)
	}
	if st.err == nil || f.isLost(st.key) {
		return nil
	}
	name := record.HostName(st.key)
	var objection diag.Diagnostic
	objects, silent := errors.As(st.err, &objection), !st.reached && !errors.Is(st.err, host.ErrAuth)
	switch {
	case objects && objection.Kind == diag.NameTaken && !wanted:
		why := fmt.Sprintf("Host %s now belongs to another assembly named %q.", name, f.name)
		return f.forget(st, changes, "Another assembly has taken a host over", why)
	case objects:
		objection.Detail += " Nothing was run."
		return diag.List{objection}
	case silent && replaced:
		why := fmt.Sprintf("The former machine of host %s: %v.", name, st.err)
		return f.forget(st, changes, "A replaced machine no longer answers", why)
	case wanted && f.machines[st.key].Doubt != "":
		return unreachable(st)
	case !st.reached && f.config.ForgetUnreachable:
		return f.forget(st, changes, "Instances on an unreachable host are forgotten", fmt.Sprintf("Host %s: %v.", name, st.err))
	}
	return nil
}

func (f *Fleet) forget(st *site, changes []*planner.Change, summary, why string) diag.List {
	f.gone[st.key] = true
	var removed []string
	for _, c := range changes {
		if c.Removed {
			removed = append(removed, c.Instance)
		}
	}
	if removed == nil {
		return nil
	}
	return diag.Warn(summary, why+" These are dropped from the record without any action: "+phrase.Names(removed, 12)+".")
}
