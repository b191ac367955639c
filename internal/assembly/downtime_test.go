package assembly

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

func TestAnOutageLastsUntilTheCheckHasPassed(t *testing.T) {
	t.Parallel()
	target := func(t *testing.T, release string) *concerto.Target {
		t.Helper()
		return dryrun.Target(t, fmt.Sprintf(`{"name": "shop", "on_failure": "revert", "types": {"s": {"initial": "absent",
			"params": {"v": {"applied_by": ["start"]}}, "provides": {"http": {"during": ["running"]}},
			"checks": {"running": {"run": "check", "fallback": "absent", "undo": "stop", "healthy_within": 20}},
			"transitions": {"start": {"from": "absent", "to": "running", "behavior": "deploy", "run": "start"},
				"stop": {"from": "running", "to": "absent", "run": "stop", "destructive": false}}}},
			"instances": {"a": {"type": "s", "host": "local", "behaviors": ["deploy"], "params": {"v": %q}}}}`, release))
	}
	for release, want := range map[string]time.Duration{"slow": 7 * time.Second, "sick": 20 * time.Second, "unstartable": 3 * time.Second} {
		onVirtualClock(t, 1, func(t *testing.T, w *world) {
			var started time.Time
			w.pace = map[string]time.Duration{"start": time.Second, "stop": time.Second / 2}
			w.script = func(a host.Action, _ bool) host.Result {
				if a.Script == "start" {
					started = time.Now()
				}
				switch a.Script + " " + a.Env["PARAM_V"] {
				case "check slow":
					if time.Since(started) < 5*time.Second {
						return host.Result{Outcome: host.Failed, ExitCode: 1}
					}
				case "check sick", "start unstartable":
					return host.Result{Outcome: host.Failed, ExitCode: 1}
				}
				return host.Result{Outcome: host.Succeeded}
			}
			dir := t.TempDir()
			stored, p := w.mustConverge(dir, "", target(t, "good")), w.start(dir, -1)
			expected, _ := p.Plan(stored, target(t, release))
			state, said := p.Apply(p.ctx, Change{Record: stored, Target: target(t, release), Approved: expected.Plan})
			outcome := state.LastRun.Outcome.String()
			got, _ := time.ParseDuration(strings.TrimPrefix(regexp.MustCompile(`a\.http \S+`).FindString(outcome), "a.http "))
			if got < want-time.Second || got > want+4*time.Second {
				t.Errorf("a release that is %s was down for about %s:\n%s", release, want, outcome)
			}
			if strings.Contains(said.String(), "repairs it") {
				t.Errorf("the error promises a repair that the revert has made:\n%s", said)
			}
		})
	}
}
