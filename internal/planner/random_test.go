package planner_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

var (
	seeds      = flag.Int("seeds", 20, "how many random assemblies each property test edits")
	showGaveUp = flag.Bool("gave-up", false, "log the cases without cycles on which the planner gives up")
	firstSeed  = flag.Int("first-seed", 0, "the seed of the first one")
)

// editor makes a random sequence of targets.
type editor struct {
	*rand.Rand
	// rich allows parameters, groups, renewals and changes of type.
	rich, cycles bool
	// lists allows named groups, and lists even without all that.
	lists bool
	// hosts spreads the instances over hosts, and changes the states of those.
	hosts bool
	// steady keeps all hosts up.
	steady bool
	types  map[string]*concerto.Type
	serial int
}

func newEditor(t *testing.T, seed int, rich, cycles bool) *editor {
	t.Helper()
	e := &editor{Rand: rand.New(rand.NewPCG(uint64(seed), 7)), rich: rich, cycles: cycles,
		types: map[string]*concerto.Type{}}
	var features concertotest.Features
	if rich {
		features = concertotest.Features{Params: true, Renewals: true, Switches: seed%4 == 1, Claims: seed%4 == 2,
			Outputs: seed%4 == 3}
	}
	e.drawTypes(t, func() concerto.Definition { return concertotest.RandomType(e.Rand, features) })
	return e
}

func (e *editor) drawTypes(t *testing.T, draw func() concerto.Definition) {
	t.Helper()
	for _, name := range []string{"A", "B", "C"} {
		compiled, err := concerto.Compile(name, draw())
		if err != nil {
			t.Fatal(err)
		}
		e.types[name] = compiled
	}
}

func (e *editor) fresh() concerto.Value {
	e.serial++
	return concerto.Value{Text: fmt.Sprint(e.serial)}
}

func (e *editor) behaviors(t *concerto.Type) []string {
	switch e.IntN(8) {
	case 0:
		return nil
	case 1, 2:
		return []string{"deploy", concertotest.Pick(e.Rand, t.Behaviors)}
	default:
		return []string{"deploy"}
	}
}

func (e *editor) instance() concerto.Instance {
	t := e.types[concertotest.Pick(e.Rand, []string{"A", "B", "C"})]
	in := concerto.Instance{Type: t.Name, Host: concerto.Local, Behaviors: e.behaviors(t)}
	if e.hosts {
		in.Host = concertotest.Pick(e.Rand, hostNames)
	}
	if e.rich {
		in.Params = map[string]concerto.Value{"v": e.fresh()}
	}
	return in
}

// edit returns a target that differs in a few ways, or nil if they do not go together.
func (e *editor) edit(old *concerto.Target) *concerto.Target {
	names := []string{"a", "b", "c", "d"}
	if !e.rich && !e.lists {
		names = names[:3]
	}
	instances := map[string]concerto.Instance{}
	maps.Copy(instances, old.Instances)
	for _, name := range names {
		in, exists := instances[name]
		kind := e.IntN(16)
		switch {
		case !exists && kind < 12, exists && kind == 0 && e.rich:
			in = e.instance()
		case !exists, kind == 1:
			delete(instances, name)
			continue
		case kind == 2:
			in.Behaviors = e.behaviors(e.types[in.Type])
		case kind == 3:
			in.Connections = nil
		case kind < 6, kind < 8 && !e.rich:
			in.Triggers = map[string]concerto.Value{concertotest.Pick(e.Rand, e.types[in.Type].Behaviors): e.fresh()}
		case kind < 10 && e.rich:
			in.Params = map[string]concerto.Value{"v": e.fresh()}
		case kind == 10 && e.rich && e.hosts:
			in.Host = concertotest.Pick(e.Rand, hostNames)
		}
		instances[name] = in
	}
	target := &concerto.Target{Name: "random", Types: e.types, Instances: instances, Hosts: e.editHosts(old.Hosts)}
	for _, name := range names {
		if _, exists := instances[name]; exists && !e.connect(target, name, old.Instances[name]) {
			return nil
		}
	}
	if e.lists && e.IntN(3) == 0 {
		members := slices.DeleteFunc(slices.Sorted(maps.Keys(instances)), func(string) bool { return e.IntN(3) == 0 })
		target.Groups = map[string]concerto.Group{"g": {Members: members, MaxUnavailable: 1 + e.IntN(2)}}
	}
	return target
}

