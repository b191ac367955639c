package assembly

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

var (
	firstRevert = flag.Uint64("first-revert", 0, "the first seed of the test of reverts")
	reverts     = flag.Uint64("reverts", 8, "how many seeds the test of reverts tries")
)

// tier is the configuration of one instance, which has a type of its own.
type tier struct {
	version, port, script, build int
	// A new layout needs the destructive install, and a new migration is not taken back.
	layout, migration int
	// providers is a list if it has a comma.
	providers       string
	stopped, leader bool
}

// tiers is an assembly. The instances whose names begin with m are a group.
type tiers map[string]tier

func (ts tiers) target(t *testing.T) *concerto.Target {
	t.Helper()
	var types, instances, members []string
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		c := ts[name]
		uses, connections, behaviors := "", "", `"deploy"`
		if providers := strings.FieldsFunc(c.providers, func(r rune) bool { return r == ',' }); strings.Contains(c.providers, ",") {
			uses, connections = `"up": {"during": ["start", "running", "stop"], "applied_by": ["reload"]}`, `"up": ["`+strings.Join(providers, `.api", "`)+`.api"]`
		} else if c.providers != "" {
			uses, connections = `"up": {"during": ["start", "running", "stop"]}`, fmt.Sprintf(`"up": "%s.api"`, c.providers)
		}
		claims := map[bool]string{true: `"assembly:leader": ["start", "running", "stop"]`}[c.leader]
		if c.stopped {
			behaviors += `, "stop"`
		}
		if name[0] == 'm' {
			members = append(members, fmt.Sprintf("%q", name))
		}
		types = append(types, fmt.Sprintf(`%q: {"initial": "absent", "transitions": {
			"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "run": "install"},
			"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start %d", "undo": "stop"},
			"stop": {"from": "running", "to": "stopped", "run": "stop"},
			"upgrade": {"from": "stopped", "to": "stopped", "run": "upgrade"},
			"reload": {"from": "running", "to": "running", "run": "reload"},
			"migrate": {"from": "running", "to": "running", "run": "migrate", "revert": false},
			"remove": {"from": "stopped", "to": "absent", "run": "remove"}},
			"params": {"version": {"applied_by": ["install", "upgrade"]}, "build": {"kind": "upload", "applied_by": ["install", "upgrade"]},
				"port": {"applied_by": ["start"]}, "layout": {"applied_by": ["install"]}},
			"provides": {"api": {"during": ["running"], "data": ["port"]}}, "uses": {%s}, "claims": {%s},
			"checks": {"running": {"run": "check", "fallback": "stopped", "undo": "stop", "healthy_within": "1s"}}}`, name, c.script, uses, claims))
		instances = append(instances, fmt.Sprintf(`%q: {"type": %[1]q, "host": "h%d", "behaviors": [%s], "connections": {%s}, "triggers": {"migrate": %d},
			"params": {"version": %d, "port": %d, "layout": %d, "build": {"path": "build", "sha256": %q}}}`,
			name, name[len(name)-1]%2, behaviors, connections, c.migration, c.version, c.port, c.layout, buildHash(c.build)))
	}
	group := ""
	if members != nil {
		group = `"g": {"members": [` + strings.Join(members, ",") + `]}`
	}
	return dryrun.Target(t, `{"name": "shop", "on_failure": "revert", "hosts": {"h0": {"address": "h0"}, "h1": {"address": "h1"}}, "groups": {`+group+`},
		"types": {`+strings.Join(types, ",")+`}, "instances": {`+strings.Join(instances, ",")+`}}`)
}

func buildHash(build int) string { return fmt.Sprintf("%064d", build) }

// randomTiers has up to four instances that may use earlier ones, and perhaps a group with its balancer and a role with a standby.
func randomTiers(dice *rand.Rand) tiers {
	ts := tiers{}
	for i := range 2 + dice.IntN(3) {
		c := tier{}
		if i > 0 && dice.IntN(4) > 0 {
			c.providers = fmt.Sprint("s", dice.IntN(i))
		}
		ts[fmt.Sprint("s", i)] = c
	}
	if dice.IntN(2) == 0 {
		ts["m0"], ts["m1"], ts["m2"], ts["lb"] = tier{}, tier{}, tier{}, tier{providers: "m0,m1,m2"}
	}
	if dice.IntN(3) == 0 {
		ts["r0"], ts["r1"], ts["user"] = tier{leader: true}, tier{leader: true, stopped: true}, tier{providers: "r0"}
	}
	return ts
}

func (ts tiers) isUsed(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(ts)), func(c tier) bool { return strings.Contains(c.providers, name) })
}

