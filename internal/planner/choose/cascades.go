package choose

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"terraform-provider-concerto/internal/planner/reconcile"
)

// Cascade is an instance, followed by all that have to be out of service at the same time for its sake.
type Cascade []*reconcile.Instance

// Followers yields the instances that go down for one: the users that leave its ports, and its neighbours if it reboots.
func (w *Ways) Followers(a *reconcile.Assembly, in *reconcile.Instance) iter.Seq[*reconcile.Instance] {
	return func(yield func(*reconcile.Instance) bool) {
		for _, p := range in.Provides {
			for _, u := range p.Users {
				if w.Closes(p) && w.Uses[u.ID].Leaving && u.Is(reconcile.IsRelied, p) && !yield(u.User) {
					return
				}
			}
		}
		if !w.Rebooters[in.Machine][in] {
			return
		}
		for _, neighbour := range a.Neighbours[in.Machine] {
			if neighbour != in && !yield(neighbour) {
				return
			}
		}
	}
}

// Cascades has an entry for each instance that changes without following another. In a cycle, one stands for all.
func (w *Ways) Cascades(a *reconcile.Assembly) (cascades []Cascade) {
	follows := make([]bool, len(a.Instances))
	for _, in := range a.Instances {
		for follower := range w.Followers(a, in) {
			follows[follower.ID] = true
		}
	}
	// latest numbers, from 1, the last cascade that has each instance.
	latest := make([]int, len(a.Instances))
	for _, inCycle := range []bool{false, true} {
		for _, in := range a.ByRank {
			if follows[in.ID] != inCycle || latest[in.ID] > 0 || !w.HasTurn(in) {
				continue
			}
			cascade := Cascade{in}
			latest[in.ID] = len(cascades) + 1
			for i := 0; i < len(cascade); i++ {
				for follower := range w.Followers(a, cascade[i]) {
					if latest[follower.ID] <= len(cascades) {
						cascade, latest[follower.ID] = append(cascade, follower), len(cascades)+1
					}
				}
			}
			cascades = append(cascades, cascade)
		}
	}
	return cascades
}

// AllRolls yields the rolls of the named groups, and then those of the use ports.
func (w *Ways) AllRolls() iter.Seq[*Roll] {
	return func(yield func(*Roll) bool) {
		for i := range w.Rolls {
			if !yield(&w.Rolls[i]) {
				return
			}
		}
		for i := range w.Uses {
			if !yield(&w.Uses[i].Roll.Roll) {
				return
			}
		}
	}
}

// jointTurn is instances whose turns fall together, in whatever groups they are.
type jointTurn struct {
	instances []*reconcile.Instance
	// ailing and last are set if some member would go first in its group, or last.
	ailing, last bool
	machine      string
	// seat is the earliest of their seats in a named group.
	seat    *reconcile.Seat
	ordered bool
}

// Align has all groups agree on one order of their turns, in which the members of a cascade go together.
func (w *Ways) Align(a *reconcile.Assembly, decided *Decisions) {
	cascades := w.Cascades(a)
	joints := w.joinTurns(a, cascades)
	decided.JointTurns = make(map[*reconcile.Instance]string, len(a.Instances))
	count := 0
	var place func(s *jointTurn)
	place = func(s *jointTurn) {
		if s.ordered {
			return
		}
		s.ordered = true
		for _, in := range s.instances {
			for _, earlier := range w.goBefore(in) {
				place(joints[earlier.ID])
			}
		}
		count++
		for _, in := range s.instances {
			decided.JointTurns[in] = fmt.Sprintf("%09d", count)
		}
	}
	for _, s := range slices.SortedStableFunc(slices.Values(joints), (*jointTurn).compare) {
		place(s)
	}
	for _, cascade := range cascades {
		w.keepWhole(cascade, decided)
	}
}

