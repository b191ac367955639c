package planner

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// assembly is the result of reconcile: where everything starts, and what the configuration asks of each instance.
//
// Only a reconciler writes to it, or to the instances and ports in it. The methods of these types only read, and the
// later stages keep what they find in tables of their own, which the ids index.
type assembly struct {
	// prior and target belong to the caller. Not even reconcile changes them.
	prior  *record.Record
	target *concerto.Target
	// start is prior after every change that needs no action. It passes to the Plan, and finishRecord completes it.
	start *record.Record
	// instances is in name order, with a replaced instance before its successor. The stand-ins come last.
	instances []*instance
	// byRank holds the same instances with providers before their users, as far as cycles allow.
	byRank []*instance
	// useCount and provideCount are the numbers of ports of each kind. The ids of the ports lie below them.
	useCount, provideCount int
	// renamedFrom holds the former name of each instance that `moved_from` has renamed.
	renamedFrom map[string]string
	// groups is in name order.
	groups []*group
	// machineKeys maps a machine's key in prior to its key in start, where an action is in flight.
	machineKeys map[string]string
	// neighbours lists, by machine, the instances there. It has only the machines that some instance can reboot.
	neighbours map[string][]*instance
	// goals holds the places of the instances that do not end where their `behaviors` lead, as on a drained host.
	goals map[string][]string
	// resumes is set when some instance goes on with an unfinished behavior.
	resumes  bool
	warnings diag.List
}

// instance is one instance of the record or of the target. One that is replaced appears twice: once to be removed,
// and once as its successor.
type instance struct {
	// id is its index in assembly.instances, and rank is its index in assembly.byRank.
	id, rank int
	// name is its name in the record and the configuration. node is its name in the program, which differs only for
	// a successor.
	name, node string
	typ        *concerto.Type
	// entry is its part of the start record or, if it is added, what it starts as.
	entry *record.Instance
	// want is its configuration. It is nil exactly if the instance is removed.
	want *concerto.Instance
	// An added instance does not exist at the start. A forgotten one is removed without running anything.
	added, forgotten bool
	// A fixed instance does nothing. It is there only as a provider, for settling.
	fixed bool
	// drained is set on a drained host. Its goal is then where it steps aside to.
	drained bool
	// machine is its key in assembly.neighbours, or empty.
	machine string
	// sick and silent are set when a health gate of this apply has found its check to fail, or its host not to answer.
	sick, silent bool
	// conditions is how it is in the start record.
	conditions record.Conditions
	// seat is its place in the group that it ends in or is removed from, or nil. seats also has the one that it gives up.
	seat  *seat
	seats []*seat
	// failed lists the transitions that have failed, if a new trigger is to run before they do again.
	failed []int
	// predecessor and successor join the two halves of a replacement.
	predecessor, successor *instance

	// start is where its way begins, and goal is where it must end. goal is nil exactly if want is.
	start, goal *concerto.State
	// inFlight lists the transitions whose actions are still running. start takes them to have succeeded.
	inFlight []string
	// resume is the unfinished behavior that must be its first step, or nil.
	resume *Step
	// listed counts the behaviors of want.Behaviors that it no longer has to run.
	listed int
	// halfway is set when the next listed behavior was given up, and so may begin from another state than usual.
	halfway bool
	// own holds the requirements that come from its own configuration: its triggers, then its parameters.
	own []requirement

	// uses is indexed by port number, and holds no nil because a type numbers its use ports first.
	uses []*usePort
	// provides is indexed by port number, and holds nil for ports of other kinds.
	provides []*providePort
	// claims gives the names of each claim with the parameters filled in.
	claims map[string]concerto.ClaimNames
	// presumed names the claims that it has at the start only because it has fallen back onto them.
	presumed []string

	notes notes
}

// notes is what reconcile found out about an instance for the Plan to report. No way or order depends on it.
type notes struct {
	// reasons says why its own configuration or state makes it change.
	reasons []reason
	// assumed is set when its `assume` is taken.
	assumed bool
	// uncertain is set when an unknown value was taken at its worst.
	uncertain bool
	// lostMachine is set when it is removed because its machine changes.
	lostMachine bool
	// editedFrom is its type as recorded, if the definition has changed.
	editedFrom *concerto.Type
	// newParams lists the parameters that its type has just gained.
	newParams []string
	// waiting lists the parameters that wait for its next start, because it is stopped.
	waiting []string
	// operations lists those of `run` that it carries out.
	operations []string
}

// reason is one answer to the question why an instance changes.
type reason struct {
	// text is the wording for the instance itself, such as "it is removed". It is empty if it goes without saying.
	text string
	// cause is the wording for the users that it affects, such as "db's removal".
	cause string
	// until is the requirement that ends the reason once it is met, or nil.
	until *requirement
}

func (in *instance) removed() bool { return in.want == nil }

// undoes reports whether its thread begins with an undo that has a script.
func (in *instance) undoes() bool {
	return !in.fixed && slices.ContainsFunc(in.entry.Undo, func(name string) bool {
		return in.typ.Def.Transitions[name].Run != ""
	})
}

func (in *instance) portName(port int) string {
	return concerto.PortRef{Instance: in.name, Port: in.typ.Ports[port].Name}.String()
}

// epochOffset is the number of epochs of a port that come before those of the instance's way. It is 1 for a port that
// comes up with the instance itself, and otherwise 0.
func (in *instance) epochOffset(port int) int {
	if in.added && in.start.Active[port] {
		return 1
	}
	return 0
}

// Compare orders instances by rank.
func (in *instance) Compare(o *instance) int { return cmp.Compare(in.rank, o.rank) }

func (in *instance) point(kind concerto.PointKind) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.node}
}

// stepPoint is the beginning or the end of a step of the instance's way.
func (in *instance) stepPoint(kind concerto.PointKind, step int) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.node, Count: step + 1}
}

// actionPoint is a moment of a transition in a step of the instance's way.
func (in *instance) actionPoint(kind concerto.PointKind, step int, tr *concerto.Transition) concerto.Point {
	return concerto.Point{Kind: kind, Instance: in.node, Name: tr.Name, Count: step + 1}
}

// query asks for a way of the instance.
func (in *instance) query(requirements []requirement, together bool) query {
	q := query{
		start: in.start, resume: in.resume, goal: in.goal, done: in.listed, halfway: in.halfway,
		requirements: requirements, together: together, failed: in.failed,
	}
	if in.want != nil && in.listed < len(in.want.Behaviors) {
		q.listed = in.want.Behaviors
	}
	return q
}

// asidePorts is how many ports stay active when an instance steps aside.
func (in *instance) asidePorts() int { return in.goal.Aside(in.goal).ActivePorts() }
