// Package reconcile compares a record with a target. It makes every change that needs no action, such as a rename or the
// fallback after a failed check, and returns an [Assembly]: each instance's start, goal, own requirements, ports and seat.
// A [Setback] builds a smaller one, of the instances that can return to service and their providers.
package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// Request is the input of reconcile.
type Request struct {
	Prior   *record.Record
	Target  *concerto.Target
	Options Options
	// AbandonAll gives up every unfinished behavior instead of going on with it.
	AbandonAll bool
}

// reconciler builds an assembly, and is dropped when that is finished.
type reconciler struct {
	*Assembly
	request Request
	// current finds an instance of the target. former finds one of the record, by its name after any renaming.
	current, former map[string]*Instance
	// standIns holds those that the target needs. published counts the bytes of the exports so far.
	standIns  map[string]concerto.Instance
	published int
	// machines says which hosts of the target are one machine.
	machines map[string]string
	// lostHosts lists the hosts of the target that are lost.
	lostHosts []string
	// retired remembers the results of keyInStart.
	retired  map[string]string
	kinships map[[2]*concerto.Type]kinship
	// resumesRequest says whether the last apply asked for the same. It is nil until that matters.
	resumesRequest *bool
	problems       diag.List
}

func newReconciler(req Request) *reconciler {
	return &reconciler{
		Assembly: &Assembly{
			Prior: req.Prior, Target: req.Target, Start: req.Prior.Clone(),
			MachineKeys: map[string]string{}, Goals: map[string][]string{}, renamedFrom: map[string]string{},
		},
		request: req, standIns: standInsOf(req.Target),
		current: make(map[string]*Instance, len(req.Target.Instances)),
		former:  make(map[string]*Instance, len(req.Prior.Instances)),
		retired: map[string]string{}, kinships: map[[2]*concerto.Type]kinship{},
	}
}

// Run makes every change that needs no action, and works out what the configuration asks of each instance.
// If there are problems, the assembly lists its instances but cannot be planned.
func Run(req Request) (*Assembly, diag.List) {
	r := newReconciler(req)
	r.Start.Name, r.Start.MaxParallel = r.Target.Name, r.Target.MaxParallel
	r.Start.Applies++
	r.reconcileMachines()
	r.rename()
	r.reviveOwed()
	names := slices.Collect(maps.Keys(r.Target.Instances))
	for name := range r.Start.Residents() {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r.reconcileInstance(name)
	}
	r.checkAssumptions()
	r.checkPaths()
	if r.problems == nil {
		r.reconcileExchange()
	}
	if r.problems != nil {
		return r.Assembly, r.problems
	}
	for _, in := range r.Instances {
		r.makePorts(in)
		r.nameClaims(in)
	}
	for _, in := range r.Instances {
		r.wire(in)
	}
	r.rank()
	r.reconcileGroups()
	r.findNeighbours()
	r.freeOrphans()
	r.warnOfOperations()
	return r.Assembly, checkGoal(r.Assembly, r.machines)
}

func (r *reconciler) refuse(summary, detail string, path ...string) {
	r.problems = append(r.problems, refusal(summary, detail, path...)...)
}

func (r *reconciler) warn(summary, detail string) {
	r.Warnings = append(r.Warnings, diag.Warn(summary, detail)...)
}

func (r *reconciler) explain(in *Instance, text, cause string) {
	in.Notes.Reasons = append(in.Notes.Reasons, Reason{Text: text, Cause: cause})
}

// rename moves the entries that `moved_from` names, and every reference to them.
func (r *reconciler) rename() {
	renamed := map[string]string{}
	for name, want := range r.Target.Instances {
		_, exists := r.Prior.Instances[name]
		if entry := r.Start.Instances[want.MovedFrom]; entry != nil && !exists && renamed[want.MovedFrom] == "" {
			renamed[want.MovedFrom] = name
		}
	}
	if len(renamed) == 0 {
		return
	}
	for old, name := range renamed {
		r.renamedFrom[name] = old
	}
	r.Start.Rename(renamed)
}

func (r *reconciler) newInstance(name string, entry *record.Instance, t *concerto.Type) *Instance {
	in := &Instance{ID: len(r.Instances), Name: name, Node: name, Entry: entry, Type: t}
	r.Instances = append(r.Instances, in)
	return in
}

