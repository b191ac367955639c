//go:build examples

package examples

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

const shrinkDelay, lostAfter = 8 * time.Second, 6 * time.Second

// selfOperating is the example with its machines, its load and its loop.
type selfOperating struct {
	*tftest.Workspace
	t        *testing.T
	machines map[string]*sshtest.Server
	ports    map[string]int
	loop     tftest.Loop
	load     *stream
	rate     atomic.Int64
}

func TestSelfOperating(t *testing.T) {
	requirePackages(t, "haproxy")
	s := newSelfOperating(t)
	s.operate()
	s.loop.AwaitResult("steady")
	s.startLoad()
	for _, event := range []func(){s.loadWavers, s.loadTriples, s.loadFalls, s.processDies, s.loopIsKilled, s.hostDiesAndReturns, s.halfFallSilent} {
		event()
		t.Logf("%d requests, and none has failed; servers %v", s.load.count(t), s.servers())
	}
	s.load.stop()
	s.loop.Signal(syscall.SIGTERM)
	t.Log(s.loop.Wait().OK().Stdout)
	s.Destroy()
}

func newSelfOperating(t *testing.T) *selfOperating {
	s := &selfOperating{Workspace: copyExample(t, tftest.Tofu, "self-operating"), t: t, ports: map[string]int{}}
	run(t, "go", "build", "-C", tftest.Root(), "-ldflags", "-s -w", "-o", s.Path("web-server"), "./examples/self-operating/web")
	type machine struct {
		login
		FirstPort int `json:"first_port"`
	}
	vars := site[machine]{Machines: map[string]machine{}, Directory: "srv"}
	s.machines = startMachines(t, s.Workspace, "front", "app1", "app2", "app3", "app4")
	for name, server := range s.machines {
		s.ports[name] = freePorts(7)
		vars.Machines[name] = machine{loginOf(server), s.ports[name]}
	}
	writeJSON(t, s.Workspace, "terraform.tfvars.json", vars)
	return s
}

func (s *selfOperating) operate() {
	s.loop = s.Operate("--every", "1s", "--allow-teardown", "web.*", "--",
		"-var", "scale_down_after="+shrinkDelay.String(), "-var", "lost_after="+lostAfter.String())
}

// startLoad sends requests by the clock, however long their answers take.
func (s *selfOperating) startLoad() {
	ctx, cancel := context.WithCancel(s.t.Context())
	var requests sync.WaitGroup
	s.load = &stream{stop: func() { cancel(); requests.Wait() }}
	s.t.Cleanup(s.load.stop)
	s.rate.Store(95)
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	requests.Go(func() {
		for next := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(next)) {
			requests.Go(func() { s.load.send(client, "http://"+loopback(s.ports["front"])+"/", "") })
			// A late sender catches up a little, and sends no burst.
			if next = next.Add(time.Second / time.Duration(s.rate.Load())); time.Since(next) > 30*time.Millisecond {
				next = time.Now()
			}
		}
	})
}

// setRate returns when the balancer's measure, which looks back a second or two, has followed.
func (s *selfOperating) setRate(rate int64) {
	s.rate.Store(rate)
	time.Sleep(2 * time.Second)
}

// servers gives the process id of each server that answers, by its number and host.
func (s *selfOperating) servers() map[string]string {
	found := map[string]string{}
	for host, first := range s.ports {
		for n := 1; n <= 6; n++ {
			if listening(first + n) {
				found[fmt.Sprint(n, "@", host)] = get(s.t, "http://"+loopback(first+n)+"/")
			}
		}
	}
	return found
}

func (s *selfOperating) expectKept(before map[string]string, count int) {
	s.t.Helper()
	now := s.servers()
	expect(s.t, "servers", len(now), count)
	for name, pid := range before {
		expect(s.t, "the process of "+name, now[name], pid)
	}
}

// settle waits for an empty plan, and admits no round that fails or is held.
func (s *selfOperating) settle() {
	s.t.Helper()
	rounds := s.loop.Await("an empty plan", func(r tftest.Round) bool { return r.Result != "applied" && r.Result != "degraded" })
	if last := rounds[len(rounds)-1]; last.Result != "steady" {
		s.t.Fatalf("%+v", last)
	}
}

func (s *selfOperating) awaitRun(instance string) tftest.Round {
	s.t.Helper()
	first := len(s.loop.Rounds())
	var found tftest.Round
	s.loop.Until("a change of "+instance, func() bool {
		return slices.ContainsFunc(s.loop.Rounds()[first:], func(r tftest.Round) bool {
			found = r
			return r.Behaviors["site/"+instance] != nil || r.Result == "failed" || r.Result == "held"
		})
	})
	if found.Result != "applied" {
		s.t.Fatalf("%+v", found)
	}
	return found
}

