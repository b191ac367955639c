//go:build examples && linux

package examples

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestPostgreSQLFailures(t *testing.T) {
	t.Parallel()
	s := exampleShop(t, tftest.Terraform)
	s.Apply().Omits(advice...).Omits("Unattended failover")
	s.startWriting()
	s.passed("deployed")
	s.expectLocks()

	s.on("a").PowerOff()
	s.awaitWrites()
	t.Logf("the primary's machine dies: %s", s.take())
	s.on("a").PowerOn()
	s.passed("it returns")

	leader, _ := s.roles()
	before := s.startTimes(s.nodes...)
	s.OperateOnce("applied")
	expect(t, "the servers after operate", s.startTimes(s.nodes...), before)
	expect(t, "the leader after operate", s.leader(), leader)
	expect(t, "the address for direct users", s.State().Status["db-cluster"].Outputs["address"], s.on(leader).Address)

	rogue := s.awaitSynchronous()
	s.on(rogue).Run("truncate -s 0 /var/lib/concerto/db.?/patroni.log")
	s.admin(rogue, "SELECT pg_promote(false)")
	s.underDirectWrites(func() {
		s.await("Patroni to take the promotion back", func() bool {
			return s.on(rogue).Holds("sed -n '/pg_rewind exit code/,$p' /var/lib/concerto/db.?/patroni.log | grep -q 'no action'")
		})
	})
	s.Apply()
	expect(t, "the leader", s.leader(), leader)
	s.passed("a standby is promoted by hand")

	s.outlastReceiveWAL()
	s.cutThePower("a", "b", "c", "front")
	// The first client may wait for ever for an answer from before the cut.
	defer s.write(s.pooler)()
	s.passed("a power cut")
}

func TestPostgreSQLPartitions(t *testing.T) {
	t.Parallel()
	s := exampleShop(t, tftest.Terraform)
	s.foundOnASecondTry()
	s.startWriting()

	leader := s.leader()
	mend := s.drop(leader, "ip saddr "+s.on(s.awaitSynchronous()).Address)
	s.underDirectWrites(s.awaitWrites)
	mend()
	s.passed("cut off from one standby")

	leader, standbys := s.roles()
	mend = s.drop(leader, fmt.Sprintf("ip saddr { %s, %s }", s.on(standbys[0]).Address, s.on(standbys[1]).Address))
	s.underDirectWrites(s.awaitWrites)
	mend()
	s.passed("cut off from both")

	leader, _ = s.roles()
	s.signal(leader, "STOP")
	s.underDirectWrites(func() {
		s.awaitWrites()
		s.signal(leader, "CONT")
		s.awaitWrites()
	})
	s.passed("the primary hangs")
}

// foundOnASecondTry has the first primary make its data and fail to start, and then names another.
func (s *shop) foundOnASecondTry() {
	s.t.Helper()
	s.on("a").Run("systemd-run -q -u squatter python3 -m http.server 8008")
	s.edit("db.peer_wait_seconds", "30").TryApply().Fails("db.a.start", "8008")
	s.on("a").Run("test -s /var/lib/concerto/db.a/data/PG_VERSION")
	s.on("a").Run("systemctl stop squatter")
	s.edit("db.primary", `"b"`, "db.peer_wait_seconds", "").Apply()
	expect(s.t, "the leader", s.leader(), "b")
}

// underDirectWrites has clients write to every server itself. If two of them acknowledged, the rows of one would be lost.
func (s *shop) underDirectWrites(work func()) {
	for _, node := range s.nodes {
		defer s.write(s.server(node))()
	}
	work()
}

func (s *shop) expectLocks() {
	s.t.Helper()
	a := s.on("a")
	for _, target := range []string{a.HostPort(8008) + "/cluster", a.HostPort(25432) + "/version", a.HostPort(26432) + "/members"} {
		a.Run("cd /var/lib/concerto/db.a; curl -fsS --http1.1 --cacert authority.pem --cert identity.pem --key identity.key https://" + target)
		expect(s.t, "a stranger gets "+target, s.on("front").Holds("curl -fsk --http1.1 https://"+target+" || curl -fs http://"+target), false)
	}
	for _, login := range []string{"shop@" + s.pooler + "/shop", "pgbouncer@" + s.pooler + "/pgbouncer", "postgres@" + s.server("a") + "/postgres"} {
		expect(s.t, "a stranger logs in as "+login, s.on("front").Holds("psql -w postgresql://"+login+" -c ''"), false)
	}
}

