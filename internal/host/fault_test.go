package host_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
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
	first, a := host.NewPool(host.Settings{}), action("sh -c 'until [ -e later ]; do sleep 0.05; done; seq 500000 && touch spoke' &\n"+gated)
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

func TestFullDiskRefuses(t *testing.T) {
	t.Parallel()
	m := machine(t, targetOf(sshtest.Start(t, sshtest.Options{HomeSize: "256k"})))
	a := action("true")
	a.Files = map[string]string{"F": strings.Repeat("x", 1<<20)}
	contains(t, expect(t, m, a, host.Refused).Problem, "disk full")
	logOf(t, m, action("cat /dev/zero >filler || true"))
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
