// Package aftermath is what follows a failure: settling, the revert, and settling again. It is pure, and serves an
// apply on real machines and one on the virtual clock alike.
package aftermath

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Apply is one that has failed.
type Apply interface {
	// Record is the newest.
	Record() *record.Record
	// GoesOn is false once nothing more may start.
	GoesOn() bool
	// Silent, Sick and Barred give those of a planner.Setback, as they are now.
	Silent() map[string]bool
	Sick() map[string]bool
	Barred() map[string]bool
	// BeginRevert is called before the first plan of a revert is made.
	BeginRevert()
	// FindObstacles reports whether a revert cannot run as planned. It has then added why to the setback, or to Silent.
	FindObstacles(*planner.Plan, planner.Setback) bool
	// Execute runs a plan, whose Start becomes the newest record.
	Execute(*planner.Plan) Run
}

// Run is how the run of a plan has ended.
type Run struct {
	// Hindered is set if it has not finished because an action has failed, or a host has fallen silent.
	Hindered bool
	// Halted is set if only a health gate has stopped it, which has found a member sick or silent that was not known to be.
	Halted bool
}

// Outcome is what has become of a failed apply.
type Outcome struct {
	// Returned lists the instances that are back in service.
	Returned []string
	// Reverts is set if there was a revert. Reverted lists the instances that it has taken back, and Left says why others are not.
	Reverts  bool
	Reverted []string
	Left     planner.Stays
	Warnings diag.List
}

// Mend brings back what only stepped aside for a change, whose plan was first. With mayRevert, it then reverts the assembly or the
// groups that ask for it. The setback needs only Before, Target and LacksSecret.
func Mend(a Apply, first *planner.Plan, setback planner.Setback, mayRevert bool) (o Outcome) {
	setback.Now, setback.Leaving = a.Record(), map[string]bool{}
	for _, c := range first.Changes {
		setback.Leaving[c.Instance] = setback.Leaving[c.Instance] || c.Removed
	}
	if mayRevert {
		setback.BeginRevert()
	}
	setback.RevertFollows = len(setback.Now.Reverting()) > 0
	o.settle(a, setback)
	if setback.RevertFollows && a.GoesOn() {
		setback.RevertFollows = false
		stays := o.revert(a, setback)
		o.settle(a, setback)
		o.Reverts = true
		o.Reverted, o.Left = planner.Outcome(a.Record(), stays)
	}
	if mayRevert && a.GoesOn() {
		setback.Now = a.Record()
		setback.EndRevert()
	}
	return o
}

func (o *Outcome) settle(a Apply, setback planner.Setback) {
	// An instance that fails on its way back may hold others up. They go on without it in the next round.
	for more := true; more && a.GoesOn(); {
		setback.Now, setback.Silent, setback.Barred = a.Record(), a.Silent(), a.Barred()
		plan, problems := planner.Settle(setback)
		if problems != nil {
			o.Warnings = append(o.Warnings, diag.Warn("The apply could not settle", problems[0].Detail+
				"\n\nThe instances that had stepped aside stay down. Mend the failure, and apply again.")...)
		}
		if plan == nil {
			return
		}
		more = a.Execute(plan).Hindered
		for _, c := range plan.Changes {
			if c.Entry.Progress == nil && !c.Entry.Repairing && slices.Equal(c.Entry.Places, c.Goal) && len(c.Steps) > 0 && !c.Entry.StandsIn() {
				o.Returned = append(o.Returned, c.Instance)
			}
		}
	}
}

func (o *Outcome) revert(a Apply, setback planner.Setback) (stays planner.Stays) {
	a.BeginRevert()
	setback.LacksUpload = map[string]string{}
	for again := true; again && a.GoesOn(); {
		setback.Now, setback.Silent, setback.Sick = a.Record(), a.Silent(), a.Sick()
		var plan *planner.Plan
		plan, stays = planner.Revert(setback)
		if plan == nil {
			break
		}
		if a.FindObstacles(plan, setback) {
			continue
		}
		isUp := func(name string) bool { return a.Record().AtGoal(a.Record().Instances[name]) }
		var away []string
		for _, c := range plan.Changes {
			if !c.Entry.Differs() && !isUp(c.Instance) {
				away = append(away, c.Instance)
			}
		}
		// A member that a gate has found sick may be one to revert, which can then go first.
		again = a.Execute(plan).Halted
		o.Returned = append(o.Returned, slices.DeleteFunc(away, func(name string) bool { return !isUp(name) })...)
	}
	return stays
}

// StillDown lists the instances of a target that are at neither their previous goal nor the wanted one. first is the plan of the change.
func StillDown(r *record.Record, target *concerto.Target, first *planner.Plan) []string {
	var down []string
	for name, want := range target.Instances {
		if in := r.Instances[name]; first.Goals[name] == nil && (in == nil || r.IsDown(in, want.Behaviors)) {
			down = append(down, name)
		}
	}
	slices.Sort(down)
	return down
}