// listType is a random type that may drain, and whose users follow every change.
func (e *editor) listType(claims bool) concerto.Definition {
	def := concertotest.RandomType(e.Rand, concertotest.Features{Renewals: true, Claims: claims})
	for name, use := range def.Uses {
		use.Passive = false
		def.Uses[name] = use
	}
	return def
}

// connect keeps the connections that still hold, and draws the others.
func (e *editor) connect(target *concerto.Target, name string, old concerto.Instance) bool {
	var offered []concerto.PortRef
	for _, other := range slices.Sorted(maps.Keys(target.Instances)) {
		for _, port := range slices.Sorted(maps.Keys(e.types[target.Instances[other].Type].Def.Provides)) {
			if other < name || other > name && e.cycles {
				offered = append(offered, concerto.PortRef{Instance: other, Port: port})
			}
		}
	}
	in := target.Instances[name]
	t, kept := e.types[in.Type], in.Connections
	in.Connections = map[string]concerto.Connection{}
	for _, port := range slices.Sorted(maps.Keys(t.Def.Uses)) {
		c, known := kept[port]
		if !known || slices.ContainsFunc(c.Members, func(m concerto.PortRef) bool {
			return !slices.Contains(offered, m)
		}) {
			c = e.connection(offered)
		}
		in.Connections[port] = c
		// When a stopped user takes up a new provider is a matter of policy, which the brute force does not know.
		index, _ := t.PortIndex(concerto.Use, port)
		rewired := old.Type != "" && !slices.Equal(c.Members, old.Connections[port].Members)
		if !e.rich && rewired && !t.Goal(in.Behaviors).Active[index] {
			return false
		}
	}
	target.Instances[name] = in
	return true
}

func (e *editor) connection(offered []concerto.PortRef) concerto.Connection {
	c := concerto.Connection{MaxUnavailable: 1}
	switch {
	case len(offered) == 0 || e.IntN(10) == 0:
		c.Group = true
	case (e.rich || e.lists) && e.IntN(2) == 0:
		c.Group, c.MaxUnavailable = true, concertotest.Pick(e.Rand, []int{0, 1, 1, 1, 2})
		for _, ref := range offered {
			if e.IntN(3) > 0 && (len(c.Members) == 0 || c.Members[len(c.Members)-1].Instance != ref.Instance) {
				c.Members = append(c.Members, ref)
			}
		}
	default:
		c.Members = []concerto.PortRef{concertotest.Pick(e.Rand, offered)}
	}
	return c
}

func describeCase(prior *record.Record, target *concerto.Target) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(target.Types)) {
		def := target.Types[name].Def
		transitions := slices.Sorted(maps.Keys(def.Transitions))
		for i, transition := range transitions {
			transitions[i] += strings.Join(slices.Concat(def.Transitions[transition].To[1:],
				def.Transitions[transition].Outputs), "")
			if tr := def.Transitions[transition]; tr.Reboots {
				transitions[i] += "(reboots)"
			} else if tr.Undo != "" {
				transitions[i] += "(undo " + tr.Undo + ")"
			}
		}
		fmt.Fprintln(&b, "type", name, transitions, def.Provides, def.Uses, def.Params, def.Claims, def.Checks)
	}
	for name, g := range target.Groups {
		fmt.Fprintln(&b, "group", name, g.Members, g.MaxUnavailable)
	}
	for _, name := range slices.Sorted(maps.Keys(prior.Instances)) {
		in := prior.Instances[name]
		fmt.Fprintln(&b, "was", name, in.Type[:1], in.Places, in.Behaviors, "v:", in.Params["v"].Value.Text,
			"pending:", in.Params["v"].Pending(), in.Progress, in.Drift, "on", in.Host, "undo:", in.Undo,
			"unfreed:", in.Unfreed, "repairing:", in.Repairing, "returning:", in.Returning, "up:", in.StillUp)
		for _, port := range slices.Sorted(maps.Keys(in.Uses)) {
			fmt.Fprintln(&b, "   ", port, in.Uses[port])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(target.Instances)) {
		in := target.Instances[name]
		fmt.Fprintln(&b, "want", name, in.Type, in.Behaviors, "v:", in.Params["v"].Text, in.Connections,
			slices.Collect(maps.Keys(in.Triggers)), "on", in.Host, target.Hosts[in.Host].State)
	}
	return b.String()
}

