//go:build bench && linux

package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// TestRoundTrips counts at the relay, so the machine's speed plays no part. TCP's own handshake is left out.
func TestRoundTrips(t *testing.T) {
	n := shrunk(100)
	count := func(actions int) (w work, trips int, took time.Duration) {
		c := copies(1, line(actions))
		w = work{steps: deployment(c), hostOf: spread(c.To, 1), roundTrip: roundTrip}
		took = contend(t, "concerto", 1, func(t *testing.T) time.Duration {
			s := w.start(t)
			defer func() { trips = s.relays[0].RoundTrips() }()
			return s.concerto(t, cli(), c)
		})
		return w, trips, took
	}
	_, one, took := count(1)
	row("a whole apply of one action, at 50 ms", fmt.Sprintf("%d round trips, %s", one, seconds(took)), "", "12 round trips", one <= 12)
	w, many, took := count(n)
	name, each := fmt.Sprintf("%d actions in sequence, at 50 ms", n), float64(many-one)/float64(n-1)
	row(name, fmt.Sprintf("%.2f round trips an action, %s", each, seconds(took)), "", "1.1 round trips", each <= 1.1)
	versus(name, took, "`terraform_data`", peer(t, "actions", func(t *testing.T) time.Duration { return w.terraformData(t, w.perAction()) }), 0)
	versus(name, took, "Ansible", peer(t, "ansible", func(t *testing.T) time.Duration { return w.ansible(t, w.layers()) }), 0)
}

func TestUpload(t *testing.T) {
	megabytes, path := shrunk(100), filepath.Join(t.TempDir(), "release")
	file, err := os.Create(path)
	must(t, err)
	_, err = io.CopyN(file, rand.Reader, int64(megabytes)*1e6)
	must(t, err)
	must(t, file.Close())
	w := work{hostOf: map[string]int{"part": 0}, roundTrip: roundTrip}
	apply := func(t *testing.T, s site, name string) time.Duration {
		workspace := tftest.New(t, cli())
		s.declare(t, workspace, fmt.Sprintf(`types = { part = {
		  initial     = "absent"
		  params      = { release = { kind = "upload", applied_by = ["deploy"] } }
		  transitions = { deploy = { from = "absent", to = "up", run = "ln $PARAM_RELEASE %s" } }
		} }
		instances = { part = { type = "part", host = "h0", behaviors = ["deploy"], params = { release = %q } } }`, s.trace+name, path))
		workspace.Write("main.tf", strings.Replace(workspace.Read("main.tf"), `name  = "bench"`, fmt.Sprintf("name = %q", name), 1))
		took := timed(t, "apply", func() { workspace.Apply() })
		must(t, exec.Command("cmp", path, s.trace+name).Run())
		return took
	}
	var again []time.Duration
	ours := contend(t, "concerto", *repeat, func(t *testing.T) time.Duration {
		s := w.start(t)
		took := apply(t, s, "first")
		again = append(again, apply(t, s, "second"))
		return took
	})
	theirs := contend(t, "scp", *repeat, func(t *testing.T) time.Duration {
		s := w.start(t)
		server, knownHosts := s.servers[0], filepath.Join(t.TempDir(), "known_hosts")
		must(t, os.WriteFile(knownHosts, fmt.Appendf(nil, "[%s]:%d %s\n", server.Address, s.port(0), server.HostKey), 0o600))
		scp := exec.Command("scp", "-O", "-F/dev/null", "-oIdentitiesOnly=yes", "-oIdentityAgent=none", "-oKexAlgorithms=curve25519-sha256",
			"-oUserKnownHostsFile="+knownHosts, "-i"+server.Key.File(t), fmt.Sprint("-P", s.port(0)), path, server.User+"@"+server.Address+":"+s.trace)
		took := timed(t, "scp", func() { must(t, scp.Run()) })
		must(t, exec.Command("cmp", path, s.trace).Run())
		return took
	})
	name := fmt.Sprintf("an apply that uploads %d MB, at 50 ms", megabytes)
	row(name, fmt.Sprintf("%s, %.2f × theirs", seconds(ours), ratio(ours, theirs)), "`scp` "+seconds(theirs), "1.1 × theirs", ratio(ours, theirs) <= 1.1)
	row("the same file for another assembly on that host", seconds(median(again)), "", "", true)
}

// members is an assembly's instances, spread over its hosts, of a type with a check that leaves a trace.
func (s site) members(n int, stop, start float64) string {
	return fmt.Sprintf(`types = { member = {
	  initial = "stopped"
	  params  = { release = { applied_by = ["start"] } }
	  transitions = {
	    start = { from = "stopped", to = "running", run = %q }
	    stop  = { from = "running", to = "stopped", run = %q, destructive = false }
	  }
	  provides = { api = { during = ["running"] } }
	  checks   = { running = { run = %q, fallback = "stopped" } }
	} }
	instances = { for i in range(%d) : "m${i}" => { type = "member", host = "h${i %% %d}", behaviors = ["start"], params = { release = file("release") } } }
	`, s.script("$CONCERTO_INSTANCE.start", start), s.script("$CONCERTO_INSTANCE.stop", stop), s.check("$CONCERTO_INSTANCE"), n, len(s.servers))
}

