//go:build examples

package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// twoPrimaries gives db.b the goal of a primary, which the module's one variable cannot.
const twoPrimaries = `
resource "concerto_assembly" "shop" {
  include = [module.packages, module.pooler, merge(module.db, { instances = merge(module.db.instances, {
    "db.b" = merge(module.db.instances["db.b"], { behaviors = ["install", "start", "promote"] })
  }) })]
}`

// TestPostgreSQL takes one database through all stages, each of which starts where the one before has ended.
func TestPostgreSQL(t *testing.T) {
	s := deployShop(t)
	s.refuseBadInput()
	s.switchOverAndBack()
	s.changeSettings()
	s.drainAStandby()
	s.loseThePrimary()
	s.takeTheLostHostBack()
	s.failToStopThePrimary()
	s.failToPromote()
	s.killASwitchover()
	s.freezeThePrimary()
	s.cutThePower()
	s.ExpectEmptyPlan(s.vars()...)
	s.expectNoPasswords()
	t.Logf("%d acknowledged rows, none lost", len(s.rows()))
	s.destroy()
}

func (s *shop) refuseBadInput() {
	refuse := func(edit string, phrases ...string) {
		s.t.Helper()
		s.Run("plan", "-refresh=false", edit).Fails(phrases...)
	}
	s.Write("two_override.tf", twoPrimaries)
	refuse("-var=primary=a", "db.a", "db.b", "assembly:db.primary")
	check(s.t, os.Remove(s.Path("two_override.tf")))
	refuse(`-var=states={a="drained"}`, "db.a", "pooler")
	refuse(`-var=states={b="drained",c="drained"}`, "db.b", "db.c")
	refuse(`-var=states={b="draned"}`, "draned", "drained")
	refuse("-var=primary=d", "must be one of the nodes: a, b, c")
	refuse(`-var=settings={primary_conninfo="host=elsewhere"}`, "may not be one that the module relies on")
	refuse("-var=directory=elsewhere", "protect", "db.a")
}

func (s *shop) switchOverAndBack() {
	for _, next := range []string{"b", "a"} {
		writable := s.primary + " " + next
		s.primary = next
		expect(s.t, "errors that the client saw", s.apply("switch to "+next, writable).errors, 0)
	}
	expect(s.t, "fresh copies", s.freshCopies("a")+s.freshCopies("b")+s.freshCopies("c"), 0)
}

func (s *shop) changeSettings() {
	s.settings = map[string]string{"max_conections": "150"}
	s.TryApply(s.vars()...).Fails("max_conections", "keeps running with the old ones")
	expect(s.t, "servers down for a bad setting", s.expectService("a bad setting", "a", "a").mostDown, 0)

	// A standby refuses to replay the log of a primary with higher limits, so both directions are traps.
	const text = `it's \ $(x) "y" #`
	for _, limit := range []string{"150", "80"} {
		s.settings = map[string]string{"max_connections": limit, "shop.motto": text}
		if seen := s.apply(limit+" connections", "a"); seen.mostDown > 1 {
			s.t.Fatalf("%d servers were down together", seen.mostDown)
		}
		for name, port := range s.servers {
			expect(s.t, "max_connections on "+name, s.query(s.t, port, "SHOW max_connections"), limit)
			expect(s.t, "the text on "+name, s.query(s.t, port, "SHOW shop.motto"), text)
		}
	}
}

func (s *shop) drainAStandby() {
	s.states["c"] = "drained"
	s.apply("drain c", "a")
	expect(s.t, "the condition of db.c", s.State().Status["db.c"].Condition, "drained")
	expect(s.t, "the drained server listens", listening(s.servers["c"]), false)
	delete(s.states, "c")
	s.apply("c is back", "a")
}

