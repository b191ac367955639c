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
	"terraform-provider-concerto/internal/store/record"
)

// A gate that would stop the roll looks again for gateGrace, since one failed check may be a member that is only busy.
const gateGrace, gatePause = 3 * time.Second, 500 * time.Millisecond

// Halt is a health gate that did not pass.
type Halt struct {
	Group planner.GroupPlan
	// Going names the members whose turn it was.
	Going []string
	// Troubles has an entry for each other member that is not well.
	Troubles []Failure
	// Narrow is set if another plan may get by: the cap allows a smaller batch, or only a guarantee has shut the gate.
	Narrow bool
	// Worsened is set if the roll has left one of them degraded, which stops it whatever the cap.
	Worsened bool
}

// inspector runs the health gates of one group. Those that are reached during one round of checks share the next.
type inspector struct {
	group *planner.GroupPlan
	// outsiders holds the guarded instances that are not in the group.
	outsiders []planner.SeatPlan
	waiting   []healthGate
	busy      bool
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
	planned := r.Ledger.CheckpointPlans[event.Count]
	// An apply whose result was lost has passed this gate, and may have taken later members down.
	if r.overtaken(planned.Members...) {
		r.Ledger.Admit(event)
		return
	}
	i := r.inspectors[planned.Group]
	if i == nil {
		i = &inspector{group: &r.Ledger.GroupPlans[planned.Group], silent: map[string]*check.Check{}, excused: map[string]bool{}}
		i.outsiders, r.inspectors[planned.Group] = outsiders(i.group, r.Ledger.Guarded), i
	}
	i.waiting = append(i.waiting, healthGate{Event: event, reached: time.Now()})
	r.survey(i)
}

func outsiders(group *planner.GroupPlan, guarded []string) (seats []planner.SeatPlan) {
	inside := map[string]bool{}
	for _, seat := range group.Seats {
		inside[seat.Before] = true
	}
	for _, name := range guarded {
		if !inside[name] {
			seats = append(seats, planner.SeatPlan{Name: name, Before: name, After: name, Serving: true})
		}
	}
	return seats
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
	for _, seat := range slices.Concat(i.group.Seats, i.outsiders) {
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
	if remembered == nil && r.onlyGoing(gates, asked) {
		asked = nil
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
				if trouble := w.trouble(); trouble != nil {
					found[w.Node] = finding{w.Member, FailureOf(w.Instance, trouble)}
				}
			}
			for _, g := range gates {
				r.decide(i, g, found, remembered != nil)
			}
			i.busy = false
			r.survey(i)
		}
	})
}

// onlyGoing reports whether all these members go at each of the gates. Their own health counts only beside another's trouble.
func (r *run) onlyGoing(gates []healthGate, members []ledger.Member) bool {
	for _, g := range gates {
		going := r.Ledger.CheckpointPlans[g.Count].Members
		if len(members) > len(going) || slices.ContainsFunc(members, func(m ledger.Member) bool { return !slices.Contains(going, m.Node) }) {
			return false
		}
	}
	return true
}

// finding is a member that is not well.
type finding struct {
	member ledger.Member
	Failure
}

// mayServe reports whether it is only degraded, or could not be checked.
func (f finding) mayServe() bool { return f.Verdict == check.Degraded || f.Verdict == check.Broken }

// worsened reports whether its turn has left it degraded.
func (f finding) worsened() bool {
	return f.Verdict == check.Degraded && f.member.Entry.Finding == record.FoundWorsened
}

// fresh reports whether it has become degraded during this apply, and so may only need time.
func (f finding) fresh() bool {
	return f.Verdict == check.Degraded && f.member.Entry.Finding != record.FoundDegraded
}

// tally is a group as one gate finds it.
type tally struct {
	going []string
	// away counts the others that are in their turn or down, and troubles holds those that should be up.
	away     int
	troubles []finding
	// free is set if those that are going need none of the cap, since they count against it already.
	free bool
	// worsened is set if a turn has left its member degraded.
	worsened bool
	// missed holds the other instances on which a guarantee counts, and that are down.
	missed []finding
	// grace is how long the troubles may take to end.
	grace time.Duration
}

