package planner

import (
	"cmp"
	"fmt"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// checkGoal finds what is wrong with the target whichever way leads there.
func checkGoal(a *assembly) diag.List {
	var problems diag.List
	for _, in := range a.instances {
		for _, u := range in.uses {
			if u.activeAtEnd() {
				problems = append(problems, checkProvided(u)...)
			}
		}
	}
	return append(problems, checkClaims(a)...)
}

// checkProvided refuses a goal inside a use port that will not have enough providers.
func checkProvided(u *usePort) diag.List {
	in := u.user
	path := []string{"instances", in.name, "connections", u.name()}
	if !u.connected {
		return refusal("A use port is not connected", fmt.Sprintf(
			"%s ends at %s, where it uses its port %s, but `connections` has no entry for that port. "+
				"Connect it, or write `%s = []` to run without a provider.",
			in.name, list(in.goal.Places()), u.name(), u.name()), path[:2]...)
	}
	if u.enough((*providePort).upAtEnd) {
		return nil
	}
	var down []string
	for _, p := range u.members {
		if !p.upAtEnd() {
			down = append(down, fmt.Sprintf("%s ends at %s, but %s is up only at %s",
				p.provider.name, list(p.provider.goal.Places()), p,
				list(p.provider.typ.Def.Provides[p.ref().Port].During)))
		}
	}
	return refusal("A provider will not be up", fmt.Sprintf(
		"%s ends at %s, where it needs its port %s. %s. Change the `behaviors` of either side, or the connection.",
		in.name, list(in.goal.Places()), u.name(), list(down)), path...)
}

// claimKey identifies something that only one instance can hold at a time.
type claimKey struct{ host, name string }

// claimKey returns the key of a claim that the instance holds under a name. It decides how far a claim reaches.
func (in *instance) claimKey(name string) claimKey { return claimKey{host: in.entry.Host, name: name} }

func (k claimKey) compare(o claimKey) int {
	return cmp.Or(strings.Compare(k.host, o.host), strings.Compare(k.name, o.name))
}

// checkClaims refuses two holders of one claim in the target.
func checkClaims(a *assembly) diag.List {
	var problems diag.List
	holders := map[claimKey]*instance{}
	for _, in := range a.instances {
		for i, port := range in.typ.Ports {
			if port.Kind != concerto.Claim || in.removed() || !in.goal.Active[i] {
				continue
			}
			key := in.claimKey(in.claims[port.Name].Next)
			if first := holders[key]; first != nil && first != in {
				problems = append(problems, refusal("Two instances claim the same thing", fmt.Sprintf(
					"%s and %s both end up holding the claim %q on host %s. "+
						"Move one to another host, or change what it claims.",
					first.name, in.name, port.Name, key.host), "instances", in.name)...)
			}
			holders[key] = in
		}
	}
	return problems
}
