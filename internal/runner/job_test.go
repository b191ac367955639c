package runner

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
)

// holdLocks has another apply hold some locks, until the returned function is called.
func holdLocks(t *testing.T, locks ...string) (release func()) {
	pool := host.NewPool(host.Settings{LocalDir: t.TempDir()})
	t.Cleanup(pool.Close)
	m, done := pool.Machine(host.Target{Local: true}), make(chan struct{})
	a := host.Action{Space: "s", ID: "1", Script: "touch held; exec sleep 300", Locks: locks, Title: "the neighbour"}
	go func() {
		defer close(done)
		_, _ = m.Run(t.Context(), a)
	}()
	for os.Remove("held") != nil {
		time.Sleep(10 * time.Millisecond)
	}
	return func() {
		_ = m.Cancel(t.Context(), a.Space, a.ID)
		<-done
	}
}

func TestAnActionThatIsLockedOutOwesNoUndoAndALockedOutUndoStaysOwed(t *testing.T) {
	s, lock := newStage(t), rand.Text()
	s.settings.LockWait = time.Millisecond
	types := func(lock string) string {
		return fmt.Sprintf(`"db": {"initial": "off", "transitions": {
			"start": {"from": "off", "to": "on", "undo": "stop", "locks": [%[1]q], "run": "echo start >>log; test -e ok"},
			"stop": {"from": "on", "to": "off", "locks": [%[1]q], "run": "echo stop >>log"}}}`, lock)
	}
	const lockedOut = "which is held by the neighbour"
	release := holdLocks(t, lock, "assembly:"+lock)
	s.expect(s.apply(types(lock), oneDB), lockedOut)
	s.expect(s.apply(types("assembly:"+lock), oneDB), "exit code 1")
	s.expect(s.apply(types(lock), oneDB), lockedOut)
	release()
	s.must(os.WriteFile("ok", nil, 0o600))
	s.expect(s.apply(types(lock), oneDB), "")
	if log, _ := os.ReadFile("log"); string(log) != "start\nstop\nstart\n" {
		t.Errorf("ran %q", log)
	}
}

func TestAnUndoBetweenAttemptsHoldsItsLocksOnlyWhileItRuns(t *testing.T) {
	s := newStage(t)
	// The first attempts fail only once both have begun. A stop fails if it meets the other.
	const types = `"db": {"initial": "off", "transitions": {
		"start": {"from": "off", "to": "on", "undo": "stop", "retries": 1, "retry_delay": 0, "timeout": "20s",
			"run": "[ ! -e $CONCERTO_INSTANCE ] || exit 0; touch $CONCERTO_INSTANCE; until [ -e a ] && [ -e b ]; do sleep 0.01; done; echo met >>log; false"},
		"stop": {"from": "on", "to": "off", "locks": ["assembly:stop"], "run": "mkdir alone; sleep 0.2; rmdir alone; echo stop >>log"}}}`
	const instances = `"a": {"type": "db", "host": "local", "behaviors": ["start"]}, "b": {"type": "db", "host": "local", "behaviors": ["start"]}`
	result := s.apply(types, instances)
	s.expect(result, "")
	if log, _ := os.ReadFile("log"); string(log) != "met\nmet\nstop\nstop\n" || len(result.Failures) > 0 {
		t.Errorf("ran %q, with the failures %+v", log, result.Failures)
	}
}

func TestManyRetriesLeaveFewReceipts(t *testing.T) {
	s := newStage(t)
	const types = `"db": {"initial": "off", "transitions": {
		"start": {"from": "off", "to": "on", "undo": "stop", "retries": 50, "retry_delay": 0, "outputs": ["o"],
			"run": "echo >>n; echo o=1 >$CONCERTO_OUTPUT; [ $(wc -l <n) -ge 30 ] || echo extra=1 >>$CONCERTO_OUTPUT"},
		"stop": {"from": "on", "to": "off", "run": "exit 1"}}}`
	result := s.apply(types, oneDB)
	if s.expect(result, ""); len(result.Failures) != 2 || result.Failures[1].Attempts != 29 {
		t.Errorf("want the first and the latest failed undo: %+v", result.Failures)
	}
	paths, err := filepath.Glob(s.settings.LocalDir + "/spaces/s/[1f]*")
	s.must(err)
	var files []os.FileInfo
	for _, path := range paths {
		file, err := os.Stat(path)
		if s.must(err); !slices.ContainsFunc(files, func(f os.FileInfo) bool { return os.SameFile(f, file) }) {
			files = append(files, file)
		}
	}
	if len(files) == 0 || len(files) > 65 {
		t.Errorf("59 runs left %d files", len(files))
	}
	if runs, _ := os.ReadFile("n"); len(runs) != 30 {
		t.Errorf("start has run %d times", len(runs))
	}
}