func (s *selfOperating) loadWavers() {
	first := len(s.loop.Rounds())
	for _, rate := range []int64{103, 94, 104, 92} {
		s.setRate(rate)
	}
	s.settle()
	for _, round := range s.loop.Rounds()[first:] {
		expect(s.t, "a round under a wavering load", round.Result, "steady")
	}
}

func (s *selfOperating) loadTriples() {
	before := s.servers()
	s.setRate(312)
	// A round that is under way has read the rate while it rose. The load itself may lag while an apply takes the cores.
	risen := time.Now()
	s.loop.Await("the next round", func(r tftest.Round) bool { return r.Time.After(risen) })
	if grown := s.servers(); len(grown) < 5 {
		s.t.Errorf("after the next round the servers are %v", grown)
	}
	s.loop.Until("six servers", func() bool { return len(s.servers()) == 6 })
	s.settle()
	s.expectKept(before, 6)
}

func (s *selfOperating) loadFalls() {
	fell := time.Now()
	s.rate.Store(90)
	// A round that began just after the rate fell may have seen a rate between the two.
	if shrank := s.awaitRun("web.6"); shrank.Time.Sub(fell) < shrinkDelay-time.Duration(shrank.Seconds*float64(time.Second)) {
		s.t.Errorf("it shrank after %s", shrank.Time.Sub(fell))
	}
	s.loop.Until("two servers", func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(s.ports)), func(p int) bool { return listening(p + 3) })
	})
	s.settle()
	s.expectKept(nil, 2)
}

// first takes server 1 out of the list, and gives its host and its process.
func (s *selfOperating) first() (others map[string]string, host string, pid int) {
	others = s.servers()
	name := slices.Min(slices.Collect(maps.Keys(others)))
	pid, err := strconv.Atoi(others[name])
	check(s.t, err)
	delete(others, name)
	return others, strings.TrimPrefix(name, "1@"), pid
}

func (s *selfOperating) processDies() {
	others, _, pid := s.first()
	check(s.t, syscall.Kill(pid, syscall.SIGKILL))
	s.awaitRun("web.1")
	s.settle()
	s.expectKept(others, 2)
}

func (s *selfOperating) loopIsKilled() {
	others, _, pid := s.first()
	check(s.t, syscall.Kill(pid, syscall.SIGKILL))
	s.loop.Until("an apply", func() bool {
		logs, _ := filepath.Glob(s.Path(".concerto/operate/*/*/apply.log"))
		return len(logs) > 0 && strings.Contains(s.Read(logs[0]), "apply_start")
	})
	s.t.Log(s.loop.Kill().Stdout)
	s.operate()
	s.loop.AwaitResult("steady")
	s.expectKept(others, 2)
}

func (s *selfOperating) hostDiesAndReturns() {
	others, host, _ := s.first()
	s.settle()
	died := time.Now()
	s.machines[host].PowerOff()
	if moved := s.awaitRun("web.1"); moved.Time.Sub(died) < lostAfter-time.Duration(moved.Seconds*float64(time.Second)) {
		s.t.Errorf("it moved after %s", moved.Time.Sub(died))
	}
	s.settle()
	s.expectKept(others, 2)

	leftovers, before := filepath.Join(s.machines[host].Home, ".local/state/concerto-processes/web.1"), s.servers()
	_, err := os.Stat(leftovers)
	check(s.t, err)
	s.machines[host].Restart()
	s.awaitRun("web.1")
	s.settle()
	if _, err := os.Stat(leftovers); !os.IsNotExist(err) {
		s.t.Errorf("the leftovers are still there: %v", err)
	}
	s.expectKept(before, 2)
}

func (s *selfOperating) halfFallSilent() {
	before, began := s.servers(), time.Now()
	for name := range before {
		s.machines[name[len("1@"):]].Stop()
	}
	rounds := s.loop.Await("a round well after lost_after", func(r tftest.Round) bool { return r.Time.Sub(began) > 2*lostAfter })
	last := rounds[len(rounds)-1]
	if last.Result != "degraded" || last.Changes != nil || !strings.Contains(strings.Join(last.Warnings, " "), "2 of 4 hosts do not answer") {
		s.t.Errorf("%+v", last)
	}
	for name := range before {
		s.machines[name[len("1@"):]].Restart()
	}
	s.settle()
	s.expectKept(before, 2)
}

func TestTheUnitForOperate(t *testing.T) {
	unit, err := os.ReadFile(filepath.Join(tftest.Root(), "examples/self-operating/concerto-operate@.service"))
	check(t, err)
	path := filepath.Join(t.TempDir(), "concerto-operate@shop.service")
	check(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(unit), "/usr/local/bin/terraform-provider-concerto", tftest.Binary())), 0o644))
	expect(t, "complaints", run(t, "systemd-analyze", "verify", path), "")
}
