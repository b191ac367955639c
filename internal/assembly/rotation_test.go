package assembly

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// vault is a story of a secret. db has it as a parameter, and web, on another host, reads it from db's port.
type vault struct {
	*world
	dir, stored string
	// appliedBy is that of db's parameter, and more holds further instances.
	appliedBy, more, groups string
	// holds has the value that each service has taken in, and ran the scripts since the last look.
	holds map[string]string
	ran   []string
	// failing names an action that fails.
	failing string
}

func tellOfASecret(t *testing.T, appliedBy string, story func(*testing.T, *vault)) {
	t.Helper()
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		v := &vault{world: w, dir: t.TempDir(), appliedBy: appliedBy, holds: map[string]string{}}
		w.script = func(a host.Action, ended bool) host.Result {
			instance, transition, given := a.Env["CONCERTO_INSTANCE"], a.Env["CONCERTO_TRANSITION"], a.Env["PARAM_PW"]+a.Env["USE_DB_PW"]
			fails := instance+"."+transition == v.failing
			switch {
			case transition == "":
				fails = a.Script != ":" && v.holds[instance] != given
			case !ended:
				v.ran = append(v.ran, instance+"."+transition)
			case !fails && (transition == "start" || transition == "reload"):
				v.holds[instance] = given
			}
			if fails {
				return host.Result{Outcome: host.Failed, ExitCode: 1}
			}
			return host.Result{Outcome: host.Succeeded}
		}
		story(t, v)
	})
}

func (v *vault) target() *concerto.Target {
	const lifeCycle = `"initial": "absent", "transitions": {
		"install": {"from": "absent", "to": "installed", "behavior": "deploy", "run": "x"},
		"start": {"from": "installed", "to": "running", "behavior": "deploy", "run": "x", "undo": "stop"},
		"reload": {"from": "running", "to": "running", "run": "x"},
		"stop": {"from": "running", "to": "installed", "run": "x"},
		"remove": {"from": "installed", "to": "absent", "run": "x"}}`
	instances := `"db": {"type": "db", "host": "a"}, "web": {"type": "web", "host": "b", "connections": {"db": "db.sql"}}` + v.more
	return dryrun.Target(v.t, `{"name": "shop", "hosts": {"a": {"address": "a"}, "b": {"address": "b"}, "c": {"address": "c"}},
		"groups": {`+v.groups+`}, "instances": {`+strings.ReplaceAll(instances, `"type"`, `"behaviors": ["deploy"], "type"`)+`}, "types": {
		"db": {`+lifeCycle+`, "params": {"pw": {"kind": "secret", "default": "k", "applied_by": [`+v.appliedBy+`]}},
			"provides": {"sql": {"during": ["running"], "data": ["pw"]}},
			"checks": {"running": {"run": "ping $PARAM_PW", "fallback": "installed", "undo": "stop"}}},
		"web": {`+lifeCycle+`, "uses": {"db": {"during": ["start", "running", "reload", "stop"]}}},
		"vault": {"initial": "shut", "transitions": {"deploy": {"from": "shut", "to": "open"}, "renew": {"from": "open", "to": "open"}},
			"params": {"pw": {"kind": "secret", "default": "k", "applied_by": ["deploy", "renew"]}},
			"provides": {"sql": {"during": ["open"], "data": ["pw"]}}}}}`)
}

func (v *vault) with(secret string, fuse int) *process {
	p := v.start(v.dir, fuse)
	p.settings.Secrets = map[string]string{"k": secret}
	return p
}

// expect applies, and compares the scripts that ran and the summary of the error, if any.
func (v *vault) expect(p *process, ran, failure string) {
	v.t.Helper()
	var diagnostics diag.List
	v.ran = nil
	v.stored, diagnostics = p.converge(v.stored, v.target())
	first, _ := diagnostics.FirstError()
	if got := strings.Join(v.ran, " "); ran != "*" && got != ran || first.Summary != failure && (failure != "*" || first.Summary == "") {
		v.t.Fatalf("ran %q, want %q and the error %q: %+v", got, ran, failure, diagnostics)
	}
}

func (v *vault) apply(secret, ran string) {
	v.t.Helper()
	v.expect(v.with(secret, -1), ran, "")
}

// allHold also expects that nothing is left to do.
func (v *vault) allHold(secret string) {
	v.t.Helper()
	if held := slices.Compact(slices.Collect(maps.Values(v.holds))); !slices.Equal(held, []string{secret}) {
		v.t.Fatalf("the services hold %v, and not all %s", v.holds, secret)
	}
	v.apply(secret, "")
}

// preview refreshes and saves that, as a plan does that is then applied.
func (v *vault) preview(secret string) (idle bool, said string) {
	p := v.with(secret, -1)
	state, _ := p.Refresh(p.ctx, v.stored)
	v.stored = state.Record
	expected, diagnostics := p.Plan(v.stored, v.target())
	return expected.Idle, fmt.Sprint(diagnostics)
}

const reloaded, unplanned = "db.reload web.stop web.start", "A secret has changed, and the plan did not know"

func TestANewValueOfASecretIsAppliedAndItsUsersFollow(t *testing.T) {
	for appliedBy, ran := range map[string]string{`"start"`: strings.TrimSpace(restart), `"start", "reload"`: reloaded} {
		tellOfASecret(t, appliedBy, func(t *testing.T, v *vault) {
			v.apply("one", "*")
			for _, secret := range []string{"two", "three", "one"} {
				if _, said := v.preview(secret); !strings.Contains(said, "db.pw. The old one is gone, so that cannot be reverted") {
					t.Errorf("the plan says %s", said)
				}
				v.ran = nil
				v.apply(secret, "*")
				if got := slices.Sorted(slices.Values(v.ran)); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(ran))) {
					t.Errorf("ran %v", v.ran)
				}
				v.allHold(secret)
			}
		})
	}
}

