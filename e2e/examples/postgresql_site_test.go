//go:build examples

package examples

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

const replicationPassword = `r3pl:ica 'tion" \$y`

// faultyPgCtl refuses a command while the file refuse-<command>.<instance> lies beside it, fails after it
// while spoil-<command>.<instance> does, and holds it back while hold-<command>.<instance> does.
const faultyPgCtl = `#!/bin/sh
bin=$(dirname "$0") what=$1.$CONCERTO_INSTANCE
[ ! -e "$bin/refuse-$what" ] || { echo "pg_ctl: this test refuses to $1" >&2; exit 1; }
while [ -e "$bin/hold-$what" ]; do echo held >"$bin/hold-$what"; sleep 0.05; done
%q "$@" && [ ! -e "$bin/spoil-$what" ]
`

type postgresMachine struct {
	login
	SQLPort int `json:"sql_port"`
}

// shop is the postgresql example on four machines, with a client.
type shop struct {
	*tftest.Workspace
	*shopper
	t        *testing.T
	machines map[string]*sshtest.Server
	// servers has the ports of PostgreSQL, by machine.
	servers map[string]int
	pooler  int
	table   *timings

	// The example's variables.
	primary          string
	states, settings map[string]string
}

func deployShop(t *testing.T) *shop {
	t.Helper()
	requirePackages(t, "postgresql", "postgresql-client", "pgbouncer")
	s := &shop{
		Workspace: copyExample(t, tftest.Terraform, "postgresql"), t: t, servers: map[string]int{}, table: newTimings(t),
		primary: "a", states: map[string]string{}, settings: map[string]string{},
	}
	s.machines = startMachines(t, s.Workspace, "a", "b", "c", "front")
	s.Env = append(s.Env, "TF_VAR_replication_password="+replicationPassword, "TF_VAR_connect_timeout=2s")
	vars := site[postgresMachine]{Machines: map[string]postgresMachine{}, Directory: "my srv"}
	for name, machine := range s.machines {
		t.Cleanup(machine.PowerOff)
		s.servers[name] = freePorts(1)
		vars.Machines[name] = postgresMachine{login: loginOf(machine), SQLPort: s.servers[name]}
	}
	s.pooler = s.servers["front"]
	delete(s.servers, "front")
	writeJSON(t, s.Workspace, "terraform.tfvars.json", vars)

	bin := filepath.Join(s.machines["front"].Home, "bin")
	linkPrograms(t, bin)
	account := s.machines["a"].User
	if os.Getuid() == 0 {
		account = "postgres"
	}
	s.Write("test_override.tf", fmt.Sprintf("module \"db\" {\n bin_directory = %q\n peer_wait_seconds = 20\n os_user = %q\n}\n", bin, account))

	s.Apply(s.vars()...).Omits(advice...)
	s.table.add("deploy", s.State(), "")
	client := psql{program: filepath.Join(bin, "psql"), password: password}
	client.query(t, s.pooler, "CREATE TABLE writes (id int PRIMARY KEY)")
	s.shopper = startShopper(t, client, s.pooler, s.servers)
	s.awaitWrites(t)
	return s
}

// linkPrograms fills a directory with PostgreSQL's programs, and faultyPgCtl.
func linkPrograms(t *testing.T, dir string) {
	t.Helper()
	installed, err := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	check(t, err)
	programs, err := filepath.Glob(filepath.Join(filepath.Dir(slices.Max(installed)), "*"))
	check(t, err)
	check(t, os.Mkdir(dir, 0o755))
	for _, program := range programs {
		if link := filepath.Join(dir, filepath.Base(program)); filepath.Base(program) == "pg_ctl" {
			check(t, os.WriteFile(link, fmt.Appendf(nil, faultyPgCtl, program), 0o755))
		} else {
			check(t, os.Symlink(program, link))
		}
	}
}

func (s *shop) vars(more ...string) []string {
	states, err := json.Marshal(s.states)
	check(s.t, err)
	settings, err := json.Marshal(s.settings)
	check(s.t, err)
	return append([]string{"-var=primary=" + s.primary, "-var=states=" + string(states), "-var=settings=" + string(settings)}, more...)
}

