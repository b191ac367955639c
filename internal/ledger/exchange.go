package ledger

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// The move of a stand-in can be repeated, so it has no run id and no token in the record. While it is under way, the record
// has the stand-in where doubt does no harm: an export counts as open, and a lease as not held.

// Venture records that a move is about to begin. The function that it returns takes that back.
func (l *Ledger) Venture(task *Task) (retract func()) {
	a, before := task.account, *task.Entry.Clone()
	l.dirty[a] = true
	switch task.Transition.Name {
	case concerto.Publish:
		a.entry.Places = []string{concerto.Open}
		a.entry.See(concerto.StandInPort, l.read(a, 0))
	case concerto.GiveBack:
		known := a.entry.Imported()
		known.Request, known.LeftUnseen = nil, false
		a.entry.Places, a.entry.Import = []string{concerto.Free}, &known
	}
	return func() {
		l.dirty[a] = true
		a.entry.Places, a.entry.Import = before.Places, before.Import
	}
}

// Cross records that a move has succeeded, and tells the engine. found is what a lease has found.
func (l *Ledger) Cross(task *Task, found record.Published) {
	if task.Transition.Name == concerto.Lease {
		task.Entry.Import = &record.Import{Published: found, Standing: record.Up}
	}
	l.Engine.Finish(task.Action, 0)
}

// ChangeOf returns what the program does to an instance, or nil.
func (l *Ledger) ChangeOf(name string) *planner.Change {
	if a := l.byName[name]; a != nil {
		return a.change
	}
	return nil
}
