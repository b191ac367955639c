package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/vmihailenco/msgpack/v5"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

func (s *server) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	current, err := splitObject(req.CurrentState)
	if err != nil {
		return nil, err
	}
	resp := &tfprotov6.ReadResourceResponse{NewState: req.CurrentState, Private: req.Private}
	before, err := current.decode("record")
	if err != nil || current == nil {
		return resp, err
	}
	state, diagnostics := s.service.Load().Refresh(ctx, before.Get("record").Text)
	if resp.Diagnostics = convertDiagnostics(diagnostics); state == nil {
		return resp, nil
	}
	if err := current.set(config.MapValue(stateAttributes(state))); err != nil {
		return nil, err
	}
	resp.NewState, err = current.join()
	return resp, err
}

func (s *server) ImportResourceState(context.Context, *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	return &tfprotov6.ImportResourceStateResponse{Diagnostics: convertDiagnostics(diag.List{{
		Summary: "An assembly cannot be imported",
		Detail: "To adopt services that already run, give each of their instances\n\n" +
			"  assume = { places = [\"running\"] }\n\nwith the places that it is on, and apply. That records them and runs nothing.",
	}})}, nil
}

// UpgradeResourceState turns the stored JSON into the wire format, before every refresh.
func (s *server) UpgradeResourceState(_ context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	if req.Version != 0 {
		return &tfprotov6.UpgradeResourceStateResponse{Diagnostics: convertDiagnostics(diag.List{{
			Summary: "The state was written by a newer provider",
			Detail:  fmt.Sprintf("It has schema version %d, and this provider reads version 0. Upgrade the provider.", req.Version),
		}})}, nil
	}
	var stored map[string]json.RawMessage
	if err := json.Unmarshal(req.RawState.JSON, &stored); err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	upgraded := object{}
	for _, name := range slices.Concat(argumentNames, resultNames) {
		var err error
		if upgraded[name], err = storedToWire(stored[name], slices.Contains(dynamicNames, name)); err != nil {
			return nil, fmt.Errorf("reading %s from the state: %w", name, err)
		}
	}
	state, err := upgraded.join()
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: state}, err
}

func storedToWire(stored json.RawMessage, dynamic bool) (msgpack.RawMessage, error) {
	if stored == nil || string(stored) == "null" {
		return nil, nil
	}
	if dynamic {
		var pair struct{ Type, Value json.RawMessage }
		if err := json.Unmarshal(stored, &pair); err != nil {
			return nil, err
		}
		var value any
		if err := decodeStored(pair.Value, &value); err != nil {
			return nil, err
		}
		return msgpack.Marshal([]any{[]byte(pair.Type), value})
	}
	var value any
	if err := decodeStored(stored, &value); err != nil {
		return nil, err
	}
	return msgpack.Marshal(value)
}

// decodeStored keeps numbers as text, which the wire format accepts without loss.
func decodeStored(stored json.RawMessage, value *any) error {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.UseNumber()
	return decoder.Decode(value)
}
