package synthesis

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// randomSketches draws types whose names and ports start with prefix.
func randomSketches(rng *rand.Rand, prefix string, ports, given, candidates int) (sketches, sketches) {
	draw := func(count int, marks string) (drawn string) {
		for _, port := range rng.Perm(ports)[:count] {
			drawn += fmt.Sprintf("%c%s%d ", marks[rng.IntN(len(marks))], prefix, port)
		}
		return drawn
	}
	instances, types := sketches{}, sketches{}
	for i := range given {
		instances[fmt.Sprint(prefix, "given", i)] = draw(1+rng.IntN(2), "<<()") + draw(rng.IntN(2), "++^~")
	}
	for i := range candidates {
		types[fmt.Sprint(prefix, "type", i)] = draw(rng.IntN(3), "<<()") + draw(1+rng.IntN(2), "++^~")
	}
	return instances, types
}

// deployableWith tries every wiring of every way to add count more instances, at most two of a type.
func deployableWith(r Request, added map[string]string, types []string, count int) bool {
	if count == 0 {
		return anyWiring(r, added)
	}
	for i, typ := range types {
		name, rest := typ+"-1", types[i:]
		if added[name] != "" {
			name, rest = typ+"-2", types[i+1:]
		}
		added[name] = typ
		found := deployableWith(r, added, rest, count-1)
		if delete(added, name); found {
			return true
		}
	}
	return false
}

func anyWiring(r Request, added map[string]string) bool {
	all := maps.Clone(r.Instances)
	for name, typ := range added {
		all[name] = r.Candidates[typ]
	}
	d := &Design{Added: added, Connections: map[string]map[string]concerto.PortRef{}}
	var open []concerto.PortRef
	for name, instance := range all {
		d.Connections[name] = map[string]concerto.PortRef{}
		for port := range r.Types[instance.Type].Def.Uses {
			open = append(open, concerto.PortRef{Instance: name, Port: port})
		}
	}
	var wire func(open []concerto.PortRef) bool
	wire = func(open []concerto.PortRef) bool {
		if len(open) == 0 {
			return deploy(r, d) == nil
		}
		user, port := open[0].Instance, open[0].Port
		for name, instance := range all {
			if _, provides := r.Types[instance.Type].Def.Provides[port]; provides && name != user {
				if d.Connections[user][port] = (concerto.PortRef{Instance: name, Port: port}); wire(open[1:]) {
					return true
				}
			}
		}
		return false
	}
	return wire(open)
}

func TestAddsAsFewAsBruteForce(t *testing.T) {
	const cases, mostAdded = 400, 3
	outcomes := map[string]int{}
	for seed := range uint64(cases) {
		rng := rand.New(rand.NewPCG(seed, 0))
		given, candidates := randomSketches(rng, "p", 5, 1+rng.IntN(2), 5)
		r := request(t, given, candidates)
		fewest := 0
		for fewest <= mostAdded && !deployableWith(r, map[string]string{}, slices.Sorted(maps.Keys(candidates)), fewest) {
			fewest++
		}
		d, problems := Complete(r)
		switch {
		case problems == nil:
			outcomes["completed"]++
			if refusal := deploy(r, d); refusal != nil || !d.Minimal || min(len(d.Added), mostAdded+1) != fewest {
				t.Errorf("seed %d: %v %v: got %v, minimal %v, %v; %d suffice", seed, given, candidates, wires(d), d.Minimal, refusal, fewest)
			}
		case strings.HasPrefix(problems[0].Summary, "Several"):
			outcomes["tie"]++
		default:
			outcomes[problems[0].Summary[:7]]++
			if fewest <= mostAdded || problems[0].Kind == diag.GaveUp {
				t.Errorf("seed %d: %v %v: %d suffice, but: %v", seed, given, candidates, fewest, problems)
			}
		}
	}
	if t.Log(outcomes); outcomes["completed"] < cases/4 || outcomes["No comp"] == 0 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func TestUnrelatedInstancesChangeNothing(t *testing.T) {
	compared := 0
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 1))
		given, candidates := randomSketches(rng, "p", 8, 2, 16)
		others, theirCandidates := randomSketches(rng, []string{"a", "z"}[seed%2], 8, 1, 16)
		maps.Copy(candidates, theirCandidates)
		before, problems := Complete(request(t, given, candidates))
		if _, theirs := Complete(request(t, others, candidates)); problems != nil || theirs != nil {
			continue
		}
		compared++
		maps.Copy(given, others)
		after := slices.DeleteFunc(wires(complete(t, request(t, given, candidates))), func(wire string) bool { return wire[0] != 'p' })
		if !slices.Equal(wires(before), after) {
			t.Errorf("seed %d: %v became %v", seed, wires(before), after)
		}
	}
	if compared < 30 {
		t.Errorf("only %d cases were compared", compared)
	}
}
