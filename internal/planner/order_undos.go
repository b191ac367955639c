package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderUndos makes the undos at both ends of each use port obey it, although they move no token.
func (b *orderBuilder) orderUndos() {
	for i := range b.uses {
		u := &b.uses[i]
		b.orderUsersUndo(u)
		// A member that has failed is taken out of the user's variables before its undo stops it.
		for _, p := range u.relied {
			if step := b.dropsMember(u, p); step >= 0 {
				b.order(u.user.stepPoint(concerto.Ended, step), p.provider.point(concerto.CleanUp), undoWait.at(u))
			}
		}
	}
}

// dropsMember returns the step after which a user no longer has a member that is down and is to be undone, or -1.
func (b *orderBuilder) dropsMember(u *usePlan, p *providePort) int {
	epochs := b.of(u.user).trace(u.port).epochs
	switch {
	case p.upAtStart() || !p.provider.undoes() || len(epochs) == 0 || !u.canDrain():
	case u.drains && (u.roll.drainsSick || !p.upAtEnd()):
		first := b.drainSteps(u)[0]
		return first[len(first)-1]
	case !u.drains && !p.upAtEnd() && len(u.relied) > 1:
		return epochs[0].step
	}
	return -1
}

// orderUsersUndo keeps a user's providers up during an undo that lies within the port.
func (b *orderBuilder) orderUsersUndo(u *usePlan) {
	in := u.user
	within := func(name string) bool {
		i, known := in.typ.TransitionIndex(name)
		return known && in.typ.InGroup(u.port, in.typ.OnSpot(i))
	}
	if in.fixed || !slices.ContainsFunc(in.entry.Undo, func(undo string) bool { return within(undo) && in.typ.Def.Transitions[undo].Run != "" }) {
		return
	}
	enters := false
	for undo, attempt := range in.entry.Attempts() {
		enters = enters || within(undo) && !within(attempt.Transition)
	}
	origin := undoWait.at(u)
	unlinked := slices.DeleteFunc(slices.Clone(u.undone), func(p *providePort) bool { return u.is(isLinked, p) })
	providers := slices.Concat(u.linked, unlinked)
	if len(providers) == 0 {
		providers = u.members
	}
	for _, p := range providers {
		epoch := 0
		if !p.upAtStart() {
			// A user may leave a port that is down, but not enter it.
			epoch = 1
			if !enters || b.lastEpoch(p) == 0 {
				continue
			}
			b.order(p.point(concerto.Up, epoch), in.point(concerto.CleanUp), origin)
		}
		if (epoch < b.lastEpoch(p) || !p.upAtEnd()) &&
			b.order(in.point(concerto.Undone), p.point(concerto.Leave, epoch), origin) {
			b.waitsForTurn[p] = b.waitsForTurn[p] || epoch == 0
		}
	}
}
