package record

import (
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// Guess is how long a step is expected to take. Longest is a bound that few runs exceed.
type Guess struct {
	Likely, Shortest, Longest time.Duration
	// Known is false when the step has neither been measured nor estimated. Measured is set if measurements are behind it.
	Known, Measured bool
}

// A bound lies above the longest measurement by a share of it. That share is steadyMargin, plus a part of doubtMargin that shrinks
// as measurements come in. Those of another occasion say less, and get foreignMargin. The benchmark Estimates judges these.
const steadyMargin, doubtMargin, foreignMargin = 0.2, 0.3, 1.0

func marginAfter(measurements int) float64 { return steadyMargin + doubtMargin/float64(measurements) }

func widen(d time.Duration, margin float64) time.Duration {
	return d + time.Duration(float64(d)*margin)
}

// summarise takes the median, which one slow run does not move.
func summarise(durations []time.Duration, margin float64) Guess {
	sorted := slices.Sorted(slices.Values(durations))
	n := len(sorted)
	return Guess{Likely: (sorted[(n-1)/2] + sorted[n/2]) / 2, Shortest: sorted[0], Longest: widen(sorted[n-1], margin), Known: true, Measured: true}
}

// History answers from the measurements in a record. It is not safe for concurrent use.
type History struct {
	overheads []Overhead
	// siblings pools the measurements by type, and by type and group. own does so for each instance that has been asked about.
	siblings map[family]*pool
	own      map[*Instance]*pool
}

// family is the instances of a type, or those of them that are in one group.
type family struct{ typeName, group string }

// History pools what the record has measured.
func (r *Record) History() *History {
	h := &History{overheads: r.Overheads, siblings: map[family]*pool{}, own: map[*Instance]*pool{}}
	add := func(f family, durations Durations) {
		if h.siblings[f] == nil && len(durations) > 0 {
			h.siblings[f] = newPool()
		}
		h.siblings[f].add(durations)
	}
	for _, in := range r.Instances {
		add(family{r.TypeOf(in).Name, ""}, in.Durations)
		if in.Group != "" {
			add(family{r.TypeOf(in).Name, in.Group}, in.Durations)
		}
	}
	for _, d := range r.Departed {
		add(family{d.Type, ""}, d.Durations)
		if d.Group != "" {
			add(family{d.Type, d.Group}, d.Durations)
		}
	}
	return h
}

// Guess prefers measurements to what was declared, which is taken at its word. A step with neither is expected to take
// no time, and is bounded by the slowest step of its type.
func (h *History) Guess(in *Instance, on Occasion, t *concerto.Type, tr *concerto.Transition) Guess {
	if measured := h.measured(in, on, t, StepName(tr)); measured.Known {
		return measured
	}
	if tr == concerto.Inspect.Step() || tr == concerto.Soak.Step() {
		// Each ends with a round of checks. So does a closing check, but a long one has waited for its service.
		check := h.Guess(in, on, t, concerto.ClosingCheck)
		return Guess{Likely: min(check.Shortest, time.Second), Longest: check.Longest}
	}
	declared, known := in.Estimates[tr.Name]
	if !known && tr.Estimate != nil {
		declared, known = *tr.Estimate, true
	}
	switch siblings := h.siblings[family{t.Name, ""}]; {
	case known && !tr.Implied:
		return Guess{Likely: declared, Shortest: declared, Longest: declared, Known: true}
	case siblings != nil && (tr.Run != "" || tr == concerto.Evict.Step()):
		return Guess{Longest: widen(siblings.slowest, foreignMargin)}
	}
	return Guess{}
}

// measured looks for the same occasion, then for one on the same side of a first deployment, and then for any.
// Each time it asks the instance, then the others of its type in its group, and then all of its type.
func (h *History) measured(in *Instance, on Occasion, t *concerto.Type, step string) Guess {
	if h.own[in] == nil && len(in.Durations) > 0 {
		h.own[in] = newPool()
		h.own[in].add(in.Durations)
	}
	pools := [...]*pool{h.own[in], h.siblings[family{t.Name, in.Group}], h.siblings[family{t.Name, ""}]}
	for i, s := range [...]shelf{{step: step, exact: true, on: on}, {step: step, first: on.first()}, {step: step, first: !on.first()}} {
		for _, p := range pools {
			guess, count := p.look(s)
			switch {
			case count == 0:
				continue
			case i > 0:
				guess.Longest = widen(guess.Longest, foreignMargin)
			case p == pools[0]:
				guess.Longest = widen(guess.Longest, marginAfter(count))
			default:
				// However many siblings there are, they may all have been measured in one apply.
				guess.Longest = widen(guess.Longest, marginAfter(min(count, 2)))
			}
			return guess
		}
	}
	return Guess{}
}

// shelf names the measurements of a step: on one occasion if exact, and otherwise on all first deployments or all later changes.
type shelf struct {
	step         string
	exact, first bool
	on           Occasion
}

// pool sorts the measurements of some instances onto shelves. A nil one is empty.
type pool struct {
	shelves   map[shelf][]time.Duration
	summaries map[shelf]Guess
	slowest   time.Duration
}

func newPool() *pool {
	return &pool{shelves: map[shelf][]time.Duration{}, summaries: map[shelf]Guess{}}
}

func (p *pool) add(durations Durations) {
	for key, measured := range durations {
		step, on := splitKey(key)
		for _, s := range [...]shelf{{step: step, exact: true, on: on}, {step: step, first: on.first()}} {
			p.shelves[s] = append(p.shelves[s], measured...)
		}
		for _, took := range measured {
			p.slowest = max(p.slowest, took)
		}
	}
}

// look summarises a shelf without a margin, once for all who ask.
func (p *pool) look(s shelf) (guess Guess, count int) {
	if p == nil || len(p.shelves[s]) == 0 {
		return Guess{}, 0
	}
	if !p.summaries[s].Known {
		p.summaries[s] = summarise(p.shelves[s], 0)
	}
	return p.summaries[s], len(p.shelves[s])
}
