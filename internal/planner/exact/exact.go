// Package exact is the planner's last resort. It tries every way of a few instances together, step by step under the two
// guards. It takes everything outside them to be helpful, so if it runs out of states there is no program.
package exact

import (
	"cmp"
	"encoding/binary"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/queue"
)

const (
	// MaxInstances and maxStates bound one exact search.
	MaxInstances = 12
	maxStates    = 150_000
)

// Verdict is what an exact search has shown.
type Verdict uint8

const (
	Solvable Verdict = iota
	Impossible
	Undecided
)

// Result is the result of an exact search. It has ways and meetings only if the verdict is solvable.
type Result struct {
	Verdict Verdict
	// Ways has one way for each instance, in the order in which they were given.
	Ways []*search.Way
	// Meetings lists every entry into a use port, the latest first.
	Meetings []choose.Meeting
	// Takings lists every taking of a claim, the latest first.
	Takings    []choose.Taking
	Timetables map[*reconcile.UsePort]*choose.Timetable
	// Visited counts the states that the search has seen.
	Visited int
}

// participant is one instance in the exact search.
type participant struct {
	*reconcile.Instance
	search *search.Search
	// providers gives, for each use port, its one provider before and after the user first enters it. An element is
	// nil where the search does not constrain the port.
	providers [][2]*reconcile.ProvidePort
	// offered lists, for each use port that gets a timetable instead, all its providers.
	offered [][]*reconcile.ProvidePort
}

type localState struct {
	route *search.Route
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
	meetings []choose.Meeting
	falls    []choose.Fall
	takings  []choose.Taking
}

func (a *jointState) Compare(b *jointState) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.serial, b.serial))
}

type explorer struct {
	participants []participant
	// index finds an instance among the participants.
	index map[*reconcile.Instance]int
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

// Search looks for ways with which the given instances can finish together. It changes none of its arguments.
func Search(instances []*reconcile.Instance, w *choose.Ways, decided *choose.Decisions, timetables bool) Result {
	x := &explorer{
		index: map[*reconcile.Instance]int{}, steps: map[*concerto.Execution][]concerto.PortStep{},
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
		return Result{Verdict: Undecided, Visited: visited}
	case end == nil:
		return Result{Verdict: Impossible, Visited: visited}
	}
	result := Result{Verdict: Solvable, Visited: visited, Timetables: map[*reconcile.UsePort]*choose.Timetable{}}
	for i, part := range x.participants {
		result.Ways = append(result.Ways, search.NewWay(part.Start, end.locals[i].route.Steps))
		for port, u := range part.Uses {
			if part.offered[port] != nil {
				result.Timetables[u] = &choose.Timetable{}
			}
		}
	}
	for at := end; at != nil; at = at.parent {
		result.Meetings = append(result.Meetings, at.meetings...)
		result.Takings = append(result.Takings, at.takings...)
		for _, f := range at.falls {
			result.Timetables[f.Use].Falls = append(result.Timetables[f.Use].Falls, f)
		}
	}
	for _, m := range result.Meetings {
		if table := result.Timetables[m.Use]; table != nil {
			table.Meetings = append(table.Meetings, m)
		}
	}
	return result
}

func (x *explorer) newParticipant(in *reconcile.Instance, w *choose.Ways, decided *choose.Decisions) participant {
	// After a failure, the plans in w may be missing or out of date.
	uses := make([]choose.UsePlan, len(in.Uses))
	for i, u := range in.Uses {
		uses[i] = w.PlanUse(u, decided)
	}
	// What other instances' ways imposed is open to choice again. Only what is certain stays.
	requirements := slices.DeleteFunc(w.RequirementsOf(in, uses, decided), func(req search.Requirement) bool {
		return req.Imposed || req.Optional || !req.IsDemand() && !req.IsBan() || decided.Guessed(in, req)
	})
	part := participant{Instance: in, providers: make([][2]*reconcile.ProvidePort, len(in.Uses)), offered: make([][]*reconcile.ProvidePort, len(in.Uses))}
	inSearch := func(ports []*reconcile.ProvidePort) *reconcile.ProvidePort {
		if len(ports) == 1 {
			if _, ok := x.index[ports[0].Provider]; ok {
				return ports[0]
			}
		}
		return nil
	}
	for i, u := range uses {
		part.offered[i] = x.offeredTo(u.UsePort)
		if part.offered[i] != nil {
			continue
		}
		rewired := !slices.Equal(u.Relied, u.Members) && u.ActiveAtStart()
		// A user may stay in the port while its provider changes, unless the old one has to go first.
		replaced := u.Leaving && len(u.Members) == 1 && w.Interrupts(u.UsePort, u.Members[0])
		stays := rewired && (u.Renewable() || u.Passive()) && !replaced
		if i < 64 && len(u.Members) <= 1 && len(u.Relied) <= 1 && !stays {
			part.providers[i] = [2]*reconcile.ProvidePort{inSearch(u.Relied), inSearch(u.Members)}
		}
		if old := part.providers[i][0]; old != nil && !old.UpAtStart() {
			part.providers[i][0] = nil
		}
		// A provider outside the search must still be let go of, though it may have had a way to stay up.
		if part.providers[i][0] == nil && u.Leaving {
			requirements = append(requirements, search.Requirement{Kind: search.Release, Port: i})
			x.incomplete = x.incomplete || stays || len(u.Members) > 1 || len(u.Relied) > 1 || u.Relied[0].UpAtEnd()
		}
	}
	q := in.Query(requirements, false)
	if in.Removed() {
		q.Goal = in.Type.Start()
		if w.Choices[in.ID].Planned {
			q.Goal = w.Of(in).End
		}
		x.incomplete = x.incomplete || q.Goal != in.Type.Start()
	}
	part.search = search.NewSearch(q)
	return part
}

// run searches the joint states, cheapest first. It returns the first in which all participants have finished.
func (x *explorer) run() (end *jointState, visited int) {
	first := &jointState{locals: make([]localState, len(x.participants))}
	for i, part := range x.participants {
		at := localState{route: part.search.First(), tokens: make([]int16, len(part.Type.Ports)), views: part.firstViews()}
		if at.route == nil {
			return nil, 0
		}
		for _, spot := range part.Start.Spots {
			for _, port := range part.Type.PortsAt(spot) {
				at.tokens[port]++
			}
		}
		if part.Resume != nil {
			at.running = part.Resume.Execution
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
		if len(seen) > maxStates || x.timetables && len(frontier) > maxStates {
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

func (x *explorer) key(now *jointState) string {
	var key []byte
	for _, at := range now.locals {
		if x.states[at.route.State] == 0 {
			x.states[at.route.State] = len(x.states) + 1
		}
		if x.ids[at.running] == 0 {
			x.ids[at.running] = len(x.ids) + 1
		}
		for _, n := range []int{x.states[at.route.State], x.ids[at.running], at.route.Done} {
			key = binary.AppendVarint(key, int64(n))
		}
		key = append(binary.AppendUvarint(binary.AppendUvarint(key, at.taken), at.entered), at.route.Open...)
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

func (x *explorer) solved(now *jointState) bool {
	for i, part := range x.participants {
		at := now.locals[i]
		if at.running != nil || !part.search.Arrived(at.route) || part.Removed() && !at.deleted || !part.hasAll(at) {
			return false
		}
	}
	return true
}
