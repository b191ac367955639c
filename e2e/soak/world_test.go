//go:build soak

package soak

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// shared is in both teams' states. Every action logs its beginning and its end, and fails if a file names it.
const shared = `
provider "concerto" { credentials = { default = { private_key = file(%q) } } }
locals {
  dir      = %q
  hosts    = { %s }
  exchange = { host = "h0", directory = "${local.dir}/exchange", wait = "90s" }
  run      = <<-SH
    cd '${local.dir}'
    note() { echo $CONCERTO_INSTANCE $CONCERTO_TRANSITION $1 $${PARAM_V:-none} $${USE_PEER-} >>log; }
    note begin
    sleep 0.04
    if [ -e "fail.$CONCERTO_INSTANCE.$CONCERTO_TRANSITION.$${PARAM_V:-none}" ]; then note fail; exit 1; fi
    case $CONCERTO_TRANSITION in stop) rm -f "at.$CONCERTO_INSTANCE" ;; *) echo $CONCERTO_TRANSITION >"at.$CONCERTO_INSTANCE" ;; esac
    note end
  SH
  steps = {
    start = { from = "stopped", to = "running", run = local.run }
    stop  = { from = "running", to = "stopped", run = local.run, destructive = false }
  }
  at   = "'${local.dir}'/at.$CONCERTO_INSTANCE"
  user = { initial = "stopped", transitions = local.steps, uses = { peer = { during = ["start", "running", "stop"] } } }
}
`

const dataTeam = `
variable "web" {}
variable "store" {}
variable "primary" {}
variable "far" {}
locals {
  members = ["w0", "w1", "w2", "w3"]
  server = {
    initial     = "stopped"
    transitions = local.steps
    params      = { v = { applied_by = ["start"] } }
    provides    = { service = { during = ["running"] } }
    checks      = { running = { run = "test -e ${local.at}", fallback = "stopped", healthy_within = "10s" } }
  }
}
resource "concerto_assembly" "data" {
  name     = "data"
  hosts    = merge(local.hosts, { h3 = merge(local.hosts.h3, { state = var.far }) })
  exchange = local.exchange
  exports  = { store = { port = "store.service", when_used = "ask" } }
  types = {
    server = local.server
    user   = local.user
    lb = {
      initial     = "stopped"
      transitions = merge(local.steps, { reload = { from = "running", to = "running", run = local.run } })
      uses        = { peer = { during = ["start", "running", "stop"], applied_by = ["reload"] } }
    }
    db = {
      initial = "stopped"
      transitions = merge(local.steps, {
        promote = { from = "running", to = "primary", run = local.run }
        demote  = { from = "primary", to = "running", run = local.run, destructive = false }
      })
      provides = { sql = { during = ["primary"] } }
      claims   = { "assembly:primary" = ["primary"] }
      checks   = { primary = { run = "grep -q promote ${local.at}", fallback = "running" } }
    }
  }
  groups = { web = { members = local.members, max_unavailable = 2, batches = [1], on_failure = "revert" } }
  instances = merge(
    { for i, name in local.members : name => { type = "server", host = "h${i}", behaviors = ["start"], params = { v = var.web } } },
    { for name, host in { db1 = "h1", db3 = "h3" } : name => { type = "db", host = host, behaviors = name == var.primary ? ["start", "promote"] : ["start"] } },
    {
      api   = { type = "user", host = "h2", behaviors = ["start"], connections = { peer = "${var.primary}.sql" } }
      lb    = { type = "lb", host = "h0", behaviors = ["start"], connections = { peer = formatlist("%s.service", local.members) } }
      store = { type = "server", host = "h1", behaviors = ["start"], params = { v = var.store } }
    },
  )
}`

const shopTeam = `
resource "concerto_assembly" "shop" {
  name      = "shop"
  hosts     = local.hosts
  exchange  = local.exchange
  types     = { user = local.user }
  instances = { cart = { type = "user", host = "h2", behaviors = ["start"], connections = { peer = "data/store" } } }
}`

const webCap = 2

var (
	members = []string{"w0", "w1", "w2", "w3"}
	// farInstances are on the host that is drained and lost.
	farInstances = []string{"w3", "db3"}
)

// wish is the variables of the data team.
type wish struct {
	Web     string `json:"web"`
	Store   string `json:"store"`
	Primary string `json:"primary"`
	Far     string `json:"far"`
}

// site is two teams on four hosts.
type site struct {
	t          *testing.T
	data, shop *tftest.Workspace
	random     *rand.Rand
	servers    []*sshtest.Server
	proxies    []*sshtest.Proxy
	wish       wish
	judge      *judge
	// story is what has happened in this round, for its failure to show.
	story []string
	tally map[string]int
}

func newSite(t *testing.T, cli tftest.CLI, random *rand.Rand) *site {
	s := &site{
		t: t, data: tftest.New(t, cli), shop: tftest.New(t, cli), random: random, servers: sshtest.StartMany(t, 4),
		wish: wish{Web: "0", Store: "0", Primary: "db1", Far: "up"}, judge: newJudge(), tally: map[string]int{},
	}
	var hosts []string
	for n, server := range s.servers {
		proxy := sshtest.StartProxy(t, server)
		s.proxies = append(s.proxies, proxy)
		hosts = append(hosts, fmt.Sprintf("h%d = { address = %q, port = %d, user = %q }", n, server.Address, proxy.Port, server.User))
	}
	head := fmt.Sprintf(shared, s.servers[0].Key.File(t), s.data.Dir, strings.Join(hosts, ", "))
	s.data.Configure(head + dataTeam)
	s.shop.Configure(head + shopTeam)
	s.declare()
	s.data.Apply()
	s.shop.Apply()
	s.expectWish()
	return s
}

func (s *site) declare() {
	text, err := json.Marshal(s.wish)
	s.must(err)
	s.data.Write("terraform.tfvars.json", string(text))
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// hear has the judge read the log, and one thing that the test has done to the hosts.
func (s *site) hear(events ...string) {
	s.t.Helper()
	for _, line := range append(s.data.Drain("log"), events...) {
		s.story = append(s.story, line)
		s.must(s.judge.hear(line))
	}
}

// expectWish wants the hosts to be as the variables say.
func (s *site) expectWish() {
	s.t.Helper()
	s.hear()
	s.must(s.judge.matches(s.wish))
}
