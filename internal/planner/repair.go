package planner

import (
	"cmp"
	"maps"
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
	// proofEffort is the effort that a failed proof counts for each instance.
	proofEffort = 10
)

// afterFailure decides how to go on when an instance has no way. It returns the error if there is nothing to try.
func (s *solver) afterFailure(f *failure) diag.List {
	if !f.cutShort && s.unpinRemovals(f.involved(s.forWays)) {
		return nil
	}
	certain := f.certain
	if !f.certain && !f.cutShort {
		found := s.pinExactWays(f.involved(s.forWays))
		if found == solvable {
			return nil
		}
		certain = found == impossible
	}
	return explainFailure(f, s.forWays, certain)
}

// afterDeadlocks decides something about each deadlock. It returns an error for each that it has no answer to.
func (s *solver) afterDeadlocks(deadlocks []deadlock) diag.List {
	var problems diag.List
	for _, d := range deadlocks {
		if s.finder.effort < effortLimit && s.applyRemedy(d) {
			continue
		}
		onlyRemovals := allRemoved(d.instances)
		found := undecided
		if !onlyRemovals || len(d.instances) <= exactRemovals {
			found = s.pinExactWays(d.instances)
		}
		if found != solvable && (!onlyRemovals || !s.waive(d)) {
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
func (s *solver) pinExactWays(instances []*instance) verdict {
	decided, epochs := s.forWays, s.forOrder.providerEpoch
	all := s.withSearched(instances)
	if len(all) > exactInstances || s.finder.effort > effortLimit {
		return undecided
	}
	result := exactResult{verdict: undecided}
	if len(all) > len(s.searchedWith[all[0]]) {
		result = searchExactly(all, s.ways, decided, false)
		s.finder.effort += result.visited
	}
	if result.verdict == undecided {
		// Lists are taken to be helpful at first, which is quicker, and can show that there is no program.
		for size := 0; all != nil && len(all) > size; {
			size, all = len(all), withLists(s.withSearched(all), decided.rivals)
		}
		if all == nil || len(all) <= s.timetabled[all[0]] {
			return undecided
		}
		for _, in := range all {
			s.timetabled[in] = len(all)
		}
		result = searchExactly(all, s.ways, decided, true)
		s.finder.effort += result.visited
	}
	if result.verdict != solvable {
		return result.verdict
	}
	for i, in := range all {
		decided.pinned[in], s.searchedWith[in] = result.ways[i], all
		decided.asked[in] = slices.DeleteFunc(decided.asked[in], func(req requirement) bool { return req.isBan() && decided.guessed(in, req) })
		delete(decided.together, in)
		for _, u := range in.uses {
			epochs[u], decided.timetables[u] = map[tieKey]int{}, result.timetables[u]
			maps.DeleteFunc(decided.untimed, func(member *seat, _ bool) bool { return member.group.list == u && result.timetables[u] != nil })
		}
	}
	for _, m := range result.meetings {
		epochs[m.use][tieKey{m.member, m.epoch}] = m.providerEpoch
	}
	for i, t := range result.takings {
		s.forOrder.takings[t] = len(result.takings) - i
	}
	return solvable
}

func (s *solver) withSearched(instances []*instance) (all []*instance) {
	for _, in := range instances {
		all = append(append(all, in), s.searchedWith[in]...)
	}
	slices.SortFunc(all, func(a, b *instance) int { return cmp.Compare(a.id, b.id) })
	return slices.Compact(all)
}

// unpin frees an instance from the way that the exact search chose. The timetables that count on it go too.
func (s *solver) unpin(in *instance) {
	delete(s.forWays.pinned, in)
	maps.DeleteFunc(s.forWays.timetables, func(u *usePort, _ *timetable) bool { return slices.Contains(s.searchedWith[in], u.user) })
}

// unpinRemovals frees instances that are all being removed from the ways that the exact search chose in vain. A
// removal can always settle for less, so it need never stand in the way. It reports whether any was pinned.
func (s *solver) unpinRemovals(instances []*instance) bool {
	if !allRemoved(instances) {
		return false
	}
	freed := false
	for _, in := range instances {
		if s.forWays.pinned[in] != nil {
			freed = true
			s.unpin(in)
			for _, u := range in.uses {
				delete(s.forOrder.providerEpoch, u)
			}
		}
	}
	return freed
}

// waive breaks a deadlock of instances that are all being removed. The first by name stops waiting for its users. If
// they only wait to enter a port, one of them goes without it.
func (s *solver) waive(d deadlock) bool {
	var first *instance
	for _, wt := range d.waits {
		if wt.Rule.Kind != concerto.TieHold || wt.tie.First > 0 || wt.tie.Last > 0 {
			continue
		}
		if first == nil {
			first = wt.ends.member.provider
		}
		if wt.ends.member.provider == first {
			s.forOrder.waived[link{wt.ends.use.usePort, wt.ends.member}] = true
		}
	}
	return first != nil || slices.ContainsFunc(d.waits, func(wt wait) bool { return wt.tie != nil && s.ban(wt.ends.use.user, wt.ends.use.port) })
}

// keepOut bans instances that are being removed from claims that may not be free. It reports whether any ban is new.
func (s *solver) keepOut(holdings []holding) (banned bool) {
	for _, h := range holdings {
		banned = s.ban(h.instance, h.port) || banned
	}
	return banned
}

// ban keeps an instance from beginning any epoch of a port, and reports whether that is new.
func (s *solver) ban(in *instance, port int) bool {
	banned := s.forWays.ask(in, requirement{kind: neverRenew, port: port})
	if banned {
		s.unpin(in)
	}
	return banned
}
