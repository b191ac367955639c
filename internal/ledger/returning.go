package ledger

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// doubt notes the ports that an instance was in when its machine went off. The planner has it leave them once.
func (a *account) doubt(t *concerto.Type) {
	if a.start == nil || !a.entry.Returning {
		return
	}
	for port, def := range t.Ports {
		if a.start.Active[port] && def.EndsWithItsMachine() {
			a.doubted = append(a.doubted, port)
		}
	}
}

// leave takes the ports for which left is true off the doubted ones.
func (a *account) leave(left func(port int) bool) { a.doubted = slices.DeleteFunc(a.doubted, left) }

// trust ends an instance's return once nothing from before the loss is left.
// What it enters from now on is new, and the plan after an interrupt must not have it leave that again.
func (a *account) trust() {
	if e := a.entry; len(a.doubted)+len(e.Undo)+len(e.Unfreed) == 0 && !a.change.Removed {
		e.Returning = false
	}
}
