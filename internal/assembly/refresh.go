package assembly

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// checkPatience is how long a dead host can delay a plan.
	checkPatience = 5 * time.Second
	// hangPatience is how long a host that is connected may take over a small request.
	hangPatience = 30 * time.Second
	// checksAtOnce bounds the checks on one host, which must not time out for their own number.
	checksAtOnce = 16
)

// Refresh merges the journal into a record and runs the checks. After errors the State is nil.
func (s *Service) Refresh(ctx context.Context, stored string) (*State, diag.List) {
	r, changed, superseded, diagnostics := s.recall(stored)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	if changed {
		diagnostics = append(diagnostics, warning("The journal is ahead of the state",
			fmt.Sprintf("An apply of assembly %q ended before Terraform had saved its result. What it did has been read from the work directory.", r.Name)))
	}
	if r.Creating && !changed && !superseded {
		diagnostics = append(diagnostics, s.offerToCreate(r)...)
	}
	if !s.settings.SkipChecks && !superseded {
		observed, more := s.runChecks(ctx, r)
		changed, diagnostics = changed || observed, append(diagnostics, more...)
	}
	if ctx.Err() != nil {
		return nil, diag.Fail("The refresh was interrupted", "Nothing was changed.")
	}
	if changed {
		stored = r.Encode()
	}
	return stateOf(r, stored), diagnostics
}

// probe is one check of one place.
type probe struct {
	instance, place string
	entry           *record.Instance
	check           concerto.CheckDef
	action          host.Action
	result          host.Result
	err             error
	// halfHealed is set when an apply that the state does not know has begun to heal it.
	halfHealed bool
}

var errUnknownRuns = errors.New("an apply that this state does not know has run actions there")

