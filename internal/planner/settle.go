package planner

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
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
}

// Settle plans the least that restores service after a failure. Each instance that only stepped aside goes back to
// where it was, with the values in effect, if its providers are up. Each member that is up goes back into its group.
// The plan runs nothing destructive, retries nothing that failed and starts no change. It is nil if it would be empty.
func Settle(s Setback) (*Plan, diag.List) {
	left := map[string]bool{}
	for {
		a := s.reconcile(left)
		moving := slices.DeleteFunc(slices.Clone(a.instances), func(in *instance) bool { return in.fixed })
		if len(moving) == 0 {
			return nil, nil
		}
		solved, problems := solve(a)
		if problems == nil {
			return newPlan(a, solved), nil
		}
		// One that cannot return must not keep the others down.
		count := len(left)
		for _, problem := range problems {
			if len(problem.Path) > 1 {
				left[problem.Path[1]] = true
			}
		}
		if len(left) == count {
			return nil, problems
		}
	}
}

// settler builds the assembly for Settle. Its instances are those that move, and their providers, which are fixed.
type settler struct {
	*reconciler
	Setback
	finder *finder
	// candidates holds the instances that may move, and moves what those that do are to be connected to.
	candidates map[string]*instance
	moves      map[string]*move
	// taken holds, for each claim, the instances that hold it or may.
	taken map[claimKey][]string
}

// move is the connections with which an instance settles. renews holds the ports whose group it has to take up anew.
type move struct {
	connections map[string]concerto.Connection
	renews      map[string]bool
	bans        []requirement
}

func (s Setback) reconcile(left map[string]bool) *assembly {
	st := &settler{
		reconciler: newReconciler(request{prior: s.Now, target: s.Target}), Setback: s, finder: newFinder(),
		candidates: map[string]*instance{}, moves: map[string]*move{}, taken: map[claimKey][]string{},
	}
	names := slices.Sorted(maps.Keys(st.start.Instances))
	for _, name := range names {
		st.noteClaims(name)
		if in := st.candidate(name); in != nil && !left[name] {
			st.candidates[name] = in
		}
	}
	st.chooseMoves(names)
	st.build(names)
	return st.assembly
}

func (st *settler) noteClaims(name string) {
	e := st.start.Instances[name]
	if t := st.start.TypeOf(e); len(t.Def.Claims) > 0 && !st.start.IsLost(e) {
		in := &instance{entry: e, typ: t}
		names := slices.Concat(e.Unfreed, st.claimsInDoubt(in, t))
		if e.Progress.Has(record.Running) {
			// Nobody knows how far that action has come.
			for claim := range t.Def.Claims {
				names = append(names, st.claimName(in, claim, func(_ string, p record.Param) record.Value { return p.Wanted() }))
			}
		}
		for _, claim := range names {
			key := in.claimKey(claim, claim)
			st.taken[key] = append(st.taken[key], name)
		}
	}
}

