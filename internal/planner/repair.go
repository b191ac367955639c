package planner

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/exact"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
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
func (s *solver) afterFailure(f *choose.Failure) diag.List {
	if !f.CutShort && s.unpinRemovals(f.Involved(s.forWays)) {
		return nil
	}
	certain := f.Certain
	if !f.Certain && !f.CutShort {
		found := s.pinExactWays(f.Involved(s.forWays))
		if found == exact.Solvable {
			return nil
		}
		certain = found == exact.Impossible
	}
	return explainFailure(f, s.forWays, certain)
}

// afterDeadlocks decides something about each deadlock. It returns an error for each that it has no answer to.
func (s *solver) afterDeadlocks(deadlocks []deadlock) diag.List {
	var problems diag.List
	for _, d := range deadlocks {
		if s.finder.Effort < search.EffortLimit && s.applyRemedy(d) {
			continue
		}
		onlyRemovals := allRemoved(d.instances)
		found := exact.Undecided
		if !onlyRemovals || len(d.instances) <= exactRemovals {
			found = s.pinExactWays(d.instances)
		}
		if found != exact.Solvable && (!onlyRemovals || !s.waive(d)) {
			problems = append(problems, explainDeadlock(d, found == exact.Impossible)...)
		}
	}
	return problems
}

func allRemoved(instances []*reconcile.Instance) bool {
	return !slices.ContainsFunc(instances, func(in *reconcile.Instance) bool { return !in.Removed() })
}

// pinExactWays runs the exact search on some instances, and on all that were searched with them before. If it finds
// ways, they are fixed for the rounds that follow.
func (s *solver) pinExactWays(instances []*reconcile.Instance) exact.Verdict {
	decided, epochs := s.forWays, s.forOrder.ProviderEpoch
	all := s.withSearched(instances)
	if len(all) > exact.MaxInstances || s.finder.Effort > search.EffortLimit {
		return exact.Undecided
	}
	result := exact.Result{Verdict: exact.Undecided}
	if len(all) > len(s.searchedWith[all[0]]) {
		result = exact.Search(all, s.ways, decided, false)
		s.finder.Effort += result.Visited
	}
	if result.Verdict == exact.Undecided {
		// Lists are taken to be helpful at first, which is quicker, and can show that there is no program.
		for size := 0; all != nil && len(all) > size; {
			size, all = len(all), exact.WithLists(s.withSearched(all), decided.Rivals)
		}
		if all == nil || len(all) <= s.timetabled[all[0]] {
			return exact.Undecided
		}
		for _, in := range all {
			s.timetabled[in] = len(all)
		}
		result = exact.Search(all, s.ways, decided, true)
		s.finder.Effort += result.Visited
	}
	if result.Verdict != exact.Solvable {
		return result.Verdict
	}
	for i, in := range all {
		decided.Pinned[in], s.searchedWith[in] = result.Ways[i], all
		decided.Asked[in] = slices.DeleteFunc(decided.Asked[in], func(req search.Requirement) bool { return req.IsBan() && decided.Guessed(in, req) })
		delete(decided.Together, in)
		for _, u := range in.Uses {
			epochs[u], decided.Timetables[u] = map[order.TieKey]int{}, result.Timetables[u]
			maps.DeleteFunc(decided.Untimed, func(member *reconcile.Seat, _ bool) bool {
				return member.Group.List == u && result.Timetables[u] != nil
			})
		}
	}
	for _, m := range result.Meetings {
		epochs[m.Use][order.TieKey{Member: m.Member, Epoch: m.Epoch}] = m.ProviderEpoch
	}
	for i, t := range result.Takings {
		s.forOrder.Takings[t] = len(result.Takings) - i
	}
	return exact.Solvable
}

func (s *solver) withSearched(instances []*reconcile.Instance) (all []*reconcile.Instance) {
	for _, in := range instances {
		all = append(append(all, in), s.searchedWith[in]...)
	}
	slices.SortFunc(all, func(a, b *reconcile.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(all)
}

// unpin frees an instance from the way that the exact search chose. The timetables that count on it go too.
func (s *solver) unpin(in *reconcile.Instance) {
	delete(s.forWays.Pinned, in)
	maps.DeleteFunc(s.forWays.Timetables, func(u *reconcile.UsePort, _ *choose.Timetable) bool {
		return slices.Contains(s.searchedWith[in], u.User)
	})
}

// unpinRemovals frees instances that are all being removed from the ways that the exact search chose in vain. A
// removal can always settle for less, so it need never stand in the way. It reports whether any was pinned.
func (s *solver) unpinRemovals(instances []*reconcile.Instance) bool {
	if !allRemoved(instances) {
		return false
	}
	freed := false
	for _, in := range instances {
		if s.forWays.Pinned[in] != nil {
			freed = true
			s.unpin(in)
			for _, u := range in.Uses {
				delete(s.forOrder.ProviderEpoch, u)
			}
		}
	}
	return freed
}

// waive breaks a deadlock of instances that are all being removed. The first by name stops waiting for its users. If
// they only wait to enter a port, one of them goes without it.
func (s *solver) waive(d deadlock) bool {
	var first *reconcile.Instance
	for _, wt := range d.waits {
		if wt.Rule.Kind != concerto.TieHold || wt.tie.First > 0 || wt.tie.Last > 0 {
			continue
		}
		if first == nil {
			first = wt.ends.Member.Provider
		}
		if wt.ends.Member.Provider == first {
			s.forOrder.Waived[choose.Link{Use: wt.ends.Use.UsePort, Member: wt.ends.Member}] = true
		}
	}
	return first != nil || slices.ContainsFunc(d.waits, func(wt wait) bool { return wt.tie != nil && s.ban(wt.ends.Use.User, wt.ends.Use.Port) })
}

// keepOut bans instances that are being removed from claims that may not be free. It reports whether any ban is new.
func (s *solver) keepOut(holdings []order.Holding) (banned bool) {
	for _, h := range holdings {
		banned = s.ban(h.Instance, h.Port) || banned
	}
	return banned
}

// ban keeps an instance from beginning any epoch of a port, and reports whether that is new.
func (s *solver) ban(in *reconcile.Instance, port int) bool {
	banned := s.forWays.Ask(in, search.Requirement{Kind: search.NeverRenew, Port: port})
	if banned {
		s.unpin(in)
	}
	return banned
}
