package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/phrase"
)

// ListRoll says how many members of a list take a turn, and how many of them at once.
type ListRoll struct {
	Name         string
	Turns, Width int
	Drained      bool
}

// listRolls leaves out the lists whose turns a named group orders.
func listRolls(w *ways) []ListRoll {
	var rolls []ListRoll
	for _, u := range w.uses {
		turns := u.roll.turns[u.roll.out:]
		if u.isList && len(turns) > 1 && u.roll.width > 0 && slices.ContainsFunc(turns, func(t turn) bool { return t.lead.group == nil }) {
			rolls = append(rolls, ListRoll{u.String(), len(turns), u.roll.width, u.drains})
		}
	}
	return rolls
}

// WatchedMachines lists the machines that the health gates and the evictions may ask.
func (p *Plan) WatchedMachines() []string {
	watched := map[string]bool{}
	for _, pool := range p.Pools {
		for _, s := range pool.Seats {
			if e := p.Start.Instances[s.Before]; s.Serving && (p.Start.Watches(e) || len(pool.Evictions) > 0) {
				watched[e.Host] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(watched))
}

// finishGroups keeps the values that a revert would go back to, and drops the evictions that nobody is left to run.
func finishGroups(a *assembly, solved *solver) {
	for _, r := range solved.ways.rolls {
		if stored := a.start.Groups[r.name]; len(stored.Evictions) > 0 && len(r.evictors()) == 0 && len(r.lost) == 0 {
			stored.Evictions = nil
			a.start.Groups[r.name] = stored
		}
		for _, s := range r.changed() {
			if s.before == s.after {
				s.after.keepPrevious(a.priorEntry(s.after.name))
			}
		}
	}
}

// aboutRoll warns of what a group cannot keep to.
func (found warningLines) aboutRoll(r *roll, solved *solver) {
	untimed := slices.DeleteFunc(slices.Clone(r.turns), func(t turn) bool { return !solved.forWays.untimed[t.seat] || !t.servesAtStart() })
	if len(untimed) > max(0, r.width) {
		found.add("A group goes down beyond its cap", fmt.Sprintf(
			"These members of the group %s must change together, for a reboot or for something that they use themselves: %s.",
			r.name, phrase.Some(memberNames(untimed))))
	}
	if len(r.evictions) > 0 && len(r.evictors()) == 0 {
		found.add("Nobody can evict a former member", fmt.Sprintf(
			"No member of the group %s is in service, so `evict` does not run for %s.", r.name, phrase.Some(r.evictions)))
	}
	byReason := map[string][]turn{}
	for _, s := range r.changed() {
		if why := whyNoRevert(s.seat, solved); why != "" {
			byReason[why] = append(byReason[why], s)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		found.add("Some members cannot be reverted", fmt.Sprintf("In the group %s, %s: %s.", r.name, why, phrase.Some(memberNames(byReason[why]))))
	}
}

// whyNoRevert says what a revert would not take back of a member's change, or returns "".
func whyNoRevert(s *seat, solved *solver) string {
	in := s.after
	w, demands := solved.ways.of(in), in.revertDemands()
	switch {
	case s.before != in:
		return "these are replaced"
	case w.destructive:
		return "these run a destructive transition"
	case slices.ContainsFunc(w.steps, func(step Step) bool { return step.Trigger != "" || step.Listed > 0 }):
		return "a revert restores parameters only, and these run a trigger or a listed behavior"
	case in.entry.Previous == nil && s.servesAtStart() && solved.ways.hasTurn(in):
		return "a revert restores parameters only, and these change for another reason"
	case solved.finder.find(query{start: in.goal, goal: in.goal, requirements: slices.Concat(demands, revertBans)}).way == nil:
		return "these have no way back without a destructive transition or a reboot"
	}
	return ""
}