func (s *shop) expectKeyOnlyOnHosts() {
	s.t.Helper()
	key := s.on("a").Run("cat /var/lib/concerto/db.a/cluster.key")
	expect(s.t, "the key on c", s.on("c").Run("cat /var/lib/concerto/db-etcd.c/cluster.key"), key)
	for instance, outputs := range s.State().SensitiveOutputs {
		expect(s.t, "the sensitive outputs of "+instance, len(outputs), 0)
	}
	expect(s.t, "the state holds the key", strings.Contains(s.Read("terraform.tfstate"), key), false)
	expect(s.t, "the receipts with the key", s.on("a").Run("grep -rlF -- "+phrase.ShellWord(key)+" /home/deploy/.concerto || [ $? = 1 ]"), "")
}

func (s *shop) outlastReceiveWAL() {
	s.t.Helper()
	leader, standbys := s.roles()
	successor := standbys[1]
	// The synchronous one is cut off last. Otherwise Patroni may turn to the other, and keep its name when that has gone too.
	if standbys[0] == s.awaitSynchronous() {
		slices.Reverse(standbys)
	}
	s.on("front").Run(fmt.Sprintf("mkdir /wal; systemd-run -q -u wal -E PGPASSWORD=%s pg_receivewal --synchronous -D /wal -h %s -U replicator",
		phrase.ShellWord(replicationPassword), s.on(leader).Address))
	senders := func(want string) {
		s.await("the receivers "+want, func() bool {
			return s.admin(leader, "SELECT string_agg(DISTINCT left(application_name, 2), ',') FROM pg_stat_replication") == want
		})
	}
	senders("db,pg")
	mends := []func(){s.drop(standbys[0], "tcp sport 5432"), s.drop(standbys[1], "tcp sport 5432")}
	senders("pg")
	rows, before := len(s.rows()), s.startTimes(s.nodes...)
	s.Run("apply", "-refresh-only", "-auto-approve").OK()
	for _, node := range s.nodes {
		expect(s.t, "the condition of "+node+" while no standby streams", s.State().Status["db."+node].Condition, "degraded")
	}
	expect(s.t, "the rows that are acknowledged while no standby streams", len(s.rows()), rows)
	expect(s.t, "the servers", s.startTimes(s.nodes...), before)
	s.awaitNoSynchronous(leader)
	s.on(leader).PowerOff()
	mends[0]()
	mends[1]()
	s.edit("db.primary", fmt.Sprintf("%q", successor)).Apply(fmt.Sprintf(`-var=states={%s="lost"}`, leader))
	s.awaitWrites()
	expect(s.t, "the leader", s.leader(), successor)
	s.on(leader).PowerOn()
	s.passed("pg_receivewal streams, both standbys lag, and the primary dies")
}

// awaitNoSynchronous returns once Patroni no longer knows which standby has every commit, so that a failover takes a person.
func (s *shop) awaitNoSynchronous(leader string) {
	s.t.Helper()
	s.await("Patroni to name no standby", func() bool {
		node, err := s.synchronous(leader)
		return err == nil && node == ""
	})
}

func TestPostgreSQLFindsAnHeirForALostPrimary(t *testing.T) {
	t.Parallel()
	s := exampleShop(t, tftest.Terraform)
	s.edit("db.settings", `{ wal_sender_timeout = "10s" }`).Apply()
	s.startWriting()
	s.passed("deployed")
	mends := []func(){s.drop("b", "tcp sport 5432"), s.drop("c", "tcp sport 5432")}
	s.awaitNoSynchronous("a")
	s.on("a").PowerOff()
	for _, mend := range mends {
		mend()
	}
	s.Apply(`-var=states={a="lost"}`)
	s.nodes = []string{"b", "c"}
	s.passed("no successor is named")
}

