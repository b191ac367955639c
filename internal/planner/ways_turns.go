package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/diag"
)

// turnOrder is the order in which the members of a group take their turns.
type turnOrder struct {
	// all lists first the members that are out already, then those that go down and come back, and last those that go
	// down for good.
	all []turn
	// out counts the members that are out already.
	out int
	// drained counts the members right after those, which are not in the user's variables: an earlier apply has taken
	// them out, or they only join.
	drained int
	// inView counts the members that go down while the user still relies on them.
	inView int
	// width is how many members may be down at once.
	width int
	// anchor is a member that must be up before any other goes down, or nil.
	anchor *providePort
	// bridged is set when the user has some provider throughout the change.
	bridged bool
	// steady is set when some member is up throughout.
	steady bool
	// drainsSick is set when a member that is out is still in the user's variables, and is to run an undo.
	drainsSick bool
	// unavailable lists the members that count against the cap for the whole change.
	unavailable []*providePort
	// regroups is set when members join or leave.
	regroups bool
	// lastArrival is the batch of a named group in which its last newcomer joins.
	lastArrival int
	// serving counts the providers that the user relies on, and that are up at the start.
	serving int
}

// turn is one member's time out of service. A replaced member goes down as one instance and comes back as another.
type turn struct {
	// down is nil if the member is down at the start, and up is nil if it does not come back.
	down, up *providePort
	member   *providePort
	// machine is that of the member, if it goes down there for a reboot.
	machine string
	// group and place say when the member has its turn in its named group, if it has one.
	group *group
	place place
}

// follows reports whether a named group has this turn wait for the end of an earlier one.
func (t turn) follows(earlier turn) bool {
	return t.place.batch > 0 && earlier.place.batch > 0 && (t.group != earlier.group || t.place.batch != earlier.place.batch)
}

func (w *ways) newTurn(down, member *providePort) turn {
	t := turn{down: down, up: member, member: member, place: w.placeOf(member.provider)}
	if down != nil {
		t.machine = w.rebootOf(member.provider)
	}
	if t.place.batch > 0 {
		t.group = member.provider.seat.group
	}
	return t
}

// inRollOrder sorts turns as their named groups do. The members of no group keep their order, and go first.
func inRollOrder(turns []turn) {
	at := slices.IndexFunc(turns, func(t turn) bool { return t.group != nil })
	if at < 0 {
		return
	}
	first := turns[at].group
	mixed := slices.ContainsFunc(turns, func(t turn) bool { return t.group != first })
	id := func(t turn) int {
		if t.group == nil {
			return -1
		}
		return t.group.id
	}
	slices.SortStableFunc(turns, func(a, b turn) int {
		if mixed && a.machine != b.machine {
			return cmp.Compare(a.machine, b.machine)
		}
		return cmp.Or(cmp.Compare(id(a), id(b)), cmp.Compare(a.place.index, b.place.index))
	})
}

// orderTurns decides in which order the members of a use port go down, and how many at once. The forced members go
// down together, so they count as out from the start.
func (w *ways) orderTurns(u *usePort, forced map[*providePort]bool) turnOrder {
	var order turnOrder
	var out, entering, returning, stopping []turn
	var arrival *providePort
	steady := false
	for _, p := range u.relied {
		if order.regroups = order.regroups || !u.hasTurn(p); p.upAtStart() && (u.hasTurn(p) || u.lingers(p)) {
			order.serving++
		}
	}
	for _, m := range w.inRebootOrder(u.members) {
		old := u.before(m)
		t := w.newTurn(cmp.Or(old, m.serving()), m)
		if !m.upAtEnd() {
			t.up = nil
		}
		switch {
		case old == nil:
			if order.regroups = true; arrival == nil && m.upAtEnd() {
				arrival = m
			}
			if t.down == nil && t.group != nil && w.rolls[t.group.id].batches[t.place.batch-1].kind == joining {
				order.lastArrival = max(order.lastArrival, t.place.batch)
			}
			if u.group && t.down != nil && t.up != nil && w.closes(t.down) && !forced[m] {
				entering = append(entering, t)
			}
		case !old.upAtStart() && t.up != nil:
			out = append(out, w.newTurn(nil, m))
			order.drainsSick = order.drainsSick || u.is(isRelied, old) && old.provider.undoes()
		case !old.upAtStart(), !w.closes(old) && m.provider.doubted():
			order.unavailable = append(order.unavailable, m)
		case !w.closes(old):
			steady = true
		case t.up == nil:
			stopping = append(stopping, t)
		case forced[m]:
			out = append(out, w.newTurn(nil, m))
		case old.provider.doubted(), u.activeAtStart() && u.renewable() && !u.is(isRelied, old):
			// It serves nobody now, so it goes first.
			returning = slices.Insert(returning, 0, t)
		default:
			returning = append(returning, t)
		}
	}
	// The cap holds from the edit that puts a running member into the group.
	returning = append(entering, returning...)
	inRollOrder(returning)
	inRollOrder(stopping)
	order.all, order.out = slices.Concat(out, returning, stopping), len(out)
	order.width = u.maxUnavailable - len(order.unavailable) - len(u.lost)
	order.steady, order.drainsSick = steady, order.drainsSick && order.serving > 0
	if !u.activeAtEnd() {
		order.all = order.all[:len(out)+len(returning)]
		// Stopped members do not hold up a group that nobody is in, but the others still take turns.
		order.width = max(order.width, min(1, u.maxUnavailable))
	}
	for _, t := range order.all[order.out:] {
		if u.is(isRelied, t.down) {
			order.inView++
		} else if order.inView == 0 {
			order.drained++
		}
	}
	if len(out)+len(returning) == 0 {
		// Members that only stop are let go by the one renewal that takes up the change.
		order.inView = 0
	}
	closing := len(order.all) > order.out
	switch {
	case steady || len(u.members) == 0:
	case arrival != nil:
		if order.anchor = arrival; len(entering) > 0 && len(order.all) > 1 {
			// The anchor may have a turn itself, and cannot share it with all the others.
			order.width = min(order.width, len(order.all)-1)
		}
	default:
		if u.activeAtStart() && u.activeAtEnd() && len(order.all) > 1 {
			order.width = min(order.width, len(order.all)-1)
		}
		if len(out) > 0 && len(returning) == 0 {
			order.anchor = out[0].up
		}
		order.bridged = !closing || order.width > 0 && len(order.all) > 1
		return order
	}
	order.bridged = !closing || order.width > 0
	return order
}

