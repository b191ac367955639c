package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform-provider-concerto/internal/config"
)

// dataSources is every data source of the provider.
var dataSources = []dataSource{
	componentTypeDataSource,
	simulationDataSource,
	placementDataSource,
	synthesisDataSource,
}

// dataSource is a pure function of its arguments. The framework serves its
// schema; server answers its calls, as it does the assembly's.
type dataSource struct {
	name   string
	schema schema.Schema
	// validate may meet unknown values.
	validate func(arguments config.Value) []*tfprotov6.Diagnostic
	// read returns a map of the computed attributes.
	read func(arguments config.Value) (config.Value, []*tfprotov6.Diagnostic)
}

func frameworkDataSources() []func() datasource.DataSource {
	var all []func() datasource.DataSource
	for _, d := range dataSources {
		all = append(all, func() datasource.DataSource { return d })
	}
	return all
}

func (d dataSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = d.name
}

func (d dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = d.schema
}

func (d dataSource) Read(_ context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	resp.Diagnostics.AddError("Internal error", "The framework was asked to read "+d.name+".")
}

func openDataSource(name string, configuration *tfprotov6.DynamicValue) (dataSource, object, config.Value, error) {
	at := slices.IndexFunc(dataSources, func(d dataSource) bool { return d.name == name })
	if at < 0 {
		return dataSource{}, nil, config.Value{}, fmt.Errorf("there is no data source %q", name)
	}
	configured, err := splitObject(configuration)
	if err != nil {
		return dataSource{}, nil, config.Value{}, err
	}
	arguments, err := configured.decode(slices.Collect(maps.Keys(configured))...)
	return dataSources[at], configured, arguments, err
}

// dataSourceError indents the cause, so that Terraform does not wrap it.
func dataSourceError(summary string, err error) []*tfprotov6.Diagnostic {
	return []*tfprotov6.Diagnostic{{Severity: tfprotov6.DiagnosticSeverityError, Summary: summary, Detail: "  " + err.Error()}}
}

func (*server) ValidateDataResourceConfig(_ context.Context, req *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	d, _, arguments, err := openDataSource(req.TypeName, req.Config)
	if err != nil {
		return nil, err
	}
	return &tfprotov6.ValidateDataResourceConfigResponse{Diagnostics: d.validate(arguments)}, nil
}

func (*server) ReadDataSource(_ context.Context, req *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	d, state, arguments, err := openDataSource(req.TypeName, req.Config)
	if err != nil {
		return nil, err
	}
	results, diagnostics := d.read(arguments)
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
	return &tfprotov6.ReadDataSourceResponse{State: joined, Diagnostics: diagnostics}, err
}
