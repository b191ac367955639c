package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachMistakeGivesOneProblem(t *testing.T) {
	const db, web = "types/db/", "types/web/"
	const conf = db + `params/conf={"kind":"file","path":"/etc/x","applied_by":["start"],"default":"VALUE"} & ` + db + "params/conf/"
	for edits, want := range map[string]string{
		`name=null`:                               `name: This argument is required`,
		`name="a/b"`:                              `name: "a/b" is not a valid name`,
		`name=".."`:                               `not a valid name`,
		`max_parallel_actions=0`:                  `max_parallel_actions: Must be a whole number from 1`,
		`types=[]`:                                `types: Must be a map, not a list`,
		`instances="VALUE"`:                       `instances: Must be a map, not a string`,
		`exchange={"host":"local"}`:               `exchange: The key "directory" is required`,
		`exports={"sql":{"port":"db.1.sql"}}`:     "exports.sql: An export needs the argument `exchange`",
		`instances/web/connections/db="data/sql"`: "needs the argument `exchange`",
		`exchange={"host":"local","directory":"x"} & instances/web/connections/db="data/db.sql"`:            `Must be "assembly/export"`,
		`exchange={"host":"local","directory":"x"} & instances/web/connections/db="shop/sql"`:               `this assembly's own export`,
		`exchange={"host":"local","directory":"x"} & exports={"sql":{"port":"db.1.sql","when_used":"aks"}}`: `Did you mean "ask"?`,
		`types/db="SCRIPT"`: `types.db: Must be a map, not a string`,

		db + `params/port/path="/etc/x"`: `params.port.path: A text parameter is a variable`,
		db + `params/port/mode="0644"`:   `params.port.mode: This is for a file that has a place on the host`,
		conf + `mode="0999"`:             `params.conf.mode: "0999" is not a mode`,
		conf + `mode="u=rw"`:             `is not a mode`,
		conf + `owner="a:b"`:             `params.conf.owner: "a:b" is not the name or number`,
		conf + `secrets=["prot"]`:        `params.conf.secrets[0]: Unknown parameter "prot"`,
		conf + `secrets=["port"]`:        `"port" is no secret`,
		conf + `path="/etc/{prot}"`:      `params.conf.path: Unknown parameter "prot". Did you mean "port"?`,
		conf + `path="/etc/{conf}"`:      `Only a text parameter can be part of a path`,
		conf + `path="~/x"`:              `only a shell understands`,
		conf + `path="/"`:                `names no file`,
		conf + `applied_by=[]`:           `name at least one`,
		conf + `path="/etc/{port}" & instances/db.1/params/port="../VALUE"`: `instances["db.1"].params: With these parameters, the path of "conf" may not hold ".."`,

		db + `initial=null`:                        `types.db: The key "initial" is required`,
		db + `transitions/stop/rn="SCRIPT"`:        `types.db.transitions.stop.rn: Unknown key "rn". Did you mean "run"?`,
		db + `transitions/stop/from="runing"`:      `stop.from: The place "runing" is unreachable from the initial place "absent". Did you mean "running"?`,
		db + `transitions/stop/behavior="deploy"`:  `cycle: installed -(start)-> running -(stop)-> installed`,
		db + `transitions/upgrade/behavior="stop"`: `cycle: installed -(upgrade)-> installed`,
		db + `transitions/stop/to="remove"`:        `may not share the name "remove"`,
		db + `transitions/stop/to=[]`:              `stop.to: Must list at least one place`,
		db + `transitions/stop/to=["a","a"]`:       `stop.to[1]: The place "a" is listed twice`,
		db + `transitions/stop/to=["a","running"]`: `cycle: running -(stop)-> running`,
		db + `transitions/stop/undo="strat"`:       `Unknown transition "strat". Did you mean "start"?`,
		db + `transitions/stop/timeout=0`:          `Must be longer than zero`,
		db + `transitions/stop/estimate="5 min"`:   `Must be a duration`,
		db + `transitions/stop/estimate=-1`:        `Must be a duration`,
		db + `transitions/stop/estimate="NaN"`:     `Must be a duration`,
		db + `transitions/stop/retries=1.5`:        `Must be a whole number`,
		db + `transitions/stop/sudo="yes"`:         `Must be true or false`,
		db + `transitions/stop/user=""`:            `stop.user: An account's name must have`,
		db + `transitions/stop/user="pg:pg"`:       `stop.user: "pg:pg" is not an account's name`,
		db + `checks/running/user="-s"`:            `running.user: "-s" is not an account's name`,
		`on_failure="undo"`:                        `on_failure: Unknown choice`,
		db + `transitions/stop/confirm_within=5`:   `stop.confirm_within: Needs an "undo"`,
		db + `transitions/stop={"from":"running","to":"installed","run":":","undo":"stop","confirm_within":0}`:                                                  `Must be at least 1s`,
		db + `transitions/stop={"from":"running","to":"installed","undo":"start","confirm_within":5}`:                                                           `no script to confirm`,
		db + `transitions/stop={"from":"running","to":"installed","run":":","undo":"start","confirm_within":5,"reboots":true}`:                                  `Cannot go with "reboots"`,
		db + `transitions/upgrade={"from":"installed","to":"installed","run":":","undo":"stop","confirm_within":5}`:                                             `Its undo, "stop", has no "run"`,
		db + `transitions/stop={"from":"running","to":"installed","run":":","undo":"stop","confirm_within":5,"destructive":true} & instances/db.1/protect=true`: `protect would leave out its undo, "stop"`,
		db + `transitions/stop/reboots=true`:        `nothing would reboot`,
		db + `transitions/stop/run="SCRIPT\u0000"`:  `NUL byte`,
		db + `transitions/stop/locks=["assembly:"]`: `A lock's name`,
		db + `transitions/stop/outputs=["next"]`:    `may not be called "next"`,
		db + `transitions/stop/outputs=["Token"]`:   `the variable OUTPUT_TOKEN`,
		db + `transitions/stop/outputs=["port"]`:    `"port" is both a parameter and an output`,
		db + `provides/sql/during=["start"]`:        `during[0]: "start" is a transition`,
		db + `provides/sql/during="running"`:        `Must be a list, not a string`,
		db + `provides/sql/data=["prot"]`:           `Did you mean "port"?`,
		db + `params/version/kind="flie"`:           `Did you mean "file"?`,
		db + `params/version/kind="address"`:        `takes no value`,
		db + `params/port/kind="secret"`:            `claims["tcp:{port}"]: Only a text parameter`,
		db + `params/port/applied_by=null`:          `The key "applied_by" is required`,
		db + `checks/running/fallback="instaled"`:   `Did you mean "installed"?`,
		db + `checks/running/run=" "`:               `could never fail`,
		db + `claims/tcp:{prot}=["running"]`:        `Unknown parameter "prot"`,
		db + `claims/tcp:{port=["running"]`:         `braces`,
		db + `manual_behaviors=["restore"]`:         `Unknown behavior "restore"`,
		db + `sensitive_outputs=["tokn"]`:           `Did you mean "token"?`,
		web + `uses/db/during=["absent"]`:           `The initial place "absent" may not be in a use port`,
		web + `uses/db/applied_by=["stop"]`:         `"stop" is outside the port`,
		web + `uses/DB/during=["running"]`:          `the variable USE_DB`,
		web + `uses/db-address/during=["running"]`:  `the variable USE_DB_ADDRESS`,
		web + `uses/db_port/during=["running"]`:     `instances.web.connections.db: Both the use port "db_port" and the data "port"`,

		db + `params/Port={"applied_by":[],"default":1}`: `the variable PARAM_PORT`,

		`hosts/local={"address":"x"}`: `"local" is reserved`,
		`hosts/a/address="me@x"`:      `an IP address alone`,
		`hosts/a/address="x:22"`:      `an IP address alone`,
		`hosts/a/address=""`:          `Must not be empty`,
		`hosts/a/port=70000`:          `from 1 to 65535`,
		`hosts/a/host_key="AAAA"`:     `Must be a public key`,
		`hosts/a/bastion="b"`:         `hosts.a.bastion: Unknown host "b"`,

		`hosts/a/host_key="---- BEGIN SSH2 PUBLIC KEY ----"`: `the format that PuTTY saves`,

		`hosts/a/bastion="b" & hosts/b={"address":"y","bastion":"a"}`: `cycle: a -> b -> a`,

		`instances/web/type="wbe"`:                     `Unknown type "wbe". Did you mean "web"?`,
		`instances/web/host="localhost"`:               `Did you mean "local"?`,
		`instances/db.1/behaviors=["install"]`:         `"install" is a transition, not a behavior. Did you mean "deploy"?`,
		`instances/db.1/params=null`:                   `instances["db.1"].params: The parameter "version" is required`,
		`instances/db.1/params/prot="VALUE"`:           `Did you mean "port"?`,
		`instances/db.1/params/port="VALUE\u0000"`:     `NUL byte`,
		`instances/web/connections/db="db.1"`:          `Did you mean "db.1.sql"?`,
		`instances/web/connections/db="sql"`:           `Must be "instance.port"`,
		`instances/web/connections/db=["db.2.sql"]`:    `db[0]: Unknown instance "db.2". Did you mean "db.1"?`,
		`instances/web/connections/db="db.1.sq"`:       `Unknown provide port "sq"`,
		`instances/web/connections/db="web.sql"`:       `connected to itself`,
		`instances/web/connections/bd="db.1.sql"`:      `Unknown use port "bd"`,
		`instances/web/max_unavailable/db=-1`:          `from 0 to`,
		`instances/db.1/triggers/stpo="VALUE"`:         `Did you mean "stop"?`,
		`instances/db.1/triggers/remvoe="VALUE"`:       `Did you mean "deploy"?`,
		`instances/web/estimates/strat=1`:              `Did you mean "start"?`,
		`instances/web/on_remove="froget"`:             `Did you mean "forget"?`,
		`instances/web/moved_from="db.1"`:              `There is still an instance called "db.1"`,
		`instances/web/assume={"places":["runnning"]}`: `Did you mean "running"?`,

		`groups/g={"members":["web"]} & groups/h={"members":["web"]}`: `groups.h.members[0]: "web" is a member of the group "g" too`,
		`groups/g={"members":["wbe"]}`:                                `groups.g.members[0]: Unknown instance "wbe". Did you mean "web"?`,
		`groups/g={}`:                                                 `groups.g: The key "members" is required`,
		`groups/web={"members":[]}`:                                   `groups.web: An instance is called "web" too`,
		`groups/g={"members":[],"max_unavailable":"half%"}`:           `groups.g.max_unavailable: Must be a whole number from 1, or a percentage`,
		`groups/g={"members":[],"batches":[1,"0%"]}`:                  `groups.g.batches[1]: Must be a whole number from 1, or a percentage`,
		`groups/g={"members":[],"on_failure":"revret"}`:               `Did you mean "revert"?`,
		`groups/g={"members":["db.1"],"batch_by":"zone"}`:             `groups.g.batch_by: The host "a" of the member "db.1" has no label "zone"`,
		`groups/g={"members":["web"],"soak":"1m"}`:                    `groups.g.soak: A soak watches the members' checks, but the type "web"`,
		`groups/g={"members":["db.1"],"data":["prot"]}`:               `groups.g.data[0]: The type "db" of the member "db.1" has no parameter or output "prot"`,

		`instances/web/moved_from="x" & instances/db.1/moved_from="x"`: `has moved from "x" too`,
		db + `params/version/kind="upload"`:                            `cannot be read: no such file`,

		db + `params/version/kind="upload" & instances/db.1/params/version={"path":"VALUE","sha256":"VALUE"}`: `64 hexadecimal digits`,

		`name="` + strings.Repeat("n", 101) + `"`:                                         `the limit is 100`,
		`instances/db.1/params/port="` + strings.Repeat("VALUE", 30_000) + `"`:            `the limit is 122880`,
		`instances/db.1/params/port=` + strings.Repeat("[", 33) + strings.Repeat("]", 33): `the limit is 32`,
	} {
		_, problems := Assembly(edited(t, edits), HashFiles())
		got := fmt.Sprint(problems)
		if len(problems) != 1 || !strings.Contains(got, want) || strings.Contains(got, "VALUE") || strings.Contains(got, "SCRIPT") {
			t.Errorf("%.100s:\n got %s\nwant %s", edits, got, want)
		}
	}
}

