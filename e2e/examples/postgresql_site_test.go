//go:build examples && linux

package examples

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

const replicationPassword = `r3pl:ica 'tion" \$y`

// shop is a database behind a pooler on the test machines, with a client that writes.
type shop struct {
	*rack
	*ledger
	pooler      string
	nodes       []string
	stopWriting func()
	// inputs override those of the module calls, as "db.primary" does.
	inputs map[string]string
}

// exampleShop has examples/postgresql, yet to be applied.
func exampleShop(t *testing.T, cli tftest.CLI) *shop {
	t.Helper()
	r := &rack{t: t, site: machines.Start(t, "a", "b", "c", "front"), Workspace: copyExample(t, cli, "postgresql")}
	r.site.Attach(r.Workspace)
	r.Env = append(r.Env, "TF_VAR_password="+password, "TF_VAR_replication_password="+replicationPassword, "TF_VAR_connect_timeout=10s")
	// The machines have the client under its version's name.
	offerPackage(r.on("front"), "postgresql-client", 15)
	logins := map[string]login{}
	for _, m := range r.site.Machines {
		logins[m.Name] = login{Address: m.Address, User: machines.User, SSHPort: 22}
	}
	writeJSON(t, r.Workspace, "terraform.tfvars.json", map[string]map[string]login{"machines": logins})
	return newShop(r, r.on("front").HostPort(5432))
}

// offerPackage puts an empty package into a machine's repository.
func offerPackage(m *machines.Machine, name string, version int) {
	m.Run(fmt.Sprintf(`mkdir -p /empty/DEBIAN; cd /srv/packages; file=%[1]s%[2]d.deb
		printf 'Package: %[1]s\nVersion: %[2]d\nArchitecture: all\nMaintainer: nobody <nobody@example.com>\nDescription: a test\n' >/empty/DEBIAN/control
		dpkg-deb --build /empty $file
		cat /empty/DEBIAN/control >>Packages
		printf 'Filename: ./%%s\nSize: %%s\nSHA256: %%s\n\n' $file $(wc -c <$file) $(sha256sum <$file | cut -c-64) >>Packages`, name, version))
}

func newShop(r *rack, pooler string) *shop {
	r.t.Helper()
	requirePackages(r.t, "postgresql-client")
	s := &shop{rack: r, ledger: &ledger{site: r.site}, pooler: pooler, nodes: []string{"a", "b", "c"}, inputs: map[string]string{}}
	r.t.Cleanup(func() {
		for _, m := range r.site.Machines {
			if r.t.Failed() {
				logs, _ := m.Try("cd /var/lib/concerto; for log in db.?/*.log pooler/*.log; do echo $log; grep -sv 'no action' $log | tail -n 20; done")
				r.t.Logf("on %s:\n%s", m.Name, logs)
			}
		}
	})
	return s
}

func (s *shop) startWriting() {
	s.t.Helper()
	s.query(s.pooler, "CREATE TABLE IF NOT EXISTS writes (id int PRIMARY KEY)")
	s.lastWrite, s.stopWriting = time.Now(), s.write(s.pooler)
	s.t.Cleanup(s.stopWriting)
}

// edit takes pairs of an input and its value in HCL. An empty value takes an edit back.
func (s *shop) edit(pairs ...string) *shop {
	for pair := range slices.Chunk(pairs, 2) {
		s.inputs[pair[0]] = pair[1]
	}
	text := ""
	for _, input := range slices.Sorted(maps.Keys(s.inputs)) {
		if module, name, _ := strings.Cut(input, "."); s.inputs[input] != "" {
			text += fmt.Sprintf("module %q {\n%s = %s\n}\n", module, name, s.inputs[input])
		}
	}
	s.Write("test_override.tf", text)
	return s
}

