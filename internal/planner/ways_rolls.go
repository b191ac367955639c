package planner

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/diag"
)

// roll is the order in which the members of a group change, given their ways.
type roll struct {
	*group
	batches []batch
	// places is indexed by seat.position.
	places []place
	// unavailable lists the members that count against the cap for the whole change, apart from those on lost hosts.
	unavailable []*seat
	// width is how many healthy members may be in their turn at once.
	width int
	// ends is set when members stop and none is left in service. No gate can then protect anything.
	ends bool
}

// place says when a seat has its turn. batch counts from 1, and is 0 for a seat that has none.
type place struct{ batch, index int }

// batch is the members that take their turns together. It begins when the one before it is back, and has soaked.
type batch struct {
	kind  turnKind
	seats []*seat
}

// turnKind says why a member has a turn. The kinds are in the order in which they come.
type turnKind uint8

const (
	// recovering members are down already, or go down whatever the cap says. They go together, and need no gate.
	recovering turnKind = iota
	// ailing members are up, but sick or in the middle of a turn. Each goes alone.
	ailing
	// advanced members go early, because another that would come before them needs their change.
	advanced
	joining
	changing
	// unreached members are on hosts that did not answer. They would hold up all that came after them.
	unreached
	stopping
)

func (k turnKind) gated() bool { return k != recovering && k != joining }

// turnStep returns the step of its way with which a member's turn begins, or -1. The renewals with which it first
// drains a list of its own are no part of the turn, since the members of that list wait for them.
func (w *way) turnStep() int {
	return slices.IndexFunc(w.steps, func(step Step) bool { return step.drains == 0 })
}

func (w *ways) hasTurn(in *instance) bool {
	return !in.fixed && !in.forgotten && (in.undoes() || slices.ContainsFunc(w.of(in).steps, func(step Step) bool {
		return step.drains == 0 && len(step.Fired) > 0
	}))
}

// kindOf says what turn a seat takes, if any.
func (w *ways) kindOf(s *seat, decided *wayDecisions) (kind turnKind, takes bool) {
	in := s.first()
	unproven := s.servesAtEnd() && !in.fixed && (in.entry.Repairing || in.entry.Soaking)
	switch {
	case !slices.ContainsFunc(s.holders(), w.hasTurn):
		return recovering, unproven && !in.unreachable()
	case decided.untimed[s]:
		return recovering, true
	case s.before == nil:
		return joining, s.servesAtEnd()
	case !s.servesAtStart():
		return recovering, true
	case in.unreachable():
		return unreached, true
	case in.sick, in.resume != nil, in.entry.Repairing, in.undoes():
		return ailing, true
	case s.after != nil && !s.servesAtEnd():
		return stopping, true
	case decided.advanced[s] > 0:
		return advanced, true
	}
	return changing, true
}

// planRoll sorts a group's members into batches.
func (w *ways) planRoll(g *group, decided *wayDecisions) roll {
	r := roll{group: g, places: make([]place, len(g.seats))}
	var byKind [stopping + 1][]*seat
	for _, s := range g.seats {
		kind, takes := w.kindOf(s, decided)
		if takes {
			byKind[kind] = append(byKind[kind], s)
		}
		stopped := s.before != nil && s.after != nil && !s.servesAtEnd() && kind != stopping
		if stopped || s.before != nil && (!takes && s.before.doubted() || kind == unreached) {
			r.unavailable = append(r.unavailable, s)
		}
	}
	r.width = g.MaxUnavailable - len(r.unavailable) - len(g.lost)
	if r.ends = len(byKind[stopping]) > 0 && !slices.ContainsFunc(g.seats, (*seat).servesAtEnd); r.ends {
		r.width = max(r.width, 1)
	}
	if r.width <= 0 {
		// Nothing else can begin unless those hosts answer after all.
		r.unavailable = slices.DeleteFunc(r.unavailable, func(s *seat) bool {
			return (s.after == nil || s.servesAtEnd()) && slices.Contains(byKind[unreached], s)
		})
		r.width = g.MaxUnavailable - len(r.unavailable) - len(g.lost)
		byKind[ailing], byKind[unreached] = append(byKind[ailing], byKind[unreached]...), nil
	}
	slices.SortStableFunc(byKind[advanced], func(a, b *seat) int { return cmp.Compare(decided.advanced[b], decided.advanced[a]) })
	for kind, seats := range byKind {
		r.cut(turnKind(kind), seats, w)
	}
	index := 0
	for i, b := range r.batches {
		for _, s := range b.seats {
			index++
			r.places[s.position] = place{i + 1, index}
		}
	}
	return r
}

