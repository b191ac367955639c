package assembly

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/runner"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

var (
	firstLife = flag.Uint64("first-life", 0, "the first seed of the test of data safety")
	lives     = flag.Uint64("lives", 60, "how many seeds the test of data safety tries")
)

// store is the configuration of one instance that holds data. On its host it is known by its directory.
type store struct {
	present, protect, assume        bool
	host                            string
	renamings, version, port, wipes int
}

// estate is a configuration of two stores of one type.
type estate struct {
	names, typeNames, estimate int
	stores                     map[string]store
	// formats makes install destructive, cleansUp makes remove its undo, and reinstalls makes a repair start from nothing.
	formats, cleansUp, reinstalls bool
	retries                       int
}

func (e estate) target(t *testing.T) *concerto.Target {
	var instances []string
	for dir, s := range e.stores {
		if !s.present {
			continue
		}
		assume := "null"
		if s.assume {
			assume = `{"places": ["running"]}`
		}
		instances = append(instances, fmt.Sprintf(`"%s_%d": {"type": "t%d", "host": %q, "behaviors": ["deploy"], "moved_from": "%[1]s_%[5]d",
			"protect": %t, "assume": %s, "params": {"dir": %[1]q, "version": %[8]d, "port": %d}, "triggers": {"wipe": %d}}`,
			dir, s.renamings, e.typeNames, s.host, s.renamings-1, s.protect, assume, s.version, s.port, s.wipes))
	}
	undo, repair := "null", `"fallback": "installed", "undo": "stop"`
	if e.cleansUp {
		undo = `"remove"`
	}
	if e.reinstalls {
		repair = `"fallback": "absent", "undo": "remove"`
	}
	return dryrun.Target(t, fmt.Sprintf(`{"name": "shop%d", "hosts": {"a": {"address": "a"}, "b": {"address": "b"}}, "instances": {%s},
		"types": {"t%d": {"initial": "absent", "manual_behaviors": ["wipe"], "checks": {"running": {"run": "check", %s}},
		"params": {"dir": {"applied_by": []}, "version": {"applied_by": ["install"]}, "port": {"applied_by": ["start"]}},
		"transitions": {
			"install": {"from": "absent", "to": "installed", "behavior": "deploy", "run": "install",
				"destructive": %t, "undo": %s, "retries": %d, "retry_delay": 0},
			"start": {"from": "installed", "to": "running", "behavior": "deploy", "run": "start", "estimate": %d},
			"stop": {"from": "running", "to": "installed", "run": "stop"},
			"wipe": {"from": "installed", "to": "installed", "run": "wipe", "destructive": true},
			"remove": {"from": "installed", "to": "absent", "run": "remove"}}}}}`,
		e.names, strings.Join(instances, ","), e.typeNames, repair, e.formats, undo, e.retries, e.estimate))
}

// life is one assembly through random edits and mishaps. It knows the hosts only by the scripts that reach them.
type life struct {
	*terraform
	estate
	dice, luck *rand.Rand
	flaky      bool
	// stumbles is how many of the next installations fail.
	stumbles      int
	namesOnRecord int
	// places holds, by "host/directory", where a store really is. An absent one has no entry.
	places map[string]string
	// protected holds the directories that the last configuration to mention them protects, once that is on record.
	protected     map[string]bool
	story, faults []string
	tally         map[string]int
}

func (l *life) fault(format string, args ...any) {
	l.faults = append(l.faults, fmt.Sprintf(format, args...))
	l.story = append(l.story, "  FAULT: "+l.faults[len(l.faults)-1])
}

func (l *life) act(a host.Action, ended bool) host.Result {
	dir := a.Env["PARAM_DIR"]
	at := a.Env["CONCERTO_HOST"] + "/" + dir
	switch {
	case !ended:
		l.story = append(l.story, fmt.Sprintf("  %s on %s", a.ID, at))
		if a.Script == "remove" || a.Script == "wipe" || a.Script == "install" && l.formats {
			l.judgeLoss(a, dir, at)
		}
		return host.Result{}
	case a.Script == "install" && dir == "db" && l.stumbles > 0:
		l.stumbles--
		fallthrough
	case a.Script == "check" && l.places[at] != "running", a.Script != "check" && l.flaky && l.luck.IntN(5) == 0:
		l.story = append(l.story, "  fails: "+a.Script+" on "+at)
		return host.Result{Outcome: host.Failed, ExitCode: 1}
	case a.Script == "remove":
		delete(l.places, at)
	case a.Script == "install" && l.places[at] == "", a.Script == "stop" && l.places[at] != "":
		l.places[at] = "installed"
	case a.Script == "start" && l.places[at] != "":
		l.places[at] = "running"
	}
	return host.Result{Outcome: host.Succeeded}
}

