package provider

import (
	"fmt"
	"maps"
	"math"

	datasource "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/placement"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
)

// placementAttributes are those that the data source and the resource share.
var placementAttributes = map[string]schema.Attribute{
	"hosts": schema.DynamicAttribute{
		Optional: true, MarkdownDescription: "The machines to choose from, by name: `capacity`, `cost`, `labels`, `state`.",
	},
	"machine_types": schema.DynamicAttribute{
		Optional: true, MarkdownDescription: "What may be rented besides `hosts`, by name: `capacity`, `cost`, `labels`, `max`.",
	},
	"instances": schema.DynamicAttribute{
		Required:            true,
		MarkdownDescription: "What to place, by name: `demand`, `labels`, `apart`, `together`, `spread_by`, `current_host`, `move_cost`.",
	},
	"budget": schema.NumberAttribute{Optional: true, MarkdownDescription: "A placement whose `cost` is higher is an error."},
	"assignment": schema.MapAttribute{
		Computed: true, ElementType: types.StringType, MarkdownDescription: "The host of each instance.",
	},
	"used_hosts": schema.ListAttribute{
		Computed: true, ElementType: types.StringType, MarkdownDescription: "The hosts and machines that have an instance, sorted.",
	},
	"machines": schema.MapAttribute{
		Computed: true, ElementType: types.StringType, MarkdownDescription: "The type of each machine to rent, by its name as a host.",
	},
	"moves": schema.ListAttribute{
		Computed: true, ElementType: types.StringType, MarkdownDescription: "The instances that leave the host they were on, sorted.",
	},
	"cost": schema.NumberAttribute{
		Computed: true, MarkdownDescription: "The `cost` of the used hosts plus the `move_cost` of the moves.",
	},
	"lower_bound": schema.NumberAttribute{
		Computed:            true,
		MarkdownDescription: "No placement costs less, unless it moves more instances that have no `move_cost`.",
	},
}

var placementDataSource = dataSource{
	name: "concerto_placement",
	schema: datasource.Schema{
		MarkdownDescription: "Assigns instances to hosts at the least cost in hosts and moves. It only computes, and reaches no host.",
		Attributes:          forDataSource(placementAttributes),
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Placement(arguments)
		return problems
	},
	read: pure(readPlacement),
}

var placementResource = remembering{
	name: "concerto_placement", timers: "silent_since",
	schema: schema.Schema{
		MarkdownDescription: "Assigns instances to hosts, remembers where they are, and moves those of a host that stays silent.",
		Attributes: withPlacementAttributes(map[string]schema.Attribute{
			"unreachable": schema.ListAttribute{
				Optional: true, WriteOnly: true, ElementType: types.StringType,
				MarkdownDescription: "The hosts that do not answer now. They get no new instance.",
			},
			"lost_after": schema.StringAttribute{
				Optional: true, MarkdownDescription: "How long a host may be unreachable before its instances move. The default is 2m.",
			},
			"max_lost": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "With more hosts silent than this number or percentage, nothing moves. The default is 34%, and at least 1.",
			},
			"lost_hosts": schema.ListAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The hosts that have been silent for `lost_after`, sorted.",
			},
			"silent_since": schema.MapAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "Since when each host is silent that is not lost yet.",
			},
		}),
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Placement(arguments)
		_, more := config.Watch(arguments)
		return append(problems, more...)
	},
	decide: decidePlacement,
}.resource()

func withPlacementAttributes(own map[string]schema.Attribute) map[string]schema.Attribute {
	maps.Copy(own, placementAttributes)
	return own
}

func forDataSource(attributes map[string]schema.Attribute) map[string]datasource.Attribute {
	converted := map[string]datasource.Attribute{}
	for name, attribute := range attributes {
		converted[name] = attribute
	}
	return converted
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
	return config.MapValue(solutionAttributes(s)), nil
}

func decidePlacement(d decision) (map[string]config.Value, diag.List) {
	problem, diagnostics := config.Placement(d.arguments)
	watch, more := config.Watch(d.arguments)
	if diagnostics = append(diagnostics, more...); diagnostics != nil {
		return nil, diagnostics
	}
	prior := placement.Memory{
		Solution: solutionFrom(d.last), Lost: listFrom(d.last.Get("lost_hosts")), SilentSince: mapFrom(d.last.Get("silent_since"), timerOf),
	}
	next, silence, err := watch.Decide(problem, prior, d.edited("hosts", "machine_types", "instances", "budget"), d.now)
	if silence.Suspect() {
		diagnostics = diag.Warn("Too many hosts are silent, so nothing moves", fmt.Sprintf(
			"%d of %d hosts do not answer (%s), and `max_lost` allows %d. That is more likely a fault of the network than of the hosts. "+
				`If they are really gone, give them state = "lost", or raise max_lost.`,
			len(silence.Hosts), silence.Of, phrase.Names(silence.Hosts, 10), silence.MaxLost))
	}
	if err != nil {
		return nil, append(diagnostics, dataSourceError("No placement", err)...)
	}
	results := solutionAttributes(next.Solution)
	results["lost_hosts"], results["silent_since"] = config.ListOf(next.Lost, config.StringValue), config.MapOf(next.SilentSince, timerValue)
	return results, diagnostics
}

func solutionAttributes(s placement.Solution) map[string]config.Value {
	return map[string]config.Value{
		"assignment":  config.MapOf(s.Assignment, config.StringValue),
		"used_hosts":  config.ListOf(s.UsedHosts, config.StringValue),
		"machines":    config.MapOf(s.Machines, config.StringValue),
		"moves":       config.ListOf(s.Moves, config.StringValue),
		"cost":        config.NumberValue(float64(s.Cost) / placement.CostScale),
		"lower_bound": config.NumberValue(float64(s.LowerBound) / placement.CostScale),
	}
}

func solutionFrom(results config.Value) placement.Solution {
	cost := func(name string) int64 { return int64(math.Round(numberOf(results.Get(name)) * placement.CostScale)) }
	return placement.Solution{
		Assignment: mapFrom(results.Get("assignment"), textOf), Machines: mapFrom(results.Get("machines"), textOf),
		UsedHosts: listFrom(results.Get("used_hosts")), Moves: listFrom(results.Get("moves")),
		Cost: cost("cost"), LowerBound: cost("lower_bound"),
	}
}
