package planner

import (
	"cmp"
	"slices"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// A claim is free only on evidence. Falling back from a failure moves tokens, but changes
// nothing on the machine, so the entry's Unfreed keeps what the tokens no longer show.

// claimsInDoubt names the claims that an instance may hold, before its faults are resolved.
func (r *reconciler) claimsInDoubt(in *instance, t *concerto.Type) []string {
	e := in.entry
	state, err := e.State(t)
	if len(t.Def.Claims) == 0 || err != nil {
		return nil
	}
	names := r.claimNames(in, t, state.Spots, nil)
	if e.Progress == nil {
		return names
	}
	for _, token := range e.Progress.Tokens {
		if i, _ := t.TransitionIndex(token.Transition); token.State == record.Failed {
			names = append(names, r.claimNames(in, t, []concerto.Spot{t.OnSpot(i)}, token.Params)...)
		}
	}
	return names
}

// claimNames names the claims on some spots, with the values in effect or those that an attempt was given.
func (r *reconciler) claimNames(
	in *instance, t *concerto.Type, spots []concerto.Spot, given map[string]record.Value,
) []string {
	var names []string
	for _, spot := range spots {
		for _, port := range t.PortsAt(spot) {
			if t.Ports[port].Kind == concerto.Claim {
				names = append(names, r.claimName(in, t.Ports[port].Name,
					func(name string, param record.Param) record.Value {
						return cmp.Or(given[name], param.Value)
					}))
			}
		}
	}
	return names
}

// keepUnfreed notes the claims that the instance's start no longer shows. One of its
// host stays only until an undo has had its chance; a role stays until there is evidence.
func (r *reconciler) keepUnfreed(in *instance, mayHold []string, troubled bool) {
	e := in.entry
	// An action in flight is taken to succeed, so what it gives up is not in doubt.
	if len(in.inFlight) == 0 {
		e.Unfree(mayHold...)
	}
	shown, undoes := r.claimNames(in, in.typ, in.start.Spots, nil), in.undoes()
	if len(in.inFlight) == 0 && troubled {
		in.presumed = slices.DeleteFunc(slices.Clone(shown), func(name string) bool {
			return slices.Contains(mayHold, name)
		})
	}
	e.Free(func(name string) bool { return slices.Contains(shown, name) || !undoes && !concerto.IsRole(name) })
}

// freeOrphans drops the orphans for which there is evidence: their host is lost, or an assumption says who has the
// role.
func (r *reconciler) freeOrphans() {
	r.start.Orphans = slices.DeleteFunc(slices.Clone(r.start.Orphans), func(orphan record.Orphan) bool {
		lost := func(key string) bool {
			return orphan.HostName != concerto.Local &&
				orphan.Host.SameMachine(r.target.Hosts[key], key == orphan.HostName) == concerto.Same
		}
		return slices.ContainsFunc(r.lostHosts, lost) || slices.ContainsFunc(r.instances, func(in *instance) bool {
			for key := range in.claimsAt(in.start, heldName) {
				if in.notes.assumed && key.name == orphan.Claim {
					return true
				}
			}
			return in.notes.assumed && in.name == orphan.Instance
		})
	})
}
