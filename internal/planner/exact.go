package planner

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// The exact search is the last resort. It tries every way of a few instances
// together, step by step under the two guards, and takes everything outside
// them to be helpful. So if it runs out of states, there is no program.

type verdict uint8

const (
	untangled verdict = iota
	hopeless
	undecided
)

const (
	exactInstances = 12
	exactStates    = 150_000
)

// player is one instance in the exact search.
type player struct {
	*subject
	search *search
	// providers gives, by use port, the one provider in the search before and
	// after the user first enters it, or nil where the search does not constrain it.
	providers [][2]*offer
}

// stance is where one player is.
type stance struct {
	route *route
	// running is the step under way, with a bit in taken for each of its port steps.
	running *concerto.Execution
	taken   uint64
	// entered has a bit for each use port that has been entered anew.
	entered uint64
	tokens  []int16
	deleted bool
}

// scene is where all players are, and how they got there.
type scene struct {
	stances []stance
	cost    int
	serial  int
	parent  *scene
	// entries lists the uses that began in the move from parent.
	entries []entry
}

type entry struct {
	usage              *usage
	member             *offer
	turn, providerTurn int
}

func (a *scene) Compare(b *scene) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.serial, b.serial))
}

type exactSearch struct {
	players []player
	seat    map[*subject]int
	steps   map[*concerto.Execution][]concerto.PortStep
	ids     map[*concerto.Execution]int
	states  map[*concerto.State]int
	// incomplete is set when something was too large to be tried.
	incomplete bool
}

// untangle searches the given subjects, with any that were searched with them before, and pins their ways.
func (p *planning) untangle(subjects []*subject) verdict {
	var all []*subject
	for _, s := range subjects {
		all = append(append(all, s), s.knot...)
	}
	slices.SortFunc(all, func(a, b *subject) int { return cmp.Compare(a.id, b.id) })
	all = slices.Compact(all)
	if len(all) > exactInstances || len(all) == len(all[0].knot) || p.effort > effortLimit {
		return undecided
	}
	x := &exactSearch{
		seat: map[*subject]int{}, steps: map[*concerto.Execution][]concerto.PortStep{},
		ids: map[*concerto.Execution]int{}, states: map[*concerto.State]int{},
	}
	for i, s := range all {
		x.seat[s] = i
	}
	for _, s := range all {
		x.players = append(x.players, x.newPlayer(s))
	}
	end, visited := x.run()
	p.effort += visited
	switch {
	case end != nil:
		x.pin(end, all)
		return untangled
	case x.incomplete:
		return undecided
	default:
		return hopeless
	}
}

func (x *exactSearch) newPlayer(s *subject) player {
	// What other instances' ways imposed is open to choice again; what is certain stays.
	duties := slices.DeleteFunc(s.findDuties(), func(d duty) bool {
		return d.imposed || d.optional || d.cause != nil || !d.isTask() && !d.isBan() || slices.Contains(s.wishes, d)
	})
	for _, ban := range s.bans {
		if ban.cause != nil && ban.cause.certain {
			duties = append(duties, ban)
		}
	}
	pl := player{subject: s, providers: make([][2]*offer, len(s.uses))}
	seated := func(offers []*offer) *offer {
		if len(offers) == 1 {
			if _, ok := x.seat[offers[0].provider]; ok {
				return offers[0]
			}
		}
		return nil
	}
	for i, u := range s.uses {
		rewired := !slices.Equal(u.relied, u.members) && u.activeAtStart()
		// A user may stay in the port while its provider changes, unless the old one has to go first.
		replaced := u.leaving && len(u.members) == 1 && u.interrupts(u.members[0])
		stays := rewired && (u.renewable() || u.passive()) && !replaced
		if i < 64 && len(u.members) <= 1 && len(u.relied) <= 1 && !stays {
			pl.providers[i] = [2]*offer{seated(u.relied), seated(u.members)}
		}
		if old := pl.providers[i][0]; old != nil && !old.upAtStart() {
			pl.providers[i][0] = nil
		}
		// A provider outside the search must still be let go of, though it may have had a way to stay up.
		if pl.providers[i][0] == nil && u.leaving {
			duties = append(duties, duty{kind: release, port: i})
			x.incomplete = x.incomplete || stays || len(u.members) > 1 || len(u.relied) > 1 || u.relied[0].upAtEnd()
		}
	}
	q := s.problem(duties)
	q.together = false
	if s.removed() {
		q.goal = s.typ.Start()
		if s.planned {
			q.goal = s.way.end
		}
		x.incomplete = x.incomplete || q.goal != s.typ.Start()
	}
	pl.search = newSearch(q)
	return pl
}

