package e2e

import (
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestTheOldestCLIsDeployRollRecoverAndDestroy(t *testing.T) {
	for _, cli := range []tftest.CLI{tftest.OldestTerraform, tftest.OldestTofu} {
		t.Run(string(cli), func(t *testing.T) {
			s := rolloutStory(t, cli)
			s.groups = `pool = { members = ["a", "b", "c", "d"] }`
			s.settle()
			s.set("a b c d", "db", `params = { version = "v2" }`)
			s.write()
			s.SavePlan()
			basicExpect(t, "members down at once", s.record(s.Apply(tftest.PlanFile)).mostDown("a b c d"), 1)
			s.Write("sick.b", "")
			s.settle().inOrder("b.stop v2 1 > b.start v2 1")
			s.Destroy()
			basicExpect(t, "the actions of the destroy", len(s.Drain("log")), 10)
		})
	}
}
