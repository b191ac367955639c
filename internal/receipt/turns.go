package receipt

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// What follows an instance's last action leaves no receipt: the end of its behavior, its check and its soak. The rules in this
// file draw it from the facts, and leave owed what they cannot show.

// finish ends a behavior that has no script left to run, and no port left to enter.
func (f *folder) finish(key string, in *record.Instance, arrival *record.Arrival) {
	pending := func(token record.Token) bool { return token.State == record.Running || token.State == record.Failed }
	if in.Progress == nil || len(in.Undo) > 0 || slices.ContainsFunc(in.Progress.Tokens, pending) {
		return
	}
	t := f.TypeOf(in)
	state, _ := in.State(t) // The fact has been checked.
	rest := state.Run(in.Progress.Behavior)
	if slices.ContainsFunc(rest.Possible, func(i int) bool { return t.Transitions[i].Run != "" || len(t.Transitions[i].Applies) > 0 }) {
		return
	}
	for port, def := range t.Ports {
		if def.Kind == concerto.Use && rest.To.Active[port] && !state.Active[port] && !enteredBy(in, port, t) {
			return
		}
	}
	// A switch may have led it elsewhere than planned.
	if arrival == nil || !arrival.Removed && !slices.Equal(rest.To.Places(), in.Progress.Goal) {
		in.EndBehavior(rest.To, in.Behaviors)
		return
	}
	if arrival.Removed {
		if in.Assumed != "" {
			f.Spent[record.InstanceName(key)] = in.Assumed
		}
		if in.EndBehavior(rest.To, nil); len(in.Files) == 0 {
			f.drop(key)
		}
		return
	}
	returning := in.Returning && f.isLate(f.latest[in], in.Host)
	in.EndBehavior(rest.To, arrival.Behaviors)
	in.Owe(*arrival)
	in.Arrive(*arrival)
	in.Returning = returning
}

// enteredBy reports whether the action that has just ended was within a port.
func enteredBy(in *record.Instance, port int, t *concerto.Type) bool {
	return slices.ContainsFunc(in.Progress.Tokens, func(token record.Token) bool {
		i, _ := t.TransitionIndex(token.Transition)
		return token.State == record.Done && t.InGroup(port, t.OnSpot(i))
	})
}

// regroup takes over what an instance's group was like.
func (f *folder) regroup(in *record.Instance, fact *Fact) {
	if in.Group == "" {
		return
	}
	g := f.Groups[in.Group]
	for _, a := range fact.attached {
		if a.Group != nil {
			settings := *a.Group
			settings.Evict, settings.Last = g.Evict, g.Last
			g.Group, g.Founders = settings, a.Founders
		}
	}
	g.Reverting = fact.Turn.Reverting
	for _, s := range in.SideRuns {
		if s.Evicts == "" {
			continue
		}
		if leaver := f.Instances[s.Evicts]; leaver != nil && leaver.Born < fact.Applies {
			leaver.Membership = record.Membership{}
		}
		if !slices.Contains(g.Evictions, s.Evicts) {
			g.Evictions = append(slices.Clip(g.Evictions), s.Evicts)
		}
	}
	f.Groups[in.Group] = g
	if fact.Turn.Batch > 0 {
		f.batches[in.Group] = fact
	}
}

// landSideRun reports whether an undo or an eviction has succeeded, and then notes that.
func (f *folder) landSideRun(in *record.Instance, s record.SideRun, succeeded func(run string) (map[string]string, bool)) bool {
	if _, ended := succeeded(s.Run); !ended {
		return false
	}
	if s.Evicts == "" {
		in.EndUndo(s.Undo, s.After)
		f.UndoSucceeded(in)
	} else if _, known := f.Groups[in.Group]; known {
		f.Evicted(in.Group, s.Evicts)
	}
	return true
}

// endTurn lets off a member's soak if a later batch of the same run has begun.
func (f *folder) endTurn(in *record.Instance, fact *Fact) {
	if last := f.batches[in.Group]; last != nil && last.Applies == fact.Applies && last.Turn.Batch > fact.Turn.Batch && fact.Turn.Batch > 0 {
		in.Soaking = false
	}
}
