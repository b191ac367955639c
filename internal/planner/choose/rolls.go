package choose

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// Roll is the order in which the members of a group change, given their ways. Named groups and lists have one alike.
type Roll struct {
	*reconcile.Group
	Turns []Turn
	// Batches holds the turns that go together: between two gates of a named group, or in one drain of a list's user.
	Batches [][]Turn
	// positions is indexed by Seat.Position. Only a named group has them, for the lists that follow it.
	positions []TurnPosition
	// Unavailable lists the members that count against the cap for the whole change, apart from those on lost hosts.
	Unavailable []Turn
	// Width is how many healthy members may be in their turn at once.
	Width int
	// Ends is set when the group serves nobody at the end, so that its stopped members hold nothing up.
	Ends bool
}

// Turn is one member's time out of service. A replaced member goes down as one instance and comes back as another.
type Turn struct {
	*reconcile.Seat
	Kind TurnKind
	// Machine is that of the member, if it reboots.
	Machine string
	// jointTurn is shared by the turns that have to fall together. It is the machine, until the groups are aligned.
	jointTurn string
	// Whole is set if they are one batch, whatever the cap says.
	Whole bool
	// Open is set if an earlier apply has begun this turn. No turn after it begins until it has passed its check.
	Open bool
	// The rest is set in a list. Down is nil if the member counts as down at the start, and up if it does not come back.
	Down, Up *reconcile.ProvidePort
	// Lead is the member's position in its named group, which the list follows.
	Lead TurnPosition
}

// TurnPosition says when a member has its turn in its named group. Batch counts from 1. Without a turn, all is zero.
type TurnPosition struct {
	Group        *reconcile.Group
	Kind         TurnKind
	Batch, index int
}

// TurnKind says why a member has a turn. The kinds are in the order in which they come.
type TurnKind uint8

const (
	NoTurn TurnKind = iota
	// Recovering members are down already, or go down whatever the cap says. They go together, and need no gate.
	Recovering
	// Unused members of a list are up, but not in its user's variables: they only join, or an earlier apply drained them.
	Unused
	// Ailing members are up, but sick or in the middle of a turn. Each goes alone.
	Ailing
	// Advanced members go early, because another that would come before them needs their change.
	Advanced
	Joining
	Changing
	// Unreached members are on hosts that did not answer. They would hold up all that came after them.
	Unreached
	Stopping
)

func (k TurnKind) Gated() bool { return k != Recovering && k != Joining }

func (w *Ways) HasTurn(in *reconcile.Instance) bool {
	return !in.Fixed && !in.Forgotten && (in.Undoes() || slices.ContainsFunc(w.Of(in).Steps, func(step search.Step) bool {
		return step.Drains == 0 && len(step.Fired) > 0
	}))
}

// moves reports whether a seat's member changes. A list sees only its port go down or come up.
func (w *Ways) moves(s *reconcile.Seat) bool {
	if s.Group.List == nil {
		return slices.ContainsFunc(s.Holders(), w.HasTurn) || w.RidesOut(s.First())
	}
	return s.Old != nil && s.Member != nil && (w.Closes(s.Old) || !s.ServesAtStart() && s.ServesAtEnd())
}

// kindOf says what turn a seat takes. The first row that fits counts.
func (w *Ways) kindOf(s *reconcile.Seat, decided *Decisions) TurnKind {
	in, u, moves := s.First(), s.Group.List, w.moves(s)
	switch {
	case !moves && in.OwesCheck() && !in.Notes.Assumed && s.ServesAtEnd() && w.Verifies(in) && !s.Newcomer && (u == nil || u.IsList):
		return Recovering
	case !moves, s.Newcomer && (!u.IsList || !s.ServesAtEnd() || decided.Untimed[s]):
		return NoTurn
	case u != nil && !s.ServesAtEnd():
		return Stopping
	case decided.Untimed[s]:
		return Recovering
	case s.Before == nil && s.ServesAtEnd():
		return Joining
	case s.Before == nil:
		return NoTurn
	case !s.ServesAtStart():
		return Recovering
	case s.Newcomer, u != nil && u.ActiveAtStart() && u.Renewable() && !u.Is(reconcile.IsRelied, s.Old):
		return Unused
	case in.Unreachable() && !in.Unproven:
		return Unreached
	case in.Sick, in.Impaired(), in.Unproven, in.Resume != nil, in.Conditions.Any(record.OwesCheck), in.Undoes():
		return Ailing
	case s.After != nil && !s.ServesAtEnd():
		return Stopping
	case decided.Advanced[s] > 0:
		return Advanced
	}
	return Changing
}

