package preview

import (
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// guesser answers for the instances of one plan.
type guesser struct {
	plan    *planner.Plan
	history *record.History
	changes map[string]*planner.Change
	// waits holds what the stand-ins wait for.
	waits            map[string]wait
	opening, closing record.Guess
	// unknown counts the actions with neither a measurement nor an estimate.
	unknown int
	// shorter and longer are set once some step may take less or more than is likely, and measured once one has been measured.
	shorter, longer, measured bool
}

func newGuesser(plan *planner.Plan, history *record.History) *guesser {
	g := &guesser{plan: plan, history: history, changes: make(map[string]*planner.Change, len(plan.Changes)), waits: map[string]wait{}}
	for _, c := range plan.Changes {
		g.changes[c.Name] = c
		if c.Entry.StandsIn() {
			g.waits[c.Name] = waitOf(plan, c)
		}
	}
	return g
}

// withOverhead makes it answer for a whole apply.
func (g *guesser) withOverhead() *guesser {
	if len(g.plan.Changes) > 0 {
		g.opening, g.closing = g.history.Overhead(g.plan.Scope())
	}
	return g
}

// bound picks one duration of a guess.
type bound func(record.Guess) time.Duration

func likely(g record.Guess) time.Duration   { return g.Likely }
func shortest(g record.Guess) time.Duration { return g.Shortest }
func longest(g record.Guess) time.Duration  { return g.Longest }

func (g *guesser) simulate(pick bound) *perf.Schedule {
	g.unknown = 0
	// The planner has loaded this very program, so it loads again.
	schedule, _ := perf.SimulateApply(g.plan.World, g.plan.Program, g.durations(pick), perf.Overhead{Opening: pick(g.opening), Closing: pick(g.closing)})
	return schedule
}

// total is the time under another bound than that of the likely schedule. It spares a large plan the run if no step differs.
func (g *guesser) total(schedule *perf.Schedule, pick bound, stepsDiffer bool) time.Duration {
	if stepsDiffer {
		return g.simulate(pick).Total
	}
	return schedule.Total + pick(g.opening) - g.opening.Likely + pick(g.closing) - g.closing.Likely
}

func (g *guesser) durations(pick bound) perf.Durations {
	return func(name string, t *concerto.Type, tr *concerto.Transition) time.Duration {
		guess := g.guess(name, t, tr)
		if !guess.Known && tr.Run != "" {
			g.unknown++
		}
		g.shorter, g.longer = g.shorter || guess.Shortest < guess.Likely, g.longer || guess.Longest > guess.Likely
		g.measured = g.measured || guess.Measured
		return pick(guess)
	}
}

func (g *guesser) guess(name string, t *concerto.Type, tr *concerto.Transition) record.Guess {
	if w := g.waits[name]; w.transition == tr.Name {
		limit := g.plan.Start.Exchange.Wait
		return record.Guess{Likely: min(w.likely, limit), Longest: limit}
	}
	if c := g.changes[name]; c != nil {
		return g.history.Guess(c.Entry, c.Occasion, t, tr)
	}
	// A member that is left alone may still evict another.
	return g.history.Guess(g.plan.Start.Instances[name], "", t, tr)
}

// Durations gives each action of a plan its likely duration.
func Durations(plan *planner.Plan, history *record.History) perf.Durations {
	return newGuesser(plan, history).durations(likely)
}

// Schedule times a plan with each action's likely duration.
func Schedule(plan *planner.Plan, history *record.History) *perf.Schedule {
	return newGuesser(plan, history).withOverhead().simulate(likely)
}

// Estimate times the apply of a plan on the virtual clock. Its Program is not cut.
func Estimate(plan *planner.Plan, history *record.History) (*Plan, *perf.Schedule) {
	return newGuesser(plan, history).withOverhead().estimate()
}

// EstimateProgram is Estimate for a program that nobody applies.
func EstimateProgram(plan *planner.Plan, history *record.History) (*Plan, *perf.Schedule) {
	return newGuesser(plan, history).estimate()
}

func (g *guesser) estimate() (*Plan, *perf.Schedule) {
	plan, schedule := g.plan, g.simulate(likely)
	// Under locks and caps a shorter action can make a longer run, hence min and max.
	least, most := min(schedule.Total, g.total(schedule, shortest, g.shorter)), max(schedule.Total, g.total(schedule, longest, g.longer))
	result := &Plan{
		EstimatedSeconds: Seconds(schedule.Total), MinSeconds: Seconds(least), MaxSeconds: Seconds(most),
		Behaviors: plan.Behaviors(), CriticalPath: schedule.CriticalPath(), DowntimeSeconds: map[string]float64{},
		TornDown: plan.TornDown(), Destructive: plan.Destructive(),
		Program: plan.Program.String(), Unestimated: g.unknown, Measured: g.measured,
	}
	for port, down := range schedule.Downtime() {
		result.DowntimeSeconds[port] = Seconds(down)
	}
	return result, schedule
}

// Seconds rounds a duration to the millisecond.
func Seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}
