package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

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

// mortal is an assembly whose services are the files up.<instance>. They hold the version and the secret that they started with.
const mortal = `
variable "password" {
  ephemeral = true
  default   = "only for tests"
}
variable "names" { default = "a b" }
variable "release" { default = "v1" }
provider "concerto" { secrets = { key = var.password } }
resource "terraform_data" "vm" {
  input            = var.release
  triggers_replace = var.release
}
locals {
  up         = "'${abspath(path.root)}'/up.$CONCERTO_INSTANCE"
  hindrances = "test ! -e ${local.up}.broken; while test -e ${local.up}.slow; do echo >${local.up}.waits; sleep 0.05; done"
}
`

const mortalAssembly = `
resource "concerto_assembly" "site" {
  name = "site"
  types = { web = {
    initial = "stopped"
    params  = { version = { applied_by = ["start"] }, password = { kind = "secret", applied_by = ["start"] } }
    transitions = {
      start = { from = "stopped", to = "running", run = "${local.hindrances}; echo $PARAM_VERSION $PARAM_PASSWORD >${local.up}" }
      stop  = { from = "running", to = "stopped", run = "rm -f ${local.up}", destructive = false }
    }
    checks = { running = { run = "test -e ${local.up}", fallback = "stopped", healthy_within = "1s" } }
  } }
  instances = { for name in split(" ", var.names) : name => {
    type = "web", host = "local", behaviors = ["start"], params = { version = terraform_data.vm.output, password = "key" }
  } }
}
`

const encryption = `
variable "passphrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "it" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    state { method = method.aes_gcm.it }
    plan { method = method.aes_gcm.it }
  }
}`

// expectRepair kills a, and wants one round to bring it back as it was, and to leave b alone.
func expectRepair(t *testing.T, w *tftest.Workspace, result string, args ...string) tftest.Round {
	t.Helper()
	before := w.Drain("up.a")
	w.Write("up.b", "untouched")
	round := w.OperateOnce(result, args...)
	basicExpect(t, "repairs", round.Repairs, map[string][]string{"site/a": {"start"}})
	basicExpect(t, "services", []string{strings.TrimSpace(w.Read("up.a")), w.Read("up.b")}, append(before, "untouched"))
	return round
}

func TestOperateOnARemoteState(t *testing.T) {
	t.Parallel()
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		backend, variables := w.UseBackend(), "password = \"from the file\"\n"
		w.Configure(mortal + mortalAssembly)
		if w.CLI == tftest.Tofu {
			w.Write("encryption.tf", encryption)
			variables += `passphrase = "sixteen characters or more"`
		}
		w.Write("prod.tfvars", variables)
		w.Run("init", "-var-file=prod.tfvars").OK()
		with := func(more ...string) []string {
			return append([]string{"--every", "100ms", "--", "-var-file", "prod.tfvars", "-lock-timeout=0s"}, more...)
		}
		w.OperateOnce("applied", append([]string{"--allow", "*", "--allow-teardown", "*"}, with()...)...)
		basicExpect(t, "the service", w.Read("up.a"), "v1 from the file\n")
		basicExpect(t, "a readable state", strings.Contains(backend.State(), "concerto_assembly"), w.CLI != tftest.Tofu)

		// The held change replaces what the assembly depends on, changes a and removes b.
		round := expectRepair(t, w, "held", with("-var", "release=v2", "-var", "names=a")...)
		basicExpect(t, "the round", fmt.Sprint(round.Changes, round.Unwell, round.Errors),
			"[concerto_assembly.site: update terraform_data.vm: delete, create] map[] []")

		// A new value of the secret is a change, so it waits with the rest.
		w.Drain("up.a")
		w.Write("prod.tfvars", strings.Replace(variables, "from the file", "rotated since", 1))
		round = w.OperateOnce("held", with("-var", "names=a")...)
		basicExpect(t, "beside a new secret", fmt.Sprint(round.Repairs, round.Unwell, w.Read("up.a")), "map[] map[site/a:drifted]")
		w.OperateOnce("applied", with()...)
		basicExpect(t, "the services", w.Read("up.a")+w.Read("up.b"), "v1 rotated since\nv1 rotated since\n")

		backend.Release(http.StatusForbidden)
		w.OperateOnce("failed", with()...)
		backend.Release(0)
		backend.LockSince(time.Now())
		if err := os.RemoveAll(w.Path(".concerto")); err != nil {
			t.Fatal(err)
		}
		loop := w.Operate(append([]string{"--once"}, with()...)...)
		loop.Until("a round that waits", func() bool { return strings.Contains(loop.Output(), `"waiting"`) })
		backend.Release(0)
		loop.Wait().OK().Says(`"steady"`).Omits("rotated since")
	})
}

