package e2e

import (
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestChangingParameters(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.set("db", "db", `estimates = { upgrade = "40s" }`)
	s.set("web", "web", "")
	s.set("front", "web", `connections = { db = "web.sql" }`)
	s.apply().ran(
		"db.install v1 1 > db.start v1 1 > web.start db 1 > front.start web", "web.install > web.start db 1", "front.install > front.start web",
	).planned("db: deploy", "web: deploy", "front: deploy").tornDown("").down("")

	s.set("db", "db", `estimates = { upgrade = "40s" }, params = { version = "v2", port = 2 }`)
	c := s.settle().ran(
		"front.stop web > web.stop db 1 > db.stop v1 1 > db.upgrade v2 1 > db.start v2 2 > web.start db 2 > front.start web",
	).planned("db: stop upgrade deploy", "web: stop deploy", "front: stop deploy").tornDown("").down("db.sql front.sql web.sql")
	c.Says("db: stop, upgrade, deploy, because its parameters port, version change", "web: stop, deploy, because db.sql goes down for db's parameters")
	if down := c.Plan.DowntimeSeconds; down["db.sql"] < 40 || down["web.sql"] <= down["db.sql"] {
		t.Errorf("downtimes %v, want the upgrade's 40 s for db, and more for web", down)
	}
	if !strings.Contains(c.Plan.Program, "pushB(db, upgrade)") {
		t.Errorf("the program lacks the upgrade:\n%s", c.Plan.Program)
	}

	// A stopped service is not started for a value.
	s.set("db", "db", `params = { version = "v2", port = 3 }, behaviors = ["deploy", "stop"]`)
	s.set("web", "web", `behaviors = ["deploy", "stop"]`)
	s.drop("front")
	c = s.settle().ran("front.stop web > web.stop db 2 > db.stop v2 2", "front.stop web > front.remove").tornDown("front").at("db", "installed")
	c.Says("The parameter port of db takes effect at its next start")

	s.set("db", "db", `params = { version = "v2", port = 3 }`)
	s.set("web", "web", "")
	s.settle().ran("db.start v2 3 > web.start db 3").planned("db: deploy", "web: deploy")
	s.apply("-destroy").ran("web.stop db 3 > db.stop v2 3 > db.remove v2 3", "web.stop db 3 > web.remove")
}

func TestChangingBehaviorsAndTriggers(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = `merge(local.db_type, {
	  manual_behaviors = ["restore"]
	  params      = merge(local.db_type.params, { version = { applied_by = ["install", "restore", "upgrade"], default = "v1" } })
	  transitions = merge(local.db_type.transitions, { restore = { from = "installed", to = "installed", run = local.log } })
	})`
	s.set("appended rewritten db upgraded", "db", "")
	s.set("same", "db", `behaviors = ["deploy", "backup"]`)
	s.set("first", "db", `triggers = { backup = 1 }`)
	s.set("web", "web", "")
	c := s.apply().inOrder("same.install v1 1 > same.start v1 1 > same.backup v1 1")
	basicExpect(t, "a trigger runs on a new instance", strings.Contains(strings.Join(c.log, ","), "first.backup"), false)

	s.set("appended", "db", `behaviors = ["deploy", "backup", "stop", "deploy"]`)
	s.set("rewritten", "db", `behaviors = []`)
	s.set("same", "db", "")
	s.set("first", "db", `triggers = { backup = { any = ["value"] } }, params = { version = "v2" }`)
	s.set("db", "db", `triggers = { restore = "monday" }`)
	s.set("upgraded", "db", `params = { version = "v2" }`)
	s.settle().ran(
		"appended.backup v1 1 > appended.stop v1 1 > appended.start v1 1",
		"rewritten.stop v1 1 > rewritten.remove v1 1",
		"first.backup v1 1 > first.stop v1 1 > first.upgrade v2 1 > first.start v2 1",
		"web.stop db 1 > db.stop v1 1 > db.restore v1 1 > db.start v1 1 > web.start db 1",
		"upgraded.stop v1 1 > upgraded.upgrade v2 1 > upgraded.start v2 1",
	).tornDown("rewritten").at("rewritten", "absent")

	// Taking a trigger away runs nothing, and a loop keeps its port up.
	s.set("first", "db", `params = { version = "v2" }`)
	s.set("db", "db", `triggers = { restore = "monday", backup = 1 }`)
	s.settle().ran("db.backup v1 1").planned("db: backup").down("")
}

func TestChangingConnections(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["live"] = `merge(local.web_type, {
	  transitions = merge(local.steps, { reload = { from = "running", to = "running", run = local.log } })
	  uses        = { db = { during = ["start", "running", "stop"], applied_by = ["reload"] } }
	})`
	s.types["lazy"] = `merge(local.web_type, { uses = { db = { during = ["start", "running", "stop"], applied_by = [] } } })`
	s.types["hot"] = `merge(local.db_type, {
	  params      = { port = { applied_by = ["start", "rebind"], default = 1 } }
	  transitions = merge(local.steps, { rebind = { from = "running", to = "running", run = local.log } })
	})`
	users := func(provider string) {
		for _, name := range []string{"web", "live", "lazy"} {
			s.set(name, "web", `type = "`+name+`", connections = { db = `+provider+` }`)
		}
	}
	s.set("blue", "db", "")
	users(`"blue.sql"`)
	s.apply()

	s.drop("blue")
	s.set("green", "db", `type = "hot", params = { port = 2 }, moved_from = "bleu"`)
	users(`"green.sql"`)
	s.settle().ran(
		"green.install 2 > green.start 2 > web.stop blue 1 > web.start green 2",
		"green.start 2 > live.reload green 2 > blue.stop v1 1 > blue.remove v1 1",
		"web.stop blue 1 > blue.stop v1 1",
	).tornDown("blue").Says("A `moved_from` matches no instance", "take over from blue")

	s.set("green", "db", `type = "hot", params = { port = 3 }`)
	s.settle().ran("green.rebind 3 > live.reload green 3", "green.rebind 3 > web.start green 3", "web.stop green 2 > web.start green 3").down("web.sql")

	s.drop("green")
	s.refused("green")

	users("[]")
	s.settle().inOrder("web.stop green 3 > green.stop 3", "web.stop green 3 > web.start")
}

func TestChangesThatRunNothing(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.set("db moving", "db", "")
	s.set("web", "web", "")
	s.set("leaving", "db", `on_remove = "forget"`)
	id := s.apply().ID

	s.name = "store"
	delete(s.types, "db")
	s.types["database"] = "local.db_type"
	s.types["web"] = `merge(local.web_type, { transitions = merge(local.steps, {
	  stop = merge(local.steps.stop, { run = "CONCERTO_TRANSITION=mended; ${local.log}", timeout = "5m", estimate = 3, retries = 2 })
	}) })`
	s.drop("db leaving")
	s.set("main", "db", `type = "database", moved_from = "db"`)
	s.set("moving", "db", `type = "database"`)
	s.set("adopted", "db", `type = "database", params = { port = 7 }, assume = { places = ["running"] }`)
	s.set("web", "web", `connections = { db = "main.sql" }`)
	c := s.settle().ran().tornDown("").at("main", "running").at("adopted", "running")
	c.Says("A changed script does not run by itself", "Type web: stop", "leaving: dropped without an action", "main: renamed", "adopted: taken to be")
	basicExpect(t, "id", c.ID, id)

	// The mended script serves now. A new assumption is taken once, and the plan goes on from there.
	s.set("main", "db", `type = "database", moved_from = "db", params = { port = 2 }`)
	s.set("adopted", "db", `type = "database", params = { port = 7 }, assume = { places = ["installed"], trigger = 2 }`)
	s.settle().ran("web.mended main 1 > main.stop v1 1 > main.start v1 2 > web.start main 2", "adopted.start v1 7")
}

func TestChangingTypes(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.set("db", "db", "")
	s.set("web", "web", "")
	s.apply()

	delete(s.types, "db")
	s.types["cache"] = `{
	  initial = "none"
	  params  = { port = { applied_by = ["fill"], default = 9 } }
	  transitions = { fill = { from = "none", to = "warm", behavior = "deploy", run = local.log } }
	  provides    = { sql = { during = ["warm"], data = ["port"] } }
	}`
	s.set("db", "db", `type = "cache"`)
	s.settle().ran("web.stop db 1 > db.stop v1 1 > db.remove v1 1 > db.fill 9 > web.start db 9").tornDown("db").down("db.sql web.sql")

	s.types["cache"] = strings.ReplaceAll(s.types["cache"], "warm", "hot")
	s.refused("db", "warm", "assume")

	// web's net grows a step after its place, which is its goal now.
	s.set("db", "db", `type = "cache", assume = { places = ["hot"] }`)
	s.types["web"] = `merge(local.web_type, {
	  transitions = merge(local.steps, { announce = { from = "running", to = "public", behavior = "deploy", run = local.log } })
	})`
	s.settle().ran("web.announce").at("web", "public").at("db", "hot")

	s.apply("-destroy").ran().Says("No behavior takes db back to none", "No behavior takes web back to absent")
}

func TestProtection(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["fragile"] = `merge(local.db_type, { params = merge(local.db_type.params, { version = { applied_by = ["install"], default = "v1" } }) })`
	s.types["wiping"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, {
	  upgrade = merge(local.db_type.transitions.upgrade, { destructive = true })
	}) })`
	all := func(attributes string) {
		s.set("a", "db", `type = "fragile", `+attributes)
		s.set("b", "db", `type = "wiping", `+attributes)
		s.set("c d", "db", attributes)
	}
	all("protect = true")
	s.apply()

	all(`protect = true, params = { version = "v2" }`)
	s.drop("c")
	s.set("d", "db", `protect = true, type = "fragile"`)
	s.refused("a has `protect` set", "b has `protect` set", "c has `protect` set", "d has `protect` set")

	all("protect = true")
	s.try("-destroy").ran().Fails("protect")
	s.Run("taint", "concerto_assembly.shop").OK()
	s.refused("protect")
	s.Run("untaint", "concerto_assembly.shop").OK()

	all(`params = { version = "v2" }`)
	s.settle().inOrder("a.stop v1 1 > a.remove v1 1 > a.install v2 1 > a.start v2 1").tornDown("a b").Says("Torn down (2):")
	s.apply("-replace=concerto_assembly.shop").inOrder("c.stop v2 1 > c.remove v2 1 > c.install v2 1 > c.start v2 1")
}

func TestClaims(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, { claims = { "tcp:{port}" = ["running"] } })`
	s.set("a old", "db", "")
	s.refused("a", "old", "tcp:{port}")

	s.set("a", "db", "params = { port = 2 }")
	s.set("b", "db", "params = { port = 3 }")
	s.apply()

	s.drop("old")
	s.set("new", "db", "")
	s.set("a", "db", "params = { port = 3 }")
	s.set("b", "db", "params = { port = 2 }")
	s.settle().ran(
		"old.stop v1 1 > new.start v1 1", "new.install v1 1", "old.remove v1 1",
		"a.stop v1 2 > b.start v1 2", "b.stop v1 3 > a.start v1 3",
	)
}

