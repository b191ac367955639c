package config

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/tree"
)

// tables returns, by heading, the second cell of each row by its first.
func tables(t *testing.T) map[string]map[string]string {
	t.Helper()
	page, err := os.ReadFile("../../templates/resources/assembly.md.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]map[string]string{}
	var heading string
	for line := range strings.Lines(string(page)) {
		switch cells := strings.Split(line, "|"); {
		case strings.HasPrefix(line, "#"):
			heading = strings.Trim(line, "# \n")
		case strings.HasPrefix(line, "|---"):
			all[heading] = map[string]string{}
		case strings.HasPrefix(line, "|") && all[heading] != nil:
			all[heading][strings.Trim(cells[1], " `")] = strings.TrimSpace(cells[2])
		}
	}
	return all
}

func TestTheReferenceListsEveryKey(t *testing.T) {
	documented := tables(t)
	for heading, keys := range map[string][]string{
		"Type": typeKeys, "Transition": transitionKeys, "Provide port": provideKeys, "Use port": useKeys,
		"Parameter": paramKeys, "Parameter kinds": slices.Collect(maps.Keys(kinds)), "Upload": uploadKeys,
		"Check": checkKeys, "Instance": instanceKeys, "Assumption": assumeKeys, "Host": hostKeys, "Group": groupKeys, "Guarantee": guaranteeKeys,
		"Exchange": exchangeKeys, "Export": exportKeys,
	} {
		expect(t, heading, slices.Sorted(maps.Keys(documented[heading])), slices.Sorted(slices.Values(keys)))
	}
}

func TestTheReferenceStatesTheLimits(t *testing.T) {
	documented := map[string]int{}
	for what, figure := range tables(t)["Limits"] {
		documented[what], _ = strconv.Atoi(strings.ReplaceAll(figure, ",", ""))
	}
	expect(t, "limits", documented, map[string]int{
		"instances": MaxInstances, "hosts": MaxHosts, "types": MaxTypes, "transitions of a type": MaxTransitions,
		"provide ports, use ports or claims of a type": MaxPorts, "parameters of a type": MaxParams,
		"characters in a name": MaxNameLength, "bytes in a text parameter or a secret": MaxTextBytes,
		"bytes in a file parameter, a trigger or a script": MaxFileBytes, "levels of nesting in a value": MaxNesting,
		"members of a group": MaxMembers, "retries": MaxRetries, "mistakes shown at once": MaxProblems,
		"entries in an uploaded directory": tree.MaxEntries, "levels in an uploaded directory": tree.MaxDepth,
		"guarantees, and patterns in each": MaxPatterns, "exports": MaxExports, "ports of other assemblies that are used": MaxImports,
	})
}
