package provider

import (
	"context"
	"errors"
	"maps"
	"os"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/report"
)

func repairOrder() report.RepairOrder {
	return report.ParseRepairOrder(os.Getenv(report.RepairVariable))
}

// repairAssembly ends a refresh with the repairs that `operate` has ordered while it holds a change.
//
// No plan could carry them. It would have to show the configured arguments, and to include the changes of all that the
// assembly depends on, and an assembly that is to be removed gets no update. A refresh has the arguments last applied.
func repairAssembly(ctx context.Context, call resourceCall, refreshed *assembly.State, diagnostics diag.List) (answer, error) {
	arguments, argumentsErr := call.prior.decode(storedArgumentNames...)
	results, resultsErr := call.prior.decode("upload_sha256")
	if err := errors.Join(argumentsErr, resultsErr); err != nil {
		return answer{}, err
	}
	changed := stateAttributes(refreshed)
	applied, problems := config.Planned(arguments, results)
	if problems == nil {
		var repaired *assembly.State
		repaired, problems = call.service.Repair(ctx, refreshed.Record, applied, repairOrder().Unsaved)
		if repaired != nil {
			maps.Copy(changed, stateAttributes(repaired))
			problems = append(problems, outcomeOf(repaired)...)
		}
	}
	for _, d := range problems {
		if d.Kind != diag.Warning {
			d.Kind, d.Summary = diag.Warning, report.RepairFailed+d.Summary
		}
		diagnostics = append(diagnostics, d)
	}
	return answer{call.prior, call.private, diagnostics}, call.prior.set(config.MapValue(changed))
}
