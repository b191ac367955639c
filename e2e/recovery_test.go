package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// recoveryTypes logs each action to `log`. An action waits while the file
// hold.<action> exists, and fails while fail.<action> does, or for the version "bad".
const recoveryTypes = `
variable "db_version" { default = "1" }
locals {
  run = <<-EOT
    cd '${abspath(path.root)}'
    me=$CONCERTO_INSTANCE.$CONCERTO_TRANSITION
    echo "$me$${PARAM_VERSION:+@$PARAM_VERSION}" >>log
    while [ -e "hold.$me" ]; do sleep 0.05; done
    if [ -e "fail.$me" ] || [ "$me@$${PARAM_VERSION-}" = db.start@bad ]; then echo "no luck with $me"; exit 3; fi
    case $CONCERTO_TRANSITION in start) touch "up.$CONCERTO_INSTANCE";; stop) rm -f "up.$CONCERTO_INSTANCE";; esac
  EOT
  steps = {
    install = { from = "absent", to = "installed", behavior = "deploy", run = local.run }
    start   = { from = "installed", to = "running", behavior = "deploy", run = local.run, undo = "stop" }
    stop    = { from = "running", to = "installed", run = local.run }
    upgrade = { from = "installed", to = "installed", run = local.run }
    remove  = { from = "installed", to = "absent", run = local.run }
  }
  types = {
    db = {
      initial     = "absent"
      params      = { version = { applied_by = ["install", "upgrade"] } }
      transitions = local.steps
      provides    = { sql = { during = ["running"] } }
      checks      = { running = { run = "cd '${abspath(path.root)}'; [ ! -e broken-check ] || exit 127; test -e up.db", fallback = "installed", undo = "stop" } }
    }
    web   = { initial = "absent", transitions = local.steps, uses = { db = { during = ["start", "running", "stop"] } } }
    other = { initial = "absent", transitions = local.steps }
  }
}
`

// recoveryShop is an assembly on `local`, or on a server if one is given.
type recoveryShop struct {
	*tftest.Workspace
	t      *testing.T
	server *sshtest.Server
}

func newRecoveryShop(t *testing.T, cli tftest.CLI, overSSH bool) recoveryShop {
	t.Parallel()
	s := recoveryShop{Workspace: tftest.New(t, cli), t: t}
	if overSSH {
		s.server = sshtest.Start(t, sshtest.Options{})
	}
	s.configure("shop", "")
	return s
}

func (s recoveryShop) configure(resource, extra string) {
	host, hosts, login := "local", "{}", ""
	if s.server != nil {
		host, hosts, login = "a", "{ a = "+basicHost(s.server)+" }", basicLogin(s.t, s.server)
	}
	s.Configure(recoveryTypes + login + fmt.Sprintf(`resource "concerto_assembly" %[1]q {
	  name  = "shop"
	  types = local.types
	  hosts = %[2]s
	  instances = {
	    db    = { type = "db", host = %[3]q, behaviors = ["deploy"], params = { version = var.db_version } }
	    web   = { type = "web", host = %[3]q, behaviors = ["deploy"], connections = { db = "db.sql" } }
	    other = { type = "other", host = %[3]q, behaviors = ["deploy"] }
	  }
	  %[4]s
	}`, resource, hosts, host, extra))
}

func (s recoveryShop) remove(name string) {
	s.t.Helper()
	if err := os.RemoveAll(s.Path(name)); err != nil {
		s.t.Fatal(err)
	}
}

// ran expects exactly these actions since the last call, in any order.
func (s recoveryShop) ran(actions string) {
	s.t.Helper()
	s.expect(slices.Sorted(slices.Values(s.Drain("log"))), slices.Sorted(strings.FieldsSeq(actions)))
}

func (s recoveryShop) ranInOrder(actions string) {
	s.t.Helper()
	s.expect(s.Drain("log"), strings.Fields(actions))
}

func (s recoveryShop) expect(got, want []string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Fatalf("actions:\n got %v\nwant %v", got, want)
	}
}

// applyUntil starts an apply and returns once an action is running and held.
func (s recoveryShop) applyUntil(action string, args ...string) *tftest.Process {
	s.Write("hold."+action, "")
	p := s.Start(append([]string{"apply", "-auto-approve"}, args...)...)
	p.Until(action+" has started", func() bool { return strings.Contains(s.Read("log"), action) })
	return p
}

const (
	recoveryDeploy   = "db.install@1 db.start@1 web.install web.start other.install other.start"
	recoveryTeardown = "web.stop web.remove db.stop@1 db.remove@1 other.stop other.remove"
	recoveryUpgrade  = "web.stop db.stop@1 db.upgrade@2 db.start@2 web.start"
)