func (ts tiers) edit(dice *rand.Rand) {
	names := slices.Sorted(maps.Keys(ts))
	name := names[dice.IntN(len(names))]
	c := ts[name]
	switch kind := dice.IntN(16); {
	case kind < 2:
		c.port, c.script = c.port+1, c.script+1
	case kind < 4:
		c.build++
	case kind == 4:
		c.script++
	case kind < 7 && name[0] == 's' && c.providers != "":
		c.providers = names[slices.IndexFunc(names, func(n string) bool { return n[0] == 's' })+dice.IntN(int(name[1]-'0'))%2]
	case kind < 7 && name == "lb":
		c.providers = "m0,m1"
	case kind == 7 && !c.stopped:
		c.migration++
	case kind == 8 && name[0] != 'm':
		c.layout++
	case kind == 9 && name[0] == 's':
		ts["new"] = tier{providers: name}
	case kind == 10 && !ts.isUsed(name) && name > "s1":
		delete(ts, name)
		return
	case kind < 13 && name[0] == 'r' && ts["user"].providers == "r0":
		// The role passes to the standby, or to a new instance.
		heir := []string{"r1", "r2"}[kind%2]
		old, user := ts["r0"], ts["user"]
		next := ts[heir]
		old.stopped, next.stopped, next.leader, user.providers = true, false, true, heir
		ts["r0"], ts[heir], ts["user"] = old, next, user
		return
	case name[0] == 'm':
		for _, member := range []string{"m0", "m1", "m2"} {
			c = ts[member]
			c.version, c.script = c.version+1, c.script+1
			ts[member] = c
		}
		return
	default:
		c.version++
	}
	if c.providers != name {
		ts[name] = c
	}
}

// daemon is what an instance really is on its host.
type daemon struct {
	// installed holds what install and upgrade were given, and running what start was. Both are empty for none.
	installed, running, providers string
	sick                          bool
}

// retreat is one edit of an assembly, in which one action fails.
type retreat struct {
	*terraform
	before, after tiers
	daemons       map[string]daemon
	// begun counts the actions, and failing holds the numbers of those that fail. A start that is ailing succeeds, and fails its check.
	begun   int
	numbers map[string]int
	failing []int
	ailing  bool
	story   []string
}

func (r *retreat) fault(format string, args ...any) {
	r.t.Errorf(format, args...)
	r.story = append(r.story, "  FAULT: "+fmt.Sprintf(format, args...))
}

func (r *retreat) act(a host.Action, ended bool) host.Result {
	name, transition := a.Env["CONCERTO_INSTANCE"], a.Env["CONCERTO_TRANSITION"]
	d := r.daemons[name]
	switch {
	case a.Script == "check" && (d.running == "" || d.sick):
		return host.Result{Outcome: host.Failed}
	case transition == "":
		return host.Result{Outcome: host.Succeeded}
	case !ended:
		r.begun++
		r.numbers[a.ID] = r.begun
		r.judgeStart(a, name, transition)
		return host.Result{}
	}
	fails := slices.Contains(r.failing, r.numbers[a.ID])
	r.story = append(r.story, fmt.Sprintf("  %d %s: %q v%s :%s %q, fails: %v", r.numbers[a.ID], a.ID, a.Script, a.Env["PARAM_VERSION"], a.Env["PARAM_PORT"], a.Env["USE_UP"], fails))
	providers := a.Env["USE_UP"] + a.Env["USE_UP_PORT"]
	switch {
	case transition == "start" && (!fails || r.ailing):
		d.running, d.providers, d.sick, fails = a.Script+a.Env["PARAM_PORT"], providers, fails, false
	case fails && transition == "upgrade":
		d.installed = "half"
	case fails && transition == "reload":
		d.providers = "half"
	case fails:
	case transition == "install", transition == "upgrade":
		d.installed = a.Env["PARAM_VERSION"] + " " + a.Env["PARAM_LAYOUT"] + " " + strings.TrimLeft(a.Uploads["PARAM_BUILD"].SHA256, "0")
	case transition == "reload":
		d.providers = providers
	case transition == "stop":
		d = daemon{installed: d.installed}
	case transition == "remove":
		d = daemon{}
	}
	r.daemons[name] = d
	if fails {
		return host.Result{Outcome: host.Failed, ExitCode: 1}
	}
	return host.Result{Outcome: host.Succeeded}
}

// judgeStart holds an action against the ports, the cap and the role. A revert destroys nothing, and has its uploads.
func (r *retreat) judgeStart(a host.Action, name, transition string) {
	fact, _ := receipt.Parse(a.Facts)
	if fact.Turn.RevertsAll && (transition == "remove" || transition == "migrate" || r.lostUploads[a.Uploads["PARAM_BUILD"].SHA256]) {
		r.fault("the revert runs %s", a.ID)
	}
	up := func(name string) bool { return r.daemons[name].running != "" && !r.daemons[name].sick }
	for other, d := range r.daemons {
		switch {
		case other == name:
		case transition == "start" && a.Env["USE_UP"] == other && !up(other):
			r.fault("%s starts while its provider is down", name)
		case transition == "start" && name[0] == 'r' && other[0] == 'r' && d.running != "":
			r.fault("%s starts while %s has the role", name, other)
		case transition != "stop" || !up(name):
		case up(other) && other != "lb" && strings.HasPrefix(d.providers, name):
			r.fault("%s stops under %s", name, other)
		case name[0] == 'm' && other[0] == 'm' && !up(other):
			r.fault("%s stops while %s is down", name, other)
		}
	}
}

