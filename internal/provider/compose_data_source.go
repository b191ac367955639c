package provider

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/compose"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

var composeDataSource = dataSource{
	name: "concerto_compose",
	schema: schema.Schema{
		MarkdownDescription: "Turns a Compose project into types, instances and groups for an assembly's `include`. " +
			"It reads the project's files, and reaches no host.",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Required: true, MarkdownDescription: "Begins the names of the instances and groups. It is also the Compose project's name, unless the project has its own.",
			},
			"files": schema.ListAttribute{
				Required: true, ElementType: types.StringType,
				MarkdownDescription: "The Compose files, as for `-f`. Later ones override earlier ones, and paths start in the directory of the first.",
			},
			"hosts": schema.DynamicAttribute{
				Required: true, MarkdownDescription: "By service, a list of keys of the assembly's `hosts`. `\"*\"` is for the rest. With `[]` a service runs nowhere.",
			},
			"directory": schema.StringAttribute{
				Optional: true, MarkdownDescription: "The project's home on the hosts, which no release changes. Default: `/var/lib/concerto/<name>`.",
			},
			"environment": schema.MapAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "Variables, as Compose would get them from a shell. They are stored in the state. Terraform's own environment is not read.",
			},
			"secrets": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, MarkdownDescription: "More variables, each with a key of the provider's `secrets`.",
			},
			"profiles": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, MarkdownDescription: "The profiles to enable. Default: those in `COMPOSE_PROFILES`.",
			},
			"assume": schema.BoolAttribute{
				Optional: true, MarkdownDescription: "With `true`, services that already run on their hosts are adopted without a restart.",
			},
			"command": schema.StringAttribute{
				Optional: true, MarkdownDescription: "Compose on the hosts, as the beginning of a shell command. Default: `docker compose`.",
			},
			"rollout": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "The keys of each service's group. Default: one host at a time, and `on_failure = \"revert\"`.",
			},
			"protect": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "A bool for all services, or a map of them by service. Default: on for each service with a named volume or a writable bind mount.",
			},
			"types":     schema.DynamicAttribute{Computed: true, MarkdownDescription: "A type for each service, as JSON."},
			"instances": schema.DynamicAttribute{Computed: true, MarkdownDescription: "An instance `<name>.<service>.<host>` for each service on each of its hosts."},
			"groups":    schema.DynamicAttribute{Computed: true, MarkdownDescription: "A group `<name>.<service>` for each service."},
			"ports": schema.MapAttribute{
				Computed: true, ElementType: types.ListType{ElemType: types.StringType},
				MarkdownDescription: "By service, the provide ports of its instances, for a connection. Their `port` is the first TCP port that the service publishes.",
			},
		},
	},
	validate: func(arguments config.Value) diag.List {
		_, problems := config.Compose(arguments)
		return problems
	},
	read: readCompose,
}

func readCompose(ctx context.Context, service *assembly.Service, arguments config.Value) (config.Value, diag.List) {
	c, problems := config.Compose(arguments)
	if problems != nil {
		return config.Value{}, problems
	}
	project, warnings := compose.Load(ctx, compose.Source{
		Name: c.Name, Files: c.Files, Profiles: c.Profiles, Environment: c.Environment, Secrets: c.Secrets, WorkDir: service.WorkDir(),
	})
	if warnings.Failed() {
		return config.Value{}, warnings
	}
	where, problems := config.ComposeHosts(arguments, project.Services(), project.Disabled())
	if problems != nil {
		return config.Value{}, problems
	}
	services, problems := project.Place(ctx, compose.Placement{
		Hosts: where.Hosts, Spread: where.Spread, Protect: where.Protect, Directory: c.Directory, Command: c.Command, Assume: c.Assume,
	})
	if problems = slices.Concat(warnings, problems); problems.Failed() {
		return config.Value{}, problems
	}
	allTypes, instances, groups := attributes{}, attributes{}, attributes{}
	for _, s := range services {
		allTypes[s.TypeName] = asJSON(s.Type)
		for _, in := range s.Instances {
			instances[in.Name] = composeInstance(s, in, c.Assume)
		}
		group := maps.Clone(c.Rollout)
		group["members"] = config.ListOf(s.Instances, func(in compose.Instance) config.Value { return config.StringValue(in.Name) })
		if s.Once {
			delete(group, "soak")
		}
		groups[s.Name] = config.MapValue(group)
	}
	return config.MapValue(attributes{
		"types": config.MapValue(allTypes), "instances": config.MapValue(instances), "groups": config.MapValue(groups),
		"ports": config.MapOf(services, func(s compose.Service) config.Value { return stringList(s.Ports) }),
	}), problems
}

// asJSON makes one value of a type, which halves the time of a plan with many services.
func asJSON(t compose.Type) config.Value {
	var document strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(t) // It holds only strings, numbers and bools.
	return config.StringValue(strings.TrimSpace(document.String()))
}

func stringList(texts []string) config.Value { return config.ListOf(texts, config.StringValue) }

func composeInstance(s compose.Service, in compose.Instance, assume bool) config.Value {
	params := config.MapOf(in.Params, config.StringValue).Entries()
	params[compose.FilesParam] = config.MapValue(attributes{
		"path": config.StringValue(in.Files.Path), "version": config.StringValue(in.Files.Version), "only": config.MapOf(in.Files.Only, stringList),
	})
	instance := attributes{
		"type": config.StringValue(s.TypeName), "host": config.StringValue(in.Host), "protect": config.BoolValue(in.Protect),
		"behaviors": stringList([]string{compose.Behavior}), "params": config.MapValue(params),
	}
	connections, caps := attributes{}, attributes{}
	for port, c := range in.Connections {
		if connections[port] = stringList(c.Ports); len(c.Ports) == 1 {
			connections[port] = config.StringValue(c.Ports[0])
		} else if c.Follows {
			caps[port] = config.NumberValue(0)
		}
	}
	if len(connections) > 0 {
		instance["connections"], instance["max_unavailable"] = config.MapValue(connections), config.MapValue(caps)
	}
	// The scripts find out what runs. This lets them do so on a machine whose former state is lost.
	if assume {
		instance["assume"] = config.MapValue(attributes{"places": stringList([]string{compose.Initial})})
	}
	return config.MapValue(instance)
}
