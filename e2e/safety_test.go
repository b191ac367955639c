package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestAProtectedInstanceIsFormattedOnceAndNeverUndone(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, {
	  checks = { running = { run = "test ! -e sick", fallback = "absent" } }
	  transitions = merge(local.db_type.transitions, { install = merge(local.steps.install, {
	    run = "${local.log}; rm -f sick; test ! -e full", destructive = true, undo = "remove", retries = 1, retry_delay = 0
	  }) })
	})`
	s.set("db", "db", "protect = true")
	s.Write("full", "")
	s.try().ran("db.install v1 1 > db.install v1 1").Fails("it is destructive, and db has `protect` set")
	basicExpect(t, "removing a file", os.Remove(s.Path("full")), nil)
	s.settle().ran("db.install v1 1 > db.start v1 1").Says("A destructive undo is left out")

	s.Write("sick", "")
	s.refused("A protected instance would be torn down")
	s.set("db", "db", "")
	c := s.apply().tornDown("db")
	basicExpect(t, "plan.destructive", c.Plan.Destructive, []string{"db.install", "db.remove"})
}

func TestAReplacementNamesItsTeardownAndVoidsAssumptions(t *testing.T) {
	for _, cli := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			const again = "db.stop v1 1 > db.remove v1 1 > db.install v1 1 > db.start v1 1"
			s := newStory(t, cli)
			s.set("db", "db", `assume = { places = ["running"] }`)
			s.apply().ran()

			planned := s.SavePlan("-replace=concerto_assembly.shop").Plan
			basicExpect(t, "what is named", [][]string{planned.TornDown, planned.Destructive}, [][]string{{"db"}, {"db.remove"}})
			s.apply(tftest.PlanFile).ran(again)

			s.Run("taint", "concerto_assembly.shop").OK()
			s.apply().ran(again).Says("these are torn down: db", "may run: db.remove")

			s.Run("taint", "concerto_assembly.shop").OK()
			s.set("db", "db", `assume = { places = ["running"] }, protect = true`)
			s.refused("db has `protect` set")

			s.set("db", "db", `assume = { places = ["running"] }`)
			s.write()
			s.record(s.Destroy()).ran("db.stop v1 1 > db.remove v1 1")
			s.refused("An assumption has been used before")
		})
	}
}

// remoteState gives a workspace an HTTP backend, which Terraform writes only at the end of an apply.
func remoteState(t *testing.T, w *tftest.Workspace) {
	var mu sync.Mutex
	var state []byte
	backend := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPost {
			state, _ = io.ReadAll(r.Body)
		} else {
			_, _ = answer.Write(state)
		}
	}))
	t.Cleanup(backend.Close)
	w.Write("backend.tf", fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}\n", backend.URL))
}

func TestAKilledReplacementIsSeenWithARemoteState(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	remoteState(t, s.Workspace)
	killReplacement := func() {
		s.Drain("log")
		s.applyUntil("db.start", "-replace=concerto_assembly.shop").Kill()
		s.remove("hold.db.start")
	}
	s.Apply()
	killReplacement()
	s.Apply().Says("The journal is ahead of the state")
	s.ran(recoveryTeardown + " " + recoveryDeploy)

	killReplacement()
	s.remove(".concerto")
	s.TryApply().Fails("The state may be out of date", "The name is taken", "-replace again")
	s.Apply("-replace=concerto_assembly.shop")
	s.ran(recoveryTeardown + " " + recoveryDeploy)
	s.ExpectEmptyPlan()
}

func TestAnotherStateNeverTakesOverAFirstApply(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.Write("smoke.tftest.hcl", "run \"smoke\" {}\n")
	s.Write("fail.web.start", "")
	s.TryApply().Fails("web.start")
	s.ran(recoveryDeploy)
	s.remove("fail.web.start")
	s.Run("test", "-no-color").Fails("The name is taken", "`assume`")
	s.ran("")

	// Only the user can know that no state holds it.
	s.remove("terraform.tfstate")
	resume := regexp.MustCompile(`CONCERTO_RESUME=\w+`).FindString(s.TryApply().Fails("The name is taken").Text())
	s.Env = append(s.Env, resume)
	s.Apply()
	s.Env = s.Env[:len(s.Env)-1]
	s.ranInOrder("web.stop web.start")
	s.Run("test", "-no-color").Fails("The name is taken")
	s.ran("")
}

func TestAServiceThatPassesToAnotherResourceIsNeverLeftDown(t *testing.T) {
	for name, c := range map[string]struct {
		assembly, parallelism string
		createFirst           bool
	}{
		"a new name":               {"store", "10", false},
		"a new name, create first": {"store", "1", true},
		"its name, one at a time":  {"shop", "1", false},
		"its name, create first":   {"shop", "1", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRecoveryShop(t, tftest.Tofu, false)
			if c.createFirst {
				s.configure("shop", "lifecycle { create_before_destroy = true }")
				s.Write("after.tf", `resource "terraform_data" "after" { input = concerto_assembly.shop.id }`)
			}
			s.Apply()
			s.configure("renamed", "")
			s.Write("main.tf", strings.Replace(s.Read("main.tf"), `name  = "shop"`, `name = "`+c.assembly+`"`, 1))
			s.Write("after.tf", `resource "terraform_data" "after" { input = concerto_assembly.renamed.id }`)
			result := s.TryApply("-parallelism=" + c.parallelism)
			if c.assembly == "store" {
				result.OK()
			}
			if _, err := os.Stat(s.Path("up.db")); err != nil {
				t.Errorf("db is down after %v:\n%s", s.Drain("log"), result.Text())
			}
		})
	}
}

func TestARenamedTypeAndOutputLoseNothing(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	typeWith := func(output, start string) string {
		return fmt.Sprintf(`merge(local.db_type, { sensitive_outputs = [%[1]q], transitions = merge(local.db_type.transitions, {
		  install = merge(local.steps.install, { outputs = [%[1]q], run = "echo password=generated >$CONCERTO_OUTPUT" })
		  start   = merge(local.steps.start, { %s })
		}) })`, output, start)
	}
	s.types["db"] = typeWith("password", "")
	s.set("db", "db", "")
	s.apply()

	delete(s.types, "db")
	s.types["postgres"] = typeWith("admin_password", `estimate = 9, run = "true"`)
	s.set("db", "db", `type = "postgres"`)
	s.settle().ran().Says("A type is taken as renamed", "no longer has these outputs of db: password")

	s.types["postgres"] = typeWith("password", "")
	basicExpect(t, "the password", s.apply().ran().SensitiveOutputs["db"]["password"], "generated")

	s.types = map[string]string{"mysql": `merge(local.db_type, {
	  transitions = { for name, tr in local.db_type.transitions : name => merge(tr, { run = "mysql ${name}" }) }
	})`}
	s.set("db", "db", `type = "mysql"`)
	s.refused("A type may be renamed or replaced")
}

func TestProtectCountsInADestroyAsSoonAsItIsWritten(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		configure := func(keys string) {
			w.Configure(basicShop(`instances = { db = merge(local.db, { `+keys+` }) }`) + "\nvariable \"on\" { default = true }\n")
		}
		const refusal = "the configuration now gives `protect`"
		configure("")
		w.Apply()
		w.Drain("log")
		configure("protect = var.on")
		w.TryApply("-destroy", "-target=concerto_assembly.shop").Fails(refusal)
		w.Configure(basicShop(`include = [{ instances = { db = merge(local.db, { on_remove = "forget" }) } }]`))
		w.Run("plan", "-destroy", "-refresh=false").Fails(refusal)
		basicExpect(t, "actions", len(w.Drain("log")), 0)

		// What those commands have seen does not outlive them.
		w.Configure("")
		w.Apply()
		basicExpect(t, "stopped", slices.Contains(w.Drain("log"), "db.stop"), true)
	})
}

func TestTheCleanUpOfATestRemovesWhatItDeployedAndNoMore(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		w.Configure(basicShop(`instances = {
		  db   = merge(local.db, { assume = { places = ["running"] } })
		  copy = merge(local.db, { protect = var.on })
		}`) + "\nvariable \"on\" { default = false }\n")
		w.Write("smoke.tftest.hcl", "run \"applied\" {}\nrun \"planned\" {\n command = plan\n variables { on = true }\n}\n")
		w.Run("test", "-no-color").OK()
		if log := w.Drain("log"); !slices.Contains(log, "copy.stop") || slices.Contains(log, "db.stop") {
			t.Errorf("ran %v", log)
		}
	})
}

func TestTheCleanUpOfATestSparesAKilledFirstApply(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(strings.Replace(mortal, "ephemeral = true", "", 1) + mortalAssembly)
	w.Write("up.b.slow", "")
	w.Init()
	apply := w.Start("apply", "-auto-approve")
	apply.Until("b's start", func() bool { return w.Read("up.a") != "" && w.Read("up.b.waits") != "" })
	apply.Kill()
	w.Drain("up.b.slow")
	w.Write("smoke.tftest.hcl", "run \"applied\" {}\n")
	w.Run("test", "-no-color").OK()
	basicExpect(t, "the services", w.Read("up.a")+w.Read("up.b"), "v1 only for tests\nv1 only for tests\n")
}
