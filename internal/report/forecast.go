package report

import (
	"cmp"
	"slices"
	"time"
)

// step is a planned action and how far it has come.
type step struct {
	length time.Duration
	// tail is the planned time from the step's start to the end of all that follows it.
	tail    time.Duration
	started time.Time
}

// forecast holds the steps that have not succeeded yet, by name and in planned order.
type forecast map[string][]step

// newForecast infers what follows what, since a schedule has no edges: a span
// follows those that end as it starts, and its instance's earlier ones.
func newForecast(s Schedule) forecast {
	spans := slices.Clone(s.Spans)
	slices.SortFunc(spans, func(a, b Span) int {
		return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.End, a.End))
	})
	type later struct{ start, tail time.Duration }
	tailAt, own, f := map[time.Duration]time.Duration{}, map[string][]later{}, forecast{}
	for _, span := range spans {
		after, others := tailAt[span.End], own[span.Instance]
		for _, other := range slices.Backward(others) {
			if other.start >= span.End {
				after = max(after, other.tail)
				break
			}
		}
		length := span.End - span.Start
		tail := length + after
		tailAt[span.Start] = max(tailAt[span.Start], tail)
		longest := tail
		if len(others) > 0 {
			longest = max(longest, others[len(others)-1].tail)
		}
		own[span.Instance] = append(others, later{span.Start, longest})
		if name := span.Instance + "." + span.Transition; !span.Gate {
			f[name] = append(f[name], step{length: length, tail: tail})
		}
	}
	for _, steps := range f {
		slices.Reverse(steps)
	}
	return f
}

func (f forecast) start(a Action, now time.Time) {
	if steps := f[a.name()]; len(steps) > 0 && !a.Undo {
		steps[0].started = now
	}
}

func (f forecast) succeed(a Action) {
	if steps := f[a.name()]; len(steps) > 0 && !a.Undo {
		f[a.name()] = steps[1:]
	}
}

func (f forecast) left(now time.Time) time.Duration {
	var left time.Duration
	for _, steps := range f {
		for _, s := range steps {
			if !s.started.IsZero() {
				s.tail -= min(s.length, now.Sub(s.started))
			}
			left = max(left, s.tail)
		}
	}
	return left
}
