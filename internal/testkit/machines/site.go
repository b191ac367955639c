//go:build linux

// Package machines boots Debian machines with a live systemd, on a private network, for tests. It needs root.
//
// The network and the machines live in namespaces without names, so nothing outlasts the test's process.
package machines

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// User logs in to every machine with the site's key, and may use sudo without a password.
const User = "deploy"

// ClientAddress is where the machines see the CLI and the test's clients.
const ClientAddress = "10.77.0.1"

// Shared is one directory on all machines of a site, as a network file system would be.
const Shared = "/srv/shared"

// patience bounds a wait for something that should come within seconds, even on a loaded machine.
const patience = 2 * time.Minute

// Site is a network with machines on it. Every site has the same addresses, and reaches nothing else.
type Site struct {
	// Machines are in the order of their names in Start.
	Machines []*Machine
	Key      *sshtest.Key

	t       testing.TB
	network *os.File
	shared  string
}

// Start boots a machine for each name, and waits until all are up. They lose power when the test ends.
func Start(t testing.TB, names ...string) *Site {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("machines with a live systemd need root")
	}
	root, err := image()
	must(t, err)
	s := &Site{Key: sshtest.NewKey(t), t: t, shared: t.TempDir()}
	must(t, visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		s.network, err = os.Open(threadNetwork)
		return err
	}))
	t.Cleanup(func() { s.network.Close() })
	s.Run("sh", "-ec", "ip link set lo up; ip link add switch address 02:00:00:00:00:01 up type bridge; ip address add "+ClientAddress+"/24 dev switch")
	for i, name := range names {
		s.Machines = append(s.Machines, s.newMachine(name, 10+i, root))
	}
	for _, m := range s.Machines {
		m.Await()
	}
	return s
}

// Machine finds one by its name.
func (s *Site) Machine(name string) *Machine {
	s.t.Helper()
	for _, m := range s.Machines {
		if m.Name == name {
			return m
		}
	}
	s.t.Fatalf("the site has no machine %q", name)
	return nil
}

// Attach makes a workspace run its commands on the site's network, with an agent that holds the site's key.
func (s *Site) Attach(w *tftest.Workspace) {
	s.t.Helper()
	w.Prefix = s.enter()
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(s.t, s.Key.File(s.t)))
}

// Hosts is an assembly's `hosts`, in HCL.
func (s *Site) Hosts() string { return Hosts(s.Machines...) }

// Hosts is the same for some machines.
func Hosts(some ...*Machine) string {
	var hosts []string
	for _, m := range some {
		hosts = append(hosts, fmt.Sprintf("%q = { address = %q, user = %q, sudo = true }", m.Name, m.Address, User))
	}
	return "{ " + strings.Join(hosts, ", ") + " }"
}

func (s *Site) enter() []string {
	return []string{"nsenter", fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), s.network.Fd())}
}

// Command prepares a program of this computer to run on the site's network.
func (s *Site) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	words := append(append(s.enter(), program), args...)
	return exec.CommandContext(ctx, words[0], words[1:]...)
}

// Run returns the output of a Command that must succeed.
func (s *Site) Run(program string, args ...string) string {
	s.t.Helper()
	output, err := s.Command(context.Background(), program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// Dial connects from the site's network to a numeric address. It fits http.Transport and the drivers of databases.
func (s *Site) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = visit(func() error { return unix.Setns(int(s.network.Fd()), unix.CLONE_NEWNET) }, func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Until waits for a condition, and fails the test if it does not come.
func (s *Site) Until(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s", what)
		}
	}
}

const threadNetwork = "/proc/thread-self/ns/net"

// visit does some work in the network namespace that enter moves the thread to.
func visit(enter, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNetwork)
	if err != nil {
		return err
	}
	defer home.Close()
	if err := enter(); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(err) // Other goroutines would run on the wrong network.
		}
	}()
	return work()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