func TestPostgreSQLChanges(t *testing.T) {
	t.Parallel()
	s := exampleShop(t, tftest.Terraform)
	s.Apply(`-var=states={c="drained"}`, "-var=replication_password=first")
	s.startWriting()
	s.Apply()
	s.passed("founded without c, which joins with a new password")
	s.expectKeyOnlyOnHosts()
	all := func(statement string) string { return strings.Join(s.onEach(statement, s.nodes...), " ") }

	before, timeline := s.startTimes(s.nodes...), s.timeline()
	s.edit("db.settings", `{ work_mem = "8MB", default_transaction_isolation = "serializable" }`).Apply("-var=replication_password=mistyped")
	expect(t, "work_mem", s.query(s.pooler, "SHOW work_mem"), "8MB")
	s.edit("db.settings", `{ shared_preload_libraries = "missing" }`).TryApply().Fails("missing", "keeps running with the old ones")
	s.edit("db.settings", `{ max_wal_senders = 0 }`).TryApply().Fails("Patroni needs at least")
	s.edit("db.settings", "", "db.bin_directory", `"/usr/lib/postgresql/16/bin"`).Run("plan").Fails("new major version", "pg_dump")
	s.edit("db.bin_directory", "", "pooler.settings", `{ pool_mode = "sometimes" }`).TryApply().Fails("pool_mode", "keeps running with the old ones")
	s.edit("pooler.settings", "").Apply()
	expect(t, "the servers after reloads and bad edits", s.startTimes(s.nodes...), before)
	s.passed("reloads and bad edits")

	// Patroni would resume a replay that was only paused.
	replay := s.admin("c", "SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'")
	s.on("c").Run("kill -STOP " + replay)
	s.edit("db.primary", `"c"`).TryApply().Fails("switchover is refused")
	s.edit("db.primary", "").TryApply(`-var=states={b="drained"}`).Fails("db.c")
	s.on("c").Run("kill -CONT " + replay)
	s.Apply()
	expect(t, "the servers after refusals", s.startTimes(s.nodes...), before)
	s.passed("a standby lags")

	s.edit("db.primary", `"b"`, "db.settings", "{ max_connections = 150 }").Apply()
	expect(t, "max_connections", all("SHOW max_connections"), "150 150 150")
	expect(t, "the leader", s.leader(), "b")
	expect(t, "the timeline", s.timeline(), timeline+1)
	starts := s.onEach("SELECT extract(epoch FROM pg_postmaster_start_time())", s.nodes...)
	expect(t, "the last start", slices.Max(starts), starts[0])
	s.passed("max_connections with a new primary")

	const drained = `-var=states={b="drained"}`
	s.Apply(drained).Omits("fail their checks")
	expect(t, "the address for direct users after a drain", s.State().Status["db-cluster"].Outputs["address"], s.on(s.leader()).Address)
	s.ExpectEmptyPlan(drained)
	s.nodes = []string{"a", "c"}
	s.passed("the primary's machine is drained")
}

func TestPostgreSQLGoesOnAfterKilledApplies(t *testing.T) {
	t.Parallel()
	s := exampleShop(t, tftest.Terraform)
	killWhen := func(what string, holds func() bool) {
		apply := s.Start("apply", "-auto-approve")
		apply.Until(what, holds)
		apply.Kill()
		check(t, os.RemoveAll(s.Path(".concerto")))
		s.Apply()
	}
	killWhen("the first data", func() bool {
		_, err := s.on("a").Try("sleep 0.3; ls /var/lib/concerto/db.a/*/PG_VERSION")
		return err == nil
	})
	s.startWriting()
	s.passed("a kill in the first apply")

	pids := func() string {
		one, _ := s.on("b").Try("sleep 0.3; head -n1 /var/lib/concerto/db.b/*/postmaster.pid")
		other, _ := s.on("c").Try("head -n1 /var/lib/concerto/db.c/*/postmaster.pid")
		return one + other
	}
	before := pids()
	s.edit("db.settings", "{ max_connections = 150 }")
	killWhen("a standby's restart", func() bool { return pids() != before })
	expect(t, "max_connections", strings.Join(s.onEach("SHOW max_connections", s.nodes...), " "), "150 150 150")
	s.passed("a kill in a roll")
}

