package assembly

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/seal"
)

// checkSecrets refuses to give scripts a value that the plan did not know of, since other instances would keep the old one.
// That happens after a saved plan, and where the refresh has asked no host. The record keeps what is found, for the next plan.
func (a *apply) checkSecrets(ctx context.Context) diag.List {
	given := a.givenSecrets()
	if len(given) == 0 {
		return nil
	}
	keys := a.sealKeys(ctx, given)
	if len(keys) == 0 {
		return nil
	}
	sealer := seal.Sealer{Record: a.record.Clone(), Secrets: a.settings.Secrets}
	rotated := sealer.Compare(keys).Rotated
	maps.DeleteFunc(rotated, func(key string, _ bool) bool { return !given[key] })
	if len(rotated) == 0 {
		return nil
	}
	a.record, a.unrun = sealer.Record, nil
	if a.operation == creating {
		// A create that resumes was planned as a whole deployment, and no refresh has seen its journal.
		return nil
	}
	a.rotated = true
	return diag.Fail("A secret has changed, and the plan did not know", fmt.Sprintf(
		"The provider's `secrets` has a new value under %s. Some instances would get it while others keep the old one, so nothing new "+
			"was run. The next plan applies it to all.", phrase.Names(slices.Sorted(maps.Keys(rotated)), 8)))
}

// givenSecrets holds the keys of those that the scripts of the first plan may get. A teardown can split nothing.
func (a *apply) givenSecrets() map[string]bool {
	given := map[string]bool{}
	give := func(v concerto.Value) {
		if v.Kind == concerto.Secret {
			given[v.Text] = true
		}
	}
	for _, c := range a.first.Changes {
		if c.Removed || !a.first.RunsScripts(c) {
			continue
		}
		want := a.target.Instances[c.Instance]
		for _, v := range want.Params {
			give(v)
		}
		for _, connection := range want.Connections {
			for _, member := range connection.Members {
				if provider, ours := a.target.Instances[member.Instance]; ours {
					for _, name := range a.target.Types[provider.Type].Def.Provides[member.Port].Data {
						give(provider.Params[name])
					}
				}
			}
		}
	}
	return given
}

// sealKeys reads the markers that can tell of some secrets. It asks further machines only for those of which the apply's own cannot.
func (a *apply) sealKeys(ctx context.Context, secrets map[string]bool) map[string]string {
	sealer, holders := seal.Sealer{Record: a.record}, map[string][]string{}
	for _, in := range a.record.Residents() {
		for _, secret := range sealer.Holds(in) {
			if secrets[secret] && len(in.Seals) > 0 && !a.record.IsLost(in) {
				holders[secret] = append(holders[secret], in.Host)
			}
		}
	}
	keys, further := map[string]string{}, map[string]bool{}
	for _, machines := range holders {
		told := false
		for _, machine := range machines {
			keys[machine] = a.fleet.SealKey(ctx, machine)
			told = told || keys[machine] != ""
		}
		for _, machine := range machines {
			if !told && !a.fleet.Approached(machine) {
				further[machine] = true
			}
		}
	}
	if len(further) == 0 {
		return keys
	}
	visitor := fleet.NewVisitor(a.access(), a.record)
	defer visitor.Close()
	var all sync.WaitGroup
	var mu sync.Mutex
	for machine := range further {
		all.Go(func() {
			visit, _ := visitor.Visit(ctx, machine) // A silent machine tells nothing.
			mu.Lock()
			defer mu.Unlock()
			keys[machine] = visit.SealKey
		})
	}
	all.Wait()
	return keys
}
