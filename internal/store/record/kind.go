package record

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

// Kind says what an entry of Record.Instances stands for. The stored format has it in the entry's key, and only this file
// reads it from there.
type Kind uint8

const (
	// KindService is an instance of the configuration.
	KindService Kind = iota
	// KindOwed is a former service whose teardown is owed, because its host is lost. Its name is free for another.
	KindOwed
	// KindImport and KindExport are stand-ins. They are on no machine.
	KindImport
	KindExport
)

const (
	owedMark     = "~owed"
	exportPrefix = "export:"
)

func kindOf(key string) Kind {
	switch {
	case strings.HasPrefix(key, exportPrefix):
		return KindExport
	case concerto.PortRef{Instance: key}.Imported():
		return KindImport
	case strings.Contains(key, owedMark):
		return KindOwed
	}
	return KindService
}

// NewInstance is an entry for a key, on its type's initial place. It is not yet in the record.
func (r *Record) NewInstance(key string, t *concerto.Type) *Instance {
	return &Instance{Kind: kindOf(key), Born: r.Applies, Places: []string{t.Def.Initial}}
}

// Put files an entry under a key.
func (r *Record) Put(key string, in *Instance) { r.Instances[key], in.Kind = in, kindOf(key) }

// Refile moves an entry to another key.
func (r *Record) Refile(from, to string) {
	in := r.Instances[from]
	delete(r.Instances, from)
	r.Put(to, in)
}

// Rename moves entries to their new names, and has every reference follow.
func (r *Record) Rename(newNames map[string]string) {
	for old, name := range newNames {
		in := r.Instances[old]
		in.FirstName = cmp.Or(in.FirstName, InstanceName(old))
		r.Refile(old, name)
	}
	follow := func(ref *concerto.PortRef) { ref.Instance = cmp.Or(newNames[ref.Instance], ref.Instance) }
	for _, in := range r.Instances {
		in.followRenaming(follow)
		for port, use := range in.Uses {
			use.Members, use.Read = slices.Clone(use.Members), slices.Clone(use.Read)
			for i := range use.Members {
				follow(&use.Members[i])
			}
			for i := range use.Read {
				follow(&use.Read[i].PortRef)
			}
			in.Uses[port] = use
		}
	}
}

// StandsIn reports whether an entry is an import or an export.
func (in *Instance) StandsIn() bool { return in.Kind == KindImport || in.Kind == KindExport }

// OwedKey is the key of a service once its teardown is owed.
func OwedKey(name string, in *Instance) string { return name + owedMark + strconv.Itoa(in.Born) }

// ExportKey is the key of an export's stand-in. No instance's own name can hold a colon.
func ExportKey(export string) string { return exportPrefix + export }

// ExportName is what the configuration calls the export with this key.
func ExportName(key string) string { return strings.TrimPrefix(key, exportPrefix) }

// InstanceName is what the configuration calls, or called, the instance with this key.
func InstanceName(key string) string {
	name, _, _ := strings.Cut(key, owedMark)
	return name
}

// Services yields the instances of the configuration. Like its fellows, it goes in the order of the keys.
func (r *Record) Services() iter.Seq2[string, *Instance] { return r.ofKind(KindService) }

// Residents yields all that is on a machine: the services and the owed teardowns.
func (r *Record) Residents() iter.Seq2[string, *Instance] { return r.ofKind(KindService, KindOwed) }

// StandIns yields the imports and the exports.
func (r *Record) StandIns() iter.Seq2[string, *Instance] { return r.ofKind(KindImport, KindExport) }

// Imports yields the stand-ins for ports of other assemblies.
func (r *Record) Imports() iter.Seq2[string, *Instance] { return r.ofKind(KindImport) }

// Exports yields the stand-ins for the users in other assemblies.
func (r *Record) Exports() iter.Seq2[string, *Instance] { return r.ofKind(KindExport) }

func (r *Record) ofKind(kinds ...Kind) iter.Seq2[string, *Instance] {
	return func(yield func(string, *Instance) bool) {
		var keys []string
		for key, in := range r.Instances {
			if slices.Contains(kinds, in.Kind) {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		for _, key := range keys {
			if !yield(key, r.Instances[key]) {
				return
			}
		}
	}
}
