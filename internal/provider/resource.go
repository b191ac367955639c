package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

// resourceType is what one resource does with Terraform's calls.
type resourceType struct {
	// Resource stays nil. The framework asks only for the name and the schema, and server answers the rest.
	resource.Resource
	name   string
	schema schema.Schema
	// validate may meet unknown values.
	validate func(arguments config.Value) diag.List
	// beginPlan, if set, is also shown the arguments while the provider is not configured yet.
	beginPlan func(arguments config.Value) diag.List
	// plan and apply get no configuration for a destroy; read gets only the prior object.
	plan, apply, read func(context.Context, resourceCall) (answer, error)
	// stored, if set, is shown each object that Terraform has loaded from its state.
	stored func(*assembly.Service, object) error
	// notImportable is the answer to `terraform import`.
	notImportable diag.List
}

// resourceCall is one call about one object. An object that does not exist is nil.
type resourceCall struct {
	service                    *assembly.Service
	prior, configured, planned object
	private                    []byte
}

// answer is the object that Terraform is to plan or to store, which is nil if there is none.
type answer struct {
	state       object
	private     []byte
	diagnostics diag.List
}

func (r resourceType) typeName() string { return r.name }

func (r resourceType) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = r.name
}

func (r resourceType) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = r.schema
}

// attributeNames lists a schema's results if computed is set, and else its arguments.
func attributeNames(s schema.Schema, computed bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Attributes)), func(name string) bool {
		return s.Attributes[name].IsComputed() != computed
	})
}

// withoutWriteOnly lists the arguments that the state keeps.
func withoutWriteOnly(s schema.Schema) []string {
	return slices.DeleteFunc(attributeNames(s, false), func(name string) bool { return s.Attributes[name].IsWriteOnly() })
}

// open finds a call's type, and splits its objects into attributes.
func (s *server) open(name string, prior, configured, planned *tfprotov6.DynamicValue, private []byte) (resourceType, resourceCall, error) {
	r, err := lookUp[resourceType](name)
	call := resourceCall{service: s.service.Load(), private: private}
	var priorErr, configuredErr, plannedErr error
	call.prior, priorErr = splitObject(prior)
	call.configured, configuredErr = splitObject(configured)
	call.planned, plannedErr = splitObject(planned)
	return r, call, errors.Join(err, priorErr, configuredErr, plannedErr)
}

func (s *server) ValidateResourceConfig(_ context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	r, call, err := s.open(req.TypeName, nil, req.Config, nil, nil)
	if err != nil {
		return nil, err
	}
	arguments, err := call.configured.decode(attributeNames(r.schema, false)...)
	problems := r.validate(arguments)
	if r.beginPlan != nil && call.service == nil {
		problems = append(problems, r.beginPlan(arguments)...)
	}
	for _, name := range arguments.Keys {
		given := arguments.Get(name).Kind != config.Null && arguments.Get(name).Kind != config.Unknown
		if given && r.schema.Attributes[name].IsWriteOnly() && (req.ClientCapabilities == nil || !req.ClientCapabilities.WriteOnlyAttributesAllowed) {
			problems = append(problems, diag.Fail("This argument needs a newer Terraform or OpenTofu",
				fmt.Sprintf("`%s` is write-only, which takes version 1.11 or later. With this one, leave it out or make it null.", name), name)...)
		}
	}
	return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: convertDiagnostics(problems)}, err
}

func (s *server) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	r, call, err := s.open(req.TypeName, req.PriorState, req.Config, nil, req.PriorPrivate)
	if err != nil {
		return nil, err
	}
	a, err := r.plan(ctx, call)
	resp := &tfprotov6.PlanResourceChangeResponse{
		PlannedState: req.ProposedNewState, PlannedPrivate: a.private, Diagnostics: convertDiagnostics(a.diagnostics),
	}
	if err == nil && a.state != nil {
		resp.PlannedState, err = a.state.join()
	}
	return resp, err
}

// ApplyResourceChange gets a context that the plugin server cancels on Ctrl-C.
func (s *server) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	r, call, err := s.open(req.TypeName, req.PriorState, req.Config, req.PlannedState, req.PlannedPrivate)
	if err != nil {
		return nil, err
	}
	a, err := r.apply(ctx, call)
	if err != nil {
		return nil, err
	}
	state, err := a.state.join()
	return &tfprotov6.ApplyResourceChangeResponse{NewState: state, Private: a.private, Diagnostics: convertDiagnostics(a.diagnostics)}, err
}

func (s *server) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	r, call, err := s.open(req.TypeName, req.CurrentState, nil, nil, req.Private)
	if err != nil || call.prior == nil {
		return &tfprotov6.ReadResourceResponse{NewState: req.CurrentState, Private: req.Private}, err
	}
	a, err := r.read(ctx, call)
	if err != nil {
		return nil, err
	}
	state, err := a.state.join()
	return &tfprotov6.ReadResourceResponse{NewState: state, Private: a.private, Diagnostics: convertDiagnostics(a.diagnostics)}, err
}

func (*server) ImportResourceState(_ context.Context, req *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	r, err := lookUp[resourceType](req.TypeName)
	return &tfprotov6.ImportResourceStateResponse{Diagnostics: convertDiagnostics(r.notImportable)}, err
}
