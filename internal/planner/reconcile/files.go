package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// findFileRequirements asks for the transitions that take in a file which has to be written again, or which goes.
// None of that is worth losing data for. What no harmless way covers is done at the end of the thread.
func (r *reconciler) findFileRequirements(in *Instance) {
	e := in.Entry
	for _, where := range e.Paths() {
		p, def := e.Files[where], in.Type.Def.Params[e.Files[where].Param]
		if def.File != nil {
			if p.Rewritten = def.File.Rewritten; p.Rewritten && p.Owed.IsDrift() {
				p.Owed = ""
			}
			e.Files[where] = p
		}
		param, declared := e.Params[p.Param]
		switch _, belongs := e.ValueAt(where); {
		case belongs && p.Owed != "" && p.Owed != record.Adopted && in.Goal.KeepsFile(p.Param):
			r.explain(in, fmt.Sprintf("its file %s %s", phrase.Path(where), p.Owed), in.Name+"'s file "+phrase.Path(where))
			if !param.Pending() && !in.stoppedFor(p.Param) {
				in.Own = append(in.Own, search.Requirement{Kind: search.ApplyParam, Name: p.Param, Optional: true})
			}
		case !declared && !in.EndsWithFileAt(where):
			r.explain(in, "its file "+phrase.Path(where)+" goes", in.Name+"'s file "+phrase.Path(where))
			if p.Version != record.Vacant && in.Goal.InService(in.Want.Behaviors) {
				in.Own = append(in.Own, search.Requirement{Kind: search.RunOneOf, Name: strings.Join(p.AppliedBy, " "), Optional: true})
			}
		}
	}
}

// findFirstFiles asks a new instance for the files that only a transition at its goal applies, such as a reload.
func (in *Instance) findFirstFiles() {
	for _, name := range slices.Sorted(maps.Keys(in.Type.Def.Params)) {
		def := in.Type.Def.Params[name]
		atGoal := func(transition string) bool {
			tr := in.Type.Def.Transitions[transition]
			return tr.From == tr.To[0] && slices.Contains(in.Goal.Places(), tr.From)
		}
		if def.File != nil && !in.Drained && in.Entry.Params[name].Fresh && !slices.ContainsFunc(def.AppliedBy, func(by string) bool { return !atGoal(by) }) {
			in.Own = append(in.Own, search.Requirement{Kind: search.ApplyParam, Name: name, Optional: true})
		}
	}
}

// EndsWithFileAt reports whether an instance is to have a file at a path.
func (in *Instance) EndsWithFileAt(where string) bool {
	for name, param := range in.Entry.Params {
		if !in.Removed() && param.Wanted().Site.Path == where && in.Goal.KeepsFile(name) {
			return true
		}
	}
	return false
}

// assumeFiles takes the files of an assumed instance as having been there before.
func (r *reconciler) assumeFiles(in *Instance) {
	for name, param := range in.Entry.Params {
		in.Notes.Uncertain = in.Notes.Uncertain || param.Value.Unknown && in.Type.Def.Params[name].File != nil
		if v := param.Value; v.Site.Path != "" && in.Start.KeepsFile(name) && !in.isStillToApply(name) {
			p := r.Start.Hold(in.Name, in.Entry, name, v)
			p.Owed, p.Version, p.Change, p.Before = record.Adopted, v.Version(), "", ""
			in.Entry.SetFile(v.Site.Path, p)
		}
	}
}

// isStillToApply reports whether the listed behaviors that led to where an instance is assumed would not have applied a parameter.
func (in *Instance) isStillToApply(param string) bool {
	state := in.Type.Start()
	for _, behavior := range in.Entry.Behaviors {
		x := state.Run(behavior)
		for _, i := range x.Fired {
			if slices.Contains(in.Start.Places(), in.Type.Transitions[i].From) && in.Start != in.Goal {
				return true
			}
			if slices.Contains(in.Type.Transitions[i].Applies, param) {
				return false
			}
		}
		state = x.To
	}
	return in.Start != in.Goal || in.stoppedFor(param)
}

