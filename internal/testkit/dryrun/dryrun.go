// Package dryrun runs plans on a ledger alone, for the tests of the pure packages.
package dryrun

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// Shop is the database db on the host a and, if web has keys, its user web on b. Both arguments are keys of an instance, in JSON.
// The database has the secret `password`, and offers the sensitive output `token`, which its start sets.
func Shop(t testing.TB, db, web string) *concerto.Target {
	t.Helper()
	const lifeCycle = `"initial": "absent", "checks": {"running": {"run": "check", "fallback": "stopped", "undo": "stop"}}, "transitions": {
		"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "run": "install", "estimate": "10s"},
		"upgrade": {"from": "stopped", "to": "stopped", "run": "upgrade", "estimate": "5s"},
		"stop": {"from": "running", "to": "stopped", "run": "stop", "estimate": "1s"},
		"remove": {"from": "stopped", "to": "absent", "run": "remove", "estimate": "1s"},
		"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start", "undo": "stop", "estimate": "2s"`
	const version = `"version": {"applied_by": ["install", "upgrade"], "default": "1"}`
	instances := []string{`"db": {"type": "db", "host": "a", "behaviors": ["deploy"], ` + db + `}`}
	if web != "" {
		instances = append(instances, `"web": {"type": "web", "host": "b", "behaviors": ["deploy"], "connections": {"db": "db.sql"}, `+web+`}`)
	}
	return Target(t, `{"name": "shop", "hosts": {"a": {"address": "a"}, "b": {"address": "b"}},
		"instances": {`+strings.Join(instances, ",")+`}, "types": {
		"db": {`+lifeCycle+`, "outputs": ["token"]}}, "sensitive_outputs": ["token"],
			"params": {`+version+`, "password": {"kind": "secret", "applied_by": [], "default": "k"}},
			"provides": {"sql": {"during": ["running"], "data": ["version", "token"]}}},
		"web": {`+lifeCycle+`}}, "params": {`+version+`}, "uses": {"db": {"during": ["start", "running", "stop"]}}}}}`)
}

// Target reads the arguments of an assembly, in JSON.
func Target(t testing.TB, arguments string) *concerto.Target {
	t.Helper()
	value, err := config.FromJSON([]byte(arguments))
	if err != nil {
		t.Fatal(err)
	}
	target, problems := config.Assembly(value, nil)
	if problems != nil {
		t.Fatal(problems)
	}
	return target
}

// Version is the keys of an instance that has that version.
func Version(v int) string { return fmt.Sprintf(`"params": {"version": "%d"}`, v) }

// Attempt is an action that has begun.
type Attempt struct {
	*ledger.Task
	ID     record.RunID
	Inputs ledger.Inputs
	// Outputs is what it sets if it succeeds.
	Outputs map[string]string
}

// Name is "instance.transition".
func (a Attempt) Name() string { return a.Instance + "." + a.Transition.Name }

// Apply plans, and runs one action at a time. succeeds is asked about each, with the record flushed. All checks pass.
func Apply(t testing.TB, prior *record.Record, target *concerto.Target, succeeds func(*ledger.Ledger, Attempt) bool) *record.Record {
	t.Helper()
	plan, problems := planner.Make(prior, target, planner.Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	r, finished := plan.Start, true
	if !r.Open {
		r.Serial, r.Open = r.Serial+1, true
	}
	l, err := ledger.Open(plan)
	if err != nil {
		t.Fatal(err)
	}
	// The engine reuses the memory of its events.
	for events := slices.Clone(l.Advance()); len(events) > 0; events = append(events[1:], l.Advance()...) {
		switch event := events[0]; event.Kind {
		case concerto.Checking:
			l.Pass(l.Verification(event))
		case concerto.Started:
			a := begin(l, l.Task(event))
			if succeeds == nil || succeeds(l, a) {
				l.Succeed(a.Task, 0, a.Outputs)
			} else {
				l.Fail(a.Task)
				finished = false
			}
		default:
		}
	}
	if l.Flush(); finished {
		l.Close()
		r.Finish()
	}
	return r
}

func begin(l *ledger.Ledger, task *ledger.Task) Attempt {
	a := Attempt{Task: task, ID: l.Record.NewRun(task.Entry.Host, task.Instance, task.Transition.Name, task.Undo), Outputs: map[string]string{}}
	if task.Undo {
		a.Inputs = l.CleanUp(task, task.Transition.Name)
	} else {
		a.Inputs = l.Begin(task, a.ID.String(), 1)
	}
	for _, name := range task.Transition.Outputs {
		a.Outputs[name] = fmt.Sprintf("%s-of-run-%d", name, a.ID.Number)
	}
	l.Flush()
	return a
}

// Deployed is the record of a shop whose instances have the version 1.
func Deployed(t testing.TB) *record.Record {
	t.Helper()
	return Apply(t, record.New(), Shop(t, Version(1), Version(1)), nil)
}
