package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

const loginPassword = "it's \\secret"

// unprivileged starts a server whose login is not root.
func unprivileged(t *testing.T, options sshtest.Options, sudoPassword string) (*sshtest.Server, host.Target) {
	options.Password = loginPassword
	server := sshtest.Start(t, options)
	must(t, os.Chmod(server.Home, 0o700))
	target := targetOf(server)
	target.Credentials = host.Credentials{Password: loginPassword, SudoPassword: sudoPassword}
	return server, target
}

func as(user, script string) host.Action {
	a := action(script)
	a.User = user
	return a
}

func logOutput(t *testing.T) string { return "Defaults log_output, iolog_dir=" + t.TempDir() + "\n" }

func TestActionRunsAsItsUser(t *testing.T) {
	t.Parallel()
	// No policy lets the login become root.
	const free, asks = "deploy ALL=(service) NOPASSWD: /bin/sh", "deploy ALL=(service) /bin/sh"
	for name, c := range map[string]struct{ policy, password string }{
		"no password": {free, ""}, "needless password": {free, loginPassword},
		"password and log_output": {logOutput(t) + asks, loginPassword},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, target := unprivileged(t, sshtest.Options{Sudoers: c.policy}, c.password)
			m := machine(t, target)
			equal(t, logOf(t, m, as(sshtest.Service, "echo $HOME; pwd")), "/nonexistent\n/\n")
			exerciseUser(t, m, sshtest.Service)
			if c.password == "" {
				own := strings.TrimSpace(logOf(t, m, as(sshtest.Service, "mktemp -d")))
				t.Cleanup(func() { _ = os.RemoveAll(own) })
				exerciseFiles(t, m, own, sshtest.Service)
			}
		})
	}
}

func exerciseUser(t *testing.T, m *host.Machine, user string) {
	value, big := "it's `x` \\n\n", "\x00"+strings.Repeat("0123456789", 20000)
	a := as(user, `id -un; printf %s "$V"; cat "$F" "$BIG"; "$U" >/dev/stderr; [ ! -x "$PLAIN" ]; echo "dir=${F%/*}" >>"$CONCERTO_OUTPUT"`)
	program := upload(t, "#!/bin/sh\necho ${0##*/}")
	must(t, os.Chmod(program.Path, 0o755))
	a.Env, a.Files = map[string]string{"V": value}, map[string]string{"F": value, "BIG": big, "EMPTY": ""}
	a.Uploads, a.Sudo, a.Locks = map[string]host.Upload{"U": program, "PLAIN": upload(t, "x")}, true, []string{t.Name()}
	result := expect(t, m, a, host.Succeeded)
	equal(t, strings.Replace(string(result.Log), big, "BIG", 1), user+"\n"+value+value+"BIGapp.tar\n")
	contains(t, result.Outputs["dir"], "/tmp/")
	_, err := os.Stat(result.Outputs["dir"])
	equal(t, errors.Is(err, os.ErrNotExist), true)

	equal(t, expect(t, m, as(user, "exit 7"), host.Failed).ExitCode, 7)
	equal(t, checkLog(expectCheck(t, m, checksAs("id -un; exit 1", user)[0], host.Failed)), user+"\n")
	equal(t, expect(t, m, as(user, "kill 0"), host.Failed).ExitCode, 143)

	// The daemon writes more than a pipe holds once the action is over, and then becomes `sleep`.
	daemon := strings.TrimSpace(logOf(t, m, as(user, `(while [ -e "$CONCERTO_OUTPUT" ]; do sleep 0.05; done; seq 100000; exec sleep 60) & echo $!`)))
	eventually(t, "the daemon to write unhindered", func() bool { return read(t, "/proc/"+daemon+"/comm") == "sleep\n" })
	logOf(t, m, as(user, "kill "+daemon))

	endless := as(user, "sleep 60 & echo $! ready; wait")
	wait := begin(t, m, endless)
	must(t, m.Cancel(t.Context(), endless.Space, endless.ID))
	child, _, _ := strings.Cut(string(wait(host.Cancelled).Log), " ")
	equal(t, alive(child), false)

	slow := as(user, "exec sleep 60")
	slow.Timeout = 200 * time.Millisecond
	expect(t, m, slow, host.TimedOut)
}

