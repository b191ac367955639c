package operate

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform-provider-concerto/internal/review"
)

// Limits of what a round keeps of Terraform's messages.
const maxMessages, maxMessageRunes = 20, 2000

// CLI makes the command that runs Terraform or OpenTofu. The context ends it.
type CLI func(ctx context.Context, args ...string) *exec.Cmd

// terraform runs the commands of one round.
type terraform struct {
	CLI
	dir, saved string
	lockWait   time.Duration
	round      *Round
}

func (t terraform) plan(ctx context.Context, args []string) (changes bool, err error) {
	// Of two equal flags the later counts.
	err = t.run(ctx, "", slices.Concat([]string{"plan", "-lock-timeout=" + t.lockWait.String()}, args,
		[]string{"-input=false", "-json", "-detailed-exitcode", "-out=" + t.saved})...)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == 2 {
		return true, nil
	}
	return false, err
}

func (t terraform) judge(ctx context.Context, policy review.Policy) (review.Verdict, error) {
	path := t.saved + ".json"
	if err := t.run(ctx, path, "show", "-no-color", "-json", t.saved); err != nil {
		return review.Verdict{}, err
	}
	shown, err := os.Open(path)
	if err != nil {
		return review.Verdict{}, err
	}
	defer shown.Close()
	return policy.Judge(shown)
}

// apply is interrupted only if it outlasts the context by the grace.
func (t terraform) apply(ctx context.Context, grace time.Duration) error {
	late, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, interrupt) })()
	return t.run(late, "", "apply", "-lock-timeout="+t.lockWait.String(), "-input=false", "-json", t.saved)
}

// run notes a command's messages in the round. They go to a file, since a pipe would end Terraform if the loop is killed.
func (t terraform) run(ctx context.Context, output string, args ...string) error {
	messages, err := os.Create(filepath.Join(t.dir, args[0]+".log"))
	if err != nil {
		return err
	}
	defer messages.Close()
	command := t.CLI(ctx, args...)
	command.Stdout, command.Stderr = messages, messages
	if output != "" {
		file, err := os.Create(output)
		if err != nil {
			return err
		}
		defer file.Close()
		command.Stdout = file
	}
	// After one interrupt Terraform saves its state and unlocks it, however long that takes.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	if err = command.Run(); err != nil {
		err = fmt.Errorf("%s %s: %w", filepath.Base(command.Path), args[0], err)
	}
	if _, seekErr := messages.Seek(0, 0); seekErr == nil {
		t.round.hear(bufio.NewReader(messages))
	}
	return err
}

// hear keeps the summaries and details of diagnostics. Their snippets could show values.
func (r *Round) hear(lines *bufio.Reader) {
	var plain []string
	for err := error(nil); err == nil; {
		var line []byte
		var message struct {
			Diagnostic struct{ Severity, Summary, Detail, Address string }
		}
		if line, err = lines.ReadBytes('\n'); json.Unmarshal(line, &message) != nil {
			if text := strings.Trim(string(line), " \r\n│╷╵"); text != "" && len(plain) < maxMessages {
				plain = append(plain, text)
			}
			continue
		}
		d := message.Diagnostic
		text := strings.Join(slices.DeleteFunc([]string{d.Address, d.Summary, d.Detail}, func(part string) bool { return part == "" }), ": ")
		switch d.Severity {
		case "error":
			r.Errors = keep(r.Errors, text)
		case "warning":
			r.Warnings = keep(r.Warnings, text)
		}
	}
	// Terraform prints some errors, such as a wrong flag, as plain text.
	if text := strings.Join(plain, " "); strings.Contains(text, "Error") {
		r.Errors = keep(r.Errors, text)
	}
}

func keep(messages []string, text string) []string {
	if runes := []rune(text); len(runes) > maxMessageRunes {
		text = string(runes[:maxMessageRunes]) + "…"
	}
	if len(messages) >= maxMessages || slices.Contains(messages, text) {
		return messages
	}
	return append(messages, text)
}

// fail tells a fault from a stop, and from another's work on the state.
func (r *Round) fail(ctx context.Context, err error) Result {
	says := func(summary string) bool {
		return slices.ContainsFunc(r.Errors, func(text string) bool { return strings.HasPrefix(strings.TrimPrefix(text, "Error: "), summary) })
	}
	switch {
	case ctx.Err() != nil:
		return Stopped
	case says("Error acquiring the state lock") || says("Saved plan is stale"):
		return Waiting
	case len(r.Errors) == 0:
		r.Errors = keep(r.Errors, err.Error())
	}
	return Failed
}
