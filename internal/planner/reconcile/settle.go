package reconcile

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// Setback describes an apply that has failed.
type Setback struct {
	// Before is the record that the apply began with, and Now the newest.
	Before, Now *record.Record
	Target      *concerto.Target
	// Leaving holds the instances that the apply was to tear down.
	Leaving map[string]bool
	// Silent holds the machines that cannot be used.
	Silent map[string]bool
	// Sick holds the members whose check has failed at a health gate.
	Sick map[string]bool
	// Barred holds the stand-ins whose move would fail or wait.
	Barred map[string]bool
	// RevertFollows is set for the settling that comes before a revert.
	RevertFollows bool
	// LacksSecret, if set, reports whether the provider block has no value under a key.
	LacksSecret func(key string) bool
	// LacksUpload names, by instance, a parameter whose upload a revert would need and cannot have.
	LacksUpload map[string]string
}

// ForSettling builds the assembly in which instances return to service, without those that are left. It is nil if none does.
func (s Setback) ForSettling(left map[string]bool) *Assembly {
	if !s.anyCouldSettle() {
		return nil
	}
	st := s.newSettler(left)
	if s.RevertFollows {
		st.leaveToRevert()
	}
	st.chooseMoves()
	if len(st.moves) == 0 {
		return nil
	}
	st.build()
	return st.Assembly
}

// anyCouldSettle spares most rehearsals a copy of the record. An instance at its goal moves only to take up other members of a list.
func (s Setback) anyCouldSettle() bool {
	for _, e := range s.Now.Instances {
		if e.Progress.Has(record.Failed) {
			continue
		}
		if !s.Now.AtGoal(e) {
			return true
		}
		for _, use := range e.Uses {
			if use.Group {
				return true
			}
		}
	}
	return false
}

// outOfReach holds the conditions in which an instance neither settles nor reverts.
const outOfReach = record.Lost | record.Draining | record.Drained | record.ActionRunning

// settler builds the assembly for Settle or Revert. Its instances are those that move, and their providers, which are fixed.
type settler struct {
	*reconciler
	Setback
	finder *search.Finder
	// names lists all instances of the record.
	names []string
	// candidates holds the instances that may move, and moves what those that do are to be connected to.
	candidates map[string]*Instance
	moves      map[string]*comeback
	// goesBack holds the candidates that a revert takes to their previous configuration.
	goesBack map[string]bool
	// taken holds, for each claim, the instances that hold it or may.
	taken map[ClaimKey][]string
	// inUse holds the provide ports that some user is in.
	inUse map[concerto.PortRef]bool
}

// comeback is the connections with which an instance settles. renews holds the ports whose group it has to take up anew.
type comeback struct {
	connections map[string]concerto.Connection
	renews      map[string]bool
	bans        []search.Requirement
	// stranded names a port that cannot have its previous providers.
	stranded string
}

// newSettler finds the instances that may move, apart from those that are to be left.
func (s Setback) newSettler(left map[string]bool) *settler {
	st := &settler{
		reconciler: newReconciler(Request{Prior: s.Now, Target: s.Target, AbandonAll: true}), Setback: s, finder: search.NewFinder(),
		candidates: map[string]*Instance{}, moves: map[string]*comeback{}, taken: map[ClaimKey][]string{},
		inUse: map[concerto.PortRef]bool{}, goesBack: map[string]bool{},
	}
	st.Restores = true
	st.names = slices.Sorted(maps.Keys(st.Start.Instances))
	for _, name := range st.names {
		st.noteClaims(name)
		st.noteUses(st.Start.Instances[name], false)
		if in := st.candidate(name); in != nil && !left[name] {
			st.candidates[name] = in
		}
	}
	return st
}

func (st *settler) noteClaims(name string) {
	e := st.Start.Instances[name]
	if t := st.Start.TypeOf(e); len(t.Def.Claims) > 0 && !st.Start.IsLost(e) {
		in := &Instance{Entry: e, Type: t}
		names := slices.Concat(e.Unfreed, st.claimsInDoubt(in, t))
		if e.Progress.Has(record.Running) {
			// Nobody knows how far that action has come.
			for claim := range t.Def.Claims {
				names = append(names, st.claimName(in, claim, func(_ string, p record.Param) record.Value {
					return p.Wanted()
				}))
			}
		}
		for _, claim := range names {
			key := in.ClaimKey(claim, claim)
			st.taken[key] = append(st.taken[key], name)
		}
	}
}

// noteUses notes the ports that an instance is in. If members take turns, a list that nobody drains can spare them.
func (st *settler) noteUses(e *record.Instance, inTurns bool) {
	t := st.Start.TypeOf(e)
	state := st.Start.Serving(e)
	for name, use := range e.Uses {
		port, _ := t.PortIndex(concerto.Use, name)
		// Where an instance with a fault is, nobody knows.
		if state != nil && e.Progress == nil && !state.Active[port] ||
			inTurns && use.Group && len(use.Read) > 1 && !t.Ports[port].Renewable {
			continue
		}
		for _, read := range use.Read {
			st.inUse[read.PortRef] = true
		}
		if e.Progress.Has(record.Running) {
			for _, member := range use.Members {
				st.inUse[member] = true
			}
		}
	}
}

