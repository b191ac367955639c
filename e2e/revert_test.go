package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// revertShop has a database, its schema and their user. The log has each action, with what it was given.
func revertShop(version, schema, provider, startOfWeb string) string {
	return fmt.Sprintf(`
locals {
  log = "echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION $PARAM_VERSION $${USE_DB-} $(cat $${PARAM_BUILD:-/dev/null}) >>log"
  service = {
    initial  = "absent"
    params   = { version = { applied_by = ["install", "upgrade"] }, build = { kind = "upload", applied_by = ["install", "upgrade"] } }
    provides = { up = { during = ["running"] } }
    transitions = {
      install = { from = "absent", to = "stopped", behavior = "deploy", run = local.log }
      upgrade = { from = "stopped", to = "stopped", run = local.log }
      start   = { from = "stopped", to = "running", behavior = "deploy", run = local.log }
      stop    = { from = "running", to = "stopped", run = local.log }
    }
  }
  instance = { type = "db", host = "local", behaviors = ["deploy"], params = { version = %q, build = "build" } }
}
resource "concerto_assembly" "it" {
  name       = "shop"
  on_failure = "revert"
  types = {
    db = local.service
    web = merge(local.service, {
      uses        = { db = { during = ["start", "running", "stop"] }, schema = { during = ["start", "running", "stop"] } }
      transitions = merge(local.service.transitions, { start = merge(local.service.transitions.start, { run = "${local.log}; %[4]s" }) })
    })
    schema = {
      initial  = "absent"
      params   = { version = { applied_by = ["create", "migrate"] } }
      provides = { up = { during = ["ready"], data = ["version"] } }
      uses     = { db = { during = ["create", "migrate"], applied_by = [] } }
      transitions = {
        create  = { from = "absent", to = "ready", run = local.log }
        migrate = { from = "ready", to = "ready", run = local.log, revert = false }
      }
    }
  }
  instances = {
    db     = local.instance
    spare  = merge(local.instance, { params = { version = 1, build = "spare" } })
    schema = { type = "schema", host = "local", behaviors = ["create"], params = { version = %[2]q }, connections = { db = "db.up" } }
    web    = merge(local.instance, { type = "web", connections = { db = "%[3]s.up", schema = "schema.up" } })
  }
}`, version, schema, provider, startOfWeb)
}

func TestAChangeAcrossTiersIsTakenBackUpToItsMigration(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Tofu)
	ofInstance := func(log []string, name string) (lines []string) {
		for _, line := range log {
			if action, ours := strings.CutPrefix(line, name+"."); ours {
				lines = append(lines, action)
			}
		}
		return lines
	}
	w.Write("build", "old")
	w.Write("spare", "")
	w.Configure(revertShop("1", "1", "db", "true"))
	w.Apply()
	w.Drain("log")

	w.Write("build", "new")
	w.Configure(revertShop("2", "1", "spare", "false"))
	w.TryApply().Fails("Reverted to their previous values: db, web.", "Still down: nothing.").Says("the whole change can be taken back").Omits("Not reverted")
	log := w.Drain("log")
	basicExpect(t, "db", ofInstance(log, "db"), []string{"stop 1", "upgrade 2 new", "start 2", "stop 2", "upgrade 1 old", "start 1"})
	basicExpect(t, "web", ofInstance(log, "web"), []string{"stop 1 db", "upgrade 2 new", "start 2 spare", "upgrade 1 old", "start 1 db"})

	w.Configure(revertShop("2", "2", "db", "false"))
	w.TryApply().Fails("Reverted to their previous values: web.", "Not reverted: db, schema.", "schema, at ready: its transition migrate has `revert = false`").
		Says("cannot be taken back once schema.migrate has begun", "Some instances cannot be reverted", "Still down: nothing.")
	basicExpect(t, "db", ofInstance(w.Drain("log"), "db"), []string{"stop 1", "upgrade 2 new", "start 2"})
}

func TestALockOutStopsTheRollAtItsFirstMemberAndIsUndone(t *testing.T) {
	t.Parallel()
	w, key := tftest.New(t, tftest.Terraform), sshtest.NewKey(t)
	a, b := sshtest.Start(t, sshtest.Options{Key: key}), sshtest.Start(t, sshtest.Options{Key: key})
	configure := func(keys string) {
		w.Configure(basicLogin(t, a) + fmt.Sprintf(`
resource "concerto_assembly" "it" {
  name  = "access"
  hosts = { a = %s, b = %s }
  types = { access = {
    initial = "absent"
    params  = { keys = { applied_by = ["install", "write"] } }
    transitions = {
      install = { from = "absent", to = "set" }
      write   = { from = "set", to = "set", undo = "write", confirm_within = "3s", run = "echo \"$PARAM_KEYS\" | tee -a written >.ssh/authorized_keys" }
    }
  } }
  instances = { for h in ["a", "b"] : h => { type = "access", host = h, behaviors = ["install"], params = { keys = %q } } }
  groups    = { all = { members = ["a", "b"], max_unavailable = 2 } }
}`, basicHost(a), basicHost(b), keys))
	}
	written := func(s *sshtest.Server) string {
		text, _ := os.ReadFile(filepath.Join(s.Home, "written"))
		return string(text)
	}
	configure(key.Public)
	w.Apply()
	configure("nobody")
	w.TryApply().Fails("Action a.write failed", "no new log-in confirmed it within 3s", "the host has run its undo")
	basicExpect(t, "a", written(a), "nobody\n"+key.Public+"\n")
	basicExpect(t, "b", written(b), "")

	// The undo is owed no more, and above all not with the values of the attempt.
	mended := key.Public + " mended"
	configure(mended)
	w.Apply()
	basicExpect(t, "a", written(a), "nobody\n"+key.Public+"\n"+mended+"\n")
	basicExpect(t, "b", written(b), mended+"\n")
}

