package planner

import (
	"cmp"
	"encoding/binary"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// The exact search is the last resort. It tries every way of a few instances together, step by step under the two
// guards. It takes everything outside them to be helpful, so if it runs out of states there is no program.

const (
	// exactInstances and exactStates bound one exact search.
	exactInstances = 12
	exactStates    = 150_000
)

// verdict is what an exact search has shown.
type verdict uint8

const (
	solvable verdict = iota
	impossible
	undecided
)

// exactResult is the result of an exact search. It has ways and meetings only if the verdict is solvable.
type exactResult struct {
	verdict verdict
	// ways has one way for each instance, in the order in which they were given.
	ways []*way
	// meetings lists every entry into a use port, the latest first.
	meetings []meeting
	// takings lists every taking of a claim, the latest first.
	takings    []taking
	timetables map[*usePort]*timetable
	// visited counts the states that the search has seen.
	visited int
}

// participant is one instance in the exact search.
type participant struct {
	*instance
	search *search
	// providers gives, for each use port, its one provider before and after the user first enters it. An element is
	// nil where the search does not constrain the port.
	providers [][2]*providePort
	// offered lists, for each use port that gets a timetable instead, all its providers.
	offered [][]*providePort
}

type localState struct {
	route *route
	// running is the step under way, with a bit in taken for each of its port steps.
	running *concerto.Execution
	taken   uint64
	// entered has a bit for each use port that has been entered anew.
	entered uint64
	// tokens counts the tokens in each port.
	tokens []int16
	// views is indexed by use port.
	views   []view
	deleted bool
}

// jointState is where all participants are, and how they got there.
type jointState struct {
	locals []localState
	cost   int
	serial int
	parent *jointState
	// meetings lists the uses that began in the move from parent.
	meetings []meeting
	falls    []fall
	takings  []taking
}

func (a *jointState) Compare(b *jointState) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.serial, b.serial))
}

type exactSearch struct {
	participants []participant
	// index finds an instance among the participants.
	index map[*instance]int
	// steps remembers the port steps of each execution.
	steps map[*concerto.Execution][]concerto.PortStep
	// ids and states give executions and states the numbers that stand for them in a key.
	ids    map[*concerto.Execution]int
	states map[*concerto.State]int
	// incomplete is set when something was left untried, so that finding nothing proves nothing.
	incomplete bool
	// timetables is set when it decides on lists too.
	timetables bool
}

// searchExactly looks for ways with which the given instances can finish together. It changes none of its arguments.
func searchExactly(instances []*instance, w *ways, decided *wayDecisions, timetables bool) exactResult {
	x := &exactSearch{
		index: map[*instance]int{}, steps: map[*concerto.Execution][]concerto.PortStep{},
		ids: map[*concerto.Execution]int{}, states: map[*concerto.State]int{},
		// It keeps to the caps, and takes a renewal to last for its whole behavior. Neither is a must.
		timetables: timetables, incomplete: timetables,
	}
	for i, in := range instances {
		x.index[in] = i
	}
	for _, in := range instances {
		x.participants = append(x.participants, x.newParticipant(in, w, decided))
	}
	end, visited := x.run()
	switch {
	case end == nil && x.incomplete:
		return exactResult{verdict: undecided, visited: visited}
	case end == nil:
		return exactResult{verdict: impossible, visited: visited}
	}
	result := exactResult{verdict: solvable, visited: visited, timetables: x.timetablesOf(end)}
	for i, in := range instances {
		result.ways = append(result.ways, newWay(in.start, end.locals[i].route.steps))
	}
	for at := end; at != nil; at = at.parent {
		result.meetings = append(result.meetings, at.meetings...)
		result.takings = append(result.takings, at.takings...)
	}
	return result
}

