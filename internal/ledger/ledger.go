// Package ledger keeps a record true while a program runs: it follows the
// engine's events and the results of actions, and says what each action sees. It is pure.
package ledger

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/store/record"
)

// Ledger writes into its plan's Start record, so a plan can be run only once.
type Ledger struct {
	Record  *record.Record
	Engine  *concerto.Engine
	Program *concerto.Program

	// Guarded, GroupPlans and CheckpointPlans are those of the plan.
	Guarded         []string
	GroupPlans      []planner.GroupPlan
	CheckpointPlans []planner.CheckpointPlan

	// keepsPast is set for a change that may be reverted.
	keepsPast bool

	accounts []*account
	byName   map[string]*account
	dirty    map[*account]bool
}

// account is one node of the engine.
type account struct {
	id       concerto.NodeID
	instance string
	entry    *record.Instance
	// start is nil for an instance that the program adds.
	start *concerto.State
	// change is nil for an instance that the program leaves alone.
	change *planner.Change
	// links holds the providers by use port, under their names in the program.
	links map[string]map[concerto.PortRef]bool

	// step is the behavior under way. It enters the record, as progress, with its first action.
	step     *planner.Step
	progress *record.Progress
	tokens   map[int]*record.Token
	// resumed is set if an earlier run began it.
	resumed bool
	// entering holds the use ports entered by an action that has not succeeded yet.
	entering map[int]bool
	// doubted holds the ports that it has been in since before its host was lost.
	doubted []int
	// ended is set when its last step has ended, and admitted when a health gate has let its turn begin.
	ended, admitted bool
	// succeeded counts its transitions that have.
	succeeded int
	// batch is its own in its group, from 1, or 0.
	batch int
	// tallies holds the times of its steps in this run.
	tallies map[*concerto.Transition]tally
}

// Open starts an engine on a plan.
func Open(plan *planner.Plan) (*Ledger, error) {
	engine, err := concerto.NewEngine(plan.World, plan.Program)
	if err != nil {
		return nil, err
	}
	engine.RunsChecks = true
	l := &Ledger{Record: plan.Start, Engine: engine, Program: plan.Program, Guarded: plan.Guarded, GroupPlans: plan.GroupPlans, CheckpointPlans: plan.CheckpointPlans, keepsPast: plan.KeepsPast,
		byName: make(map[string]*account, engine.Nodes()), dirty: map[*account]bool{}}
	changes := make(map[string]*planner.Change, len(plan.Changes))
	successors := map[string]*record.Instance{}
	for _, c := range plan.Changes {
		if changes[c.Name] = c; c.Added {
			successors[c.Instance] = c.Entry
		}
	}
	l.Record.MarkSensitive(successors)
	for id := range concerto.NodeID(engine.Nodes()) {
		name := engine.Name(id)
		a := &account{id: id, instance: concerto.BaseName(name), entry: plan.Start.Instances[name],
			change: changes[name]}
		l.accounts, l.byName[name] = append(l.accounts, a), a
		if int(id) < len(plan.World.Nodes) {
			a.start = plan.World.Nodes[id].State
		}
		if a.change == nil {
			continue
		}
		a.entry, a.links = a.change.Entry, map[string]map[concerto.PortRef]bool{}
		a.doubt(engine.Type(id))
		for port, use := range a.entry.Uses {
			a.links[port] = map[concerto.PortRef]bool{}
			for _, member := range use.Members {
				a.links[port][member] = true
			}
		}
		if len(a.change.Steps) == 0 && len(a.entry.Undo) == 0 {
			a.entry.Arrive(a.arrival())
		}
	}
	for _, planned := range l.CheckpointPlans {
		for _, node := range planned.Members {
			l.byName[node].batch = max(l.byName[node].batch, planned.Batch)
		}
	}
	for _, in := range l.Record.Instances {
		in.EndSideRuns(func(s record.SideRun) bool {
			return !slices.Contains(in.Undo, s.Undo) && !slices.Contains(l.Record.Groups[in.Group].Evictions, s.Evicts)
		})
	}
	return l, nil
}

