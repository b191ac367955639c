package planner

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

const (
	// carefulRounds is the number of rounds in which a repair changes one thing at a time. After that it changes all
	// of a kind at once, so that large assemblies need few rounds.
	carefulRounds = 6
	// exactRemovals is the largest deadlock of removals that is searched exactly before a guard is waived.
	exactRemovals = 4
)

// repairer turns what went wrong in one round into decisions for the next. It only reads that round's results.
type repairer struct {
	ways    *ways
	finder  *finder
	decided *decisions
	round   int
	// handled holds the rolls whose turns have been looked at for the deadlock at hand.
	handled map[*roll]bool
}

// afterFailure decides how to go on when an instance has no way. It returns the error if there is nothing to try.
func (r *repairer) afterFailure(f *failure) diag.List {
	if !f.cutShort && r.unpinRemovals(f.involved()) {
		return nil
	}
	certain := f.certain
	if !f.certain && !f.cutShort {
		found := r.pinExactWays(f.involved())
		if found == solvable {
			return nil
		}
		certain = found == impossible
	}
	return explainFailure(f, &r.decided.ways, certain)
}

// afterDeadlocks decides something about each deadlock. It returns an error for each that it has no answer to.
func (r *repairer) afterDeadlocks(deadlocks []deadlock) diag.List {
	var problems diag.List
	for _, d := range deadlocks {
		r.handled = map[*roll]bool{}
		if r.finder.effort < effortLimit && r.applyRemedy(d) {
			continue
		}
		onlyRemovals := allRemoved(d.instances)
		found := undecided
		if !onlyRemovals || len(d.instances) <= exactRemovals {
			found = r.pinExactWays(d.instances)
		}
		if found != solvable && (!onlyRemovals || !r.waive(d)) {
			problems = append(problems, explainDeadlock(d, found == impossible)...)
		}
	}
	return problems
}

func allRemoved(instances []*instance) bool {
	return !slices.ContainsFunc(instances, func(in *instance) bool { return !in.removed() })
}

// pinExactWays runs the exact search on some instances, and on all that were searched with them before. If it finds
// ways, they are fixed for the rounds that follow.
func (r *repairer) pinExactWays(instances []*instance) verdict {
	decided, epochs := &r.decided.ways, r.decided.order.providerEpoch
	all := withSearched(instances, decided)
	if len(all) > exactInstances || r.finder.effort > effortLimit {
		return undecided
	}
	result := exactResult{verdict: undecided}
	if len(all) > len(decided.searchedWith[all[0]]) {
		result = searchExactly(all, r.ways, decided, false)
		r.finder.effort += result.visited
	}
	if result.verdict == undecided {
		// Lists are taken to be helpful at first, which is quicker, and can show that there is no program.
		for size := 0; all != nil && len(all) > size; {
			size, all = len(all), withLists(withSearched(all, decided), decided.rivals)
		}
		if all == nil || len(all) <= decided.timetabled[all[0]] {
			return undecided
		}
		for _, in := range all {
			decided.timetabled[in] = len(all)
		}
		result = searchExactly(all, r.ways, decided, true)
		r.finder.effort += result.visited
	}
	if result.verdict != solvable {
		return result.verdict
	}
	guessed := func(req requirement) bool { return req.cause != nil && !req.cause.certain }
	for i, in := range all {
		decided.pinned[in], decided.searchedWith[in] = result.ways[i], all
		decided.bans[in] = slices.DeleteFunc(decided.bans[in], guessed)
		delete(decided.together, in)
		for _, u := range in.uses {
			if epochs[u], decided.timetables[u] = map[tieKey]int{}, result.timetables[u]; result.timetables[u] != nil {
				delete(decided.forced, u)
			}
		}
	}
	for _, m := range result.meetings {
		epochs[m.use][tieKey{m.member, m.epoch}] = m.providerEpoch
	}
	for i, t := range result.takings {
		r.decided.order.takings[t] = len(result.takings) - i
	}
	return solvable
}

func withSearched(instances []*instance, decided *wayDecisions) (all []*instance) {
	for _, in := range instances {
		all = append(append(all, in), decided.searchedWith[in]...)
	}
	slices.SortFunc(all, func(a, b *instance) int { return cmp.Compare(a.id, b.id) })
	return slices.Compact(all)
}

// unpin frees an instance from the way that the exact search chose. The timetables that count on it go too.
func (d *wayDecisions) unpin(in *instance) {
	delete(d.pinned, in)
	for _, other := range d.searchedWith[in] {
		for _, u := range other.uses {
			delete(d.timetables, u)
		}
	}
}

// unpinRemovals frees instances that are all being removed from the ways that the exact search chose in vain. A
// removal can always settle for less, so it need never stand in the way. It reports whether any was pinned.
func (r *repairer) unpinRemovals(instances []*instance) bool {
	if !allRemoved(instances) {
		return false
	}
	freed := false
	for _, in := range instances {
		if r.decided.ways.pinned[in] != nil {
			freed = true
			r.decided.ways.unpin(in)
			for _, u := range in.uses {
				delete(r.decided.order.providerEpoch, u)
			}
		}
	}
	return freed
}

// waive breaks a deadlock of instances that are all being removed. The first by name stops waiting for its users. If
// they only wait to enter a port, one of them goes without it.
func (r *repairer) waive(d deadlock) bool {
	var first *instance
	for _, wt := range d.waits {
		if wt.Rule.Kind != concerto.TieHold || wt.tie.First > 0 || wt.tie.Last > 0 {
			continue
		}
		if first == nil {
			first = wt.ends.member.provider
		}
		if wt.ends.member.provider == first {
			r.decided.order.waived[link{wt.ends.use.usePort, wt.ends.member}] = true
		}
	}
	if first != nil {
		return true
	}
	decided := &r.decided.ways
	for _, wt := range d.waits {
		if wt.tie == nil {
			continue
		}
		in, ban := wt.ends.use.user, requirement{kind: neverRenew, port: wt.ends.use.port}
		if !slices.Contains(decided.bans[in], ban) {
			decided.bans[in] = append(decided.bans[in], ban)
			decided.unpin(in)
			return true
		}
	}
	return false
}

// keepOut bans instances that are being removed from claims that may not be free. It reports whether any ban is new.
func (r *repairer) keepOut(holdings []holding) (banned bool) {
	decided := &r.decided.ways
	for _, h := range holdings {
		in, ban := h.instance, requirement{kind: neverRenew, port: h.port}
		if !slices.Contains(decided.bans[in], ban) {
			decided.bans[in], banned = append(decided.bans[in], ban), true
			decided.unpin(in)
		}
	}
	return banned
}
