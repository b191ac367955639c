package assembly

import (
	"time"

	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/store/record"
)

// stopwatch notes when the latest run of an apply began and ended.
type stopwatch struct {
	// scope is that of the apply's first plan.
	scope        record.Scope
	runs         int
	began, ended time.Time
}

func (s *stopwatch) time(run func() runner.Result) runner.Result {
	s.runs, s.began = s.runs+1, time.Now()
	result := run()
	s.ended = time.Now()
	return result
}

// measureOverhead learns from an apply that went as planned. It follows the last journal, so only the state holds its result.
func (a *apply) measureOverhead(result runner.Result) {
	s := a.stopwatch
	if s.runs != 1 || a.recovered || a.collected.InFlight > 0 || len(a.first.Changes) == 0 || a.fleet.AwaitedLock() {
		return
	}
	// A claim is less work than a log-in. A longer wait was for a host that was still booting.
	opening := s.began.Sub(a.began)
	opening += min(result.ClaimWait, opening)
	a.record.MeasureOverhead(record.Overhead{Scope: s.scope, Opening: opening, Closing: time.Since(s.ended)})
}
