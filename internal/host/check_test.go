package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// outlast keeps a check running until the host reads its log, since no pipe holds that much.
const outlast = "head -c 200000 /dev/zero; "

func check(script string) host.Action {
	return host.Action{Script: script, Timeout: time.Minute, LogOnFailure: true}
}

func expectCheck(t testing.TB, m *host.Machine, a host.Action, want host.Outcome) host.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	result, err := m.Check(ctx, a)
	if err != nil || result.Outcome != want {
		t.Fatalf("%q: got %s (exit code %d, problem %q, log %.300q, error %v), want %s", a.Script, result.Outcome, result.ExitCode, result.Problem, result.Log, err, want)
	}
	return result
}

func checkLog(result host.Result) string { return strings.TrimLeft(string(result.Log), "\x00") }

// exerciseChecks tries each case with a script that ends at once, and with one that takes its time.
func exerciseChecks(t *testing.T, m *host.Machine) {
	value := "-n it's \"$(echo code)\" `x` \\n \\\n\r\x01\x7f é %s!\n\n"
	for _, lead := range []string{"", outlast} {
		equal(t, checkLog(expectCheck(t, m, check(lead+"echo unread; cat"), host.Succeeded)), "")

		a := check(lead + `printf %s "$V"; cat "$F"; printf '\377 hunter2' >/dev/stderr; exit 75`)
		a.Env, a.Files, a.Mask = map[string]string{"V": value}, map[string]string{"F": value + "\x00"}, []string{"hunter2"}
		result := expectCheck(t, m, a, host.Failed)
		equal(t, fmt.Sprint(result.ExitCode, checkLog(result)), "75"+value+value+"\x00\xff ***")

		equal(t, expectCheck(t, m, check(lead+`echo a=b >"$CONCERTO_OUTPUT"`), host.Succeeded).Outputs["a"], "b")
		equal(t, expectCheck(t, m, check(lead+"kill 0"), host.Failed).ExitCode, 143)

		// The daemon writes more than a pipe holds once the check is over, and then becomes `sleep`.
		a = check(lead + `(while [ -s "$0" ]; do sleep 0.05; done; seq 100000; exec sleep 60) & echo $!`)
		a.LogOnFailure = false
		daemon := strings.TrimSpace(checkLog(expectCheck(t, m, a, host.Succeeded)))
		eventually(t, "the daemon to write unhindered", func() bool { return read(t, "/proc/"+daemon+"/comm") == "sleep\n" })
		expectCheck(t, m, check("kill "+daemon), host.Succeeded)
	}
	// No stream of the long-lived shell reaches the script.
	surroundings := action("umask; pwd; ls /proc/self/fd; cut -d ' ' -f 19 /proc/self/stat")
	equal(t, checkLog(expectCheck(t, m, surroundings, host.Succeeded)), logOf(t, m, surroundings))
	equal(t, expectCheck(t, m, check("#!/no/such/interpreter\n"), host.Failed).ExitCode, 127)

	// On a busy machine a short timeout may end the script before it has a child.
	child := ""
	for timeout := 200 * time.Millisecond; child == "" && timeout < 20*time.Second; timeout *= 2 {
		slow := check("sleep 300 & echo $!; trap 'exit 0' TERM; wait")
		slow.Timeout = timeout
		child, _, _ = strings.Cut(checkLog(expectCheck(t, m, slow, host.TimedOut)), "\n")
	}
	equal(t, child != "" && !alive(child), true)
}

func TestACheckHasABoundedLogAndAnyTimeout(t *testing.T) {
	t.Parallel()
	m := localMachine(t)
	flood := checkLog(expectCheck(t, m, check("yes 0123456789 | head -c 6000000; echo the end; exit 1"), host.Failed))
	equal(t, len(flood) < 1<<20+100 && strings.HasSuffix(flood, "the end\n"), true)
	brief, endless := check("exec sleep 300"), check(outlast)
	brief.Timeout, endless.Timeout = time.Microsecond, 0
	expectCheck(t, m, brief, host.TimedOut)
	expectCheck(t, m, endless, host.Succeeded)
}

