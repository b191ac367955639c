package config

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

func (r *instanceReader) readConnections(instance Node, name string, t *typeInfo) map[string]concerto.Connection {
	var connections map[string]concerto.Connection
	for port, n := range instance.Get("connections").Entries() {
		t.checkUse(n, port)
		c := concerto.Connection{Group: n.value.Kind == List, MaxUnavailable: 1}
		members := slices.Values([]Node{n})
		if c.Group {
			members = n.Items()
		}
		for member := range members {
			if ref, ok := r.readPortRef(member, name); ok {
				c.Members = append(c.Members, ref)
			}
		}
		slices.SortFunc(c.Members, concerto.PortRef.Compare)
		c.Members = slices.Compact(c.Members)
		put(&connections, port, c)
	}
	for port, n := range instance.Get("max_unavailable").Entries() {
		t.checkUse(n, port)
		limit := n.Int(1, 0, MaxInstances)
		if c, ok := connections[port]; ok {
			c.MaxUnavailable = limit
			connections[port] = c
		}
	}
	r.checkDataVariables(instance.Get("connections"), t, connections)
	return connections
}

func (r *instanceReader) readPortRef(n Node, user string) (concerto.PortRef, bool) {
	text, given := n.Text()
	if !given {
		return concerto.PortRef{}, false
	}
	if (concerto.PortRef{Instance: text}).Imported() {
		return r.readImport(n, text)
	}
	dot := strings.LastIndexByte(text, '.')
	ref := concerto.PortRef{Instance: text[:max(dot, 0)], Port: text[dot+1:]}
	provider := r.typeOf[ref.Instance]
	switch whole := r.typeOf[text]; {
	case provider == nil && whole != nil && len(whole.def.Provides) > 0:
		n.Errorf(`Must be "instance.port". Did you mean %s?`, quote(text+"."+nearest("", maps.Keys(whole.def.Provides))))
	case dot < 0:
		n.Errorf(`Must be "instance.port", not %s.`, quote(text))
	case ref.Instance == user:
		n.Errorf("An instance cannot be connected to itself.")
	case Among(n, "instance", ref.Instance, r.typeOf):
		return ref, provider.partial || Among(n, "provide port", ref.Port, provider.def.Provides)
	}
	return ref, false
}

// checkDataVariables finds data of one port that would take a variable of another.
func (r *instanceReader) checkDataVariables(n Node, t *typeInfo, connections map[string]concerto.Connection) {
	if t.nestedUses == nil {
		return
	}
	seen := variables{}
	for _, port := range t.nestedUses {
		seen[concerto.VariableName("USE_"+port)] = "the use port " + quote(port)
		seen[concerto.VariableName("USE_"+port+"_ADDRESS")] = "the use port " + quote(port)
	}
	for _, port := range t.nestedUses {
		done := nameSet{"address": true}
		for _, member := range connections[port].Members {
			if member.Imported() {
				continue
			}
			for _, datum := range r.typeOf[member.Instance].def.Provides[member.Port].Data {
				if !done[datum] {
					done[datum] = true
					seen.claim(n.Get(port), "USE_"+port+"_"+datum, "the data "+quote(datum)+" of the use port "+quote(port))
				}
			}
		}
	}
}
