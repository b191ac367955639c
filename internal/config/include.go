package config

import (
	"slices"
)

// includedKeys are the attributes of a module that join the assembly's arguments of the same names.
var includedKeys = []string{"types", "instances", "groups"}

// Instances returns the instances of a concerto_assembly, with the included ones. It leaves mistakes to Assembly.
func Instances(arguments Value) Value {
	var r Reader
	return join(r.Root("instances", arguments.Get("instances")), readModules(r.Root("include", arguments.Get("include")))).value
}

// readModules lists the modules in a value: itself, or those of a list or a map, as `count` and `for_each` make them.
func readModules(n Node) (modules []Node) {
	switch v := n.value; {
	case v.Kind == Null:
	case v.Kind == List:
		for item := range n.Items() {
			modules = append(modules, readModules(item)...)
		}
	case v.Kind == Map && holdsModules(v):
		for _, entry := range n.Entries() {
			modules = append(modules, readModules(entry)...)
		}
	case v.Kind == Unknown, v.Kind == Map && hasIncludedKey(v):
		modules = append(modules, n)
	case v.Kind == Map:
		n.Errorf("This is no module: it has none of the attributes types, instances and groups. " +
			"Give the module itself, as in module.db, or an object such as { instances = ... }.")
	default:
		n.Errorf("Must be a module, or an object with types, instances or groups, not %s.", v.Kind)
	}
	return modules
}

func hasIncludedKey(v Value) bool {
	return slices.ContainsFunc(v.Keys, func(key string) bool { return slices.Contains(includedKeys, key) })
}

// holdsModules tells a map of modules from one module, even if one of its keys is "types" or an instance is called "groups".
func holdsModules(v Value) bool {
	isDefinitions := func(v Value) bool {
		return v.Kind == Unknown || v.Kind == Map && !slices.ContainsFunc(v.Items, func(entry Value) bool { return entry.scalar() || entry.Kind == List })
	}
	isModule := func(v Value) bool {
		return v.Kind == Map && slices.ContainsFunc(includedKeys, func(key string) bool { return isDefinitions(v.Get(key)) })
	}
	if hasIncludedKey(v) {
		return slices.ContainsFunc(includedKeys, func(key string) bool { return isModule(v.Get(key)) })
	}
	return slices.ContainsFunc(v.Items, isModule) || !slices.ContainsFunc(v.Items, func(entry Value) bool { return entry.Kind != Null && entry.Kind != Unknown })
}

// join adds what the modules have under an argument's name to that argument. Each entry keeps its own place for messages.
func join(own Node, modules []Node) Node {
	if len(modules) == 0 {
		return own
	}
	parts := []Node{own}
	for _, module := range modules {
		parts = append(parts, module.Get(own.path.key))
	}
	entries, origins, open := map[string]Value{}, map[string]*step{}, false
	for _, part := range parts {
		open = open || part.value.Kind == Unknown
		for name, n := range part.Entries() {
			first, twice := entries[name]
			if twice && differ(first, n.value) {
				n.Errorf("%s is defined at %s too, and the two differ. Give one of them another name.", quote(name), origins[name].path())
			}
			if !twice || n.Known() && !first.Known() {
				entries[name], origins[name] = n.value, n.path
			}
		}
	}
	joined := Node{value: MapValue(entries), reader: own.reader, path: &step{key: own.path.key, index: -1, origins: origins}}
	if open {
		joined.value = Value{Kind: Unknown}
	}
	return joined
}

// differ reports whether two values are certainly read differently. What is unknown is compared again at apply.
func differ(a, b Value) bool {
	present := func(v Value) []Value {
		return slices.DeleteFunc(slices.Clone(v.Items), func(item Value) bool { return item.Kind == Null })
	}
	switch {
	case a.Kind == Unknown, b.Kind == Unknown:
		return false
	case a.Kind == Map && b.Kind == Map:
		at := func(key string) bool { return differ(a.Get(key), b.Get(key)) }
		return slices.ContainsFunc(a.Keys, at) || slices.ContainsFunc(b.Keys, func(key string) bool { return a.Get(key).Kind == Null && at(key) })
	case a.Kind == List && b.Kind == List:
		return !slices.EqualFunc(present(a), present(b), func(x, y Value) bool { return !differ(x, y) })
	}
	return !a.Equal(b)
}
