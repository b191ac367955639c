package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderLateLeave keeps a user in service while its providers still have something else to do.
// If that fails, the user never stops. The same holds for a member that a user is to drain.
func (b *orderBuilder) orderLateLeave(u *usePlan) {
	await := func(p *providePort, step int) { b.hold(u.user, step, lateLeave.at(u), p.point(concerto.Due, 0)) }
	switch {
	case u.drains:
		steps := b.drainSteps(u)
		for i, batch := range u.roll.batches {
			for _, t := range batch {
				// The renewal waits for the batch before it anyway, so a member's turn needs no order.
				if t.down != nil && steps[i] != nil && b.busyFirst(t.down) {
					await(t.down, steps[i][0])
				}
			}
		}
	case u.onlyForProvider:
		for _, p := range u.relied {
			// Members whose turn comes later go down while the user is out already.
			late := b.busyFirst(p)
			if slices.ContainsFunc(p.provider.provides, func(port *providePort) bool { return b.waitsForTurn[port] }) {
				late = len(u.relied) == 1
			}
			if late && b.closes(p) {
				await(p, b.pause(u))
			}
		}
	}
}

// drainSteps lists, for each batch, the steps of the renewal that takes it out.
// There are none for a batch that the user leaves out as it comes back from a reboot.
func (b *orderBuilder) drainSteps(u *usePlan) [][]int {
	var steps []int
	for i, step := range b.of(u.user).steps {
		if step.drains == 1+u.port {
			steps = append(steps, i)
		}
	}
	renewals := slices.Collect(slices.Chunk(steps, len(steps)/len(u.roll.batches)))
	for i := 1; i < len(renewals); i++ {
		if renewals[i][0] > renewals[i-1][0]+len(renewals[i]) {
			return slices.Insert(renewals, i, nil)
		}
	}
	return renewals
}

// busyFirst reports whether a provider runs something, or waits for something, before a port goes down.
func (b *orderBuilder) busyFirst(p *providePort) bool {
	return b.worksFirst(p) || b.gated[p] || slices.Contains(b.held[p.provider], 0)
}

// worksFirst reports whether a provider runs something before a port goes down.
func (b *orderBuilder) worksFirst(p *providePort) bool {
	in, w := p.provider, b.of(p.provider)
	if w.trace(p.port).released != 0 {
		return len(w.steps) > 0 || len(in.entry.Undo) > 0
	}
	inside := func(transition int) bool { return in.typ.InGroup(p.port, in.typ.OnSpot(transition)) }
	return len(in.entry.Undo) > 0 || slices.ContainsFunc(w.steps[0].Fired, inside)
}
