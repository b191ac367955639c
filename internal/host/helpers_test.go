package host_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// TestMain keeps the user's keys, agent and known_hosts out of the tests.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	_ = os.Setenv("HOME", home)
	_ = os.Unsetenv("SSH_AUTH_SOCK")
	m.Run()
	_ = os.RemoveAll(home)
}

func targetOf(s *sshtest.Server) host.Target {
	return host.Target{Address: s.Address, Port: s.Port, User: s.User, Credentials: host.Credentials{PrivateKey: s.Key.Private}, ConnectTimeout: 30 * time.Second}
}

func newPool(t testing.TB, settings host.Settings) *host.Pool {
	pool := ssh.NewPool(settings)
	t.Cleanup(pool.Close)
	return pool
}

func machine(t testing.TB, target host.Target) *host.Machine {
	return newPool(t, host.Settings{}).Machine(target)
}

func action(script string) host.Action {
	return host.Action{Space: "space", ID: rand.Text(), Script: script, Timeout: time.Minute}
}

func expect(t testing.TB, m *host.Machine, a host.Action, want host.Outcome) host.Result {
	t.Helper()
	result, err := m.Run(t.Context(), a)
	if err != nil || result.Outcome != want {
		t.Fatalf("got %s (exit code %d, problem %q, log %.300q, error %v), want %s", result.Outcome, result.ExitCode, result.Problem, result.Log, err, want)
	}
	return result
}

func logOf(t testing.TB, m *host.Machine, a host.Action) string {
	t.Helper()
	return string(expect(t, m, a, host.Succeeded).Log)
}

// begin runs an action that prints "ready", and returns a function that waits for its end.
func begin(t *testing.T, m *host.Machine, a host.Action) func(host.Outcome) host.Result {
	t.Helper()
	var result host.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = m.Run(t.Context(), a)
		done <- err
	}()
	eventually(t, "the action to be ready", func() bool {
		log, err := m.Tail(t.Context(), a)
		must(t, err)
		return bytes.Contains(log, []byte("ready"))
	})
	return func(want host.Outcome) host.Result {
		t.Helper()
		if err := <-done; err != nil || result.Outcome != want {
			t.Fatalf("got %s (log %q, error %v), want %s", result.Outcome, result.Log, err, want)
		}
		return result
	}
}

// gated counts its runs in the file "count" and waits for the file "go".
const gated = "echo run >>count; echo ready; until [ -e go ]; do sleep 0.05; done; echo done"

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

// filesUnder returns the content of every regular file.
func filesUnder(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			files[path] = string(content)
		}
		return nil
	})
	return files
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.500s, want %.500s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%.500q lacks %q", text, part)
		}
	}
}
