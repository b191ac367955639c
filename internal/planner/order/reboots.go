package order

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// reboot is one run of a transition that reboots.
type reboot struct {
	instance   *reconcile.Instance
	step       int
	transition *concerto.Transition
}

func (r reboot) point(kind concerto.PointKind) concerto.Point {
	return r.instance.ActionPoint(kind, r.step, r.transition)
}

// orderReboots puts the reboots of each machine into the time in which its other instances are out of service.
func (b *builder) orderReboots() {
	for _, machine := range slices.Sorted(maps.Keys(b.Rebooters)) {
		var reboots []reboot
		for _, in := range b.assembly.Neighbours[machine] {
			for step, tr := range b.Of(in).Reboots() {
				reboots = append(reboots, reboot{in, step, tr})
			}
		}
		for _, in := range b.assembly.Neighbours[machine] {
			var prepared bool
			if b.Rebooters[machine][in] {
				// One that reboots steps aside for no other.
				prepared = len(b.Rebooters[machine]) == 1 || !b.everServes(in)
			} else {
				prepared = len(reboots) == 0 || b.orderAside(in, reboots)
			}
			// A member without ports has nothing to step aside from, and so takes no turn.
			if !prepared || in.Seat != nil && in.ServesAtStart() && !b.HasTurn(in) && len(reboots) > 0 {
				b.forgo(RebootWait.of(in))
			}
		}
	}
}

func (b *builder) everServes(in *reconcile.Instance) bool {
	return slices.ContainsFunc(b.Of(in).Steps, func(step search.Step) bool { return len(step.Periods) > 0 })
}

// orderAside reports whether the instance is out of service during the reboots.
func (b *builder) orderAside(in *reconcile.Instance, reboots []reboot) bool {
	steps, origin := b.Of(in).Steps, RebootWait.of(in)
	least := b.Of(in).End.ActivePorts()
	if !in.Removed() {
		least = in.AsidePorts()
	}
	// It is out of service from the end of the step before out, until the beginning of the step back.
	out := 0
	if in.Start.ActivePorts() > least {
		out = 1 + slices.IndexFunc(steps, func(step search.Step) bool { return step.To.ActivePorts() <= least })
		if out == 0 {
			return false
		}
	}
	back := slices.IndexFunc(steps[out:], func(step search.Step) bool {
		return slices.ContainsFunc(step.Periods, func(p concerto.Period) bool { return !p.Continued && p.Open })
	})
	for _, r := range reboots {
		if out > 0 && !b.order(in.StepPoint(concerto.Ended, out-1), r.point(concerto.Start), origin) {
			return false
		}
		if back >= 0 && !b.order(r.point(concerto.Done), in.StepPoint(concerto.Begin, out+back), origin) {
			return false
		}
	}
	if out > 0 {
		b.orderLateAside(in, reboots[0])
	}
	return least == 0
}

// orderLateAside keeps an instance in service until the reboot is next, and its machine's turn has come in every
// group. That does not hold for one that stops for a reason of its own.
func (b *builder) orderLateAside(in *reconcile.Instance, first reboot) {
	own := b.Choices[in.ID].Own
	if own == nil || slices.ContainsFunc(own.Traces, func(t search.Trace) bool { return t.Released >= 0 }) {
		return
	}
	signals := slices.Clone(b.beforeReboot[in.Machine])
	// A port of the rebooting instance that goes down first cannot wait for the reboot. Its users are late for it.
	closes := func(p *reconcile.ProvidePort) bool { return p.InUse && b.Closes(p) }
	if !slices.ContainsFunc(first.instance.Provides, closes) {
		signals = append(signals, first.point(concerto.Ready))
	}
	b.hold(in, slices.IndexFunc(b.Of(in).Steps, search.Step.LeavesPorts), LateAside.of(in), signals...)
}
