package planner

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"terraform-provider-concerto/internal/store/record"
)

// Pool is the members that share a cap: a named group, or a list in `connections`.
type Pool struct {
	// Name is that of the group or, for a list, "instance.port".
	Name  string
	Named bool
	Cap   int
	// Out names the members that count against the cap for the whole change. They have no seat.
	Out   []string
	Seats []Seat
	// The rest is set for a named group only. Batches holds the names of the members that go together.
	Batches   [][]string
	Evictions []string
	Soak      time.Duration
	Reverts   bool
	// Founds is set if the one batch is that of the founders.
	Founds bool
}

// Seat is one member of a pool.
type Seat struct {
	// Name is its name in the configuration.
	Name string
	// Before and After are its names in the program. A newcomer has no Before, and a leaver no After.
	Before, After string
	// Serving is set if it is in service at the start, and Stops if it stays but is not in service at the end.
	Serving, Stops bool
}

// Duty says what a checkpoint is about.
type Duty struct {
	// Pool is an index of Plan.Pools. Batch counts from 1, and is 0 for a gate that is not at the beginning of one.
	Pool, Batch int
	// Members holds names in the program: of those that are to go down, that soak, or that can run an eviction.
	Members []string
	// Leaver is the former member to evict.
	Leaver string
}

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
		turns := u.turns.all[u.turns.out:]
		if u.group && len(turns) > 1 && u.turns.width > 0 && slices.ContainsFunc(turns, func(t turn) bool { return t.group == nil }) {
			rolls = append(rolls, ListRoll{u.String(), len(turns), u.turns.width, u.drains})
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
func finishGroups(a *assembly, solved *solution) {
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

// changed lists the seats that a revert is about. Joins and leaves are not.
func (r *roll) changed() []*seat {
	var seats []*seat
	for _, b := range r.batches {
		for _, s := range b.seats {
			if r.Reverts && s.before != nil && s.after != nil && !s.before.entry.FirstDeployment && !s.before.entry.Founder {
				seats = append(seats, s)
			}
		}
	}
	return seats
}

// keepPrevious notes the value that each parameter had before the first apply that changed it.
func (in *instance) keepPrevious(prior *record.Instance) {
	e := in.entry
	if prior == nil || in.notes.assumed {
		return
	}
	previous := map[string]record.Param{}
	for name, param := range e.Params {
		old, known := prior.Params[name]
		if kept, isKept := e.Previous[name]; isKept && (e.Touched || kept.Value == old.Value) {
			old = kept
		}
		if known && old.Value.Kind == param.Value.Kind && old.Value != param.Wanted() {
			previous[name] = record.Param{Value: old.Value, Path: old.Path}
		}
	}
	if e.Previous = previous; len(previous) == 0 {
		e.Previous, e.Touched = nil, false
	}
}

// aboutRoll warns of what a group cannot keep to.
func (found warningLines) aboutRoll(r *roll, solved *solution) {
	var untimed []*seat
	for _, s := range r.seats {
		if solved.decided.ways.untimed[s] && s.servesAtStart() {
			untimed = append(untimed, s)
		}
	}
	if len(untimed) > max(0, r.width) {
		found.add("A group goes down beyond its cap", fmt.Sprintf(
			"These members of the group %s must change together, for a reboot or for something that they use themselves: %s.",
			r.name, list(seatNames(untimed))))
	}
	if len(r.evictions) > 0 && len(r.evictors()) == 0 {
		found.add("Nobody can evict a former member", fmt.Sprintf(
			"No member of the group %s is in service, so `evict` does not run for %s.", r.name, list(r.evictions)))
	}
	byReason := map[string][]*seat{}
	for _, s := range r.changed() {
		if why := s.whyNoRevert(solved); why != "" {
			byReason[why] = append(byReason[why], s)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		found.add("Some members cannot be reverted", fmt.Sprintf("In the group %s, %s: %s.", r.name, why, list(seatNames(byReason[why]))))
	}
}

// whyNoRevert says what a revert would not take back of a member's change, or returns "".
func (s *seat) whyNoRevert(solved *solution) string {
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

// revertDemands asks for each previous value that needs an action to be applied.
func (in *instance) revertDemands() []requirement {
	var demands []requirement
	for _, name := range slices.Sorted(maps.Keys(in.entry.Previous)) {
		if len(in.typ.Def.Params[name].AppliedBy) > 0 && !in.stoppedFor(name) {
			demands = append(demands, requirement{kind: applyParam, name: name})
		}
	}
	return demands
}
