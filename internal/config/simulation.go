package config

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// ComponentType reads the arguments of a concerto_component_type. The type is
// nil if there are problems or its net is unknown.
func ComponentType(arguments Value) (*concerto.Type, diag.List) {
	var r Reader
	definition := r.Root("definition", arguments.Get("definition"))
	if definition.Absent() {
		definition.Errorf("This argument is required.")
	}
	return ReadType(definition, "definition"), r.Problems()
}

// WhatIf is the arguments of a concerto_simulation.
type WhatIf struct {
	// To is nil if there is a Program.
	From, To *concerto.Target
	Program  string
}

// Simulation reads the arguments of a concerto_simulation, but does not parse
// the program. With a nil hash, uploads are compared by path alone.
func Simulation(arguments Value, hash Hasher) (WhatIf, diag.List) {
	var r Reader
	root := func(name string) Node { return r.Root(name, arguments.Get(name)) }
	types, to, program := root("types"), root("to"), root("program")
	if types.Absent() {
		types.Errorf("This argument is required.")
	}
	switch {
	case to.Absent() && program.Absent():
		to.Errorf("Give either to or program. To simulate a destroy, write to = {}.")
	case !to.Absent() && !program.Absent() && to.value.Kind != Unknown && program.Known():
		program.Errorf("Give either to or program, not both.")
	}
	catalog, limit := ReadCatalog(types, root("hosts")), root("max_parallel_actions").parallelism()
	read := func(instances Node) *concerto.Target {
		target := catalog.ReadTarget(instances, func(_, path string) (string, error) { return unhashed(path), nil })
		target.Name, target.MaxParallel, target.Reverts = "simulation", limit, root("on_failure").reverts()
		elsewhere := func(name string) bool {
			return instances.Get(name).Absent() && (!root("from").Get(name).Absent() || !to.Get(name).Absent())
		}
		catalog.ReadGroups(target, root("groups").withoutMembers(elsewhere), instances.orEmpty(), root("hosts"))
		return target
	}
	w := WhatIf{From: read(root("from")), Program: program.TextOr("")}
	if !to.Absent() {
		w.To = read(to)
		readGuarantees(w.To, root("guarantees"))
	} else if !root("guarantees").Absent() {
		root("guarantees").Errorf("Guarantees are judged on the way to `to`. A hand-written program has no plan to settle by.")
	}
	if problems := r.Problems(); problems != nil {
		// The groups were read for both sides.
		seen := nameSet{}
		return WhatIf{}, slices.DeleteFunc(problems, func(d diag.Diagnostic) bool {
			defer func() { seen[d.Error()] = true }()
			return seen[d.Error()]
		})
	}
	if w.To != nil && hash != nil {
		w.compareUploads(hash)
	}
	return w, nil
}

// withoutMembers blanks some members in the lists of `groups`. The others keep their positions, for messages.
func (n Node) withoutMembers(drop func(name string) bool) Node {
	n.value.Items = slices.Clone(n.value.Items)
	for i, group := range n.value.Items {
		if group.Get("members").Kind != List {
			continue
		}
		entries := group.Entries()
		entries["members"] = ListOf(entries["members"].Items, func(member Value) Value {
			if member.scalar() && drop(member.Text) {
				return Value{}
			}
			return member
		})
		n.value.Items[i] = MapValue(entries)
	}
	return n
}

func (n Node) orEmpty() Node {
	if n.Absent() {
		n.value = MapValue(nil)
	}
	return n
}

func unhashed(path string) string { return "path:" + path }

// compareUploads reads a file only where its content decides whether a
// parameter changes. One that cannot be read counts as changed.
func (w WhatIf) compareUploads(hash Hasher) {
	for name, now := range w.To.Instances {
		before, kept := w.From.Instances[name]
		if !kept {
			before = w.From.Instances[now.MovedFrom]
		}
		for param, v := range now.Params {
			if old := before.Params[param]; v.Kind != concerto.Upload || old.Kind != concerto.Upload || old.Text == v.Text {
				continue
			}
			for _, params := range []map[string]concerto.Value{before.Params, now.Params} {
				if upload := params[param]; upload.Text == unhashed(upload.Path) {
					if sum, err := hash(name+"."+param, upload.Path); err == nil {
						upload.Text = sum
						params[param] = upload
					}
				}
			}
		}
	}
}

// ProgramProblems words the mistakes in a program as those in a configuration are.
func ProgramProblems(mistakes []*concerto.ProgramError) diag.List {
	var r Reader
	for i, mistake := range mistakes {
		hint := ""
		if i < MaxProblems && len(mistake.Known) > 0 {
			hint = fmt.Sprintf(" Did you mean %s?", quote(nearest(mistake.Name, slices.Values(mistake.Known))))
		}
		r.Root("program", Value{}).Errorf("%v.%s", mistake, hint)
	}
	return r.Problems()
}
