package assembly

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// The receipts show members that were well in their turn, and that the revert has stopped since.
func TestARevertIsResumedFromReceiptsAlone(t *testing.T) {
	t.Parallel()
	for fuse, killed := 0, true; killed && !t.Failed(); fuse += 4 {
		onVirtualClock(t, 1, func(t *testing.T, w *world) {
			r := &rollout{
				terraform: w.terraform(t.TempDir()), dice: rand.New(rand.NewPCG(1, 1)),
				servers: map[string]*server{}, known: map[string]bool{}, tally: map[string]int{},
			}
			r.pool = pool{hostOf: map[string]string{}, lost: map[string]bool{}, cap: 2, release: 1, named: true, balanced: true, canary: true, reverts: true}
			for range 4 {
				r.join()
			}
			r.script = func(a host.Action, ended bool) host.Result {
				if a.Script == "start" && a.Env["PARAM_V"] == "2" && a.Env["CONCERTO_INSTANCE"] == r.members[1] {
					return host.Result{Outcome: host.Failed}
				}
				return r.act(a, ended)
			}
			r.step(true)
			r.release, r.fuse, r.fate, r.remote = 2, fuse, journalLost, true
			if killed = strings.Contains(r.step(true).String(), "Killed"); killed {
				time.Sleep(time.Minute)
				if said := r.step(true).String(); !strings.Contains(said, "Still down: nothing") || strings.Contains(said, "assume") {
					r.fault("the next apply says: %s", said)
				}
			}
			for h, s := range r.servers {
				if !s.running || s.release != 1 || len(r.listed) != len(r.members) {
					r.fault("%s has %+v, and the balancer %v", h, *s, r.listed)
				}
			}
			if t.Failed() {
				t.Fatal(fmt.Sprintln("killed at", fuse), strings.Join(r.story, "\n"))
			}
		})
	}
}

// secretPair has a and b, which are given the secret under a key. b cannot start in version 2.
func secretPair(t *testing.T, key string, version int) *concerto.Target {
	t.Helper()
	return dryrun.Target(t, fmt.Sprintf(`{"name": "shop", "on_failure": "revert", "types": {"s": {"initial": "absent",
		"params": {"password": {"kind": "secret", "applied_by": ["start"]}, "v": {"applied_by": ["start"]}},
		"transitions": {"start": {"from": "absent", "to": "running", "behavior": "deploy", "run": "start"},
			"stop": {"from": "running", "to": "absent", "run": "stop", "destructive": false}}}},
		"instances": {"a": {"type": "s", "host": "local", "behaviors": ["deploy"], "params": {"password": %q, "v": 1}},
			"b": {"type": "s", "host": "local", "behaviors": ["deploy"], "params": {"password": "new", "v": %d}}}}`, key, version))
}

func TestARevertStopsNothingForASecretThatIsEmpty(t *testing.T) {
	t.Parallel()
	for old, want := range map[string]string{"first": "stop start stop start", "": "stop start"} {
		onVirtualClock(t, 1, func(t *testing.T, w *world) {
			var ran []string
			w.script = func(a host.Action, ended bool) host.Result {
				if ended && a.Env["CONCERTO_INSTANCE"] == "a" {
					ran = append(ran, a.Script)
				}
				if a.Env["PARAM_V"] == "2" {
					return host.Result{Outcome: host.Failed}
				}
				return host.Result{Outcome: host.Succeeded}
			}
			dir := t.TempDir()
			start := func() *process {
				p := w.start(dir, -1)
				p.settings.Secrets = map[string]string{"old": old, "new": "second"}
				return p
			}
			stored, _ := start().converge("", secretPair(t, "old", 1))
			_, warnings := start().Plan(stored, secretPair(t, "new", 2))
			ran = nil
			_, failure := start().converge(stored, secretPair(t, "new", 2))
			warned, named := strings.Contains(warnings.String(), "cannot be reverted"), strings.Contains(failure.String(), "Not reverted: a.")
			if got := strings.Join(ran, " "); got != want || warned != (old == "") || named != warned {
				t.Errorf("with the secret %q, a ran %q.\n%s\n%s", old, got, warnings, failure)
			}
		})
	}
}

func TestTheUndoOfAnUnconfirmedActionSeesWhatAnEarlierOneHasReplaced(t *testing.T) {
	t.Parallel()
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		target := func(rules string) *concerto.Target {
			return dryrun.Target(t, `{"name": "shop", "types": {"s": {"initial": "absent", "params": {"rules": {"applied_by": ["write"]}},
				"transitions": {"deploy": {"from": "absent", "to": "on"}, "write": {"from": "on", "to": "written", "behavior": "change", "run": "write"},
					"load": {"from": "written", "to": "loaded", "behavior": "change", "run": "load", "undo": "write", "confirm_within": 5},
					"rest": {"from": "loaded", "to": "on"}}}},
				"instances": {"a": {"type": "s", "host": "local", "behaviors": ["deploy"], "params": {"rules": "`+rules+`"}}}}`)
		}
		var ran []string
		w.script = func(a host.Action, ended bool) host.Result {
			if ended {
				ran = append(ran, a.Script+" "+a.Env["PARAM_RULES"])
				for _, rescue := range a.Confirmation.Rescues {
					ran = append(ran, "armed with "+rescue.Env["PARAM_RULES"])
				}
			}
			if a.Script == "load" {
				// The host has rebooted, so the undo is still owed.
				return host.Result{Outcome: host.Lost}
			}
			return host.Result{Outcome: host.Succeeded}
		}
		tf := w.terraform(t.TempDir())
		for _, rules := range []string{"open", "shut", "shut"} {
			tf.apply(target(rules))
		}
		if got, want := strings.Join(ran, ", "), "write shut, load shut, armed with open, write open"; !strings.HasPrefix(got, want) {
			t.Errorf("ran %s, want %s", got, want)
		}
	})
}
