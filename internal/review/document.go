package review

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/config"
)

// Saved is the JSON of a saved plan.
type Saved struct{ document config.Value }

// ReadSaved also takes a plan that has failed, which still tells what its refresh found.
func ReadSaved(input io.Reader) (Saved, error) {
	document, err := readJSON(input)
	if err == nil && document.Get("planned_values").Kind == config.Null {
		err = fmt.Errorf("%w is a state, and not a plan", ErrInput)
	}
	return Saved{document}, err
}

// Failed reports whether the plan ended with an error, and so cannot be applied.
func (s Saved) Failed() bool { return s.document.Get("errored").Text == "true" }

// Drifted reports whether the refresh has found anything. That is all that a plan with -refresh-only applies.
func (s Saved) Drifted() bool { return len(s.document.Get("resource_drift").Items) > 0 }

// Rearranges reports whether the plan moves or imports a resource. A refresh alone would save that too.
func (s Saved) Rearranges() bool {
	return slices.ContainsFunc(s.entries(), func(e entry) bool { return e.imported() || e.movedFrom() != "" })
}

// MissesAnAssembly reports whether the plan has not come to one of the state's, and so may not have refreshed it.
func (s Saved) MissesAnAssembly() bool {
	entries := s.entries()
	return slices.ContainsFunc(assembliesOf(s.document), func(resource config.Value) bool {
		return !slices.ContainsFunc(entries, func(e entry) bool { return e.address() == resource.Get("address").Text })
	})
}

// WithStateOf returns the plan with the state that another has refreshed.
func (s Saved) WithStateOf(other Saved) Saved {
	sections := s.document.Entries()
	sections["prior_state"] = other.document.Get("prior_state")
	return Saved{config.MapValue(sections)}
}

// entry is what a plan does to one resource.
type entry struct {
	config.Value
	// deferred is Terraform's reason for leaving it to a later plan, if it does.
	deferred string
}

// entries lists the resources of all sections.
func (s Saved) entries() []entry {
	var all []entry
	listed := map[string]bool{}
	for _, resource := range s.document.Get("resource_changes").Items {
		all, listed[resource.Get("address").Text] = append(all, entry{Value: resource}), true
	}
	for _, resource := range s.document.Get("resource_drift").Items {
		// With -refresh-only, a move shows only here.
		if e := (entry{Value: resource}); e.movedFrom() != "" && !listed[e.address()] {
			change, moved := resource.Get("change").Entries(), resource.Entries()
			change["actions"] = config.ListOf([]string{"no-op"}, config.StringValue)
			moved["change"] = config.MapValue(change)
			all = append(all, entry{Value: config.MapValue(moved)})
		}
	}
	for _, deferral := range s.document.Get("deferred_changes").Items {
		all = append(all, entry{deferral.Get("resource_change"), "reason: " + deferral.Get("reason").Text})
	}
	return all
}

func (e entry) address() string { return e.Get("address").Text }

func (e entry) actions() []string { return texts(e.Get("change").Get("actions")) }

func (e entry) does(action string) bool { return slices.Contains(e.actions(), action) }

func (e entry) isAssembly() bool { return e.Get("type").Text == assemblyType }

func (e entry) imported() bool { return e.Get("change").Get("importing").Kind != config.Null }

func (e entry) movedFrom() string {
	if e.Get("mode").Text == "data" {
		return ""
	}
	return e.Get("previous_address").Text
}

// changesSomething holds the actions of both CLIs. Those of an ephemeral resource happen in every plan.
var changesSomething = map[string]bool{
	"no-op": false, "read": false, "open": false, "renew": false, "close": false,
	"create": true, "update": true, "delete": true, "forget": true,
}

// understood reports whether there are actions, and all are known.
func understood(actions []string) bool {
	return len(actions) > 0 && !slices.ContainsFunc(actions, func(action string) bool {
		_, known := changesSomething[action]
		return !known
	})
}

// effects leaves out the actions that are known to change nothing.
func effects(actions []string) []string {
	if len(actions) == 0 {
		return []string{"unnamed action"}
	}
	return slices.DeleteFunc(actions, func(action string) bool {
		changes, known := changesSomething[action]
		return known && !changes
	})
}

// what is empty if the plan only reads the resource, or leaves it alone.
func (e entry) what() string {
	if e.deferred != "" {
		return "deferred"
	}
	words := effects(e.actions())
	if e.imported() {
		words = append(words, "import")
	}
	if e.movedFrom() != "" {
		words = append(words, "move")
	}
	return strings.Join(words, ", ")
}

var knownSections = []string{"resource_changes", "output_changes", "deferred_changes", "action_invocations", "deferred_action_invocations"}

// unknownSections names the lists of things to do that a later CLI has added to the format.
func (s Saved) unknownSections() []string {
	return slices.DeleteFunc(slices.Clone(s.document.Keys), func(name string) bool {
		acts := strings.HasSuffix(name, "_changes") || strings.HasSuffix(name, "_invocations")
		return !acts || slices.Contains(knownSections, name) || len(s.document.Get(name).Items) == 0
	})
}
