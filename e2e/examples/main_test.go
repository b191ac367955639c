//go:build examples

// Package examples runs the example modules on real MariaDB, Galera, PostgreSQL, PgBouncer, HAProxy, etcd and apt.
package examples

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

const password = `p4ss 'word" \$x`

func TestMain(m *testing.M) {
	// The driver logs every connection that a stopped node closes.
	if err := mysql.SetLogger(log.New(io.Discard, "", 0)); err != nil {
		log.Fatal(err)
	}
	os.Exit(tftest.Main(m))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns the output of a command that must succeed.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return string(output)
}

// requirePackages also keeps the package module from installing anything on this machine.
func requirePackages(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if status := run(t, "dpkg-query", "-W", "-f", "${db:Status-Status}", name); status != "installed" {
			t.Fatalf("%s is %s; `make test-examples` installs it", name, status)
		}
	}
}

var portsTaken atomic.Int32

// freePorts returns the first of n free ports in a row. They lie below the
// range of outgoing connections, which could take one while its server restarts.
func freePorts(n int32) int {
search:
	for {
		first := 21000 + os.Getpid()%50*200 + int(portsTaken.Add(n)-n)
		for port := first; port < first+int(n); port++ {
			listener, err := net.Listen("tcp", loopback(port))
			if err != nil {
				continue search
			}
			listener.Close()
		}
		return first
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// startMachines starts SSH servers that the workspace can log in to.
func startMachines(t *testing.T, w *tftest.Workspace, names ...string) map[string]*sshtest.Server {
	t.Helper()
	servers := sshtest.StartMany(t, len(names))
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, servers[0].Key.File(t)), "TF_VAR_password="+password)
	machines := map[string]*sshtest.Server{}
	for i, server := range servers {
		machines[names[i]] = server
		server.OpenHome()
	}
	return machines
}

// copyExample makes a workspace of an example, with the modules beside it.
func copyExample(t *testing.T, cli tftest.CLI, name string) *tftest.Workspace {
	t.Helper()
	w := tftest.New(t, cli)
	check(t, os.CopyFS(w.Path("modules"), os.DirFS(filepath.Join(tftest.Root(), "examples/modules"))))
	for _, file := range strings.Fields(run(t, "git", "-C", filepath.Join(tftest.Root(), "examples"), "ls-files", "-co", "--exclude-standard", name)) {
		w.Write(file, w.Read(filepath.Join(tftest.Root(), "examples", file)))
	}
	w.Dir = w.Path(name)
	return w
}

func modulePath(name string) string { return filepath.Join(tftest.Root(), "examples/modules", name) }

func writeJSON[T any](t *testing.T, w *tftest.Workspace, name string, value T) {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	w.Write(name, string(text))
}

// site is the terraform.tfvars of an example.
// advice is in the warnings of likely mistakes, which the modules must not draw.
var advice = []string{"Warning: A script", "Warning: A place"}

type site[M any] struct {
	Machines  map[string]M `json:"machines"`
	Directory string       `json:"directory"`
	Sudo      bool         `json:"sudo"`
}

type login struct {
	Address string `json:"address"`
	User    string `json:"user"`
	SSHPort int    `json:"ssh_port"`
}

func loginOf(s *sshtest.Server) login {
	return login{Address: s.Address, User: s.User, SSHPort: s.Port}
}

func stageFile(stage string) string { return "-var-file=stages/" + stage + ".tfvars" }

// timings collects a line for each stage, and logs the table when the test ends.
type timings struct{ lines []string }

func newTimings(t *testing.T) *timings {
	t.Helper()
	table := &timings{lines: []string{fmt.Sprintf("%-16s %9s %9s %7s", "stage", "estimated", "measured", "actions")}}
	t.Cleanup(func() { t.Log("\n" + strings.Join(table.lines, "\n")) })
	return table
}

func (table *timings) add(stage string, a *tftest.Assembly, note string) {
	table.lines = append(table.lines, fmt.Sprintf("%-16s %8.1fs %8.1fs %7d  %s", stage, a.Plan.EstimatedSeconds, a.LastRun.Seconds, a.LastRun.Actions, note))
}

func openDatabase(t *testing.T, port int, secret string) *sql.DB {
	t.Helper()
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName = "tcp", loopback(port), "shop", secret, "shop"
	config.Timeout, config.ReadTimeout = 5*time.Second, time.Minute
	db, err := sql.Open("mysql", config.FormatDSN())
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func queryInt(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	check(t, db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

func listening(port int) bool {
	conn, err := net.Dial("tcp", loopback(port))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
