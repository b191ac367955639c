package choose

import (
	"slices"

	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// ListRoll is the roll of a use port's providers, with what it means for the user.
type ListRoll struct {
	Roll
	// Out counts the first turns, of the members that are down already. Unused counts those right after them, whose
	// members are not in the user's variables, and InView the members that go down while it relies on them.
	Out, Unused, InView int
	// Anchor is a member that must be up before any other goes down, or nil.
	Anchor *reconcile.ProvidePort
	// bridged is set when the user has some provider throughout the change, and steady when that is one and the same.
	bridged, steady bool
	// DropsDead is set when the user lets go of dead members in a renewal of its own, which waits for nothing.
	DropsDead bool
	// lastArrival is the batch of a named group in which its last newcomer joins.
	lastArrival int
	// serving counts the providers that the user relies on, and that are up at the start.
	serving int
}

// planList schedules the providers of a use port, and narrows the roll so that the user keeps one of them.
func (w *Ways) planList(u *reconcile.UsePort, decided *Decisions) ListRoll {
	r := ListRoll{Roll: w.schedule(&u.Group, decided)}
	var arrival *reconcile.Seat
	for _, s := range r.Seats {
		if u.Is(reconcile.IsRelied, s.Old) && s.ServesAtStart() && (s.After != nil || u.Lingers(s.Old)) {
			r.serving++
		}
		switch {
		case s.Newcomer:
			if s.ServesAtEnd() && (arrival == nil || w.RebootOf(s.After) < w.RebootOf(arrival.After)) {
				arrival = s
			}
			if at := w.PositionOf(s.After); s.Old == nil && at.Kind == Joining {
				r.lastArrival = max(r.lastArrival, at.Batch)
			}
		case s.After != nil && s.ServesAtStart() && !w.Closes(s.Old) && !s.After.Doubted():
			r.steady = true
		}
	}
	if !u.ActiveAtEnd() {
		// Nobody waits for the members that stop.
		r.Turns = slices.DeleteFunc(r.Turns, func(t Turn) bool { return t.Kind == Stopping })
	}
	r.count()
	r.DropsDead = w.dropsDead(&r)
	returns := slices.ContainsFunc(r.Turns[r.Out:], func(t Turn) bool { return t.Up != nil })
	if r.Out == 0 && !returns {
		// Members that only stop are let go by the one renewal that takes up the change.
		r.InView = 0
	}
	carried, narrows := true, false
	switch {
	case r.steady || len(u.Members) == 0:
	case arrival != nil:
		// The anchor may have a turn itself, and cannot share it with all the others.
		r.Anchor, narrows = arrival.Member, slices.ContainsFunc(r.Turns, func(t Turn) bool { return t.Newcomer })
	default:
		carried, narrows = len(r.Turns) > 1, u.ActiveAtStart() && u.ActiveAtEnd()
		if r.Out > 0 && !returns {
			r.Anchor = r.Turns[0].Up
		}
	}
	if narrows && len(r.Turns) > 1 {
		r.Width = min(r.Width, len(r.Turns)-1)
	}
	r.bridged = len(r.Turns) == r.Out || r.Width > 0 && carried
	return r
}

// dropsDead reports whether the user has dead members, and others that can carry it while it would wait for some change.
func (w *Ways) dropsDead(r *ListRoll) bool {
	if !r.List.ReadsDead() {
		return false
	}
	carriers := r.serving
	for _, t := range r.Turns[:r.Out] {
		if t.ServesAtStart() && r.List.Is(reconcile.IsRelied, t.Old) {
			carriers--
		}
	}
	changes := func(p *reconcile.ProvidePort) bool {
		return p.UpAtEnd() && (len(w.Of(p.Provider).Steps) > 0 || w.Verifies(p.Provider))
	}
	// One transition may renew several ports, and then waits for the providers of all.
	return carriers > 0 && slices.ContainsFunc(r.List.User.Uses, func(u *reconcile.UsePort) bool {
		return u.Renewable() && slices.ContainsFunc(u.Members, changes)
	})
}

func (r *ListRoll) count() {
	for _, t := range r.Turns {
		switch {
		case t.Kind == Recovering:
			r.Out++
		case r.List.Is(reconcile.IsRelied, t.Old):
			r.InView++
		case r.InView == 0:
			r.Unused++
		}
	}
}

// drainBatches cuts the turns into the sets of members that a draining user takes out together.
// Members that are in no batch are back before the first one is taken out.
func (r *ListRoll) drainBatches() [][]Turn {
	first, rest := r.Turns[:r.Out+r.Unused], r.Turns[r.Out+r.Unused:]
	// A member that only owes its check is counted on to carry the user, so it shares no batch with those that go down.
	apart := func(t Turn) bool { return rest[0].follows(t) || t.Kind == Recovering && t.ServesAtStart() }
	switch {
	case r.InView == 0 && r.DropsDead:
		return [][]Turn{first}
	case r.InView == 0:
		// Only members that leave the group are taken out.
		return [][]Turn{nil}
	case !r.DropsDead && (len(first) == 0 || len(first) < r.Width && !slices.ContainsFunc(first, apart)):
		return withTraffic(cut(r.Turns, r.Width, nil))
	case r.DropsDead, slices.ContainsFunc(first, func(t Turn) bool { return t.After.Goal.CheckNeedsUsers() }):
		return withTraffic(slices.Insert(cut(rest, r.Width, nil), 0, first))
	}
	return withTraffic(cut(rest, r.Width, nil))
}

// OwnSteps counts the steps of a way up to those at its end which only renew a list that it drains.
func (w *Ways) OwnSteps(in *reconcile.Instance) int {
	uses, steps := w.UsesOf(in), w.Of(in).Steps
	renews := func(step search.Step) bool {
		own := slices.ContainsFunc(in.Own, func(req search.Requirement) bool { return req.IsDemand() && req.MetBy(step.Execution) })
		return step.Drains > 0 || !own && step.To == step.From && slices.ContainsFunc(uses, func(u UsePlan) bool {
			return u.Drains && search.Requirement{Kind: search.Renew, Port: u.Port}.MetBy(step.Execution)
		})
	}
	count := len(steps)
	for count > 0 && renews(steps[count-1]) {
		count--
	}
	return count
}

// Regrouping counts the batches that go before a draining user takes up newcomers and lets go of leavers: that of the dead
// members, and those that a named group puts ahead of its newcomers.
func (u *UsePlan) Regrouping() (count int) {
	for i, batch := range u.Roll.Batches {
		switch {
		case u.LateArrivals:
			return 0
		case i == 0 && u.Roll.DropsDead:
		case len(batch) == 0 && i > 0 && u.Roll.Batches[i-1][0].Lead.Batch < u.Roll.lastArrival:
		case len(batch) > 0 && batch[0].Lead.Batch > 0 && batch[0].Lead.Batch < u.Roll.lastArrival && len(batch) < u.Roll.serving:
		default:
			return count
		}
		count++
	}
	return count
}

// withTraffic adds an empty batch after each that has to be back in the user before the next may go: for the soak of its
// named group, or for a check that needs the user.
func withTraffic(batches [][]Turn) [][]Turn {
	all := make([][]Turn, 0, len(batches))
	for i, batch := range batches {
		needsTraffic := func(t Turn) bool {
			return t.Up != nil && (t.After.Goal.CheckNeedsUsers() || t.Lead.Group != nil && t.Lead.Group.Soak > 0 && batch[0].follows(t))
		}
		if i > 0 && slices.ContainsFunc(batches[i-1], needsTraffic) {
			all = append(all, nil)
		}
		all = append(all, batch)
	}
	return all
}
