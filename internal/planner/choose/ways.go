// Package choose gives every instance a way, providers first. Requirements go from providers to users, and bans go back when
// a user cannot follow. It also schedules the turns of each group, since a user that drains needs a renewal for each batch.
package choose

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
)

// Ways is the result of the second stage: the way of each instance, and what those ways mean for each port. Only a
// chooser writes to it, and every round gets a new one.
type Ways struct {
	// Choices is indexed by Instance.ID.
	Choices []Choice
	// data is indexed by ProvidePort.ID. It always agrees with the provider's way.
	data []PortData
	// Uses is indexed by UsePort.ID. Unless the stage failed, it agrees with the ways of all providers.
	Uses []UsePlan
	// Rebooters holds, by machine, the instances whose ways reboot it.
	Rebooters map[string]map[*reconcile.Instance]bool
	// Rolls is indexed by Group.ID. Unless the stage failed, it agrees with the ways of all members.
	Rolls []Roll
}

// Choice is the way of one instance.
type Choice struct {
	// way is never nil. It has no steps until the instance is planned.
	way     *search.Way
	Planned bool
	// Requirements are those that the way was chosen for, without the optional ones that were dropped.
	Requirements []search.Requirement
	// Own is the way that it would take if no other instance asked anything of it. It is nil where that does not
	// matter.
	Own *search.Way
}

func (w *Ways) Of(in *reconcile.Instance) *search.Way { return w.Choices[in.ID].way }

func (w *Ways) DataOf(p *reconcile.ProvidePort) *PortData { return &w.data[p.ID] }

// UsesOf returns the plans of an instance's use ports, indexed by port number.
func (w *Ways) UsesOf(in *reconcile.Instance) []UsePlan {
	if len(in.Uses) == 0 {
		return nil
	}
	return w.Uses[in.Uses[0].ID:][:len(in.Uses)]
}

// Closes reports whether the period that is under way at the start ends.
func (w *Ways) Closes(p *reconcile.ProvidePort) bool {
	return p.UpAtStart() && (p.Provider.Removed() || w.Of(p.Provider).Trace(p.Port).Released >= 0)
}

func (w *Ways) LastEpoch(p *reconcile.ProvidePort) int {
	return p.Provider.EpochOffset(p.Port) + len(w.Of(p.Provider).Trace(p.Port).Epochs)
}

func (w *Ways) EverUp(p *reconcile.ProvidePort) bool { return p.UpAtStart() || w.LastEpoch(p) > 0 }

// LastUseEpoch returns the last epoch of a use port, or Forever if that outlasts the program.
func (w *Ways) LastUseEpoch(u *reconcile.UsePort) int {
	if u.ActiveAtEnd() {
		return concerto.Forever
	}
	return len(w.Of(u.User).Trace(u.Port).Epochs)
}

// Interrupts reports whether a member that the user relies on goes down, or is replaced.
func (w *Ways) Interrupts(u *reconcile.UsePort, member *reconcile.ProvidePort) bool {
	old := u.Before(member)
	return old != nil && u.Is(reconcile.IsRelied, old) && w.Closes(old)
}

// Verifies reports whether an instance's thread ends with its checks. It does if anything has happened to it or its machine.
func (w *Ways) Verifies(in *reconcile.Instance) bool {
	acts := func(step search.Step) bool { return len(step.Fired) > 0 }
	return !in.Fixed && !in.Removed() && in.Goal.Checked() &&
		(in.OwesCheck() || in.Added || in.Undoes() || w.RebootOf(in) != "" || slices.ContainsFunc(w.Of(in).Steps, acts))
}
