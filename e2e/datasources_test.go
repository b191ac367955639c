package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/nets"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func exampleFiles(t *testing.T, names ...string) string {
	t.Helper()
	var all strings.Builder
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join("..", "examples", name))
		if err != nil {
			t.Fatal(err)
		}
		all.Write(content)
	}
	return all.String()
}

// appliedOutputs applies, and gives each output as compact JSON.
func appliedOutputs(t *testing.T, w *tftest.Workspace) map[string]string {
	t.Helper()
	w.Apply()
	var state struct {
		Outputs map[string]struct{ Value json.RawMessage }
	}
	if err := json.Unmarshal([]byte(w.Read("terraform.tfstate")), &state); err != nil {
		t.Fatal(err)
	}
	outputs := map[string]string{}
	for name, output := range state.Outputs {
		compact, _ := json.Marshal(output.Value) // It has just been read as JSON.
		outputs[name] = string(compact)
	}
	return outputs
}

func TestDataSourcesGiveThePublishedResults(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		published, err := json.Marshal(nets.UpdateWithServer(10, 5))
		if err != nil {
			t.Fatal(err)
		}
		w.Write("case.json", string(published))
		w.Configure(exampleFiles(t, "../e2e/testdata/thesis_net.tf", "data-sources/concerto_simulation/data-source.tf") + `
locals {
  case    = jsondecode(file("case.json"))
  results = ["plan", "formula", "gantt_svg", "compare_seconds"]
  planned = data.concerto_simulation.planned
  secret = merge(local.types.db, {
    params      = { password = { applied_by = ["start"], default = "hidden-default" } }
    transitions = merge(local.steps, { start = merge(local.steps.start, { run = "hidden-script" }) })
    provides    = { sql = { during = ["running"], data = ["password"] } }
    claims      = { "name:{password}" = ["running"] }
  })
}
data "concerto_simulation" "planned" {
  types = local.case.types
  from  = local.case.from
  to    = local.case.to
}
data "concerto_simulation" "fed_back" {
  types   = local.case.types
  from    = local.case.from
  program = local.planned.plan.program
}
resource "terraform_data" "cap" { input = 1 }
data "concerto_simulation" "late" {
  types                = merge(local.types, { db = local.secret })
  to                   = merge(local.shop, { db = merge(local.shop.db, { params = { password = sensitive("hidden-value") } }) })
  max_parallel_actions = terraform_data.cap.output
}
data "concerto_component_type" "secret" { definition = local.secret }
output "published" { value = [local.planned.plan.estimated_seconds, local.planned.compare_seconds.aeolus] }
output "same" { value = [for r in local.results : local.planned[r] == data.concerto_simulation.fed_back[r]] }
output "backup" { value = data.concerto_component_type.db.executions[1] }
output "capped" { value = data.concerto_simulation.late.plan.estimated_seconds }
output "shown" {
  value = concat([for r in local.results : data.concerto_simulation.late[r]],
  [for r in ["stable_states", "executions", "dot", "mermaid"] : data.concerto_component_type.secret[r]])
}`)
		outputs := appliedOutputs(t, w)
		for name, want := range map[string]string{
			"published": "[15,105]", "same": "[true,true,true,true]", "capped": "90", "downtime": `{"db.sql":37}`,
			"formula": `"max(db.install + db.start, web.install) + web.start"`,
			"compare": `{"aeolus":50,"per_component":90,"sequential":90}`,
			"stable_states": `[{"active_ports":[],"places":["uninstalled"]},{"active_ports":["sql_read","sql_write"],"places":["running"]},` +
				`{"active_ports":["backup_out","sql_read"],"places":["read-only"]},{"active_ports":[],"places":["allocated"]}]`,
			"backup": `{"behavior":"backup","events":[{"after":[],"change":"deactivate","kind":"provide","port":"sql_write"},` +
				`{"after":[0],"change":"activate","kind":"provide","port":"backup_out"}],"from":1,"to":2}`,
		} {
			basicExpect(t, name, outputs[name], want)
		}
		if shown := outputs["shown"]; strings.Contains(shown, "hidden") || !strings.Contains(shown, "svg") || !strings.Contains(shown, "flowchart") {
			t.Errorf("results: %s", shown)
		}
		w.ExpectEmptyPlan()
	})
}

func TestDataSourcesExplainMistakes(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		example := exampleFiles(t, "data-sources/concerto_simulation/data-source.tf")
		w.Configure(example + `
data "concerto_component_type" "misspelt" { definition = { initial = "a", transition = {} } }
data "concerto_simulation" "neither" { types = local.types }
data "concerto_simulation" "both" {
  types   = local.types
  to      = {}
  program = "waitall"
}`)
		w.Run("validate").Fails("definition.transition", `Did you mean "transitions"?`, "write to = {}", "not both")

		w.Configure(example + `
data "concerto_simulation" "bad" {
  for_each = toset(["pushB(db, stop)\r\npushB(web, stp)\r\nwait(db", "pushB(db, stop)\nwait(db)"])
  types    = local.types
  from     = local.shop
  program  = each.key
}
data "concerto_simulation" "impossible" {
  types = local.types
  to    = merge(local.shop, { db = merge(local.shop.db, { behaviors = [] }) })
}`)
		w.Run("plan").Fails(`line 2: web has no behavior "stp". Did you mean "stop"?`, `line 3: expected "," or ")"`,
			"The program deadlocks", "db needs to leave running, and waits for web.db to let go of db.sql.", "See to.web")
	})
}

