package provider

import (
	"context"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

var (
	argumentNames, resultNames = attributeNames(assemblySchema, false), attributeNames(assemblySchema, true)
	storedArgumentNames        = withoutWriteOnly(assemblySchema)

	stringListType = types.ListType{ElemType: types.StringType}
	stringMapType  = types.MapType{ElemType: types.StringType}

	// planAttributeTypes describes the value that planValue makes.
	planAttributeTypes = map[string]attr.Type{
		"estimated_seconds": types.NumberType,
		"min_seconds":       types.NumberType,
		"max_seconds":       types.NumberType,
		"behaviors":         types.MapType{ElemType: stringListType},
		"critical_path":     stringListType,
		"downtime_seconds":  types.MapType{ElemType: types.NumberType},
		"torn_down":         stringListType,
		"destructive":       stringListType,
		"program":           types.StringType,
	}
)

var assemblyResource = resourceType{
	name: "concerto_assembly", schema: assemblySchema,
	validate: func(arguments config.Value) diag.List {
		_, mistakes := config.Assembly(arguments, nil)
		return mistakes
	},
	stored: func(service *assembly.Service, state object) error {
		results, err := state.decode("id", "record")
		service.Hold(results.Get("id").Text, results.Get("record").Text)
		return err
	},
	beginPlan: beginPlan, plan: planAssembly, apply: applyAssembly, read: readAssembly,
	notImportable: diag.Fail("An assembly cannot be imported",
		"To adopt services that already run, give each of their instances\n\n"+
			"  assume = { places = [\"running\"] }\n\nwith the places that it is on, and apply. That records them and runs nothing."),
}

func readAssembly(ctx context.Context, call resourceCall) (answer, error) {
	before, err := call.prior.decode("record")
	if err != nil {
		return answer{}, err
	}
	state, diagnostics := call.service.Refresh(ctx, before.Get("record").Text)
	if state != nil && repairOrder().Names(state.ID) {
		return repairAssembly(ctx, call, state, diagnostics)
	}
	if state != nil {
		err = call.prior.set(config.MapValue(stateAttributes(state)))
	}
	return answer{call.prior, call.private, diagnostics}, err
}

var assemblySchema = schema.Schema{
	MarkdownDescription: "A set of connected components, deployed, changed and removed in the order that their ports require.",
	Attributes: map[string]schema.Attribute{
		"name": schema.StringAttribute{
			Required:            true,
			MarkdownDescription: "Identifies the assembly in logs and on hosts. No two in one working directory, or on one host, may share it. Changing it runs nothing.",
		},
		"types":     schema.DynamicAttribute{Optional: true, MarkdownDescription: "Component types by name."},
		"instances": schema.DynamicAttribute{Optional: true, MarkdownDescription: "Instances by name."},
		"include": schema.DynamicAttribute{
			Optional: true, MarkdownDescription: "Modules, or other objects, whose `types`, `instances` and `groups` join the assembly's own.",
		},
		"hosts":  schema.DynamicAttribute{Optional: true, MarkdownDescription: "SSH hosts by name."},
		"groups": schema.DynamicAttribute{Optional: true, MarkdownDescription: "By name, the sets of instances that change in turns."},
		"guarantees": schema.DynamicAttribute{
			Optional: true, MarkdownDescription: "By name, how many of some ports every change must leave up: `ports`, `at_least`, `after_failure`.",
		},
		"exchange": schema.DynamicAttribute{
			Optional: true, MarkdownDescription: "Where this assembly meets those of other states: `host`, `directory`, `wait`.",
		},
		"exports": schema.DynamicAttribute{
			Optional: true, MarkdownDescription: "By name, the ports that other assemblies may use: `port`, `when_used`.",
		},
		"max_parallel_actions": schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: "How many actions may run at once in the whole assembly. Default: no cap.",
		},
		"on_failure": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "`\"stop\"`, the default, or `\"revert\"` to take every instance that a failed apply has touched " +
				"back to its previous configuration.",
		},
		"run": schema.ListAttribute{
			Optional: true, WriteOnly: true, ElementType: types.StringType,
			MarkdownDescription: "One-off operations, each as `\"<instance or group>:<behavior>\"`. They run like triggers, and leave nothing behind.",
		},
		"requested": schema.ListAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "What `run` holds for the change that is planned, or else held for the last one.",
		},
		"id": schema.StringAttribute{Computed: true, MarkdownDescription: "Identifies this assembly from its creation to its destruction."},
		"record": schema.StringAttribute{
			Computed: true, Sensitive: true,
			MarkdownDescription: "What the provider needs to continue or tear down. Its format is private.",
		},
		"plan": schema.ObjectAttribute{
			Computed: true, AttributeTypes: planAttributeTypes,
			MarkdownDescription: "The change that is planned, or else the last one.",
		},
		"status": schema.MapAttribute{
			Computed: true,
			ElementType: types.ObjectType{AttrTypes: map[string]attr.Type{
				"places": stringListType, "outputs": stringMapType, "condition": types.StringType,
			}},
			MarkdownDescription: "Where each instance is, and its outputs.",
		},
		"sensitive_outputs": schema.MapAttribute{
			Computed: true, Sensitive: true, ElementType: stringMapType,
			MarkdownDescription: "By instance, the outputs that its type lists in `sensitive_outputs`.",
		},
		"upload_sha256": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "The hash of each upload, by `\"instance.param\"`. A saved plan applies only to files with these hashes.",
		},
		"last_run": schema.ObjectAttribute{
			Computed:            true,
			AttributeTypes:      map[string]attr.Type{"seconds": types.NumberType, "actions": types.NumberType, "report": types.StringType},
			MarkdownDescription: "What the last apply did.",
		},
	},
}
