package review

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// Patterns admits the names that match one of them.
type Patterns []string

func (p Patterns) admit(names ...string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return slices.ContainsFunc(names, phrase.Pattern(pattern)) })
}

// Policy is what may be applied with nobody watching, beyond this provider's changes that tear nothing down.
type Policy struct {
	// Addresses admits resources, and Teardowns instances, as `instance` or `assembly/instance`.
	Addresses, Teardowns Patterns
}

// Verdict is what a policy makes of a plan.
type Verdict struct {
	// Changes says what happens to each resource and output, and Behaviors what each instance runs, by `assembly/instance`.
	// The plan is empty if Changes is.
	Changes   []string
	Behaviors map[string][]string
	// Held gives the reasons why a person has to decide. Without any, the plan may be applied.
	Held []string
	// Digest is the same for plans that try the same thing. It is zero for one that changes only outputs.
	Digest [sha256.Size]byte
}

// Judge holds whatever it does not understand.
func (p Policy) Judge(plan Saved) Verdict {
	v, digest := Verdict{Behaviors: map[string][]string{}}, sha256.New()
	note := func(address, what string, goal config.Value) {
		v.Changes = append(v.Changes, address+": "+what)
		// Values always encode, and a hash takes all that is written.
		_ = json.NewEncoder(digest).Encode(struct {
			Address, What string
			Goal          config.Value
		}{address, what, goal})
	}
	var deferred []string
	reads := false
	for _, e := range plan.entries() {
		reads = reads || e.does("read") || e.does("open")
		if what := e.what(); what != "" {
			note(e.address(), what, goalOf(e))
			p.judgeEntry(&v, e)
		}
		if e.deferred != "" {
			deferred = append(deferred, e.address())
		}
	}
	for _, action := range plan.document.Get("action_invocations").Items {
		note(action.Get("address").Text, "invoke", action)
		p.requireAddress(&v, action.Get("address").Text, "is an action that would be invoked")
	}
	for _, deferral := range plan.document.Get("deferred_action_invocations").Items {
		address := deferral.Get("action_invocation").Get("address").Text
		note(address, "deferred", deferral)
		p.requireAddress(&v, address, "is an action that is left to a later plan")
		deferred = append(deferred, address)
	}
	if len(v.Changes) > 0 {
		digest.Sum(v.Digest[:0])
	}
	if len(deferred) > 0 && len(deferred) == len(v.Changes) && len(v.Held) == 0 {
		v.Held = append(v.Held, phrase.Names(deferred, 10)+" cannot be planned yet, and nothing in this plan would change that.")
	}
	v.judgeOutputs(plan.document.Get("output_changes"))
	v.judgeFormat(plan, reads)
	return v
}

const notUnderstood = "which this version of the provider does not know. Upgrade it, or apply the plan by hand."

func (p Policy) judgeEntry(v *Verdict, e entry) {
	switch kind := e.Get("type").Text; {
	case e.deferred != "":
		p.requireAddress(v, e.address(), "is left to a later plan ("+e.deferred+")")
	case !understood(e.actions()):
		v.Held = append(v.Held, fmt.Sprintf("%s has an action (%s), %s", e.address(), e.what(), notUnderstood))
	case e.isAssembly():
		p.judgeAssembly(v, e)
	case kind == "concerto_scaler", kind == "concerto_placement":
		// They reach no host. What their results lead to is judged where it happens.
	default:
		p.requireAddress(v, e.address(), "is not a resource of this provider ("+e.what()+")")
	}
}

func (v *Verdict) judgeOutputs(outputs config.Value) {
	for i, name := range outputs.Keys {
		actions := outputs.Items[i].Get("actions")
		what := strings.Join(effects(texts(actions)), ", ")
		if what != "" {
			v.Changes = append(v.Changes, "output."+name+": "+what)
		}
		if !understood(texts(actions)) {
			v.Held = append(v.Held, fmt.Sprintf("output.%s has an action (%s), %s", name, what, notUnderstood))
		}
	}
}

