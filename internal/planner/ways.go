package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// ways is the result of the second stage: the way of each instance, and what those ways mean for each port. Only a
// chooser writes to it, and every round gets a new one.
type ways struct {
	// choices is indexed by instance.id.
	choices []choice
	// data is indexed by providePort.id. It always agrees with the provider's way.
	data []portData
	// uses is indexed by usePort.id. Unless the stage failed, it agrees with the ways of all providers.
	uses []usePlan
	// rebooters holds, by machine, the instances whose ways reboot it.
	rebooters map[string]map[*instance]bool
	// rolls is indexed by group.id. Unless the stage failed, it agrees with the ways of all members.
	rolls []roll
	// verified is indexed by instance.id, and is set once all ways are chosen.
	verified []bool
}

// choice is the way of one instance.
type choice struct {
	// way is never nil. It has no steps until the instance is planned.
	way     *way
	planned bool
	// requirements are those that the way was chosen for, without the optional ones that were dropped.
	requirements []requirement
	// own is the way that it would take if no other instance asked anything of it. It is nil where that does not
	// matter.
	own *way
}

func (w *ways) of(in *instance) *way { return w.choices[in.id].way }

func (w *ways) dataOf(p *providePort) *portData { return &w.data[p.id] }

// usesOf returns the plans of an instance's use ports, indexed by port number.
func (w *ways) usesOf(in *instance) []usePlan {
	if len(in.uses) == 0 {
		return nil
	}
	return w.uses[in.uses[0].id:][:len(in.uses)]
}

// closes reports whether the period that is under way at the start ends.
func (w *ways) closes(p *providePort) bool {
	return p.upAtStart() && (p.provider.removed() || w.of(p.provider).trace(p.port).released >= 0)
}

func (w *ways) lastEpoch(p *providePort) int {
	return p.provider.epochOffset(p.port) + len(w.of(p.provider).trace(p.port).epochs)
}

func (w *ways) everUp(p *providePort) bool { return p.upAtStart() || w.lastEpoch(p) > 0 }

// lastUseEpoch returns the last epoch of a use port, or Forever if that outlasts the program.
func (w *ways) lastUseEpoch(u *usePort) int {
	if u.activeAtEnd() {
		return concerto.Forever
	}
	return len(w.of(u.user).trace(u.port).epochs)
}

// interrupts reports whether a member that the user relies on goes down, or is replaced.
func (w *ways) interrupts(u *usePort, member *providePort) bool {
	old := u.before(member)
	return old != nil && u.is(isRelied, old) && w.closes(old)
}

// findVerified marks the instances whose threads end with their checks: those that are repaired, and those that come
// back or join in a turn. Founders are left out, since they may have to wait for each other.
func (w *ways) findVerified(a *assembly) {
	w.verified = make([]bool, len(a.instances))
	mark := func(in *instance) {
		w.verified[in.id] = w.verified[in.id] || !in.fixed && !in.entry.Founder && in.goal.Checked()
	}
	for _, in := range a.instances {
		w.verified[in.id] = !in.fixed && !in.removed() && in.entry.Repairing
	}
	for _, r := range w.rolls {
		for _, b := range r.batches {
			for _, s := range b {
				if s.servesAtEnd() {
					mark(s.after)
				}
			}
		}
	}
	for _, u := range w.uses {
		if !u.isList || !slices.ContainsFunc(u.relied, (*providePort).upAtStart) && len(u.roll.turns) == u.roll.out {
			continue
		}
		for _, m := range u.members {
			if m.upAtEnd() && w.lastEpoch(m) > 0 {
				mark(m.provider)
			}
		}
	}
}

// verifies reports whether an instance's thread ends with its checks.
func (w *ways) verifies(in *instance) bool { return w.verified[in.id] }
