package e2e

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestNumbersInACollectionStayNumbers(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.set("db", "db", `params = { version = { a = [0.1, "0.1"], b = tolist([1.1, 2]), c = 12345678901234567890, d = tomap({ e = -0.3 }) } }`)
	const version = `{"a":[0.1,"0.1"],"b":[1.1,2],"c":12345678901234567890,"d":{"e":-0.3}}`
	s.settle().ran("db.install " + version + " 1 > db.start " + version + " 1")
}

func TestASharedUndoRunsForEachFailedTransition(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = `{
	  initial = "absent"
	  params  = { left = { applied_by = ["left"] }, right = { applied_by = ["right"] } }
	  transitions = merge({
	    stop  = { from = "up", to = "absent", destructive = false }
	    clean = { from = "absent", to = "absent", run = "echo clean $PARAM_LEFT $PARAM_RIGHT >>log" }
	  }, { for side in ["left", "right"] : side => {
	    from = "absent", to = "up", behavior = "deploy", undo = "clean", run = "[ ! -e broken ]", retries = 1, retry_delay = 0
	  } })
	}`
	s.set("db", "db", `params = { left = "old", right = "old" }`)
	s.apply()
	s.Write("broken", "")
	s.set("db", "db", `params = { left = "new", right = "new" }`)
	s.try().ran("clean new old", "clean old new").Fails("db.left", "db.right")
	s.try().ran("clean new old > clean new old", "clean old new > clean old new").Fails("db.left", "db.right")
}

func TestATeardownSeesTheProviderThatItHad(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["web"] = `merge(local.web_type, { uses = { db = { during = ["start", "stop"], applied_by = [] } } })`
	s.set("db", "db", "")
	s.set("web", "web", "")
	s.apply()
	s.drop("web")
	s.apply().ran("web.stop db 1 > web.remove")
}

func TestARotatedSecretIsApplied(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `merge(local.db_type, { params = merge(local.db_type.params, { pw = { kind = "secret", applied_by = ["start"], default = "k" } }) })`
	const noticed = "A secret has changed under its key"
	s.rest = `provider "concerto" { secrets = { k = "first-value" } }`
	s.set("db", "db", "")
	s.apply()
	s.ExpectEmptyPlan().Omits(noticed)

	s.rest = `provider "concerto" { secrets = { k = "second-value" } }`
	s.set("db", "db", `triggers = { backup = 1 }`)
	s.write()
	s.record(s.TryApply("-refresh=false")).ran().Fails("the plan did not know").Omits("-value")
	s.apply().ran("db.backup v1 1", "db.stop v1 1 > db.start v1 1").Says(noticed, "db.pw", "cannot be reverted").Omits("-value")
	s.ExpectEmptyPlan().Omits(noticed)
}

func TestWatchAndCancelReachWhatAKilledApplyLeftRunning(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, {
	  backup = { from = "running", to = "running", run = "echo began >>log; sleep 600" }
	}) })`
	s.set("db", "db", "")
	s.apply()
	s.set("db", "db", `triggers = { backup = 1 }`)
	s.write()
	killed := s.Start("apply", "-auto-approve")
	killed.Until("the backup", func() bool { return s.Read("log") != "" })
	killed.Kill()

	apply := s.Start("apply", "-auto-approve")
	apply.Until("cancel to find the apply", func() bool { _, code := s.subcommand("cancel"); return code == 0 })
	s.record(apply.Wait()).ran("began").Fails("The apply was cancelled")
	if output, _ := s.subcommand("watch"); !strings.Contains(output, "collecting db.backup on local") || !strings.Contains(output, "cancelled") {
		t.Errorf("watch: %s", output)
	}
}

func TestAHostThatWasLeftIsCleanedByTheNextApply(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	server := sshtest.Start(t, sshtest.Options{})
	files := func() (count int) {
		// The directory need not exist.
		_ = filepath.WalkDir(filepath.Join(server.Home, ".concerto"), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				count++
			}
			return nil
		})
		return count
	}
	s.rest, s.hosts["a"] = basicLogin(t, server), basicHost(server)
	s.set("db", "db", `host = "a"`)
	s.apply()
	delete(s.hosts, "a")
	s.set("db", "db", "")
	s.settle()
	basicExpect(t, "receipts are kept while the state may be lost", files() > 0, true)
	s.set("db", "db", `params = { port = 2 }`)
	s.apply()
	basicExpect(t, "files on the former host", files(), 0)
}