func TestTheTypeOfTheGuideRuns(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		w.Write("main.tf", exampleFiles(t, "writing-a-type/versions.tf", "writing-a-type/type.tf", "writing-a-type/interface.tf", "writing-a-type/main.tf"))
		defer func() {
			w.Destroy()
			basicExpect(t, "what is left", w.Read("inbox/pid")+w.Read("inbox/files/letter"), "")
		}()
		outputs := appliedOutputs(t, w)
		basicExpect(t, "the drawing is one for Graphviz", strings.Contains(outputs["dot"], "digraph"), true)
		delete(outputs, "dot")
		basicExpect(t, "outputs", outputs, map[string]string{
			"rests_at": `[["absent"],["running"],["created"]]`, "changes": `{"dir":["stop","remove","deploy"],"keep_days":["stop","deploy"]}`,
		})
		w.Write("inbox/files/letter", "text")
		w.ExpectEmptyPlan()
	})
}

func TestThePoliciesOfTheGuide(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		shown := func(planArguments ...string) string {
			t.Helper()
			w.Plan(append(planArguments, "-out="+tftest.PlanFile)...)
			return w.Run("show", "-json", tftest.PlanFile).OK().Stdout
		}
		judge := func(plan, maxSeconds string, refusals ...string) {
			t.Helper()
			want := "allowed\n"
			if len(refusals) > 0 {
				const refused = "refused: concerto_assembly.shop "
				want = refused + strings.Join(refusals, "\n"+refused) + "\n"
			}
			jq := exec.Command("jq", "-n", "-r", "--argjson", "max_seconds", maxSeconds, "-f", "../examples/policies/policy.jq")
			jq.Stdin = strings.NewReader(plan)
			verdict, err := jq.CombinedOutput()
			if string(verdict) != want || (err == nil) != (len(refusals) == 0) {
				t.Errorf("the policy says %q (%v), want %q", verdict, err, want)
			}
		}
		// An earlier release had no `destructive` in `plan`.
		asOfEarlierRelease := func(text string) string {
			t.Helper()
			older := regexp.MustCompile(`"destructive":\s*\[[^]]*],`).ReplaceAllString(text, "")
			if older == text {
				t.Fatal("found no `destructive` to take out")
			}
			return older
		}
		const dropStock, replace = `-var=databases=["orders"]`, "-replace=concerto_assembly.shop"
		const deleted, runs = "is destroyed or replaced", "may run the destructive action "
		example := exampleFiles(t, "policies/main.tf")
		w.Configure(example)
		w.TryApply("-var=max_seconds=60").Fails("The change may take 300 s")
		basicExpect(t, "state after a refusal", w.State(), nil)
		first := shown()
		judge(first, "60", "may take 300 s")
		judge(first, "300")
		w.Apply(tftest.PlanFile)

		w.Write("terraform.tfstate", asOfEarlierRelease(w.Read("terraform.tfstate")))
		judge(shown(), "60")
		w.Run("plan", "-var=max_seconds=60").Fails("The change may take 300 s") // As the guide warns.
		w.Run("plan", dropStock).Fails("The change tears down stock. It may run stock.remove.")
		removal := shown(dropStock, `-var=may_tear_down=["stock"]`)
		judge(removal, "60", "tears down stock", runs+"stock.remove")
		judge(asOfEarlierRelease(removal), "60", "tears down stock")
		judge(shown("-destroy"), "60", deleted, "may tear down orders", "may tear down stock")

		w.Run("plan", replace).Fails("The change tears down orders, stock. It may run orders.remove. It may run stock.remove.")
		judge(shown(replace, `-var=may_tear_down=["orders","stock"]`), "600",
			deleted, "tears down orders", "tears down stock", runs+"orders.remove", runs+"stock.remove")
		w.Run("taint", "concerto_assembly.shop").OK()
		judge(shown(), "600", deleted, "may tear down orders", "may tear down stock")
		w.Configure(strings.Replace(example, `name = "shop"`, `name = "store"`, 1))
		judge(shown(), "600", deleted, "may tear down orders", "may tear down stock")
		w.Run("untaint", "concerto_assembly.shop").OK()

		w.Configure(strings.Replace(example, "in var.databases", "in terraform_data.names.output", 1) +
			`resource "terraform_data" "names" { input = var.databases }`)
		judge(shown(), "600", "has a plan that is not known until apply")
	})
}