func (s site) check(member string) string { return fmt.Sprintf("echo %s >>%s.checks", member, s.trace) }

// expectChecks wants at least so many checks of each member.
func (s site) expectChecks(t *testing.T, each int) {
	t.Helper()
	text, err := os.ReadFile(s.trace + ".checks")
	must(t, err)
	for member := range s.hostOf {
		if n := strings.Count(string(text), member+"\n"); n < each {
			t.Fatalf("%s was checked %d times, want %d", member, n, each)
		}
	}
	t.Logf("%d checks", strings.Count(string(text), "\n"))
}

func fleetOf(members, hosts int) work {
	w := work{hostOf: map[string]int{}, roundTrip: roundTrip}
	for i := range members {
		w.hostOf[fmt.Sprint("m", i)] = i % hosts
	}
	return w
}

func TestGatedRoll(t *testing.T) {
	const stop, start = 1.0, 2.0
	hosts := shrunk(20)
	n, batch := 5*hosts, hosts/2
	w := fleetOf(n, hosts)
	var before []string
	for first := 0; first < n; first += batch {
		var started []string
		for i := first; i < first+batch; i++ {
			down := step{fmt.Sprint("m", i), "stop", stop, before}
			up := step{down.instance, "start", start, []string{down.name()}}
			w.steps, started = append(w.steps, down, up), append(started, up.name())
		}
		before = started
	}
	roll := func(t *testing.T, checked bool) time.Duration {
		s, workspace := w.start(t), tftest.New(t, cli())
		workspace.Write("release", "1")
		workspace.Env = append(workspace.Env, fmt.Sprint("CONCERTO_SKIP_CHECKS=", !checked))
		s.declare(t, workspace, s.members(n, stop, start)+
			fmt.Sprintf(`groups = { all = { members = [for i in range(%d) : "m${i}"], max_unavailable = %d } }`, n, batch))
		workspace.Apply()
		workspace.Drain(s.trace)
		workspace.Drain(s.trace + ".checks")
		workspace.Write("release", "2")
		took := timed(t, "apply", func() { workspace.Apply() })
		if s.verify(t); checked {
			s.expectChecks(t, n/batch)
		}
		t.Logf("of which the provider's run: %.2f s", workspace.State().LastRun.Seconds)
		return took
	}
	ours := contend(t, "concerto", 1, func(t *testing.T) time.Duration { return roll(t, true) })
	unchecked := contend(t, "unchecked", 1, func(t *testing.T) time.Duration { return roll(t, false) })
	name, over := fmt.Sprintf("a gated roll of %d members on %d hosts, %d at a time, at 50 ms", n, hosts, batch), ours.Seconds()/w.limit()
	row(fmt.Sprintf("%s; the limit is %.0f s", name, w.limit()), fmt.Sprintf("%s, %.3f × the limit", seconds(ours), over), "", "1.15 × the limit", over <= 1.15)
	overFloor(t, name, ours, func(t *testing.T) time.Duration { return w.bareRoll(t, batch) })
	row("the same roll with `skip_checks`", fmt.Sprintf("%s, %.3f × the limit", seconds(unchecked), unchecked.Seconds()/w.limit()), "", "", true)
	versus(name, ours, "Ansible with `serial`", peer(t, "ansible", func(t *testing.T) time.Duration {
		s := w.start(t)
		var playbook strings.Builder
		// Each host has one member in each play. Ansible checks only the members that it has just started.
		for play := range n / hosts {
			member := fmt.Sprintf("m{{ inventory_hostname[1:] | int + %d }}", play*hosts)
			fmt.Fprintf(&playbook, "- hosts: all\n  gather_facts: false\n  serial: %d\n  any_errors_fatal: true\n  tasks:\n", batch)
			for _, script := range []string{s.script(member+".stop", stop), s.script(member+".start", start), s.check(member)} {
				fmt.Fprintf(&playbook, "    - ansible.builtin.shell: %q\n", script)
			}
		}
		took := s.play(t, playbook.String())
		s.verify(t)
		s.expectChecks(t, 1)
		return took
	}), 0)
}

func TestChecks(t *testing.T) {
	n := shrunk(100)
	w := fleetOf(n, n)
	ours := contend(t, "concerto", 1, func(t *testing.T) time.Duration {
		s, workspace := w.start(t), tftest.New(t, cli())
		workspace.Write("release", "1")
		s.declare(t, workspace, s.members(n, 0, 0))
		workspace.Apply()
		workspace.Drain(s.trace + ".checks")
		took := medianOf(t, "empty plan", *repeat, func() { workspace.ExpectEmptyPlan() })
		s.expectChecks(t, *repeat)
		return took
	})
	name := fmt.Sprintf("an empty plan with checks on %d hosts, at 50 ms", n)
	row(name, seconds(ours), "", "", true)
	versus(name, ours, "Ansible", peer(t, "ansible", func(t *testing.T) time.Duration {
		s := w.start(t)
		took := s.play(t, fmt.Sprintf("- hosts: all\n  gather_facts: false\n  strategy: free\n  tasks:\n    - ansible.builtin.shell: %q\n",
			s.check("m{{ inventory_hostname[1:] }}")))
		s.expectChecks(t, 1)
		return took
	}), 5)
}