func TestARevertBringsFilesAndDirectoriesBack(t *testing.T) {
	s := newFileStory(t, `name = { applied_by = [] }
	  conf = { kind = "file", path = "etc/{name}", applied_by = ["start", "reload"], validate = "! grep invalid $PARAM_CONF" }
	  site = { kind = "upload", path = "www", applied_by = ["start"] }`)
	s.groups = `all = { members = ["db"], on_failure = "revert" }`
	s.Write("dist/index", "old")
	s.Write("dist/dropped", "old")
	s.set("db", "db", `params = { name = "a", conf = "one", site = "dist" }`)
	s.apply()

	// What does not pass validate has changed nothing, so nothing goes back.
	s.set("db", "db", `params = { name = "a", conf = "invalid", site = "dist" }`)
	s.try().logged("").Fails("Reverted to their previous values: db.")
	s.set("db", "db", `params = { name = "a", conf = "fatal", site = "dist" }`)
	s.try().logged("db.reload fatal, db.reload one").Fails("Reverted to their previous values: db.")

	s.Write("dist/index", "new")
	if err := os.Rename(s.Path("dist/dropped"), s.Path("dist/added")); err != nil {
		t.Fatal(err)
	}
	s.set("db", "db", `params = { name = "b", conf = "sick", site = "dist" }`)
	s.try().Fails("Reverted to their previous values: db.", "Still down: nothing.")
	for pattern, want := range map[string][]string{"etc/*": {s.Path("etc/a")}, "www/*": {s.Path("www/dropped"), s.Path("www/index")}} {
		found, _ := filepath.Glob(s.Path(pattern))
		basicExpect(t, pattern, found, want)
	}
	s.holds("etc/a", "one")
	s.holds("www/index", "old")
	s.Plan().Omits("has been edited", "is missing")
}

func TestAHostPutsItsFilesBackAfterTerraformIsKilled(t *testing.T) {
	t.Parallel()
	w, server := tftest.New(t, tftest.Tofu), sshtest.Start(t, sshtest.Options{})
	configure := func(keys, banner string) {
		w.Write("banners/text", banner)
		w.Configure(basicLogin(t, server) + fmt.Sprintf(`
resource "concerto_assembly" "it" {
  name  = "access"
  hosts = { a = %s }
  types = { access = {
    initial = "absent"
    params = {
      keys    = { kind = "file", path = ".ssh/authorized_keys", mode = "0600", applied_by = ["install", "write"], validate = "! grep invalid $PARAM_KEYS" }
      banners = { kind = "upload", path = "banners", applied_by = ["install", "write"] }
    }
    transitions = {
      install = { from = "absent", to = "set" }
      write   = { from = "set", to = "set", undo = "note", confirm_within = "3s", run = "touch written" }
      note    = { from = "set", to = "set", run = "cat $PARAM_KEYS $PARAM_BANNERS/text >seen; mv seen undone" }
    }
  } }
  instances = { a = { type = "access", host = "a", behaviors = ["install"], params = { keys = %q, banners = "banners" } } }
}`, basicHost(server), keys))
	}
	onHost := func(name string) (string, bool) {
		text, err := os.ReadFile(filepath.Join(server.Home, name))
		return string(text), err == nil
	}
	configure(server.Key.Public+"\n", "old")
	w.Apply()
	configure("invalid", "new")
	w.TryApply().Fails("`validate`").Omits("the host has run its undo")
	configure("nobody", "new")
	apply := w.Start("apply", "-auto-approve")
	apply.Until("the script", func() bool { _, ran := onHost("written"); return ran })
	apply.Kill()
	seen, undone := onHost("undone")
	for deadline := time.Now().Add(time.Minute); !undone && time.Now().Before(deadline); seen, undone = onHost("undone") {
		time.Sleep(50 * time.Millisecond)
	}
	basicExpect(t, "what the undo saw", seen, server.Key.Public+"\nold")
	w.TryApply().Fails("no new log-in confirmed it within 3s", "the host has run its undo")
	configure(server.Key.Public+"\n", "new")
	w.Apply()
	banner, _ := onHost("banners/text")
	basicExpect(t, "banner", banner, "new")
	w.ExpectEmptyPlan()
}
