package placement

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// rentedOut turns machines into plain hosts, so that judge and bruteForce need know nothing of types.
func rentedOut(p Problem, machines map[string]string) Problem {
	p.Hosts = slices.Clone(p.Hosts)
	for _, t := range p.MachineTypes {
		for name, typeName := range machines {
			if typeName == t.Name {
				p.Hosts = append(p.Hosts, Host{name, t.Capacity, t.Cost, t.Labels})
			}
		}
	}
	return p
}

// allMachines has as many machines of each type as could ever be used.
func allMachines(p Problem) map[string]string {
	machines := map[string]string{}
	for _, t := range p.MachineTypes {
		for n := range min(t.Max, len(p.Instances)) {
			machines[machineName(t.Name, n+1)] = t.Name
		}
	}
	return machines
}

func TestRentingAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		p := smallProblem(r)
		p.Hosts, p.Instances = p.Hosts[:r.IntN(2)], p.Instances[:min(len(p.Instances), 5)]
		for k, most := range []int{Unlimited, r.IntN(3)} {
			host := Host{fmt.Sprint("t", k), amounts(4+r.Int64N(8), 4+r.Int64N(8)), 1 + r.Int64N(6), zone(r.IntN(2))}
			p.MachineTypes = append(p.MachineTypes, MachineType{host, most})
		}
		for k := range p.Instances {
			if i := &p.Instances[k]; i.CurrentHost != "" && (i.CurrentHost != "h0" || len(p.Hosts) == 0) {
				i.CurrentHost = "t0-1"
			}
		}
		whole := rentedOut(p, allMachines(p))
		want := bruteForce(whole)
		s, err := Solve(p)
		if want == nil {
			if !errors.Is(err, ErrInfeasible) {
				t.Fatalf("seed %d: got %v, want infeasible", seed, err)
			}
			continue
		}
		unwanted, cost, ok := judge(whole, s.Assignment)
		if err != nil || !ok || !slices.Equal([]int64{int64(unwanted), cost}, want) || s.Cost != cost {
			t.Fatalf("seed %d: got %+v, %v; want %v", seed, s, err, want)
		}
		if rented := slices.DeleteFunc(s.UsedHosts, func(h string) bool { return h == "h0" }); !slices.Equal(rented, slices.Sorted(maps.Keys(s.Machines))) {
			t.Fatalf("seed %d: it uses %v, and rents %v", seed, rented, s.Machines)
		}
	}
}

func renting(most int, sizes ...int64) Problem {
	p := packing(0, 0, 1, sizes...)
	p.MachineTypes = []MachineType{
		{Host{Name: "small", Capacity: amounts(4, 0), Cost: 3 * CostScale}, most},
		{Host{Name: "large", Capacity: amounts(8, 0), Cost: 5 * CostScale}, most},
	}
	return p
}

func TestRefusalsGiveTheNearestValue(t *testing.T) {
	poor := renting(Unlimited, 8, 4)
	poor.Budget = new(int64(7.5 * CostScale))
	for says, p := range map[string]Problem{
		"The nearest is the machine type large, with cpu = 8 of the 9 that it needs": renting(Unlimited, 9),
		"16 more is needed. It fits with max = 3 for the machine type large":         renting(1, 8, 8, 8, 4),
		"it is 7.5, and the cheapest placement found costs 8":                        poor,
	} {
		if _, err := Solve(p); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// catalogue makes a market and a demand from a seed alone: the number, shapes and prices of the types all vary.
func catalogue(seed uint64, instances int) (p Problem) {
	r := rand.New(rand.NewPCG(seed, 2))
	perCPU, perMemory := 20+r.Int64N(20), 2+r.Int64N(5)
	for k := range 3 + r.IntN(8) {
		cpu := int64(4) << r.IntN(4)
		mem := cpu * (2 << r.IntN(3))
		if k == 0 {
			cpu, mem = 16, 64
		}
		host := Host{Name: fmt.Sprint("t", k), Capacity: amounts(4*cpu, 4*mem), Cost: (cpu*perCPU + mem*perMemory) * (90 + r.Int64N(21))}
		p.MachineTypes = append(p.MachineTypes, MachineType{host, Unlimited})
	}
	mostCPU, mostMemory, replicas := int64(8)<<r.IntN(3), int64(16)<<r.IntN(4), r.IntN(2) == 0
	for n := range instances {
		i := Instance{Name: fmt.Sprintf("i%04d", n), Demand: amounts(1+r.Int64N(mostCPU), 1+r.Int64N(mostMemory))}
		if replicas && n%10 < 3 {
			i.Apart = []string{fmt.Sprint(n / 10)}
		}
		p.Instances = append(p.Instances, i)
	}
	return p
}

func overBound(t testing.TB, p Problem) float64 {
	t.Helper()
	s, err := Solve(p)
	if _, cost, ok := judge(rentedOut(p, s.Machines), s.Assignment); err != nil || !ok || cost != s.Cost || s.LowerBound > cost {
		t.Fatalf("%v: valid %v, cost %d, reported %d, bound %d", err, ok, cost, s.Cost, s.LowerBound)
	}
	return 100 * float64(s.Cost-s.LowerBound) / float64(s.LowerBound)
}

func TestRentingManyMachinesComesNearTheBound(t *testing.T) {
	if over := overBound(t, catalogue(1, 300)); over > 5 {
		t.Errorf("%.1f%% over the bound", over)
	}
}

// The solver was tuned on the seeds below 1,000.
func BenchmarkThousandInstancesOnMachineTypes(b *testing.B) {
	const first, seeds = 1000, 100
	var overs []float64
	for b.Loop() {
		for seed := range uint64(seeds) {
			overs = append(overs, overBound(b, catalogue(first+seed, 1000)))
		}
	}
	slices.Sort(overs)
	b.ReportMetric(overs[len(overs)/2], "%over-bound-median")
	b.ReportMetric(overs[len(overs)-1], "%over-bound-worst")
	within, _ := slices.BinarySearch(overs, 5)
	b.ReportMetric(float64(len(overs)-within), "seeds-over-5%")
	b.ReportMetric(b.Elapsed().Seconds()/float64(len(overs)), "s/placement")
}
