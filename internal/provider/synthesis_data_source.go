package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/synthesis"
	"terraform-provider-concerto/internal/diag"
)

var synthesisDataSource = dataSource{
	name: "concerto_synthesis",
	schema: schema.Schema{
		MarkdownDescription: "Completes a partial design: connects the use ports that were left open, and adds the fewest instances that they need. " +
			"It only computes, and reaches no host.",
		Attributes: map[string]schema.Attribute{
			"types": schema.DynamicAttribute{
				Required: true, MarkdownDescription: "Component types by name, as in `concerto_assembly`.",
			},
			"instances": schema.DynamicAttribute{
				Required:            true,
				MarkdownDescription: "The instances that you want, as in `concerto_assembly`. `host`, parameters and connections may be left out.",
			},
			"candidates": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "The types that may be added, by name: `behaviors`, and optionally `host` and `params`.",
			},
			"added": schema.MapAttribute{
				Computed: true, MarkdownDescription: "The `type` and `behaviors` of each new instance, by name.",
				ElementType: types.ObjectType{AttrTypes: map[string]attr.Type{"type": types.StringType, "behaviors": types.ListType{ElemType: types.StringType}}},
			},
			"connections": schema.DynamicAttribute{
				Computed: true, MarkdownDescription: "The `connections` of every instance, given or added. Those that were given are unchanged.",
			},
			"minimal": schema.BoolAttribute{
				Computed: true, MarkdownDescription: "True if no design adds fewer instances; false if the search ended before it could tell.",
			},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Synthesis(arguments)
		return problems
	},
	read: pure(readSynthesis),
}

func readSynthesis(arguments config.Value) (config.Value, diag.List) {
	partial, problems := config.Synthesis(arguments)
	if problems != nil {
		return config.Value{}, problems
	}
	design, refusals := synthesis.Complete(synthesis.Request(partial))
	if refusals != nil {
		return config.Value{}, refusals
	}
	connections := attributes{}
	for name, found := range design.Connections {
		connections[name] = allConnections(arguments.Get("instances").Get(name).Get("connections"), found)
	}
	return config.MapValue(attributes{
		"added": config.MapOf(design.Added, func(typ string) config.Value {
			return config.MapValue(attributes{"type": config.StringValue(typ), "behaviors": config.ListOf(partial.Candidates[typ].Behaviors, config.StringValue)})
		}),
		"connections": config.MapValue(connections),
		"minimal":     config.BoolValue(design.Minimal),
	}), nil
}

// allConnections keeps the given ones as they were written: a list of one is a group, and a string is not.
func allConnections(given config.Value, found map[string]concerto.PortRef) config.Value {
	all := attributes{}
	for i, port := range given.Keys {
		if given.Items[i].Kind != config.Null {
			all[port] = given.Items[i]
		}
	}
	for port, provider := range found {
		all[port] = config.StringValue(provider.String())
	}
	return config.MapValue(all)
}
