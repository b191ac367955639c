package order

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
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

func (b *builder) rebootsOf(machine string) (reboots []reboot) {
	for _, in := range slices.SortedFunc(maps.Keys(b.Rebooters[machine]), (*reconcile.Instance).Compare) {
		for step, tr := range b.Of(in).Reboots() {
			reboots = append(reboots, reboot{in, step, tr})
		}
	}
	return reboots
}

// holdReboots keeps a machine from rebooting until some points have been reached.
func (b *builder) holdReboots(machine string, origin Origin, until ...concerto.Point) {
	for _, r := range b.rebootsOf(machine) {
		for _, point := range until {
			b.order(point, r.point(concerto.Start), origin)
		}
	}
	if !b.drops(origin) {
		b.beforeReboot[machine] = append(b.beforeReboot[machine], until...)
	}
}

// orderRideOuts gives turns to the members of a list that cannot step aside. Their ports never go down, but their machines do.
func (b *builder) orderRideOuts() {
	for i := range b.Uses {
		u := &b.Uses[i]
		var riders []*reconcile.Instance
		for _, p := range u.Members {
			if u.IsList && u.Group.MaxUnavailable > 0 && b.RidesOut(p.Provider) && p.Provider.Seat == nil {
				riders = append(riders, p.Provider)
			}
		}
		slices.SortStableFunc(riders, func(a, b *reconcile.Instance) int { return cmp.Compare(a.Machine, b.Machine) })
		width, origin := max(1, u.Roll.Width), RebootTurn.at(u)
		for n := width; n < len(riders); n++ {
			if ahead := riders[n-width]; ahead.Machine == riders[n].Machine {
				b.forgo(origin)
			} else {
				b.holdReboots(riders[n].Machine, origin, ahead.Point(concerto.Healthy))
			}
		}
		for _, in := range riders {
			b.rideOutBetweenTurns(u, in, width)
		}
	}
}

// rideOutBetweenTurns keeps a member's reboot apart from the turns of the other members, in the order of their machines.
func (b *builder) rideOutBetweenTurns(u *choose.UsePlan, rider *reconcile.Instance, width int) {
	var earlier, later []choose.Turn
	for _, t := range u.Roll.Turns {
		switch {
		case t.Machine == rider.Machine:
		case t.Up != nil && (t.Down == nil || t.Machine < rider.Machine):
			earlier = append(earlier, t)
		case t.Down != nil:
			later = append(later, t)
		}
	}
	// The others are ordered by the cap.
	origin := RebootTurn.at(u)
	for _, t := range earlier[max(0, len(earlier)-max(width, u.Roll.Out)):] {
		b.holdReboots(rider.Machine, origin, b.backAndWell(t.Up))
	}
	for _, t := range later[:min(width, len(later))] {
		if b.order(rider.Point(concerto.Healthy), b.gateTurn(u, t.Down, TurnWait.in(&u.Roll.Roll)), origin) {
			b.waitsForTurn[t.Down] = true
		}
	}
}

// orderReboots puts the reboots of each machine into the time in which its other instances are out of service, and before
// the checks of all that are there.
func (b *builder) orderReboots() {
	for _, machine := range slices.Sorted(maps.Keys(b.Rebooters)) {
		reboots := b.rebootsOf(machine)
		for _, in := range b.assembly.Neighbours[machine] {
			var prepared bool
			if b.Rebooters[machine][in] {
				// One that reboots steps aside for no other.
				prepared = len(b.Rebooters[machine]) == 1 || !b.everServes(in)
			} else {
				prepared = len(reboots) == 0 || b.orderAside(in, reboots)
			}
			switch {
			case b.Verifies(in):
				// The check shows whether it has come back by itself, and the apply repairs it if not.
				for _, r := range reboots {
					b.order(r.point(concerto.Done), in.Point(concerto.Examine), RebootWait.of(in))
				}
			case !prepared, in.Seat != nil && in.ServesAtStart() && !b.HasTurn(in) && len(reboots) > 0:
				// A member without ports or a check has nothing to step aside from, and so takes no turn.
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
