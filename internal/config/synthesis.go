package config

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

var candidateKeys = []string{"behaviors", "host", "params"}

// Design holds the arguments of a concerto_synthesis. Its instances and
// candidates may have no host, and their missing parameters are unknown.
type Design struct {
	Types                 map[string]*concerto.Type
	Instances, Candidates map[string]concerto.Instance
}

// Synthesis reads the arguments of a concerto_synthesis, given as one object.
// The design is fit for use if there are no problems and no unknown arguments.
func Synthesis(arguments Value) (Design, diag.List) {
	var r Reader
	root := func(name string) Node { return r.Root(name, arguments.Get(name)) }
	for _, name := range []string{"types", "instances"} {
		if root(name).Absent() {
			root(name).Errorf("This argument is required.")
		}
	}
	catalog := ReadCatalog(root("types"), r.Root("hosts", Value{}))
	catalog.hostsOpen, catalog.unfinished = true, true
	target := catalog.ReadTarget(root("instances"), nil)
	design := Design{Types: target.Types, Instances: target.Instances, Candidates: map[string]concerto.Instance{}}
	reader := instanceReader{Catalog: catalog}
	for name, n := range root("candidates").Entries() {
		if catalog.typesOpen || !Among(n, "type", name, catalog.types) || !n.Object(candidateKeys...) {
			continue
		}
		t := catalog.types[name]
		host := reference(n.Get("host"), catalog.isHost)
		design.Candidates[name] = concerto.Instance{
			Type: name, Host: host,
			Behaviors: n.Require("behaviors").Strings(t.isBehavior),
			Params:    reader.readParams(n.Get("params"), name, host, t),
		}
	}
	return design, r.Problems()
}
