package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestOperateHoldsWhatItMayNotDo(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	held := func(says string, args ...string) {
		t.Helper()
		s.write()
		if round := s.OperateOnce("held", args...); !strings.Contains(strings.Join(round.Held, " "), says) {
			t.Errorf("held for %q, want %q", round.Held, says)
		}
		basicExpect(t, "actions", s.Read("log"), "")
	}
	applied := func(args ...string) chapter {
		t.Helper()
		s.write()
		s.OperateOnce("applied", args...)
		return s.record(tftest.Result{})
	}
	s.set("db", "db", "params = { port = var.port }")
	s.set("web1 web2", "web", "")
	s.rest = `variable "port" { default = 1 }` + "\n"
	applied()
	s.OperateOnce("steady")
	s.OperateOnce("failed", "--", "-var", "prot=2")
	applied("--", "-var", "port=2").inOrder("db.stop v1 1 > db.start v1 2")

	s.drop("web1 web2")
	held("would tear down web1, web2,")
	held("would tear down web2,", "--allow-teardown", "shop/web1", "--allow", "*")
	s.rest += `resource "terraform_data" "x" { for_each = toset(["a,b"]) }` + "\n"
	held(`terraform_data.x["a,b"] is not a resource of this provider (create)`, "--allow-teardown", "web?")
	applied("--allow-teardown", "web*", "--allow", `terraform_data.x["a,b"]`).inOrder("web1.remove")

	held("concerto_assembly.shop would be destroyed", "--allow-teardown", "*", "--allow", "terraform_data.*", "--", "-destroy")
	held("would tear down db", "--allow", "*", "--", "-replace=concerto_assembly.shop")
	s.rest += `resource "terraform_data" "name" { input = "db" }` + "\n"
	s.instances = map[string]string{"${terraform_data.name.output}": "local.db"}
	held("could tear down db", "--allow", "*")
}

func TestOperateNeverFreesTheRoleOfALostHost(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	server := sshtest.Start(t, sshtest.Options{})
	s.Env = append(s.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)))
	host := func(state string) {
		s.hosts["far"] = fmt.Sprintf(`{ address = "127.0.0.1", port = %d, user = %q, state = %q }`, server.Port, server.User, state)
	}
	host("up")
	s.types["primary"] = `merge(local.db_type, { claims = { "assembly:primary" = ["running"] } })`
	s.set("db", "db", `type = "primary", host = "far"`)
	s.set("vault", "db", `host = "far", protect = true`)
	s.apply()
	host("lost")
	s.set("vault", "db", "protect = true")
	for _, where := range []string{`host = "far"`, `host = "local"`, `host = "local", on_remove = "forget"`} {
		s.set("db", "db", `type = "primary", `+where)
		s.write()
		held := strings.Join(s.OperateOnce("held", "--allow", "*", "--allow-teardown", "db").Held, " ")
		if !strings.Contains(held, "would free an `assembly:` claim of db") || !strings.Contains(held, "the protected vault") {
			t.Errorf("with %s: %s", where, held)
		}
	}
}

func TestOperateBacksOffWaitsAndStops(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = fmt.Sprintf(`merge(local.db_type, { transitions = merge(local.db_type.transitions, { start = merge(local.steps.start, {
	  run = "${local.log}; cd '%s'; test ! -e broken; echo >waits; until test -e go; do sleep 0.05; done" }) }) })`, s.Dir)
	s.set("db", "db", "")
	s.write()
	s.Write("broken", "")
	loop := s.Operate("--every", "50ms", "--grace", "1h")
	loop.AwaitResult("backing_off")
	s.Operate().Wait().Fails("another `operate` is running")
	rounds, tries := loop.Rounds(), 0
	for _, round := range rounds {
		tries += len(round.Errors)
	}
	if starts := strings.Count(s.Read("log"), "db.start"); starts > tries+1 || !strings.Contains(rounds[0].Errors[0], "db") {
		t.Errorf("%d starts in %+v", starts, rounds)
	}

	// The Terraform of a killed loop goes on, and keeps the state until it has ended.
	s.Drain("broken")
	loop.Until("the start", func() bool { return s.Read("waits") != "" })
	s.Drain("log")
	loop.Kill()
	loop = s.Operate("--every", "50ms", "--grace", "1h")
	loop.AwaitResult("waiting")
	s.Write("go", "")
	loop.AwaitResult("steady")
	basicExpect(t, "actions after the kill", s.Read("log"), "")

	s.Drain("go")
	s.set("db", "db", "params = { port = 2 }")
	s.write()
	loop.Until("the next start", func() bool { return strings.Contains(s.Read("log"), "db.start") })
	loop.Signal(syscall.SIGTERM)
	s.Write("go", "")
	loop.Wait().OK()
	s.ExpectEmptyPlan()
	if left, _ := filepath.Glob(s.Path(".concerto/operate/*/*")); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}