func TestAFailedFirstApplyResumesOnAMachineThatHasOnlyTheState(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.Write("fail.db.start", "")
	s.TryApply().Fails("instance: db", "transition: start", "host: a", "exit code 3", "no luck with db.start", "log: ", "web waits for db.sql")
	s.ran("db.install@1 db.start@1 web.install other.install other.start")
	basicExpect(t, "condition", s.State().Status["db"].Condition, "failed")

	s.remove("fail.db.start")
	s.remove(".concerto")
	s.Apply()
	s.ranInOrder("db.stop@1 db.start@1 web.start")
	s.ExpectEmptyPlan()
}

func TestADestroyAfterAFailedFirstApplyTearsDownAndResumes(t *testing.T) {
	s := newRecoveryShop(t, tftest.Tofu, true)
	s.Write("fail.web.start", "")
	s.TryApply().Fails("web.start")
	s.ran(recoveryDeploy)

	s.Write("fail.db.remove", "")
	s.Run("destroy", "-auto-approve").Fails("db.remove", "The next destroy")
	s.ran(recoveryTeardown)
	s.remove("fail.db.remove")
	s.remove(".concerto")
	s.Destroy()
	s.ran("db.remove@1")

	s.remove("fail.web.start")
	s.Apply()
	s.ran(recoveryDeploy)
}

func TestAFailedUpdateResumesOrRollsBack(t *testing.T) {
	s := newRecoveryShop(t, tftest.Tofu, false)
	s.Apply()
	s.ran(recoveryDeploy)

	s.TryApply("-var", "db_version=bad").Fails("db.start")
	s.ranInOrder("web.stop db.stop@1 db.upgrade@bad db.start@bad")
	s.Apply().Says("gives up deploy", "falls back to installed")
	s.ranInOrder("db.stop@bad db.upgrade@1 db.start@1 web.start")

	s.Write("fail.db.upgrade", "")
	s.TryApply("-var", "db_version=2").Fails("db.upgrade")
	s.ranInOrder("web.stop db.stop@1 db.upgrade@2")
	s.remove("fail.db.upgrade")
	s.Apply("-var", "db_version=2")
	s.ranInOrder("db.upgrade@2 db.start@2 web.start")
	s.ExpectEmptyPlan("-var", "db_version=2")
}

func TestCtrlCLeavesActionsRunningForTheNextApply(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.Apply()
	s.ran(recoveryDeploy)
	p := s.applyUntil("db.upgrade", "-var", "db_version=2")
	p.Signal(os.Interrupt)
	// The action is still held, so the CLI did not wait for it.
	p.Wait().Fails("interrupted", "db.upgrade")
	basicExpect(t, "condition", s.State().Status["db"].Condition, "unfinished")

	s.remove("hold.db.upgrade")
	s.remove(".concerto")
	s.Apply("-var", "db_version=2").Says("collect upgrade")
	s.ranInOrder(recoveryUpgrade)
}

func TestAKilledApplyIsResumedFromTheJournal(t *testing.T) {
	s := newRecoveryShop(t, tftest.Tofu, false)
	s.applyUntil("db.start").Kill()
	s.remove("hold.db.start")
	s.Apply().Says("An unfinished first apply is resumed").Omits("differs from the plan")
	s.ran(recoveryDeploy)

	s.applyUntil("db.upgrade", "-var", "db_version=2").Kill()
	s.remove("hold.db.upgrade")
	// The journal knows that the upgrade ran, so the old configuration rolls it back.
	s.Apply().Says("The journal is ahead of the state")
	s.ranInOrder("web.stop db.stop@1 db.upgrade@2 db.upgrade@1 db.start@1 web.start")
}

func TestAKilledApplyWithoutItsJournalGoesOnToAnyConfiguration(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.applyUntil("db.start").Kill()
	s.remove("hold.db.start")
	s.remove(".concerto")
	s.Apply("-var", "db_version=3")
	s.ran("db.install@1 db.start@1 db.stop@1 db.upgrade@3 db.start@3 web.install web.start other.install other.start")

	s.applyUntil("db.upgrade", "-var", "db_version=2").Kill()
	s.remove("hold.db.upgrade")
	s.remove(".concerto")
	s.Apply("-var", "db_version=3")
	s.ranInOrder("web.stop db.stop@3 db.upgrade@2 db.upgrade@3 db.start@3 web.start")
}

