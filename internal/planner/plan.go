package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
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
	// GroupPlans has an entry for each named group in which something happens, and for each list that has health gates.
	GroupPlans []GroupPlan
	// CheckpointPlans says what each of Program.Checkpoints is about.
	CheckpointPlans []CheckpointPlan
	// Guarded lists the instances on which guarantees count. Each health gate asks them too. The planner leaves it empty.
	Guarded []string
	// Lists tells how the members of plain lists take their turns.
	Lists []ListRoll
	// KeepsPast is set for a change that may be reverted. The entries of Start then say how to go back.
	KeepsPast bool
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
	// Verifies is set when its checks must pass at the end. Rebooted is set too if they follow a reboot of its machine.
	Verifies, Rebooted bool
	// Tidies is set when its thread ends with work on files that none of its actions does.
	Tidies bool
	// Joins is set when it counts as a member of its group from its first step on. Soaks is set when a soak follows.
	Joins, Soaks bool
	// UndoFrees is set when its undos must succeed, because a claim depends on them.
	UndoFrees bool
	// LockWaits lists its actions that begin an outage, and so wait until the locks which that needs are free.
	LockWaits []order.LockWait
	// Occasion says which measurements tell how long its steps take, and where their own are kept.
	Occasion record.Occasion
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
func newPlan(a *reconcile.Assembly, solved *solver) *Plan {
	plan := &Plan{
		Start: a.Start, World: solved.world.World, Program: &solved.program.Program, MachineKeys: a.MachineKeys,
		Uncertain: uncertainNames(a, solved.uncertain), Goals: a.Goals,
		GroupPlans: solved.ordering.GroupPlans, CheckpointPlans: solved.ordering.CheckpointPlans, Lists: listRolls(solved.ways),
	}
	lockWaits := order.LockWaits(a, solved.ways, solved.ordering)
	why := explainChanges(a, solved.ways, solved.program)
	for _, in := range a.Instances {
		w, idle := solved.ways.Of(in), !solved.program.threaded[in.ID] && in.InFlight == nil
		if !idle {
			c := newChange(in, w, why[in.ID])
			_, soaks := solved.ordering.Soaks[in]
			c.Verifies, c.UndoFrees = solved.ways.Verifies(in), solved.ordering.UndoFrees[in]
			c.Soaks, c.Joins = soaks && c.Verifies, in.Seat != nil && in.ServesAtEnd()
			c.ClosedFor, c.LockWaits = solved.ordering.ClosedFor[in], lockWaits[in]
			c.Rebooted = c.Verifies && (solved.ways.RebootOf(in) != "" || in.AfterReboot)
			if c.Verifies && len(c.Steps) == 0 && (in.OwesCheck() || !c.Rebooted) {
				// No step will end and note this, and an apply that stops before the check has to leave it to the next.
				in.Entry.Repairing, in.Entry.Soaking = true, in.Entry.Soaking || c.Soaks
			}
			plan.Changes = append(plan.Changes, c)
		}
		if !in.Added && !in.Removed() && a.Prior.Instances[in.Name] == nil && a.Prior.Instances[in.Want.MovedFrom] != nil {
			plan.Renamed = append(plan.Renamed, in.Name)
		}
		if in.Notes.Assumed {
			plan.Assumed = append(plan.Assumed, in.Name)
		}
		if !in.Fixed {
			finishRecord(a, in, w, idle)
		}
	}
	a.Start.Orphans = slices.Concat(a.Start.Orphans, solved.ordering.Orphans)
	plan.nameOccasions()
	finishGroups(a, solved)
	keepPast(plan, a, solved)
	plan.Warnings = gatherWarnings(a, solved)
	return plan
}

func newChange(in *reconcile.Instance, w *search.Way, why explanation) *Change {
	lost, goes := lossesOf(in, w), in.Removed() && (!in.Entry.Forget || in.Notes.LostMachine) && !in.Entry.StandsIn()
	c := &Change{
		Name: in.Node, Instance: in.Name, Entry: in.Entry,
		Added: in.Added, Removed: in.Removed(), Forgotten: in.Forgotten,
		TornDown: lost.some || goes, Forbidden: lost.forbidden || goes && in.Entry.Protect, Destructive: lost.actions,
		InFlight: in.InFlight, Steps: slices.Clone(w.Steps), Reasons: why.texts(),
		Operations: in.Notes.Operations, Drained: in.Drained, Claims: in.Claims, Tidies: in.Tidies(w),
	}
	if in.Successor != nil {
		c.Successor = in.Successor.Entry.Host
	}
	if why.follows {
		c.Follows = why.reasons[0].Cause
	}
	if !in.Removed() {
		c.Goal, c.Behaviors, c.Triggers = in.Goal.Places(), in.Want.Behaviors, reconcile.TriggersDigest(in.Want)
	}
	for i, step := range c.Steps {
		if step.Trigger == search.TriggerDue {
			c.Steps[i].Trigger = in.AskedFor(step.Behavior)
		}
	}
	return c
}

