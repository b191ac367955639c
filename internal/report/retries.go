package report

import "os"

const (
	// KeptAttempts is how many of a transition's first attempts keep their logs, and how many of its latest.
	KeptAttempts = 5
	// toldEvery is how many attempts all get events. After those, only one in so many does, and the last.
	toldEvery = 100
)

// series is the attempts at one transition, or the undos between them, beyond the first few.
type series struct {
	// latest holds the positions in Run.attempts of those whose logs are kept.
	latest []int
	// untold is the end of the latest attempt if that got no events. skipped counts those before it that got none.
	untold  *Event
	skipped int
}

func quiet(a Action) bool { return a.Attempt > toldEvery && a.Attempt%toldEvery != 0 }

func (r *Run) seriesOf(a Action) *series {
	if a.Attempt = 0; r.retries[a] == nil {
		r.retries[a] = &series{}
	}
	return r.retries[a]
}

// thin tells of an attempt's end unless it is one of very many, and drops the
// attempt that it pushes out of the latest. The caller holds mu.
func (r *Run) thin(index int, end Event, again bool) {
	if end.Attempt <= KeptAttempts {
		r.emit(end)
		return
	}
	s := r.seriesOf(end.Action)
	if s.latest = append(s.latest, index); len(s.latest) > KeptAttempts {
		old := &r.attempts[s.latest[0]]
		// A success belongs to an earlier run of the same transition, and the report needs it.
		if old.dropped = !old.ok || old.Undo; old.dropped && old.log != "" {
			r.warn("an old log could not be removed", os.Remove(r.dir.file(old.log)))
		}
		s.latest = s.latest[1:]
	}
	if s.untold != nil {
		s.skipped++
	}
	if s.untold = &end; !again || !quiet(end.Action) {
		r.tell(s)
	}
}

// tell emits the events of a series' latest attempt, if it has none yet. The caller holds mu.
func (r *Run) tell(s *series) {
	if s.untold == nil {
		return
	}
	if quiet(s.untold.Action) {
		r.emit(Event{Kind: KindStarted, Action: s.untold.Action})
	}
	s.untold.Skipped = s.skipped
	r.emit(*s.untold)
	s.untold, s.skipped = nil, 0
}
