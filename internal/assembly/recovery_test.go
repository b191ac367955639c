package assembly

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// stage is a world whose scripts are logged, and fail when told to.
type stage struct {
	*world
	dir string
	// ran holds "instance.transition", and seen the variables of the last run of each. A check is "instance.".
	ran  []string
	seen map[string]map[string]string
	// failing holds the actions that fail, and began what to do when one begins.
	failing map[string]bool
	began   map[string]func()
}

func newStage(t *testing.T) *stage {
	s := &stage{world: newWorld(t, 1), dir: t.TempDir(), seen: map[string]map[string]string{}, failing: map[string]bool{}, began: map[string]func(){}}
	s.script = func(a host.Action, ended bool) host.Result {
		name := a.Env["CONCERTO_INSTANCE"] + "." + a.Env["CONCERTO_TRANSITION"]
		if s.seen[name] = a.Env; !ended {
			if s.ran = append(s.ran, name); s.began[name] != nil {
				s.began[name]()
				delete(s.began, name)
			}
		}
		if s.failing[name] {
			return host.Result{Outcome: host.Failed, ExitCode: 1}
		}
		return host.Result{Outcome: host.Succeeded}
	}
	return s
}

// expect compares, in any order, what has run since it was last called.
func (s *stage) expect(actions string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if want := slices.Sorted(strings.FieldsSeq(actions)); !slices.Equal(slices.Sorted(slices.Values(s.ran)), want) {
		s.t.Errorf("ran %v, want %v", s.ran, want)
	}
	s.ran = nil
}

func (s *stage) deploy(target *concerto.Target) string {
	s.t.Helper()
	stored := s.mustConverge(s.dir, "", target)
	s.ran = nil
	return stored
}

func (s *stage) mustFail(stored string, target *concerto.Target, summary string) string {
	s.t.Helper()
	stored, diagnostics := s.start(s.dir, -1).converge(stored, target)
	if !diagnostics.Failed() || !strings.Contains(fmt.Sprint(diagnostics), summary) {
		s.t.Fatalf("want an error with %q, got %+v", summary, diagnostics)
	}
	return stored
}

// crashAt applies until an action begins, and returns the work directory that is left.
func (s *stage) crashAt(action string, f fate, stored string, target *concerto.Target) string {
	p := s.start(s.dir, -1)
	s.began[action] = func() { p.fuse = 0 }
	p.converge(stored, target)
	return p.aftermath(f)
}

// services has the given instances on one host.
func services(t *testing.T, name, instances string) *concerto.Target {
	t.Helper()
	const lifeCycle = `
		"install": {"from": "absent", "to": "installed", "behavior": "deploy", "run": "x"},
		"start": {"from": "installed", "to": "running", "behavior": "deploy", "run": "x", "undo": "stop"},
		"stop": {"from": "running", "to": "installed", "run": "x"},
		"migrate": {"from": "running", "to": "running", "run": "x"},
		"remove": {"from": "installed", "to": "absent", "run": "x"}`
	const port = `"port": {"applied_by": ["start"], "default": 1}`
	return dryrun.Target(t, `{"name": "`+name+`", "hosts": {"a": {"address": "a"}}, "instances": {`+
		strings.ReplaceAll(instances, `"type"`, `"host": "a", "behaviors": ["deploy"], "type"`)+`}, "types": {
		"db": {"initial": "absent", "transitions": {`+lifeCycle+`},
			"params": {`+port+`, "password": {"applied_by": [], "kind": "secret", "default": "k"}},
			"provides": {"sql": {"during": ["running"], "data": ["port", "password"]}},
			"checks": {"running": {"run": "x", "fallback": "installed", "undo": "stop"}}},
		"web": {"initial": "absent", "transitions": {`+lifeCycle+`}, "params": {`+port+`},
			"uses": {"db": {"during": ["start", "running", "stop"]}},
			"checks": {"running": {"run": "ping $USE_DB_PORT", "fallback": "installed", "undo": "stop"}}},
		"cache": {"initial": "absent", "transitions": {`+lifeCycle+`},
			"checks": {"running": {"run": "x", "fallback": "absent", "undo": "remove"}}},
		"forked": {"initial": "absent", "transitions": {
			"deploy": {"from": "absent", "to": "running", "run": "x"},
			"archive": {"from": "running", "to": "absent", "behavior": "remove", "run": "x"},
			"unregister": {"from": "running", "to": "absent", "behavior": "remove", "run": "x"}}}}}`)
}

