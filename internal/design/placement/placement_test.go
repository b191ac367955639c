package placement

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// judge checks an assignment against the documented rules, without the solver's model.
// It takes spread groups whose members have no Together group.
func judge(p Problem, at map[string]string) (unwanted int, cost int64, ok bool) {
	sets := map[string][]Instance{}
	for _, i := range p.Instances {
		if i.SpreadBy != "" {
			sets[strings.Join(i.Apart, "")] = append(sets[strings.Join(i.Apart, "")], i)
		}
		if i.CurrentHost != "" && i.CurrentHost != at[i.Name] {
			if i.MoveCost != nil {
				cost += *i.MoveCost
			} else {
				unwanted++
			}
		}
	}
	suits := func(i Instance, h Host) bool {
		return (i.Labels == nil || i.Labels["zone"] == h.Labels["zone"]) && i.Demand["cpu"] <= h.Capacity["cpu"] && i.Demand["mem"] <= h.Capacity["mem"]
	}
	together, placed := map[string]string{}, 0
	for _, h := range p.Hosts {
		var cpu, mem, n int64
		var apart []string
		for _, i := range p.Instances {
			if at[i.Name] != h.Name {
				continue
			}
			cpu, mem, n, placed = cpu+i.Demand["cpu"], mem+i.Demand["mem"], 1, placed+1
			for _, g := range i.Together {
				if other, seen := together[g]; seen && other != h.Name {
					return 0, 0, false
				}
				together[g] = h.Name
			}
			if !suits(i, h) || len(i.Apart) > 0 && slices.Contains(apart, i.Apart[0]) {
				return 0, 0, false
			}
			apart = append(apart, i.Apart...)
		}
		if cost += n * h.Cost; cpu > h.Capacity["cpu"] || mem > h.Capacity["mem"] {
			return 0, 0, false
		}
	}
	for _, set := range sets {
		zones := map[string]int{}
		for _, h := range p.Hosts {
			for _, i := range set {
				if at[i.Name] == h.Name {
					zones[h.Labels["zone"]]++
				} else if suits(i, h) {
					zones[h.Labels["zone"]] += 0
				}
			}
		}
		for _, n := range zones {
			if (n-1)*len(zones) >= len(set) {
				return 0, 0, false
			}
		}
	}
	return unwanted, cost, placed == len(p.Instances)
}

func amounts(cpu, mem int64) map[string]int64 { return map[string]int64{"cpu": cpu, "mem": mem} }

func zone(n int) map[string]string { return map[string]string{"zone": fmt.Sprint(n)} }

func smallProblem(r *rand.Rand) (p Problem) {
	for h := range 1 + r.IntN(4) {
		p.Hosts = append(p.Hosts, Host{fmt.Sprint("h", h), amounts(6+3*r.Int64N(2), 9), 2 * r.Int64N(4), zone(r.IntN(2))})
	}
	for n := range r.IntN(7) {
		i := Instance{Name: fmt.Sprint("i", n), Demand: amounts(r.Int64N(6), r.Int64N(6))}
		if r.IntN(3) == 0 {
			i.Apart = []string{fmt.Sprint(r.IntN(2))}
		}
		switch r.IntN(8) {
		case 0:
			i.Labels = zone(r.IntN(2))
		case 1, 2:
			i.Together = []string{fmt.Sprint(r.IntN(2))}
		case 3, 4:
			i.SpreadBy = "zone"
		}
		if r.IntN(2) == 0 {
			if i.CurrentHost = fmt.Sprint("h", r.IntN(4)); r.IntN(3) > 0 {
				i.MoveCost = new(r.Int64N(5))
			}
		}
		p.Instances = append(p.Instances, i)
	}
	return p
}

func bruteForce(p Problem) (best []int64) {
	at := map[string]string{}
	var try func(int)
	try = func(k int) {
		if k < len(p.Instances) {
			for _, h := range p.Hosts {
				at[p.Instances[k].Name] = h.Name
				try(k + 1)
			}
		} else if unwanted, cost, ok := judge(p, at); ok && (best == nil || slices.Compare([]int64{int64(unwanted), cost}, best) < 0) {
			best = []int64{int64(unwanted), cost}
		}
	}
	try(0)
	return best
}

func solve(t testing.TB, p Problem) Solution {
	t.Helper()
	s, err := Solve(p)
	if err != nil {
		t.Fatal(err)
	}
	if _, cost, ok := judge(p, s.Assignment); !ok || cost != s.Cost || s.LowerBound > cost {
		t.Fatalf("valid %v, cost %d, reported %d, bound %d", ok, cost, s.Cost, s.LowerBound)
	}
	return s
}

func TestAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(1500) {
		p := smallProblem(rand.New(rand.NewPCG(seed, 0)))
		want := bruteForce(p)
		if want == nil {
			if _, err := Solve(p); !errors.Is(err, ErrInfeasible) {
				t.Fatalf("seed %d: got %v, want infeasible", seed, err)
			}
			continue
		}
		s := solve(t, p)
		if unwanted, cost, _ := judge(p, s.Assignment); !slices.Equal([]int64{int64(unwanted), cost}, want) || s.LowerBound != cost {
			t.Fatalf("seed %d: got %+v, want %v", seed, s, want)
		}
		// The local search alone must keep the rules too.
		m, _ := newModel(p)
		l := m.construct()
		if seed%10 == 0 && len(m.items) > 0 {
			m.improve(&l, m.lowerBound(true))
		}
		if l.missing == 0 {
			if _, _, ok := judge(p, m.solution(l, 0).Assignment); !ok {
				t.Fatalf("seed %d: the local search broke a rule", seed)
			}
		}
	}
}

