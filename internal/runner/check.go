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

// Await has some checks of an instance repeated for their `healthy_within`, while they give one of some verdicts.
func Await(t *concerto.Type, checks []*check.Check, while ...check.Verdict) {
	for _, c := range checks {
		c.Within, c.While = t.Def.Checks[c.Place].Patience(), while
	}
}

// Note keeps the verdict of an instance's checks, if that is a finding or ends one. afterChange is set if they are those that end a change.
func Note(in *record.Instance, checks []*check.Check, afterChange bool) {
	switch check.Worst(checks) {
	case check.Healthy:
		in.Finding = ""
	case check.Degraded:
		in.Degrade(afterChange)
	case check.Broken:
		in.Finding = record.FoundUnchecked
	case check.Excused, check.Silent, check.Sick:
	}
}

// FailureOf describes a check that has not passed.
func FailureOf(instance string, c *check.Check) Failure {
	return Failure{Instance: instance, Place: c.Place, Verdict: c.Verdict, Host: record.HostName(c.Machine), Summary: c.Why, Err: c.Err, Log: c.Log}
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

// trouble returns the worst of a member's checks, unless all is well.
func (w watch) trouble() (worst *check.Check) {
	for _, c := range w.checks {
		troubled := c.Verdict == check.Silent || c.Verdict >= check.Degraded && c.Place != ""
		if troubled && (worst == nil || c.Verdict > worst.Verdict) {
			worst = c
		}
	}
	return worst
}

// verify runs the checks of the places on which an instance rests, and tells the engine whether it is healthy.
func (r *run) verify(v ledger.Verification, began time.Time) {
	giveUp := func() { r.Ledger.Reject(v, nil) }
	switch {
	case r.stopping():
		giveUp()
		return
	case r.SkipChecks:
		v.Entry.Finding = ""
		r.passed(v)
		return
	case !r.admit(v.Entry.Host, func() { r.verify(v, began) }, giveUp):
		return
	case r.overtaken(v.Instance):
		r.passed(v)
		return
	}
	checks := Checks(r.record, v.Instance, v.Entry, r.record.CheckedPlaces(v.Entry), r.Secrets)
	// One that is degraded lets its users in at once, since it may be waiting for them. The end of the apply judges it.
	Await(r.record.TypeOf(v.Entry), checks, check.Sick)
	label := report.Action{Instance: v.Instance, Transition: concerto.ClosingCheck.Name, Host: record.HostName(v.Entry.Host), Attempt: 1}
	r.Report.Started(label)
	r.await(func() func() {
		r.checker.Run(r.ctx, checks)
		return func() { r.verified(v, label, checks, began) }
	})
}

// overtaken reports whether an earlier release has gone on with one of these, in an apply whose result was lost.
// A check would then see a later state than the one that it is asked about.
func (r *run) overtaken(nodes ...string) bool {
	return r.Began != nil && slices.ContainsFunc(nodes, func(node string) bool { return r.Began(concerto.BaseName(node)) })
}

func (r *run) verified(v ledger.Verification, label report.Action, checks []*check.Check, began time.Time) {
	if r.ctx.Err() != nil {
		return
	}
	Note(v.Entry, checks, true)
	var failing []string
	passed := true
	for _, c := range checks {
		if c.Verdict == check.Healthy || c.Verdict == check.Degraded {
			continue
		}
		f := FailureOf(v.Instance, c)
		if c.Verdict == check.Sick {
			failing = append(failing, c.Place)
			f.Summary = fmt.Sprintf("still failed after %s (%s)", c.Within, f.Summary)
		}
		r.Failures, passed = append(r.Failures, f), false
	}
	if passed {
		r.Report.Finished(label, report.Outcome{OK: true})
		r.Ledger.Measure(v.Node(), concerto.ClosingCheck, r.since(began, v.Entry.Host))
		r.passed(v)
		return
	}
	r.Report.Finished(label, report.Outcome{Summary: "not healthy"})
	r.Ledger.Reject(v, failing)
}