func TestAFailedFirstApplyIsHandedToItsOwnCreateOnly(t *testing.T) {
	for _, successor := range []string{"shop", "store"} {
		s := newStage(t)
		const db = `"db": {"type": "db"}`
		s.failing["db.start"] = true
		stored := s.mustFail("", services(t, "shop", db), "db.start failed")
		s.expect("db.install db.start")
		clear(s.failing)
		p := s.start(s.dir, -1)
		if _, diagnostics := p.Destroy(p.ctx, Removal{Record: stored, Successor: &Successor{Name: successor, Tainted: true}}); diagnostics != nil {
			t.Fatal(diagnostics)
		}
		p.converge("", services(t, "other", `"cache": {"type": "cache"}`))
		s.expect("cache.install cache.start")
		p.converge("", services(t, successor, db))
		s.expect("db.stop db.start")
	}
}

func TestAFailedDestroyRepeatsNoFinishedBranch(t *testing.T) {
	s := newStage(t)
	stored := s.deploy(services(t, "shop", `"f": {"type": "forked"}`))
	s.failing["f.unregister"] = true
	state, _ := s.start(s.dir, -1).Destroy(t.Context(), Removal{Record: stored})
	s.expect("f.archive f.unregister")
	clear(s.failing)
	if _, diagnostics := s.start(s.dir, -1).Destroy(t.Context(), Removal{Record: state.Record}); diagnostics != nil {
		t.Error(diagnostics)
	}
	s.expect("f.unregister")
}

func TestATriggerThatFinishedUnseenIsNotRunAgainAfterAnEdit(t *testing.T) {
	s := newStage(t)
	stored := s.deploy(services(t, "shop", `"db": {"type": "db"}`))
	dir := s.crashAt("db.migrate", journalKept, stored, services(t, "shop", `"db": {"type": "db", "triggers": {"migrate": 1}}`))
	s.mustConverge(dir, stored, services(t, "shop", `"db": {"type": "db", "triggers": {"migrate": 1}, "params": {"port": 2}}`))
	s.expect("db.migrate db.stop db.start")
}

func TestAnUndoSeesWhatTheFailedAttemptSaw(t *testing.T) {
	s := newStage(t)
	shop := func(port string) *concerto.Target {
		return services(t, "shop", `"db": {"type": "db", "params": {"port": `+port+`}},
			"web": {"type": "web", "params": {"port": `+port+`}, "connections": {"db": "db.sql"}}`)
	}
	ports := func(action string) string { return s.seen[action]["PARAM_PORT"] + " " + s.seen[action]["USE_DB_PORT"] }
	stored := s.deploy(shop("1"))
	s.failing["web.start"] = true
	stored = s.mustFail(stored, shop("2"), "web.start failed")
	clear(s.failing)
	stored = s.mustConverge(s.dir, stored, shop("1"))
	if undo, start := ports("web.stop"), ports("web.start"); undo != "2 2" || start != "1 1" {
		t.Errorf("the undo saw ports %s, and the start after it %s", undo, start)
	}
	s.mustConverge(s.dir, stored, shop("3"))
	if stop := ports("web.stop"); stop != "1 1" {
		t.Errorf("an ordinary stop saw ports %s", stop)
	}
}

func TestACheckSeesTheEmptyDataOfAnEmptyGroup(t *testing.T) {
	s := newStage(t)
	s.start(s.dir, -1).Refresh(t.Context(), s.deploy(services(t, "shop", `"web": {"type": "web", "connections": {"db": []}}`)))
	if port, set := s.seen["web."]["USE_DB_PORT"]; !set || port != "" {
		t.Errorf("the check saw %v", s.seen["web."])
	}
}

func TestAProvidersMissingSecretIsNeverPassedAsEmpty(t *testing.T) {
	s := newStage(t)
	const db, web = `"db": {"type": "db"}`, `, "web": {"type": "web", "connections": {"db": "db.sql"}}`
	withoutSecrets := func(stored, instances string) diag.List {
		p := s.start(s.dir, -1)
		p.settings.Secrets = nil
		_, diagnostics := p.converge(stored, services(t, "shop", instances))
		return diagnostics
	}
	stored := s.deploy(services(t, "shop", db))
	if diagnostics := withoutSecrets(stored, db+web); !strings.Contains(fmt.Sprint(diagnostics), "Unknown secret") {
		t.Fatalf("a new user was given %v", s.seen["web.start"])
	}
	stored = s.mustConverge(s.dir, stored, services(t, "shop", db+web))
	delete(s.seen, "web.")
	if withoutSecrets(stored, db+web); s.seen["web."] != nil {
		t.Errorf("a check was given %v", s.seen["web."])
	}
}

