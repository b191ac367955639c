//go:build soak

package soak

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

var failures = flag.Int("failures", 200, "number of applies in which one action fails")

// threeTiers is a database, three servers and their balancer. The file `fail` names one run of a script, which then fails.
const threeTiers = `
variable "v" {}
locals {
  run = <<-EOT
    step=$CONCERTO_INSTANCE.$CONCERTO_TRANSITION
    echo >>"counts/$step"
    [ "$(cat fail)" != "$step $(wc -l <"counts/$step")" ] || exit 1
    case $CONCERTO_TRANSITION in start) touch "up.$CONCERTO_INSTANCE" ;; stop) rm -f "up.$CONCERTO_INSTANCE" ;; esac
  EOT
  service = {
    initial  = "absent"
    params   = { v = { applied_by = ["install", "upgrade"], default = 1 } }
    provides = { up = { during = ["running"] } }
    checks   = { for place in %[1]t ? ["running"] : [] : place => { run = "test -e up.$CONCERTO_INSTANCE", fallback = "stopped", undo = "stop" } }
    transitions = {
      install = { from = "absent", to = "stopped", behavior = "deploy", run = local.run }
      upgrade = { from = "stopped", to = "stopped", run = local.run }
      start   = { from = "stopped", to = "running", behavior = "deploy", run = local.run, undo = "stop" }
      reload  = { from = "running", to = "running", run = local.run }
      stop    = { from = "running", to = "stopped", run = local.run }
      remove  = { from = "stopped", to = "absent", run = local.run }
    }
  }
  apps = ["app1", "app2", "app3"]
}
resource "concerto_assembly" "shop" {
  name       = "shop"
  on_failure = %[2]q
  types = {
    db  = merge(local.service, { transitions = merge(local.service.transitions, { upgrade = merge(local.service.transitions.upgrade, { revert = %[3]t }) }) })
    app = merge(local.service, { uses = { db = { during = ["start", "running", "stop"] } } })
    lb  = merge(local.service, { uses = { apps = { during = ["start", "running", "stop"], applied_by = ["reload"] } } })
  }
  instances = merge(
    { db = { type = "db", host = "local", behaviors = ["deploy"], params = { v = %[4]s } } },
    { for name in local.apps : name => { type = "app", host = "local", behaviors = ["deploy"], params = { v = var.v }, connections = { db = "db.up" } } },
    { lb = { type = "lb", host = "local", behaviors = ["deploy"], connections = { apps = [for name in local.apps : "${name}.up"] } } },
  )
  groups = { apps = { members = local.apps, max_unavailable = %[5]d, on_failure = %[6]q } }
}
`

type foreseen struct {
	Instance, Transition string
	StillDown            []string `json:"still_down"`
	Reverted             []string
}

// named reads the list that follows a label in the last error.
func named(text, label string) []string {
	match := regexp.MustCompile(label + `: ([\w, ]+)\.`).FindStringSubmatch(text)
	if match == nil || match[1] == "nothing" {
		return nil
	}
	return slices.Sorted(strings.SplitSeq(match[1], ", "))
}

func TestWhatStaysDownIsWhatTheReviewHasForeseen(t *testing.T) {
	dice, runs := rand.New(rand.NewPCG(*seed, 32)), 0
	for i := 0; runs < *failures && !t.Failed(); i++ {
		pick := func(a, b string) string { return []string{a, b}[dice.IntN(2)] }
		w := tftest.New(t, []tftest.CLI{tftest.Terraform, tftest.Tofu}[i%2])
		w.Configure(fmt.Sprintf(threeTiers, dice.IntN(3) > 0, pick("stop", "revert"), dice.IntN(3) > 0, pick("1", "var.v"), 1+dice.IntN(2), pick("stop", "revert")))
		// reset has the hosts, and then the counts, as they were before any change.
		reset := func(fail string) {
			w.Write("fail", "")
			w.Write("counts/none", "")
			w.Apply("-var=v=1")
			if err := os.RemoveAll(w.Path("counts")); err != nil {
				t.Fatal(err)
			}
			w.Write("counts/none", "")
			w.Write("fail", fail)
		}
		reset("")
		w.SavePlan("-var=v=2")
		var review struct{ Failures []foreseen }
		output := w.Shell(fmt.Sprintf("%s show -json %s | %s review --json", w.CLI, tftest.PlanFile, tftest.Binary())).Wait().OK().Stdout
		if err := json.Unmarshal([]byte(output), &review); err != nil || len(review.Failures) == 0 {
			t.Fatalf("%v in %s", err, output)
		}
		counts := map[string]int{}
		for _, f := range review.Failures {
			step := f.Instance + "." + f.Transition
			if counts[step]++; f.Transition == "check" || runs == *failures {
				continue
			}
			reset(fmt.Sprint(step, " ", counts[step]))
			text := w.TryApply("-var=v=2").Fails(step+" failed", "Still down").Text()
			if runs++; !slices.Equal(named(text, "Still down"), f.StillDown) || !slices.Equal(named(text, "Reverted to their previous values"), f.Reverted) {
				t.Errorf("run %d of %+v, in\n%s\nends with\n%s", counts[step], f, w.Read("main.tf"), text[strings.Index(text, "Error:"):])
			}
		}
	}
	t.Logf("%d failures", runs)
}
