package nets

import (
	"fmt"
	"maps"
)

// The synthetic cases have n dependencies dep1 to depn, and perhaps a server
// that uses them all. Every action takes the given number of seconds.

func dependency(seconds float64) Type {
	return Type{
		Initial: "undeployed",
		Transitions: map[string]*Transition{
			"di": {From: "undeployed", To: "installed", Behavior: "install", Estimate: seconds},
			"dr": {From: "installed", To: "running", Behavior: "install", Estimate: seconds},
			"du": {From: "running", To: "installed", Behavior: "update", Estimate: seconds},
		},
		Provides: map[string]Port{"config": {[]string{"installed", "running"}}, "service": {[]string{"running"}}},
	}
}

func server(n int, seconds float64) (Type, Instance) {
	t := Type{
		Initial: "undeployed",
		Transitions: map[string]*Transition{
			"sa": {From: "undeployed", To: "allocated", Behavior: "deploy", Estimate: seconds},
			"sr": {From: "configured", To: "running", Behavior: "deploy", Estimate: seconds},
		},
		Uses:     map[string]Port{},
		Provides: map[string]Port{"service": {[]string{"running"}}},
	}
	in := Instance{Type: "Server", Host: "local", Behaviors: []string{"deploy"}, Connections: map[string]string{}}
	configured := []string{"configured", "running"}
	for i := 1; i <= n; i++ {
		configured = append(configured, fmt.Sprint("s", i))
	}
	for i := 1; i <= n; i++ {
		nth := func(prefix string) string { return fmt.Sprint(prefix, i) }
		t.Transitions[nth("await")] = &Transition{From: "allocated", To: nth("sconf"), Behavior: "deploy"}
		t.Transitions[nth("sc")] = &Transition{From: nth("sconf"), To: "configured", Behavior: "deploy", Estimate: seconds}
		t.Transitions[nth("ss")] = &Transition{From: "running", To: nth("s"), Behavior: "suspend", Estimate: seconds}
		t.Transitions[nth("sp")] = &Transition{From: nth("s"), To: "configured", Behavior: "suspend", Estimate: seconds}
		t.Uses[nth("config")] = Port{append([]string{nth("sconf")}, configured...)}
		t.Uses[nth("service")] = Port{[]string{"running", nth("s")}}
		in.Connections[nth("config")], in.Connections[nth("service")] = nth("dep")+".config", nth("dep")+".service"
	}
	return t, in
}

func dependencies(n int, triggers map[string]string) map[string]Instance {
	instances := map[string]Instance{}
	for i := 1; i <= n; i++ {
		instances[fmt.Sprint("dep", i)] = Instance{Type: "Dependency", Host: "local", Behaviors: []string{"install"}, Triggers: triggers}
	}
	return instances
}

// DeployDeps deploys the dependencies.
func DeployDeps(n int, seconds float64) Case {
	return Case{Types: map[string]Type{"Dependency": dependency(seconds)}, To: dependencies(n, nil)}
}

// UpdateNoServer updates them.
func UpdateNoServer(n int, seconds float64) Case {
	c := DeployDeps(n, seconds)
	c.From, c.To = c.To, dependencies(n, map[string]string{"update": "1"})
	return c
}

// DeployServer adds the server.
func DeployServer(n int, seconds float64) Case {
	c := DeployDeps(n, seconds)
	c.From = maps.Clone(c.To)
	c.Types["Server"], c.To["server"] = server(n, seconds)
	return c
}

// UpdateWithServer updates the dependencies under the running server.
func UpdateWithServer(n int, seconds float64) Case {
	c := UpdateNoServer(n, seconds)
	c.Types["Server"], c.To["server"] = server(n, seconds)
	c.From["server"] = c.To["server"]
	return c
}