// Advance lets the engine take every step that it can, records them, and returns the events.
func (l *Ledger) Advance() []concerto.Event {
	events := l.Engine.Advance()
	for _, event := range events {
		l.observe(l.accounts[event.Node], event)
	}
	return events
}

func (l *Ledger) observe(a *account, event concerto.Event) {
	l.dirty[a] = true
	t := l.Engine.Type(a.id)
	switch event.Kind {
	case concerto.Added:
		l.Record.Instances[a.instance] = a.entry
	case concerto.Deleted:
		delete(l.Record.Instances, a.instance)
		if a.change.Successor == "" {
			l.Record.Bequeath(a.entry)
		}
	case concerto.Connected, concerto.Disconnected:
		if event.Provider != (concerto.PortRef{}) {
			a.links[t.Ports[event.Port].Name][event.Provider] = event.Kind == concerto.Connected
		}
	case concerto.BehaviorBegan:
		a.begin(&a.change.Steps[event.Count-1], t)
	case concerto.BehaviorEnded:
		a.end(event)
	case concerto.EpochBegan:
		a.leave(func(port int) bool { return port == event.Port && !event.Renewal })
		if event.AtPlace {
			a.entry.See(t.Ports[event.Port].Name, l.bindings(event.View))
		} else if !event.Renewal {
			a.entering[event.Port] = true
		}
	case concerto.Started, concerto.PortUp, concerto.PortDown, concerto.Moved, concerto.Diverged, concerto.Checking, concerto.Reached:
	}
}

func (a *account) begin(step *planner.Step, t *concerto.Type) {
	a.entry.Joined = a.entry.Joined && !a.change.Removed || a.change.Joins
	a.step, a.tokens, a.entering = step, map[int]*record.Token{}, map[int]bool{}
	if a.progress, a.resumed = a.entry.Progress, a.entry.Progress != nil; !a.resumed {
		a.progress = &record.Progress{Behavior: step.Behavior, From: a.entry.Places, Goal: a.change.Goal,
			Triggers: a.change.Triggers,
			Trigger:  step.Trigger, Listed: step.Listed > 0}
	}
	for _, token := range a.progress.Tokens {
		i, _ := t.TransitionIndex(token.Transition)
		a.tokens[i] = &token
	}
	// writeTokens reuses this memory.
	a.progress.Tokens = slices.Clone(a.progress.Tokens)
}

// underway notes that the behavior has done something, so that it must be continued or abandoned.
func (a *account) underway() {
	a.entry.Progress = a.progress
	if a.step.Listed > 0 {
		a.entry.Behaviors = a.change.Behaviors[:a.step.Listed]
	}
}

// dropUnstarted puts an instance back at rest whose files have held back the first action of a behavior. Settling would
// otherwise run that action with the old ones.
func (a *account) dropUnstarted() {
	if len(a.tokens)+len(a.progress.Finished) > 0 || a.resumed {
		return
	}
	a.entry.Progress, a.entry.Places = nil, a.progress.From
	if a.step.Listed > 0 {
		a.entry.Behaviors = a.change.Behaviors[:a.step.Listed-1]
	}
}

func (a *account) end(event concerto.Event) {
	a.underway()
	a.entry.EndBehavior(event.State, a.change.Behaviors)
	a.step, a.progress = nil, nil
	a.leave(func(port int) bool { return !event.State.Active[port] })
	a.trust()
	a.ended = event.Count == len(a.change.Steps)
	if a.ended {
		a.entry.Owe(a.arrival())
		a.entry.Arrive(a.arrival())
	}
}

func (a *account) arrival() record.Arrival {
	c := a.change
	return record.Arrival{Removed: c.Removed, Behaviors: c.Behaviors, Operations: c.Operations, Drained: c.Drained, Verifies: c.Verifies, Soaks: c.Soaks}
}

// accountOf finds the instance that has a key of the record now.
func (l *Ledger) accountOf(key string) *account {
	if successor := l.byName[key+concerto.Successor]; successor != nil && successor.entry == l.Record.Instances[key] {
		return successor
	}
	return l.byName[key]
}

// Turn says how far the change of an instance, by its key in the record, has come.
func (l *Ledger) Turn(key string) (turn receipt.Turn) {
	a := l.accountOf(key)
	if a.step != nil && a.step == &a.change.Steps[len(a.change.Steps)-1] {
		turn.Arrival = new(a.arrival())
	}
	turn.Batch = a.batch
	return turn
}

