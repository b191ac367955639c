//go:build examples && linux

package examples

import (
	"fmt"
	"testing"
)

const postgresCalls = `
locals {
  modules   = [module.db, module.pooler]
  addresses = { a = "10.77.0.10", b = "10.77.0.11", c = "10.77.0.12" }
}
module "db" {
  source                      = "./modules/postgresql"
  name                        = "db"
  nodes                       = { for name, address in local.addresses : name => { host = name, address = address } }
  primary                     = %q
  database                    = { name = "shop", user = %q, password_secret = "shop" }
  replication_password_secret = "replication"
  %s
}
module "pooler" {
  source  = "./modules/pgbouncer"
  name    = "pooler"
  host    = "c"
  primary = module.db.primary
  %s
}`

func TestPostgreSQLOnMachines(t *testing.T) {
	t.Parallel()
	all := []string{"a", "b", "c"}
	r := newRack(t, all...)
	r.secrets["shop"], r.secrets["replication"] = password, replicationPassword
	calls := func(primary, db, pooler string) string {
		return fmt.Sprintf(postgresCalls, primary, "shop", db, pooler)
	}
	psql := func(user, server, statement string) string {
		return fmt.Sprintf("PGPASSWORD=%s timeout 5 psql -At postgresql://%s@%s/shop -c %s", shellWord(password), user, server, shellWord(statement))
	}
	pooler, rows := r.on("c").HostPort(6432), 0
	write := func() {
		t.Helper()
		rows++
		r.until("c", psql("shop", pooler, fmt.Sprintf("INSERT INTO t VALUES (%d) ON CONFLICT DO NOTHING", rows)), "INSERT 0")
		expect(t, "rows", r.on("c").Run(psql("shop", pooler, "SELECT count(*) FROM t")), fmt.Sprint(rows))
	}

	r.deployAsBefore(calls("a", "", ""))
	r.on("c").Run(psql("shop", pooler, "CREATE TABLE t (i int PRIMARY KEY)"))
	write()
	r.Apply().Omits(advice...)
	r.mainProcesses(all...)
	write()

	t.Log("After a power cut, a reboot or a crash, the primary takes writes again with no apply.")
	r.cutThePower(all...)
	write()
	r.on("a").Reboot()
	write()
	r.on("a").Run("systemctl kill --signal=KILL concerto-db.a")
	write()
	r.until("b", psql("shop", r.on("b").HostPort(5432), "SELECT count(*) FROM t"), fmt.Sprint(rows))
	r.ExpectEmptyPlan()

	t.Log("Bad settings stop nobody.")
	r.expectRefusal(calls("a", `settings = { max_conections = 150 }`, ""), all, "max_conections", "keeps running with the old ones")
	write()
	r.expectRefusal(calls("a", "", `settings = { pool_mode = "sometimes" }`), all, "pool_mode", "keeps running with the old ones")
	write()

	t.Log("A former primary that boots waits while it is cut off, and is then read-only.")
	a := r.on("a")
	a.CutLink()
	a.PowerOff()
	r.states["a"] = "lost"
	r.set(calls("b", "", "")).Apply()
	write()
	a.PowerOn()
	a.Run(": >/var/lib/concerto/db.a/server.log; systemctl restart concerto-db.a")
	r.until("a", "cat /var/lib/concerto/db.a/server.log", "waits for the others")
	expect(t, "the former primary answers", a.Holds(psql("shop", a.HostPort(5432), "SELECT 1")), false)
	a.RestoreLink()
	r.until("a", psql("shop", a.HostPort(5432), "INSERT INTO t VALUES (-1)"), "read-only transaction")
	delete(r.states, "a")
	r.set(calls("b", "", "")).Apply()
	write()
	r.until("a", psql("shop", a.HostPort(5432), "SELECT count(*) FROM t"), fmt.Sprint(rows))

	t.Log("A former user can no longer log in.")
	r.set(fmt.Sprintf(postgresCalls, "b", "clerk", "protect = false", "")).Apply()
	for _, server := range []string{pooler, a.HostPort(5432), r.on("b").HostPort(5432)} {
		r.on("c").Run(psql("clerk", server, "SELECT 1"))
		expect(t, "the former user logs in at "+server, r.on("c").Holds(psql("shop", server, "SELECT 1")), false)
	}
	r.Destroy()
	r.expectNothingLeft()
}
