// Package simulation answers what-if questions: it times a change, or a
// hand-written program, from instances that are taken as deployed. It is pure.
package simulation

import (
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/perf"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// Result is what concerto_simulation returns.
type Result struct {
	Plan              *preview.Plan
	Formula, GanttSVG string
	Comparison        perf.Comparison
}

// Run simulates the way to a target, or else a program, whose mistakes word explains. The result is nil if the diagnostics hold an error.
func Run(from, to *concerto.Target, program string, word func([]*concerto.ProgramError) diag.List) (*Result, diag.List) {
	prior, problems := planner.Deployed(from)
	if problems != nil {
		return nil, refusals(problems, "from")
	}
	target, argument := to, "to"
	if target == nil {
		// A plan that changes nothing gives the world in which a program starts.
		target, argument = from, "from"
	}
	plan, problems := planner.Make(prior, target, planner.Options{})
	if problems != nil {
		return nil, refusals(problems, argument)
	}
	if to == nil {
		var mistakes []*concerto.ProgramError
		if plan, mistakes = handWritten(program, from, plan); mistakes != nil {
			return nil, word(mistakes)
		}
	}
	if refusal := guarantee.Judge(guarantee.Change{Prior: prior, Target: target, Plan: plan}); refusal != nil {
		return nil, refusal
	}
	return measure(plan, prior.History())
}

// refusals points the planner's paths, which begin with "instances", to an argument.
func refusals(problems diag.List, argument string) diag.List {
	for i, p := range problems {
		if len(p.Path) == 0 || p.Path[0] == "instances" {
			problems[i].Path = append(diag.Path{argument}, p.Path[min(1, len(p.Path)):]...)
		}
	}
	return problems
}

func measure(plan *planner.Plan, history *record.History) (*Result, diag.List) {
	estimate, schedule := preview.EstimateProgram(plan, history)
	if !schedule.Engine.Finished() {
		detail := indent(explainDeadlock(schedule, plan.Program))
		return nil, diag.List{{Summary: "The program deadlocks", Detail: detail}}
	}
	comparison, err := schedule.Compare(plan.World, plan.Program, courses(plan), preview.Durations(plan, history))
	if err != nil {
		return nil, diag.List{{Summary: "The program cannot be compared with other models", Detail: err.Error()}}
	}
	return &Result{Plan: estimate, Formula: schedule.Formula(), GanttSVG: report.GanttSVG(report.Chart(schedule)), Comparison: comparison}, plan.Warnings
}

// indent keeps Terraform from wrapping the lines.
func indent(lines []string) string { return "  " + strings.Join(lines, "\n  ") }

// courses leaves out a name that is deleted and added again, since an order could not tell the two apart.
func courses(plan *planner.Plan) []perf.Course {
	providers := map[string]map[string][]concerto.PortRef{}
	connect := func(user, port string, refs ...concerto.PortRef) {
		if providers[user] == nil {
			providers[user] = map[string][]concerto.PortRef{}
		}
		providers[user][port] = append(providers[user][port], refs...)
	}
	for _, n := range plan.World.Nodes {
		for port, refs := range n.Connections {
			connect(n.Name, port, refs...)
		}
	}
	for _, thread := range plan.Program.Threads {
		for _, in := range thread {
			if in.Op == concerto.Con {
				connect(in.Instance, in.Name, in.Provider)
			}
		}
	}
	lives := map[string]int{}
	for _, c := range plan.Changes {
		lives[c.Name]++
	}
	var all []perf.Course
	for _, c := range plan.Changes {
		if lives[c.Name] > 1 {
			continue
		}
		course := perf.Course{Name: c.Name, Providers: providers[c.Name]}
		for _, step := range c.Steps {
			course.Steps = append(course.Steps, step.Execution)
		}
		all = append(all, course)
	}
	return all
}