// joinTurns returns the joint turn of each instance, by id. Cascades that share a member of some group share a joint turn.
func (w *Ways) joinTurns(a *reconcile.Assembly, cascades []Cascade) []*jointTurn {
	joints, seated := make([]*jointTurn, len(a.Instances)), make([]bool, len(a.Instances))
	for _, in := range a.Instances {
		joints[in.ID] = &jointTurn{instances: []*reconcile.Instance{in}, machine: w.RebootOf(in), seat: in.Seat, last: in.Seat != nil && in.Seat.Last}
	}
	for r := range w.AllRolls() {
		for _, t := range r.Turns {
			if in := t.First(); r.List == nil || r.List.IsList {
				seated[in.ID], joints[in.ID].ailing = true, joints[in.ID].ailing || t.Kind <= Ailing
			}
		}
	}
	for _, cascade := range cascades {
		for _, in := range cascade {
			into, from := joints[cascade[0].ID], joints[in.ID]
			if !seated[in.ID] || into == from {
				continue
			}
			if len(into.instances) < len(from.instances) {
				into, from = from, into
			}
			into.absorb(from)
			for _, moved := range from.instances {
				joints[moved.ID] = into
			}
		}
	}
	return joints
}

func (s *jointTurn) absorb(o *jointTurn) {
	s.instances, s.ailing, s.last, s.machine = append(s.instances, o.instances...), s.ailing || o.ailing, s.last || o.last, max(s.machine, o.machine)
	if compareSeats(o.seat, s.seat) < 0 {
		s.seat = o.seat
	}
}

func (s *jointTurn) compare(o *jointTurn) int {
	return cmp.Or(reconcile.FalseFirst(!s.ailing, !o.ailing), reconcile.FalseFirst(s.last, o.last),
		cmp.Compare(s.machine, o.machine), compareSeats(s.seat, o.seat))
}

// compareSeats puts no seat after any.
func compareSeats(a, b *reconcile.Seat) int {
	if a == nil || b == nil {
		return reconcile.FalseFirst(a == nil, b == nil)
	}
	return cmp.Or(cmp.Compare(a.Group.ID, b.Group.ID), cmp.Compare(a.Position, b.Position))
}

// goBefore lists those whose change an instance needs: the providers that it takes up, and the users that must give it up.
func (w *Ways) goBefore(in *reconcile.Instance) (earlier []*reconcile.Instance) {
	for _, u := range w.UsesOf(in) {
		for _, p := range u.Members {
			changes := w.LastEpoch(p) > 0 || len(w.DataOf(p).Publishers) > 0
			if changes && !u.Drains && len(w.Of(in).Trace(u.Port).Epochs) > 0 {
				earlier = append(earlier, p.Provider)
			}
		}
	}
	for _, p := range in.Provides {
		for _, u := range p.Users {
			if w.Closes(p) && u.Is(reconcile.IsRelied, p) && !u.Passive() && !w.Uses[u.ID].Drains && (!u.HasTurn(p) || !u.ActiveAtEnd()) {
				earlier = append(earlier, u.User)
			}
		}
	}
	return earlier
}

// keepWhole makes one batch of the members that a cascade takes down beyond their cap, so that the others still take
// turns. It does not for the members of a list, whose user would be out of service for all those batches.
func (w *Ways) keepWhole(cascade Cascade, decided *Decisions) {
	seats := map[*reconcile.Group][]*reconcile.Seat{}
	for _, in := range cascade {
		if w.PositionOf(in).Kind == Changing && in.Seat.First() == in {
			seats[in.Seat.Group] = append(seats[in.Seat.Group], in.Seat)
		}
	}
	listed := func(s *reconcile.Seat) bool {
		return slices.ContainsFunc(s.First().Provides, func(p *reconcile.ProvidePort) bool {
			return slices.ContainsFunc(p.Users, func(u *reconcile.UsePort) bool { return u.IsList })
		})
	}
	for g, all := range seats {
		if r := &w.Rolls[g.ID]; len(all) > r.Width && len(all) < len(r.Turns) && !slices.ContainsFunc(all, listed) {
			for _, s := range all {
				decided.Whole[s] = true
			}
		}
	}
}