func TestPostgreSQLBackups(t *testing.T) {
	t.Parallel()
	s := exampleShop(t, tftest.Terraform)
	s.Apply()
	s.startWriting()
	for _, node := range s.nodes {
		s.on(node).Run("install -d -o postgres /srv/own " + machines.Shared)
	}
	s.edit("db.backup", `{ options = { repo1-path = "/srv/own" } }`).TryApply().Fails("repository is refused")
	s.edit("db.backup", fmt.Sprintf("{ options = { repo1-path = %q } }", machines.Shared)).Apply()
	s.on("a").Run("systemctl is-active concerto-db.a-backup.timer")
	s.Apply(`-var=run=["db:backup"]`)
	expect(t, "the backups", s.on("a").Run("ls "+machines.Shared+"/backup/db | grep -c F$"), "2")
	s.stopWriting()
	moment := s.query(s.pooler, "SELECT now()")
	s.query(s.pooler, "DROP TABLE writes")
	s.edit("db.restore", fmt.Sprintf("{ id = 1, time = %q }", moment)).Run("plan").Fails("protect")
	expect(t, "the restore is destructive", slices.Contains(s.edit("db.protect", "false").SavePlan().Plan.Destructive, "db.a.restore"), true)
	s.Apply()
	s.startWriting()
	s.passed("a restore")
	s.on("c").Run("test -s /var/lib/concerto/db.c/data.replaced-*/PG_VERSION")
	s.ExpectEmptyPlan()
}

// formerShop has the package minor stand for that of PostgreSQL.
const formerShop = `
locals { modules = [module.db, module.pooler, module.minor] }
module "minor" {
  source  = "./modules/package"
  package = "minor"
  hosts   = ["a", "b", "c"]
}
module "db" {
  source = "./modules/postgresql"
  name   = "db"
  nodes = { for i, name in %s : name => {
    host = name, address = "10.77.0.1${i}", package = module.minor.installed[name]
  } }
  primary                     = "a"
  protect                     = false
  database                    = { name = "shop", user = "shop", password_secret = "shop" }
  replication_password_secret = "replication"
}
module "pooler" {
  source  = "./modules/pgbouncer"
  name    = "pooler"
  host    = "a"
  primary = module.db.primary
}`

func TestPostgreSQLFromTheFormerRelease(t *testing.T) {
	t.Parallel()
	r := newRack(t, "a", "b", "c")
	r.secrets["shop"], r.secrets["replication"] = password, replicationPassword
	s := newShop(r, r.on("a").HostPort(6432))
	publish := func(version int) {
		for _, node := range s.nodes {
			offerPackage(s.on(node), "minor", version)
		}
	}
	publish(1)
	s.deployAsBefore(fmt.Sprintf(formerShop, `["a", "b", "c"]`))
	s.startWriting()
	before := s.startTimes("a")
	s.Apply().Omits(advice...)
	expect(t, "the primary after the takeover", s.startTimes("a"), before)
	s.passed("taken over")

	publish(2)
	s.edit("minor.package_version", `"2"`).Apply()
	var starts []time.Time
	for _, start := range s.onEach("SELECT to_json(pg_postmaster_start_time())#>>'{}'", "b", "c", "a") {
		at, err := time.Parse(time.RFC3339, start)
		check(t, err)
		starts = append(starts, at)
	}
	expect(t, "the nodes restart in turn, and the primary last", slices.IsSortedFunc(starts, time.Time.Compare), true)
	s.passed("a new minor version")

	s.set(fmt.Sprintf(formerShop, `["a", "b"]`)).Apply().Says("Unattended failover")
	s.nodes = s.nodes[:2]
	s.passed("a node is removed")
	const leftovers = "! grep -rlsF -e r3pl -e p4ss -e 'PRIVATE KEY' /var/lib/concerto; find /etc/systemd/system -name 'concerto-*'"
	expect(t, "secrets and units on c", s.on("c").Run(leftovers), "")

	s.edit("db.etcd", `["a", "b", "c"]`).Apply().Omits("Unattended failover")
	expect(t, "the members of etcd that Patroni knows", s.on("a").Run("grep -c :25432 /var/lib/concerto/db.a/patroni.yml"), "3")
}

