package assembly

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// shop has a fork, an output, a lock and a draining group, on three hosts.
func shop(t *testing.T, version string) *concerto.Target {
	t.Helper()
	const lifeCycle = `
		"install": {"from": "absent", "to": "installed", "behavior": "deploy", "run": "x", "locks": ["apt"]},
		"stop": {"from": "running", "to": "installed", "run": "x"},
		"remove": {"from": "installed", "to": "absent", "run": "x"},`
	const start = `"start": {"from": "installed", "to": "running", "behavior": "deploy", "run": "x"`
	return dryrun.Target(t, `{"name": "shop",
	"hosts": {"a": {"address": "a"}, "b": {"address": "b"}, "c": {"address": "c"}},
	"types": {
		"db": {"initial": "absent", "params": {"version": {"applied_by": ["install", "upgrade"]}},
			"transitions": {`+lifeCycle+start+`, "outputs": ["port"]},
				"fetch": {"from": "absent", "to": "installed", "behavior": "deploy", "run": "x"},
				"upgrade": {"from": "installed", "to": "installed", "run": "x"}},
			"provides": {"sql": {"during": ["running"], "data": ["port"]}}},
		"web": {"initial": "absent", "transitions": {`+lifeCycle+start+`}}, "uses": {"db": {"during": ["start", "running", "stop"]}}},
		"app": {"initial": "absent", "params": {"version": {"applied_by": ["start"]}},
			"transitions": {`+lifeCycle+start+`}}, "provides": {"http": {"during": ["running"]}}},
		"lb": {"initial": "absent", "transitions": {`+lifeCycle+start+`}, "reload": {"from": "running", "to": "running", "run": "x"}},
			"uses": {"apps": {"during": ["start", "running", "stop"], "applied_by": ["reload"]}}}},
	"instances": {
		"db": {"type": "db", "host": "a", "behaviors": ["deploy"], "params": {"version": "`+version+`"}},
		"web": {"type": "web", "host": "b", "behaviors": ["deploy"], "connections": {"db": "db.sql"}},
		"app1": {"type": "app", "host": "a", "behaviors": ["deploy"], "params": {"version": "`+version+`"}},
		"app2": {"type": "app", "host": "b", "behaviors": ["deploy"], "params": {"version": "`+version+`"}},
		"lb": {"type": "lb", "host": "c", "behaviors": ["deploy"], "connections": {"apps": ["app1.http", "app2.http"]}}}}`)
}

// referee judges the guards from what the scripts see, knowing nothing of the engine.
type referee struct {
	t *testing.T
	// up holds the services that answer; using what each user relies on.
	up      map[string]bool
	using   map[string][]string
	locked  map[string]bool
	version map[string]string
	port    int
	ran     map[string]int
}

func newReferee(w *world) *referee {
	r := &referee{t: w.t, up: map[string]bool{}, using: map[string][]string{}, locked: map[string]bool{}, version: map[string]string{}, ran: map[string]int{}}
	w.script = r.script
	return r
}

func (r *referee) script(a host.Action, ended bool) host.Result {
	name, transition := a.Env["CONCERTO_INSTANCE"], a.Env["CONCERTO_TRANSITION"]
	providers := strings.Fields(a.Env["USE_DB"] + a.Env["USE_APPS"])
	result := host.Result{Outcome: host.Succeeded}
	if transition == "install" {
		if !ended && r.locked[a.Env["CONCERTO_HOST"]] {
			r.t.Errorf("%s.install began while the lock was held", name)
		}
		r.locked[a.Env["CONCERTO_HOST"]] = !ended
	}
	switch {
	case !ended:
		r.ran[name+"."+transition]++
		r.begin(a, name, transition, providers)
	case transition == "stop":
		r.using[name] = nil
	case transition == "start" || transition == "reload":
		r.up[name], r.using[name] = true, providers
		if name == "db" {
			r.port++
			result.Outputs = map[string]string{"port": fmt.Sprint(r.port)}
		}
	}
	if ended && (transition == "upgrade" || transition == "install" && name == "db" || transition == "start" && name != "db") {
		r.version[name] = a.Env["PARAM_VERSION"]
	}
	return result
}

func (r *referee) begin(a host.Action, name, transition string, providers []string) {
	switch transition {
	case "start", "reload":
		for _, provider := range providers {
			if !r.up[provider] {
				r.t.Errorf("%s.%s began while %s was down", name, transition, provider)
			}
		}
		if port := a.Env["USE_DB_PORT"]; name == "web" && port != fmt.Sprint(r.port) {
			r.t.Errorf("web was given port %q, but db has %d", port, r.port)
		}
		r.using[name] = append(r.using[name], providers...)
	case "stop":
		r.up[name] = false
		for user, used := range r.using {
			if strings.Contains(strings.Join(used, " "), name) {
				r.t.Errorf("%s.stop began while %s used it", name, user)
			}
		}
	}
}

