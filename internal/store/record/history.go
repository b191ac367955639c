package record

import (
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

// CheckWait is the key in Durations of the wait for the checks that end a change. No transition can have this name.
const CheckWait = "(check)"

// Guess is how long an action is expected to take.
type Guess struct {
	Likely, Shortest, Longest time.Duration
	// Known is false when the action has neither been measured nor estimated.
	Known bool
}

// History answers from the measurements in a record.
type History struct {
	// byType pools the measurements of all instances of a type.
	byType map[[2]string]Guess
}

// History pools what the record has measured.
func (r *Record) History() *History {
	pooled := map[[2]string][]time.Duration{}
	for _, in := range r.Instances {
		for transition, durations := range in.Durations {
			key := [2]string{r.TypeOf(in).Name, transition}
			pooled[key] = append(pooled[key], durations...)
		}
	}
	h := &History{byType: make(map[[2]string]Guess, len(pooled))}
	for key, durations := range pooled {
		h.byType[key] = summarise(durations)
	}
	return h
}

// Guess prefers an instance's own measurements, then those of its type, then what was declared.
func (h *History) Guess(in *Instance, t *concerto.Type, tr *concerto.Transition) Guess {
	name := tr.Name
	if tr == concerto.ClosingCheck {
		name = CheckWait
	}
	if own := in.Durations[name]; len(own) > 0 {
		return summarise(own)
	}
	if pooled := h.byType[[2]string{t.Name, name}]; pooled.Known {
		return pooled
	}
	declared, known := in.Estimates[name]
	if !known && tr.Estimate != nil {
		declared, known = *tr.Estimate, true
	}
	return Guess{declared, declared, declared, known}
}

// summarise takes the median, which one slow run does not move.
func summarise(durations []time.Duration) Guess {
	sorted := slices.Sorted(slices.Values(durations))
	n := len(sorted)
	if n == 0 {
		return Guess{}
	}
	return Guess{Likely: (sorted[(n-1)/2] + sorted[n/2]) / 2, Shortest: sorted[0], Longest: sorted[n-1], Known: true}
}
