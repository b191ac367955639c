package ledger

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Standing says how a member of a group counts at a health gate.
type Standing uint8

const (
	// Absent members have not joined yet, or have left. They use none of the cap.
	Absent Standing = iota
	// Serving members are counted on, if their checks pass.
	Serving
	// Away members are down, or in their turn.
	Away
	// Failed members have stopped in the middle of their turn.
	Failed
)

// Member is an instance as a checkpoint sees it.
type Member struct {
	// Node is its name in the program, and Instance that in the record.
	Node, Instance string
	Entry          *record.Instance
	// Places lists the places whose checks tell whether it is well.
	Places []string
}

// Member describes an instance by its name in the program.
func (l *Ledger) Member(node string) Member {
	a := l.byName[node]
	e := a.entry
	m := Member{Node: node, Instance: a.instance, Entry: e}
	switch {
	case e.Progress == nil:
		m.Places = e.Places
	case slices.Equal(e.Progress.From, e.Progress.Goal):
		// It is busy with something that leaves its ports up.
		m.Places = e.Progress.From
	}
	checks := l.Engine.Type(a.id).Def.Checks
	m.Places = slices.DeleteFunc(slices.Clone(m.Places), func(place string) bool { return checks[place].Run == "" })
	return m
}

// Standing says where a seat of a group stands now. The Member is set for one that is Serving.
func (l *Ledger) Standing(seat planner.SeatPlan) (Standing, Member) {
	before, after := l.byName[seat.Before], l.byName[seat.After]
	switch {
	case l.hasFailed(seat):
		return Failed, Member{}
	case after != nil && l.done(after) && !seat.Stops && (seat.Serving || after.change != nil):
		return Serving, l.Member(seat.After)
	case before == nil, after == nil && l.done(before) && before.change != nil:
		return Absent, Member{}
	case seat.Serving && !before.admitted && l.keepsPorts(before):
		return Serving, l.Member(seat.Before)
	}
	return Away, Member{}
}

// done reports whether an instance has run all its steps, and passed its checks if it was to.
func (l *Ledger) done(a *account) bool {
	c := a.change
	return c == nil || (a.ended || len(c.Steps) == 0 && (!c.Added || l.Engine.Present(a.id))) &&
		(c.Removed || !l.Record.Conditions(a.entry).Any(record.OwesCheck|record.OwesUndo))
}

// keepsPorts reports whether the provide ports that an instance began with are still up.
func (l *Ledger) keepsPorts(a *account) bool {
	for port, def := range l.Engine.Type(a.id).Ports {
		if def.Kind == concerto.Provide && a.start.Active[port] && !l.Engine.Active(a.id, port) {
			return false
		}
	}
	return true
}

// Admit records that a health gate has passed, and tells the engine.
func (l *Ledger) Admit(gate concerto.Event) {
	for _, node := range l.CheckpointPlans[gate.Count].Members {
		l.byName[node].admitted = true
	}
	l.Engine.Finish(gate.Action, 0)
}

// Soaked records that a batch has stayed well, and tells the engine.
func (l *Ledger) Soaked(soak concerto.Event) {
	for _, node := range l.CheckpointPlans[soak.Count].Members {
		a := l.byName[node]
		l.dirty[a], a.entry.Soaking = true, false
	}
	l.Engine.Finish(soak.Action, 0)
}

// Evicted records that a group has dropped a former member, and tells the engine. It returns the group's name.
func (l *Ledger) Evicted(eviction concerto.Event) string {
	planned := l.CheckpointPlans[eviction.Count]
	l.Record.Evicted(l.GroupPlans[planned.Group].Name, planned.Leaver)
	l.Engine.Finish(eviction.Action, 0)
	return l.GroupPlans[planned.Group].Name
}

// Drifted records that a member which is at rest has failed the check of a place.
func (l *Ledger) Drifted(m Member, place string) {
	if a := l.byName[m.Node]; a.entry.Progress == nil && slices.Contains(a.entry.Places, place) {
		l.dirty[a] = true
		a.entry.Observe(l.Engine.Type(a.id), place, false)
	}
}

// Noted records that a member's finding may have changed.
func (l *Ledger) Noted(m Member) { l.dirty[l.byName[m.Node]] = true }

// HasFailedTurn reports whether a member has stopped in the middle of its turn, which shuts a health gate before others.
func (l *Ledger) HasFailedTurn(gate concerto.Event) bool {
	planned := l.CheckpointPlans[gate.Count]
	for _, seat := range l.GroupPlans[planned.Group].Seats {
		if l.hasFailed(seat) && !slices.Contains(planned.Members, seat.Before) {
			return true
		}
	}
	return false
}

func (l *Ledger) hasFailed(seat planner.SeatPlan) bool {
	before, after := l.byName[seat.Before], l.byName[seat.After]
	return before != nil && l.Engine.Failed(before.id) || after != nil && l.Engine.Failed(after.id)
}