func (x *exactSearch) run() (end *scene, visited int) {
	first := &scene{stances: make([]stance, len(x.players))}
	for i, pl := range x.players {
		at := stance{route: pl.search.first(), tokens: make([]int16, len(pl.typ.Ports))}
		if at.route == nil {
			return nil, 0
		}
		for _, spot := range pl.start.Spots {
			for _, port := range pl.typ.PortsAt(spot) {
				at.tokens[port]++
			}
		}
		if pl.resume != nil {
			at.running = pl.resume.Execution
		}
		first.stances[i] = at
	}
	frontier := queue.Queue[*scene]{first}
	seen := map[string]bool{}
	serial := 0
	for len(frontier) > 0 {
		now := frontier.Pop()
		x.settle(now)
		key := x.key(now)
		if seen[key] {
			continue
		}
		if seen[key] = true; len(seen) > exactStates {
			x.incomplete = true
			break
		}
		if x.solved(now) {
			return now, len(seen)
		}
		for i := range x.players {
			x.moves(now, i, func(next *scene) {
				serial++
				next.serial = serial
				frontier.Push(next)
			})
		}
	}
	return nil, len(seen)
}

func (x *exactSearch) key(now *scene) string {
	var key []byte
	for _, at := range now.stances {
		if x.states[at.route.state] == 0 {
			x.states[at.route.state] = len(x.states) + 1
		}
		if x.ids[at.running] == 0 {
			x.ids[at.running] = len(x.ids) + 1
		}
		for _, n := range []int{x.states[at.route.state], x.ids[at.running], at.route.done} {
			key = binary.AppendVarint(key, int64(n))
		}
		key = append(binary.AppendUvarint(binary.AppendUvarint(key, at.taken), at.entered), at.route.open...)
		if at.deleted {
			key = append(key, 2)
		}
	}
	return string(key)
}

func (x *exactSearch) solved(now *scene) bool {
	for i, pl := range x.players {
		at := now.stances[i]
		if at.running != nil || !pl.search.arrived(at.route) || pl.removed() && !at.deleted {
			return false
		}
	}
	return true
}

func (x *exactSearch) portSteps(run *concerto.Execution) []concerto.PortStep {
	if _, known := x.steps[run]; !known {
		x.steps[run] = run.PortSteps()
	}
	return x.steps[run]
}

func (x *exactSearch) ready(at stance, i int) bool {
	return at.taken&(1<<i) == 0 && !slices.ContainsFunc(x.portSteps(at.running)[i].After, func(j int) bool { return at.taken&(1<<j) == 0 })
}

// settle takes at once the steps that can only help: those that no guard covers.
func (x *exactSearch) settle(now *scene) {
	for i, pl := range x.players {
		at := &now.stances[i]
		if at.running == nil {
			continue
		}
		steps := x.portSteps(at.running)
		for j, step := range steps[:min(len(steps), 64)] {
			guarded := slices.ContainsFunc(step.Changes, func(c concerto.PortChange) bool {
				kind := pl.typ.Ports[c.Port].Kind
				return kind == concerto.Use && c.Tokens > 0 || kind == concerto.Provide && c.Tokens < 0
			})
			if !guarded && x.ready(*at, j) {
				at.take(j, step)
			}
		}
		if bits.OnesCount64(at.taken) == len(steps) {
			at.running, at.taken = nil, 0
		}
	}
}

func (at *stance) take(i int, step concerto.PortStep) {
	at.taken |= 1 << i
	at.tokens = slices.Clone(at.tokens)
	for _, c := range step.Changes {
		at.tokens[c.Port] += int16(c.Tokens)
	}
}

func (x *exactSearch) present(now *scene, s *subject) bool {
	if before, ok := x.seat[s.predecessor]; ok && !now.stances[before].deleted {
		return false
	}
	return !now.stances[x.seat[s]].deleted
}