// namedAs reads a list of instances from a message.
func namedAs(message, title string) []string {
	if found := regexp.MustCompile(title + `: ([^.]*)\.`).FindStringSubmatch(message); found != nil && found[1] != "nothing" {
		return strings.Split(found[1], ", ")
	}
	return nil
}

// judge holds the hosts against what they were, and against the error. It reports whether all is back.
func (r *retreat) judge(was map[string]daemon, message string) bool {
	left, down := namedAs(message, "Not reverted"), namedAs(message, "Still down")
	for name, d := range r.daemons {
		// One that is back has what its providers offer now.
		if slices.ContainsFunc(slices.Concat(left, down), func(other string) bool { return strings.Contains(r.before[name].providers, other) }) {
			d.providers = was[name].providers
		}
		if d != was[name] && !slices.Contains(left, name) {
			r.fault("%s was %+v and is %+v, and the error does not say so", name, was[name], d)
		}
		if wanted := r.after[name]; (d.sick || d.running == "") && was[name].running != "" && r.after.has(name) && !wanted.stopped && !slices.Contains(down, name) {
			r.fault("%s is down, and the error does not say so", name)
		}
	}
	return left == nil
}

func (ts tiers) has(name string) bool { _, found := ts[name]; return found }

// mishap is what goes wrong besides the one action.
type mishap int

const (
	nothingElse mishap = iota
	secondFailure
	uploadLost
	killedInIt
	workDirLost
	mishapCount
)

// tell deploys an assembly, and fails one action of an edit. It reports whether the edit has that many.
func (r *retreat) tell(dice *rand.Rand, failing int, trouble mishap, tally map[string]int) (reached bool) {
	if diagnostics := r.apply(r.before.target(r.t)); diagnostics.Failed() {
		r.t.Fatal(diagnostics)
	}
	was := maps.Clone(r.daemons)
	r.story, r.begun, r.failing, r.ailing = []string{fmt.Sprintf("from %+v\nto   %+v\nmishap %d", r.before, r.after, trouble)}, 0, []int{failing}, dice.IntN(2) == 0
	switch trouble {
	case secondFailure:
		r.failing = append(r.failing, failing+1+dice.IntN(6))
	case uploadLost:
		r.lostUploads = map[string]bool{buildHash(0): true}
	case killedInIt:
		r.fuse, r.fate = 6*failing+dice.IntN(60), journalKept
	case workDirLost:
		r.fuse, r.fate, r.remote = 6*failing+dice.IntN(60), journalLost, true
	case nothingElse, mishapCount:
	}
	diagnostics := r.apply(r.after.target(r.t))
	promised := strings.Contains(r.warnings.String(), "the whole change can be taken back")
	if strings.Contains(diagnostics.String(), "Killed") {
		time.Sleep(time.Minute)
		r.story, diagnostics = append(r.story, "  killed"), r.apply(r.after.target(r.t))
		tally["kills"]++
	}
	r.story = append(r.story, diagnostics.String())
	if diagnostics.Has(diag.Bug) || diagnostics.Has(diag.GaveUp) {
		r.fault("the planner has failed")
	}
	reached = r.begun >= failing
	if !diagnostics.Failed() || !reached {
		return reached
	}
	back := r.judge(was, diagnostics.String())
	tally[fmt.Sprint("back: ", back)]++
	if promised && !back && trouble != secondFailure && trouble != uploadLost {
		r.fault("the plan has promised that all goes back")
	}
	r.failing, r.lostUploads = nil, nil
	if back && dice.IntN(2) == 0 {
		// Taking the edit back runs nothing, unless it tears down what was only recorded.
		ran := r.begun
		if diagnostics = r.apply(r.before.target(r.t)); diagnostics.Failed() || r.begun != ran {
			r.fault("taking the edit back runs %d actions: %s", r.begun-ran, diagnostics)
		}
	} else if diagnostics = r.apply(r.after.target(r.t)); diagnostics.Failed() {
		r.fault("there is no way on: %s", diagnostics)
	}
	return reached
}

func TestWhicheverActionFailsAllIsBackOrNamed(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := *firstRevert; seed < *firstRevert+*reverts && !t.Failed(); seed++ {
		dice := rand.New(rand.NewPCG(seed, 28))
		before := randomTiers(dice)
		after := maps.Clone(before)
		for range 1 + dice.IntN(4) {
			after.edit(dice)
		}
		for failing, reached := 1, true; reached && !t.Failed(); failing++ {
			for _, trouble := range []mishap{nothingElse, 1 + mishap(dice.IntN(int(mishapCount-1)))} {
				onVirtualClock(t, seed, func(t *testing.T, w *world) {
					r := &retreat{terraform: w.terraform(t.TempDir()), before: before, after: after, daemons: map[string]daemon{}, numbers: map[string]int{}}
					w.script = r.act
					reached = r.tell(dice, failing, trouble, tally) && reached
					if t.Failed() {
						t.Fatal(strings.Join(r.story, "\n"))
					}
				})
			}
		}
	}
	t.Log(tally)
	if *reverts > 1 && (tally["back: true"] == 0 || tally["back: false"] == 0 || tally["kills"] == 0) {
		t.Errorf("too little has happened: %v", tally)
	}
}
