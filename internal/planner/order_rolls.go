package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderRolls puts the batches of each named group one after the other, each between its health gate and its soak.
func (b *orderBuilder) orderRolls() {
	for i, r := range b.rolls {
		if len(r.batches)+len(r.evictions) > 0 {
			b.orderRoll(&b.rolls[i])
		}
	}
}

func (b *orderBuilder) orderRoll(r *roll) {
	pool, origin := b.addPool(r), rollWait.in(r)
	b.orderFounders(r)
	evictors := r.evictors()
	var after []concerto.Point
	evict := func() {
		for _, leaver := range r.evictions {
			c := b.checkpoint(concerto.Evict, evictors[0].first(), Duty{Pool: pool, Leaver: leaver, Members: nodesOf(evictors)})
			after = b.passThrough(after, c, origin)
		}
	}
	evictsFirst := len(evictors) > 0 && evictors[0].servesAtStart()
	if evictsFirst {
		evict()
	}
	for i, batch := range r.batches {
		duty, first := Duty{Pool: pool, Members: nodesOf(batch), Batch: i + 1}, batch[0].first()
		switch {
		case batch[0].kind.gated() && !r.ends:
			after = b.passThrough(after, b.checkpoint(concerto.Inspect, first, duty), origin)
		case len(after) > 1 && len(batch) > 1:
			after = b.passThrough(after, b.checkpoint(concerto.Meet, first, duty), origin)
		}
		var ends []concerto.Point
		for _, s := range batch {
			b.holdTurn(s.seat, after, i > 0, origin)
			ends = append(ends, b.turnEnds(s.seat)...)
		}
		if len(ends) > 0 {
			after = ends
		}
		duty.Members = b.soakers(batch)
		if r.Soak > 0 && duty.Members != nil {
			soak := b.checkpoint(concerto.Soak, first, duty)
			after = b.passThrough(after, soak, origin)
			for _, s := range batch {
				b.result.soaks[s.after] = soak
			}
		}
		if i == 0 && len(evictors) > 0 && !evictsFirst {
			evict()
		}
	}
}

// passThrough has a checkpoint wait for some points, and returns the one point that stands for them from then on.
func (b *orderBuilder) passThrough(after []concerto.Point, c concerto.Checkpoint, origin orderOrigin) []concerto.Point {
	for _, point := range after {
		b.order(point, c.Point(concerto.Reach), origin)
	}
	return []concerto.Point{c.Point(concerto.Passed)}
}

func nodesOf[S interface{ first() *instance }](seats []S) []string {
	nodes := make([]string, len(seats))
	for i, s := range seats {
		nodes[i] = s.first().node
	}
	return nodes
}

func (b *orderBuilder) addPool(r *roll) int {
	pool := b.newPool(r)
	for _, batch := range r.batches {
		pool.Batches = append(pool.Batches, memberNames(batch))
	}
	pool.Founds = len(r.batches) == 1 && !slices.ContainsFunc(r.turns, func(t turn) bool { return !t.first().entry.Founder })
	b.pools[r.group], b.result.pools = len(b.result.pools), append(b.result.pools, pool)
	return b.pools[r.group]
}

// holdTurn keeps the instances of a seat from doing anything before some points have been reached.
func (b *orderBuilder) holdTurn(s *seat, after []concerto.Point, late bool, origin orderOrigin) {
	for _, in := range s.holders() {
		step := b.of(in).turnStep()
		for _, point := range after {
			if in.undoes() {
				b.order(point, in.point(concerto.CleanUp), origin)
			}
		}
		if step < 0 || len(after) == 0 {
			continue
		}
		b.hold(in, step, origin, after...)
		if b.rebootOf(in) != "" {
			b.beforeReboot[in.machine] = append(b.beforeReboot[in.machine], after...)
		}
		for _, p := range in.provides {
			if p != nil && late {
				b.waitsForTurn[p] = true
			}
		}
	}
}

