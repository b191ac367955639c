package runner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// bench runs real scripts on the local machine, and notes what it was asked to run.
type bench struct {
	*host.Machine
	mu      sync.Mutex
	ran     []string
	started chan string
	// room is how many entries the journal takes before its disk is full.
	room int
}

func (b *bench) Run(ctx context.Context, a host.Action) (host.Result, error) {
	name := a.Env["CONCERTO_INSTANCE"] + "." + a.Env["CONCERTO_TRANSITION"]
	b.mu.Lock()
	b.ran = append(b.ran, name)
	b.mu.Unlock()
	b.started <- name
	return b.Machine.Run(ctx, a)
}

func (b *bench) Append(journal.Entry) error {
	if b.room--; b.room < 0 {
		return errors.New("no space left on device")
	}
	return nil
}

// setUp plans one instance of a type, whose scripts start in a scratch directory.
func setUp(t *testing.T, transitions string) (*bench, Config) {
	t.Helper()
	t.Chdir(t.TempDir())
	target := dryrun.Target(t, `{"name": "n", "types": {"t": {"initial": "a", "transitions": {`+transitions+`}}}, "instances": {"x": {"type": "t", "host": "local", "behaviors": ["go"]}}}`)
	plan, problems := planner.Make(record.New(), target, planner.Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	books, err := ledger.Open(plan)
	if err != nil {
		t.Fatal(err)
	}
	log, err := report.Begin(report.Options{WorkDir: t.TempDir(), Assembly: "n"})
	if err != nil {
		t.Fatal(err)
	}
	pool := host.NewPool(host.Settings{LocalDir: t.TempDir()})
	t.Cleanup(func() {
		pool.Close()
		_, _ = log.End(report.Result{})
	})
	b := &bench{Machine: pool.Machine(host.Target{Local: true}), started: make(chan string, 100), room: 1000}
	open := func(context.Context, string) (Access, error) {
		return Access{Machine: b, Learned: Learned{Space: "s"}}, nil
	}
	return b, Config{Ledger: books, Permit: NewPermit(plan.Destructive()), Open: open, OpenForCheck: open, Journal: b, Report: log, Secrets: map[string]string{"k": "hunter2"}}
}

func TestRetriesRunTheUndoBetweenAttempts(t *testing.T) {
	b, c := setUp(t, `
		"go": {"from": "a", "to": "b", "retries": 2, "retry_delay": 0, "undo": "back", "run": "echo >>n; [ $(wc -l <n) -ge 3 ]"},
		"back": {"from": "b", "to": "a", "run": "exit 1"}`)
	result := Run(t.Context(), c)
	if want := strings.Fields("x.go x.back x.go x.back x.go"); !result.Finished || !slices.Equal(b.ran, want) {
		t.Errorf("finished %v after %v, want %v", result.Finished, b.ran, want)
	}
	if len(result.Failures) != 2 || !result.Failures[0].Undo || !result.Failures[1].Undo {
		t.Errorf("only the undos should be reported: %+v", result.Failures)
	}
}

func TestAFailureStopsOnlyItsOwnBranch(t *testing.T) {
	b, c := setUp(t, `
		"bad": {"from": "a", "to": "c", "behavior": "go", "retries": 1, "retry_delay": 0, "locks": ["l"], "run": "exit 7"},
		"good": {"from": "a", "to": "c", "behavior": "go", "locks": ["l"], "run": "true"},
		"last": {"from": "c", "to": "d", "behavior": "go", "run": "true"}`)
	result := Run(t.Context(), c)
	if want := strings.Fields("x.bad x.bad x.good"); result.Finished || !slices.Equal(b.ran, want) {
		t.Errorf("finished %v after %v, want %v", result.Finished, b.ran, want)
	}
	if f := result.Failures; len(f) != 1 || f[0].Summary != "exit code 7" || f[0].Attempts != 2 {
		t.Errorf("failures: %+v", f)
	}
	progress := c.Ledger.Record.Instances["x"].Progress
	if progress.TokenAt("bad").State != record.Failed || progress.TokenAt("good").State != record.Done {
		t.Errorf("record: %+v", progress)
	}
}

func TestResultsAreJudged(t *testing.T) {
	for script, want := range map[string]string{
		`echo o=1`:                      "",
		`true`:                          `did not set its output "o"`,
		`echo o=1; echo extra=2`:        `set the output "extra"`,
		`echo o=1; echo next=elsewhere`: "other than b or c",
		`echo o=user:hunter2`:           "holds one of the provider's secrets",
		`sleep 30`:                      "timed out",
	} {
		timeout := "60"
		if want == "timed out" {
			timeout = "0.2"
		}
		_, c := setUp(t, `"go": {"from": "a", "to": ["b", "c"], "outputs": ["o"], "timeout": `+timeout+`, "run": "{ `+script+`; } >>$CONCERTO_OUTPUT"}`)
		result := Run(t.Context(), c)
		outputs := c.Ledger.Record.Instances["x"].Outputs
		if want == "" && (!result.Finished || !maps.Equal(outputs, map[string]string{"o": "1"})) {
			t.Errorf("%s: %+v, outputs %v", script, result, outputs)
		}
		if want != "" && (len(result.Failures) != 1 || !strings.Contains(result.Failures[0].Summary, want) || len(outputs) > 0) {
			t.Errorf("%s: %+v, outputs %v, want %q", script, result.Failures, outputs, want)
		}
	}
}

func TestASwitchGoesOnOnlyIfItEndsAsPlanned(t *testing.T) {
	for arm, finishes := range map[string]bool{"c": true, "e": false} {
		_, c := setUp(t, `
			"pick": {"from": "a", "to": ["b", "c", "e"], "behavior": "go", "run": "echo next=`+arm+` >>$CONCERTO_OUTPUT"},
			"fromb": {"from": "b", "to": "d", "behavior": "go", "run": "exit 1"},
			"fromc": {"from": "c", "to": "d", "behavior": "go", "run": "true"}`)
		result := Run(t.Context(), c)
		want := map[bool]string{true: "d", false: "e"}[finishes]
		if places := c.Ledger.Record.Instances["x"].Places; result.Finished != finishes || len(result.Diverged) == 0 != finishes || !slices.Equal(places, []string{want}) {
			t.Errorf("arm %s: %+v at %v", arm, result, places)
		}
	}
}

const twoSteps = `"first": {"from": "a", "to": "b", "behavior": "go", "run": "true"}, "second": {"from": "b", "to": "c", "behavior": "go", "run": "touch began; sleep 30"}`

func TestNothingStartsThatTheJournalDoesNotHold(t *testing.T) {
	b, c := setUp(t, twoSteps)
	b.room = 2
	result := Run(t.Context(), c)
	progress := c.Ledger.Record.Instances["x"].Progress
	if result.JournalErr == nil || !slices.Equal(b.ran, []string{"x.first"}) {
		t.Errorf("ran %v: %+v", b.ran, result)
	}
	if len(progress.Finished) != 1 || progress.TokenAt("second").State != record.Waiting {
		t.Errorf("record: %+v", progress)
	}
}

func TestCancelEndsRunningActions(t *testing.T) {
	b, c := setUp(t, twoSteps)
	cancel := make(chan struct{})
	c.Cancel = cancel
	go func() {
		<-b.started
		<-b.started
		// The action may not have reached its host yet, and must be ended all the same.
		close(cancel)
	}()
	result := Run(t.Context(), c)
	if !result.Cancelled || len(result.Failures) != 1 || result.Failures[0].Outcome != host.Cancelled {
		t.Errorf("%+v", result)
	}
}
