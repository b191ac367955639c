package runner

import (
	"cmp"

	"terraform-provider-concerto/internal/host"
)

// arm gives an attempt with `confirm_within` what its host is to do if no confirmation comes: put back the files of the
// change, each as the account that keeps it, and run the undo.
func (r *run) arm(a *attempt, j *job) {
	if a.def.ConfirmWithin == 0 {
		return
	}
	undo := Action(r.record, j.Instance, j.Entry, a.def.Undo, r.Ledger.Rescue(j.Task, a.def.Undo), r.Secrets)
	undo.Script = cmp.Or(undo.Script, ":")
	var restores Chores
	r.files(j.Instance, j.Entry).Plain(&restores, host.Restore, j.Entry.ChangedFiles())
	var rescues []host.Action
	for _, c := range restores {
		rescues = append(rescues, c.Action)
	}
	a.action.Confirmation = host.Confirmation{Within: a.def.ConfirmWithin, Rescues: append(rescues, undo)}
	a.action.Mask = append(a.action.Mask, undo.Mask...)
}

// refusalOfRescue asks the permit about the undo that goes to the host with an attempt.
func (r *run) refusalOfRescue(a *attempt) string {
	if a.action.Confirmation.Within == 0 {
		return ""
	}
	undo := a.request
	undo.Transition, undo.Listed = a.def.Undo, false
	undo.Destructive = r.record.TypeOf(undo.Entry).Def.Transitions[undo.Transition].Destructive
	if why := r.Permit(undo); why != "" {
		return "its undo could not be armed: " + why
	}
	return ""
}