func (l *life) judgeLoss(a host.Action, dir, at string) {
	l.tally["destructive actions"]++
	action := a.Env["CONCERTO_INSTANCE"] + "." + a.Script
	named := l.shown != nil && slices.Contains(l.shown.Destructive, action)
	if !named && !strings.Contains(l.warnings.String(), action) {
		l.fault("%s ran, and the plan did not name it", action)
	}
	if firstDeployment := a.Script == "install" && l.places[at] == ""; l.protected[dir] && !firstDeployment {
		l.fault("%s ran on a protected instance", action)
	}
}

func (l *life) edit() {
	dir := []string{"db", "files"}[l.dice.IntN(2)]
	s := l.stores[dir]
	switch l.dice.IntN(11) {
	case 0:
		s.present = !s.present
	case 1, 2:
		s.protect = !s.protect
	case 3:
		s.version++
	case 4:
		s.port++
	case 5:
		s.wipes++
	case 6:
		// Once state and work directory are gone, only its own host remembers an assumption.
		if !s.assume {
			s.host = map[string]string{"a": "b", "b": "a"}[s.host]
		}
	case 7:
		l.typeNames++
	case 8:
		l.estimate++
	case 9:
		if l.settled() {
			s.renamings++
		}
	case 10:
		if l.settled() {
			l.names++
		}
	}
	l.stores[dir] = s
}

// lift takes `protect` off, as a user does whom it has refused. Most lives would otherwise lose nothing.
func (l *life) lift() {
	for dir, s := range l.stores {
		s.protect = false
		l.stores[dir] = s
	}
}

// settled reports whether the last command succeeded. A renaming needs the former name to be on record.
func (l *life) settled() bool { return l.stored != "" && l.story[len(l.story)-1] == "  => ok" }

