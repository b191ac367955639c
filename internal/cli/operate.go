package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"terraform-provider-concerto/internal/operate"
	"terraform-provider-concerto/internal/review"
	"terraform-provider-concerto/internal/store/workdir"
)

func operateCommand() *cli.Command {
	return &cli.Command{
		Name: "operate", Usage: "repeat plan and apply with nobody watching, and log each round as JSON", ArgsUsage: "[-- ARGUMENTS FOR THE PLAN]",
		Description: "It applies only changes of this provider's resources that tear nothing down, and logs any other plan for a person. Repairs go on meanwhile.\n\n" +
			examples("CONCERTO operate --every 30s --allow-teardown 'web-*'", "CONCERTO operate --once --cli tofu -- -var-file=prod.tfvars"),
		// An address may hold a comma.
		DisableSliceFlagSeparator: true, HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "every", Value: 30 * time.Second, Usage: "the `TIME` from one round's start to the next"},
			&cli.BoolFlag{Name: "once", Usage: "run one round, and exit with 1 if it fails, 3 if its plan is held, or 4 if an instance is not well"},
			&cli.StringFlag{Name: "cli", Value: "terraform", Usage: "the `PROGRAM` to run, such as tofu", TakesFile: true},
			&cli.StringSliceFlag{Name: "allow-teardown", Usage: "admit the teardown of instances that match `PATTERN`"},
			&cli.StringSliceFlag{Name: "allow", Usage: "admit changes of other resources whose addresses match `PATTERN`"},
			&cli.DurationFlag{Name: "grace", Value: 10 * time.Second, Usage: "the `TIME` that an apply gets after SIGTERM, before it is interrupted"},
		},
		Action: runLoop,
	}
}

func runLoop(ctx context.Context, c *cli.Command) error {
	if c.Duration("every") <= 0 || c.Duration("grace") < 0 {
		return fmt.Errorf("--every must be longer than zero, and --grace not negative; %w", errUsage)
	}
	arguments, err := operate.ReadArguments(c.Args().Slice())
	if err != nil {
		return fmt.Errorf("%w; %w", err, errUsage)
	}
	path, err := exec.LookPath(c.String("cli"))
	if err != nil {
		return fmt.Errorf("--cli: %w; %w", err, errUsage)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := operate.Loop{
		CLI: func(ctx context.Context, args ...string) *exec.Cmd {
			command := exec.CommandContext(ctx, path, args...)
			// A signal reaches Terraform through the loop alone. It takes a second one as the order to quit without saving.
			command.SysProcAttr, command.Env = ownProcessGroup(), append(os.Environ(), "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1")
			command.Cancel = func() error { return interruptGroup(command.Process) }
			return command
		},
		Arguments: arguments, Policy: review.Policy{Addresses: c.StringSlice("allow"), Teardowns: c.StringSlice("allow-teardown")},
		WorkDir: workdir.Dir(c.String("work-dir")), Every: c.Duration("every"), Once: c.Bool("once"), Grace: c.Duration("grace"),
		Log: c.Root().Writer,
	}.Run(ctx)
	code := map[operate.Result]exitCode{operate.Failed: 1, operate.Held: 3, operate.Degraded: 4}[result]
	if err == nil && code != 0 {
		return code
	}
	return err
}
