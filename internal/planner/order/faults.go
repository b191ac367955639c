package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// orderUndos makes the undos at both ends of each use port obey it, although they move no token.
func (b *builder) orderUndos() {
	for i := range b.Uses {
		u := &b.Uses[i]
		b.orderUsersUndo(u)
		// A member that has failed is taken out of the user's variables before its undo stops it.
		for _, p := range u.Relied {
			if step := b.dropsMember(u, p); step >= 0 {
				b.order(u.User.StepPoint(concerto.Ended, step), p.Provider.Point(concerto.CleanUp), UndoWait.at(u))
			}
		}
	}
}

// dropsMember returns the step after which a user no longer has a member that is down and is to be undone, or -1.
func (b *builder) dropsMember(u *choose.UsePlan, p *reconcile.ProvidePort) int {
	epochs := b.Of(u.User).Trace(u.Port).Epochs
	switch {
	case p.UpAtStart() || !p.Provider.Undoes() || len(epochs) == 0 || !u.CanDrain():
	case u.Drains && (u.Roll.DropsDead || !p.UpAtEnd()):
		first := drainSteps(b.Ways, u)[0]
		return first[len(first)-1]
	case !u.Drains && !p.UpAtEnd() && len(u.Relied) > 1:
		return epochs[0].Step
	}
	return -1
}

// orderUsersUndo keeps a user's providers up during an undo that lies within the port.
func (b *builder) orderUsersUndo(u *choose.UsePlan) {
	in := u.User
	within := func(name string) bool {
		i, known := in.Type.TransitionIndex(name)
		return known && in.Type.InGroup(u.Port, in.Type.OnSpot(i))
	}
	if in.Fixed || !slices.ContainsFunc(in.Entry.Undo, func(undo string) bool { return within(undo) && in.Type.Def.Transitions[undo].Run != "" }) {
		return
	}
	enters := false
	for undo, attempt := range in.Entry.Attempts() {
		enters = enters || within(undo) && !within(attempt.Transition)
	}
	origin := UndoWait.at(u)
	unlinked := slices.DeleteFunc(slices.Clone(u.Undone), func(p *reconcile.ProvidePort) bool { return u.Is(reconcile.IsLinked, p) })
	providers := slices.Concat(u.Linked, unlinked)
	if len(providers) == 0 {
		providers = u.Members
	}
	for _, p := range providers {
		epoch := 0
		if !p.UpAtStart() {
			// A user may leave a port that is down, but not enter it.
			epoch = 1
			if !enters || b.LastEpoch(p) == 0 {
				continue
			}
			b.order(p.Point(concerto.Up, epoch), in.Point(concerto.CleanUp), origin)
		}
		if (epoch < b.LastEpoch(p) || !p.UpAtEnd()) &&
			b.order(in.Point(concerto.Undone), p.Point(concerto.Leave, epoch), origin) {
			b.waitsForTurn[p] = b.waitsForTurn[p] || epoch == 0
		}
	}
}

// orderReturns lets nothing start on a machine that was lost before its former holders
// have given up their roles, and its owed teardowns have run.
func (b *builder) orderReturns() {
	type debt struct {
		instance *reconcile.Instance
		done     concerto.Point
	}
	first := map[string][]debt{}
	for _, in := range b.assembly.Instances {
		if !in.Entry.Returning || in.Fixed || in.Forgotten {
			continue
		}
		add := func(done concerto.Point) { first[in.Entry.Host] = append(first[in.Entry.Host], debt{in, done}) }
		if in.Removed() {
			add(in.Point(concerto.Gone))
			continue
		}
		if in.Undoes() && slices.ContainsFunc(in.Entry.Unfreed, concerto.IsRole) {
			add(in.Point(concerto.Undone))
		}
		for key, port := range in.ClaimsAt(in.Start, reconcile.HeldName) {
			if key.Host == "" {
				add(Holding{Instance: in, Port: port}.point(concerto.Released, 0))
			}
		}
	}
	for _, in := range b.assembly.Instances {
		// Steps that only leave ports start nothing, and the others may be waiting for them.
		step := slices.IndexFunc(b.Of(in).Steps, func(step search.Step) bool {
			return step.To.ActivePorts() >= step.From.ActivePorts() && len(step.Fired) > 0
		})
		if step < 0 || in.Removed() {
			continue
		}
		for _, d := range first[in.Entry.Host] {
			if d.instance != in {
				b.hold(in, step, ReturnWait.of(in), d.done)
			}
		}
	}
}
