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

// way is a sequence of behaviors. It never changes, because instances with the same query share it.
type way struct {
	steps []Step
	end   *concerto.State
	// destructive is set when some step may lose data.
	destructive bool
	// traces is indexed by port number.
	traces []trace
}

// trace is what a way does to one port.
type trace struct {
	// epochs describes epoch 1 onwards. Epoch 0 is the one that is under way at the start.
	epochs []epoch
	// released is the step in which a period first ends, or -1.
	released int
}

// epoch says how an epoch of a port begins.
type epoch struct {
	step int
	// entry is false for a renewal.
	entry bool
}

func newWay(start *concerto.State, steps []Step) *way {
	w := &way{steps: steps, end: start, traces: make([]trace, len(start.Type.Ports))}
	for port := range w.traces {
		w.traces[port].released = -1
	}
	for i, step := range steps {
		w.end, w.destructive = step.To, w.destructive || step.Destructive
		for _, period := range step.Periods {
			t := &w.traces[period.Port]
			if !period.Continued || period.Renews() {
				t.epochs = append(t.epochs, epoch{i, !period.Continued})
			}
			if !period.Open && t.released < 0 {
				t.released = i
			}
		}
	}
	return w
}

func (w *way) trace(port int) *trace { return &w.traces[port] }

// firstEntry returns the number of the first epoch that enters the port, or 0 if none does.
func (t *trace) firstEntry() int {
	return 1 + slices.IndexFunc(t.epochs, func(e epoch) bool { return e.entry })
}

// meets reports whether the way does every demand and breaks no ban.
func (w *way) meets(requirements []requirement) bool {
	for _, req := range requirements {
		met := slices.ContainsFunc(w.steps, func(s Step) bool { return req.metBy(s.Execution) })
		if req.isDemand() && !met && !req.optional || req.isBan() && met {
			return false
		}
	}
	return true
}
