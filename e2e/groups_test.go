package e2e

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// groupStory has a balancer `lb` that drains through its reload, over members of type db.
func groupStory(t *testing.T, cli tftest.CLI) *story {
	s := newStory(t, cli)
	s.types["lb"] = `merge(local.web_type, {
	  transitions = merge(local.steps, { reload = { from = "running", to = "running", run = local.log } })
	  uses        = { db = { during = ["start", "running", "stop"], applied_by = ["reload"] } }
	})`
	return s
}

func groupOf(members string) string {
	return `connections = { db = ["` + strings.Join(strings.Fields(members), `.sql", "`) + `.sql"] }`
}

// mostDown replays a log, and returns how many of the members were stopped at once.
func (c chapter) mostDown(members string) int {
	down, most := 0, 0
	for _, line := range c.log {
		instance, transition, _ := strings.Cut(strings.Fields(line)[0], ".")
		if slices.Contains(strings.Fields(members), instance) {
			down += map[string]int{"stop": 1, "start": -1}[transition]
			most = max(most, down)
		}
	}
	return most
}

func TestAGroupRollsDrainsAndScales(t *testing.T) {
	s := groupStory(t, tftest.Tofu)
	s.set("a b c", "db", "")
	s.set("lb", "web", `type = "lb", `+groupOf("c a b"))
	s.apply().inOrder("a.start v1 1 > lb.start a b c 1 1 1", "b.start v1 1 > lb.start a b c 1 1 1", "c.start v1 1 > lb.start a b c 1 1 1")

	s.set("a b c", "db", `params = { version = "v2", port = 2 }`)
	c := s.settle().inOrder(
		"lb.reload b c 1 1 > a.stop v1 1 > a.upgrade v2 1 > a.start v2 2 > lb.reload a c 2 1 > b.stop v1 1 > b.start v2 2 > " +
			"lb.reload a b 2 2 > c.stop v1 1 > c.start v2 2 > lb.reload a b c 2 2 2",
	).down("a.sql b.sql c.sql")
	basicExpect(t, "members down at once", c.mostDown("a b c"), 1)

	s.drop("a")
	s.set("d", "db", "")
	s.set("lb", "web", `type = "lb", `+groupOf("b c d"))
	c = s.settle().inOrder("d.start v1 1 > lb.reload b c d 2 2 1", "a.stop v2 2 > a.remove v2 2").tornDown("a")
	if drained := slices.IndexFunc(c.log, func(line string) bool { return strings.HasPrefix(line, "lb.reload b c") }); drained > slices.Index(c.log, "a.stop v2 2") {
		t.Errorf("a stopped before it was drained: %q", c.log)
	}

	// Blue/green: the whole group is exchanged, and the balancer stays up.
	s.drop("b c d")
	s.set("x y", "db", "")
	s.set("lb", "web", `type = "lb", `+groupOf("x y"))
	s.settle().inOrder(
		"x.start v1 1 > lb.reload x y 1 1 > b.stop v2 2", "y.start v1 1 > lb.reload x y 1 1 > c.stop v2 2", "lb.reload x y 1 1 > d.stop v1 1",
	).tornDown("b c d").down("").Omits("A user leaves its group")
}

func TestAGroupsCap(t *testing.T) {
	s := groupStory(t, tftest.Terraform)
	s.types["watcher"] = `merge(local.web_type, { uses = { db = { during = ["running"], applied_by = [] } } })`
	s.set("a b c d e one", "db", "")
	s.set("p q", "db", "")
	s.set("watcher", "web", `type = "watcher", max_unavailable = { db = 2 }, `+groupOf("a b c d e"))
	s.set("all", "web", `max_unavailable = { db = 0 }, `+groupOf("p q"))
	s.set("lb", "web", `type = "lb", `+groupOf("one"))
	s.apply()

	s.set("a b c d e one p", "db", `params = { version = "v2" }, estimates = { upgrade = 100 }`)
	c := s.settle().inOrder(
		"all.stop p q 1 1 > p.stop v1 1 > p.start v2 1 > all.start p q 1 1",
		"lb.stop one 1 > one.stop v1 1 > one.start v2 1 > lb.start one 1",
	)
	c.Says("A user leaves its group", "lb.db").Omits("all.db cannot")
	if most := c.mostDown("a b c d e"); most < 1 || most > 2 {
		t.Errorf("%d members were down at once under a cap of 2: %q", most, c.log)
	}
	basicExpect(t, "rounds of five members, two at a time", int(c.Plan.EstimatedSeconds/100), 3)
	basicExpect(t, "the watcher's behaviors", len(c.Plan.Behaviors["watcher"]), 0)
}

func TestAGroupThatItsProviderForcesDown(t *testing.T) {
	s := groupStory(t, tftest.Tofu)
	s.set("db", "db", "")
	s.set("w1 w2", "web", "")
	s.set("lb", "web", `type = "lb", `+groupOf("w1 w2"))
	s.apply()
	s.set("db", "db", `params = { version = "v2" }`)
	s.settle().ran(
		"lb.stop w1 w2 > w1.stop db 1 > db.stop v1 1 > db.upgrade v2 1 > db.start v2 1 > w1.start db 1 > lb.start w1 w2",
		"lb.stop w1 w2 > w2.stop db 1 > db.stop v1 1 > db.start v2 1 > w2.start db 1 > lb.start w1 w2",
	).Says("A group goes down beyond its cap")
}