func TestOperateRepairsWhateverIsHeld(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(mortal + mortalAssembly)
	w.Apply()
	expectRepair(t, w, "held", "--", "-replace=concerto_assembly.site")
	w.Configure(mortal)
	expectRepair(t, w, "held")
	w.Configure(mortal + strings.Replace(mortalAssembly, `  name = "site"`, "name = \"site\"\nlifecycle { prevent_destroy = true }", 1))
	expectRepair(t, w, "failed", "--", "-replace=concerto_assembly.site")

	// This plan fails before it comes to the assembly.
	w.Configure(strings.Replace(mortal, "triggers_replace = var.release", "triggers_replace = var.release\nlifecycle { prevent_destroy = true }", 1) + mortalAssembly)
	expectRepair(t, w, "failed", "--", "-var", "release=v2")

	w.Configure(strings.ReplaceAll(mortal+mortalAssembly, "vm", "box") + "moved {\nfrom = terraform_data.vm\nto = terraform_data.box\n}")
	state := w.Read("terraform.tfstate")
	expectRepair(t, w, "held")
	basicExpect(t, "the state beside a held move", w.Read("terraform.tfstate"), state)
	w.OperateOnce("applied", "--allow", "terraform_data.box")

	// A stop interrupts a repair, and the next round takes it up.
	w.Drain("up.a")
	w.Write("up.a.slow", "")
	loop := w.Operate("--grace", "0s", "--", "-var", "names=a")
	loop.Until("the repair", func() bool { return w.Read("up.a.waits") != "" })
	loop.Signal(syscall.SIGTERM)
	loop.Until("the loop's end", loop.Done)
	w.Drain("up.a.slow")
	basicExpect(t, "unwell after a stop", w.OperateOnce("held", "--", "-var", "names=a").Unwell, map[string]string(nil))

	w.Drain("up.a")
	w.Write("up.a.broken", "")
	round := w.OperateOnce("held", "--", "-var", "names=a")
	if !strings.Contains(strings.Join(round.Errors, " "), "The repair has failed") || round.Unwell["site/a"] != "failed" {
		t.Errorf("%+v", round)
	}
}

func TestOperateIsDegradedWhileAHostIsSilent(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	server := sshtest.Start(t, sshtest.Options{})
	s.Env = append(s.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)))
	s.hosts["far"] = fmt.Sprintf(`{ address = "127.0.0.1", port = %d, user = %q, connect_timeout = "1s" }`, server.Port, server.User)
	s.types["checked"] = `merge(local.db_type, { checks = { running = { run = ":", fallback = "installed" } } })`
	s.set("db", "db", `host = "far", type = "checked"`)
	s.set("plain", "db", `host = "far"`)
	s.apply()
	server.Stop()
	basicExpect(t, "unwell", s.OperateOnce("degraded").Unwell, map[string]string{"shop/db": "unreachable", "shop/plain": "unreachable"})
	s.rest = `output "new" { value = 1 }`
	s.write()
	basicExpect(t, "changes", s.OperateOnce("degraded").Changes, []string{"output.new: create"})
	basicExpect(t, "the output", output[int](s.Workspace, "new"), 1)
}
