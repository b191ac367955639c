package assembly

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// company is a world in which teams share ports. It fails the test if a service stops under a user, or starts without its provider.
type company struct {
	*world
	// running holds, by "assembly:instance", the providers that the instance has started with. ran lists the actions.
	running map[string][]string
	ran     []string
	seen    map[string]map[string]string
	failing map[string]bool
	// behind maps an import to the instance that has it. reckless allows stops under users.
	behind   map[string]string
	reckless bool
}

func inCompany(t *testing.T, seed uint64, story func(*company)) {
	t.Helper()
	onVirtualClock(t, seed, func(_ *testing.T, w *world) {
		c := &company{
			world: w, running: map[string][]string{}, seen: map[string]map[string]string{}, failing: map[string]bool{},
			behind: map[string]string{"data/sql": "data:db"},
		}
		w.script, w.pace = c.act, map[string]time.Duration{"slow": 3 * time.Second}
		story(c)
	})
}

func (c *company) act(a host.Action, ended bool) host.Result {
	assembly, transition := a.Env["CONCERTO_ASSEMBLY"], a.Env["CONCERTO_TRANSITION"]
	name, action := assembly+":"+a.Env["CONCERTO_INSTANCE"], a.Env["CONCERTO_INSTANCE"]+"."+transition
	if !ended {
		c.ran, c.seen[action] = append(c.ran, action), a.Env
	}
	_, runs := c.running[name]
	if c.failing[action] || transition == "" && !runs {
		return host.Result{Outcome: host.Failed, ExitCode: 1}
	}
	var providers []string
	for provider := range strings.FieldsSeq(a.Env["USE_DB"]) {
		providers = append(providers, cmp.Or(c.behind[provider], assembly+":"+provider))
	}
	switch {
	case (transition == "start" || transition == "reload") && ended:
		c.running[name] = providers
		fallthrough
	case transition == "start":
		for _, provider := range providers {
			if _, up := c.running[provider]; !up && !c.reckless {
				c.t.Errorf("%s starts without %s, after %v", name, provider, c.ran)
			}
		}
	case transition == "stop":
		for user, used := range c.running {
			if runs && slices.Contains(used, name) && !c.reckless {
				c.t.Errorf("%s stops under %s, after %v", name, user, c.ran)
			}
		}
		if ended {
			delete(c.running, name)
		}
	}
	return host.Result{Outcome: host.Succeeded}
}

// expect compares, in order, what has run since it was last called.
func (c *company) expect(actions string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if got := strings.Join(c.ran, " "); got != actions {
		c.t.Errorf("ran %q, want %q", got, actions)
	}
	c.ran = nil
}

func (c *company) files() map[string]string { return c.shared["ops:/x"] }

func (c *company) expectFiles(prefixes ...string) {
	c.t.Helper()
	if got := slices.Sorted(maps.Keys(c.files())); !slices.EqualFunc(got, prefixes, strings.HasPrefix) {
		c.t.Errorf("the exchange has %v, want %v", got, prefixes)
	}
}

// team is one state.
type team struct {
	*terraform
	name, exchange, exports string
	instances               map[string]string
}

func (c *company) team(name string) *team {
	return &team{terraform: c.terraform(c.t.TempDir()), name: name, exchange: `{"host": "ops", "directory": "/x", "wait": "1m"}`, instances: map[string]string{}}
}

// dataAndShop has the shop's web on the data team's db.
func (c *company) dataAndShop(whenUsed string) (data, shop *team) {
	data, shop = c.team("data"), c.team("shop")
	data.instances["db"], data.exports = `"type": "db"`, `"sql": {"port": "db.sql", "when_used": "`+whenUsed+`"}`
	shop.instances["web"] = `"type": "web", "connections": {"db": "data/sql"}`
	data.succeeds(data.change())
	shop.succeeds(shop.change())
	c.expect("db.start web.start")
	return data, shop
}

