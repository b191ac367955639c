package assembly

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

func (s *stage) refuses(diagnostics diag.List, phrase string) {
	s.t.Helper()
	if !diagnostics.Failed() || !strings.Contains(diagnostics.String(), phrase) {
		s.t.Fatalf("want an error with %q, got %v", phrase, diagnostics)
	}
	s.expect("")
}

func (s *stage) accepts(diagnostics diag.List, actions string) {
	s.t.Helper()
	if diagnostics.Failed() {
		s.t.Fatal(diagnostics)
	}
	s.expect(actions)
}

// otherState has a state and a work directory of its own, on the same hosts.
func (s *stage) otherState(stored string) *terraform {
	tf := s.terraform(s.t.TempDir())
	tf.stored = stored
	return tf
}

func assumed(name, place string) string {
	return fmt.Sprintf(`%q: {"type": "db", "assume": {"places": [%q], "trigger": 1}}`, name, place)
}

func TestAnAssumptionAdoptsNoNeighbour(t *testing.T) {
	s := newStage(t)
	s.deploy(services(t, "shop", `"db": {"type": "db"}, "db.2": {"type": "db"}`))
	tf := s.otherState("")
	s.refuses(tf.apply(services(t, "shop", assumed("db", "running")+`, "db.2": {"type": "db"}`)), "these have no new one: db.2")
	adopted := services(t, "shop", assumed("db", "running")+","+assumed("db.2", "running")+","+assumed("new", "absent"))
	s.accepts(tf.apply(adopted), "new.install new.start")
	// A third state with the same configuration, as `terraform test` has, is a later generation.
	s.refuses(s.otherState("").apply(adopted), "An assumption has been used before")
}

func TestAnAssumptionOverrulesNoRunOfANeighbour(t *testing.T) {
	s := newStage(t)
	const two = `, "db.2": {"type": "db", "params": {"port": %d}}`
	stale := s.otherState(s.deploy(services(t, "shop", `"db": {"type": "db"}`+fmt.Sprintf(two, 1))))
	s.accepts(s.otherState(stale.stored).apply(services(t, "shop", `"db": {"type": "db"}`+fmt.Sprintf(two, 2))), "db.2.stop db.2.start")
	s.refuses(stale.apply(services(t, "shop", assumed("db", "running")+fmt.Sprintf(two, 1))), "db.2.start, db.2.stop")
	s.accepts(stale.apply(services(t, "shop", `"db": {"type": "db"},`+assumed("db.2", "running"))), "")
}

func TestAnAssumptionDoesNotOutliveItsInstance(t *testing.T) {
	s := newStage(t)
	tf, db := s.otherState(""), services(t, "shop", assumed("db", "running"))
	s.accepts(tf.apply(db), "")
	s.refuses(tf.apply(services(t, "shop", assumed("renamed", "running"))), `moved_from = "db"`)
	s.accepts(tf.apply(services(t, "shop", "")), "db.stop db.remove")
	s.accepts(tf.apply(db), "db.install db.start")

	// An instance that is forgotten still runs, so it can be adopted again.
	forgotten := services(t, "shop", `"db": {"type": "db", "on_remove": "forget", "assume": {"places": ["running"], "trigger": 1}}`)
	s.accepts(tf.apply(forgotten), "")
	s.accepts(tf.destroy(), "")
	s.accepts(tf.apply(db), "")
}

func TestAStateFromBeforeARenamingIsStillSeenAsStale(t *testing.T) {
	s := newStage(t)
	old := s.deploy(onPort(t, "1"))
	renamed, current := onPort(t, "2"), s.otherState(old)
	renamed.Name = "store"
	s.accepts(current.apply(renamed), restart)
	s.refuses(s.otherState(old).apply(onPort(t, "1")), "actions that the state does not know")
	s.refuses(s.otherState(old).destroy(), "actions that the state does not know")
	if s.accepts(current.destroy(), "web.stop web.remove db.stop db.remove"); len(s.markers) > 0 {
		t.Errorf("the destroy left %v", s.markers)
	}
}

