package host_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// lockName is a name that no other test uses, since all share /tmp.
func lockName() string { return "it's $(apt) " + rand.Text() }

func locked(script string, locks ...string) host.Action {
	a := action(script)
	a.Locks, a.Title = locks, `db.install of assembly "red"`
	return a
}

// stranger is the local machine as another state, with its own work directory, sees it.
func stranger(t *testing.T, wait time.Duration) *host.Machine {
	return newPool(t, host.Settings{LocalDir: t.TempDir(), LockWait: wait}).Machine(host.Target{Local: true})
}

// hold starts an action that runs until the returned function is called.
func hold(t *testing.T, m *host.Machine, a host.Action) (release func()) {
	t.Helper()
	a.Script = "echo ready; exec sleep 300"
	wait := begin(t, m, a)
	return func() {
		must(t, m.Cancel(t.Context(), a.Space, a.ID))
		wait(host.Cancelled)
	}
}

// whenWaiting makes an action call a function when it first has to wait.
func whenWaiting(a *host.Action, then func()) {
	once := sync.OnceFunc(then)
	a.OnWait = func(obstacle string) {
		if obstacle != "" {
			once()
		}
	}
}

func TestLocksKeepRacingAppliesApart(t *testing.T) {
	t.Parallel()
	dir, x, y := t.TempDir(), lockName(), lockName()
	var all sync.WaitGroup
	for i := range 6 {
		m := stranger(t, 0)
		all.Go(func() {
			for range 2 {
				script := `cd "$DIR"; mkdir inside; echo >>runs; sleep 0.02; rmdir inside`
				a := locked(script, [][]string{{x, y}, {y, x}, {x}}[i%3]...)
				a.Env = map[string]string{"DIR": dir}
				if result, err := m.Run(t.Context(), a); result.Outcome != host.Succeeded || result.Earlier {
					t.Errorf("%+v, %v", result, err)
				}
			}
		})
	}
	all.Wait()
	equal(t, len(read(t, dir+"/runs")), 12)
}

func TestAWaitForALockEndsAndNamesTheHolder(t *testing.T) {
	t.Parallel()
	for _, sh := range []string{"dash", "bash", "busybox"} {
		t.Run(sh, func(t *testing.T) {
			t.Parallel()
			target, x, y := targetOf(sshtest.Start(t, sshtest.Options{Sh: sh})), lockName(), lockName()
			release := hold(t, machine(t, target), locked("", x))
			m, a := newPool(t, host.Settings{LockWait: time.Millisecond}).Machine(target), locked("true", y, x)
			a.Space = "other"
			result := expect(t, m, a, host.Refused)
			contains(t, result.Problem, fmt.Sprintf(`the lock %q, which is held by db.install of assembly "red"`, x))
			equal(t, result.LockedOut, true)
			release()
			equal(t, expect(t, m, a, host.Succeeded).Earlier, false)
		})
	}
}

func TestAWaitingActionHoldsNoLockAndKeepsItsTimeout(t *testing.T) {
	t.Parallel()
	x, y := lockName(), lockName()
	release := hold(t, stranger(t, 0), locked("", x))
	a := locked("true", x, y)
	a.Timeout = 2 * time.Second
	whenWaiting(&a, func() {
		expect(t, stranger(t, 0), locked("sleep 2", y), host.Succeeded)
		release()
	})
	equal(t, expect(t, stranger(t, 0), a, host.Succeeded).Waited >= a.Timeout, true)
}

func TestAWaitForALockCanBeCancelledOrInterrupted(t *testing.T) {
	t.Parallel()
	x, m := lockName(), stranger(t, 0)
	defer hold(t, stranger(t, 0), locked("", x))()
	a := locked("true", x)
	whenWaiting(&a, func() { must(t, m.Cancel(t.Context(), a.Space, a.ID)) })
	contains(t, expect(t, m, a, host.Refused).Problem, "cancelled while it waited")

	ctx, interrupt := context.WithCancel(t.Context())
	whenWaiting(&a, interrupt)
	_, err := m.Run(ctx, a)
	equal(t, errors.Is(err, context.Canceled), true)
	result, err := m.Collect(t.Context(), a)
	must(t, err)
	equal(t, result.Outcome, host.NotStarted)
}

func TestALockLastsExactlyAsLongAsItsAction(t *testing.T) {
	t.Parallel()
	x, dir := lockName(), t.TempDir()
	settings := host.Settings{LocalDir: dir}
	first, impatient := ssh.NewPool(settings), stranger(t, time.Millisecond)
	m := first.Machine(host.Target{Local: true})
	daemon := strings.TrimSpace(logOf(t, m, locked("sleep 300 & echo $!", x)))
	expect(t, impatient, locked("kill "+daemon, x), host.Succeeded)
	expect(t, m, locked("exit 1", x), host.Failed)
	expect(t, impatient, locked("true", x), host.Succeeded)

	a := locked(`echo $PPID $$ >"$PIDS"; exec sleep 300`, x)
	a.Env = map[string]string{"PIDS": dir + "/pids"}
	go func() { _, _ = m.Run(t.Context(), a) }()
	eventually(t, "the start", func() bool { return filesUnder(dir)[dir+"/pids"] != "" })
	supervisor, script, _ := strings.Cut(read(t, dir+"/pids"), " ")
	first.Close()
	expect(t, impatient, locked("true", x), host.Refused)

	// The next apply attaches to the run, and does not wait for the lock that the run holds.
	next := newPool(t, settings).Machine(host.Target{Local: true})
	logOf(t, next, action("kill -KILL -"+supervisor))
	expect(t, next, a, host.Lost)
	expect(t, impatient, locked("true", x), host.Refused)
	logOf(t, next, action("kill -KILL "+script))
	expect(t, stranger(t, 0), locked("true", x), host.Succeeded)
}

func TestARebootFreesLocks(t *testing.T) {
	t.Parallel()
	server, x := sshtest.Start(t, sshtest.Options{Rebootable: true}), lockName()
	lost := begin(t, machine(t, targetOf(server)), locked("echo ready; sleep 300", x))
	a := locked("true", x)
	whenWaiting(&a, server.Reboot)
	expect(t, machine(t, targetOf(server)), a, host.Succeeded)
	lost(host.Lost)
}

func TestAnActionWhoseHostGoesAwayDuringItsWaitHasNotStarted(t *testing.T) {
	t.Parallel()
	server, x := sshtest.Start(t, sshtest.Options{}), lockName()
	defer hold(t, stranger(t, 0), locked("", x))()
	target := targetOf(server)
	target.ConnectTimeout = 2 * time.Second
	m, a := machine(t, target), locked("true", x)
	eventually(t, "a connection", func() bool { return m.Probe(t.Context(), time.Minute) == nil })
	whenWaiting(&a, server.Stop)
	contains(t, expect(t, m, a, host.Refused).Problem, "unreachable")
}

func TestLocksHoldAcrossAccountsAndSudo(t *testing.T) {
	t.Parallel()
	target := targetOf(sshtest.Start(t, sshtest.Options{Password: "pw", Sudoers: "deploy ALL=(ALL) NOPASSWD: ALL"}))
	target.Credentials = host.Credentials{Password: "pw"}
	user := newPool(t, host.Settings{LockWait: time.Millisecond}).Machine(target)
	root, x := stranger(t, time.Millisecond), lockName()
	for _, sudo := range []bool{false, true} {
		a := locked("true", x)
		a.Sudo = sudo
		release := hold(t, root, locked("", x))
		expect(t, user, a, host.Refused)
		release()
		release = hold(t, user, a)
		expect(t, root, locked("true", x), host.Refused)
		release()
	}
}
