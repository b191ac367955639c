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
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/seal"
	"terraform-provider-concerto/internal/store/record"
)

// secondLook is for how long a check that fails is asked again, since one miss may be a service that is only busy.
const secondLook = time.Second

// Round is the checks of one refresh.
type Round struct {
	record    *record.Record
	byMachine map[string][]*check.Check
	files     map[string]runner.Chores
	// vacant lists the machines that are only asked for the receipts of an apply whose result was lost.
	vacant []string
	keys   preview.Keys
	sealer seal.Sealer
}

// Prepare finds the check of each place on which an instance rests, and the script `last` of each member in service.
func Prepare(r *record.Record, keys preview.Keys, secrets map[string]string) *Round {
	round := &Round{record: r, byMachine: map[string][]*check.Check{}, files: map[string]runner.Chores{}, keys: keys, sealer: seal.Sealer{Record: r, Secrets: secrets}}
	// sealed holds the machines whose markers can tell whether a secret has changed.
	sealed := map[string]bool{}
	for name, in := range r.Residents() {
		if r.IsLost(in) {
			continue
		}
		if len(round.sealer.Holds(in)) > 0 {
			sealed[in.Host] = true
		}
		round.prepareFiles(name, in)
		checks := runner.Checks(r, name, in, r.CheckedPlaces(in), secrets)
		if state := r.Serving(in); r.Groups[in.Group].Last != "" && state != nil && state.InService(in.Behaviors) {
			checks = append(checks, runner.Last(r, name, in, secrets))
		}
		for _, c := range checks {
			if err := keys.CheckSecrets(r, in); err != nil {
				c.Verdict, c.Why = check.Broken, "could not be run: "+err.Error()
			}
			if _, known := in.Drift[c.Place]; c.Place != "" && !known {
				c.Within, c.While = secondLook, []check.Verdict{check.Sick}
			}
			round.byMachine[in.Host] = append(round.byMachine[in.Host], c)
		}
	}
	// Only its marker can tell whether a machine without checks was wiped, or has seen a later apply.
	for key := range r.Inhabited() {
		m := r.Machines[key]
		if round.byMachine[key] == nil && m.State != concerto.HostLost && (m.ExpectsMarker(key) || m.Doubt != "" || sealed[key] || round.files[key] != nil) {
			round.byMachine[key] = []*check.Check{}
		}
	}
	return round
}

// AskVacant adds the hosts on which the record has no instance. An apply that has left no journal may have deployed one there.
func (round *Round) AskVacant() {
	inhabited := round.record.Inhabited()
	for key := range round.record.Searchable() {
		if !inhabited[key] && key != concerto.Local {
			round.vacant = append(round.vacant, key)
		}
	}
}

// OnlyOwed leaves out all checks but those that the end of a change has left owed.
func (round *Round) OnlyOwed() {
	for key, checks := range round.byMachine {
		round.byMachine[key] = slices.DeleteFunc(checks, func(c *check.Check) bool { return !round.record.Instances[c.Instance].Repairing })
	}
	maps.DeleteFunc(round.byMachine, func(_ string, checks []*check.Check) bool { return len(checks) == 0 })
}

// HasChecks reports whether some instance has a check to run.
func (round *Round) HasChecks() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(round.byMachine)), func(probes []*check.Check) bool { return len(probes) > 0 })
}

// Empty reports whether there is no machine to ask.
func (round *Round) Empty() bool { return len(round.byMachine) == 0 && len(round.vacant) == 0 }

// Run checks all machines at once, and reports whether the record has changed.
func (round *Round) Run(ctx context.Context, access fleet.Access) (changed bool, warnings diag.List) {
	visitor := fleet.NewVisitor(access, round.record)
	defer visitor.Close()
	var vacant sync.WaitGroup
	var used atomic.Bool
	for _, key := range round.vacant {
		vacant.Go(func() {
			if visit, err := visitor.Visit(ctx, key); err == nil && visit.Behind {
				used.Store(true)
			}
		})
	}
	keys, visits, hostErrs := round.ask(ctx, visitor)
	vacant.Wait()
	if used.Load() || slices.ContainsFunc(visits, func(v fleet.Visit) bool { return v.Behind }) {
		r := round.record
		if learned := runner.Fold(r, r, visitor.Recover(ctx), round.sealer.Secrets); len(learned) > 0 {
			warnings = diag.Warn("The hosts are ahead of the state", fmt.Sprintf(
				"An apply of assembly %q ended before Terraform had saved its result. What it did has been read from the receipts of %s.",
				r.Name, phrase.Names(learned, 8)))
		}
		visitor.Reread()
		changed, r.Recovered, round = true, true, Prepare(r, round.keys, round.sealer.Secrets)
		keys, visits, hostErrs = round.ask(ctx, visitor)
	}
	sealKeys := map[string]string{}
	for i, key := range keys {
		sealKeys[key] = visits[i].SealKey
	}
	changed = round.sealer.Compare(sealKeys).Changed || changed
	filesChanged, fileWarnings := round.noteFiles()
	changed, warnings = changed || filesChanged, append(warnings, fileWarnings...)
	var found observations
	for i, key := range keys {
		found.noteMachine(round.record, key, visits[i], hostErrs[i], round.byMachine[key])
	}
	found.noteUnchecked(round.record, keys, hostErrs)
	return changed || found.changed, append(warnings, found.warnings()...)
}

func someOf(summary, intro string, lines []string) diag.List {
	if most := 10; len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("And %d more.", len(lines)-most))
	} else if len(lines) == 0 {
		return nil
	}
	return diag.Warn(summary, intro+"\n\n"+strings.Join(lines, "\n"))
}

// ask visits all machines at once, and runs the checks on those that bear the record out.
func (round *Round) ask(ctx context.Context, visitor *fleet.Visitor) (keys []string, visits []fleet.Visit, errs []error) {
	keys = slices.Sorted(maps.Keys(round.byMachine))
	visits, errs = make([]fleet.Visit, len(keys)), make([]error, len(keys))
	var all sync.WaitGroup
	for i, key := range keys {
		all.Go(func() {
			visits[i], errs[i] = visitor.Visit(ctx, key)
			for _, c := range round.files[key] {
				c.Err = errs[i]
			}
			if errs[i] != nil || visits[i].Doubt != "" || visits[i].Behind {
				return
			}
			round.compareFiles(ctx, key, visits[i].Machine, &all)
			checks := slices.DeleteFunc(slices.Clone(round.byMachine[key]), func(c *check.Check) bool { return c.Verdict != 0 })
			check.NewDriver(func(context.Context, string) (check.Machine, error) { return visits[i].Machine, nil }).Run(ctx, checks)
		})
	}
	all.Wait()
	return keys, visits, errs
}

// lastWords says how a script ended, with the last lines of its log.
func lastWords(summary string, log []byte) string {
	text := "(" + summary + ")"
	switch tail := report.LastLines(log); {
	case len(tail) == 0:
		text += ", and printed nothing"
	case len(tail) == 1:
		text += ": " + tail[0]
	case len(tail) > 1:
		text += ":\n    " + strings.Join(tail[max(0, len(tail)-5):], "\n    ")
	}
	return text
}
