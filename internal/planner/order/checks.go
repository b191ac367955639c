package order

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// orderEntry puts the beginning of a user's epoch after its provider's check, or before it if the check needs the user.
func (b *builder) orderEntry(u *choose.UsePlan, p *reconcile.ProvidePort, epoch int) {
	in, link := p.Provider, choose.Link{Use: u.UsePort, Member: p}
	switch {
	case b.guardsEntry(u, p):
		b.order(in.Point(concerto.Healthy), u.Entry(epoch), EntryCheck.between(u, in))
	case b.Verifies(in) && in.Goal.CheckNeedsUsers() && !b.entered[link]:
		b.entered[link] = true
		step := b.Of(u.User).Trace(u.Port).Epochs[epoch-1].Step
		b.order(u.User.StepPoint(concerto.Ended, step), in.Point(concerto.Examine), UsersFirst.between(u, in))
	}
}

// guardsEntry reports whether a user has to wait for a provider's check.
func (b *builder) guardsEntry(u *choose.UsePlan, p *reconcile.ProvidePort) bool {
	in := p.Provider
	// Founders may be unable to pass their checks without each other.
	fellows := in.Entry.Founder && u.User.Entry.Founder && in.Entry.Group == u.User.Entry.Group
	if !b.Verifies(in) || !p.UpAtEnd() || in.Goal.CheckNeedsUsers() || fellows {
		return false
	}
	// A user that is in service is not kept waiting for a job that changes nothing in its provider, such as a backup.
	return b.LastEpoch(p) > 0 || in.OwesCheck() || !u.ActiveAtStart() || slices.ContainsFunc(b.Of(in).Steps, search.Step.TakesIn)
}

// awaitHealth holds a point back until a member has passed its checks.
func (b *builder) awaitHealth(p *reconcile.ProvidePort, then concerto.Point) {
	if in := p.Provider; b.Verifies(in) && p.UpAtEnd() {
		b.order(in.Point(concerto.Healthy), then, HealthWait.of(in))
	}
}

// enterable is the point from which a user can take a provider up.
func (b *builder) enterable(u *choose.UsePlan, p *reconcile.ProvidePort) concerto.Point {
	if b.guardsEntry(u, p) && !b.drops(EntryCheck.between(u, p.Provider)) {
		return p.Provider.Point(concerto.Healthy)
	}
	return b.finallyUp(p)
}