func (x *exactSearch) needed(now *scene, o *offer) bool {
	for _, u := range o.users {
		i, ok := x.seat[u.user]
		if ok && x.present(now, u.user) && now.stances[i].tokens[u.port] > 0 && x.players[i].providers[u.port][now.stances[i].entered>>u.port&1] == o {
			return true
		}
	}
	return false
}

func (x *exactSearch) moves(now *scene, i int, yield func(*scene)) {
	pl, at := x.players[i], now.stances[i]
	if !x.present(now, pl.subject) {
		return
	}
	move := func(to stance, cost int, entries []entry) {
		next := &scene{stances: slices.Clone(now.stances), cost: now.cost + cost, parent: now, entries: entries}
		next.stances[i] = to
		yield(next)
	}
	if at.running != nil {
		steps := x.portSteps(at.running)
		x.incomplete = x.incomplete || len(steps) > 64
		for j, step := range steps[:min(len(steps), 64)] {
			if !x.ready(at, j) {
				continue
			}
			if to, entries, ok := x.guard(now, i, step); ok {
				to.take(j, step)
				move(to, 0, entries)
			}
		}
		return
	}
	if pl.removed() && pl.search.arrived(at.route) && !slices.ContainsFunc(pl.offers, func(o *offer) bool { return o != nil && x.needed(now, o) }) {
		gone := at
		gone.deleted = true
		move(gone, 0, nil)
	}
	if pl.forgotten {
		return
	}
	for _, r := range pl.search.successors(at.route) {
		to := at
		to.route, to.running = r, r.steps[len(r.steps)-1].Execution
		move(to, 1+len(to.running.Fired)+1000*(r.cost.destructive-at.route.cost.destructive), nil)
	}
}

// guard applies the two guards to a step, and notes which provider's turn each entry meets.
func (x *exactSearch) guard(now *scene, i int, step concerto.PortStep) (to stance, entries []entry, ok bool) {
	pl, to := x.players[i], now.stances[i]
	for _, c := range step.Changes {
		switch pl.typ.Ports[c.Port].Kind {
		case concerto.Provide:
			if int(to.tokens[c.Port])+c.Tokens == 0 && x.needed(now, pl.offers[c.Port]) {
				return to, nil, false
			}
		case concerto.Use:
			providers := pl.providers[c.Port]
			if to.tokens[c.Port] > 0 {
				continue
			}
			if providers[0] != providers[1] {
				to.entered |= 1 << c.Port
			}
			o := providers[1]
			if o == nil {
				continue
			}
			theirs := now.stances[x.seat[o.provider]]
			if theirs.tokens[o.port] == 0 || !x.present(now, o.provider) || o.provider.forgotten {
				return to, nil, false
			}
			mine := turnsBefore(to, c.Port) + to.running.Periods[c.Period].Epoch
			entries = append(entries, entry{pl.uses[c.Port], o, mine, x.turnOf(theirs, o)})
		case concerto.Claim:
		}
	}
	return to, entries, true
}

// turnsBefore counts a port's turns in the steps that a player has finished.
func turnsBefore(at stance, port int) int {
	steps, count := at.route.steps, 0
	if at.running != nil {
		steps = steps[:len(steps)-1]
	}
	for _, step := range steps {
		if periods := step.PeriodsOf(port); len(periods) > 0 {
			count += periods[len(periods)-1].Epoch
		}
	}
	return count
}

func (x *exactSearch) turnOf(at stance, o *offer) int {
	within := 0
	if at.running != nil {
		for j, step := range x.portSteps(at.running) {
			for _, c := range step.Changes {
				if c.Port == o.port && at.taken&(1<<j) != 0 {
					within = max(within, at.running.Periods[c.Period].Epoch)
				}
			}
		}
	}
	return o.provider.shift(o.port) + turnsBefore(at, o.port) + within
}

func (x *exactSearch) pin(end *scene, all []*subject) {
	for i, pl := range x.players {
		pl.pinned, pl.knot, pl.together = newWay(pl.start, end.stances[i].route.steps), all, false
		pl.bans = slices.DeleteFunc(pl.bans, func(d duty) bool { return d.cause != nil && !d.cause.certain })
		for _, u := range pl.uses {
			u.turnOf = map[tieKey]int{}
		}
	}
	for at := end; at != nil; at = at.parent {
		for _, e := range at.entries {
			e.usage.turnOf[tieKey{e.member, e.turn}] = e.providerTurn
		}
	}
}