func TestWhatIsNoChangeOfASecret(t *testing.T) {
	tellOfASecret(t, ``, func(t *testing.T, v *vault) {
		v.apply("one", "*")
		v.holds["db"] = "two"
		v.apply("two", "")
	})
	tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
		v.apply("one", "*")
		unknown := v.with("", -1)
		unknown.settings.Unknown = true
		v.expect(unknown, "", "")
		if idle, _ := v.preview("two"); idle {
			t.Error("the plan is empty")
		}
		v.apply("one", "")
	})
	tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
		v.more = `, "here": {"type": "db", "host": "local"}`
		v.apply("one", "*")
		maps.DeleteFunc(v.markers, func(key, _ string) bool { return !strings.HasPrefix(key, "a") && !strings.HasPrefix(key, "b") })
		v.dir = t.TempDir()
		v.apply("one", "")
		// The others tell what the one that has lost its key cannot.
		v.apply("two", "*")
		v.allHold("two")
	})
}

func TestAnEmptyOrDestructiveRotationIsRefused(t *testing.T) {
	tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
		v.apply("one", "*")
		v.expect(v.with("\n", -1), "", "A secret has become empty")
		v.apply("one", "")
	})
	tellOfASecret(t, `"install"`, func(t *testing.T, v *vault) {
		v.apply("one", "*")
		v.expect(v.with("two", -1), "", "A secret has changed under its key")
		v.apply("one", "")
	})
}

func TestAnApplyGivesNoSecretThatItsPlanDidNotKnow(t *testing.T) {
	tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
		v.apply("one", "*")
		blind := func() *process {
			p := v.with("two", -1)
			p.settings.SkipChecks = true
			return p
		}
		v.expect(blind(), "", "")
		// No host that has the secret is among those of this apply.
		v.more = `, "late": {"type": "web", "host": "c", "connections": {"db": "db.sql"}}`
		v.expect(blind(), "", unplanned)
		v.expect(blind(), "*", "")
		v.allHold("two")
	})
	for secret, failure := range map[string]string{"three": "", "": "A secret has become empty"} {
		tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
			v.apply("one", "*")
			v.preview("two")
			p := v.with(secret, -1)
			p.settings.SkipChecks = true
			if v.expect(p, "*", failure); failure == "" {
				v.allHold(secret)
			}
		})
	}
}

func TestTheUsersOfAProviderWithoutScriptsFollowItsSecret(t *testing.T) {
	tellOfASecret(t, ``, func(t *testing.T, v *vault) {
		v.more = `, "vault": {"type": "vault", "host": "c"}, "app": {"type": "web", "host": "b", "connections": {"db": "vault.sql"}}`
		v.apply("one", "*")
		for _, secret := range []string{"two", "three"} {
			v.holds["db"] = secret
			v.apply(secret, "app.stop app.start")
			v.apply(secret, "")
		}
	})
}

func TestARotationTakesTurnsAndIsNotReverted(t *testing.T) {
	tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
		v.more, v.groups = `, "m1": {"type": "db", "host": "c"}, "m2": {"type": "db", "host": "c"}`, `"g": {"members": ["m1", "m2"], "on_failure": "revert"}`
		members := func() string {
			return strings.Join(slices.DeleteFunc(v.ran, func(name string) bool { return name[0] != 'm' }), " ")
		}
		v.apply("one", "*")
		v.apply("two", "*")
		if got := members(); got != "m1.stop m1.start m2.stop m2.start" {
			t.Errorf("ran %s", got)
		}
		v.failing = "m2.start"
		v.expect(v.with("three", -1), "*", "*")
		if got := members(); strings.Count(got, "m1.start") != 1 {
			t.Errorf("ran %s", got)
		}
		// The member that has taken the new value in gets the old one as a further change.
		v.failing = ""
		v.apply("two", "*")
		v.allHold("two")
	})
}

func TestARepairAloneGivesNoNewSecret(t *testing.T) {
	tellOfASecret(t, `"start"`, func(t *testing.T, v *vault) {
		v.apply("one", "*")
		v.holds["db"] = "dead"
		v.preview("one")
		v.preview("two")
		v.ran = nil
		p := v.with("two", -1)
		if state, _ := p.Repair(p.ctx, v.stored, v.target(), false); state != nil || v.ran != nil {
			t.Errorf("ran %v", v.ran)
		}
	})
}

func TestAKilledRotationEndsWithOneValue(t *testing.T) {
	for _, f := range []fate{journalKept, journalLost} {
		for first, next := range []string{"one", "two", "three"} {
			for fuse, killed := first, true; killed; fuse += 3 {
				// Without a pause, the next refresh finds an action still under way.
				for _, pause := range []time.Duration{0, time.Minute} {
					tellOfASecret(t, `"start", "reload"`, func(t *testing.T, v *vault) {
						v.pace = map[string]time.Duration{"x": 10 * time.Second}
						v.apply("one", "*")
						p := v.with("two", fuse)
						_, _ = p.converge(v.stored, v.target())
						if killed = p.remains != nil; !killed {
							return
						}
						v.dir = p.aftermath(f)
						time.Sleep(pause)
						v.apply(next, "*")
						v.allHold(next)
					})
				}
			}
		}
	}
}
