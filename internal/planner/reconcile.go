package planner

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// reconcile makes every change that needs no action, and lists the subjects.
func (p *planning) reconcile() {
	p.start = p.prior.Clone()
	p.start.Name, p.start.MaxParallel = p.target.Name, p.target.MaxParallel
	p.start.Applies++
	p.reconcileMachines()
	p.rename()
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.start.Instances)), maps.Keys(p.target.Instances))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		p.reconcileInstance(name)
	}
	if p.problems != nil {
		return
	}
	for _, s := range p.subjects {
		p.makePorts(s)
	}
	for _, s := range p.subjects {
		p.wire(s)
	}
}

func (p *planning) rename() {
	renamed := map[string]string{}
	for name, want := range p.target.Instances {
		_, exists := p.prior.Instances[name]
		if entry := p.start.Instances[want.MovedFrom]; entry != nil && !exists && renamed[want.MovedFrom] == "" {
			renamed[want.MovedFrom] = name
		}
	}
	if len(renamed) == 0 {
		return
	}
	for old, name := range renamed {
		p.start.Instances[name] = p.start.Instances[old]
		delete(p.start.Instances, old)
	}
	follow := func(ref *concerto.PortRef) {
		if name, moved := renamed[ref.Instance]; moved {
			ref.Instance = name
		}
	}
	for _, entry := range p.start.Instances {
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

func (p *planning) newSubject(name string, entry *record.Instance, t *concerto.Type) *subject {
	s := &subject{id: len(p.subjects), name: name, instance: name, entry: entry, typ: t}
	p.subjects = append(p.subjects, s)
	return s
}

func (p *planning) reconcileInstance(name string) {
	entry := p.start.Instances[name]
	want, wanted := p.target.Instances[name]
	if entry == nil {
		p.add(name, &want, nil)
		return
	}
	old := p.newSubject(name, entry, p.start.TypeOf(entry))
	if key := entry.Host; entry.Progress.Has(record.Running) {
		defer func() { p.inFlightAt[key] = entry.Host }()
	}
	p.former[name] = old
	if !wanted {
		p.remove(old, "it is removed", name+"'s removal")
		return
	}
	t := p.target.Types[want.Type]
	sameMachine, sure := p.sameMachine(entry.Host, want.Host)
	sameType := old.typ.Name == t.Name || !t.Def.ActionsUnknown && p.start.DefinitionDigest(old.typ) == p.start.DefinitionDigest(t)
	old.uncertain = !sure || old.typ.Name != t.Name && t.Def.ActionsUnknown
	if sameMachine && sameType || p.newAssumption(entry, &want) {
		p.keep(old, &want)
		return
	}
	if !sameMachine && p.standApart(entry.Host, want.Host) && p.target.Hosts[entry.Host].SameMachine(p.target.Hosts[want.Host], false) == concerto.Same {
		p.refuse("Two hosts may be one machine", fmt.Sprintf(
			"%s moves from host %s to host %s, which have one address behind different bastions. Give both an `id`: "+
				"the same one if they are one machine, so that nothing runs, or else different ones.",
			name, entry.Host, want.Host), "instances", name, "host")
	}
	entry.Protect, entry.Forget = want.Protect, entry.Forget || want.Forget
	old.lostMachine = !sameMachine
	if sameMachine {
		p.remove(old, "its type changes", name+"'s new type")
	} else {
		p.remove(old, "its machine changes", name+"'s new machine")
	}
	p.add(name, &want, old)
}

func (p *planning) newAssumption(entry *record.Instance, want *concerto.Instance) bool {
	return want.Assume != nil && !want.Assume.Trigger.Unknown && assumptionDigest(want.Assume) != entry.Assumed
}

func assumptionDigest(a *concerto.Assumption) string {
	return record.Digest(fmt.Sprintf("%q %q", a.Places, a.Trigger.Text))
}

func (p *planning) add(name string, want *concerto.Instance, predecessor *subject) {
	t := p.target.Types[want.Type]
	entry := &record.Instance{Born: p.start.Applies, Places: []string{t.Def.Initial}}
	s := p.newSubject(name, entry, t)
	if predecessor == nil && want.Assume != nil {
		p.start.Instances[name], p.former[name] = entry, s
		p.keep(s, want)
		return
	}
	s.added, s.start = true, t.Start()
	if predecessor == nil {
		s.explain("it is new", name+"'s deployment")
	} else {
		s.name, s.predecessor, predecessor.successor = name+concerto.Successor, predecessor, s
		s.explain("", predecessor.motives[0].why)
		if predecessor.typ.Name == t.Name {
			entry.Durations = predecessor.entry.Durations
		}
		entry.Assumed = predecessor.entry.Assumed
	}
	p.configure(s, want)
	p.takeValues(s, true)
}

// configure takes over the settings that need no action.
func (p *planning) configure(s *subject, want *concerto.Instance) {
	p.current[s.instance] = s
	s.want, s.goal = want, s.typ.Goal(want.Behaviors)
	e := s.entry
	e.Type, e.Host = p.start.KeepType(s.typ), want.Host
	e.Estimates, e.Protect, e.Forget = want.Estimates, want.Protect, want.Forget
}

func (p *planning) keep(s *subject, want *concerto.Instance) {
	e, before := s.entry, s.typ
	s.typ = p.target.Types[want.Type]
	p.configure(s, want)
	host := p.target.Hosts[want.Host]
	s.uncertain = s.uncertain || host.AddressUnknown && len(s.typ.Def.Provides) > 0 && e.Born < p.start.Applies
	if want.Assume != nil && (p.newAssumption(e, want) || e.Born == p.start.Applies) {
		p.assume(s)
		return
	}
	if want.Assume == nil {
		e.Assumed = ""
	} else if want.Assume.Trigger.Unknown {
		s.uncertain = true
	}
	if !p.resolveFaults(s, before) {
		return
	}
	p.dropUndeclared(s)
	p.takeValues(s, false)
	p.findListed(s)
	p.findOwnDuties(s)
	if before.Name == s.typ.Name && before != s.typ && p.start.DefinitionDigest(before) != p.start.DefinitionDigest(s.typ) {
		s.editedFrom = before
	}
}

// assume records an instance where the user says that it is, with all its values in effect.
func (p *planning) assume(s *subject) {
	e := s.entry
	e.Places, e.Assumed = s.want.Assume.Places, assumptionDigest(s.want.Assume)
	e.Progress, e.Undo, e.Attempted, e.Drift, e.Params, e.Uses = nil, nil, nil, nil, nil, nil
	s.start, _ = s.typ.Resting(e.Places)
	s.assumed = true
	p.dropUndeclared(s)
	p.takeValues(s, true)
	e.Settle()
	// The listed behaviors go on from the last one that leads here, if any does.
	e.Behaviors, s.listed = s.want.Behaviors, len(s.want.Behaviors)
	state := s.typ.Start()
	for i := 0; i <= len(s.want.Behaviors); i++ {
		if state == s.start {
			e.Behaviors, s.listed = s.want.Behaviors[:i], i
		}
		if i < len(s.want.Behaviors) {
			state = state.Run(s.want.Behaviors[i]).To
		}
	}
	if s.start != s.goal {
		s.explain("it is assumed to be at "+list(e.Places), s.instance+"'s behaviors")
	}
	machine := p.start.Machines[e.Host]
	machine.Adopted = true
	p.start.Machines[e.Host] = machine
}

func (p *planning) remove(s *subject, reason, why string) {
	e, before := s.entry, s.typ
	s.explain(reason, why)
	e.Host = p.keyInStart(e.Host)
	s.forgotten = e.Forget || p.options.Lost[e.Host]
	// A mended script serves the removal too, as long as the type still fits.
	if t := p.target.Types[before.Name]; t != nil && fits(e, before, t) {
		s.typ, e.Type = t, p.start.KeepType(t)
	}
	p.resolveFaults(s, before)
	if s.forgotten {
		e.Undo = nil
	}
}

func fits(e *record.Instance, before, t *concerto.Type) bool {
	if _, err := e.State(t); err != nil || !maps.EqualFunc(before.Def.Params, t.Def.Params, func(a, b concerto.ParamDef) bool { return a.Kind == b.Kind }) {
		return false
	}
	return slices.Equal(slices.Sorted(maps.Keys(before.Def.Uses)), slices.Sorted(maps.Keys(t.Def.Uses))) &&
		slices.Equal(slices.Sorted(maps.Keys(before.Def.Provides)), slices.Sorted(maps.Keys(t.Def.Provides)))
}

// dropUndeclared forgets what an edited type no longer has.
func (p *planning) dropUndeclared(s *subject) {
	e, def := s.entry, s.typ.Def
	maps.DeleteFunc(e.Params, func(name string, _ record.Param) bool { _, ok := def.Params[name]; return !ok })
	maps.DeleteFunc(e.Uses, func(name string, _ record.Use) bool { _, ok := def.Uses[name]; return !ok })
	maps.DeleteFunc(e.Triggers, func(name, _ string) bool { _, ok := s.want.Triggers[name]; return !ok })
	maps.DeleteFunc(e.Outputs, func(name, _ string) bool { return !s.typ.HasOutput(name) })
	for name := range e.Durations {
		if def.Transitions[name].Run == "" {
			delete(e.Durations, name)
		}
	}
}

// findListed works out whether `behaviors` was appended to.
func (p *planning) findListed(s *subject) {
	begun, wanted := s.entry.Behaviors, s.want.Behaviors
	s.listed = len(wanted)
	switch {
	case len(begun) < len(wanted) && slices.Equal(begun, wanted[:len(begun)]):
		s.listed = len(begun)
		// One that was given up has been named already.
		if next := wanted[len(begun):]; !s.halfway || len(next) > 1 || len(s.motives) == 0 {
			s.explain("its behaviors go on with "+list(next), s.instance+"'s behaviors")
		}
	case !slices.Equal(begun, wanted) && s.start != s.goal:
		s.explain("its behaviors change", s.instance+"'s behaviors")
	}
}