const plainShop = `
locals { modules = [module.db, module.pooler] }
locals { tls = { certificate = file("server.pem"), key_secret = "server" } }
module "db" {
  source                      = "./modules/postgresql"
  name                        = "db"
  nodes                       = { a = { host = "a", address = "10.77.0.10" } }
  primary                     = "a"
  synchronous_standbys        = 0
  database                    = { name = "shop", user = "shop", password_secret = "shop" }
  databases                   = { Books = { owner = "clerk" } }
  users                       = { clerk = { password_secret = "shop" } }
  replication_password_secret = "replication"
  tls                         = merge(local.tls, { ca = file("ca.pem") })
  backup                      = { options = { repo1-path = "/home/deploy/backups" } }
  sudo                        = false
  protect                     = false
  directory                   = "my srv"
}
module "pooler" {
  source    = "./modules/pgbouncer"
  name      = "pooler"
  host      = "a"
  primary   = module.db.primary
  tls       = local.tls
  sudo      = false
  directory = "my srv"
}`

func TestPostgreSQLWithoutRoot(t *testing.T) {
	t.Parallel()
	r := newRack(t, "a")
	r.secrets["shop"], r.secrets["replication"] = password, replicationPassword
	r.issueCertificate("server", r.on("a").Address)
	s := newShop(r, r.on("a").HostPort(6432))
	logsIn := func(user, database string) (answers [2]bool) {
		for i, server := range []string{s.pooler, s.server("a")} {
			_, err := s.try(user, server+"/"+database, "SELECT 1")
			answers[i] = err == nil
		}
		return answers
	}
	s.set(plainShop).Apply().Omits(advice...)
	expect(t, "a further user logs in", logsIn("clerk", "Books?sslmode=require"), [2]bool{true, true})
	expect(t, "a user logs in without TLS", logsIn("shop", "shop?sslmode=disable"), [2]bool{})
	s.query(s.pooler, "CREATE TABLE kept AS SELECT 'a row' AS row")

	s.on("a").PowerCycle()
	s.edit("db.users", "{}", "db.databases", "{}").Apply(`-var=run=["db:backup"]`)
	expect(t, "a former user logs in", logsIn("clerk", "Books"), [2]bool{})

	t.Log("A first deployment restores a site that is lost whole.")
	s.Destroy()
	s.on("a").Run("rm -r '/home/deploy/my srv'")
	s.edit("db.restore", `{ id = "site" }`).Apply()
	expect(t, "the restored row", s.query(s.pooler, "SELECT row FROM kept"), "a row")
	s.ExpectEmptyPlan()
}

const movingShop = `
locals { modules = [module.db] }
module "db" {
  source                      = "./modules/postgresql"
  name                        = "db"
  nodes                       = { %[1]s = { host = %[1]q, address = %[2]q } }
  primary                     = %[1]q
  synchronous_standbys        = 0
  database                    = { name = "shop", user = "shop", password_secret = "shop" }
  replication_password_secret = "replication"
  protect                     = false
}`

func TestPostgreSQLMovesToOtherHostsInOneEdit(t *testing.T) {
	t.Parallel()
	r := newRack(t, "a", "b")
	s := newShop(r, "")
	applyOn := func(node, replication string) {
		r.secrets["shop"], r.secrets["replication"] = password, replication
		s.set(fmt.Sprintf(movingShop, node, r.on(node).Address)).Apply()
	}
	applyOn("a", "first")
	s.query(s.server("a"), "CREATE TABLE kept AS SELECT 'a row' AS row")
	applyOn("a", replicationPassword)
	applyOn("b", replicationPassword)
	expect(t, "the address for direct users", s.State().Status["db-cluster"].Outputs["address"], r.on("b").Address)
	expect(t, "the row", s.query(s.server("b"), "SELECT row FROM kept"), "a row")
	expect(t, "keys on the former host", r.on("a").Run("find /var/lib/concerto -name '*.key*'"), "")
}
