package planner

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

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

// newPool describes a group for its health gates.
func (b *orderBuilder) newPool(r *roll) Pool {
	pool := Pool{Name: r.name, Named: r.list == nil, Cap: r.MaxUnavailable, Out: slices.Clone(r.lost), Soak: r.Soak, Reverts: r.Reverts, Evictions: r.evictions}
	out := map[*seat]bool{}
	for _, t := range r.unavailable {
		// One that is only unreachable still has its turn, and so its seat.
		out[t.seat] = t.kind == noTurn || !t.servesAtStart()
		if out[t.seat] && (pool.Named || !r.ends) {
			pool.Out = append(pool.Out, t.first().name)
		}
	}
	for _, s := range r.seats {
		// A list has no say over a leaver that stays up, or that its user drains.
		ignored := s.old != nil && s.member == nil && (r.list.renewable() || !b.closes(s.old))
		if out[s] || ignored || pool.Named && s.before == nil && !s.servesAtEnd() {
			continue
		}
		described := Seat{Name: cmp.Or(s.after, s.before).name, Serving: s.servesAtStart(), Stops: s.after != nil && !s.servesAtEnd()}
		if s.before != nil {
			described.Before = s.before.node
		}
		if s.after != nil {
			described.After = s.after.node
		}
		pool.Seats = append(pool.Seats, described)
	}
	return pool
}

// poolOf returns the pool that the gates of a list look at. A list has none if its named group's gates do the same
// work, or if nothing could be learned: without a check or a remote host, the record tells all.
func (b *orderBuilder) poolOf(u *usePlan) int {
	if !u.isList || u.roll.width <= 0 {
		return noPool
	}
	if known, found := b.pools[&u.group]; found {
		return known
	}
	pool, named := b.newPool(&u.roll.roll), map[*group]bool{}
	covered, telling, key := true, false, []byte{}
	for _, s := range u.group.seats {
		key = binary.AppendVarint(key, int64(cmp.Or(s.old, s.member).id))
		for _, in := range s.holders() {
			telling = telling || in.entry.Host != concerto.Local || len(in.typ.Def.Checks) > 0
			covered = covered && in.seat != nil && in.seat.group.MaxUnavailable <= pool.Cap
			if covered {
				named[in.seat.group] = true
			}
		}
	}
	key = fmt.Append(key, pool.Cap, len(pool.Out), len(pool.Seats))
	index, shared := b.sharedPools[string(key)]
	switch {
	case len(pool.Seats) < 2 || !telling || covered && len(named) == 1:
		index = noPool
	case !shared:
		index, pool.Name = len(b.result.pools), u.String()
		b.sharedPools[string(key)], b.result.pools = index, append(b.result.pools, pool)
	}
	b.pools[&u.group] = index
	return index
}

// gatePorts puts a health gate just before some ports go down. It returns the point that their turns have to wait for.
func (b *orderBuilder) gatePorts(pool int, ports []*providePort, origin orderOrigin) concerto.Point {
	key := gateKey{pool, len(ports), ports[0].provider}
	gate, known := b.gates[key]
	if !known {
		duty := Duty{Pool: pool}
		for _, p := range ports {
			duty.Members = append(duty.Members, p.provider.node)
		}
		gate = b.checkpoint(concerto.Inspect, key.first, duty)
		b.gates[key] = gate
	}
	for _, p := range ports {
		if !known || !b.gated[p] {
			b.order(p.point(concerto.Near, 0), gate.Point(concerto.Reach), lateGate.of(p.provider))
			b.order(gate.Point(concerto.Passed), p.point(concerto.Leave, 0), origin)
		}
		b.gated[p] = true
	}
	return gate.Point(concerto.Reach)
}

// gateTurns returns, for each member of a list that goes down, the point at which its turn begins. A user that drains
// takes a whole batch out at once, so that has one gate.
func (b *orderBuilder) gateTurns(u *usePlan) map[*providePort]concerto.Point {
	begins, turns := map[*providePort]concerto.Point{}, u.roll.turns[u.roll.out:]
	if len(turns) == 0 {
		return begins
	}
	pool, origin := b.poolOf(u), turnWait.in(&u.roll.roll)
	if pool != noPool && u.drains {
		batches := u.roll.batches
		var ahead []turn
		if len(batches[0]) == 0 || batches[0][0] != u.roll.turns[0] {
			// Those that are out already are in no batch, and come back first.
			ahead = u.roll.turns[:u.roll.out+u.roll.unused]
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
				if i == u.regrouping() {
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
		if u.before(p) == nil && !p.upAtStart() && p.upAtEnd() && (!u.lateArrivals || p == u.roll.anchor) {
			b.order(b.backAndWell(p), reach, lateGate.at(u))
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

// Duty says what a checkpoint is about.
type Duty struct {
	// Pool is an index of Plan.Pools. Batch counts from 1, and is 0 for a gate that is not at the beginning of one.
	Pool, Batch int
	// Members holds names in the program: of those that are to go down, that soak, or that can run an eviction.
	Members []string
	// Leaver is the former member to evict.
	Leaver string
}

// Pool is the members that share a cap: a named group, or a list in `connections`.
type Pool struct {
	// Name is that of the group or, for a list, "instance.port".
	Name  string
	Named bool
	Cap   int
	// Out names the members that count against the cap for the whole change. They have no seat.
	Out   []string
	Seats []Seat
	// The rest is set for a named group only. Batches holds the names of the members that go together.
	Batches   [][]string
	Evictions []string
	Soak      time.Duration
	Reverts   bool
	// Founds is set if the one batch is that of the founders.
	Founds bool
}

// Seat is one member of a pool.
type Seat struct {
	// Name is its name in the configuration.
	Name string
	// Before and After are its names in the program. A newcomer has no Before, and a leaver no After.
	Before, After string
	// Serving is set if it is in service at the start, and Stops if it stays but is not in service at the end.
	Serving, Stops bool
}