// judgeFormat keeps a plan from passing for empty, or for harmless, because a part of it was not read.
func (v *Verdict) judgeFormat(plan Saved, reads bool) {
	if version := plan.document.Get("format_version").Text; !strings.HasPrefix(version, "1.") {
		v.Held = append(v.Held, fmt.Sprintf("The plan has the format %s, %s", version, notUnderstood))
	}
	for _, section := range plan.unknownSections() {
		v.Held = append(v.Held, fmt.Sprintf("The plan has the section %s, %s", section, notUnderstood))
	}
	if plan.document.Get("applyable").Text == "true" && len(v.Changes)+len(v.Held) == 0 && !reads && !plan.Drifted() {
		v.Held = append(v.Held, "The plan has something to apply, "+notUnderstood)
	}
}

// goalOf leaves out what differs between two tries of one change.
func goalOf(resource entry) config.Value {
	after := resource.Get("change").Get("after")
	if !resource.isAssembly() || after.Kind != config.Map {
		return after
	}
	goal := after.Entries()
	goal["plan"] = after.Get("plan").Get("behaviors")
	delete(goal, "status")
	delete(goal, "last_run")
	return config.MapValue(goal)
}

func (p Policy) requireAddress(v *Verdict, address, because string) {
	if !p.Addresses.admit(address) {
		v.Held = append(v.Held, fmt.Sprintf("%s %s, and no --allow admits it.", address, because))
	}
}

func (p Policy) judgeAssembly(v *Verdict, resource entry) {
	address := resource.address()
	c, err := readChange(resource)
	if err != nil {
		v.Held = append(v.Held, fmt.Sprintf("%s cannot be judged: %v.", address, err))
		return
	}
	switch {
	case resource.does("forget"):
		p.requireAddress(v, address, "would be forgotten")
	case c.verb == verbDestroyed, c.verb == verbReplaced:
		p.requireAddress(v, address, "would be "+c.verb)
	}
	for instance, behaviors := range c.ran {
		v.Behaviors[c.Assembly+"/"+instance] = behaviors
	}
	hold := func(instances []string, admissible bool, format string) {
		instances = slices.DeleteFunc(phrase.Distinct(instances), func(name string) bool {
			return admissible && p.Teardowns.admit(name, c.Assembly+"/"+name)
		})
		if len(instances) > 0 {
			v.Held = append(v.Held, address+" "+fmt.Sprintf(format, phrase.Names(instances, 10)))
		}
	}
	const unadmitted = ", which no --allow-teardown admits."
	hold(c.tornDown, true, "would tear down %s"+unadmitted)
	hold(c.abandoned, true, "would leave the protected %s behind on a lost host"+unadmitted)
	hold(c.freed, false, "would free an `assembly:` claim of %s, whose host is lost. A person has to make sure that the host is off.")
	if !c.vague {
		return
	}
	var all, holders []string
	for key, in := range c.prior.Residents() {
		all = append(all, record.InstanceName(key))
		if holdsRole(c.prior, in) && !c.prior.IsLost(in) {
			holders = append(holders, record.InstanceName(key))
		}
	}
	if all == nil {
		// An assembly without a record stands for instances that cannot be named.
		all = []string{"*"}
	}
	hold(all, true, "has steps that are not known until apply, and could tear down %s"+unadmitted)
	hold(holders, false, "has steps that are not known until apply, and could free an `assembly:` claim of %s.")
}

// noteLosses finds what a plan does about lost hosts without running anything.
func (c *Change) noteLosses(prior, start *record.Record) {
	for key, in := range prior.Residents() {
		name := record.InstanceName(key)
		owed := start.Instances[record.OwedKey(name, in)]
		// Its host may have another name by now, and an instance that is forgotten has no entry left.
		if !slices.ContainsFunc([]*record.Instance{in, owed, start.Instances[key]}, func(e *record.Instance) bool {
			return e != nil && e.Born == in.Born && start.IsLost(e)
		}) {
			continue
		}
		if !prior.IsLost(in) && holdsRole(prior, in) {
			c.freed = append(c.freed, name)
		}
		if in.Kind == record.KindService && owed != nil && owed.Protect {
			c.abandoned = append(c.abandoned, name)
		}
	}
}

// holdsRole is true too where that is in doubt.
func holdsRole(r *record.Record, in *record.Instance) bool {
	t := r.TypeOf(in)
	state, err := in.State(t)
	for i, port := range t.Ports {
		if port.IsRole() && (err != nil || in.Progress != nil || state.Active[i]) {
			return true
		}
	}
	return slices.ContainsFunc(in.Unfreed, concerto.IsRole)
}