func (w *Ways) newTurn(s *reconcile.Seat, decided *Decisions) Turn {
	t := Turn{Seat: s, Kind: w.kindOf(s, decided), Machine: w.RebootOf(s.First())}
	t.jointTurn, t.Whole = cmp.Or(decided.JointTurns[s.First()], t.Machine), decided.Whole[s]
	if t.Kind != NoTurn && !decided.Untimed[s] && s.Before == s.After && w.Verifies(s.After) {
		// One that is down without drift has been stopped between two behaviors.
		t.Open = s.After.Unproven || t.Kind == Recovering && !s.After.OwesCheck()
	}
	if s.Member != nil {
		t.Lead = w.PositionOf(s.After)
	}
	if t.Kind != Recovering {
		t.Down = s.Old
	}
	if t.Kind != Stopping {
		t.Up = s.Member
	}
	return t
}

// takesCap reports whether a member is down, or not counted on, for the whole change.
func (t Turn) takesCap() bool {
	if t.Before == nil || t.Newcomer || t.Old != nil && t.Member == nil {
		return false
	}
	return t.After != nil && !t.ServesAtEnd() && t.Kind != Stopping || t.Kind == NoTurn && t.Before.Doubted() || t.Kind == Unreached || t.OnlyImpaired()
}

// OnlyImpaired reports whether a member has no turn, and serves although it is not well.
func (t Turn) OnlyImpaired() bool {
	return t.Kind == NoTurn && t.Before != nil && t.Before.Impaired() && !t.Before.Doubted() && t.ServesAtStart() && t.ServesAtEnd()
}

// schedule decides in which order the members of a group take their turns, and how many at once.
func (w *Ways) schedule(g *reconcile.Group, decided *Decisions) Roll {
	r := Roll{Group: g}
	for _, s := range g.Seats {
		t := w.newTurn(s, decided)
		if t.Kind != NoTurn {
			r.Turns = append(r.Turns, t)
		}
		if t.takesCap() {
			r.Unavailable = append(r.Unavailable, t)
		}
	}
	r.measure()
	if r.Width <= 0 {
		// Nothing else can begin unless those hosts answer after all.
		r.Unavailable = slices.DeleteFunc(r.Unavailable, func(t Turn) bool { return t.Kind == Unreached && (t.After == nil || t.ServesAtEnd()) })
		if slices.ContainsFunc(r.Turns, func(t Turn) bool { return t.Kind == Recovering || t.Kind == Joining }) {
			// A member that comes up may be what the others lack. The gates will tell.
			r.Unavailable = slices.DeleteFunc(r.Unavailable, Turn.OnlyImpaired)
		}
		for i, t := range r.Turns {
			if t.Kind == Unreached {
				r.Turns[i].Kind = Ailing
			}
		}
		r.measure()
	}
	r.sort(decided)
	return r
}

// measure works out how much of the cap is left for turns.
func (r *Roll) measure() {
	if r.List == nil {
		r.Ends = slices.ContainsFunc(r.Turns, func(t Turn) bool { return t.Kind == Stopping }) && !slices.ContainsFunc(r.Seats, (*reconcile.Seat).ServesAtEnd)
	} else {
		r.Ends = !r.List.ActiveAtEnd() && r.Lost == nil && !slices.ContainsFunc(r.Unavailable, func(t Turn) bool { return t.Before.Doubted() })
	}
	r.Width = r.MaxUnavailable - len(r.Unavailable) - len(r.Lost)
	if r.Ends {
		r.Width = max(r.Width, min(1, r.MaxUnavailable))
	}
}

// sort puts the turns in order. All groups agree on the order of the joint turns. Among the members that go
// down and come back, a list follows their named groups, and those of no group go first.
func (r *Roll) sort(decided *Decisions) {
	led := slices.IndexFunc(r.Turns, func(t Turn) bool { return t.Kind != Recovering && t.Lead.Group != nil })
	mixed := led >= 0 && slices.ContainsFunc(r.Turns, func(t Turn) bool { return t.Kind != Recovering && t.Lead.Group != r.Turns[led].Lead.Group })
	slices.SortStableFunc(r.Turns, func(a, b Turn) int {
		byKind, byJoint := cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.jointTurn, b.jointTurn)
		switch {
		case a.Kind == Joining && b.Kind == Joining:
			return 0
		case a.Kind == Recovering || b.Kind == Recovering || (a.Kind == Stopping) != (b.Kind == Stopping):
			return cmp.Or(byKind, byJoint)
		case mixed && byJoint != 0:
			return byJoint
		}
		return cmp.Or(a.Lead.compare(b.Lead), byKind, cmp.Compare(decided.Advanced[b.Seat], decided.Advanced[a.Seat]), byJoint)
	})
}

