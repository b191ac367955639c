package operate

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/review"
)

// CLI makes the command that runs Terraform or OpenTofu. The end of the context interrupts it, once. Terraform then
// saves its state and unlocks it, however long that takes.
type CLI func(ctx context.Context, args ...string) *exec.Cmd

// terraform runs the commands of one round, with its files in dir.
type terraform struct {
	CLI
	arguments       Arguments
	dir             string
	lockWait, grace time.Duration
	// planned is what the plan has printed, which tells what CLI this is.
	planned messages
}

// call is one command. Of two equal flags the later counts, so the user's stand between defaults and words.
type call struct {
	command         string
	defaults, words []string
	purposes        purpose
	env             []string
	// output takes the standard output, apart from the messages.
	output *os.File
}

func (t *terraform) saved() string { return filepath.Join(t.dir, "plan") }

// locking is a call that locks the state.
func (t *terraform) locking(command string, purposes purpose, words ...string) call {
	return call{
		command: command, defaults: []string{"-lock-timeout=" + t.lockWait.String()}, purposes: purposes | forRunning,
		words: slices.Concat([]string{"-input=false", "-json"}, words),
	}
}

func (t *terraform) plan(ctx context.Context) (m messages, err error) {
	t.planned, err = t.run(ctx, t.locking("plan", forPlan|forVariables, "-out="+t.saved()))
	return t.planned, err
}

func (t *terraform) apply(ctx context.Context) (messages, error) {
	purposes := forSaving
	if t.planned.appliesWithVariables() {
		purposes |= forVariables
	}
	return t.runGracefully(ctx, t.locking("apply", purposes, t.saved()))
}

// appliesWithVariables is false for a CLI without ephemeral variables, which refuses any beside a saved plan.
func (m messages) appliesWithVariables() bool {
	first := "go1.10"
	if m.tofu {
		first = "go1.11"
	}
	number, _, _ := strings.Cut(m.version, "-")
	return m.version == "" || version.Compare("go"+number, first) >= 0
}

// refresh plans with -refresh-only, in place of the round's plan. It keeps to the targets and what they depend on, if there
// are any. An `apply -refresh-only` would save a call, but does not pass an interrupt on to the provider.
func (t *terraform) refresh(targets []string, order report.RepairOrder) call {
	c := t.locking("plan", forVariables, "-refresh-only", "-out="+t.saved())
	for _, address := range targets {
		c.words = append(c.words, "-target="+address)
	}
	c.env = []string{report.RepairVariable + "=" + order.String()}
	return c
}

func (t *terraform) readPlan(ctx context.Context) (plan review.Saved, m messages, err error) {
	m, err = t.show(ctx, []string{t.saved()}, func(shown io.Reader) (err error) {
		plan, err = review.ReadSaved(shown)
		return err
	})
	return plan, m, err
}

func (t *terraform) readUnwell(ctx context.Context) (unwell map[string]string, m messages, err error) {
	var path []string
	if state, given := t.arguments.last("state"); given {
		path = []string{state.value}
	}
	m, err = t.show(ctx, path, func(shown io.Reader) (err error) {
		unwell, err = review.Unwell(shown)
		return err
	})
	return unwell, m, err
}

func (t *terraform) show(ctx context.Context, path []string, read func(io.Reader) error) (messages, error) {
	output, err := os.Create(filepath.Join(t.dir, "shown.json"))
	if err != nil {
		return messages{}, err
	}
	defer output.Close()
	c := call{command: "show", words: slices.Concat([]string{"-no-color", "-json"}, path), output: output}
	if t.planned.tofu {
		// Only OpenTofu encrypts, and only its `show` takes variables.
		c.purposes = forVariables
	}
	m, err := t.run(ctx, c)
	if err != nil {
		return m, err
	}
	if _, err := output.Seek(0, io.SeekStart); err != nil {
		return m, err
	}
	if err := read(output); err != nil {
		return m, fmt.Errorf("reading the output of `show -json`: %w", err)
	}
	return m, nil
}

// runGracefully interrupts a call only if it outlasts the context by the grace.
func (t *terraform) runGracefully(ctx context.Context, c call) (messages, error) {
	late, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(t.grace, interrupt) })()
	return t.run(late, c)
}

// run takes a call for failed if it reports an error, since wrappers change exit codes. The 2 of -detailed-exitcode is none.
func (t *terraform) run(ctx context.Context, c call) (messages, error) {
	given, inherited := t.arguments.pick(c.command, c.purposes)
	command := t.CLI(ctx, slices.Concat([]string{c.command}, c.defaults, given, c.words)...)
	command.Env = slices.Concat(command.Environ(), inherited, c.env)
	if c.output != nil {
		command.Stdout = c.output
	}
	m, err := runLogged(ctx, command, filepath.Join(t.dir, c.command+".log"))
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil && len(m.errors) > 0:
		err = errors.New("it has reported an error")
	case err == nil, exited && exit.ExitCode() == 2 && c.command == "plan" && len(m.errors) == 0:
		return m, nil
	}
	m.errors = keep(m.errors, m.plain)
	return m, fmt.Errorf("%s %s: %w", filepath.Base(command.Path), c.command, err)
}

// runLogged sends a command's messages to a file, since a pipe would end Terraform if the loop is killed.
func runLogged(ctx context.Context, command *exec.Cmd, path string) (messages, error) {
	written, err := os.Create(path)
	if err != nil {
		return messages{}, err
	}
	if command.Stdout == nil {
		command.Stdout = written
	}
	command.Stderr = written
	_ = markWriters(written) // Without locks, the loop only cannot wait for what a wrapper leaves.
	ended := errors.Join(command.Run(), written.Close())
	log, err := os.Open(path)
	if err != nil {
		return messages{}, err
	}
	defer log.Close()
	if ctx.Err() != nil && command.ProcessState != nil && !command.ProcessState.Exited() {
		// The interrupt has killed a wrapper, whose Terraform is still saving the state.
		_ = awaitWriters(log)
	}
	return readMessages(log), ended
}