// fault arms faultyPgCtl on a machine, and returns the file to remove.
func (s *shop) fault(machine, name string) string {
	file := filepath.Join(s.machines["front"].Home, "bin", name+".db."+machine)
	s.Write(file, "")
	check(s.t, os.Chmod(file, 0o666))
	return file
}

// apply applies the variables, and expects the servers in one of those lists to have been writable, in that order.
func (s *shop) apply(stage string, writable ...string) sightings {
	s.t.Helper()
	s.Apply(s.vars()...)
	seen := s.expectService(stage, s.primary, writable...)
	state := s.State()
	s.table.add(stage, state, fmt.Sprintf("%d writes, %d errors, longest pause %.1fs", seen.writes, seen.errors, seen.longestPause.Seconds()))
	expect(s.t, stage+": torn down", strings.Join(state.Plan.TornDown, " "), "")
	for name, port := range s.servers {
		if s.states[name] == "" && name != s.primary {
			rows := s.rows()
			await(s.t, stage+": all rows on "+name, func() bool { return len(s.lacks(s.t, port, rows)) == 0 })
			expect(s.t, stage+": "+name+" streams from", s.source(name), s.primary)
		}
	}
	return seen
}

// expectService expects the pooler to serve from a server that has every acknowledged row.
func (s *shop) expectService(stage, primary string, writable ...string) sightings {
	s.t.Helper()
	s.awaitWrites(s.t)
	expect(s.t, stage+": the port behind the pooler", s.query(s.t, s.pooler, "SHOW port"), strconv.Itoa(s.servers[primary]))
	expect(s.t, stage+": acknowledged rows that are lost", fmt.Sprint(s.lacks(s.t, s.pooler, s.rows())), "[]")
	seen := s.take()
	expect(s.t, stage+": writable at the same time", seen.together, "")
	if got := strings.Join(seen.writable, " "); !slices.Contains(writable, got) {
		s.t.Fatalf("%s: the writable servers were %q, want one of %q", stage, got, writable)
	}
	return seen
}

func (s *shop) expectStandbys(when string, machines ...string) {
	s.t.Helper()
	for _, name := range machines {
		expect(s.t, name+" is read-only "+when, s.query(s.t, s.servers[name], "SELECT pg_is_in_recovery()"), "t")
	}
}

func (s *shop) file(machine, name string) string {
	return filepath.Join(s.machines[machine].Home, "my srv/db."+machine, name)
}

// source names the server that a standby is pointed at.
func (s *shop) source(machine string) string {
	for name, port := range s.servers {
		if strings.Contains(s.Read(s.file(machine, "source.conf")), fmt.Sprintf("port=%d ", port)) {
			return name
		}
	}
	return ""
}

// freshCopies counts how often a server's data has been replaced.
func (s *shop) freshCopies(machine string) int {
	kept, err := filepath.Glob(s.file(machine, "data.replaced-*"))
	check(s.t, err)
	return len(kept)
}

// cutOff keeps a standby from receiving anything. What is sent to it until the returned function is called is lost.
func (s *shop) cutOff(machine string) func() {
	pid, err := strconv.Atoi(s.query(s.t, s.servers[machine], "SELECT pid FROM pg_stat_wal_receiver"))
	check(s.t, err)
	check(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	return func() {
		check(s.t, syscall.Kill(pid, syscall.SIGTERM))
		check(s.t, syscall.Kill(pid, syscall.SIGCONT))
	}
}

// expectNoPasswords reads Terraform's directory, with the state and the actions' logs, and the servers' logs.
func (s *shop) expectNoPasswords() {
	s.t.Helper()
	files := []string{filepath.Join(s.machines["front"].Home, "my srv/pooler/pgbouncer.log")}
	for name := range s.servers {
		files = append(files, s.file(name, "server.log"))
	}
	check(s.t, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	}))
	for _, file := range files {
		// The beginnings of the passwords look the same however they are quoted.
		if text := s.Read(file); strings.Contains(text, "p4ss ") || strings.Contains(text, "ica '") {
			s.t.Errorf("%s holds a password", file)
		}
	}
}