func (p TurnPosition) compare(o TurnPosition) int {
	if p.Group == nil || o.Group == nil {
		return cmp.Compare(p.Batch, o.Batch)
	}
	return cmp.Or(cmp.Compare(p.Group.ID, o.Group.ID), cmp.Compare(p.index, o.index))
}

// follows reports whether a turn of a list waits for the end of an earlier one, which is open or in another batch of a named group.
func (t Turn) follows(earlier Turn) bool {
	return t.Member != nil && earlier.Open && !t.Open ||
		t.Lead.Batch > 0 && earlier.Lead.Batch > 0 && (t.Lead.Group != earlier.Lead.Group || t.Lead.Batch != earlier.Lead.Batch)
}

// cut divides turns into batches of at most room, which begin with the given sizes.
func cut(turns []Turn, room int, sizes []int) (batches [][]Turn) {
	for len(turns) > 0 {
		wanted, size := room, 1
		if len(sizes) > 0 {
			wanted, sizes = sizes[0], sizes[1:]
		}
		for ; size < len(turns) && !turns[size].follows(turns[size-1]); size++ {
			t, ahead := turns[size], turns[size-1]
			// The members of a joint turn, such as a machine that reboots, cannot go one after the other.
			together := t.jointTurn != "" && t.jointTurn == ahead.jointTurn
			overflows := t.jointTurn != "" && room < len(turns) && turns[room].jointTurn == t.jointTurn
			if size >= room && (!together || !t.Whole) {
				break
			}
			if !together && (size >= wanted || overflows || t.Zone != ahead.Zone || t.Last != ahead.Last || (t.After == nil) != (ahead.After == nil)) {
				break
			}
		}
		batches, turns = append(batches, turns[:size]), turns[size:]
	}
	return batches
}

// firstBatches is a group's `batches`. Without any, a change that could lock the provider out is tried on one member first.
func (w *Ways) firstBatches(g *reconcile.Group, turns []Turn) []int {
	mayLockOut := func(in *reconcile.Instance) bool {
		confirmed := func(i int) bool { return in.Type.Transitions[i].ConfirmWithin > 0 }
		return slices.ContainsFunc(w.Of(in).Steps, func(s search.Step) bool { return slices.ContainsFunc(s.Fired, confirmed) })
	}
	if len(g.Batches) == 0 && slices.ContainsFunc(turns, func(t Turn) bool { return slices.ContainsFunc(t.Holders(), mayLockOut) }) {
		return []int{1}
	}
	return g.Batches
}

// planRoll schedules a named group, whose batches each hold one kind. Newcomers and changes both begin with its `batches`.
func (w *Ways) planRoll(g *reconcile.Group, decided *Decisions) Roll {
	r := w.schedule(g, decided)
	for kind := Recovering; kind <= Stopping; kind++ {
		turns := slices.DeleteFunc(slices.Clone(r.Turns), func(t Turn) bool { return t.Kind != kind })
		switch {
		case kind == Recovering && len(turns) > 0:
			r.Batches = append(r.Batches, turns)
		case kind == Joining:
			r.Batches = append(r.Batches, cut(turns, r.MaxUnavailable, w.firstBatches(g, turns))...)
		case kind == Changing || kind == Stopping:
			r.Batches = append(r.Batches, cut(turns, r.Width, w.firstBatches(g, turns))...)
		default:
			r.Batches = append(r.Batches, cut(turns, 1, nil)...)
		}
	}
	r.positions = make([]TurnPosition, len(g.Seats))
	index := 0
	for i, batch := range r.Batches {
		for _, t := range batch {
			index++
			r.positions[t.Position] = TurnPosition{g, t.Kind, i + 1, index}
		}
	}
	return r
}

// PositionOf says when an instance has its turn in its group.
func (w *Ways) PositionOf(in *reconcile.Instance) TurnPosition {
	if in.Seat == nil || w.Rolls[in.Seat.Group.ID].positions == nil {
		return TurnPosition{}
	}
	return w.Rolls[in.Seat.Group.ID].positions[in.Seat.Position]
}

// replanRolls brings the rolls up to date with the ways. The users of lists follow their order, so they are looked at
// again where it has changed.
func (c *chooser) replanRolls() {
	for _, g := range c.assembly.Groups {
		if !c.staleRolls[g] {
			continue
		}
		old := c.ways.Rolls[g.ID].positions
		c.ways.Rolls[g.ID] = c.ways.planRoll(g, c.decided)
		for _, s := range g.Seats {
			if now := c.ways.Rolls[g.ID].positions[s.Position]; old == nil && now.Batch > 0 || old != nil && now != old[s.Position] {
				for _, in := range s.Holders() {
					c.deferListUsers(in)
				}
			}
		}
	}
	clear(c.staleRolls)
}

