package runner

import (
	"context"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/exchange"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// Exchange is what a run needs for the moves of its stand-ins.
type Exchange struct {
	// Do is that of an exchange.Desk.
	Do func(ctx context.Context, m exchange.Move, tell func(waitsFor string)) exchange.Outcome
	// Downtime is the estimate by port, which a request passes on.
	Downtime map[string]time.Duration
	// Returns is set for a destroy that a create is to follow.
	Returns bool
}

// Crossing is a move that has failed, or that the user must hear of.
type Crossing struct {
	exchange.Move
	exchange.Outcome
}

// dueMove is a transition of a stand-in that starts once the journal has it.
type dueMove struct {
	job     *job
	retract func()
}

func (r *run) moveOf(j *job) exchange.Move {
	m := exchange.Move{StandIn: j.Instance, Transition: j.Transition.Name, Hurried: r.Settles && j.Transition.Name == concerto.Lease}
	if j.Entry.Kind == record.KindImport {
		if r.importers == nil {
			r.importers = r.record.Importers()
		}
		m.Instances = r.importers[j.Instance]
		m.Inside = slices.ContainsFunc(m.Instances, r.Began)
		return m
	}
	port, _ := r.record.Exported(j.Entry)
	if provider := r.record.Instances[port.Instance]; provider != nil {
		m.Offer, _ = r.record.Publishable(r.record.Offer(port, provider))
	}
	change := r.Ledger.ChangeOf(j.Instance)
	m.WhenUsed = j.Entry.WhenUsed
	m.Request = record.Request{
		DownFor: r.Exchange.Downtime[port.String()].Round(time.Millisecond), Cause: record.InstanceName(change.ClosedFor),
		ForGood: !slices.Contains(change.Goal, concerto.Open) && !r.Exchange.Returns,
	}
	if m.Transition == concerto.Close {
		for name := range r.record.Imports() {
			if c := r.Ledger.ChangeOf(name); c == nil || !c.Runs(concerto.GiveBack) {
				m.StaysIn = append(m.StaysIn, name)
			}
		}
	}
	return m
}

func (r *run) launchMove(due dueMove) {
	j, m := due.job, r.moveOf(due.job)
	label := j.label(m.Transition, false)
	label.Host = record.HostName(r.record.Exchange.Host)
	r.Report.Started(label)
	r.moving++
	r.await(func() func() {
		outcome := r.Exchange.Do(r.waits, m, func(waitsFor string) { r.Report.Milestone(m.StandIn + " waits for " + waitsFor) })
		return func() {
			r.moving--
			r.moved(due, label, Crossing{m, outcome})
		}
	})
}

func (r *run) moved(due dueMove, label report.Action, c Crossing) {
	if (c.Err != nil || c.Passed != nil || c.Skipped != nil) && r.waits.Err() == nil {
		r.Crossings = append(r.Crossings, c)
	}
	if c.Err == nil {
		r.Report.Finished(label, report.Outcome{OK: true})
		r.last = due.job
		r.Ledger.Cross(due.job.Task, c.Published)
		return
	}
	r.Report.Finished(label, report.Outcome{Summary: c.Err.Error()})
	if !c.Doubtful {
		due.retract()
	}
	r.withdraw(due.job)
}
