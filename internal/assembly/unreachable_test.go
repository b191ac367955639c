package assembly

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

func TestHostThatIsBackIsNoLongerUnreachable(t *testing.T) {
	checkedAt := func(place, fallback string) *concerto.Target {
		return dryrun.Target(t, fmt.Sprintf(`{"name": "shop", "hosts": {"h": {"address": "h"}},
			"instances": {"db": {"type": "db", "host": "h", "behaviors": ["deploy"]}},
			"types": {"db": {"initial": "absent", "checks": {%q: {"run": "check", "fallback": %q}}, "transitions": {
				"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "run": "install"},
				"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start"}}}}}`, place, fallback))
	}
	for title, c := range map[string]struct {
		meanwhile  *concerto.Target
		skipChecks bool
	}{
		"checks are skipped":  {checkedAt("running", "stopped"), true},
		"the check has moved": {checkedAt("stopped", "absent"), false},
	} {
		t.Run(title, func(t *testing.T) {
			tf := newWorld(t, 0).terraform(t.TempDir())
			for _, target := range []*concerto.Target{checkedAt("running", "stopped"), c.meanwhile} {
				if problems := tf.apply(target); problems.Failed() {
					t.Fatal(problems)
				}
				tf.down["h"] = true
			}
			for _, down := range []bool{true, false} {
				tf.down["h"] = down
				p := tf.start(tf.dir, -1)
				p.settings.SkipChecks = c.skipChecks
				state, problems := p.Refresh(p.ctx, tf.stored)
				if problems.Failed() {
					t.Fatal(problems)
				}
				if r, _ := record.Decode(state.Record); r.Instances["db"].Unreachable != down {
					t.Errorf("the host is down: %v, but db is unreachable: %v", down, !down)
				}
			}
		})
	}
}

func TestASilentHostShowsWithoutACheckUnlessItIsDrained(t *testing.T) {
	onVirtualClock(t, 1, func(t *testing.T, w *world) {
		o := newOutage(t, w, cluster{unchecked: true}, map[string]int{})
		o.step(true)
		o.states["h2"] = "drained"
		o.step(true)
		for _, want := range []string{"unreachable", "ok"} {
			o.down["h1"], o.down["h2"] = want != "ok", true
			p, refreshed, _ := o.refresh()
			o.stored = refreshed
			expected, problems := p.Plan(refreshed, o.target(t))
			if got := expected.Status["app1"].Condition; got != want || expected.Status["app2"].Condition != "drained" || !expected.Idle {
				t.Errorf("want app1 %s, and nothing planned: %+v, %v", want, expected, problems)
			}
		}
	})
}
