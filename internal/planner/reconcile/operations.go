package reconcile

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// AskedFor returns the digest of a behavior's trigger if that has changed, record.Requested if only `run` asks for
// the behavior, and otherwise "".
func (in *Instance) AskedFor(behavior string) string {
	if value, has := in.Want.Triggers[behavior]; has && triggerDigest(value) != in.Entry.Triggers[behavior] {
		return triggerDigest(value)
	}
	if slices.Contains(in.Want.Operations, behavior) && !slices.Contains(in.Entry.Operated, behavior) {
		return record.Requested
	}
	return ""
}

// recallOperations keeps what an interrupted apply has run only for an apply that asks for the very same.
func (r *reconciler) recallOperations(in *Instance) {
	if in.Entry.Operated == nil {
		return
	}
	if r.resumesRequest == nil {
		r.resumesRequest = new(record.FingerprintOf(r.Target).Matches(r.Prior.Digest))
	}
	if !*r.resumesRequest {
		in.Entry.Operated = nil
	}
}

// findOperations demands what `run` asks for. A behavior whose trigger has changed too runs once.
func (r *reconciler) findOperations(in *Instance) {
	for _, behavior := range in.Want.Operations {
		req := search.Requirement{Kind: search.RunTrigger, Name: behavior}
		switch {
		case slices.Contains(in.Entry.Operated, behavior):
			continue
		case !in.Type.HasBehavior(behavior):
			var possible bool
			req, possible = r.restartOf(in)
			if !possible {
				continue
			}
		}
		in.Notes.Operations = append(in.Notes.Operations, behavior)
		underWay := in.Resume != nil && in.Resume.Behavior == behavior && in.Resume.Trigger != ""
		// One that is out of service already only has to come back.
		if underWay || slices.Contains(in.Own, req) || req.Kind == search.Restart && in.Start != in.Goal && in.Start.ActivePorts() <= req.Port {
			continue
		}
		in.Own = append(in.Own, req)
		in.Notes.Reasons = append(in.Notes.Reasons, Reason{Text: "`run` asks for " + behavior, Cause: in.Name + "'s " + behavior, Until: &req})
	}
}

// restartOf demands that an instance goes as far out of service as it would for a reboot.
func (r *reconciler) restartOf(in *Instance) (req search.Requirement, possible bool) {
	aside := in.Goal.Aside(in.Goal)
	if !in.Goal.InService(in.Want.Behaviors) {
		// It is stopped, and a restart starts nothing.
		return req, false
	}
	returns := func(s *concerto.State) bool { return slices.Contains(s.Reach((*concerto.Execution).Harmless), in.Goal) }
	stuck := aside == in.Goal && (in.Goal.ActivePorts() > 0 || !slices.ContainsFunc(in.Goal.Reach((*concerto.Execution).Harmless)[1:], returns))
	if stuck {
		r.refuse("An instance cannot restart", fmt.Sprintf(
			"%s has no way out of %s and back without a destructive or manual behavior. Give the type %s a transition such as stop, "+
				"or a behavior called restart.", in.Name, phrase.Some(in.Goal.Places()), in.Type.Name), "run")
	}
	return search.Requirement{Kind: search.Restart, Port: aside.ActivePorts()}, !stuck
}

// warnOfOperations tells what `run` asks for in vain.
func (r *reconciler) warnOfOperations() {
	var done, idle []string
	for name, want := range r.Target.Instances {
		for _, behavior := range want.Operations {
			switch in := r.current[name]; {
			case in != nil && slices.Contains(in.Notes.Operations, behavior):
			case in != nil && slices.Contains(in.Entry.Operated, behavior):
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
