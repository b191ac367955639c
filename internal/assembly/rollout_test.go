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
	firstRollout = flag.Uint64("first-rollout", 0, "the first seed of the test of rollouts")
	rollouts     = flag.Uint64("rollouts", 25, "how many seeds the test of rollouts tries")
)

// pool is the configuration of some servers, each on a host of its own, and perhaps of their balancer.
type pool struct {
	members []string
	hostOf  map[string]string
	// lost holds the hosts that the operator has given up.
	lost         map[string]bool
	cap, release int
	// A pool that is not named is only the balancer's list.
	named, balanced, canary, soaks, reverts bool
}

// A release that is a multiple of one of these never passes its check, dies in the soak, or lacks the program that its check calls.
const neverHealthy, diesSoon, uncheckable = 5, 7, 9

func isBad(release int) bool {
	return release%neverHealthy == 0 || release%diesSoon == 0 || release%uncheckable == 0
}

func (p pool) target(t *testing.T) *concerto.Target {
	t.Helper()
	hosts, instances, groups := []string{`"front": {"address": "front"}`}, []string{}, ""
	var names, ports []string
	used := maps.Clone(p.lost)
	for _, name := range p.members {
		used[p.hostOf[name]] = p.lost[p.hostOf[name]]
		names, ports = append(names, fmt.Sprintf("%q", name)), append(ports, fmt.Sprintf(`"%s.api"`, name))
		instances = append(instances, fmt.Sprintf(`%q: {"type": "server", "host": %q, "behaviors": ["deploy"], "params": {"v": %d}}`,
			name, p.hostOf[name], p.release))
	}
	for name, lost := range used {
		hosts = append(hosts, fmt.Sprintf(`%q: {"address": %[1]q, "state": %q}`, name, map[bool]string{false: "up", true: "lost"}[lost]))
	}
	listCap := fmt.Sprintf(`, "max_unavailable": {"up": %d}`, p.cap)
	if p.named {
		option := func(on bool, text string) string { return map[bool]string{true: text}[on] }
		listCap, groups = "", fmt.Sprintf(`"g": {"members": [%s], "max_unavailable": %d, "evict": "evict"%s}`, strings.Join(names, ","), p.cap,
			option(p.canary, `, "batches": [1]`)+option(p.soaks, `, "soak": "20s"`)+option(p.reverts, `, "on_failure": "revert"`))
	}
	if p.balanced {
		instances = append(instances, fmt.Sprintf(`"lb": {"type": "lb", "host": "front", "behaviors": ["deploy"], "connections": {"up": [%s]}%s}`,
			strings.Join(ports, ","), listCap))
	}
	return dryrun.Target(t, `{"name": "shop", "hosts": {`+strings.Join(hosts, ",")+`}, "instances": {`+strings.Join(instances, ",")+`},
		"groups": {`+groups+`}, "types": {
		"server": {"initial": "absent", "transitions": {
			"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "run": "install"},
			"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start", "undo": "stop"},
			"stop": {"from": "running", "to": "stopped", "run": "stop"},
			"remove": {"from": "stopped", "to": "absent", "run": "remove", "destructive": true}},
			"params": {"v": {"applied_by": ["start"]}}, "provides": {"api": {"during": ["running"]}},
			"checks": {"running": {"run": "check", "fallback": "stopped", "undo": "stop", "healthy_within": "2s"}}},
		"lb": {"initial": "absent", "transitions": {
			"start": {"from": "absent", "to": "running", "behavior": "deploy", "run": "list"},
			"stop": {"from": "running", "to": "absent", "run": "close"},
			"reload": {"from": "running", "to": "running", "run": "list"}},
			"uses": {"up": {"during": ["start", "running", "stop"], "applied_by": ["reload"]}}}}}`)
}

// server is what really happens on the host of one member.
type server struct {
	name    string
	release int
	// counted is set from its first healthy start to its teardown: it is then missed when it does not serve.
	counted, running bool
	// stoppedWellFor is the release for which it was last stopped while it served.
	stoppedWellFor int
	// sickFrom is when its check begins to fail, if ever.
	sickFrom time.Time
}

