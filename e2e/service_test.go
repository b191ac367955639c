package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestAFailedApplySettlesAlsoAfterAKillInMidSettling(t *testing.T) {
	for name, loseJournal := range map[string]bool{"journal kept": false, "journal lost": true} {
		t.Run(name, func(t *testing.T) {
			s := newRecoveryShop(t, tftest.Terraform, true)
			s.Apply()
			s.ran(recoveryDeploy)

			s.Write("fail.db.stop", "")
			s.applyUntil("web.start", "-var", "db_version=2").Kill()
			s.remove("hold.web.start")
			s.ranInOrder("web.stop db.stop@1 web.start")
			if loseJournal {
				s.remove(".concerto")
				s.TryApply("-var", "db_version=2").Fails("read from the receipts of db, web", "db.stop failed", "Still down: nothing.")
				s.ran("")
			}

			s.TryApply("-var", "db_version=2").Fails("db.stop failed", "Still down: nothing.")
			s.ranInOrder("web.stop db.stop@1 web.start")

			// Without a check that passes, a service that failed to stop is not relied on.
			s.Write("hold.db.stop", "")
			apply := s.applyUntil("db.stop", "-var", "db_version=2")
			s.remove("up.db")
			s.remove("hold.db.stop")
			apply.Wait().Fails("Still down: db, web.")
			s.ranInOrder("web.stop db.stop@1")

			s.remove("fail.db.stop")
			s.Apply("-var", "db_version=2")
			s.ranInOrder("db.stop@1 db.upgrade@2 db.start@2 web.start")
		})
	}
}

func TestARepairEndsWithItsCheckAndATriggerGoesFirst(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = `merge(local.db_type, {
	  manual_behaviors = ["reinit"]
	  checks = { running = { run = "test ! -e sick", fallback = "installed", undo = "stop", healthy_within = "300ms" } }
	  transitions = merge(local.db_type.transitions, {
	    start  = merge(local.steps.start, { run = "${local.log}; test ! -e corrupt" })
	    reinit = { from = "installed", to = "installed", run = "${local.log}; rm corrupt sick" }
	  })
	})`
	s.set("db", "db", "")
	s.apply()

	s.Write("sick", "")
	c := s.try().ran("db.stop v1 1 > db.start v1 1")
	c.Fails("Instance db is not healthy", "still failed after 300ms", "Still down: db.")
	basicExpect(t, "condition", c.Status["db"].Condition, "failed")

	s.Write("corrupt", "")
	s.try().ran("db.stop v1 1 > db.start v1 1").Fails("db.start failed")
	s.set("db", "db", "triggers = { reinit = 1 }")
	s.settle().ran("db.reinit v1 1 > db.start v1 1")
}

// roleType is a database with a primary, whose scripts log only their names.
const roleType = `{
  initial = "absent"
  transitions = merge(local.steps, {
    promote = { from = "running", to = "primary", run = local.log }
    demote  = { from = "primary", to = "running", run = local.log }
  })
  claims   = { "assembly:primary" = ["primary"] }
  provides = { sql = { during = ["primary"] }, read = { during = ["running", "primary"] } }
  checks   = { for place in ["running", "primary"] : place => { run = "true", fallback = "installed", undo = "stop" } }
}`

func TestARolePassesOnlyOnceItsDeadHostIsLost(t *testing.T) {
	s := newFleetStory(t, tftest.Terraform)
	a, b := s.machine("a"), s.machine("b")
	s.types["db"], s.types["web"] = roleType, "local.web_type"
	s.drop("db")
	configure := func(primary, stateOfA string) {
		s.hosts["a"], s.hosts["b"] = fleetHost(a, `connect_timeout = 1, state = "`+stateOfA+`"`), fleetHost(b, "")
		s.set("a", "db", `host = "a"`)
		s.set("b", "db", `host = "b"`)
		s.set(primary, "db", `host = "`+primary+`", behaviors = ["deploy", "promote"]`)
		s.set("web", "web", `connections = { db = "`+primary+`.sql" }`)
	}
	configure("a", "up")
	s.apply()

	configure("a", "draind")
	s.refused(`hosts.a.state`, `Did you mean "drained"?`)
	configure("a", "drained")
	s.refused("An instance cannot do without a drained host", "web needs its port db")
	configure("b", "up")
	s.set("a", "db", `host = "a", behaviors = ["deploy", "promote"]`)
	s.refused("a and b both end up holding the claim")

	a.Stop()
	configure("b", "up")
	s.refused("Host a", `state = "lost"`)
	basicExpect(t, "condition", s.State().Status["a"].Condition, "unreachable")
	s.Env = append(s.Env, "CONCERTO_FORGET_UNREACHABLE=1")
	s.drop("a")
	s.refused("A claim is not known to be free")
	s.Env = s.Env[:len(s.Env)-1]

	configure("b", "lost")
	c := s.settle().ran("b.promote > web.start b", "web.stop a > web.start b")
	basicExpect(t, "condition", c.Status["a"].Condition, "lost")

	a.Restart()
	configure("b", "up")
	s.settle().ran("a.stop > a.start").at("a", "running")

	configure("b", "drained")
	basicExpect(t, "condition", s.settle().ran("a.stop").at("a", "installed").Status["a"].Condition, "drained")
	configure("a", "up")
	s.settle().ran("web.stop b > b.demote > a.promote > web.start a", "a.start > a.promote")
}

