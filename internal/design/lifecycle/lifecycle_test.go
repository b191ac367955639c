package lifecycle_test

import (
	"encoding/xml"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/concerto/concertotest"
	"terraform-provider-concerto/internal/design/lifecycle"
)

// define reads lines of "behavior transition from to..." and "use|provide port during...". The first place is initial.
func define(lines ...string) concerto.Definition {
	def := concerto.Definition{Transitions: map[string]concerto.TransitionDef{}, Uses: map[string]concerto.UseDef{}, Provides: map[string]concerto.ProvideDef{}}
	for line := range strings.Lines(strings.Join(lines, "\n")) {
		switch f := strings.Fields(line); f[0] {
		case "use":
			def.Uses[f[1]] = concerto.UseDef{During: f[2:]}
		case "provide":
			def.Provides[f[1]] = concerto.ProvideDef{During: f[2:]}
		default:
			if def.Transitions[f[1]] = (concerto.TransitionDef{Behavior: f[0], From: f[2], To: f[3:]}); def.Initial == "" {
				def.Initial = f[2]
			}
		}
	}
	return def
}

func explore(t *testing.T, def concerto.Definition) *lifecycle.Interface {
	t.Helper()
	compiled, err := concerto.Compile("T", def)
	if err != nil {
		t.Fatal(err)
	}
	f, err := lifecycle.Explore(compiled)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func expectInterface(t *testing.T, f *lifecycle.Interface, want ...string) {
	t.Helper()
	var got []string
	for _, s := range f.States {
		got = append(got, fmt.Sprint(s.Places, s.ActivePorts))
	}
	for _, x := range f.Executions {
		line := fmt.Sprintf("%d %s %d", x.From, x.Behavior, x.To)
		for _, e := range x.Events {
			line += fmt.Sprintf(" %s%s%v", map[bool]string{true: "+", false: "-"}[e.Activates], e.Port, e.After)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) || !f.Complete {
		t.Errorf("complete: %v\n%s", f.Complete, strings.Join(got, "\n"))
	}
}

// thesisDb is the net of Listing 6.1 in Maverick Chardet's thesis; Figure 5.9 shows its interface.
func thesisDb() concerto.Definition {
	return define(
		"install allocate uninstalled allocated", "install conf1 allocated configured", "install conf2 allocated configured",
		"install sw configured sw1 sw2", "install run sw1 running", "install restore sw2 running", "backup bak running read-only",
		"change-config rsa read-only cleaned", "change-config res cleaned allocated", "uninstall rsb read-only cleaned", "uninstall del cleaned uninstalled",
		"use backup_in configured sw1 sw2", "provide sql_read running read-only", "provide sql_write running", "provide backup_out read-only")
}

func TestTheThesisDbHasFourStableStates(t *testing.T) {
	expectInterface(t, explore(t, thesisDb()),
		"[uninstalled] []", "[running] [sql_read sql_write]", "[read-only] [backup_out sql_read]", "[allocated] []",
		"0 install 1 +backup_in[] -backup_in[0] +sql_read[1] +sql_write[1]",
		"1 backup 2 -sql_write[] +backup_out[0]",
		"2 change-config 3 -backup_out[] -sql_read[]",
		"2 uninstall 0 -backup_out[] -sql_read[]",
		"3 install 1 +backup_in[] -backup_in[0] +sql_read[1] +sql_write[1]")
}

func TestParallelBranchesLeaveEventsUnordered(t *testing.T) {
	expectInterface(t, explore(t, define(
		"go a off left", "go b off right", "go c left on", "go d right on", "reload reload on on",
		"use l left", "use r right", "use either left right", "provide out on")),
		"[off] []", "[on] [out]",
		"0 go 1 +either[] +l[] -l[0 1] +r[] -either[0 1 3] -r[0 3] +out[2 4 5]",
		"1 reload 1")
}

func TestEachArmShows(t *testing.T) {
	expectInterface(t, explore(t, define(
		"go probe off fresh old broken", "go init fresh on", "go migrate old on", "use backup migrate")),
		"[off] []", "[on] []", "[broken] []",
		"0 go 1", "0 go 1 +backup[] -backup[0]", "0 go 2")
}

func repeated(n int, pattern string) concerto.Definition {
	var lines []string
	for i := range n {
		lines = append(lines, strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i+1)).Replace(pattern))
	}
	return define(lines...)
}

