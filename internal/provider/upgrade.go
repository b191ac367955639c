package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/vmihailenco/msgpack/v5"

	"terraform-provider-concerto/internal/diag"
)

// UpgradeResourceState turns the stored JSON into the wire format, before every refresh.
func (s *server) UpgradeResourceState(_ context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	r, err := lookUp[resourceType](req.TypeName)
	if err != nil {
		return nil, err
	}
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
	for name, attribute := range r.schema.Attributes {
		if upgraded[name], err = storedToWire(stored[name], attribute); err != nil {
			return nil, fmt.Errorf("reading %s from the state: %w", name, err)
		}
	}
	if service := s.service.Load(); service != nil && r.stored != nil {
		if err := r.stored(service, upgraded); err != nil {
			return nil, err
		}
	}
	state, err := upgraded.join()
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: state}, err
}

func storedToWire(stored json.RawMessage, attribute schema.Attribute) (msgpack.RawMessage, error) {
	if stored == nil || string(stored) == "null" {
		return nil, nil
	}
	if _, dynamic := attribute.(schema.DynamicAttribute); dynamic {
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
	fields, isMap := value.(map[string]any)
	if typed, isObject := attribute.(schema.ObjectAttribute); isObject && isMap {
		// A field that an earlier release did not have is null.
		for name := range typed.AttributeTypes {
			if _, there := fields[name]; !there {
				fields[name] = nil
			}
		}
	}
	return msgpack.Marshal(value)
}

// decodeStored keeps numbers as text, which the wire format accepts without loss.
func decodeStored(stored json.RawMessage, value *any) error {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.UseNumber()
	return decoder.Decode(value)
}
