//go:build unix

package tftest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds a wait for something that should come at once, even on a loaded machine.
const patience = 2 * time.Minute

// Process is a CLI that runs in the background, in a session of its own with the provider.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	done           chan struct{}
}

// Start starts a command. It is killed at the end of the test if it still runs.
func (w *Workspace) Start(args ...string) *Process {
	w.t.Helper()
	if args[0] == "init" {
		w.initialized = true
	} else if !w.initialized {
		w.Init()
	}
	env := slices.Clone(w.Env)
	for _, command := range []string{"init", "validate", "plan", "apply", "destroy", "refresh", "import", "show"} {
		env = append(env, "TF_CLI_ARGS_"+command+"=-no-color")
	}
	return w.start(env, w.program, args...)
}

// Shell starts a script in the workspace. It ends at the first command that fails.
func (w *Workspace) Shell(script string) *Process {
	w.t.Helper()
	return w.start(w.Env, "/bin/sh", "-ec", script)
}

func (w *Workspace) start(env []string, program string, args ...string) *Process {
	w.t.Helper()
	words := slices.Concat(w.Prefix, []string{program}, args)
	// Not the test's context, which ends before a cleanup can run destroy.
	p := &Process{t: w.t, cmd: exec.CommandContext(context.Background(), words[0], words[1:]...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = w.Dir, env, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	w.check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The exit code is in ProcessState.
		close(p.done)
	}()
	w.t.Cleanup(func() { p.Kill() })
	return p
}

// Output is what the process has printed so far.
func (p *Process) Output() string { return p.stdout.String() }

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal to the CLI alone. A CLI that has ended is left in peace.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the CLI and the provider at once, as a cancelled CI job does.
func (p *Process) Kill() Result {
	if !p.Done() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // It may just have ended.
	}
	return p.Wait()
}

// Done reports whether the CLI has ended.
func (p *Process) Done() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Until waits for a condition, and fails the test if the CLI ends first.
func (p *Process) Until(what string, condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		over := p.Done() || time.Now().After(deadline)
		if condition() {
			return
		}
		if over {
			p.t.Fatalf("waited in vain for %s:\n%s%s", what, p.stdout.String(), p.stderr.String())
		}
	}
}

// Wait waits for the CLI to end.
func (p *Process) Wait() Result {
	<-p.done
	return Result{
		Code: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String(),
		t: p.t, command: strings.Join(p.cmd.Args, " "),
	}
}

// Result is what a command did. Its methods fail the test, and can be chained.
type Result struct {
	Code           int
	Stdout, Stderr string

	t       testing.TB
	command string
}

// Text is all the output with white space collapsed, which undoes the CLI's line wrapping.
func (r Result) Text() string { return strings.Join(strings.Fields(r.Stdout+"\n"+r.Stderr), " ") }

// OK expects success.
func (r Result) OK() Result {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("%s: exit code %d\n%s%s", r.command, r.Code, r.Stdout, r.Stderr)
	}
	return r
}

// Fails expects an error whose output has all the phrases.
func (r Result) Fails(phrases ...string) Result {
	r.t.Helper()
	if r.Code != 1 {
		r.t.Fatalf("%s: exit code %d, want 1\n%s%s", r.command, r.Code, r.Stdout, r.Stderr)
	}
	return r.Says(phrases...).Omits("Provider produced", "Plugin did not respond")
}

// Says expects every phrase in Text.
func (r Result) Says(phrases ...string) Result {
	r.t.Helper()
	return r.expect(phrases, true, "lacks")
}

// Omits expects none of the phrases in Text.
func (r Result) Omits(phrases ...string) Result {
	r.t.Helper()
	return r.expect(phrases, false, "has")
}

func (r Result) expect(phrases []string, present bool, complaint string) Result {
	r.t.Helper()
	text := r.Text()
	if wrong := slices.DeleteFunc(slices.Clone(phrases), func(s string) bool { return strings.Contains(text, s) == present }); len(wrong) > 0 {
		r.t.Fatalf("%s: the output %s %q\n%s%s", r.command, complaint, wrong, r.Stdout, r.Stderr)
	}
	return r
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
