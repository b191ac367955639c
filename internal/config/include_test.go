package config

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const idle = `{"type": "db", "host": "a", "behaviors": [], "params": {"version": 1}}`

func TestIncludeJoinsModules(t *testing.T) {
	module := func(name string) string { return `{"instances": {"` + name + `": ` + idle + `}, "url": "ignored"}` }
	for include, want := range map[string]string{
		`[]`:                              "",
		`[null, {}, [], {"types": null}]`: "",
		`[` + module("x") + `]`:           "x",
		module("x"):                       "x",
		`[[` + module("x") + `, ` + module("y") + `]]`:               "x y",
		`[{"one": ` + module("x") + `, "two": null}]`:                "x",
		`[{"types": ` + module("x") + `, "b": ` + module("y") + `}]`: "x y",
		`[{"instances": {"groups": ` + idle + `}}]`:                  "groups",
		`[` + module("x") + `, {"instances": {"x": {"type": "db", "host": "a", "behaviors": [], "protect": null, "params": {"version": "1"}}}}]`: "x",
	} {
		target := accepted(t, "include="+include)
		expect(t, include, slices.Sorted(maps.Keys(target.Instances)), slices.Sorted(strings.FieldsSeq("db.1 web "+want)))
	}
}

func TestIncludeGivesTheTargetThatMergeWould(t *testing.T) {
	merged := edited(t, `groups={"all": {"members": ["db.1"]}}`)
	included := MapValue(map[string]Value{"name": merged.Get("name"), "hosts": merged.Get("hosts"), "include": merged})
	want, _ := Assembly(merged, nil)
	got, problems := Assembly(included, nil)
	expect(t, "problems", problems.String(), "")
	expect(t, "instances", got.Instances, want.Instances)
	expect(t, "groups", got.Groups, want.Groups)
	expect(t, "for review", Instances(included), merged.Get("instances"))
}

func TestIncludeNamesThePlaceOfAMistake(t *testing.T) {
	for edits, want := range map[string]string{
		`include=[null, "db"]`:                           "Invalid include[1]: Must be a module",
		`include=[{"url": "x"}]`:                         "Invalid include[0]: This is no module",
		`include=[{"x": ` + idle + `}]`:                  "Invalid include[0]: This is no module",
		`include=[{"a": {"types": {}}, "b": 1}]`:         "Invalid include[0].b: Must be a module",
		`include=[{"instances": []}]`:                    "Invalid include[0].instances: Must be a map",
		`include=[{"instances": {"web": ` + idle + `}}]`: `Invalid include[0].instances.web: "web" is defined at instances.web too`,
		`include=[{"groups": {"g": {"members": []}}}, [{"groups": {"g": {"members": ["web"]}}}]]`: `Invalid include[1][0].groups.g: "g" is defined at include[0].groups.g too`,
		`include=[{"p": {"instances": {"x": {"type": "dv", "host": "a", "behaviors": []}}}}]`:     `Invalid include[0].p.instances.x.type: Unknown type "dv"`,
		`instances=null`: "Invalid instances: Give instances or include",
	} {
		if _, problems := Assembly(edited(t, edits), nil); len(problems) != 1 || !strings.HasPrefix(problems.String(), want) {
			t.Errorf("%s:\ngot  %s\nwant %s", edits, problems, want)
		}
	}
}

func TestAnUnknownModuleHidesOnlyWhatItCouldDefine(t *testing.T) {
	for edits, open := range map[string]bool{
		`include=?`: true, `include/m=?`: true, `include/instances=?`: true, `include/types={} & include/url=?`: false,
	} {
		expect(t, edits, accepted(t, edits).Unknown.Everything, open)
	}
}
