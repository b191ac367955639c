// Package perf runs the token engine on a virtual clock, to tell how long a
// program takes, which actions decide that, and how long ports are down.
package perf

import (
	"cmp"
	"slices"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/queue"
)

// Durations says how long a transition of an instance takes. name is the instance's name in the program.
// It is asked about the implied steps too: closing checks and checkpoints.
type Durations func(name string, t *concerto.Type, transition *concerto.Transition) time.Duration

// Overhead is the time before a program's first step, and after its last.
type Overhead struct{ Opening, Closing time.Duration }

// Schedule is one simulated run.
type Schedule struct {
	// Total includes the overhead.
	Total time.Duration
	// Spans is indexed by concerto.Action, and so in order of start.
	Spans   []Span
	Outages []Outage
	// Engine is at its end: it has Finished, or its Blocks tell why not.
	Engine *concerto.Engine

	// last is the action that ended most recently, or none.
	last concerto.Action
}

// Span is one action.
type Span struct {
	Instance, Host string
	Transition     *concerto.Transition
	Start, End     time.Duration
	// After is the action whose end let this one start, or none.
	After concerto.Action

	standsIn bool
}

// none stands for the start of the program where an action is expected.
const none concerto.Action = -1

// Name is "instance.transition".
func (s Span) Name() string { return s.Instance + "." + s.Transition.Name }

// Shows is false for a health gate, and for a transition that has no script, takes no time and waits for nobody.
func (s Span) Shows() bool {
	return !s.IsGate() && (s.End > s.Start || s.Transition.Run != "" || s.standsIn)
}

// IsGate reports whether it is a health gate, which takes time but is no instance's action.
func (s Span) IsGate() bool { return s.Transition == concerto.Inspect.Step() }

// Outage is a time in which a provide port that was up at the start is down, and after which it is up again.
type Outage struct {
	Port       string
	Start, End time.Duration
}

type ending struct {
	at     time.Duration
	action concerto.Action
}

func (a ending) Compare(b ending) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.action, b.action))
}

// Simulate runs a program, with every switch taking its first destination.
func Simulate(w *concerto.World, p *concerto.Program, durations Durations) (*Schedule, error) {
	return SimulateApply(w, p, durations, Overhead{})
}

// SimulateApply is Simulate with the work around the program.
func SimulateApply(w *concerto.World, p *concerto.Program, durations Durations, overhead Overhead) (*Schedule, error) {
	e, err := concerto.NewEngine(w, p)
	if err != nil {
		return nil, err
	}
	s := &Schedule{Total: overhead.Opening, Engine: e, last: none}
	e.TakesTime = func(id concerto.NodeID, implied *concerto.Transition) bool {
		return durations(e.Name(id), e.Type(id), implied) > 0
	}
	// back holds, by node, the indexes of the outages that have ended.
	back := map[concerto.NodeID][]int{}
	var running queue.Queue[ending]
	outages := NewOutages(e)
	for {
		for _, event := range e.Advance() {
			if port, down := outages.Observe(event); down {
				outages.since[port] = s.Total
			} else if port != "" {
				back[event.Node] = append(back[event.Node], len(s.Outages))
				s.Outages = append(s.Outages, Outage{port, outages.since[port], s.Total})
			}
			if event.Kind != concerto.Started && event.Kind != concerto.Reached && event.Kind != concerto.Checking {
				continue
			}
			t, name := e.Type(event.Node), e.Name(event.Node)
			span := Span{Instance: concerto.BaseName(name), Host: e.Host(event.Node), Start: s.Total, After: s.last, standsIn: e.Type(event.Node).StandsIn()}
			switch event.Kind {
			case concerto.Reached:
				c := p.Checkpoints[event.Count]
				span.Transition, span.End = c.Kind.Step(), s.Total+c.Duration+durations(name, t, c.Kind.Step())
			case concerto.Checking:
				span.Transition, span.End = concerto.ClosingCheck, s.Total+durations(name, t, concerto.ClosingCheck)
				s.prolong(back[event.Node], span)
			default:
				span.Transition = &t.Transitions[event.Transition]
				span.End = s.Total + durations(name, t, span.Transition)
			}
			s.Spans = append(s.Spans, span)
			running.Push(ending{span.End, event.Action})
		}
		if len(running) == 0 {
			s.Total += overhead.Closing
			return s, nil
		}
		next := running.Pop()
		s.Total, s.last = next.at, next.action
		e.Finish(next.action, 0)
	}
}

// prolong counts a port as down during the check with which its return ends.
func (s *Schedule) prolong(outages []int, check Span) {
	for _, i := range outages {
		if s.Outages[i].End == check.Start {
			s.Outages[i].End = check.End
		}
	}
}

// CriticalPath lists the chain of actions that ends last, as far as they show.
func (s *Schedule) CriticalPath() []string {
	path := []string{}
	for at := s.last; at != none; at = s.Spans[at].After {
		if span := s.Spans[at]; span.Shows() {
			path = append(path, span.Name())
		}
	}
	slices.Reverse(path)
	return path
}

// Downtime adds up the outages by "instance.port".
func (s *Schedule) Downtime() map[string]time.Duration {
	total := map[string]time.Duration{}
	for _, o := range s.Outages {
		total[o.Port] += o.End - o.Start
	}
	return total
}

// Outages picks from an engine's events those that interrupt a service.
// A port that was not up at the start has no outages.
type Outages struct {
	engine *concerto.Engine
	// since holds when a port last went down. A port gets its entry when its epoch 0 ends.
	since map[string]time.Duration
}

// NewOutages follows an engine from its start.
func NewOutages(e *concerto.Engine) *Outages {
	return &Outages{engine: e, since: map[string]time.Duration{}}
}

// Observe returns "instance.port" if the event begins or ends an outage.
func (o *Outages) Observe(event concerto.Event) (port string, down bool) {
	if event.Kind != concerto.PortUp && event.Kind != concerto.PortDown {
		return "", false
	}
	port, down = o.Port(event), event.Kind == concerto.PortDown
	if _, tracked := o.since[port]; !tracked {
		if !down || event.Count > 0 {
			return "", false
		}
		o.since[port] = 0
	}
	return port, down
}

// Port is the "instance.port" of a PortUp or PortDown event.
func (o *Outages) Port(event concerto.Event) string {
	return concerto.PortRef{Instance: concerto.BaseName(o.engine.Name(event.Node)), Port: o.engine.Type(event.Node).Ports[event.Port].Name}.String()
}
