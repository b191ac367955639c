package assembly

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// instantHost ends each action at once, which leaves the provider's own cost.
type instantHost struct {
	fleet.Machine
	turn chan struct{}
}

func (h instantHost) Run(context.Context, host.Action) (host.Result, error) {
	<-h.turn
	return host.Result{Outcome: host.Succeeded}, nil
}

type instantPool struct {
	fleet.Pool
	turn chan struct{}
}

func (p instantPool) Machine(t host.Target) fleet.Machine {
	return instantHost{p.Pool.Machine(t), p.turn}
}

// oneByOne lets one action end for each journal entry, as when no two end together.
type oneByOne struct {
	runner.Journal
	turn chan struct{}
}

func (j oneByOne) Append(entry journal.Entry) error {
	select {
	case j.turn <- struct{}{}:
	default:
	}
	return j.Journal.Append(entry)
}

func repeated(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

// shapeOf is a configuration with about n scripts, all of which a new version runs again.
func shapeOf(shape string, n int, version string) string {
	typ := func(name, ports, transitions string) string {
		return fmt.Sprintf(`%q: {"initial": "absent", "params": {"version": {"applied_by": ["start"]}}, %s "transitions": {
			"start": {"from": "absent", "to": "p0", "behavior": "deploy", "run": ":"}, %s,
			"stop": {"from": "up", "to": "absent", "run": ":"}}}`, name, ports, transitions)
	}
	instance := func(name, typ, connections string) string {
		return fmt.Sprintf(`%q: {"type": %q, "host": "local", "behaviors": ["deploy"], "params": {"version": %q}, "connections": {%s}}`, name, typ, version, connections)
	}
	many := func(typ, connections string) string {
		return repeated(n, func(i int) string { return instance(fmt.Sprint("part", i), typ, connections) })
	}
	const last = `"ready": {"from": "p%d", "to": "up", "behavior": "deploy"}`
	types := typ("provider", `"provides": {"api": {"during": ["up"]}},`, fmt.Sprintf(last, 0)) + "," + typ("user", `"uses": {"api": {"during": ["up"]}},`, fmt.Sprintf(last, 0))
	instances := instance("hub", "long", "")
	switch shape {
	case "users":
		instances = instance("hub", "provider", "") + "," + many("user", `"api": "hub.api"`)
	case "group":
		members := repeated(n, func(i int) string { return fmt.Sprintf(`"part%d.api"`, i) })
		instances = instance("hub", "user", `"api": [`+members+"]") + "," + many("provider", "")
	case "sequence":
		types = typ("long", "", fmt.Sprintf(last, n)+","+repeated(n, func(i int) string {
			return fmt.Sprintf(`"t%d": {"from": "p%[1]d", "to": "p%d", "behavior": "deploy", "run": ":"}`, i, i+1)
		}))
	case "fork":
		types = typ("long", "", repeated(n, func(i int) string {
			return fmt.Sprintf(`"t%d": {"from": "p0", "to": "up", "behavior": "deploy", "run": ":"}`, i)
		}))
	}
	return fmt.Sprintf(`{"name": "bench", "types": {%s}, "instances": {%s}}`, types, instances)
}

// BenchmarkApply is a create and an update, with journal, record and report.
func BenchmarkApply(b *testing.B) {
	for _, shape := range []string{"users", "group", "sequence", "fork"} {
		for _, n := range []int{250, 1000} {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					createAndUpdate(b, shape, n)
				}
			})
		}
	}
}

func createAndUpdate(b *testing.B, shape string, n int) {
	s, turn, stored := New(Settings{WorkDir: b.TempDir()}), make(chan struct{}, 1), ""
	s.newPool = func(settings host.Settings) fleet.Pool { return instantPool{fleet.SSHPool(settings), turn} }
	s.watchJournal = func(w *journal.Writer) runner.Journal { return oneByOne{w, turn} }
	for _, version := range []string{"1", "2"} {
		state, diagnostics := s.Apply(b.Context(), Change{Record: stored, Target: dryrun.Target(b, shapeOf(shape, n, version))})
		if diagnostics.Failed() || state.LastRun.Actions < n {
			b.Fatal(diagnostics)
		}
		stored = state.Record
	}
}
