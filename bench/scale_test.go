//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// service has no scripts. A new version takes every instance down and up again.
const service = `{
  initial = "absent"
  params  = { version = { applied_by = ["start"] } }
  transitions = {
    start = { from = "absent", to = "up", behavior = "deploy" }
    stop  = { from = "up", to = "absent", destructive = false }
  }
}`

// shape is the types and instances of an assembly of size local.n, in which every instance ends on "up".
type shape struct{ types, instances string }

// HCL's range stops at 1,024.
const locals = `variable "release" { default = "1" }
locals {
  n       = %d
  numbers = flatten([for a in range(0, local.n, 1000) : range(a, min(a + 1000, local.n))])
  service = %s
  base    = { host = "local", behaviors = ["deploy"], params = { version = var.release } }
}
`

var (
	independent = shape{`{ part = local.service }`, `{ for i in local.numbers : "part${i}" => merge(local.base, { type = "part" }) }`}

	connected = `{
	  provider = merge(local.service, { provides = { api = { during = ["up"] } } })
	  user     = merge(local.service, { uses = { api = { during = ["up"] } } })
	}`
	manyUsers = shape{connected, `merge({ hub = merge(local.base, { type = "provider" }) },
	  { for i in local.numbers : "part${i}" => merge(local.base, { type = "user", connections = { api = "hub.api" } }) })`}
	wideGroup = shape{connected, `merge({ hub = merge(local.base, { type = "user", connections = { api = [for i in local.numbers : "part${i}.api"] } }) },
	  { for i in local.numbers : "part${i}" => merge(local.base, { type = "provider" }) })`}
	longType = shape{`{ part = merge(local.service, { transitions = merge(local.service.transitions,
	  { start = { from = "absent", to = "p0", behavior = "deploy" } },
	  { for i in local.numbers : "t${i}" => { from = "p${i}", to = i + 1 == local.n ? "up" : "p${i + 1}", behavior = "deploy" } }) }) }`,
		`{ part0 = merge(local.base, { type = "part" }) }`}
)

// cycle is the times of a first apply, an empty plan, and a plan and an apply that reach every instance.
type cycle struct {
	create, empty, plan, update time.Duration
	provider                    usage
}

func (c cycle) total() time.Duration { return c.create + c.empty + c.plan + c.update }

func (s shape) configure(w *tftest.Workspace, n int) {
	w.Configure(fmt.Sprintf(locals+"resource \"concerto_assembly\" \"bench\" {\nname = \"bench\"\ntypes = %s\ninstances = %s\n}\n", n, service, s.types, s.instances))
	w.Init()
}

func (s shape) cycle(t *testing.T, n, instances, plans int) cycle {
	w := tftest.New(t, cli())
	s.configure(w, n)
	expectAll := func() {
		state := w.State()
		for name, status := range state.Status {
			if !slices.Equal(status.Places, []string{"up"}) || len(state.Plan.Behaviors[name]) == 0 {
				t.Fatalf("%s is on %v after %v", name, status.Places, state.Plan.Behaviors[name])
			}
		}
		if len(state.Status) != instances {
			t.Fatalf("%d instances, want %d", len(state.Status), instances)
		}
		t.Logf("the record has %d bytes, the run took %.2f s", len(state.Record), state.LastRun.Seconds)
	}
	var c cycle
	c.provider = watch(t, func() {
		c.create = timed(t, "first apply", func() { w.Apply() })
		expectAll()
		c.empty = medianOf(t, "empty plan", plans, func() { w.ExpectEmptyPlan() })
		c.plan = medianOf(t, "plan of a change", plans, func() { expectChange(t, w.Plan("-var=release=2")) })
		c.update = timed(t, "apply of the change", func() { w.Apply("-var=release=2") })
	})
	expectAll()
	if ran := w.State().Plan.Behaviors["part0"]; !slices.Equal(ran, []string{"stop", "deploy"}) {
		t.Fatalf("the change ran %v", ran)
	}
	return c
}

func expectChange(t *testing.T, result tftest.Result) {
	if !strings.Contains(result.Stdout, "1 to change") {
		t.Fatal("the plan changes nothing")
	}
}

func medianOf(t *testing.T, what string, runs int, run func()) time.Duration {
	t.Helper()
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = timed(t, what, run)
	}
	return median(times)
}

// idle gives a workspace whose provider does nothing.
func idle(t *testing.T) *tftest.Workspace { return withProvider(t, "./bench/idle") }

func withProvider(t *testing.T, pkg string) *tftest.Workspace {
	w, mirror := tftest.New(t, cli()), t.TempDir()
	_, err := tftest.Build(mirror, pkg, "-tags=bench")
	must(t, err)
	w.UseMirror(mirror)
	return w
}

// TestFloor is what every apply costs: the CLI starts the provider four times.
func TestFloor(t *testing.T) {
	apply := func(name string, workspace func(*testing.T) *tftest.Workspace) time.Duration {
		return contend(t, name, 2**repeat+1, func(t *testing.T) time.Duration {
			w := workspace(t)
			independent.configure(w, 1)
			return timed(t, "apply", func() { w.Apply().Says("1 added") })
		})
	}
	ours := apply("concerto", func(t *testing.T) *tftest.Workspace { return tftest.New(t, cli()) })
	row("one instance without scripts", seconds(ours), "a provider that does nothing "+seconds(apply("idle", idle)), "", true)
}

