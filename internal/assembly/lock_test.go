package assembly

import (
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
)

func TestAnApplyWaitsOutTheLockOfOneThatHasFallenSilent(t *testing.T) {
	t.Parallel()
	for _, afterwards := range []error{nil, host.ErrBusy} {
		onVirtualClock(t, 1, func(t *testing.T, w *world) {
			ends, ran := time.Now().Add(65*time.Second), 0
			w.locked = func() error {
				if left := time.Until(ends); left > 0 {
					return &host.LapsingLockError{Left: left}
				}
				return afterwards
			}
			w.script = func(a host.Action, _ bool) host.Result {
				if ran++; time.Now().Before(ends) {
					t.Errorf("%s ran under the other lock", a.Script)
				}
				return host.Result{Outcome: host.Succeeded}
			}
			p := w.start(t.TempDir(), -1)
			p.settings.Secrets = map[string]string{"new": "a password"}
			stored, said := p.converge("", secretPair(t, "new", 1))
			revived := afterwards != nil
			if said.Failed() != revived || strings.Contains(said.String(), "Another apply") != revived || (ran == 0) != revived {
				t.Errorf("with a holder that comes back (%t), %d scripts were seen:\n%s", revived, ran, said)
			}
			if next, _ := p.plan(stored, secretPair(t, "new", 2)); !revived && next.Plan.MaxSeconds > 30 {
				t.Errorf("the wait is in the next estimate: %.0f s", next.Plan.MaxSeconds)
			}
		})
	}
}
