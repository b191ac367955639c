package e2e

import (
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// rolloutStory has the checked members a to d behind a balancer. A member is sick while the file sick.<name> exists,
// which its start removes. The version "dies" passes one check after a start, and no later one.
func rolloutStory(t *testing.T, cli tftest.CLI) *story {
	s := groupStory(t, cli)
	s.types["db"] = `merge(local.db_type, {
	  transitions = merge(local.db_type.transitions, { start = merge(local.steps.start, { run = "rm -f sick.$CONCERTO_INSTANCE; ${local.log}" }) })
	  checks = { running = { fallback = "installed", undo = "stop", healthy_within = "1s", run = <<-SH
	    echo $CONCERTO_INSTANCE $PARAM_VERSION >>checks
	    [ ! -e sick.$CONCERTO_INSTANCE ]
	    [ $PARAM_VERSION != dies ] || touch sick.$CONCERTO_INSTANCE
	  SH
	  } }
	})`
	s.set("a b c d", "db", "")
	s.set("lb", "web", `type = "lb", `+groupOf("a b c d"))
	return s
}

func TestACanaryThatDiesInItsSoakIsRevertedAlone(t *testing.T) {
	s := rolloutStory(t, tftest.Terraform)
	s.groups = `pool = { members = ["d", "c", "b", "a"], max_unavailable = "50%", batches = [1], soak = "2s", on_failure = "revert" }`
	s.apply()

	s.set("a b c d", "db", `params = { version = "dies" }`)
	c := s.try().ran(
		"lb.reload a b c 1 1 1 > d.stop v1 1 > d.upgrade dies 1 > d.start dies 1 > lb.reload a b c d 1 1 1 1 > " +
			"lb.reload a b c 1 1 1 > d.stop dies 1 > d.upgrade v1 1 > d.start v1 1 > lb.reload a b c d 1 1 1 1")
	c.Fails("Reverted to their previous values: d.", "Still down: nothing.").Says("d > c, b > a")
	if c.Plan.EstimatedSeconds < 6 {
		t.Errorf("the estimate of %vs leaves out some of the three soaks", c.Plan.EstimatedSeconds)
	}
	s.Plan().Says("d: stop, upgrade, deploy")
}

func TestAnApplyThatIsKilledInASoakSoaksAgain(t *testing.T) {
	s := rolloutStory(t, tftest.Tofu)
	const soaking = `pool = { members = ["a", "b", "c", "d"], max_unavailable = 3, batches = [1], soak = "1h" }`
	s.apply()

	s.groups = soaking
	s.set("a b c d", "db", `params = { version = "v2" }`)
	s.write()
	apply := s.Start("apply", "-auto-approve")
	apply.Until("the soak", func() bool { return strings.Count(s.Read("checks"), "a v2") > 1 })
	apply.Kill()
	s.Drain("log")

	s.groups = strings.Replace(soaking, "1h", "1s", 1)
	c := s.settle().inOrder("b.stop v1 1 > b.start v2 1 > c.stop v1 1", "b.start v2 1 > d.stop v1 1")
	c.Says("its soak is unfinished")
	basicExpect(t, "members down at once", c.mostDown("a"), 0)
}

func TestAMemberThatFallsSickUnderASavedPlanHoldsAPlainList(t *testing.T) {
	s := rolloutStory(t, tftest.Terraform)
	s.apply()
	s.set("a b c d", "db", `params = { version = "v2" }`)
	s.write()
	s.SavePlan()
	s.Write("sick.c", "")
	s.record(s.TryApply(tftest.PlanFile)).ran("lb.reload a b d 1 1 1").Fails("A group has no member to spare", "c: its check of running failed")

	c := s.settle().inOrder("c.stop v1 1 > c.start v2 1 > a.stop v1 1 > b.stop v1 1 > d.stop v1 1")
	basicExpect(t, "members down at once", c.mostDown("a b c d"), 1)
	if _, err := os.Stat(s.Path("sick.c")); err == nil {
		t.Error("c is still sick")
	}
}

func TestMembersSeeTheirGroup(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = `merge(local.db_type, { transitions = { for name, step in local.steps : name => merge(step, { run = (
	  contains(["start", "remove"], name) ? "echo $CONCERTO_INSTANCE.${name} $GROUP_FOUNDING $GROUP $GROUP_PORT >>log" : ":"
	) }) }, params = { port = local.db_type.params.port } })`
	s.set("a", "db", `params = { port = 1 }`)
	s.set("b", "db", `params = { port = 2 }`)
	s.groups = `peers = { members = ["b", "a"], data = ["port"] }`
	s.apply().ran("a.start true b a 2 1", "b.start true b a 2 1")

	s.drop("a")
	s.set("c", "db", `params = { port = 3 }`)
	s.groups = `peers = { members = ["b", "c"], data = ["port"] }`
	s.settle().ran("c.start false b a c 2 1 3 > a.remove false b c 2 3")
}
