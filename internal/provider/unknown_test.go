package provider

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/config"
)

// everyKey uses each key of the reference. Its only script that runs is on `local`.
const everyKey = `{"name": "shop", "max_parallel_actions": 4, "on_failure": "revert",
"exchange": {"host": "local", "directory": EXCHANGE, "wait": 5}, "exports": {"sql": {"port": "db.sql", "when_used": "ask"}},
"groups": {
	"dbs": {"members": ["db"], "max_unavailable": "50%", "batches": [1], "soak": 0.01, "on_failure": "revert", "data": ["port"], "last": ":", "evict": ":"},
	"webs": {"members": ["web"], "batch_by": "zone"}},
"guarantees": {"any": {"ports": ["db.sql"], "at_least": 0, "after_failure": "0%"}},
"hosts": {
	"gate": {"address": "gate.invalid"},
	"a": {"address": "a.invalid", "port": 2222, "user": "u", "id": "1", "credentials": "default", "bastion": "gate", "sudo": true,
		"host_key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl",
		"connect_timeout": 5, "state": "up", "labels": {"zone": "z"}, "max_parallel_actions": 2}},
"types": {
	"db": {"initial": "absent", "description": "d", "manual_behaviors": ["reboot"], "sensitive_outputs": ["pw"],
		"claims": {"tcp:{port}": ["running"]},
		"params": {"port": {"applied_by": ["start"], "default": 1, "kind": "text", "description": "d"}, "file": {"applied_by": ["start"], "kind": "upload"},
			"part": {"applied_by": ["start"], "kind": "upload"},
			"key": {"applied_by": [], "kind": "secret", "default": "key"},
			"conf": {"applied_by": ["start"], "kind": "file", "default": "{{key}}", "path": CONF, "owner": UID, "group": GID, "mode": "0640",
				"secrets": ["key"], "validate": ":", "drift": true}},
		"provides": {"sql": {"during": ["running"], "data": ["port", "o"], "description": "d"}},
		"checks": {"running": {"run": ":", "fallback": "stopped", "undo": "stop", "timeout": 5, "healthy_within": 9, "sudo": false}},
		"transitions": {
			"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "outputs": ["pw"], "run": "echo pw=generated >$CONCERTO_OUTPUT"},
			"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "echo o=1 >$CONCERTO_OUTPUT", "estimate": 1, "outputs": ["o"],
				"timeout": 60, "retries": 1, "retry_delay": 1, "undo": "stop", "destructive": false, "revert": false, "confirm_within": 5, "locks": ["assembly:l"], "sudo": false, "description": "d"},
			"stop": {"from": "running", "to": "stopped", "run": ":", "destructive": true},
			"reboot": {"from": "running", "to": "running", "run": ":", "reboots": true}}},
	"web": {"initial": "absent", "provides": {"http": {"during": ["running"]}},
		"uses": {"db": {"during": ["running"], "applied_by": ["reload"], "description": "d"}},
		"transitions": {"deploy": {"from": "absent", "to": "running"}, "stop": {"from": "running", "to": "absent"}, "reload": {"from": "running", "to": "running"}}}},
"instances": {
	"db": {"type": "db", "host": "local", "behaviors": ["deploy"], "estimates": {"stop": 2}, "protect": false, "on_remove": "teardown", "moved_from": "old",
		"params": {"port": PORT, "file": {"path": FILE, "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
			"part": {"path": TREE, "only": {"upload": ["*.log"]}, "version": "1"}}},
	"web": {"type": "web", "host": "a", "behaviors": ["deploy"], "connections": {"db": ["db.sql"]}, "max_unavailable": {"db": 1}, "triggers": {"reload": 1}},
	"adopted": {"type": "web", "host": "local", "behaviors": ["deploy"], "connections": {"db": []}, "assume": {"places": ["running"], "trigger": 1}}}}`

