package provider

import (
	"fmt"
	"math/big"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/preview"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func jsonValue(text string) config.Value { return must(config.FromJSON([]byte(text))) }

func servedSchema(tb testing.TB) *tfprotov6.Schema {
	return must(NewServer("test").GetProviderSchema(tb.Context(), &tfprotov6.GetProviderSchemaRequest{})).ResourceSchemas["concerto_assembly"]
}

func upgraded(tb testing.TB, stored string) *tfprotov6.DynamicValue {
	request := &tfprotov6.UpgradeResourceStateRequest{TypeName: "concerto_assembly", RawState: &tfprotov6.RawState{JSON: []byte(stored)}}
	return must(new(server).UpgradeResourceState(tb.Context(), request)).UpgradedState
}

const storedAssembly = `{
  "name": "shop", "id": "1", "record": "r", "hosts": null, "max_parallel_actions": 3,
  "types": {"value": {}, "type": ["object", {}]},
  "instances": {
    "value": {"z": [0.1, 0.5, -7, 12345678901234567890123], "a": {"on": true, "off": null, "text": "é<>"}},
    "type": ["object", {"z": ["list", "number"], "a": ["object", {"on": "bool", "off": "dynamic", "text": "string"}]}]
  },
  "last_run": {"seconds": 1.25, "actions": 2, "report": ""}
}`

func TestTheWireFormatAgreesWithThePluginLibrary(t *testing.T) {
	typ := servedSchema(t).ValueType()
	want := must(tfprotov6.RawState{JSON: []byte(storedAssembly)}.Unmarshal(typ))
	if got := must(upgraded(t, storedAssembly).Unmarshal(typ)); !got.Equal(want) {
		t.Errorf("upgraded to\n%v\nwant\n%v", got, want)
	}
	decoded := must(must(splitObject(new(must(tfprotov6.NewDynamicValue(typ, want))))).decode("instances")).Get("instances")
	if want := jsonValue(storedAssembly).Get("instances").Get("value"); !decoded.Equal(want) {
		t.Errorf("decoded\n%v\nwant\n%v", decoded, want)
	}
}

var samplePlan = &preview.Plan{
	EstimatedSeconds: 14.886, MinSeconds: 1, MaxSeconds: 20, Behaviors: map[string][]string{"db": {"stop", "deploy"}},
	CriticalPath: []string{"db.stop"}, DowntimeSeconds: map[string]float64{"db.sql": 0.1}, Program: "text",
}

func TestAPlannedChangeFitsTheSchema(t *testing.T) {
	prior := must(splitObject(upgraded(t, storedAssembly)))
	status := map[string]preview.Status{"db": {Outputs: preview.Outputs{Known: map[string]string{"a": "1"}, Unknown: []string{"b"}}}}
	wire := must(must(plannedChange(prior, prior, preview.Preview{Plan: samplePlan, Status: status}, attributes{})).join())

	var planned, plan map[string]tftypes.Value
	var seconds big.Float
	if must(wire.Unmarshal(servedSchema(t).ValueType())).As(&planned) != nil || planned["plan"].As(&plan) != nil || plan["estimated_seconds"].As(&seconds) != nil {
		t.Fatal("the plan has another shape")
	}
	if planned["record"].IsKnown() || !planned["id"].IsKnown() || planned["status"].IsFullyKnown() || seconds.Text('f', -1) != "14.886" {
		t.Errorf("planned %v", planned)
	}
	if back := approvedPlan(must(must(splitObject(wire)).decode("plan")).Get("plan")); !reflect.DeepEqual(back, samplePlan) {
		t.Errorf("approved %+v, want %+v", back, samplePlan)
	}
}

func TestASuccessfulApplyKeepsKnownPlannedValues(t *testing.T) {
	outputs := func(known map[string]string, unknown ...string) attributes {
		return statusAttributes(map[string]preview.Status{"db": {Outputs: preview.Outputs{Known: known, Unknown: unknown}}})
	}
	promised := config.MapValue(outputs(map[string]string{"a": "1"}, "b"))
	for a, warnings := range map[string]int{"1": 0, "other": 1} {
		results := outputs(map[string]string{"a": a, "b": "2"})
		diagnostics := keepPromises(promised, results)
		if got := results["status"].Get("db").Get("outputs"); len(diagnostics) != warnings || !got.Equal(jsonValue(`{"a":"1","b":"2"}`)) {
			t.Errorf("a = %s: outputs %v, diagnostics %v", a, got, diagnostics)
		}
		if named := strings.Count(diagnostics.String(), "has left db with"); named != warnings {
			t.Errorf("a = %s: %v", a, diagnostics)
		}
	}
}

func TestACallAboutAnotherTypeNeverReachesTheAssembly(t *testing.T) {
	for _, name := range []string{"concerto_orchestra", "concerto_simulation"} {
		request := &tfprotov6.ApplyResourceChangeRequest{TypeName: name, PriorState: upgraded(t, storedAssembly)}
		if _, err := new(server).ApplyResourceChange(t.Context(), request); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheEnvironmentOverridesSettings(t *testing.T) {
	block := object{}
	if err := block.set(config.MapValue(attributes{"forget_unreachable": config.BoolValue(true), "secrets": unknownValue})); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CONCERTO_SKIP_CHECKS", "1")
	t.Setenv("CONCERTO_FORGET_UNREACHABLE", "0")
	s, problems, err := readSettings(must(block.join()), true)
	if err != nil || problems != nil || !s.SkipChecks || s.ForgetUnreachable || !s.Unknown || !s.Progress || s.WorkDir != ".concerto" {
		t.Errorf("settings %+v, %v, %v", s, problems, err)
	}
}

func TestTheReferenceListsEveryCredential(t *testing.T) {
	var documented []string
	for line := range strings.Lines(string(must(os.ReadFile("../../templates/index.md.tmpl")))) {
		if strings.HasPrefix(line, "| `") {
			documented = append(documented, strings.Split(line, "`")[1])
		}
	}
	if !reflect.DeepEqual(documented, credentialKeys) {
		t.Errorf("documented %v, accepted %v", documented, credentialKeys)
	}
}

func BenchmarkStoredStateToTarget(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		var values, types []string
		for i := range n {
			values = append(values, fmt.Sprintf(`"i%d":{"type":"t","host":"local","behaviors":[]}`, i))
			types = append(types, fmt.Sprintf(`"i%d":["object",{"type":"string","host":"string","behaviors":["tuple",[]]}]`, i))
		}
		stored := fmt.Sprintf(`{"name":"n","types":{"value":{"t":{"initial":"p"}},"type":["map",["map","string"]]},`+
			`"instances":{"value":{%s},"type":["object",{%s}]}}`, strings.Join(values, ","), strings.Join(types, ","))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, problems := config.Assembly(must(must(splitObject(upgraded(b, stored))).decode(argumentNames...)), nil); problems != nil {
					b.Fatal(problems)
				}
			}
		})
	}
}