func (s *shop) try(user, database, statement string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	output, err := psql(ctx, s.rack.site, user, database, "-c", statement).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (s *shop) query(server, statement string) string {
	s.t.Helper()
	output, err := s.try("shop", server+"/shop", statement)
	if err != nil {
		s.t.Fatalf("%s at %s: %v\n%s", statement, server, err, output)
	}
	return output
}

func (s *shop) server(node string) string { return s.on(node).HostPort(5432) }

// admin runs a statement as the superuser.
func (s *shop) admin(node, statement string) string {
	s.t.Helper()
	return s.on(node).Run(fmt.Sprintf("psql -XAt -h /var/lib/concerto/db.%s -U postgres -c %s", node, phrase.ShellWord(statement)))
}

// roles names the node to which the pooler leads, and the others.
func (s *shop) roles() (leader string, standbys []string) {
	s.t.Helper()
	address := s.query(s.pooler, "SELECT host(inet_server_addr())")
	at := slices.IndexFunc(s.nodes, func(node string) bool { return s.on(node).Address == address })
	return s.nodes[at], slices.Delete(slices.Clone(s.nodes), at, at+1)
}

func (s *shop) leader() string {
	s.t.Helper()
	leader, _ := s.roles()
	return leader
}

// timeline counts the promotions.
func (s *shop) timeline() int64 {
	s.t.Helper()
	timeline, err := strconv.ParseInt(s.query(s.pooler, "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"), 16, 64)
	check(s.t, err)
	return timeline
}

func (s *shop) onEach(statement string, nodes ...string) (answers []string) {
	s.t.Helper()
	for _, node := range nodes {
		answers = append(answers, s.query(s.server(node), statement))
	}
	return answers
}

func (s *shop) startTimes(nodes ...string) string {
	s.t.Helper()
	return strings.Join(s.onEach("SELECT pg_postmaster_start_time()", nodes...), ", ")
}

func (s *shop) await(what string, holds func() bool) {
	s.t.Helper()
	s.rack.site.Until(what, holds)
}

func (s *shop) awaitWrites() {
	s.t.Helper()
	before := len(s.rows())
	s.await("writes through the pooler", func() bool { return len(s.rows()) >= before+5 })
}

// passed ends a stage: writes go on, every node has every row that was acknowledged, and Patroni could fail over.
func (s *shop) passed(stage string) {
	s.t.Helper()
	s.awaitWrites()
	s.awaitEveryRow()
	s.awaitSynchronous()
	s.t.Logf("%s: %s", stage, s.take())
}

func (s *shop) awaitEveryRow() {
	s.t.Helper()
	rows := s.rows()
	for _, node := range s.nodes {
		s.await("every acknowledged row on "+node, func() bool {
			time.Sleep(200 * time.Millisecond)
			answer, _ := s.try("shop", s.server(node)+"/shop", "SELECT id FROM writes ORDER BY id::text COLLATE \"C\"")
			stored := strings.Fields(answer)
			return !slices.ContainsFunc(rows, func(id int64) bool {
				_, found := slices.BinarySearch(stored, strconv.FormatInt(id, 10))
				return !found
			})
		})
	}
}

func (s *shop) awaitSynchronous() (node string) {
	s.t.Helper()
	leader := s.leader()
	s.await("a synchronous standby", func() bool {
		node, _ = s.synchronous(leader)
		return node != ""
	})
	return node
}

// synchronous names the standby that Patroni would promote, if there is one.
func (s *shop) synchronous(leader string) (node string, err error) {
	members, err := s.on(leader).Try(s.patronictl(leader) + " list --format=tsv")
	for line := range strings.Lines(members) {
		if fields := strings.Split(line, "\t"); strings.Contains(line, "Sync Standby") {
			node = strings.TrimPrefix(fields[1], "db.")
		}
	}
	return node, err
}

func (s *shop) patronictl(node string) string {
	return fmt.Sprintf("patronictl -c /var/lib/concerto/db.%s/patroni.yml", node)
}

// drop has a machine drop the incoming packets that match a rule of nftables, until the result is called.
func (s *shop) drop(node, match string) (mend func()) {
	s.t.Helper()
	s.on(node).Run("nft 'add table inet test; add chain inet test in { type filter hook input priority 0; }; add rule inet test in " + match + " drop'")
	return func() { s.on(node).Run("nft delete table inet test") }
}

// signal sends one to all processes of a node's unit.
func (s *shop) signal(node, signal string) {
	s.t.Helper()
	s.on(node).Run("systemctl kill --signal=" + signal + " concerto-db." + node)
}
