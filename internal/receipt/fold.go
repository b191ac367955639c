package receipt

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// Found is what one machine knows beyond a record.
type Found struct {
	// Key is the machine's in Fold's view. Marked, Space and Stamp say where its marker and receipts lie.
	Key, Marked, Space, Stamp string
	// LastRun is the highest number of a run there.
	LastRun int
	// Runs holds those that the record lacks. Succeeded holds some that it has as running, and that later runs may have built on.
	Runs, Succeeded []Run
}

// Run is a receipt. Fact is nil for a run that another fact or the record accounts for, and Outputs unless the script has exited with 0.
type Run struct {
	ID      record.RunID
	Fact    *Fact
	Outputs map[string]string
}

// Judge says where an action that has exited with 0 leads, and which outputs to keep. It may find that it has failed after all.
type Judge func(key string, in *record.Instance, tr *concerto.Transition, outputs map[string]string) (arm int, kept map[string]string, ok bool)

// identity is what no renaming changes of an instance.
type identity struct {
	name, host string
	born       int
}

func identityOf(key string, in *record.Instance) identity {
	return identity{cmp.Or(in.FirstName, record.InstanceName(key)), in.Host, in.Born}
}

type folder struct {
	*record.Record
	view  *record.Record
	judge Judge
	// applies is that of the record before the folding.
	applies int
	keys    map[identity]string
	outputs map[string]map[string]string
	// latest holds the newest fact of each entry, and batches that of each group.
	latest  map[*record.Instance]*Fact
	batches map[string]*Fact
}

// Fold brings a record up to date with receipts, and lists the instances of which it has learned. view has the machines
// through which they were read, and may be the start of a plan. A run that has not succeeded stays under way, so that an apply collects and reports it.
func Fold(r *record.Record, view *record.Record, found []Found, judge Judge) (learned []string) {
	f := &folder{
		Record: r, view: view, judge: judge, applies: r.Applies, keys: map[identity]string{},
		outputs: map[string]map[string]string{}, latest: map[*record.Instance]*Fact{}, batches: map[string]*Fact{},
	}
	for key, in := range r.Instances {
		f.keys[identityOf(key, in)] = key
	}
	type placed struct {
		Run
		machine string
	}
	var runs, succeeded []placed
	for _, there := range found {
		key := f.enter(there)
		for _, run := range there.Succeeded {
			f.outputs[key+" "+run.ID.String()] = run.Outputs
			if run.Fact != nil {
				succeeded = append(succeeded, placed{run, key})
			}
		}
		for _, run := range there.Runs {
			r.Spend(run.ID)
			if run.Outputs != nil {
				f.outputs[key+" "+run.ID.String()] = run.Outputs
			}
			if run.Fact != nil {
				runs = append(runs, placed{run, key})
			}
		}
	}
	if !r.Open {
		r.Serial, r.Open = r.Serial+1, true
	}
	r.Name, r.Revision = cmp.Or(r.Name, view.Name), r.Revision+1
	// An undo can come before a behavior, so only a run of the behavior itself says what follows that.
	succeeded = slices.DeleteFunc(succeeded, func(run placed) bool {
		in := r.Instances[run.Fact.Key]
		return in == nil || in.Host != run.machine || in.Progress == nil ||
			!slices.ContainsFunc(in.Progress.Tokens, func(token record.Token) bool { return token.Run == run.ID.String() })
	})
	for key, in := range r.Residents() {
		f.land(key, in)
	}
	for _, run := range succeeded {
		if in := r.Instances[run.Fact.Key]; in != nil {
			f.latest[in] = run.Fact
			f.finish(run.Fact.Key, in, run.Fact.Turn.Arrival)
		}
	}
	slices.SortStableFunc(runs, func(a, b placed) int { return cmp.Compare(a.ID.Number, b.ID.Number) })
	for _, run := range runs {
		r.Serial = max(r.Serial, run.ID.Serial)
		f.take(run.Fact, run.machine)
	}
	for key, in := range r.Residents() {
		if fact := f.latest[in]; fact != nil {
			f.endTurn(in, fact)
			learned = append(learned, record.InstanceName(key))
		}
	}
	r.MarkSensitive(nil)
	return learned
}

// enter notes a machine in the record, and returns its key there.
func (f *folder) enter(there Found) string {
	key := f.keyOf(there.Key)
	m := f.Machines[key]
	m.Marked, m.Space, m.Stamp, m.Doubt = there.Marked, there.Space, there.Stamp, ""
	f.Machines[key] = m
	f.NoteRun(key, there.LastRun)
	return key
}

// keyOf finds a machine of the view in the record, or adds it.
func (f *folder) keyOf(listed string) string {
	m := f.view.Machines[listed]
	if listed == concerto.Local {
		if _, known := f.Machines[listed]; !known {
			f.Machines[listed] = record.Machine{}
		}
		return listed
	}
	name := record.HostName(listed)
	for _, key := range append([]string{listed, name}, slices.Sorted(maps.Keys(f.Machines))...) {
		old, known := f.Machines[key]
		sameName := record.HostName(key) == name
		if known && key != concerto.Local && old.SameMachine(m.Host, sameName) == concerto.Same &&
			(sameName || old.User == m.User && old.Bastion == m.Bastion) {
			return key
		}
	}
	key := listed
	for _, taken := f.Machines[key]; taken; _, taken = f.Machines[key] {
		key += record.Retired
	}
	f.Machines[key] = m
	if m.Bastion != "" {
		m.Bastion = f.keyOf(m.Bastion)
		f.Machines[key] = m
	}
	return key
}