// loseThePrimary leaves acknowledged rows on c that b lacks, and a commit on a that no standby has. Then it names b.
func (s *shop) loseThePrimary() {
	reconnectB := s.cutOff("b")
	s.awaitWrites(s.t)
	reconnectC := s.cutOff("c")
	s.query(s.t, s.servers["a"], "SET synchronous_commit = local; INSERT INTO writes VALUES (-1)")
	s.machines["a"].PowerOff()
	reconnectB()
	reconnectC()
	behind := len(s.lacks(s.t, s.servers["b"], s.rows()))
	if behind == 0 {
		s.t.Fatal("b is not behind")
	}

	s.primary = "b"
	s.TryApply(s.vars()...).Fails("db.a", "lost")
	s.expectStandbys("while a is not lost", "b", "c")

	s.machines["c"].PowerOff()
	s.states["a"], s.states["c"] = "lost", "lost"
	s.TryApply(s.vars()...).Fails("db.b is not promoted", "servers that do not answer: db.a db.c")
	s.expectStandbys("while only c has the rows", "b")

	s.powerOn("c")
	delete(s.states, "c")
	s.apply("a is lost", "a b")
	expect(s.t, "the condition of db.a", s.State().Status["db.a"].Condition, "lost")
	s.t.Logf("b lacked %d acknowledged rows when it was named", behind)
}

func (s *shop) takeTheLostHostBack() {
	s.powerOn("a")
	delete(s.states, "a")
	s.apply("a is back", "b")
	expect(s.t, "the row that only a had", s.query(s.t, s.servers["a"], "SELECT count(*) FROM writes WHERE id = -1"), "0")
	expect(s.t, "fresh copies", fmt.Sprint(s.freshCopies("a"), s.freshCopies("b"), s.freshCopies("c")), "1 0 0")
}

func (s *shop) failToStopThePrimary() {
	fault := s.fault("b", "refuse-stop")
	s.TryApply(s.vars("-var=primary=c")...).Fails("db.b", "does not stop")
	seen := s.expectService("b does not stop", "b", "b")
	s.t.Logf("when the primary did not stop, writes paused for %.1fs", seen.longestPause.Seconds())
	check(s.t, os.Remove(fault))
}

// failToPromote fails the promotion once its server is writable, which is the worst moment, and reverts the edit.
func (s *shop) failToPromote() {
	fault := s.fault("c", "spoil-promote")
	s.TryApply(s.vars("-var=primary=c")...).Fails("db.c.promote")
	check(s.t, os.Remove(fault))
	s.expectStandbys("after a failed promotion", "a", "c")
	// The client may or may not have caught c in that moment.
	s.apply("c gives up", "b", "b c b")
}

func (s *shop) killASwitchover() {
	s.primary = "a"
	fault := s.fault("a", "hold-promote")
	apply := s.Start(append([]string{"apply", "-auto-approve"}, s.vars()...)...)
	apply.Until("the promotion", func() bool { return s.Read(fault) != "" })
	apply.Kill()
	check(s.t, os.Remove(fault))
	s.apply("after a kill", "b a")
}

// freezeThePrimary leaves a server whose process and files look healthy.
func (s *shop) freezeThePrimary() {
	line, _, _ := strings.Cut(s.Read(s.file(s.primary, "data/postmaster.pid")), "\n")
	pid, err := strconv.Atoi(line)
	check(s.t, err)
	check(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	refresh := s.TryApply(s.vars("-refresh-only")...)
	check(s.t, syscall.Kill(pid, syscall.SIGCONT))
	refresh.OK()
	expect(s.t, "the condition of a frozen primary", s.State().Status["db."+s.primary].Condition, "drifted")
	s.apply("thawed", s.primary)
}

func (s *shop) cutThePower() {
	for _, machine := range s.machines {
		machine.PowerOff()
	}
	for name := range s.machines {
		s.powerOn(name)
	}
	s.apply("power cut", "a")
}

// powerOn waits until the killed server has been reaped. PostgreSQL takes a zombie for a server that still runs.
func (s *shop) powerOn(machine string) {
	if pid, _, written := strings.Cut(s.Read(s.file(machine, "data/postmaster.pid")), "\n"); written {
		await(s.t, "the end of the server on "+machine, func() bool { return !exists("/proc/" + pid) })
	}
	s.machines[machine].Restart()
}

func (s *shop) destroy() {
	s.stop()
	s.TryApply(s.vars("-destroy")...).Fails("protect", "db.a", "db.b", "db.c")
	s.Apply(s.vars("-var=protect=false")...)
	s.Destroy(s.vars("-var=protect=false")...)
	expect(s.t, "the pooler listens", listening(s.pooler), false)
	for name, port := range s.servers {
		expect(s.t, name+" listens", listening(port), false)
		kept, err := filepath.Glob(s.file(name, "") + ".removed-*/data/PG_VERSION")
		check(s.t, err)
		expect(s.t, "data kept on "+name, len(kept), 1)
	}
}
