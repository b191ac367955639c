package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderLateLeave keeps a user in service while its providers still have something else to do.
// If that fails, the user never stops. The same holds for a member that a user is to drain.
func (b *orderBuilder) orderLateLeave(u *usePlan) {
	in := u.user
	await := func(p *providePort, step int) {
		if b.prefer(p.point(concerto.Due, 0), in.stepPoint(concerto.Begin, step), orderOrigin{kind: lateLeave, use: u}) {
			b.held[in] = append(b.held[in], step)
		}
	}
	switch {
	case u.drains:
		steps := b.drainSteps(u)
		for i, batch := range u.turns.batches() {
			for _, t := range batch {
				// The renewal waits for the batch before it anyway, so a member's turn needs no order.
				if t.down != nil && b.busyFirst(t.down) {
					await(t.down, steps[i][0])
				}
			}
		}
	case u.onlyForProvider:
		for _, p := range u.relied {
			// Members whose turn comes later go down while the user is out already.
			if b.closes(p) && (b.busyFirst(p) || b.waitsForTurn[p] && len(u.relied) == 1) && (len(u.relied) == 1 || !b.waitsForTurn[p]) {
				await(p, b.pause(u))
			}
		}
	}
}

// drainSteps lists, for each batch, the steps of the renewal that takes it out.
func (b *orderBuilder) drainSteps(u *usePlan) [][]int {
	var steps []int
	for i, step := range b.of(u.user).steps {
		if step.drains == 1+u.port {
			steps = append(steps, i)
		}
	}
	return slices.Collect(slices.Chunk(steps, len(steps)/len(u.turns.batches())))
}

// busyFirst reports whether a provider runs something, or waits for something, before a port goes down.
func (b *orderBuilder) busyFirst(p *providePort) bool {
	in, w := p.provider, b.of(p.provider)
	released := w.trace(p.port).released
	if released != 0 {
		return len(w.steps) > 0 || len(in.entry.Undo) > 0
	}
	inside := func(transition int) bool { return in.typ.InGroup(p.port, in.typ.OnSpot(transition)) }
	return len(in.entry.Undo) > 0 || slices.Contains(b.held[in], 0) || slices.ContainsFunc(w.steps[0].Fired, inside)
}
