// Package cli is the provider's command line. It needs only the work directory.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/report"
)

const usage = `Usage: terraform-provider-concerto COMMAND [OPTIONS]

Terraform starts this program by itself. Run it by hand, in the directory of
your configuration, to look at an apply.

Commands:
  watch            follow the running apply to its end, or replay the last one
  logs INSTANCE    print the output of the instance's actions in its latest run
  cancel           have the running apply start nothing new and end its actions

Options:
  --work-dir DIR   the provider's work_dir (default .concerto)
  --assembly NAME  which assembly, if there are several
  --help           show this text
`

type command struct {
	workDir, assembly string
	out               io.Writer
}

// Run runs the command in args, which leave out the program's name, and returns the exit code.
func Run(args []string, stdout, stderr io.Writer) int {
	c := command{out: stdout}
	words, err := c.parse(args)
	if errors.Is(err, flag.ErrHelp) || slices.Equal(words, []string{"help"}) {
		fmt.Fprint(stdout, usage)
		return 0
	}
	var run func() error
	if err == nil {
		run, err = c.choose(words)
	}
	if err != nil {
		fmt.Fprintf(stderr, "Error: %s\n\n%s", report.Plain(err.Error()), usage)
		return 2
	}
	if err := run(); err != nil {
		fmt.Fprintln(stderr, "Error:", report.Plain(err.Error()))
		return 1
	}
	return 0
}

// parse takes options before, between and after the words.
func (c *command) parse(args []string) (words []string, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&c.workDir, "work-dir", ".concerto", "")
	flags.StringVar(&c.assembly, "assembly", "", "")
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return words, err
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

func (c *command) choose(words []string) (func() error, error) {
	if len(words) == 0 {
		return nil, errors.New("a command is required")
	}
	switch name := words[0]; {
	case name == "logs" && len(words) == 2:
		return func() error { return c.logs(words[1]) }, nil
	case name == "logs":
		return nil, errors.New("logs takes the name of one instance")
	case name != "watch" && name != "cancel":
		return nil, fmt.Errorf("unknown command %q", name)
	case len(words) > 1:
		return nil, fmt.Errorf("%s takes no argument; choose an assembly with --assembly", name)
	case name == "watch":
		return c.watch, nil
	}
	return c.cancel, nil
}

type run struct {
	report.Dir
	assembly string
}

// runs lists the runs of the chosen assembly, or of all, each assembly's newest first.
func (c *command) runs() ([]run, error) {
	names, err := report.Assemblies(c.workDir)
	if err != nil {
		return nil, err
	}
	var runs []run
	for _, name := range names {
		if c.assembly != "" && name != c.assembly {
			continue
		}
		dirs, err := report.History(c.workDir, name)
		if err != nil {
			return nil, err
		}
		for _, dir := range slices.Backward(dirs) {
			runs = append(runs, run{dir, name})
		}
	}
	switch {
	case len(runs) > 0:
		return runs, nil
	case c.assembly != "" && len(names) > 0:
		return nil, fmt.Errorf("no assembly %q has run in %s; there are: %s",
			c.assembly, c.workDir, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("no apply is running, and none has run in %s; see --work-dir", c.workDir)
}

func running(runs []run) []run {
	return slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return !r.Running() })
}

// newest returns the first of runs, which must all be of one assembly.
func newest(runs []run) (run, error) {
	var names []string
	for _, r := range runs {
		names = append(names, r.assembly)
	}
	if names = slices.Compact(names); len(names) > 1 {
		return run{}, fmt.Errorf("choose an assembly with --assembly: %s", strings.Join(names, ", "))
	}
	return runs[0], nil
}