func (tm *team) target() *concerto.Target {
	const lifeCycle = `"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "x"},
		"stop": {"from": "running", "to": "stopped", "run": "x"}, "backup": {"from": "running", "to": "running", "run": "slow"}`
	const common = `"initial": "stopped", "checks": {"running": {"run": "x", "fallback": "stopped"}},
		"params": {"port": {"applied_by": ["start"], "default": 1}, "note": {"applied_by": [], "default": ""},
			"password": {"applied_by": [], "kind": "secret", "default": "k"}},
		"provides": {"sql": {"during": ["running"], "data": ["port", "note", "password"]}}`
	var instances []string
	for name, keys := range tm.instances {
		if !strings.Contains(keys, "behaviors") {
			keys += `, "behaviors": ["deploy"]`
		}
		instances = append(instances, fmt.Sprintf(`%q: {"host": "own", %s}`, name, keys))
	}
	return dryrun.Target(tm.t, fmt.Sprintf(`{"name": %q, "exchange": %s, "exports": {%s}, "instances": {%s}, "max_parallel_actions": 1,
		"hosts": {"own": {"address": "host-%p"}, "ops": {"address": "ops"}}, "types": {
		"db": {`+common+`, "transitions": {`+lifeCycle+`}},
		"web": {`+common+`, "transitions": {`+lifeCycle+`}, "uses": {"db": {"during": ["start", "running", "stop"]}}},
		"lb": {`+common+`, "transitions": {`+lifeCycle+`, "reload": {"from": "running", "to": "running", "run": "x"}},
			"uses": {"db": {"during": ["start", "running", "stop"], "applied_by": ["reload"]}}},
		"stuck": {"initial": "stopped", "transitions": {"start": {"from": "stopped", "to": "running", "behavior": "deploy", "run": "x"}},
			"uses": {"db": {"during": ["start", "running"]}}},
		"job": {"initial": "new", "transitions": {"migrate": {"from": "new", "to": "done", "behavior": "deploy", "run": "x"}},
			"uses": {"db": {"during": ["migrate"]}}}}}`, tm.name, tm.exchange, tm.exports, strings.Join(instances, ","), tm))
}

func (tm *team) change() diag.List { return tm.apply(tm.target()) }

// begin applies aside, and gives that a head start.
func (tm *team) begin(operation func() diag.List) (end func() diag.List) {
	var result diag.List
	var done sync.WaitGroup
	done.Go(func() { result = operation() })
	time.Sleep(10 * time.Second)
	return func() diag.List {
		done.Wait()
		return result
	}
}

func (tm *team) says(diagnostics diag.List, phrases ...string) {
	tm.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(diagnostics), phrase) {
			tm.t.Errorf("%s does not say %q: %+v", tm.name, phrase, diagnostics)
		}
	}
}

func (tm *team) succeeds(diagnostics diag.List, phrases ...string) {
	tm.t.Helper()
	if tm.says(diagnostics, phrases...); diagnostics.Failed() {
		tm.t.Fatalf("%s has failed: %+v", tm.name, diagnostics)
	}
}

func (tm *team) fails(diagnostics diag.List, phrases ...string) {
	tm.t.Helper()
	if tm.says(diagnostics, phrases...); !diagnostics.Failed() {
		tm.t.Fatalf("%s has succeeded: %+v", tm.name, diagnostics)
	}
}

func (tm *team) rests() {
	tm.t.Helper()
	p, stored, _ := tm.refresh()
	if expected, diagnostics := p.Plan(stored, tm.target()); !expected.Idle {
		tm.t.Fatalf("the next plan of %s is not empty: %+v", tm.name, diagnostics)
	}
}

const newPort = `"type": "db", "params": {"port": 2}`

func TestALeasedPortIsNotTakenDown(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("refuse")
		if seen := c.seen["web.start"]; seen["USE_DB"] != "data/sql" || seen["USE_DB_PORT"] != "1" || !strings.HasPrefix(seen["USE_DB_ADDRESS"], "host-") {
			t.Errorf("web saw %v", seen)
		}
		if text := fmt.Sprint(c.files()); strings.Contains(text, "password") || strings.Contains(text, "hunter2") {
			t.Errorf("a secret is published: %s", text)
		}
		data.rests()
		shop.rests()
		for _, edit := range []func(){
			func() { data.instances["db"] = newPort },
			func() { data.instances["db"] = `"type": "db", "behaviors": ["deploy", "stop"]` },
			func() { data.instances["db"], data.exports = `"type": "db"`, "" },
			func() { data.instances["db2"], data.exports = `"type": "db"`, `"sql": {"port": "db2.sql"}` },
			func() { delete(data.instances, "db") },
			func() {
				data.instances, data.exchange, data.exports = map[string]string{"db": `"type": "db"`}, "null", ""
			},
		} {
			edit()
			data.fails(data.change(), "A leased port would go down", "leased by shop (web)")
		}
		data.fails(data.destroy(), "leased by shop (web)", "apply that first")
		c.expect("")

		shop.succeeds(shop.destroy())
		c.expectFiles("exports+data")
		data.succeeds(data.destroy())
		c.expect("web.stop db.stop")
		c.expectFiles()
	})
}

