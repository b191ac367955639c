package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestAnOutputThatTerraformNormalisesReachesLaterAppliesUnchanged(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["db"] = `{ initial = "off", transitions = {
	  deploy = { from = "off", to = "on", outputs = ["o"], run = "printf 'o=e\\314\\201\\r\\n' >$CONCERTO_OUTPUT" }
	  stop   = { from = "on", to = "off", run = "printf %s \"$OUTPUT_O\" >seen" }
	} }`
	s.set("db", "db", "")
	s.settle()
	s.set("other", "db", "")
	s.settle()
	s.ExpectEmptyPlan()
	s.Destroy()
	if seen := s.Read("seen"); seen != "e\u0301\r" {
		t.Errorf("stop saw %q", seen)
	}
}

func TestALockOutlivesAKilledApplyAndHoldsUpAnotherState(t *testing.T) {
	t.Parallel()
	shared, lock := t.TempDir(), rand.Text()
	workspace := func(name, script string) *tftest.Workspace {
		w := tftest.New(t, tftest.Terraform)
		w.Env = append(w.Env, "SHARED="+shared, "TF_LOG_PROVIDER=info", "TF_LOG_PATH="+w.Path("provider.log"))
		w.Configure(fmt.Sprintf(`resource "concerto_assembly" "it" {
		  name      = %q
		  types     = { t = { initial = "a", transitions = { go = { from = "a", to = "b", locks = [%q], timeout = 120, run = %q } } } }
		  instances = { x = { type = "t", host = "local", behaviors = ["go"] } }
		}`, name, lock, "cd $SHARED; "+script))
		return w
	}
	red := workspace("red", "echo red >>log; until [ -e go ]; do sleep 0.05; done; echo done >>log")
	blue := workspace("blue", "echo blue >>log")
	first := red.Start("apply", "-auto-approve")
	first.Until("red to start", func() bool { return red.Read(shared+"/log") != "" })
	first.Kill()
	second := blue.Start("apply", "-auto-approve")
	second.Until("blue to name the holder", func() bool {
		return strings.Contains(blue.Read("provider.log"), `held by x.go of assembly \"red\"`)
	})
	red.Write(shared+"/go", "")
	second.Wait().OK()
	red.Apply()
	if log := red.Read(shared + "/log"); log != "red\ndone\nblue\n" {
		t.Errorf("ran %q", log)
	}
}