// reconcileInstance decides whether the instance of a name is added, kept, removed or replaced.
func (r *reconciler) reconcileInstance(name string) {
	want, wanted := r.Target.Instances[name]
	if r.waitsForHost(name) {
		return
	}
	entry := r.Start.Instances[name]
	if entry == nil {
		r.add(name, &want, nil)
		return
	}
	old := r.newInstance(name, entry, r.Start.TypeOf(entry))
	if key := entry.Host; entry.Progress.Has(record.Running) {
		defer func() { r.MachineKeys[key] = entry.Host }()
	}
	r.former[name], old.Sick, old.silent = old, r.request.Options.Sick[name], r.request.Options.Silent[name]
	if entry.Kind == record.KindOwed {
		why := "its teardown has been owed since its host was lost"
		if r.Start.Machines[r.keyInStart(entry.Host)].State == concerto.HostLost {
			why = "its lost host is no longer listed, so its teardown is forgotten"
		}
		r.remove(old, why, record.InstanceName(name)+"'s removal")
		return
	}
	if !wanted {
		r.remove(old, "it is removed", name+"'s removal")
		return
	}
	t := r.Target.Types[want.Type]
	sameMachine, sure := r.sameMachine(entry.Host, want.Host)
	kinship := r.kinshipOf(old.Type, t)
	old.Notes.Uncertain = !sure || kinship == otherTypeAtWorst
	if sameMachine && kinship == sameType || r.newAssumption(entry, &want) {
		r.keep(old, &want)
		return
	}
	if !sameMachine && r.standApart(entry.Host, want.Host) &&
		r.Target.Hosts[entry.Host].SameMachine(r.Target.Hosts[want.Host], false) == concerto.Same {
		r.refuse("Two hosts may be one machine", fmt.Sprintf(
			"%s moves from host %s to host %s, which have one address behind different bastions. Give both an `id`: "+
				"the same one if they are one machine, so that nothing runs, or else different ones.",
			name, entry.Host, want.Host), "instances", name, "host")
	}
	if sameMachine && kinship == unclear {
		r.refuseUnclearType(name, old.Type, t)
	}
	entry.Protect, entry.Forget = want.Protect, entry.Forget || want.Forget
	old.Notes.LostMachine = !sameMachine
	if sameMachine {
		r.remove(old, "its type changes", name+"'s new type")
	} else {
		r.remove(old, "its machine changes", name+"'s new machine")
	}
	r.add(name, &want, old)
}

// add lists an instance that the record does not have, or the successor of one that is replaced.
func (r *reconciler) add(name string, want *concerto.Instance, predecessor *Instance) {
	t := r.Target.Types[want.Type]
	entry := r.Start.NewInstance(name, t)
	in := r.newInstance(name, entry, t)
	if predecessor == nil && r.adopts(in, want) {
		r.Start.Instances[name], r.former[name] = entry, in
		r.keep(in, want)
		return
	}
	in.Added, in.Start = true, t.Start()
	// A predecessor that is forgotten leaves its data on the machine.
	entry.FirstDeployment = predecessor == nil || !predecessor.Forgotten || predecessor.Notes.LostMachine
	if predecessor == nil {
		r.explain(in, "it is new", name+"'s deployment")
	} else {
		in.Node, in.Predecessor, predecessor.Successor = name+concerto.Successor, predecessor, in
		r.explain(in, "", predecessor.Notes.Reasons[0].Cause)
		if predecessor.Type.Name == t.Name {
			entry.Durations = predecessor.Entry.Durations
		}
		entry.Assumed = predecessor.Entry.Assumed
	}
	r.configure(in, want)
	r.takeValues(in, true)
	r.drain(in)
	in.findFirstFiles()
}

// configure takes over the settings that need no action.
func (r *reconciler) configure(in *Instance, want *concerto.Instance) {
	r.current[in.Name] = in
	in.Want, in.Goal = want, in.Type.Goal(want.Behaviors)
	e := in.Entry
	e.Type, e.Host = r.Start.KeepType(in.Type), want.Host
	e.Estimates, e.Protect, e.Forget = want.Estimates, want.Protect, want.Forget
}

