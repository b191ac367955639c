package planner

import (
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/store/record"
)

// Deployed returns the record that a target would leave if it had been applied.
// It plans nothing, so the target need not be reachable; outputs are empty.
func Deployed(target *concerto.Target) (*record.Record, diag.List) {
	p := newPlanning(record.New(), target, Options{}, false)
	if p.reconcile(); p.problems == nil {
		p.checkGoal()
	}
	if p.problems != nil {
		return nil, p.problems
	}
	for _, s := range p.subjects {
		e := s.entry
		e.Places, e.Behaviors, e.Uses = s.goal.Places(), s.want.Behaviors, map[string]record.Use{}
		e.Settle()
		p.start.Instances[s.instance] = e
	}
	for _, s := range p.subjects {
		state := s.typ.Start()
		entered := make([]bool, len(s.uses))
		for _, behavior := range s.want.Behaviors {
			x := state.Run(behavior)
			for _, u := range s.uses {
				entered[u.port] = entered[u.port] || len(x.PeriodsOf(u.port)) > 0
			}
			state = x.To
		}
		for _, u := range slices.DeleteFunc(slices.Clone(s.uses), func(u *usage) bool { return !u.connected }) {
			use := record.Use{Members: s.want.Connections[u.name()].Members, Group: u.group, MaxUnavailable: u.maxUnavailable, Entered: entered[u.port]}
			for _, o := range u.members {
				if use.Entered && (o.upAtEnd() || !u.activeAtEnd()) {
					use.Read = append(use.Read, p.start.Offer(o.ref(), o.provider.entry))
				}
			}
			s.entry.Uses[u.name()] = use
		}
	}
	return p.start, nil
}
