package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

func TestActionRunsOnceAcrossBrokenLinks(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	proxy, target := sshtest.StartProxy(t, server), targetOf(server)
	target.Port = proxy.Port
	m := newPool(t, host.Settings{KeepAlive: 300 * time.Millisecond}).Machine(target)
	must(t, m.Lock(t.Context(), "shop", "me"))
	wait := begin(t, m, action(gated))
	for _, fault := range []func(){proxy.Cut, proxy.BlackHole, server.Restart} {
		before := proxy.Connections()
		fault()
		_, err := m.Runs(t.Context(), "space")
		must(t, err)
		equal(t, proxy.Connections() > before, true)
	}
	write(t, server.Home+"/go", "")
	equal(t, string(wait(host.Succeeded).Log), "ready\ndone\n")
	equal(t, read(t, server.Home+"/count"), "run\n")
	equal(t, errors.Is(machine(t, target).Lock(t.Context(), "shop", "other"), host.ErrBusy), true)
}

func TestAnotherPoolTakesOverLockAndAction(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	first, a := ssh.NewPool(host.Settings{}), action("sh -c 'until [ -e later ]; do sleep 0.05; done; seq 500000 && touch spoke' &\n"+gated)
	must(t, first.Machine(targetOf(server)).Lock(t.Context(), "shop", "first"))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		eventually(t, "the start", func() bool { return filesUnder(server.Home)[server.Home+"/count"] != "" })
		cancel()
	}()
	_, err := first.Machine(targetOf(server)).Run(ctx, a)
	equal(t, errors.Is(err, context.Canceled), true)
	first.Close()
	m := machine(t, targetOf(server))
	must(t, m.Lock(t.Context(), "shop", "second"))
	wait := begin(t, m, a)
	write(t, server.Home+"/go", "")
	equal(t, wait(host.Succeeded).Earlier, true)
	equal(t, read(t, server.Home+"/count"), "run\n")
	server.Stop()
	write(t, server.Home+"/later", "")
	eventually(t, "the daemon to write unhindered", func() bool { _, spoke := filesUnder(server.Home)[server.Home+"/spoke"]; return spoke })
}

func TestLeaseFreesTheLockOfASilentHolder(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	proxy, target := sshtest.StartProxy(t, server), targetOf(server)
	target.Port = proxy.Port
	must(t, newPool(t, host.Settings{Lease: time.Second, KeepAlive: time.Hour}).Machine(target).Lock(t.Context(), "shop", "first"))
	proxy.BlackHole()
	m := machine(t, targetOf(server))
	eventually(t, "the lease to end", func() bool { return m.Lock(t.Context(), "shop", "second") == nil })
}

func TestALockThatIsNotRenewedIsToldFromOneThatIs(t *testing.T) {
	t.Parallel()
	target := targetOf(sshtest.Start(t, sshtest.Options{}))
	must(t, newPool(t, host.Settings{Lease: time.Hour}).Machine(target).Lock(t.Context(), "shop", "first"))
	// By the longer lease, the holder has missed its renewals.
	for lease, want := range map[time.Duration]bool{time.Hour: false, 2 * time.Hour: true} {
		err := newPool(t, host.Settings{Lease: lease}).Machine(target).Lock(t.Context(), "shop", "second")
		lapsing, got := errors.AsType[*host.LapsingLockError](err)
		equal(t, errors.Is(err, host.ErrBusy), true)
		equal(t, got && lapsing.Left > 50*time.Minute, want)
	}
}

func TestReboots(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{Rebootable: true})
	m := machine(t, targetOf(server))
	surprised, killed, finished := action(gated), action("echo ready; sleep 300"), action("echo ready")
	killed.Reboots, finished.Reboots = true, true
	lost, cutOff, waiting := begin(t, m, surprised), begin(t, m, killed), begin(t, m, finished)
	server.Reboot()
	lost(host.Lost)
	cutOff(host.Succeeded)
	waiting(host.Succeeded)
	expect(t, m, surprised, host.Lost)
	equal(t, read(t, server.Home+"/count"), "run\n")
	idle := action("true")
	idle.Reboots, idle.Timeout = true, 2*time.Second
	contains(t, expect(t, m, idle, host.TimedOut).Problem, "reboot")
}

func TestSecretsAreMaskedAndLeaveTheHost(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	m := newPool(t, host.Settings{Secrets: []string{"hunter2", "first line\nsecond line"}}).Machine(targetOf(server))
	a := action(`printf hun; sleep 0.1; echo ter2 ok; sed 's/^/> /' "$F"; echo token=minted | tee "$CONCERTO_OUTPUT"; cat /proc/$$/cmdline /proc/$PPID/cmdline >commands; exit 1`)
	a.Env, a.Files, a.SensitiveOutputs = map[string]string{"S": "hunter2"}, map[string]string{"F": "first line\nsecond line\n"}, []string{"token"}
	equal(t, string(expect(t, m, a, host.Failed).Log), "*** ok\n> ***\n> ***\ntoken=***\n")
	_, err := m.Runs(t.Context(), a.Space)
	must(t, err)
	left := fmt.Sprint(filesUnder(server.Home))
	equal(t, strings.Contains(left, "hunter2") || strings.Contains(left, "first line"), false)
	cut := logOf(t, m, action("printf hunter2; head -c 1048572 /dev/zero"))
	equal(t, cut[:29], "[earlier output dropped]\n***\x00")
}

func TestRefusalsChecksAndPruningLeaveNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m := newPool(t, host.Settings{LocalDir: dir}).Machine(host.Target{Local: true})
	a, changed := action("true"), upload(t, "planned")
	write(t, changed.Path, "changed")
	a.Uploads = map[string]host.Upload{"U": changed}
	contains(t, expect(t, m, a, host.Refused).Problem, "U", "SHA-256")
	a.Uploads, a.Env = map[string]host.Upload{"U": upload(t, "x")}, map[string]string{"V": "\x00"}
	contains(t, expect(t, m, a, host.Refused).Problem, "V", "NUL")
	a.Env, a.Script = nil, `echo nonsense >"$CONCERTO_OUTPUT"`
	contains(t, expect(t, m, a, host.BadOutput).Problem, "line 1")
	must(t, m.Prune(t.Context(), a.Space, nil))
	contains(t, fmt.Sprint(filesUnder(dir)), "app.tar")
	must(t, m.Prune(t.Context(), a.Space, []string{a.ID}))
	result, err := m.Check(t.Context(), host.Action{Script: "exit 3"})
	must(t, err)
	equal(t, result.ExitCode, 3)
	eventually(t, "an empty directory", func() bool { return len(filesUnder(dir)) == 0 })
}

func TestFullDiskIsNamed(t *testing.T) {
	t.Parallel()
	m := machine(t, targetOf(sshtest.Start(t, sshtest.Options{HomeSize: "256k"})))
	a := action("true")
	a.Files = map[string]string{"F": strings.Repeat("x", 1<<20)}
	contains(t, expect(t, m, a, host.Refused).Problem, "disk full")
	filling := action(`cat /dev/zero >filler 2>/dev/null || :; echo a=b >"$CONCERTO_OUTPUT"`)
	contains(t, string(expect(t, m, filling, host.Failed).Log), ".concerto is full]")
	// The failed action's own files have gone since, and left a little room.
	var err error
	for i := 0; err == nil && i < 100; i++ {
		err = m.SetMarker(t.Context(), fmt.Sprint(i), "text")
	}
	contains(t, fmt.Sprint(err), ".concerto is full")
	contains(t, fmt.Sprint(m.Lock(t.Context(), "shop", "me")), ".concerto is full")
}

func TestSudo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ policy, password, problem string }{
		"no password": {"deploy ALL=(ALL) NOPASSWD: ALL", "", ""},
		"password":    {"deploy ALL=(ALL) ALL", "it's secret", ""},
		"missing":     {"deploy ALL=(ALL) ALL", "", "set sudo_password"},
		"wrong":       {"deploy ALL=(ALL) ALL", "other", "did not accept"},
		"requiretty":  {"Defaults requiretty\ndeploy ALL=(ALL) NOPASSWD: ALL", "", "!requiretty"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := targetOf(sshtest.Start(t, sshtest.Options{Password: "it's secret", Sudoers: c.policy}))
			target.Credentials = host.Credentials{Password: "it's secret", SudoPassword: c.password}
			m, a := machine(t, target), action(`id -u; echo "$V ready"; exec sleep 60`)
			a.Sudo, a.Env = true, map[string]string{"V": "kept"}
			if c.problem != "" {
				contains(t, expect(t, m, a, host.Refused).Problem, c.problem)
				return
			}
			wait := begin(t, m, a)
			must(t, m.Cancel(t.Context(), a.Space, a.ID))
			contains(t, string(wait(host.Cancelled).Log), "0\nkept ready\n")
		})
	}
}

func TestSudoThatLogsOutputLeavesTheLinkWhole(t *testing.T) {
	t.Parallel()
	_, target := unprivileged(t, sshtest.Options{Sudoers: logOutput(t) + "deploy ALL=(ALL) NOPASSWD: ALL"}, "")
	m, a := machine(t, target), action("head -c 1000000 /dev/zero")
	a.Sudo = true
	equal(t, len(logOf(t, m, a)), 1000000)
}

// Debian 12 has no sudo-rs, so a stand-in says its words.
func TestWordsOfSudoRsAreUnderstood(t *testing.T) {
	for _, c := range []struct{ said, password, problem string }{
		{"sudo-rs: interactive authentication is required", "", "set sudo_password"},
		{"sudo-rs: Maximum 3 incorrect authentication attempts", "wrong", "did not accept sudo_password"},
	} {
		bin := t.TempDir()
		must(t, os.Chmod(write(t, bin+"/sudo", "#!/bin/sh\necho "+c.said+" >&2; exit 1"), 0o700))
		must(t, os.Chmod(write(t, bin+"/id", "#!/bin/sh\necho 1000"), 0o700))
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		target := host.Target{Local: true, Credentials: host.Credentials{SudoPassword: c.password}}
		a := action("true")
		a.Sudo = true
		contains(t, expect(t, newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(target), a, host.Refused).Problem, c.problem)
	}
}

func TestLoginEnvironmentDoesNotDisturbTheProtocol(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{Sh: "bash", Config: []string{
		`ForceCommand cd && exec env TMOUT=1 SHELLOPTS=allexport:errexit:noclobber:noglob:nounset:xtrace /bin/sh`,
	}})
	m := machine(t, targetOf(server))
	must(t, m.Lock(t.Context(), "shop", "me"))
	equal(t, logOf(t, m, action(`{ sleep 1.5; echo late; } | { read -r word; echo "$word"; }`)), "late\n")
	silent := action("exec sleep 60")
	silent.Timeout = 1500 * time.Millisecond
	expect(t, m, silent, host.TimedOut)
	equal(t, expect(t, m, action("exit 7"), host.Failed).ExitCode, 7)
	ids, err := m.Runs(t.Context(), "space")
	must(t, err)
	equal(t, len(ids), 3)
}
