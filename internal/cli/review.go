package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/urfave/cli/v3"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/review"
)

func isTerminal(input io.Reader) bool {
	file, isFile := input.(*os.File)
	return isFile && isatty.IsTerminal(file.Fd())
}

// piped is the standard input. Nobody types a plan, so a terminal counts as empty.
func piped(c *cli.Command) io.Reader {
	if isTerminal(c.Root().Reader) {
		return strings.NewReader("")
	}
	return c.Root().Reader
}

func advise(err error, command string) error {
	if errors.Is(err, review.ErrInput) {
		return fmt.Errorf("%w. Pipe in the output of %s", err, command)
	}
	return err
}

func reviewPlan(c *cli.Command) error {
	changes, err := review.ReadPlan(piped(c))
	if err != nil {
		return advise(err, "`terraform show -json PLAN`, after `terraform plan -out=PLAN`")
	}
	if name := c.String("assembly"); name != "" {
		if changes = slices.DeleteFunc(changes, func(change *review.Change) bool { return change.Assembly != name }); len(changes) == 0 {
			return fmt.Errorf("the plan has no assembly %q", name)
		}
	}
	for _, change := range changes {
		change.Rehearse()
	}
	if !c.Bool("json") {
		_, err := io.WriteString(c.Root().Writer, review.Markdown(changes, c.Bool("program")))
		return err
	}
	document := struct {
		Assemblies []review.Summary `json:"assemblies"`
		Steps      []review.Step    `json:"steps"`
		Failures   []review.Failure `json:"failures"`
		Program    string           `json:"program,omitempty"`
	}{Steps: []review.Step{}, Failures: []review.Failure{}}
	for _, change := range changes {
		document.Assemblies, document.Steps = append(document.Assemblies, change.Summary()), append(document.Steps, change.Steps...)
		document.Failures = append(document.Failures, change.Failures...)
		if c.Bool("program") {
			document.Program += change.Program
		}
	}
	return json.NewEncoder(c.Root().Writer).Encode(document)
}

func showStatus(c *cli.Command) error {
	unwell, err := review.Status(piped(c), c.String("assembly"), c.Root().Writer)
	if err == nil && len(unwell) > 0 {
		return fmt.Errorf("not well: %s", phrase.Names(unwell, 12))
	}
	return advise(err, "`terraform show -json`")
}
