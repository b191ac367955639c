package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// resolveFaults decides where an instance starts: where it rests, where drift sends it, or in its unfinished
// behavior. It reports false if the type no longer has that place.
func (r *reconciler) resolveFaults(in *Instance, before *concerto.Type) bool {
	e := in.Entry
	in.Unproven = r.Start.Conditions(e).Any(record.Underway|record.OwesCheck) || e.Soaking
	troubled := e.Progress != nil || len(e.Drift) > 0 || e.Returning
	var mayHold []string
	if troubled {
		mayHold = r.claimsInDoubt(in, before)
		r.doubtReturning(in)
	}
	if e.Progress != nil {
		exit, failedExit := e.FailedExit(before)
		if failedExit && e.StillUp {
			returnToPlace(e, before, exit)
		}
		for i := range e.Progress.Tokens {
			if token := &e.Progress.Tokens[i]; token.State == record.Running {
				in.InFlight = append(in.InFlight, token.Transition)
				e.Succeed(token, before.Def.Transitions[token.Transition].To[0], nil)
			}
		}
		if len(e.Progress.Finished) == 0 && !e.Progress.Has(record.Failed) {
			r.dropProgress(in)
		} else if why := r.reasonToAbandon(in); why == "" {
			r.continueBehavior(in)
		} else if !complete(e, before) {
			r.abandon(in, before, why)
			// Falling back does not show that it still serves there.
			e.Repairing = e.Repairing || failedExit && !e.StillUp
		}
	}
	e.StillUp = false
	if len(e.Undo) == 0 {
		e.Undo = e.FailedUndos
	}
	e.FailedUndos = nil
	r.withholdUndos(in)
	r.heal(in)
	e.DropUndo(func(name string) bool { _, ok := in.Type.Def.Transitions[name]; return !ok })
	var err error
	in.Start, err = e.State(in.Type)
	if err != nil {
		r.refuse("An instance is on a place that is gone",
			fmt.Sprintf("%s is at %s, but %v. Keep the place until the instance has left it, "+
				"or say where the instance is now with `assume = { places = [...] }`.",
				in.Name, phrase.Some(e.Places), err), "instances", in.Name)
		return false
	}
	if troubled || len(e.Unfreed) > 0 {
		r.keepUnfreed(in, mayHold, troubled)
	}
	if in.Resume != nil {
		in.Resume.Execution = in.Start.Run(e.Progress.Behavior)
	}
	return true
}

// returnToPlace puts an instance back on the place that it failed to leave, and where its check still passes.
func returnToPlace(e *record.Instance, t *concerto.Type, place string) {
	for i := range e.Progress.Tokens {
		if token := &e.Progress.Tokens[i]; token.State == record.Failed {
			e.Reset(token, t.Def.Transitions[token.Transition].Undo)
		}
	}
	e.Places, e.Progress.Tokens = append(slices.Clone(e.Places), place), nil
}

// triggerGoesFirst reports whether a trigger that came after a failure can run without the action that failed.
func (r *reconciler) triggerGoesFirst(in *Instance) bool {
	e, t := in.Entry, in.Type
	if !e.Progress.Has(record.Failed) || in.Drained || e.Progress.Triggers == TriggersDigest(in.Want) {
		return false
	}
	var failed []int
	for _, token := range e.Progress.Tokens {
		if i, _ := t.TransitionIndex(token.Transition); token.State == record.Failed {
			failed = append(failed, i)
		}
	}
	avoids := func(x *concerto.Execution) bool {
		return !slices.ContainsFunc(x.Possible, func(i int) bool { return slices.Contains(failed, i) })
	}
	trial := e.Clone()
	enterReachedPlaces(trial, t)
	places, _ := fallback(trial, t)
	from, err := t.Resting(places)
	if err != nil {
		return false
	}
	for _, state := range from.Reach(func(x *concerto.Execution) bool { return x.Harmless() && avoids(x) }) {
		for _, behavior := range state.Enabled() {
			x := state.Run(behavior)
			if behavior != e.Progress.Behavior && in.AskedFor(behavior) != "" && len(x.Fired) > 0 && avoids(x) {
				in.failed = failed
				return true
			}
		}
	}
	return false
}

// withholdUndos lets a protected instance go on from a failed action without the undo, if that is destructive.
func (r *reconciler) withholdUndos(in *Instance) {
	in.Entry.DropUndo(func(name string) bool {
		withheld := in.Entry.Protect && in.Type.Def.Transitions[name].Destructive
		if withheld && !in.Removed() {
			r.warn("A destructive undo is left out", fmt.Sprintf(
				"%s has `protect` set, so it goes on from its failed action without running %s first.", in.Name, name))
		}
		return withheld
	})
}

