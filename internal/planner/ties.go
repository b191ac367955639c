package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// touched reports whether the program changes anything at either end of the connection.
func (u *usage) touched() bool {
	s := u.user
	t := s.way.trace(u.port)
	if len(t.turns) > 0 || t.released >= 0 || s.removed() || len(u.linked) != len(u.members) {
		return true
	}
	return slices.ContainsFunc(u.members, func(o *offer) bool { return !u.is(isLinked, o) || o.closes() || o.lastTurn() > 0 })
}

// rolls reports whether the user stays in the port, without draining, while members go down in turn.
func (u *usage) rolls() bool {
	return u.activeAtStart() && u.activeAtEnd() && !u.leaving && !u.renewable() && u.rota.bridged
}

// interrupts reports whether a member that the user relies on goes down, or is replaced.
func (u *usage) interrupts(member *offer) bool {
	old := u.before(member)
	return old != nil && u.is(isRelied, old) && old.closes()
}

// view lists the members that the user has once it has taken up the change.
func (u *usage) view() []*offer {
	up := (*offer).everUp
	if u.enough((*offer).upAtEnd) {
		up = (*offer).upAtEnd
	}
	return slices.DeleteFunc(slices.Clone(u.members), func(o *offer) bool { return !up(o) })
}

// lastTurn is the user's last turn, or Forever if that outlasts the program.
func (u *usage) lastTurn() int {
	if u.activeAtEnd() {
		return concerto.Forever
	}
	return len(u.user.way.trace(u.port).turns)
}

func (u *usage) writeTies(d *draft) {
	if u.readsEarly = u.noDataWait; !u.touched() {
		return
	}
	for _, o := range u.rota.lanes() {
		d.order(o, orderOrigin{kind: lane, usage: u})
	}
	before := len(d.Ties)
	t := u.user.way.trace(u.port)
	switch {
	case !u.activeAtStart():
		u.tieFinal(d, 1, u.view())
	case u.drains():
		u.tieDrains(d)
	default:
		// The pivot is the first turn with the final providers. Those that go down and come back can be met again only by entering.
		pivot := min(1, len(t.turns))
		returns := func(o *offer) bool { return u.interrupts(o) && (o.upAtEnd() || !u.canDrain()) }
		if u.leaving || u.passive() || slices.ContainsFunc(u.members, returns) {
			pivot = t.firstEntry()
		}
		u.tieFirstTurns(d, pivot)
		u.tieFinal(d, pivot, u.view())
	}
	// A port without any tie would fall under the thesis's rules, which know nothing of faults.
	if len(d.Ties) == before && u.activeAtStart() && len(u.linked) > 0 {
		d.tie(u, 0, 0, u.linked[0], 0, true)
	}
}

// tieFirstTurns ties the turns before the pivot, or all if there is none, to the providers that the user has now.
func (u *usage) tieFirstTurns(d *draft, pivot int) {
	last := pivot - 1
	if pivot == 0 {
		last = u.lastTurn()
	}
	for _, o := range u.relied {
		slotted := u.is(isMember, o) || o.provider.successor != nil && u.is(isMember, offerOf(o.provider.successor, o.ref().Port))
		loose := u.rolls() && (u.passive() || slotted) && (o.closes() || !u.is(isMember, o)) || !o.upAtStart()
		d.tie(u, 0, last, o, 0, loose)
		if loose && o.closes() && u.rota.anchor != nil {
			d.order(concerto.Order{After: u.rota.anchor.point(concerto.Up, u.rota.anchor.lastTurn()), Before: o.point(concerto.Leave, 0)}, orderOrigin{kind: anchor, usage: u})
		}
	}
	if last != concerto.Forever {
		return
	}
	// A user that stays is tied to the turn in which each provider comes to rest.
	for _, o := range u.view() {
		if o.lastTurn() > 0 || !u.is(isRelied, o) {
			d.tie(u, 0, last, o, o.lastTurn(), false)
		}
	}
}

