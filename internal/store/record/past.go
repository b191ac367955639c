package record

import (
	"cmp"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
)

// Past is what a revert needs to know of an instance: how its previous configuration differs from the one being applied,
// and what has run since. It lasts until an apply finishes or a revert ends. Its maps and slices are replaced, never written.
type Past struct {
	// Previous holds the parameters that differ, as they were.
	Previous map[string]Param `json:"previous,omitempty"`
	// Touched is set once the change has run something on it.
	Touched bool `json:"touched,omitempty"`

	// PreviousType is the key of its type, if that has been edited.
	PreviousType string `json:"previous_type,omitempty"`
	// PreviousConnections holds the ports that differ. One that was not connected has no members.
	PreviousConnections map[string]concerto.Connection `json:"previous_connections,omitempty"`
	// PreviousTriggers holds the digests that differ, and "" for a trigger that is new.
	PreviousTriggers map[string]string `json:"previous_triggers,omitempty"`
	// PreviousBehaviors is nil unless the list differs. OtherGoal is set if it also led elsewhere.
	PreviousBehaviors *[]string `json:"previous_behaviors,omitempty"`
	OtherGoal         bool      `json:"other_goal,omitempty"`
	Fate              Fate      `json:"fate,omitempty"`

	// Edited lists the transitions that have run with an edited script, and not with the previous one since.
	Edited []string `json:"edited,omitempty"`
	// Final is the first transition that has begun and is not taken back. Destroyed is set if any was destructive.
	Final     string `json:"final,omitempty"`
	Destroyed bool   `json:"destroyed,omitempty"`
	// Restored is set once a revert has made the previous configuration the entry's own again.
	Restored bool `json:"restored,omitempty"`
}

// Fate is what a change does to an instance, where that is more than an edit.
type Fate string

// The fates.
const (
	Added    Fate = "added"
	Replaced Fate = "replaced"
	Assumed  Fate = "assumed"
	Removed  Fate = "removed"
	// Follows is for one whose only change is what a provider offers, where that provider does not revert with it.
	Follows Fate = "follows"
)

// Differs reports whether there is a configuration to go back to. A trigger, or a behavior that leads nowhere else, is an event.
func (p *Past) Differs() bool {
	return len(p.Previous)+len(p.PreviousConnections) > 0 || p.PreviousType != "" || p.OtherGoal || p.Fate == Removed
}

// Changes reports whether anything is asked of the instance itself.
func (p *Past) Changes() bool {
	return p.Differs() || p.Fate != "" || len(p.PreviousTriggers) > 0 || p.PreviousBehaviors != nil || p.Final != ""
}

// IsNew reports whether the instance has no previous configuration.
func (p *Past) IsNew() bool { return p.Fate == Added || p.Fate == Replaced || p.Fate == Assumed }

// NoteBegun notes that a change has begun a transition of an instance, or its script as an undo.
func (r *Record) NoteBegun(in *Instance, transition string, undo bool) {
	t := r.TypeOf(in)
	def := t.Def.Transitions[transition]
	in.Touched = true
	if def.Destructive || def.Final {
		in.Final, in.Destroyed = cmp.Or(in.Final, transition), in.Destroyed || def.Destructive
	}
	if undo || in.PreviousType == "" || slices.Contains(in.Edited, transition) || in.Progress != nil && in.Progress.Trigger == Requested {
		return
	}
	old, known := r.compiled[in.PreviousType].Def.Transitions[transition]
	if known && old.Run != def.Run && !onlyTakesDown(t, transition, in.Progress) {
		in.Edited = append(slices.Clip(in.Edited), transition)
	}
}

// onlyTakesDown reports whether nothing of a transition's script stays in effect: it takes in no value, and leaves a port or the goal.
func onlyTakesDown(t *concerto.Type, transition string, p *Progress) bool {
	i, _ := t.TransitionIndex(transition)
	tr := &t.Transitions[i]
	from, to := t.StateOf(concerto.Spot(tr.Source)), t.StateOf(concerto.Spot(tr.Dests[0]))
	leavesGoal := from != to && p != nil && slices.Contains(p.Goal, tr.From)
	return len(tr.Applies) == 0 && (leavesGoal || to.ActivePorts() < from.ActivePorts())
}

// NoteRedone notes that a revert has begun a transition with its previous script.
func (in *Instance) NoteRedone(transition string) {
	if in.Restored && slices.Contains(in.Edited, transition) {
		in.Edited = slices.DeleteFunc(slices.Clone(in.Edited), func(name string) bool { return name == transition })
	}
}

// PreviousTypeOf is the type that an instance had before the change.
func (r *Record) PreviousTypeOf(in *Instance) *concerto.Type {
	return r.compiled[cmp.Or(in.PreviousType, in.Type)]
}

// TypeKeys lists the types that an entry names.
func (in *Instance) TypeKeys() []string {
	return slices.Compact([]string{in.Type, cmp.Or(in.PreviousType, in.Type)})
}

