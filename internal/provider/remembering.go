package provider

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

// remembering is a resource that reaches no host, and computes its results from its arguments, its last results and the time.
//
// Terraform plans again during an apply and demands the same answer, so a plan must not read the clock. The refresh notes
// the time in the private state, which a saved plan keeps. A timer begins with the apply that stores it.
type remembering struct {
	name   string
	schema schema.Schema
	// timers is the result that maps names to the times at which their timers began.
	timers   string
	validate func(arguments config.Value) diag.List
	// decide gives all results. A timer that is to begin is unknown.
	decide func(decision) (map[string]config.Value, diag.List)
}

// decision is what a remembering resource decides from. All of it is known.
type decision struct {
	// last holds the last results, and is null for a new object.
	arguments, last config.Value
	// edited reports whether one of these arguments differs from the last apply's.
	edited func(names ...string) bool
	// now is zero if no timer ran at the refresh.
	now time.Time
}

func (m remembering) resource() resourceType {
	return resourceType{
		name: m.name, schema: m.schema, validate: m.validate, plan: m.plan, apply: m.apply, read: m.read,
		notImportable: diag.Fail("This resource cannot be imported", "It exists only in the state. Apply, and it is created."),
	}
}

func (m remembering) read(_ context.Context, call resourceCall) (answer, error) {
	stored, err := call.prior.decode(m.timers)
	if len(stored.Get(m.timers).Keys) == 0 {
		return answer{state: call.prior}, err
	}
	now, err := time.Now().MarshalJSON()
	return answer{state: call.prior, private: now}, err
}

func (m remembering) plan(_ context.Context, call resourceCall) (answer, error) {
	if call.configured == nil {
		return answer{}, nil
	}
	arguments, err := call.configured.decode(attributeNames(m.schema, false)...)
	if err != nil {
		return answer{}, err
	}
	planned := maps.Clone(call.configured)
	for name, attribute := range m.schema.Attributes {
		if attribute.IsWriteOnly() {
			planned[name] = nil
		} else if attribute.IsComputed() {
			planned[name] = unknownOnWire
		}
	}
	if !arguments.Known() {
		return answer{state: planned, diagnostics: m.validate(arguments)}, nil
	}
	d := decision{arguments: arguments, edited: func(names ...string) bool {
		return call.prior == nil || !sameArguments(call.prior, call.configured, arguments, names)
	}}
	if call.prior != nil {
		if d.last, err = call.prior.decode(attributeNames(m.schema, true)...); err != nil {
			return answer{}, err
		}
		_ = d.now.UnmarshalJSON(call.private) // Without a time, no timer runs out.
	}
	results, diagnostics := m.decide(d)
	if diagnostics.Failed() {
		return answer{diagnostics: diagnostics}, nil
	}
	if !d.edited(withoutWriteOnly(m.schema)...) && config.MapValue(results).Equal(d.last) {
		return answer{state: call.prior, private: call.private, diagnostics: diagnostics}, nil
	}
	return answer{state: planned, diagnostics: diagnostics}, planned.set(config.MapValue(results))
}

func (m remembering) apply(_ context.Context, call resourceCall) (answer, error) {
	if call.planned == nil {
		return answer{}, nil
	}
	planned, err := call.planned.decode(m.timers)
	if err != nil {
		return answer{}, err
	}
	timers := planned.Get(m.timers).Items
	for i := range timers {
		if timers[i].Kind == config.Unknown {
			timers[i] = timerValue(time.Now())
		}
	}
	return answer{state: call.planned}, call.planned.set(planned)
}

func timerValue(since time.Time) config.Value {
	if since.IsZero() {
		return config.Value{Kind: config.Unknown}
	}
	return config.StringValue(since.UTC().Format("2006-01-02T15:04:05.000Z07:00"))
}

// timerOf begins a timer anew if it cannot be read.
func timerOf(v config.Value) time.Time {
	since, _ := time.Parse(time.RFC3339, v.Text)
	return since
}

// numberOf reads a number that the provider has stored.
func numberOf(v config.Value) float64 {
	number, _ := strconv.ParseFloat(v.Text, 64)
	return number
}

func textOf(v config.Value) string { return v.Text }

func listFrom(v config.Value) []string {
	texts := make([]string, len(v.Items))
	for i, item := range v.Items {
		texts[i] = item.Text
	}
	return texts
}

func mapFrom[T any](v config.Value, convert func(config.Value) T) map[string]T {
	entries := make(map[string]T, len(v.Keys))
	for i, key := range v.Keys {
		entries[key] = convert(v.Items[i])
	}
	return entries
}
