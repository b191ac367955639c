package simulation_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/simulation"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/testkit/nets"
)

func read(t testing.TB, arguments string) config.WhatIf {
	t.Helper()
	value, err := config.FromJSON([]byte(arguments))
	if err != nil {
		t.Fatal(err)
	}
	w, problems := config.Simulation(value, config.HashFiles())
	if problems != nil {
		t.Fatal(problems)
	}
	return w
}

func simulate(w config.WhatIf) (*simulation.Result, diag.List) {
	return simulation.Run(w.From, w.To, w.Program, config.ProgramProblems)
}

func readCase(t testing.TB, c nets.Case) config.WhatIf {
	t.Helper()
	text, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return read(t, string(text))
}

func run(t testing.TB, w config.WhatIf) *simulation.Result {
	t.Helper()
	result, diagnostics := simulate(w)
	if result == nil {
		t.Fatal(diagnostics)
	}
	return result
}

// seconds gives the estimate, then aeolus, per_component and sequential.
func seconds(r *simulation.Result) [4]float64 {
	c := r.Comparison
	return [4]float64{r.Plan.EstimatedSeconds, preview.Seconds(*c.Aeolus), preview.Seconds(*c.PerComponent), preview.Seconds(c.Sequential)}
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestTheSyntheticCasesOfTheThesis(t *testing.T) {
	for want, c := range map[[4]float64]nets.Case{
		{10, 10, 10, 100}:      nets.DeployDeps(10, 5),
		{15, 60, 60, 60}:       nets.DeployServer(10, 5),
		{15, 105, 115, 205}:    nets.UpdateWithServer(10, 5),
		{15, 1005, 1015, 2005}: nets.UpdateWithServer(100, 5),
	} {
		expect(t, seconds(run(t, readCase(t, c))), want)
	}
	expect(t, run(t, readCase(t, nets.DeployServer(2, 5))).Formula,
		"server.sa + max(server.await1 + server.sc1, server.await2 + server.sc2) + server.sr")
	expect(t, run(t, readCase(t, nets.UpdateWithServer(2, 5))).Formula,
		"max(max(server.ss1 + server.sp1, server.ss2 + server.sp2) + server.sr, server.ss1 + dep1.du + dep1.dr, server.ss2 + dep2.du + dep2.dr)")
}

func TestAeolusMatchesTable62(t *testing.T) {
	const n = 9 // Up to here, name order is the table's order.
	random := rand.New(rand.NewPCG(6, 2))
	for range 30 {
		w := readCase(t, nets.UpdateWithServer(n, 1))
		draw := func(instance, transition string, most int) time.Duration {
			in := w.To.Instances[instance]
			if in.Estimates == nil {
				in.Estimates = map[string]time.Duration{}
			}
			in.Estimates[transition], w.To.Instances[instance] = time.Duration(1+random.IntN(most))*time.Second, in
			return in.Estimates[transition]
		}
		server := draw("server", "sr", 10)
		var suspended, dependencies time.Duration
		for i := 1; i <= n; i++ {
			ss, dep := draw("server", fmt.Sprint("ss", i), 10), fmt.Sprint("dep", i)
			suspended, server = suspended+ss, server+ss+draw("server", fmt.Sprint("sp", i), 10)
			dependencies = max(dependencies, suspended+draw(dep, "du", 50)+draw(dep, "dr", 50))
		}
		expect(t, *run(t, w).Comparison.Aeolus, max(server, dependencies))
	}
}

func TestOpenStack(t *testing.T) {
	w := readCase(t, nets.OpenStack())
	result := run(t, w)
	t.Log(seconds(result), result.Formula)
	// Without a cycle or a lock, per_component is the longest chain of whole components.
	var finish func(name string) time.Duration
	finish = func(name string) (at time.Duration) {
		in := w.To.Instances[name]
		for _, c := range in.Connections {
			at = max(at, finish(c.Members[0].Instance))
		}
		return at + w.To.Types[in.Type].Start().Run("deploy").Declared
	}
	var longest time.Duration
	for name := range w.To.Instances {
		longest = max(longest, finish(name))
	}
	expect(t, *result.Comparison.PerComponent, longest)
	total := evaluate(t, result.Formula, func(instance, transition string) time.Duration {
		return *w.To.Types[w.To.Instances[instance].Type].Def.Transitions[transition].Estimate
	})
	if math.Abs(total.Seconds()-nets.OpenStackSeconds) > 1e-6 || strings.Contains(result.Formula, "\n") {
		t.Errorf("%v from\n%s", total, result.Formula)
	}
	if err := xml.Unmarshal([]byte(result.GanttSVG), new(struct{})); err != nil || !strings.Contains(result.GanttSVG, result.Plan.CriticalPath[0]) {
		t.Errorf("%v in\n%s", err, result.GanttSVG)
	}
}

// In a lattice each instance uses two of the layer below, which makes 2^layers paths.
func lattice(layers, width int) nets.Case {
	c := nets.Case{To: map[string]nets.Instance{}, Types: map[string]nets.Type{}}
	cell := nets.Type{
		Initial: "off", Transitions: map[string]*nets.Transition{"start": {From: "off", To: "on", Behavior: "start"}},
		Provides: map[string]nets.Port{"out": {During: []string{"on"}}},
	}
	c.Types["base"] = cell
	cell.Uses = map[string]nets.Port{"left": {During: []string{"start"}}, "right": {During: []string{"start"}}}
	c.Types["cell"] = cell
	name := func(layer, i int) string { return fmt.Sprintf("n%d-%d", layer, i%width) }
	for layer := range layers {
		for i := range width {
			in := nets.Instance{Type: "base", Host: "local", Behaviors: []string{"start"}, Estimates: map[string]float64{"start": float64((layer*7 + i*i*13) % 17)}}
			if layer > 0 {
				in.Type, in.Connections = "cell", map[string]string{"left": name(layer-1, i) + ".out", "right": name(layer-1, i+1) + ".out"}
			}
			c.To[name(layer, i)] = in
		}
	}
	return c
}

func TestAFormulaGrowsWithTheActionsNotWithThePaths(t *testing.T) {
	w := readCase(t, lattice(60, 5))
	result := run(t, w)
	total := evaluate(t, result.Formula, func(instance, transition string) time.Duration { return w.To.Instances[instance].Estimates[transition] })
	expect(t, total.Seconds(), result.Plan.EstimatedSeconds)
	if len(result.Formula) > 50*len(w.To.Instances) {
		t.Errorf("the formula has %d bytes", len(result.Formula))
	}
}

func BenchmarkTenThousandInstances(b *testing.B) {
	w := readCase(b, lattice(100, 100))
	for b.Loop() {
		run(b, w)
	}
}

const shopTypes = `"types": {
  "db": {"initial": "absent", "provides": {"sql": {"during": ["running"]}}, "transitions": {
    "install": {"from": "absent", "to": "installed", "behavior": "deploy", "estimate": 40, "run": "secret-script"},
    "start": {"from": "installed", "to": "running", "behavior": "deploy", "estimate": 5},
    "stop": {"from": "running", "to": "installed", "estimate": 2},
    "remove": {"from": "installed", "to": "absent", "estimate": 1}},
    "params": {"dump": {"kind": "upload", "applied_by": ["start"], "default": "no/such/file"}}},
  "web": {"initial": "absent", "uses": {"db": {"during": ["start", "running", "stop"]}}, "transitions": {
    "install": {"from": "absent", "to": "installed", "behavior": "deploy", "estimate": 20},
    "start": {"from": "installed", "to": "running", "behavior": "deploy", "estimate": 3},
    "stop": {"from": "running", "to": "installed", "estimate": 4}}}},
  "hosts": {"a": {"address": "a.example.com", "max_parallel_actions": 1}}`

const shopInstances = `{"db": {"type": "db", "host": "local", "behaviors": ["deploy"]},
  "web": {"type": "web", "host": "local", "behaviors": ["deploy"], "connections": {"db": "db.sql"}}}`

func shopProgram(t testing.TB, from, program string) config.WhatIf {
	t.Helper()
	w := read(t, `{`+shopTypes+`, "program": "", "from": `+from+`}`)
	w.Program = program
	return w
}

func TestHandWrittenPrograms(t *testing.T) {
	const deploy = "add(db, db)\nadd(web, web)\ncon(web, db, db, sql)\npushB(db, deploy)\npushB(web, deploy)\n"
	for _, c := range []struct {
		from, program, formula string
		seconds                [4]float64
	}{
		{"{}", "# nothing", "0", [4]float64{}},
		{"{}", deploy, "max(db.install + db.start, web.install) + web.start", [4]float64{48, 48, 68, 68}},
		{"{}", strings.Replace(deploy, "web, db, db, sql", "db, sql, web, db", 1), "max(db.install + db.start, web.install) + web.start", [4]float64{48, 48, 68, 68}},
		{"{}", strings.Replace(deploy, "pushB(web", "wait(db)\npushB(web", 1), "db.install + db.start + web.install + web.start", [4]float64{68, 68, 68, 68}},
		{"{}", "add(x, db, a)\nadd(y, db, a)\npushB(x, deploy)\npushB(y, deploy)", "x.install + y.install + x.start + y.start", [4]float64{90, 90, 90, 90}},
		{shopInstances, "pushB(db, stop)\npushB(web, stop)\npushB(db, deploy)\npushB(web, deploy)\nestimate(db, stop, 10)", "web.stop + db.stop + db.start + web.start", [4]float64{22, 22, 22, 22}},
		{shopInstances, "pushB(web, stop)\nwaitall\ndcon(web, db, db, sql)\ndel(db)\nadd(db, web)\ncon(db, db)\npushB(db, deploy)", "web.stop + db.install + db.start", [4]float64{27, 27, 27, 27}},
	} {
		result := run(t, shopProgram(t, c.from, c.program))
		expect(t, result.Formula, c.formula)
		expect(t, seconds(result), c.seconds)
	}
	plan := run(t, shopProgram(t, shopInstances, "pushB(web, stop)\npushB(db, stop)\npushB(db, remove)\npushB(db, deploy)")).Plan
	expect(t, plan.Behaviors, map[string][]string{"db": {"stop", "remove", "deploy"}, "web": {"stop"}})
	expect(t, plan.TornDown, []string{"db"})
	expect(t, plan.DowntimeSeconds, map[string]float64{"db.sql": 48})
}

func refusal(t *testing.T, w config.WhatIf) string {
	t.Helper()
	result, diagnostics := simulate(w)
	if result != nil {
		t.Fatalf("accepted: %s", w.Program)
	}
	var lines []string
	for _, d := range diagnostics {
		lines = append(lines, d.Detail)
	}
	return strings.Join(lines, "\n")
}

func TestMistakesComeTogetherWithLinesAndNearestNames(t *testing.T) {
	expect(t, refusal(t, shopProgram(t, shopInstances, `pushB(wev, stop)
puhsB(db, stop)
pushB(db, stopp)
add(cache, wbe)
pushB(cache, deploy)
add(queue db)
wait(queue)
add(db2, db, lokal)
con(web, db, db2, slq)
estimate(db, statt, 5s)
add(web, web)
thread
pushB(db2, deploy)
# 12 more lines; an apply writes the whole program to the work directory`)), `line 1: the assembly has no instance "wev". Did you mean "web"?
line 2: there is no instruction "puhsB". Did you mean "pushB"?
line 3: db has no behavior "stopp". Did you mean "stop"?
line 4: the assembly has no type "wbe". Did you mean "web"?
line 6: expected "," or ")", found "d".
line 8: the assembly has no host "lokal". Did you mean "local"?
line 9: db2 has no provide port "slq". Did you mean "sql"?
line 10: db has no transition "statt". Did you mean "start"?
line 11: web is already in the assembly.
line 13: another thread changes db2; keep its add, pushB, undo and del in one.
line 14: the program was cut here; the whole text is in the work directory.`)
}

func TestADeadlockIsExplained(t *testing.T) {
	expect(t, refusal(t, shopProgram(t, shopInstances, "pushB(db, stop)\nwait(db)\npushB(web, stop)")), `  After 0s nothing can move.
  The program is stuck on line 2, at wait(db), waiting for queued behaviors to finish.
  db needs to leave running, and waits for web.db to let go of db.sql.
  web rests at running, with no behavior queued.`)
	expect(t, refusal(t, shopProgram(t, "{}", "add(db, db)\nadd(web, web)\ntie(web, db, 1.., db, sql, 1)\npushB(web, deploy)")), `  After 20s nothing can move.
  web needs to run start, and waits for db.sql to come up (the tie on line 3).
  db rests at absent, with no behavior queued.`)
}

func TestUploadsAreReadOnlyToCompareThem(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"a": "same", "b": "same", "c": "other"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	db := func(file string) string {
		return fmt.Sprintf(`{"db": {"type": "db", "host": "local", "behaviors": ["deploy"], "params": {"dump": %q}}}`, filepath.Join(dir, file))
	}
	for files, want := range map[[2]string]float64{{"gone", "gone"}: 0, {"a", "b"}: 0, {"a", "c"}: 7, {"gone", "a"}: 7} {
		expect(t, run(t, read(t, `{`+shopTypes+`, "from": `+db(files[0])+`, "to": `+db(files[1])+`}`)).Plan.EstimatedSeconds, want)
	}
}

func FuzzProgram(f *testing.F) {
	w := read(f, `{`+shopTypes+`, "from": `+shopInstances+`, "to": `+strings.ReplaceAll(shopInstances, "local", "a")+`}`)
	f.Add(run(f, w).Plan.Program)
	f.Add("pushB(web, stop)\nwaitall\nundo(db, stop)\ndcon(web.db, db.sql)\ndel(db)\nadd(db, web)\ncon(db, db)\npushB(db, deploy)\nestimate(db, stop, 1)")
	f.Add("thread\ndel(web)\nthread\ncon(web, db)\nwait(web)\norder(cleared(db, 1), begin(web, 1))\nloose(web, db, 0.., db, sql, 0)")
	f.Fuzz(func(t *testing.T, program string) {
		result, diagnostics := simulate(config.WhatIf{From: w.From, Program: program})
		if (result == nil) != diagnostics.Failed() {
			t.Fatalf("%v with %v", result, diagnostics)
		}
		if result != nil {
			if _, err := concerto.Parse(result.Plan.Program); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAPortThatBecomesConnectedToNobodyFeedsBack(t *testing.T) {
	w := read(t, `{`+shopTypes+`, "from": {"web": {"type": "web", "host": "local", "behaviors": []}},
	  "to": {"web": {"type": "web", "host": "local", "behaviors": ["deploy"], "connections": {"db": []}}}}`)
	planned := run(t, w)
	expect(t, run(t, config.WhatIf{From: w.From, Program: planned.Plan.Program}).Plan, planned.Plan)
}

func TestAGroupChangesInTurns(t *testing.T) {
	member := func(version int) string {
		return fmt.Sprintf(`{"type": "app", "host": "local", "behaviors": ["start"], "params": {"version": %d}}`, version)
	}
	for groups, want := range map[string]float64{
		`null`:                                   10,
		`{"apps": {"members": ["a", "b", "c"]}}`: 30,
		`{"apps": {"members": ["a", "b"], "max_unavailable": 2, "soak": 0}}`: 10,
	} {
		result, problems := simulate(read(t, fmt.Sprintf(`{"groups": %s, "types": {"app": {
		  "initial": "off", "params": {"version": {"applied_by": ["start"]}}, "provides": {"http": {"during": ["on"]}},
		  "transitions": {"start": {"from": "off", "to": "on", "estimate": 10}, "stop": {"from": "on", "to": "off", "destructive": false}}}},
		  "from": {"a": %[2]s, "b": %[2]s}, "to": {"a": %[3]s, "b": %[3]s, "c": %[3]s}}`, groups, member(1), member(2))))
		if result == nil || result.Plan.EstimatedSeconds != want {
			t.Errorf("%s: got %+v %v, want %v s", groups, result, problems, want)
		}
	}
}
