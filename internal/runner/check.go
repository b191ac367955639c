package runner

import (
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// Checks prepares the checks of some places of an instance.
func Checks(r *record.Record, instance string, in *record.Instance, places []string, secrets map[string]string) (checks []*check.Check) {
	t := r.TypeOf(in)
	for _, place := range places {
		def := t.Def.Checks[place]
		resting, _ := t.Resting([]string{place})
		script := concerto.TransitionDef{Run: def.Run, Timeout: def.Timeout, Sudo: def.Sudo, User: def.User}
		action := assemble(r, instance, in, "", script, ledger.InEffect(in, t, resting.Spots[0]), secrets)
		c := &check.Check{Instance: instance, Place: place, Machine: in.Host, Action: action}
		Excuse(r, in, c)
		checks = append(checks, c)
	}
	return checks
}

// watch is the checks of one member, for a health gate or a soak.
type watch struct {
	ledger.Member
	checks []*check.Check
}

// watches prepares the checks of some members. Where one has none to run, its host has to answer, which serves all there.
func (r *run) watches(members []ledger.Member) (watches []watch, all []*check.Check) {
	answers := map[string]*check.Check{}
	for _, m := range members {
		w, key := watch{Member: m}, m.Entry.Host
		if len(m.Places) > 0 && !r.SkipChecks {
			w.checks = Checks(r.record, m.Instance, m.Entry, m.Places, r.Secrets)
			all = append(all, w.checks...)
		} else {
			if answers[key] == nil {
				answers[key] = &check.Check{Machine: key, Action: host.Action{Script: ":", Timeout: time.Second}}
				all = append(all, answers[key])
			}
			w.checks = []*check.Check{answers[key]}
		}
		watches = append(watches, w)
	}
	return watches, all
}

// unwell reports whether a check has found a member sick, or its host silent.
func unwell(c *check.Check) bool {
	return c.Verdict == check.Silent || c.Verdict == check.Sick && c.Place != ""
}

// troubles lists what is wrong with an instance. A check that could not look is only reported, once.
func (r *run) troubles(instance string, checks []*check.Check) (troubles []Failure) {
	for _, c := range checks {
		failure := Failure{Instance: instance, Place: c.Place, Host: record.HostName(c.Machine), Summary: c.Why, Err: c.Err, Log: c.Log}
		if key := [2]string{instance, c.Place}; unwell(c) {
			troubles = append(troubles, failure)
		} else if c.Verdict == check.Broken && c.Place != "" && !r.broken[key] {
			failure.Broken = true
			r.broken[key], r.Failures = true, append(r.Failures, failure)
		}
	}
	return troubles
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
	checks := Checks(r.record, v.Instance, v.Entry, r.record.CheckedPlaces(v.Entry), r.Secrets)
	for _, c := range checks {
		c.Within = r.record.TypeOf(v.Entry).Def.Checks[c.Place].Patience()
	}
	label := report.Action{Instance: v.Instance, Transition: concerto.ClosingCheck.Name, Host: record.HostName(v.Entry.Host), Attempt: 1}
	r.Report.Started(label)
	r.await(func() func() {
		began := time.Now()
		r.checker.Run(r.ctx, checks)
		took := time.Since(began)
		return func() { r.verified(v, label, checks, took) }
	})
}

// overtaken reports whether an earlier release has gone on with one of these, in an apply whose result was lost.
// A check would then see a later state than the one that it is asked about.
func (r *run) overtaken(nodes ...string) bool {
	return r.Began != nil && slices.ContainsFunc(nodes, func(node string) bool { return r.Began(concerto.BaseName(node)) })
}

func (r *run) verified(v ledger.Verification, label report.Action, checks []*check.Check, took time.Duration) {
	if r.ctx.Err() != nil {
		return
	}
	troubles := r.troubles(v.Instance, checks)
	if troubles == nil {
		r.Report.Finished(label, report.Outcome{OK: true})
		v.Entry.Measure(record.CheckWait, took)
		r.Ledger.Pass(v)
		return
	}
	var failing []string
	for _, f := range troubles {
		if f.Err == nil {
			failing = append(failing, f.Place)
			f.Summary = fmt.Sprintf("still failed after %s (%s)", r.record.TypeOf(v.Entry).Def.Checks[f.Place].Patience(), f.Summary)
		}
		r.Failures = append(r.Failures, f)
	}
	r.Report.Finished(label, report.Outcome{Summary: "not healthy"})
	r.Ledger.Reject(v, failing)
}
