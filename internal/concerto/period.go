package concerto

import (
	"maps"
	"slices"
	"sort"
)

// Period is a stretch of one execution in which a port may be active.
//
// Two stays of tokens in the port share a period, unless one ends before the
// other begins under every timing. So the number of periods does not depend on durations.
type Period struct {
	Port int
	// Continued is set if the port is active when the behavior begins.
	// Open is set if it is active when the behavior ends.
	Continued, Open bool
	// Takes lists the transitions that renew the port.
	// They begin an epoch only in a Continued period, since any other period begins one anyway.
	Takes []int
	// Epoch counts the port's epochs that the execution has begun, including this period's.
	Epoch int

	// spots counts the different spots in the period.
	spots int32
}

// PeriodsOf returns the periods of one port, in order.
func (x *Execution) PeriodsOf(port int) []Period {
	from := sort.Search(len(x.Periods), func(i int) bool { return x.Periods[i].Port >= port })
	to := from
	for to < len(x.Periods) && x.Periods[to].Port == port {
		to++
	}
	return x.Periods[from:to]
}

// Renews reports whether the period begins an epoch without a new entry.
func (p *Period) Renews() bool { return p.Continued && len(p.Takes) > 0 }

// PrecedesLastPeriod reports whether a fired transition has ended, under every
// timing, by the time that a port's last period begins.
func (x *Execution) PrecedesLastPeriod(transition, port int) bool {
	t := x.From.Type
	end := x.order.leaves(t.OnSpot(transition))
	for _, s := range x.order.stays {
		i, inGroup := slices.BinarySearch(t.portsAt[s.spot], port)
		if !inGroup {
			continue
		}
		period := int(x.periodAt[s.spot][i])
		last := period+1 == len(x.Periods) || x.Periods[period+1].Port != port
		if last && !x.order.later[end].has(s.from) {
			return false
		}
	}
	return true
}

func (x *Execution) findPeriods() {
	t := x.From.Type
	byPort := map[int][]stay{}
	for _, s := range x.order.stays {
		for _, port := range t.portsAt[s.spot] {
			byPort[port] = append(byPort[port], s)
		}
	}
	if len(byPort) == 0 {
		return
	}
	x.order.findLater()
	x.periodAt = map[Spot][]int32{}
	for _, port := range slices.Sorted(maps.Keys(byPort)) {
		epoch := 0
		for _, stays := range x.order.splitIntoPeriods(byPort[port]) {
			period := x.newPeriod(port, stays)
			if !period.Continued || period.Renews() {
				epoch++
			}
			period.Epoch = epoch
			x.Periods = append(x.Periods, period)
		}
	}
}

func (x *Execution) newPeriod(port int, stays []stay) Period {
	t := x.From.Type
	period := Period{Port: port}
	index := int32(len(x.Periods))
	for _, s := range stays {
		period.Continued = period.Continued || s.from == 0
		period.Open = period.Open || s.until == never
		if at := x.periodAt[s.spot]; len(at) > 0 && at[len(at)-1] == index {
			continue
		}
		x.periodAt[s.spot] = append(x.periodAt[s.spot], index)
		period.spots++
		if token := t.spots[s.spot]; token.Phase == On && slices.Contains(t.Transitions[token.Transition].Takes, port) {
			period.Takes = append(period.Takes, token.Transition)
		}
	}
	return period
}

// splitIntoPeriods takes stays in order of arrival. It cuts them wherever
// all those before the cut end strictly before all those after it begin.
func (o *stepOrder) splitIntoPeriods(stays []stay) [][]stay {
	arrivals := newBitset(len(o.creates))
	for _, s := range stays {
		arrivals.set(s.from)
	}
	var afterAll bitset
	var periods [][]stay
	first := 0
	for i, s := range stays[:len(stays)-1] {
		if s.until == never {
			break
		}
		if afterAll == nil {
			afterAll = slices.Clone(o.later[s.until])
		}
		afterAll.intersect(o.later[s.until])
		if stays[i+1].from == s.from {
			continue
		}
		arrivals.unset(s.from)
		if arrivals.within(afterAll) {
			periods = append(periods, stays[first:i+1])
			first = i + 1
		}
	}
	return append(periods, stays[first:])
}

// outlasts reports whether a token on spot keeps a port active until after a
// step, however far it moves meanwhile.
func (x *Execution) outlasts(port int, spot Spot, step int, seen map[Spot]bool) bool {
	if seen[spot] || !x.From.Type.InGroup(port, spot) {
		return false
	}
	seen[spot] = true
	next := x.order.leaves(spot)
	if next == never || x.order.later[step].has(next) {
		return true
	}
	return slices.ContainsFunc(x.order.creates[next], func(s Spot) bool { return x.outlasts(port, s, step, seen) })
}
