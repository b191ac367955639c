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
	"terraform-provider-concerto/internal/testkit/dryrun"
)

var (
	firstOutage = flag.Uint64("first-outage", 0, "the first seed of the test of service under failures")
	outages     = flag.Uint64("outages", 30, "how many seeds the test of service under failures tries")
)

// cluster is three databases with a primary, a pooler that follows it, three apps that use the pooler, and their balancer.
// db<n> and app<n> are on host h<n>, and the pooler and the balancer on host front.
type cluster struct {
	primary, setting, release, backups int
	// states holds the hosts that are not up.
	states map[string]string
	// unchecked leaves the types without checks.
	unchecked bool
}

func (c cluster) target(t *testing.T) *concerto.Target {
	t.Helper()
	hosts := []string{`"front": {"address": "front"}`}
	instances := []string{
		fmt.Sprintf(`"pooler": {"type": "user", "host": "front", "behaviors": ["deploy"], "connections": {"up": "db%d.primary"}}`, c.primary),
		`"lb": {"type": "lb", "host": "front", "behaviors": ["deploy"], "connections": {"up": ["app0.api", "app1.api", "app2.api"]}}`,
	}
	for n := range 3 {
		behaviors, state := `"deploy"`, "up"
		if n == c.primary {
			behaviors += `, "promote"`
		}
		if s := c.states[fmt.Sprint("h", n)]; s != "" {
			state = s
		}
		hosts = append(hosts, fmt.Sprintf(`"h%d": {"address": "h%[1]d", "state": %q}`, n, state))
		instances = append(instances,
			fmt.Sprintf(`"db%d": {"type": "db", "host": "h%[1]d", "behaviors": [%s], "params": {"v": %d}, "triggers": {"backup": %d}}`, n, behaviors, c.setting, c.backups),
			fmt.Sprintf(`"app%d": {"type": "app", "host": "h%[1]d", "behaviors": ["deploy"], "params": {"v": %d}}`, n, c.release))
	}
	const service = `"initial": "absent", "transitions": {
		"install": {"from": "absent", "to": "stopped", "behavior": "deploy", "run": "install"},
		"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "start", "undo": "stop"},
		"stop": {"from": "running", "to": "stopped", "run": "stop"}`
	const check = `{"run": "check %s", "fallback": "stopped", "undo": "stop", "healthy_within": "1ms"}`
	running, param := `"running": `+fmt.Sprintf(check, "running"), `"params": {"v": {"applied_by": ["start"]}}`
	primary := `, "primary": ` + fmt.Sprintf(check, "primary")
	if c.unchecked {
		running, primary = "", ""
	}
	return dryrun.Target(t, `{"name": "shop", "hosts": {`+strings.Join(hosts, ",")+`}, "instances": {`+strings.Join(instances, ",")+`}, "types": {
		"db": {`+service+`,
			"promote": {"from": "running", "to": "primary", "run": "promote", "undo": "demote"},
			"demote": {"from": "primary", "to": "running", "run": "demote"},
			"backup": {"from": "primary", "to": "primary", "run": "backup"},
			"copy": {"from": "running", "to": "running", "behavior": "backup", "run": "backup"}},
			`+param+`, "claims": {"assembly:primary": ["primary"]}, "provides": {"primary": {"during": ["primary"]}},
			"checks": {`+running+primary+`}},
		"app": {`+service+`}, `+param+`, "provides": {"api": {"during": ["running"]}}, "checks": {`+running+`}},
		"user": {`+service+`}, "uses": {"up": {"during": ["start", "running", "stop"]}}},
		"lb": {`+service+`, "reload": {"from": "running", "to": "running", "run": "reload"}},
			"uses": {"up": {"during": ["start", "running", "stop"], "applied_by": ["reload"]}}}}}`)
}