func TestALeaseThatIsTakenAfterThePlanStillCounts(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("refuse")
		shop.succeeds(shop.destroy())
		data.instances["admin"] = `"type": "web", "connections": {"db": "db.sql"}`
		data.succeeds(data.change())
		c.expect("web.stop admin.start")
		c.pace["slow"] = 20 * time.Second
		data.instances["db"] = newPort + `, "triggers": {"backup": 1}`
		end := data.begin(data.change)
		shop.succeeds(shop.change())
		data.fails(end(), "could not be closed", "leased by shop (web)", "Still down: nothing")
		c.expect("db.backup web.start")
		shop.rests()
	})
}

func TestUsersStepAsideWhenAskedAndComeBackWithTheNewData(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("ask")
		data.instances["admin"] = `"type": "web", "connections": {"db": "db.sql"}`
		data.succeeds(data.change())
		c.expect("admin.start")
		data.instances["db"] = newPort + `, "triggers": {"backup": 1}`
		end := data.begin(data.change)
		c.expect("db.backup")
		shop.succeeds(shop.change(), "web: stop, deploy, because data/sql goes down for a request of assembly data", "waits for it to come back")
		data.succeeds(end(), "asks shop (web) to leave")
		if !slices.Equal(c.ran[:4], []string{"web.stop", "admin.stop", "db.stop", "db.start"}) || c.seen["web.start"]["USE_DB_PORT"] != "2" {
			t.Errorf("ran %v, and web saw %v", c.ran, c.seen["web.start"])
		}
		if shop.shown.MaxSeconds < 60 || !slices.Contains(shop.shown.CriticalPath, "data/sql.lease") {
			t.Errorf("the estimate hides the wait: %+v", shop.shown)
		}
		data.rests()
		shop.rests()
		c.expectFiles("exports+data", "lease+data+sql+")
	})
}

func TestARequestEndsAfterWait(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("ask")
		late := c.team("late")
		late.instances["api"] = shop.instances["web"]
		late.succeeds(late.change())
		c.expect("api.start")
		data.instances["db"] = newPort
		began, end := time.Now(), data.begin(data.change)
		shop.succeeds(shop.change())
		data.fails(end(), "the `wait` of 1m0s has passed", "still leased by late (api)")
		if took := time.Since(began); took > 62*time.Second {
			t.Errorf("it took %s", took)
		}
		c.expect("web.stop web.start")
		shop.rests()
		late.rests()

		// A user whose own time is up goes back in, since the port still serves.
		shop.exchange = strings.Replace(shop.exchange, "1m", "5s", 1)
		end = data.begin(data.change)
		shop.fails(shop.change(), "still asks the users of sql to leave", "Back in service after the failure: web. Still down: nothing")
		data.fails(end())
		c.expect("web.stop web.start")
	})
}

func TestAUserThatCannotLeaveKeepsItsLease(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("ask")
		shop.instances["old"] = `"type": "stuck", "connections": {"db": "data/sql"}`
		shop.succeeds(shop.change())
		data.instances["db"] = newPort
		end := data.begin(data.change)
		shop.succeeds(shop.change(), "A request cannot be granted")
		data.fails(end(), "still leased by shop (old, web)")
		c.expect("old.start")
	})
}

