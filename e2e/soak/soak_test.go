//go:build soak

// Package soak disturbs many applies at random, with the real CLIs and sshd.
package soak

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

var (
	rounds = flag.Int("rounds", 200, "number of disturbed changes")
	seed   = flag.Uint64("seed", 1, "seed of the disturbances")
)

func TestMain(m *testing.M) { os.Exit(tftest.Main(m)) }

const configuration = `
variable "v" {}
provider "concerto" { credentials = { default = { private_key = file(%q) } } }
locals {
  note = "echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION.$1 $${USE_APPS-} >>'${abspath(path.root)}/log'"
  run  = "note() { ${local.note}; }; note begin; sleep 0.05; note end"
  steps = {
    start  = { from = "stopped", to = "running", run = local.run }
    stop   = { from = "running", to = "stopped", run = local.run }
    reload = { from = "running", to = "running", run = local.run }
  }
  during = ["start", "running", "stop"]
}
resource "concerto_assembly" "soak" {
  name  = "soak"
  hosts = { %s }
  types = {
    server = { initial = "stopped", transitions = local.steps, params = { v = { applied_by = ["start"] } }, provides = { service = { during = ["running"] } } }
    web    = { initial = "stopped", transitions = local.steps, uses = { db = { during = local.during } } }
    lb     = { initial = "stopped", transitions = local.steps, uses = { apps = { during = local.during, applied_by = ["reload"] } } }
  }
  instances = {
    db   = { type = "server", host = "h0", behaviors = ["start"], params = { v = var.v } }
    web  = { type = "web", host = "h1", behaviors = ["start"], connections = { db = "db.service" } }
    app1 = { type = "server", host = "h0", behaviors = ["start"], params = { v = var.v } }
    app2 = { type = "server", host = "h1", behaviors = ["start"], params = { v = var.v } }
    lb   = { type = "lb", host = "h2", behaviors = ["start"], connections = { apps = ["app1.service", "app2.service"] } }
  }
}`

// Each change is two independent chains, and the guards fix the order within each.
var chains = [][]string{
	{"web.stop", "db.stop", "db.start", "web.start"},
	{"lb.reload app2", "app1.stop", "app1.start", "lb.reload app1", "app2.stop", "app2.start", "lb.reload app1 app2"},
}

const linesPerChange = 22

type site struct {
	*tftest.Workspace
	t       *testing.T
	random  *rand.Rand
	servers []*sshtest.Server
	proxies []*sshtest.Proxy
}

var disturbances = map[string]func(s *site, p *tftest.Process){
	"SIGINT": func(_ *site, p *tftest.Process) { p.Signal(os.Interrupt) },
	"SIGINT twice": func(_ *site, p *tftest.Process) {
		p.Signal(os.Interrupt)
		time.Sleep(5 * time.Millisecond)
		p.Signal(os.Interrupt)
	},
	"SIGKILL of the CLI":              func(_ *site, p *tftest.Process) { p.Signal(os.Kill) },
	"SIGKILL of the CLI and provider": func(_ *site, p *tftest.Process) { p.Kill() },
	"SIGKILL, work directory lost": func(s *site, p *tftest.Process) {
		p.Kill()
		if err := os.RemoveAll(s.Path(".concerto")); err != nil {
			s.t.Fatal(err)
		}
	},
	"connections cut": func(s *site, _ *tftest.Process) {
		for _, proxy := range s.proxies {
			proxy.Cut()
		}
	},
	"sshd restarted": func(s *site, _ *tftest.Process) { s.servers[s.random.IntN(len(s.servers))].Restart() },
}

func TestDisturbedChangesRunEachActionOnceAndInOrder(t *testing.T) {
	for i, cli := range []tftest.CLI{tftest.Terraform, tftest.Tofu} {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			s := &site{Workspace: tftest.New(t, cli), t: t, random: rand.New(rand.NewPCG(*seed, uint64(i))), servers: sshtest.StartMany(t, 3)}
			var hosts []string
			for n, server := range s.servers {
				proxy := sshtest.StartProxy(t, server)
				s.proxies = append(s.proxies, proxy)
				hosts = append(hosts, fmt.Sprintf("h%d = { address = %q, port = %d, user = %q }", n, server.Address, proxy.Port, server.User))
			}
			s.Configure(fmt.Sprintf(configuration, s.servers[0].Key.File(t), strings.Join(hosts, ", ")))
			s.Apply("-var", "v=0")
			s.Drain("log")
			tally := map[string]int{}
			for round := range (*rounds + i) / 2 {
				tally[s.round(round+1)]++
			}
			t.Logf("%s, by disturbance: %v", cli, tally)
		})
	}
}

// round makes one change, disturbs it, and applies again. It returns what it did.
func (s *site) round(n int) string {
	value := fmt.Sprint("v=", n)
	kinds := slices.Sorted(maps.Keys(disturbances))
	kind, lines, pause := kinds[s.random.IntN(len(kinds))], 1+s.random.IntN(linesPerChange), s.random.IntN(30)
	p := s.Start("apply", "-auto-approve", "-var", value)
	for !p.Done() && strings.Count(s.Read("log"), "\n") < lines {
		time.Sleep(2 * time.Millisecond)
	}
	time.Sleep(time.Duration(pause) * time.Millisecond)
	if p.Done() {
		kind = "too late"
	} else {
		disturbances[kind](s, p)
	}
	if result := p.Wait(); !strings.HasPrefix(kind, "SIG") {
		result.OK()
	}
	s.restoreState()
	s.Apply("-var", value)
	s.ExpectEmptyPlan("-var", value)
	log := s.Drain("log")
	for _, chain := range chains {
		var want []string
		instances := map[string]bool{}
		for _, action := range chain {
			name, members, _ := strings.Cut(action, " ")
			want = append(want, strings.TrimSpace(name+".begin "+members), strings.TrimSpace(name+".end "+members))
			instances[strings.Split(name, ".")[0]] = true
		}
		got := slices.DeleteFunc(slices.Clone(log), func(line string) bool { return !instances[strings.Split(line, ".")[0]] })
		if !slices.Equal(got, want) {
			s.t.Fatalf("round %d, %s after %d lines:\n got %q\nwant %q", n, kind, lines, got, want)
		}
	}
	return kind
}

// restoreState does what a user would when the CLI was killed while it rewrote its state file.
func (s *site) restoreState() {
	if !strings.HasSuffix(strings.TrimSpace(s.Read("terraform.tfstate")), "}") {
		s.Write("terraform.tfstate", s.Read("terraform.tfstate.backup"))
	}
}
