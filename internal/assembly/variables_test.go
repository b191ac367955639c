package assembly

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

func TestScriptsSeeTheirAddressAndTheirGoal(t *testing.T) {
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		var ran []string
		w.script = func(a host.Action, ended bool) host.Result {
			if transition := a.Env["CONCERTO_TRANSITION"]; transition != "" && !ended {
				ran = append(ran, fmt.Sprintf("%s %s [%s]", transition, a.Env["PARAM_BIND"], a.Env["CONCERTO_GOAL"]))
			}
			return host.Result{Outcome: host.Succeeded}
		}
		const web = `"web": {"type": "web", "host": "a", "behaviors": ["start"]}`
		dir, stored := t.TempDir(), ""
		for _, step := range []struct{ address, state, instances, want string }{
			{"a", "up", web, "start a [running]"},
			{"a", "up", web, ""},
			{"b", "up", web, "stop a [running], start b [running]"},
			{"b", "drained", web, "stop b [stopped]"},
			{"b", "up", web, "start b [running]"},
			{"b", "up", "", "stop b []"},
		} {
			ran = nil
			// The machine has the same disk at its new address.
			for key, marker := range maps.Clone(w.markers) {
				if rest, atA := strings.CutPrefix(key, "a"); atA && step.address == "b" {
					w.markers["b"+rest] = marker
					delete(w.markers, key)
				}
			}
			next, diagnostics := w.start(dir, -1).converge(stored, dryrun.Target(t, fmt.Sprintf(`{"name": "shop",
				"hosts": {"a": {"address": %q, "id": "vm", "state": %q}}, "instances": {%s}, "types": {"web": {
					"initial": "stopped", "params": {"bind": {"kind": "address", "applied_by": ["start"]}},
					"provides": {"http": {"during": ["running"]}}, "transitions": {
						"start": {"from": "stopped", "to": "running", "run": "x"},
						"stop": {"from": "running", "to": "stopped", "run": "x", "destructive": false}}}}}`, step.address, step.state, step.instances)))
			if _, failed := diagnostics.FirstError(); failed || strings.Join(ran, ", ") != step.want {
				t.Fatalf("%+v: ran %q: %+v", step, ran, diagnostics)
			}
			stored = next
		}
	})
}
