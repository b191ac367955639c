package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// ListRoll says how many members of a list take a turn, and how many of them at once.
type ListRoll struct {
	Name         string
	Turns, Width int
	Drained      bool
}

// listRolls leaves out the lists whose turns a named group orders.
func listRolls(w *choose.Ways) []ListRoll {
	var rolls []ListRoll
	for _, u := range w.Uses {
		turns := u.Roll.Turns[u.Roll.Out:]
		if u.IsList && len(turns) > 1 && u.Roll.Width > 0 && slices.ContainsFunc(turns, func(t choose.Turn) bool { return t.Lead.Group == nil }) {
			rolls = append(rolls, ListRoll{u.String(), len(turns), u.Roll.Width, u.Drains})
		}
	}
	return rolls
}

// WatchedMachines lists the machines that the health gates and the evictions may ask.
func (p *Plan) WatchedMachines() []string {
	watched := map[string]bool{}
	for _, group := range p.GroupPlans {
		for _, s := range group.Seats {
			if e := p.Start.Instances[s.Before]; s.Serving && (p.Start.Watches(e) || len(group.Evictions) > 0) {
				watched[e.Host] = true
			}
		}
	}
	for _, name := range p.Guarded {
		if e := p.Start.Instances[name]; len(p.GroupPlans) > 0 && p.Start.Watches(e) {
			watched[e.Host] = true
		}
	}
	return slices.Sorted(maps.Keys(watched))
}

// finishGroups drops the evictions that nobody is left to run.
func finishGroups(a *reconcile.Assembly, solved *solver) {
	for _, r := range solved.ways.Rolls {
		if stored := a.Start.Groups[r.Name]; len(stored.Evictions) > 0 && len(r.Evictors()) == 0 && len(r.Lost) == 0 {
			stored.Evictions = nil
			a.Start.Groups[r.Name] = stored
		}
	}
}

// aboutRoll warns of what a group cannot keep to.
func (found warningLines) aboutRoll(r *choose.Roll, solved *solver) {
	for _, batch := range r.Batches {
		if together := solved.beyondCap(r, batch); together != nil {
			found.add("A group goes down beyond its cap", fmt.Sprintf(
				"These members of the group %s must change together, for a reboot or for something that they use themselves: %s.",
				r.Name, phrase.Some(choose.MemberNames(together))))
		}
	}
	if len(r.Evictions) > 0 && len(r.Evictors()) == 0 {
		found.add("Nobody can evict a former member", fmt.Sprintf(
			"No member of the group %s is in service, so `evict` does not run for %s.", r.Name, phrase.Some(r.Evictions)))
	}
}
