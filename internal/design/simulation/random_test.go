package simulation_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/simulation"
	"terraform-provider-concerto/internal/preview"
)

// dice draws changes. With contention, actions compete for locks and caps.
type dice struct {
	*rand.Rand
	contention bool
	types      map[string]*concerto.Type
	hosts      map[string]concerto.Host
}

var randomNames = []string{"a", "b", "c.1", "d-2", "e"}

func (d dice) duration() time.Duration { return time.Duration(d.IntN(10_000)) * time.Millisecond }

func randomChange(t *testing.T, seed int, contention bool) (dice, config.WhatIf) {
	t.Helper()
	d := dice{rand.New(rand.NewPCG(uint64(seed), 6)), contention, map[string]*concerto.Type{}, map[string]concerto.Host{}}
	for _, name := range []string{"A", "B"} {
		def := concertotest.RandomType(d.Rand, concertotest.Features{Params: true, Renewals: true, Switches: seed%3 == 0})
		for _, name := range slices.Sorted(maps.Keys(def.Transitions)) {
			tr := def.Transitions[name]
			if tr.Estimate = new(d.duration()); contention && d.IntN(4) == 0 {
				tr.Locks = []string{concertotest.Pick(d.Rand, []string{"apt", "assembly:one"})}
			}
			def.Transitions[name] = tr
		}
		if d.IntN(4) == 0 {
			def.Claims = map[string][]string{"tcp:{v}": {"p2"}}
		}
		var err error
		if d.types[name], err = concerto.Compile(name, def); err != nil {
			t.Fatal(err)
		}
	}
	limit := 0
	for _, name := range []string{"x", "y"} {
		if contention {
			limit = d.IntN(4)
		}
		d.hosts[name] = concerto.Host{Address: name + ".example.com", MaxParallel: limit}
	}
	from := d.edit(&concerto.Target{})
	to := d.edit(from)
	if contention && d.IntN(3) == 0 {
		from.MaxParallel, to.MaxParallel = 2, 2
	}
	return d, config.WhatIf{From: from, To: to}
}

func (d dice) edit(old *concerto.Target) *concerto.Target {
	target := &concerto.Target{Name: "random", Types: d.types, Hosts: d.hosts, Instances: map[string]concerto.Instance{}}
	var offered []concerto.PortRef
	for _, name := range randomNames {
		in, exists := old.Instances[name]
		kind := d.IntN(12)
		switch {
		case kind == 0:
			continue
		case !exists || kind == 1:
			in = concerto.Instance{
				Type: concertotest.Pick(d.Rand, []string{"A", "B"}), Host: concertotest.Pick(d.Rand, []string{"x", "y", concerto.Local}),
				Behaviors: []string{"deploy"}, Forget: in.Forget || !exists && d.IntN(10) == 0,
			}
		case kind < 4:
			in.Triggers = map[string]concerto.Value{concertotest.Pick(d.Rand, d.types[in.Type].Behaviors): {Text: "1"}}
		}
		if in.Params == nil || kind > 8 {
			in.Params = map[string]concerto.Value{"v": {Text: fmt.Sprint(d.IntN(4))}}
		}
		def, kept := d.types[in.Type].Def, in.Connections
		if d.IntN(3) == 0 {
			in.Estimates = map[string]time.Duration{concertotest.Pick(d.Rand, slices.Sorted(maps.Keys(def.Transitions))): d.duration()}
		}
		in.Connections = map[string]concerto.Connection{}
		for _, port := range slices.Sorted(maps.Keys(def.Uses)) {
			c, known := kept[port]
			if !known || d.IntN(8) == 0 || slices.ContainsFunc(c.Members, func(m concerto.PortRef) bool { return !slices.Contains(offered, m) }) {
				c = d.connection(offered)
			}
			in.Connections[port] = c
		}
		target.Instances[name], offered = in, append(offered, concerto.PortRef{Instance: name, Port: "out0"})
	}
	return target
}

