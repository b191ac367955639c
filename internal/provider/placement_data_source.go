package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/placement"
	"terraform-provider-concerto/internal/diag"
)

var placementDataSource = dataSource{
	name: "concerto_placement",
	schema: schema.Schema{
		MarkdownDescription: "Assigns instances to hosts at the least cost in hosts and moves. It only computes, and reaches no host.",
		Attributes: map[string]schema.Attribute{
			"hosts": schema.DynamicAttribute{
				Required: true, MarkdownDescription: "The machines to choose from, by name: `capacity`, `cost`, `labels`.",
			},
			"instances": schema.DynamicAttribute{
				Required:            true,
				MarkdownDescription: "What to place, by name: `demand`, `labels`, `apart`, `together`, `spread_by`, `current_host`, `move_cost`.",
			},
			"assignment": schema.MapAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The host of each instance.",
			},
			"used_hosts": schema.ListAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The hosts that have an instance, sorted.",
			},
			"moves": schema.ListAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The instances that leave their `current_host`, sorted.",
			},
			"cost": schema.NumberAttribute{
				Computed: true, MarkdownDescription: "The `cost` of the used hosts plus the `move_cost` of the moves.",
			},
			"lower_bound": schema.NumberAttribute{
				Computed:            true,
				MarkdownDescription: "No placement costs less, unless it moves more instances that have no `move_cost`.",
			},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Placement(arguments)
		return problems
	},
	read: pure(readPlacement),
}

func readPlacement(arguments config.Value) (config.Value, diag.List) {
	problem, problems := config.Placement(arguments)
	if problems != nil {
		return config.Value{}, problems
	}
	s, err := placement.Solve(problem)
	if err != nil {
		return config.Value{}, dataSourceError("No placement", err)
	}
	return config.MapValue(map[string]config.Value{
		"assignment":  config.MapOf(s.Assignment, config.StringValue),
		"used_hosts":  config.ListOf(s.UsedHosts, config.StringValue),
		"moves":       config.ListOf(s.Moves, config.StringValue),
		"cost":        config.NumberValue(float64(s.Cost) / config.CostScale),
		"lower_bound": config.NumberValue(float64(s.LowerBound) / config.CostScale),
	}), nil
}
