package planner

import (
	"maps"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner/choose"
	"terraform-provider-concerto/internal/planner/order"
	"terraform-provider-concerto/internal/planner/reconcile"
	"terraform-provider-concerto/internal/planner/search"
	"terraform-provider-concerto/internal/store/record"
)

// These are the types of the stages that callers see.
type (
	Options        = reconcile.Options
	Setback        = reconcile.Setback
	Step           = search.Step
	GroupPlan      = order.GroupPlan
	SeatPlan       = order.SeatPlan
	CheckpointPlan = order.CheckpointPlan
	ReturnLocks    = order.ReturnLocks
	LockNeed       = order.LockNeed
)

// Make plans the way from prior to target, and leaves prior as it is. A target without instances is a destroy.
// Actions that prior shows as running are taken to succeed.
func Make(prior *record.Record, target *concerto.Target, options Options) (*Plan, diag.List) {
	req := reconcile.Request{Prior: prior, Target: target, Options: options}
	plan, resumes, problems := attempt(req)
	if problems != nil && resumes {
		// The unfinished behaviors may be all that stands in the way, so try again without them.
		req.AbandonAll = true
		if fresh, _, again := attempt(req); again == nil {
			return fresh, nil
		}
	}
	return plan, problems
}

// attempt runs the pipeline once. It also reports whether it let any unfinished behavior go on.
func attempt(req reconcile.Request) (plan *Plan, resumes bool, problems diag.List) {
	a, problems := reconcile.Run(req)
	if problems != nil {
		return nil, a.Resumes, problems
	}
	solved, problems := prove(a)
	if problems == nil {
		problems = solved.refuseAvoidable()
	}
	if problems != nil {
		return nil, a.Resumes, problems
	}
	return newPlan(a, solved), a.Resumes, nil
}

// solver runs the stages after reconcile in rounds. A round that fails adds to the decisions, and the next starts from them.
type solver struct {
	assembly *reconcile.Assembly
	finder   *search.Finder
	world    *world
	// forWays and forOrder are all that a round passes on to the later stages of the next.
	forWays  *choose.Decisions
	forOrder *order.Decisions
	// searchedWith holds the set in which the exact search last solved an instance, and timetabled the size of the last in
	// which it looked for timetables. Both only grow, so that no set is searched twice.
	searchedWith map[*reconcile.Instance][]*reconcile.Instance
	timetabled   map[*reconcile.Instance]int
	// uncertain holds the instances whose unknown claims could have affected the order in any round.
	uncertain map[*reconcile.Instance]bool

	// The rest belongs to the latest round.
	round    int
	ways     *choose.Ways
	ordering *order.Ordering
	program  *program
}

// solve plans a return to service or a revert, which nobody could make in smaller steps instead.
func solve(a *reconcile.Assembly) (*Plan, diag.List) {
	solved, problems := prove(a)
	if problems != nil {
		return nil, problems
	}
	return newPlan(a, solved), nil
}

// prove runs rounds until a program passes the proof.
func prove(a *reconcile.Assembly) (*solver, diag.List) {
	s := &solver{
		assembly: a, finder: search.NewFinder(), world: newWorld(a), forWays: choose.NewDecisions(a), forOrder: order.NewDecisions(),
		searchedWith: map[*reconcile.Instance][]*reconcile.Instance{}, timetabled: map[*reconcile.Instance]int{}, uncertain: map[*reconcile.Instance]bool{},
	}
	for ; ; s.round++ {
		proven, problems := s.try()
		if problems != nil {
			return nil, problems
		}
		if proven {
			return s, nil
		}
	}
}

// try runs one round. If that ends with neither a proof nor a problem, it has decided something new.
func (s *solver) try() (proven bool, problems diag.List) {
	var failed *choose.Failure
	s.ways, failed = choose.All(s.assembly, s.finder, s.forWays)
	if failed != nil {
		return false, s.afterFailure(failed)
	}
	if problems := s.ways.CheckCaps(); problems != nil {
		return false, problems
	}
	s.ordering = order.Instances(s.assembly, s.ways, s.forOrder)
	if s.keepOut(s.ordering.Barred) {
		return false, nil
	}
	if s.ordering.Problems != nil {
		return false, s.ordering.Problems
	}
	maps.Copy(s.uncertain, s.ordering.Uncertain)
	s.program = writeProgram(s.assembly, s.ways, s.ordering)
	// The engine runs the program cautiously, without its actions. If it finishes, it does so under every timing.
	engine, err := concerto.Verify(s.world.World, &s.program.Program)
	if err != nil {
		return false, diag.Of(diag.Bug, "The planner wrote a faulty program", "This is a bug in the provider; nothing was changed. "+err.Error())
	}
	if engine.Finished() {
		return true, nil
	}
	s.finder.Effort += proofEffort * len(s.assembly.Instances)
	return false, s.afterDeadlocks(findDeadlocks(s.world, s.ordering, engine.Blocks()))
}

// Uncertainties lists the instances of which Make would have to assume the worst.
func Uncertainties(prior *record.Record, target *concerto.Target) []string {
	a, _ := reconcile.Run(reconcile.Request{Prior: prior, Target: target})
	return uncertainNames(a, nil)
}

// Deployed returns the record that a target would leave if it had been applied.
// It plans nothing, so the target need not be reachable; outputs are empty.
func Deployed(target *concerto.Target) (*record.Record, diag.List) {
	a, problems := reconcile.Run(reconcile.Request{Prior: record.New(), Target: target})
	if problems != nil {
		return nil, problems
	}
	for _, in := range a.Instances {
		e := in.Entry
		e.Places, e.Behaviors, e.Uses = in.Goal.Places(), in.Want.Behaviors, map[string]record.Use{}
		e.Settle()
		a.Start.Instances[in.Name] = e
	}
	for _, in := range a.Instances {
		state := in.Type.Start()
		entered := make([]bool, len(in.Uses))
		for _, behavior := range in.Want.Behaviors {
			x := state.Run(behavior)
			for _, u := range in.Uses {
				entered[u.Port] = entered[u.Port] || len(x.PeriodsOf(u.Port)) > 0
			}
			state = x.To
		}
		for _, u := range slices.DeleteFunc(slices.Clone(in.Uses), func(u *reconcile.UsePort) bool { return !u.Connected }) {
			use := record.Use{
				Members: in.Want.Connections[u.Name()].Members,
				Group:   u.IsList, MaxUnavailable: u.Group.MaxUnavailable, Entered: entered[u.Port],
			}
			for _, p := range u.Members {
				if use.Entered && (p.UpAtEnd() || !u.ActiveAtEnd()) {
					use.Read = append(use.Read, a.Start.Offer(p.Ref(), p.Provider.Entry))
				}
			}
			in.Entry.Uses[u.Name()] = use
		}
	}
	return a.Start, nil
}