func (d dice) connection(offered []concerto.PortRef) concerto.Connection {
	if len(offered) > 0 && d.IntN(2) == 0 {
		return concerto.Connection{Members: []concerto.PortRef{concertotest.Pick(d.Rand, offered)}, MaxUnavailable: 1}
	}
	members := slices.DeleteFunc(slices.Clone(offered), func(concerto.PortRef) bool { return d.IntN(4) == 0 })
	return concerto.Connection{Members: members, Group: true, MaxUnavailable: d.IntN(3)}
}

func declared(w config.WhatIf, result *simulation.Result) func(instance, transition string) time.Duration {
	return func(name, transition string) time.Duration {
		instance := concerto.BaseName(name)
		in, kept := w.To.Instances[instance]
		// A plain name is that of a replaced instance if the formula has its successor's too, or only it has the transition.
		if old := w.From.Instances[instance]; !kept || name == instance && strings.Contains(result.Plan.Program, "add("+instance+concerto.Successor) && ranBefore(w, result, instance, transition) {
			in = old
		}
		if d, own := in.Estimates[transition]; own {
			return d
		}
		return *w.To.Types[in.Type].Def.Transitions[transition].Estimate
	}
}

// ranBefore reports whether an instance runs a transition before it is replaced.
func ranBefore(w config.WhatIf, result *simulation.Result, instance, transition string) bool {
	old := w.From.Instances[instance]
	t := w.From.Types[old.Type]
	state := t.Goal(old.Behaviors)
	for _, behavior := range result.Plan.Behaviors[instance][:strings.Count(result.Plan.Program, "pushB("+instance+",")] {
		x := state.Run(behavior)
		if slices.ContainsFunc(x.Fired, func(i int) bool { return t.Transitions[i].Name == transition }) {
			return true
		}
		state = x.To
	}
	return false
}

const randomSeeds = 400

// plans spares a second test the searches that end without a plan, which take most of the time.
var plans = map[int]*simulation.Result{}

func planOf(seed int, w config.WhatIf) *simulation.Result {
	if _, known := plans[seed]; !known {
		plans[seed], _ = simulate(w)
	}
	return plans[seed]
}

func TestAGeneratedProgramFedBackGivesTheSameResult(t *testing.T) {
	seen := map[string]int{}
	for seed := range randomSeeds {
		_, w := randomChange(t, seed, seed%2 == 0)
		planned := planOf(seed, w)
		if planned == nil {
			continue
		}
		fedBack, diagnostics := simulate(config.WhatIf{From: w.From, Program: planned.Plan.Program})
		if !reflect.DeepEqual(fedBack, planned) {
			if t.Errorf("seed %d: %v\nplanned %+v\n%s\n%+v", seed, diagnostics, planned.Plan, planned.Formula, planned.Comparison); fedBack != nil {
				t.Errorf("fed back %+v\n%s\n%+v", fedBack.Plan, fedBack.Formula, fedBack.Comparison)
			}
			return
		}
		if got := evaluate(t, planned.Formula, declared(w, planned)); preview.Seconds(got) != planned.Plan.EstimatedSeconds {
			t.Fatalf("seed %d: %s gives %v, not %v s", seed, planned.Formula, got, planned.Plan.EstimatedSeconds)
		}
		if c := planned.Comparison; c.Aeolus == nil || c.PerComponent == nil || max(*c.Aeolus, *c.PerComponent) > c.Sequential {
			t.Fatalf("seed %d: %+v", seed, c)
		}
		for _, word := range []string{"~new", "estimate(", "acquire(", "leave(", "loose(", "dcon(", ", x)"} {
			seen[word] += min(1, strings.Count(planned.Plan.Program, word))
		}
	}
	for word, count := range seen {
		if t.Log(word, count); count < 3 {
			t.Errorf("only %d programs hold %q", count, word)
		}
	}
}

