package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestManyRetriesKeepTheFirstAndTheLatestAttempts(t *testing.T) {
	const attempts = 2345
	r := begin(t, Options{WorkDir: t.TempDir(), Assembly: "shop"})
	for n := 1; n <= attempts; n++ {
		try := Action{Instance: "db", Transition: "start", Attempt: n, Scripted: true}
		r.Started(try)
		r.Finished(try, Outcome{Summary: "exit code 1", Log: fmt.Appendf(nil, "try %d.", n), Again: n < attempts})
		if n < attempts {
			undo := Action{Instance: "db", Transition: "stop", Attempt: n, Undo: true, Scripted: true}
			r.Started(undo)
			r.Finished(undo, Outcome{OK: true, Log: []byte("undone"), Again: true})
		}
	}
	page := finish(t, r, Result{})
	expect(t, page, "try 1.", "try 5.", "try 2341.", "try 2345.", "<dd>4689", "4669 attempts are left out")
	logs, err := filepath.Glob(r.dir.file("logs/*"))
	if err != nil || len(logs) != 4*KeptAttempts || len(page) > 100_000 {
		t.Errorf("%d logs and a report of %d bytes: %v", len(logs), len(page), err)
	}
	events, _, err := r.dir.Events(0)
	if err != nil || len(events) > 600 {
		t.Fatalf("%d events: %v", len(events), err)
	}
	narrator := Narrator{}
	expect(t, narrator.TellAll(events), "2344 actions finished, 2345 failed")
	for attempt, want := range map[int]string{1: "try 1.", 50: "not kept", attempts: "try 2345."} {
		i := slices.IndexFunc(events, func(e Event) bool { return e.Kind == KindFinished && e.Attempt == attempt })
		if log, err := r.dir.ReadLog(events[i]); err != nil || !strings.Contains(string(log), want) {
			t.Errorf("attempt %d has the log %q: %v", attempt, log, err)
		}
	}
	if err := os.Remove(logs[0]); err != nil {
		t.Fatal(err)
	}
	if _, err := r.dir.ReadLog(events[slices.IndexFunc(events, func(e Event) bool { return e.Log != "" })]); err == nil {
		t.Error("a first log that is missing should be an error")
	}
}
