package preview

import (
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Status is where one instance is, or will be.
type Status struct {
	Places []string
	// Condition is one of the words of record.Conditions. In a Preview it is empty if only the checks can tell.
	Condition                 string
	Outputs, SensitiveOutputs Outputs
}

// Outputs holds the outputs of one instance. Only a Preview has unknown ones.
type Outputs struct {
	Known   map[string]string
	Unknown []string
	// NamesUnknown is set when not even the set of names is known.
	NamesUnknown bool
}

// admit gives up the names of some planned outputs, if another way may end with others.
func (o *Outputs) admit(other Outputs) {
	names := func(o Outputs) []string {
		return slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(o.Unknown), maps.Keys(o.Known))))
	}
	o.NamesUnknown = o.NamesUnknown || other.NamesUnknown || !slices.Equal(names(*o), names(other))
}

// StatusOf says where a record has its instances.
func StatusOf(r *record.Record) map[string]Status {
	statuses := make(map[string]Status, len(r.Instances))
	for name, in := range r.Services() {
		status := Status{Places: r.Whereabouts(in), Condition: r.Conditions(in).String()}
		status.setOutputs(r, in, nil, nil)
		statuses[name] = status
	}
	return statuses
}

// expectedCondition is that of an instance after a plan has run. c is nil if the plan leaves it alone.
func expectedCondition(plan *planner.Plan, in *record.Instance, c *planner.Change) string {
	switch state := plan.Start.Machines[in.Host].State; {
	case state == concerto.HostLost:
		return "lost"
	case in.Finding != "" && len(plan.Changes) > 0:
		return ""
	case in.Unreachable && (c == nil || !plan.RunsScripts(c)):
		return "unreachable"
	case in.Finding == record.FoundWorsened:
		return ""
	case in.Finding != "":
		return string(in.Finding)
	case state == concerto.HostDrained:
		return "drained"
	}
	return "ok"
}

// setOutputs splits outputs by sensitivity. Those in sure will be set anew; those in maybe may be.
func (s *Status) setOutputs(r *record.Record, in *record.Instance, sure, maybe map[string]bool) {
	known := in.Outputs
	side := func(name string) *Outputs {
		if r.SensitiveOutput(in, name) {
			return &s.SensitiveOutputs
		}
		return &s.Outputs
	}
	for name, value := range known {
		if o := side(name); !maybe[name] {
			if o.Known == nil {
				o.Known = map[string]string{}
			}
			// Terraform normalises every string. The record keeps the bytes.
			o.Known[name] = norm.NFC.String(value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(maybe)) {
		o := side(name)
		_, there := known[name]
		o.Unknown, o.NamesUnknown = append(o.Unknown, name), o.NamesUnknown || !there && !sure[name]
	}
}

// expectedStatus is the status after a plan has run. Outputs that no planned transition sets stay known.
func expectedStatus(plan *planner.Plan, target *concerto.Target) map[string]Status {
	changes := map[string]*planner.Change{}
	for _, c := range plan.Changes {
		if !c.Removed {
			changes[c.Instance] = c
		}
	}
	doubtful := downstream(plan.Uncertain, target)
	statuses := make(map[string]Status, len(target.Instances))
	for name, want := range target.Instances {
		t, in := target.Types[want.Type], plan.Start.Instances[name]
		sure, maybe := map[string]bool{}, map[string]bool{}
		if c := changes[name]; c != nil {
			in = c.Entry
			plannedOutputs(t, c, sure, maybe)
		}
		if doubtful[name] {
			// The worst case is one way among several, but if it loses no data, none does.
			clear(sure)
			harmlessOutputs(t, t.Goal(want.Behaviors), maybe)
		}
		status := Status{Places: plan.Goals[name], Condition: expectedCondition(plan, in, changes[name])}
		if status.Places == nil {
			status.Places = t.Goal(want.Behaviors).Places()
		}
		status.setOutputs(plan.Start, in, sure, maybe)
		if old := plan.Start.Instances[name]; doubtful[name] && old != nil && old != in {
			// It may turn out not to be replaced, and keep outputs that a new one would lack.
			status.Outputs.NamesUnknown = status.Outputs.NamesUnknown || len(old.Outputs) > 0
			status.SensitiveOutputs.NamesUnknown = status.SensitiveOutputs.NamesUnknown || len(old.Outputs) > 0
		}
		statuses[name] = status
	}
	return statuses
}

func plannedOutputs(t *concerto.Type, c *planner.Change, sure, maybe map[string]bool) {
	for _, name := range c.InFlight {
		for _, output := range t.Def.Transitions[name].Outputs {
			maybe[output] = true
		}
	}
	switched := false
	for _, step := range c.Steps {
		hasSwitch := slices.ContainsFunc(step.Fired, func(i int) bool { return len(t.Transitions[i].To) > 1 })
		if switched {
			// After another arm, the behavior may start from elsewhere.
			for _, tr := range t.Transitions {
				for _, output := range tr.Outputs {
					maybe[output] = maybe[output] || tr.Behavior == step.Behavior
				}
			}
			maps.DeleteFunc(maybe, func(_ string, set bool) bool { return !set })
		}
		switched = switched || hasSwitch
		for _, i := range step.Possible {
			for _, output := range t.Transitions[i].Outputs {
				maybe[output], sure[output] = true, sure[output] || !switched && t.Transitions[i].Run != ""
			}
		}
	}
}

// harmlessOutputs adds the outputs of every transition that can run from a state without losing data.
func harmlessOutputs(t *concerto.Type, from *concerto.State, outputs map[string]bool) {
	seen := map[*concerto.State]bool{from: true}
	for todo := []*concerto.State{from}; len(todo) > 0; todo = todo[1:] {
		for _, behavior := range todo[0].Enabled() {
			x := todo[0].Run(behavior)
			if x.Destructive || slices.Contains(t.Def.ManualBehaviors, behavior) {
				continue
			}
			for _, i := range x.Possible {
				for _, output := range t.Transitions[i].Outputs {
					outputs[output] = true
				}
			}
			if !seen[x.To] {
				seen[x.To], todo = true, append(todo, x.To)
			}
		}
	}
}

// downstream returns some instances and all that use them, however indirectly.
func downstream(names []string, target *concerto.Target) map[string]bool {
	found := map[string]bool{}
	if len(names) == 0 {
		return found
	}
	users := map[string][]string{}
	for name, in := range target.Instances {
		for _, connection := range in.Connections {
			for _, member := range connection.Members {
				users[member.Instance] = append(users[member.Instance], name)
			}
		}
	}
	for todo := slices.Clone(names); len(todo) > 0; todo = todo[1:] {
		if !found[todo[0]] {
			found[todo[0]], todo = true, append(todo, users[todo[0]]...)
		}
	}
	return found
}
