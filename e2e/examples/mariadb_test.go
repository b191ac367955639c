//go:build examples

package examples

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

const clusterConfig = `
variable "machines" {}
variable "password" {}
variable "sudo" {}
variable "directory" {}
variable "nodes" {
  type    = map(string)
  default = { n1 = "a", n2 = "b", n3 = "c" }
}
variable "name" { default = "db" }
variable "seed" { default = "n1" }
variable "secret" { default = "first" }
variable "settings" {
  type    = map(string)
  default = {}
}
variable "standalone" { default = false }
variable "protect" { default = true }
variable "running" { default = true }
variable "wait" { default = 60 }

provider "concerto" { secrets = { first = var.password, second = "rotated" } }

module "db" {
  source = %q
  nodes = { for node, m in var.nodes : node => {
    host = node, address = "127.0.0.1", port = var.machines[m].sql_port, cluster_port = var.machines[m].cluster_port
  } }
  database          = { name = "shop", user = "shop", password_secret = var.secret }
  name              = var.name
  seed              = var.seed
  settings          = var.settings
  standalone        = var.standalone
  protect           = var.protect
  running           = var.running
  peer_wait_seconds = var.wait
  directory         = var.directory
  sudo              = var.sudo
}

resource "concerto_assembly" "db" {
  name      = "db"
  include   = [module.db]
  hosts     = { for node, m in var.nodes : node => { address = "127.0.0.1", port = var.machines[m].ssh_port } }
}
`

// cluster is a three-node cluster with a spare machine, to which accidents happen.
type cluster struct {
	*tftest.Workspace
	t       *testing.T
	servers map[string]*sshtest.Server
	ports   map[string]int
	rows    int
}

func (c *cluster) db(machine string) *sql.DB { return openDatabase(c.t, c.ports[machine], password) }

func (c *cluster) file(machine, node, name string) string {
	return filepath.Join(c.servers[machine].Home, "srv/db."+node, name)
}

// expectWhole writes a row on each machine, then expects every row ever written on each.
func (c *cluster) expectWhole(machines ...string) {
	c.t.Helper()
	for _, machine := range machines {
		c.rows++
		execute(c.t, c.db(machine), "INSERT INTO writes VALUES ("+strconv.Itoa(c.rows)+")")
	}
	for _, machine := range machines {
		expect(c.t, "rows on "+machine, column[int](c.t, c.db(machine), "SELECT COUNT(*) FROM writes")[0], c.rows)
		expect(c.t, "cluster size on "+machine, primarySize(c.t.Context(), c.db(machine)), len(machines))
	}
}

func (c *cluster) pid(node, machine string) int {
	c.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(c.Read(c.file(machine, node, "launched.pid"))))
	check(c.t, err)
	return pid
}

func (c *cluster) markSafe(node, machine string, mark int) {
	c.t.Helper()
	const key = "safe_to_bootstrap: "
	state := c.file(machine, node, "data/grastate.dat")
	c.Write(state, strings.Replace(c.Read(state), key+strconv.Itoa(1-mark), key+strconv.Itoa(mark), 1))
}

// leave stops a server in good order, behind the provider's back.
func (c *cluster) leave(node, machine string) {
	c.t.Helper()
	check(c.t, syscall.Kill(c.pid(node, machine), syscall.SIGTERM))
	for exists(c.file(machine, node, "server.pid")) {
		time.Sleep(20 * time.Millisecond)
	}
}

