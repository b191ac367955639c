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
	transition string
}

func (r reboot) point(kind concerto.PointKind) concerto.Point {
	return concerto.Point{Kind: kind, Instance: r.instance.node, Name: r.transition, Count: r.step + 1}
}

// orderReboots puts the reboots of each machine into the time in which its other instances are out of service.
func (b *orderBuilder) orderReboots() {
	for _, machine := range slices.Sorted(maps.Keys(b.rebooters)) {
		var reboots []reboot
		for _, in := range b.assembly.neighbours[machine] {
			for step, tr := range b.of(in).reboots() {
				reboots = append(reboots, reboot{in, step, tr.Name})
			}
		}
		for _, in := range b.assembly.neighbours[machine] {
			if len(reboots) > 0 && !b.rebooters[machine][in] && !b.orderAside(in, reboots) {
				b.result.unprepared = append(b.result.unprepared, in)
			}
		}
	}
}

// orderAside reports whether the instance is out of service during the reboots.
func (b *orderBuilder) orderAside(in *instance, reboots []reboot) bool {
	steps, origin := b.of(in).steps, orderOrigin{kind: rebootWait, instance: in}
	least := b.of(in).end.ActivePorts()
	if !in.removed() {
		least = in.asidePorts()
	}
	// It is out of service from the end of the step before out, until the beginning of the step back.
	out := 0
	if in.start.ActivePorts() > least {
		if out = 1 + slices.IndexFunc(steps, func(step Step) bool { return step.To.ActivePorts() <= least }); out == 0 {
			return false
		}
	}
	back := slices.IndexFunc(steps[out:], func(step Step) bool {
		return slices.ContainsFunc(step.Periods, func(p concerto.Period) bool { return !p.Continued && p.Open })
	})
	for _, r := range reboots {
		if out > 0 && !b.prefer(in.stepPoint(concerto.Ended, out-1), r.point(concerto.Start), origin) {
			return false
		}
		if back >= 0 && !b.prefer(r.point(concerto.Done), in.stepPoint(concerto.Begin, out+back), origin) {
			return false
		}
	}
	if out > 0 {
		b.orderLateAside(in, reboots[0])
	}
	return least == 0
}

// orderLateAside keeps an instance in service until the reboot is next, unless it stops for a reason of its own.
func (b *orderBuilder) orderLateAside(in *instance, first reboot) {
	own := b.choices[in.id].own
	// A port of the rebooting instance that goes down first cannot wait for the reboot. Its users are late for that port.
	closesPort := slices.ContainsFunc(first.instance.provides, func(p *providePort) bool { return p != nil && p.inUse && b.closes(p) })
	if own == nil || closesPort || slices.ContainsFunc(own.traces, func(t trace) bool { return t.released >= 0 }) {
		return
	}
	step := slices.IndexFunc(b.of(in).steps, func(step Step) bool { return step.To.ActivePorts() < step.From.ActivePorts() })
	if b.prefer(first.point(concerto.Ready), in.stepPoint(concerto.Begin, step), orderOrigin{kind: lateAside, instance: in}) {
		b.held[in] = append(b.held[in], step)
	}
}