// OweFile notes that a parameter counts as applied although no transition has written its file.
func (a *Assembly) OweFile(in *Instance, param string) {
	if v := in.Entry.Params[param].Value; v.Site.Path != "" && in.Goal.KeepsFile(param) {
		p := a.Start.Hold(in.Name, in.Entry, param, v)
		p.Owed = record.Withdrawn
		in.Entry.SetFile(v.Site.Path, p)
	}
}

// Tidies reports whether an instance's thread has to end with work on files that no action of its way does: to write
// what is owed, or to let go of a path.
func (in *Instance) Tidies(w *search.Way) bool {
	e := in.Entry
	if in.Fixed || in.Forgotten || in.Drained {
		return false
	}
	if in.Removed() {
		return len(e.Files) > 0
	}
	for where, p := range e.Files {
		param := e.Params[p.Param]
		v, applied := param.Value, w.Applies(p.Param)
		if applied {
			v = param.Wanted()
		}
		leaves := v.Site.Path != where && (param.Wanted().Site.Path != where || !in.Goal.KeepsFile(p.Param))
		if leaves || !in.Goal.KeepsFile(p.Param) || v.Site.Path == where && p.Owed != "" && !applied {
			return true
		}
	}
	return slices.ContainsFunc(in.Notes.NewParams, func(name string) bool {
		return in.Type.Def.Params[name].File != nil && !w.Applies(name) && !slices.Contains(in.Notes.Waiting, name)
	})
}

// checkPaths refuses two files at one path of one machine, unless they are equal.
func (r *reconciler) checkPaths() {
	type spot struct{ machine, user, path string }
	type holder struct {
		name    string
		value   concerto.Value
		account record.Account
	}
	holders := map[spot]holder{}
	for _, in := range r.Instances {
		if in.Removed() || in.Entry.StandsIn() {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(in.Want.Params)) {
			v := in.Want.Params[name]
			if v.Site.Path == "" || v.Unknown || !in.Goal.KeepsFile(name) {
				continue
			}
			at := spot{machine: cmp.Or(r.machines[in.Want.Host], in.Want.Host), path: v.Site.Path}
			if !strings.HasPrefix(at.path, "/") {
				at.user = r.Target.Hosts[in.Want.Host].User
			}
			v.Path = ""
			now := holder{in.Name + "." + name, v, r.Start.Keeper(in.Entry, name)}
			first, taken := holders[at]
			if !taken {
				holders[at] = now
			} else if what := difference(first.value, v, first.account == now.account); what != "" {
				r.refuse("Two files claim the same path", fmt.Sprintf(
					"%s and %s both end up at %s on host %s, and differ in their %s. Make them equal, so that they share it, or give one another path.",
					first.name, now.name, phrase.Path(at.path), in.Want.Host, what), "instances", in.Name, "params", name)
			}
		}
	}
}

func difference(a, b concerto.Value, sameAccount bool) string {
	content := func(v concerto.Value) string {
		if v.Kind == concerto.Secret {
			return "\x00" + v.Text + "\x00"
		}
		keys := map[string]string{}
		for _, key := range v.Site.Keys() {
			keys[key] = "\x00" + key + "\x00"
		}
		filled, _ := v.Site.Fill(cmp.Or(v.Written, v.Text), keys)
		return filled
	}
	switch {
	case (a.Kind == concerto.Upload) != (b.Kind == concerto.Upload) || content(a) != content(b):
		return "content"
	case a.Site.Mode != b.Site.Mode:
		return "mode"
	case a.Site.Owner != b.Site.Owner || a.Site.Group != b.Site.Group:
		return "owner or group"
	case !sameAccount:
		return "account: their transitions have another `sudo` or `user`"
	}
	return ""
}