func TestATeardownStaysOwedWhileItsHostIsLost(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	a, b := s.machine("a"), s.machine("b")
	s.hosts["a"], s.hosts["b"] = fleetHost(a, ""), fleetHost(b, "")
	s.drop("web")
	s.apply()

	s.hosts["a"] = fleetHost(a, `state = "lost"`)
	s.set("db", "db", `host = "b", protect = true`)
	logins := strings.Count(a.Log(), "Accepted")
	// The refresh before this edit is shown no configuration, so it would still read the host's marker.
	s.apply("-refresh=false").ran("db.install b > db.start b").tornDown("").Says("A teardown is owed")
	s.ExpectEmptyPlan()
	basicExpect(t, "log-ins to the lost host", strings.Count(a.Log(), "Accepted"), logins)

	s.hosts["a"] = fleetHost(a, "")
	s.refused("db has `protect` set")
	s.set("db", "db", `host = "b"`)
	s.settle().ran("db.stop a > db.remove a").tornDown("db").at("db", "running")
}

func TestOneTriggerPatchesAFleetInTurns(t *testing.T) {
	s := newFleetStory(t, tftest.Terraform)
	s.drop("db web")
	s.types["db"] = `{ initial = "absent", transitions = local.steps, provides = { sql = { during = ["running"] } } }`
	s.types["lb"] = `{
	  initial = "absent"
	  transitions = merge(local.steps, { reload = { from = "running", to = "running", run = local.log } })
	  uses = { db = { during = ["start", "running", "stop"], applied_by = ["reload"] } }
	}`
	s.types["os"] = `{ initial = "up", transitions = {
	  patch = { from = "up", to = "up", run = "${local.log}; sleep 600", reboots = true }
	} }`
	servers := map[string]*sshtest.Server{}
	patch := func(round int) {
		for name := range servers {
			s.instances["os-"+name] = fmt.Sprintf(`{ type = "os", host = %q, behaviors = [], triggers = { patch = %d } }`, name, round)
		}
	}
	for _, name := range []string{"a", "b"} {
		servers[name] = s.machine("rebootable")
		s.hosts[name] = fleetHost(servers[name], "")
		s.set(name, "db", `host = "`+name+`"`)
	}
	s.set("lb", "web", `type = "lb", connections = { db = ["a.sql", "b.sql"] }`)
	patch(1)
	s.apply()

	patch(2)
	s.write()
	apply := s.Start("apply", "-auto-approve")
	for _, name := range []string{"a", "b"} {
		apply.Until("the reboot of "+name, func() bool { return strings.Contains(s.Read("log"), "os-"+name+".patch") })
		servers[name].Reboot()
	}
	s.record(apply.Wait().OK()).ran("lb.reload b > a.stop > os-a.patch > a.start > lb.reload a > b.stop > os-b.patch > b.start > lb.reload a b")
}

func TestNothingGoesDownForAHostThatDoesNotAnswer(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	silent := s.machine("silent")
	s.types["db"], s.types["web"], s.hosts["far"] = "local.db_type", "local.web_type", fleetHost(silent, "connect_timeout = 1")
	s.set("db other", "db", "")
	s.set("remote", "web", `host = "far"`)
	s.apply()

	// web could stop, but db cannot while its other user is out of reach.
	silent.Stop()
	s.set("db other", "db", `params = { port = 2 }`)
	s.try().ran("other.stop v1 1 > other.start v1 2").Fails("Host far", "so as not to go down in vain", "Still down: nothing.")
	basicExpect(t, "removing a file", os.RemoveAll(s.Path(".concerto")), nil)
	silent.Restart()
	s.settle().ran("web.stop db 1 > db.stop v1 1 > db.start v1 2 > web.start db 2", "remote.stop db 1 > db.stop v1 1 > db.start v1 2 > remote.start db 2")
}