func (r *run) tally(i *inspector, planned planner.CheckpointPlan, found map[string]finding) tally {
	t, going := tally{grace: gateGrace}, make(map[string]bool, len(planned.Members))
	// sick, impaired and mending hold for all that are going.
	sick, impaired, mending := true, true, true
	for _, node := range planned.Members {
		f := found[node]
		going[node], t.going = true, append(t.going, concerto.BaseName(node))
		down := i.excused[node] || f.Verdict == check.Sick
		sick, impaired, mending = sick && down, impaired && (down || f.mayServe() && (!f.fresh() || f.worsened())), mending && (down || f.worsened())
	}
	takesDown := slices.ContainsFunc(i.group.Seats, func(seat planner.SeatPlan) bool { return going[seat.Before] && seat.Serving })
	down := len(i.group.Out)
	for _, seat := range i.group.Seats {
		standing, m := r.Ledger.Standing(seat)
		f, troubled := found[m.Node]
		switch {
		case going[seat.Before]:
		case standing == ledger.Away:
			t.away++
		case standing != ledger.Serving || !troubled:
		case !f.mayServe():
			t.troubles, down = append(t.troubles, f), down+1
		case takesDown:
			// Otherwise a member joins or returns, which may be just what this one lacks.
			t.troubles, t.worsened = append(t.troubles, f), t.worsened || f.worsened() && !mending
			if f.fresh() {
				t.grace = max(t.grace, r.record.TypeOf(m.Entry).Def.Checks[f.Place].Patience())
			}
		}
	}
	for _, name := range r.Ledger.Guarded {
		if f, troubled := found[name]; troubled && !f.mayServe() && !going[name] && takesDown && !sick {
			t.missed = append(t.missed, f)
		}
	}
	// One that may serve must not take the members that are really down past the cap.
	t.free = sick || impaired && down+t.away+len(t.going) <= i.group.Cap
	return t
}

// decide opens a gate, has it looked at again, or shuts it for good. partial is set if some silent hosts were not asked.
func (r *run) decide(i *inspector, g healthGate, found map[string]finding, partial bool) {
	planned := r.Ledger.CheckpointPlans[g.Count]
	t, title := r.tally(i, planned, found), groupTitle(i.group)
	spare := i.group.Cap - len(i.group.Out) - len(t.troubles)
	going := phrase.Names(t.going, 4)
	var unwell []string
	for _, f := range slices.Concat(t.troubles, t.missed) {
		unwell = append(unwell, f.Instance)
	}
	unwell = slices.Compact(slices.Sorted(slices.Values(unwell)))
	switch {
	case r.Ledger.HasFailedTurn(g.Event):
		r.Report.Milestone(fmt.Sprintf("%s: stops before %s, since a member has failed", title, going))
		r.Ledger.Engine.Fail(g.Action)
	case len(t.troubles) == 0 && t.missed == nil:
		r.Report.Milestone(fmt.Sprintf("%s: the health gate before %s is open", title, going))
		if !r.SkipChecks {
			r.Ledger.Measure(g.Node, concerto.Inspect.Step(), time.Since(g.reached))
		}
		r.Ledger.Admit(g.Event)
	case !t.worsened && t.missed == nil && (t.free || t.away+len(t.going) <= spare):
		r.Report.Milestone(fmt.Sprintf("%s: the health gate before %s is open, although these are not well: %s", title, going, phrase.Names(unwell, 4)))
		for _, node := range planned.Members {
			i.excused[node] = t.free
		}
		for _, f := range t.troubles {
			if !f.mayServe() {
				r.Unwell[f.Instance] = f.Failure
			}
		}
		r.Ledger.Admit(g.Event)
	case partial || time.Since(g.reached) < t.grace:
		g.again = true
		i.waiting = append(i.waiting, g)
	default:
		r.Report.Milestone(fmt.Sprintf("%s: the health gate before %s is shut, since these are not well: %s", title, going, phrase.Names(unwell, 4)))
		halt := Halt{Group: *i.group, Going: t.going, Narrow: (spare > 0 || t.free || len(t.troubles) == 0) && !t.worsened, Worsened: t.worsened}
		// The next plan judges the guarantees without these.
		for _, f := range t.missed {
			r.Unwell[f.Instance] = f.Failure
		}
		for _, f := range t.troubles {
			r.Unwell[f.Instance], halt.Troubles = f.Failure, append(halt.Troubles, f.Failure)
			if !halt.Narrow && f.Verdict == check.Sick {
				r.Ledger.Drifted(f.member, f.Place)
			}
		}
		r.Halts = append(r.Halts, halt)
		r.Ledger.Engine.Fail(g.Action)
	}
}

func groupTitle(group *planner.GroupPlan) string {
	if group.Named {
		return "group " + group.Name
	}
	return "list " + group.Name
}

// pause waits, unless the run ends first.
func (r *run) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}
