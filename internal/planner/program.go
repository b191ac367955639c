package planner

import (
	"maps"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// program is the result of the fourth stage. It is not known to finish until prove says so.
type program struct {
	concerto.Program
	// threaded marks, by id, the instances that have a thread.
	threaded []bool
}

// writeProgram turns the ways into threads, and joins them with the ties and orders.
func writeProgram(a *assembly, w *ways, ordered *ordering) *program {
	written := &program{
		Program:  concerto.Program{Ties: ordered.ties, Orders: ordered.orders, Checkpoints: ordered.checkpoints},
		threaded: make([]bool, len(a.instances)),
	}
	for _, in := range a.instances {
		if in.fixed {
			continue
		}
		if code := thread(in, w.of(in), w.verifies(in), ordered); len(code) > 0 {
			written.threaded[in.id] = true
			written.Threads = append(written.Threads, code)
			written.Estimates = append(written.Estimates, newEstimates(a.prior, in)...)
		}
	}
	return written
}

// newEstimates lists the declared durations of an instance that the prior record does not hold.
func newEstimates(prior *record.Record, in *instance) []concerto.Estimate {
	var before map[string]time.Duration
	if old := prior.Instances[in.name]; old != nil && !in.added {
		before = old.Estimates
	}
	if maps.Equal(before, in.entry.Estimates) {
		return nil
	}
	var estimates []concerto.Estimate
	for _, tr := range in.typ.Transitions {
		estimate, own := in.entry.Estimates[tr.Name]
		if former, had := before[tr.Name]; own == had && estimate == former {
			continue
		}
		if !own && tr.Estimate != nil {
			estimate = *tr.Estimate
		}
		estimates = append(estimates, concerto.Estimate{Instance: in.node, Transition: tr.Name, Duration: estimate})
	}
	return estimates
}

// thread lists the instructions of one instance. It is empty if the instance has nothing to do.
func thread(in *instance, w *way, verifies bool, ordered *ordering) []concerto.Instruction {
	var code, last []concerto.Instruction
	if in.added {
		code = append(code, concerto.Instruction{
			Op: concerto.Add, Instance: in.node, Name: in.typ.Name, Host: in.entry.Host,
		})
	}
	for _, u := range in.uses {
		connect := func(op concerto.Op, provider concerto.PortRef) concerto.Instruction {
			return concerto.Instruction{Op: op, Instance: in.node, Name: u.name(), Provider: provider}
		}
		for _, p := range u.linked {
			switch {
			case u.is(isMember, p) && !in.removed():
			case !ordered.tied[u.id]:
				code = append(code, connect(concerto.Dcon, p.ref()))
			case !in.removed() || !w.end.Active[u.port]:
				// With ties, a dcon waits for the user to let go, so it must not hold up the behaviors.
				last = append(last, connect(concerto.Dcon, p.ref()))
			}
		}
		for _, p := range u.members {
			if !u.is(isLinked, p) {
				code = append(code, connect(concerto.Con, p.ref()))
			}
		}
		// The engine has to be told of an empty list, or it would take the port to be unconnected.
		emptyList := u.connected && len(u.members) == 0 && !in.removed()
		if emptyList && (in.added || len(u.linked) > 0 || !u.wasConnected && len(w.steps) > 0) {
			code = append(code, connect(concerto.Con, concerto.PortRef{}))
		}
	}
	for _, transition := range in.entry.Undo {
		code = append(code, concerto.Instruction{Op: concerto.Undo, Instance: in.node, Name: transition})
	}
	for _, step := range w.steps {
		code = append(code, concerto.Instruction{Op: concerto.PushB, Instance: in.node, Name: step.Behavior})
	}
	if verifies {
		code = append(code, concerto.Instruction{Op: concerto.Check, Instance: in.node})
	}
	if in.removed() && len(w.steps) > 0 {
		code = append(code, concerto.Instruction{Op: concerto.Wait, Instance: in.node})
	}
	code = append(code, last...)
	if in.removed() {
		code = append(code, concerto.Instruction{Op: concerto.Del, Instance: in.node})
	}
	return code
}
