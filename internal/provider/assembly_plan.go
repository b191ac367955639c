package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
)

// intent is the private state. It tells Delete why it is called, and the second plan
// call of -replace what it replaces. Every plan and apply overwrites it.
type intent struct {
	// Generation is that of the object whose update was planned.
	Generation string `json:"generation,omitempty"`
	// Successor is set by the plan of a create.
	Successor *assembly.Successor `json:"successor,omitempty"`
}

func (i intent) encode() []byte {
	text, _ := json.Marshal(i) // plain data cannot fail
	return text
}

// intentOf takes private state that cannot be read for that of an ordinary destroy.
func intentOf(private []byte) (i intent) {
	_ = json.Unmarshal(private, &i)
	return i
}

func planAssembly(ctx context.Context, call resourceCall) (answer, error) {
	before, decodeErr := call.prior.decode("id", "name", "record", "upload_sha256")
	arguments, argumentsErr := call.configured.decode(argumentNames...)
	if err := errors.Join(decodeErr, argumentsErr); err != nil {
		return answer{}, err
	}
	record, formerName := before.Get("record").Text, before.Get("name").Text
	if call.configured == nil {
		return answer{private: intent{}.encode(), diagnostics: call.service.PlanDestroy(removalOf(before))}, nil
	}
	target, mistakes := config.Assembly(arguments, config.HashFiles())
	mistakes = append(mistakes, checkSize(call.configured, arguments)...)
	if mistakes != nil {
		return answer{diagnostics: mistakes}, nil
	}
	if !arguments.Get("run").Known() {
		return answer{diagnostics: diag.Fail("The operations are not known yet",
			"`run` has to be known in the plan, so that an apply runs only what was approved.", "run")}, nil
	}
	var a answer
	var expected preview.Preview
	if call.prior == nil {
		expected, a = planCreate(ctx, call, target)
	} else {
		a.private = intent{Generation: before.Get("id").Text}.encode()
		expected, a.diagnostics = call.service.Plan(record, target)
	}
	a.diagnostics = append(a.diagnostics, noteKept(nil, arguments, formerName)...)
	if a.diagnostics.Failed() {
		return a, nil
	}
	hashes := uploadHashes(target)
	if call.prior != nil && expected.Idle && hashes.Equal(before.Get("upload_sha256")) && sameArguments(call.prior, call.configured, arguments, storedArgumentNames) {
		a.state = call.prior
		return a, nil
	}
	if call.prior != nil && expected.Quiet && !arguments.Known() {
		// The unknown values may turn out as they were. There is then no change, and `plan` keeps its old value.
		expected.Plan = nil
	}
	a.diagnostics = append(a.diagnostics, config.Advise(target)...)
	if expected.Plan != nil && call.service.OmitsProgram() {
		expected.Plan.Program = ""
	}
	var err error
	requested := config.Value{Kind: config.List, Items: arguments.Get("run").Items}
	a.state, err = plannedChange(call.prior, call.configured, expected, attributes{"upload_sha256": hashes, "requested": requested})
	return a, err
}

func planCreate(ctx context.Context, call resourceCall, target *concerto.Target) (preview.Preview, answer) {
	expected, successor, diagnostics := call.service.PlanCreate(ctx, target, intentOf(call.private).Generation)
	// Only the second plan call of -replace has private state and no prior state.
	successor.Tainted = len(call.private) == 0
	return expected, answer{private: intent{Successor: &successor}.encode(), diagnostics: diagnostics}
}

func plannedChange(prior, configured object, expected preview.Preview, results attributes) (object, error) {
	planned := maps.Clone(configured)
	for _, name := range resultNames {
		planned[name] = unknownOnWire
	}
	if prior != nil {
		planned["id"] = prior["id"]
	}
	results["plan"], results["run"] = planValue(expected.Plan), config.Value{}
	if expected.Status != nil {
		maps.Copy(results, statusAttributes(expected.Status))
	}
	return planned, planned.set(config.MapValue(results))
}

// sameArguments compares as Terraform does. The bytes may differ for equal
// values, since a number can come back from the state file in another encoding.
func sameArguments(prior, configured object, arguments config.Value, names []string) bool {
	for _, name := range names {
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
