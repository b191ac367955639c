package planner

import (
	"maps"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// program is the result of the fourth stage. It is not known to finish until the engine has verified it.
type program struct {
	concerto.Program
	// threaded marks, by id, the instances that have a thread.
	threaded []bool
}

// writeProgram turns the ways into threads, and joins them with the ties and orders.
func writeProgram(a *reconcile.Assembly, w *choose.Ways, ordered *order.Ordering) *program {
	written := &program{
		Program:  concerto.Program{Ties: ordered.Ties, Orders: ordered.Orders, Checkpoints: ordered.Checkpoints},
		threaded: make([]bool, len(a.Instances)),
	}
	for _, in := range a.Instances {
		if in.Fixed {
			continue
		}
		if code := thread(in, w.Of(in), w.Verifies(in) || in.Tidies(w.Of(in)), ordered); len(code) > 0 {
			written.threaded[in.ID] = true
			written.Threads = append(written.Threads, code)
			written.Estimates = append(written.Estimates, newEstimates(a.Prior, in)...)
		}
	}
	return written
}

// newEstimates lists the declared durations of an instance that the prior record does not hold.
func newEstimates(prior *record.Record, in *reconcile.Instance) []concerto.Estimate {
	var before map[string]time.Duration
	if old := prior.Instances[in.Name]; old != nil && !in.Added {
		before = old.Estimates
	}
	if maps.Equal(before, in.Entry.Estimates) {
		return nil
	}
	var estimates []concerto.Estimate
	for _, tr := range in.Type.Transitions {
		estimate, own := in.Entry.Estimates[tr.Name]
		if former, had := before[tr.Name]; own == had && estimate == former {
			continue
		}
		if !own && tr.Estimate != nil {
			estimate = *tr.Estimate
		}
		estimates = append(estimates, concerto.Estimate{Instance: in.Node, Transition: tr.Name, Duration: estimate})
	}
	return estimates
}

// thread lists the instructions of one instance. It is empty if the instance has nothing to do.
func thread(in *reconcile.Instance, w *search.Way, verifies bool, ordered *order.Ordering) []concerto.Instruction {
	var code, last []concerto.Instruction
	if in.Added {
		code = append(code, concerto.Instruction{
			Op: concerto.Add, Instance: in.Node, Name: in.Type.Name, Host: in.Entry.Host,
		})
	}
	for _, u := range in.Uses {
		connect := func(op concerto.Op, provider concerto.PortRef) concerto.Instruction {
			return concerto.Instruction{Op: op, Instance: in.Node, Name: u.Name(), Provider: provider}
		}
		for _, p := range u.Linked {
			switch {
			case u.Is(reconcile.IsMember, p) && !in.Removed():
			case !ordered.Tied[u.ID]:
				code = append(code, connect(concerto.Dcon, p.Ref()))
			case !in.Removed() || !w.End.Active[u.Port]:
				// With ties, a dcon waits for the user to let go, so it must not hold up the behaviors.
				last = append(last, connect(concerto.Dcon, p.Ref()))
			}
		}
		for _, p := range u.Members {
			if !u.Is(reconcile.IsLinked, p) {
				code = append(code, connect(concerto.Con, p.Ref()))
			}
		}
		// The engine has to be told of an empty list, or it would take the port to be unconnected.
		emptyList := u.Connected && len(u.Members) == 0 && !in.Removed()
		if emptyList && (in.Added || len(u.Linked) > 0 || !u.WasConnected && len(w.Steps) > 0) {
			code = append(code, connect(concerto.Con, concerto.PortRef{}))
		}
	}
	for _, transition := range in.Entry.Undo {
		code = append(code, concerto.Instruction{Op: concerto.Undo, Instance: in.Node, Name: transition})
	}
	for _, step := range w.Steps {
		code = append(code, concerto.Instruction{Op: concerto.PushB, Instance: in.Node, Name: step.Behavior})
	}
	if verifies {
		code = append(code, concerto.Instruction{Op: concerto.Check, Instance: in.Node})
	}
	if in.Removed() && len(w.Steps) > 0 {
		code = append(code, concerto.Instruction{Op: concerto.Wait, Instance: in.Node})
	}
	code = append(code, last...)
	if in.Removed() {
		code = append(code, concerto.Instruction{Op: concerto.Del, Instance: in.Node})
	}
	return code
}
