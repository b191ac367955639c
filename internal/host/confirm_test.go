package host_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

const (
	lockOut = "mv .ssh/authorized_keys .ssh/away"
	letIn   = "mv .ssh/away .ssh/authorized_keys"
)

func confirmed(script string, within time.Duration, rescues ...string) host.Action {
	a := action(script)
	a.Confirmation.Within = within
	for _, rescue := range rescues {
		a.Confirmation.Rescues = append(a.Confirmation.Rescues, action(rescue))
	}
	return a
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestAnUnconfirmedActionIsRescuedUnderEveryShell(t *testing.T) {
	t.Parallel()
	for _, sh := range []string{"dash", "bash", "busybox", "mksh", "ksh93", "zsh", "yash", "posh"} {
		t.Run(sh, func(t *testing.T) {
			t.Parallel()
			server := sshtest.Start(t, sshtest.Options{Sh: sh})
			m := machine(t, targetOf(server))
			good := expect(t, m, confirmed("echo changed", time.Minute, ":>undone"), host.Succeeded)
			equal(t, string(good.Log), "changed\n")
			equal(t, exists(filepath.Join(server.Home, "undone")), false)

			a := confirmed(lockOut, time.Second, "sleep 0.2; echo first >>order", `echo "$V" >>order; echo letting in; `+letIn)
			a.Env, a.Confirmation.Rescues[1].Env = map[string]string{"V": "new"}, map[string]string{"V": "old"}
			result := expect(t, m, a, host.Failed)
			contains(t, result.Summary(), "no new log-in confirmed it within 1s", "the host has run its undo")
			contains(t, string(result.Log), "letting in")
			equal(t, read(t, filepath.Join(server.Home, "order")), "first\nold\n")
			equal(t, logOf(t, machine(t, targetOf(server)), action("echo in")), "in\n")
		})
	}
}

func TestAnActionThatEndsBadlyIsRescuedAtOnce(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	m := machine(t, targetOf(server))
	equal(t, expect(t, m, confirmed("exit 3", time.Hour, ":"), host.Failed).Summary(), "exit code 3; the host has run its undo")
	equal(t, expect(t, m, confirmed("exit 3", time.Hour, "exit 4"), host.Failed).Stuck, true)

	slow := confirmed("exec sleep 60", time.Hour, "sleep 0.3")
	// The undo's own time counts from its start.
	slow.Timeout, slow.Confirmation.Rescues[0].Timeout = 3*time.Second, 2500*time.Millisecond
	equal(t, expect(t, m, slow, host.TimedOut).Undone, true)

	waiting := confirmed(lockOut+"; echo ready", time.Hour, letIn)
	wait := begin(t, m, waiting)
	must(t, m.Cancel(t.Context(), waiting.Space, waiting.ID))
	equal(t, wait(host.Cancelled).Undone, true)

	// The launcher's parent is the supervisor.
	expect(t, m, confirmed("kill -KILL $PPID", time.Hour, ":>undone"), host.Lost)
	eventually(t, "the rescue", func() bool { return exists(filepath.Join(server.Home, "undone")) })

	unarmed := confirmed(":>ran", time.Hour, ":")
	unarmed.Confirmation.Rescues[0].User = "nobody-of-that-name"
	contains(t, expect(t, m, unarmed, host.Refused).Problem, "its undo could not be armed")
	equal(t, exists(filepath.Join(server.Home, "ran")), false)
}

func TestAHostRescuesItselfWithoutItsRunner(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	abandon := func(a host.Action) {
		ctx, kill := context.WithCancel(t.Context())
		pool := newPool(t, host.Settings{})
		go func() { _, _ = pool.Machine(targetOf(server)).Run(ctx, a) }()
		eventually(t, "the script", func() bool { return os.Remove(filepath.Join(server.Home, "count")) == nil })
		kill()
		pool.Close()
		write(t, filepath.Join(server.Home, "go"), "")
	}
	bad := confirmed(gated+"; rm go; "+lockOut, time.Second, letIn+"; :>undone")
	abandon(bad)
	eventually(t, "the rescue", func() bool { return exists(filepath.Join(server.Home, "undone")) })
	m := machine(t, targetOf(server))
	result, err := m.Collect(t.Context(), bad)
	must(t, err)
	equal(t, result.Outcome == host.Failed && result.Unconfirmed && result.Undone, true)

	// A later runner that comes in time confirms in the first one's place.
	good := confirmed(gated, time.Minute, "exit 1")
	abandon(good)
	result, err = m.Collect(t.Context(), good)
	must(t, err)
	equal(t, result.Outcome, host.Succeeded)
}

func TestTheConfirmingConnectionIsNewThroughTheBastion(t *testing.T) {
	t.Parallel()
	servers := sshtest.StartMany(t, 2)
	target, gate := targetOf(servers[0]), targetOf(servers[1])
	target.Bastion = &gate
	m := machine(t, target)
	expect(t, m, confirmed(":", time.Minute, ":"), host.Succeeded)
	atGate := "cd " + servers[1].Home + " && "
	equal(t, expect(t, m, confirmed(atGate+lockOut, 2*time.Second, atGate+letIn), host.Failed).Unconfirmed, true)
}

func TestAChangeThatOnlyCutsTheOldConnectionIsConfirmed(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	proxy, target := sshtest.StartProxy(t, server), targetOf(server)
	target.Port = proxy.Port
	// The old connection is not given up in this test's time.
	m := newPool(t, host.Settings{KeepAlive: time.Hour}).Machine(target)
	wait := begin(t, m, confirmed(gated, time.Minute, "exit 1"))
	armed := func() bool {
		found, _ := filepath.Glob(filepath.Join(server.Home, ".concerto/spaces/space/work.*/armed"))
		return found != nil
	}
	equal(t, armed(), true)
	proxy.BlackHole()
	write(t, filepath.Join(server.Home, "go"), "")
	eventually(t, "the confirmation", func() bool { return !armed() })
	proxy.Cut()
	wait(host.Succeeded)
}

func TestARescueIsArmedWithItsPrivileges(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"root", sshtest.Service} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			_, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(ALL) /bin/sh"}, loginPassword)
			m := machine(t, target)
			good := confirmed(":", time.Minute, "echo undone")
			good.Confirmation.Rescues[0].User = user
			equal(t, logOf(t, m, good), "")
			// The server has a sudoers file of its own.
			a := confirmed(`grep -q '^deploy ALL' /etc/sudoers && : >/etc/sudoers; exit 1`, time.Minute, "id -un")
			a.Sudo, a.Confirmation.Rescues[0].User = true, user
			result := expect(t, m, a, host.Failed)
			equal(t, result.Undone, true)
			contains(t, string(result.Log), user+"\n")
			expect(t, m, as(user, ":"), host.Refused)
		})
	}
}
