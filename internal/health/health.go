// Package health asks the machines, for a refresh, whether they still are as the record has them.
// It writes the drift that checks find, and the doubts that markers raise, into the record.
package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/seal"
	"terraform-provider-concerto/internal/store/record"
)

// Round is the checks of one refresh.
type Round struct {
	record    *record.Record
	byMachine map[string][]*probe
	// sealed holds the machines whose markers can tell whether a secret has changed.
	sealed map[string]bool
	sealer seal.Sealer
}

// Prepare finds the check of each place on which an instance rests, and the script `last` of each member in service.
func Prepare(r *record.Record, keys preview.Keys, secrets map[string]string) *Round {
	round := &Round{record: r, byMachine: map[string][]*probe{}, sealed: map[string]bool{}, sealer: seal.Sealer{Record: r, Secrets: secrets}}
	for name, in := range r.Residents() {
		if r.IsLost(in) {
			continue
		}
		if len(round.sealer.Holds(in)) > 0 {
			round.sealed[in.Host] = true
		}
		checks := runner.Checks(r, name, in, r.CheckedPlaces(in), secrets)
		if state := r.Serving(in); r.Groups[in.Group].Last != "" && state != nil && state.InService(in.Behaviors) {
			checks = append(checks, runner.Last(r, name, in, secrets))
		}
		for _, c := range checks {
			if err := keys.CheckSecrets(r, in); err != nil {
				c.Verdict, c.Why = check.Broken, "could not be run: "+err.Error()
			}
			round.byMachine[in.Host] = append(round.byMachine[in.Host], &probe{Check: c, entry: in})
		}
	}
	// Only its marker can tell whether a machine without checks was wiped, or has seen a later apply.
	for key := range r.Inhabited() {
		m := r.Machines[key]
		if round.byMachine[key] == nil && m.State != concerto.HostLost && (m.ExpectsMarker(key) || m.Doubt != "" || round.sealed[key]) {
			round.byMachine[key] = []*probe{}
		}
	}
	return round
}

// HasChecks reports whether some instance has a check to run.
func (round *Round) HasChecks() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(round.byMachine)), func(probes []*probe) bool { return len(probes) > 0 })
}

// Empty reports whether there is no machine to ask.
func (round *Round) Empty() bool { return len(round.byMachine) == 0 }

// Run checks all machines at once, and reports whether the record has changed.
func (round *Round) Run(ctx context.Context, access fleet.Access) (changed bool, warnings diag.List) {
	visitor := fleet.NewVisitor(access, round.record)
	defer visitor.Close()
	var all sync.WaitGroup
	keys := slices.Sorted(maps.Keys(round.byMachine))
	visits, hostErrs := make([]fleet.Visit, len(keys)), make([]error, len(keys))
	for i, key := range keys {
		all.Go(func() { visits[i], hostErrs[i] = round.checkMachine(ctx, visitor, key) })
	}
	all.Wait()
	sealKeys := map[string]string{}
	for i, key := range keys {
		sealKeys[key] = visits[i].SealKey
	}
	changed = round.sealer.Compare(sealKeys).Changed
	var drifted, undecided, doubted []string
	for i, key := range keys {
		m := round.record.Machines[key]
		if hostErrs[i] == nil {
			changed, m.Doubt = changed || m.Doubt != visits[i].Doubt, visits[i].Doubt
			round.record.Machines[key] = m
		} else if len(round.byMachine[key]) > 0 {
			// A plan without checks needs no host, so a silent one is worth no warning.
			undecided = append(undecided, fmt.Sprintf("Host %s: %v.", record.HostName(key), hostErrs[i]))
		}
		if m.Doubt != "" {
			doubted = append(doubted, fmt.Sprintf("Host %s: %s.", record.HostName(key), findings[m.Doubt]))
		}
		for _, p := range round.byMachine[key] {
			runner.Excuse(round.record, p.entry, p.Check)
			undecisive := p.Verdict == check.Silent || p.Verdict == check.Broken
			if p.Place == "" {
				last := p.Verdict == check.Healthy
				changed, p.entry.Last = changed || last != p.entry.Last, last
				if undecisive {
					undecided = append(undecided, fmt.Sprintf("The script `last` on %s %s.", p.Instance, p.Why))
				}
				continue
			}
			unreachable := hostErrs[i] != nil
			changed, p.entry.Unreachable = changed || unreachable != p.entry.Unreachable, unreachable
			if hostErrs[i] != nil || (m.Doubt != "" || p.steppedAside) && !p.halfRepaired {
				continue
			}
			if undecisive {
				undecided = append(undecided, fmt.Sprintf("The check of %s at %s %s.", p.Instance, p.Place, p.Why))
				continue
			}
			changed = p.entry.Observe(round.record.TypeOf(p.entry), p.Place, p.Verdict == check.Healthy) || changed
			if p.Verdict != check.Healthy {
				drifted = append(drifted, p.describe())
			} else if p.entry.Repairing && p.entry.Progress == nil && len(p.entry.Drift) == 0 {
				changed, p.entry.Repairing = true, false
			}
		}
	}
	return changed, slices.Concat(
		someOf("The state may be out of date", "The instances of these hosts have the condition `unknown`. "+
			"An apply looks again, and goes on from what it finds or says how to.", doubted),
		someOf("Checks have failed", "These instances have drifted, and an apply brings them back:", drifted),
		someOf("Some checks gave no answer", "This is not taken as drift.", undecided))
}

var findings = map[record.Doubt]string{
	record.Unmarked:    "the assembly's marker is gone",
	record.Taken:       "the assembly was destroyed there, or another has taken its name",
	record.UnknownRuns: "an apply that this state does not know has run actions there",
}

func someOf(summary, intro string, lines []string) diag.List {
	if most := 10; len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("And %d more.", len(lines)-most))
	} else if len(lines) == 0 {
		return nil
	}
	return diag.Warn(summary, intro+"\n\n"+strings.Join(lines, "\n"))
}

func (round *Round) checkMachine(ctx context.Context, visitor *fleet.Visitor, key string) (fleet.Visit, error) {
	visit, err := visitor.Visit(ctx, key)
	if err != nil {
		return visit, err
	}
	var checks []*check.Check
	for _, p := range round.byMachine[key] {
		p.recognise(round.record, visit.Repair)
		if p.Verdict == 0 && !p.halfRepaired && !p.steppedAside && visit.Doubt == "" {
			checks = append(checks, p.Check)
		}
	}
	check.NewDriver(func(context.Context, string) (check.Machine, error) { return visit.Machine, nil }).Run(ctx, checks)
	return visit, nil
}
