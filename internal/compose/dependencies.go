package compose

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"terraform-provider-concerto/internal/concerto"
)

// connect gives a service's type a use port for each dependency, and ties one of its instances to theirs.
func (pl *planning) connect(s types.ServiceConfig, t Type, in *Instance, params map[string]string) {
	in.Params, in.Connections = maps.Clone(params), map[string]Connection{}
	var names []string
	for _, name := range pl.dependenciesOf(s) {
		dependency, listed := s.DependsOn[name]
		hosts, key := pl.Hosts[name], portOf(name)
		if len(hosts) == 0 {
			if dependency.Required {
				pl.refuse(s.Name, "depends_on", "It needs the service %q, which `hosts` puts nowhere.", name)
			}
			continue
		}
		// A service stays up until its dependencies are ready for its new release. It starts again only for a new address.
		use := port{During: []string{"leave", "start"}, AppliedBy: []string{}}
		follows := (dependency.Restart || namespaceKey(s, name) != "") && !pl.once[s.Name]
		if follows {
			use = port{During: []string{"start", "running", "staged", "leave", "stop"}}
		} else if !pl.once[s.Name] && !pl.once[name] && !contains(hosts, pl.Hosts[s.Name]) {
			use.AppliedBy = []string{"start"}
		}
		if slices.Contains(hosts, in.Host) {
			hosts = []string{in.Host}
		} else if known := pl.namesAcrossHosts(s, pl.model.Services[name], in.Host, listed); len(known) > 0 {
			names = append(names, concerto.VariableName(key)+" "+strings.Join(known, " "))
		}
		t.Uses[key] = use
		in.Connections[key] = Connection{Follows: follows, Ports: mapped(hosts, func(host string) string {
			return pl.source.Name + "." + name + "." + host + "." + dependencyPort
		})}
	}
	in.Params["names"] = strings.Join(names, "\n")
}

func contains(all, some []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

// dependenciesOf adds those of the services that must complete first, since a service often names only its migration.
func (pl *planning) dependenciesOf(s types.ServiceConfig) []string {
	names := slices.Collect(maps.Keys(s.DependsOn))
	for i := 0; i < len(names); i++ {
		for name := range pl.model.Services[names[i]].DependsOn {
			if pl.once[names[i]] && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

var notPlain = regexp.MustCompile(`[^a-z0-9]`)

// portOf names the use port for a service, so that no two give one variable.
func portOf(service string) string {
	if !notPlain.MatchString(service) {
		return "on_" + service
	}
	return fmt.Sprintf("on_%s_%.2x", notPlain.ReplaceAllString(strings.ToLower(service), "_"), sha256.Sum256([]byte(service)))
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// namesAcrossHosts lists the names under which a service knows a dependency on another host. It refuses a listed one that cannot be reached.
func (pl *planning) namesAcrossHosts(s, dependency types.ServiceConfig, host string, listed bool) []string {
	const together = "Give both the same host in `hosts`."
	apart := fmt.Sprintf("On host %s it needs the service %q, which runs on %s.", host, dependency.Name, strings.Join(pl.Hosts[dependency.Name], ", "))
	if key := sharedWith(s, dependency.Name); key != "" {
		pl.refuse(s.Name, key, "%s Containers can share that only on one host. "+together, apart)
		return nil
	}
	if _, own := s.ExtraHosts[dependency.Name]; own || pl.once[dependency.Name] || s.NetworkMode == "none" {
		return nil
	}
	key, problem := "depends_on", ""
	reachesOut := func(network string) bool { return !pl.model.Networks[network].Internal }
	isolated := func(s types.ServiceConfig) bool {
		return len(s.Networks) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(s.Networks)), reachesOut)
	}
	switch missing := unpublished(dependency); {
	case strings.Contains(s.NetworkMode, ":"):
		key, problem = "network_mode", "It has the network of another container, which cannot be given that name. "+together
	case isolated(s) || isolated(dependency):
		key, problem = "networks", "One of them has only internal networks, which lead to no other host. Add one that is not, or give both the same host in `hosts`."
	case len(missing) > 0:
		problem = fmt.Sprintf("To keep its name across hosts, %q must publish its ports under their own numbers. Add to it `ports: [%s]`, or give both the same host in `hosts`.",
			dependency.Name, strings.Join(mapped(missing, strconv.Quote), ", "))
	}
	if problem != "" {
		if listed {
			pl.refuse(s.Name, key, "%s %s", apart, problem)
		}
		return nil
	}
	names := []string{dependency.Name, dependency.ContainerName, dependency.Hostname}
	for network, settings := range dependency.Networks {
		if _, shared := s.Networks[network]; shared && settings != nil {
			names = append(names, settings.Aliases...)
		}
	}
	for _, link := range s.Links {
		if service, alias, _ := strings.Cut(link, ":"); service == dependency.Name {
			names = append(names, alias)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, own := s.ExtraHosts[name]
		return own || !hostName.MatchString(name)
	})
}

// namespaceKey names the key by which a service is a guest in a namespace of another.
func namespaceKey(s types.ServiceConfig, other string) string {
	for _, mode := range [][2]string{{"network_mode", s.NetworkMode}, {"ipc", s.Ipc}, {"pid", s.Pid}, {"uts", s.Uts}, {"cgroup", s.Cgroup}} {
		if mode[1] == types.ServicePrefix+other {
			return mode[0]
		}
	}
	return ""
}

// sharedWith is namespaceKey, and also covers volumes.
func sharedWith(s types.ServiceConfig, other string) string {
	if slices.ContainsFunc(s.VolumesFrom, func(from string) bool { return strings.Split(from, ":")[0] == other }) {
		return "volumes_from"
	}
	return namespaceKey(s, other)
}

// unpublished lists the entries of `ports` that a service lacks for another host to reach it as its neighbours do.
func unpublished(s types.ServiceConfig) (missing []string) {
	if s.NetworkMode == "host" {
		return nil
	}
	published := map[string]bool{}
	var wanted []string
	for _, p := range s.Ports {
		key := fmt.Sprintf("%d/%s", p.Target, p.Protocol)
		address, _ := netip.ParseAddr(p.HostIP) // Without one, it listens on all.
		published[key] = published[key] || p.Published == strconv.Itoa(int(p.Target)) && !address.IsLoopback()
		wanted = append(wanted, key)
	}
	for _, exposed := range s.Expose {
		numbers, protocol, _ := strings.Cut(exposed, "/")
		first, _, _ := strings.Cut(numbers, "-")
		wanted = append(wanted, first+"/"+cmp.Or(protocol, "tcp"))
	}
	if len(wanted) == 0 {
		return []string{"PORT:PORT"}
	}
	for _, key := range wanted {
		number, _, _ := strings.Cut(key, "/")
		if entry := number + ":" + strings.TrimSuffix(key, "/tcp"); !published[key] && !slices.Contains(missing, entry) {
			missing = append(missing, entry)
		}
	}
	return missing
}
