package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// beyondCap picks the members in service that take no turns of their own, if they are more than the cap allows.
func (s *solver) beyondCap(r *choose.Roll, turns []choose.Turn) []choose.Turn {
	together := slices.DeleteFunc(slices.Clone(turns), func(t choose.Turn) bool {
		return !s.forWays.Untimed[t.Seat] && !t.Whole || !t.ServesAtStart()
	})
	if len(together) <= max(0, r.Width) {
		return nil
	}
	return together
}

// refuseAvoidable refuses a program that breaks a cap, if its changes would each keep it when made one after the other.
func (s *solver) refuseAvoidable() (problems diag.List) {
	var cascades []choose.Cascade
	for r := range s.ways.AllRolls() {
		together := s.beyondCap(r, r.Turns)
		if together == nil || r.Ends || r.MaxUnavailable == 0 {
			continue
		}
		if cascades == nil {
			cascades = s.ways.Cascades(s.assembly)
		}
		changes := s.separateChanges(cascades, together, r.MaxUnavailable-len(r.Unavailable)-len(r.Lost))
		if len(changes) < 2 {
			continue
		}
		title, path := r.Title()
		problems = append(problems, diag.Of(diag.GaveUp, "These changes together would break a cap", fmt.Sprintf(
			"The planner found no order that keeps %s within its cap of %d: %s would be down together. None of these changes takes that many down by "+
				"itself, so apply them one after the other: %s. To make them at once, raise `max_unavailable`.",
			title, r.MaxUnavailable, phrase.Some(choose.MemberNames(together)), phrase.Some(changes)), path...)...)
	}
	return problems
}

// separateChanges names the edits that take some members down. It returns nil if one of them takes more than there is room
// for, together with what nobody can put off, such as a repair.
func (s *solver) separateChanges(cascades []choose.Cascade, turns []choose.Turn, room int) (changes []string) {
	members := map[*reconcile.Instance]bool{}
	for _, t := range turns {
		members[t.First()] = true
	}
	// The two sides of a hand-over are one change.
	handsOver := map[*reconcile.Instance]bool{}
	for _, origin := range s.ordering.OrderOrigins {
		if origin.Rule == order.HandOver {
			handsOver[origin.Giver.Instance], handsOver[origin.Taker.Instance] = true, true
		}
	}
	taken := map[string]map[*reconcile.Instance]bool{"": {}}
	for _, cascade := range cascades {
		edit := ""
		if !handsOver[cascade[0]] {
			edit = editOf(cascade[0])
		}
		for _, member := range cascade {
			if !members[member] {
				continue
			}
			if taken[edit] == nil {
				taken[edit], changes = map[*reconcile.Instance]bool{}, append(changes, edit)
			}
			taken[edit][member] = true
		}
	}
	for _, edit := range changes {
		if len(taken[edit])+len(taken[""]) > room {
			return nil
		}
	}
	return changes
}

// editOf names the edit for which an instance changes. It returns "" if there is none that could be put off.
func editOf(in *reconcile.Instance) string {
	rewired := func(u *reconcile.UsePort) bool {
		return slices.ContainsFunc(u.Group.Seats, func(s *reconcile.Seat) bool { return s.Newcomer || s.After == nil })
	}
	switch {
	case in.Unproven, in.Notes.Uncertain, in.Entry.StandsIn():
	case len(in.Notes.Reasons) > 0:
		return in.Notes.Reasons[0].Cause
	case slices.ContainsFunc(in.Uses, rewired):
		return in.Name + "'s connections"
	}
	return ""
}
