package config

import (
	"maps"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// Assembly reads the arguments of a concerto_assembly, given as one object.
// With a nil hash, uploads that need hashing are unknown. The target is nil if there are problems.
func Assembly(arguments Value, hash Hasher) (*concerto.Target, diag.List) {
	var r Reader
	root := func(name string) Node { return r.Root(name, arguments.Get(name)) }
	nameNode, limit := root("name"), root("max_parallel_actions")
	if nameNode.Absent() {
		nameNode.Errorf("This argument is required.")
	}
	name, given := nameNode.Text()
	if given {
		nameNode.CheckName(name, true)
	}
	modules := readModules(root("include"))
	types, instances, groups := join(root("types"), modules), join(root("instances"), modules), join(root("groups"), modules)
	if instances.Absent() && root("include").Absent() {
		// Silence must not be taken for the wish to tear everything down.
		instances.Errorf("Give instances or include. For an assembly without any instance, write instances = {}.")
	}
	instances = instances.orEmpty()
	catalog := ReadCatalog(types, root("hosts"))
	catalog.assembly, catalog.hasExchange = name, !root("exchange").Absent()
	target := catalog.ReadTarget(instances, hash)
	catalog.readExchange(target, root("exchange"), root("exports"), instances)
	catalog.ReadGroups(target, groups, instances, root("hosts"))
	catalog.readOperations(target, root("run"), instances, groups)
	readGuarantees(target, root("guarantees"))
	target.Name = name
	target.MaxParallel, target.Reverts = limit.parallelism(), root("on_failure").reverts()
	target.Unknown.Timing = target.Unknown.Timing || !limit.Known()
	if problems := r.Problems(); problems != nil {
		return nil, problems
	}
	return target, nil
}

// Planned is Assembly for a change that has been planned. Its operations and the hashes of its uploads are the approved
// ones among the results. An upload is verified against its hash while it is copied.
func Planned(arguments, results Value) (*concerto.Target, diag.List) {
	entries, hashFile := arguments.Entries(), HashFiles()
	entries["run"] = results.Get("requested")
	return Assembly(MapValue(entries), func(name, path string) (string, error) {
		if sum := results.Get("upload_sha256").Get(name); sum.Kind == String {
			return sum.Text, nil
		}
		return hashFile(name, path)
	})
}

// Catalog holds the types and hosts that instances may refer to.
type Catalog struct {
	types map[string]*typeInfo
	hosts map[string]concerto.Host
	// An open map is one whose keys could not be read.
	typesOpen, hostsOpen bool
	timingUnknown        bool
	unknownStates        []string
	// unfinished lets instances lack a host and parameters.
	unfinished bool
	// probing lets the hosts include this machine.
	probing bool
	// assembly is the name of the assembly, if it is known. hasExchange allows connections to others.
	assembly    string
	hasExchange bool
}

// ReadCatalog reads types and hosts. Either may be absent.
func ReadCatalog(types, hosts Node) *Catalog {
	c := &Catalog{types: map[string]*typeInfo{}, hosts: map[string]concerto.Host{}}
	c.typesOpen = !types.Absent() && types.value.Kind != Map
	if types.AtMost(MaxTypes, "types") {
		for name, n := range types.Entries() {
			n.CheckName(name, false)
			c.types[name] = readType(decoded(n), name)
		}
	} else {
		c.typesOpen = true
	}
	c.readHosts(hosts)
	return c
}

// decoded reads an object that is given as JSON. Terraform's time grows with the number of values, and hardly with their size.
func decoded(n Node) Node {
	if n.value.Kind == String && strings.HasPrefix(n.value.Text, "{") {
		if v, err := FromJSON([]byte(n.value.Text)); err == nil {
			n.value = v
		}
	}
	return n
}

// Types returns the types that have a known net and no mistakes.
func (c *Catalog) Types() map[string]*concerto.Type {
	types := make(map[string]*concerto.Type, len(c.types))
	for name, t := range c.types {
		if t.compiled != nil {
			types[name] = t.compiled
		}
	}
	return types
}

// ReadTarget reads one set of instances, which may be absent. The target has no
// name, and is fit for use only if the reader has found no problems.
func (c *Catalog) ReadTarget(instances Node, hash Hasher) *concerto.Target {
	target := &concerto.Target{Types: c.Types(), Instances: map[string]concerto.Instance{}}
	target.Unknown.Everything = instances.value.Kind == Unknown
	if instances.AtMost(MaxInstances, "instances") {
		c.newInstanceReader(target, instances, hash).readAll(instances)
	}
	target.Unknown.HostStates = c.unknownStates
	target.Hosts = maps.Clone(c.hosts)
	target.Unknown.Timing = target.Unknown.Timing || c.timingUnknown
	return target
}
