package runner

import (
	"slices"
	"sync"

	"terraform-provider-concerto/internal/concerto"
)

// assemblyLocks are the `assembly:` locks, as a script holds them. The engine keeps its actions apart, but does not see
// an undo between two attempts. Giving an action its undo's locks from the start would stop actions that need each
// other from overlapping. A host's locks are taken for each script on the host, in the same way.
type assemblyLocks map[string]*sync.Mutex

// of returns the locks among names, in the one order in which all scripts take them.
func (l assemblyLocks) of(names []string) []*sync.Mutex {
	var locks []*sync.Mutex
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !concerto.SpansAssembly(name) {
			continue
		}
		if l[name] == nil {
			l[name] = &sync.Mutex{}
		}
		locks = append(locks, l[name])
	}
	return locks
}
