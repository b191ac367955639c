package reconcile

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// Assembly is the result of reconcile: where everything starts, and what the configuration asks of each instance.
//
// Only a reconciler writes to it, or to the instances and ports in it. The methods of these types only read, and the
// later stages keep what they find in tables of their own, which the ids index.
type Assembly struct {
	// Prior and Target belong to the caller. Not even reconcile changes them.
	Prior  *record.Record
	Target *concerto.Target
	// Start is Prior after every change that needs no action. It passes to the Plan, and finishRecord completes it.
	Start *record.Record
	// Instances is in name order, with a replaced instance before its successor. The stand-ins come last.
	Instances []*Instance
	// ByRank holds the same instances with providers before their users, as far as cycles allow.
	ByRank []*Instance
	// Uses holds all use ports, by ID. The IDs of the provide ports lie below ProvideCount.
	Uses         []*UsePort
	ProvideCount int
	// renamedFrom holds the former name of each instance that `moved_from` has renamed.
	renamedFrom map[string]string
	// Groups is in name order.
	Groups []*Group
	// MachineKeys maps a machine's key in Prior to its key in Start, where an action is in flight.
	MachineKeys map[string]string
	// Neighbours lists, by machine, the instances there. It has only the machines that some instance can reboot.
	Neighbours map[string][]*Instance
	// Goals holds the places of the instances that do not end where their `behaviors` lead, as on a drained host.
	Goals map[string][]string
	// Resumes is set when some instance goes on with an unfinished behavior.
	Resumes bool
	// Restores is set if a Setback has built it.
	Restores bool
	Warnings diag.List
}

// Instance is one instance of the record or of the target. One that is replaced appears twice: once to be removed,
// and once as its successor.
type Instance struct {
	// ID is its index in Assembly.Instances, and rank is its index in Assembly.ByRank.
	ID, rank int
	// Name is its name in the record and the configuration. Node is its name in the program, which differs only for
	// a successor.
	Name, Node string
	Type       *concerto.Type
	// Entry is its part of the start record or, if it is added, what it starts as.
	Entry *record.Instance
	// Want is its configuration. It is nil exactly if the instance is removed.
	Want *concerto.Instance
	// An added instance does not exist at the start. A forgotten one is removed without running anything.
	Added, Forgotten bool
	// A fixed instance does nothing. It is there only as a provider, for settling.
	Fixed bool
	// Drained is set on a drained host. Its goal is then where it steps aside to.
	Drained bool
	// Machine is its key in Assembly.Neighbours, or empty.
	Machine string
	// Sick and silent are set when a health gate of this apply has found its check to fail, or its host not to answer.
	Sick, silent bool
	// Unproven is set if an earlier apply has begun to change it, and has not seen it through its check and soak.
	Unproven bool
	// AfterReboot is set if that apply has rebooted its machine.
	AfterReboot bool
	// Conditions is how it is in the start record.
	Conditions record.Conditions
	// Seat is its place in the group that it ends in or is removed from, or nil. Seats also has the one that it gives up.
	Seat  *Seat
	Seats []*Seat
	// failed lists the transitions that have failed, if a new trigger is to run before they do again.
	failed []int
	// Predecessor and Successor join the two halves of a replacement.
	Predecessor, Successor *Instance

	// Start is where its way begins, and Goal is where it must end. Goal is nil exactly if Want is.
	Start, Goal *concerto.State
	// InFlight lists the transitions whose actions are still running. Start takes them to have succeeded.
	InFlight []string
	// Resume is the unfinished behavior that must be its first step, or nil.
	Resume *search.Step
	// Listed counts the behaviors of Want.Behaviors that it no longer has to run.
	Listed int
	// halfway is set when the next listed behavior was given up, and so may begin from another state than usual.
	halfway bool
	// Own holds the requirements that come from its own configuration: its triggers, then its parameters.
	Own []search.Requirement

	// A type numbers its use ports first, so Uses is indexed by port number. Provides holds the ports that follow.
	Uses     []*UsePort
	Provides []*ProvidePort
	// Claims gives the names of each claim with the parameters filled in.
	Claims map[string]concerto.ClaimNames
	// Presumed names the claims that it has at the start only because it has fallen back onto them.
	Presumed []string

	Notes Notes
}

// Notes is what reconcile found out about an instance for the Plan to report. No way or order depends on it.
type Notes struct {
	// Reasons says why its own configuration or state makes it change.
	Reasons []Reason
	// Assumed is set when its `assume` is taken.
	Assumed bool
	// Uncertain is set when an unknown value was taken at its worst.
	Uncertain bool
	// LostMachine is set when it is removed because its machine changes.
	LostMachine bool
	// EditedFrom is its type as recorded, if the definition has changed.
	EditedFrom *concerto.Type
	// NewParams lists the parameters that its type has just gained.
	NewParams []string
	// Waiting lists the parameters that wait for its next start, because it is stopped.
	Waiting []string
	// Operations lists those of `run` that it carries out.
	Operations []string
}

// Reason is one answer to the question why an instance changes.
type Reason struct {
	// Text is the wording for the instance itself, such as "it is removed". It is empty if it goes without saying.
	Text string
	// Cause is the wording for the users that it affects, such as "db's removal".
	Cause string
	// Until is the requirement that ends the reason once it is met, or nil.
	Until *search.Requirement
}

func (in *Instance) Removed() bool { return in.Want == nil }

// Undoes reports whether its thread begins with an undo that has a script.
func (in *Instance) Undoes() bool {
	return !in.Fixed && slices.ContainsFunc(in.Entry.Undo, func(name string) bool {
		return in.Type.Def.Transitions[name].Run != ""
	})
}

func (in *Instance) PortName(port int) string {
	return concerto.PortRef{Instance: in.Name, Port: in.Type.Ports[port].Name}.String()
}

// EpochOffset is the number of epochs of a port that come before those of the instance's way. It is 1 for a port that
// comes up with the instance itself, and otherwise 0.
func (in *Instance) EpochOffset(port int) int {
	if in.Added && in.Start.Active[port] {
		return 1
	}
	return 0
}

// Compare orders instances by rank.
func (in *Instance) Compare(o *Instance) int { return cmp.Compare(in.rank, o.rank) }

func (in *Instance) Point(kind concerto.PointKind) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.Node}
}

// StepPoint is the beginning or the end of a step of the instance's way.
func (in *Instance) StepPoint(kind concerto.PointKind, step int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.Node, Count: step + 1}
}

// ActionPoint is a moment of a transition in a step of the instance's way.
func (in *Instance) ActionPoint(kind concerto.PointKind, step int, tr *concerto.Transition) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.Node, Name: tr.Name, Count: step + 1}
}

// Query asks for a way of the instance.
func (in *Instance) Query(requirements []search.Requirement, together bool) search.Query {
	q := search.Query{
		Start: in.Start, Resume: in.Resume, Goal: in.Goal, Done: in.Listed, Halfway: in.halfway,
		Requirements: requirements, Together: together, Failed: in.failed,
	}
	if in.Want != nil && in.Listed < len(in.Want.Behaviors) {
		q.Listed = in.Want.Behaviors
	}
	return q
}

// AsidePorts is how many ports stay active when an instance steps aside.
func (in *Instance) AsidePorts() int { return in.Goal.Aside(in.Goal).ActivePorts() }