func (c *chooser) deferListUsers(in *reconcile.Instance) {
	for _, p := range in.Provides {
		for _, u := range p.Users {
			if u.IsList {
				c.deferred = append(c.deferred, u.User)
			}
		}
	}
}

// CheckCaps refuses to take a member down while others use up its group's cap.
func (w *Ways) CheckCaps() (problems diag.List) {
	for i := range w.Uses {
		problems = append(problems, w.Uses[i].Roll.checkCap()...)
	}
	for i := range w.Rolls {
		problems = append(problems, w.Rolls[i].checkCap()...)
	}
	return problems
}

// Title names the group for a message, and gives the path of its cap.
func (r *Roll) Title() (title string, path []string) {
	if r.List != nil {
		return r.List.String(), []string{"instances", r.List.User.Name, "max_unavailable"}
	}
	return "the group " + r.Name, []string{"groups", r.Name, "max_unavailable"}
}

func (r *Roll) checkCap() diag.List {
	// The user of a list needs room for any member that is up, since it would otherwise have to leave.
	next := slices.IndexFunc(r.Turns, func(t Turn) bool {
		return t.Kind == Advanced || t.Kind == Changing || t.Kind == Stopping || r.List != nil && t.Kind != Recovering
	})
	if next < 0 {
		next = slices.IndexFunc(r.Turns, r.overdraws)
	}
	if next < 0 || r.Ends || r.MaxUnavailable == 0 {
		return nil
	}
	title, path := r.Title()
	out, stopped := append(MemberNames(r.Unavailable), r.Lost...), r.Turns[len(r.Turns):]
	if at := slices.IndexFunc(r.Turns, func(t Turn) bool { return t.Kind == Stopping }); at >= 0 && r.List == nil {
		stopped = r.Turns[at:]
	}
	const summary = "A group has no member to spare"
	switch {
	case r.Width <= 0:
		return diag.Of(diag.Impossible, summary, fmt.Sprintf("%s has to take its turn, but %s allows %d of its members to be down at once, "+
			"and these are stopped, not well, unreachable or lost: %s. Bring them back, take them out of the group, "+
			"or raise `max_unavailable`.", r.Turns[next].name(), title, r.MaxUnavailable, phrase.Some(out)), path...)
	case len(stopped) > r.Width:
		return diag.Of(diag.Impossible, summary, fmt.Sprintf("The group %s allows %d of its members to be down at once, but these would stay down: %s. "+
			"Stop fewer, take them out of the group, or raise `max_unavailable`.",
			r.Name, r.MaxUnavailable, phrase.Some(append(out, MemberNames(stopped)...))), path...)
	}
	return nil
}

// overdraws reports whether an impaired member would go down while others fill the cap. It counts against that already, but it serves.
func (r *Roll) overdraws(t Turn) bool {
	if t.Kind != Ailing || t.Before == nil || !t.Before.Impaired() || t.Before.Unproven || t.Before.Sick {
		return false
	}
	return len(r.Lost)+len(slices.DeleteFunc(slices.Clone(r.Unavailable), Turn.OnlyImpaired)) >= r.MaxUnavailable
}

// name is that of the member, as its group knows it.
func (t Turn) name() string {
	if t.Member != nil {
		return t.Member.String()
	}
	return t.First().Name
}

func MemberNames(turns []Turn) []string {
	names := make([]string, len(turns))
	for i, t := range turns {
		names[i] = t.name()
	}
	return names
}

// Evictors lists the members that can run `evict`, those that stay first. If none is in service, they are those that
// come back in the first batch.
func (r *Roll) Evictors() []*reconcile.Seat {
	if len(r.Evictions) == 0 {
		return nil
	}
	seats := slices.DeleteFunc(slices.Clone(r.Seats), func(s *reconcile.Seat) bool {
		return !s.ServesAtStart() || s.Before.Seat != s
	})
	if len(seats) == 0 {
		seats = slices.DeleteFunc(slices.Clone(r.Seats), func(s *reconcile.Seat) bool {
			return r.positions[s.Position].Kind != Recovering || s.Before != s.After || !s.ServesAtEnd()
		})
	}
	slices.SortStableFunc(seats, func(a, b *reconcile.Seat) int {
		return cmp.Or(reconcile.FalseFirst(a.Before.Doubted(), b.Before.Doubted()), reconcile.FalseFirst(a.Before != a.After, b.Before != b.After))
	})
	return seats
}