func TestSettlingPublishesAgainWhatStillServes(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("ask")
		data.instances["db"], c.failing["db.stop"] = newPort, true
		end := data.begin(data.change)
		shop.succeeds(shop.change())
		data.fails(end(), "db.stop failed", "Still down: nothing")
		c.expect("web.stop db.stop web.start")

		clear(c.failing)
		c.failing["db.start"] = true
		end = data.begin(data.change)
		shop.fails(shop.change(), "the port sql of assembly data is down", "Still down: web")
		data.fails(end(), "Still down: db")
		clear(c.failing)
		data.succeeds(data.change())
		shop.succeeds(shop.change())
		c.expect("web.stop db.stop db.start db.start web.start")
	})
}

func TestNewDataAndRepairsNeedNoRequest(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("refuse")
		data.instances["db"] = `"type": "db", "params": {"note": "$(reboot) ' \" ` + "`x`" + `"}`
		data.succeeds(data.change())
		shop.succeeds(shop.change(), "the data of its port db changes")
		c.expect("web.stop web.start")
		if got := c.seen["web.start"]["USE_DB_NOTE"]; got != "$(reboot) ' \" `x`" {
			t.Errorf("web saw %q", got)
		}

		delete(c.running, "data:db")
		c.failing["db.start"] = true
		data.fails(data.change())
		shop.succeeds(shop.change(), "data/sql is down")
		clear(c.failing)
		data.succeeds(data.change())
		shop.rests()
		data.rests()
		c.expect("db.start db.start")
	})
}

func TestProceedGoesPastALease(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("refuse")
		c.reckless = true
		data.instances["db"], data.exports = newPort, `"sql": {"port": "db.sql", "when_used": "proceed"}`
		data.succeeds(data.change(), "A leased port goes down under its users", "shop (web)")
		shop.succeeds(shop.change())
		c.expect("db.stop db.start web.stop web.start")
		data.succeeds(data.destroy(), "shop (web)")
		shop.succeeds(shop.change(), "data/sql is unpublished")
		shop.succeeds(shop.destroy())
		c.expectFiles()
	})
}

func TestALeaseEndsWithItsFileUnlessItsOwnerIsAlive(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("ask")
		lease := "lease+data+sql+" + generationOf(shop.stored)
		data.instances["db"] = newPort
		data.fails(data.change(), "remove its lease from /x on host ops", lease)

		delete(c.files(), lease)
		shop.succeeds(shop.change(), "The exchange is out of date")
		data.exports = `"sql": {"port": "db.sql"}`
		data.fails(data.change(), "remove its lease from /x on host ops", lease)

		c.down["ops"] = true
		p := shop.start(shop.dir, -1)
		p.settings.ForgetUnreachable = true
		shop.succeeds(shop.delete(p, nil), "until somebody removes the file "+lease)
		c.down["ops"] = false
		data.fails(data.change(), lease)
		delete(c.files(), lease)
		data.succeeds(data.change())
		c.expect("web.stop db.stop db.start")
	})
}

func TestAnExportIsAwaited(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.team("data"), c.team("shop")
		data.instances["db"], data.exports = `"type": "db"`, `"sql": {"port": "db.sql"}`
		shop.instances["schema"], shop.instances["own"] = `"type": "job", "connections": {"db": "data/sql"}`, `"type": "db"`
		shop.fails(shop.change(), "assembly data has not published sql")
		c.expect("own.start")
		end := shop.begin(shop.change)
		data.succeeds(data.change())
		shop.succeeds(end())
		c.expect("db.start schema.migrate")
		// Who only passes through keeps no lease.
		c.expectFiles("exports+data")
		shop.rests()
	})
}

func TestAnUnreachableExchangeBlocksOnlyWhatNeedsIt(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("ask")
		c.down["ops"] = true
		data.rests()
		shop.instances["web"] += `, "params": {"port": 3}`
		shop.succeeds(shop.change(), "The exchange cannot be read")
		shop.rests()
		delete(c.running, "data:db")
		data.succeeds(data.change())
		c.expect("web.stop web.start db.start")
		data.instances["db"] = newPort
		data.fails(data.change(), "could not be closed", "Still down: nothing")
		c.expect("")
		c.reckless, data.exports = true, `"sql": {"port": "db.sql", "when_used": "proceed"}`
		data.succeeds(data.change(), "closed without the exchange")
		c.down["ops"] = false
		data.succeeds(data.change(), "The exchange is out of date")
		shop.succeeds(shop.change())
		c.expect("db.stop db.start web.stop web.start")
	})
}

