package provider

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/design/lifecycle"
	"terraform-provider-concerto/internal/diag"
)

var componentTypeDataSource = dataSource{
	name: "concerto_component_type",
	schema: schema.Schema{
		MarkdownDescription: "Checks a component type, lists where its instances can rest and what their ports do on the way, and draws it. It only computes, and reaches no host.",
		Attributes: map[string]schema.Attribute{
			"definition": schema.DynamicAttribute{Required: true, MarkdownDescription: "A type, as in the `types` of a `concerto_assembly`."},
			"stable_states": schema.ListAttribute{
				Computed:            true,
				ElementType:         types.ObjectType{AttrTypes: map[string]attr.Type{"places": stringListType, "active_ports": stringListType}},
				MarkdownDescription: "Where behaviors can lead from the initial place, which comes first.",
			},
			"executions": schema.ListAttribute{
				Computed: true,
				ElementType: types.ObjectType{AttrTypes: map[string]attr.Type{
					"from": types.NumberType, "behavior": types.StringType, "to": types.NumberType,
					"events": types.ListType{ElemType: types.ObjectType{AttrTypes: map[string]attr.Type{
						"port": types.StringType, "kind": types.StringType, "change": types.StringType, "after": types.ListType{ElemType: types.NumberType},
					}}},
				}},
				MarkdownDescription: "The ways from one stable state to the next. `from` and `to` index `stable_states`.",
			},
			"complete": schema.BoolAttribute{Computed: true, MarkdownDescription: "False if the two lists were cut at a limit."},
			"dot":      schema.StringAttribute{Computed: true, MarkdownDescription: "A drawing for Graphviz."},
			"mermaid":  schema.StringAttribute{Computed: true, MarkdownDescription: "The same drawing as a Mermaid flowchart."},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.ComponentType(arguments)
		return problems
	},
	read: pure(readComponentType),
}

func readComponentType(arguments config.Value) (config.Value, diag.List) {
	t, problems := config.ComponentType(arguments)
	if problems != nil {
		return config.Value{}, problems
	}
	found, err := lifecycle.Explore(t)
	if err != nil {
		return config.Value{}, dataSourceError("Invalid definition", err)
	}
	var warnings diag.List
	if !found.Complete {
		warnings = append(warnings, diag.Diagnostic{Kind: diag.Warning, Summary: "The type's interface is too large to list", Detail: fmt.Sprintf(
			"The results stop at %d stable states and %d executions, those nearest to the initial place. An assembly can still use the type.",
			len(found.States), len(found.Executions))})
	}
	return config.MapValue(attributes{
		"stable_states": config.ListOf(found.States, func(s lifecycle.State) config.Value {
			return config.MapValue(attributes{"places": stringsValue(s.Places), "active_ports": stringsValue(s.ActivePorts)})
		}),
		"executions": config.ListOf(found.Executions, func(x lifecycle.Execution) config.Value {
			return config.MapValue(attributes{
				"from": indexValue(x.From), "behavior": config.StringValue(x.Behavior), "to": indexValue(x.To), "events": config.ListOf(x.Events, eventValue),
			})
		}),
		"complete": config.BoolValue(found.Complete),
		"dot":      config.StringValue(found.DOT()),
		"mermaid":  config.StringValue(found.Mermaid()),
	}), warnings
}

func indexValue(i int) config.Value { return config.NumberValue(float64(i)) }

func eventValue(e lifecycle.Event) config.Value {
	kind, change := "provide", "deactivate"
	if e.Kind == concerto.Use {
		kind = "use"
	}
	if e.Activates {
		change = "activate"
	}
	return config.MapValue(attributes{
		"port": config.StringValue(e.Port), "kind": config.StringValue(kind), "change": config.StringValue(change), "after": config.ListOf(e.After, indexValue),
	})
}
