// Package compose turns a Compose project into the types, instances and groups of an assembly.
//
// compose-go reads the project here only to tell what has changed and in which order it starts. The files themselves travel
// as uploads, and Compose runs them on each host, by the scripts in shell/. No result holds any of their text.
package compose

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"terraform-provider-concerto/internal/diag"
)

// Source says how a project is read.
type Source struct {
	Name            string
	Files, Profiles []string
	Environment     map[string]string
	// Secrets holds a key of the provider's secrets for each variable.
	Secrets map[string]string
	// WorkDir is the provider's, which no upload may hold.
	WorkDir string
}

// Placement says where and how a project runs.
type Placement struct {
	// Hosts has an entry for each service. Spread holds those that have theirs from "*".
	Hosts  map[string][]string
	Spread map[string]bool
	// Protect overrides the default for some services.
	Protect            map[string]bool
	Directory, Command string
	Assume             bool
}

// Service is what one service becomes.
type Service struct {
	// Name is that of its group.
	Name, TypeName string
	Type           Type
	// Instances are in the order of their hosts.
	Instances []Instance
	// Ports are the instances' provide ports, as a connection names them.
	Ports []string
	// Once is set for a service that must complete.
	Once bool
}

// Instance is a service on one host.
type Instance struct {
	Name, Host  string
	Params      map[string]string
	Files       Upload
	Connections map[string]Connection
	Protect     bool
}

// Upload is the part of the project that a service needs.
type Upload struct {
	Path, Version string
	Only          map[string][]string
}

// Connection leads to one instance of a dependency, or to all.
type Connection struct {
	Ports []string
	// Follows is set if the user stops whenever one of them does.
	Follows bool
}

// planning is a project on its way into an assembly.
type planning struct {
	*Project
	Placement
	// once holds the services that must complete, and awaited those on which any other depends.
	once, awaited map[string]bool
	files         map[string]*serviceFiles
	sums          map[string]string
	problems      diag.List
}

// Place makes the project's services, by their names in it.
func (p *Project) Place(ctx context.Context, where Placement) (map[string]Service, diag.List) {
	pl := &planning{
		Project: p, Placement: where,
		once: map[string]bool{}, awaited: map[string]bool{}, files: map[string]*serviceFiles{}, sums: map[string]string{},
	}
	names := slices.DeleteFunc(p.Services(), func(name string) bool { return len(where.Hosts[name]) == 0 })
	for _, s := range p.model.Services {
		for name, dependency := range s.DependsOn {
			pl.awaited[name] = true
			pl.once[name] = pl.once[name] || dependency.Condition == types.ServiceConditionCompletedSuccessfully
		}
	}
	for _, name := range names {
		pl.files[name] = pl.findFiles(p.model.Services[name])
		pl.judge(p.model.Services[name])
	}
	pl.judgeSharedVolumes(names)
	if pl.problems.Failed() {
		return nil, pl.problems
	}
	if pl.Directory == "" {
		pl.Directory = path.Join("/var/lib/concerto", p.source.Name, pl.depthOnHosts())
	}
	services, used := map[string]Service{}, map[string]bool{}
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, diag.Fail("The read was cancelled", "Terraform has stopped it.")
		}
		release := pl.release(p.model.Services[name])
		services[name] = pl.service(p.model.Services[name], release)
		for _, variable := range release.secrets {
			used[variable] = true
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(p.source.Secrets)) {
		if !used[variable] && !pl.problems.Failed() {
			pl.problems = append(pl.problems, diag.Warn("No service reads a secret",
				fmt.Sprintf("A container gets %[1]s only if the Compose file names it, as in `environment: [%[1]s]` or ${%[1]s}.", variable), "secrets", variable)...)
		}
	}
	if pl.problems.Failed() {
		return nil, pl.problems
	}
	return services, pl.problems
}

// refuse names the file, the service and the key that cannot work.
func (pl *planning) refuse(service, key, format string, arguments ...any) {
	problem := diag.Diagnostic{Kind: diag.Invalid, Summary: "A Compose service cannot be deployed", Detail: pl.at(service, key) + fmt.Sprintf(format, arguments...)}
	if !slices.ContainsFunc(pl.problems, func(d diag.Diagnostic) bool { return d.Detail == problem.Detail }) {
		pl.problems = append(pl.problems, problem)
	}
}

func (p *Project) at(service, key string) string {
	return fmt.Sprintf("%s: service %q, key %s: ", p.fileOf(service), service, key)
}
