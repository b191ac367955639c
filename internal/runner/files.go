package runner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// Files turns what the record says of one instance's files into placements.
type Files struct {
	Record   *record.Record
	Instance string
	Entry    *record.Instance
	Secrets  map[string]string
}

// at is a placement without a source.
func (f Files) at(op host.FileOp, path string, p record.Placed) host.Placement {
	return host.Placement{Op: op, Path: path, Holder: f.Entry.Holder, Change: p.Change, Rewritten: p.Rewritten}
}

// of is a placement with a value as its source. It fails rather than leave a secret out.
func (f Files) of(op host.FileOp, v record.Value, p record.Placed) (host.Placement, error) {
	placement, text, whole := f.at(op, v.Site.Path, p), f.Record.Text(v), true
	placement.Owner, placement.Group, placement.Mode = v.Site.Owner, v.Site.Group, v.Site.Mode
	switch v.Kind {
	case concerto.Upload:
		placement.Upload = upload(f.Record, f.Entry.Params[p.Param], v)
	case concerto.Secret:
		placement.Content, whole = f.Secrets[text]
	case concerto.File, concerto.Text:
		placement.Content, whole = v.Site.Fill(text, f.Secrets)
	}
	if !whole {
		return placement, fmt.Errorf("the provider block lacks a secret of its file %s", phrase.Path(v.Site.Path))
	}
	return placement, nil
}

func upload(r *record.Record, param record.Param, v record.Value) host.Upload {
	u := host.Upload{Path: param.Path, SHA256: r.Text(v)}
	if param.Value.Kind == concerto.Upload && !param.Fresh {
		u.Follows = r.Text(param.Value)
	}
	return u
}

func (f Files) change(c ledger.FileChange) (host.Placement, error) {
	if c.Value == nil {
		return f.at(host.Vacate, c.Path, c.Placed), nil
	}
	op := host.Put
	if c.Rewritten && !c.New() {
		op = host.Supply
	}
	placement, err := f.of(op, *c.Value, c.Placed)
	if c.Owed == record.Adopted {
		placement.Origin = host.Adopted
	} else if c.Version != "" && c.Version != record.Vacant {
		placement.Origin = host.Ours
	}
	return placement, err
}

// Chores makes changes of files, each as the account that keeps it, and validates what is new. base has the variables.
func (f Files) Chores(base host.Action, changes []ledger.FileChange, until host.Until) (chores Chores, err error) {
	var handOvers Chores
	for _, c := range changes {
		placement, err := f.change(c)
		if err != nil {
			return nil, err
		}
		account := c.Account
		if c.Value != nil {
			account = f.Record.Keeper(f.Entry, c.Param)
		}
		if account != c.Account && until != host.ForGood {
			// Only the account that has it can take it back.
			account = c.Account
		} else if account != c.Account {
			// The new account starts a book of its own, from what was there before the first write.
			handOvers.add(f, c.Account, base, f.at(host.Release, c.Path, c.Placed)).Optional = true
			placement.Origin = host.Unknown
		}
		placement.Until = until
		chores.add(f, account, base, placement)
	}
	if slices.ContainsFunc(changes, ledger.FileChange.New) {
		f.validate(&chores, base, changes)
	}
	return append(handOvers, chores...), nil
}

// validate adds the scripts of the files that will be in place. Equal ones run once.
func (f Files) validate(chores *Chores, base host.Action, changes []ledger.FileChange) {
	def, paths := f.Record.TypeOf(f.Entry).Def, map[string]string{}
	for path, p := range f.Entry.Files {
		if _, belongs := f.Entry.ValueAt(path); belongs && p.Version != "" {
			paths[p.Param] = path
		}
	}
	var order []string
	for _, c := range changes {
		if c.Value != nil {
			paths[c.Param] = c.Path
		}
		if c.Value != nil && c.New() {
			order = append(order, c.Param)
		}
	}
	env, files := f.newValues(paths)
	for _, name := range append(order, slices.Sorted(maps.Keys(paths))...) {
		file := def.Params[name].File
		if file == nil || file.Validate == "" {
			continue
		}
		chore := chores.of(f, f.Record.Keeper(f.Entry, name), base)
		if !slices.ContainsFunc(chore.Action.Validations, func(v host.Validation) bool { return v.Script == file.Validate }) {
			chore.Action.Validations = append(chore.Action.Validations, host.Validation{Path: paths[name], Script: file.Validate, Env: env, Files: files})
		}
	}
}

