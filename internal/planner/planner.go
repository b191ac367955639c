// Package planner turns a record and a target into a program that is verified
// to finish under every timing, or into the reason why there is none. It is pure.
package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// Plan is a verified way from a record to a target.
type Plan struct {
	// Start is the record after all that needs no action: new settings, renames, fallbacks.
	Start   *record.Record
	World   *concerto.World
	Program *concerto.Program
	// Changes has an entry for each instance with a thread or an action in flight, in name order.
	Changes  []*Change
	Warnings diag.List
	// Uncertain lists the instances for which an unknown value was taken at its worst.
	Uncertain []string
	// Renamed lists the instances that take another's entry by `moved_from`; Assumed those whose `assume` is taken.
	Renamed, Assumed []string
	// MachineKeys maps a machine's key in the prior record to its key in Start, where an action is in flight.
	MachineKeys map[string]string
}

// Idle reports whether an apply would leave the prior record as it is.
func (p *Plan) Idle(prior *record.Record) bool {
	return len(p.Changes) == 0 && !prior.Open && !prior.Creating && p.Start.SameContent(prior)
}

// TornDown lists the instances that are removed, lose their machine or may lose data.
func (p *Plan) TornDown() []string {
	names := []string{}
	for _, c := range p.Changes {
		if c.TornDown {
			names = append(names, c.Instance)
		}
	}
	return slices.Compact(names)
}

// Behaviors lists what each instance runs; a replaced one's removal comes first.
func (p *Plan) Behaviors() map[string][]string {
	behaviors := map[string][]string{}
	for _, c := range p.Changes {
		for _, step := range c.Steps {
			behaviors[c.Instance] = append(behaviors[c.Instance], step.Behavior)
		}
	}
	return behaviors
}

// Change is what the program does to one instance.
type Change struct {
	// Name is the name in the program; Instance that in the record and the configuration.
	Name, Instance string
	// Entry is the instance in Plan.Start or, if Added, what it starts as.
	Entry *record.Instance
	// Forgotten instances are Removed without running anything.
	Added, Removed, Forgotten bool
	TornDown                  bool
	// Successor is the host on which a removed instance is added again, if it is.
	Successor string
	// InFlight lists the transitions whose actions were running, and are taken to succeed.
	InFlight []string
	Steps    []Step
	// Goal and Behaviors are what the configuration asks for; nil for a removal.
	Goal, Behaviors []string
	Reasons         []string
	// Follows is the change elsewhere that all its reasons go back to, if it has none of its own.
	Follows string
}

// Step is one behavior on an instance's way.
type Step struct {
	*concerto.Execution
	// Trigger is the digest of the trigger that it serves, if any.
	Trigger string
	// Listed is its position in the instance's `behaviors`, from 1, or 0.
	Listed int
	// drains is 1 + the use port for which it takes members out of a group, or 0.
	drains int
}

// Options holds what only an apply can find out.
type Options struct {
	// Lost lists machines, by their key in Plan.Start, whose instances are forgotten if they are to be removed.
	Lost map[string]bool
}

// Make plans the way from prior, which it leaves as it is, to target. A target
// without instances is a destroy. Actions that prior shows as running are taken to succeed.
func Make(prior *record.Record, target *concerto.Target, options Options) (*Plan, diag.List) {
	p := newPlanning(prior, target, options, false)
	plan, problems := p.plan()
	if problems != nil && p.resumes {
		// What was under way may be all that stands in the way.
		if fresh, again := newPlanning(prior, target, options, true).plan(); again == nil {
			return fresh, nil
		}
	}
	return plan, problems
}

// Uncertainties lists the instances of which Make would have to assume the worst.
func Uncertainties(prior *record.Record, target *concerto.Target) []string {
	p := newPlanning(prior, target, Options{}, false)
	p.reconcile()
	return p.uncertainNames()
}

// planning is the working state of one call of Make.
type planning struct {
	prior, start *record.Record
	target       *concerto.Target
	options      Options
	abandonAll   bool
	resumes      bool

	// subjects is in name order, with a replaced instance before its successor.
	subjects []*subject
	// current finds an instance of the target; former one of the record, by its new name.
	current, former map[string]*subject
	// machines says which hosts of the target are one machine.
	machines map[string]string
	// retired and inFlightAt map a machine's key in prior to its key in start.
	retired    map[string]string
	inFlightAt map[string]string

	ways   map[string]*outcome
	stills map[*concerto.State]*way
	effort int
	// overtakes holds the pairs of which the first gets a claim before the second.
	overtakes map[[2]holding]bool
	// engineOrder maps the engine's node numbers to subjects.
	engineOrder []*subject
	warnings    diag.List
	problems    diag.List
}

func newPlanning(prior *record.Record, target *concerto.Target, options Options, abandonAll bool) *planning {
	return &planning{
		prior: prior, target: target, options: options, abandonAll: abandonAll,
		current: make(map[string]*subject, len(target.Instances)), former: make(map[string]*subject, len(prior.Instances)),
		retired: map[string]string{}, inFlightAt: map[string]string{}, ways: map[string]*outcome{}, stills: map[*concerto.State]*way{},
		overtakes: map[[2]holding]bool{},
	}
}

func (p *planning) plan() (*Plan, diag.List) {
	for _, stage := range []func(){p.reconcile, p.checkGoal} {
		if stage(); p.problems != nil {
			return nil, p.problems
		}
	}
	p.rank()
	world := p.world()
	program := p.solve(world)
	if p.problems != nil {
		return nil, p.problems
	}
	plan := &Plan{Start: p.start, World: world, Program: &program.Program, Changes: p.changes(), MachineKeys: p.inFlightAt}
	p.warnAboutWays()
	plan.Warnings, plan.Uncertain = p.warnings, p.uncertainNames()
	plan.Renamed, plan.Assumed = p.restated()
	return plan, nil
}

func (p *planning) uncertainNames() []string {
	var names []string
	for _, s := range p.subjects {
		if s.uncertain && (len(names) == 0 || names[len(names)-1] != s.instance) {
			names = append(names, s.instance)
		}
	}
	return names
}

func (p *planning) warn(summary, detail string) {
	p.warnings = append(p.warnings, diag.Warn(summary, detail)...)
}

func (p *planning) refuse(summary, detail string, path ...string) {
	p.problems = append(p.problems, diag.Of(diag.Impossible, summary, detail, path...)...)
}

// list joins names for a sentence, and cuts a long list short.
func list(names []string) string { return phrase.List(names, 8) }
