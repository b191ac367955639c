package host_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

func TestEveryKindOfHostBehavesAlike(t *testing.T) {
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		dir := filepath.Join(t.TempDir(), "it's a dir")
		exercise(t, newPool(t, host.Settings{LocalDir: dir}).Machine(host.Target{Local: true}))
	})
	for name, options := range map[string]sshtest.Options{
		"dash": {Sh: "dash"}, "bash": {Sh: "bash"}, "bash login": {LoginShell: "bash"}, "busybox": {Sh: "busybox"}, "dropbear": {Dropbear: true},
		"tcsh": {LoginShell: "tcsh"}, "fish": {LoginShell: "fish"}, "zsh": {LoginShell: "zsh"}, "noexec": {NoExec: true},
		"mksh": {Sh: "mksh"}, "lksh": {Sh: "lksh"}, "ksh93": {Sh: "ksh93"}, "posh": {Sh: "posh"}, "yash": {Sh: "yash"}, "zsh as sh": {Sh: "zsh"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sshtest.Start(t, options)
			for _, rc := range []string{".bashrc", ".tcshrc", ".zshenv", ".config/fish/config.fish"} {
				write(t, filepath.Join(server.Home, rc), "echo welcome\nprintf 'no newline'\n")
			}
			m := machine(t, targetOf(server))
			equal(t, logOf(t, m, action("pwd")), server.Home+"\n")
			exercise(t, m)
			if options.Sh != "" {
				exerciseFiles(t, m, server.Home, "")
			}
			if options.Sh != "" && options.LoginShell == "" && options.Sh != "busybox" && os.Getuid() == 0 {
				exerciseUser(t, m, "nobody")
			}
		})
	}
}

func exercise(t *testing.T, m *host.Machine) {
	exerciseShare(t, m)
	exerciseChecks(t, m)
	must(t, m.Lock(t.Context(), "shop", "me"))
	value := "-n it's \"$(echo code)\" `x` \\n \\\n\r\x01\x7f é %s!\n\n"
	a := action(`printf %s "$V"; cat "$F" "$BIG"; echo more >/dev/stderr; printf 'a=b=c\ntext<<END\n1\n\n2\nEND\n' >>"$CONCERTO_OUTPUT"`)
	big := "\x00" + strings.Repeat("0123456789", 20000)
	a.Env, a.Files = map[string]string{"V": value}, map[string]string{"F": value, "BIG": big}
	result := expect(t, m, a, host.Succeeded)
	equal(t, string(result.Log) == value+value+big+"more\n", true)
	equal(t, fmt.Sprint(result.Outputs), "map[a:b=c text:1\n\n2]")
	equal(t, result.Earlier, false)
	again := expect(t, m, a, host.Succeeded)
	equal(t, again.Earlier, true)
	equal(t, again.Outputs["a"], "b=c")

	locking := action("true")
	locking.Locks = []string{t.Name()}
	logOf(t, m, locking)

	equal(t, expect(t, m, action("exit 7"), host.Failed).ExitCode, 7)
	equal(t, expect(t, m, action("kill 0"), host.Failed).ExitCode, 143)
	equal(t, expect(t, m, action("kill -INT $$"), host.Failed).ExitCode, 130)
	equal(t, logOf(t, m, action("\uFEFF\r\n  #!/bin/sh -e\r\n  cat <<X\r\n   $unset.\r\n  X")), " .\n")

	daemon := strings.TrimSpace(logOf(t, m, action("sleep 300 & echo $!")))
	equal(t, alive(daemon), true)
	logOf(t, m, action("kill "+daemon))

	// On a busy machine a short timeout may end the script before it has a child.
	child := ""
	for timeout := 700 * time.Millisecond; child == "" && timeout < time.Minute; timeout *= 2 {
		slow := action("sleep 300 & echo $!; trap 'exit 0' TERM; wait")
		slow.Timeout = timeout
		child, _, _ = strings.Cut(string(expect(t, m, slow, host.TimedOut).Log), "\n")
	}
	equal(t, child != "" && !alive(child), true)

	endless := action("echo ready; exec sleep 300")
	wait := begin(t, m, endless)
	must(t, m.Cancel(t.Context(), endless.Space, endless.ID))
	wait(host.Cancelled)

	flood := logOf(t, m, action("yes 0123456789 | head -c 6000000; echo the end"))
	equal(t, len(flood) < 1<<20+100, true)
	equal(t, flood[max(0, len(flood)-8):], "the end\n")

	copied := action(`cat "$U"`)
	copied.Uploads = map[string]host.Upload{"U": upload(t, "payload")}
	equal(t, logOf(t, m, copied), "payload")

	must(t, m.SetMarker(t.Context(), "a/../b c", "it's 1"))
	marker, err := m.Marker(t.Context(), "a/../b c")
	must(t, err)
	equal(t, marker, "it's 1")
	ids, err := m.Runs(t.Context(), "space")
	must(t, err)
	contains(t, strings.Join(ids, " "), a.ID, copied.ID)
	must(t, m.Prune(t.Context(), "space", ids))
	collected, err := m.Collect(t.Context(), a)
	must(t, err)
	equal(t, collected.Outcome, host.NotStarted)
}

