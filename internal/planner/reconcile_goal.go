package planner

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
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
			in.name, phrase.Some(in.goal.Places()), u.name(), u.name()), path[:2]...)
	}
	if u.stranded() && (!u.activeAtStart() || len(u.relied) > 0) {
		return refusal("A provider is on a lost host", fmt.Sprintf(
			"%s ends at %s, where it needs its port %s, and %s is lost. Connect it to another provider, or move "+
				"that one.",
			in.name, phrase.Some(in.goal.Places()), u.name(), phrase.Some(u.group.lost)), path...)
	}
	if u.enough((*providePort).upAtEnd) {
		return nil
	}
	var down []string
	for _, p := range u.members {
		if !p.upAtEnd() && p.provider.drained {
			down = append(down, fmt.Sprintf("%s is on the drained host %s", p.provider.name, p.provider.entry.Host))
		} else if !p.upAtEnd() {
			down = append(down, fmt.Sprintf("%s ends at %s, but %s is up only at %s",
				p.provider.name, phrase.Some(p.provider.goal.Places()), p,
				phrase.Some(p.provider.typ.Def.Provides[p.ref().Port].During)))
		}
	}
	if slices.ContainsFunc(u.members, func(p *providePort) bool { return !p.upAtEnd() && p.provider.drained }) {
		spare := ""
		if count := min(u.group.MaxUnavailable, len(u.members)-1); count > 0 {
			spare = fmt.Sprintf(", of whose providers %d may be down", count)
		}
		return refusal("An instance cannot do without a drained host", fmt.Sprintf(
			"%s needs its port %s%s. %s. Connect it to another provider first, or stop it.",
			in.name, u.name(), spare, phrase.Some(down)), path...)
	}
	return refusal("A provider will not be up", fmt.Sprintf(
		"%s ends at %s, where it needs its port %s. %s. Change the `behaviors` of either side, or the connection.",
		in.name, phrase.Some(in.goal.Places()), u.name(), phrase.Some(down)), path...)
}

// claimKey identifies something that only one instance can hold at a time.
type claimKey struct{ host, name string }

// claimKey returns the key of a claim that the instance holds under a name. It decides how far a claim reaches.
func (in *instance) claimKey(claim, name string) claimKey {
	if concerto.IsRole(claim) {
		return claimKey{name: name}
	}
	return claimKey{host: in.entry.Host, name: name}
}

func heldName(names concerto.ClaimNames) string { return names.Held }
func nextName(names concerto.ClaimNames) string { return names.Next }

// claimsAt yields the key and the port of each claim that is active in a state.
func (in *instance) claimsAt(state *concerto.State, name func(concerto.ClaimNames) string) iter.Seq2[claimKey, int] {
	return func(yield func(claimKey, int) bool) {
		for i := len(in.typ.Ports) - len(in.claims); i < len(in.typ.Ports); i++ {
			if claim := in.typ.Ports[i].Name; state.Active[i] && !yield(in.claimKey(claim, name(in.claims[claim])), i) {
				return
			}
		}
	}
}

func (k claimKey) compare(o claimKey) int {
	return cmp.Or(strings.Compare(k.host, o.host), strings.Compare(k.name, o.name))
}

// checkClaims refuses two holders of one claim in the target.
func checkClaims(a *assembly) diag.List {
	var problems diag.List
	holders := map[claimKey]*instance{}
	for _, in := range a.instances {
		if in.removed() {
			continue
		}
		for key, port := range in.claimsAt(in.goal, nextName) {
			if first := holders[key]; first != nil && first != in {
				where := "on host " + key.host + ". Move one to another host, or change what it claims."
				if key.host == "" {
					where = "in the assembly. Change the `behaviors` of one, or what it claims."
				}
				problems = append(problems, refusal("Two instances claim the same thing", fmt.Sprintf(
					"%s and %s both end up holding the claim %q %s", first.name, in.name, in.typ.Ports[port].Name,
					where),
					"instances", in.name)...)
			}
			holders[key] = in
		}
	}
	return problems
}

// refusal is the error for a change that cannot be made as it is written.
func refusal(summary, detail string, path ...string) diag.List {
	return diag.Of(diag.Impossible, summary, detail, path...)
}
