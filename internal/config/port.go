package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
)

func (t *typeInfo) readProvides(provides Node) {
	for name, n := range provides.Entries() {
		n.CheckName(name, false)
		var d concerto.ProvideDef
		if n.Object(provideKeys...) {
			d.During = n.Require("during").notEmpty("place").Set(func(item Node, place string) bool {
				if _, isTransition := t.def.Transitions[place]; isTransition && !t.places[place] {
					item.Errorf("%s is a transition. A provide port lists only places, and stays up on the transitions between them.", quote(place))
					return false
				}
				return t.isPlace(item, place)
			})
			seen := variables{"USE_<PORT>_ADDRESS": `the data "address"`}
			d.Data = n.Get("data").Set(func(item Node, datum string) bool {
				seen.claim(item, "USE_<PORT>_"+datum, "the data "+quote(datum))
				return t.isDatum(item, datum)
			})
			readDescription(n)
		}
		put(&t.def.Provides, name, d)
	}
}

func (t *typeInfo) isDatum(n Node, name string) bool {
	param, isParam := t.def.Params[name]
	switch {
	case isParam && t.outputs[name]:
		n.Errorf("%s is both a parameter and an output; rename one of them.", quote(name))
	case param.File != nil && len(param.File.Secrets) > 0:
		n.Errorf("The file %s gets its secrets only on its way to its path, so it cannot be a port's data. Offer the secrets themselves.", quote(name))
	case isParam || t.outputs[name] || t.partial:
		return true
	default:
		n.NoSuch("parameter or output", name, keysOfBoth(t.def.Params, t.outputs))
	}
	return false
}

func (t *typeInfo) readUses(uses Node) {
	seen := variables{}
	for name, n := range uses.Entries() {
		n.CheckName(name, false)
		mistakes := n.reader.mistakes
		if seen.claim(n, "USE_"+name, "the use port "+quote(name)); n.reader.mistakes == mistakes {
			seen.claim(n, "USE_"+name+"_ADDRESS", "the use port "+quote(name))
		}
		var d concerto.UseDef
		if n.Object(useKeys...) {
			d = t.readUse(n)
		}
		put(&t.def.Uses, name, d)
	}
	t.findNestedUses()
}

func (t *typeInfo) readUse(n Node) concerto.UseDef {
	var d concerto.UseDef
	mistakes := n.reader.mistakes
	during, appliedBy := n.Require("during"), n.Get("applied_by")
	d.During = during.notEmpty("place or transition").Set(func(item Node, name string) bool {
		if name == t.def.Initial && name != "" {
			item.Errorf("The initial place %s may not be in a use port: a new instance has no provider yet.", quote(name))
		}
		return t.isPlaceOrTransition(item, name)
	})
	groupKnown := !t.partial && during.Known() && n.reader.mistakes == mistakes
	d.AppliedBy = appliedBy.Set(func(item Node, name string) bool {
		if t.isTransition(item, name) && groupKnown && !t.inGroup(d.During, name) {
			item.Errorf(`The transition %s is outside the port, so it would not see the providers. Add it to "during".`, quote(name))
		}
		return true
	})
	d.Passive = !appliedBy.Absent() && len(d.AppliedBy) == 0
	readDescription(n)
	return d
}

func (t *typeInfo) inGroup(during []string, transition string) bool {
	outside := func(name string) bool {
		_, found := slices.BinarySearch(during, name)
		return !found
	}
	d := t.def.Transitions[transition]
	return !outside(transition) || !outside(d.From) && !slices.ContainsFunc(d.To, outside)
}

// findNestedUses finds pairs such as db and db_admin, where USE_DB_<DATA> could be USE_DB_ADMIN.
func (t *typeInfo) findNestedUses() {
	byVariable, nested := map[string]string{}, nameSet{}
	for name := range t.def.Uses {
		byVariable[concerto.VariableName(name)] = name
	}
	for variable, name := range byVariable {
		for i, c := range variable {
			if outer, ok := byVariable[variable[:i]]; ok && c == '_' {
				nested[name], nested[outer] = true, true
			}
		}
	}
	t.nestedUses = slices.Sorted(maps.Keys(nested))
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func (t *typeInfo) readClaims(claims Node) {
	for name, n := range claims.Entries() {
		if name == "" || len(name) > MaxNameLength {
			n.Errorf("A claim's name must have from 1 to %d characters.", MaxNameLength)
		}
		if strings.ContainsAny(placeholder.ReplaceAllString(name, ""), "{}") {
			n.Errorf("The braces do not pair up. Write a parameter as {name}.")
		}
		for _, match := range placeholder.FindAllString(name, -1) {
			param := match[1 : len(match)-1]
			if !t.partial && Among(n, "parameter", param, t.def.Params) && t.def.Params[param].Kind != concerto.Text {
				n.Errorf("Only a text parameter can be part of a claim's name, and %s is not one.", quote(param))
			}
		}
		put(&t.def.Claims, name, n.notEmpty("place").Set(t.isPlaceOrTransition))
	}
}