// history edits an assembly again and again, applying what can be planned, and
// destroys it in the end. judge sees each answer of the planner.
func (e *editor) history(
	t *testing.T, failures bool, judge func(*record.Record, *concerto.Target, *planner.Plan, diag.List),
) (programs int) {
	t.Helper()
	const edits = 10
	prior, applied, held := record.New(), &concerto.Target{Types: e.types}, doubts{}
	for i := 0; i <= edits && !t.Failed(); i++ {
		target := e.edit(applied)
		if i == edits {
			target = &concerto.Target{Name: "random", Types: e.types, Hosts: prior.EmptyTarget().Hosts}
		} else if prior.Open && e.IntN(2) == 0 {
			target = applied
		}
		if target == nil {
			continue
		}
		plan, problems := planner.Make(prior, target, planner.Options{})
		if problems != nil && (len(target.Instances) == 0 || problems.Has(diag.Bug)) {
			t.Fatalf("%v\n%s", problems, describeCase(prior, target))
		}
		if judge(prior, target, plan, problems); problems != nil {
			continue
		}
		programs++
		if faults := everyOrder(plan, target); faults != nil {
			t.Fatalf("%s\n%s%s%s", strings.Join(faults, "\n"), describeCase(prior, target), describeChanges(plan),
				plan.Program)
		}
		r := startRun(plan, target).remember(held)
		killed := e.play(r, failures)
		if r.faults != nil {
			t.Fatalf("with failures: %s\n%s%s%s", strings.Join(r.faults, "\n"), describeCase(prior, target),
				describeChanges(plan), plan.Program)
		}
		setback := newSetback(prior, plan, target)
		if prior, applied = r.finish(), target; e.hosts && prior.Open && !killed && i < edits {
			prior = e.settle(t, setback, prior, held)
		}
		if failures {
			e.drift(prior)
		}
	}
	return programs
}

// play ends the actions of a run in a random order, and reports whether it left some in flight, as Ctrl-C does.
func (e *editor) play(r *run, failures bool) (killed bool) {
	for r.advance(); len(r.running) > 0; r.advance() {
		switch a := concertotest.Pick(e.Rand, r.running); {
		case !failures:
			r.succeed(a, 0, newOutputs(a))
		case e.IntN(12) == 0:
			r.fail(a)
		case e.IntN(40) == 0:
			r.running = nil
			return true
		default:
			r.succeed(a, e.IntN(max(1, len(a.Transition.To))), newOutputs(a))
		}
	}
	return false
}

func (e *editor) drift(r *record.Record) {
	for _, name := range slices.Sorted(maps.Keys(r.Instances)) {
		if in := r.Instances[name]; in.Progress == nil && !r.IsLost(in) && e.IntN(10) == 0 {
			if check, ok := r.TypeOf(in).Def.Checks[in.Places[0]]; ok {
				in.Drift = map[string]string{in.Places[0]: record.CheckDigest(check)}
			}
		}
	}
}