func (x *exactSearch) newParticipant(in *instance, w *ways, decided *wayDecisions) participant {
	// After a failure, the plans in w may be missing or out of date.
	uses := make([]usePlan, len(in.uses))
	for i, u := range in.uses {
		uses[i] = w.planUse(u, decided)
	}
	// What other instances' ways imposed is open to choice again. Only what is certain stays.
	requirements := slices.DeleteFunc(w.requirementsOf(in, uses, decided), func(req requirement) bool {
		return req.imposed || req.optional || !req.isDemand() && !req.isBan() || decided.guessed(in, req)
	})
	part := participant{instance: in, providers: make([][2]*providePort, len(in.uses)), offered: make([][]*providePort, len(in.uses))}
	inSearch := func(ports []*providePort) *providePort {
		if len(ports) == 1 {
			if _, ok := x.index[ports[0].provider]; ok {
				return ports[0]
			}
		}
		return nil
	}
	for i, u := range uses {
		part.offered[i] = x.offeredTo(u.usePort)
		if part.offered[i] != nil {
			continue
		}
		rewired := !slices.Equal(u.relied, u.members) && u.activeAtStart()
		// A user may stay in the port while its provider changes, unless the old one has to go first.
		replaced := u.leaving && len(u.members) == 1 && w.interrupts(u.usePort, u.members[0])
		stays := rewired && (u.renewable() || u.passive()) && !replaced
		if i < 64 && len(u.members) <= 1 && len(u.relied) <= 1 && !stays {
			part.providers[i] = [2]*providePort{inSearch(u.relied), inSearch(u.members)}
		}
		if old := part.providers[i][0]; old != nil && !old.upAtStart() {
			part.providers[i][0] = nil
		}
		// A provider outside the search must still be let go of, though it may have had a way to stay up.
		if part.providers[i][0] == nil && u.leaving {
			requirements = append(requirements, requirement{kind: release, port: i})
			x.incomplete = x.incomplete || stays || len(u.members) > 1 || len(u.relied) > 1 || u.relied[0].upAtEnd()
		}
	}
	q := in.query(requirements, false)
	if in.removed() {
		q.goal = in.typ.Start()
		if w.choices[in.id].planned {
			q.goal = w.of(in).end
		}
		x.incomplete = x.incomplete || q.goal != in.typ.Start()
	}
	part.search = newSearch(q)
	return part
}

// run searches the joint states, cheapest first. It returns the first in which all participants have finished.
func (x *exactSearch) run() (end *jointState, visited int) {
	first := &jointState{locals: make([]localState, len(x.participants))}
	for i, part := range x.participants {
		at := localState{route: part.search.first(), tokens: make([]int16, len(part.typ.Ports)), views: part.firstViews()}
		if at.route == nil {
			return nil, 0
		}
		for _, spot := range part.start.Spots {
			for _, port := range part.typ.PortsAt(spot) {
				at.tokens[port]++
			}
		}
		if part.resume != nil {
			at.running = part.resume.Execution
		}
		first.locals[i] = at
	}
	frontier := queue.Queue[*jointState]{first}
	seen := map[string]bool{}
	serial := 0
	for len(frontier) > 0 {
		now := frontier.Pop()
		x.settle(now)
		key := x.key(now)
		if seen[key] {
			continue
		}
		seen[key] = true
		if len(seen) > exactStates || x.timetables && len(frontier) > exactStates {
			x.incomplete = true
			break
		}
		if x.solved(now) {
			return now, len(seen)
		}
		for i := range x.participants {
			x.moves(now, i, func(next *jointState) {
				serial++
				next.serial = serial
				frontier.Push(next)
			})
		}
	}
	return nil, len(seen)
}

func (x *exactSearch) key(now *jointState) string {
	var key []byte
	for _, at := range now.locals {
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
		for port, v := range at.views {
			key = append(key, v.period)
			if at.tokens[port] > 0 {
				key = append(key, v.has, v.gets, byte(v.grip))
			}
		}
		if at.deleted {
			key = append(key, 2)
		}
	}
	return string(key)
}

func (x *exactSearch) solved(now *jointState) bool {
	for i, part := range x.participants {
		at := now.locals[i]
		if at.running != nil || !part.search.arrived(at.route) || part.removed() && !at.deleted || !part.hasAll(at) {
			return false
		}
	}
	return true
}