func TestACheckIsEndedBeforeItHasItsProcessGroup(t *testing.T) {
	bin := t.TempDir()
	must(t, os.Chmod(write(t, bin+"/setsid", "#!/bin/sh\n[ $1 != -f ] || exit 1\nwhile :; do sleep 0.1; done"), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	a := check("true")
	a.Timeout = 50 * time.Millisecond
	expectCheck(t, localMachine(t), a, host.TimedOut)
}

func TestACheckWhoseTimerIsKilledHasNotTimedOut(t *testing.T) {
	bin := t.TempDir()
	must(t, os.Chmod(write(t, bin+"/sleep", "#!/bin/sh\ncase $1 in *.*) kill $$ ;; esac; exec /bin/sleep $1"), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	m, stuck := localMachine(t), check("exec /bin/sleep 300")
	expectCheck(t, m, check("/bin/sleep 0.2"), host.Succeeded)
	stuck.Timeout = 500 * time.Millisecond
	expectCheck(t, m, stuck, host.TimedOut)
}

func TestACheckThatLosesItsAttendantOrItsFilesIsLost(t *testing.T) {
	t.Parallel()
	m := localMachine(t)
	for _, lead := range []string{"", outlast} {
		expectCheck(t, m, check(lead+"kill -KILL $PPID"), host.Lost)
		expectCheck(t, m, check(lead+`rm -r "${CONCERTO_OUTPUT%/*}"`), host.Lost)
	}
	expectCheck(t, m, check("true"), host.Succeeded)
}

func TestACheckEndsWithItsContextOrItsLinkAndLeavesNoSecret(t *testing.T) {
	t.Parallel()
	for _, cut := range []bool{false, true} {
		server := sshtest.Start(t, sshtest.Options{})
		proxy, target := sshtest.StartProxy(t, server), targetOf(server)
		target.Port, target.RetryFor = proxy.Port, 500*time.Millisecond
		m, a := machine(t, target), check(`echo "$S"; sleep 300 & cat /proc/$$/cmdline /proc/$PPID/cmdline >commands; echo $! >child; wait`)
		a.Env, a.Files = map[string]string{"S": "hunter2"}, map[string]string{"F": "hunter2"}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error)
		go func() {
			_, err := m.Check(ctx, a)
			ended <- err
		}()
		eventually(t, "the start", func() bool { return filesUnder(server.Home)[server.Home+"/child"] != "" })
		if cut {
			server.Stop()
			equal(t, errors.Is(<-ended, host.ErrUnreachable), true)
		} else {
			cancel()
			equal(t, errors.Is(<-ended, context.Canceled), true)
		}
		eventually(t, "the end of the check", func() bool { return !alive(read(t, server.Home+"/child")) })
		proxy.Cut()
		eventually(t, "the secret to go", func() bool { return !strings.Contains(fmt.Sprint(filesUnder(server.Home)), "hunter2") })
	}
}

func TestACheckKeepsItsTimeoutBehindASilentLink(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	proxy, target := sshtest.StartProxy(t, server), targetOf(server)
	target.Port = proxy.Port
	m, a := newPool(t, host.Settings{KeepAlive: time.Hour}).Machine(target), check("echo $$ >pid; exec sleep 300")
	a.Timeout = 2 * time.Second
	go func() { _, _ = m.Check(t.Context(), a) }()
	eventually(t, "the start", func() bool { return filesUnder(server.Home)[server.Home+"/pid"] != "" })
	proxy.BlackHole()
	eventually(t, "the timeout", func() bool { return !alive(read(t, server.Home+"/pid")) })
}

// together runs checks at once, and returns their results in order.
func together(t *testing.T, m *host.Machine, checks ...host.Action) []host.Result {
	results := make([]host.Result, len(checks))
	var all sync.WaitGroup
	for i, a := range checks {
		all.Go(func() {
			var err error
			if results[i], err = m.Check(t.Context(), a); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	return results
}

func checksAs(script string, users ...string) (checks []host.Action) {
	for _, user := range users {
		a := check(script)
		a.User = user
		checks = append(checks, a)
	}
	return checks
}

func TestAllChecksOfAHostShareOneRoundTrip(t *testing.T) {
	t.Parallel()
	server, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(ALL) ALL"}, loginPassword)
	relay := sshtest.StartProxy(t, server)
	target.Port = relay.Port
	m, checks := machine(t, target), checksAs(`echo well; echo >>"$RUNS"`, "", "", "", server.User, "root", "root", sshtest.Service, sshtest.Service)
	runs := write(t, filepath.Join(server.Home, "../runs"), "")
	must(t, os.Chmod(runs, 0o666))
	for i := range checks {
		checks[i].Env = map[string]string{"RUNS": runs}
	}
	must(t, m.Connect(t.Context()))
	relay.Answers.Lock()
	ended := make(chan []host.Result, 1)
	go func() { ended <- together(t, m, checks...) }()
	eventually(t, "all to run before any answer", func() bool { return len(read(t, runs)) == len(checks) })
	relay.Requests.Lock()
	defer relay.Requests.Unlock()
	relay.Answers.Unlock()
	eventually(t, "all to end without another request", func() bool { return len(ended) > 0 })
	for _, result := range <-ended {
		equal(t, result.Outcome, host.Succeeded)
	}
}

func TestChecksRunAsTheirUsers(t *testing.T) {
	t.Parallel()
	server, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(ALL) NOPASSWD: ALL"}, "")
	results := together(t, machine(t, target), checksAs("id -un; exit 1", "", server.User, "root", sshtest.Service, "missing")...)
	for i, want := range []string{"deploy\n", "deploy\n", "root\n", "service\n", ""} {
		equal(t, string(results[i].Log), want)
	}
	equal(t, results[4].Outcome == host.Refused && results[4].NoAccount, true)
}

func TestChecksThatStartTogetherTryAWrongPasswordOnce(t *testing.T) {
	bin := t.TempDir()
	tries := filepath.Join(bin, "tries")
	must(t, os.Chmod(write(t, bin+"/sudo", "#!/bin/sh\necho >>"+tries+"; sleep 0.1; echo 1 incorrect password attempt >&2; exit 1"), 0o700))
	must(t, os.Chmod(write(t, bin+"/id", "#!/bin/sh\n[ $# = 1 ] && echo 1000 || echo 0"), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	m := newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(host.Target{Local: true, Credentials: host.Credentials{SudoPassword: "wrong"}})
	for _, result := range together(t, m, checksAs("true", "root", "root", "root", "root", "root")...) {
		contains(t, result.Problem, "did not accept sudo_password")
	}
	equal(t, read(t, tries), "\n")
}

func BenchmarkChecksInSequence(b *testing.B) {
	for name, script := range map[string]string{"silent": "true", "printing": "echo well", "failing": "echo sick; exit 1"} {
		b.Run(name, func(b *testing.B) {
			m, want := machine(b, targetOf(sshtest.Start(b, sshtest.Options{}))), host.Succeeded
			if name == "failing" {
				want = host.Failed
			}
			must(b, m.Connect(b.Context()))
			for b.Loop() {
				expectCheck(b, m, check(script), want)
			}
		})
	}
}

// BenchmarkFloorOfACheck only starts a script in a process group of its own: without files, a log or a timeout, and one at a time.
func BenchmarkFloorOfACheck(b *testing.B) {
	m := machine(b, targetOf(sshtest.Start(b, sshtest.Options{})))
	must(b, m.Connect(b.Context()))
	for b.Loop() {
		must(b, m.Do(b.Context(), "setsid /bin/sh -euc true"))
	}
}
