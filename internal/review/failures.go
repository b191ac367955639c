package review

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/rehearsal"
)

// Failure is how an apply ends if one step fails, once it has settled and reverted.
type Failure struct {
	Assembly   string   `json:"assembly"`
	Instance   string   `json:"instance"`
	Transition string   `json:"transition"`
	StillDown  []string `json:"still_down"`
	Reverted   []string `json:"reverted"`
}

// part is one plan of a change, with its steps. A replacement has two.
type part struct {
	rehearsal.Change
	steps    []rehearsal.Step
	destroys bool
}

// Rehearse works out Failures, with an entry for each of Steps. Past the bound on effort, it sets Undecided instead.
func (c *Change) Rehearse() {
	effort := 0
	for _, p := range c.parts {
		if !p.destroys {
			effort += len(p.steps) * p.Size()
		}
	}
	if c.Undecided = effort > rehearsal.MostEffort; c.Undecided {
		return
	}
	// Rehearsals leave much garbage, and keep little.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	c.Failures = make([]Failure, len(c.Steps))
	var all sync.WaitGroup
	workers := 1
	if c.readAgain != nil && effort > worthAWorker {
		workers = runtime.GOMAXPROCS(0)
	}
	for worker := range workers {
		parts := c.parts
		if worker > 0 {
			// A compiled type serves one goroutine at a time.
			parts = c.readAgain().parts
		}
		all.Go(func() {
			i := 0
			for _, p := range parts {
				for _, step := range p.steps {
					if i%workers == worker {
						c.Failures[i] = p.failure(step, c.Steps[i])
					}
					i++
				}
			}
		})
	}
	all.Wait()
}

// worthAWorker is about a tenth of a second of rehearsals.
const worthAWorker = 5_000

func (p part) failure(step rehearsal.Step, shown Step) Failure {
	f := Failure{Assembly: shown.Assembly, Instance: shown.Instance, Transition: shown.Transition, StillDown: []string{}, Reverted: []string{}}
	// A destroy wants nothing up, and does not settle.
	if !p.destroys {
		result := p.Run(rehearsal.Scenario{Fails: step})
		slices.Sort(result.Reverted)
		f.StillDown, f.Reverted = append(f.StillDown, result.StillDown...), append(f.Reverted, result.Reverted...)
	}
	return f
}

// cost is the steps whose failure leaves the same instances down.
type cost struct {
	steps, down []string
	// own is set if each of them leaves down its own instance, beside those.
	own bool
}

// costs puts the worst first. With byOwn, steps share a row if they differ only in their own instance.
func (c *Change) costs(byOwn bool) (costs []*cost) {
	byOutcome := map[string]*cost{}
	for _, f := range c.Failures {
		if len(f.StillDown) == 0 {
			continue
		}
		row := cost{down: f.StillDown}
		if at := slices.Index(f.StillDown, f.Instance); byOwn && at >= 0 {
			row.down, row.own = slices.Delete(slices.Clone(f.StillDown), at, at+1), true
		}
		key := fmt.Sprint(row.own, row.down)
		if byOutcome[key] == nil {
			byOutcome[key], costs = &row, append(costs, &row)
		}
		if name := f.Instance + "." + f.Transition; !slices.Contains(byOutcome[key].steps, name) {
			byOutcome[key].steps = append(byOutcome[key].steps, name)
		}
	}
	size := func(row *cost) int {
		if row.own {
			return len(row.down) + 1
		}
		return len(row.down)
	}
	slices.SortStableFunc(costs, func(a, b *cost) int { return cmp.Compare(size(b), size(a)) })
	return costs
}

// Beyond plainCosts rows, the members of a roll share one.
const plainCosts = 6

func (c *Change) writeFailures(b *strings.Builder, most int) {
	const title = "**If a step fails"
	costs := c.costs(false)
	switch {
	case c.Undecided:
		b.WriteString(title + ":** it could not be decided, since the change has too many steps.\n\n")
		return
	case len(c.Failures) == 0, c.verb == verbDestroyed:
		return
	case len(costs) == 0:
		b.WriteString(title + ",** nothing stays down.\n\n")
		return
	}
	if shared := c.costs(true); len(costs) > plainCosts && len(shared) < len(costs) {
		costs = shared
	}
	b.WriteString(title + ",** these stay down once the apply has settled and reverted:\n\n| Fails | Still down |\n|---|---|\n")
	most = max(1, most/4)
	for _, row := range costs[:min(len(costs), most)] {
		down := code(row.down, 5)
		if row.own {
			down = strings.TrimSuffix("its own instance, "+down, ", ")
		}
		fmt.Fprintf(b, "| %s | %s |\n", code(row.steps, 5), down)
	}
	if len(costs) > most {
		fmt.Fprintf(b, "\nAnd %s. Use `review --json` to see them all.\n", phrase.Count(len(costs)-most, "milder outcome"))
	}
	b.WriteString("\n")
}
