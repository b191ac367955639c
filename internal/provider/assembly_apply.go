package provider

import (
	"context"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

// ApplyResourceChange gets a context that the plugin server cancels on Ctrl-C.
func (s *server) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	prior, priorErr := splitObject(req.PriorState)
	planned, plannedErr := splitObject(req.PlannedState)
	before, decodeErr := prior.decode("record")
	if err := errors.Join(priorErr, plannedErr, decodeErr); err != nil {
		return nil, err
	}
	record := before.Get("record").Text
	var result outcome
	var err error
	if planned == nil {
		result, err = s.destroy(ctx, prior, removalOf(record, req.PlannedPrivate))
	} else {
		result, err = s.apply(ctx, prior, planned, record)
	}
	if err != nil {
		return nil, err
	}
	state, err := result.state.join()
	return &tfprotov6.ApplyResourceChangeResponse{NewState: state, Private: intentOther, Diagnostics: result.diagnostics}, err
}

// outcome is the state to store, which is nil if there is no object.
type outcome struct {
	state       object
	diagnostics []*tfprotov6.Diagnostic
}

func (s *server) destroy(ctx context.Context, prior object, removal assembly.Removal) (outcome, error) {
	state, diagnostics := s.service.Load().Destroy(ctx, removal)
	result := outcome{diagnostics: convertDiagnostics(diagnostics)}
	if !diagnostics.Failed() {
		return result, nil
	}
	result.state = prior
	if state == nil {
		return result, nil
	}
	return result, prior.set(config.MapValue(stateAttributes(state)))
}

func (s *server) apply(ctx context.Context, prior, planned object, record string) (outcome, error) {
	arguments, argumentsErr := planned.decode(argumentNames...)
	promised, resultsErr := planned.decode(resultNames...)
	if err := errors.Join(argumentsErr, resultsErr); err != nil {
		return outcome{}, err
	}
	if promised.Get("record").Kind != config.Unknown {
		// The plan was empty; only Terraform's own marks on the values have changed.
		return outcome{state: planned}, nil
	}
	target, problems := config.Assembly(arguments, plannedHashes(promised.Get("upload_sha256")))
	if problems != nil {
		return outcome{prior, convertDiagnostics(problems)}, nil
	}
	state, diagnostics := s.service.Load().Apply(ctx, assembly.Change{Record: record, Target: target, Approved: approvedPlan(promised.Get("plan"))})
	if state == nil && prior == nil {
		return outcome{nil, convertDiagnostics(diagnostics)}, nil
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
		maps.Copy(results, stateAttributes(state))
		if !diagnostics.Failed() {
			diagnostics = append(diagnostics, keepPromises(promised, results)...)
		}
	}
	return outcome{planned, convertDiagnostics(diagnostics)}, planned.set(config.MapValue(results))
}

// plannedHashes pins each upload to the hash in the plan, which is verified while copying.
func plannedHashes(hashes config.Value) config.Hasher {
	hashFile := config.HashFiles()
	return func(name, path string) (string, error) {
		if sum := hashes.Get(name); sum.Kind == config.String {
			return sum.Text, nil
		}
		return hashFile(name, path)
	}
}

// keepPromises puts planned values back where a successful apply ended on others.
func keepPromises(promised config.Value, results attributes) diag.List {
	differs := false
	for _, name := range []string{"status", "sensitive_outputs"} {
		settled := settle(promised.Get(name), results[name])
		differs = differs || !settled.Equal(results[name])
		results[name] = settled
	}
	results["id"] = settle(promised.Get("id"), results["id"])
	if !differs {
		return nil
	}
	return diag.List{{
		Kind:    diag.Warning,
		Summary: "The status differs from the plan",
		Detail: "The apply succeeded, but ended with other places or outputs than planned, as can happen when it continues an earlier run. " +
			"Terraform accepts only the planned values now; the next plan or refresh shows the real ones.",
	}}
}