func (s *Service) runChecks(ctx context.Context, r *record.Record) (changed bool, diagnostics diag.List) {
	byMachine := s.probes(r)
	if len(byMachine) == 0 {
		return false, nil
	}
	if s.settings.Unknown {
		return false, diag.List{warning("Checks were not run", "Part of the provider block is not known yet.")}
	}
	if err := s.dir.create(); err != nil {
		return false, diag.List{warning("Checks were not run", diag.Sentence(err))}
	}
	machines := s.pool()
	defer machines.Close()
	knows := knowledgeOf(r)
	var all sync.WaitGroup
	hostErrs := make([]error, len(byMachine))
	keys := slices.Sorted(maps.Keys(byMachine))
	for i, key := range keys {
		all.Go(func() { hostErrs[i] = s.checkMachine(ctx, machines, r, knows, key, byMachine[key]) })
	}
	all.Wait()
	var drifted, undecided []string
	grouped := groupMembers(r)
	for i, key := range keys {
		if hostErrs[i] != nil {
			undecided = append(undecided, fmt.Sprintf("Host %s: %v.", record.HostName(key), hostErrs[i]))
		}
		for _, p := range byMachine[key] {
			// Only a group's cap depends on this, and a state should not change for less.
			unreachable := hostErrs[i] != nil && !errors.Is(hostErrs[i], errUnknownRuns) && grouped[p.instance]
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
	return diag.List{warning(summary, intro+"\n\n"+strings.Join(lines, "\n"))}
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

func (s *Service) probes(r *record.Record) map[string][]*probe {
	byMachine := map[string][]*probe{}
	for _, name := range slices.Sorted(maps.Keys(r.Instances)) {
		in := r.Instances[name]
		t := r.TypeOf(in)
		for _, place := range in.Places {
			check, checked := t.Def.Checks[place]
			if !checked || in.Progress != nil || len(in.Undo) > 0 {
				continue
			}
			p := &probe{instance: name, place: place, entry: in, check: check, action: runner.Check(r, name, in, place, s.settings.Secrets)}
			if param, _ := s.missingSecret(r, in); param != "" {
				p.err = fmt.Errorf("the provider block lacks the secret of its parameter %s", param)
			} else if port := s.missingReadSecret(r, in); port != "" {
				p.err = fmt.Errorf("the provider block lacks a secret that it has read through its port %s", port)
			}
			byMachine[in.Host] = append(byMachine[in.Host], p)
		}
	}
	return byMachine
}

func (s *Service) checkMachine(ctx context.Context, machines pool, r *record.Record, knows knowledge, key string, probes []*probe) error {
	target, err := s.hostTarget(r.Machines, key)
	if err != nil {
		return err
	}
	target.ConnectTimeout = checkPatience
	m := machines.machine(target)
	// Connecting costs CPU here, so many hosts at once get longer.
	reach, cancel := context.WithTimeout(ctx, checkPatience+time.Duration(len(r.Machines))*50*time.Millisecond)
	defer cancel()
	if err := m.Probe(reach); err != nil {
		return err
	}
	healing, err := checkOwnership(ctx, m, r, knows)
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for _, p := range probes {
		if p.halfHealed = p.healedBy(r, healing); p.err == nil && !p.halfHealed {
			checks.Go(func() error {
				// The host enforces the timeout, unless the host itself hangs.
				ctx, cancel := context.WithTimeout(ctx, p.check.Timeout+hangPatience)
				defer cancel()
				p.result, p.err = m.Check(ctx, p.action)
				return nil
			})
		}
	}
	return checks.Wait()
}

// checkOwnership makes sure that what a check sees is not the work of another apply.
// One of the same configuration can only have been healing; its runs are returned.
func checkOwnership(ctx context.Context, m machine, r *record.Record, knows knowledge) (healing []record.RunID, err error) {
	ctx, cancel := context.WithTimeout(ctx, hangPatience)
	defer cancel()
	text, err := m.Marker(ctx, r.Name)
	if err != nil {
		return nil, err
	}
	found, err := parseMarker(text)
	if err != nil || found.Generation != r.Generation {
		return nil, err
	}
	runs, err := m.Runs(ctx, found.Space)
	_, unknown := knows.sort(found, runs)
	unknown = slices.DeleteFunc(unknown, func(id record.RunID) bool { return knows.undos[id] })
	if len(unknown) > 0 && (r.Open || found.Serial != knows.serial || found.Digest != r.Digest) {
		return nil, errUnknownRuns
	}
	return unknown, err
}

// healedBy reports whether some runs include the start of this instance's healing.
// The drift is then taken to last, so that the same plan comes out and collects them.
func (p *probe) healedBy(r *record.Record, runs []record.RunID) bool {
	ran := func(transition string, undo bool) bool {
		return len(runs) > 0 && slices.Contains(runs, record.RunID{Serial: runs[0].Serial, Name: r.NextRun(p.instance, transition, undo).Name, Count: 1})
	}
	t := r.TypeOf(p.entry)
	if t.Def.Transitions[p.check.Undo].Run != "" {
		return ran(p.check.Undo, true)
	}
	for name, tr := range t.Def.Transitions {
		if tr.From == p.check.Fallback && ran(name, false) {
			return true
		}
	}
	return false
}

// verdict tells a service that is down from a check that could not look.
func (p *probe) verdict() (healthy bool, doubt string) {
	const cannotExecute, notFound = 126, 127
	switch outcome := p.result.Outcome; {
	case p.err != nil:
		return false, "could not be run: " + p.err.Error()
	case p.halfHealed:
		return false, ""
	case outcome == host.Succeeded || outcome == host.BadOutput:
		return true, ""
	case outcome == host.Failed && (p.result.ExitCode == cannotExecute || p.result.ExitCode == notFound):
		return false, fmt.Sprintf("ended with exit code %d: a command in it was not found or could not be run", p.result.ExitCode)
	case outcome == host.Failed || outcome == host.TimedOut:
		return false, ""
	default:
		return false, "was " + runner.Summary(p.result)
	}
}

// record stores an observation, and reports whether it is news.
func (p *probe) record(healthy bool) bool {
	_, drifted := p.entry.Drift[p.place]
	if healthy {
		delete(p.entry.Drift, p.place)
	} else if p.entry.Drift == nil {
		p.entry.Drift = map[string]string{p.place: record.CheckDigest(p.check)}
	} else {
		p.entry.Drift[p.place] = record.CheckDigest(p.check)
	}
	return drifted == healthy
}

func (p *probe) describe() string {
	if p.halfHealed {
		return fmt.Sprintf("  %s was being healed by an apply whose result was never saved", p.instance)
	}
	text := fmt.Sprintf("  %s is no longer at %s (%s)", p.instance, p.place, runner.Summary(p.result))
	if tail := lastLines(p.result.Log); len(tail) > 0 {
		text += ": " + tail[len(tail)-1]
	}
	return text
}
