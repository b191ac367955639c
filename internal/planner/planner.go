package planner

import (
	"maps"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/store/record"
)

// Options holds what only an apply can find out.
type Options struct {
	// Gone lists machines, by their key in Plan.Start, whose instances are forgotten if they are to be removed.
	Gone map[string]bool
	// Sick and Silent hold the members whose check has failed at a health gate, or whose host did not answer there.
	Sick, Silent map[string]bool
}

// Make plans the way from prior to target, and leaves prior as it is. A target without instances is a destroy.
// Actions that prior shows as running are taken to succeed.
func Make(prior *record.Record, target *concerto.Target, options Options) (*Plan, diag.List) {
	req := request{prior: prior, target: target, options: options}
	plan, resumes, problems := attempt(req)
	if problems != nil && resumes {
		// The unfinished behaviors may be all that stands in the way, so try again without them.
		req.abandonAll = true
		if fresh, _, again := attempt(req); again == nil {
			return fresh, nil
		}
	}
	return plan, problems
}

// attempt runs the pipeline once. It also reports whether it let any unfinished behavior go on.
func attempt(req request) (plan *Plan, resumes bool, problems diag.List) {
	a, problems := reconcile(req)
	if problems == nil {
		problems = checkGoal(a)
	}
	if problems != nil {
		return nil, a.resumes, problems
	}
	solved, problems := solve(a)
	if problems != nil {
		return nil, a.resumes, problems
	}
	return newPlan(a, solved), a.resumes, nil
}

// solution holds the results of the round whose program passed the proof.
type solution struct {
	world   *world
	finder  *finder
	decided *decisions
	ways    *ways
	order   *ordering
	program *program
	// uncertain holds the instances whose unknown claims could have affected the order in any round.
	uncertain map[*instance]bool
}

// solve runs the stages after reconcile in rounds. A round that fails adds to the decisions, and the next round
// starts again from them.
func solve(a *assembly) (*solution, diag.List) {
	world, decided, finder := newWorld(a), newDecisions(), newFinder()
	decided.ways.forced = askedTogether(a)
	chooser, uncertain := newChooser(a, finder, &decided.ways), map[*instance]bool{}
	for round := 0; ; round++ {
		ways, failed := chooser.chooseWays()
		repairs := &repairer{ways: ways, finder: finder, decided: decided, round: round}
		if failed != nil {
			if problems := repairs.afterFailure(failed); problems != nil {
				return nil, problems
			}
			continue
		}
		if problems := append(checkCaps(a, ways), checkRolls(ways)...); problems != nil {
			return nil, problems
		}
		order := orderInstances(a, ways, decided.order)
		if repairs.keepOut(order.barred) {
			continue
		}
		if order.problems != nil {
			return nil, order.problems
		}
		maps.Copy(uncertain, order.uncertain)
		program := writeProgram(a, ways, order)
		proof, problems := prove(world, program, order)
		if problems != nil {
			return nil, problems
		}
		if proof.finished {
			return &solution{world, finder, decided, ways, order, program, uncertain}, nil
		}
		finder.effort += proofEffort * len(a.instances)
		if problems := repairs.afterDeadlocks(proof.deadlocks); problems != nil {
			return nil, problems
		}
	}
}

// Uncertainties lists the instances of which Make would have to assume the worst.
func Uncertainties(prior *record.Record, target *concerto.Target) []string {
	a, _ := reconcile(request{prior: prior, target: target})
	return uncertainNames(a, nil)
}

// refusal is the error for a change that cannot be made as it is written.
func refusal(summary, detail string, path ...string) diag.List {
	return diag.Of(diag.Impossible, summary, detail, path...)
}

// list joins names for a sentence, and cuts a long list short.
func list(names []string) string { return phrase.List(names, 8) }
