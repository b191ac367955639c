package ledger

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Rescue returns what the undo of a transition with `confirm_within` sees: the values from before the change, also those that
// an earlier transition has replaced.
func (l *Ledger) Rescue(task *Task, undo string) Inputs {
	e, inputs := task.Entry, l.current(task, undo)
	for name, previous := range e.Previous {
		// In a revert the previous values are the new ones. An earlier secret may have left the provider block.
		if _, declared := inputs.Params[name]; declared && !e.Restored && previous.Value.Kind != concerto.Secret {
			inputs.Params[name] = previous.Value
		}
	}
	for name, def := range l.Record.TypeOf(e).Def.Params {
		if inputs.Params[name].Kind == concerto.Upload && slices.Contains(def.AppliedBy, undo) {
			inputs.Uploads = append(inputs.Uploads, name)
		}
	}
	return inputs
}

// Rescued notes that the host has run the undo of a task's attempt by itself.
func (l *Ledger) Rescued(task *Task, succeeded bool) {
	l.dirty[task.account], task.untried = true, nil
	l.Record.NoteRescue(task.Entry, task.account.tokens[task.index], succeeded)
}