func upload(t *testing.T, content string) host.Upload {
	return host.Upload{Path: write(t, filepath.Join(t.TempDir(), "app.tar"), content), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}
}

func TestHundredActionsAtOnceShareOneConnection(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	m, shared := machine(t, targetOf(server)), upload(t, "x")
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() {
			// None ends before all have started.
			a := action(`touch at.$N; until set -- at.*; [ $# = 100 ]; do sleep 1; done; echo $N; ls -i "$U" >>copies`)
			a.Env, a.Uploads = map[string]string{"N": strconv.Itoa(i)}, map[string]host.Upload{"U": shared}
			if result, err := m.Run(t.Context(), a); err != nil || string(result.Log) != fmt.Sprintln(i) {
				t.Errorf("action %d: %+v, %v", i, result, err)
			}
		})
	}
	all.Wait()
	equal(t, strings.Count(server.Log(), "Accepted publickey"), 1)
	copies := read(t, server.Home+"/copies")
	first, _, _ := strings.Cut(copies, "\n")
	equal(t, strings.Count(copies, first), 100)
}

func BenchmarkActionsInSequence(b *testing.B) {
	m := machine(b, targetOf(sshtest.Start(b, sshtest.Options{})))
	must(b, m.Connect(b.Context()))
	for b.Loop() {
		expect(b, m, action("true"), host.Succeeded)
	}
}

func BenchmarkHundredHostsTenActionsEach(b *testing.B) {
	servers := sshtest.StartMany(b, 100)
	for b.Loop() {
		pool := ssh.NewPool(host.Settings{})
		var all sync.WaitGroup
		for _, server := range servers {
			for range 10 {
				all.Go(func() {
					if result, err := pool.Machine(targetOf(server)).Run(b.Context(), action("true")); result.Outcome != host.Succeeded {
						b.Error(result, err)
					}
				})
			}
		}
		all.Wait()
		pool.Close()
	}
}

func BenchmarkUploadGigabyte(b *testing.B) {
	m, path := machine(b, targetOf(sshtest.Start(b, sshtest.Options{}))), write(b, b.TempDir()+"/image", "")
	must(b, os.Truncate(path, 1<<30))
	a := action("true")
	a.Uploads = map[string]host.Upload{"U": {Path: path, SHA256: "49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14"}}
	for b.Loop() {
		expect(b, m, a, host.Succeeded)
		must(b, m.Clear(b.Context(), a.Space))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB-from-OS")
}

func BenchmarkLogIn(b *testing.B) {
	target := targetOf(sshtest.Start(b, sshtest.Options{}))
	for b.Loop() {
		pool := ssh.NewPool(host.Settings{})
		must(b, pool.Machine(target).Connect(b.Context()))
		pool.Close()
	}
}
