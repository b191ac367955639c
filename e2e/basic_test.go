package e2e

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// basicTypes logs each action to the file `log`, with what it sees of its provider.
const basicTypes = `
locals {
  log = "echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION $${USE_DB_ADDRESS-} $${USE_DB_PORT-} $${USE_DB_TOKEN-} >>'${abspath(path.root)}/log'"
  steps = {
    install = { from = "absent", to = "installed", behavior = "deploy", run = "true", estimate = 0.1 }
    start   = { from = "installed", to = "running", behavior = "deploy", run = local.log, estimate = "2s" }
    stop    = { from = "running", to = "installed", run = local.log }
    remove  = { from = "installed", to = "absent", run = "true" }
  }
  types = {
    db = {
      initial = "absent"
      params  = { port = { applied_by = ["start"], default = 5432 } }
      transitions = merge(local.steps, { install = merge(local.steps.install, {
        estimate = "40s", outputs = ["token", "key"], run = "printf 'token=t1\\nkey=%s\\n' hidden-$((6*7)) >>\"$CONCERTO_OUTPUT\""
      }) })
      provides          = { sql = { during = ["running"], data = ["port", "token"] } }
      sensitive_outputs = ["key"]
    }
    web = { initial = "absent", transitions = local.steps, uses = { db = { during = ["start", "running", "stop"] } } }
  }
  db  = { type = "db", host = "local", behaviors = ["deploy"] }
  web = { type = "web", host = "local", behaviors = ["deploy"], connections = { db = "db.sql" } }
}
`

func basicShop(arguments string) string {
	return basicTypes + "resource \"concerto_assembly\" \"shop\" {\n  name = \"shop\"\n  types = local.types\n" + arguments + "\n}\n"
}

func basicExpect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestCreateEmptyPlanDestroy(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		w.Configure(basicShop(`instances = { db = local.db, web = local.web, off = null }`))
		planned := w.SavePlan()
		basicExpect(t, "estimate", planned.Plan.EstimatedSeconds, 44)
		basicExpect(t, "critical path", planned.Plan.CriticalPath, []string{"db.install", "db.start", "web.start"})
		basicExpect(t, "behaviors", planned.Plan.Behaviors, map[string][]string{"db": {"deploy"}, "web": {"deploy"}})

		w.Apply(tftest.PlanFile).Omits("hidden-42", "differs from the plan")
		basicExpect(t, "deploy", w.Drain("log"), []string{"db.start", "web.start 127.0.0.1 5432 t1"})
		state := w.State()
		basicExpect(t, "status", state.Status["db"], tftest.Status{Places: []string{"running"}, Outputs: map[string]string{"token": "t1"}, Condition: "ok"})
		basicExpect(t, "sensitive output", state.SensitiveOutputs["db"]["key"], "hidden-42")
		basicExpect(t, "actions", state.LastRun.Actions, 4)
		basicExpect(t, "stored plan", state.Plan, planned.Plan)

		w.ExpectEmptyPlan()
		w.Destroy()
		basicExpect(t, "destroy", w.Drain("log"), []string{"web.stop 127.0.0.1 5432 t1", "db.stop"})
		basicExpect(t, "state", w.State(), nil)
	})
}

func TestRespellingAndRenamingRunNothing(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	// pow gives a number that comes back from the state file with another precision.
	w.Configure(basicShop(`instances = { db = merge(local.db, { params = { port = 16 }, estimates = { stop = pow(0.1, 1) } }) }`))
	w.Apply()
	w.ExpectEmptyPlan()
	id := w.State().ID
	w.Configure(basicTypes + `resource "concerto_assembly" "shop" {
	  name      = "renamed"
	  types     = local.types
	  instances = tomap({ db = merge(local.db, { behaviors = toset(["deploy"]), params = tomap({ port = "16" }) }) })
	}`)
	w.Apply().Says("0 added, 1 changed, 0 destroyed")
	basicExpect(t, "actions", w.Drain("log"), []string{"db.start"})
	basicExpect(t, "id", w.State().ID, id)
}