func TestDriftShowsInPlansAndIsHealed(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.Apply()
	s.ran(recoveryDeploy)
	s.remove("up.db")

	s.Write("broken-check", "")
	s.ExpectEmptyPlan().Says("exit code 127", "`unchecked`, and no repair starts")
	s.remove("broken-check")
	s.Env = append(s.Env, "CONCERTO_SKIP_CHECKS=1")
	s.ExpectEmptyPlan()
	s.Env = append(s.Env, "CONCERTO_SKIP_CHECKS=")

	s.Run("plan", "-refresh-only").OK().Says("db has failed its check of running (exit code 1), and printed nothing", `"ok" -> "drifted"`)
	basicExpect(t, "exit code", s.Run("plan", "-detailed-exitcode").Code, 2)
	s.Apply().Says("its check of running failed")
	s.ranInOrder("db.stop@1 db.start@1")

	s.server.Stop()
	s.ExpectEmptyPlan().Says("Host a", "not taken as drift")
}

func TestReplaceTaintAndRenameTearDownBeforeTheyDeploy(t *testing.T) {
	s := newRecoveryShop(t, tftest.Tofu, false)
	redeployed := func() {
		t.Helper()
		log := s.Drain("log")
		s.expect(slices.Sorted(slices.Values(log[:min(6, len(log))])), slices.Sorted(strings.FieldsSeq(recoveryTeardown)))
		s.expect(slices.Sorted(slices.Values(log[6:])), slices.Sorted(strings.FieldsSeq(recoveryDeploy)))
	}
	s.Apply()
	s.ran(recoveryDeploy)
	s.Apply("-replace", "concerto_assembly.shop")
	redeployed()
	s.Run("taint", "concerto_assembly.shop").OK()
	s.Apply()
	redeployed()
	s.configure("renamed", "")
	s.Apply()
	redeployed()
	s.ExpectEmptyPlan()
}

func TestCreateBeforeDestroyNeverTearsDownWhatWasTakenOver(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.configure("shop", "lifecycle { create_before_destroy = true }")
	s.Write("fail.web.start", "")
	s.TryApply().Fails("web.start")
	s.ran(recoveryDeploy)
	s.remove("fail.web.start")
	s.remove(".concerto")
	s.Apply().Says("1 added, 0 changed, 1 destroyed")
	s.ranInOrder("web.stop web.start")

	s.TryApply("-replace", "concerto_assembly.shop").Fails("The name is taken", "create_before_destroy")
	s.ran("")
	s.ExpectEmptyPlan()
}

func TestWorkspacesInOneDirectoryKeepApart(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, true)
	s.Apply()
	s.ran(recoveryDeploy)
	s.Run("workspace", "new", "staging").OK()
	s.TryApply().Fails("The name is taken")
	s.ran("")

	first := s.server
	s.server = sshtest.Start(t, sshtest.Options{})
	s.configure("shop", "")
	s.Apply()
	s.ran(recoveryDeploy)

	s.Run("workspace", "select", "default").OK()
	s.server = first
	s.configure("shop", "")
	s.ExpectEmptyPlan()
}

func TestTwoAppliesNeverRunAtOnce(t *testing.T) {
	s := newRecoveryShop(t, tftest.Tofu, true)
	s.Apply()
	s.ran(recoveryDeploy)
	state := s.Read("terraform.tfstate")
	first := s.applyUntil("db.upgrade", "-var", "db_version=2")

	s.Write("copy.tfstate", state)
	s.TryApply("-state", "copy.tfstate", "-var", "db_version=2").Fails("locked by another process in this directory")
	elsewhere := recoveryShop{Workspace: tftest.New(t, tftest.Tofu), t: t, server: s.server}
	elsewhere.configure("shop", "")
	elsewhere.Write("terraform.tfstate", state)
	elsewhere.TryApply("-var", "db_version=2").Fails("Host a is locked by another apply")
	elsewhere.ran("")

	s.remove("hold.db.upgrade")
	first.Wait().OK()
	s.ranInOrder(recoveryUpgrade)
}

func TestADamagedJournalIsNeverMisread(t *testing.T) {
	s := newRecoveryShop(t, tftest.Terraform, false)
	s.Apply()
	s.ran(recoveryDeploy)
	s.applyUntil("db.upgrade", "-var", "db_version=2").Kill()
	s.remove("hold.db.upgrade")
	name := filepath.Join(".concerto", "journal", s.State().ID+".log")
	whole := s.Read(name)

	s.Write(name, strings.Replace(whole, `"web"`, `"wob"`, 1))
	s.Run("plan").Fails("is damaged at line 3")
	s.Write(name, whole[:len(whole)-20])
	s.Apply("-var", "db_version=2")
	s.ranInOrder(recoveryUpgrade)
}
