package ledger

import (
	"slices"

	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// ReturnLocks lists the locks that have to be free before a task takes something out of service.
func (task *Task) ReturnLocks() (outages []*planner.ReturnLocks) {
	a := task.account
	for _, wait := range a.change.LockWaits {
		if !task.Undo && wait.Transition == task.index && a.step == &a.change.Steps[wait.Step] {
			outages = append(outages, wait.ReturnLocks)
		}
	}
	return outages
}

// ReturnLocksOf lists the same for some instances, by their names in the program.
func (l *Ledger) ReturnLocksOf(nodes []string) (outages []*planner.ReturnLocks) {
	for _, node := range nodes {
		c := l.byName[node].change
		if c == nil {
			continue
		}
		for _, wait := range c.LockWaits {
			if c.Steps[wait.Step].Drains == 0 {
				outages = append(outages, wait.ReturnLocks)
			}
		}
	}
	return outages
}

// IsOver reports whether an action has succeeded in the behavior under way, as one may that prepares while its instance still serves.
func (l *Ledger) IsOver(need planner.LockNeed) bool {
	a := l.byName[need.Node]
	if a.step == nil || a.step != &a.change.Steps[need.Step] || a.entry.Progress == nil {
		return false
	}
	return slices.ContainsFunc(a.entry.Progress.Finished, func(e record.Ending) bool { return e.Transition == need.Transition })
}
