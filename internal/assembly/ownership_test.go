package assembly

import (
	"fmt"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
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

func TestALostMarkerStopsOneApply(t *testing.T) {
	s := newStage(t)
	tf := s.otherState(s.deploy(onPort(t, "1")))
	clear(s.markers)
	p, stored, _ := tf.refresh()
	if r, _ := decode(stored); stateOf(r, stored).Status["db"].Condition != "unknown" {
		t.Error("db reads ok")
	} else if expected, _ := p.Plan(stored, onPort(t, "1")); expected.Idle {
		t.Error("the plan is empty")
	}
	s.refuses(tf.apply(onPort(t, "2")), "A host has lost the assembly's marker")
	s.accepts(tf.apply(onPort(t, "2")), restart)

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
	s.accepts(tf.apply(target), "db.migrate")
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
		return targetOf(t, fmt.Sprintf(`{"name": %q, "instances": {%q: {"type": "db", "host": "local", "behaviors": ["deploy"]}},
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