// races reports whether whichever of two branches comes first can bring a provide port up. That would take a min.
func races(t *concerto.Type) bool {
	for _, port := range t.Def.Provides {
		entries := map[string]string{}
		for _, tr := range t.Transitions {
			if slices.Contains(port.During, tr.From) || !slices.Contains(port.During, tr.To[0]) {
				continue
			}
			if place, entered := entries[tr.Behavior]; entered && place != tr.To[0] {
				return true
			}
			entries[tr.Behavior] = tr.To[0]
		}
	}
	return false
}

// Without contention, one formula must serve for durations that it was not made from.
func TestTheFormulaHoldsForOtherDurations(t *testing.T) {
	tried := 0
	for seed := range randomSeeds {
		d, w := randomChange(t, seed, false)
		planned, _ := simulate(w)
		if planned == nil || strings.Contains(planned.Plan.Program, concerto.Successor) || races(d.types["A"]) || races(d.types["B"]) {
			continue
		}
		tried++
		program, drawn := planned.Plan.Program, map[[2]string]time.Duration{}
		for _, name := range slices.Sorted(maps.Keys(planned.Plan.Behaviors)) {
			in, kept := w.To.Instances[name]
			if !kept {
				in = w.From.Instances[name]
			}
			for _, tr := range d.types[in.Type].Transitions {
				drawn[[2]string{name, tr.Name}] = d.duration()
				program += fmt.Sprintf("estimate(%s, %s, %v)\n", name, tr.Name, drawn[[2]string{name, tr.Name}])
			}
		}
		other, diagnostics := simulate(config.WhatIf{From: w.From, Program: program})
		if other == nil {
			t.Fatalf("seed %d: %v", seed, diagnostics)
		}
		got := evaluate(t, planned.Formula, func(instance, transition string) time.Duration { return drawn[[2]string{instance, transition}] })
		if preview.Seconds(got) != other.Plan.EstimatedSeconds {
			t.Errorf("seed %d: %v, not %v s\n%s\n%s", seed, got, other.Plan.EstimatedSeconds, planned.Formula, other.Formula)
		}
	}
	if t.Log(tried); tried < randomSeeds/10 {
		t.Errorf("only %d changes have a plan", tried)
	}
}

// Shuffling generated programs gives what a fuzzer seldom finds: valid names in a senseless order.
func TestAGarbledProgramGivesAResultOrAnError(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range randomSeeds {
		d, w := randomChange(t, seed, seed%2 == 0)
		planned := planOf(seed, w)
		if planned == nil || planned.Plan.Program == "" {
			continue
		}
		for range 3 {
			lines := strings.Split(planned.Plan.Program, "\n")
			for range 1 + d.IntN(3) {
				i, j := d.IntN(len(lines)), d.IntN(len(lines))
				switch d.IntN(5) {
				case 0:
					lines[i], lines[j] = lines[j], lines[i]
				case 1:
					lines = slices.Insert(lines, i, lines[j])
				case 2:
					lines[i] = concertotest.Pick(d.Rand, []string{"", "waitall", "del(a)", "wait(b)"})
				case 3:
					lines = append(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "tie(") }), "")
				default:
					lines = append(slices.DeleteFunc(lines, func(line string) bool { return line == "thread" }), "")
				}
			}
			result, diagnostics := simulate(config.WhatIf{From: w.From, Program: strings.Join(lines, "\n")})
			if result != nil {
				outcomes["a result"]++
			} else if outcomes[diagnostics[0].Summary]++; !strings.Contains(diagnostics[0].Detail, "line") && !strings.Contains(diagnostics[0].Detail, "waits for") {
				t.Fatalf("seed %d: %v", seed, diagnostics)
			}
		}
	}
	if len(outcomes) != 3 || outcomes["a result"] == 0 || outcomes["The program deadlocks"] == 0 || outcomes["Invalid program"] == 0 {
		t.Error(outcomes)
	}
}
