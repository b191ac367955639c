package order

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
)

// orderRolls puts the batches of each named group one after the other, each between its health gate and its soak.
func (b *builder) orderRolls() {
	for i, r := range b.Rolls {
		if len(r.Batches)+len(r.Evictions) > 0 {
			b.orderRoll(&b.Rolls[i])
		}
	}
}

func (b *builder) orderRoll(r *choose.Roll) {
	group, origin := b.addGroupPlan(r), RollWait.in(r)
	b.orderFounders(r)
	evictors := r.Evictors()
	var after []concerto.Point
	evict := func() {
		for _, leaver := range r.Evictions {
			c := b.checkpoint(concerto.Evict, evictors[0].First(), CheckpointPlan{Group: group, Leaver: leaver, Members: nodesOf(evictors)})
			after = b.passThrough(after, c, origin)
		}
	}
	evictsFirst := len(evictors) > 0 && evictors[0].ServesAtStart()
	if evictsFirst {
		evict()
	}
	for i, batch := range r.Batches {
		planned, first := CheckpointPlan{Group: group, Members: nodesOf(batch), Batch: i + 1}, batch[0].First()
		switch {
		case batch[0].Kind.Gated() && !r.Ends:
			after = b.passThrough(after, b.checkpoint(concerto.Inspect, first, planned), origin)
		case len(after) > 1 && len(batch) > 1:
			after = b.passThrough(after, b.checkpoint(concerto.Meet, first, planned), origin)
		}
		var ends []concerto.Point
		for _, s := range batch {
			b.holdTurn(s.Seat, after, i > 0, origin)
			ends = append(ends, b.turnEnds(s.Seat)...)
		}
		if len(ends) > 0 {
			after = ends
		}
		planned.Members = b.soakers(batch)
		if r.Soak > 0 && planned.Members != nil {
			soak := b.checkpoint(concerto.Soak, first, planned)
			after = b.passThrough(after, soak, origin)
			for _, s := range batch {
				if !b.decided.EarlyEnds[s.After] {
					b.result.Soaks[s.After] = soak
				}
			}
		}
		if i == 0 && len(evictors) > 0 && !evictsFirst {
			evict()
		}
	}
}

// passThrough has a checkpoint wait for some points, and returns the one point that stands for them from then on.
func (b *builder) passThrough(after []concerto.Point, c concerto.Checkpoint, origin Origin) []concerto.Point {
	for _, point := range after {
		b.order(point, c.Point(concerto.Reach), origin)
	}
	return []concerto.Point{c.Point(concerto.Passed)}
}

func nodesOf[S interface{ First() *reconcile.Instance }](seats []S) []string {
	nodes := make([]string, len(seats))
	for i, s := range seats {
		nodes[i] = s.First().Node
	}
	return nodes
}

func (b *builder) addGroupPlan(r *choose.Roll) int {
	group := b.newGroupPlan(r)
	for _, batch := range r.Batches {
		group.Batches = append(group.Batches, choose.MemberNames(batch))
	}
	group.Founds = len(r.Batches) == 1 && !slices.ContainsFunc(r.Turns, func(t choose.Turn) bool { return !t.First().Entry.Founder })
	b.groupPlans[r.Group], b.result.GroupPlans = len(b.result.GroupPlans), append(b.result.GroupPlans, group)
	return b.groupPlans[r.Group]
}

// holdTurn keeps the instances of a seat from doing anything before some points have been reached.
func (b *builder) holdTurn(s *reconcile.Seat, after []concerto.Point, late bool, origin Origin) {
	for _, in := range s.Holders() {
		step := b.Of(in).TurnStep()
		if b.decided.EarlyEnds[in] && b.OwnSteps(in) == 0 {
			step = -1
		}
		for _, point := range after {
			if in.Undoes() {
				b.order(point, in.Point(concerto.CleanUp), origin)
			}
		}
		if b.RidesOut(in) {
			b.holdReboots(in.Machine, origin, after...)
		} else if step >= 0 && b.RebootOf(in) != "" {
			b.beforeReboot[in.Machine] = append(b.beforeReboot[in.Machine], after...)
		}
		if step < 0 || len(after) == 0 {
			continue
		}
		b.hold(in, step, origin, after...)
		for _, p := range in.Provides {
			b.waitsForTurn[p] = b.waitsForTurn[p] || late
		}
	}
}

