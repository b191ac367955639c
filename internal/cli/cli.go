// Package cli is the provider's command line. It works from the work directory and from what Terraform prints, and reaches no host.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v3"

	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/review"
)

const program = "terraform-provider-concerto"

// errUsage is the cause of a mistake on the command line.
var errUsage = errors.New("see --help")

// exitCode ends the program without a message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// Run runs the command in args, which leave out the program's name, and returns the exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cli.Command{
		Name: program, Usage: "review a plan, follow an apply, or operate with nobody watching", Reader: stdin, Writer: stdout, ErrWriter: stderr,
		Description: "Terraform starts this program by itself. Run it by hand in the directory of your configuration.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "work-dir", Value: ".concerto", Usage: "the provider's work_dir, as a `DIR`", TakesFile: true},
			&cli.StringFlag{Name: "assembly", Usage: "the `NAME` of an assembly, if there are several"},
		},
		Commands: commands(),
		Action: func(_ context.Context, c *cli.Command) error {
			if !c.Args().Present() {
				return fmt.Errorf("a command is required; %w", errUsage)
			}
			return fmt.Errorf("unknown command %q; %w", c.Args().First(), errUsage)
		},
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: func(c *cli.Command) { c.Hidden = false },
		ExitErrHandler:                  func(context.Context, *cli.Command, error) {},
	}
	for _, c := range append(root.Commands, root) {
		c.OnUsageError = func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			return fmt.Errorf("%w; %w", err, errUsage)
		}
	}
	err := root.Run(context.Background(), append([]string{program}, args...))
	if code, silent := errors.AsType[exitCode](err); silent || err == nil {
		return int(code)
	}
	if fmt.Fprintln(stderr, "Error:", report.Plain(err.Error())); errors.Is(err, errUsage) || errors.Is(err, review.ErrInput) {
		return 2
	}
	return 1
}

func examples(lines ...string) string {
	return "Examples:\n  " + strings.ReplaceAll(strings.Join(lines, "\n  "), "CONCERTO", program)
}

func workspaceOf(c *cli.Command) workspace {
	return workspace{workDir: c.String("work-dir"), assembly: c.String("assembly"), out: c.Root().Writer}
}

// plain makes the action of a command that takes no argument.
func plain(action func(*cli.Command) error) cli.ActionFunc {
	return func(_ context.Context, c *cli.Command) error {
		if c.Args().Present() {
			return fmt.Errorf("%s takes no argument; %w", c.Name, errUsage)
		}
		return action(c)
	}
}

func commands() []*cli.Command {
	return []*cli.Command{{
		Name: "review", Usage: "describe a saved plan in Markdown, for a pull request",
		Description: examples("terraform show -json plan | CONCERTO review", "terraform show -json plan | CONCERTO review --json"),
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "list every step as JSON"},
			&cli.BoolFlag{Name: "program", Usage: "add the whole program"},
		},
		Action: plain(reviewPlan),
	}, {
		Name: "status", Usage: "list the instances, and exit with 1 unless all are ok or drained",
		Description: examples("terraform show -json | CONCERTO status"),
		Action:      plain(showStatus),
	}, {
		Name: "exec", Usage: "run a command with the progress lines in its output", ArgsUsage: "-- COMMAND...", StopOnNthArg: new(1),
		Description: examples("CONCERTO exec -- terraform apply plan"),
		Action:      execute,
	}, {
		Name: "watch", Usage: "follow the running apply to its end, or replay the last one",
		Description: examples("CONCERTO watch --wait"),
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "wait", Usage: "if no apply is running, wait for the next"}},
		Action:      plain(func(c *cli.Command) error { return workspaceOf(c).watch(c.Bool("wait")) }),
	}, {
		Name: "logs", Usage: "print the output of an instance's actions in its latest run", ArgsUsage: "INSTANCE", HideHelpCommand: true,
		Description: examples("CONCERTO logs db", "CONCERTO logs --follow db"),
		Flags: []cli.Flag{&cli.BoolFlag{
			Name: "follow", Aliases: []string{"f"}, Usage: "go on until the apply ends, with what running actions print; without INSTANCE, for all",
		}},
		Action: func(_ context.Context, c *cli.Command) error {
			if c.Bool("follow") && c.NArg() <= 1 {
				return workspaceOf(c).followLogs(c.Args().First())
			} else if c.NArg() != 1 {
				return fmt.Errorf("logs takes the name of one instance; %w", errUsage)
			}
			return workspaceOf(c).logs(c.Args().First())
		},
	}, {
		Name: "cancel", Usage: "have the running apply start nothing new, and end its actions",
		Description: examples("CONCERTO cancel --assembly shop"),
		Action:      plain(func(c *cli.Command) error { return workspaceOf(c).cancel() }),
	}, operateCommand()}
}
