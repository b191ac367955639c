package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Placed is a path at which an instance may have a file. It is noted before the first write, and dropped after the release.
type Placed struct {
	Param string `json:"param"`
	// Account keeps the host's book on it. AppliedBy and Rewritten are as the type had them, which may lose the parameter.
	Account   Account  `json:"account,omitzero"`
	AppliedBy []string `json:"applied_by,omitempty"`
	Rewritten bool     `json:"rewritten,omitempty"`
	// Version stands for the value that is there. It is empty if there is none, or an attempt has left that in doubt.
	Version string `json:"version,omitempty"`
	// Change names a change that has not been seen to be good. The host keeps the version from Before it.
	Change string `json:"change,omitempty"`
	Before string `json:"before,omitempty"`
	// Secret is set if one of those two versions holds a secret.
	Secret bool `json:"secret,omitempty"`
	// Owed says why the value in effect has to be written again.
	Owed Debt `json:"owed,omitempty"`
}

// Debt is a difference that a refresh has found, in the host's word, or one of the reasons below.
type Debt string

const (
	// Withdrawn is for a file that was taken back after a failure, or that no transition could apply.
	Withdrawn Debt = "withdrawn"
	// Adopted is for one that the host is still to take as having been there before.
	Adopted Debt = "assumed"
)

// String is what follows the path in a sentence.
func (d Debt) String() string {
	return cmp.Or(map[Debt]string{
		"missing": "is missing", "content": "has been edited", "mode": "has another mode", "owner": "has another owner or group",
	}[d], "is still to be written")
}

// IsDrift reports whether a refresh has found it.
func (d Debt) IsDrift() bool { return d != "" && d != Withdrawn && d != Adopted }

// Vacant is the version of a path whose file has been taken away.
const Vacant = "vacant"

// Account is whom an action runs as. The zero value is the login user.
type Account struct {
	Sudo bool   `json:"sudo,omitempty"`
	User string `json:"user,omitempty"`
}

// AccountOf says whom a transition of an instance runs as.
func (r *Record) AccountOf(in *Instance, transition string) Account {
	switch tr := r.TypeOf(in).Def.Transitions[transition]; {
	case tr.User == "root":
		return Account{Sudo: true}
	case tr.User != "":
		return Account{User: tr.User}
	case tr.Sudo != nil:
		return Account{Sudo: *tr.Sudo}
	}
	return Account{Sudo: r.Machines[in.Host].Sudo}
}

// Keeper is the account that writes a parameter's file: that of its transitions, and root if that is one of several.
func (r *Record) Keeper(in *Instance, param string) (keeper Account) {
	for i, name := range r.TypeOf(in).Def.Params[param].AppliedBy {
		if account := r.AccountOf(in, name); i == 0 || account.Sudo {
			keeper = account
		}
	}
	return keeper
}

// Version stands for a value in Placed.
func (v Value) Version() string { return Digest(fmt.Sprintf("%#v", v)) }

// Hold notes that a value's file may be written, and returns its entry.
func (r *Record) Hold(key string, in *Instance, param string, v Value) Placed {
	if in.Holder == "" {
		in.Holder = fmt.Sprintf("%s/%s/%d", r.Name, key, in.Born)
	}
	p, known := in.Files[v.Site.Path]
	if def := r.TypeOf(in).Def.Params[param]; def.File != nil {
		p.AppliedBy, p.Rewritten = def.AppliedBy, def.File.Rewritten
	}
	if p.Param = param; !known {
		p.Account = r.Keeper(in, param)
	}
	in.SetFile(v.Site.Path, p)
	return p
}

// SetFile stores the entry of a path.
func (in *Instance) SetFile(path string, p Placed) {
	if in.Files == nil {
		in.Files = map[string]Placed{}
	}
	in.Files[path] = p
}

// Paths lists the keys of Files.
func (in *Instance) Paths() []string { return slices.Sorted(maps.Keys(in.Files)) }

