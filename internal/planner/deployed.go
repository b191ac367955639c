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
	a, problems := reconcile(request{prior: record.New(), target: target})
	if problems != nil {
		return nil, problems
	}
	for _, in := range a.instances {
		e := in.entry
		e.Places, e.Behaviors, e.Uses = in.goal.Places(), in.want.Behaviors, map[string]record.Use{}
		e.Settle()
		a.start.Instances[in.name] = e
	}
	for _, in := range a.instances {
		state := in.typ.Start()
		entered := make([]bool, len(in.uses))
		for _, behavior := range in.want.Behaviors {
			x := state.Run(behavior)
			for _, u := range in.uses {
				entered[u.port] = entered[u.port] || len(x.PeriodsOf(u.port)) > 0
			}
			state = x.To
		}
		for _, u := range slices.DeleteFunc(slices.Clone(in.uses), func(u *usePort) bool { return !u.connected }) {
			use := record.Use{
				Members: in.want.Connections[u.name()].Members,
				Group:   u.isList, MaxUnavailable: u.group.MaxUnavailable, Entered: entered[u.port],
			}
			for _, p := range u.members {
				if use.Entered && (p.upAtEnd() || !u.activeAtEnd()) {
					use.Read = append(use.Read, a.start.Offer(p.ref(), p.provider.entry))
				}
			}
			in.entry.Uses[u.name()] = use
		}
	}
	return a.start, nil
}
