package planner

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// roll is the order in which the members of a group change, given their ways. Named groups and lists have one alike.
type roll struct {
	*group
	turns []turn
	// batches holds the turns that go together: between two gates of a named group, or in one drain of a list's user.
	batches [][]turn
	// places is indexed by seat.position. Only a named group has them, for the lists that follow it.
	places []place
	// unavailable lists the members that count against the cap for the whole change, apart from those on lost hosts.
	unavailable []turn
	// width is how many healthy members may be in their turn at once.
	width int
	// ends is set when the group serves nobody at the end, so that its stopped members hold nothing up.
	ends bool
}

// turn is one member's time out of service. A replaced member goes down as one instance and comes back as another.
type turn struct {
	*seat
	kind turnKind
	// machine is that of the member, if it reboots.
	machine string
	// The rest is set in a list. down is nil if the member counts as down at the start, and up if it does not come back.
	down, up *providePort
	// lead is the member's place in its named group, which the list follows.
	lead place
}

// place says when a member has its turn in its named group. batch counts from 1. Without a turn, all is zero.
type place struct {
	group        *group
	kind         turnKind
	batch, index int
}

// turnKind says why a member has a turn. The kinds are in the order in which they come.
type turnKind uint8

const (
	noTurn turnKind = iota
	// recovering members are down already, or go down whatever the cap says. They go together, and need no gate.
	recovering
	// unused members of a list are up, but not in its user's variables: they only join, or an earlier apply drained them.
	unused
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

func (w *ways) hasTurn(in *instance) bool {
	return !in.fixed && !in.forgotten && (in.undoes() || slices.ContainsFunc(w.of(in).steps, func(step Step) bool {
		return step.drains == 0 && len(step.Fired) > 0
	}))
}

// moves reports whether a seat's member changes. A list sees only its port go down or come up.
func (w *ways) moves(s *seat) bool {
	if s.group.list == nil {
		return slices.ContainsFunc(s.holders(), w.hasTurn)
	}
	return s.old != nil && s.member != nil && (w.closes(s.old) || !s.servesAtStart() && s.servesAtEnd())
}

// kindOf says what turn a seat takes. The first row that fits counts.
func (w *ways) kindOf(s *seat, decided *wayDecisions) turnKind {
	in, u, moves := s.first(), s.group.list, w.moves(s)
	switch {
	case !moves && u == nil && s.servesAtEnd() && !in.fixed && !in.unreachable() && (in.conditions.Any(record.OwesCheck) || in.entry.Soaking):
		return recovering
	case !moves, s.newcomer && (!u.isList || !s.servesAtEnd() || decided.untimed[s]):
		return noTurn
	case u != nil && !s.servesAtEnd():
		return stopping
	case decided.untimed[s]:
		return recovering
	case s.before == nil && s.servesAtEnd():
		return joining
	case s.before == nil:
		return noTurn
	case !s.servesAtStart():
		return recovering
	case s.newcomer, u != nil && u.activeAtStart() && u.renewable() && !u.is(isRelied, s.old):
		return unused
	case in.unreachable():
		return unreached
	case in.sick, in.resume != nil, in.conditions.Any(record.OwesCheck), in.undoes():
		return ailing
	case s.after != nil && !s.servesAtEnd():
		return stopping
	case decided.advanced[s] > 0:
		return advanced
	}
	return changing
}

func (w *ways) newTurn(s *seat, decided *wayDecisions) turn {
	t := turn{seat: s, kind: w.kindOf(s, decided), machine: w.rebootOf(s.first())}
	if s.member != nil {
		t.lead = w.placeOf(s.after)
	}
	if t.kind != recovering {
		t.down = s.old
	}
	if t.kind != stopping {
		t.up = s.member
	}
	return t
}

// takesCap reports whether a member is down, or not counted on, for the whole change.
func (t turn) takesCap() bool {
	if t.before == nil || t.newcomer || t.old != nil && t.member == nil {
		return false
	}
	return t.after != nil && !t.servesAtEnd() && t.kind != stopping || t.kind == noTurn && t.before.doubted() || t.kind == unreached
}

// schedule decides in which order the members of a group take their turns, and how many at once.
func (w *ways) schedule(g *group, decided *wayDecisions) roll {
	r := roll{group: g}
	for _, s := range g.seats {
		t := w.newTurn(s, decided)
		if t.kind != noTurn {
			r.turns = append(r.turns, t)
		}
		if t.takesCap() {
			r.unavailable = append(r.unavailable, t)
		}
	}
	r.measure()
	if r.width <= 0 {
		// Nothing else can begin unless those hosts answer after all.
		r.unavailable = slices.DeleteFunc(r.unavailable, func(t turn) bool { return t.kind == unreached && (t.after == nil || t.servesAtEnd()) })
		for i, t := range r.turns {
			if t.kind == unreached {
				r.turns[i].kind = ailing
			}
		}
		r.measure()
	}
	r.sort(decided)
	return r
}

// measure works out how much of the cap is left for turns.
func (r *roll) measure() {
	if r.list == nil {
		r.ends = slices.ContainsFunc(r.turns, func(t turn) bool { return t.kind == stopping }) && !slices.ContainsFunc(r.seats, (*seat).servesAtEnd)
	} else {
		r.ends = !r.list.activeAtEnd() && r.lost == nil && !slices.ContainsFunc(r.unavailable, func(t turn) bool { return t.before.doubted() })
	}
	r.width = r.MaxUnavailable - len(r.unavailable) - len(r.lost)
	if r.ends {
		r.width = max(r.width, min(1, r.MaxUnavailable))
	}
}

// sort puts the turns in order. All groups agree on the order of the machines that reboot. Among the members that go
// down and come back, a list follows their named groups, and those of no group go first.
func (r *roll) sort(decided *wayDecisions) {
	led := slices.IndexFunc(r.turns, func(t turn) bool { return t.kind != recovering && t.lead.group != nil })
	mixed := led >= 0 && slices.ContainsFunc(r.turns, func(t turn) bool { return t.kind != recovering && t.lead.group != r.turns[led].lead.group })
	slices.SortStableFunc(r.turns, func(a, b turn) int {
		byKind, byMachine := cmp.Compare(a.kind, b.kind), cmp.Compare(a.machine, b.machine)
		switch {
		case a.kind == joining && b.kind == joining:
			return 0
		case a.kind == recovering || b.kind == recovering || (a.kind == stopping) != (b.kind == stopping):
			return cmp.Or(byKind, byMachine)
		case mixed && byMachine != 0:
			return byMachine
		}
		return cmp.Or(a.lead.compare(b.lead), byKind, cmp.Compare(decided.advanced[b.seat], decided.advanced[a.seat]), byMachine)
	})
}

func (p place) compare(o place) int {
	if p.group == nil || o.group == nil {
		return cmp.Compare(p.batch, o.batch)
	}
	return cmp.Or(cmp.Compare(p.group.id, o.group.id), cmp.Compare(p.index, o.index))
}

// follows reports whether a named group has this turn of a list wait for the end of an earlier one.
func (t turn) follows(earlier turn) bool {
	return t.lead.batch > 0 && earlier.lead.batch > 0 && (t.lead.group != earlier.lead.group || t.lead.batch != earlier.lead.batch)
}

// cut divides turns into batches of at most room, which begin with the given sizes.
func cut(turns []turn, room int, sizes []int) (batches [][]turn) {
	for len(turns) > 0 {
		wanted, size := room, 1
		if len(sizes) > 0 {
			wanted, sizes = sizes[0], sizes[1:]
		}
		for ; size < min(room, len(turns)) && !turns[size].follows(turns[size-1]); size++ {
			t, ahead := turns[size], turns[size-1]
			// The members of a machine that reboots cannot go one after the other.
			together := t.machine != "" && t.machine == ahead.machine
			overflows := t.machine != "" && room < len(turns) && turns[room].machine == t.machine
			if !together && (size >= wanted || overflows || t.zone != ahead.zone || t.last != ahead.last || (t.after == nil) != (ahead.after == nil)) {
				break
			}
		}
		batches, turns = append(batches, turns[:size]), turns[size:]
	}
	return batches
}

// planRoll schedules a named group, whose batches each hold one kind. Newcomers and changes both begin with its `batches`.
func (w *ways) planRoll(g *group, decided *wayDecisions) roll {
	r := w.schedule(g, decided)
	for kind := recovering; kind <= stopping; kind++ {
		turns := slices.DeleteFunc(slices.Clone(r.turns), func(t turn) bool { return t.kind != kind })
		switch {
		case kind == recovering && len(turns) > 0:
			r.batches = append(r.batches, turns)
		case kind == joining:
			r.batches = append(r.batches, cut(turns, r.MaxUnavailable, r.Batches)...)
		case kind == changing || kind == stopping:
			r.batches = append(r.batches, cut(turns, r.width, r.Batches)...)
		default:
			r.batches = append(r.batches, cut(turns, 1, nil)...)
		}
	}
	r.places = make([]place, len(g.seats))
	index := 0
	for i, batch := range r.batches {
		for _, t := range batch {
			index++
			r.places[t.position] = place{g, t.kind, i + 1, index}
		}
	}
	return r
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
			if u.isList {
				c.deferred = append(c.deferred, u.user)
			}
		}
	}
}

