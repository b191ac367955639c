package ledger

import "terraform-provider-concerto/internal/planner"

// Outages lists the outages that a task begins, and that need locks.
func (task *Task) Outages() (outages []*planner.OutageLocks) {
	a := task.account
	for _, wait := range a.change.LockWaits {
		if !task.Undo && wait.Transition == task.index && a.step == &a.change.Steps[wait.Step] {
			outages = append(outages, wait.OutageLocks)
		}
	}
	return outages
}

// OutagesOf lists the outages that some instances, by their names in the program, are to take part in, and that need locks.
func (l *Ledger) OutagesOf(nodes []string) (outages []*planner.OutageLocks) {
	for _, node := range nodes {
		c := l.byName[node].change
		if c == nil {
			continue
		}
		for _, wait := range c.LockWaits {
			if c.Steps[wait.Step].Drains == 0 {
				outages = append(outages, wait.OutageLocks)
			}
		}
	}
	return outages
}
