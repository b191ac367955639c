package guarantee_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// kinds holds life cycles whose parameter v is applied in different ways.
var kinds = map[string]struct{ transitions, appliedBy, port string }{
	"restarts": {`"stop": {"from": "running", "to": "stopped", "run": "x"}`, "start", `"running"`},
	"reloads":  {`"stop": {"from": "running", "to": "stopped", "run": "x"}, "reload": {"from": "running", "to": "running", "run": "x"}`, "reload", `"running"`},
	"migrates": {`"stop": {"from": "running", "to": "stopped", "run": "x"},
		"migrate": {"from": "stopped", "to": "stopped", "run": "x", "revert": false}`, "migrate", `"running"`},
	// It means to stay up, but its switch may find that it has to go down.
	"switches": {`"stop": {"from": "running", "to": "stopped", "run": "x"},
		"prepare": {"from": "running", "to": ["staged", "stale"], "run": "x"},
		"commit": {"from": "staged", "to": "running", "run": "x"}, "halt": {"from": "stale", "to": "halted", "behavior": "prepare", "run": "x"},
		"resume": {"from": "halted", "to": "staged", "behavior": "prepare", "run": "x"}`,
		"prepare", `"running", "staged", "stale"`},
	// Either destination of its switch is outside the port.
	"detours": {`"stop": {"from": "running", "to": ["stopped", "dirty"], "run": "x"},
		"clean": {"from": "dirty", "to": "stopped", "behavior": "stop", "run": "x"}`, "start", `"running"`},
	// Either of two branches can be the last to leave the port.
	"races": {`"flush": {"from": "running", "to": "flushed", "behavior": "stop", "run": "x"}, "drain": {"from": "running", "to": "drained", "behavior": "stop", "run": "x"},
		"close": {"from": "flushed", "to": "stopped", "behavior": "stop", "run": "x"}, "end": {"from": "drained", "to": "stopped", "behavior": "stop", "run": "x"}`,
		"start", `"running", "flushed", "drained"`},
}

// service is an instance, and its type.
type service struct {
	name, kind string
	version    int
	checked    bool
	// uses is one provider, or a list of them in brackets, in JSON.
	uses string
}

// typeName is the same for the servers of a tier.
func (s service) typeName() string { return strings.TrimRight(s.name, "0123456789") }

func (s service) types() string {
	kind, more := kinds[s.kind], ""
	if s.checked {
		more += `, "checks": {"running": {"run": "x", "fallback": "stopped"}}`
	}
	if renews := ""; s.uses != "" {
		if s.kind == "reloads" && s.uses[0] == '[' {
			renews = `, "applied_by": ["reload"]`
		}
		more += `, "uses": {"in": {"during": ["start", ` + kind.port + `]` + renews + `}}`
	}
	return fmt.Sprintf(`%q: {"initial": "absent", "params": {"v": {"applied_by": [%q]}}, "provides": {"up": {"during": [%s]}}%s, "transitions": {%s,
		"install": {"from": "absent", "to": "stopped", "behavior": "deploy"}, "remove": {"from": "stopped", "to": "absent"},
		"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "x"}}}`, s.typeName(), kind.appliedBy, kind.port, more, kind.transitions)
}

// targetOf has each service on a host of its own. more holds further arguments, each after a comma.
func targetOf(t testing.TB, services []service, more string) *concerto.Target {
	t.Helper()
	var types, instances, hosts []string
	for _, s := range services {
		connections := ""
		if s.uses != "" {
			connections = `, "connections": {"in": ` + s.uses + `}`
		}
		if definition := s.types(); !slices.Contains(types, definition) {
			types = append(types, definition)
		}
		hosts = append(hosts, fmt.Sprintf(`%q: {"address": %[1]q}`, s.name))
		instances = append(instances, fmt.Sprintf(`%q: {"type": %q, "host": %[1]q, "behaviors": ["deploy"], "params": {"v": %[3]d}%s}`, s.name, s.typeName(), s.version, connections))
	}
	return dryrun.Target(t, fmt.Sprintf(`{"name": "shop", "types": {%s}, "hosts": {%s}, "instances": {%s}%s}`,
		strings.Join(types, ","), strings.Join(hosts, ","), strings.Join(instances, ","), more))
}

func deployed(t testing.TB, target *concerto.Target) *record.Record {
	t.Helper()
	r, problems := planner.Deployed(target)
	if problems != nil {
		t.Fatal(problems)
	}
	return r
}

// changeOf has no Plan if the planner refuses.
func changeOf(prior *record.Record, target *concerto.Target, options planner.Options) guarantee.Change {
	plan, _ := planner.Make(prior, target, options)
	return guarantee.Change{Prior: prior, Target: target, Plan: plan, Options: options}
}
