package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// Plan is a verified way from a record to a target.
type Plan struct {
	// Start is the record after all that needs no action: new settings, renames, fallbacks.
	Start   *record.Record
	World   *concerto.World
	Program *concerto.Program
	// Changes has an entry for each instance with a thread or an action in flight, in name order. Stand-ins come last.
	Changes  []*Change
	Warnings diag.List
	// Uncertain lists the instances for which an unknown value was taken at its worst.
	Uncertain []string
	// Renamed lists the instances that take another's entry by `moved_from`.
	Renamed []string
	// Assumed lists the instances whose `assume` is taken.
	Assumed []string
	// Goals holds the places of the instances that do not end where their `behaviors` lead, because their host is not
	// up.
	Goals map[string][]string
	// Pools has an entry for each named group in which something happens, and for each list that has health gates.
	Pools []Pool
	// Duties says what each of Program.Checkpoints is about.
	Duties []Duty
	// Lists tells how the members of plain lists take their turns.
	Lists []ListRoll
	// MachineKeys maps a machine's key in the prior record to its key in Start, where an action is in flight.
	MachineKeys map[string]string
}

func (p *Plan) Idle(prior *record.Record) bool {
	return len(p.Changes) == 0 && !prior.Open && !prior.Creating && p.Start.SameContent(prior)
}

// TornDown lists the instances that are removed, lose their machine or may lose data.
func (p *Plan) TornDown() []string {
	names := []string{}
	for _, c := range p.Changes {
		if c.TornDown {
			names = append(names, record.InstanceName(c.Instance))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Behaviors lists what each instance runs. For a replaced instance, the removal comes first.
func (p *Plan) Behaviors() map[string][]string {
	behaviors := map[string][]string{}
	for _, c := range p.Changes {
		for _, step := range c.Steps {
			if name := record.InstanceName(c.Instance); !c.Entry.StandsIn() {
				behaviors[name] = append(behaviors[name], step.Behavior)
			}
		}
	}
	return behaviors
}

// Change is what the program does to one instance.
type Change struct {
	// Name is the name in the program. Instance is the name in the record and the configuration.
	Name, Instance string
	// Entry is the instance in Plan.Start or, if Added, what it starts as.
	Entry *record.Instance
	// Forgotten instances are Removed without running anything.
	Added, Removed, Forgotten bool
	// TornDown is set if it is removed, loses its machine or may lose data. Forbidden is set if `protect` rules that
	// out.
	TornDown, Forbidden bool
	// Destructive names the destructive transitions whose scripts may run.
	Destructive []string
	// Successor is the host on which a removed instance is added again, if it is.
	Successor string
	// InFlight lists the transitions whose actions were running, and are taken to succeed.
	InFlight []string
	Steps    []Step
	// Goal and Behaviors are what the configuration asks for. They are nil for a removal.
	Goal, Behaviors []string
	// Triggers is a digest of the instance's triggers.
	Triggers string
	// Operations lists those of `run` that its steps carry out.
	Operations []string
	// Drained is set when Goal is only where it steps aside to.
	Drained bool
	// Claims gives the names of its claims.
	Claims map[string]concerto.ClaimNames
	// Verifies is set when its checks must pass at the end.
	Verifies bool
	// Joins is set when it counts as a member of its group from its first step on. Soaks is set when a soak follows.
	Joins, Soaks bool
	// UndoFrees is set when its undos must succeed, because a claim depends on them.
	UndoFrees bool
	// ClosedFor names the instance whose change closes an export.
	ClosedFor string
	Reasons   []string
	// Follows is the change elsewhere that all its reasons go back to, if it has none of its own.
	Follows string
}

// Runs reports whether one of its steps is a behavior.
func (c *Change) Runs(behavior string) bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Behavior == behavior })
}

// newPlan describes a proven program. It hands the start record over to the Plan, so the assembly is used up.
func newPlan(a *assembly, solved *solver) *Plan {
	plan := &Plan{
		Start: a.start, World: solved.world.World, Program: &solved.program.Program, MachineKeys: a.machineKeys,
		Uncertain: uncertainNames(a, solved.uncertain), Goals: a.goals,
		Pools: solved.ordering.pools, Duties: solved.ordering.duties, Lists: listRolls(solved.ways),
	}
	why := explainChanges(a, solved.ways, solved.program)
	for _, in := range a.instances {
		w, idle := solved.ways.of(in), !solved.program.threaded[in.id] && in.inFlight == nil
		if !idle {
			c := newChange(in, w, why[in.id])
			_, soaks := solved.ordering.soaks[in]
			c.Verifies, c.UndoFrees = solved.ways.verifies(in), solved.ordering.undoFrees[in]
			c.Soaks, c.Joins = soaks && c.Verifies, in.seat != nil && in.servesAtEnd()
			c.ClosedFor = solved.ordering.closedFor[in]
			plan.Changes = append(plan.Changes, c)
		}
		if !in.fixed {
			finishRecord(in, w, idle)
		}
	}
	a.start.Orphans = slices.Concat(a.start.Orphans, solved.ordering.orphans)
	finishGroups(a, solved)
	plan.Warnings = gatherWarnings(a, solved)
	plan.Renamed, plan.Assumed = restated(a)
	return plan
}