// dropProgress forgets a behavior whose actions turned out never to have started.
func (r *reconciler) dropProgress(in *Instance) {
	in.Entry.Places = in.Entry.Progress.From
	r.leaveBehavior(in)
}

// leaveBehavior ends the unfinished behavior. If it was a listed one, it counts as not yet run.
func (r *reconciler) leaveBehavior(in *Instance) {
	e := in.Entry
	if e.Progress.Listed && len(e.Behaviors) > 0 {
		e.Behaviors, in.halfway = e.Behaviors[:len(e.Behaviors)-1], true
	}
	e.Progress = nil
}

// reasonToAbandon says why the unfinished behavior cannot go on. It returns "" if it can.
func (r *reconciler) reasonToAbandon(in *Instance) string {
	e := in.Entry
	if in.Removed() {
		// A teardown that was under way goes on, or a fork's finished branches would run again.
		if e.Progress.Goal == nil && in.Type.HasBehavior(e.Progress.Behavior) && !in.Forgotten && !r.request.AbandonAll {
			return ""
		}
		return "it is removed"
	}
	if _, err := e.State(in.Type); err != nil || !in.Type.HasBehavior(e.Progress.Behavior) {
		return "its type has changed"
	}
	if !slices.Equal(e.Progress.Goal, in.Goal.Places()) {
		return "its goal has changed"
	}
	begun := in.Want.Behaviors[:min(len(e.Behaviors), len(in.Want.Behaviors))]
	if e.Progress.Listed && !slices.Equal(e.Behaviors, begun) {
		return "its behaviors have changed"
	}
	if e.Progress.Trigger == record.Requested && in.AskedFor(e.Progress.Behavior) == "" {
		return "an operation is not tried again"
	}
	if e.Progress.Trigger != "" && in.AskedFor(e.Progress.Behavior) == "" {
		return "its trigger was taken back"
	}
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		param, def := e.Params[name], in.Type.Def.Params[name]
		applied := len(def.AppliedBy) > 0 && !param.Fresh && !param.Pending()
		if applied && param.Value != r.Start.KeepFor(param, in.Want.Params[name]) {
			return "its parameter " + name + " has changed"
		}
	}
	if r.triggerGoesFirst(in) {
		return "a new trigger goes first"
	}
	if r.request.AbandonAll {
		return "no plan goes on from there"
	}
	return ""
}

// continueBehavior makes the unfinished behavior the instance's first step. Its failed actions run again.
func (r *reconciler) continueBehavior(in *Instance) {
	e := in.Entry
	r.Resumes = true
	// A trigger that changed again is served by the rest of the behavior only if nothing of it has finished.
	if e.Progress.Trigger != "" && len(e.Progress.Finished) == 0 {
		e.Progress.Trigger = in.AskedFor(e.Progress.Behavior)
	}
	in.Resume = &search.Step{Trigger: e.Progress.Trigger}
	if e.Progress.Listed {
		in.Resume.Listed = len(e.Behaviors)
	}
	r.explain(in, "its "+e.Progress.Behavior+" is unfinished", in.Name+"'s unfinished "+e.Progress.Behavior)
	for i := range e.Progress.Tokens {
		if token := &e.Progress.Tokens[i]; token.State == record.Failed {
			e.Reset(token, in.Type.Def.Transitions[token.Transition].Undo)
		}
	}
}

// complete ends a behavior whose actions have all succeeded, and reports
// whether it was one. Abandoning it would run its trigger a second time.
func complete(e *record.Instance, t *concerto.Type) bool {
	state, err := e.State(t)
	if err != nil || !e.Progress.Has(record.Done) {
		return false
	}
	rest := state.Run(e.Progress.Behavior)
	if len(rest.Possible) > 0 {
		return false
	}
	e.Served(e.Progress.Behavior, e.Progress.Trigger)
	e.Progress, e.Places = nil, rest.To.Places()
	return true
}

