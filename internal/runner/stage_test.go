package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// stage applies one configuration after another on the local machine, with the record encoded in between.
type stage struct {
	t        testing.TB
	record   *record.Record
	secrets  map[string]string
	settings host.Settings
	// machine stands in for the local one, if it is set.
	machine Machine
}

func newStage(t testing.TB) *stage {
	t.Chdir(t.TempDir())
	return &stage{t: t, record: record.New(), settings: host.Settings{LocalDir: t.TempDir()}}
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// apply takes the members of `types` and `instances` as JSON.
func (s *stage) apply(types, instances string) Result {
	s.t.Helper()
	target := dryrun.Target(s.t, fmt.Sprintf(`{"name": "n", "types": {%s}, "instances": {%s}}`, types, instances))
	plan, problems := planner.Make(s.record, target, planner.Options{})
	if problems != nil {
		s.t.Fatal(problems)
	}
	plan.Start.Serial = s.record.Serial + 1
	books, err := ledger.Open(plan)
	s.must(err)
	log, err := report.Begin(report.Options{WorkDir: s.t.TempDir(), Assembly: "n"})
	s.must(err)
	pool := host.NewPool(s.settings)
	defer pool.Close()
	machine := cmp.Or[Machine](s.machine, pool.Machine(host.Target{Local: true}))
	open := func(context.Context, string) (Access, error) {
		return Access{Machine: machine, Learned: Learned{Space: "s"}}, nil
	}
	result := Run(s.t.Context(), Config{
		Ledger: books, Permit: NewPermit(plan.Destructive()), Open: open, OpenForCheck: open, Journal: &bench{room: 1 << 20}, Report: log, Secrets: s.secrets,
	})
	if result.Finished {
		books.Close()
	}
	_, err = log.End(report.Result{})
	s.must(err)
	s.record, err = record.Decode(books.Record.Encode())
	s.must(err)
	return result
}

// expect wants one failure whose summary has a phrase, or for "" a run that finished.
func (s *stage) expect(result Result, phrase string) {
	s.t.Helper()
	if phrase == "" && result.Finished {
		return
	}
	if phrase == "" || len(result.Failures) != 1 || !strings.Contains(result.Failures[0].Summary, phrase) {
		s.t.Fatalf("want %q, got %.600v", phrase, result.Failures)
	}
}

func quoted(script string) string {
	text, _ := json.Marshal(script) // a string cannot fail
	return string(text)
}

// db is a type that offers its output o. What start prints becomes its outputs.
func db(start, more string) string {
	return `"db": {"initial": "off", ` + more + ` "provides": {"up": {"during": ["on"], "data": ["o"]}}, "transitions": {
		"start": {"from": "off", "to": "on", "outputs": ["o"], "run": ` + quoted("{ "+start+"\n} >$CONCERTO_OUTPUT") + `},
		"again": {"from": "on", "to": "on", "outputs": ["o"], "run": "echo o=second-value >$CONCERTO_OUTPUT"},
		"stop": {"from": "on", "to": "off", "run": "printf %s \"$OUTPUT_O\" >seen"}}}`
}

// web is a type that uses a db, offers its output url, and runs clean outside its use port.
func web(start, stop, clean string) string {
	return `"web": {"initial": "off", "uses": {"db": {"during": ["start", "on", "stop"]}},
		"provides": {"up": {"during": ["on"], "data": ["url"]}}, "transitions": {
		"install": {"from": "off", "to": "idle", "behavior": "start"},
		"start": {"from": "idle", "to": "on", "outputs": ["url"], "run": ` + quoted("{ "+start+"\n} >$CONCERTO_OUTPUT") + `},
		"stop": {"from": "on", "to": "idle", "run": ` + quoted(stop) + `},
		"clean": {"from": "idle", "to": "off", "run": ` + quoted(clean) + `}}}`
}

func instance(name, kind, more string) string {
	return fmt.Sprintf(`%q: {%s "type": %q, "host": "local", "behaviors": ["start"]}`, name, more, kind)
}

var (
	oneDB = instance("db", "db", "")
	pair  = oneDB + "," + instance("web", "web", `"connections": {"db": "db.up"},`)
)
