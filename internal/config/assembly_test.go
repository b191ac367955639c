package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	target := accepted(t, "")
	db := target.Types["db"].Def
	expect(t, "remove", db.Transitions["remove"], concerto.TransitionDef{
		From: "installed", To: []string{"absent"}, Behavior: "remove", Timeout: time.Hour, RetryDelay: 5 * time.Second, Destructive: true,
	})
	expect(t, "estimate", *db.Transitions["start"].Estimate, 1500*time.Millisecond)
	expect(t, "stop is destructive", db.Transitions["stop"].Destructive, false)
	expect(t, "check timeout", db.Checks["running"].Timeout, 30*time.Second)
	expect(t, "host", target.Hosts["a"], concerto.Host{Address: "db.example.com", ConnectTimeout: 5 * time.Minute})
	expect(t, "params", target.Instances["db.1"].Params, map[string]concerto.Value{"port": {Text: "5432"}, "version": {Text: "VALUE"}})
	expect(t, "connection", target.Instances["web"].Connections["db"],
		concerto.Connection{Members: []concerto.PortRef{{Instance: "db.1", Port: "sql"}}, MaxUnavailable: 1})
	expect(t, "passive without applied_by", target.Types["web"].Def.Uses["db"].Passive, false)
	expect(t, "passive", accepted(t, "types/web/uses/db/applied_by=[]").Types["web"].Def.Uses["db"].Passive, true)
}

func TestSpellingsOfOneConfigurationAreEqual(t *testing.T) {
	for _, pair := range [][2]string{
		{`instances/db.1/params/port="5432"`, ``},
		{`instances/db.1/params/port=null & instances/off=null & types/db/other=null & hosts/b=null`, ``},
		{`types/db/provides/sql/data=["port",null,"token","port"] & types/db/uses={} & types/db/description="text"`, ``},
		{`types/db/transitions/install/estimate="40" & types/db/transitions/stop/to=["installed"]`, ``},
		{`hosts/a/address="db.example.com\n"`, ``},
		{`hosts/a/address="[::1]" & hosts/a/port="22" & hosts/a/sudo="true"`, `hosts/a/address="::1" & hosts/a/port=22 & hosts/a/sudo=true`},
		{`instances/web/triggers/stop={"a":1,"b":true,"c":"x"}`, `instances/web/triggers/stop={"c":"x","b":"true","a":"1","d":null}`},
		{`instances/web/connections/db=["db.1.sql","db.1.sql"]`, `instances/web/connections/db=["db.1.sql"]`},
	} {
		expect(t, pair[0], accepted(t, pair[0]), accepted(t, pair[1]))
	}
}

func TestCollectionsBecomeJSON(t *testing.T) {
	target := accepted(t, `instances/db.1/params/version={"z":[80,"<é>"],"a":["1.10","007","-0",0.5,true,{}]}`)
	expect(t, "JSON", target.Instances["db.1"].Params["version"].Text, `{"a":["1.10","007","-0",0.5,true,{}],"z":[80,"<é>"]}`)
	quoted := accepted(t, `instances/db.1/params/version=["16",17,"true"]`).Instances["db.1"].Params["version"]
	expect(t, "canonical and written", []string{quoted.Text, quoted.Written}, []string{`[16,17,true]`, `["16",17,"true"]`})
}

func TestUploads(t *testing.T) {
	const sumOfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	path := filepath.Join(t.TempDir(), "release")
	if err := os.WriteFile(path, []byte("abc"), 0o600); err != nil {
		t.Fatal(err)
	}
	const upload = `types/db/params/version/kind="upload" & instances/db.1/params/version`
	version := func(target *concerto.Target) concerto.Value { return target.Instances["db.1"].Params["version"] }
	expect(t, "hashed", version(accepted(t, upload+"="+strconv.Quote(path))), concerto.Value{Kind: concerto.Upload, Text: sumOfABC, Path: path})
	expect(t, "given", version(accepted(t, upload+`={"path":"later","sha256":"`+sumOfABC+`"}`)).Text, sumOfABC)
	expect(t, "built later", version(accepted(t, upload+`={"path":"later"} & instances/db.1/params/version/sha256=?`)).Unknown, true)
	validated, _ := Assembly(edited(t, upload+`="later"`), nil)
	expect(t, "not hashed at validate", version(validated).Unknown, true)
}

func TestUnknownValuesAreMarked(t *testing.T) {
	for edits, want := range map[string]concerto.Unknowns{
		`name=? & types/db/description=? & hosts/a/user=? & hosts/a/id=? & hosts/a/address=?`:       {},
		`types/db/transitions/stop/run=? & instances/db.1/params=? & instances/web/triggers/stop=?`: {},
		`types/db/params/port/default=? & types/db/checks/running/timeout=?`:                        {},

		`types/db/transitions/stop/locks=?`: {Timing: true},
		`instances/web/estimates/stop=?`:    {Timing: true},
		`max_parallel_actions=?`:            {Timing: true},
		`hosts=?`:                           {Timing: true},
		`instances=?`:                       {Everything: true},
		`types=?`:                           {Instances: []string{"db.1", "web"}},
		`types/db/transitions/stop/to=?`:    {Instances: []string{"db.1"}},
		`instances/db.1=?`:                  {Instances: []string{"db.1"}},
		`instances/web/connections/db=?`:    {Instances: []string{"web"}},
		`instances/web/protect=?`:           {Instances: []string{"web"}},
	} {
		expect(t, edits, accepted(t, edits).Unknown, want)
	}
	target := accepted(t, `types/db/transitions/stop/run=? & hosts/a/port=? & instances/db.1/params/version/nested=?`)
	expect(t, "actions", target.Types["db"].Def.ActionsUnknown && target.Types["db"].Def.Transitions["stop"].Run != "", true)
	expect(t, "address", target.Hosts["a"].AddressUnknown, true)
	expect(t, "parameter", target.Instances["db.1"].Params["version"].Unknown, true)
}

// variants yields v with each of its parts in turn replaced.
func variants(v, replacement Value, yield func(Value)) {
	for i, item := range v.Items {
		put := func(part Value) {
			changed := v
			changed.Items = slices.Clone(v.Items)
			changed.Items[i] = part
			yield(changed)
		}
		put(replacement)
		variants(item, replacement, put)
	}
}

func TestAnyPartMayBeUnknown(t *testing.T) {
	variants(parse(t, shop), Value{Kind: Unknown}, func(v Value) {
		if _, problems := Assembly(v, nil); problems != nil {
			t.Error(problems)
		}
	})
}

func TestAnyPartOfTheWrongShapeIsRefusedOrComplete(t *testing.T) {
	for _, text := range []string{`null`, `""`, `1`, `[]`, `{}`, `[[]]`, `{"a":{}}`} {
		variants(parse(t, shop), parse(t, text), func(v Value) {
			target, problems := Assembly(v, nil)
			if problems != nil {
				return
			}
			expect(t, text, target.Unknown, concerto.Unknowns{})
			for name, instance := range target.Instances {
				if target.Types[instance.Type] == nil {
					t.Errorf("with %s, the accepted instance %s has no type", text, name)
				}
			}
		})
	}
}

func BenchmarkAssembly(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			v := parse(b, shop)
			instances := with(manyInstances(n, v.Get("instances").Get("web")), []string{"db.1"}, v.Get("instances").Get("db.1"))
			v = with(v, []string{"instances"}, instances)
			for b.Loop() {
				if _, problems := Assembly(v, nil); problems != nil {
					b.Fatal(problems)
				}
			}
		})
	}
}
