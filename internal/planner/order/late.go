package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/store/record"
)

// orderDelays keeps a user that is to enter a port again up until there is something new to enter it with. The users
// of that user stay up as long.
func (b *builder) orderDelays() {
	for _, in := range b.assembly.ByRank {
		_, ordered := b.result.ClosedFor[in]
		for _, port := range in.Uses {
			u := &b.Uses[port.ID]
			if !ordered {
				b.orderLateLeave(u)
			}
			origin := Delay.at(u)
			if in.Removed() || !u.ActiveAtStart() && !slices.ContainsFunc(in.Provides, b.Closes) {
				continue
			}
			step, signals := b.pause(u), []concerto.Point(nil)
			if u.Drains {
				step = drainSteps(b.Ways, u)[0][0]
			} else if step >= 0 && b.Of(in).Trace(u.Port).FirstEntry() > 0 {
				signals = b.awaited(u, step)
			}
			if signals == nil && !ordered {
				signals, origin.PassedOn = b.heldProviders(u), true
			}
			b.hold(in, step, origin, signals...)
		}
	}
}

// pause returns the first step in which a user goes down, by leaving the port or by taking down a port of its own.
// It returns -1 if the user never leaves the port.
func (b *builder) pause(u *choose.UsePlan) int {
	in := u.User
	first := b.Of(in).Trace(u.Port).Released
	for _, p := range in.Provides {
		if b.Closes(p) && !in.Removed() {
			first = min(first, b.Of(in).Trace(p.Port).Released)
		}
	}
	return first
}

// awaited lists what must happen before a user can come back, and can happen before it goes down in a step.
// It holds that step for the providers' checks itself, since those waits are dropped on their own.
func (b *builder) awaited(u *choose.UsePlan, step int) []concerto.Point {
	var signals []concerto.Point
	for _, p := range u.Members {
		old := u.Before(p)
		needsUserOut := b.Interrupts(u.UsePort, p) && !u.Rolls() || u.Leaving && old != nil || u.AcrossHandOver
		onlyRecovers := old != nil && !old.UpAtStart() && u.Change == choose.NoChange
		if needsUserOut || onlyRecovers || !p.UpAtEnd() {
			continue
		}
		if b.LastEpoch(p) > 0 {
			signals = append(signals, b.finallyUp(p))
		}
		if b.guardsEntry(u, p) && !b.drops(Delay.at(u)) {
			b.hold(u.User, step, EntryCheck.between(u, p.Provider), p.Provider.Point(concerto.Healthy))
		}
		signals = append(signals, b.publications(u, p)...)
	}
	return signals
}

func (b *builder) heldProviders(u *choose.UsePlan) []concerto.Point {
	closing := u.Relied
	if u.Drains {
		closing = nil
		for _, t := range u.Roll.Batches[0] {
			if t.Down != nil {
				closing = append(closing, t.Down)
			}
		}
	} else if !u.Leaving {
		return nil
	}
	var signals []concerto.Point
	for _, p := range closing {
		for _, step := range slices.Compact(slices.Clone(b.held[p.Provider])) {
			if b.Closes(p) && step <= b.Of(p.Provider).Trace(p.Port).Released {
				signals = append(signals, p.Provider.StepPoint(concerto.Cleared, step))
			}
		}
	}
	return signals
}

// orderLateLeave keeps a user in service while its providers still have something else to do.
// If that fails, the user never stops. The same holds for a member that a user is to drain.
func (b *builder) orderLateLeave(u *choose.UsePlan) {
	await := func(p *reconcile.ProvidePort, step int) {
		b.hold(u.User, step, LateLeave.at(u), p.Point(concerto.Due, 0))
	}
	switch {
	case u.Drains:
		steps := drainSteps(b.Ways, u)
		for i, batch := range u.Roll.Batches {
			for _, t := range batch {
				// The renewal waits for the batch before it anyway, so a member's turn needs no order.
				if t.Down != nil && steps[i] != nil && b.busyFirst(t.Down) {
					await(t.Down, steps[i][0])
				}
			}
		}
	case u.OnlyForProvider:
		for _, p := range u.Relied {
			// Members whose turn comes later go down while the user is out already.
			late := b.busyFirst(p)
			if slices.ContainsFunc(p.Provider.Provides, func(port *reconcile.ProvidePort) bool { return b.waitsForTurn[port] }) {
				late = len(u.Relied) == 1
			}
			if late && b.Closes(p) {
				await(p, b.pause(u))
			}
		}
	}
}

