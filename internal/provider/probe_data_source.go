package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/health"
)

var probeDataSource = dataSource{
	name: "concerto_probe",
	schema: schema.Schema{
		MarkdownDescription: "Finds out which hosts answer, and reads numbers from them with a script.",
		Attributes: map[string]schema.Attribute{
			"hosts": schema.DynamicAttribute{
				Required: true, MarkdownDescription: "The hosts to ask, by name, as an assembly takes them. `local = {}` is this machine.",
			},
			"run": schema.StringAttribute{
				Optional: true, MarkdownDescription: "A script that appends lines of `name=number` to the file `$CONCERTO_OUTPUT`.",
			},
			"timeout": schema.StringAttribute{
				Optional: true, MarkdownDescription: "How long the log-in and the script may take together. The default is 10s.",
			},
			"values": schema.MapAttribute{
				Computed: true, ElementType: types.MapType{ElemType: types.NumberType},
				MarkdownDescription: "The numbers, by host and name. A host that is unreachable or has failed has no entry.",
			},
			"unreachable": schema.ListAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The hosts that did not answer, sorted.",
			},
			"failed": schema.ListAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The hosts that answered, but refused the log-in or got no numbers from the script, sorted.",
			},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Probe(arguments)
		return problems
	},
	read: readProbe,
}

func readProbe(ctx context.Context, service *assembly.Service, arguments config.Value) (config.Value, diag.List) {
	survey, problems := config.Probe(arguments)
	if problems != nil {
		return config.Value{}, problems
	}
	found, diagnostics := service.Probe(ctx, health.Survey(survey))
	return config.MapValue(map[string]config.Value{
		"values":      config.MapOf(found.Values, func(values map[string]float64) config.Value { return config.MapOf(values, config.NumberValue) }),
		"unreachable": config.ListOf(found.Unreachable, config.StringValue),
		"failed":      config.ListOf(found.Failed, config.StringValue),
	}), diagnostics
}
