package planner

import (
	"slices"

	"terraform-provider-concerto/internal/store/record"
)

// losses is what a change may destroy.
type losses struct {
	// actions names the transitions with a script that may run and are destructive, as an action or as an undo.
	actions []string
	// some is set for a destructive transition without a script too, and forbidden if `protect` forbids one.
	some, forbidden bool
}

// lossesOf follows every route to a destructive transition: the way with all arms of its
// switches, the actions in flight, the undos that are owed, and those between retries.
func lossesOf(in *instance, w *way) losses {
	var found losses
	e, transitions := in.entry, in.typ.Def.Transitions
	note := func(name string, listed bool) {
		if tr := transitions[name]; tr.Destructive && !in.forgotten {
			found.some, found.forbidden = true, found.forbidden || !e.MayLoseData(listed)
			if tr.Run != "" {
				found.actions = append(found.actions, name)
			}
		}
	}
	noteAttempts := func(name string, listed bool) {
		note(name, listed)
		// A protected instance is retried without such an undo.
		if tr := transitions[name]; tr.Retries > 0 && tr.Run != "" && !e.Protect {
			note(tr.Undo, false)
		}
	}
	for _, step := range w.steps {
		for _, i := range step.Possible {
			noteAttempts(in.typ.Transitions[i].Name, step.Listed > 0)
		}
	}
	// An action in flight may turn out not to have started, and then runs in this apply.
	for _, name := range in.inFlight {
		noteAttempts(name, in.resume == nil || in.resume.Listed > 0)
	}
	for _, name := range e.Undo {
		note(name, false)
	}
	slices.Sort(found.actions)
	found.actions = slices.Compact(found.actions)
	return found
}

// Destructive lists, as "instance.transition", every destructive action that may run.
func (p *Plan) Destructive() []string {
	names := []string{}
	for _, c := range p.Changes {
		for _, transition := range c.Destructive {
			names = append(names, record.InstanceName(c.Instance)+"."+transition)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