// withOneUnknown yields a copy of a value for each of its parts, in which that part is unknown.
func withOneUnknown(v config.Value) iter.Seq2[string, config.Value] {
	return func(yield func(string, config.Value) bool) {
		for i, item := range v.Items {
			step := fmt.Sprint(i)
			if v.Kind == config.Map {
				step = v.Keys[i]
			}
			with := func(part config.Value) config.Value {
				edited := v
				edited.Items = slices.Clone(v.Items)
				edited.Items[i] = part
				return edited
			}
			if !yield(step, with(unknownValue)) {
				return
			}
			for path, part := range withOneUnknown(item) {
				if !yield(step+"."+path, with(part)) {
					return
				}
			}
		}
	}
}

// contradiction finds a value that was known in the plan and is different at apply. Terraform aborts on it.
func contradiction(planned, again config.Value) (path string, found bool) {
	if planned.Kind == config.Unknown {
		return "", false
	}
	if planned.Kind != again.Kind || planned.Text != again.Text || !slices.Equal(planned.Keys, again.Keys) || len(planned.Items) != len(again.Items) {
		return fmt.Sprintf(": %v, then %v", planned, again), true
	}
	for i := range planned.Items {
		if path, found := contradiction(planned.Items[i], again.Items[i]); found {
			if planned.Kind == config.Map {
				path = "." + planned.Keys[i] + path
			}
			return path, true
		}
	}
	return "", false
}

func TestTheLoopOverUnknownsCoversEveryKey(t *testing.T) {
	reference := string(must(os.ReadFile("../../templates/resources/assembly.md.tmpl")))
	for _, table := range strings.Split(reference, "| Key | Meaning |")[1:] {
		table, _, _ = strings.Cut(table, "\n\n")
		for _, key := range regexp.MustCompile("(?m)^\\| `(\\w+)` ").FindAllStringSubmatch(table, -1) {
			if !strings.Contains(everyKey, `"`+key[1]+`":`) {
				t.Errorf("everyKey lacks %s", key[1])
			}
		}
	}
}

func TestAnyUnknownThatTurnsOutUnchangedGivesAConsistentPlan(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	file := filepath.Join(dir, "upload")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	arguments := func(port string) config.Value {
		return jsonValue(strings.NewReplacer("PORT", port, "EXCHANGE", strconv.Quote(t.TempDir()), "CONF", strconv.Quote(dir+"/conf.{port}"),
			"UID", strconv.Itoa(os.Getuid()), "GID", strconv.Itoa(os.Getgid()), "TREE", strconv.Quote(dir), "FILE", fmt.Sprintf("%q", file)).Replace(everyKey))
	}
	plan := func(prior object, arguments config.Value) (resourceCall, answer) {
		call := resourceCall{service: assembly.New(assembly.Settings{WorkDir: dir, Secrets: map[string]string{"key": "secret"}}), prior: prior, configured: object{}}
		if err := call.configured.set(arguments); err != nil {
			t.Fatal(err)
		}
		return call, must(planAssembly(t.Context(), call))
	}
	consistent := func(what string, prior object, arguments config.Value) {
		_, again := plan(prior, arguments)
		if again.diagnostics.Failed() {
			t.Fatal(again.diagnostics)
		}
		for path, unknown := range withOneUnknown(arguments) {
			if _, first := plan(prior, unknown); first.diagnostics.Failed() {
				t.Errorf("%s, with %s unknown: %v", what, path, first.diagnostics)
			} else if where, found := contradiction(must(first.state.decode(resultNames...)), must(again.state.decode(resultNames...))); found {
				t.Errorf("%s, with %s unknown: %s", what, path, where)
			}
		}
	}
	consistent("a create", nil, arguments("1"))
	call, planned := plan(nil, arguments("1"))
	call.planned = planned.state
	created := must(applyAssembly(t.Context(), call))
	if created.diagnostics.Failed() {
		t.Fatal(created.diagnostics)
	}
	consistent("no change", created.state, arguments("1"))
	consistent("a change", created.state, arguments("2"))
}
