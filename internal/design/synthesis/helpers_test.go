package synthesis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// The marks of a port in a sketch, and where each has it active.
var marks = map[byte][]string{
	'+': {"running"},                  // provided in the end
	'^': {"staged", "running"},        // provided early, and for good
	'~': {"staged"},                   // provided for a while
	'<': {"start", "running", "stop"}, // used to start, and from then on
	'(': {"stage"},                    // used at the very beginning only
	')': {"start"},                    // used to start only
	'?': {"backup"},                   // used by a behavior that is not listed
	'!': {"running"},                  // claimed
}

// sketch makes a type that goes from absent over staged to running, with ports such as "+sql <dns".
func sketch(t testing.TB, name, ports string) *concerto.Type {
	step := func(from, to, behavior string) concerto.TransitionDef {
		return concerto.TransitionDef{From: from, To: []string{to}, Behavior: behavior}
	}
	def := concerto.Definition{
		Initial: "absent",
		Transitions: map[string]concerto.TransitionDef{
			"stage": step("absent", "staged", "deploy"), "start": step("staged", "running", "deploy"),
			"stop": step("running", "staged", "stop"), "backup": step("running", "running", "backup"),
		},
		ManualBehaviors: []string{"stop", "backup"},
		Provides:        map[string]concerto.ProvideDef{}, Uses: map[string]concerto.UseDef{}, Claims: map[string][]string{},
	}
	for port := range strings.FieldsSeq(ports) {
		switch during := marks[port[0]]; port[0] {
		case '+', '^', '~':
			def.Provides[port[1:]] = concerto.ProvideDef{During: during}
		case '!':
			def.Claims[port[1:]] = during
		default:
			def.Uses[port[1:]] = concerto.UseDef{During: during}
		}
	}
	compiled, err := concerto.Compile(name, def)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

// sketches maps names to ports. Each is a type, with an instance or a candidate of that name.
type sketches map[string]string

func request(t testing.TB, given, candidates sketches) Request {
	r := Request{Types: map[string]*concerto.Type{}, Instances: map[string]concerto.Instance{}, Candidates: map[string]concerto.Instance{}}
	for name, ports := range given {
		r.Types[name], r.Instances[name] = sketch(t, name, ports), concerto.Instance{Type: name, Behaviors: []string{"deploy"}}
	}
	for name, ports := range candidates {
		r.Types[name], r.Candidates[name] = sketch(t, name, ports), concerto.Instance{Type: name, Behaviors: []string{"deploy"}}
	}
	return r
}

func edit(instances map[string]concerto.Instance, name string, change func(*concerto.Instance)) {
	instance := instances[name]
	change(&instance)
	instances[name] = instance
}

// wires lists a design's connections as "user.port=provider".
func wires(d *Design) []string {
	var all []string
	for user, ports := range d.Connections {
		for port, ref := range ports {
			all = append(all, fmt.Sprintf("%s.%s=%s", user, port, ref.Instance))
		}
	}
	slices.Sort(all)
	return all
}

// deploy plans a design as an assembly would, with each instance on a host of its own.
func deploy(r Request, d *Design) diag.List {
	target := &concerto.Target{Types: r.Types, Hosts: map[string]concerto.Host{}, Instances: maps.Clone(r.Instances)}
	for name, typ := range d.Added {
		target.Instances[name] = r.Candidates[typ]
	}
	for name, instance := range target.Instances {
		connections := map[string]concerto.Connection{}
		maps.Copy(connections, instance.Connections)
		for port, ref := range d.Connections[name] {
			connections[port] = concerto.Connection{Members: []concerto.PortRef{ref}, MaxUnavailable: 1}
		}
		if instance.Connections = connections; instance.Host == "" {
			instance.Host = name
		}
		target.Instances[name], target.Hosts[instance.Host] = instance, concerto.Host{Address: instance.Host}
	}
	_, problems := planner.Make(record.New(), target, planner.Options{})
	return problems
}

func complete(t testing.TB, r Request) *Design {
	t.Helper()
	d, problems := Complete(r)
	if problems == nil {
		problems = deploy(r, d)
	}
	if problems != nil {
		t.Fatal(problems)
	}
	return d
}
