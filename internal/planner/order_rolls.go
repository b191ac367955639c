package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// orderRoll puts the batches of a named group one after the other, each between its health gate and its soak.
func (b *orderBuilder) orderRoll(r *roll) {
	if len(r.batches)+len(r.evictions) == 0 {
		return
	}
	pool, origin := b.addPool(r), orderOrigin{kind: rollWait, roll: r}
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
		duty, first := Duty{Pool: pool, Members: nodesOf(batch.seats), Batch: i + 1}, batch.seats[0].first()
		switch {
		case batch.kind.gated() && !r.ends:
			after = b.passThrough(after, b.checkpoint(concerto.Inspect, first, duty), origin)
		case len(after) > 1 && len(batch.seats) > 1:
			after = b.passThrough(after, b.checkpoint(concerto.Meet, first, duty), origin)
		}
		var ends []concerto.Point
		for _, s := range batch.seats {
			b.holdTurn(s, after, i > 0, origin)
			ends = append(ends, b.turnEnds(s)...)
		}
		if len(ends) > 0 {
			after = ends
		}
		if duty.Members = b.soakers(batch); r.Soak > 0 && duty.Members != nil {
			soak := b.checkpoint(concerto.Soak, first, duty)
			after = b.passThrough(after, soak, origin)
			for _, s := range batch.seats {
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

func nodesOf(seats []*seat) []string {
	nodes := make([]string, len(seats))
	for i, s := range seats {
		nodes[i] = s.first().node
	}
	return nodes
}

// evictors lists the members that can run `evict`, those that stay first. If none is in service, they are those that
// come back in the first batch.
func (r *roll) evictors() []*seat {
	if len(r.evictions) == 0 {
		return nil
	}
	seats := slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool {
		return !s.servesAtStart() || s.before.seat != s
	})
	if len(seats) == 0 && len(r.batches) > 0 && r.batches[0].kind == recovering {
		seats = slices.DeleteFunc(slices.Clone(r.batches[0].seats), func(s *seat) bool { return s.before != s.after || !s.servesAtEnd() })
	}
	slices.SortStableFunc(seats, func(a, b *seat) int {
		if c := falseFirst(a.before.doubted(), b.before.doubted()); c != 0 {
			return c
		}
		return falseFirst(a.before != a.after, b.before != b.after)
	})
	return seats
}

func (b *orderBuilder) addPool(r *roll) int {
	pool := Pool{
		Name: r.name, Named: true, Cap: r.MaxUnavailable, Out: slices.Clone(r.lost), Soak: r.Soak, Reverts: r.Reverts,
		Evictions: r.evictions,
	}
	out := map[*seat]bool{}
	for _, s := range r.unavailable {
		// One that is only unreachable still has its turn, and so its seat.
		if out[s] = r.places[s.position].batch == 0 || !s.servesAtStart(); out[s] {
			pool.Out = append(pool.Out, s.first().name)
		}
	}
	for _, s := range r.seats {
		if !out[s] && (s.before != nil || s.servesAtEnd()) {
			seat := b.poolSeat(s.before, s.after, s.servesAtStart())
			seat.Stops = s.after != nil && !s.servesAtEnd()
			pool.Seats = append(pool.Seats, seat)
		}
	}
	for _, batch := range r.batches {
		pool.Batches = append(pool.Batches, seatNames(batch.seats))
	}
	pool.Founds = len(r.batches) == 1 && !slices.ContainsFunc(r.batches[0].seats, func(s *seat) bool { return !s.first().entry.Founder })
	b.result.pools = append(b.result.pools, pool)
	b.poolsOfRolls[r.group] = len(b.result.pools) - 1
	return len(b.result.pools) - 1
}

// holdTurn keeps the instances of a seat from doing anything before some points have been reached.
func (b *orderBuilder) holdTurn(s *seat, after []concerto.Point, late bool, origin orderOrigin) {
	for _, in := range s.holders() {
		step := b.of(in).turnStep()
		for _, point := range after {
			if in.undoes() {
				b.order(point, in.point(concerto.CleanUp), origin)
			}
			if step >= 0 {
				b.order(point, in.stepPoint(concerto.Begin, step), origin)
			}
		}
		if step < 0 || len(after) == 0 {
			continue
		}
		b.held[in] = append(b.held[in], step)
		if b.rebootOf(in) != "" {
			b.turnsOn[in.machine] = append(b.turnsOn[in.machine], after...)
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
func (b *orderBuilder) soakers(of batch) []string {
	var nodes []string
	for _, s := range of.seats {
		if s.servesAtEnd() && b.verifies(s.after) {
			nodes = append(nodes, s.after.node)
		}
	}
	return nodes
}

// awaitTraffic begins the soak of a member only once a user that has drained it has taken it up again.
func (b *orderBuilder) awaitTraffic(u *usePlan, p *providePort, step int) {
	if soak, soaks := b.result.soaks[p.provider]; soaks {
		b.prefer(u.user.stepPoint(concerto.Ended, step), soak.Point(concerto.Reach), orderOrigin{kind: trafficWait, use: u})
	}
}

// gateAgain adds a second health gate for each member that works or waits in its turn before a port goes down.
func (b *orderBuilder) gateAgain(r *roll) {
	for _, batch := range r.batches {
		for _, s := range batch.seats {
			if !batch.kind.gated() || r.ends {
				break
			}
			in := s.before
			for _, p := range in.provides {
				if p != nil && b.closes(p) && (b.worksFirst(p) || len(b.held[in]) > 1) {
					b.gatePorts(b.poolsOfRolls[r.group], []*providePort{p}, orderOrigin{kind: rollWait, roll: r})
					break
				}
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
		meet := b.checkpoint(concerto.Meet, founders[0], Duty{Pool: b.poolsOfRolls[r.group]})
		for _, in := range founders {
			origin := orderOrigin{kind: founderWait, instance: in}
			b.prefer(set[in], meet.Point(concerto.Reach), origin)
			for _, gate := range next[in] {
				b.prefer(meet.Point(concerto.Passed), gate, origin)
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
				next = append(next, concerto.Point{Kind: concerto.Start, Instance: in.node, Name: tr.Name, Count: i + 1})
			}
		}
		if i+1 < len(steps) {
			next = append(next, in.stepPoint(concerto.Begin, i+1))
		}
		return concerto.Point{Kind: concerto.Done, Instance: in.node, Name: setter.Name, Count: i + 1}, next, true
	}
	return done, nil, false
}
