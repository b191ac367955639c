package planner

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// askedFor returns the digest of a behavior's trigger if that has changed, record.Requested if only `run` asks for
// the behavior, and otherwise "".
func (in *instance) askedFor(behavior string) string {
	if value, has := in.want.Triggers[behavior]; has && triggerDigest(value) != in.entry.Triggers[behavior] {
		return triggerDigest(value)
	}
	if slices.Contains(in.want.Operations, behavior) && !slices.Contains(in.entry.Operated, behavior) {
		return record.Requested
	}
	return ""
}

// recallOperations keeps what an interrupted apply has run only for an apply that asks for the very same.
func (r *reconciler) recallOperations(in *instance) {
	if in.entry.Operated == nil {
		return
	}
	if r.resumesRequest == nil {
		r.resumesRequest = new(record.FingerprintOf(r.target).Matches(r.prior.Digest))
	}
	if !*r.resumesRequest {
		in.entry.Operated = nil
	}
}

// findOperations demands what `run` asks for. A behavior whose trigger has changed too runs once.
func (r *reconciler) findOperations(in *instance) {
	for _, behavior := range in.want.Operations {
		req := requirement{kind: runTrigger, name: behavior}
		switch {
		case slices.Contains(in.entry.Operated, behavior):
			continue
		case !in.typ.HasBehavior(behavior):
			var possible bool
			if req, possible = r.restartOf(in); !possible {
				continue
			}
		}
		in.notes.operations = append(in.notes.operations, behavior)
		underWay := in.resume != nil && in.resume.Behavior == behavior && in.resume.Trigger != ""
		// One that is out of service already only has to come back.
		if underWay || slices.Contains(in.own, req) || req.kind == restart && in.start != in.goal && in.start.ActivePorts() <= req.port {
			continue
		}
		in.own = append(in.own, req)
		in.notes.reasons = append(in.notes.reasons, reason{text: "`run` asks for " + behavior, cause: in.name + "'s " + behavior, until: &req})
	}
}

// restartOf demands that an instance goes as far out of service as it would for a reboot.
func (r *reconciler) restartOf(in *instance) (req requirement, possible bool) {
	aside := in.goal.Aside(in.goal)
	if !in.goal.InService(in.want.Behaviors) {
		// It is stopped, and a restart starts nothing.
		return req, false
	}
	returns := func(s *concerto.State) bool { return slices.Contains(s.Reach((*concerto.Execution).Harmless), in.goal) }
	stuck := aside == in.goal && (in.goal.ActivePorts() > 0 || !slices.ContainsFunc(in.goal.Reach((*concerto.Execution).Harmless)[1:], returns))
	if stuck {
		r.refuse("An instance cannot restart", fmt.Sprintf(
			"%s has no way out of %s and back without a destructive or manual behavior. Give the type %s a transition such as stop, "+
				"or a behavior called restart.", in.name, phrase.Some(in.goal.Places()), in.typ.Name), "run")
	}
	return requirement{kind: restart, port: aside.ActivePorts()}, !stuck
}

// warnOfOperations tells what `run` asks for in vain.
func (r *reconciler) warnOfOperations() {
	var done, idle []string
	for name, want := range r.target.Instances {
		for _, behavior := range want.Operations {
			switch in := r.current[name]; {
			case in != nil && slices.Contains(in.notes.operations, behavior):
			case in != nil && slices.Contains(in.entry.Operated, behavior):
				done = append(done, name+":"+behavior)
			default:
				idle = append(idle, name+":"+behavior)
			}
		}
	}
	slices.Sort(done)
	if done != nil {
		r.warn("An operation does not run again", "The apply that was interrupted has run "+phrase.Some(done)+".")
	}
	slices.Sort(idle)
	if idle != nil {
		r.warn("An operation does not run", "Its instance is new, assumed, stopped, drained or lost: "+phrase.Some(idle)+".")
	}
}
