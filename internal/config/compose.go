package config

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/diag"
)

// everyService is the key of `hosts` for the services that have none of their own.
const everyService = "*"

// ComposeProject holds the arguments of a concerto_compose that can be read before its files are.
type ComposeProject struct {
	Name, Directory, Command string
	Files, Profiles          []string
	Environment, Secrets     map[string]string
	Assume                   bool
	// Rollout holds the keys of each service's group.
	Rollout map[string]Value
}

// ComposeServices holds the arguments that name services.
type ComposeServices struct {
	Hosts map[string][]string
	// Spread holds the services that have their hosts from "*".
	Spread, Protect map[string]bool
}

// Compose reads the arguments of a concerto_compose, given as one object.
func Compose(arguments Value) (ComposeProject, diag.List) {
	var r Reader
	root := func(name string) Node { return r.Root(name, arguments.Get(name)) }
	anyText := func(Node, string) bool { return true }
	c := ComposeProject{
		Command: strings.TrimSpace(root("command").TextOr("docker compose")), Assume: root("assume").Bool(false),
		Files: root("files").notEmpty("file").Strings(anyText), Profiles: root("profiles").Set(anyText),
		Environment: readVariables(root("environment")), Secrets: readVariables(root("secrets")),
		Rollout: map[string]Value{"on_failure": StringValue("revert")},
	}
	if name, given := root("name").Text(); given {
		c.Name = name
		root("name").CheckName(name, true)
	}
	if directory, given := root("directory").Text(); given {
		if c.Directory = path.Clean(directory); !path.IsAbs(directory) || c.Directory == "/" || strings.ContainsAny(directory, "\x00\n") {
			root("directory").Errorf(`Must be the absolute path of a directory on the hosts, such as "/srv/shop".`)
		}
	}
	if c.Command == "" {
		root("command").Errorf(`Must be the command that runs Compose on the hosts, such as "docker compose".`)
	} else if strings.HasPrefix(c.Command, "sudo ") && len(c.Environment)+len(c.Secrets) > 0 {
		root("command").Errorf("sudo would drop the variables of `environment` and `secrets`. Give the hosts `sudo = true` instead.")
	}
	for name, n := range root("secrets").Entries() {
		if _, twice := c.Environment[name]; twice {
			n.Errorf("%s is in `environment` too.", quote(name))
		}
	}
	if rollout := root("rollout"); rollout.Object(slices.DeleteFunc(slices.Clone(groupKeys), func(key string) bool { return key == "members" })...) {
		for key, n := range rollout.Entries() {
			c.Rollout[key] = n.value
		}
		// The assembly would name a group that the user has not written.
		rollout.Get("max_unavailable").share(1)
		for size := range rollout.Get("batches").Items() {
			size.share(1)
		}
		rollout.Get("soak").Duration(0)
		reference(rollout.Get("on_failure"), func(at Node, text string) bool { return Among(at, "choice", text, failureChoices) })
	}
	readHostLists(root("hosts"))
	readProtect(root("protect"), nil)
	return c, r.Problems()
}

// ComposeHosts reads where the enabled services of a project run. The disabled ones may be named too.
func ComposeHosts(arguments Value, enabled, disabled []string) (ComposeServices, diag.List) {
	var r Reader
	hosts, protect := r.Root("hosts", arguments.Get("hosts")), r.Root("protect", arguments.Get("protect"))
	known := nameSet{}
	for _, name := range slices.Concat(enabled, disabled) {
		known[name] = true
	}
	lists := readHostLists(hosts)
	s := ComposeServices{Hosts: map[string][]string{}, Spread: map[string]bool{}, Protect: readProtect(protect, enabled)}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		_ = name == everyService || Among(hosts.Get(name), "service", name, known)
	}
	for _, name := range protect.value.Keys {
		Among(protect.Get(name), "service", name, known)
	}
	if r.mistakes > 0 {
		return s, r.Problems()
	}
	for _, name := range enabled {
		list, listed := lists[name]
		if !listed {
			list, listed = lists[everyService]
			s.Spread[name] = true
		}
		if s.Hosts[name] = list; !listed {
			hosts.Errorf(`The service %s has no hosts. Add it, or "*" for all that are not listed. With [] it runs nowhere.`, quote(name))
		}
	}
	return s, r.Problems()
}

func readHostLists(hosts Node) map[string][]string {
	lists := map[string][]string{}
	for service, n := range hosts.Entries() {
		seen := nameSet{}
		lists[service] = n.Strings(func(at Node, host string) bool {
			at.CheckName(host, true)
			if seen[host] {
				at.Errorf("The host %s is listed twice.", quote(host))
			}
			seen[host] = true
			return true
		})
	}
	return lists
}

// readProtect takes one bool for all services, or a map of them.
func readProtect(n Node, services []string) map[string]bool {
	protect := map[string]bool{}
	if n.value.Kind == Map {
		for service, entry := range n.Entries() {
			protect[service] = entry.Bool(false)
		}
	} else if all := n.optionalBool(); all != nil {
		for _, service := range services {
			protect[service] = *all
		}
	}
	return protect
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func readVariables(n Node) map[string]string {
	variables := map[string]string{}
	for name, entry := range n.Entries() {
		variables[name], _ = entry.Text()
		if !variableName.MatchString(name) {
			entry.Errorf(`%s is not a variable's name: use letters, digits and "_", and begin with no digit.`, quote(name))
		} else if strings.ContainsRune(variables[name], 0) {
			entry.Errorf("A variable cannot hold a NUL byte.")
		}
	}
	return variables
}
