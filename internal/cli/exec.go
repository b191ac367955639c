package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"terraform-provider-concerto/internal/report"
)

// execute runs a command, and prints the progress lines that the providers under it write to a file.
func execute(_ context.Context, c *cli.Command) error {
	if !c.Args().Present() {
		return fmt.Errorf("exec takes a command, such as `exec -- terraform apply`; %w", errUsage)
	}
	progress, err := os.CreateTemp("", "concerto-progress-")
	if err != nil {
		return err
	}
	defer os.Remove(progress.Name())
	defer progress.Close()
	command := exec.Command(c.Args().First(), c.Args().Tail()...)
	command.Stdin, command.Stdout, command.Stderr = c.Root().Reader, c.Root().Writer, c.Root().ErrWriter
	command.Env = append(os.Environ(), report.ProgressVariable+"="+progress.Name())
	// Terraform takes a second interrupt as the order to stop without saving its state. A terminal sends Ctrl-C to it
	// by itself. Anything else reaches it through this process alone.
	atTerminal := isTerminal(command.Stdin)
	if !atTerminal {
		command.SysProcAttr = ownProcessGroup()
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		fmt.Fprintln(command.Stderr, "Error:", report.Plain(err.Error()))
		return exitCode(127)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	lines := lineRelay{from: bufio.NewReader(progress), to: command.Stdout}
	for ; ; lines.pass() {
		select {
		case <-time.After(pollInterval / 4):
		case s := <-signals:
			// The command may just have ended, so errors mean nothing.
			if !atTerminal && s == os.Interrupt {
				_ = interruptGroup(command.Process)
			} else if !atTerminal || s != os.Interrupt && s != syscall.SIGQUIT {
				_ = command.Process.Signal(s)
			}
		case err := <-ended:
			lines.pass()
			return exitOf(err)
		}
	}
}

// exitOf gives a command's end as a shell would.
func exitOf(err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if status, known := exit.Sys().(syscall.WaitStatus); known && status.Signaled() {
		return exitCode(128 + int(status.Signal()))
	}
	return exitCode(exit.ExitCode())
}

// lineRelay copies the whole lines of a file that grows.
type lineRelay struct {
	from *bufio.Reader
	to   io.Writer
	part string
}

func (r *lineRelay) pass() {
	for {
		text, err := r.from.ReadString('\n')
		if r.part += text; err != nil {
			return
		}
		fmt.Fprint(r.to, r.part)
		r.part = ""
	}
}
