package order

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// gateKey identifies the health gate of some turns by the first of them, and their number.
type gateKey struct {
	group, size int
	first       *reconcile.Instance
}

// ungated stands for a list that needs no health gates.
const ungated = -1

// checkpoint adds a job of a group to the program.
func (b *builder) checkpoint(kind concerto.CheckpointKind, in *reconcile.Instance, planned CheckpointPlan) concerto.Checkpoint {
	b.checkpointsOf[in]++
	c := concerto.Checkpoint{Kind: kind, Instance: in.Node, Count: b.checkpointsOf[in]}
	if kind == concerto.Soak {
		c.Duration = b.result.GroupPlans[planned.Group].Soak
	}
	b.result.Checkpoints, b.result.CheckpointPlans = append(b.result.Checkpoints, c), append(b.result.CheckpointPlans, planned)
	return c
}

// newGroupPlan describes a group for its health gates.
func (b *builder) newGroupPlan(r *choose.Roll) GroupPlan {
	group := GroupPlan{Name: r.Name, Named: r.List == nil, Cap: r.MaxUnavailable, Out: slices.Clone(r.Lost), Soak: r.Soak, Reverts: r.Reverts, Evictions: r.Evictions}
	out := map[*reconcile.Seat]bool{}
	for _, t := range r.Unavailable {
		// One that is only unreachable still has its turn, and so its seat. The gates ask one that is impaired.
		out[t.Seat] = t.Kind == choose.NoTurn && !t.OnlyImpaired() || !t.ServesAtStart()
		if out[t.Seat] && (group.Named || !r.Ends) {
			group.Out = append(group.Out, t.First().Name)
		}
	}
	for _, s := range r.Seats {
		// A list has no say over a leaver that stays up, or that its user drains.
		ignored := s.Old != nil && s.Member == nil && (r.List.Renewable() || !b.Closes(s.Old))
		if out[s] || ignored || group.Named && s.Before == nil && !s.ServesAtEnd() {
			continue
		}
		described := SeatPlan{Name: cmp.Or(s.After, s.Before).Name, Serving: s.ServesAtStart(), Stops: s.After != nil && !s.ServesAtEnd()}
		if s.Before != nil {
			described.Before = s.Before.Node
		}
		if s.After != nil {
			described.After = s.After.Node
		}
		group.Seats = append(group.Seats, described)
	}
	return group
}

// groupPlanOf returns the index of the plan that the gates of a list look at. A list has none if its named group's gates do the same
// work, or if nothing could be learned: without a check or a remote host, the record tells all.
func (b *builder) groupPlanOf(u *choose.UsePlan) int {
	if !u.IsList || u.Roll.Width <= 0 {
		return ungated
	}
	if known, found := b.groupPlans[&u.Group]; found {
		return known
	}
	group, named := b.newGroupPlan(&u.Roll.Roll), map[*reconcile.Group]bool{}
	covered, telling, key := true, false, []byte{}
	for _, s := range u.Group.Seats {
		key = binary.AppendVarint(key, int64(cmp.Or(s.Old, s.Member).ID))
		for _, in := range s.Holders() {
			telling = telling || in.Entry.Host != concerto.Local || len(in.Type.Def.Checks) > 0
			covered = covered && in.Seat != nil && in.Seat.Group.MaxUnavailable <= group.Cap
			if covered {
				named[in.Seat.Group] = true
			}
		}
	}
	key = fmt.Append(key, group.Cap, len(group.Out), len(group.Seats))
	index, shared := b.sharedPlans[string(key)]
	switch {
	case len(group.Seats) < 2 || !telling || covered && len(named) == 1:
		index = ungated
	case !shared:
		index, group.Name = len(b.result.GroupPlans), u.String()
		b.sharedPlans[string(key)], b.result.GroupPlans = index, append(b.result.GroupPlans, group)
	}
	b.groupPlans[&u.Group] = index
	return index
}