// command runs one command of Terraform, and reports whether the story can go on.
func (l *life) command(kind string) (goesOn bool) {
	l.mu.Lock()
	l.story = append(l.story, fmt.Sprintf("%s %v, fuse %d, %s, remote %v", kind, l.estate, l.fuse, l.fate, l.remote))
	wasProtected := maps.Clone(l.protected)
	for dir, s := range l.stores {
		// A destroy sees no configuration, and neither does that of a resource that was renamed.
		if s.present && (!s.protect || kind != "destroy" && !strings.HasPrefix(kind, "rename")) {
			l.protected[dir] = s.protect
		}
	}
	l.mu.Unlock()
	if kind == "destroy" || kind == "replace" && l.stores["db"].assume {
		// Under another name it would be another assembly. Its `assume` would be new, and its `plan` unknown.
		l.names = l.namesOnRecord
	}
	if strings.HasPrefix(kind, "rename") {
		l.names += l.dice.IntN(2)
	}
	target, old := l.target(l.t), l.terraform.terraform("")
	var diagnostics diag.List
	switch kind {
	case "apply":
		diagnostics = l.apply(target)
	case "taint":
		l.tainted = l.stored != ""
		diagnostics = l.apply(target)
	case "replace":
		diagnostics = l.replace(target)
	case "destroy":
		diagnostics = l.destroy()
	default:
		old, diagnostics = l.rename(target, kind == "rename, create first")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if failure, failed := diagnostics.FirstError(); failed {
		l.story = append(l.story, "  => "+failure.Error())
		maps.DeleteFunc(l.protected, func(dir string, _ bool) bool { return !wasProtected[dir] })
		// After this one, going on is the user's decision, made by looking at the host.
		return old.stored == "" && !strings.Contains(diagnostics.String(), "has lost the assembly's marker")
	}
	l.tally[kind]++
	l.namesOnRecord = l.names
	l.compare(kind)
	l.story = append(l.story, "  => ok")
	return true
}

// compare holds the status of a successful apply against the hosts.
func (l *life) compare(kind string) {
	if kind == "destroy" {
		return
	}
	r, _ := decode(l.stored)
	for name, status := range stateOf(r, l.stored).Status {
		dir, _, _ := strings.Cut(name, "_")
		if at := l.places[r.Instances[name].Host+"/"+dir]; !slices.Equal(status.Places, []string{at}) || status.Condition != "ok" {
			l.fault("the status of %s is %v, and its host has it at %q", name, status, at)
		}
	}
}

func live(t *testing.T, seed uint64, gate func([]string) runner.Permit, tally map[string]int) (l *life) {
	onVirtualClock(t, seed, func(t *testing.T, w *world) { l = liveIn(t, w, gate, tally) })
	return l
}

func liveIn(t *testing.T, w *world, gate func([]string) runner.Permit, tally map[string]int) *life {
	seed := w.seed
	dice := rand.New(rand.NewPCG(seed, 13))
	coin := func() bool { return dice.IntN(2) == 0 }
	l := &life{
		terraform: w.terraform(t.TempDir()), dice: dice, luck: rand.New(rand.NewPCG(seed, 14)), tally: tally,
		places: map[string]string{}, protected: map[string]bool{},
		estate: estate{formats: coin(), cleansUp: coin(), reinstalls: dice.IntN(3) == 0, retries: dice.IntN(3), stores: map[string]store{
			"db":    {present: true, host: "a", protect: coin(), assume: dice.IntN(3) == 0},
			"files": {present: true, host: "b"},
		}},
	}
	if precarious := dice.IntN(2) == 0; precarious {
		// A plan rules out every other loss. Only the gate stands between a protected instance and the undo before a retry.
		l.stores["db"], l.cleansUp, l.retries, l.stumbles = store{present: true, host: "a", protect: true}, true, 1+dice.IntN(2), 1
	}
	if l.stores["db"].assume {
		l.places["a/db"] = "running"
	}
	l.script, l.newPermit, l.remote = l.act, gate, coin()
	for kind, step := "apply", 0; step < 14; step++ {
		l.mu.Lock()
		l.flaky, l.fate = dice.IntN(3) == 0, []fate{journalKept, journalKept, journalLost}[dice.IntN(3)]
		if dice.IntN(4) == 0 {
			l.fuse = dice.IntN(50)
		}
		if at := []string{"a/db", "b/files"}[dice.IntN(2)]; step > 0 && l.settled() && dice.IntN(6) == 0 && l.places[at] == "running" {
			l.places[at] = "installed"
		}
		l.mu.Unlock()
		// After an error, the same command is often tried again.
		if step > 0 && (l.settled() || coin()) {
			l.edit()
			kind = "apply"
			if l.settled() {
				kind = []string{"replace", "taint", "taint", "destroy", "destroy", "rename", "rename, create first", "rename, create first", "apply"}[min(dice.IntN(14), 8)]
			} else if coin() {
				l.lift()
			}
		} else if kind != "destroy" && kind != "replace" || l.stored == "" {
			kind = "apply"
		}
		if !l.command(kind) || l.faults != nil {
			break
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.script = func(host.Action, bool) host.Result { return host.Result{} }
	return l
}

func TestNothingIsDestroyedUnnamedOrProtectedAndTheStatusIsTrue(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := *firstLife; seed < *firstLife+*lives; seed++ {
		if l := live(t, seed, runner.NewPermit, tally); l.faults != nil || t.Failed() {
			t.Fatalf("seed %d:\n%s", seed, strings.Join(l.story, "\n"))
		}
	}
	t.Log(tally)
	for _, kind := range []string{"apply", "replace", "taint", "destroy", "rename", "rename, create first", "destructive actions"} {
		if tally[kind] == 0 {
			t.Errorf("no %s succeeded: %v", kind, tally)
		}
	}
}

// Any 25 seeds must show a fault without the gate, or the test above would prove nothing about it.
func TestWithoutTheGateAProtectedInstanceLosesData(t *testing.T) {
	t.Parallel()
	open := func([]string) runner.Permit { return func(runner.Request) string { return "" } }
ranges:
	for first := *firstLife; first < *firstLife+*lives; first += 25 {
		for seed := first; seed < first+25; seed++ {
			if l := live(t, seed, open, map[string]int{}); strings.Contains(fmt.Sprint(l.faults), "ran on a protected instance") {
				t.Logf("seed %d: %v", seed, l.faults)
				continue ranges
			}
		}
		t.Errorf("the 25 seeds from %d do not miss the gate", first)
	}
}