// tieFinal ties each period from a turn on to the members' last turns, unless a repair chose earlier ones.
func (u *usage) tieFinal(d *draft, from int, members []*offer) {
	turns := u.user.way.trace(u.port).turns
	for first := from; first > 0 && first <= len(turns); {
		next := first + 1
		for next <= len(turns) && !turns[next-1].entry {
			next++
		}
		last := next - 1
		if last == len(turns) {
			last = u.lastTurn()
		}
		for _, o := range members {
			turn, chosen := u.turnOf[tieKey{o, first}]
			if !chosen || turn > o.lastTurn() || last == concerto.Forever {
				turn = o.lastTurn()
			}
			d.tie(u, first, last, o, turn, false)
			u.readsEarly = u.readsEarly || next > len(turns) && turn < o.lastTurn() && u.outdatedBy(o, turn)
			if turn == o.lastTurn() && (first == from || next > len(turns)) {
				u.awaitData(d, o, first)
			}
		}
		first = next
	}
}

// outdatedBy reports whether what the user reads in a provider's turn may change later on.
func (u *usage) outdatedBy(o *offer, turn int) bool {
	if u.user.removed() || u.passive() || !u.user.typ.Ports[u.port].Reads {
		return false
	}
	opening := 0
	if turn -= o.provider.shift(o.port); turn > 0 {
		opening = o.provider.way.trace(o.port).turns[turn-1].step
	}
	return slices.ContainsFunc(o.publishers, func(pub publisher) bool { return pub.step >= opening })
}

func (u *usage) awaitData(d *draft, o *offer, turn int) {
	for _, signal := range u.publications(o) {
		d.order(concerto.Order{After: signal, Before: concerto.Point{Kind: concerto.Enter, Instance: u.user.name, Name: u.name(), Count: turn}}, orderOrigin{kind: dataWait, usage: u})
	}
}

// publications lists the changes of a provider's data that its last turn's coming up does not imply.
func (u *usage) publications(o *offer) []concerto.Point {
	if u.noDataWait || !u.user.typ.Ports[u.port].Reads {
		return nil
	}
	s, opening := o.provider, -1
	if turns := s.way.trace(o.port).turns; len(turns) > 0 {
		opening = turns[len(turns)-1].step
	}
	var signals []concerto.Point
	for _, pub := range o.publishers {
		tr := &s.typ.Transitions[pub.transition]
		if pub.step > opening || pub.step == opening && !s.way.steps[opening].PrecedesLastPeriod(pub.transition, o.port) {
			signals = append(signals, concerto.Point{Kind: concerto.Done, Instance: s.name, Name: tr.Name, Count: pub.step + 1})
		}
	}
	return signals
}

// tieDrains gives each renewal of a rolling group its members: all but one batch.
func (u *usage) tieDrains(d *draft) {
	s := u.user
	first := 1 + slices.IndexFunc(s.way.trace(u.port).turns, func(t turn) bool { return s.way.steps[t.step].drains == 1+u.port })
	batches := u.rota.batches()
	final := first + len(batches)
	out, back := map[*offer]int{}, map[*offer]int{}
	for i, batch := range batches {
		for _, slot := range batch {
			out[slot.down], back[slot.member] = first+i, first+i+1
		}
	}
	for _, o := range u.relied {
		until, drained := out[o]
		if !drained {
			until = first
		}
		d.tie(u, 0, until-1, o, 0, !o.upAtStart())
	}
	for _, batch := range batches[1:] {
		for _, slot := range batch {
			// One that was drained by an earlier apply, but whose batch is not the first, serves until then.
			if slot.down != nil && !u.is(isRelied, slot.down) {
				d.tie(u, first, out[slot.down]-1, slot.down, 0, false)
			}
		}
	}
	view := u.view()
	for _, o := range view {
		from, slotted := back[o]
		if !slotted {
			from = first
		}
		if u.lateArrivals && u.before(o) == nil && o != u.rota.anchor {
			from = final
		}
		if from == final {
			continue
		}
		d.tie(u, from, final-1, o, o.lastTurn(), false)
		if o.lastTurn() > 0 {
			u.awaitData(d, o, from)
		}
	}
	u.tieFinal(d, final, view)
}