func TestDamagedFilesCostNoService(t *testing.T) {
	for damage, harm := range map[string]func(string) string{
		"cut short": func(text string) string { return text[:len(text)/2] },
		"too large": func(string) string { return "" },
		"shell":     func(string) string { return "$(reboot)" },
	} {
		t.Run(damage, func(t *testing.T) {
			inCompany(t, 1, func(c *company) {
				data, shop := c.dataAndShop("refuse")
				for name, text := range c.files() {
					c.files()[name] = harm(text)
				}
				data.instances["db"] = newPort
				data.fails(data.change(), "which cannot be read")
				shop.succeeds(shop.change(), "the file exports+data is")
				data.fails(data.change(), "shop (web)")
				data.instances["db"] = `"type": "db"`
				data.succeeds(data.change())
				c.expect("")
				data.rests()
				shop.rests()
			})
		})
	}
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("refuse")
		data.succeeds(data.change())
		clear(c.files())
		data.instances["db"] = newPort
		data.fails(data.change(), "shop (web)")
		shop.succeeds(shop.change())
		c.expectFiles("lease+data+sql+")

		c.files()["exports+data"] = `{"format": 2, "ports": []}`
		shop.succeeds(shop.change(), "later release")
		other := c.team("other")
		other.instances["api"] = shop.instances["web"]
		other.fails(other.change(), "Upgrade the provider")
		c.expect("")
	})
}

func TestOneNameHasOneExporter(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.dataAndShop("refuse")
		rival := c.team("data")
		rival.instances["other"], rival.exports = `"type": "db"`, `"sql": {"port": "other.sql"}`
		rival.fails(rival.change(), `Another assembly publishes as "data"`, "Nothing was run")
		// Users may share a name.
		twin := c.team("shop")
		twin.instances["web2"] = shop.instances["web"]
		twin.succeeds(twin.change())
		twin.succeeds(twin.destroy())
		c.expect("web2.start web2.stop")

		data.name = "store"
		data.fails(data.change(), "The assembly's new name ends the export data/sql")
		data.name, data.exchange = "data", strings.Replace(data.exchange, "/x", "/y", 1)
		data.fails(data.change(), "The move to another exchange ends the export data/sql")
		shop.exchange = data.exchange
		shop.fails(shop.change(), "Its owner has to move first")
		data.exports = `"sql": {"port": "db.sql", "when_used": "proceed"}`
		data.succeeds(data.change())
		shop.succeeds(shop.change())
		c.expect("")
		if c.expectFiles(); len(c.shared["ops:/y"]) != 2 {
			t.Errorf("the new exchange has %v", c.shared["ops:/y"])
		}
	})
}

func TestAssembliesThatAskEachOtherDoNotHang(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		a, b := c.team("a"), c.team("b")
		c.behind = map[string]string{"a/sql": "a:db", "b/sql": "b:db"}
		for tm, other := range map[*team]string{a: "b", b: "a"} {
			tm.instances["db"], tm.instances["web"] = `"type": "db"`, `"type": "web", "connections": {"db": "`+other+`/sql"}`
			tm.exports = `"sql": {"port": "db.sql", "when_used": "ask"}`
		}
		end := a.begin(a.change)
		b.succeeds(b.change())
		a.succeeds(end())

		c.pace["slow"] = 20 * time.Second
		a.instances["db"], b.instances["db"] = newPort+`, "triggers": {"backup": 1}`, newPort+`, "triggers": {"backup": 1}`
		end = a.begin(a.change)
		b.fails(b.change(), "two assemblies wait for each other", "This one gives way")
		endB := b.begin(b.change)
		a.succeeds(end())
		a.succeeds(a.change())
		b.succeeds(endB())
		a.rests()
		b.rests()
	})
}

