package synthesis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

// Limits on the length of messages.
const (
	mostProblems = 10
	mostNamed    = 6
	longestChain = 30
)

// Terraform does not wrap an indented line, so names stay whole.
func indented(lines []string) string { return "  " + strings.Join(lines, "\n  ") }

func (n *need) path() []string {
	if n.user.given {
		return []string{"instances", n.user.name}
	}
	return []string{"candidates", n.user.instance.Type}
}

func gaveUp(detail string) diag.List {
	return diag.List{{
		Kind: diag.GaveUp, Summary: "The synthesis gave up",
		Detail: "The search reached its limit of steps; a design may exist. " +
			"Writing more connections, or fewer candidates, shortens it. " + detail,
	}}
}

// explainUnprovided reports, once for each port name, the given instances that nothing can serve.
func (u *universe) explainUnprovided() diag.List {
	var problems diag.List
	reported := map[string]bool{}
	for _, user := range u.given {
		for _, n := range user.needs {
			if len(problems) == mostProblems || reported[n.port()] || !n.unservable() {
				continue
			}
			reported[n.port()] = true
			lines := u.chain([]string{fmt.Sprintf("%s needs %s", user.name, n.port())}, n, 1, map[*supply]bool{})
			if cut := len(lines) - longestChain; cut > 1 {
				gap := []string{fmt.Sprintf("... %d more ...", cut)}
				lines = slices.Concat(lines[:longestChain/2], gap, lines[longestChain/2+cut:])
			}
			problems = append(problems, diag.Diagnostic{
				Kind: diag.Impossible, Summary: "Nothing can provide the port " + n.port(), Path: n.path(),
				Detail: indented(lines) + "\n\nAdd an instance or a candidate that provides what is missing. " +
					"To use a port of another name, write the connection; `[]` runs without a provider.",
			})
		}
	}
	return problems
}

// chain appends why each instance or type with the port cannot serve the need.
// Within is true for the ports that lead here, and false for those that are explained already.
func (u *universe) chain(lines []string, n *need, depth int, within map[*supply]bool) []string {
	const deepest = 8
	within[n.supply] = true
	defer func() { within[n.supply] = false }()
	before, port := len(lines), n.port()
	say := func(format, name, rest string) {
		lines = append(lines, strings.Repeat("  ", min(depth, deepest))+fmt.Sprintf(format, name, port, rest))
	}
	candidate := map[string]bool{}
	for _, p := range u.offering[port] {
		name := p.name
		if !p.given {
			name, candidate[p.instance.Type] = "type "+p.instance.Type, true
		}
		switch {
		case p.first != nil:
		case !p.suits(n.supply):
			say("%s has the port %s, but it is down at %s, where its behaviors end",
				name, strings.Join(p.goal.Places(), ", "))
		case p == n.user:
			say("%s provides %s, but %s", name, "not to itself")
		case within[p.lacks.supply]:
			say("%s provides %s, but first needs %s, which closes a circle", name, p.lacks.port())
		default:
			say("%s provides %s, but needs %s", name, p.lacks.port())
			if _, explained := within[p.lacks.supply]; !explained {
				lines = u.chain(lines, p.lacks, depth+1, within)
			}
		}
	}
	var others []string
	for name, t := range u.types {
		if _, provides := t.PortIndex(concerto.Provide, port); provides && !candidate[name] {
			others = append(others, name)
		}
	}
	slices.Sort(others)
	for _, name := range others {
		say("type %s provides %s, but %s", name, "is not among the candidates")
	}
	if len(lines) == before {
		say("%s provides %s%s", "no type", "")
	}
	return lines
}

func explainAmbiguity(n *need, equals []*node) diag.Diagnostic {
	refs := make([]string, len(equals))
	for i, p := range equals {
		refs[i] = p.name + "." + n.port()
	}
	slices.Sort(refs)
	advice := "Write the one that you mean, or a list for a group, in the `connections` of " + n.user.name + "."
	if !n.user.given {
		advice = fmt.Sprintf("%s would be added. Put it in `instances` yourself, with type %s, "+
			"and write the one that you mean in its `connections`.", n.user.name, n.user.instance.Type)
	}
	return diag.Diagnostic{
		Kind: diag.Impossible, Summary: "Several instances could serve " + n.String(), Path: n.path(),
		Detail: "These providers are equally good:\n\n" + indented(refs) + "\n\n" + advice,
	}
}

// explainStuck reports a part without a solution. Only conflicts, or the limit, can leave one so.
func (ck *checker) explainStuck(c *solution) diag.List {
	root := c.part.roots[0]
	if c.cutShort || c.part.conflicts == nil {
		return gaveUp("It was looking for what " + root.String() + " needs.")
	}
	first := c.part.conflicts[0]
	made := map[string]bool{}
	for _, one := range first.choices {
		if one.need == nil {
			made[fmt.Sprintf("add %s, of type %s", one.node.name, one.node.instance.Type)] = true
		} else {
			made[fmt.Sprintf("connect %s to %s.%s", one.need, one.node.name, one.need.port())] = true
		}
	}
	detail := "The first that was tried:\n\n" + indented(slices.Sorted(maps.Keys(made))) + "\n\n" + first.refusal.Detail
	if slices.ContainsFunc(c.part.conflicts, func(c *conflict) bool { return c.refusal.Kind == diag.GaveUp }) {
		return gaveUp("The planner confirmed no way to serve " + root.String() + ". " + detail)
	}
	return diag.List{{
		Kind: diag.Impossible, Summary: "No completion of the design can be deployed", Path: root.path(),
		Detail: "The planner refuses every way to provide what " + root.String() + " needs. " + detail,
	}}
}