func (r *reconciler) abandon(in *Instance, t *concerto.Type, why string) {
	e, progress := in.Entry, in.Entry.Progress
	enterReachedPlaces(e, t)
	for i := range progress.Tokens {
		if token := &progress.Tokens[i]; token.State == record.Failed {
			// The undo is named by today's type, if that still has the transition.
			if _, kept := in.Type.Def.Transitions[token.Transition]; kept {
				e.Reset(token, in.Type.Def.Transitions[token.Transition].Undo)
			} else {
				e.Reset(token, t.Def.Transitions[token.Transition].Undo)
			}
		}
	}
	var left []string
	e.Places, left = fallback(e, t)
	for _, name := range left {
		i, _ := t.TransitionIndex(name)
		for _, param := range t.Transitions[i].Applies {
			e.DistrustParam(param)
		}
		for _, port := range t.Transitions[i].Takes {
			e.DistrustPort(t.Ports[port].Name)
		}
	}
	r.leaveBehavior(in)
	r.explain(in, "its "+progress.Behavior+" is abandoned", in.Name+"'s abandoned "+progress.Behavior)
	detail := fmt.Sprintf("%s gives up %s, because %s, and falls back to %s.",
		in.Name, progress.Behavior, why, phrase.Some(e.Places))
	if len(left) > 0 {
		detail += " These actions finished and stay in effect: " + phrase.Some(left) + "."
	}
	if !in.Forgotten {
		r.warn("An unfinished behavior is abandoned", detail)
	}
}

// enterReachedPlaces puts finished actions' tokens on their place where only a
// port held them back, so that a service that did start is stopped again.
func enterReachedPlaces(e *record.Instance, t *concerto.Type) {
	state, err := e.State(t)
	if err != nil {
		return
	}
	expected := map[string]bool{}
	for _, i := range state.Run(e.Progress.Behavior).Possible {
		for _, to := range t.Transitions[i].To {
			expected[to] = true
		}
	}
	e.Progress.Tokens = slices.DeleteFunc(e.Progress.Tokens, func(token record.Token) bool {
		if token.State != record.Done || expected[token.To] {
			return false
		}
		e.Places = append(slices.Clone(e.Places), token.To)
		return true
	})
}

func fallback(e *record.Instance, t *concerto.Type) (places, left []string) {
	progress := e.Progress
	// passed lists, in order, the places on every path to a place.
	passed := map[string][]string{}
	for _, place := range progress.From {
		passed[place] = []string{place}
	}
	common := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(place string) bool { return !slices.Contains(b, place) })
	}
	departed := map[string]bool{}
	for _, ending := range progress.Finished {
		from := t.Def.Transitions[ending.Transition].From
		departed[from] = true
		path := append(slices.Clone(passed[from]), ending.To)
		if known, joined := passed[ending.To]; joined {
			path = common(known, path)
		}
		passed[ending.To] = path
	}
	var moved []string
	for _, token := range progress.Tokens {
		from := t.Def.Transitions[token.Transition].From
		moved, departed[from] = append(moved, from), true
	}
	for _, place := range e.Places {
		if slices.Contains(progress.From, place) && !departed[place] {
			places = append(places, place)
		} else {
			moved = append(moved, place)
		}
	}
	var shared []string
	for i, place := range moved {
		if i == 0 {
			shared = passed[place]
		}
		shared = common(shared, passed[place])
	}
	if len(shared) > 0 {
		places = append(places, shared[len(shared)-1])
	} else if len(moved) > 0 {
		places = append(places, progress.From...)
	}
	for _, ending := range progress.Finished {
		from := t.Def.Transitions[ending.Transition].From
		if len(shared) == 0 || slices.Contains(passed[from], shared[len(shared)-1]) {
			left = append(left, ending.Transition)
		}
	}
	slices.Sort(places)
	return slices.Compact(places), left
}

// dropStaleFindings has an edited check run, if the old one had found something. That says nothing of what the new one finds.
func dropStaleFindings(in *Instance, before *concerto.Type) {
	e := in.Entry
	for _, place := range e.Places {
		check, checked := in.Type.Def.Checks[place]
		digest, drifted := e.Drift[place]
		if !drifted && e.Finding != "" {
			digest = record.CheckDigest(before.Def.Checks[place])
		}
		if checked && digest != "" && digest != record.CheckDigest(check) {
			e.Repairing = true
			if e.Finding == record.FoundUnchecked {
				e.Finding = ""
			}
		}
	}
}

// heal sends an instance whose check failed back to that check's fallback.
func (r *reconciler) heal(in *Instance) {
	e := in.Entry
	for _, place := range slices.Sorted(maps.Keys(e.Drift)) {
		check, checked := in.Type.Def.Checks[place]
		at := slices.Index(e.Places, place)
		if !checked || at < 0 || record.CheckDigest(check) != e.Drift[place] {
			continue
		}
		e.Places = slices.Clone(e.Places)
		e.Places[at] = check.Fallback
		slices.Sort(e.Places)
		e.Places = slices.Compact(e.Places)
		if check.Undo != "" && !slices.Contains(e.Undo, check.Undo) {
			e.Undo = append(slices.Clone(e.Undo), check.Undo)
		}
		e.Repairing = true
		if !e.Returning {
			r.explain(in, "its check of "+place+" failed", in.Name+"'s drift")
		}
	}
	e.Drift = nil
}
