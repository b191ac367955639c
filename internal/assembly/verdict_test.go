package assembly

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// ward is a world in which a test says what each check answers.
type ward struct {
	*terraform
	ran []string
	// version holds that of each instance that runs.
	version map[string]string
	// answer gives the exit code of the check of an instance that runs.
	answer func(instance string) int
}

func inWard(t *testing.T, story func(*ward)) {
	t.Helper()
	onVirtualClock(t, 1, func(t *testing.T, world *world) {
		w := &ward{terraform: world.terraform(t.TempDir()), version: map[string]string{}}
		// A version that is a number is also the answer.
		w.answer = func(instance string) (code int) {
			_, _ = fmt.Sscan(w.version[instance], &code)
			return code
		}
		w.script = func(a host.Action, ended bool) host.Result {
			name, code := a.Env["CONCERTO_INSTANCE"], 0
			switch {
			case strings.HasPrefix(a.Script, "check") && w.version[name] == "":
				code = 1
			case a.Script == "check":
				code = w.answer(name)
			case a.Script == "check anew":
			case !ended:
				w.ran = append(w.ran, name+"."+a.Script)
			case a.Script == "start":
				w.version[name] = a.Env["PARAM_V"]
			case a.Script == "stop":
				delete(w.version, name)
			}
			if code != 0 {
				return host.Result{Outcome: host.Failed, ExitCode: code, Log: []byte("first words\nlast words\n")}
			}
			return host.Result{Outcome: host.Succeeded}
		}
		story(w)
	})
}

// target takes instances as "name=version" or "name=version>provider". Those named m… are the members of a group, if it has keys.
func (w *ward) target(instances, group, check string) *concerto.Target {
	var entries, hosts, members []string
	for text := range strings.FieldsSeq(instances) {
		name, rest, _ := strings.Cut(text, "=")
		version, provider, uses := strings.Cut(rest, ">")
		kind := `"type": "server"`
		if uses {
			kind = fmt.Sprintf(`"type": "user", "connections": {"db": "%s.api"}`, provider)
		}
		entries = append(entries, fmt.Sprintf(`%q: {%s, "host": %[1]q, "behaviors": ["deploy"], "params": {"v": %[3]q}}`, name, kind, version))
		if hosts = append(hosts, fmt.Sprintf(`%q: {"address": %[1]q}`, name)); name[0] == 'm' {
			members = append(members, fmt.Sprintf("%q", name))
		}
	}
	if group != "" {
		group = fmt.Sprintf(`"g": {"members": [%s], %s}`, strings.Join(members, ","), group)
	}
	lifeCycle := `"initial": "absent", "params": {"v": {"applied_by": ["start"]}}, "provides": {"api": {"during": ["running"]}},
		"transitions": {"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start"},
			"stop": {"from": "running", "to": "stopped", "run": "stop"},
			"install": {"from": "absent", "to": "stopped", "behavior": "deploy"}, "remove": {"from": "stopped", "to": "absent"}},
		"checks": {"running": {"run": "` + check + `", "fallback": "stopped", "undo": "stop", "healthy_within": "1m"}}`
	return dryrun.Target(w.t, `{"name": "shop", "hosts": {`+strings.Join(hosts, ",")+`}, "instances": {`+strings.Join(entries, ",")+`}, "groups": {`+group+`},
		"types": {"server": {`+lifeCycle+`}, "user": {`+lifeCycle+`, "uses": {"db": {"during": ["start", "running", "stop"]}}}}}`)
}

// expect applies, and compares the error's summary, the scripts in any order, and the conditions that are not "ok".
func (w *ward) expect(target *concerto.Target, failure, ran, unwell string) (said string) {
	w.t.Helper()
	w.ran = nil
	diagnostics := w.apply(target)
	if first, _ := diagnostics.FirstError(); first.Summary != failure {
		w.t.Fatalf("want the error %q, got %v after %v", failure, diagnostics, w.ran)
	}
	if !slices.Equal(slices.Sorted(slices.Values(w.ran)), slices.Sorted(strings.FieldsSeq(ran))) {
		w.t.Fatalf("ran %v, want %s", w.ran, ran)
	}
	r, _ := decode(w.stored)
	var found []string
	for status := preview.StatusOf(r); len(status) > 0; {
		name := slices.Min(slices.Collect(maps.Keys(status)))
		if status[name].Condition != "ok" {
			found = append(found, name+":"+status[name].Condition)
		}
		delete(status, name)
	}
	if strings.Join(found, " ") != unwell {
		w.t.Fatalf("found %v, want %s", found, unwell)
	}
	return diagnostics.String()
}

func (w *ward) answers(codes map[string]int) {
	w.answer = func(instance string) int { return codes[instance] }
}