func TestBranchesAndSwitchesDoNotBlowUp(t *testing.T) {
	for name, c := range map[string]struct {
		def                concerto.Definition
		states, executions int
	}{
		"branches":               {repeated(100, "go a# off p#\ngo b# p# on\nuse u# p#"), 2, 1},
		"switches in a row":      {repeated(40, "go s# p# l# r#\ngo a# l# p@\ngo b# r# p@\nuse u# r#"), 2, 41},
		"switches side by side":  {repeated(40, "go s# off l# r#\ngo a# l# on\ngo b# r# on\nuse u# r#"), 2, 41},
		"switches that end wide": {repeated(10, "go s# off l# r#"), 1025, 1024},
	} {
		if f := explore(t, c.def); len(f.States) != c.states || len(f.Executions) != c.executions || !f.Complete {
			t.Errorf("%s: %d states, %d executions, complete: %v", name, len(f.States), len(f.Executions), f.Complete)
		}
	}
	f := explore(t, repeated(40, "go s# off l# r#"))
	if f.Complete || len(f.States) != lifecycle.MaxStates {
		t.Errorf("2^40 states came out as %d, complete: %v", len(f.States), f.Complete)
	}
	if drawing := f.Mermaid(); len(drawing) > 50_000 || strings.Count(drawing, "-->") > 500 || !strings.Contains(drawing, "more executions are not drawn") {
		t.Errorf("Mermaid would refuse\n%s", drawing)
	}
}

// ends tries every combination of arms.
func ends(def concerto.Definition, places []string, behavior string) []string {
	for _, name := range slices.Sorted(maps.Keys(def.Transitions)) {
		if tr := def.Transitions[name]; len(tr.To) > 1 {
			var all []string
			for _, arm := range tr.To {
				fixed, one := def, tr
				fixed.Transitions, one.To = maps.Clone(def.Transitions), []string{arm}
				fixed.Transitions[name] = one
				all = append(all, ends(fixed, places, behavior)...)
			}
			return slices.Compact(slices.Sorted(slices.Values(all)))
		}
	}
	return []string{fmt.Sprint(concertotest.NewNet(def).After(concertotest.At(places...), behavior))}
}

func TestStableStatesAgreeWithTryingEveryCombination(t *testing.T) {
	for seed := range uint64(150) {
		def := concertotest.RandomType(rand.New(rand.NewPCG(seed, 6)), concertotest.Features{Switches: true})
		f := explore(t, def)
		for from, s := range f.States {
			for _, behavior := range f.Type.Behaviors {
				var got []string
				for _, x := range f.Executions {
					if x.From == from && x.Behavior == behavior {
						got = append(got, fmt.Sprint(concertotest.At(f.States[x.To].Places...)))
					}
				}
				if got == nil {
					got = []string{fmt.Sprint(concertotest.At(s.Places...))}
				}
				if want := ends(def, s.Places, behavior); !slices.Equal(slices.Compact(slices.Sorted(slices.Values(got))), want) {
					t.Fatalf("seed %d: %s leads from %v to %v, want %v", seed, behavior, s.Places, got, want)
				}
			}
		}
	}
}

// oddNames holds keywords of both languages, and characters that no configuration may use.
func oddNames() concerto.Definition {
	return define(`graph end node edge --`, `graph _a_ edge __b__`, `a"b\N <b>&amp;#1; -- subgraph`, `provide style edge`)
}

func TestGraphvizRendersTheDrawingWithNamesAsText(t *testing.T) {
	for _, c := range []struct {
		def   concerto.Definition
		texts []string
	}{
		{thesisDb(), []string{"read-only", "conf1 (install)", "3: allocated", "(1) sql_write off", "provides sql_read"}},
		{oddNames(), []string{"node", "--", "end (graph)", `<b>&amp;#1; (a"b\N)`, "__b__"}},
		{repeated(10, "go s# off l# r#"), []string{"874 more executions are not drawn"}},
		{concerto.Definition{Initial: "only"}, []string{"0: only"}},
	} {
		dot := exec.Command("dot", "-Tsvg")
		dot.Stdin = strings.NewReader(explore(t, c.def).DOT())
		output, err := dot.CombinedOutput()
		var image struct {
			Texts []string `xml:"g>g>text"`
		}
		if err != nil || !strings.HasPrefix(string(output), "<?xml") || xml.Unmarshal(output, &image) != nil {
			t.Fatalf("%v: %s", err, output)
		}
		for _, text := range c.texts {
			if !slices.Contains(image.Texts, text) {
				t.Errorf("%q is not among %q", text, image.Texts)
			}
		}
	}
}

func TestMermaidLabelsAreEscaped(t *testing.T) {
	drawing := explore(t, oddNames()).Mermaid() + explore(t, thesisDb()).Mermaid()
	for _, label := range []string{`("#95;#95;b__")`, `|"#60;b#62;#38;amp;#35;1; (a#34;b#92;N)"|`, `("sw1<br/>uses backup_in")`} {
		if !strings.Contains(drawing, label) {
			t.Errorf("%s is not in\n%s", label, drawing)
		}
	}
}
