package e2e

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// later makes local.later an object whose every attribute is unknown in the next plan.
func (s *story) later(round int, object string) {
	s.rest = fmt.Sprintf(`
	resource "terraform_data" "later" { triggers_replace = %d }
	locals {
	  values = %s
	  later  = { for key, value in local.values : key => [value][length(terraform_data.later.id) * 0] }
	}
	`, round, object)
}

// applySaved goes through a plan file, and expects `plan` to be known in it or not.
func (s *story) applySaved(known bool) chapter {
	s.t.Helper()
	s.write()
	planned := s.SavePlan()
	s.record(planned.Result)
	basicExpect(s.t, "the plan is known", planned.Plan != nil, known)
	return s.record(s.Apply(tftest.PlanFile).Omits("differs from the plan"))
}

func TestUnknownValuesOfRunningInstances(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, {
	  start = merge(local.steps.start, { outputs = ["seen"], run = "${local.log}; echo seen=$PARAM_PORT >>\"$CONCERTO_OUTPUT\"" })
	}) })`
	s.set("db", "db", `params = { port = local.later.port }`)
	s.set("whole", "db", `params = local.later.params`)
	s.set("triggered", "db", `triggers = { backup = local.later.backup }`)
	s.set("assumed", "db", `assume = { places = ["running"], trigger = local.later.assume }`)
	s.set("web", "web", "")
	values := `{ port = 1, params = { version = "v1" }, backup = "a", assume = 1 }`
	s.later(1, values)
	s.apply()

	s.later(2, values)
	s.applySaved(false).ran()

	s.later(3, `{ port = 2, params = { version = "v2" }, backup = "b", assume = 2 }`)
	c := s.settle().ran(
		"web.stop db 1 > db.stop v1 1 > db.start v1 2 > web.start db 2",
		"whole.stop v1 1 > whole.upgrade v2 1 > whole.start v2 1", "triggered.backup v1 1",
	)
	c.Says("in the worst case")
	basicExpect(t, "output", c.Status["db"].Outputs["seen"], "2")
}

func TestUnknownScriptsAndSettings(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, {
	  upgrade = merge(local.db_type.transitions.upgrade, { run = "${local.log} ${local.later.word}", timeout = local.later.seconds })
	}) })`
	s.set("db", "db", "")
	s.later(1, `{ word = "first", seconds = 60 }`)
	s.applySaved(true)

	// The script's text cannot change the program.
	s.set("db", "db", `params = { version = "v2" }`)
	s.later(2, `{ word = "second", seconds = 70 }`)
	s.applySaved(true).ran("db.stop v1 1 > db.upgrade v2 1 second > db.start v2 1").Omits("A changed script")

	s.set("db", "db", `params = { version = "v3" }, estimates = { backup = local.later.seconds }, triggers = { backup = 1 },
	  protect = local.later.protect, on_remove = local.later.on_remove`)
	s.later(3, `{ word = "third", seconds = 80, protect = true, on_remove = "forget" }`)
	c := s.settle().ran("db.backup v2 1 > db.stop v2 1 > db.upgrade v3 1 third > db.start v3 1")
	basicExpect(t, "the estimate, in tens of seconds", int(c.Plan.EstimatedSeconds/10), 8)
}

func TestUnknownInstances(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["web"] = "local.later.web_type"
	s.instances["db"], s.instances["maybe"] = "local.later.db", "local.later.on ? local.db : null"
	s.set("web", "web", `behaviors = local.later.behaviors`)
	values := `{ web_type = local.web_type, db = local.db, on = true, behaviors = ["deploy"] }`
	s.later(1, values)
	s.apply()

	s.later(2, values)
	s.apply().ran().Says("In the worst case these are torn down")

	s.later(3, `{ web_type = local.web_type, db = merge(local.db, { params = { port = 2 }, protect = true }), on = false, behaviors = ["deploy", "stop"] }`)
	s.settle().ran("web.stop db 1 > db.stop v1 1 > db.start v1 2", "maybe.stop v1 1 > maybe.remove v1 1").tornDown("maybe")

	s.later(4, values)
	s.refused("A protected instance may be torn down", "-target")
}

func TestProtectJudgesTheWorstCaseOfAValue(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, { params = merge(local.db_type.params, { version = { applied_by = ["install"] } }) })`
	s.set("db", "db", `params = { version = local.later.version }, protect = true`)
	s.later(1, `{ version = "v1" }`)
	s.apply()
	s.later(2, `{ version = "v1" }`)
	s.refused("db has `protect` set", "worst case")
}
