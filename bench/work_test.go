//go:build bench && linux

package bench

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/nets"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// step is one action, named "instance.transition".
type step struct {
	instance, transition string
	seconds              float64
	// after names the steps that must have ended before it begins.
	after []string
}

func (s step) name() string { return s.instance + "." + s.transition }

// work is what every contender has to do. Its steps are in an order in which they could run one by one.
type work struct {
	steps []step
	// hostOf numbers each instance's host from 0.
	hostOf map[string]int
	// roundTrip delays the link to every host, for every contender.
	roundTrip time.Duration
}

// site is the hosts of one run, and the file in which its steps leave their trace.
type site struct {
	work
	servers []*sshtest.Server
	// relays has one for each server, if the links are delayed.
	relays []*sshtest.Proxy
	trace  string
}

func (w work) start(t *testing.T) site {
	hosts := slices.Max(slices.Collect(maps.Values(w.hostOf))) + 1
	s := site{work: w, servers: sshtest.StartMany(t, hosts), trace: filepath.Join(t.TempDir(), "trace")}
	if w.roundTrip > 0 {
		for _, server := range s.servers {
			s.relays = append(s.relays, sshtest.StartDelayingProxy(t, server, w.roundTrip))
		}
	}
	return s
}

// port is where a contender reaches a host.
func (s site) port(host int) int {
	if s.relays == nil {
		return s.servers[host].Port
	}
	return s.relays[host].Port
}

// script is the same for every contender, but for how it learns the step's name.
func (s site) script(name string, seconds float64) string {
	sleep := ""
	if seconds > 0 {
		sleep = fmt.Sprintf("sleep %.4f; ", seconds)
	}
	return fmt.Sprintf("echo begin %s >>%s; %secho end %[1]s >>%[2]s", name, s.trace, sleep)
}

// verify expects each step to have run once and in order.
func (s site) verify(t *testing.T) {
	t.Helper()
	text, err := os.ReadFile(s.trace)
	must(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if len(lines) != 2*len(s.steps) {
		t.Fatalf("%d steps left %d lines:\n%s", len(s.steps), len(lines), text)
	}
	at := map[string]int{}
	for i, line := range lines {
		at[line] = i + 1
	}
	for _, step := range s.steps {
		begin := at["begin "+step.name()]
		if begin == 0 || at["end "+step.name()] < begin {
			t.Fatalf("%s did not run", step.name())
		}
		for _, earlier := range step.after {
			if at["end "+earlier] > begin {
				t.Fatalf("%s began before %s had ended", step.name(), earlier)
			}
		}
	}
}

// deployment wires a first deployment action by action, as one would by hand.
// It suits nets whose use ports list transitions, as Madeus's do.
func deployment(c nets.Case) []step {
	into := func(instance, place string) (names []string) {
		for name, transition := range c.Types[c.To[instance].Type].Transitions {
			if transition.To == place {
				names = append(names, instance+"."+name)
			}
		}
		return names
	}
	steps := map[string]step{}
	for name, instance := range c.To {
		typ := c.Types[instance.Type]
		for label, transition := range typ.Transitions {
			s := step{name, label, transition.Estimate, into(name, transition.From)}
			for port, connection := range instance.Connections {
				if slices.Contains(typ.Uses[port].During, label) {
					provider, provided, _ := strings.Cut(connection, ".")
					s.after = append(s.after, into(provider, c.Types[c.To[provider].Type].Provides[provided].During[0])...)
				}
			}
			steps[s.name()] = s
		}
	}
	depth := depths(slices.Collect(maps.Keys(steps)), func(name string) []string { return steps[name].after })
	return slices.SortedFunc(maps.Values(steps), func(a, b step) int {
		return cmp.Or(depth[a.name()]-depth[b.name()], cmp.Compare(a.name(), b.name()))
	})
}

// depths gives each node the length of the longest chain before it.
func depths(nodes []string, before func(string) []string) map[string]int {
	depth := map[string]int{}
	var visit func(string) int
	visit = func(node string) int {
		if _, known := depth[node]; !known {
			depth[node] = 0
			for _, earlier := range before(node) {
				depth[node] = max(depth[node], visit(earlier)+1)
			}
		}
		return depth[node]
	}
	for _, node := range nodes {
		visit(node)
	}
	return depth
}

// limit is the longest path through the steps, in seconds.
func (w work) limit() float64 {
	ends, longest := map[string]float64{}, 0.0
	for _, s := range w.steps {
		begin := 0.0
		for _, earlier := range s.after {
			begin = max(begin, ends[earlier])
		}
		ends[s.name()] = begin + s.seconds
		longest = max(longest, begin+s.seconds)
	}
	return longest
}

// needs lists the other instances that an instance waits for.
func (w work) needs(instance string) []string {
	var names []string
	for _, s := range w.steps {
		for _, earlier := range s.after {
			if other, _, _ := strings.Cut(earlier, "."); s.instance == instance && other != instance && !slices.Contains(names, other) {
				names = append(names, other)
			}
		}
	}
	return names
}

// layers groups the steps by how deep their instance lies among the others.
func (w work) layers() [][]step {
	depth := depths(slices.Collect(maps.Keys(w.hostOf)), w.needs)
	layers := make([][]step, slices.Max(slices.Collect(maps.Values(depth)))+1)
	for _, s := range w.steps {
		layers[depth[s.instance]] = append(layers[depth[s.instance]], s)
	}
	return layers
}

// spread puts the instances on some hosts in turn.
func spread(instances map[string]nets.Instance, hosts int) map[string]int {
	hostOf := map[string]int{}
	for i, name := range slices.Sorted(maps.Keys(instances)) {
		hostOf[name] = i % hosts
	}
	return hostOf
}

func hostName(index int) string { return fmt.Sprint("h", index) }