// keep lists an instance that stays, and finds what its configuration asks of it.
func (r *reconciler) keep(in *Instance, want *concerto.Instance) {
	e, before := in.Entry, in.Type
	in.Type = r.Target.Types[want.Type]
	r.configure(in, want)
	r.shelveOutputs(in, before)
	delete(r.Start.Spent, in.Name)
	host := r.Target.Hosts[want.Host]
	in.Notes.Uncertain = in.Notes.Uncertain ||
		host.AddressUnknown && len(in.Type.Def.Provides) > 0 && e.Born < r.Start.Applies
	if want.Assume != nil && (r.newAssumption(e, want) || e.Born == r.Start.Applies) {
		r.assume(in)
		r.drain(in)
		return
	}
	if want.Assume == nil {
		e.Assumed = ""
	} else if want.Assume.Trigger.Unknown {
		in.Notes.Uncertain = true
	}
	r.recallOperations(in)
	r.foreseeDrain(in)
	dropStaleFindings(in, before)
	if !r.resolveFaults(in, before) {
		return
	}
	r.drain(in)
	r.dropUndeclared(in)
	r.takeValues(in, false)
	if !in.Drained {
		r.findListed(in)
		r.findFileRequirements(in)
		r.findOwnRequirements(in)
		in.findFirstFiles()
		if r.Prior.Machines[e.Host].State == concerto.HostDrained && in.Start != in.Goal {
			r.explain(in, "its host is no longer drained", "the return of "+e.Host)
		}
	} else {
		if in.Start != in.Goal {
			r.explain(in, "its host is drained", "the drain of "+e.Host)
		}
		r.applyOnDrainedHost(in)
	}
	r.restartReturning(in)
	if !slices.ContainsFunc(in.Goal.Places(), func(place string) bool { return in.Type.Def.Checks[place].Run != "" }) {
		e.Repairing, e.Finding = false, ""
	}
	if before != in.Type && r.Start.DefinitionDigest(before) != r.Start.DefinitionDigest(in.Type) {
		in.Notes.EditedFrom = before
	}
}

func (r *reconciler) remove(in *Instance, text, cause string) {
	e, before := in.Entry, in.Type
	r.explain(in, text, cause)
	e.Host = r.keyInStart(e.Host)
	in.Forgotten = e.Forget || r.request.Options.Gone[e.Host] || r.Start.IsLost(e)
	// A mended script serves the removal too, as long as the type still fits.
	if t := r.Target.Types[before.Name]; t != nil && fits(e, before, t) {
		in.Type, e.Type = t, r.Start.KeepType(t)
	}
	r.resolveFaults(in, before)
	if in.Forgotten {
		e.Undo = nil
	}
}

// fits reports whether an edited type can take the place of the recorded one for an instance's removal.
func fits(e *record.Instance, before, t *concerto.Type) bool {
	sameKind := func(a, b concerto.ParamDef) bool { return a.Kind == b.Kind }
	if _, err := e.State(t); err != nil || !maps.EqualFunc(before.Def.Params, t.Def.Params, sameKind) {
		return false
	}
	return slices.Equal(slices.Sorted(maps.Keys(before.Def.Uses)), slices.Sorted(maps.Keys(t.Def.Uses))) &&
		slices.Equal(slices.Sorted(maps.Keys(before.Def.Provides)), slices.Sorted(maps.Keys(t.Def.Provides)))
}

// dropUndeclared forgets what an edited type no longer has.
func (r *reconciler) dropUndeclared(in *Instance) {
	e, def := in.Entry, in.Type.Def
	maps.DeleteFunc(e.Params, func(name string, _ record.Param) bool { _, ok := def.Params[name]; return !ok })
	maps.DeleteFunc(e.Uses, func(name string, _ record.Use) bool { _, ok := def.Uses[name]; return !ok })
	maps.DeleteFunc(e.Triggers, func(name, _ string) bool { _, ok := in.Want.Triggers[name]; return !ok })
	e.DropMeasurements(def)
}

// findListed works out whether `behaviors` was appended to, in which case the instance runs the added ones.
func (r *reconciler) findListed(in *Instance) {
	begun, wanted := in.Entry.Behaviors, in.Want.Behaviors
	in.Listed = len(wanted)
	switch {
	case len(begun) < len(wanted) && slices.Equal(begun, wanted[:len(begun)]):
		in.Listed = len(begun)
		// A behavior that was abandoned already has a reason of its own.
		if next := wanted[len(begun):]; !in.halfway || len(next) > 1 || len(in.Notes.Reasons) == 0 {
			r.explain(in, "its behaviors go on with "+phrase.Some(next), in.Name+"'s behaviors")
		}
		// An earlier apply may have abandoned it, and then ended before taking it up again.
		in.halfway = in.halfway || in.Entry.FirstDeployment && in.Resume == nil && in.Start != in.Type.Goal(begun)
	case !slices.Equal(begun, wanted) && in.Start != in.Goal:
		r.explain(in, "its behaviors change", in.Name+"'s behaviors")
	}
}

// Options holds what only an apply can find out.
type Options struct {
	// Gone lists machines, by their key in Plan.Start, whose instances are forgotten if they are to be removed.
	Gone map[string]bool
	// Sick and Silent hold the members whose check has failed at a health gate, or whose host did not answer there.
	Sick, Silent map[string]bool
}
