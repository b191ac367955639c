//go:build bench

// A provider that keeps Concerto's answers to a first apply in the working directory, and from then on only repeats them.
// So its times are the least that a provider with the same results can have.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"terraform-provider-concerto/internal/provider"
)

type replay struct{ tfprotov6.ProviderServer }

func main() {
	if err := tf6server.Serve(provider.Address, func() tfprotov6.ProviderServer { return replay{provider.NewServer("dev")} }); err != nil {
		log.Fatal(err)
	}
}

func once[T any](file string, answer func() (*T, error)) (*T, error) {
	if text, err := os.ReadFile(file); err == nil {
		kept := new(T)
		return kept, json.Unmarshal(text, kept)
	}
	fresh, err := answer()
	text, encodingErr := json.Marshal(fresh)
	return fresh, errors.Join(err, encodingErr, os.WriteFile(file, text, 0o600))
}

func (replay) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return &tfprotov6.ValidateResourceConfigResponse{}, nil
}

func (p replay) PlanResourceChange(ctx context.Context, r *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	return once("plan.answer", func() (*tfprotov6.PlanResourceChangeResponse, error) {
		return p.ProviderServer.PlanResourceChange(ctx, r)
	})
}

func (p replay) ApplyResourceChange(ctx context.Context, r *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	return once("apply.answer", func() (*tfprotov6.ApplyResourceChangeResponse, error) {
		return p.ProviderServer.ApplyResourceChange(ctx, r)
	})
}