// rollout is a pool through bad releases, sick members, dead hosts and kills. It sees only the scripts that reach the hosts.
type rollout struct {
	*terraform
	pool
	dice, luck *rand.Rand
	// servers is keyed by host, and so is diedAt.
	servers map[string]*server
	diedAt  map[string]time.Time
	// listed holds the hosts to which the balancer sends traffic, and known the members that the cluster knows.
	listed []string
	known  map[string]bool
	// good is the last release that all members have had.
	good, made int
	stormy     bool
	story      []string
	tally      map[string]int
}

// noticed is how long a trouble has to last before a gate must have seen it. It covers the reload after a gate.
const noticed = time.Second

func (r *rollout) tell(format string, args ...any) {
	r.story = append(r.story, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *rollout) fault(format string, args ...any) {
	r.t.Errorf(format, args...)
	r.tell("  FAULT: "+format, args...)
}

// serves reports whether the server on a host has been well, apart from what has befallen it within a margin.
func (r *rollout) serves(h string, margin time.Duration) bool {
	s := r.servers[h]
	spared := func(since time.Time) bool { return since.IsZero() || time.Since(since) < margin }
	return s != nil && s.running && spared(s.sickFrom) && (!r.down[h] || spared(r.diedAt[h]))
}

func (r *rollout) act(a host.Action, ended bool) host.Result {
	h := a.Env["CONCERTO_HOST"]
	switch {
	case a.Script == "check" && r.servers[h] != nil && r.servers[h].running && r.servers[h].release%uncheckable == 0:
		return host.Result{Outcome: host.Failed, ExitCode: 127}
	case a.Script == "check" && !r.serves(h, 0):
		return host.Result{Outcome: host.Failed}
	case a.Script == "check":
	case ended:
		r.end(a, h)
	default:
		r.tell("  %s on %s %s", a.ID, h, strings.Fields(a.Env["PARAM_V"]+" "+a.Env["USE_UP_ADDRESS"]))
		r.begin(a, h)
	}
	return host.Result{Outcome: host.Succeeded}
}

func (r *rollout) begin(a host.Action, h string) {
	switch a.Script {
	case "install":
		r.servers[h] = &server{name: a.Env["CONCERTO_INSTANCE"]}
	case "start":
		if a.Env["GROUP_FOUNDING"] == "true" && r.good > 0 {
			r.fault("%s is told to found a group that has run", a.ID)
		}
		r.judgeCanary(a, h)
		if r.stormy && r.luck.IntN(8) == 0 {
			r.trouble(r.luck)
		}
	case "stop":
		r.judgeStop(h)
		r.servers[h].running = false
	case "list":
		for h := range strings.FieldsSeq(a.Env["USE_UP_ADDRESS"]) {
			if s := r.servers[h]; s == nil || !s.running || !slices.Contains(r.listed, h) && r.good > 0 && !r.serves(h, 5*time.Second) {
				r.fault("the balancer is given %s, which is down", h)
			}
		}
	case "close":
		r.fault("the balancer stops")
	}
}

func (r *rollout) end(a host.Action, h string) {
	switch s := r.servers[h]; a.Script {
	case "start":
		_, _ = fmt.Sscan(a.Env["PARAM_V"], &s.release) // The configuration has only numbers.
		s.running, s.sickFrom, r.known[s.name] = true, time.Time{}, true
		if s.release%neverHealthy == 0 || s.release%uncheckable == 0 {
			s.sickFrom = time.Now().Add(-time.Minute)
		} else if s.counted = true; s.release%diesSoon == 0 {
			s.sickFrom = time.Now().Add(10 * time.Second)
		}
	case "remove":
		if delete(r.servers, h); a.Env["GROUP"] != "" {
			delete(r.known, s.name)
		}
	case "evict":
		r.tally["evictions"]++
		delete(r.known, a.Env["GROUP_LEAVER"])
		for h, s := range r.servers {
			// A silent host that has left the configuration is given up too.
			s.counted = s.counted && (s.name != a.Env["GROUP_LEAVER"] || !r.down[h])
		}
	case "list":
		r.listed = strings.Fields(a.Env["USE_UP_ADDRESS"])
	}
}

// judgeCanary finds a bad release that takes the place of a good one, although another member has shown it to be bad.
func (r *rollout) judgeCanary(a host.Action, h string) {
	if s := r.servers[h]; !r.canary || !isBad(r.release) || a.Env["PARAM_V"] != fmt.Sprint(r.release) || s.stoppedWellFor != r.release {
		return
	}
	r.tally["canaries"]++
	for other, s := range r.servers {
		if other != h && s.running && s.release == r.release && r.hostOf[s.name] == other && !r.down[other] {
			r.fault("the release %d has failed on %s, and goes on to %s", r.release, other, h)
		}
	}
}

func (r *rollout) judgeStop(h string) {
	others := slices.ContainsFunc(r.listed, func(other string) bool { return other != h && r.serves(other, 0) })
	if slices.Contains(r.listed, h) && others {
		r.fault("the server on %s is stopped while it takes traffic", h)
	}
	// The leavers of a plain list take no turn once they are drained.
	member := func(h string) bool { return r.named || r.hostOf[r.servers[h].name] != "" }
	if !r.serves(h, 0) || !member(h) {
		return
	}
	r.tally["turns"]++
	r.servers[h].stoppedWellFor = r.release
	out := []string{h}
	for other, s := range r.servers {
		// One that has been given up is missed only while it is a member.
		if other != h && s.counted && member(other) && !r.serves(other, noticed) && (r.hostOf[s.name] == other || !r.lost[other] && s.running) {
			out = append(out, other)
		}
	}
	if len(out) > r.cap {
		r.fault("the servers on %v are down, and the cap is %d", out, r.cap)
	} else if slices.ContainsFunc(out[1:], func(other string) bool { return r.servers[other].running }) {
		r.tally["turns beside a sick member"]++
	}
}

// trouble makes a member sick, or its host silent.
func (r *rollout) trouble(dice *rand.Rand) {
	h := r.hostOf[r.members[dice.IntN(len(r.members))]]
	switch {
	case !r.serves(h, 0):
	case dice.IntN(2) == 0:
		r.tell("  falls sick: %s", h)
		r.servers[h].sickFrom = time.Now()
	default:
		r.tell("  falls silent: %s", h)
		r.down[h], r.diedAt[h] = true, time.Now()
	}
}

func (r *rollout) newHost() string {
	r.made++
	return fmt.Sprint("h", r.made)
}

func (r *rollout) join() {
	h := r.newHost()
	r.members, r.hostOf["m"+h[1:]] = slices.Insert(r.members, r.dice.IntN(len(r.members)+1), "m"+h[1:]), h
}

func (r *rollout) edit() {
	at := r.dice.IntN(len(r.members))
	switch name := r.members[at]; r.dice.IntN(7) {
	case 0:
		r.join()
	case 1:
		if len(r.members) > 3 {
			r.members = slices.Delete(r.members, at, at+1)
			delete(r.hostOf, name)
		}
	case 2:
		r.hostOf[name] = r.newHost()
	case 3:
		r.cap = 1 + r.dice.IntN(2)
	default:
		// Only a soak can catch a release that dies later.
		for r.release++; r.release%diesSoon == 0 && !r.soaks; {
			r.release++
		}
	}
}

// recover has each silent host answer again, or gives it up and moves its member.
func (r *rollout) recover(calm bool) {
	for _, h := range slices.Sorted(maps.Keys(r.down)) {
		switch s := r.servers[h]; {
		case r.lost[h], !calm && r.dice.IntN(3) == 0:
		case s != nil && r.hostOf[s.name] == h && len(r.down)-len(r.lost) == 1 && r.dice.IntN(2) == 0:
			r.lost[h], r.hostOf[s.name] = true, r.newHost()
		default:
			delete(r.down, h)
		}
	}
}

func (r *rollout) step(calm bool) diag.List {
	// Whatever the last apply left running ends first, and a bad release shows itself.
	time.Sleep(time.Minute)
	r.mu.Lock()
	r.recover(calm)
	if r.stormy, r.approved = !calm, func() {}; !calm {
		switch r.dice.IntN(8) {
		case 0:
			r.trouble(r.dice)
		case 1:
			r.approved = func() { r.trouble(r.dice) }
		case 2, 3:
			r.fuse = r.dice.IntN(120)
		}
	}
	if r.remote {
		r.dir = r.t.TempDir()
	}
	r.tell("apply %+v, silent %v, fuse %d", r.pool, r.down, r.fuse)
	r.mu.Unlock()
	diagnostics := r.apply(r.target(r.t))
	r.mu.Lock()
	defer r.mu.Unlock()
	failure, failed := diagnostics.FirstError()
	switch r.tell("  => %s", failure.Error()); {
	case diagnostics.Has(diag.Bug), diagnostics.Has(diag.GaveUp):
		r.fault("%v", diagnostics)
	case !failed:
		r.judgeSuccess()
	case strings.Contains(diagnostics.String(), "Still down"):
		r.judgeFailure(diagnostics.String())
	}
	return diagnostics
}

func (r *rollout) judgeSuccess() {
	if isBad(r.release) {
		r.fault("the release %d is bad, and the apply is complete", r.release)
	}
	r.good = r.release
	for _, name := range r.members {
		if s := r.servers[r.hostOf[name]]; s == nil || s.release != r.release || r.balanced && !slices.Contains(r.listed, r.hostOf[name]) {
			r.fault("%s is %+v, and the balancer has %v", name, s, r.listed)
		}
	}
	if known := slices.Sorted(maps.Keys(r.known)); r.named && !slices.Equal(known, slices.Sorted(slices.Values(r.members))) {
		r.fault("the cluster knows %v", known)
	}
}

func (r *rollout) judgeFailure(message string) {
	_, reverted, _ := strings.Cut(message, "Reverted to their previous values: ")
	reverted, _, _ = strings.Cut(reverted, ".")
	for _, name := range r.members {
		h := r.hostOf[name]
		if r.serves(h, 0) && r.servers[h].sickFrom.IsZero() && r.balanced && !slices.Contains(r.listed, h) {
			r.fault("%s is up, and left out of the pool %v", name, r.listed)
		}
		if slices.Contains(strings.Split(reverted, ", "), name) && r.servers[h] != nil {
			if r.tally["reverted"]++; r.servers[h].release == r.release {
				r.fault("%s is said to be reverted, and has the release %d", name, r.release)
			}
		}
	}
}

func TestARolloutKeepsItsCapAndItsPoolThroughSicknessSilenceAndKills(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := *firstRollout; seed < *firstRollout+*rollouts; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onVirtualClock(t, seed, func(t *testing.T, w *world) { sufferRollouts(t, w, tally) })
		})
	}
	if t.Log(tally); *rollouts > 1 && (tally["turns beside a sick member"] == 0 || tally["reverted"] == 0 || tally["evictions"] == 0 || tally["canaries"] == 0) {
		t.Errorf("too little has happened: %v", tally)
	}
}

