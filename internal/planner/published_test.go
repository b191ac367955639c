package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/testkit/nets"
)

func planCase(t *testing.T, c nets.Case) (behaviors map[string][]string, seconds float64) {
	t.Helper()
	from, err := c.Target(c.From)
	if err != nil {
		t.Fatal(err)
	}
	to, err := c.Target(c.To)
	if err != nil {
		t.Fatal(err)
	}
	prior, problems := planner.Deployed(from)
	if problems != nil {
		t.Fatal(problems)
	}
	plan, problems := planner.Make(prior, to, planner.Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	history := prior.History()
	schedule, err := perf.Simulate(plan.World, plan.Program,
		func(name string, typ *concerto.Type, tr *concerto.Transition) time.Duration {
			at := slices.IndexFunc(plan.Changes, func(c *planner.Change) bool { return c.Name == name })
			return history.Guess(plan.Changes[at].Entry, plan.Changes[at].Occasion, typ, tr).Likely
		})
	if err != nil || !schedule.Engine.Finished() {
		t.Fatalf("the program does not finish: %v\n%s", err, plan.Program)
	}
	return plan.Behaviors(), schedule.Total.Seconds()
}

func TestPublishedCases(t *testing.T) {
	install, update := []string{"install"}, []string{"update", "install"}
	for name, c := range map[string]struct {
		nets.Case
		seconds float64
		touched int
		want    map[string][]string
	}{
		"OpenStack": {nets.OpenStack(), nets.OpenStackSeconds, 11, map[string][]string{"nova": {"deploy"}}},
		"DeployDeps": {nets.DeployDeps(10, 5), 10, 10,
			map[string][]string{"dep1": install, "dep10": install}},
		"UpdateNoServer": {nets.UpdateNoServer(10, 5), 10, 10,
			map[string][]string{"dep1": update, "dep10": update}},
		"DeployServer": {nets.DeployServer(10, 5), 15, 1, map[string][]string{"server": {"deploy"}}},
		"UpdateWithServer": {nets.UpdateWithServer(10, 5), 15, 11,
			map[string][]string{"dep1": update, "server": {"suspend", "deploy"}}},
		"UpdateWithServer 100": {nets.UpdateWithServer(100, 5), 15, 101,
			map[string][]string{"dep100": update, "server": {"suspend", "deploy"}}},
		"Galera": {nets.Galera(), nets.GaleraSeconds, 5, map[string][]string{
			"m_mariadb": {"backup", "uninstall", "install", "restore_run"}, "m_sysbench": {"suspend", "install"},
			"w1_mariadb": install, "w2_mariadb": install, "w3_mariadb": install,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			behaviors, seconds := planCase(t, c.Case)
			if math.Abs(seconds-c.seconds) > 1e-6 || len(behaviors) != c.touched {
				t.Errorf("got %v s for %d instances, want %v s for %d", seconds, len(behaviors), c.seconds, c.touched)
			}
			for instance, want := range c.want {
				if !slices.Equal(behaviors[instance], want) {
					t.Errorf("%s runs %v, want %v", instance, behaviors[instance], want)
				}
			}
		})
	}
}

// The formulas are the Concerto rows of Table 6.2 in the thesis.
func TestSyntheticCasesMatchTheThesisFormulas(t *testing.T) {
	type lookup func(instance, transition string, i int) float64
	over := func(n int, f func(i int) float64) float64 {
		longest := 0.0
		for i := 1; i <= n; i++ {
			longest = max(longest, f(i))
		}
		return longest
	}
	for name, c := range map[string]struct {
		build   func(int, float64) nets.Case
		formula func(n int, d lookup) float64
	}{
		"DeployDeps": {nets.DeployDeps, func(n int, d lookup) float64 {
			return over(n, func(i int) float64 { return d("dep", "di", i) + d("dep", "dr", i) })
		}},
		"UpdateNoServer": {nets.UpdateNoServer, func(n int, d lookup) float64 {
			return over(n, func(i int) float64 { return d("dep", "du", i) + d("dep", "dr", i) })
		}},
		"DeployServer": {nets.DeployServer, func(n int, d lookup) float64 {
			return d("server", "sa", 0) +
				over(n, func(i int) float64 { return d("server", "sc", i) }) + d("server", "sr", 0)
		}},
		"UpdateWithServer": {nets.UpdateWithServer, func(n int, d lookup) float64 {
			dep := func(i int) float64 { return d("dep", "du", i) + d("server", "ss", i) + d("dep", "dr", i) }
			server := func(i int) float64 { return d("server", "ss", i) + d("server", "sp", i) }
			return max(over(n, dep), d("server", "sr", 0)+over(n, server))
		}},
	} {
		for _, n := range []int{1, 10, 100} {
			for seed := range uint64(3) {
				built, random := c.build(n, 1), rand.New(rand.NewPCG(seed, 1))
				drawn := map[string]float64{}
				d := func(instance, transition string, i int) float64 {
					if instance == "dep" {
						instance = fmt.Sprint(instance, i)
					} else if i > 0 {
						transition = fmt.Sprint(transition, i)
					}
					in := built.To[instance]
					if in.Estimates == nil {
						in.Estimates = map[string]float64{}
					}
					if _, known := drawn[instance+"."+transition]; !known {
						drawn[instance+"."+transition] = float64(random.IntN(10_000)) / 1000
					}
					in.Estimates[transition] = drawn[instance+"."+transition]
					built.To[instance] = in
					return in.Estimates[transition]
				}
				want := c.formula(n, d)
				if _, got := planCase(t, built); math.Abs(got-want) > 1e-6 {
					t.Errorf("%s, n = %d, seed %d: %v s, the formula gives %v s", name, n, seed, got, want)
				}
			}
		}
	}
}
