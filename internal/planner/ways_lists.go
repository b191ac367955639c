package planner

import "slices"

// listRoll is the roll of a use port's providers, with what it means for the user.
type listRoll struct {
	roll
	// out counts the first turns, of the members that are down already. unused counts those right after them, whose
	// members are not in the user's variables, and inView the members that go down while it relies on them.
	out, unused, inView int
	// anchor is a member that must be up before any other goes down, or nil.
	anchor *providePort
	// bridged is set when the user has some provider throughout the change, and steady when that is one and the same.
	bridged, steady bool
	// drainsSick is set when a member that is out is still in the user's variables, and is to run an undo.
	drainsSick bool
	// regroups is set when members join or leave.
	regroups bool
	// lastArrival is the batch of a named group in which its last newcomer joins.
	lastArrival int
	// serving counts the providers that the user relies on, and that are up at the start.
	serving int
}

// planList schedules the providers of a use port, and narrows the roll so that the user keeps one of them.
func (w *ways) planList(u *usePort, decided *wayDecisions) listRoll {
	r := listRoll{roll: w.schedule(&u.group, decided)}
	var arrival *seat
	for _, s := range r.seats {
		r.regroups = r.regroups || s.newcomer || s.after == nil
		if u.is(isRelied, s.old) && s.servesAtStart() && (s.after != nil || u.lingers(s.old)) {
			r.serving++
		}
		switch {
		case s.newcomer:
			if s.servesAtEnd() && (arrival == nil || w.rebootOf(s.after) < w.rebootOf(arrival.after)) {
				arrival = s
			}
			if at := w.placeOf(s.after); s.old == nil && at.kind == joining {
				r.lastArrival = max(r.lastArrival, at.batch)
			}
		case s.after != nil && s.servesAtStart() && !w.closes(s.old) && !s.after.doubted():
			r.steady = true
		}
	}
	if !u.activeAtEnd() {
		// Nobody waits for the members that stop.
		r.turns = slices.DeleteFunc(r.turns, func(t turn) bool { return t.kind == stopping })
	}
	r.count()
	returns := slices.ContainsFunc(r.turns[r.out:], func(t turn) bool { return t.up != nil })
	if r.out == 0 && !returns {
		// Members that only stop are let go by the one renewal that takes up the change.
		r.inView = 0
	}
	carried, narrows := true, false
	switch {
	case r.steady || len(u.members) == 0:
	case arrival != nil:
		// The anchor may have a turn itself, and cannot share it with all the others.
		r.anchor, narrows = arrival.member, slices.ContainsFunc(r.turns, func(t turn) bool { return t.newcomer })
	default:
		carried, narrows = len(r.turns) > 1, u.activeAtStart() && u.activeAtEnd()
		if r.out > 0 && !returns {
			r.anchor = r.turns[0].up
		}
	}
	if narrows && len(r.turns) > 1 {
		r.width = min(r.width, len(r.turns)-1)
	}
	r.bridged = len(r.turns) == r.out || r.width > 0 && carried
	return r
}

func (r *listRoll) count() {
	for _, t := range r.turns {
		relied := r.list.is(isRelied, t.old)
		switch {
		case t.kind == recovering:
			r.out++
			r.drainsSick = r.drainsSick || relied && r.serving > 0 && !t.servesAtStart() && t.before.undoes()
		case relied:
			r.inView++
		case r.inView == 0:
			r.unused++
		}
	}
}

// drainBatches cuts the turns into the sets of members that a draining user takes out together.
// Members that are in no batch are back before the first one is taken out.
func (r *listRoll) drainBatches() [][]turn {
	first, rest := r.turns[:r.out+r.unused], r.turns[r.out+r.unused:]
	switch {
	case r.inView == 0 && r.drainsSick:
		return [][]turn{first}
	case r.inView == 0:
		// Only members that leave the group are taken out.
		return [][]turn{nil}
	case len(first) == 0 || len(first) < r.width && !rest[0].follows(first[0]) && (!r.drainsSick || !r.regroups):
		return withSoaks(cut(r.turns, r.width, nil))
	case r.drainsSick:
		return withSoaks(slices.Insert(cut(rest, r.width, nil), 0, first))
	}
	return withSoaks(cut(rest, r.width, nil))
}

// regrouping counts the batches that go before a draining user takes up newcomers and lets go of leavers: that of the sick
// members, and those that a named group puts ahead of its newcomers.
func (u *usePlan) regrouping() (count int) {
	for i, batch := range u.roll.batches {
		switch {
		case u.lateArrivals:
			return 0
		case i == 0 && u.roll.drainsSick:
		case len(batch) == 0 && i > 0 && u.roll.batches[i-1][0].lead.batch < u.roll.lastArrival:
		case len(batch) > 0 && batch[0].lead.batch > 0 && batch[0].lead.batch < u.roll.lastArrival && len(batch) < u.roll.serving:
		default:
			return count
		}
		count++
	}
	return count
}

// withSoaks adds an empty batch wherever a named group soaks, so that the members which are watched take traffic.
func withSoaks(batches [][]turn) [][]turn {
	all := make([][]turn, 0, len(batches))
	for i, batch := range batches {
		if i > 0 {
			if ahead := batches[i-1][len(batches[i-1])-1]; batch[0].follows(ahead) && ahead.lead.group.Soak > 0 {
				all = append(all, nil)
			}
		}
		all = append(all, batch)
	}
	return all
}
