package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// newFileStory has a db whose scripts log what is in the directory etc, and a web that uses it. Its check fails on the word "sick".
func newFileStory(t *testing.T, params string) *story {
	s := newStory(t, tftest.Terraform)
	s.rest = `locals { show = "echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION $(cat etc/* 2>/dev/null) >>log" }`
	s.setFiles(params)
	s.set("web", "web", "")
	return s
}

func (s *story) setFiles(params string) {
	s.types["db"] = `{
	  initial = "absent"
	  params  = {` + params + `}
	  transitions = merge({ for name, step in local.steps : name => merge(step, { run = local.show }) },
	    { reload = { from = "running", to = "running", run = "${local.show}; ! grep -qs fatal etc/*" } })
	  provides = { sql = { during = ["running"] } }
	  checks   = { running = { run = "! grep -qs sick etc/*", fallback = "installed", healthy_within = 0.1 } }
	}`
}

func (s *story) holds(path, content string) {
	s.t.Helper()
	if got := s.Read(path); got != content {
		s.t.Fatalf("%s holds %q, want %q", path, got, content)
	}
}

func (c chapter) logged(want string) chapter {
	c.t.Helper()
	if got := strings.Join(c.log, ", "); got != want {
		c.t.Fatalf("ran %q, want %q", got, want)
	}
	return c
}

func TestAFileThroughItsLife(t *testing.T) {
	const conf = `name = { applied_by = [], default = "a" }
	  conf = { kind = "file", path = "etc/{name}", applied_by = ["start", "reload"], validate = "! grep invalid $PARAM_CONF" }`
	s := newFileStory(t, conf)
	s.Write("etc/a", "packaged")
	s.set("db", "db", `params = { conf = "one" }`)
	s.settle().ran("db.install packaged > db.start one > web.start db", "web.install")

	s.Write("etc/a", "edited")
	repair := s.apply().logged("db.reload one")
	repair.Says("its file etc/a has been edited")
	s.holds(regexp.MustCompile(`is kept as (\S+)`).FindStringSubmatch(repair.Text())[1], "edited")

	for _, c := range [][3]string{{"invalid", "`validate` of etc/a has failed", ""}, {"fatal", "db.reload failed", "db.reload fatal"}, {"sick", "still failed", "db.reload sick"}} {
		s.set("db", "db", `params = { conf = "`+c[0]+`" }`)
		s.try().logged(c[2]).Fails(c[1])
		s.holds("etc/a", "one")
	}

	s.set("db", "db", `params = { conf = "two", name = "b" }`)
	s.settle().logged("db.reload packagedtwo")
	s.setFiles("")
	s.set("db", "db", "")
	s.settle().logged("db.reload packaged")
	if left, _ := filepath.Glob(s.Home + "/.concerto-files*/*"); len(left) != 1 || filepath.Base(left[0]) != "kept" {
		t.Errorf("the host keeps %q", left)
	}
}

func TestNobodyStepsAsideForAnInvalidFileAndASecretStaysOutOfSight(t *testing.T) {
	s := newFileStory(t, `key = { kind = "secret", applied_by = [], default = "key" }
	  conf = { kind = "file", path = "etc/a", secrets = ["key"], applied_by = ["start"], validate = "! grep -q invalid $PARAM_CONF" }`)
	secret := func(value string) {
		s.Write("provider.tf", fmt.Sprintf(`provider "concerto" { secrets = { key = %q } }`, value))
	}
	secret("first-value")
	s.set("db", "db", `params = { conf = "{{key}} {{ key }}" }`)
	s.apply().Says("Did you mean {{key}}?")
	secret("second-value")
	s.settle().logged("web.stop db, db.stop first-value {{ key }}, db.start second-value {{ key }}, web.start db")
	s.Write("provider.tf", strings.Replace(s.Read("provider.tf"), `"second-value"`, `"second-${"value"}"`, 1))
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(s.Read("etc/a"))))
	for _, root := range []string{s.Dir, s.Home} {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			if !entry.Type().IsRegular() || path == s.Path("etc/a") {
				return nil
			}
			if text := s.Read(path); regexp.MustCompile(`first-value|second-value|` + hash[:16]).MatchString(text) {
				t.Errorf("%s gives the secret away", path)
			}
			return nil
		})
	}
	if info, err := os.Stat(s.Path("etc/a")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	s.set("db", "db", `params = { conf = "invalid" }`)
	s.try().logged("").Fails("The new files of db were refused", "Still down: nothing")
	s.record(s.Destroy()).ran("web.stop db > db.stop second-value {{ key }} > db.remove second-value {{ key }}", "web.remove")
	s.holds("etc/a", "")
}

