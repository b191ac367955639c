package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

// Private state tells Delete why it is called. Every plan and apply overwrites it.
var intentOther = []byte(`{"intent":"other"}`)

// intent is the private state. Its Intent is "create" after a plan that saw neither
// state nor private state: a first create, or the replacement of a tainted object.
type intent struct {
	Intent string `json:"intent"`
	// Name tells that create from those of other assemblies in the same apply.
	Name string `json:"name"`
}

func intentCreate(name string) []byte {
	text, _ := json.Marshal(intent{"create", name}) // plain data cannot fail
	return text
}

func removalOf(record string, private []byte) assembly.Removal {
	var planned intent
	// Without readable private state, it is an ordinary destroy.
	_ = json.Unmarshal(private, &planned)
	return assembly.Removal{Record: record, BeforeCreate: planned.Intent == "create", Successor: planned.Name}
}

func (s *server) ValidateResourceConfig(_ context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	configured, err := splitObject(req.Config)
	if err != nil {
		return nil, err
	}
	arguments, err := configured.decode(argumentNames...)
	_, problems := config.Assembly(arguments, nil)
	return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: convertDiagnostics(problems)}, err
}

func (s *server) PlanResourceChange(_ context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	prior, priorErr := splitObject(req.PriorState)
	configured, configErr := splitObject(req.Config)
	before, decodeErr := prior.decode("record", "upload_sha256")
	arguments, argumentsErr := configured.decode(argumentNames...)
	if err := errors.Join(priorErr, configErr, decodeErr, argumentsErr); err != nil {
		return nil, err
	}
	record := before.Get("record").Text
	resp := &tfprotov6.PlanResourceChangeResponse{PlannedState: req.ProposedNewState, PlannedPrivate: intentOther}
	if configured == nil {
		resp.Diagnostics = convertDiagnostics(s.service.Load().PlanDestroy(record))
		return resp, nil
	}
	target, problems := config.Assembly(arguments, config.HashFiles())
	if problems != nil {
		resp.Diagnostics = convertDiagnostics(problems)
		return resp, nil
	}
	if prior == nil {
		if len(req.PriorPrivate) == 0 {
			resp.PlannedPrivate = intentCreate(target.Name)
		} else if refusal := refuseReplacement(target); refusal != nil {
			// Only the second plan call of -replace has private state and no prior state.
			resp.Diagnostics = convertDiagnostics(refusal)
			return resp, nil
		}
	}
	preview, diagnostics := s.service.Load().Plan(record, target)
	if resp.Diagnostics = convertDiagnostics(diagnostics); diagnostics.Failed() {
		return resp, nil
	}
	hashes := uploadHashes(target)
	if prior != nil && preview.Idle && hashes.Equal(before.Get("upload_sha256")) && sameArguments(prior, configured, arguments) {
		resp.PlannedState = req.PriorState
		return resp, nil
	}
	var err error
	resp.PlannedState, err = plannedChange(prior, configured, preview, hashes)
	return resp, err
}

func plannedChange(prior, configured object, preview assembly.Preview, hashes config.Value) (*tfprotov6.DynamicValue, error) {
	planned := maps.Clone(configured)
	for _, name := range resultNames {
		planned[name] = unknownOnWire
	}
	if prior != nil {
		planned["id"] = prior["id"]
	}
	results := attributes{"plan": planValue(preview.Plan), "upload_sha256": hashes}
	if preview.Status != nil {
		maps.Copy(results, statusAttributes(preview.Status))
	}
	if err := planned.set(config.MapValue(results)); err != nil {
		return nil, err
	}
	return planned.join()
}

// sameArguments compares as Terraform does. The bytes may differ for equal
// values, since a number can come back from the state file in another encoding.
func sameArguments(prior, configured object, arguments config.Value) bool {
	for _, name := range argumentNames {
		if bytes.Equal(prior[name], configured[name]) {
			continue
		}
		if !bytes.Equal(prior.typeOf(name), configured.typeOf(name)) {
			return false
		}
		if before, err := prior.decode(name); err != nil || !before.Get(name).Equal(arguments.Get(name)) {
			return false
		}
	}
	return true
}

// refuseReplacement stops at plan time what Delete would refuse at apply.
func refuseReplacement(target *concerto.Target) diag.List {
	var protected []string
	for name, instance := range target.Instances {
		if instance.Protect {
			protected = append(protected, name)
		}
	}
	if protected == nil {
		return nil
	}
	slices.Sort(protected)
	const shown = 10
	if len(protected) > shown {
		protected = append(protected[:shown], "...")
	}
	return diag.List{{
		Summary: "Replacing the assembly would tear down protected instances",
		Detail:  "These instances have protect = true: " + strings.Join(protected, ", ") + ". To replace them, apply protect = false first.",
	}}
}
