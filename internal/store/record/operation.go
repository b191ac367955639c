package record

import "slices"

// Requested stands in for a trigger's digest in a behavior that only `run` has asked for.
const Requested = "requested"

// Served notes that a behavior has run for a trigger, given by its digest, or for `run`.
func (in *Instance) Served(behavior, trigger string) {
	if trigger == Requested {
		in.Operate(behavior)
	} else if trigger != "" {
		in.Triggers = orEmpty(in.Triggers)
		in.Triggers[behavior] = trigger
	}
}

// Operate notes that operations have run, so that an apply which resumes this one does not repeat them.
func (in *Instance) Operate(behaviors ...string) {
	for _, behavior := range behaviors {
		if !slices.Contains(in.Operated, behavior) {
			in.Operated = append(slices.Clip(in.Operated), behavior)
		}
	}
}

// EndOperations lets the next apply run any operation again.
func (r *Record) EndOperations() {
	for _, in := range r.Instances {
		in.Operated = nil
	}
}
