package planner

import (
	"maps"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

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
		plan, problems = solve(a)
	}
	return plan, a.resumes, problems
}

// solver runs the stages after reconcile in rounds. A round that fails adds to the decisions, and the next starts from them.
type solver struct {
	assembly *assembly
	finder   *finder
	world    *world
	// forWays and forOrder are all that a round passes on to the later stages of the next.
	forWays  *wayDecisions
	forOrder *orderDecisions
	// searchedWith holds the set in which the exact search last solved an instance, and timetabled the size of the last in
	// which it looked for timetables. Both only grow, so that no set is searched twice.
	searchedWith map[*instance][]*instance
	timetabled   map[*instance]int
	// uncertain holds the instances whose unknown claims could have affected the order in any round.
	uncertain map[*instance]bool

	// The rest belongs to the latest round.
	round    int
	ways     *ways
	ordering *ordering
	program  *program
}

// solve returns the plan of the first round whose program passes the proof.
func solve(a *assembly) (*Plan, diag.List) {
	s := &solver{
		assembly: a, finder: newFinder(), world: newWorld(a), forWays: newWayDecisions(a), forOrder: newOrderDecisions(),
		searchedWith: map[*instance][]*instance{}, timetabled: map[*instance]int{}, uncertain: map[*instance]bool{},
	}
	for ; ; s.round++ {
		proven, problems := s.try()
		if problems != nil {
			return nil, problems
		}
		if proven {
			return newPlan(a, s), nil
		}
	}
}

// try runs one round. If that ends with neither a proof nor a problem, it has decided something new.
func (s *solver) try() (proven bool, problems diag.List) {
	var failed *failure
	s.ways, failed = chooseWays(s.assembly, s.finder, s.forWays)
	if failed != nil {
		return false, s.afterFailure(failed)
	}
	if problems := s.ways.checkCaps(); problems != nil {
		return false, problems
	}
	s.ordering = orderInstances(s.assembly, s.ways, s.forOrder)
	if s.keepOut(s.ordering.barred) {
		return false, nil
	}
	if s.ordering.problems != nil {
		return false, s.ordering.problems
	}
	maps.Copy(s.uncertain, s.ordering.uncertain)
	s.program = writeProgram(s.assembly, s.ways, s.ordering)
	// The engine runs the program cautiously, without its actions. If it finishes, it does so under every timing.
	engine, err := concerto.Verify(s.world.World, &s.program.Program)
	if err != nil {
		return false, diag.Of(diag.Bug, "The planner wrote a faulty program", "This is a bug in the provider; nothing was changed. "+err.Error())
	}
	if engine.Finished() {
		return true, nil
	}
	s.finder.effort += proofEffort * len(s.assembly.instances)
	return false, s.afterDeadlocks(findDeadlocks(s.world, s.ordering, engine.Blocks()))
}

// Uncertainties lists the instances of which Make would have to assume the worst.
func Uncertainties(prior *record.Record, target *concerto.Target) []string {
	a, _ := reconcile(request{prior: prior, target: target})
	return uncertainNames(a, nil)
}