func packing(hosts int, capacity int64, times int, sizes ...int64) (p Problem) {
	for h := range hosts {
		p.Hosts = append(p.Hosts, Host{Name: fmt.Sprint("h", h), Capacity: amounts(capacity, 0), Cost: 1})
	}
	for n, size := range slices.Repeat(sizes, times) {
		p.Instances = append(p.Instances, Instance{Name: fmt.Sprint("i", n), Demand: amounts(size, 0)})
	}
	return p
}

func TestPackingsThatDefeatFirstFitDecreasing(t *testing.T) {
	for _, c := range []struct {
		p    Problem
		want int64
	}{
		{packing(3, 10, 1, 4, 4, 3, 3, 3, 3), 2},
		{packing(2, 10, 1, 4, 4, 3, 3, 3, 3), 2},
		{packing(8, 100, 2, 51, 51, 27, 27, 26, 26, 23, 23, 23, 23), 6},
		{packing(11, 100, 3, 51, 51, 27, 27, 26, 26, 23, 23, 23, 23), 9},
		{packing(44, 100, 12, 51, 51, 27, 27, 26, 26, 23, 23, 23, 23), 36},
		{packing(4, 61, 1, 44, 24, 24, 22, 21, 17, 8, 8, 6, 6), 3},
		{packing(4, 60, 1, 44, 24, 24, 22, 21, 17, 8, 8, 6, 6), 3},
	} {
		if s := solve(t, c.p); s.Cost != c.want {
			t.Errorf("%d instances: %d hosts, want %d", len(c.p.Instances), s.Cost, c.want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	apart := packing(1, 9, 2, 1)
	apart.Instances[0].Apart, apart.Instances[1].Apart = []string{"db"}, []string{"db"}
	// Even sizes cannot fill odd hosts, which neither the bounds nor the search can see.
	parity := packing(10, 101, 1, slices.Concat(slices.Repeat([]int64{2, 4, 6, 8, 10, 12, 14, 16, 28}, 10), []int64{2})...)
	for _, c := range []struct {
		p    Problem
		kind error
		says string
	}{
		{packing(2, 5, 1, 1, 6), ErrInfeasible, "no host can take i1: each host with the right labels has too little cpu"},
		{packing(2, 5, 3, 4), ErrInfeasible, "i0, i1, i2 have too little cpu"},
		{apart, ErrInfeasible, `apart = "db" needs 2 hosts for i0, i1`},
		{parity, ErrGaveUp, "no room for i"},
	} {
		if _, err := Solve(c.p); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func fleet(shape string, hosts int) (p Problem) {
	r := rand.New(rand.NewPCG(7, 0))
	for h := range hosts {
		host := Host{fmt.Sprintf("h%03d", h), amounts(100, 100), 10, zone(h % 3)}
		if shape == "mixed" || shape == "rules" {
			cpu, mem := 64+32*r.Int64N(4), 64+32*r.Int64N(4)
			host.Capacity, host.Cost = amounts(cpu, mem), cpu+mem/2+r.Int64N(40)
		}
		p.Hosts = append(p.Hosts, host)
	}
	for n := range 5 * hosts {
		i := Instance{Name: fmt.Sprintf("i%04d", n), Demand: amounts(1+r.Int64N(30), 1+r.Int64N(30))}
		switch {
		case shape == "one-dimension":
			i.Demand = amounts(10+r.Int64N(16), 0)
		case shape == "tight":
			i.Demand = amounts(1+r.Int64N(37), 1+r.Int64N(37))
		case shape == "rules" && n%10 < 3:
			i.Apart, i.SpreadBy = []string{fmt.Sprint(n / 10)}, "zone"
		case shape == "rules" && n%10 < 5:
			i.Together = []string{fmt.Sprint(n / 10)}
		case shape == "rules" && n%10 < 6:
			i.Labels = zone(r.IntN(3))
		case shape == "moves":
			i.CurrentHost, i.MoveCost = p.Hosts[n%hosts].Name, new(int64(1))
		}
		p.Instances = append(p.Instances, i)
	}
	return p
}

func TestLostHostMovesOnlyItsInstances(t *testing.T) {
	p := fleet("rules", 20)
	before := solve(t, p)
	slices.Reverse(p.Hosts)
	slices.Reverse(p.Instances)
	if !reflect.DeepEqual(before, solve(t, p)) {
		t.Error("the answer depends on the order of the input")
	}
	lost := before.UsedHosts[0]
	p.Hosts = slices.DeleteFunc(p.Hosts, func(h Host) bool { return h.Name == lost })
	for i := range p.Instances {
		p.Instances[i].CurrentHost = before.Assignment[p.Instances[i].Name]
	}
	maps.DeleteFunc(before.Assignment, func(_, host string) bool { return host != lost })
	if got, want := solve(t, p).Moves, slices.Sorted(maps.Keys(before.Assignment)); !slices.Equal(got, want) {
		t.Errorf("moved %v, want %v", got, want)
	}
}

func BenchmarkThousandInstances(b *testing.B) {
	for _, shape := range []string{"one-dimension", "uniform", "tight", "mixed", "rules", "moves"} {
		b.Run(shape, func(b *testing.B) {
			p := fleet(shape, 200)
			var s Solution
			for b.Loop() {
				s = solve(b, p)
			}
			b.ReportMetric(100*float64(s.Cost-s.LowerBound)/float64(s.LowerBound), "%over-bound")
			m, _ := newModel(p)
			if greedy := m.construct(); greedy.missing == 0 {
				b.ReportMetric(100*float64(greedy.cost*m.unit-s.LowerBound)/float64(s.LowerBound), "%greedy-over-bound")
			}
		})
	}
}