func TestAllMistakesAreReportedWithoutValues(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		w.Configure(basicShop(`instances = {
		  db  = merge(local.db, { params = { prot = "private-value" }, protcet = true })
		  web = merge(local.web, { host = "locl", connections = { db = "db.sq" } })
		}`))
		w.TryApply().Fails(
			"instances.db.params.prot", `Did you mean "port"?`, "instances.db.protcet", `Did you mean "protect"?`,
			"instances.web.host", `Did you mean "local"?`, "instances.web.connections.db", `Did you mean "sql"?`,
		).Omits("private-value")
		basicExpect(t, "actions", w.Read("log"), "")

		w.Configure(basicShop(`instances = {}`) + `provider "concerto" {
		  credentials = { default = { pasword = "private-value" } }
		}`)
		w.Run("validate").Fails("credentials.default.pasword", `Did you mean "password"?`).Omits("private-value")
	})
}

func TestAGoalWithoutItsProviderIsRefused(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(basicShop(`instances = { db = merge(local.db, { behaviors = [] }), web = local.web }`))
	w.Run("plan").Fails("web", "db.sql")
}

func TestImportPointsToAssume(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(basicShop(`instances = {}`))
	w.Run("import", "concerto_assembly.shop", "shop").Fails("assume = {")
}

func TestUnknownValues(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		instances string
		known     bool
	}{
		"parameter":  {`{ db = merge(local.db, { params = { port = terraform_data.later.output.port } }), web = local.web }`, true},
		"connection": {`{ db = local.db, web = merge(local.web, { connections = { db = terraform_data.later.output.provider } }) }`, false},
		"everything": {`terraform_data.later.output.instances`, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
				w.Configure(basicShop("instances = "+c.instances) + `
				resource "terraform_data" "later" {
				  input = { port = 5432, provider = "db.sql", instances = { db = local.db, web = local.web } }
				}
				provider "concerto" { secrets = { unused = terraform_data.later.id } }`)
				basicExpect(t, "the plan is known", w.SavePlan().Plan != nil, c.known)
				w.Apply(tftest.PlanFile)
				basicExpect(t, "deploy", w.Drain("log"), []string{"db.start", "web.start 127.0.0.1 5432 t1"})
				basicExpect(t, "estimate", w.State().Plan.EstimatedSeconds, 44)
				w.ExpectEmptyPlan()
			})
		})
	}
}

func TestASavedPlanPinsUploads(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(`resource "concerto_assembly" "site" {
	  name = "site"
	  types = { site = {
	    initial     = "absent"
	    params      = { release = { kind = "upload", applied_by = ["unpack"] } }
	    transitions = { unpack = { from = "absent", to = "ready", run = "cat \"$PARAM_RELEASE\" >unpacked" } }
	  } }
	  instances = { site = { type = "site", host = "local", behaviors = ["unpack"], params = { release = "release" } } }
	}`)
	w.Write("release", "reviewed")
	basicExpect(t, "hash", w.SavePlan().UploadSHA256["site.release"], fmt.Sprintf("%x", sha256.Sum256([]byte("reviewed"))))
	w.Write("release", "changed")
	basicExpect(t, "exit code", w.TryApply(tftest.PlanFile).Says("upload_sha256").Code, 1)
	basicExpect(t, "unpacked from a stale plan", w.Read("unpacked"), "")
	w.Apply()
	basicExpect(t, "unpacked", w.Read("unpacked"), "changed")
}

func TestReplacingAProtectedInstanceFailsInThePlan(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		w.Configure(basicShop(`instances = { db = merge(local.db, { protect = true }) }`))
		w.Apply()
		w.Run("plan", "-replace=concerto_assembly.shop").Fails("protect")
		basicExpect(t, "stopped", slices.Contains(w.Drain("log"), "db.stop"), false)
	})
}
