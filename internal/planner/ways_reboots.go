package planner

import (
	"slices"
)

// noteReboots has the other instances of a machine looked at again when it comes to be rebooted, or ceases to.
func (c *chooser) noteReboots(in *instance, w *way) {
	if !in.typ.Reboots() || in.machine == "" {
		return
	}
	rebooters, reboots := c.ways.rebooters, false
	for range w.reboots() {
		reboots = true
	}
	if reboots == rebooters[in.machine][in] {
		return
	}
	if rebooters[in.machine] == nil {
		rebooters[in.machine] = map[*instance]bool{}
	}
	rebooters[in.machine][in] = true
	if !reboots {
		delete(rebooters[in.machine], in)
	}
	for _, neighbour := range c.assembly.neighbours[in.machine] {
		if neighbour != in {
			c.deferred = append(c.deferred, neighbour)
		}
		for _, s := range neighbour.seats {
			c.staleRolls[s.group] = true
		}
	}
}

// mustStepAside reports whether another instance reboots the machine of one that stays.
func (w *ways) mustStepAside(in *instance) bool {
	return !in.removed() && len(w.rebooters[in.machine]) > 0 && !w.rebooters[in.machine][in]
}

// appendStepAside asks an instance to leave service for a reboot, if it can without loss.
func (w *ways) appendStepAside(requirements []requirement, in *instance) []requirement {
	if w.mustStepAside(in) && in.start.ActivePorts() > in.asidePorts() {
		return append(requirements, requirement{kind: stepAside, port: in.asidePorts(), optional: true})
	}
	return requirements
}

// rebootOf returns the machine of an instance if that is rebooted, and otherwise "".
func (w *ways) rebootOf(in *instance) string {
	if len(w.rebooters[in.machine]) == 0 {
		return ""
	}
	return in.machine
}

// batchesAfterReboot counts the batches of a group whose machines reboot after that of the user which drains it.
// The first batch is never among them.
func (w *ways) batchesAfterReboot(u *usePlan) (count int) {
	if !w.mustStepAside(u.user) {
		return 0
	}
	notLater := func(t turn) bool { return t.machine <= u.user.machine }
	for _, batch := range slices.Backward(u.roll.batches[1:]) {
		if slices.ContainsFunc(batch, notLater) {
			break
		}
		count++
	}
	return count
}