func eachSeed(t *testing.T, test func(t *testing.T, seed int)) {
	t.Helper()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestRandomEditsKeepTheGuardsAndEndAtTheTarget(t *testing.T) {
	for _, name := range []string{"smooth", "failing", "hosts", "services"} {
		t.Run(name, func(t *testing.T) {
			programs, gaveUp, impossible := 0, 0, 0
			cutShort = 0
			eachSeed(t, func(t *testing.T, seed int) {
				e := newEditor(t, seed, true, seed%3 == 0)
				switch name {
				case "hosts":
					e.operate(t, concertotest.Features{Params: true, Renewals: true, Undos: true,
						Claims: seed%4 == 0, Roles: seed%4 == 1, Reboots: seed%4 == 2})
				case "services":
					e.hosts = true
					e.drawTypes(t, e.service)
				}
				e.lists = seed%2 == 1
				programs += e.history(t, name != "smooth",
					func(prior *record.Record, target *concerto.Target, _ *planner.Plan, problems diag.List) {
						if problems != nil && problems[0].Kind == diag.GaveUp {
							if gaveUp++; *showGaveUp && !hasCycle(prior, target) {
								t.Logf("%v\n%s", problems, describeCase(prior, target))
							}
						} else if problems != nil {
							impossible++
						}
					})
			})
			t.Logf("%d programs, %d with too many orders to try all; refused %d edits, gave up on %d", programs,
				cutShort, impossible, gaveUp)
			if programs < 2**seeds {
				t.Errorf("only %d programs were tried", programs)
			}
		})
	}
}

func TestThePlannerSolvesWhatBruteForceSolves(t *testing.T) {
	for _, name := range []string{"acyclic", "cyclic", "claims", "hosts", "groups", "groups and claims", "cyclic groups"} {
		t.Run(name, func(t *testing.T) {
			cycles := strings.HasPrefix(name, "cyclic")
			var solvable, solved, warned, refused, proved int
			eachSeed(t, func(t *testing.T, seed int) {
				e := newEditor(t, seed, false, cycles)
				if name == "claims" || name == "hosts" {
					e.operate(t, concertotest.Features{Claims: seed%2 == 0, Roles: seed%3 > 0})
					e.steady = name == "claims"
				}
				if e.lists = strings.Contains(name, "groups"); e.lists {
					e.drawTypes(t, func() concerto.Definition { return e.listType(strings.Contains(name, "claims")) })
				}
				e.history(t, false,
					func(prior *record.Record, target *concerto.Target, plan *planner.Plan, problems diag.List) {
						if cycles && !hasCycle(prior, target) || !bruteForceKnows(prior, target) {
							return
						}
						possible, sure := bruteForce(prior, target)
						if !sure || problems != nil && problems[0].Summary == "A group has no member to spare" {
							return
						}
						if !possible {
							if problems != nil {
								if refused++; problems[0].Kind == diag.Impossible {
									proved++
								}
							} else if !cutsCorners(plan) {
								t.Errorf("planned what has no solution\n%s%s", describeCase(prior, target),
									describeChanges(plan))
							}
							return
						}
						solvable++
						switch {
						case problems == nil && !cutsCorners(plan):
							solved++
						case problems == nil:
							warned++
							t.Logf("solvable in full, but\n%s%s", describeChanges(plan), describeCase(prior, target))
						default:
							t.Errorf("solvable, but %v\n%s", problems, describeCase(prior, target))
						}
					})
			})
			t.Logf("of %d solvable cases, solved %d, and %d with a warning; proved %d of %d refused ones impossible", solvable,
				solved, warned, proved, refused)
			if solvable == 0 || 100*solved < 90*solvable {
				t.Error("too few were solved")
			}
		})
	}
}

// cutsCorners reports whether a plan uses the allowances for removal, which the brute force does not have.
func cutsCorners(plan *planner.Plan) bool {
	return slices.ContainsFunc(plan.Warnings, func(w diag.Diagnostic) bool {
		return strings.Contains(w.Summary, "without a full teardown") || strings.Contains(w.Summary, "need each other") ||
			strings.Contains(w.Summary, "beyond its cap")
	})
}

func hasCycle(prior *record.Record, target *concerto.Target) bool {
	needs := map[string][]concerto.PortRef{}
	for name, in := range prior.Instances {
		for _, use := range in.Uses {
			needs[name] = append(needs[name], use.Members...)
		}
	}
	for name, in := range target.Instances {
		for _, c := range in.Connections {
			needs[name] = append(needs[name], c.Members...)
		}
	}
	var goesOn func(name string, steps int) bool
	goesOn = func(name string, steps int) bool {
		return steps == 0 || slices.ContainsFunc(needs[name], func(m concerto.PortRef) bool {
			return goesOn(m.Instance, steps-1)
		})
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(needs)), func(name string) bool {
		return goesOn(name, len(needs)+1)
	})
}