// read is what a user takes up from a port now. If all its providers are lost, or a teardown finds none,
// it keeps what it had, since no script is to run with an empty provider.
func (l *Ledger) read(a *account, port int) []record.Binding {
	view, use := l.view(a, port), a.entry.Uses[l.Engine.Type(a.id).Ports[port].Name]
	lost := func(member concerto.PortRef) bool {
		provider := l.Record.Instances[member.Instance]
		return provider != nil && l.Record.IsLost(provider)
	}
	if len(view) == 0 && (a.change != nil && a.change.Removed || slices.ContainsFunc(use.Members, lost)) {
		return use.Read
	}
	return l.bindings(view)
}

// view lists the providers of a port. A teardown also has those that it is about to be disconnected from.
func (l *Ledger) view(a *account, port int) []concerto.Member {
	view := l.Engine.View(a.id, port)
	if len(view) == 0 && a.change != nil && a.change.Removed {
		return l.Engine.Providers(a.id, port)
	}
	return view
}

// bindings is what a user would read from some providers now, by instance name.
func (l *Ledger) bindings(view []concerto.Member) []record.Binding {
	read := make([]record.Binding, len(view))
	for i, member := range view {
		provider := l.accounts[member.Node]
		ref := concerto.PortRef{Instance: provider.instance, Port: l.Engine.Type(member.Node).Ports[member.Port].Name}
		read[i] = l.Record.Offer(ref, provider.entry)
	}
	slices.SortFunc(read, func(a, b record.Binding) int { return a.Compare(b.PortRef) })
	return slices.CompactFunc(read, func(a, b record.Binding) bool { return a.PortRef == b.PortRef })
}

// Flush brings the record up to date, and returns the instances that changed
// since the last call. Those that were deleted are nil.
func (l *Ledger) Flush() map[string]*record.Instance {
	changed := make(map[string]*record.Instance, len(l.dirty))
	for a := range l.dirty {
		a.writeLinks()
		if a.entry.Progress != nil && a.step != nil {
			a.writeTokens(l.Engine)
		}
		changed[a.instance] = l.Record.Instances[a.instance]
	}
	clear(l.dirty)
	return changed
}

func (a *account) writeLinks() {
	for port, links := range a.links {
		use := a.entry.Uses[port]
		use.Members = nil
		for member, connected := range links {
			if connected {
				use.Members = append(use.Members,
					concerto.PortRef{Instance: concerto.BaseName(member.Instance), Port: member.Port})
			}
		}
		slices.SortFunc(use.Members, concerto.PortRef.Compare)
		use.Members = slices.Compact(use.Members)
		a.entry.Uses[port] = use
	}
}

func (a *account) writeTokens(engine *concerto.Engine) {
	t := engine.Type(a.id)
	spots := engine.Spots(a.id)
	a.entry.Places, a.progress.Tokens = nil, slices.Grow(a.progress.Tokens[:0], len(spots))
	for _, spot := range spots {
		switch at := t.Token(spot); {
		case at.Phase == concerto.OnPlace:
			a.entry.Places = append(a.entry.Places, t.Places[at.Place])
		case a.tokens[at.Transition] != nil:
			a.progress.Tokens = append(a.progress.Tokens, *a.tokens[at.Transition])
		default:
			a.progress.Tokens = append(a.progress.Tokens,
				record.Token{Transition: t.Transitions[at.Transition].Name, State: record.Waiting})
		}
	}
}

// Close ends a program that has finished. Ports that need no action for it take up their providers now.
func (l *Ledger) Close() {
	for _, a := range l.accounts {
		t := l.Engine.Type(a.id)
		if a.change != nil && len(a.change.Steps) == 0 {
			a.entry.Arrive(a.arrival())
		}
		for _, name := range slices.Sorted(maps.Keys(a.entry.Uses)) {
			port, _ := t.PortIndex(concerto.Use, name)
			if t.Def.Uses[name].Passive && l.Engine.Active(a.id, port) {
				a.entry.See(name, l.read(a, port))
			}
		}
	}
	l.Flush()
}
