package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// reboot is one run of a transition that reboots.
type reboot struct {
	instance   *instance
	step       int
	transition *concerto.Transition
}

func (r reboot) point(kind concerto.PointKind) concerto.Point {
	return r.instance.actionPoint(kind, r.step, r.transition)
}

// orderReboots puts the reboots of each machine into the time in which its other instances are out of service.
func (b *orderBuilder) orderReboots() {
	for _, machine := range slices.Sorted(maps.Keys(b.rebooters)) {
		var reboots []reboot
		for _, in := range b.assembly.neighbours[machine] {
			for step, tr := range b.of(in).reboots() {
				reboots = append(reboots, reboot{in, step, tr})
			}
		}
		for _, in := range b.assembly.neighbours[machine] {
			var prepared bool
			if b.rebooters[machine][in] {
				// One that reboots steps aside for no other.
				prepared = len(b.rebooters[machine]) == 1 || !b.everServes(in)
			} else {
				prepared = len(reboots) == 0 || b.orderAside(in, reboots)
			}
			// A member without ports has nothing to step aside from, and so takes no turn.
			if !prepared || in.seat != nil && in.servesAtStart() && !b.hasTurn(in) && len(reboots) > 0 {
				b.forgo(rebootWait.of(in))
			}
		}
	}
}

func (b *orderBuilder) everServes(in *instance) bool {
	return slices.ContainsFunc(b.of(in).steps, func(step Step) bool { return len(step.Periods) > 0 })
}

// orderAside reports whether the instance is out of service during the reboots.
func (b *orderBuilder) orderAside(in *instance, reboots []reboot) bool {
	steps, origin := b.of(in).steps, rebootWait.of(in)
	least := b.of(in).end.ActivePorts()
	if !in.removed() {
		least = in.asidePorts()
	}
	// It is out of service from the end of the step before out, until the beginning of the step back.
	out := 0
	if in.start.ActivePorts() > least {
		out = 1 + slices.IndexFunc(steps, func(step Step) bool { return step.To.ActivePorts() <= least })
		if out == 0 {
			return false
		}
	}
	back := slices.IndexFunc(steps[out:], func(step Step) bool {
		return slices.ContainsFunc(step.Periods, func(p concerto.Period) bool { return !p.Continued && p.Open })
	})
	for _, r := range reboots {
		if out > 0 && !b.order(in.stepPoint(concerto.Ended, out-1), r.point(concerto.Start), origin) {
			return false
		}
		if back >= 0 && !b.order(r.point(concerto.Done), in.stepPoint(concerto.Begin, out+back), origin) {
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
func (b *orderBuilder) orderLateAside(in *instance, first reboot) {
	own := b.choices[in.id].own
	if own == nil || slices.ContainsFunc(own.traces, func(t trace) bool { return t.released >= 0 }) {
		return
	}
	signals := slices.Clone(b.beforeReboot[in.machine])
	// A port of the rebooting instance that goes down first cannot wait for the reboot. Its users are late for it.
	closes := func(p *providePort) bool { return p != nil && p.inUse && b.closes(p) }
	if !slices.ContainsFunc(first.instance.provides, closes) {
		signals = append(signals, first.point(concerto.Ready))
	}
	b.hold(in, slices.IndexFunc(b.of(in).steps, Step.leavesPorts), lateAside.of(in), signals...)
}