// candidate describes an instance that has no fault, and no change of its own half made. Otherwise it returns nil.
func (st *settler) candidate(name string) *instance {
	e := st.start.Instances[name].Clone()
	want, wanted := st.Target.Instances[name]
	state := st.start.Serving(e)
	if !wanted || state == nil || e.FirstDeployment || st.Leaving[name] || st.Silent[e.Host] || e.Unreachable ||
		st.start.Machines[e.Host].State != concerto.HostUp || e.Progress.Has(record.Failed) || e.Progress.Has(record.Running) {
		return nil
	}
	t := st.start.TypeOf(e)
	if slices.ContainsFunc(e.Behaviors, func(behavior string) bool { return !t.HasBehavior(behavior) }) {
		return nil
	}
	in := &instance{name: name, node: name, entry: e, typ: t, start: state, goal: t.Goal(e.Behaviors), listed: len(e.Behaviors)}
	if p := e.Progress; p != nil {
		// An action that failed in an earlier apply was made ready to run again, and this one did not get to it.
		failedBefore := st.Before.Instances[name] != nil && st.Before.Instances[name].Progress.Has(record.Failed)
		if failedBefore || p.Trigger != "" || p.Listed || !slices.Equal(p.Goal, in.goal.Places()) {
			return nil
		}
		in.resume = &Step{Execution: state.Run(p.Behavior)}
	}
	if in.start != in.goal && st.halfChanged(name, e, &want) {
		return nil
	}
	in.want = &concerto.Instance{Behaviors: e.Behaviors}
	for param, p := range e.Params {
		// The next plan finds the wanted value again.
		if p.Next != nil && p.Next.Kind != concerto.Upload {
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
	applied, pending := !maps.Equal(before.Triggers, e.Triggers), false
	for behavior, value := range want.Triggers {
		pending = pending || triggerDigest(value) != e.Triggers[behavior]
	}
	for param, p := range e.Params {
		if p.Dirty {
			return true
		}
		needsAction := len(st.start.TypeOf(e).Def.Params[param].AppliedBy) > 0
		applied, pending = applied || needsAction && before.Params[param].Value != p.Value, pending || p.Pending()
	}
	return applied && pending
}

// chooseMoves decides who moves. Each instance that returns may let its users follow, so those are looked at again.
func (st *settler) chooseMoves(names []string) {
	users := map[string][]string{}
	for _, name := range names {
		if in := st.candidates[name]; in != nil {
			for port := range in.typ.Def.Uses {
				wanted, previous := st.providers(in, port)
				for _, ref := range slices.Concat(wanted, previous) {
					users[ref.Instance] = append(users[ref.Instance], name)
				}
			}
		}
	}
	queued := map[string]bool{}
	for todo := slices.Clone(names); len(todo) > 0; todo = todo[1:] {
		name := todo[0]
		in := st.candidates[name]
		if queued[name] = false; in == nil {
			continue
		}
		m := st.findMove(in)
		if m == nil {
			continue
		}
		news := st.moves[name] == nil && in.start != in.goal
		if st.moves[name] = m; !news {
			continue
		}
		for _, user := range users[name] {
			if !queued[user] {
				queued[user], todo = true, append(todo, user)
			}
		}
	}
}

// providers lists those that the target gives a port, and those that its user has read and that are still there.
func (st *settler) providers(in *instance, port string) (wanted, previous []concerto.PortRef) {
	for _, read := range in.entry.Uses[port].Read {
		if provider := st.start.Instances[read.Instance]; provider != nil && provider.Born == read.Born {
			previous = append(previous, read.PortRef)
		}
	}
	return slices.DeleteFunc(slices.Clone(st.Target.Instances[in.name].Connections[port].Members), func(ref concerto.PortRef) bool {
		provider := st.start.Instances[ref.Instance]
		return provider != nil && st.start.IsLost(provider)
	}), previous
}

// isUp reports whether a port serves, or will when its instance has returned.
func (st *settler) isUp(ref concerto.PortRef) bool {
	e := st.start.Instances[ref.Instance]
	if e == nil {
		return false
	}
	state := st.start.Serving(e)
	if st.moves[ref.Instance] != nil {
		state = st.candidates[ref.Instance].goal
	}
	port, known := st.start.TypeOf(e).PortIndex(concerto.Provide, ref.Port)
	return known && state != nil && state.Active[port]
}

// findMove returns nil if an instance has nothing to do, or no harmless way to do it.
func (st *settler) findMove(in *instance) *move {
	m := &move{connections: map[string]concerto.Connection{}, renews: map[string]bool{}}
	var demands []requirement
	for port, def := range in.typ.Ports {
		switch def.Kind {
		case concerto.Use:
			if st.connect(m, in, port); m.renews[def.Name] {
				demands = append(demands, requirement{kind: renew, port: port})
			}
		case concerto.Claim:
			key := in.claimKey(def.Name, in.claims[def.Name].Next)
			orphaned := slices.ContainsFunc(st.start.Orphans, func(o record.Orphan) bool { return o.Claim == key.name })
			if orphaned || slices.ContainsFunc(st.taken[key], func(holder string) bool { return holder != in.name }) {
				m.bans = append(m.bans, requirement{kind: neverRenew, port: port})
			}
		case concerto.Provide:
		}
		if def.Kind != concerto.Claim && in.start.Active[port] && in.goal.Active[port] && in.resume == nil ||
			def.Kind == concerto.Provide && in.start.Active[port] {
			m.bans = append(m.bans, requirement{kind: neverRelease, port: port})
		}
	}
	if in.start == in.goal && len(demands) == 0 {
		return nil
	}
	w := st.finder.find(newQuery(in, slices.Concat(demands, m.bans), false)).way
	if w == nil || w.destructive {
		return nil
	}
	for range w.reboots() {
		return nil
	}
	for name, p := range in.entry.Params {
		// The file of the value in effect is no longer at hand.
		if p.Next != nil && w.applies(name) {
			return nil
		}
	}
	for key := range in.claimsAt(in.goal, nextName) {
		st.taken[key] = append(st.taken[key], in.name)
	}
	return m
}

// connect chooses the providers of one use port.
func (st *settler) connect(m *move, in *instance, port int) {
	name := in.typ.Ports[port].Name
	use := in.entry.Uses[name]
	wanted, previous := st.providers(in, name)
	had := make(map[concerto.PortRef]bool, len(previous))
	for _, ref := range previous {
		had[ref] = true
	}
	up := func(refs []concerto.PortRef) []concerto.PortRef {
		return slices.DeleteFunc(slices.Clone(refs), func(ref concerto.PortRef) bool {
			// A member on a silent host is not put back into a group.
			e := st.start.Instances[ref.Instance]
			return !st.isUp(ref) || len(refs) > 1 && !had[ref] && (st.Silent[e.Host] || e.Unreachable)
		})
	}
	enough := func(all []concerto.PortRef) bool {
		count := len(up(all))
		return count > 0 && len(all)-count <= use.MaxUnavailable
	}
	connection := concerto.Connection{Members: previous, Group: use.Group, MaxUnavailable: use.MaxUnavailable}
	configured, connected := st.Target.Instances[in.name].Connections[name]
	switch {
	case in.start.Active[port] && (in.resume == nil || in.resume.To.Active[port]):
		serving := slices.Concat(up(wanted), up(previous))
		slices.SortFunc(serving, concerto.PortRef.Compare)
		serving = slices.Compact(serving)
		if use.Group && in.typ.Ports[port].Renewable && len(serving) > 0 && (use.Dirty || !slices.Equal(serving, previous)) {
			connection.Members, m.renews[name] = serving, true
		}
	case enough(wanted), connected && len(configured.Members) == 0:
		connection.Members = up(wanted)
	case enough(previous):
		connection.Members = up(previous)
	default:
		m.bans = append(m.bans, requirement{kind: neverEnter, port: port})
	}
	m.connections[name] = connection
}

// build lists the instances that move and their providers, and wires them.
func (st *settler) build(names []string) {
	provides := map[string]bool{}
	for name, m := range st.moves {
		for port, connection := range m.connections {
			for _, ref := range slices.Concat(connection.Members, st.start.Instances[name].Uses[port].Members) {
				provides[ref.Instance] = true
			}
		}
	}
	for _, name := range names {
		in, m := st.candidates[name], st.moves[name]
		if m != nil {
			in.want.Connections, in.own, st.start.Instances[name] = m.connections, m.bans, in.entry
		} else if e := st.start.Instances[name]; provides[name] {
			t := st.start.TypeOf(e)
			state := cmp.Or(st.start.Serving(e), t.StateOf())
			in = &instance{name: name, node: name, entry: e, typ: t, want: &concerto.Instance{}, start: state, goal: state, fixed: true}
		} else {
			continue
		}
		in.id, st.instances = len(st.instances), append(st.instances, in)
		st.current[name], st.former[name] = in, in
		st.makePorts(in)
	}
	for _, in := range st.instances {
		if in.fixed {
			continue
		}
		st.wire(in)
		st.explain(in, "the apply has failed", "the failure")
		for _, u := range in.uses {
			u.quiet = !st.moves[in.name].renews[u.name()]
		}
	}
	st.rank()
}