// outage is a cluster through failing actions, silent hosts and kills. It knows the hosts only by the scripts that reach them.
type outage struct {
	*terraform
	cluster
	dice, luck *rand.Rand
	// failing is how many actions of a hundred fail. A failed action may have done its work all the same.
	failing int
	// at holds where each service really is, and serves the providers that each user really has.
	at     map[string]string
	serves map[string][]string
	// troubled holds the instances whose own action has failed, and that have not been at their goal since.
	troubled map[string]bool
	// unsure holds the databases whose promotion has failed, which nothing shows to be up.
	unsure map[string]bool
	story  []string
	tally  map[string]int
}

func (o *outage) fault(format string, args ...any) {
	o.t.Errorf(format, args...)
	o.story = append(o.story, "  FAULT: "+fmt.Sprintf(format, args...))
}

func hostOf(instance string) string {
	if n := instance[len(instance)-1]; n >= '0' && n <= '9' {
		return "h" + string(n)
	}
	return "front"
}

func (o *outage) act(a host.Action, ended bool) host.Result {
	name, providers := a.Env["CONCERTO_INSTANCE"], strings.Fields(a.Env["USE_UP"])
	result := host.Result{Outcome: host.Succeeded}
	if place, isCheck := strings.CutPrefix(a.Script, "check "); isCheck {
		if o.at[name] != place {
			result.Outcome = host.Failed
		}
		return result
	}
	if !ended {
		o.story = append(o.story, fmt.Sprint("  ", a.ID, providers))
		o.judge(name, a.Script, providers)
		return result
	}
	if o.luck.IntN(100) < o.failing {
		result.Outcome, o.troubled[name] = host.Failed, true
		o.unsure[name] = o.unsure[name] || a.Script == "promote"
		// A stop that fails leaves the service running, and a promotion that fails may well have happened.
		if o.story = append(o.story, "  fails: "+a.ID); a.Script != "promote" || o.luck.IntN(2) == 0 {
			return result
		}
	}
	switch a.Script {
	case "start", "reload":
		o.at[name], o.serves[name] = "running", providers
	case "stop":
		o.at[name], o.serves[name] = "", nil
	case "promote":
		o.at[name] = "primary"
	case "demote":
		o.at[name] = map[bool]string{true: "running"}[o.at[name] != ""]
	}
	if silenced := fmt.Sprint("h", o.luck.IntN(3)); o.failing > 0 && o.luck.IntN(25) == 0 {
		o.story, o.down[silenced] = append(o.story, "  falls silent: "+silenced), true
	}
	return result
}

func (o *outage) judge(name, script string, providers []string) {
	switch script {
	case "promote":
		o.tally["promotions"]++
		for other, at := range o.at {
			if at == "primary" && other != name {
				o.fault("%s is promoted while %s is the primary", name, other)
			}
		}
	case "start", "reload":
		if (name == "pooler" || name == "lb") && len(providers) == 0 {
			o.fault("%s.%s has no provider", name, script)
		}
	case "stop", "demote":
		for user, used := range o.serves {
			// A user whose own action has failed is not where the record has it, and a service that is down holds nobody.
			up := o.at[name] == "primary" || strings.HasPrefix(name, "app") && o.at[name] != ""
			if slices.Contains(used, name) && up && !o.troubled[user] && !o.troubled[name] {
				o.fault("%s.%s closes a port under %s", name, script, user)
			}
		}
	}
}

// judgeSettling looks for a bystander that is left down.
func (o *outage) judgeSettling(poolerHad []string) {
	fine := func(name string) bool {
		return !o.troubled[name] && !o.down[hostOf(name)] && o.states[hostOf(name)] == ""
	}
	for _, db := range poolerHad {
		if o.at[db] == "primary" && !o.unsure[db] && !o.down[hostOf(db)] && fine("pooler") && o.at["pooler"] == "" {
			o.fault("the pooler is left down, and %s still serves", db)
		}
	}
	for _, app := range []string{"app0", "app1", "app2"} {
		if o.at[app] == "running" && fine(app) && fine("lb") && !slices.Contains(o.serves["lb"], app) {
			o.fault("%s is up, and left out of the pool %v", app, o.serves["lb"])
		}
	}
}

