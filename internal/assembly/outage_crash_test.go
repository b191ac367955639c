package assembly

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
)

func (o *outage) lose(h string) {
	o.states[h], o.down[h], o.at["db"+h[1:]], o.at["app"+h[1:]] = "lost", true, "", ""
}

// An instance on a host that is back leaves its ports once. Those that it has entered since are not in doubt.
func TestAKillAddsNoActionToTheReturnOfAHost(t *testing.T) {
	type edit = func(o *outage)
	var (
		loseStandby = func(o *outage) { o.lose("h1") }
		losePrimary = func(o *outage) { o.lose("h0"); o.primary = 1 }
		back        = func(primary int) edit { return func(o *outage) { clear(o.states); o.primary = primary } }
	)
	for name, edits := range map[string][]edit{
		"a standby returns as the primary": {loseStandby, back(1)},
		"a primary returns as the primary": {losePrimary, back(0)},
	} {
		for _, unchecked := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, unchecked %t", name, unchecked), func(t *testing.T) {
				t.Parallel()
				want, _ := killLastEdit(t, cluster{unchecked: unchecked}, edits, -1)
				for fuse, killed := 0, true; killed && !t.Failed(); fuse += 3 {
					var ran map[string]int
					if ran, killed = killLastEdit(t, cluster{unchecked: unchecked}, edits, fuse); len(want) == 0 || !maps.Equal(ran, want) {
						t.Errorf("killed at %d, it ran %v, want %v", fuse, ran, want)
					}
				}
			})
		}
	}
}

// killLastEdit applies each edit, and counts the actions of the last one. Reloads depend on the timing, and are left out.
func killLastEdit(t *testing.T, c cluster, edits []func(*outage), fuse int) (ran map[string]int, killed bool) {
	t.Helper()
	ran = map[string]int{}
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		o := newOutage(t, w, c, map[string]int{})
		o.script = func(a host.Action, ended bool) host.Result {
			if !ended && a.Script != "reload" && !strings.HasPrefix(a.Script, "check") {
				ran[a.Env["CONCERTO_INSTANCE"]+"."+a.Script]++
			}
			return o.act(a, ended)
		}
		for _, edit := range edits {
			o.step(true)
			edit(o)
		}
		clear(ran)
		o.fuse = fuse
		last := o.step(true)
		if killed = strings.Contains(last.String(), "Killed"); killed {
			time.Sleep(time.Minute)
			last = o.step(true)
		}
		if last.Failed() || t.Failed() {
			t.Fatalf("killed at %d:\n%s", fuse, strings.Join(o.story, "\n"))
		}
	})
	return ran, killed
}
