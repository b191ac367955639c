package e2e

import (
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestGuideGuarantees(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		const refused = "The change could break the guarantee shop_serves"
		example := exampleFiles(t, "guarantees/service.tf", "guarantees/main.tf")
		w.Configure(example)
		w.Apply("-var=max_unavailable=3")
		w.Run("plan", "-var=web_version=2", "-var=max_unavailable=2").Fails(refused, "web.a.http: stop, deploy", "Give the group web `max_unavailable = 1`")
		w.Run("plan", "-var=db_version=2").Fails(refused, "for the sake of db's parameter version")

		w.SavePlan("-var=web_version=2")
		review := string(w.CLI) + " show -json " + tftest.PlanFile + " | " + tftest.Binary() + " review"
		w.Shell(review+"; "+review+" --json").Wait().OK().Says("**If a step fails,**", "| `web.b.stop`, `web.b.start` | `web.b` |",
			`{"assembly":"shop","instance":"web.c","transition":"start","still_down":["web.c"],"reverted":[]}`)

		// Until the apply, nobody knows whether the database changes, or what the cap is.
		later := `resource "terraform_data" "later" { input = 2 }` + "\n"
		w.Configure(later + strings.Replace(example, "version = var.db_version", "version = terraform_data.later.output", 1))
		w.Run("plan").Fails(refused, "are not known yet, and were taken to change")
		w.Configure(later + strings.Replace(example, "max_unavailable = var.max_unavailable", "max_unavailable = terraform_data.later.output", 1))
		w.TryApply("-var=web_version=2").Fails("terraform_data.later: Creation complete", refused)
		w.Configure(example)
		w.Destroy()
	})
}
