package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
)

// adviser gathers the lines of each warning.
type adviser struct {
	target *concerto.Target
	// scripts holds each text's findings, since many transitions share a script.
	scripts                     map[string]*script
	bashisms, missing, deadEnds []string
}

// Advise warns of what is allowed in the types that are in use, but is probably a mistake.
func Advise(target *concerto.Target) diag.List {
	a := adviser{target: target, scripts: map[string]*script{}}
	offers := offersByType(target)
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		a.aboutScripts(target.Types[name], offers[name])
		a.aboutPlaces(target.Types[name])
	}
	for _, name := range slices.Sorted(maps.Keys(target.Groups)) {
		a.aboutShell("groups."+name+".last", target.Groups[name].Last)
		a.aboutShell("groups."+name+".evict", target.Groups[name].Evict)
	}
	warn := func(summary, intro string, lines []string) diag.List {
		if len(lines) == 0 {
			return nil
		}
		return diag.Warn(summary, intro+"\n\n  "+strings.Join(phrase.Lines(lines, 10), "\n  "))
	}
	return slices.Concat(
		warn("A script needs bash, but has no #! line",
			"It runs under /bin/sh, which is not bash on Debian or Ubuntu, and may then take a wrong turn without failing. "+
				"Begin it with `#!/bin/bash` and `set -eu`.", a.bashisms),
		warn("A script reads a variable that it will not get",
			"The script will fail there. If the variable may be absent, write it with a default, as in ${NAME:-}.", a.missing),
		warn("A file may have a misspelt secret", "Only the exact name of a listed secret is filled in, so these stay as they are.", nearSecrets(target)),
		warn("A place has no way out", "Its name is close to another's, so it may be mistyped.", a.deadEnds))
}

// offers holds, by use port, the data that the providers of a type's instances have. A port without any provider is missing.
type offers map[string]map[string]bool

// anyDatum stands for the data of another assembly's port, which the configuration does not name.
const anyDatum = "*"

func offersByType(target *concerto.Target) map[string]offers {
	byType := map[string]offers{}
	for _, in := range target.Instances {
		if target.Types[in.Type] == nil {
			continue
		}
		if byType[in.Type] == nil {
			byType[in.Type] = offers{}
		}
		for port, c := range in.Connections {
			for _, member := range c.Members {
				provider := target.Types[target.Instances[member.Instance].Type]
				if provider == nil && !member.Imported() {
					continue
				}
				if byType[in.Type][port] == nil {
					byType[in.Type][port] = map[string]bool{"address": true}
				}
				if provider == nil {
					byType[in.Type][port][anyDatum] = true
					continue
				}
				for _, datum := range provider.Def.Provides[member.Port].Data {
					byType[in.Type][port][datum] = true
				}
			}
		}
	}
	return byType
}

func (a *adviser) aboutShell(path, text string) *script {
	if a.scripts[text] == nil {
		a.scripts[text] = readShell(phrase.NormaliseScript(text))
	}
	s := a.scripts[text]
	if s.bashism != "" {
		a.bashisms = append(a.bashisms, fmt.Sprintf("%s, line %d: %s", path, s.bashLine, s.bashism))
	}
	return s
}

// source says where a variable comes from, if not every script of the type gets it.
type source struct{ port, upload string }

func variablesOf(t *concerto.Type, offered offers) map[string]source {
	all := map[string]source{}
	for name, param := range t.Def.Params {
		all[concerto.VariableName("PARAM_"+name)] = source{}
		if param.Kind == concerto.Upload && param.File == nil {
			all[concerto.VariableName("PARAM_"+name)] = source{upload: name}
		}
	}
	for _, tr := range t.Transitions {
		for _, name := range tr.Outputs {
			all[concerto.VariableName("OUTPUT_"+name)] = source{}
		}
	}
	for port := range t.Def.Uses {
		all[concerto.VariableName("USE_"+port)] = source{port: port}
		for datum := range offered[port] {
			all[concerto.VariableName("USE_"+port+"_"+datum)] = source{port: port}
		}
	}
	return all
}

func (a *adviser) aboutScripts(t *concerto.Type, offered offers) {
	variables := variablesOf(t, offered)
	judge := func(path, text string, spot concerto.Spot, applies []string) {
		for _, read := range a.aboutShell(path, text).reads {
			from, known := variables[read.name]
			for port := range t.Def.Uses {
				// Without a provider, whatever a script names of the port is set and empty.
				if !known && (offered[port] == nil || offered[port][anyDatum]) && strings.HasPrefix(read.name, concerto.VariableName("USE_"+port+"_")) {
					from, known = source{port: port}, true
				}
			}
			port, _ := t.PortIndex(concerto.Use, from.port)
			var why string
			switch {
			case !known && len(a.missing) < MaxProblems:
				if why = "is not set"; len(variables) > 0 {
					why += ". Did you mean " + nearest(read.name, maps.Keys(variables)) + "?"
				}
			case read.inFunction:
				// Scripts share libraries, and need not call all of them.
				continue
			case from.port != "" && !t.InGroup(port, spot):
				why = "is set only within the use port " + from.port
			case from.upload != "" && !slices.Contains(applies, from.upload):
				why = "is set only in the transitions that apply the upload"
			default:
				continue
			}
			a.missing = append(a.missing, fmt.Sprintf("%s, line %d: %s %s", path, read.line, read.name, why))
		}
	}
	for i, tr := range t.Transitions {
		judge(fmt.Sprintf("types.%s.transitions.%s.run", t.Name, tr.Name), tr.Run, t.OnSpot(i), tr.Applies)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Def.Params)) {
		if file := t.Def.Params[name].File; file != nil {
			a.aboutShell(fmt.Sprintf("types.%s.params.%s.validate", t.Name, name), file.Validate)
		}
	}
	for i, place := range t.Places {
		judge(fmt.Sprintf("types.%s.checks.%s.run", t.Name, place), t.Def.Checks[place].Run, concerto.Spot(i), nil)
	}
}

// aboutPlaces looks for a place that one `to` has made by mistake. Any other mention of it shows that it is meant.
func (a *adviser) aboutPlaces(t *concerto.Type) {
	mentions := map[string]int{t.Def.Initial: 2}
	for _, tr := range t.Transitions {
		mentions[tr.From] += 2
		for _, to := range tr.To {
			mentions[to]++
		}
	}
	for i, place := range t.Places {
		if _, checked := t.Def.Checks[place]; checked || len(t.PortsAt(concerto.Spot(i))) > 0 {
			mentions[place] += 2
		}
	}
	for _, tr := range t.Transitions {
		for _, to := range tr.To {
			if mentions[to] > 1 || len(to) < 4 || strings.ContainsFunc(to, unicode.IsDigit) || len(a.deadEnds) >= MaxProblems {
				continue
			}
			slip := func(other string) bool {
				return mentions[other] > 1 && levenshtein.Distance(to, other, nil) <= 2 && to != "un"+other && other != "un"+to
			}
			if at := slices.IndexFunc(t.Places, slip); at >= 0 {
				a.deadEnds = append(a.deadEnds, fmt.Sprintf("types.%s.transitions.%s.to: nothing leads out of %s. Did you mean %s?",
					t.Name, tr.Name, quote(to), quote(t.Places[at])))
			}
		}
	}
}
