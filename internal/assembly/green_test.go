package assembly

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

var (
	firstGreen = flag.Uint64("first-green", 0, "the first seed of the test of green applies")
	greens     = flag.Uint64("greens", 25, "how many seeds the test of green applies tries")
)

// tenant is a service as it is configured, or as it really runs.
type tenant struct {
	host string
	// version is a number, or "dead" for a release that starts and never passes, or "gone" for one whose check cannot run.
	version  string
	port     int
	provider string
	// upstream is the port of its provider. Only one that runs has it.
	upstream string
}

// street is services that use each other, under a runner that loses its work directory before every command.
// It sees only the scripts that reach the hosts.
type street struct {
	*terraform
	dice               *rand.Rand
	wanted             map[string]tenant
	running, installed map[string]*tenant
	made               int
	// blind lets every check of an apply pass, as if there were none.
	blind, applying bool
	faults, story   []string
	tally           map[string]int
}

func (s *street) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

func (s *street) fault(format string, args ...any) {
	s.faults = append(s.faults, fmt.Sprintf(format, args...))
	s.tell("  FAULT: "+format, args...)
}

func (s *street) target() *concerto.Target {
	var instances []string
	for name, t := range s.wanted {
		kind := `"type": "base"`
		if t.provider != "" {
			kind = fmt.Sprintf(`"type": "user", "connections": {"up": "%s.api"}`, t.provider)
		}
		instances = append(instances, fmt.Sprintf(`%q: {%s, "host": %q, "behaviors": ["deploy"], "params": {"v": %q, "port": %d}}`, name, kind, t.host, t.version, t.port))
	}
	const lifeCycle = `"initial": "absent", "transitions": {
			"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "run": "install"},
			"upgrade": {"from": "stopped", "to": "stopped", "run": "install"},
			"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start", "undo": "stop"},
			"stop": {"from": "running", "to": "stopped", "run": "stop"},
			"remove": {"from": "stopped", "to": "absent", "run": "remove"}},
		"params": {"v": {"applied_by": ["install", "upgrade"]}, "port": {"applied_by": ["start"]}},
		"provides": {"api": {"during": ["running"], "data": ["port"]}},
		"checks": {"running": {"run": "check", "fallback": "stopped", "undo": "stop", "healthy_within": "2s"}}`
	return dryrun.Target(s.t, `{"name": "shop", "hosts": {"a": {"address": "a"}, "b": {"address": "b"}, "c": {"address": "c"}},
		"instances": {`+strings.Join(instances, ",")+`},
		"types": {"base": {`+lifeCycle+`}, "user": {`+lifeCycle+`, "uses": {"up": {"during": ["start", "running", "stop"]}}}}}`)
}

func (s *street) act(a host.Action, ended bool) host.Result {
	h := a.Env["CONCERTO_HOST"]
	key := a.Env["CONCERTO_INSTANCE"] + "@" + h
	switch {
	case a.Script == "check":
		return s.check(key)
	case !ended:
		s.tell("  %s on %s", a.ID, h)
		if a.Script == "start" && (s.running[key] != nil || s.installed[key] == nil) || a.Script != "start" && a.Script != "stop" && s.running[key] != nil {
			s.fault("%s begins on %+v, with %+v installed", a.ID, s.running[key], s.installed[key])
		}
	case a.Script == "install":
		s.installed[key] = &tenant{version: a.Env["PARAM_V"]}
	case a.Script == "remove":
		delete(s.installed, key)
	case a.Script == "stop":
		delete(s.running, key)
	case s.installed[key] != nil:
		s.running[key] = &tenant{host: h, version: s.installed[key].version, provider: a.Env["USE_UP"], upstream: a.Env["USE_UP_ADDRESS"] + ":" + a.Env["USE_UP_PORT"]}
		_, _ = fmt.Sscan(a.Env["PARAM_PORT"], &s.running[key].port) // The configuration has only numbers.
	}
	return host.Result{Outcome: host.Succeeded}
}