func TestADegradedInstanceServesAndIsNotRepaired(t *testing.T) {
	inWard(t, func(w *ward) {
		w.expect(w.target("db=a", "", "check"), "", "db.start", "")
		w.answers(map[string]int{"db": 75})
		if said := w.expect(w.target("db=a", "", "check"), "", "", "db:degraded"); !strings.Contains(said, "first words") {
			t.Errorf("the warning lacks what the check printed: %s", said)
		}
		w.expect(w.target("db=a web=a>db", "", "check"), "", "web.start", "db:degraded")
		w.expect(w.target("db=b web=a>db", "", "check"), "", "web.stop db.stop db.start web.start", "db:degraded")
		w.answers(nil)
		w.expect(w.target("db=b web=a>db", "", "check"), "", "", "")
	})
}

func TestAnApplyFailsOnceForWhatItLeavesDegraded(t *testing.T) {
	inWard(t, func(w *ward) {
		w.expect(w.target("db=a web=a>db", "", "check"), "", "db.start web.start", "")
		w.expect(w.target("db=75 web=a>db", "", "check"), "Instance db has become degraded", "web.stop db.stop db.start web.start", "db:degraded")
		w.expect(w.target("db=75 web=a>db", "", "check"), "", "", "db:degraded")
	})
}

func TestAPrimaryIsJudgedOnceItsStandbyHasComeOrGone(t *testing.T) {
	inWard(t, func(w *ward) {
		w.answer = func(instance string) int {
			return map[bool]int{true: 75}[instance == "db" && w.version["standby"] == ""]
		}
		w.expect(w.target("db=a standby=a>db", "", "check"), "", "db.start standby.start", "")
		w.expect(w.target("db=a", "", "check"), "Instance db has become degraded", "standby.stop", "db:degraded")
		w.expect(w.target("db=a standby=a>db", "", "check"), "", "standby.start", "")
	})
}

func TestAnInstanceThatDiesWhileItsUsersStartFailsTheApply(t *testing.T) {
	inWard(t, func(w *ward) {
		w.answer = func(instance string) int { return map[bool]int{true: 1}[instance == "db" && w.version["web"] != ""] }
		w.expect(w.target("db=a web=a>db", "", "check"), "Instance db is not healthy", "db.start web.start", "db:drifted")
	})
}

func TestADegradedMemberCountsAgainstTheCap(t *testing.T) {
	const one, two, noSpare = `"max_unavailable": 1`, `"max_unavailable": 2`, "A group has no member to spare"
	inWard(t, func(w *ward) {
		w.expect(w.target("m1=a m2=a m3=a", one, "check"), "", "m1.start m2.start m3.start", "")
		w.approved = func() { w.answers(map[string]int{"m3": 75}) }
		w.expect(w.target("m1=b m2=a m3=a", one, "check"), noSpare, "", "")
		w.expect(w.target("m1=a m2=a m3=a", one, "check"), "", "", "m3:degraded")
		w.expect(w.target("m1=b m2=a m3=a", one, "check"), noSpare, "", "m3:degraded")
		w.expect(w.target("m1=b m2=a m3=a", two, "check"), "", "m1.stop m1.start", "m3:degraded")
		w.expect(w.target("m1=b m2=a m3=a m4=a", one, "check"), "", "m4.start", "m3:degraded")
	})
}

func TestARollCanMendAGroupThatIsDegradedThroughout(t *testing.T) {
	inWard(t, func(w *ward) {
		const group = `"soak": "10s"`
		w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.start m2.start m3.start", "")
		w.answer = func(string) int {
			if len(w.version) < 2 {
				t.Errorf("only %v run", w.version)
			}
			return map[bool]int{true: 75}[slices.Contains(slices.Collect(maps.Values(w.version)), "a")]
		}
		w.expect(w.target("m1=b m2=b m3=b", group, "check"), "", "m1.stop m1.start m2.stop m2.start m3.stop m3.start", "")
	})
}

func TestARepairGoesBeforeTheMembersThatItsLossHasDegraded(t *testing.T) {
	inWard(t, func(w *ward) {
		const group = `"max_unavailable": 1`
		w.answer = func(instance string) int { return map[bool]int{true: 75}[instance == "m1" && len(w.version) < 3] }
		w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.start m2.start m3.start", "")
		delete(w.version, "m3")
		w.expect(w.target("m1=a m2=b m3=a", group, "check"), "", "m3.stop m3.start m2.stop m2.start", "")
	})
}

func TestADegradedMemberDoesNotGoWhileAnotherIsDown(t *testing.T) {
	inWard(t, func(w *ward) {
		const group = `"max_unavailable": 1`
		w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.start m2.start m3.start", "")
		w.answers(map[string]int{"m1": 75})
		w.down["m3"] = true
		w.expect(w.target("m1=b m2=a m3=a", group, "check"), "A group has no member to spare", "", "")
	})
}

