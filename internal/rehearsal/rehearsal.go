// Package rehearsal runs an apply on the virtual clock, with one step failing, to tell what that would cost. It is pure.
// The engine, the ledger and the aftermath are those of a real apply. Only the hosts' answers are made up: all else succeeds.
package rehearsal

import (
	"terraform-provider-concerto/internal/aftermath"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// MostEffort bounds the rehearsals of one change: their number, times the Size of each.
const MostEffort = 8_000_000

// Change is a plan, with what it was made from.
type Change struct {
	Prior  *record.Record
	Target *concerto.Target
	Plan   *planner.Plan
	// LacksSecret, if set, reports whether the provider block has no value under a key.
	LacksSecret func(key string) bool
	// Durations, if set, times the steps of the plan.
	Durations perf.Durations
}

// Size is the effort of one run: each instance counts once, and once more if it changes.
func (c Change) Size() int { return len(c.Plan.World.Nodes) + len(c.Plan.Changes) }

// Step is a run of a transition, of an undo, of a check or of a group's job.
type Step struct {
	Instance, Name string
	// Earlier counts the steps of the plan that come before it, with the same instance and name.
	Earlier int
}

func (s Step) String() string { return record.InstanceName(s.Instance) + "." + s.Name }

// Steps numbers the steps of one run as they begin.
type Steps map[Step]int

// Next returns the step that begins now. node is a name in the program.
func (s Steps) Next(node, name string) Step {
	first := Step{Instance: concerto.BaseName(node), Name: name}
	s[first]++
	return Step{first.Instance, name, s[first] - 1}
}

// Scenario says how the plan's own run goes. The zero value is a run in which all goes well.
type Scenario struct {
	Fails Step
	// Kills is set if an action out of a provide port has ended the service before it fails. Otherwise it has changed nothing.
	Kills bool
	// Late has the step fail only once nothing else can go on, but for the Slow gates.
	Late bool
	// Slow holds the health gates that answer last of all, by their positions among the checkpoints.
	Slow map[int]bool
	// Arms gives the destination of the switches that do not take their first.
	Arms map[Step]int
}

// Result is how an apply ends.
type Result struct {
	aftermath.Outcome
	Record    *record.Record
	StillDown []string
	// Actions lists the scripts that the plan's own run has started. The first Prompt of them came before any Slow gate had answered.
	Actions []Step
	Prompt  int
	// Gates lists the health gates that had been reached by the time of the failure.
	Gates []int
	// LeavesPort is set if only a check can tell whether the failure has ended a service.
	LeavesPort bool
}

// Run rehearses a change, and leaves it as it is.
func (c Change) Run(scenario Scenario) (result Result) {
	first := c.Plan.Copy()
	a := &apply{record: first.Start}
	if !perform(first, scenario, c.Durations, &result) {
		for _, in := range a.record.Residents() {
			if in.Progress == nil {
				continue
			}
			for _, place := range a.record.CheckedPlaces(in) {
				result.LeavesPort = true
				in.Observe(a.record.TypeOf(in), place, !scenario.Kills)
			}
		}
		result.Outcome = aftermath.Mend(a, first, planner.Setback{Before: c.Prior, Target: c.Target, LacksSecret: c.LacksSecret}, true)
		result.StillDown = aftermath.StillDown(a.record, c.Target, first)
	}
	result.Record = a.record
	return result
}

// apply is one whose hosts all answer, and have all that it needs.
type apply struct{ record *record.Record }

func (a *apply) Record() *record.Record                            { return a.record }
func (a *apply) GoesOn() bool                                      { return true }
func (a *apply) Silent() map[string]bool                           { return nil }
func (a *apply) Sick() map[string]bool                             { return nil }
func (a *apply) Barred() map[string]bool                           { return nil }
func (a *apply) BeginRevert()                                      {}
func (a *apply) FindObstacles(*planner.Plan, planner.Setback) bool { return false }

func (a *apply) Execute(plan *planner.Plan) aftermath.Run {
	a.record = plan.Start
	perform(plan, Scenario{}, nil, nil)
	return aftermath.Run{}
}
