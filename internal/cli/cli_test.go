package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/report"
)

func check(t *testing.T, dir, line string, code int, phrases ...string) {
	t.Helper()
	var out strings.Builder
	if got := Run(append(strings.Fields(line), "--work-dir", dir), strings.NewReader("no JSON"), &out, &out); got != code {
		t.Errorf("%s: exit code %d, want %d\n%s", line, got, code, &out)
	}
	for _, phrase := range phrases {
		if !strings.Contains(out.String(), phrase) {
			t.Errorf("%s: %q is missing from\n%s", line, phrase, &out)
		}
	}
}

func TestCommands(t *testing.T) {
	dir, cancelled := t.TempDir(), make(chan struct{})
	check(t, dir, "--help", 0, "logs", "review", "completion")
	check(t, dir, "logs --help", 0, "INSTANCE", "Examples:")
	check(t, dir, "completion bash", 0, "complete ")
	check(t, dir, "watch --wiat", 2, "wiat")
	check(t, dir, "review", 2, "Pipe in the output of `terraform show -json PLAN`")
	check(t, dir, "status", 2, "Pipe in the output of `terraform show -json`")
	check(t, dir, "operate --every 0s", 2, "--every must be longer than zero")
	check(t, dir, "operate --cli no-such-program", 2, "--cli", "no-such-program")
	check(t, dir, "operate apply", 2, `"apply" cannot be an argument`)
	check(t, dir, "wach", 2, `unknown command "wach"`)
	check(t, dir, "logs", 2, "one instance")
	check(t, dir, "cancel", 1, "no apply is running")

	blog, err := report.Begin(report.Options{WorkDir: dir, Assembly: "blog"})
	if err != nil {
		t.Fatal(err)
	}
	shop, err := report.Begin(report.Options{WorkDir: dir, Assembly: "shop", OnCancel: func() { close(cancelled) }})
	if err != nil {
		t.Fatal(err)
	}
	check(t, dir, "cancel", 1, "--assembly: blog, shop")
	check(t, dir, "-assembly=shp watch", 1, "there are: blog, shop")
	if _, err := blog.End(report.Result{OK: true}); err != nil {
		t.Fatal(err)
	}
	check(t, dir, "watch --assembly blog", 0, "No apply is running", "report.html")

	start := report.Action{Instance: "db", Transition: "start", Host: "a", Scripted: true}
	shop.Started(start)
	check(t, dir, "cancel", 0, "apply of shop")
	go func() {
		select {
		case <-cancelled:
		case <-time.After(time.Minute):
		}
		shop.Finished(start, report.Outcome{Summary: "cancelled", Log: []byte("\x1b[1mrecovering\r\n")})
		_, _ = shop.End(report.Result{Message: "cancelled"})
	}()
	check(t, dir, "watch --assembly shop", 1, "started db.start on a", "cancelling", "FAILED db.start")
	check(t, dir, "logs db", 0, "db.start on a: failed: cancelled\nrecovering\n")
	check(t, dir, "logs web", 1, "instances with logs: [db]")
}

func TestWatchEndsWhenTheProcessDied(t *testing.T) {
	dir := t.TempDir()
	run := filepath.Join(dir, "runs", "shop", "1")
	if err := os.MkdirAll(run, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"lock": "", "events.jsonl": `{"event":"begin","text":"create started"}` + "\n" + `{"eve`} {
		if err := os.WriteFile(filepath.Join(run, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	check(t, dir, "watch", 1, "create started", "process died")
	check(t, dir, "cancel", 1, "no apply is running")
}
