package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/store/record"
)

const (
	// HangPatience is how long a host that is connected may take over a small request.
	HangPatience = 30 * time.Second
	// A check that fails is repeated after firstRecheck, and then less and less often.
	firstRecheck, slowestRecheck = 100 * time.Millisecond, 2 * time.Second
)

// Verdict tells a service that is down from a check that could not look, which doubt then explains.
func Verdict(result host.Result, err error) (healthy bool, doubt string) {
	const cannotExecute, notFound = 126, 127
	switch outcome := result.Outcome; {
	case err != nil:
		return false, "could not be run: " + err.Error()
	case outcome == host.Succeeded || outcome == host.BadOutput:
		return true, ""
	case outcome == host.Failed && (result.ExitCode == cannotExecute || result.ExitCode == notFound):
		return false, fmt.Sprintf("ended with exit code %d: a command in it was not found or could not be run", result.ExitCode)
	case outcome == host.Failed || outcome == host.TimedOut:
		return false, ""
	default:
		return false, "was " + Summary(result)
	}
}

// RunCheck runs a check once. The host enforces its timeout, unless the host itself hangs.
func RunCheck(ctx context.Context, machine Machine, action host.Action) (host.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, action.Timeout+HangPatience)
	defer cancel()
	return machine.Check(ctx, action)
}

// awaitHealth repeats a check until it passes or cannot look, or patience has run out. It returns the last result.
func awaitHealth(ctx context.Context, machine Machine, action host.Action, patience time.Duration) (host.Result, error) {
	deadline := time.Now().Add(patience)
	for pause := firstRecheck; ; pause = min(2*pause, slowestRecheck) {
		result, err := RunCheck(ctx, machine, action)
		left := time.Until(deadline)
		if healthy, doubt := Verdict(result, err); healthy || doubt != "" || left <= 0 {
			return result, err
		}
		select {
		case <-time.After(min(pause, left)):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

// placeCheck is the check of one place, with its result.
type placeCheck struct {
	place    string
	action   host.Action
	patience time.Duration
	result   host.Result
	err      error
}

// verify runs the checks of the places on which an instance rests, and tells the engine whether it is healthy.
func (r *run) verify(v ledger.Verification) {
	giveUp := func() { r.Ledger.Reject(v, nil) }
	switch {
	case r.stopping():
		giveUp()
		return
	case r.SkipChecks:
		r.Ledger.Pass(v)
		return
	case !r.admit(v.Entry.Host, func() { r.verify(v) }, giveUp):
		return
	case r.overtaken(v.Instance):
		r.Ledger.Pass(v)
		return
	}
	var checks []*placeCheck
	for _, place := range r.record.CheckedPlaces(v.Entry) {
		checks = append(checks, &placeCheck{
			place: place, action: Check(r.record, v.Instance, v.Entry, place, r.Secrets),
			patience: r.record.TypeOf(v.Entry).Def.Checks[place].Patience(),
		})
	}
	machine := r.sites[v.Entry.Host].Machine
	r.Report.Note(v.Instance + " is checked")
	r.await(func() func() {
		var all sync.WaitGroup
		for _, c := range checks {
			all.Go(func() { c.result, c.err = awaitHealth(r.ctx, machine, c.action, c.patience) })
		}
		all.Wait()
		return func() { r.verified(v, checks) }
	})
}

// overtaken reports whether an apply whose result was lost has gone on with one of these, as in a revert.
// A check would then see a later state than the one that it is asked about.
func (r *run) overtaken(nodes ...string) bool {
	return r.Began != nil && slices.ContainsFunc(nodes, func(node string) bool { return r.Began(concerto.BaseName(node)) })
}

func (r *run) verified(v ledger.Verification, checks []*placeCheck) {
	if r.ctx.Err() != nil {
		return
	}
	var failing []string
	known := true
	for _, c := range checks {
		healthy, doubt := Verdict(c.result, c.err)
		if healthy {
			continue
		}
		failure := Failure{Instance: v.Instance, Place: c.place, Host: record.HostName(v.Entry.Host), Summary: doubt, Err: c.err, Log: c.result.Log}
		switch {
		case c.err != nil:
			known = false
		case doubt != "":
			failure.Broken = true
			r.noteBroken(failure)
			continue
		default:
			failing, failure.Summary = append(failing, c.place), fmt.Sprintf("still failed after %s (%s)", c.patience, Summary(c.result))
		}
		r.Failures = append(r.Failures, failure)
	}
	if known && failing == nil {
		r.Report.Note(v.Instance + " is healthy")
		r.Ledger.Pass(v)
	} else {
		r.Report.Note(v.Instance + " is not healthy")
		r.Ledger.Reject(v, failing)
	}
}