func TestAReleaseThatDegradesItsCanaryGoesNoFurther(t *testing.T) {
	const roomy = `"max_unavailable": 3, "batches": [1]`
	for group, failure := range map[string]string{roomy: "The change has left a member degraded", roomy + `, "soak": "10s"`: "Instance m1 has become degraded"} {
		inWard(t, func(w *ward) {
			w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.start m2.start m3.start", "")
			w.expect(w.target("m1=75 m2=75 m3=75", group, "check"), failure, "m1.stop m1.start", "m1:degraded")
			w.expect(w.target("m1=75 m2=75 m3=75", group, "check"), failure, "", "m1:degraded")
			w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.stop m1.start", "")
			w.expect(w.target("m1=75 m2=75 m3=75", group+`, "on_failure": "revert"`, "check"), failure, "m1.stop m1.start m1.stop m1.start", "")
		})
	}
}

func TestAGateWaitsForAMemberThatIsCatchingUp(t *testing.T) {
	for _, group := range []string{`"max_unavailable": 1`, `"soak": "5s"`} {
		inWard(t, func(w *ward) {
			w.expect(w.target("m1=a m2=a", group, "check"), "", "m1.start m2.start", "")
			caughtUp := map[string]time.Time{}
			w.answer = func(instance string) int {
				if w.version[instance] == "b" && caughtUp[instance].IsZero() {
					caughtUp[instance] = time.Now().Add(30 * time.Second)
				}
				if instance == "m2" && w.version["m2"] == "b" && time.Now().Before(caughtUp["m1"]) {
					t.Error("m2 has gone while m1 was degraded")
				}
				return map[bool]int{true: 75}[time.Now().Before(caughtUp[instance])]
			}
			w.expect(w.target("m1=b m2=b", group, "check"), "", "m1.stop m1.start m2.stop m2.start", "")
		})
	}
}

func TestACheckThatCannotRunIsNoPass(t *testing.T) {
	inWard(t, func(w *ward) {
		const group, cannot = `"max_unavailable": 2, "batches": [1]`, "The check of m1 cannot run"
		w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.start m2.start m3.start", "")
		w.expect(w.target("m1=127 m2=127 m3=127", group, "check"), cannot, "m1.stop m1.start", "m1:failed")
		w.expect(w.target("m1=127 m2=127 m3=127", group, "check"), cannot, "", "m1:failed")
		w.expect(w.target("m1=a m2=a m3=a", group, "check"), "", "m1.stop m1.start", "")
		w.expect(w.target("m1=a m2=a m3=a m4=126 web=a>m4", "", "check"), "The check of m4 cannot run", "m4.start", "m4:failed web:unfinished")
	})
}

func TestACheckThatCannotRunAtARefreshStartsNoRepair(t *testing.T) {
	inWard(t, func(w *ward) {
		const group = `"max_unavailable": 1`
		w.expect(w.target("m1=a m2=a", group, "check"), "", "m1.start m2.start", "")
		w.answers(map[string]int{"m1": 127})
		w.expect(w.target("m1=a m2=a", group, "check"), "", "", "m1:unchecked")
		w.expect(w.target("m1=a m2=b", group, "check"), "A group has no member to spare", "", "m1:unchecked")
		w.expect(w.target("m1=a m2=b", group, "check anew"), "", "m2.stop m2.start", "")
	})
}

func TestAnEditedCheckDoesNotHideWhatTheOldOneFound(t *testing.T) {
	inWard(t, func(w *ward) {
		w.expect(w.target("db=a", "", "check"), "", "db.start", "")
		delete(w.version, "db")
		w.expect(w.target("db=a", "", "check anew"), "Instance db is not healthy", "", "db:failed")
		w.expect(w.target("db=a", "", "check anew"), "", "db.stop db.start", "")
	})
}

func TestOneMissedCheckIsNoDrift(t *testing.T) {
	inWard(t, func(w *ward) {
		w.expect(w.target("db=a", "", "check"), "", "db.start", "")
		asked := 0
		w.answer = func(string) int {
			asked++
			return map[bool]int{true: 1}[asked <= 2]
		}
		w.expect(w.target("db=a", "", "check"), "", "", "")
	})
}

func TestAHealthGateJudgesTheGuaranteesOnWhatIsReallyUp(t *testing.T) {
	const refused = "The change could break the guarantee serves"
	for _, c := range []struct {
		falls        string
		atLeast      int
		failure, ran string
	}{
		{"m3", 3, refused, ""},
		{"spare", 3, refused, ""},
		{"spare", 2, "", "m1.stop m1.start"},
	} {
		inWard(t, func(w *ward) {
			guarded := func(version string) *concerto.Target {
				target := w.target("m1="+version+" m2=a m3=a spare=a", `"max_unavailable": 2`, "check")
				target.Guarantees = []concerto.Guarantee{{Name: "serves", Patterns: []string{"*.api"}, AtLeast: c.atLeast}}
				return target
			}
			w.expect(guarded("a"), "", "m1.start m2.start m3.start spare.start", "")
			w.approved = func() { delete(w.version, c.falls) }
			said := w.expect(guarded("b"), c.failure, c.ran, "")
			if c.failure != "" && !strings.Contains(said, c.falls+".api: a health gate has found it sick") {
				t.Errorf("it says %s", said)
			}
		})
	}
}
