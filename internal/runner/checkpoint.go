package runner

import (
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// soakInterval is the pause between two rounds of checks in a soak.
const soakInterval = time.Second

// reach takes up a checkpoint.
func (r *run) reach(event concerto.Event) {
	switch kind := r.Ledger.Program.Checkpoints[event.Count].Kind; {
	case r.stopping():
		r.Ledger.Engine.Fail(event.Action)
	case kind == concerto.Inspect:
		r.inspectReserved(event)
	case kind == concerto.Soak:
		r.soak(event)
	default:
		r.evict(event, r.Ledger.CheckpointPlans[event.Count].Members)
	}
}

// batchTitles returns, by instance, the line that announces its batch. The members of a batch share one.
func batchTitles(groupPlans []planner.GroupPlan) map[string]*string {
	titles := map[string]*string{}
	for _, group := range groupPlans {
		for i, batch := range group.Batches {
			title := fmt.Sprintf("%s: batch %d of %d begins: %s", groupTitle(&group), i+1, len(group.Batches), phrase.Names(batch, 4))
			for _, name := range batch {
				titles[name] = &title
			}
		}
	}
	return titles
}

// announce tells of a batch when the first of its members begins.
func (r *run) announce(instance string) {
	if title := r.batches[instance]; title != nil && *title != "" {
		r.Report.Milestone(*title)
		*title = ""
	}
}

// soak repeats the checks of a batch until the time is up. One that fails ends it.
func (r *run) soak(event concerto.Event) {
	c, planned := r.Ledger.Program.Checkpoints[event.Count], r.Ledger.CheckpointPlans[event.Count]
	if r.SkipChecks || r.overtaken(planned.Members...) {
		r.Ledger.Soaked(event)
		return
	}
	var members []ledger.Member
	var names []string
	for _, node := range planned.Members {
		members, names = append(members, r.Ledger.Member(node)), append(names, concerto.BaseName(node))
	}
	watches, checks := r.watches(members)
	label := report.Action{Instance: concerto.BaseName(c.Instance), Transition: c.Kind.String(), Host: record.HostName(checks[0].Machine), Attempt: 1}
	title := groupTitle(&r.Ledger.GroupPlans[planned.Group])
	// A member may be degraded if it was before, or is new to a group that may not be whole yet. Others get time to recover first.
	mayBeDegraded := map[string]bool{}
	var recovering []*check.Check
	for _, w := range watches {
		mayBeDegraded[w.Node] = w.Entry.Finding == record.FoundDegraded || w.Entry.Born == r.record.Applies
		if w.Entry.Finding == record.FoundWorsened && !mayBeDegraded[w.Node] {
			Await(r.record.TypeOf(w.Entry), w.checks, check.Degraded)
			recovering = append(recovering, w.checks...)
		}
	}
	fails := func(w watch) bool {
		trouble := w.trouble()
		return trouble != nil && (trouble.Verdict != check.Degraded || !mayBeDegraded[w.Node])
	}
	r.Report.Started(label)
	r.Report.Milestone(fmt.Sprintf("%s: batch %d soaks for %s: %s", title, planned.Batch, c.Duration, phrase.Names(names, 4)))
	reached := time.Now()
	r.await(func() func() {
		r.checker.Run(r.ctx, recovering)
		for _, c := range recovering {
			c.While = nil
		}
		began := time.Now()
		for over := false; !over && r.ctx.Err() == nil && !slices.ContainsFunc(watches, fails); {
			r.pause(min(soakInterval, c.Duration-time.Since(began)))
			over = time.Since(began) >= c.Duration
			r.checker.Run(r.ctx, checks)
		}
		return func() {
			if r.ctx.Err() == nil && !slices.ContainsFunc(watches, fails) {
				r.Ledger.Measure(event.Node, c.Kind.Step(), time.Since(reached)-c.Duration)
			}
			r.soaked(event, label, watches, fails, time.Since(began))
		}
	})
}

func (r *run) soaked(event concerto.Event, label report.Action, watches []watch, fails func(watch) bool, took time.Duration) {
	if r.ctx.Err() != nil {
		return
	}
	var unwell []string
	for _, w := range watches {
		Note(w.Entry, w.checks, true)
		r.Ledger.Noted(w.Member)
		if !fails(w) {
			continue
		}
		failure := FailureOf(w.Instance, w.trouble())
		failure.Soak = true
		if failure.Verdict == check.Sick {
			failure.Summary = fmt.Sprintf("failed after %s of its soak (%s)", took.Round(time.Second/10), failure.Summary)
			r.Ledger.Drifted(w.Member, failure.Place)
		}
		r.Failures, unwell = append(r.Failures, failure), append(unwell, w.Instance)
	}
	planned := r.Ledger.CheckpointPlans[event.Count]
	title := fmt.Sprintf("%s: batch %d", groupTitle(&r.Ledger.GroupPlans[planned.Group]), planned.Batch)
	if unwell == nil {
		r.Report.Finished(label, report.Outcome{OK: true})
		r.Report.Milestone(title + " has passed its soak")
		r.Ledger.Soaked(event)
		return
	}
	r.Report.Finished(label, report.Outcome{Summary: "not well: " + phrase.Names(unwell, 4)})
	r.Report.Milestone(title + " has failed its soak")
	r.Ledger.Engine.Fail(event.Action)
}

// evict has the first of some members whose host answers run the script `evict`.
func (r *run) evict(event concerto.Event, members []string) {
	planned, m := r.Ledger.CheckpointPlans[event.Count], r.Ledger.Member(members[0])
	giveUp := func() {
		if len(members) > 1 && !r.stopping() {
			r.evict(event, members[1:])
		} else {
			r.Ledger.Engine.Fail(event.Action)
		}
	}
	if !r.admit(m.Entry.Host, func() { r.evict(event, members) }, giveUp) {
		return
	}
	group := &r.Ledger.GroupPlans[planned.Group]
	id, over := r.sideRun(m.Instance, m.Entry, record.SideRun{Evicts: planned.Leaver})
	a := &attempt{
		id: id, def: concerto.TransitionDef{Run: r.record.Groups[group.Name].Evict, Timeout: evictTimeout},
		request:  Request{Instance: m.Instance, Transition: concerto.Evict.String(), Entry: m.Entry},
		label:    report.Action{Instance: m.Instance, Transition: concerto.Evict.String(), Host: record.HostName(m.Entry.Host), Attempt: 1, Scripted: true},
		withdraw: func() { r.Ledger.Engine.Fail(event.Action) },
	}
	began := time.Now()
	a.then = func(end ending) {
		over()
		if end.Outcome == host.Succeeded && !end.Earlier {
			r.Ledger.Measure(event.Node, concerto.Evict.Step(), time.Since(began)-end.held)
		}
		r.evicted(event, a.label, end)
	}
	a.action = groupScript(r.record, m.Instance, m.Entry, a.def, r.Secrets)
	a.action.Env[groupVariable+"_LEAVER"] = planned.Leaver
	r.Report.Milestone(fmt.Sprintf("%s: %s evicts %s", groupTitle(group), m.Instance, planned.Leaver))
	r.due = append(r.due, a)
}

func (r *run) evicted(event concerto.Event, label report.Action, end ending) {
	if end.Outcome != host.Succeeded {
		r.Failures = append(r.Failures, Failure{
			Instance: label.Instance, Transition: label.Transition, Host: label.Host, Evicts: r.Ledger.CheckpointPlans[event.Count].Leaver,
			Outcome: end.Outcome, Summary: end.Summary(), Log: end.Log, LogPath: end.logPath,
		})
		r.Ledger.Engine.Fail(event.Action)
		return
	}
	group := r.Ledger.Evicted(event)
	if r.entry.Groups == nil {
		r.entry.Groups = map[string]record.Group{}
	}
	r.entry.Groups[group] = r.record.Groups[group]
}
