// Package health runs the checks of a refresh, and writes the drift that they find into the record.
package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// checksAtOnce bounds the checks on one host, so that they do not time out for their own number.
const checksAtOnce = 16

// Round is the checks of one refresh.
type Round struct {
	record    *record.Record
	byMachine map[string][]*probe
}

// Prepare finds the check of each place on which an instance rests.
func Prepare(r *record.Record, keys preview.Keys, secrets map[string]string) *Round {
	round := &Round{record: r, byMachine: map[string][]*probe{}}
	for _, name := range slices.Sorted(maps.Keys(r.Instances)) {
		in := r.Instances[name]
		for _, place := range in.Places {
			check, checked := r.TypeOf(in).Def.Checks[place]
			if !checked || in.Progress != nil || len(in.Undo) > 0 {
				continue
			}
			round.byMachine[in.Host] = append(round.byMachine[in.Host], &probe{
				instance: name, place: place, entry: in, check: check,
				action: runner.Check(r, name, in, place, secrets), err: keys.CheckSecrets(r, in),
			})
		}
	}
	return round
}

// Empty reports whether there is nothing to check.
func (round *Round) Empty() bool { return len(round.byMachine) == 0 }

// Run checks all machines at once, and reports whether the record has changed.
func (round *Round) Run(ctx context.Context, access fleet.Access) (changed bool, warnings diag.List) {
	visitor := fleet.NewVisitor(access, round.record)
	defer visitor.Close()
	var all sync.WaitGroup
	keys := slices.Sorted(maps.Keys(round.byMachine))
	hostErrs := make([]error, len(keys))
	for i, key := range keys {
		all.Go(func() { hostErrs[i] = round.checkMachine(ctx, visitor, key) })
	}
	all.Wait()
	var drifted, undecided []string
	grouped := groupMembers(round.record)
	for i, key := range keys {
		if hostErrs[i] != nil {
			undecided = append(undecided, fmt.Sprintf("Host %s: %v.", record.HostName(key), hostErrs[i]))
		}
		for _, p := range round.byMachine[key] {
			// Only a group's cap depends on this, and a state should not change for less.
			unreachable := hostErrs[i] != nil && !errors.Is(hostErrs[i], fleet.ErrUnknownRuns) && grouped[p.instance]
			changed, p.entry.Unreachable = changed || unreachable != p.entry.Unreachable, unreachable
			if hostErrs[i] != nil {
				continue
			}
			healthy, doubt := p.verdict()
			if doubt != "" {
				undecided = append(undecided, fmt.Sprintf("The check of %s at %s %s.", p.instance, p.place, doubt))
				continue
			}
			if changed = p.record(healthy) || changed; !healthy {
				drifted = append(drifted, p.describe())
			}
		}
	}
	return changed, slices.Concat(
		someOf("Checks have failed", "These instances have drifted, and an apply brings them back:", drifted),
		someOf("Some checks gave no answer", "This is not taken as drift.", undecided))
}

func someOf(summary, intro string, lines []string) diag.List {
	if most := 10; len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("And %d more.", len(lines)-most))
	} else if len(lines) == 0 {
		return nil
	}
	return diag.Warn(summary, intro+"\n\n"+strings.Join(lines, "\n"))
}

func groupMembers(r *record.Record) map[string]bool {
	members := map[string]bool{}
	for _, in := range r.Instances {
		for _, use := range in.Uses {
			for _, m := range use.Members {
				members[m.Instance] = members[m.Instance] || len(use.Members) > 1
			}
		}
	}
	return members
}

func (round *Round) checkMachine(ctx context.Context, visitor *fleet.Visitor, key string) error {
	machine, repair, err := visitor.Visit(ctx, key)
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for _, p := range round.byMachine[key] {
		if p.halfRepaired = p.repairedBy(round.record, repair); p.err == nil && !p.halfRepaired {
			checks.Go(func() error {
				// The host enforces the timeout, unless the host itself hangs.
				ctx, cancel := context.WithTimeout(ctx, p.check.Timeout+fleet.HangPatience)
				defer cancel()
				p.result, p.err = machine.Check(ctx, p.action)
				return nil
			})
		}
	}
	return checks.Wait()
}