func TestProtectStopsAHealingWhoseUndoIsDestructive(t *testing.T) {
	s := newStage(t)
	target := services(t, "shop", `"cache": {"type": "cache", "protect": true}`)
	stored := s.deploy(target)
	s.failing["cache."] = true
	s.mustFail(stored, target, "A protected instance would be torn down")
	s.expect("")
}

func TestAHealingIsResumedWithoutStateOrJournal(t *testing.T) {
	for _, action := range []string{"db.stop", "db.start"} {
		s := newStage(t)
		target := services(t, "shop", `"db": {"type": "db"}, "web": {"type": "web", "connections": {"db": "db.sql"}}`)
		stored := s.deploy(target)
		s.failing["db."] = true
		dir := s.crashAt(action, journalLost, stored, target)
		s.mu.Lock()
		clear(s.failing)
		s.mu.Unlock()
		stored = s.mustConverge(dir, stored, target)
		s.expect("db.stop db.start")
		s.mustConverge(dir, stored, services(t, "shop", `"db": {"type": "db"}`))
	}
}

func TestAJournalOfHostsThatWereWipedIsNotResumed(t *testing.T) {
	s := newStage(t)
	target := services(t, "shop", `"db": {"type": "db"}`)
	s.dir = s.crashAt("db.start", journalKept, "", target)
	s.expect("db.install db.start")
	clear(s.markers)
	clear(s.runs)
	if stored := s.mustFail("", target, ".log"); stored != "" {
		t.Error("the stale record reached the state")
	}
	s.expect("")
}

func TestAnUndoThatWasLeftRunningIsCollectedAfterAnEdit(t *testing.T) {
	s := newStage(t)
	shop := func(port string) *concerto.Target {
		return services(t, "shop", `"db": {"type": "db", "params": {"port": `+port+`}}`)
	}
	stored := s.deploy(shop("1"))
	s.failing["db.start"] = true
	stored = s.mustFail(stored, shop("2"), "db.start failed")
	s.expect("db.stop db.start")
	clear(s.failing)
	s.mustConverge(s.crashAt("db.stop", journalKept, stored, shop("2")), stored, shop("1"))
	s.expect("db.stop db.start")
}

func TestADestroyThatALaterCreateHasOutdatedSaysSo(t *testing.T) {
	s := newStage(t)
	target := services(t, "shop", `"db": {"type": "db"}`)
	s.failing["db.start"] = true
	tainted := s.mustFail("", target, "db.start failed")
	clear(s.failing)
	// Under create_before_destroy, the create comes while the tainted object is still in the state.
	p := s.start(s.dir, -1)
	p.hold(tainted)
	p.plan("", target)
	s.start(s.dir, -1).converge("", target)
	s.expect("db.install db.start db.stop db.start")
	if _, diagnostics := s.start(s.dir, -1).Destroy(t.Context(), Removal{Record: tainted}); len(diagnostics) != 1 || diagnostics.Failed() {
		t.Errorf("want one warning, got %+v", diagnostics)
	}
	s.expect("")
}

func TestAMarkerThatAKilledApplyLeftDoesNotDisownKnownRuns(t *testing.T) {
	s := newStage(t)
	const db = `"db": {"type": "db"}`
	stored := s.deploy(services(t, "shop", db))
	s.failing["db.migrate"] = true
	stored = s.mustFail(stored, services(t, "shop", `"db": {"type": "db", "triggers": {"migrate": 1}}`), "db.migrate failed")
	// An apply of some other configuration is killed right after it has written the marker.
	var left fleet.Marker
	if err := json.Unmarshal([]byte(s.markers["a/shop"]), &left); err != nil {
		t.Fatal(err)
	}
	left.Digest = "other"
	s.markers["a/shop"] = left.String()
	stored = s.mustConverge(s.dir, stored, services(t, "shop", db))
	s.mustConverge(s.dir, stored, services(t, "shop", ""))
	s.expect("db.migrate db.stop db.remove")
}