func TestMistakesAreReportedTogether(t *testing.T) {
	_, problems := Assembly(edited(t, `types/db/transitions/stop/rn=1 & types/db/transitions/stop/behavior="deploy" & `+
		`hosts/a/prot=1 & instances/db.1/params/prot=1 & instances/web/connections/db="db.1.sq"`), nil)
	if len(problems) != 5 {
		t.Errorf("want five problems, got:\n%v", problems)
	}
}

func manyInstances(n int, instance Value) Value {
	entries := map[string]Value{}
	for i := range n {
		entries[fmt.Sprint("i", i)] = instance
	}
	return MapValue(entries)
}

func TestLargeInputGivesFewProblems(t *testing.T) {
	wrong := parse(t, `{"type": "web", "host": "local", "behaviors": [], "connections": {"db": "nobody.sql"}}`)
	for count, want := range map[int]string{1000: "800 more mistakes", MaxInstances + 1: "50001 instances; the limit is 50000"} {
		_, problems := Assembly(with(parse(t, shop), []string{"instances"}, manyInstances(count, wrong)), nil)
		if last := problems[len(problems)-1]; len(problems) > MaxProblems+1 || !strings.Contains(last.Detail, want) {
			t.Errorf("%d instances: %d problems, ending in %v", count, len(problems), last)
		}
	}
}