// turnEnds lists the points at which the instances of a seat have done all that they do.
func (b *orderBuilder) turnEnds(s *seat) []concerto.Point {
	var ends []concerto.Point
	for _, in := range s.holders() {
		switch steps := len(b.of(in).steps); {
		case b.verifies(in):
			ends = append(ends, in.point(concerto.Healthy))
		case steps > 0:
			ends = append(ends, in.stepPoint(concerto.Ended, steps-1))
		case in.undoes():
			ends = append(ends, in.point(concerto.Undone))
		}
	}
	return ends
}

// soakers lists the members of a batch that come back with a check.
func (b *orderBuilder) soakers(batch []turn) []string {
	var nodes []string
	for _, s := range batch {
		if s.servesAtEnd() && b.verifies(s.after) {
			nodes = append(nodes, s.after.node)
		}
	}
	return nodes
}

// awaitTraffic begins the soak of a member only once a user that has drained it has taken it up again.
func (b *orderBuilder) awaitTraffic(u *usePlan, p *providePort, step int) {
	if soak, soaks := b.result.soaks[p.provider]; soaks {
		b.order(u.user.stepPoint(concerto.Ended, step), soak.Point(concerto.Reach), trafficWait.at(u))
	}
}

// gateAgain adds a second health gate for each member of a named group that works or waits in its turn before a port
// goes down.
func (b *orderBuilder) gateAgain() {
	for i, r := range b.rolls {
		for _, t := range r.turns {
			if !t.kind.gated() || r.ends {
				continue
			}
			late := func(p *providePort) bool {
				return p != nil && b.closes(p) && (b.worksFirst(p) || len(b.held[t.before]) > 1)
			}
			if at := slices.IndexFunc(t.before.provides, late); at >= 0 {
				b.gatePorts(b.pools[r.group], t.before.provides[at:at+1], rollWait.in(&b.rolls[i]))
			}
		}
	}
}

// orderFounders holds the founders back where they have set an output among the group's data, until all have. Each
// then starts with the data of all.
func (b *orderBuilder) orderFounders(r *roll) {
	for _, datum := range r.Data {
		set, next := map[*instance]concerto.Point{}, map[*instance][]concerto.Point{}
		for _, s := range r.seats {
			if in := s.after; in != nil && in.entry.Founder {
				if done, gates, sets := b.publication(in, datum); sets {
					set[in], next[in] = done, gates
				}
			}
		}
		if len(set) < 2 {
			continue
		}
		founders := slices.SortedFunc(maps.Keys(set), (*instance).Compare)
		meet := b.checkpoint(concerto.Meet, founders[0], Duty{Pool: b.pools[r.group]})
		for _, in := range founders {
			origin := founderWait.of(in)
			b.order(set[in], meet.Point(concerto.Reach), origin)
			for _, gate := range next[in] {
				b.order(meet.Point(concerto.Passed), gate, origin)
			}
		}
	}
}

// publication finds the first action on a way that sets an output, and the gates of what comes right after it.
func (b *orderBuilder) publication(in *instance, output string) (done concerto.Point, next []concerto.Point, found bool) {
	steps := b.of(in).steps
	for i, step := range steps {
		at := slices.IndexFunc(step.Fired, func(tr int) bool { return slices.Contains(in.typ.Transitions[tr].Outputs, output) })
		if at < 0 {
			continue
		}
		setter := &in.typ.Transitions[step.Fired[at]]
		for _, fired := range step.Fired {
			if tr := &in.typ.Transitions[fired]; tr != setter && tr.Source == setter.Dests[0] {
				next = append(next, in.actionPoint(concerto.Start, i, tr))
			}
		}
		if i+1 < len(steps) {
			next = append(next, in.stepPoint(concerto.Begin, i+1))
		}
		return in.actionPoint(concerto.Done, i, setter), next, true
	}
	return done, nil, false
}