// reads refreshes, and compares the condition of db.
func (s *stage) reads(tf *terraform, condition string) {
	s.t.Helper()
	_, stored, _ := tf.refresh()
	if r, _ := decode(stored); stateOf(r, stored).Status["db"].Condition != condition {
		s.t.Errorf("db is %s, want %s", stateOf(r, stored).Status["db"].Condition, condition)
	}
}

// wiped deploys instances without checks, and wipes their host. The work directory stays.
func wiped(t *testing.T, id string) (*stage, *terraform) {
	s := newStage(t)
	tf := s.terraform(s.dir)
	tf.stored = s.deploy(unchecked(t, id, `"db": {"type": "forked"}, "web": {"type": "forked"}`))
	clear(s.markers)
	clear(s.runs)
	return s, tf
}

func unchecked(t *testing.T, id, instances string) *concerto.Target {
	return withHosts(services(t, "shop", instances), "a", map[string]concerto.Host{"a": {Address: "a", ID: id}})
}

func TestAWipedHostStaysInDoubtUntilEachInstanceIsAssumed(t *testing.T) {
	s, tf := wiped(t, "")
	const db, web = `"db": {"type": "forked", "assume": {"places": ["running"]}}`, `"web": {"type": "forked", "assume": {"places": ["absent"]}}`
	for range 3 {
		s.reads(tf, "unknown")
		// Each of these runners loses its work directory, and the first its result too.
		s.refuses(s.otherState(tf.stored).apply(unchecked(t, "", `"db": {"type": "forked"}, "web": {"type": "forked"}`)), "has them: db, web.")
		s.refuses(tf.apply(unchecked(t, "", `"db": {"type": "forked"}, "web": {"type": "forked"}`)), "has them: db, web.")
		if r, _ := decode(tf.stored); !r.InDoubt() {
			t.Error("the failed apply has ended the doubt")
		}
	}
	s.refuses(tf.apply(unchecked(t, "", db+`, "web": {"type": "forked"}`)), "has them: web.")
	all := unchecked(t, "", db+","+web+`, "new": {"type": "forked"}`)
	s.accepts(tf.apply(all), "web.deploy new.deploy")
	s.reads(tf, "ok")
	s.accepts(tf.apply(all), "")
}

func TestANewIDDeploysAWipedHostAnew(t *testing.T) {
	const both = `"db": {"type": "forked"}, "web": {"type": "forked"}`
	for _, id := range []string{"", "1"} {
		for refusals := range 2 {
			s, tf := wiped(t, id)
			for range refusals {
				s.refuses(tf.apply(unchecked(t, id, both)), "A host has lost the assembly's marker")
			}
			s.accepts(tf.apply(unchecked(t, "2", both)), "db.deploy web.deploy")
			s.reads(tf, "ok")
		}
	}
}

func TestATeardownOnAWipedHostIsNotSilentAndVouchesForNothing(t *testing.T) {
	s, tf := wiped(t, "")
	s.failing["db.archive"] = true
	tf.destroy()
	s.expect("db.archive db.unregister web.archive web.unregister")
	s.refuses(tf.apply(unchecked(t, "", `"db": {"type": "forked"}`)), "A host has lost the assembly's marker")
	clear(s.failing)
	if diagnostics := tf.destroy(); diagnostics.Failed() || !strings.Contains(diagnostics.String(), "A teardown runs on a host that has lost") {
		t.Errorf("the destroy said %v", diagnostics)
	}

	s, tf = wiped(t, "")
	s.accepts(tf.apply(unchecked(t, "", `"db": {"type": "forked", "assume": {"places": ["running"]}}`)), "web.archive web.unregister")
	s.reads(tf, "ok")
}

