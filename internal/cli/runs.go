package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"terraform-provider-concerto/internal/report"
)

// workspace is the work directory that a command looks at, and where it writes.
type workspace struct {
	workDir, assembly string
	out               io.Writer
}

type run struct {
	report.Dir
	assembly string
}

// runs lists the runs of the chosen assembly, or of all, each assembly's newest first.
func (c workspace) runs() ([]run, error) {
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
