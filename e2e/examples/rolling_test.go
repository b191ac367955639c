//go:build examples

package examples

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

type shopMachine struct {
	login
	Ports map[string]int `json:"ports"`
}

func TestRollingUpgrade(t *testing.T) {
	requirePackages(t, "mariadb-server", "haproxy")
	w := copyExample(t, tftest.Tofu, "rolling-upgrade")
	run(t, filepath.Join(tftest.Root(), "examples/rolling-upgrade/build.sh"), w.Path("releases"))
	vars := site[shopMachine]{Machines: map[string]shopMachine{}, Directory: "srv"}
	for name, server := range startMachines(t, w, "front", "db", "app1", "app2", "app3", "app4") {
		port := freePorts(2)
		vars.Machines[name] = shopMachine{loginOf(server), map[string]int{"http": port, "sql": port, "blue": port, "green": port + 1}}
	}
	writeJSON(t, w, "terraform.tfvars.json", vars)
	table := newTimings(t)

	w.Apply(stageFile("1-deploy")).Omits(advice...)
	table.add("1-deploy", w.State(), "")
	load := startStream(t, "http://"+loopback(vars.Machines["front"].Ports["http"])+"/orders")
	expect(t, "servers", load.servers(t), "blue.app1/1 blue.app2/1 blue.app3/1")

	const green = "green.app2/3 green.app3/3 green.app4/3"
	stage := func(name, file, touches, servers string) {
		t.Helper()
		before := load.count(t)
		w.Apply(stageFile(file))
		table.add(name, w.State(), fmt.Sprintf("%d requests", load.count(t)-before))
		expect(t, name+": touched", touched(w.State(), ""), touches)
		expect(t, name+": servers", load.servers(t), servers)
		w.ExpectEmptyPlan(stageFile(file))
	}
	for _, s := range [][3]string{
		{"2-upgrade", "balancer blue.app1 blue.app2 blue.app3 schema", "blue.app1/2 blue.app2/2 blue.app3/2"},
		{"3-scale-out", "balancer blue.app4", "blue.app1/2 blue.app2/2 blue.app3/2 blue.app4/2"},
		{"4-scale-in", "balancer blue.app1", "blue.app2/2 blue.app3/2 blue.app4/2"},
		{"5-green", "balancer green.app2 green.app3 green.app4", green},
		{"6-retire-blue", "blue.app2 blue.app3 blue.app4", green},
	} {
		stage(s[0], s[0], s[1], s[2])
	}

	others := func() (pids string) {
		for _, name := range []string{"app3", "app4"} {
			pids += get(t, "http://"+loopback(vars.Machines[name].Ports["green"])+"/health")
		}
		return pids
	}
	untouched, before := others(), load.count(t)
	w.TryApply(stageFile("7-broken")).Fails("green.app2", "start", "Unknown column 'coupon'", "Reverted to their previous values: green.app2.")
	table.add("7-broken", w.State(), fmt.Sprintf("%d requests", load.count(t)-before))
	expect(t, "servers after the broken release", load.servers(t), green)
	expect(t, "the processes of the other servers", others(), untouched)

	w.Write("balancer_override.tf", `module "balancer" { backend_lines = ["no-such-keyword"] }`)
	w.TryApply(stageFile("6-retire-blue")).Fails("balancer", "unknown keyword")
	expect(t, "servers after a rejected configuration", load.servers(t), green)
	check(t, os.Remove(w.Path("balancer_override.tf")))

	load.stop()
	total := load.count(t)
	db := openDatabase(t, vars.Machines["db"].Ports["sql"], password)
	slices.Sort(load.posted)
	if stored := column[string](t, db, "SELECT item FROM orders ORDER BY item"); !slices.Equal(stored, load.posted) {
		t.Fatalf("the %d stored orders are not the %d that were posted", len(stored), len(load.posted))
	}
	t.Logf("%d requests, %d of them POST, none failed", total, len(load.posted))

	// The canary takes the requests that are under way with it when it dies, so these have a stream of their own.
	load = startStream(t, "http://"+loopback(vars.Machines["front"].Ports["http"])+"/orders")
	w.TryApply(stageFile("8-dies")).Fails("green.app2", "soak", "Reverted to their previous values: green.app2.")
	load.stop()
	table.add("8-dies", w.State(), fmt.Sprintf("%d requests, %d failed", len(load.answers), len(load.failures)))
	for _, answer := range load.answers {
		expect(t, answer+" has release 5, and is not the canary", strings.HasSuffix(answer, "/5") && answer != "green.app2/5", false)
	}
	expect(t, "the processes of the other servers", others(), untouched)
	load = startStream(t, "http://"+loopback(vars.Machines["front"].Ports["http"])+"/orders")
	expect(t, "servers after the revert", load.servers(t), green)
	load.stop()

	w.Apply(stageFile("6-retire-blue"), "-var=protect=false")
	w.Destroy(stageFile("6-retire-blue"), "-var=protect=false")
	for name, machine := range vars.Machines {
		expect(t, name+" listens after destroy", listening(machine.Ports["blue"]) || listening(machine.Ports["green"]), false)
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}

// stream keeps four requests under way: GET and POST, on kept and on new connections.
type stream struct {
	stop func()

	mu       sync.Mutex
	answers  []string
	posted   []string
	failures []error
}

func startStream(t *testing.T, url string) *stream {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	s := &stream{stop: func() { cancel(); group.Wait() }}
	t.Cleanup(s.stop)
	for worker := range 4 {
		client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: worker < 2}}
		group.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				item := ""
				if worker%2 == 0 {
					item = strconv.Itoa(n*4 + worker)
				}
				s.send(client, url, item)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	return s
}

// send posts the item, or gets the list if there is none.
func (s *stream) send(client *http.Client, url, item string) {
	var response *http.Response
	var err error
	if item == "" {
		response, err = client.Get(url)
	} else {
		response, err = client.PostForm(url, map[string][]string{"item": {item}})
	}
	if err == nil {
		defer response.Body.Close()
		var body []byte
		if body, err = io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s: %s", response.Status, body)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failures = append(s.failures, err)
		return
	}
	s.answers = append(s.answers, response.Header.Get("Server"))
	if item != "" {
		s.posted = append(s.posted, item)
	}
}

// count returns how many requests were answered, and fails the test if any was not.
func (s *stream) count(t *testing.T) int {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failures) > 0 {
		t.Fatalf("%d requests failed, the first with: %v", len(s.failures), s.failures[0])
	}
	return len(s.answers)
}

// servers lists who answers the next requests, as instance/release.
func (s *stream) servers(t *testing.T) string {
	t.Helper()
	// Each worker may hold one answer from before.
	first := s.count(t) + 4
	for s.count(t) < first+24 {
		time.Sleep(20 * time.Millisecond)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(s.answers[first:]))), " ")
}
