//go:build unix

package operate

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/store/workdir"
)

const (
	emptyPlan  = `echo '{"format_version":"1.2","planned_values":{}}'`
	outputPlan = `echo '{"format_version":"1.2","planned_values":{},"output_changes":{"o":{"actions":["update"]}}}'`
)

func failWith(summary, detail string) string {
	return `echo '{"diagnostic":{"severity":"error","summary":"` + summary + `","detail":"` + detail + `"}}'`
}

// playOnce runs `--once` on a CLI that has a script for each command. It returns the rounds, and the calls without the loop's own paths.
func playOnce(t *testing.T, scripts map[string]string, words ...string) (rounds []Round, calls []string) {
	t.Helper()
	arguments, err := ReadArguments(words)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	var log strings.Builder
	_, err = Loop{
		CLI: func(ctx context.Context, args ...string) *exec.Cmd {
			calls = append(calls, regexp.MustCompile(`/\S*/plan`).ReplaceAllString(strings.Join(args, " "), "PLAN"))
			command := exec.CommandContext(ctx, "sh", "-c", scripts[args[0]])
			command.Dir = dir
			return command
		},
		Arguments: arguments, WorkDir: workdir.Dir(dir), Every: 50 * time.Millisecond, Once: true, Log: &log,
	}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(log.String()) {
		var round Round
		if err := json.Unmarshal([]byte(line), &round); err != nil {
			t.Fatal(err)
		}
		rounds = append(rounds, round)
	}
	return rounds, calls
}

func TestEachCallGetsTheArgumentsThatItTakes(t *testing.T) {
	const running, variables = "-parallelism=2 -lock-timeout=1m -state=s", "-var=a=1 -var-file=f "
	for version, want := range map[string]struct{ show, apply string }{
		`"terraform":"1.11.4"`: {"", variables}, `"tofu":"1.11.5"`: {variables, variables}, `"terraform":"1.3.9"`: {"", ""},
	} {
		_, calls := playOnce(t, map[string]string{"plan": `echo '{"type":"version",` + version + `}'`, "show": outputPlan},
			strings.Fields("-target x -var a=1 -var-file=f -replace=y -refresh=false -parallelism 2 -lock-timeout=1m -state=s -backup=b")...)
		if !slices.Equal(calls, []string{
			"plan -lock-timeout=1s -target=x " + variables + "-replace=y -refresh=false " + running + " -input=false -json -out=PLAN",
			"show " + want.show + "-no-color -json PLAN",
			"apply -lock-timeout=1s " + want.apply + running + " -backup=b -input=false -json PLAN",
			"show " + want.show + "-no-color -json s",
		}) {
			t.Errorf("%s:\n%s", version, strings.Join(calls, "\n"))
		}
	}
}

func TestTheResultFollowsWhatTheCLISaysAndNotItsExitCode(t *testing.T) {
	once := func(script string) string { return "test -e seen || { touch seen; " + script + "; exit 1; }" }
	for name, c := range map[string]struct {
		plan, show, apply string
		want              []Result
	}{
		"changes behind 0":     {"", "echo '[command]terraform show'; " + outputPlan, "", []Result{Applied}},
		"nothing behind 2":     {"exit 2", emptyPlan, "exit 1", []Result{Steady}},
		"an error behind 0":    {"", outputPlan, failWith("Broken", ""), []Result{Failed}},
		"a crash in the apply": {"", outputPlan, "exit 2", []Result{Failed}},
		"no JSON":              {"", "", "", []Result{Failed}},
		"a plan that failed":   {"", `echo '{"format_version":"1.2","planned_values":{},"errored":true}'`, "", []Result{Failed}},
		"a refusal":            {failWith("Error acquiring the state lock", "invalid auth") + "; exit 1", "", "", []Result{Failed}},
		"a lock":               {once(failWith("Error acquiring the state lock", "already locked")), emptyPlan, "", []Result{Waiting, Steady}},
		"a stale plan":         {"", outputPlan, once(failWith("Saved plan is stale", "")), []Result{Waiting, Applied}},
	} {
		rounds, _ := playOnce(t, map[string]string{"plan": c.plan, "show": c.show, "apply": c.apply})
		same := func(r Round, want Result) bool {
			return r.Result == want && (r.Errors != nil) == (want == Failed || want == Waiting)
		}
		if !slices.EqualFunc(rounds, c.want, same) {
			t.Errorf("%s: %+v, want %v", name, rounds, c.want)
		}
	}
}

func TestAStopWaitsForWhatAKilledWrapperLeaves(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	dir := t.TempDir()
	wrapper := exec.CommandContext(t.Context(), "sh", "-c", "(sleep 0.2; touch saved) & kill $$")
	wrapper.Dir = dir
	_, ended := runLogged(ctx, wrapper, filepath.Join(dir, "log"))
	if _, err := os.Stat(filepath.Join(dir, "saved")); err != nil || ended == nil {
		t.Errorf("it has returned %v, and %v", ended, err)
	}
}