func sufferRollouts(t *testing.T, w *world, tally map[string]int) {
	t.Helper()
	r := &rollout{
		terraform: w.terraform(t.TempDir()), dice: rand.New(rand.NewPCG(w.seed, 17)), luck: rand.New(rand.NewPCG(w.seed, 18)),
		servers: map[string]*server{}, diedAt: map[string]time.Time{}, known: map[string]bool{}, tally: tally,
	}
	coin := func() bool { return r.dice.IntN(2) == 0 }
	r.pool = pool{hostOf: map[string]string{}, lost: map[string]bool{}, cap: 1 + r.dice.IntN(2), release: 1 + r.dice.IntN(4), named: r.dice.IntN(4) > 0}
	r.balanced, r.canary, r.soaks, r.reverts = !r.named || coin(), r.named && coin(), r.named && coin(), r.named && coin()
	for range 3 + r.dice.IntN(4) {
		r.join()
	}
	r.script, r.fate, r.pace = r.act, journalKept, map[string]time.Duration{"start": 2 * noticed}
	if w.seed%2 == 1 {
		// A CI runner, whose every command has a fresh work directory.
		r.fate, r.remote = journalLost, true
		r.savesWhatItFinishes()
	}
	r.step(true)
	for i := 0; i < 8 && !t.Failed(); i++ {
		for range 1 + r.dice.IntN(2) {
			r.edit()
		}
		r.step(false)
	}
	for isBad(r.release) {
		r.release++
	}
	// The first apply may only end a revert, or report a failure that nobody had seen.
	for tries := 1; !t.Failed() && r.step(true).Failed(); tries++ {
		if tries == 3 {
			r.fault("there is no way on")
		}
	}
	if t.Failed() {
		t.Fatal(strings.Join(r.story, "\n"))
	}
}
