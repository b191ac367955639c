package assembly

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
)

// The receipts show members that were well in their turn, and that the revert has stopped since.
func TestARevertIsResumedFromReceiptsAlone(t *testing.T) {
	t.Parallel()
	for fuse, killed := 0, true; killed && !t.Failed(); fuse += 4 {
		onVirtualClock(t, 1, func(t *testing.T, w *world) {
			r := &rollout{
				terraform: w.terraform(t.TempDir()), dice: rand.New(rand.NewPCG(1, 1)),
				servers: map[string]*server{}, known: map[string]bool{}, tally: map[string]int{},
			}
			r.pool = pool{hostOf: map[string]string{}, lost: map[string]bool{}, cap: 2, release: 1, named: true, balanced: true, canary: true, reverts: true}
			for range 4 {
				r.join()
			}
			r.script = func(a host.Action, ended bool) host.Result {
				if a.Script == "start" && a.Env["PARAM_V"] == "2" && a.Env["CONCERTO_INSTANCE"] == r.members[1] {
					return host.Result{Outcome: host.Failed}
				}
				return r.act(a, ended)
			}
			r.step(true)
			r.release, r.fuse, r.fate, r.remote = 2, fuse, journalLost, true
			if killed = strings.Contains(r.step(true).String(), "Killed"); killed {
				time.Sleep(time.Minute)
				if said := r.step(true).String(); !strings.Contains(said, "Still down: nothing") || strings.Contains(said, "assume") {
					r.fault("the next apply says: %s", said)
				}
			}
			for h, s := range r.servers {
				if !s.running || s.release != 1 || len(r.listed) != len(r.members) {
					r.fault("%s has %+v, and the balancer %v", h, *s, r.listed)
				}
			}
			if t.Failed() {
				t.Fatal(fmt.Sprintln("killed at", fuse), strings.Join(r.story, "\n"))
			}
		})
	}
}
