package planner_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

var hostNames = []string{"h1", "h2", "h3"}

// operate puts the editor on hosts, with new types.
func (e *editor) operate(t *testing.T, features concertotest.Features) {
	t.Helper()
	e.hosts = true
	e.drawTypes(t, func() concerto.Definition { return concertotest.RandomType(e.Rand, features) })
}

// service draws a life cycle such as people write. Few edits of these are refused, so histories go deeper.
func (e *editor) service() concerto.Definition {
	def := service()
	set := func(name string, change func(*concerto.TransitionDef)) {
		tr := def.Transitions[name]
		change(&tr)
		def.Transitions[name] = tr
	}
	set("remove", func(tr *concerto.TransitionDef) { tr.Destructive = true })
	check := concerto.CheckDef{Run: "true", Fallback: "installed"}
	if e.IntN(3) > 0 {
		check.Undo = "stop"
		set("start", func(tr *concerto.TransitionDef) { tr.Undo = "stop" })
	}
	def.Checks = map[string]concerto.CheckDef{"running": check}
	def.Transitions["backup"] = transition("backup", "running", "running")
	switch e.IntN(6) {
	case 0:
		def.Claims = map[string][]string{"assembly:role": {"running"}}
	case 1:
		def.Claims = map[string][]string{"slot": {"running"}}
	case 2:
		set("backup", func(tr *concerto.TransitionDef) { tr.Reboots = true })
	}
	switch use := def.Uses["in"]; e.IntN(4) {
	case 0:
		clear(def.Uses)
	case 1, 2:
		use.AppliedBy = []string{"reload"}
		def.Uses["in"] = use
	}
	return def
}

func (e *editor) editHosts(old map[string]concerto.Host) map[string]concerto.Host {
	if !e.hosts {
		return nil
	}
	hosts := map[string]concerto.Host{}
	for _, name := range hostNames {
		host := concerto.Host{Address: name, State: old[name].State}
		switch kind := e.IntN(14); {
		case e.steady:
		case kind == 0:
			host.State = concerto.HostDrained
		case kind == 1:
			host.State = concerto.HostLost
		case kind < 7:
			host.State = concerto.HostUp
		}
		hosts[name] = host
	}
	return hosts
}

// settle does what an apply does after a failure, with further failures, and returns the record that it leaves.
func (e *editor) settle(t *testing.T, s planner.Setback, now *record.Record, held doubts) *record.Record {
	t.Helper()
	s.Silent = map[string]bool{concertotest.Pick(e.Rand, hostNames): e.IntN(4) == 0}
	for _, name := range slices.Sorted(maps.Keys(now.Instances)) {
		in := now.Instances[name]
		if _, failed := in.FailedExit(now.TypeOf(in)); failed && !now.IsLost(in) {
			for _, place := range now.CheckedPlaces(in) {
				in.Observe(now.TypeOf(in), place, e.IntN(2) == 0)
			}
		}
	}
	for round := 0; ; round++ {
		s.Now = now
		plan, problems := planner.Settle(s)
		if problems != nil || round > 2*len(now.Instances) {
			t.Fatalf("round %d of settling: %v\n%s", round, problems, describeCase(now, s.Target))
		}
		if plan == nil {
			break
		}
		r := startSettling(plan, s.Target).remember(held)
		for _, c := range plan.Changes {
			if was := now.Instances[c.Instance]; was.Progress.Has(record.Failed) || s.Silent[was.Host] {
				r.fault("%s has failed or is silent, and is to settle", c.Instance)
			}
		}
		killed := e.play(r, true)
		if r.faults != nil {
			t.Fatalf("in settling: %s\n%s%s%s", strings.Join(r.faults, "\n"), describeCase(now, s.Target),
				describeChanges(plan), plan.Program)
		}
		if now = r.finish(); killed {
			return now
		} else if r.Engine.Finished() {
			break
		}
	}
	for name := range now.Instances {
		if leftDown(s, now, name) {
			t.Fatalf("%s is left down\n%sbefore:\n%s", name, describeCase(now, s.Target),
				describeCase(s.Before, s.Target))
		}
	}
	return now
}

// leftDown reports whether an instance without a change or a fault of its own could simply be deployed, and is not.
func leftDown(s planner.Setback, now *record.Record, name string) bool {
	sound := func(in *record.Instance) bool {
		return in != nil && in.Progress == nil && len(in.Drift)+len(in.Undo) == 0 && !in.Repairing && !in.Returning &&
			!s.Silent[in.Host] && now.Machines[in.Host].State == concerto.HostUp
	}
	was, is, want := s.Before.Instances[name], now.Instances[name], s.Target.Instances[name]
	if !sound(was) || !sound(is) || s.Leaving[name] || was.Born != is.Born || slices.Equal(was.Places, is.Places) {
		return false
	}
	def := now.TypeOf(is).Def
	net, home := concertotest.NewNet(def), concertotest.At(was.Places...)
	end, destructive := walk(net, concertotest.At(is.Places...), "deploy")
	if destructive || !slices.Equal(end, home) || len(def.Claims) > 0 || is.Params["v"].Dirty ||
		!slices.Equal(was.Behaviors, want.Behaviors) || !slices.Equal(home, net.After(concertotest.At(def.Initial),
		want.Behaviors...)) || len(want.Triggers) > 0 && was.Params["v"].Value.Text != want.Params["v"].Text {
		return false
	}
	for _, port := range def.Provides {
		// A user may be in a port that is up only in passing.
		if concertotest.At(is.Places...).Within(def, port.During) && !home.Within(def, port.During) {
			return false
		}
	}
	for _, connection := range want.Connections {
		for _, member := range connection.Members {
			provider := now.Instances[member.Instance]
			if !sound(provider) {
				return false
			}
			def := now.TypeOf(provider).Def
			if !concertotest.At(provider.Places...).Within(def, def.Provides[member.Port].During) {
				return false
			}
		}
	}
	return true
}
