//go:build examples && linux

package examples

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/phrase"
)

const mariadbCall = `
locals {
  modules   = [module.db]
  addresses = { a = "10.77.0.10", b = "10.77.0.11", c = "10.77.0.12" }
}
module "db" {
  source   = "./modules/mariadb"
  name     = "db"
  nodes    = { for name in %s : name => { host = name, address = local.addresses[name] } }
  seed     = "a"
  database = { name = "my_shop", user = %q, password_secret = %q }
  %s
}`

// mariadbRack grows from one server to a cluster of three.
type mariadbRack struct {
	*rack
	user string
	rows int
}

func (r *mariadbRack) call(nodes, inputs string) string {
	return fmt.Sprintf(mariadbCall, nodes, r.user, "shop", inputs)
}

func (r *mariadbRack) sql(name, statement string) string {
	return fmt.Sprintf("MYSQL_PWD=%s timeout 5 mariadb -h %s -u %s -Nre %s my_shop", phrase.ShellWord(password), r.on(name).Address, r.user, phrase.ShellWord(statement))
}

// write waits until each node takes a row, and has all rows.
func (r *mariadbRack) write(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.rows++
		r.until(name, r.sql(name, fmt.Sprintf("REPLACE INTO t VALUES (%d); SET wsrep_sync_wait = @@wsrep_on; SELECT CONCAT(COUNT(*), ' rows') FROM t", r.rows)), fmt.Sprint(r.rows, " rows"))
		r.until(name, "test -e /var/lib/concerto/db."+name+"/starting || echo joined", "joined")
	}
}

func TestMariaDBOnMachines(t *testing.T) {
	t.Parallel()
	r := &mariadbRack{rack: newRack(t, "a", "b", "c"), user: "shop"}
	r.secrets["shop"], r.secrets["empty"] = password, ""
	for _, m := range r.site.Machines {
		m.Run("systemctl disable --now mariadb.socket")
	}
	r.runAlone()
	r.runAsACluster()
	r.set(r.call(`["a", "b", "c"]`, "protect = false\nrunning = false")).Apply()
	r.Destroy()
	r.expectNothingLeft()
}

func (r *mariadbRack) runAlone() {
	const alone, text = "standalone = true\n", `rack#4 "it's" \n $x`
	a := r.on("a")
	r.deployAsBefore(r.call(`["a"]`, alone))
	a.Run(r.sql("a", "CREATE TABLE t (i INT PRIMARY KEY)"))
	r.write("a")
	settings := alone + "settings = { report_host = " + hclString(r.t, text) + `, sql_mode = "'ANSI_QUOTES'", max_connections = null }`
	r.set(r.call(`["a"]`, settings)).Apply().Omits(advice...)
	expect(r.t, "the settings", a.Run(r.sql("a", "SELECT @@report_host, @@sql_mode")), text+"\tANSI_QUOTES")
	expect(r.t, "the user creates another database", a.Holds(r.sql("a", "CREATE DATABASE my2shop")), false)
	a.PowerCycle()
	r.write("a")

	r.t.Log("Bad settings and an empty password stop nothing.")
	r.expectRefusal(r.call(`["a"]`, alone+`settings = { innodb_buffer_pool_size = "1X" }`), []string{"a"}, "1X", "keeps running with the old ones")
	r.expectRefusal(fmt.Sprintf(mariadbCall, `["a"]`, r.user, "empty", settings), []string{"a"}, "is empty")
	r.write("a")

	r.t.Log("A former user can no longer log in, until it is the user again.")
	for _, user := range []string{"clerk", "shop"} {
		former := r.sql("a", "DO 1")
		r.user = user
		r.set(r.call(`["a"]`, settings)).Apply()
		r.write("a")
		expect(r.t, "the former user logs in", a.Holds(former), false)
	}
}

func (r *mariadbRack) runAsACluster() {
	const three = `["a", "b", "c"]`
	all, a := []string{"a", "b", "c"}, r.on("a")
	r.set(r.call(`["a"]`, "")).Apply()
	r.set(r.call(three, "")).Apply()
	r.write(all...)
	r.expectRefusal(r.call(three, `galera_options = { "gcache.sise" = "1G" }`), all, "gcache.sise", "keeps running with the old ones")
	r.set(r.call(three, "")).Apply()

	r.t.Log("A node that boots finds peers that came after it, and serves nobody while it is cut off.")
	a.Reboot()
	r.write(all...)
	a.CutLink()
	a.PowerOff()
	r.write("b", "c")
	a.PowerOn()
	r.until("a", "pgrep -a mariadbd", "wsrep-start-position")
	r.write("b", "c")
	expect(r.t, "a node that is cut off takes a write", a.Holds(r.sql("a", "REPLACE INTO t VALUES (-1)")), false)
	a.RestoreLink()
	r.write(all...)

	r.t.Log("After a power cut of all, the cluster returns by itself.")
	r.cutThePower(all...)
	r.write(all...)
	r.ExpectEmptyPlan()

	r.t.Log("While one of them stays off, a person has to choose the node that starts the cluster.")
	for _, name := range all {
		r.on(name).PowerOff()
	}
	a.PowerOn()
	r.on("b").PowerOn()
	r.until("a", "pgrep -a mariadbd", "wsrep-start-position")
	r.states["c"] = "lost"
	r.set(r.call(three, "peer_wait_seconds = 1")).TryApply().Fails("not the last to stop")
	a.Run("sed -i 's/safe_to_bootstrap: 0/safe_to_bootstrap: 1/' /var/lib/concerto/db.a/data/grastate.dat")
	r.set(r.call(three, "")).Apply()
	r.write("a", "b")
	r.on("c").PowerOn()
	delete(r.states, "c")
	r.set(r.call(three, "")).Apply()
	r.write(all...)

	r.t.Log("The last node to be shut down starts the cluster, but only once it can see that the others do not run.")
	for _, name := range all {
		r.on(name).Run("systemctl stop concerto-db." + name)
	}
	a.PowerOff()
	r.on("b").PowerCycle()
	r.on("c").Run(": >/var/lib/concerto/db.c/error.log")
	r.on("c").PowerCycle()
	r.until("c", "cat /var/lib/concerto/db.c/error.log", "looks for its cluster")
	expect(r.t, "a server starts while a peer is silent", r.on("c").Holds("sleep 10; pgrep mariadbd"), false)
	a.PowerOn()
	r.write(all...)

	r.t.Log("Nodes that were stopped stay so.")
	r.set(r.call(three, "running = false")).Apply()
	a.Reboot()
	expect(r.t, "units", a.Run("systemctl list-units --no-legend 'concerto-*'"), "")
}
