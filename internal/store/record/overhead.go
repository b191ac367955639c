package record

import (
	"slices"
	"time"
)

// Scope is what the work around an apply's program depends on.
type Scope struct {
	// Kind is equal for applies that change the same types on the same occasions.
	Kind string `json:"kind"`
	// Hosts counts the machines that it logs in to, to run scripts.
	Hosts int `json:"hosts,omitempty"`
}

// NewScope takes an entry for each instance that changes, with its type and its occasion.
func NewScope(changes []string, hosts int) Scope { return Scope{shortDigest(changes), hosts} }

// Overhead is what a finished apply has taken around its program. Opening is the planning, the log-ins and the markers.
// Closing is the last checks and the tidying.
type Overhead struct {
	Scope
	Opening time.Duration `json:"opening"`
	Closing time.Duration `json:"closing"`
}

// MeasureOverhead keeps the latest few of each scope, so that a frequent kind of change does not push out a rare one.
func (r *Record) MeasureOverhead(o Overhead) {
	const keptInAll = 12 * kept
	o.Opening, o.Closing = o.Opening.Round(time.Millisecond), o.Closing.Round(time.Millisecond)
	all, count := []Overhead{o}, map[Scope]int{o.Scope: 1}
	for _, earlier := range slices.Backward(r.Overheads) {
		if count[earlier.Scope]++; count[earlier.Scope] <= kept && len(all) < keptInAll {
			all = append(all, earlier)
		}
	}
	slices.Reverse(all)
	r.Overheads = all
}

// unmeasuredLogIn bounds the opening, and the closing, of the first apply that logs in anywhere.
const unmeasuredLogIn = 3 * time.Second

// Overhead goes by the applies of the same scope, or else by the latest of those with the nearest number of hosts.
func (h *History) Overhead(scope Scope) (opening, closing Guess) {
	var nearest []Overhead
	// distance is 0 for the same scope. An apply that logs in says nothing of one that does not.
	distance := func(o Overhead) float64 {
		if o.Scope == scope {
			return 0
		}
		return float64(1+max(o.Hosts, scope.Hosts)) / float64(1+min(o.Hosts, scope.Hosts))
	}
	for _, o := range slices.Backward(h.overheads) {
		switch {
		case (o.Hosts == 0) != (scope.Hosts == 0):
		case nearest == nil || distance(o) < distance(nearest[0]):
			nearest = []Overhead{o}
		case distance(o) == distance(nearest[0]) && len(nearest) < kept:
			nearest = append(nearest, o)
		}
	}
	if nearest == nil && scope.Hosts == 0 {
		return Guess{}, Guess{}
	} else if nearest == nil {
		return Guess{Longest: unmeasuredLogIn}, Guess{Longest: unmeasuredLogIn}
	}
	var openings, closings []time.Duration
	for _, o := range nearest {
		openings, closings = append(openings, o.Opening), append(closings, o.Closing)
	}
	if nearest[0].Scope == scope {
		return summarise(openings, marginAfter(len(nearest))), summarise(closings, marginAfter(len(nearest)))
	}
	opening, closing = summarise(openings, foreignMargin), summarise(closings, foreignMargin)
	// The last checks of another kind of change may have to log in to further hosts.
	closing.Longest += opening.Likely
	return opening, closing
}
