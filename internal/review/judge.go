package review

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// Patterns admits names. `*` stands for any text and `?` for one character. Brackets are plain, since addresses have them.
type Patterns []string

func (p Patterns) admit(names ...string) bool {
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	return slices.ContainsFunc(p, func(pattern string) bool {
		matcher, err := regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
		return err == nil && slices.ContainsFunc(names, matcher.MatchString)
	})
}

// Policy is what may be applied with nobody watching, beyond this provider's changes that tear nothing down.
type Policy struct {
	// Addresses admits resources, and Teardowns instances, as `instance` or `assembly/instance`.
	Addresses, Teardowns Patterns
}

// Verdict is what a policy makes of a plan.
type Verdict struct {
	// Changes says what happens to each resource, and Behaviors what each instance runs, by `assembly/instance`.
	Changes   []string
	Behaviors map[string][]string
	// Held gives the reasons why a person has to decide. Without any, the plan may be applied.
	Held []string
	// Digest is the same for plans that try the same thing.
	Digest [sha256.Size]byte
}

// Judge reads a saved plan. Whatever it does not understand is held.
func (p Policy) Judge(input io.Reader) (Verdict, error) {
	document, err := readPlanJSON(input)
	if err != nil {
		return Verdict{}, err
	}
	v, digest := Verdict{Behaviors: map[string][]string{}}, sha256.New()
	for _, resource := range document.Get("resource_changes").Items {
		address, what := resource.Get("address").Text, whatHappens(resource)
		if what == "" {
			continue
		}
		v.Changes = append(v.Changes, address+": "+what)
		// Values always encode, and a hash takes all that is written.
		_ = json.NewEncoder(digest).Encode(struct {
			Address string
			Goal    config.Value
		}{address, goalOf(resource)})
		switch resource.Get("type").Text {
		case assemblyType:
			p.judgeAssembly(&v, resource)
		case "concerto_scaler", "concerto_placement":
			// They reach no host. What their results lead to is judged where it happens.
		default:
			p.requireAddress(&v, address, "is not a resource of this provider ("+what+")")
		}
	}
	for _, action := range document.Get("action_invocations").Items {
		p.requireAddress(&v, action.Get("address").Text, "is an action that would be invoked")
	}
	digest.Sum(v.Digest[:0])
	return v, nil
}

// whatHappens is empty if the plan only reads the resource, or leaves it alone.
func whatHappens(resource config.Value) string {
	change := resource.Get("change")
	actions := slices.DeleteFunc(texts(change.Get("actions")), func(action string) bool { return action == "no-op" || action == "read" })
	if change.Get("importing").Kind != config.Null {
		actions = append(actions, "import")
	}
	if resource.Get("previous_address").Kind != config.Null && resource.Get("mode").Text != "data" {
		actions = append(actions, "move")
	}
	return strings.Join(actions, ", ")
}

// goalOf leaves out what differs between two tries of one change.
func goalOf(resource config.Value) config.Value {
	after := resource.Get("change").Get("after")
	if resource.Get("type").Text != assemblyType || after.Kind != config.Map {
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

func (p Policy) judgeAssembly(v *Verdict, resource config.Value) {
	address := resource.Get("address").Text
	c, err := readChange(resource)
	if err != nil {
		v.Held = append(v.Held, fmt.Sprintf("%s cannot be judged: %v.", address, err))
		return
	}
	if slices.Contains(texts(resource.Get("change").Get("actions")), "forget") {
		p.requireAddress(v, address, "would be forgotten")
	} else if c.verb == verbDestroyed || c.verb == verbReplaced {
		p.requireAddress(v, address, "would be "+c.verb)
	}
	for instance, behaviors := range c.ran {
		v.Behaviors[c.Assembly+"/"+instance] = behaviors
	}
	hold := func(instances []string, admissible bool, format string) {
		instances = slices.DeleteFunc(union(instances, nil), func(name string) bool {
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
	// An assembly without a record stands for instances that cannot be named.
	all, holders := []string{"*"}, []string(nil)
	if len(c.prior.Instances) > 0 {
		all = nil
	}
	for key, in := range c.prior.Instances {
		if all = append(all, record.InstanceName(key)); holdsRole(c.prior, in) && !c.prior.IsLost(in) {
			holders = append(holders, record.InstanceName(key))
		}
	}
	hold(all, true, "has steps that are not known until apply, and could tear down %s"+unadmitted)
	hold(holders, false, "has steps that are not known until apply, and could free an `assembly:` claim of %s.")
}

// noteLosses finds what a plan does about lost hosts without running anything.
func (c *Change) noteLosses(prior, start *record.Record) {
	for key, in := range prior.Instances {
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
		if key == name && owed != nil && owed.Protect {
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
