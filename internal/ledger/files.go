package ledger

import (
	"maps"
	"slices"
	"strconv"

	"terraform-provider-concerto/internal/store/record"
)

// FileChange is what is to become of one path. Placed is its entry from before.
type FileChange struct {
	Path string
	record.Placed
	// Value is nil for a file that goes.
	Value *record.Value
}

// New reports whether the path gets something that has not been there before.
func (c FileChange) New() bool {
	return c.Value == nil || c.Version != c.Value.Version() || c.Owed != "" && c.Owed != record.Adopted
}

// fileChanges lists the changes that give some parameters values. Those of paths that go come first. by names the transitions
// that are to take them in.
func (l *Ledger) fileChanges(a *account, values map[string]record.Value, by []string) (changes []FileChange) {
	e, paths := a.entry, map[string]bool{}
	for name, param := range e.Params {
		v, given := values[name]
		if !given {
			v = param.Value
		}
		paths[v.Site.Path] = true
	}
	for _, path := range e.Paths() {
		p := e.Files[path]
		_, applied := values[p.Param]
		_, declared := e.Params[p.Param]
		takenIn := !declared && slices.ContainsFunc(p.AppliedBy, func(name string) bool { return slices.Contains(by, name) })
		if !paths[path] && p.Version != record.Vacant && (applied || takenIn) {
			changes = append(changes, FileChange{Path: path, Placed: p})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if v := values[name]; v.Site.Path != "" {
			changes = append(changes, FileChange{v.Site.Path, l.Record.Hold(a.instance, e, name, v), &v})
		}
	}
	l.dirty[a] = true
	return changes
}

// beginChanges notes that they are about to be made, and returns the version that each path gets.
func (l *Ledger) beginChanges(a *account, changes []FileChange, name string) (versions map[string]string) {
	for i, c := range changes {
		version := record.Vacant
		if c.Value != nil {
			version = c.Value.Version()
		}
		if versions == nil {
			versions = map[string]string{}
		}
		versions[c.Path] = version
		a.entry.BeginChange(c.Path, record.Digest(l.Record.Generation+a.entry.Holder+name), version, c.Value != nil && c.Value.HoldsSecret())
		p := a.entry.Files[c.Path]
		if changes[i].Change = p.Change; c.Value != nil {
			p.Account = l.Record.Keeper(a.entry, c.Param)
			a.entry.Files[c.Path] = p
		}
	}
	return versions
}

// beginFiles gives an attempt the files that its transition applies. One that was taken back is written again as soon as
// the instance goes on, since its scripts take it to be there.
func (l *Ledger) beginFiles(task *Task, token *record.Token) []FileChange {
	a, values := task.account, map[string]record.Value{}
	if len(a.entry.Files)+len(token.Params) == 0 {
		return nil
	}
	maps.Copy(values, token.Params)
	for path, p := range a.entry.Files {
		v, belongs := a.entry.ValueAt(path)
		if belongs && p.Owed == record.Withdrawn && a.entry.Params[p.Param].Next == nil && !a.change.Removed {
			values[p.Param] = v
		}
	}
	changes := l.fileChanges(a, values, []string{task.Transition.Name})
	token.Files = l.beginChanges(a, changes, token.Run)
	return changes
}

// Trial lists the changes of files that lie ahead of an instance which is still in service, so that they can be validated
// before it leaves. There are none if it does not leave. Unless it is its own transition that asks, there are none while it
// has other work to do first.
func (l *Ledger) Trial(instance string, own bool) (entry *record.Instance, changes []FileChange) {
	a := l.accountOf(instance)
	if a == nil || a.change == nil || a.change.Removed || a.start == nil || a.entry.FirstDeployment || !a.start.InService(a.entry.Behaviors) {
		return nil, nil
	}
	t := l.Engine.Type(a.id)
	if !t.Def.Validates() {
		return nil, nil
	}
	var ahead []string
	values, passed := map[string]record.Value{}, 0
	for _, step := range a.change.Steps {
		for _, i := range step.Fired {
			tr := &t.Transitions[i]
			if ahead == nil && !t.LeavesService(i) {
				passed++
				continue
			}
			ahead = append(ahead, tr.Name)
			for _, name := range tr.Applies {
				values[name] = a.entry.Params[name].Wanted()
			}
		}
	}
	if ahead == nil || !own && a.succeeded != passed {
		return nil, nil
	}
	changes = l.fileChanges(a, values, ahead)
	if !slices.ContainsFunc(changes, FileChange.New) {
		return nil, nil
	}
	return a.entry, changes
}

// Upstream lists the instances that one uses, however indirectly, through instances that the program changes.
func (l *Ledger) Upstream(instance string) []string {
	found, seen := []string{instance}, map[string]bool{instance: true}
	for i := 0; i < len(found); i++ {
		for b := range l.accountOf(found[i]).entry.Bindings() {
			if a := l.accountOf(b.Instance); a != nil && a.change != nil && !seen[b.Instance] {
				found, seen[b.Instance] = append(found, b.Instance), true
			}
		}
	}
	return found[1:]
}

// HasBegun reports whether a task's instance has left the place on which it rested.
func (l *Ledger) HasBegun(task *Task) bool {
	return task.account.start == nil || task.account.succeeded > 0
}

// OwedFiles begins the writes that no action of an instance has made.
func (l *Ledger) OwedFiles(v Verification) (changes []FileChange, done func()) {
	a, values := v.account, map[string]record.Value{}
	if !a.change.Tidies {
		return nil, func() {}
	}
	for path, p := range a.entry.Files {
		if value, belongs := a.entry.ValueAt(path); belongs && p.Owed != "" && l.keeps(a, p.Param) {
			values[p.Param] = value
		}
	}
	changes = l.fileChanges(a, values, nil)
	versions := l.beginChanges(a, changes, "owed "+strconv.Itoa(l.Record.Applies))
	return changes, func() {
		l.dirty[a] = true
		a.entry.Wrote(versions)
	}
}

func (l *Ledger) keeps(a *account, param string) bool {
	state, err := a.entry.State(l.Engine.Type(a.id))
	return !a.change.Removed && err == nil && state.KeepsFile(param)
}

// SpareFiles lists the paths that an instance has no more use for.
func (l *Ledger) SpareFiles(v Verification) map[string]record.Placed {
	a, used := v.account, map[string]bool{}
	if !a.change.Tidies {
		return nil
	}
	for name, param := range a.entry.Params {
		if l.keeps(a, name) {
			used[param.Value.Site.Path], used[param.Wanted().Site.Path] = true, true
		}
	}
	spare := maps.Clone(a.entry.Files)
	maps.DeleteFunc(spare, func(path string, _ record.Placed) bool { return used[path] })
	return spare
}

// Released notes that an instance has let go of a path.
func (l *Ledger) Released(v Verification, path string) {
	l.dirty[v.account] = true
	delete(v.Entry.Files, path)
}
