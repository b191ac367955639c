package provider

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/simulation"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
)

var simulationDataSource = dataSource{
	name: "concerto_simulation",
	schema: schema.Schema{
		MarkdownDescription: "Times a change, or a hand-written program, on a virtual clock. It only computes, and reaches no host.",
		Attributes: map[string]schema.Attribute{
			"types": schema.DynamicAttribute{Required: true, MarkdownDescription: "Component types by name, as in `concerto_assembly`."},
			"hosts": schema.DynamicAttribute{Optional: true, MarkdownDescription: "Hosts by name, as in `concerto_assembly`."},
			"groups": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "Groups by name, as in `concerto_assembly`. A member may be in `from` or in `to` alone.",
			},
			"guarantees": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "Guarantees by name, as in `concerto_assembly`. The read fails if the change could break one.",
			},
			"on_failure": schema.StringAttribute{Optional: true, MarkdownDescription: "As in `concerto_assembly`. It bears on `after_failure`."},
			"from": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "The instances at the start, taken as deployed. Default: none.",
			},
			"to": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "The instances at the end; `{}` for a destroy. Give this or `program`.",
			},
			"program": schema.StringAttribute{
				Optional: true, MarkdownDescription: "A Concerto program, one instruction a line. Give this or `to`.",
			},
			"max_parallel_actions": schema.Int64Attribute{
				Optional: true, MarkdownDescription: "How many actions may run at once. Default: no cap.",
			},
			"plan": schema.ObjectAttribute{
				Computed: true, AttributeTypes: planAttributeTypes,
				MarkdownDescription: "The same as an assembly's `plan`, from declared estimates and with the whole program.",
			},
			"formula": schema.StringAttribute{
				Computed: true, MarkdownDescription: "The duration in terms of `max`, `+` and the duration of each `instance.transition`.",
			},
			"gantt_svg": schema.StringAttribute{Computed: true, MarkdownDescription: "A Gantt chart, as a stand-alone SVG image."},
			"compare_seconds": schema.ObjectAttribute{
				Computed:            true,
				AttributeTypes:      map[string]attr.Type{"sequential": types.NumberType, "per_component": types.NumberType, "aeolus": types.NumberType},
				MarkdownDescription: "How long the same actions take with less parallelism.",
			},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Simulation(arguments, nil)
		return problems
	},
	read: pure(readSimulation),
}

func readSimulation(arguments config.Value) (config.Value, diag.List) {
	whatIf, problems := config.Simulation(arguments, config.HashFiles())
	if problems != nil {
		return config.Value{}, problems
	}
	result, diagnostics := simulation.Run(whatIf.From, whatIf.To, whatIf.Program, config.ProgramProblems)
	if result == nil {
		return config.Value{}, diagnostics
	}
	return config.MapValue(attributes{
		"plan":      planValue(result.Plan),
		"formula":   config.StringValue(result.Formula),
		"gantt_svg": config.StringValue(result.GanttSVG),
		"compare_seconds": config.MapValue(attributes{
			"sequential":    secondsValue(&result.Comparison.Sequential),
			"per_component": secondsValue(result.Comparison.PerComponent),
			"aeolus":        secondsValue(result.Comparison.Aeolus),
		}),
	}), diagnostics
}

func secondsValue(d *time.Duration) config.Value {
	if d == nil {
		return config.Value{}
	}
	return config.NumberValue(preview.Seconds(*d))
}
