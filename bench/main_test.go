//go:build bench && linux

// Package bench times the provider and its peers on the same steps, as whole
// processes over real SSH servers, and prints a Markdown table. Each test is a
// group of rows, so -run picks them:
//
//	go test -count=1 -tags bench ./bench -v -run 'OpenStack|Sequence' -peers=false
//
// A contender that skips a step or breaks the order fails the test. A missed goal is only reported.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

var (
	peers   = flag.Bool("peers", true, "also run Ansible and terraform_data")
	cliName = flag.String("cli", string(tftest.Terraform), "the CLI to run from PATH: terraform or tofu")
	repeat  = flag.Int("repeat", 3, "runs of each short measurement, of which the median counts")
	shrink  = flag.Int("shrink", 1, "divide sizes and durations by this, for a quick trial that judges no goal")
)

// roundTrip is the delay of the rows that have one.
const roundTrip = 50 * time.Millisecond

func cli() tftest.CLI { return tftest.CLI(*cliName) }

func shrunk(n int) int { return max(n / *shrink, 2) }

var table []string

func TestMain(m *testing.M) {
	code := tftest.Main(m)
	fmt.Printf("\n| Work | Concerto | Peers | Goal | Met |\n|---|---|---|---|---|\n%s\n", strings.Join(table, ""))
	os.Exit(code)
}

// row adds a line to the table. A row without a goal is only a figure.
func row(work, ours, theirs, goal string, met bool) {
	verdict := map[bool]string{true: "yes", false: "**no**"}[met]
	if goal == "" || *shrink > 1 {
		verdict = ""
	}
	table = append(table, fmt.Sprintf("| %s | %s | %s | %s | %s |\n", work, ours, theirs, goal, verdict))
}

// versus adds a row whose goal is to be some times faster than a peer, unless that was skipped.
func versus(work string, ours time.Duration, peer string, theirs time.Duration, factor float64) {
	if theirs == 0 {
		return
	}
	goal := fmt.Sprintf("%g × faster", factor)
	switch factor {
	case 0:
		goal = ""
	case 1:
		goal = "faster"
	}
	row(work, fmt.Sprintf("%.2f × faster", ratio(theirs, ours)), peer+" "+seconds(theirs), goal, ratio(theirs, ours) >= factor)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

// contend runs a contender as a subtest, so that its servers are gone before
// the next begins, and returns the median of some runs.
func contend(t *testing.T, name string, runs int, run func(t *testing.T) time.Duration) time.Duration {
	t.Helper()
	var times []time.Duration
	for range runs {
		if !t.Run(name, func(t *testing.T) { times = append(times, run(t)) }) {
			t.FailNow()
		}
	}
	if len(times) == 0 {
		t.Skip("-run leaves out " + name)
	}
	return median(times)
}

// peer runs a peer once. It returns 0 when peers are skipped.
func peer(t *testing.T, name string, run func(t *testing.T) time.Duration) time.Duration {
	t.Helper()
	if !*peers {
		return 0
	}
	return contend(t, name, 1, run)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
