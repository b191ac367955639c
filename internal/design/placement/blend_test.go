package placement

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// Filling machine by machine ends 8.6% over the bound here, even after the local search.
func TestLargeInstancesOnSmallMachinesComeNearTheBound(t *testing.T) {
	t.Parallel()
	p := catalogue(69, 300)
	if over := overBound(t, p); over > 5 {
		t.Errorf("%.1f%% over the bound", over)
	}
}

func TestAFreeHostDoesNotSpoilTheRenting(t *testing.T) {
	t.Parallel()
	p := catalogue(69, 300)
	p.Hosts = []Host{{Name: "own", Capacity: amounts(64, 256)}}
	if over := overBound(t, p); over > 6 {
		t.Errorf("%.1f%% over the bound", over)
	}
}

func TestRentingDoesNotDependOnTheOrderOfInstances(t *testing.T) {
	t.Parallel()
	p := catalogue(69, 60)
	first, err := Solve(p)
	slices.Reverse(p.Instances)
	if second, _ := Solve(p); err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("got %+v, %v, and then %+v", first, err, second)
	}
}

// The blend is judged by itself, since a cheaper layout from elsewhere would hide its faults.
func TestABlendKeepsEveryRule(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		p := ruled(seed)
		m, err := newModel(p)
		if err != nil {
			t.Fatal(err)
		}
		f := m.newFiller()
		f.begin(m, true)
		patterns := f.pack()
		f.begin(m, true)
		waiting := len(f.waiting)
		if f.blend(patterns); len(f.waiting) > waiting/2 {
			t.Fatalf("seed %d: the blend left %d of %d", seed, len(f.waiting), waiting)
		}
		if f.pack(); f.now.missing > 0 {
			t.Fatalf("seed %d: %d are missing", seed, f.now.missing)
		}
		s := m.solution(f.now, 0)
		if _, cost, ok := judge(rentedOut(p, allMachines(p)), s.Assignment); !ok || cost != s.Cost {
			t.Fatalf("seed %d: valid %v, cost %d, reported %d", seed, ok, cost, s.Cost)
		}
	}
}

// ruled is a catalogue with a host of its own, scarce types, zones, and instances under every kind of rule.
func ruled(seed uint64) Problem {
	p, r := catalogue(seed, 60), rand.New(rand.NewPCG(seed, 3))
	p.Hosts = []Host{{"own", amounts(40, 200), 1000, zone(0)}}
	p.MachineTypes[1] = p.MachineTypes[0]
	p.MachineTypes[1].Name = "t1"
	for k := range p.MachineTypes {
		if p.MachineTypes[k].Labels = zone(k % 2); k > 1 {
			p.MachineTypes[k].Max = r.IntN(4)
		}
	}
	for n := range p.Instances {
		switch i := &p.Instances[n]; n % 10 {
		case 0, 1, 2:
			i.Apart, i.SpreadBy = []string{fmt.Sprint(n / 10)}, "zone"
		case 3, 4:
			i.Together = []string{fmt.Sprint(n / 10)}
		case 5:
			i.Labels = zone(r.IntN(2))
		case 6:
			i.CurrentHost, i.MoveCost = machineName("t0", 1+r.IntN(2)), new(r.Int64N(100))
		}
	}
	return p
}
