package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

// dataSource is what one data source does with Terraform's calls.
type dataSource struct {
	// DataSource stays nil. The framework asks only for the name and the schema, and server answers the rest.
	datasource.DataSource
	name   string
	schema schema.Schema
	// validate may meet unknown values.
	validate func(arguments config.Value) diag.List
	// read returns a map of the computed attributes.
	read func(ctx context.Context, service *assembly.Service, arguments config.Value) (config.Value, diag.List)
}

// pure makes the read of a data source that reaches no host.
func pure(compute func(config.Value) (config.Value, diag.List)) func(context.Context, *assembly.Service, config.Value) (config.Value, diag.List) {
	return func(_ context.Context, _ *assembly.Service, arguments config.Value) (config.Value, diag.List) {
		return compute(arguments)
	}
}

func (d dataSource) typeName() string { return d.name }

func (d dataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = d.name
}

func (d dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = d.schema
}

func openDataSource(name string, configuration *tfprotov6.DynamicValue) (dataSource, object, config.Value, error) {
	d, err := lookUp[dataSource](name)
	if err != nil {
		return dataSource{}, nil, config.Value{}, err
	}
	configured, err := splitObject(configuration)
	if err != nil {
		return dataSource{}, nil, config.Value{}, err
	}
	arguments, err := configured.decode(slices.Collect(maps.Keys(configured))...)
	return d, configured, arguments, err
}

// dataSourceError reports arguments that have no answer.
func dataSourceError(summary string, err error) diag.List {
	return diag.Of(diag.Invalid, summary, err.Error())
}

func (*server) ValidateDataResourceConfig(_ context.Context, req *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	d, _, arguments, err := openDataSource(req.TypeName, req.Config)
	if err != nil {
		return nil, err
	}
	return &tfprotov6.ValidateDataResourceConfigResponse{Diagnostics: convertDiagnostics(d.validate(arguments))}, nil
}

func (s *server) ReadDataSource(ctx context.Context, req *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	d, state, arguments, err := openDataSource(req.TypeName, req.Config)
	if err != nil {
		return nil, err
	}
	results, diagnostics := d.read(ctx, s.service.Load(), arguments)
	if err := state.set(results); err != nil {
		return nil, err
	}
	for i, name := range results.Keys {
		if _, dynamic := d.schema.Attributes[name].(schema.DynamicAttribute); dynamic {
			if err := state.addType(name, results.Items[i]); err != nil {
				return nil, err
			}
		}
	}
	joined, err := state.join()
	return &tfprotov6.ReadDataSourceResponse{State: joined, Diagnostics: convertDiagnostics(diagnostics)}, err
}
