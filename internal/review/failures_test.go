package review

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

func failuresOf(c *Change) string {
	var b strings.Builder
	c.writeFailures(&b, maxRows)
	return b.String()
}

func TestStepsWithOneOutcomeShareARowAndTheWorstComesFirst(t *testing.T) {
	c := &Change{Assembly: "shop", downtime: map[string]float64{}}
	c.add(dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)))
	c.Rehearse()
	want := "| `db.upgrade`, `db.start` | `db`, `web` |\n| `web.stop`, `web.start` | `web` |\n\n"
	if got := failuresOf(c); len(c.Failures) != len(c.Steps) || !strings.HasSuffix(got, "|---|---|\n"+want) {
		t.Errorf("%d failures for %d steps:\n%s", len(c.Failures), len(c.Steps), got)
	}
}

func TestAChangeThatLeavesNothingDownSaysSoInOneLine(t *testing.T) {
	c, target := &Change{Assembly: "shop", downtime: map[string]float64{}}, dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1))
	target.Reverts = true
	c.add(dryrun.Deployed(t), target)
	c.Rehearse()
	if got := failuresOf(c); got != "**If a step fails,** nothing stays down.\n\n" || fmt.Sprint(c.Failures[len(c.Failures)-1].Reverted) != "[db]" {
		t.Errorf("%+v gives %s", c.Failures, got)
	}
}

func TestTheMembersOfALargeRollShareARow(t *testing.T) {
	c := &Change{}
	for i := range 50 {
		name := fmt.Sprint("web", i)
		c.Failures = append(c.Failures, Failure{Instance: name, Transition: "start", StillDown: []string{name}})
	}
	if got := failuresOf(c); strings.Count(got, "\n|") != 3 || !strings.Contains(got, "| its own instance |") {
		t.Errorf("it says %s", got)
	}
}

// roll restarts the users of one database, a tenth of them at a time.
func roll(t testing.TB, instances int, reverts bool) *Change {
	t.Helper()
	side := func(version int) *concerto.Target {
		target := dryrun.Shop(t, dryrun.Version(1), dryrun.Version(version))
		group := concerto.Group{MaxUnavailable: instances / 10}
		for i := range instances - 1 {
			name := fmt.Sprint("web", i)
			target.Instances[name], group.Members = target.Instances["web"], append(group.Members, name)
		}
		delete(target.Instances, "web")
		target.Groups, target.Reverts = map[string]concerto.Group{"web": group}, reverts
		return target
	}
	prior, problems := planner.Deployed(side(1))
	if problems != nil {
		t.Fatal(problems)
	}
	c := &Change{Assembly: "shop", downtime: map[string]float64{}, readAgain: func() *Change { return roll(t, instances, reverts) }}
	c.add(prior, side(2))
	return c
}

func TestSeveralWorkersRehearseAsOneDoes(t *testing.T) {
	shared, alone := roll(t, 32, true), roll(t, 32, true)
	alone.readAgain = nil
	shared.Rehearse()
	alone.Rehearse()
	if !reflect.DeepEqual(shared.Failures, alone.Failures) || len(shared.Failures[len(shared.Steps)-1].Reverted) != 31 {
		t.Errorf("they give %+v and %+v", shared.Failures, alone.Failures)
	}
}

func TestTooManyFailuresAreLeftUndecided(t *testing.T) {
	c := roll(t, 1300, false)
	if c.Rehearse(); c.Failures != nil || !c.Summary().Undecided || !strings.Contains(failuresOf(c), "could not be decided") {
		t.Errorf("it says %s", failuresOf(c))
	}
}

func BenchmarkAllSingleFailures(b *testing.B) {
	for _, instances := range []int{100, 1000} {
		for _, reverts := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d/reverts=%t", instances, reverts), func(b *testing.B) {
				c := roll(b, instances, reverts)
				for b.Loop() {
					c.Rehearse()
				}
			})
		}
	}
}
