package concerto_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/perf"
)

var seeds = flag.Int("seeds", 400, "how many random assemblies each property test runs")

// part is an instance of a random assembly.
type part struct {
	name      string
	net       concertotest.Net
	providers map[string]concerto.PortRef
	behaviors []string
	took      map[string]time.Duration
	// entered remembers when each place is reached.
	entered map[string]time.Duration
}

// randomAssembly returns untied instances, each connected to earlier ones, that deploy and then run more behaviors.
func randomAssembly(
	t *testing.T, r *rand.Rand, more int, features concertotest.Features,
) (map[string]*part, *concerto.World, *concerto.Program) {
	t.Helper()
	parts, world := map[string]*part{}, &concerto.World{Types: map[string]*concerto.Type{}}
	var code []concerto.Instruction
	var offered []concerto.PortRef
	for i := range 2 + r.IntN(5) {
		def := concertotest.RandomType(r, features)
		if i == 0 {
			clear(def.Uses)
		}
		if more == 0 {
			keepPortsUp(def)
		}
		p := &part{name: fmt.Sprint("n", i), net: concertotest.NewNet(def), providers: map[string]concerto.PortRef{},
			behaviors: []string{"deploy"}, took: map[string]time.Duration{}, entered: map[string]time.Duration{}}
		typ, err := concerto.Compile(p.name, def)
		if err != nil {
			t.Fatal(err)
		}
		parts[p.name], world.Types[p.name] = p, typ
		code = append(code, concerto.Instruction{Op: concerto.Add, Instance: p.name, Name: p.name})
		for _, port := range slices.Sorted(maps.Keys(def.Uses)) {
			p.providers[port] = concertotest.Pick(r, offered)
			code = append(code, concerto.Instruction{Op: concerto.Con, Instance: p.name, Name: port,
				Provider: p.providers[port]})
		}
		for _, port := range slices.Sorted(maps.Keys(def.Provides)) {
			offered = append(offered, concerto.PortRef{Instance: p.name, Port: port})
		}
		for range more {
			p.behaviors = append(p.behaviors, concertotest.Pick(r, typ.Behaviors))
		}
		for _, behavior := range p.behaviors {
			code = append(code, concerto.Instruction{Op: concerto.PushB, Instance: p.name, Name: behavior})
		}
		for _, tr := range typ.Transitions {
			p.took[tr.Name] = time.Duration(r.IntN(1000))
		}
	}
	return parts, world, &concerto.Program{Threads: [][]concerto.Instruction{code}}
}

// keepPortsUp widens each provide port to all that follows in a deployment, as the thesis's Madeus graphs assume.
func keepPortsUp(def concerto.Definition) {
	for name, port := range def.Provides {
		for _, transition := range slices.Repeat(slices.Sorted(maps.Keys(def.Transitions)), 2) {
			if tr := def.Transitions[transition]; tr.Behavior == "deploy" && slices.Contains(port.During, tr.From) {
				port.During = append(port.During, tr.To...)
			}
		}
		def.Provides[name] = port
	}
}

// Actions end in a random order and switches take random arms. Programs may deadlock, but never break a guard.
func TestBothGuardsAlwaysHold(t *testing.T) {
	finished := 0
	for seed := range *seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		parts, world, program := randomAssembly(t, r, 3, concertotest.Features{Switches: seed%2 == 0})
		e, err := concerto.NewEngine(world, program)
		if err != nil {
			t.Fatal(err)
		}
		tokens := map[string]concertotest.Tokens{}
		var running []concerto.Event
		for {
			for _, event := range e.Advance() {
				name, typ := e.Name(event.Node), e.Type(event.Node)
				switch event.Kind {
				case concerto.Added:
					tokens[name] = concertotest.At(typ.Def.Initial)
				case concerto.Started:
					running = append(running, event)
				case concerto.Moved:
					tokens[name] = tokens[name].Move(concertotest.Named(typ, event.From),
						concertotest.Named(typ, event.To))
					if port := unprovided(parts, tokens); port != "" {
						t.Fatalf("seed %d: %s is active without its provider", seed, port)
					}
				default:
				}
			}
			if len(running) == 0 {
				break
			}
			i := r.IntN(len(running))
			e.Finish(running[i].Action, r.IntN(len(e.Type(running[i].Node).Transitions[running[i].Transition].To)))
			running = slices.Delete(running, i, i+1)
		}
		if !e.Finished() {
			continue
		}
		finished++
		for name, p := range parts {
			if want := p.net.After(concertotest.At(p.net.Initial), p.behaviors...); !slices.Equal(tokens[name], want) {
				t.Fatalf("seed %d: %s ends at %v, want %v", seed, name, tokens[name], want)
			}
		}
	}
	if finished < *seeds/20 {
		t.Errorf("only %d programs finished", finished)
	}
}

func unprovided(parts map[string]*part, tokens map[string]concertotest.Tokens) string {
	for name, p := range parts {
		for port, ref := range p.providers {
			provider := parts[ref.Instance].net
			if tokens[name].Within(p.net.Definition, p.net.Uses[port].During) &&
				!tokens[ref.Instance].Within(provider.Definition, provider.Provides[ref.Port].During) {
				return name + "." + port
			}
		}
	}
	return ""
}

// graph is the dependency graph of a deployment (thesis 4.3 and 5.3). Each
// method gives the length of the longest path to one kind of vertex.
type graph map[string]*part

// provided is when a token may be at a position as far as use ports go.
func (g graph) provided(p *part, token concertotest.Token) (at time.Duration) {
	for port, ref := range p.providers {
		if (concertotest.Tokens{token}).Within(p.net.Definition, p.net.Uses[port].During) {
			provider, first := g[ref.Instance], time.Duration(1<<62)
			for _, place := range provider.net.Provides[ref.Port].During {
				first = min(first, g.entered(provider, place))
			}
			at = max(at, first)
		}
	}
	return at
}

func (g graph) entered(p *part, place string) time.Duration {
	if at, known := p.entered[place]; known {
		return at
	}
	at := g.provided(p, concertotest.Token{Place: place})
	for name, tr := range p.net.Transitions {
		if tr.Behavior == "deploy" && tr.To[0] == place {
			at = max(at, g.ended(p, name))
		}
	}
	p.entered[place] = at
	return at
}

func (g graph) ended(p *part, transition string) time.Duration {
	return p.took[transition] + max(g.entered(p, p.net.Transitions[transition].From),
		g.provided(p, concertotest.Token{Phase: concerto.On, Transition: transition}))
}

func TestADeploymentTakesTheLongestPathOfItsGraph(t *testing.T) {
	for seed := range *seeds {
		parts, world, program := randomAssembly(t, rand.New(rand.NewPCG(uint64(seed), 2)), 0, concertotest.Features{})
		schedule, err := perf.Simulate(world, program,
			func(name string, _ *concerto.Type, tr *concerto.Transition) time.Duration {
				return parts[name].took[tr.Name]
			})
		if err != nil || !schedule.Engine.Finished() {
			t.Fatalf("seed %d does not finish: %v", seed, err)
		}
		var longest time.Duration
		for _, span := range schedule.Spans {
			want := graph(parts).ended(parts[span.Instance], span.Transition.Name)
			if longest = max(longest, want); span.End != want {
				t.Fatalf("seed %d: %s ends at %d, the graph says %d", seed, span.Name(), span.End, want)
			}
		}
		if schedule.Total != longest {
			t.Fatalf("seed %d takes %d, the graph says %d", seed, schedule.Total, longest)
		}
	}
}