// gatePorts puts a health gate just before some ports go down. It returns the point that their turns have to wait for.
func (b *builder) gatePorts(group int, ports []*reconcile.ProvidePort, origin Origin) concerto.Point {
	key := gateKey{group, len(ports), ports[0].Provider}
	gate, known := b.gates[key]
	if !known {
		planned := CheckpointPlan{Group: group}
		for _, p := range ports {
			planned.Members = append(planned.Members, p.Provider.Node)
		}
		gate = b.checkpoint(concerto.Inspect, key.first, planned)
		b.gates[key] = gate
	}
	for _, p := range ports {
		if !known || !b.gated[p] {
			b.order(p.Point(concerto.Near, 0), gate.Point(concerto.Reach), LateGate.of(p.Provider))
			b.order(gate.Point(concerto.Passed), p.Point(concerto.Leave, 0), origin)
		}
		b.gated[p] = true
	}
	return gate.Point(concerto.Reach)
}

// gateTurns returns, for each member of a list that goes down, the point at which its turn begins. A user that drains
// takes a whole batch out at once, so that has one gate.
func (b *builder) gateTurns(u *choose.UsePlan) map[*reconcile.ProvidePort]concerto.Point {
	begins, turns := map[*reconcile.ProvidePort]concerto.Point{}, u.Roll.Turns[u.Roll.Out:]
	if len(turns) == 0 {
		return begins
	}
	group, origin := b.groupPlanOf(u), TurnWait.in(&u.Roll.Roll)
	if group != ungated && u.Drains {
		batches := u.Roll.Batches
		var ahead []choose.Turn
		if len(batches[0]) == 0 || batches[0][0] != u.Roll.Turns[0] {
			// Those that are out already are in no batch, and come back first.
			ahead = u.Roll.Turns[:u.Roll.Out+u.Roll.Unused]
		}
		for i, batch := range batches {
			var ports []*reconcile.ProvidePort
			for _, t := range batch {
				if t.Down != nil {
					ports = append(ports, t.Down)
				}
			}
			if len(ports) > 0 {
				reach := b.gatePorts(group, ports, origin)
				for _, p := range ports {
					begins[p] = reach
				}
				for _, t := range ahead {
					b.awaitTurn(t, reach, origin)
				}
				if i == u.Regrouping() {
					b.gateAfterArrivals(u, reach)
				}
			}
			ahead = batch
		}
	}
	for _, t := range turns {
		if _, gated := begins[t.Down]; !gated {
			begins[t.Down] = b.gateTurn(u, t.Down, origin)
		}
	}
	return begins
}

// gateAfterArrivals holds a gate for the newcomers that its renewal takes up. It would be stale by then.
func (b *builder) gateAfterArrivals(u *choose.UsePlan, reach concerto.Point) {
	for _, p := range u.Members {
		if u.Before(p) == nil && !p.UpAtStart() && p.UpAtEnd() && (!u.LateArrivals || p == u.Roll.Anchor) {
			b.order(b.enterable(u, p), reach, LateGate.at(u))
		}
	}
}

// gateTurn returns the point at which the turn of one member of a list begins.
func (b *builder) gateTurn(u *choose.UsePlan, p *reconcile.ProvidePort, origin Origin) concerto.Point {
	if group := b.groupPlanOf(u); group != ungated {
		return b.gatePorts(group, []*reconcile.ProvidePort{p}, origin)
	}
	return p.Point(concerto.Leave, 0)
}

// CheckpointPlan says what a checkpoint is about.
type CheckpointPlan struct {
	// Group is an index of Plan.GroupPlans. Batch counts from 1, and is 0 for a gate that is not at the beginning of one.
	Group, Batch int
	// Members holds names in the program: of those that are to go down, that soak, or that can run an eviction.
	Members []string
	// Leaver is the former member to evict.
	Leaver string
}

// GroupPlan is the members that share a cap: a named group, or a list in `connections`.
type GroupPlan struct {
	// Name is that of the group or, for a list, "instance.port".
	Name  string
	Named bool
	Cap   int
	// Out names the members that count against the cap for the whole change. They have no seat.
	Out   []string
	Seats []SeatPlan
	// The rest is set for a named group only. Batches holds the names of the members that go together.
	Batches   [][]string
	Evictions []string
	Soak      time.Duration
	Reverts   bool
	// Founds is set if the one batch is that of the founders.
	Founds bool
}

// SeatPlan is one member of a group.
type SeatPlan struct {
	// Name is its name in the configuration.
	Name string
	// Before and After are its names in the program. A newcomer has no Before, and a leaver no After.
	Before, After string
	// Serving is set if it is in service at the start, and Stops if it stays but is not in service at the end.
	Serving, Stops bool
}
