package planner_test

import (
	"fmt"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/nets"
)

func transition(behavior, from, to string) concerto.TransitionDef {
	return concerto.TransitionDef{From: from, To: []string{to}, Behavior: behavior, Run: "true"}
}

// service can be restarted for its parameter, and may have a renewable use port.
func service(appliedBy ...string) concerto.Definition {
	return concerto.Definition{
		Initial: "absent",
		Transitions: map[string]concerto.TransitionDef{
			"install": transition("deploy", "absent", "installed"),
			"start":   transition("deploy", "installed", "running"),
			"stop":    transition("stop", "running", "installed"),
			"remove":  transition("remove", "installed", "absent"),
			"reload":  transition("reload", "running", "running"),
		},
		Params:   map[string]concerto.ParamDef{"v": {AppliedBy: []string{"start"}}},
		Provides: map[string]concerto.ProvideDef{"out": {During: []string{"running"}}},
		Uses: map[string]concerto.UseDef{
			"in": {During: []string{"start", "running", "stop"}, AppliedBy: appliedBy},
		},
	}
}

// large is a type with n transitions in `deploy`, in a row or side by side.
func large(n int, parallel bool) concerto.Definition {
	def := service()
	delete(def.Transitions, "install")
	def.Provides["files"] = concerto.ProvideDef{During: []string{"installed", "running"}}
	def.Params["v"] = concerto.ParamDef{AppliedBy: []string{"t0"}}
	place := func(i int) string {
		switch i {
		case 0:
			return "absent"
		case n:
			return "installed"
		default:
			return fmt.Sprint("p", i)
		}
	}
	use := def.Uses["in"]
	for i := range n {
		name := fmt.Sprint("t", i)
		if use.During = append(use.During, name); parallel {
			def.Transitions[name] = transition("deploy", "absent", "installed")
		} else {
			def.Transitions[name] = transition("deploy", place(i), place(i+1))
		}
	}
	def.Uses["in"] = use
	return def
}

// shape is an assembly of n instances, in which `changed` of them, from the first, have the version.
type shape struct {
	def       concerto.Definition
	n         int
	changed   int
	providers func(i int) []int
}

func (s shape) target(b *testing.B, version string) *concerto.Target {
	b.Helper()
	t, err := concerto.Compile("service", s.def)
	if err != nil {
		b.Fatal(err)
	}
	name := func(i int) string { return fmt.Sprintf("n%05d", i) }
	target := &concerto.Target{Types: map[string]*concerto.Type{"service": t},
		Instances: map[string]concerto.Instance{}}
	for i := range s.n {
		c, v := concerto.Connection{MaxUnavailable: 1}, concerto.Value{}
		for _, j := range s.providers(i) {
			c.Members = append(c.Members, concerto.PortRef{Instance: name(j), Port: "out"})
		}
		if c.Group = len(c.Members) != 1; i < s.changed {
			v.Text = version
		}
		target.Instances[name(i)] = concerto.Instance{
			Type: "service", Host: concerto.Local, Behaviors: []string{"deploy"},
			Params: map[string]concerto.Value{"v": v}, Connections: map[string]concerto.Connection{"in": c},
		}
	}
	return target
}

func under(parent func(i int) int) func(int) []int {
	return func(i int) []int {
		if i == 0 {
			return nil
		}
		return []int{parent(i)}
	}
}

func shapes(n int) map[string]shape {
	chain, star := under(func(i int) int { return i - 1 }), under(func(int) int { return 0 })
	pool := func(i int) (members []int) {
		for j := 0; i == n && j < n; j++ {
			members = append(members, j)
		}
		return members
	}
	// The members of this group all use instance 0, which takes them down together.
	forced := func(i int) (providers []int) {
		if i <= n {
			return star(i)
		}
		for j := 1; j <= n; j++ {
			providers = append(providers, j)
		}
		return providers
	}
	return map[string]shape{
		"chain":        {service(), n, 1, chain},
		"star":         {service(), n, 1, star},
		"tree":         {service(), n, 1, under(func(i int) int { return (i - 1) / 2 })},
		"group":        {service(), n + 1, n, pool},
		"drainedGroup": {service("reload"), n + 1, n, pool},
		"forcedGroup":  {service("reload"), n + 2, 1, forced},
		"longType":     {large(min(n, 4000), false), 2, 2, chain},
		"wideType":     {large(min(n, 4000), true), 2, 2, chain},
	}
}

// BenchmarkMake times the planner alone, with its check of the program. Each edit reaches every instance.
func BenchmarkMake(b *testing.B) {
	names := []string{"chain", "star", "tree", "group", "drainedGroup", "forcedGroup", "longType", "wideType"}
	for _, name := range names {
		for _, n := range []int{1000, 10_000} {
			s := shapes(n)[name]
			for _, change := range []string{"edit", "create", "destroy"} {
				b.Run(fmt.Sprintf("%s/%s/%d", change, name, n), func(b *testing.B) {
					prior, problems := planner.Deployed(s.target(b, "1"))
					if problems != nil {
						b.Fatal(problems)
					}
					if change == "create" {
						prior = record.New()
					}
					measure(b, func() *concerto.Target {
						target := s.target(b, "2")
						if change == "destroy" {
							target.Instances = nil
						}
						return target
					}, func(target *concerto.Target) {
						plan, problems := planner.Make(prior, target, planner.Options{})
						if problems != nil || len(plan.Changes) < s.n-1 {
							b.Fatal("not every instance was reached", problems)
						}
					})
				})
			}
		}
	}
}

