package e2e

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

var update = flag.Bool("update", false, "write the manual's samples of output anew")

var (
	fenced   = regexp.MustCompile("(?ms)^```.*?^```")
	link     = regexp.MustCompile(`\]\(([^():#]*)(?:#([^()]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)|<a id="(.*?)"`)
	unlinked = regexp.MustCompile(`[^\w -]`)
	duration = regexp.MustCompile(`[\d.]+m?s\b`)
)

func prose(path string) string {
	text, _ := os.ReadFile(path) // A missing page has no heading to link to.
	return fenced.ReplaceAllString(string(text), "")
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	links := 0
	err := filepath.WalkDir(tftest.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != tftest.Root() && (entry.Name()[0] == '.' || entry.Name() == "templates") {
			return filepath.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		for _, match := range link.FindAllStringSubmatch(prose(path), -1) {
			links++
			target := filepath.Join(filepath.Dir(path), match[1])
			if match[1] == "" {
				target = path
			}
			named := func(h []string) bool {
				return h[2] == match[2] || strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == match[2]
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(target), -1), named) {
				t.Errorf("%s: %s", path, match[0])
			}
		}
		return nil
	})
	if err != nil || links < 100 {
		t.Errorf("%d links, and %v", links, err)
	}
}

// between cuts a sample out of some output, from a text on and up to another.
func between(t *testing.T, output, from, until string) string {
	t.Helper()
	_, rest, found := strings.Cut(output, from)
	if !found {
		t.Fatalf("%q is not in %s", from, output)
	}
	sample, _, _ := strings.Cut(rest, until)
	// Terraform points to the configuration under each summary.
	return regexp.MustCompile(`(?s)\n\n  with .*?\n\n`).ReplaceAllString(from+strings.TrimRight(sample, "\n")+"\n", "\n\n")
}

// timeless leaves out the durations, and the order within a line, which may follow from them.
func timeless(sample string) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(duration.ReplaceAllString(sample, ""), ",", "")) {
		lines = append(lines, strings.Join(slices.Sorted(strings.FieldsSeq(line)), " "))
	}
	return lines
}

func expectSample(t *testing.T, path, got string) {
	t.Helper()
	path = filepath.Join(tftest.Root(), path)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(path); !slices.Equal(timeless(string(want)), timeless(got)) {
		t.Errorf("%s is stale. The real output is:\n%s", path, got)
	}
}

func TestSamplesOfOutputAreReal(t *testing.T) {
	t.Parallel()
	w := tftest.New(t, tftest.Terraform)
	w.Configure(exampleFiles(t, "guarantees/service.tf", "guarantees/main.tf"))
	w.Apply()
	refusal := w.Run("plan", "-var=web_version=2", "-var=max_unavailable=2").Fails().Stderr
	expectSample(t, "examples/guarantees/samples/refusal.txt", between(t, refusal, "Error: ", "\x00"))
	w.SavePlan("-var=web_version=2")
	review := w.Shell("terraform show -json " + tftest.PlanFile + " | " + tftest.Binary() + " review").Wait().OK().Stdout
	expectSample(t, "examples/guarantees/samples/review.md", between(t, review, "### ", "| # |"))
}