func (s *street) check(key string) host.Result {
	switch t := s.running[key]; {
	case s.blind && s.applying:
	case t == nil || t.version == "dead":
		return host.Result{Outcome: host.Failed, ExitCode: 1}
	case t.version == "gone":
		return host.Result{Outcome: host.Failed, ExitCode: 127}
	}
	return host.Result{Outcome: host.Succeeded}
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

// edit keeps each provider's name before its user's, so there is no cycle.
func (s *street) edit() {
	s.made++
	names := slices.Sorted(maps.Keys(s.wanted))
	if len(names) < 2 || len(names) < 5 && s.dice.IntN(5) == 0 {
		s.wanted[fmt.Sprintf("s%02d", s.made)] = tenant{host: pick(s.dice, "a", "b", "c"), version: "1", port: 1, provider: pick(s.dice, append(names, "")...)}
		return
	}
	at := s.dice.IntN(len(names))
	name, t := names[at], s.wanted[names[at]]
	switch s.dice.IntN(8) {
	case 0:
		if !slices.ContainsFunc(names, func(user string) bool { return s.wanted[user].provider == name }) {
			delete(s.wanted, name)
			return
		}
	case 1:
		t.host = pick(s.dice, "a", "b", "c")
	case 2:
		if t.provider != "" {
			t.provider = pick(s.dice, names[:at]...)
		}
	case 3:
		t.port = s.made
	case 4:
		t.version = pick(s.dice, "dead", "gone")
	case 5:
		s.mend()
		return
	default:
		t.version = fmt.Sprint(s.made)
	}
	s.wanted[name] = t
}

func (s *street) mend() {
	for name, t := range s.wanted {
		if t.version == "dead" || t.version == "gone" {
			t.version = "1"
			s.wanted[name] = t
		}
	}
}

func (s *street) step(fuse int) diag.List {
	// Mostly, what a killed apply has left running is over by now.
	time.Sleep(pick(s.dice, 0, time.Minute, time.Minute))
	s.mu.Lock()
	s.tell("apply %v, fuse %d", s.wanted, fuse)
	s.dir, s.fuse, s.applying, s.approved = s.t.TempDir(), fuse, false, func() { s.applying = true }
	s.mu.Unlock()
	creates := s.stored == "" || s.tainted
	diagnostics := s.apply(s.target())
	s.mu.Lock()
	defer s.mu.Unlock()
	failure, failed := diagnostics.FirstError()
	s.tell("  => %s", failure.Error())
	s.tally[failure.Summary[strings.LastIndex(failure.Summary, " ")+1:]]++
	switch {
	case !failed:
		s.judgeSuccess()
	case failure.Summary == "The plan is out of date" && creates:
		// The plan of a create reaches no host, so it cannot name the teardown of what a lost one has deployed. The next plan does.
	case !slices.ContainsFunc([]string{"Killed", "is not healthy", "cannot run"}, func(end string) bool { return strings.HasSuffix(failure.Summary, end) }):
		s.fault("%v", diagnostics)
	}
	return diagnostics
}

func (s *street) judgeSuccess() {
	for name, want := range s.wanted {
		provider := s.wanted[want.provider]
		if want.upstream = ":"; want.provider != "" {
			want.upstream = fmt.Sprint(provider.host, ":", provider.port)
		}
		if got := s.running[name+"@"+want.host]; got == nil || *got != want || got.version == "dead" || got.version == "gone" {
			s.fault("the apply is green, and %s is %+v, not %+v and well", name, got, want)
		}
	}
	if len(s.running) != len(s.wanted) || len(s.installed) != len(s.wanted) {
		s.fault("the apply is green, and has left %v installed", slices.Sorted(maps.Keys(s.installed)))
	}
}

func walkStreet(t *testing.T, seed uint64, blind bool, tally map[string]int) (s *street) {
	t.Helper()
	onVirtualClock(t, seed, func(_ *testing.T, w *world) {
		s = &street{
			terraform: w.terraform(""), dice: rand.New(rand.NewPCG(seed, 19)), blind: blind, tally: tally,
			wanted: map[string]tenant{}, running: map[string]*tenant{}, installed: map[string]*tenant{},
		}
		s.script, s.fate, s.remote = s.act, journalLost, true
		s.savesWhatItFinishes()
		for range 3 {
			s.edit()
		}
		for i := 0; i < 10 && s.faults == nil; i++ {
			s.step(pick(s.dice, -1, s.dice.IntN(25), s.dice.IntN(70)))
			for range s.dice.IntN(3) {
				s.edit()
			}
		}
		if s.mend(); s.faults == nil && s.step(-1).Failed() && s.step(-1).Failed() {
			s.fault("there is no way on")
		}
	})
	return s
}

func TestGreenMeansUpWithBadReleasesKillsAndNoWorkDirectory(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := *firstGreen; seed < *firstGreen+*greens; seed++ {
		if s := walkStreet(t, seed, false, tally); s.faults != nil {
			t.Errorf("seed %d:\n%s", seed, strings.Join(s.story, "\n"))
		}
	}
	if t.Log(tally); *greens > 1 && (tally["Killed"] == 0 || tally["healthy"] == 0 || tally["run"] == 0) {
		t.Errorf("too little has happened: %v", tally)
	}
}

func TestThatSimulationNoticesAnApplyWithoutChecks(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		if faults := walkStreet(t, seed, true, map[string]int{}).faults; faults != nil && strings.Contains(faults[0], "the apply is green") {
			return
		}
	}
	t.Error("no seed has noticed")
}