// finishRecord makes the changes to an instance's entry that need no action, but depend on its way. It,
// finishGroups and keepPast are the only writers of the start record after reconcile.
func finishRecord(a *reconcile.Assembly, in *reconcile.Instance, w *search.Way, idle bool) {
	in.Entry.Returning = in.Entry.Returning && !idle
	if idle && !in.Drained {
		// Nothing is left to do, so the whole list counts as run.
		in.Entry.Behaviors = in.Want.Behaviors
		in.Entry.Settle()
	}
	for _, name := range takenAsApplied(in, w) {
		param := in.Entry.Params[name]
		param.Dirty = false
		in.Entry.Params[name] = param
		a.OweFile(in, name)
	}
}

// takenAsApplied lists the new parameters that count as in effect, although the way does not apply them.
func takenAsApplied(in *reconcile.Instance, w *search.Way) []string {
	return slices.DeleteFunc(slices.Clone(in.Notes.NewParams), func(name string) bool {
		return slices.Contains(in.Notes.Waiting, name) || w.Applies(name)
	})
}

// uncertainNames lists, once each, the instances that reconcile found uncertain and those in the set also.
func uncertainNames(a *reconcile.Assembly, also map[*reconcile.Instance]bool) []string {
	var names []string
	for _, in := range a.Instances {
		if (in.Notes.Uncertain || also[in]) && (len(names) == 0 || names[len(names)-1] != in.Name) {
			names = append(names, in.Name)
		}
	}
	return names
}

// RunsScripts reports whether a change needs its host.
func (p *Plan) RunsScripts(c *Change) bool {
	t := p.Start.TypeOf(c.Entry)
	scripted := func(i int) bool { return t.Transitions[i].Run != "" }
	return !c.Forgotten && (len(c.InFlight) > 0 || c.Verifies || c.Tidies ||
		slices.ContainsFunc(c.Entry.Undo, func(name string) bool { return t.Def.Transitions[name].Run != "" }) ||
		slices.ContainsFunc(c.Steps, func(step Step) bool { return slices.ContainsFunc(step.Possible, scripted) }))
}

// Applied lists the parameters that the scripts of a change may be given anew.
func (p *Plan) Applied(c *Change) (names []string) {
	t := p.Start.TypeOf(c.Entry)
	for _, step := range c.Steps {
		for _, i := range step.Possible {
			if t.Transitions[i].Run != "" {
				names = append(names, t.Transitions[i].Applies...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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

// losses is what a change may destroy.
type losses struct {
	// actions names the transitions with a script that may run and are destructive, as an action or as an undo.
	actions []string
	// some is set for a destructive transition without a script too, and forbidden if `protect` forbids one.
	some, forbidden bool
}

// lossesOf follows every route to a destructive transition: the way with all arms of its
// switches, the actions in flight, the undos that are owed, and those between retries or for want of a confirmation.
func lossesOf(in *reconcile.Instance, w *search.Way) losses {
	var found losses
	e, transitions := in.Entry, in.Type.Def.Transitions
	note := func(name string, listed bool) {
		if tr := transitions[name]; tr.Destructive && !in.Forgotten {
			found.some, found.forbidden = true, found.forbidden || !e.MayLoseData(listed)
			if tr.Run != "" {
				found.actions = append(found.actions, name)
			}
		}
	}
	noteAttempts := func(name string, listed bool) {
		note(name, listed)
		// A protected instance is retried without such an undo.
		if tr := transitions[name]; tr.Run != "" && (tr.Retries > 0 && !e.Protect || tr.ConfirmWithin > 0) {
			note(tr.Undo, false)
		}
	}
	for _, step := range w.Steps {
		for _, i := range step.Possible {
			noteAttempts(in.Type.Transitions[i].Name, step.Listed > 0)
		}
	}
	// An action in flight may turn out not to have started, and then runs in this apply.
	for _, name := range in.InFlight {
		noteAttempts(name, in.Resume == nil || in.Resume.Listed > 0)
	}
	for _, name := range e.Undo {
		note(name, false)
	}
	slices.Sort(found.actions)
	found.actions = slices.Compact(found.actions)
	return found
}

// Destructive lists, as "instance.transition", every destructive action that may run.
func (p *Plan) Destructive() []string {
	names := []string{}
	for _, c := range p.Changes {
		for _, transition := range c.Destructive {
			names = append(names, record.InstanceName(c.Instance)+"."+transition)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Copy returns a plan that can be run without touching this one.
func (p *Plan) Copy() *Plan {
	c := *p
	c.Start, c.Changes = p.Start.Clone(), make([]*Change, len(p.Changes))
	for i, change := range p.Changes {
		copied := *change
		if copied.Entry = c.Start.Instances[change.Instance]; change.Entry != p.Start.Instances[change.Instance] {
			copied.Entry = change.Entry.Clone()
		}
		c.Changes[i] = &copied
	}
	return &c
}
