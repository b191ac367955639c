package record

// Finding is what an instance's checks last said, if that was neither health nor drift. No finding starts a repair.
type Finding string

const (
	// FoundDegraded says that it serves, and that a restart would not help.
	FoundDegraded Finding = "degraded"
	// FoundWorsened says the same of one that a change has left so. It stops a roll, and no apply finishes until one has reported it.
	FoundWorsened Finding = "worsened"
	// FoundUnchecked says that a check could not run.
	FoundUnchecked Finding = "unchecked"
)

// Degrade notes that an instance's check has said `degraded`, perhaps after a change.
func (in *Instance) Degrade(afterChange bool) {
	if in.Finding == FoundWorsened || afterChange && in.Finding != FoundDegraded {
		in.Finding = FoundWorsened
	} else {
		in.Finding = FoundDegraded
	}
}
