package planner

import (
	"cmp"
	"iter"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// reboots yields the step and the transition of each reboot on a way.
func (w *way) reboots() iter.Seq2[int, *concerto.Transition] {
	return func(yield func(int, *concerto.Transition) bool) {
		for i, step := range w.steps {
			for _, fired := range step.Fired {
				if tr := &step.From.Type.Transitions[fired]; tr.Reboots && !yield(i, tr) {
					return
				}
			}
		}
	}
}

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
	if rebooters[in.machine][in] = true; !reboots {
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

// moreWork reports whether an instance is left to look at. It takes up the deferred ones when no other is.
func (c *chooser) moreWork() bool {
	if len(c.work) == 0 {
		c.replanRolls()
		for _, in := range c.deferred {
			c.revisit(in)
		}
		c.deferred = c.deferred[:0]
	}
	return len(c.work) > 0
}

// mustStepAside reports whether another instance reboots the machine of one that stays.
func (w *ways) mustStepAside(in *instance) bool {
	return !in.removed() && len(w.rebooters[in.machine]) > 0 && !w.rebooters[in.machine][in]
}

// asidePorts is how many ports stay active when an instance steps aside.
func (in *instance) asidePorts() int { return in.goal.Aside(in.goal).ActivePorts() }

// appendStepAside asks an instance to leave service for a reboot, if it can without loss.
func (w *ways) appendStepAside(requirements []requirement, in *instance) []requirement {
	if w.mustStepAside(in) && in.start.ActivePorts() > in.asidePorts() {
		return append(requirements, requirement{kind: stepAside, port: in.asidePorts(), optional: true})
	}
	return requirements
}

// inRebootOrder sorts members by the machines that reboot. All groups then agree on which machine's turn it is.
func (w *ways) inRebootOrder(members []*providePort) []*providePort {
	if len(w.rebooters) == 0 {
		return members
	}
	byMachine := func(a, b *providePort) int {
		return cmp.Compare(w.rebootOf(a.provider), w.rebootOf(b.provider))
	}
	return slices.SortedStableFunc(slices.Values(members), byMachine)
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
	notLater := func(t turn) bool { return w.rebootOf(t.member.provider) <= u.user.machine }
	for _, batch := range slices.Backward(u.turns.batches()[1:]) {
		if slices.ContainsFunc(batch, notLater) {
			break
		}
		count++
	}
	return count
}