// cut adds the batches of one kind. Newcomers and changes each begin with the sizes of `batches`.
func (r *roll) cut(kind turnKind, seats []*seat, w *ways) {
	machine := func(s *seat) string { return w.rebootOf(s.first()) }
	if kind == changing || kind == stopping {
		slices.SortStableFunc(seats, func(a, b *seat) int { return cmp.Compare(machine(a), machine(b)) })
	}
	for sizes := r.Batches; len(seats) > 0; {
		room := max(1, r.width)
		switch kind {
		case recovering:
			r.batches = append(r.batches, batch{kind, seats})
			return
		case ailing, advanced, unreached:
			room = 1
		case joining:
			room = r.MaxUnavailable
		case changing, stopping:
		}
		wanted := room
		if len(sizes) > 0 {
			wanted, sizes = min(room, sizes[0]), sizes[1:]
		}
		size := 1
		for ; size < min(room, len(seats)); size++ {
			s, ahead := seats[size], seats[size-1]
			// The members of a machine that reboots cannot go one after the other.
			if together := machine(s) != "" && machine(s) == machine(ahead); !together &&
				(size >= wanted || s.zone != ahead.zone || s.last != ahead.last || (s.after == nil) != (ahead.after == nil) ||
					machine(s) != "" && size+onSameMachine(seats[size:], machine) > room) {
				break
			}
		}
		r.batches, seats = append(r.batches, batch{kind, seats[:size]}), seats[size:]
	}
}

func onSameMachine(seats []*seat, machine func(*seat) string) int {
	count := 1
	for count < len(seats) && machine(seats[count]) == machine(seats[0]) {
		count++
	}
	return count
}

// placeOf says when an instance has its turn in its group.
func (w *ways) placeOf(in *instance) place {
	if in.seat == nil || w.rolls[in.seat.group.id].places == nil {
		return place{}
	}
	return w.rolls[in.seat.group.id].places[in.seat.position]
}

// replanRolls brings the rolls up to date with the ways. The users of lists follow their order, so they are looked at
// again where it has changed.
func (c *chooser) replanRolls() {
	for _, g := range c.assembly.groups {
		if !c.staleRolls[g] {
			continue
		}
		old := c.ways.rolls[g.id].places
		c.ways.rolls[g.id] = c.ways.planRoll(g, c.decided)
		for _, s := range g.seats {
			if now := c.ways.rolls[g.id].places[s.position]; old == nil && now.batch > 0 || old != nil && now != old[s.position] {
				for _, in := range s.holders() {
					c.deferListUsers(in)
				}
			}
		}
	}
	clear(c.staleRolls)
}

func (c *chooser) deferListUsers(in *instance) {
	for _, p := range in.provides {
		if p == nil {
			continue
		}
		for _, u := range p.users {
			if u.group {
				c.deferred = append(c.deferred, u.user)
			}
		}
	}
}

// checkRolls refuses to take a healthy member down while others use up its group's cap.
func checkRolls(w *ways) diag.List {
	var problems diag.List
	for _, r := range w.rolls {
		var stopped, out []string
		var next *seat
		for _, b := range r.batches {
			if b.kind == advanced || b.kind == changing || b.kind == stopping {
				next = cmp.Or(next, b.seats[0])
			}
			if b.kind == stopping {
				stopped = append(stopped, seatNames(b.seats)...)
			}
		}
		if out = append(seatNames(r.unavailable), r.lost...); next == nil || r.ends {
			continue
		}
		var detail string
		switch {
		case r.width <= 0:
			detail = fmt.Sprintf("%s has to take its turn, but the group %s allows %d of its members to be down at once, "+
				"and these are stopped, sick, unreachable or lost: %s. Bring them back, take them out of the group, "+
				"or raise `max_unavailable`.", next.first().name, r.name, r.MaxUnavailable, list(out))
		case len(stopped) > r.width:
			detail = fmt.Sprintf("The group %s allows %d of its members to be down at once, but these would stay down: %s. "+
				"Stop fewer, take them out of the group, or raise `max_unavailable`.",
				r.name, r.MaxUnavailable, list(append(out, stopped...)))
		default:
			continue
		}
		problems = append(problems, refusal("A group has no member to spare", detail, "groups", r.name, "max_unavailable")...)
	}
	return problems
}

func seatNames(seats []*seat) []string {
	names := make([]string, len(seats))
	for i, s := range seats {
		names[i] = s.first().name
	}
	return names
}

// findVerified marks the instances whose threads end with their checks: those that are repaired, and those that come
// back or join in a turn. Founders are left out, since they may have to wait for each other.
func (w *ways) findVerified(a *assembly) {
	w.verified = make([]bool, len(a.instances))
	mark := func(in *instance) {
		w.verified[in.id] = w.verified[in.id] || !in.fixed && !in.entry.Founder && in.goal.Checked()
	}
	for _, in := range a.instances {
		w.verified[in.id] = !in.fixed && !in.removed() && in.entry.Repairing
	}
	for _, r := range w.rolls {
		for _, b := range r.batches {
			for _, s := range b.seats {
				if s.servesAtEnd() {
					mark(s.after)
				}
			}
		}
	}
	for _, u := range w.uses {
		if !u.group || !slices.ContainsFunc(u.relied, (*providePort).upAtStart) && len(u.turns.all) == u.turns.out {
			continue
		}
		for _, m := range u.members {
			if m.upAtEnd() && w.lastEpoch(m) > 0 {
				mark(m.provider)
			}
		}
	}
}

// verifies reports whether an instance's thread ends with its checks.
func (w *ways) verifies(in *instance) bool { return w.verified[in.id] }
