package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
)

func applyAssembly(ctx context.Context, call resourceCall) (a answer, err error) {
	before, err := call.prior.decode("id", "name", "record")
	if err != nil {
		return answer{}, err
	}
	if call.planned == nil {
		a, err = destroyAssembly(ctx, call, removalOf(before))
	} else {
		a, err = changeAssembly(ctx, call, before.Get("record").Text)
	}
	a.private = intent{}.encode()
	return a, err
}

func destroyAssembly(ctx context.Context, call resourceCall, removal assembly.Removal) (answer, error) {
	removal.Successor = intentOf(call.private).Successor
	state, diagnostics := call.service.Destroy(ctx, removal)
	diagnostics = append(diagnostics, outcomeOf(state)...)
	if !diagnostics.Failed() {
		return answer{diagnostics: diagnostics}, nil
	}
	var err error
	if state != nil {
		err = call.prior.set(config.MapValue(stateAttributes(state)))
	}
	return answer{state: call.prior, diagnostics: diagnostics}, err
}

func changeAssembly(ctx context.Context, call resourceCall, record string) (answer, error) {
	prior, planned := call.prior, call.planned
	arguments, argumentsErr := planned.decode(argumentNames...)
	promised, resultsErr := planned.decode(resultNames...)
	if err := errors.Join(argumentsErr, resultsErr); err != nil {
		return answer{}, err
	}
	if promised.Get("record").Kind != config.Unknown {
		// The plan was empty; only Terraform's own marks on the values have changed.
		return answer{state: planned}, nil
	}
	target, problems := config.Planned(arguments, promised)
	if problems != nil {
		return answer{state: prior, diagnostics: problems}, nil
	}
	state, diagnostics := call.service.Apply(ctx, assembly.Change{Record: record, Target: target, Approved: approvedPlan(promised.Get("plan"))})
	if state == nil && prior == nil {
		return answer{diagnostics: diagnostics}, nil
	}

	// The arguments are the planned ones even after a failure: the prior ones
	// would lose their sensitive marks and show in the next plan.
	for _, name := range []string{"id", "record", "status", "sensitive_outputs", "last_run"} {
		planned[name] = prior[name]
	}
	results := attributes{
		"plan":          settle(promised.Get("plan"), config.Value{}),
		"upload_sha256": settle(promised.Get("upload_sha256"), uploadHashes(target)),
	}
	if state != nil {
		noteAdopted(state, target)
		maps.Copy(results, stateAttributes(state))
		if !diagnostics.Failed() {
			diagnostics = append(diagnostics, keepPromises(promised, results)...)
		}
	}
	return answer{state: planned, diagnostics: append(diagnostics, outcomeOf(state)...)}, planned.set(config.MapValue(results))
}

// outcomeOf is the warning that comes last.
func outcomeOf(state *assembly.State) diag.List {
	if state == nil || state.LastRun == nil {
		return nil
	}
	return state.LastRun.Outcome
}

// keepPromises puts planned values back where a successful apply ended on others.
func keepPromises(promised config.Value, results attributes) diag.List {
	var differing []string
	for _, name := range []string{"status", "sensitive_outputs"} {
		settled := settle(promised.Get(name), results[name])
		for _, instance := range slices.Concat(settled.Keys, results[name].Keys) {
			if !settled.Get(instance).Equal(results[name].Get(instance)) {
				differing = append(differing, instance)
			}
		}
		results[name] = settled
	}
	results["id"] = settle(promised.Get("id"), results["id"])
	if differing == nil {
		return nil
	}
	return diag.Warn("The status differs from the plan", fmt.Sprintf(
		"The apply has succeeded, but has left %s with another status or other outputs than the plan showed. "+
			"Terraform accepts only the planned values, so the state shows those. Run `terraform apply -refresh-only` before anything reads them.",
		phrase.Names(slices.Compact(slices.Sorted(slices.Values(differing))), 8)))
}