func TestInstances(t *testing.T) {
	n := shrunk(1000)
	small := independent.cycle(t, n, n, *repeat)
	name := fmt.Sprintf("%d instances", n)
	row(name+", first apply", seconds(small.create), "", "", true)
	row(name+", empty plan", seconds(small.empty), "", "", true)
	row(name+", apply that reaches all", seconds(small.update), "", "", true)
	var empty time.Duration
	apply := peer(t, "terraform_data", func(t *testing.T) time.Duration {
		w := tftest.New(t, cli())
		w.Write("main.tf", fmt.Sprintf("resource \"terraform_data\" \"part\" {\ncount = %d\ninput = { version = \"1\" }\n}\n", n))
		w.Init()
		took := timed(t, "apply", func() { w.Apply(parallelism).Says(fmt.Sprintf("Resources: %d added", n)) })
		empty = medianOf(t, "empty plan", *repeat, func() { w.ExpectEmptyPlan(parallelism) })
		return took
	})
	versus(name+", first apply", small.create, "`terraform_data`", apply, 15)
	if name += ", plan that reaches all"; empty == 0 {
		row(name, seconds(small.plan), "", "", true)
	} else {
		row(name, fmt.Sprintf("%s, %.2f × theirs", seconds(small.plan), ratio(small.plan, empty)), "empty plan of `terraform_data` "+seconds(empty), "no more", small.plan <= empty)
	}
	t.Run("idle", func(t *testing.T) {
		w := idle(t)
		independent.configure(w, n)
		create := timed(t, "first apply", func() { w.Apply().Says("1 added") })
		plan := medianOf(t, "plan of a change", *repeat, func() { expectChange(t, w.Plan("-var=release=2")) })
		row(fmt.Sprintf("%d instances, with a provider that does nothing", n), "", fmt.Sprintf("first apply %s, plan that reaches all %s", seconds(create), seconds(plan)), "", true)
		row(fmt.Sprintf("%d instances, first apply", n), fmt.Sprintf("%.2f × that", ratio(small.create, create)), "", "1.3 ×", ratio(small.create, create) <= 1.3)
	})
	t.Run("replay", func(t *testing.T) {
		w := withProvider(t, "./bench/replay")
		independent.configure(w, n)
		w.Apply()
		recorded := w.State().ID
		floor := medianOf(t, "first apply", *repeat, func() {
			w.Drain("terraform.tfstate")
			w.Apply().Says("1 added", recorded)
		})
		row(fmt.Sprintf("%d instances, first apply", n), fmt.Sprintf("%.2f × the floor", ratio(small.create, floor)), "our answers, replayed "+seconds(floor), "", true)
	})
	t.Run("tenfold", func(t *testing.T) {
		large, name := independent.cycle(t, 10*n, 10*n, 1), fmt.Sprintf("%d instances", 10*n)
		grown := func(what string, small, large time.Duration) {
			row(name+", "+what, fmt.Sprintf("%s, %.1f × that of %d", seconds(large), ratio(large, small), n), "", "12 ×", ratio(large, small) <= 12)
		}
		grown("first apply", small.create, large.create)
		grown("empty plan", small.empty, large.empty)
		grown("plan that reaches all", small.plan, large.plan)
		grown("apply that reaches all", small.update, large.update)
		if large.provider.peakMB == 0 {
			t.Fatal("the provider's process was not seen")
		}
		row(name+", the provider's peak memory", fmt.Sprintf("%d MB", large.provider.peakMB), "", "500 MB", large.provider.peakMB < 500)
		row(name+", the provider's CPU time in those four commands", fmt.Sprintf("%s of %s", seconds(large.provider.cpu), seconds(large.total())), "", "", true)
	})
}

// Four times the size may cost five times as much; a quadratic cost would be sixteen.
func TestShapes(t *testing.T) {
	n := shrunk(1000)
	for _, c := range []struct {
		id, name  string
		shape     shape
		instances func(n int) int
	}{
		{"users", "one provider with %d users", manyUsers, func(n int) int { return n + 1 }},
		{"group", "one user with a group of %d", wideGroup, func(n int) int { return n + 1 }},
		{"transitions", "a type with %d transitions", longType, func(int) int { return 1 }},
	} {
		t.Run(c.id, func(t *testing.T) {
			quarter := max(n/4, 1)
			small, large := c.shape.cycle(t, quarter, c.instances(quarter), 1), c.shape.cycle(t, n, c.instances(n), 1)
			growth := ratio(large.provider.cpu, small.provider.cpu)
			row(fmt.Sprintf(c.name+", those four commands", n),
				fmt.Sprintf("%s; the provider's CPU time %s, %.1f × that of %d", seconds(large.total()), seconds(large.provider.cpu), growth, quarter), "", "5 ×", growth <= 5)
		})
	}
}

func TestWaiting(t *testing.T) {
	const wait = 3 * time.Second
	w := tftest.New(t, cli())
	w.Configure(`resource "concerto_assembly" "bench" {
	  name      = "bench"
	  types     = { part = { initial = "absent", transitions = { deploy = { from = "absent", to = "up", run = "echo >begun; sleep 5" } } } }
	  instances = { part = { type = "part", host = "local", behaviors = ["deploy"] } }
	}`)
	apply := w.Start("apply", "-auto-approve")
	apply.Until("the action", func() bool { return w.Read("begun") != "" })
	time.Sleep(wait / 6)
	running := providers()
	if len(running) != 1 {
		t.Fatalf("%d providers run", len(running))
	}
	before := cpuTime(running[0])
	time.Sleep(wait)
	spent := cpuTime(running[0]) - before
	if before == 0 || spent < 0 {
		t.Fatal("the provider's CPU time cannot be read")
	}
	apply.Wait().OK()
	row("the provider while an action runs", fmt.Sprintf("%.2f ms of CPU a second", 1000*ratio(spent, wait)), "", "1 ms", spent <= wait/1000)
}
