package perf_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
)

// service fetches and configures side by side, and then starts. Only starting, running and stopping need its provider.
func service(t *testing.T) *concerto.Type {
	t.Helper()
	step := func(behavior, from, to string) concerto.TransitionDef {
		return concerto.TransitionDef{Behavior: behavior, From: from, To: []string{to}, Run: "true"}
	}
	typ, err := concerto.Compile("service", concerto.Definition{
		Initial: "off",
		Transitions: map[string]concerto.TransitionDef{
			"fetch": step("up", "off", "ready"), "configure": step("up", "off", "ready"),
			"start": step("up", "ready", "on"), "stop": step("down", "on", "off"),
		},
		Provides: map[string]concerto.ProvideDef{"out": {During: []string{"on"}}},
		Uses:     map[string]concerto.UseDef{"in": {During: []string{"start", "on", "stop"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

var seconds = map[string]int{
	"db.fetch": 5, "db.configure": 2, "db.start": 3, "db.stop": 1,
	"web.fetch": 4, "web.configure": 1, "web.start": 2, "web.stop": 7,
}

func durations(name string, _ *concerto.Type, tr *concerto.Transition) time.Duration {
	return time.Duration(seconds[name+"."+tr.Name]) * time.Second
}

// simulate runs a program on db and its user web, which both begin on one place.
func simulate(t *testing.T, place, text string) (*perf.Schedule, *concerto.World, *concerto.Program) {
	t.Helper()
	state, err := service(t).Resting([]string{place})
	if err != nil {
		t.Fatal(err)
	}
	world := &concerto.World{Nodes: []concerto.Node{
		{Name: "db", State: state, Connections: map[string][]concerto.PortRef{"in": nil}},
		{Name: "web", State: state, Connections: map[string][]concerto.PortRef{"in": {{Instance: "db", Port: "out"}}}},
	}}
	program, err := concerto.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	schedule, err := perf.Simulate(world, program, durations)
	if err != nil {
		t.Fatal(err)
	}
	return schedule, world, program
}

const (
	deploy  = "pushB(db, up); pushB(web, up)"
	restart = "pushB(web, down); pushB(web, up); pushB(db, down); pushB(db, up)\n" +
		"tie(web, in, 0, db, out, 0); tie(web, in, 1.., db, out, 1)"
)

func TestAScheduleTellsItsTotalItsCriticalPathAndItsDowntime(t *testing.T) {
	for _, c := range []struct {
		name, from, program string
		total               int
		path, formula       string
		downtime            map[string]time.Duration
	}{
		{name: "nothing", from: "on", formula: "0"},
		{
			name: "a first deployment has no downtime", from: "off", program: deploy, total: 10, path: "db.fetch db.start web.start",
			formula: "max(max(db.configure, db.fetch) + db.start, web.configure, web.fetch) + web.start",
		},
		{
			name: "a user is down for longer than its provider", from: "on", program: restart, total: 18,
			path: "web.stop db.stop db.fetch db.start web.start", downtime: map[string]time.Duration{"db.out": 9 * time.Second, "web.out": 18 * time.Second},
			formula: "web.stop + max(db.stop + max(db.configure, db.fetch) + db.start, web.configure, web.fetch) + web.start",
		},
		{name: "a port that stays down has no outage", from: "on", program: "pushB(web, down)", total: 7, path: "web.stop", formula: "web.stop"},
		{
			name: "a soak takes its time", from: "on", total: 37, path: "db.soak web.stop", formula: "db.soak + web.stop",
			program: "pushB(web, down); soak(db, 1, 30s); order(passed(db, 1), begin(web, 1))",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, _, _ := simulate(t, c.from, c.program)
			if !s.Engine.Finished() || s.Total != time.Duration(c.total)*time.Second {
				t.Errorf("finished: %t after %s, want %d s", s.Engine.Finished(), s.Total, c.total)
			}
			if got := strings.Join(s.CriticalPath(), " "); got != c.path {
				t.Errorf("the critical path is %q, want %q", got, c.path)
			}
			if got := s.Formula(); got != c.formula {
				t.Errorf("the formula is %q, want %q", got, c.formula)
			}
			if got := s.Downtime(); !maps.Equal(got, c.downtime) {
				t.Errorf("the downtime is %v, want %v", got, c.downtime)
			}
		})
	}
}

func TestADeadlockEndsTheScheduleWithWhatStandsInTheWay(t *testing.T) {
	s, _, _ := simulate(t, "off", "pushB(web, up)")
	waits := func(b concerto.Block) bool { return b.For == "db.out to come up" }
	if s.Engine.Finished() || s.Total != 4*time.Second || !slices.ContainsFunc(s.Engine.Blocks(), waits) {
		t.Errorf("finished: %t after %s, with %v", s.Engine.Finished(), s.Total, s.Engine.Blocks())
	}
}

func TestLessParallelismTakesLonger(t *testing.T) {
	s, world, program := simulate(t, "off", deploy)
	steps := []*concerto.Execution{world.Nodes[0].State.Run("up")}
	c, err := s.Compare(world, program, []perf.Course{
		{Name: "db", Steps: steps}, {Name: "web", Steps: steps, Providers: world.Nodes[1].Connections},
	}, durations)
	if err != nil || c.Aeolus == nil || c.PerComponent == nil {
		t.Fatal(c, err)
	}
	// With one action an instance, web still prepares beside db. With whole components it does not.
	got, want := []time.Duration{*c.Aeolus, *c.PerComponent, c.Sequential}, []time.Duration{12 * time.Second, 17 * time.Second, 17 * time.Second}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