func (o *outage) edit() {
	h := fmt.Sprint("h", o.dice.IntN(3))
	switch o.dice.IntN(9) {
	case 0, 1:
		o.primary = o.dice.IntN(3)
	case 2:
		o.setting++
	case 3:
		o.release++
	case 4:
		o.setting, o.backups = o.setting+1, o.backups+1
	case 5:
		o.at[[]string{"db", "app"}[o.dice.IntN(2)]+h[1:]] = ""
	case 6:
		if len(o.states) == 0 {
			o.states[h] = "drained"
		}
	case 7:
		if len(o.states) == 0 {
			o.lose(h)
		}
	case 8:
		clear(o.states)
	}
	for o.states[fmt.Sprint("h", o.primary)] != "" {
		o.primary = o.dice.IntN(3)
	}
}

// step applies once. Hosts that have fallen silent answer again before it, unless calm is false and luck says otherwise.
func (o *outage) step(calm bool) diag.List {
	o.mu.Lock()
	maps.DeleteFunc(o.down, func(h string, _ bool) bool { return o.states[h] != "lost" && (calm || o.dice.IntN(3) > 0) })
	if o.failing = 0; !calm {
		o.failing = []int{0, 10, 25}[o.dice.IntN(3)]
		if o.dice.IntN(5) == 0 {
			o.fuse = o.dice.IntN(70)
		}
	}
	o.story = append(o.story, fmt.Sprintf("apply %v, silent %v, fuse %d", o.cluster, o.down, o.fuse))
	poolerHad := o.serves["pooler"]
	o.mu.Unlock()
	diagnostics := o.apply(o.target(o.t))
	o.mu.Lock()
	defer o.mu.Unlock()
	failure, failed := diagnostics.FirstError()
	switch o.story = append(o.story, "  => "+failure.Error()); {
	case diagnostics.Has(diag.Bug):
		o.fault("%v", diagnostics)
	case !failed:
		clear(o.troubled)
		clear(o.unsure)
	case strings.Contains(diagnostics.String(), "Still down"):
		if o.tally["settled"]++; strings.Contains(diagnostics.String(), "Back in service") {
			o.tally["brought back"]++
		}
		o.judgeSettling(poolerHad)
	}
	return diagnostics
}

func TestFailuresAndSilentHostsCostNoRoleNoUserAndNoBystander(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := *firstOutage; seed < *firstOutage+*outages; seed++ {
		onVirtualClock(t, seed, func(t *testing.T, w *world) { sufferOutages(t, w, tally) })
	}
	if t.Log(tally); tally["brought back"] == 0 || tally["promotions"] <= int(*outages) {
		t.Errorf("too little has happened: %v", tally)
	}
}

func newOutage(t *testing.T, w *world, c cluster, tally map[string]int) *outage {
	t.Helper()
	c.states = map[string]string{}
	o := &outage{
		terraform: w.terraform(t.TempDir()), cluster: c,
		dice: rand.New(rand.NewPCG(w.seed, 15)), luck: rand.New(rand.NewPCG(w.seed, 16)), tally: tally,
		at: map[string]string{}, serves: map[string][]string{}, troubled: map[string]bool{}, unsure: map[string]bool{},
	}
	o.script, o.fate = o.act, journalKept
	return o
}

func sufferOutages(t *testing.T, w *world, tally map[string]int) {
	t.Helper()
	o := newOutage(t, w, cluster{}, tally)
	o.step(true)
	for i := 0; i < 8 && !t.Failed(); i++ {
		o.mu.Lock()
		o.edit()
		o.mu.Unlock()
		o.step(false)
	}
	clear(o.states)
	// The first apply may only report a failure that nobody had seen, and the second one that a check has found since.
	if !t.Failed() && o.step(true).Failed() && o.step(true).Failed() && o.step(true).Failed() {
		o.fault("there is no way on")
	} else if primary := fmt.Sprint("db", o.primary); !t.Failed() &&
		(o.at[primary] != "primary" || !slices.Equal(o.serves["pooler"], []string{primary}) || len(o.serves["lb"]) != 3) {
		o.fault("it ends with %v and %v", o.at, o.serves)
	}
	if t.Failed() {
		t.Fatal(strings.Join(o.story, "\n"))
	}
}
