package e2e

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestEstimatesAreLearned(t *testing.T) {
	s := newStory(t, tftest.Terraform)
	s.types["job"] = `{
	  initial     = "idle"
	  params      = { pause = { applied_by = [] } }
	  transitions = { work = { from = "idle", to = "idle", run = "sleep $PARAM_PAUSE", estimate = "1h" } }
	}`
	s.types["other"] = s.types["job"]
	job := func(name string, pause float64, round int) {
		s.set(name, "db", fmt.Sprintf(`type = "job", behaviors = ["work"], params = { pause = %v }, triggers = { work = %d }`, pause, round))
	}
	job("quick", 0, 1)
	job("slow", 2, 1)
	first := s.apply()
	basicExpect(t, "declared", []float64{first.Plan.MinSeconds, first.Plan.EstimatedSeconds, first.Plan.MaxSeconds}, []float64{3600, 3600, 3600})

	// A new instance goes by its type's others.
	job("new", 0, 1)
	second := s.apply().planned("new: work")
	if p := second.Plan; p.MinSeconds <= 0 || p.EstimatedSeconds < p.MinSeconds+0.5 || p.EstimatedSeconds < 1 || p.EstimatedSeconds >= first.LastRun.Seconds || p.MaxSeconds < 4 {
		t.Errorf("got %+v, want an estimate between the two measurements of a run of %v s", p, first.LastRun.Seconds)
	}

	// One that has been measured goes by itself.
	job("slow", 0, 2)
	third := s.apply()
	if p := third.Plan; p.MinSeconds < 2 || p.EstimatedSeconds > first.LastRun.Seconds+second.LastRun.Seconds {
		t.Errorf("got %+v, want its own measurement", p)
	}

	// The same change again takes what it took, from the apply's beginning to its end. The first deployment no longer counts.
	job("slow", 0, 3)
	if p, took := s.apply().Plan, third.LastRun.Seconds; p.MinSeconds != p.EstimatedSeconds || p.EstimatedSeconds > took+0.005 || p.EstimatedSeconds < took/2 || p.MaxSeconds <= p.EstimatedSeconds {
		t.Errorf("got %+v after an apply of %v s", p, took)
	}

	s.set("stranger", "db", `type = "other", behaviors = ["work"], params = { pause = 0 }, estimates = { work = "2h" }`)
	if estimate := s.settle().Plan.EstimatedSeconds; estimate <= 7200 || estimate > 7260 {
		t.Errorf("another type is estimated at %v s, want what was declared and the overhead", estimate)
	}
}

// onTerminal returns what a pseudo-terminal shows while the CLI runs on it.
func (s *story) onTerminal(args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), string(s.CLI), args...)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	terminal, err := pty.Start(cmd)
	if err != nil {
		s.t.Fatal(err)
	}
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // Linux ends it with EIO.
	if err := cmd.Wait(); err != nil {
		s.t.Fatalf("%v\n%s", err, shown)
	}
	return string(shown)
}

func TestProgressOnATerminal(t *testing.T) {
	t.Parallel()
	for _, cli := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			s := newStory(t, cli)
			// db does not start until the run has told of web's wait.
			s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, { start = merge(local.steps.start, {
			  estimate = "90s", timeout = "1m", run = "until grep -q 'waiting for' .concerto/runs/shop/*/events.jsonl; do sleep 0.1; done"
			}) }) })`
			s.set("db", "db", "")
			s.set("web", "web", "")
			s.write()
			s.Init()
			shown := s.onTerminal("apply", "-auto-approve", "-no-color")
			rest := shown
			for _, line := range []string{
				"create started, about 1m30s left", "started db.install on local", "waiting for db.sql to come up: web",
				"finished db.start in ", "started web.start on local", "done in ",
			} {
				var found bool
				if _, rest, found = strings.Cut(rest, "\nconcerto shop: "+line); !found {
					t.Fatalf("the terminal lacks %q at its place:\n%s", line, shown)
				}
			}

			s.rest = `provider "concerto" { progress = false }`
			s.write()
			if shown = s.onTerminal("destroy", "-auto-approve"); strings.Contains(shown, "concerto shop:") || !strings.Contains(shown, "Destroy complete") {
				t.Errorf("want the CLI's lines alone:\n%s", shown)
			}
		})
	}
}

// subcommand runs the provider's binary in the working directory, and returns its output and exit code.
func (s *story) subcommand(args ...string) (string, int) {
	cmd := exec.CommandContext(s.t.Context(), tftest.Binary(), args...)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	output, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); err != nil && !errors.As(err, &exit) {
		s.t.Error(err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func TestWatchLogsAndCancel(t *testing.T) {
	s := newStory(t, tftest.Tofu)
	expect := func(command string, code int, phrases ...string) {
		t.Helper()
		output, got := s.subcommand(strings.Fields(command)...)
		for _, phrase := range phrases {
			if got != code || !strings.Contains(output, phrase) {
				t.Errorf("%s: want exit code %d and %q, got %d:\n%s", command, code, phrase, got, output)
			}
		}
	}
	s.types["db"] = `merge(local.db_type, { transitions = merge(local.db_type.transitions, {
	  install = merge(local.steps.install, { run = "echo unpacked; ${local.log}" })
	  start   = merge(local.steps.start, { run = "echo warming up; ${local.log}; test -e warm || sleep 600" })
	}) })`
	s.set("db", "db", "")
	s.set("web", "web", "")
	s.write()
	apply := s.Start("apply", "-auto-approve")
	apply.Until("db.start and web.install", func() bool {
		output, _ := s.subcommand("logs", "web")
		return strings.Contains(output, "web.install on local: finished") && strings.Contains(s.Read("log"), "db.start")
	})
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		expect("watch", 1, "finished db.install", "cancelling", "FAILED db.start", "report.html")
	}()
	expect("logs db", 0, "unpacked", "db.start on local: started")
	expect("cancel", 0, "Asked the apply of shop")
	apply.Until("the apply to end", apply.Done)
	<-watched
	s.record(apply.Wait()).ran("db.install v1 1 > db.start v1 1", "web.install").Fails("cancel")
	expect("logs db", 0, "warming up")
	expect("cancel", 1, "no apply is running")

	s.Write("warm", "")
	s.settle().ran("db.start v1 1 > web.start db 1")
	expect("watch", 0, "No apply is running", "done in")
}
