package choose

import (
	"slices"

	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// noteReboots has the other instances of a machine looked at again when it comes to be rebooted, or ceases to.
func (c *chooser) noteReboots(in *reconcile.Instance, w *search.Way) {
	if !in.Type.Reboots() || in.Machine == "" {
		return
	}
	rebooters, reboots := c.ways.Rebooters, false
	for range w.Reboots() {
		reboots = true
	}
	if reboots == rebooters[in.Machine][in] {
		return
	}
	if rebooters[in.Machine] == nil {
		rebooters[in.Machine] = map[*reconcile.Instance]bool{}
	}
	rebooters[in.Machine][in] = true
	if !reboots {
		delete(rebooters[in.Machine], in)
	}
	for _, neighbour := range c.assembly.Neighbours[in.Machine] {
		if neighbour != in {
			c.deferred = append(c.deferred, neighbour)
		}
		for _, s := range neighbour.Seats {
			c.staleRolls[s.Group] = true
		}
	}
}

// MustStepAside reports whether another instance reboots the machine of one that stays.
func (w *Ways) MustStepAside(in *reconcile.Instance) bool {
	return !in.Removed() && len(w.Rebooters[in.Machine]) > 0 && !w.Rebooters[in.Machine][in]
}

// appendStepAside asks an instance to leave service for a reboot, if it can without loss.
func (w *Ways) appendStepAside(requirements []search.Requirement, in *reconcile.Instance) []search.Requirement {
	if w.MustStepAside(in) && in.Start.ActivePorts() > in.AsidePorts() {
		return append(requirements, search.Requirement{Kind: search.StepAside, Port: in.AsidePorts(), Optional: true})
	}
	return requirements
}

// RebootOf returns the machine of an instance if that is rebooted, and otherwise "".
func (w *Ways) RebootOf(in *reconcile.Instance) string {
	if len(w.Rebooters[in.Machine]) == 0 {
		return ""
	}
	return in.Machine
}

// batchesAfterReboot counts the batches of a group whose machines reboot after that of the user which drains it.
// The first batch is never among them.
func (w *Ways) batchesAfterReboot(u *UsePlan) (count int) {
	if !w.MustStepAside(u.User) {
		return 0
	}
	notLater := func(t Turn) bool { return t.Machine <= u.User.Machine }
	for _, batch := range slices.Backward(u.Roll.Batches[1:]) {
		if slices.ContainsFunc(batch, notLater) {
			break
		}
		count++
	}
	return count
}

// RidesOut reports whether an instance with a check stays where it serves while its machine reboots. Its turn is then the
// time from the reboot until its check has passed.
func (w *Ways) RidesOut(in *reconcile.Instance) bool {
	return w.MustStepAside(in) && in.ServesAtStart() && in.Start.ActivePorts() <= in.AsidePorts() && w.Verifies(in)
}
