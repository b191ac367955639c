package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// operationStory has a db whose backup waits while the file `hold` exists, and fails if `broken` does.
func operationStory(t *testing.T, cli tftest.CLI, variable string) *story {
	s := newStory(t, cli)
	s.rest, s.arguments = "variable \"run\" {\ntype = list(string)\ndefault = null\n"+variable+"\n}\n", "run = var.run"
	s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, { backup = {
	  from = "running", to = "running", run = "${local.log}; while [ -e hold.$CONCERTO_INSTANCE ]; do sleep 0.05; done; [ ! -e broken ]"
	} }) })`
	s.set("db", "db", "triggers = { backup = 1 }")
	s.set("web", "web", "")
	return s
}

func running(operations string) string {
	return `-var=run=["` + strings.Join(strings.Fields(operations), `","`) + `"]`
}

func (s *story) command(line string) *tftest.Process {
	return s.Shell(strings.NewReplacer("CLI", string(s.CLI), "CONCERTO", "'"+tftest.Binary()+"'").Replace(line))
}

func TestOperationsRunOnceAndLeaveNothingBehind(t *testing.T) {
	for _, cli := range []tftest.CLI{tftest.WriteOnlyTerraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			s := operationStory(t, cli, "")
			s.apply()
			s.SavePlan(running("db:backup db:restart")).Result.Says("requested", "db:backup")
			s.record(s.Apply(tftest.PlanFile)).ran("db.backup v1 1 > web.stop db 1 > db.stop v1 1 > db.start v1 1 > web.start db 1")
			s.ExpectEmptyPlan()
			s.apply(running("db:backup")).ran("db.backup v1 1")
			s.Run("plan", running("bd:backup db:remvoe web:restrat")).Fails(`Did you mean "db"?`, `Did you mean "restart"?`).Omits(`mean "remove"`)

			s.Write("broken", "")
			s.try(running("db:backup")).ran("db.backup v1 1").Fails("db.backup")
			s.settle().ran()
		})
	}
}

func TestTheBuiltInRestartLosesNothingAndStartsNothing(t *testing.T) {
	s := operationStory(t, tftest.Tofu, "")
	s.types["agent"] = `{ initial = "absent", transitions = local.steps }`
	s.types["fragile"] = `{ initial = "absent", transitions = {
	  deploy = { from = "absent", to = "running", run = local.log }, remove = { from = "running", to = "absent", run = local.log }
	} }`
	s.set("agent", "db", `type = "agent"`)
	s.set("fragile", "db", `type = "fragile"`)
	s.set("stopped", "db", `behaviors = ["deploy", "stop"]`)
	s.apply()
	s.apply(running("agent:restart stopped:restart")).ran("agent.stop > agent.start").Says("An operation does not run", "stopped:restart")
	s.try(running("fragile:restart")).ran().Fails("fragile has no way out of running and back")
}

func TestAnApplyRunsNoOtherOperationsThanWereApproved(t *testing.T) {
	s := operationStory(t, tftest.Terraform, "ephemeral = true")
	s.apply()
	s.SavePlan(running("db:backup"))
	// Terraform takes the refusal for a fault of the provider's, which the usual helpers do not allow.
	s.command("CLI apply -no-color '" + running("db:restart") + "' " + tftest.PlanFile + " >out 2>&1 || grep -c 'for .requested' out").Wait().OK()
	basicExpect(t, "actions", len(s.Drain("log")), 0)

	s.rest, s.arguments = `resource "terraform_data" "later" {}`, `run = [terraform_data.later.id]`
	s.refused("The operations are not known yet")
}

func TestRunNeedsANewerCLIOnlyWhereItIsUsed(t *testing.T) {
	s := operationStory(t, tftest.OldestTerraform, "")
	s.settle()
	s.try(running("db:backup")).ran().Fails("needs a newer Terraform")
}

func TestAKilledOperationGoesOnWithoutRepeating(t *testing.T) {
	s := operationStory(t, tftest.Tofu, "")
	s.set("db b c", "db", "")
	s.groups = `all = { members = ["db", "b", "c"] }`
	s.apply()
	s.Write("hold.b", "")
	apply := s.Start("apply", "-auto-approve", running("all:backup"))
	apply.Until("the second backup", func() bool { return strings.Contains(s.Read("log"), "\nb.backup") })
	apply.Kill()
	s.Drain("hold.b")
	s.apply(running("all:backup")).ran("db.backup v1 1 > b.backup v1 1 > c.backup v1 1").Says("An operation does not run again")
	s.apply(running("all:backup")).ran("db.backup v1 1 > b.backup v1 1 > c.backup v1 1")
}

func TestExecFollowAndWaitShowARunningAction(t *testing.T) {
	s := operationStory(t, tftest.Terraform, "")
	s.rest += `provider "concerto" { secrets = { k = "hidden-value" } }`
	s.types["db"] = strings.Replace(s.types["db"], "${local.log};", "${local.log}; echo dumping hidden-$(echo value);", 1)
	s.apply()
	s.Write("hold.db", "")
	watch := s.command("exec CONCERTO watch --wait")
	apply := s.command(`exec CONCERTO exec -- CLI apply -no-color -auto-approve '` + running("db:backup") + `'`)
	apply.Until("the progress line", func() bool { return strings.Contains(apply.Output(), "concerto shop: started db.backup") })
	logs := s.command("exec CONCERTO logs --follow db")
	logs.Until("the running action's output", func() bool { return strings.Contains(logs.Output(), "dumping ***") })
	watch.Until("the start", func() bool { return strings.Contains(watch.Output(), "started db.backup") })

	apply.Signal(os.Interrupt)
	apply.Wait().Fails("The apply was interrupted")
	logs.Wait().OK().Omits("hidden")
	watch.Wait().Fails("did not finish").Omits("db.install")
	s.Drain("hold.db")
	s.settle().ran("db.backup v1 1")
	s.command("CONCERTO exec sh -c 'exit 7' || echo code $?").Wait().Says("code 7")
}

func TestAFailingLogInIsToldAtOnce(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	server := sshtest.Start(t, sshtest.Options{})
	s.rest, s.hosts["a"] = basicLogin(t, server), basicHost(server)
	server.Authorize()
	s.set("db", "db", `host = "a"`)
	s.write()
	s.Init()
	apply := s.command("exec CONCERTO exec -- CLI apply -no-color -auto-approve")
	apply.Until("the note", func() bool { return strings.Contains(apply.Output(), "cannot log in") })
	apply.Signal(os.Interrupt)
	apply.Wait().Says("cannot log in to host a, and will try for 5m0s: "+server.User+"@"+server.HostPort(), "log-in failed")
}

func TestReviewFitsAScreenOrAComment(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.rest = `provider "concerto" { plan_program = false }`
	review := func(options string, args ...string) tftest.Result {
		s.write()
		s.SavePlan(args...)
		return s.command("CLI show -json " + tftest.PlanFile + " | CONCERTO review " + options).Wait().OK()
	}
	s.set("db", "db", "")
	s.set("web app", "web", "")
	basicExpect(t, "plan.program", s.apply().Plan.Program, "")

	s.set("db", "db", `params = { version = "VALUE" }, estimates = { upgrade = 60 }`)
	s.drop("app")
	small := review("").Says("**Torn down:** `app`", "`db.sql` for 1m", "db.sql goes down for db's parameter version").Omits("VALUE", "echo", "Note")
	if lines := strings.Count(small.Stdout, "\n"); lines > 40 {
		t.Errorf("%d lines:\n%s", lines, small.Stdout)
	}
	review("--program", "-destroy").Says("destroyed, with 6 steps", "pushB(db, stop)")

	for i := range 200 {
		s.set(fmt.Sprint("w", i), "web", "")
	}
	if large := review("").Says("200 × `install` of `w0`"); len(large.Stdout) > 10_000 {
		t.Errorf("%d characters", len(large.Stdout))
	}
	var listed struct{ Steps []map[string]any }
	if err := json.Unmarshal([]byte(review("--json").Stdout), &listed); err != nil || len(listed.Steps) != 407 || len(listed.Steps[0]) != 7 {
		t.Errorf("%d steps: %v", len(listed.Steps), err)
	}
	s.command("CLI show -json | CONCERTO review || echo code $?").Wait().Says("is a state", "terraform show -json PLAN", "code 2")
}
