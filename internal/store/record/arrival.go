package record

import "terraform-provider-concerto/internal/concerto"

// Arrival is what becomes of an instance at the end of its change.
type Arrival struct {
	Removed bool `json:"removed,omitempty"`
	// Behaviors then count as run, and so do Operations.
	Behaviors  []string `json:"behaviors,omitempty"`
	Operations []string `json:"operations,omitempty"`
	// Drained is set if it has only stepped aside. Verifies and Soaks say what it still owes.
	Drained  bool `json:"drained,omitempty"`
	Verifies bool `json:"verifies,omitempty"`
	Soaks    bool `json:"soaks,omitempty"`
}

// EndBehavior puts an instance at rest. wanted is its `behaviors`.
func (in *Instance) EndBehavior(at *concerto.State, wanted []string) {
	in.Served(in.Progress.Behavior, in.Progress.Trigger)
	in.Progress, in.Places = nil, at.Places()
	in.Founder = in.Founder && !at.HasComeUp(wanted)
}

// Owe notes what an instance owes after its last behavior. An apply that ends before the checks and the soak leaves them to the next.
func (in *Instance) Owe(a Arrival) {
	in.Repairing, in.Soaking = in.Repairing || a.Verifies, in.Soaking || a.Soaks
}

// Arrive notes that an instance has nothing more to run.
func (in *Instance) Arrive(a Arrival) {
	if a.Removed {
		return
	}
	in.Behaviors, in.Returning = a.Behaviors, false
	in.Operate(a.Operations...)
	if !a.Drained || len(in.Behaviors) > 0 {
		in.Settle()
	}
}