func TestFilesAreSharedAssumedAndRepairedWithoutLoss(t *testing.T) {
	s := newFileStory(t, `conf = { kind = "file", path = "etc/a", mode = "0600", applied_by = ["install"] }
	  state = { kind = "file", path = "state", applied_by = ["reload"], drift = false, default = "ours" }`)
	s.drop("web")
	s.Write("etc/a", "theirs")
	s.Write("state", "rewritten")
	s.set("db", "db", `params = { conf = "one" }, assume = { places = ["running"] }`)
	s.refused("An assumed file differs", "etc/a")
	s.set("db", "db", `params = { conf = "theirs" }, assume = { places = ["running"] }`)
	s.settle().logged("")
	s.holds("state", "rewritten")
	s.set("twin", "db", `params = { conf = "other" }`)
	s.refused("db.conf and twin.conf both end up at etc/a")
	s.drop("twin")
	s.Write("etc/a", "edited")
	s.settle().logged("")
	s.holds("etc/a", "theirs")
	s.Destroy()
	s.holds("etc/a", "theirs")
	s.holds("state", "rewritten")
}

func TestUsersFollowAnUploadedDirectory(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `{ initial = "off", params = { site = { kind = "upload", path = "www", applied_by = ["deploy", "update"] } }
	  transitions = { deploy = { from = "off", to = "on" }, update = { from = "on", to = "on" } }
	  provides    = { sql = { during = ["on"], data = ["site"] } } }`
	s.types["web"] = `{ initial = "off", uses = { db = { during = ["deploy", "on"], applied_by = ["follow"] } }, transitions = {
	  deploy = { from = "off", to = "on" }
	  follow = { from = "on", to = "on", run = "echo $USE_DB_SITE $(cat www/a/b) >>log" } } }`
	s.set("db", "db", `params = { site = "dist" }`)
	s.set("web", "web", "")
	s.Write("dist/a/b", "1")
	s.apply()
	s.Write("dist/a/b", "2")
	s.Write("www/theirs", "data")
	if c := s.settle(); len(c.log) != 1 || !regexp.MustCompile(`^[0-9a-f]{64} 2$`).MatchString(c.log[0]) {
		t.Errorf("ran %q", c.log)
	}
	s.Destroy()
	if left, _ := filepath.Glob(s.Path("www/*")); len(left) != 1 {
		t.Errorf("left %q", left)
	}
}

func TestAPathPassesOnOnceItsHolderHasLetGo(t *testing.T) {
	s := newFileStory(t, `name = { applied_by = [], default = "a" }
	  conf = { kind = "file", path = "etc/{name}", applied_by = ["start"] }`)
	s.drop("web")
	s.set("old", "db", `params = { conf = "old" }`)
	s.apply()
	s.drop("old")
	s.set("new", "db", `params = { conf = "new" }`)
	s.apply().inOrder("old.stop old > old.remove old > new.start new")
	s.set("other", "db", `params = { conf = "other", name = "b" }`)
	s.apply()
	s.set("new", "db", `params = { conf = "new", name = "b" }`)
	s.set("other", "db", `params = { conf = "other" }`)
	s.settle().Says("takes its path early")
	s.holds("etc/a", "other")
	s.holds("etc/b", "new")
}
