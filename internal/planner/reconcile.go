package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// request is the input of reconcile.
type request struct {
	prior   *record.Record
	target  *concerto.Target
	options Options
	// abandonAll gives up every unfinished behavior instead of going on with it.
	abandonAll bool
}

// reconciler builds an assembly, and is dropped when that is finished.
type reconciler struct {
	*assembly
	request request
	// current finds an instance of the target. former finds one of the record, by its name after any renaming.
	current, former map[string]*instance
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

func newReconciler(req request) *reconciler {
	return &reconciler{
		assembly: &assembly{
			prior: req.prior, target: req.target, start: req.prior.Clone(),
			machineKeys: map[string]string{}, goals: map[string][]string{}, renamedFrom: map[string]string{},
		},
		request: req, standIns: standInsOf(req.target),
		current: make(map[string]*instance, len(req.target.Instances)),
		former:  make(map[string]*instance, len(req.prior.Instances)),
		retired: map[string]string{}, kinships: map[[2]*concerto.Type]kinship{},
	}
}

// reconcile makes every change that needs no action, and works out what the configuration asks of each instance.
// If there are problems, the assembly lists its instances but cannot be planned.
func reconcile(req request) (*assembly, diag.List) {
	r := newReconciler(req)
	r.start.Name, r.start.MaxParallel = r.target.Name, r.target.MaxParallel
	r.start.Applies++
	r.reconcileMachines()
	r.rename()
	r.reviveOwed()
	names := slices.Collect(maps.Keys(r.target.Instances))
	for name := range r.start.Residents() {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r.reconcileInstance(name)
	}
	r.checkAssumptions()
	if r.problems == nil {
		r.reconcileExchange()
	}
	if r.problems != nil {
		return r.assembly, r.problems
	}
	for _, in := range r.instances {
		r.makePorts(in)
		r.nameClaims(in)
	}
	for _, in := range r.instances {
		r.wire(in)
	}
	r.rank()
	r.reconcileGroups()
	r.findNeighbours()
	r.freeOrphans()
	r.warnOfOperations()
	return r.assembly, checkGoal(r.assembly)
}

func (r *reconciler) refuse(summary, detail string, path ...string) {
	r.problems = append(r.problems, refusal(summary, detail, path...)...)
}

func (r *reconciler) warn(summary, detail string) {
	r.warnings = append(r.warnings, diag.Warn(summary, detail)...)
}

func (r *reconciler) explain(in *instance, text, cause string) {
	in.notes.reasons = append(in.notes.reasons, reason{text: text, cause: cause})
}

// rename moves the entries that `moved_from` names, and every reference to them.
func (r *reconciler) rename() {
	renamed := map[string]string{}
	for name, want := range r.target.Instances {
		_, exists := r.prior.Instances[name]
		if entry := r.start.Instances[want.MovedFrom]; entry != nil && !exists && renamed[want.MovedFrom] == "" {
			renamed[want.MovedFrom] = name
		}
	}
	if len(renamed) == 0 {
		return
	}
	for old, name := range renamed {
		r.start.Refile(old, name)
		r.renamedFrom[name] = old
	}
	follow := func(ref *concerto.PortRef) {
		if name, moved := renamed[ref.Instance]; moved {
			ref.Instance = name
		}
	}
	for _, entry := range r.start.Instances {
		for port, use := range entry.Uses {
			use.Members, use.Read = slices.Clone(use.Members), slices.Clone(use.Read)
			for i := range use.Members {
				follow(&use.Members[i])
			}
			for i := range use.Read {
				follow(&use.Read[i].PortRef)
			}
			entry.Uses[port] = use
		}
	}
}

func (r *reconciler) newInstance(name string, entry *record.Instance, t *concerto.Type) *instance {
	in := &instance{id: len(r.instances), name: name, node: name, entry: entry, typ: t}
	r.instances = append(r.instances, in)
	return in
}

// reconcileInstance decides whether the instance of a name is added, kept, removed or replaced.
func (r *reconciler) reconcileInstance(name string) {
	want, wanted := r.target.Instances[name]
	if r.waitsForHost(name) {
		return
	}
	entry := r.start.Instances[name]
	if entry == nil {
		r.add(name, &want, nil)
		return
	}
	old := r.newInstance(name, entry, r.start.TypeOf(entry))
	if key := entry.Host; entry.Progress.Has(record.Running) {
		defer func() { r.machineKeys[key] = entry.Host }()
	}
	r.former[name], old.sick, old.silent = old, r.request.options.Sick[name], r.request.options.Silent[name]
	if entry.Kind == record.KindOwed {
		why := "its teardown has been owed since its host was lost"
		if r.start.Machines[r.keyInStart(entry.Host)].State == concerto.HostLost {
			why = "its lost host is no longer listed, so its teardown is forgotten"
		}
		r.remove(old, why, record.InstanceName(name)+"'s removal")
		return
	}
	if !wanted {
		r.remove(old, "it is removed", name+"'s removal")
		return
	}
	t := r.target.Types[want.Type]
	sameMachine, sure := r.sameMachine(entry.Host, want.Host)
	kinship := r.kinshipOf(old.typ, t)
	old.notes.uncertain = !sure || kinship == otherTypeAtWorst
	if sameMachine && kinship == sameType || r.newAssumption(entry, &want) {
		r.keep(old, &want)
		return
	}
	if !sameMachine && r.standApart(entry.Host, want.Host) &&
		r.target.Hosts[entry.Host].SameMachine(r.target.Hosts[want.Host], false) == concerto.Same {
		r.refuse("Two hosts may be one machine", fmt.Sprintf(
			"%s moves from host %s to host %s, which have one address behind different bastions. Give both an `id`: "+
				"the same one if they are one machine, so that nothing runs, or else different ones.",
			name, entry.Host, want.Host), "instances", name, "host")
	}
	if sameMachine && kinship == unclear {
		r.refuseUnclearType(name, old.typ, t)
	}
	entry.Protect, entry.Forget = want.Protect, entry.Forget || want.Forget
	old.notes.lostMachine = !sameMachine
	if sameMachine {
		r.remove(old, "its type changes", name+"'s new type")
	} else {
		r.remove(old, "its machine changes", name+"'s new machine")
	}
	r.add(name, &want, old)
}

// add lists an instance that the record does not have, or the successor of one that is replaced.
func (r *reconciler) add(name string, want *concerto.Instance, predecessor *instance) {
	t := r.target.Types[want.Type]
	entry := r.start.NewInstance(name, t)
	in := r.newInstance(name, entry, t)
	if predecessor == nil && r.adopts(in, want) {
		r.start.Instances[name], r.former[name] = entry, in
		r.keep(in, want)
		return
	}
	in.added, in.start = true, t.Start()
	// A predecessor that is forgotten leaves its data on the machine.
	entry.FirstDeployment = predecessor == nil || !predecessor.forgotten || predecessor.notes.lostMachine
	if predecessor == nil {
		r.explain(in, "it is new", name+"'s deployment")
	} else {
		in.node, in.predecessor, predecessor.successor = name+concerto.Successor, predecessor, in
		r.explain(in, "", predecessor.notes.reasons[0].cause)
		if predecessor.typ.Name == t.Name {
			entry.Durations = predecessor.entry.Durations
		}
		entry.Assumed = predecessor.entry.Assumed
	}
	r.configure(in, want)
	r.takeValues(in, true)
	r.drain(in)
}

// configure takes over the settings that need no action.
func (r *reconciler) configure(in *instance, want *concerto.Instance) {
	r.current[in.name] = in
	in.want, in.goal = want, in.typ.Goal(want.Behaviors)
	e := in.entry
	e.Type, e.Host = r.start.KeepType(in.typ), want.Host
	e.Estimates, e.Protect, e.Forget = want.Estimates, want.Protect, want.Forget
}

// keep lists an instance that stays, and finds what its configuration asks of it.
func (r *reconciler) keep(in *instance, want *concerto.Instance) {
	e, before := in.entry, in.typ
	in.typ = r.target.Types[want.Type]
	r.configure(in, want)
	r.shelveOutputs(in, before)
	delete(r.start.Spent, in.name)
	host := r.target.Hosts[want.Host]
	in.notes.uncertain = in.notes.uncertain ||
		host.AddressUnknown && len(in.typ.Def.Provides) > 0 && e.Born < r.start.Applies
	if want.Assume != nil && (r.newAssumption(e, want) || e.Born == r.start.Applies) {
		r.assume(in)
		r.drain(in)
		return
	}
	if want.Assume == nil {
		e.Assumed = ""
	} else if want.Assume.Trigger.Unknown {
		in.notes.uncertain = true
	}
	r.recallOperations(in)
	r.foreseeDrain(in)
	if !r.resolveFaults(in, before) {
		return
	}
	r.drain(in)
	r.dropUndeclared(in)
	r.takeValues(in, false)
	if !in.drained {
		r.findListed(in)
		r.findOwnRequirements(in)
		if r.prior.Machines[e.Host].State == concerto.HostDrained && in.start != in.goal {
			r.explain(in, "its host is no longer drained", "the return of "+e.Host)
		}
	} else if in.start != in.goal {
		r.explain(in, "its host is drained", "the drain of "+e.Host)
	}
	r.restartReturning(in)
	if !slices.ContainsFunc(in.goal.Places(), func(place string) bool { return in.typ.Def.Checks[place].Run != "" }) {
		e.Repairing = false
	}
	e.Unreachable = e.Unreachable && len(in.typ.Def.Checks) > 0
	if before != in.typ && r.start.DefinitionDigest(before) != r.start.DefinitionDigest(in.typ) {
		in.notes.editedFrom = before
	}
}

func (r *reconciler) remove(in *instance, text, cause string) {
	e, before := in.entry, in.typ
	r.explain(in, text, cause)
	e.Host = r.keyInStart(e.Host)
	in.forgotten = e.Forget || r.request.options.Gone[e.Host] || r.start.IsLost(e)
	// A mended script serves the removal too, as long as the type still fits.
	if t := r.target.Types[before.Name]; t != nil && fits(e, before, t) {
		in.typ, e.Type = t, r.start.KeepType(t)
	}
	r.resolveFaults(in, before)
	if in.forgotten {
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
func (r *reconciler) dropUndeclared(in *instance) {
	e, def := in.entry, in.typ.Def
	maps.DeleteFunc(e.Params, func(name string, _ record.Param) bool { _, ok := def.Params[name]; return !ok })
	maps.DeleteFunc(e.Uses, func(name string, _ record.Use) bool { _, ok := def.Uses[name]; return !ok })
	maps.DeleteFunc(e.Triggers, func(name, _ string) bool { _, ok := in.want.Triggers[name]; return !ok })
	for name := range e.Durations {
		if def.Transitions[name].Run == "" {
			delete(e.Durations, name)
		}
	}
}

// findListed works out whether `behaviors` was appended to, in which case the instance runs the added ones.
func (r *reconciler) findListed(in *instance) {
	begun, wanted := in.entry.Behaviors, in.want.Behaviors
	in.listed = len(wanted)
	switch {
	case len(begun) < len(wanted) && slices.Equal(begun, wanted[:len(begun)]):
		in.listed = len(begun)
		// A behavior that was abandoned already has a reason of its own.
		if next := wanted[len(begun):]; !in.halfway || len(next) > 1 || len(in.notes.reasons) == 0 {
			r.explain(in, "its behaviors go on with "+phrase.Some(next), in.name+"'s behaviors")
		}
		// An earlier apply may have abandoned it, and then ended before taking it up again.
		in.halfway = in.halfway || in.entry.FirstDeployment && in.resume == nil && in.start != in.typ.Goal(begun)
	case !slices.Equal(begun, wanted) && in.start != in.goal:
		r.explain(in, "its behaviors change", in.name+"'s behaviors")
	}
}

// Options holds what only an apply can find out.
type Options struct {
	// Gone lists machines, by their key in Plan.Start, whose instances are forgotten if they are to be removed.
	Gone map[string]bool
	// Sick and Silent hold the members whose check has failed at a health gate, or whose host did not answer there.
	Sick, Silent map[string]bool
}