// crash kills servers as a power cut would: none sees another go.
func (c *cluster) crash(nodes map[string]string) {
	c.t.Helper()
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for node, machine := range nodes {
			check(c.t, syscall.Kill(c.pid(node, machine), signal))
		}
	}
	for _, machine := range nodes {
		for listening(c.ports[machine]) {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func TestMariaDBKeepsItsData(t *testing.T) {
	requirePackages(t, "mariadb-server", "galera-4")
	c := &cluster{Workspace: tftest.New(t, tftest.Terraform), t: t, ports: map[string]int{}}
	c.servers = startMachines(t, c.Workspace, "a", "b", "c", "d")
	vars := site[galeraMachine]{Machines: map[string]galeraMachine{}, Directory: "srv"}
	for name, server := range c.servers {
		c.ports[name] = freePorts(4)
		vars.Machines[name] = galeraMachine{login: loginOf(server), SQLPort: c.ports[name], ClusterPort: c.ports[name] + 1}
	}
	writeJSON(t, c.Workspace, "terraform.tfvars.json", vars)
	c.Configure(fmt.Sprintf(clusterConfig, modulePath("mariadb")))
	c.Apply().Omits("before it is final")
	execute(t, c.db("a"), "CREATE TABLE writes (id INT PRIMARY KEY)")
	c.expectWhole("a", "b", "c")

	t.Log("Edits that would lose the data have no plan.")
	const newSeedMachine = `-var=nodes={n1="d",n2="b",n3="c"}`
	for _, edit := range [][]string{
		{"-var=directory=elsewhere"}, {"-var=name=renamed"}, {newSeedMachine},
		{`-var=nodes={n1="a"}`, "-var=standalone=true"}, {`-var=nodes={first="a",n2="b",n3="c"}`, "-var=seed=first"},
	} {
		c.Run(append([]string{"plan", "-refresh=false"}, edit...)...).Fails("protect", "db.n1")
	}
	c.Run("plan", `-var=settings={datadir="/elsewhere"}`).Fails("may not be one that the module sets")

	t.Log("A new password restarts nothing.")
	c.Apply("-var=secret=second")
	expect(t, "behaviors", fmt.Sprint(c.State().Plan.Behaviors), "map[db.n1:[grant] db.n2:[grant] db.n3:[grant]]")
	check(t, openDatabase(t, c.ports["c"], "rotated").PingContext(t.Context()))
	c.Apply()

	t.Log("A setting that does not parse stops no node.")
	c.TryApply(`-var=settings={no_such_option=1}`).Fails("db.n1", "unknown variable")
	c.expectWhole("a", "b", "c")

	t.Log("One that keeps the server from starting stops at the first node, and reverting it brings that node back.")
	c.TryApply(`-var=settings={default_storage_engine="none"}`).Fails("db.n1", "storage engine: none")
	c.expectWhole("b", "c")
	c.Apply()
	c.expectWhole("a", "b", "c")

	t.Log("After a full stop, the last node to leave bootstraps.")
	c.Apply("-var=running=false")
	expect(t, "a node listens", listening(c.ports["a"]) || listening(c.ports["b"]) || listening(c.ports["c"]), false)
	c.Apply()
	c.expectWhole("a", "b", "c")

	t.Log("A node that is ahead does not join a cluster that was bootstrapped from a stale one.")
	c.leave("n1", "a")
	for range 20 {
		c.expectWhole("b", "c")
	}
	c.leave("n2", "b")
	c.leave("n3", "c")
	c.markSafe("n1", "a", 1)
	c.markSafe("n3", "c", 0)
	c.TryApply().Fails("db.n2", "db.n3", "transactions that the running cluster lacks")
	c.leave("n1", "a")
	check(t, os.Rename(c.file("a", "n1", "data"), c.file("a", "n1", "stale")))
	c.markSafe("n3", "c", 1)
	c.Apply()
	c.expectWhole("a", "b", "c")

	t.Log("After a power cut nobody bootstraps, least of all a seed on an empty machine.")
	c.crash(map[string]string{"n1": "a", "n2": "b", "n3": "c"})
	c.TryApply(newSeedMachine, "-var=protect=false", "-var=wait=1").Fails("an empty node never bootstraps", "not the last to stop")
	expect(t, "a node listens", listening(c.ports["d"]) || listening(c.ports["b"]) || listening(c.ports["c"]), false)
	c.markSafe("n3", "c", 1)
	c.Apply(newSeedMachine)
	c.expectWhole("d", "b", "c")

	t.Log("A node that holds another database does not join.")
	const fourNodes = `-var=nodes={n1="d",n2="b",n3="c",n4="a"}`
	precious := c.file("a", "n4", "data/ibdata1")
	c.Write(precious, "precious")
	c.TryApply(fourNodes).Fails("db.n4", "joining would erase it")
	expect(t, "the other database", c.Read(precious), "precious")
	check(t, os.Remove(precious))

	t.Log("A cluster shrinks to one node that is not its first seed.")
	last := []string{`-var=nodes={n2="b"}`, "-var=seed=n2", "-var=protect=false"}
	c.Apply(newSeedMachine, "-var=seed=n2")
	c.Apply(last...)
	c.expectWhole("b")

	t.Log("A lone node that crashed is started again.")
	c.crash(map[string]string{"n2": "b"})
	c.Apply(last...)
	c.expectWhole("b")
	c.Destroy(last...)
}