// drainSteps lists, for each batch, the steps of the renewal that takes it out.
// There are none for a batch that the user leaves out as it comes back from a reboot.
func drainSteps(w *choose.Ways, u *choose.UsePlan) [][]int {
	var steps []int
	for i, step := range w.Of(u.User).Steps {
		if step.Drains == 1+u.Port {
			steps = append(steps, i)
		}
	}
	renewals := slices.Collect(slices.Chunk(steps, len(steps)/len(u.Roll.Batches)))
	for i := 1; i < len(renewals); i++ {
		if renewals[i][0] > renewals[i-1][0]+len(renewals[i]) {
			return slices.Insert(renewals, i, nil)
		}
	}
	return renewals
}

// busyFirst reports whether a provider runs something, or waits for something, before a port goes down.
func (b *builder) busyFirst(p *reconcile.ProvidePort) bool {
	return b.worksFirst(p) || b.gated[p] || slices.Contains(b.held[p.Provider], 0)
}

// worksFirst reports whether a provider runs something before a port goes down.
func (b *builder) worksFirst(p *reconcile.ProvidePort) bool {
	in, w := p.Provider, b.Of(p.Provider)
	if w.Trace(p.Port).Released != 0 {
		return len(w.Steps) > 0 || len(in.Entry.Undo) > 0
	}
	inside := func(transition int) bool { return in.Type.InGroup(p.Port, in.Type.OnSpot(transition)) }
	return len(in.Entry.Undo) > 0 || slices.ContainsFunc(w.Steps[0].Fired, inside)
}

// orderExports closes an export as late as it can be, and yet before anything here goes down for the same cause. The other
// side may take long or refuse, and nothing is to be down meanwhile.
func (b *builder) orderExports() {
	for _, in := range b.assembly.Instances {
		if in.Entry.Kind != record.KindExport || len(in.Uses[0].Relied) == 0 {
			continue
		}
		u := &b.Uses[in.Uses[0].ID]
		step, exported := b.Of(in).Trace(u.Port).Released, u.Relied[0]
		if step < 0 || !b.Closes(exported) {
			continue
		}
		chain, causes := b.goingDownFor(exported)
		for _, p := range causes {
			b.order(p.Point(concerto.Due, 0), in.StepPoint(concerto.Begin, step), LateLeave.at(u))
		}
		b.result.ClosedFor[in] = causes[0].Provider.Name
		b.holdUsers(chain, in.StepPoint(concerto.Ended, step), ExportWait.of(in))
	}
}

// goingDownFor follows a port to the providers that it only steps aside for. Causes holds the last of each chain.
func (b *builder) goingDownFor(port *reconcile.ProvidePort) (chain, causes []*reconcile.ProvidePort) {
	chain = []*reconcile.ProvidePort{port}
	for i := 0; i < len(chain); i++ {
		follows := false
		for _, u := range b.UsesOf(chain[i].Provider) {
			if u.OnlyForProvider && len(u.Relied) == 1 && b.Closes(u.Relied[0]) && !slices.Contains(chain[:i+1], u.Relied[0]) {
				follows = true
				if !slices.Contains(chain, u.Relied[0]) {
					chain = append(chain, u.Relied[0])
				}
			}
		}
		if !follows {
			causes = append(causes, chain[i])
		}
	}
	return chain, causes
}

// holdUsers keeps all who leave some ports in service until a signal, and their users too.
func (b *builder) holdUsers(ports []*reconcile.ProvidePort, signal concerto.Point, origin Origin) {
	held := map[*reconcile.Instance]bool{}
	for todo := slices.Clone(ports); len(todo) > 0; todo = todo[1:] {
		for _, u := range todo[0].Users {
			in, step := u.User, b.pause(&b.Uses[u.ID])
			if held[in] || step < 0 || !u.Is(reconcile.IsRelied, todo[0]) || in.Entry.Kind == record.KindExport {
				continue
			}
			held[in] = true
			b.order(signal, in.StepPoint(concerto.Begin, step), origin)
			for _, p := range in.Provides {
				if b.Closes(p) {
					todo = append(todo, p)
				}
			}
		}
	}
}