type fate string

const (
	journalKept fate = "journal kept"
	journalLost fate = "journal lost"
	// journalShort is a power cut: the last entry is torn, and the one before it missing.
	journalShort fate = "journal short"
)

// aftermath is the work directory that the next apply finds.
func (p *process) aftermath(f fate) string {
	dir := p.world.t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "journal"), 0o700); err != nil {
		p.world.t.Fatal(err)
	}
	for name, content := range p.remains {
		if lines := bytes.SplitAfter(content, []byte("\n")); f == journalShort && len(lines) > 5 {
			content = bytes.Join(lines[:len(lines)-2], nil)
			content = content[:len(content)-9]
		}
		if f != journalLost {
			if err := os.WriteFile(filepath.Join(dir, "journal", name), content, 0o600); err != nil {
				p.world.t.Fatal(err)
			}
		}
	}
	return dir
}

func TestACrashAtAnyBoundaryLosesNothingAndRepeatsNothing(t *testing.T) {
	once := func(actions string) map[string]int {
		counts := map[string]int{}
		for action := range strings.FieldsSeq(actions) {
			counts[action]++
		}
		return counts
	}
	for operation, want := range map[string]map[string]int{
		"create":  once("db.install db.fetch db.start web.install web.start app1.install app1.start app2.install app2.start lb.install lb.start"),
		"update":  once("web.stop db.stop db.upgrade db.start web.start lb.reload app1.stop app1.start lb.reload app2.stop app2.start lb.reload"),
		"destroy": once("web.stop web.remove db.stop db.remove lb.stop lb.remove app1.stop app1.remove app2.stop app2.remove"),
	} {
		for _, f := range []fate{journalKept, journalLost, journalShort} {
			t.Run(operation+", "+string(f), func(t *testing.T) {
				t.Parallel()
				fuse := 0
				for crashOnce(t, operation, f, fuse, want) && !t.Failed() {
					fuse++
				}
				if t.Logf("last boundary: %d", fuse); fuse < 3*len(want) {
					t.Errorf("only %d boundaries for %d actions", fuse, len(want))
				}
			})
		}
	}
}

// crashOnce reports whether the operation lasted long enough to crash.
func crashOnce(t *testing.T, operation string, f fate, fuse int, want map[string]int) bool {
	w := newWorld(t, uint64(fuse))
	judge, dir, stored := newReferee(w), t.TempDir(), ""
	if operation != "create" {
		stored = w.mustConverge(dir, "", shop(t, "1"))
		clear(judge.ran)
	}
	perform := func(p *process) (string, diag.List) {
		if operation != "destroy" {
			return p.converge(stored, shop(t, "2"))
		}
		_, diagnostics := p.Destroy(p.ctx, Removal{Record: stored})
		return "", diagnostics
	}
	doomed := w.start(dir, fuse)
	perform(doomed)
	if doomed.remains == nil {
		return false
	}
	w.mu.Lock()
	complete := maps.Equal(judge.ran, want) && (strings.Contains(fmt.Sprint(w.markers), `"owned"`) && operation == "create" ||
		bytes.Contains(bytes.Join(slices.Collect(maps.Values(doomed.remains)), nil), []byte(`"returned":true`)))
	w.mu.Unlock()
	if complete && f == journalLost && operation != "update" {
		// The provider had finished and was tidying up. Without state or journal, nothing tells this
		// from another owner's assembly, or from hosts that were never touched; the docs say so.
		return true
	}
	next := w.start(doomed.aftermath(f), -1)
	stored, diagnostics := perform(next)
	if diagnostics.Failed() {
		t.Fatalf("boundary %d: the next apply failed: %+v", fuse, diagnostics)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !maps.Equal(judge.ran, want) {
		t.Errorf("boundary %d: ran %v, want %v", fuse, judge.ran, want)
	}
	if operation == "destroy" {
		return true
	}
	if preview, diagnostics := next.Plan(stored, shop(t, "2")); !preview.Idle {
		t.Errorf("boundary %d: the plan after it is not empty: %+v", fuse, diagnostics)
	}
	r, _ := record.Decode(stored)
	if port := r.Instances["db"].Outputs["port"]; port != fmt.Sprint(judge.port) || judge.version["db"] != "2" || judge.version["app2"] != "2" || len(judge.using["lb"]) != 2 {
		t.Errorf("boundary %d: the hosts are not at the target: port %s, %+v", fuse, port, judge)
	}
	return true
}
