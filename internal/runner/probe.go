package runner

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// ChecksAtOnce bounds the checks on one host, so that they do not time out for their own number.
	ChecksAtOnce = 16
	// hostPatience is how long a gate or a soak waits for a host, beyond the timeout of a check.
	hostPatience = 15 * time.Second
)

// probe is one look at a member: the check of a place, or only whether its host answers.
type probe struct {
	ledger.Member
	// place is empty if there is no check to run.
	place, machine string
	action         host.Action
	result         host.Result
	err            error
}

// probesOf prepares the looks at a member. They can run aside, since they hold nothing of the record.
func (r *run) probesOf(m ledger.Member) []*probe {
	var probes []*probe
	for _, place := range m.Places {
		if !r.SkipChecks {
			probes = append(probes, &probe{Member: m, place: place, machine: m.Entry.Host, action: Check(r.record, m.Instance, m.Entry, place, r.Secrets)})
		}
	}
	if probes == nil {
		probes = []*probe{{Member: m, machine: m.Entry.Host}}
	}
	return probes
}

// look runs probes, on all their machines at once.
func (r *run) look(probes []*probe) {
	byMachine := map[string][]*probe{}
	for _, p := range probes {
		byMachine[p.machine] = append(byMachine[p.machine], p)
	}
	var all sync.WaitGroup
	for key, probes := range byMachine {
		all.Go(func() { r.lookAt(key, probes) })
	}
	all.Wait()
}

func (r *run) lookAt(key string, probes []*probe) {
	opening, cancel := context.WithTimeout(r.ctx, hostPatience)
	defer cancel()
	access, err := r.Open(opening, key)
	run := func(action host.Action) (host.Result, error) {
		if err != nil {
			return host.Result{}, err
		}
		ctx, cancel := context.WithTimeout(r.ctx, action.Timeout+hostPatience)
		defer cancel()
		return access.Machine.Check(ctx, action)
	}
	var checks errgroup.Group
	checks.SetLimit(ChecksAtOnce)
	// One answer of the host serves all its members without a check.
	answers := sync.OnceValue(func() error { _, err := run(host.Action{Script: ":", Timeout: time.Second}); return err })
	for _, p := range probes {
		checks.Go(func() error {
			if p.place == "" {
				p.err = answers()
			} else {
				p.result, p.err = run(p.action)
			}
			return nil
		})
	}
	_ = checks.Wait() // Each probe keeps its own error.
}

// trouble returns what a probe has found wrong with its member, or nil. A check that could not look is only reported.
func (r *run) trouble(p *probe) *Failure {
	failure := &Failure{Instance: p.Instance, Place: p.place, Host: record.HostName(p.machine), Err: p.err, Log: p.result.Log}
	healthy, doubt := Verdict(p.result, p.err)
	switch {
	case p.err != nil:
		failure.Summary = doubt
	case healthy || p.place == "":
		return nil
	case doubt != "":
		failure.Summary, failure.Broken = doubt, true
		r.noteBroken(*failure)
		return nil
	default:
		failure.Summary = Summary(p.result)
	}
	return failure
}

// noteBroken reports a check that could not look, once.
func (r *run) noteBroken(failure Failure) {
	if key := [2]string{failure.Instance, failure.Place}; !r.broken[key] {
		r.broken[key], r.Failures = true, append(r.Failures, failure)
	}
}
