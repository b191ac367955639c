package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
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

func planAssembly(_ context.Context, call resourceCall) (answer, error) {
	before, decodeErr := call.prior.decode("record", "upload_sha256")
	arguments, argumentsErr := call.configured.decode(argumentNames...)
	if err := errors.Join(decodeErr, argumentsErr); err != nil {
		return answer{}, err
	}
	record := before.Get("record").Text
	if call.configured == nil {
		return answer{private: intentOther, diagnostics: call.service.PlanDestroy(record)}, nil
	}
	target, mistakes := config.Assembly(arguments, config.HashFiles())
	if mistakes != nil {
		return answer{diagnostics: mistakes}, nil
	}
	a := answer{private: intentOther}
	if call.prior == nil {
		if len(call.private) == 0 {
			a.private = intentCreate(target.Name)
		} else if refusal := refuseReplacement(target); refusal != nil {
			// Only the second plan call of -replace has private state and no prior state.
			return answer{diagnostics: refusal}, nil
		}
	}
	var expected preview.Preview
	if expected, a.diagnostics = call.service.Plan(record, target); a.diagnostics.Failed() {
		return a, nil
	}
	hashes := uploadHashes(target)
	if call.prior != nil && expected.Idle && hashes.Equal(before.Get("upload_sha256")) && sameArguments(call.prior, call.configured, arguments) {
		a.state = call.prior
		return a, nil
	}
	var err error
	a.state, err = plannedChange(call.prior, call.configured, expected, hashes)
	return a, err
}

func plannedChange(prior, configured object, expected preview.Preview, hashes config.Value) (object, error) {
	planned := maps.Clone(configured)
	for _, name := range resultNames {
		planned[name] = unknownOnWire
	}
	if prior != nil {
		planned["id"] = prior["id"]
	}
	results := attributes{"plan": planValue(expected.Plan), "upload_sha256": hashes}
	if expected.Status != nil {
		maps.Copy(results, statusAttributes(expected.Status))
	}
	return planned, planned.set(config.MapValue(results))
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