// newValues is what a validation sees in place of the values in effect.
func (f Files) newValues(paths map[string]string) (env, files map[string]string) {
	env, files = map[string]string{}, map[string]string{}
	for name, param := range f.Entry.Params {
		switch variable, v := paramPrefix+concerto.VariableName(name), param.Wanted(); {
		case paths[name] != "":
			env[variable] = paths[name]
		case param.Next == nil || v.Site.Path != "":
		case v.Kind == concerto.Text:
			env[variable] = f.Record.Text(v)
		case v.Kind == concerto.Secret:
			env[variable] = f.Secrets[f.Record.Text(v)]
		case v.Kind == concerto.File:
			files[variable] = f.Record.Text(v)
		}
	}
	return env, files
}

// join gives an action the changes of its own account, and returns the chores that have to come before it.
func (f Files) join(a *host.Action, transition string, changes []ledger.FileChange) (before Chores, err error) {
	chores, err := f.Chores(*a, changes, host.ForGood)
	for _, c := range chores {
		if c.account == f.Record.AccountOf(f.Entry, transition) && !c.Optional {
			a.Placements, a.Validations = c.Action.Placements, c.Action.Validations
		} else {
			before = append(before, c)
		}
	}
	return before, err
}

// lend gives an undo or a teardown, for as long as it runs, the files that a failure has taken away.
func (f Files) lend(a *host.Action, transition, run string, params map[string]record.Value) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		v := params[name]
		p, known := f.Entry.Files[v.Site.Path]
		own := func(placement host.Placement) bool { return placement.Path == v.Site.Path }
		if !known || p.Version == v.Version() || p.Account != f.Record.AccountOf(f.Entry, transition) || slices.ContainsFunc(a.Placements, own) {
			continue
		}
		if placement, err := f.of(host.Supply, v, p); err == nil && v.Kind != concerto.Upload {
			placement.Change, placement.Until = "lent to "+run, host.UntilEnded
			a.Placements = append(a.Placements, placement)
		}
	}
}

// Plain adds chores that need no source, for some paths.
func (f Files) Plain(chores *Chores, op host.FileOp, paths map[string]record.Placed) {
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		chores.add(f, paths[path].Account, host.Action{}, f.at(op, path, paths[path]))
	}
}

// Look adds a comparison of the file at a path with the value in effect. Without one of its secrets, nothing can be said of it.
func (f Files) Look(chores *Chores, op host.FileOp, path string) error {
	v, _ := f.Entry.ValueAt(path)
	placement, err := f.of(op, v, f.Entry.Files[path])
	if err == nil {
		chores.add(f, f.Entry.Files[path].Account, host.Action{}, placement)
	}
	return err
}

// variables is the action whose variables a chore for some changes gets: that of a transition which applies one of them.
func (f Files) variables(changes []ledger.FileChange) host.Action {
	t, transition := f.Record.TypeOf(f.Entry), ""
	spot := concerto.Spot(t.Initial)
	for _, c := range changes {
		for _, name := range c.AppliedBy {
			if index, known := t.TransitionIndex(name); known && transition == "" {
				transition, spot = name, t.OnSpot(index)
			}
		}
	}
	a := Action(f.Record, f.Instance, f.Entry, transition, ledger.InEffect(f.Entry, t, spot), f.Secrets)
	a.Timeout = cmp.Or(a.Timeout, choreTimeout)
	return a
}