func (f *folder) take(fact *Fact, machine string) {
	if f.latest[f.Instances[fact.Key]] == fact {
		return
	}
	f.attach(fact)
	for _, provider := range fact.Providers {
		for _, key := range slices.Sorted(maps.Keys(f.view.Machines)) {
			if provider.IsOf(key, f.view.Machines[key]) && !f.isLate(fact, machine) && f.mayStandFor(provider) {
				if provider.Instance.StandsIn() && f.Exchange == nil {
					exchange := *f.view.Exchange
					exchange.Host = f.keyOf(exchange.Host)
					f.Exchange = &exchange
				}
				f.put(provider, f.keyOf(key), fact)
				break
			}
		}
	}
	key, in := f.put(fact.Entry, machine, fact)
	if in == nil {
		return
	}
	if !f.isLate(fact, machine) {
		f.Applies, f.Digest, f.RevertsAll = max(f.Applies, fact.Applies), fact.Digest, fact.Turn.RevertsAll
		f.regroup(in, fact)
	}
	f.latest[in] = fact
	f.land(key, in)
	f.finish(key, in, fact.Turn.Arrival)
}

// mayStandFor keeps a fact from overwriting an instance that runs scripts on another host.
func (f *folder) mayStandFor(provider Entry) bool {
	old := f.Instances[provider.Key]
	return (old == nil || !HasScripts(f.TypeOf(old))) && (!provider.Instance.StandsIn() || f.Exchange != nil || f.view.Exchange != nil)
}

func (f *folder) attach(fact *Fact) {
	for _, a := range fact.attached {
		if a.Type != nil {
			f.AdoptType(a.TypeKey, *a.Type)
		}
		f.Keep(concerto.Value{Text: a.Blob})
	}
}

// isLate reports whether the record has gone on without a fact, because its host was lost or silent.
func (f *folder) isLate(fact *Fact, machine string) bool {
	return fact.Applies < f.applies || fact.Applies == f.applies && f.Machines[machine].State == concerto.HostLost
}

// put files an entry in place of the earlier one of the same instance. It returns nil if the record has dropped that since.
func (f *folder) put(e Entry, machine string, fact *Fact) (key string, in *record.Instance) {
	in, key = e.Instance.Clone(), e.Key
	in.Host = machine
	id, late := identityOf(key, in), f.isLate(fact, machine)
	former, known := f.keys[id]
	earlier := f.Instances[former]
	switch {
	case known && late:
		key, in.Protect, in.FirstName = former, in.Protect || earlier.Protect, earlier.FirstName
		if earlier.Returning {
			in.Returning, in.Membership = true, earlier.Membership
		}
	case !known && late && !in.FirstDeployment && in.Born != fact.Applies:
		return "", nil
	case f.Instances[key] != nil && key != former:
		key = f.makeRoom(key, in, fact, late)
	}
	if known && key != former {
		f.Rename(map[string]string{former: key})
	}
	f.Unredact(in, earlier)
	f.Put(key, in)
	f.keys[id] = key
	return key, in
}

// makeRoom deals with another instance under a newcomer's name, and returns the newcomer's key. An instance is added only
// once its predecessor has been torn down or forgotten, or its teardown is owed.
func (f *folder) makeRoom(key string, newcomer *record.Instance, fact *Fact, late bool) string {
	old := f.Instances[key]
	switch {
	case old.Untouched() && old.Host == newcomer.Host:
	case late && old.Born >= newcomer.Born:
		return record.OwedKey(key, newcomer)
	case slices.Contains(fact.Owed, old.Born):
		owed := record.OwedKey(key, old)
		old.Returning, f.keys[identityOf(key, old)] = true, owed
		f.Refile(key, owed)
		return key
	}
	f.drop(key)
	return key
}

func (f *folder) drop(key string) {
	f.NoteLeavers(map[string]*record.Instance{key: f.Instances[key]})
	delete(f.keys, identityOf(key, f.Instances[key]))
	delete(f.Instances, key)
}

// land writes the runs that have succeeded into an entry.
func (f *folder) land(key string, in *record.Instance) {
	succeeded := func(run string) (map[string]string, bool) {
		outputs, ended := f.outputs[in.Host+" "+run]
		return outputs, ended
	}
	in.EndSideRuns(func(s record.SideRun) bool { return f.landSideRun(in, s, succeeded) })
	if in.Progress == nil {
		return
	}
	t := f.TypeOf(in)
	for i := range in.Progress.Tokens {
		token := &in.Progress.Tokens[i]
		index, _ := t.TransitionIndex(token.Transition)
		// Only the host can tell whether a reboot has followed.
		if outputs, ended := succeeded(token.Run); ended && !t.Transitions[index].Reboots {
			if arm, kept, ok := f.judge(key, in, &t.Transitions[index], outputs); ok {
				in.Succeed(token, t.Transitions[index].To[arm], kept)
			}
		}
	}
}
