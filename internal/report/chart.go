package report

import (
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/store/record"
)

// Chart puts a simulated run into the form that reports draw.
func Chart(s *perf.Schedule) Schedule {
	chart := Schedule{Total: s.Total, CriticalPath: s.CriticalPath(), Spans: make([]Span, len(s.Spans))}
	for i, span := range s.Spans {
		chart.Spans[i] = Span{
			Instance: span.Instance, Transition: span.Transition.Name, Host: record.HostName(span.Host),
			Start: span.Start, End: span.End, Gate: span.IsGate(),
		}
	}
	for _, o := range s.Outages {
		chart.Outages = append(chart.Outages, Outage(o))
	}
	return chart
}
