package config

import (
	"maps"
	"slices"
	"time"
)

// shortestWindow leaves time for a log-in.
const shortestWindow = time.Second

// window reads a `confirm_within`.
func (n Node) window() time.Duration {
	window := n.Duration(shortestWindow)
	if n.Absent() {
		return 0
	}
	if window < shortestWindow {
		n.Errorf("Must be at least %s, so that a log-in fits in. To do without the guard, leave the key out.", shortestWindow)
	}
	return window
}

// checkConfirmations refuses each `confirm_within` that could not bring a host back.
func (t *typeInfo) checkConfirmations(transitions Node) {
	for _, name := range transitions.value.Keys {
		n, d := transitions.Get(name), t.def.Transitions[name]
		undo, known := t.def.Transitions[d.Undo]
		switch key := n.Get("confirm_within"); {
		case key.Absent() || !key.Known():
		case n.Get("undo").Absent():
			key.Errorf(`Needs an "undo", which the host runs if no new log-in confirms the script in time.`)
		case d.Reboots:
			key.Errorf(`Cannot go with "reboots": the reboot would end the host's wait for the confirmation.`)
		case t.partial || n.reader.unknowns > 0:
		case d.Run == "":
			key.Errorf(`Without "run" there is no script to confirm.`)
		case known && undo.Run == "" && !t.placesFile(name):
			key.Errorf(`Its undo, %s, has no "run", so nothing would let a locked-out provider back in.`, quote(d.Undo))
		}
	}
}

func (t *typeInfo) placesFile(transition string) bool {
	for _, param := range t.def.Params {
		if param.File != nil && slices.Contains(param.AppliedBy, transition) {
			return true
		}
	}
	return false
}

// checkProtection refuses `protect` on an instance whose way out of a lock-out is destructive. A type that is not known has none.
func (t *typeInfo) checkProtection(protect Node) {
	if t == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(t.def.Transitions)) {
		if d := t.def.Transitions[name]; d.ConfirmWithin > 0 && t.def.Transitions[d.Undo].Destructive {
			protect.Errorf("The transition %s has confirm_within, and protect would leave out its undo, %s, which is destructive. "+
				"Give it a harmless undo, or set destructive = false on that one.", quote(name), quote(d.Undo))
		}
	}
}
