package config

import (
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
)

const shop = `{
  "name": "shop",
  "types": {
    "db": {
      "initial": "absent",
      "params": {"version": {"applied_by": ["upgrade", "install"]}, "port": {"applied_by": ["start"], "default": 5432}},
      "transitions": {
        "install": {"from": "absent", "to": "installed", "behavior": "deploy", "run": "SCRIPT", "estimate": "40s", "outputs": ["token"]},
        "start": {"from": "installed", "to": "running", "behavior": "deploy", "estimate": 1.5, "undo": "stop"},
        "stop": {"from": "running", "to": "installed"},
        "upgrade": {"from": "installed", "to": "installed"},
        "remove": {"from": "installed", "to": "absent"}
      },
      "provides": {"sql": {"during": ["running"], "data": ["token", "port"]}},
      "checks": {"running": {"run": "SCRIPT", "fallback": "installed"}},
      "claims": {"tcp:{port}": ["running"]}
    },
    "web": {
      "initial": "absent",
      "transitions": {"start": {"from": "absent", "to": "running"}, "stop": {"from": "running", "to": "absent"}},
      "uses": {"db": {"during": ["start", "running"]}}
    }
  },
  "hosts": {"a": {"address": "db.example.com"}},
  "instances": {
    "db.1": {"type": "db", "host": "a", "behaviors": ["deploy"], "params": {"version": "VALUE"}},
    "web": {"type": "web", "host": "local", "behaviors": ["start"], "connections": {"db": "db.1.sql"}}
  }
}`

func parse(t testing.TB, text string) Value {
	t.Helper()
	v, err := FromJSON([]byte(text))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func with(v Value, path []string, leaf Value) Value {
	if len(path) == 0 {
		return leaf
	}
	entries := map[string]Value{}
	for i, key := range v.Keys {
		entries[key] = v.Items[i]
	}
	entries[path[0]] = with(v.Get(path[0]), path[1:], leaf)
	return MapValue(entries)
}

// edited applies edits to the shop: "a/b=JSON", or "a/b=?" for an unknown value, joined by " & ".
func edited(t testing.TB, edits string) Value {
	t.Helper()
	v := parse(t, shop)
	for edit := range strings.SplitSeq(edits, " & ") {
		path, text, ok := strings.Cut(edit, "=")
		switch {
		case text == "?":
			v = with(v, strings.Split(path, "/"), Value{Kind: Unknown})
		case ok:
			v = with(v, strings.Split(path, "/"), parse(t, text))
		}
	}
	return v
}

func accepted(t testing.TB, edits string) *concerto.Target {
	t.Helper()
	target, problems := Assembly(edited(t, edits), HashFiles())
	if problems != nil {
		t.Fatalf("%s:\n%v", edits, problems)
	}
	return target
}