// BenchmarkNamedGroup rolls a group one member at a time, with a soak after each, alone and behind a user that drains.
func BenchmarkNamedGroup(b *testing.B) {
	for _, user := range []string{"alone", "drained"} {
		for _, n := range []int{1000, 5000} {
			b.Run(fmt.Sprintf("%s/%d", user, n), func(b *testing.B) {
				s := shapes(n)["drainedGroup"]
				s.def.Checks = map[string]concerto.CheckDef{"running": {Run: "true", Fallback: "installed"}}
				if user == "alone" {
					s.n = n
				}
				pool := func(version string) *concerto.Target {
					target, g := s.target(b, version), concerto.Group{MaxUnavailable: 1, Soak: time.Minute, Reverts: true}
					for i := range n {
						g.Members = append(g.Members, fmt.Sprintf("n%05d", i))
					}
					target.Groups = map[string]concerto.Group{"pool": g}
					return target
				}
				prior, _ := planner.Deployed(pool("1"))
				measure(b, func() *concerto.Target { return pool("2") }, func(target *concerto.Target) {
					plan, problems := planner.Make(prior, target, planner.Options{})
					if problems != nil || len(plan.Program.Checkpoints) < 2*n {
						b.Fatal("the members have no gates and soaks", problems)
					}
				})
			})
		}
	}
}

// BenchmarkReboots patches a fleet in turns. Each host has an os and one member of a group, which its user drains.
func BenchmarkReboots(b *testing.B) {
	patch := transition("patch", "ready", "ready")
	patch.Reboots = true
	def := concerto.Definition{Initial: "absent", Transitions: map[string]concerto.TransitionDef{
		"prepare": transition("deploy", "absent", "ready"), "patch": patch,
	}}
	for _, balancer := range []string{"apart", "among"} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", balancer, n), func(b *testing.B) {
				fleet := func(trigger string) *concerto.Target {
					target := shapes(n)["drainedGroup"].target(b, "1")
					target.Types["os"], _ = concerto.Compile("os", def)
					target.Hosts = map[string]concerto.Host{}
					place := func(i, on int) {
						in := target.Instances[fmt.Sprintf("n%05d", i)]
						in.Host = fmt.Sprintf("h%05d", on)
						target.Instances[fmt.Sprintf("n%05d", i)] = in
					}
					for i := range n {
						host := fmt.Sprintf("h%05d", i)
						place(i, i)
						target.Hosts[host] = concerto.Host{Address: host}
						target.Instances["os"+host] = concerto.Instance{
							Type: "os", Host: host, Behaviors: []string{"deploy"},
							Triggers: map[string]concerto.Value{"patch": {Text: trigger}},
						}
					}
					if balancer == "among" {
						place(n, n/2)
					}
					return target
				}
				prior, _ := planner.Deployed(fleet("1"))
				measure(b, func() *concerto.Target { return fleet("2") }, func(target *concerto.Target) {
					plan, problems := planner.Make(prior, target, planner.Options{})
					if problems != nil || len(plan.Changes) != 2*n+1 || plan.Warnings != nil {
						b.Fatal("the fleet does not take turns", problems)
					}
				})
			})
		}
	}
}

// BenchmarkManyPorts is the thesis's UpdateWithServer, whose server has two ports and four
// transitions for each dependency.
func BenchmarkManyPorts(b *testing.B) {
	for _, n := range []int{100, 300} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			c := nets.UpdateWithServer(n, 1)
			target := func(instances map[string]nets.Instance) *concerto.Target {
				target, err := c.Target(instances)
				if err != nil {
					b.Fatal(err)
				}
				return target
			}
			prior, _ := planner.Deployed(target(c.From))
			measure(b, func() *concerto.Target { return target(c.To) }, func(target *concerto.Target) {
				if _, problems := planner.Make(prior, target, planner.Options{}); problems != nil {
					b.Fatal(problems)
				}
			})
		})
	}
}

// BenchmarkNoWay refuses an edit because the last user of a chain or a star cannot stop.
func BenchmarkNoWay(b *testing.B) {
	for _, name := range []string{"chain", "star"} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				s, stuck := shapes(n)[name], service()
				delete(stuck.Transitions, "stop")
				stuck.Uses["in"] = concerto.UseDef{During: []string{"running"}}
				target := func(version string) *concerto.Target {
					target, last := s.target(b, version), fmt.Sprintf("n%05d", n-1)
					in := target.Instances[last]
					in.Type = "stuck"
					target.Instances[last] = in
					target.Types["stuck"], _ = concerto.Compile("stuck", stuck)
					return target
				}
				prior, _ := planner.Deployed(target("1"))
				measure(b, func() *concerto.Target { return target("2") }, func(target *concerto.Target) {
					_, problems := planner.Make(prior, target, planner.Options{})
					if problems == nil || problems[0].Kind != diag.Impossible {
						b.Fatal(problems)
					}
				})
			})
		}
	}
}

// measure gives each round a target of its own, since types remember their executions.
func measure(b *testing.B, fresh func() *concerto.Target, work func(*concerto.Target)) {
	b.Helper()
	b.ReportAllocs()
	var used float64
	for b.Loop() {
		b.StopTimer()
		target := fresh()
		b.StartTimer()
		used -= concertotest.CPUSeconds()
		work(target)
		used += concertotest.CPUSeconds()
	}
	b.ReportMetric(1000*used/float64(b.N), "cpu-ms/op")
}