func TestAnotherUserIsNoLossOfTheMarker(t *testing.T) {
	s := newStage(t)
	tf := s.otherState(s.deploy(onPort(t, "2")))
	// Another user has another home, where no marker is to be expected.
	asOther := withHosts(onPort(t, "2"), "a", map[string]concerto.Host{"a": {Address: "a", User: "other"}})
	s.accepts(tf.apply(asOther), "")
	clear(s.markers)
	s.accepts(tf.apply(withHosts(onPort(t, "1"), "a", asOther.Hosts)), restart)
}

func TestARunningActionWhoseMarkerIsGoneIsReportedAsLost(t *testing.T) {
	s := newStage(t)
	stored := s.deploy(services(t, "shop", `"db": {"type": "db"}`))
	target := services(t, "shop", `"db": {"type": "db", "triggers": {"migrate": 1}}`)
	tf := s.terraform(s.crashAt("db.migrate", journalKept, stored, target))
	s.expect("db.migrate")
	s.mu.Lock()
	clear(s.markers)
	clear(s.runs)
	s.mu.Unlock()
	tf.stored = stored
	s.refuses(tf.apply(target), "lost")
	s.refuses(tf.apply(target), "A host has lost the assembly's marker")
}

func TestATwinWithOtherValuesIsNeitherTornDownNorDropped(t *testing.T) {
	s := newStage(t)
	tf := s.otherState(s.deploy(services(t, "blue", `"db": {"type": "db"}`)))
	old, diagnostics := tf.rename(services(t, "green", `"db": {"type": "db", "params": {"port": 2}}`), true)
	s.expect("db.install db.start")
	s.refuses(diagnostics, "A teardown might hit what was just deployed")
	s.accepts(old.destroy(), "db.stop db.remove")
}

func TestAProtectedAssumptionStopsTheDestroyOfWhatItAdopts(t *testing.T) {
	s := newStage(t)
	tf := s.otherState(s.deploy(services(t, "shop", `"db": {"type": "db"}`)))
	_, diagnostics := tf.rename(services(t, "store", `"db": {"type": "db", "protect": true, "assume": {"places": ["running"]}}`), false)
	s.refuses(diagnostics, "assumes and protects db")
}

func TestNoWordInAScriptSparesTwinsTheComparison(t *testing.T) {
	talkative := func(name, instance string) *concerto.Target {
		return dryrun.Target(t, fmt.Sprintf(`{"name": %q, "instances": {%q: {"type": "db", "host": "local", "behaviors": ["deploy"]}},
			"types": {"db": {"initial": "absent", "transitions": {
				"deploy": {"from": "absent", "to": "running", "run": "echo $CONCERTO_ASSEMBLY $CONCERTO_INSTANCE"},
				"remove": {"from": "running", "to": "absent", "run": "x"}}}}}`, name, instance))
	}
	rename := func(instance string, createFirst bool) (*stage, diag.List) {
		s := newStage(t)
		_, diagnostics := s.otherState(s.deploy(talkative("shop", "db"))).rename(talkative("store", instance), createFirst)
		return s, diagnostics
	}
	s, diagnostics := rename("db", true)
	s.accepts(diagnostics, "db.deploy")

	s, diagnostics = rename("other", true)
	s.expect("other.deploy")
	s.refuses(diagnostics, "A teardown might hit what was just deployed")

	for _, instance := range []string{"db", "other"} {
		s, diagnostics = rename(instance, false)
		s.accepts(diagnostics, "db.remove "+instance+".deploy")
	}
}

func TestUnlikeAssembliesComeAndGoOnOneMachine(t *testing.T) {
	s := newStage(t)
	_, diagnostics := s.otherState(s.deploy(services(t, "blue", `"db": {"type": "db"}`))).rename(services(t, "green", `"cache": {"type": "cache"}`), true)
	s.accepts(diagnostics, "cache.install cache.start db.stop db.remove")
}

