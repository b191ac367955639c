package planner

import (
	"encoding/binary"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// pools finds the pool and the gates that lists with the same members and the same cap share.
type pools struct {
	byMembers map[string]int
	gates     map[gateKey]concerto.Checkpoint
}

// gateKey identifies the health gate of some turns by the first of them, and their number.
type gateKey struct {
	pool, size int
	first      *instance
}

// noPool stands for a list that needs no health gates.
const noPool = -1

// checkpoint adds a job of a group to the program.
func (b *orderBuilder) checkpoint(kind concerto.CheckpointKind, in *instance, duty Duty) concerto.Checkpoint {
	b.checkpointsOf[in]++
	c := concerto.Checkpoint{Kind: kind, Instance: in.node, Count: b.checkpointsOf[in]}
	if kind == concerto.Soak {
		c.Duration = b.result.pools[duty.Pool].Soak
	}
	b.result.checkpoints, b.result.duties = append(b.result.checkpoints, c), append(b.result.duties, duty)
	return c
}

// poolSeat describes a member for the health gates. before and after may be nil.
func (b *orderBuilder) poolSeat(before, after *instance, serving bool) Seat {
	s := Seat{Serving: serving}
	for _, in := range []*instance{before, after} {
		if in != nil {
			s.Name = in.name
		}
	}
	if before != nil {
		s.Before = before.node
	}
	if after != nil {
		s.After = after.node
	}
	return s
}

// poolOf returns the pool that the gates of a list look at. A list has none if its named group's gates do the same
// work, or if nothing could be learned: without a check or a remote host, the record tells all.
func (b *orderBuilder) poolOf(u *usePlan) int {
	if known, found := b.poolsOfLists[u.usePort]; found {
		return known
	}
	pool, key := Pool{Name: u.String(), Cap: u.maxUnavailable, Out: slices.Clone(u.lost)}, []byte{}
	var named *group
	covered, telling, unavailable := true, false, map[*providePort]bool{}
	for _, m := range u.turns.unavailable {
		unavailable[m] = true
	}
	add := func(before, after *providePort) {
		var holders [2]*instance
		for i, p := range []*providePort{before, after} {
			if p == nil {
				continue
			}
			in := p.provider
			holders[i], key = in, binary.AppendUvarint(key, uint64(p.id))
			telling = telling || in.entry.Host != concerto.Local || len(in.typ.Def.Checks) > 0
			if covered = covered && in.seat != nil && (named == nil || named == in.seat.group); covered {
				named = in.seat.group
			}
		}
		pool.Seats = append(pool.Seats, b.poolSeat(holders[0], holders[1], before != nil && before.upAtStart()))
		pool.Seats[len(pool.Seats)-1].Stops = after != nil && !after.upAtEnd()
	}
	for _, m := range u.members {
		switch before := u.before(m); {
		case unavailable[m] && (u.activeAtEnd() || m.provider.doubted()):
			pool.Out = append(pool.Out, m.provider.name)
		case unavailable[m]:
		case before == nil:
			add(m.serving(), m)
		default:
			add(before, m)
		}
	}
	for _, p := range u.relied {
		if !u.renewable() && !u.hasTurn(p) && p.upAtStart() && b.closes(p) {
			add(p, nil)
		}
	}
	key = binary.AppendVarint(binary.AppendVarint(key, int64(pool.Cap)), int64(len(pool.Out)))
	index, shared := b.pools.byMembers[string(key)]
	switch {
	case !u.group || u.turns.width <= 0 || len(pool.Seats) < 2 || !telling || covered && named.MaxUnavailable <= pool.Cap:
		index = noPool
	case !shared:
		index = len(b.result.pools)
		b.pools.byMembers[string(key)], b.result.pools = index, append(b.result.pools, pool)
	}
	b.poolsOfLists[u.usePort] = index
	return index
}

// gatePorts puts a health gate just before some ports go down. It returns the point that their turns have to wait for.
func (b *orderBuilder) gatePorts(pool int, ports []*providePort, origin orderOrigin) concerto.Point {
	key := gateKey{pool, len(ports), ports[0].provider}
	gate, known := b.pools.gates[key]
	if !known {
		duty := Duty{Pool: pool}
		for _, p := range ports {
			duty.Members = append(duty.Members, p.provider.node)
		}
		gate = b.checkpoint(concerto.Inspect, key.first, duty)
		b.pools.gates[key] = gate
	}
	for _, p := range ports {
		if !known || !b.gated[p] {
			b.prefer(p.point(concerto.Near, 0), gate.Point(concerto.Reach), orderOrigin{kind: lateGate, instance: p.provider})
			b.order(gate.Point(concerto.Passed), p.point(concerto.Leave, 0), origin)
		}
		b.gated[p] = true
	}
	return gate.Point(concerto.Reach)
}

// gateTurns returns, for each member of a list that goes down, the point at which its turn begins. A user that drains
// takes a whole batch out at once, so that has one gate.
func (b *orderBuilder) gateTurns(u *usePlan) map[*providePort]concerto.Point {
	begins, turns := map[*providePort]concerto.Point{}, u.turns.all[u.turns.out:]
	if len(turns) == 0 {
		return begins
	}
	pool, origin := b.poolOf(u), orderOrigin{kind: turnWait, use: u}
	if pool != noPool && u.drains {
		batches := u.turns.batches()
		var ahead []turn
		if len(batches[0]) == 0 || batches[0][0] != u.turns.all[0] {
			// Those that are out already are in no batch, and come back first.
			ahead = u.turns.all[:u.turns.out+u.turns.drained]
		}
		for i, batch := range batches {
			var ports []*providePort
			for _, t := range batch {
				if t.down != nil {
					ports = append(ports, t.down)
				}
			}
			if len(ports) > 0 {
				reach := b.gatePorts(pool, ports, origin)
				for _, p := range ports {
					begins[p] = reach
				}
				for _, t := range ahead {
					b.awaitTurn(t, reach, origin)
				}
				if i == u.regrouping(batches) {
					b.gateAfterArrivals(u, reach)
				}
			}
			ahead = batch
		}
	}
	for _, t := range turns {
		if _, gated := begins[t.down]; !gated {
			begins[t.down] = b.gateTurn(u, t.down, origin)
		}
	}
	return begins
}

// gateAfterArrivals holds a gate for the newcomers that its renewal takes up. It would be stale by then.
func (b *orderBuilder) gateAfterArrivals(u *usePlan, reach concerto.Point) {
	for _, p := range u.members {
		if u.before(p) == nil && !p.upAtStart() && p.upAtEnd() && (!u.lateArrivals || p == u.turns.anchor) {
			b.prefer(b.backAndWell(p), reach, orderOrigin{kind: lateGate, use: u})
		}
	}
}

// gateTurn returns the point at which the turn of one member of a list begins.
func (b *orderBuilder) gateTurn(u *usePlan, p *providePort, origin orderOrigin) concerto.Point {
	if pool := b.poolOf(u); pool != noPool {
		return b.gatePorts(pool, []*providePort{p}, origin)
	}
	return p.point(concerto.Leave, 0)
}