func newChange(in *instance, w *way, why explanation) *Change {
	lost, goes := lossesOf(in, w), in.removed() && (!in.entry.Forget || in.notes.lostMachine) && !in.entry.StandsIn()
	c := &Change{
		Name: in.node, Instance: in.name, Entry: in.entry,
		Added: in.added, Removed: in.removed(), Forgotten: in.forgotten,
		TornDown: lost.some || goes, Forbidden: lost.forbidden || goes && in.entry.Protect, Destructive: lost.actions,
		InFlight: in.inFlight, Steps: slices.Clone(w.steps), Reasons: why.texts(),
		Operations: in.notes.operations, Drained: in.drained, Claims: in.claims,
	}
	if in.successor != nil {
		c.Successor = in.successor.entry.Host
	}
	if why.follows {
		c.Follows = why.reasons[0].cause
	}
	if !in.removed() {
		c.Goal, c.Behaviors, c.Triggers = in.goal.Places(), in.want.Behaviors, triggersDigest(in.want)
	}
	for i, step := range c.Steps {
		if step.Trigger == triggerDue {
			c.Steps[i].Trigger = in.askedFor(step.Behavior)
		}
	}
	return c
}

// finishRecord makes the changes to an instance's entry that need no action, but depend on its way. It and
// finishGroups are the only writers of the start record after reconcile.
func finishRecord(in *instance, w *way, idle bool) {
	in.entry.Returning = in.entry.Returning && !idle
	if idle && !in.drained {
		// Nothing is left to do, so the whole list counts as run.
		in.entry.Behaviors = in.want.Behaviors
		in.entry.Settle()
	}
	for _, name := range takenAsApplied(in, w) {
		param := in.entry.Params[name]
		param.Dirty = false
		in.entry.Params[name] = param
	}
}

// takenAsApplied lists the new parameters that count as in effect, although the way does not apply them.
func takenAsApplied(in *instance, w *way) []string {
	return slices.DeleteFunc(slices.Clone(in.notes.newParams), func(name string) bool {
		return slices.Contains(in.notes.waiting, name) || w.applies(name)
	})
}

// restated lists the instances whose entries are renamed or assumed, which no action shows.
func restated(a *assembly) (renamed, assumed []string) {
	for _, in := range a.instances {
		kept := !in.added && !in.removed()
		if kept && a.prior.Instances[in.name] == nil && a.prior.Instances[in.want.MovedFrom] != nil {
			renamed = append(renamed, in.name)
		}
		if in.notes.assumed {
			assumed = append(assumed, in.name)
		}
	}
	return renamed, assumed
}

// uncertainNames lists, once each, the instances that reconcile found uncertain and those in the set also.
func uncertainNames(a *assembly, also map[*instance]bool) []string {
	var names []string
	for _, in := range a.instances {
		if (in.notes.uncertain || also[in]) && (len(names) == 0 || names[len(names)-1] != in.name) {
			names = append(names, in.name)
		}
	}
	return names
}

// RunsScripts reports whether a change needs its host.
func (p *Plan) RunsScripts(c *Change) bool {
	t := p.Start.TypeOf(c.Entry)
	scripted := func(i int) bool { return t.Transitions[i].Run != "" }
	return !c.Forgotten && (len(c.InFlight) > 0 || c.Verifies ||
		slices.ContainsFunc(c.Entry.Undo, func(name string) bool { return t.Def.Transitions[name].Run != "" }) ||
		slices.ContainsFunc(c.Steps, func(step Step) bool { return slices.ContainsFunc(step.Possible, scripted) }))
}

// BusyMachines lists, by machine, the changes that run scripts there.
func (p *Plan) BusyMachines() map[string][]*Change {
	busy := map[string][]*Change{}
	for _, c := range p.Changes {
		if p.RunsScripts(c) {
			busy[c.Entry.Host] = append(busy[c.Entry.Host], c)
		}
	}
	return busy
}