// batches cuts the turns into the sets of members that a draining user takes out together.
// Members that are in no batch are back before the first one is taken out.
func (order *turnOrder) batches() [][]turn {
	first := order.all[:order.out+order.drained]
	if order.inView == 0 && order.drainsSick {
		return [][]turn{first}
	} else if order.inView == 0 {
		// Only members that leave the group are taken out.
		return [][]turn{nil}
	}
	rest := order.all[len(first):]
	if len(first) == 0 || len(first) < order.width && !rest[0].follows(first[0]) && (!order.drainsSick || !order.regroups) {
		return withSoaks(cutBatches(order.all, order.width))
	}
	if order.drainsSick {
		return withSoaks(slices.Insert(cutBatches(rest, order.width), 0, first))
	}
	return withSoaks(cutBatches(rest, order.width))
}

// regrouping counts the batches that go before a draining user takes up newcomers and lets go of leavers: that of the sick
// members, and those that a named group puts ahead of its newcomers.
func (u *usePlan) regrouping(batches [][]turn) (count int) {
	if u.lateArrivals {
		return 0
	}
	order := &u.turns
	for i, batch := range batches {
		switch {
		case i == 0 && order.drainsSick:
		case len(batch) == 0 && i > 0 && batches[i-1][0].place.batch < order.lastArrival:
		case len(batch) > 0 && batch[0].group != nil && batch[0].place.batch < order.lastArrival && len(batch) < order.serving:
		default:
			return count
		}
		count++
	}
	return count
}

// withSoaks adds an empty batch wherever a named group soaks, so that the members which are watched take traffic.
func withSoaks(batches [][]turn) [][]turn {
	all := make([][]turn, 0, len(batches))
	for i, batch := range batches {
		if i > 0 {
			if ahead := batches[i-1][len(batches[i-1])-1]; batch[0].follows(ahead) && ahead.group.Soak > 0 {
				all = append(all, nil)
			}
		}
		all = append(all, batch)
	}
	return all
}

// cutBatches ends a batch early where a named group ends one, or where that keeps the members of one reboot together.
func cutBatches(turns []turn, width int) (batches [][]turn) {
	for len(turns) > 0 {
		full := min(width, len(turns))
		for i := 1; i < full; i++ {
			if turns[i].follows(turns[i-1]) {
				full = i
			}
		}
		size := full
		for size > 0 && size < len(turns) && turns[size].machine != "" && turns[size].machine == turns[size-1].machine {
			size--
		}
		size = cmp.Or(size, full)
		batches, turns = append(batches, turns[:size]), turns[size:]
	}
	return batches
}

// checkCaps refuses to take a member down while others use up its group's cap.
func checkCaps(a *assembly, w *ways) diag.List {
	var problems diag.List
	doubted := func(p *providePort) bool { return p.provider.doubted() }
	for _, in := range a.instances {
		for _, u := range w.usesOf(in) {
			t := u.turns
			if u.maxUnavailable == 0 || len(t.unavailable)+len(u.lost) < u.maxUnavailable || len(t.all) == t.out {
				continue
			}
			if !u.activeAtEnd() && u.lost == nil && !slices.ContainsFunc(t.unavailable, doubted) {
				continue
			}
			detail := fmt.Sprintf("%s has to go down, but %s allows %d of its group to be down at once, "+
				"and these are stopped, sick or unreachable: %s. "+
				"Bring them back, take them out of the group, or raise `max_unavailable`.",
				t.all[t.out].member, u.usePort, u.maxUnavailable,
				strings.Trim(names(t.unavailable)+", "+list(u.lost), ", "))
			problems = append(problems,
				refusal("A group has no member to spare", detail, "instances", in.name, "max_unavailable")...)
		}
	}
	return problems
}