// Reverting lists the groups whose revert has not ended, or else the assembly's name if its own has not.
func (r *Record) Reverting() []string {
	if r.RevertsAll {
		return []string{r.Name}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Groups)), func(name string) bool { return !r.Groups[name].Reverting })
}

// InRevert reports whether a revert that has not ended covers an instance.
func (r *Record) InRevert(in *Instance) bool {
	return in.Kind == KindService && (r.RevertsAll || r.Groups[in.Group].Reverting)
}

// ResumesRevert reports whether an apply of a target has to end a revert, in place of making the change again.
func (r *Record) ResumesRevert(target *concerto.Target) bool {
	stillReverts := func(group string) bool { return target.Reverts || !r.RevertsAll && target.Groups[group].Reverts }
	sameHost := func(old, now concerto.Host) bool {
		return old.SameMachine(now, true) == concerto.Same && old.State == now.State
	}
	if !slices.ContainsFunc(r.Reverting(), stillReverts) || !FingerprintOf(target).Matches(r.Digest) {
		return false
	}
	hosts := r.Hosts()
	maps.DeleteFunc(hosts, func(key string, _ concerto.Host) bool { return IsRetired(key) })
	return maps.EqualFunc(hosts, target.Hosts, sameHost)
}

// IsBack reports whether an instance is well and at its goal, with its previous scripts, values and providers in effect.
func (r *Record) IsBack(in *Instance) bool {
	if !r.AtGoal(in) || in.IsNew() || in.Fate == Follows || in.Final != "" || r.TypeOf(in) != r.PreviousTypeOf(in) || len(in.Edited) > 0 ||
		in.PreviousBehaviors != nil && !slices.Equal(in.Behaviors, *in.PreviousBehaviors) || in.HasServedTrigger() {
		return false
	}
	state := r.Serving(in)
	for name, previous := range in.Previous {
		// On a stopped instance, the value waits for the next start.
		if p := in.Params[name]; p.Wanted() != previous.Value || p.Pending() && state.InService(in.Behaviors) || in.SecretIsGone(name) {
			return false
		}
	}
	for name, previous := range in.PreviousConnections {
		use, t := in.Uses[name], r.TypeOf(in)
		port, declared := t.PortIndex(concerto.Use, name)
		isRead := func(b Binding, ref concerto.PortRef) bool { return b.PortRef == ref }
		if declared && state.Active[port] && !t.Def.Uses[name].Passive && (use.Dirty || !slices.EqualFunc(use.Read, previous.Members, isRead)) {
			return false
		}
	}
	return true
}

// HasServedTrigger reports whether a trigger has run, or is on record, that the previous configuration did not have.
func (in *Instance) HasServedTrigger() bool {
	for behavior, previous := range in.PreviousTriggers {
		if in.Triggers[behavior] != previous {
			return true
		}
	}
	return false
}

// SecretIsGone reports whether the previous value of a parameter was a secret that has since changed under its key.
func (in *Instance) SecretIsGone(param string) bool {
	previous, now := in.Previous[param], in.Params[param]
	return previous.Rotated() || now.Value.SameSecret(previous.Value) && now.Edition() > previous.Value.Edition
}

// followRenaming has the previous connections name their providers as the record does.
func (p *Past) followRenaming(follow func(*concerto.PortRef)) {
	p.PreviousConnections = maps.Clone(p.PreviousConnections)
	for port, c := range p.PreviousConnections {
		c.Members = slices.Clone(c.Members)
		for i := range c.Members {
			follow(&c.Members[i])
		}
		slices.SortFunc(c.Members, concerto.PortRef.Compare)
		p.PreviousConnections[port] = c
	}
}

// NoteLeavers adds to Leavers those of some entries that a change removes.
func (r *Record) NoteLeavers(entries map[string]*Instance) {
	leavers := map[string]string{}
	for key, in := range entries {
		if in.Fate == Removed {
			leavers[key] = in.Group
		}
	}
	if len(leavers) > 0 {
		maps.Copy(leavers, r.Leavers)
		r.Leavers = leavers
	}
}

// ForgetPast drops all that only a revert needs.
func (r *Record) ForgetPast() {
	r.RevertsAll, r.Leavers = false, nil
	for _, in := range r.Instances {
		in.Past = Past{}
	}
}

// UploadsInEffect lists, by machine, the SHA-256 of each upload that is in effect. A revert needs the file again.
func (r *Record) UploadsInEffect() map[string][]string {
	uploads := map[string][]string{}
	for _, in := range r.Instances {
		for _, params := range []map[string]Param{in.Params, in.Previous} {
			for _, p := range params {
				if p.Value.Kind == concerto.Upload {
					uploads[in.Host] = append(uploads[in.Host], r.Text(p.Value))
				}
			}
		}
	}
	return uploads
}
