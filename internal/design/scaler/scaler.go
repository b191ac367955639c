// Package scaler turns a wish for a number of members into a size that grows at once and shrinks with care.
package scaler

import (
	"maps"
	"math"
	"slices"
	"time"
)

// MaxSize is the highest bound that a scaler takes.
const MaxSize = 1_000_000

// margin keeps 0.1 * 30 from being rounded up to 4.
const margin = 1e-9

// Rules are a scaler's lasting arguments.
type Rules struct {
	Min, Max       int
	Tolerance      float64
	ScaleDownAfter time.Duration
}

// Memory is what a scaler keeps between applies.
type Memory struct {
	Size int
	// LowerSince gives, for sizes below Size, since when no wish has been higher.
	// A zero time begins with the apply that stores it.
	LowerSince map[int]time.Time
}

// Plausible reports whether a wish can be a number of members at all.
func Plausible(wanted float64) bool { return wanted >= 0 && !math.IsInf(wanted, 1) }

// Decide takes one wish, which is nil if there is none. prior is nil for a new scaler.
func (r Rules) Decide(prior *Memory, wanted *float64, now time.Time) Memory {
	next := Memory{Size: r.Min}
	if prior != nil {
		next.Size = min(max(prior.Size, r.Min), r.Max)
	}
	// Nobody knows how high the load was while no wish came, so the wait for a shrink starts again.
	if wanted == nil || !Plausible(*wanted) {
		return next
	}
	if size := float64(next.Size); prior != nil && math.Abs(*wanted-size) <= r.Tolerance*size+margin {
		return next
	}
	wish := max(int(math.Ceil(min(*wanted, float64(r.Max))-margin)), r.Min)
	if wish >= next.Size || r.ScaleDownAfter == 0 {
		return Memory{Size: wish}
	}
	next.LowerSince = map[int]time.Time{wish: {}}
	// A higher size has been enough for longer, so the last one that is folded into the wish has the earliest time.
	for _, size := range slices.Sorted(maps.Keys(prior.LowerSince)) {
		next.LowerSince[max(size, wish)] = prior.LowerSince[size]
	}
	for size, since := range next.LowerSince {
		if !since.IsZero() && now.Sub(since) >= r.ScaleDownAfter {
			next.Size = min(next.Size, size)
		}
	}
	maps.DeleteFunc(next.LowerSince, func(size int, _ time.Time) bool { return size >= next.Size })
	return next
}