func TestAListMixesPortsOfTwoAssemblies(t *testing.T) {
	inCompany(t, 1, func(c *company) {
		data, shop := c.team("data"), c.team("shop")
		c.behind = map[string]string{"data/a": "data:a", "data/b": "data:b"}
		user := `"type": "web", "connections": {"db": "db.sql"}`
		data.instances = map[string]string{"db": `"type": "db"`, "a": user, "b": user}
		data.exports = `"a": {"port": "a.sql", "when_used": "ask"}, "b": {"port": "b.sql", "when_used": "ask"}`
		shop.instances = map[string]string{"own": `"type": "db"`, "lb": `"type": "lb", "connections": {"db": ["data/a", "own.sql", "data/b"]}`}
		data.succeeds(data.change())
		shop.succeeds(shop.change())
		c.ran = nil

		data.instances["a"] += `, "params": {"port": 2}`
		end := data.begin(data.change)
		shop.succeeds(shop.change(), "lb: reload (2 times)")
		data.succeeds(end())
		c.expect("lb.reload a.stop a.start lb.reload")
		if got := c.seen["lb.reload"]["USE_DB_PORT"]; got != "2\n1\n1" {
			t.Errorf("lb saw the ports %q", got)
		}

		// Neither comes back before both are free.
		data.instances["db"] = newPort
		end = data.begin(data.change)
		shop.succeeds(shop.change(), "one change of their owner")
		data.succeeds(end())
		shop.rests()
	})
}

func TestAKilledApplyOnEitherSideResumes(t *testing.T) {
	for _, f := range []fate{journalKept, journalLost} {
		for _, story := range []string{"exporter", "user", "first export", "first lease", "destroyed user", "destroyed exporter"} {
			t.Run(story+", "+string(f), func(t *testing.T) {
				t.Parallel()
				fuse := 0
				for killed := true; killed && !t.Failed(); fuse++ {
					inCompany(t, uint64(fuse), func(c *company) { killed = c.killOnce(story, f, fuse) })
				}
				if fuse < 6 {
					t.Errorf("only %d boundaries", fuse)
				}
			})
		}
	}
}

// killOnce reports whether the apply lasted long enough to be killed.
func (c *company) killOnce(story string, f fate, fuse int) (killed bool) {
	data, shop := c.dataAndShop("ask")
	tidying := false
	// suffer runs an operation until it has succeeded. The first try is killed.
	suffer := func(tm *team, operation func() diag.List) diag.List {
		tm.fuse, tm.fate, tm.remote = fuse, f, true
		result := operation()
		if killed = strings.Contains(fmt.Sprint(result), "Killed"); !killed {
			return result
		}
		c.mu.Lock()
		marker := c.markers[fmt.Sprintf("host-%p/%s", tm, tm.name)]
		c.mu.Unlock()
		// Once a create or a destroy is tidying up, only the journal tells of it. The failures guide says so.
		if f == journalLost && (tm.stored == "" && strings.Contains(marker, `"owned"`) || tm.stored != "" && marker == "") {
			tidying = true
			return nil
		}
		return operation()
	}
	want := []string{"exports+data", "lease+data+sql+"}
	switch story {
	case "exporter":
		data.instances["db"] = newPort
		end := data.begin(func() diag.List { return suffer(data, data.change) })
		shop.succeeds(shop.change())
		data.succeeds(end())
		c.expect("web.stop db.stop db.start web.start")
	case "user":
		data.instances["db"] = newPort
		end := data.begin(data.change)
		shop.succeeds(suffer(shop, shop.change))
		data.succeeds(end())
		shop.succeeds(shop.change())
		c.expect("web.stop db.stop db.start web.start")
	case "first export":
		shop.succeeds(shop.destroy())
		data.succeeds(data.destroy())
		if data.succeeds(suffer(data, data.change)); tidying {
			return false
		}
		shop.succeeds(shop.change())
		c.expect("web.stop db.stop db.start web.start")
	case "first lease":
		shop.succeeds(shop.destroy())
		if shop.succeeds(suffer(shop, shop.change)); tidying {
			return false
		}
		c.expect("web.stop web.start")
	case "destroyed user":
		shop.succeeds(suffer(shop, shop.destroy))
		c.expect("web.stop")
		c.expectFiles("exports+data")
		return killed
	default:
		shop.succeeds(shop.destroy())
		data.succeeds(suffer(data, data.destroy))
		c.expect("web.stop db.stop")
		c.expectFiles()
		return killed
	}
	c.expectFiles(want...)
	data.rests()
	shop.rests()
	return killed
}