// wanted finds an instance of the target, or a stand-in that it needs. For one that a revert has restored, it gives the connections.
func (st *settler) wanted(name string) (want concerto.Instance, found bool) {
	if want, found = st.standIns[name]; !found {
		want, found = st.Target.Instances[name]
	}
	if e := st.Start.Instances[name]; e != nil && e.Restored {
		return concerto.Instance{Connections: st.previousConnections(e, want.Connections)}, true
	}
	return want, found
}

// candidate describes an instance that has no fault, and no change of its own half made. Otherwise it returns nil.
func (st *settler) candidate(name string) *Instance {
	e := st.Start.Instances[name].Clone()
	want, wanted := st.wanted(name)
	state := st.Start.Serving(e)
	if !wanted || st.Barred[name] || state == nil || e.FirstDeployment || st.Leaving[name] && !e.Restored && e.Fate != record.Replaced || st.Silent[e.Host] ||
		st.Start.Conditions(e).Any(outOfReach|record.Unreachable|record.ActionFailed) {
		return nil
	}
	t := st.Start.TypeOf(e)
	in := &Instance{Name: name, Node: name, Entry: e, Type: t, Start: state, Goal: record.Goal(t, e.Behaviors), Listed: len(e.Behaviors)}
	if in.Goal == nil {
		return nil
	}
	if p := e.Progress; p != nil {
		// An action that failed in an earlier apply was made ready to run again, and this one did not get to it.
		failedBefore := st.Before.Instances[name] != nil && st.Before.Instances[name].Progress.Has(record.Failed)
		if failedBefore || p.Trigger != "" || p.Listed || !slices.Equal(p.Goal, in.Goal.Places()) {
			return nil
		}
		in.Resume = &search.Step{Execution: state.Run(p.Behavior)}
	}
	if in.Start != in.Goal && st.halfChanged(name, e, &want) {
		return nil
	}
	in.Want = &concerto.Instance{Behaviors: e.Behaviors}
	for param, p := range e.Params {
		// The next plan finds the wanted value again.
		if p.Next != nil && (p.Next.Kind != concerto.Upload || e.Restored) {
			p.Next = nil
			e.Params[param] = p
		}
	}
	st.nameClaims(in)
	return in
}

// halfChanged reports whether an instance has applied some of its own changes, and has others to come.
func (st *settler) halfChanged(name string, e *record.Instance, want *concerto.Instance) bool {
	before := cmp.Or(st.Before.Instances[name], st.Before.Instances[want.MovedFrom], e)
	applied, pending := false, false
	for behavior, value := range want.Triggers {
		applied = applied || before.Triggers[behavior] != e.Triggers[behavior]
		pending = pending || triggerDigest(value) != e.Triggers[behavior]
	}
	for param, p := range e.Params {
		if p.Dirty {
			return true
		}
		needsAction := len(st.Start.TypeOf(e).Def.Params[param].AppliedBy) > 0
		changed := before.Params[param].Value != p.Value
		if previous, differs := e.Previous[param]; e.Restored {
			changed = differs && previous.Value == p.Value
		}
		applied, pending = applied || needsAction && changed, pending || p.Pending()
	}
	return applied && pending
}

// build lists the instances that move, their providers and the other members of their groups, and wires them.
func (st *settler) build() {
	provides, groups := map[string]bool{}, map[string]bool{}
	for name, m := range st.moves {
		if group := st.Start.Instances[name].Group; group != "" {
			groups[group] = true
		}
		for port, connection := range m.connections {
			for _, ref := range slices.Concat(connection.Members, st.Start.Instances[name].Uses[port].Members) {
				provides[ref.Instance] = true
			}
		}
	}
	for _, name := range st.names {
		in, m := st.candidates[name], st.moves[name]
		if m != nil {
			in.Want.Connections, in.Own, st.Start.Instances[name] = m.connections, m.bans, in.Entry
		} else if e := st.Start.Instances[name]; provides[name] || groups[e.Group] {
			t := st.Start.TypeOf(e)
			state := cmp.Or(st.serving(e), t.StateOf())
			in = &Instance{Name: name, Node: name, Entry: e, Type: t, Want: &concerto.Instance{}, Start: state,
				Goal: state, Fixed: true}
		} else {
			continue
		}
		in.ID, st.Instances = len(st.Instances), append(st.Instances, in)
		st.current[name], st.former[name] = in, in
		st.makePorts(in)
	}
	for _, in := range st.Instances {
		if in.Fixed {
			continue
		}
		st.wire(in)
		st.explain(in, "the apply has failed", "the failure")
		for _, u := range in.Uses {
			u.Quiet = !st.moves[in.Name].renews[u.Name()]
		}
	}
	st.rank()
}
