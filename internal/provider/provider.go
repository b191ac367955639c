// Package provider is the glue between Terraform and the rest of the product.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Address is the source that configurations name.
const Address = "terraform.local/concerto/concerto"

// concertoProvider gives the framework the schemas.
type concertoProvider struct{ version string }

func (p concertoProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "concerto", p.version
}

func (concertoProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Deploys and reconfigures running services, over SSH or locally, with the Concerto model.",
		Attributes: map[string]schema.Attribute{
			"credentials": schema.DynamicAttribute{
				Optional: true, Sensitive: true,
				MarkdownDescription: "Ways to log in, by name. A host that names none uses `default`, or else the SSH agent and the usual key files.",
			},
			"secrets": schema.MapAttribute{
				Optional: true, Sensitive: true, ElementType: types.StringType,
				MarkdownDescription: "Values for parameters of kind `secret`. A new value is a change, and is applied like any parameter.",
			},
			"known_hosts_file": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "Where host keys are looked up. Default: the user's own file. It is only read.",
			},
			"strict_host_keys": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "Refuse a host that has no `host_key` and is not a known host. By default its first key is pinned in `record`.",
			},
			"ssh_config_file": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "An OpenSSH client configuration through which addresses are resolved.",
			},
			"forget_unreachable": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "When an instance is to be removed and its host does not answer, drop it with a warning. " +
					"The environment variable `CONCERTO_FORGET_UNREACHABLE`, 1 or 0, overrides this.",
			},
			"skip_checks": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Run no checks or soaks, also in an apply. A refresh then does not compare the hosts with the state. " +
					"The environment variable `CONCERTO_SKIP_CHECKS`, 1 or 0, overrides this.",
			},
			"work_dir": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "The private directory for the journal, logs and reports. Default: `.concerto`.",
			},
			"plan_program": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "With `false`, `plan.program` stays empty, so that Terraform does not show it as a difference " +
					"from the previous change's. Default: `true`.",
			},
			"progress": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "Show actions as they start and end, if there is a terminal. Default: `true`.",
			},
		},
	}
}

// Configure has nothing to do, since server reads the provider block itself.
func (concertoProvider) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {
}

func (concertoProvider) Resources(context.Context) []func() resource.Resource {
	return constructors[resource.Resource]()
}

func (concertoProvider) DataSources(context.Context) []func() datasource.DataSource {
	return constructors[datasource.DataSource]()
}

// constructors picks one sort of type from the table, in the form that the framework takes.
func constructors[T any]() []func() T {
	var all []func() T
	for _, entry := range typeTable {
		if found, ok := entry.(T); ok {
			all = append(all, func() T { return found })
		}
	}
	return all
}