func TestAPlannedReplacementChangesNoLaterCreate(t *testing.T) {
	db := services(t, "shop", `"db": {"type": "db"}`)
	afterThePlan := func() (*stage, *terraform) {
		s := newStage(t)
		tf := s.terraform(s.dir)
		tf.stored = s.deploy(db)
		p, stored, _ := tf.refresh()
		if expected, _, _ := p.PlanCreate(p.ctx, db, generationOf(stored)); len(expected.Plan.TornDown) != 1 {
			t.Fatalf("the replacement is planned as %+v", expected.Plan)
		}
		tf.stored = ""
		return s, tf
	}
	s, tf := afterThePlan()
	s.accepts(tf.apply(services(t, "shop", assumed("db", "running"))), "")

	s, tf = afterThePlan()
	clear(s.markers)
	s.accepts(tf.apply(db), "db.install db.start")
	if len(tf.shown.TornDown) > 0 {
		t.Errorf("a first create tears down %v", tf.shown.TornDown)
	}
}

func TestAPlanForAFailedFirstApplyLetsNoOtherStateTakeItOver(t *testing.T) {
	s, db := newStage(t), services(t, "shop", `"db": {"type": "db"}`)
	s.failing["db.start"] = true
	tf := s.terraform(s.dir)
	tf.stored = s.mustFail("", db, "db.start failed")
	s.expect("db.install db.start")
	p, _, _ := tf.refresh()
	p.plan("", db)
	diagnostics := s.terraform(s.dir).apply(db)
	s.refuses(diagnostics, "The name is taken")
	if strings.Contains(diagnostics.String(), "is resumed") {
		t.Errorf("its plan was that of the other state: %v", diagnostics)
	}
}

func TestADeploymentDoesNotFollowAFailedTeardownOfItsTwin(t *testing.T) {
	s := newStage(t)
	tf := s.otherState(s.deploy(services(t, "shop", `"db": {"type": "db"}`)))
	s.failing["db.remove"] = true
	_, diagnostics := tf.rename(services(t, "store", `"db": {"type": "db"}`), false)
	s.expect("db.stop db.remove")
	s.refuses(diagnostics, "A teardown has to finish first")
}

func TestASpentAssumptionDoesNotPassToARenamedResource(t *testing.T) {
	s := newStage(t)
	tf := s.otherState("")
	s.accepts(tf.apply(services(t, "shop", assumed("db", "running")+`, "cache": {"type": "cache"}`)), "cache.install cache.start")
	s.accepts(tf.apply(services(t, "shop", `"cache": {"type": "cache"}`)), "db.stop db.remove")
	_, diagnostics := tf.rename(services(t, "store", assumed("db", "running")), true)
	s.refuses(diagnostics, "An assumption has been used before")
}

func TestAStateIsStaleAlsoOnceARenamingHasPrunedTheReceipts(t *testing.T) {
	migrated := func(name string) *concerto.Target {
		return services(t, name, `"db": {"type": "db", "triggers": {"migrate": 1}}`)
	}
	for _, name := range []string{"shop", "store"} {
		s := newStage(t)
		old := s.deploy(services(t, "shop", `"db": {"type": "db"}`))
		current := s.otherState(old)
		s.accepts(current.apply(migrated("shop")), "db.migrate")
		s.accepts(current.apply(migrated("store")), "")
		s.refuses(s.otherState(old).apply(migrated(name)), "The state is out of date")
		s.refuses(s.otherState(old).destroy(), "The state is out of date")
		if warnings := s.otherState(old).apply(services(t, name, `"db": {"type": "db"}`)); !warnings.Failed() {
			t.Errorf("an old state without an edit got %v", warnings)
		}
		s.accepts(current.apply(migrated("store")), "")
	}
}

func TestProtectInARenamedResourceStopsTheDestroyOfItsNamesake(t *testing.T) {
	s := newStage(t)
	tf := s.otherState(s.deploy(services(t, "shop", `"db": {"type": "db"}`)))
	_, diagnostics := tf.rename(services(t, "shop", `"main": {"type": "db", "moved_from": "db", "protect": true}`), false)
	s.refuses(diagnostics, "A protected instance would be torn down")
}