// ValueAt is the value in effect that belongs at a path.
func (in *Instance) ValueAt(path string) (v Value, belongs bool) {
	v = in.Params[in.Files[path].Param].Value
	return v, v.Site.Path == path
}

// BeginChange notes that an attempt is about to give a path a version.
func (in *Instance) BeginChange(path, change, version string, secret bool) {
	p := in.Files[path]
	if p.Change == "" {
		p.Change, p.Before = change, p.Version
	}
	if p.Secret = p.Secret || secret; p.Version != version {
		p.Version = ""
	}
	in.Files[path] = p
}

// Wrote notes that some paths have their versions.
func (in *Instance) Wrote(versions map[string]string) {
	for path, version := range versions {
		if p, known := in.Files[path]; known {
			p.Version, p.Owed = version, ""
			in.Files[path] = p
		}
	}
}

// RefusedFiles lists the paths whose change has not gone well: its transition, a later one or the closing check has failed.
func (r *Record) RefusedFiles(in *Instance) []string {
	if in.Progress.Has(Running) {
		return nil
	}
	return slices.DeleteFunc(in.Paths(), func(path string) bool {
		refuses := func(token Token) bool {
			tr := r.TypeOf(in).Def.Transitions[token.Transition]
			// A first deployment has no version to go back to, and goes on where it has failed.
			return token.State == Failed && (token.Files[path] != "" || !in.FirstDeployment && tr.From != tr.To[0])
		}
		p, unwell := in.Files[path], len(in.Drift) > 0 || in.Finding == FoundWorsened || in.Repairing && in.Finding == FoundUnchecked
		return p.Change == "" || p.Version != "" && !unwell && (in.Progress == nil || !slices.ContainsFunc(in.Progress.Tokens, refuses))
	})
}

// ChangedFiles holds the paths whose host keeps a previous version.
func (in *Instance) ChangedFiles() map[string]Placed {
	changed := maps.Clone(in.Files)
	maps.DeleteFunc(changed, func(_ string, p Placed) bool { return p.Change == "" })
	return changed
}

// TookBack notes that a path has its version from before the change again.
func (in *Instance) TookBack(path string) {
	p := in.Files[path]
	p.Version, p.Change, p.Before = p.Before, "", ""
	if v, belongs := in.ValueAt(path); belongs && v.Version() != p.Version && !in.Params[p.Param].Fresh && p.Owed != Adopted {
		p.Owed = Withdrawn
	}
	in.Files[path] = p
}

// ConfirmFiles ends the changes of an instance that has come through them. It lists the paths whose previous version holds a secret.
func (r *Record) ConfirmFiles(in *Instance) (private map[string]Placed) {
	if len(in.Files) == 0 || in.Soaking || r.Conditions(in).Any(Underway|Drifted|OwesCheck|OwesUndo) {
		return nil
	}
	private = map[string]Placed{}
	for path, p := range in.Files {
		if p.Change == "" || p.Version == "" {
			continue
		}
		if p.Secret && p.Before != "" && p.Before != p.Version {
			private[path] = p
		}
		v, _ := in.ValueAt(path)
		p.Change, p.Before, p.Secret = "", "", v.HoldsSecret()
		in.Files[path] = p
	}
	return private
}

// HasDriftedFile reports whether a refresh has found a difference.
func (in *Instance) HasDriftedFile() bool {
	for _, p := range in.Files {
		if p.Owed.IsDrift() {
			return true
		}
	}
	return false
}

// HoldsSecret reports whether a value is a secret, or a file that mentions one.
func (v Value) HoldsSecret() bool { return v.Kind == concerto.Secret || v.Site.Secrets != "" }

// SecretKeys lists the keys of the provider block that a value needs.
func (r *Record) SecretKeys(v Value) []string {
	if v.Kind == concerto.Secret {
		return []string{r.Text(v)}
	}
	return v.Site.SortedKeys()
}

// AsData is what other instances see of a parameter. Where it lives is not their concern.
func (v Value) AsData() Value {
	v.Site = concerto.Site{}
	return v
}
