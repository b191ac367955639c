package runner

import (
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner"
)

// A gate that would stop the roll looks again for gateGrace, since one failed check may be a member that is only busy.
const gateGrace, gatePause = 3 * time.Second, 500 * time.Millisecond

// Halt is a health gate that did not pass.
type Halt struct {
	Pool planner.Pool
	// Going names the members whose turn it was.
	Going []string
	// Troubles has an entry for each other member that is sick or silent.
	Troubles []Failure
	// Narrow is set if the cap would still allow a smaller batch.
	Narrow bool
}

// inspector runs the health gates of one pool. Those that are reached during one round of checks share the next.
type inspector struct {
	pool    *planner.Pool
	waiting []healthGate
	busy    bool
	// silent holds the machines that did not answer. They are asked again only where that decides a gate.
	silent map[string]*check.Check
	// excused holds the members that went without using the cap, because they were sick.
	excused map[string]bool
}

type healthGate struct {
	concerto.Event
	reached time.Time
	// again is set once it has been found shut.
	again bool
}

// inspect takes up a health gate.
func (r *run) inspect(event concerto.Event) {
	duty := r.Ledger.Duties[event.Count]
	// An apply whose result was lost has passed this gate, and may have taken later members down.
	if r.overtaken(duty.Members...) {
		r.Ledger.Admit(event)
		return
	}
	i := r.inspectors[duty.Pool]
	if i == nil {
		i = &inspector{pool: &r.Ledger.Pools[duty.Pool], silent: map[string]*check.Check{}, excused: map[string]bool{}}
		r.inspectors[duty.Pool] = i
	}
	i.waiting = append(i.waiting, healthGate{Event: event, reached: time.Now()})
	r.survey(i)
}

// survey checks the members that are counted on, and then decides the gates that were waiting.
func (r *run) survey(i *inspector) {
	if i.busy || len(i.waiting) == 0 || r.stopping() {
		return
	}
	gates, again := i.waiting, slices.ContainsFunc(i.waiting, func(g healthGate) bool { return g.again })
	i.waiting, i.busy = nil, true
	var asked []ledger.Member
	var remembered []watch
	for _, seat := range i.pool.Seats {
		standing, m := r.Ledger.Standing(seat)
		if standing != ledger.Serving || !r.record.Watches(m.Entry) {
			continue
		}
		if silence := i.silent[m.Entry.Host]; silence != nil && !again {
			remembered = append(remembered, watch{m, []*check.Check{silence}})
		} else {
			asked = append(asked, m)
		}
	}
	watches, checks := r.watches(asked)
	r.await(func() func() {
		if again {
			r.pause(gatePause)
		}
		r.checker.Run(r.ctx, checks)
		return func() {
			if r.ctx.Err() != nil {
				return
			}
			for _, c := range checks {
				delete(i.silent, c.Machine)
				if c.Verdict == check.Silent {
					i.silent[c.Machine] = c
				}
			}
			found := map[string]finding{}
			for _, w := range append(watches, remembered...) {
				for _, failure := range r.troubles(w.Instance, w.checks) {
					found[w.Node] = finding{w.Member, failure}
				}
			}
			for _, g := range gates {
				r.decide(i, g, found, remembered != nil || time.Since(g.reached) < gateGrace)
			}
			i.busy = false
			r.survey(i)
		}
	})
}

// finding is a member that is sick or silent.
type finding struct {
	member ledger.Member
	Failure
}

// tally is a pool as one gate finds it.
type tally struct {
	going []string
	// away counts the others that are in their turn or down, and troubles holds those that should be up.
	away     int
	troubles []finding
	// free is set if all that are going are sick, and failed if some member's turn has failed.
	free, failed bool
}

func (r *run) tally(i *inspector, duty planner.Duty, found map[string]finding) tally {
	t, going := tally{free: true}, make(map[string]bool, len(duty.Members))
	for _, node := range duty.Members {
		f, troubled := found[node]
		going[node], t.going = true, append(t.going, concerto.BaseName(node))
		t.free = t.free && (i.excused[node] || troubled && f.Err == nil)
	}
	for _, seat := range i.pool.Seats {
		standing, m := r.Ledger.Standing(seat)
		f, troubled := found[m.Node]
		switch {
		case going[seat.Before]:
		case standing == ledger.Failed:
			t.failed = true
		case standing == ledger.Away:
			t.away++
		case standing == ledger.Serving && troubled:
			t.troubles = append(t.troubles, f)
		}
	}
	return t
}

// decide opens a gate, has it looked at again, or shuts it for good.
func (r *run) decide(i *inspector, g healthGate, found map[string]finding, mayRetry bool) {
	duty := r.Ledger.Duties[g.Count]
	t, title := r.tally(i, duty, found), poolTitle(i.pool)
	spare := i.pool.Cap - len(i.pool.Out) - len(t.troubles)
	going, unwell := phrase.Names(t.going, 4), make([]string, len(t.troubles))
	for n, f := range t.troubles {
		unwell[n] = f.Instance
	}
	switch {
	case t.failed:
		r.Report.Milestone(fmt.Sprintf("%s: stops before %s, since a member has failed", title, going))
		r.Ledger.Engine.Fail(g.Action)
	case len(t.troubles) == 0:
		r.Report.Milestone(fmt.Sprintf("%s: the gate before %s is open", title, going))
		r.Ledger.Admit(g.Event)
	case t.free || t.away+len(t.going) <= spare:
		r.Report.Milestone(fmt.Sprintf("%s: the gate before %s is open, although these are not well: %s", title, going, phrase.Names(unwell, 4)))
		for _, node := range duty.Members {
			i.excused[node] = t.free
		}
		for _, f := range t.troubles {
			r.Unwell[f.Instance] = f.Failure
		}
		r.Ledger.Admit(g.Event)
	case mayRetry:
		g.again = true
		i.waiting = append(i.waiting, g)
	default:
		r.Report.Milestone(fmt.Sprintf("%s: the gate before %s is shut, since these are not well: %s", title, going, phrase.Names(unwell, 4)))
		halt := Halt{Pool: *i.pool, Going: t.going, Narrow: spare > 0}
		for _, f := range t.troubles {
			r.Unwell[f.Instance], halt.Troubles = f.Failure, append(halt.Troubles, f.Failure)
			if !halt.Narrow && f.Err == nil {
				r.Ledger.Drifted(f.member, f.Place)
			}
		}
		r.Halts = append(r.Halts, halt)
		r.Ledger.Engine.Fail(g.Action)
	}
}

func poolTitle(pool *planner.Pool) string {
	if pool.Named {
		return "group " + pool.Name
	}
	return "list " + pool.Name
}

// pause waits, unless the run ends first.
func (r *run) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}