// turnEnds lists the points at which the instances of a seat have done all that they do.
func (b *builder) turnEnds(s *reconcile.Seat) []concerto.Point {
	var ends []concerto.Point
	for _, in := range s.Holders() {
		switch steps := len(b.Of(in).Steps); {
		case b.decided.EarlyEnds[in] && b.OwnSteps(in) < steps:
			if own := b.OwnSteps(in); own > 0 {
				ends = append(ends, in.StepPoint(concerto.Ended, own-1))
				if b.Verifies(in) {
					b.forgo(HealthWait.of(in))
				}
			}
		case b.Verifies(in):
			ends = append(ends, in.Point(concerto.Healthy))
		case steps > 0:
			ends = append(ends, in.StepPoint(concerto.Ended, steps-1))
		case in.Undoes():
			ends = append(ends, in.Point(concerto.Undone))
		}
	}
	return ends
}

// soakers lists the members of a batch that come back with a check. Founders have nobody to protect with a soak.
func (b *builder) soakers(batch []choose.Turn) []string {
	var nodes []string
	for _, s := range batch {
		if s.ServesAtEnd() && b.Verifies(s.After) && !s.After.Entry.Founder && !b.decided.EarlyEnds[s.After] {
			nodes = append(nodes, s.After.Node)
		}
	}
	return nodes
}

// awaitTraffic begins the soak of a member only once a user that has drained it has taken it up again.
func (b *builder) awaitTraffic(u *choose.UsePlan, p *reconcile.ProvidePort, step int) {
	if soak, soaks := b.result.Soaks[p.Provider]; soaks {
		b.order(u.User.StepPoint(concerto.Ended, step), soak.Point(concerto.Reach), TrafficWait.at(u))
	}
}

// gateAgain adds a second health gate for each member of a named group that works or waits in its turn before a port
// goes down.
func (b *builder) gateAgain() {
	for i, r := range b.Rolls {
		for _, t := range r.Turns {
			if !t.Kind.Gated() || r.Ends {
				continue
			}
			late := func(p *reconcile.ProvidePort) bool {
				return b.Closes(p) && (b.worksFirst(p) || len(b.held[t.Before]) > 1)
			}
			if at := slices.IndexFunc(t.Before.Provides, late); at >= 0 {
				b.gatePorts(b.groupPlans[r.Group], t.Before.Provides[at:at+1], RollWait.in(&b.Rolls[i]))
			}
		}
	}
}

// orderFounders holds the founders back where they have set an output among the group's data, until all have. Each
// then starts with the data of all.
func (b *builder) orderFounders(r *choose.Roll) {
	for _, datum := range r.Data {
		set, next := map[*reconcile.Instance]concerto.Point{}, map[*reconcile.Instance][]concerto.Point{}
		for _, s := range r.Seats {
			if in := s.After; in != nil && in.Entry.Founder {
				if done, gates, sets := b.publication(in, datum); sets {
					set[in], next[in] = done, gates
				}
			}
		}
		if len(set) < 2 {
			continue
		}
		founders := slices.SortedFunc(maps.Keys(set), (*reconcile.Instance).Compare)
		meet := b.checkpoint(concerto.Meet, founders[0], CheckpointPlan{Group: b.groupPlans[r.Group]})
		for _, in := range founders {
			origin := FounderWait.of(in)
			b.order(set[in], meet.Point(concerto.Reach), origin)
			for _, gate := range next[in] {
				b.order(meet.Point(concerto.Passed), gate, origin)
			}
		}
	}
}

// publication finds the first action on a way that sets an output, and the gates of what comes right after it.
func (b *builder) publication(in *reconcile.Instance, output string) (done concerto.Point, next []concerto.Point, found bool) {
	steps := b.Of(in).Steps
	for i, step := range steps {
		at := slices.IndexFunc(step.Fired, func(tr int) bool { return slices.Contains(in.Type.Transitions[tr].Outputs, output) })
		if at < 0 {
			continue
		}
		setter := &in.Type.Transitions[step.Fired[at]]
		for _, fired := range step.Fired {
			if tr := &in.Type.Transitions[fired]; tr != setter && tr.Source == setter.Dests[0] {
				next = append(next, in.ActionPoint(concerto.Start, i, tr))
			}
		}
		if i+1 < len(steps) {
			next = append(next, in.StepPoint(concerto.Begin, i+1))
		}
		return in.ActionPoint(concerto.Done, i, setter), next, true
	}
	return done, nil, false
}
