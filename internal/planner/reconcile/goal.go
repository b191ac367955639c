package reconcile

import (
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
)

// checkGoal finds what is wrong with the target whichever way leads there. machines tells which hosts are one.
func checkGoal(a *Assembly, machines map[string]string) diag.List {
	var problems diag.List
	for _, u := range a.Uses {
		if u.ActiveAtEnd() {
			problems = append(problems, checkProvided(u)...)
		}
	}
	return append(problems, checkClaims(a, machines)...)
}

// checkProvided refuses a goal inside a use port that will not have enough providers.
func checkProvided(u *UsePort) diag.List {
	in := u.User
	path := []string{"instances", in.Name, "connections", u.Name()}
	if !u.Connected {
		return refusal("A use port is not connected", fmt.Sprintf(
			"%s ends at %s, where it uses its port %s, but `connections` has no entry for that port. "+
				"Connect it, or write `%s = []` to run without a provider.",
			in.Name, phrase.Some(in.Goal.Places()), u.Name(), u.Name()), path[:2]...)
	}
	if u.Stranded() && (!u.ActiveAtStart() || len(u.Relied) > 0) {
		return refusal("A provider is on a lost host", fmt.Sprintf(
			"%s ends at %s, where it needs its port %s, and %s is lost. Connect it to another provider, or move "+
				"that one.",
			in.Name, phrase.Some(in.Goal.Places()), u.Name(), phrase.Some(u.Group.Lost)), path...)
	}
	if u.Enough((*ProvidePort).UpAtEnd) {
		return nil
	}
	var down []string
	for _, p := range u.Members {
		if !p.UpAtEnd() && p.Provider.Drained {
			down = append(down, fmt.Sprintf("%s is on the drained host %s", p.Provider.Name, p.Provider.Entry.Host))
		} else if !p.UpAtEnd() {
			down = append(down, fmt.Sprintf("%s ends at %s, but %s is up only at %s",
				p.Provider.Name, phrase.Some(p.Provider.Goal.Places()), p,
				phrase.Some(p.Provider.Type.Def.Provides[p.Ref().Port].During)))
		}
	}
	if slices.ContainsFunc(u.Members, func(p *ProvidePort) bool { return !p.UpAtEnd() && p.Provider.Drained }) {
		spare := ""
		if count := min(u.Group.MaxUnavailable, len(u.Members)-1); count > 0 {
			spare = fmt.Sprintf(", of whose providers %d may be down", count)
		}
		return refusal("An instance cannot do without a drained host", fmt.Sprintf(
			"%s needs its port %s%s. %s. Connect it to another provider first, or stop it.",
			in.Name, u.Name(), spare, phrase.Some(down)), path...)
	}
	return refusal("A provider will not be up", fmt.Sprintf(
		"%s ends at %s, where it needs its port %s. %s. Change the `behaviors` of either side, or the connection.",
		in.Name, phrase.Some(in.Goal.Places()), u.Name(), phrase.Some(down)), path...)
}

// checkClaims refuses two holders of one claim in the target.
func checkClaims(a *Assembly, machines map[string]string) diag.List {
	var problems diag.List
	holders := map[ClaimKey]*Instance{}
	for _, in := range a.Instances {
		if in.Removed() {
			continue
		}
		for key, port := range in.ClaimsAt(in.Goal, NextName) {
			if machine := machines[key.Host]; machine != "" {
				// Another account may mean something else by the same name, such as a path in its home.
				key.Host = machine + " as " + a.Start.Machines[key.Host].User
			}
			if first := holders[key]; first != nil && first != in {
				where := "on host " + in.Entry.Host + ". Move one to another host, or change what it claims."
				if key.Host == "" {
					where = "in the assembly. Change the `behaviors` of one, or what it claims."
				} else if first.Entry.Host != in.Entry.Host {
					where = fmt.Sprintf("on hosts %s and %s, which are one machine. Move one to another, or change what it claims.", first.Entry.Host, in.Entry.Host)
				}
				problems = append(problems, refusal("Two instances claim the same thing", fmt.Sprintf(
					"%s and %s both end up holding the claim %q %s", first.Name, in.Name, in.Type.Ports[port].Name,
					where),
					"instances", in.Name)...)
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