func TestNoWayNamesTheChain(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["stubborn"] = `{
	  initial     = "absent"
	  transitions = { start = { from = "absent", to = "running", behavior = "deploy" } }
	  uses        = { db = { during = ["running"] } }
	}`
	s.set("db", "db", "")
	s.set("web", "web", "")
	s.set("front", "web", `type = "stubborn", connections = { db = "web.sql" }`)
	s.apply()
	s.set("db", "db", `params = { version = "v2" }`)
	s.refused("db.sql", "web.sql", "front", "version")
}

func TestOutputsStayKnownAcrossARestart(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, {
	  install = merge(local.steps.install, { outputs = ["cluster"], run = "echo cluster=c$$ >>\"$CONCERTO_OUTPUT\"" })
	  start   = merge(local.steps.start, { outputs = ["pid"], run = "echo pid=$$ >>\"$CONCERTO_OUTPUT\"" })
	}) })`
	s.rest = `resource "terraform_data" "by" {
	  for_each         = toset(["cluster", "pid"])
	  triggers_replace = concerto_assembly.shop.status.db.outputs[each.key]
	}`
	s.set("db", "db", "")
	s.apply()
	s.set("db", "db", `params = { version = "v2" }`)
	s.settle().Says(`by["pid"] must be replaced`).Omits(`by["cluster"] must be replaced`)
}

func TestTheSummaryOfAThousandInstancesIsAScreenful(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(`
	variable "release" { default = 1 }
	resource "concerto_assembly" "tree" {
	  name = "tree"
	  types = { node = {
	    initial = "off"
	    params  = { release = { applied_by = ["start"] } }
	    transitions = {
	      start = { from = "off", to = "on", estimate = 1 }
	      stop  = { from = "on", to = "off", estimate = 1, destructive = false }
	    }
	    provides = { up = { during = ["on"] } }
	    uses     = { parent = { during = ["start", "on", "stop"] } }
	  } }
	  instances = { for i in range(1000) : "n${i}" => {
	    type = "node", host = "local", behaviors = ["start"], params = { release = i == 0 ? var.release : 1 }
	    connections = { parent = [for p in [floor((i - 1) / 2)] : "n${p}.up" if i > 0] }
	  } if i < 999 || var.release == 1 }
	}`)
	w.Apply()
	output := w.Plan("-var=release=2").Says("n0: stop, start, because its parameter release changes", "n999: stop, because it is removed",
		"and 994 more: stop, start, because a provider goes down for n0's parameter release").Stdout
	_, warnings, _ := strings.Cut(output, "Warning: ")
	if lines := strings.Count(warnings, "\n"); lines > 60 || strings.Index(warnings, "Torn down") > strings.Index(warnings, "Changes:") {
		t.Errorf("want a screenful with teardown first, got %d lines:\n%s", lines, warnings)
	}
}
