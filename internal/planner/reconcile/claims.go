package reconcile

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

// A claim is free only on evidence. Falling back from a failure moves tokens, but changes
// nothing on the machine, so the entry's Unfreed keeps what the tokens no longer show.

// claimsInDoubt names the claims that an instance may hold, before its faults are resolved.
func (r *reconciler) claimsInDoubt(in *Instance, t *concerto.Type) []string {
	e := in.Entry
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
	in *Instance, t *concerto.Type, spots []concerto.Spot, given map[string]record.Value,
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
func (r *reconciler) keepUnfreed(in *Instance, mayHold []string, troubled bool) {
	e := in.Entry
	// An action in flight is taken to succeed, so what it gives up is not in doubt.
	if len(in.InFlight) == 0 {
		e.Unfree(mayHold...)
	}
	shown, undoes := r.claimNames(in, in.Type, in.Start.Spots, nil), in.Undoes()
	if len(in.InFlight) == 0 && troubled {
		in.Presumed = slices.DeleteFunc(slices.Clone(shown), func(name string) bool {
			return slices.Contains(mayHold, name)
		})
	}
	e.Free(func(name string) bool { return slices.Contains(shown, name) || !undoes && !concerto.IsRole(name) })
}

// freeOrphans drops the orphans for which there is evidence: their host is lost, or an assumption says who has the
// role.
func (r *reconciler) freeOrphans() {
	r.Start.Orphans = slices.DeleteFunc(slices.Clone(r.Start.Orphans), func(orphan record.Orphan) bool {
		lost := func(key string) bool {
			return orphan.HostName != concerto.Local &&
				orphan.Host.SameMachine(r.Target.Hosts[key], key == orphan.HostName) == concerto.Same
		}
		return slices.ContainsFunc(r.lostHosts, lost) || slices.ContainsFunc(r.Instances, func(in *Instance) bool {
			for key := range in.ClaimsAt(in.Start, HeldName) {
				if in.Notes.Assumed && key.Name == orphan.Claim {
					return true
				}
			}
			return in.Notes.Assumed && in.Name == orphan.Instance
		})
	})
}

// ClaimKey identifies something that only one instance can hold at a time.
type ClaimKey struct{ Host, Name string }

// ClaimKey returns the key of a claim that the instance holds under a name. It decides how far a claim reaches.
func (in *Instance) ClaimKey(claim, name string) ClaimKey {
	if concerto.IsRole(claim) {
		return ClaimKey{Name: name}
	}
	return ClaimKey{Host: in.Entry.Host, Name: name}
}

func HeldName(names concerto.ClaimNames) string { return names.Held }

func NextName(names concerto.ClaimNames) string { return names.Next }

// ClaimsAt yields the key and the port of each claim that is active in a state.
func (in *Instance) ClaimsAt(state *concerto.State, name func(concerto.ClaimNames) string) iter.Seq2[ClaimKey, int] {
	return func(yield func(ClaimKey, int) bool) {
		for i := len(in.Type.Ports) - len(in.Claims); i < len(in.Type.Ports); i++ {
			if claim := in.Type.Ports[i].Name; state.Active[i] && !yield(in.ClaimKey(claim, name(in.Claims[claim])), i) {
				return
			}
		}
	}
}

func (k ClaimKey) Compare(o ClaimKey) int {
	return cmp.Or(strings.Compare(k.Host, o.Host), strings.Compare(k.Name, o.Name))
}