// checkCaps refuses to take a member down while others use up its group's cap.
func (w *ways) checkCaps() (problems diag.List) {
	for i := range w.uses {
		problems = append(problems, w.uses[i].roll.checkCap()...)
	}
	for i := range w.rolls {
		problems = append(problems, w.rolls[i].checkCap()...)
	}
	return problems
}

func (r *roll) checkCap() diag.List {
	// The user of a list needs room for any member that is up, since it would otherwise have to leave.
	next := slices.IndexFunc(r.turns, func(t turn) bool {
		return t.kind == advanced || t.kind == changing || t.kind == stopping || r.list != nil && t.kind != recovering
	})
	if next < 0 || r.ends || r.MaxUnavailable == 0 {
		return nil
	}
	title, path := "the group "+r.name, []string{"groups", r.name, "max_unavailable"}
	out, stopped := append(memberNames(r.unavailable), r.lost...), r.turns[len(r.turns):]
	if r.list != nil {
		title, path = r.list.String(), []string{"instances", r.list.user.name, "max_unavailable"}
	} else if at := slices.IndexFunc(r.turns, func(t turn) bool { return t.kind == stopping }); at >= 0 {
		stopped = r.turns[at:]
	}
	const summary = "A group has no member to spare"
	switch {
	case r.width <= 0:
		return diag.Of(diag.Impossible, summary, fmt.Sprintf("%s has to take its turn, but %s allows %d of its members to be down at once, "+
			"and these are stopped, sick, unreachable or lost: %s. Bring them back, take them out of the group, "+
			"or raise `max_unavailable`.", r.turns[next].name(), title, r.MaxUnavailable, phrase.Some(out)), path...)
	case len(stopped) > r.width:
		return diag.Of(diag.Impossible, summary, fmt.Sprintf("The group %s allows %d of its members to be down at once, but these would stay down: %s. "+
			"Stop fewer, take them out of the group, or raise `max_unavailable`.",
			r.name, r.MaxUnavailable, phrase.Some(append(out, memberNames(stopped)...))), path...)
	}
	return nil
}

// name is that of the member, as its group knows it.
func (t turn) name() string {
	if t.member != nil {
		return t.member.String()
	}
	return t.first().name
}

func memberNames(turns []turn) []string {
	names := make([]string, len(turns))
	for i, t := range turns {
		names[i] = t.name()
	}
	return names
}

// changed lists the turns that a revert is about. Joins and leaves are not.
func (r *roll) changed() []turn {
	return slices.DeleteFunc(slices.Clone(r.turns), func(t turn) bool {
		return !r.Reverts || t.before == nil || t.after == nil || t.before.entry.FirstDeployment || t.before.entry.Founder
	})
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
	if len(seats) == 0 {
		seats = slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool {
			return r.places[s.position].kind != recovering || s.before != s.after || !s.servesAtEnd()
		})
	}
	slices.SortStableFunc(seats, func(a, b *seat) int {
		return cmp.Or(falseFirst(a.before.doubted(), b.before.doubted()), falseFirst(a.before != a.after, b.before != b.after))
	})
	return seats
}
