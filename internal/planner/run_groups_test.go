package planner_test

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/ledger"
)

// reach starts a checkpoint like an action. It runs beside the actions of its machine, so it is not launched.
func (r *run) reach(event concerto.Event) {
	c := r.Program.Checkpoints[event.Count]
	name := c.Kind.String()
	if leaver := r.CheckpointPlans[event.Count].Leaver; leaver != "" {
		name += ":" + leaver
	}
	task := &ledger.Task{Instance: concerto.BaseName(c.Instance), Entry: r.Member(c.Instance).Entry, Transition: &concerto.Transition{Name: name}}
	r.running = append(r.running, &action{Task: task, node: event.Node, checkpoint: &event})
}

func (r *run) pass(event concerto.Event) {
	switch r.Program.Checkpoints[event.Count].Kind {
	case concerto.Inspect:
		r.Admit(event)
	case concerto.Soak:
		r.Soaked(event)
	default:
		r.Evicted(event)
	}
}

// halt fails a checkpoint. A soak fails for its first member.
func (r *run) halt(event concerto.Event) {
	if r.Program.Checkpoints[event.Count].Kind == concerto.Soak {
		m := r.Member(r.CheckpointPlans[event.Count].Members[0])
		r.Drifted(m, m.Places[0])
	}
	r.Engine.Fail(event.Action)
}