func TestFilesOfAUserArePrivateAndOutliveTheApply(t *testing.T) {
	t.Parallel()
	_, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(service) NOPASSWD: ALL"}, "")
	first := ssh.NewPool(host.Settings{})
	a := as(sshtest.Service, `echo "$F" "$U" "$CONCERTO_OUTPUT" "$0" ready; until [ -e "$F.go" ]; do sleep 0.05; done; echo "a=$(cat "$F")" >"$CONCERTO_OUTPUT"`)
	a.Files, a.Uploads = map[string]string{"F": "kept"}, map[string]host.Upload{"U": upload(t, "x")}
	ctx, kill := context.WithCancel(t.Context())
	go func() { _, _ = first.Machine(target).Run(ctx, a) }()
	m := machine(t, target)
	var paths []string
	eventually(t, "the start", func() bool {
		log, err := m.Tail(t.Context(), a)
		must(t, err)
		paths = strings.Fields(string(log))
		return len(paths) == 5
	})
	kill()
	first.Close()
	for _, path := range paths[:4] {
		stranger := exec.Command("cat", path)
		stranger.Env, stranger.SysProcAttr = []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		said, _ := stranger.CombinedOutput()
		contains(t, string(said), "Permission denied")
	}
	write(t, paths[0]+".go", "")
	result, err := m.Collect(t.Context(), a)
	must(t, err)
	equal(t, fmt.Sprint(result.Outcome, result.Outputs), "succeeded map[a:kept]")
}

func TestUserThatNeedsNoCopiesOrCannotBeHad(t *testing.T) {
	t.Parallel()
	server, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(root) ALL"}, loginPassword)
	m := machine(t, target)
	refused := as(sshtest.Service, "id -un")
	contains(t, expect(t, m, refused, host.Refused).Problem, "sudo refused to run /bin/sh as service")
	contains(t, expect(t, m, as("it's nobody", "true"), host.Refused).Problem, `"it's nobody"`, "no such account")
	refused.User = "root"
	equal(t, logOf(t, m, refused), "root\n")
	login := as(server.User, `id -un; echo "${SUDO_USER-none}"`)
	login.Sudo = true
	equal(t, logOf(t, m, login), "deploy\nnone\n")
}

func TestRootNeedsNoSudoToChangeAccounts(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		t.Skip("only root can change accounts")
	}
	// This server's PATH has the tools of busybox alone, and Debian builds it without su.
	server := sshtest.Start(t, sshtest.Options{Sh: "busybox"})
	must(t, os.Symlink("/bin/su", filepath.Join(server.Home, "../bin/su")))
	exerciseUser(t, machine(t, targetOf(server)), "nobody")
}

func TestUploadKeepsItsExecuteBit(t *testing.T) {
	t.Parallel()
	m := newPool(t, host.Settings{LocalDir: filepath.Join(t.TempDir(), "host")}).Machine(host.Target{Local: true})
	program := upload(t, "#!/bin/sh\necho hello")
	run := func(want host.Outcome) {
		a := action(`"$U"`)
		a.Uploads = map[string]host.Upload{"U": program}
		expect(t, m, a, want)
	}
	run(host.Failed)
	must(t, os.Chmod(program.Path, 0o755))
	run(host.Succeeded)
	must(t, m.Clear(t.Context(), "space"))
	run(host.Succeeded)
}

// Debian 12 has no sudo-rs, so stand-ins read the password in other ways than sudo does. They change no account.
func TestHowSudoReadsItsPasswordDoesNotMatter(t *testing.T) {
	for name, c := range map[string]struct {
		reads string
		want  host.Outcome
	}{
		"through a buffer": {"sleep 0.1; dd bs=8192 count=1 >/dev/null 2>&1", host.Succeeded},
		"not at all":       {":", host.Succeeded},
		"again and again":  {"cat >/dev/null", host.TimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			sudo := "#!/bin/sh\n[ $1 != -n ] || exit 1\n" + c.reads + "\nuntil [ \"$1\" = /bin/sh ]; do shift; done; exec \"$@\""
			must(t, os.Chmod(write(t, bin+"/sudo", sudo), 0o700))
			t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			code := "touch " + bin + "/ran"
			target := host.Target{Local: true, Credentials: host.Credentials{SudoPassword: code}}
			a := as("nobody", `wc -l <"$F"`)
			a.Files = map[string]string{"F": strings.Repeat(code+"\n", 1000)}
			if c.want == host.TimedOut {
				a.Timeout = 100 * time.Millisecond
			}
			result := expect(t, newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(target), a, c.want)
			equal(t, string(result.Log), map[host.Outcome]string{host.Succeeded: "1000\n"}[c.want])
			_, err := os.Stat(bin + "/ran")
			equal(t, errors.Is(err, os.ErrNotExist), true)
		})
	}
}
