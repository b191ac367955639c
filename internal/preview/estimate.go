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
	history *record.History
	entries map[string]*record.Instance
	// waits holds what the stand-ins wait for.
	waits map[string]wait
	// unknown counts the actions with neither a measurement nor an estimate.
	unknown int
	// spread is set once some action's shortest and longest durations differ.
	spread bool
}

func newGuesser(plan *planner.Plan, history *record.History) *guesser {
	g := &guesser{history: history, entries: make(map[string]*record.Instance, len(plan.Changes)), waits: map[string]wait{}}
	for _, c := range plan.Changes {
		g.entries[c.Name] = c.Entry
		if c.Entry.StandsIn() {
			g.waits[c.Name] = waitOf(plan, c)
		}
	}
	return g
}

func (g *guesser) simulate(plan *planner.Plan, pick func(record.Guess) time.Duration) *perf.Schedule {
	g.unknown = 0
	// The planner has loaded this very program, so it loads again.
	schedule, _ := perf.Simulate(plan.World, plan.Program, g.durations(plan, pick))
	return schedule
}

func (g *guesser) durations(plan *planner.Plan, pick func(record.Guess) time.Duration) perf.Durations {
	return func(name string, t *concerto.Type, tr *concerto.Transition) time.Duration {
		guess := g.history.Guess(g.entries[name], t, tr)
		if w := g.waits[name]; w.transition == tr.Name {
			limit := plan.Start.Exchange.Wait
			guess = record.Guess{Likely: min(w.likely, limit), Longest: limit}
		}
		if !guess.Known && tr.Run != "" {
			g.unknown++
		}
		g.spread = g.spread || guess.Shortest != guess.Longest
		return pick(guess)
	}
}

// Durations gives each action of a plan its likely duration.
func Durations(plan *planner.Plan, history *record.History) perf.Durations {
	return newGuesser(plan, history).durations(plan, likely)
}

func likely(g record.Guess) time.Duration { return g.Likely }

// Schedule times a plan with each action's likely duration.
func Schedule(plan *planner.Plan, history *record.History) *perf.Schedule {
	return newGuesser(plan, history).simulate(plan, likely)
}

// Estimate times a plan on the virtual clock. Its Program is not cut.
func Estimate(plan *planner.Plan, history *record.History) (*Plan, *perf.Schedule) {
	g := newGuesser(plan, history)
	schedule := g.simulate(plan, likely)
	shortest, longest := schedule.Total, schedule.Total
	if g.spread {
		// Under locks and caps a shorter action can make a longer run, hence min and max.
		shortest = min(shortest, g.simulate(plan, func(g record.Guess) time.Duration { return g.Shortest }).Total)
		longest = max(longest, g.simulate(plan, func(g record.Guess) time.Duration { return g.Longest }).Total)
	}
	result := &Plan{
		EstimatedSeconds: Seconds(schedule.Total), MinSeconds: Seconds(shortest), MaxSeconds: Seconds(longest),
		Behaviors: plan.Behaviors(), CriticalPath: schedule.CriticalPath(), DowntimeSeconds: map[string]float64{},
		TornDown: plan.TornDown(), Destructive: plan.Destructive(),
		Program: plan.Program.String(), Unestimated: g.unknown,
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
