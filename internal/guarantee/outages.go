package guarantee

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/rehearsal"
)

// outlet is a provide port of one node. A port that is replaced has two.
type outlet struct {
	node concerto.NodeID
	port int
}

// moment is the count-th time that an outlet goes down, or comes up.
type moment struct {
	outlet
	count int
}

// outage is a stretch of time in which a port is down. A count of 0 says that it has no beginning, or no end.
type outage struct {
	port      *port
	from, end moment
	// checked is set if it ends only when its instance has passed its checks.
	checked bool
}

func (o *outage) ends() bool { return o.checked || o.end.count > 0 }

// course is one way through the switches of a plan.
type course map[rehearsal.Step]int

// trial is one run of the engine, in which every action succeeds at once.
type trial struct {
	*concerto.Engine
	// falls counts how often each outlet has gone down. changes lists the events of that kind, and their opposites, in order.
	falls   map[outlet]int
	changes []concerto.Event
	// switches lists those that have run, and checked holds the nodes that have come to their checks.
	switches []turning
	checked  map[concerto.NodeID]bool
}

func (t trial) hasBegun(o *outage) bool { return t.falls[o.from.outlet] >= o.from.count }

// try runs the plan along a course for as far as it gets while some outages last.
func (j *judge) try(along course, loose bool, lasting ...*outage) trial {
	j.runs += j.Size()
	// The planner has loaded this very program, so it loads again.
	e, _ := concerto.NewEngine(j.Plan.World, j.Plan.Program)
	t, steps := trial{Engine: e, falls: map[outlet]int{}, checked: map[concerto.NodeID]bool{}}, rehearsal.Steps{}
	e.TakesTime = func(id concerto.NodeID, implied *concerto.Transition) bool {
		if implied == concerto.ClosingCheck {
			t.checked[id] = true
		}
		return false
	}
	if loose {
		e.Loosen()
	}
	for _, o := range lasting {
		if o.checked {
			e.HoldCheck(o.end.node)
		} else if o.ends() {
			e.HoldDown(o.end.node, o.end.port, o.end.count)
		}
	}
	type answer struct {
		action concerto.Action
		arm    int
	}
	for answers := []answer{{}}; len(answers) > 0; {
		answers = answers[:0]
		for _, event := range e.Advance() {
			switch {
			case event.Kind == concerto.PortDown:
				t.falls[outlet{event.Node, event.Port}]++
				fallthrough
			case event.Kind == concerto.PortUp:
				if lasting == nil {
					t.changes = append(t.changes, event)
				}
			case event.Kind == concerto.Started && len(e.Type(event.Node).Transitions[event.Transition].Dests) > 1:
				tr := &e.Type(event.Node).Transitions[event.Transition]
				step := steps.Next(e.Name(event.Node), tr.Name)
				if !event.Undo {
					t.switches = append(t.switches, turning{step, e.Name(event.Node), e.Type(event.Node), event.Transition})
				}
				answers = append(answers, answer{event.Action, along[step]})
			case event.Kind == concerto.Started, event.Kind == concerto.Reached:
				answers = append(answers, answer{action: event.Action})
			}
		}
		for _, a := range answers {
			e.Finish(a.action, a.arm)
		}
	}
	return t
}

// outagesOf lists those of a claim's ports, from a run in which nothing was held back.
func (j *judge) outagesOf(c claim, t trial) (outages []*outage) {
	ports, open, last := map[concerto.PortRef]*port{}, map[*port]*outage{}, map[*port]*outage{}
	for _, p := range c.ports {
		if ports[p.PortRef] = p; !p.upAtStart {
			open[p] = &outage{port: p}
			outages = append(outages, open[p])
		}
	}
	portOf := func(o outlet) *port {
		return ports[concerto.PortRef{Instance: concerto.BaseName(t.Name(o.node)), Port: t.Type(o.node).Ports[o.port].Name}]
	}
	falls, rises := map[outlet]int{}, map[outlet]int{}
	for _, event := range t.changes {
		at := outlet{event.Node, event.Port}
		switch p := portOf(at); {
		case p == nil:
		case event.Kind == concerto.PortUp:
			if rises[at]++; open[p] != nil {
				open[p].end = moment{at, rises[at]}
				last[p], open[p] = open[p], nil
			}
		default:
			if falls[at]++; open[p] == nil {
				open[p] = &outage{port: p, from: moment{at, falls[at]}}
				outages = append(outages, open[p])
			}
		}
	}
	for id := range t.checked {
		for i, def := range t.Type(id).Ports {
			p := portOf(outlet{id, i})
			switch {
			case def.Kind != concerto.Provide || p == nil || !t.Active(id, i):
			case open[p] != nil:
				// It was in doubt, and has not moved.
				open[p].end.node, open[p].checked = id, true
			case last[p] != nil:
				last[p].checked = true
			}
		}
	}
	return outages
}
