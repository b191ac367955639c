// Package sshtest starts real SSH servers and agents for tests, on loopback,
// with keys and a HOME of their own. It needs Linux.
package sshtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Options says how a server differs from a default-configured OpenSSH.
type Options struct {
	// Config holds sshd_config lines, which win over the defaults.
	Config []string
	// Bin is a directory whose programs come first on PATH.
	Bin string
	// Key may log in. The default is a new one.
	Key *Key
	// HostAuthority signs the server's host key.
	HostAuthority *Key

	// The rest takes effect in a mount namespace, so no system file changes.

	Dropbear bool
	// LoginShell and Sh name programs on PATH. Sh stands in for /bin/sh, and
	// "busybox" also replaces every other tool.
	LoginShell, Sh string
	// NoExec mounts HOME and /tmp noexec.
	NoExec bool
	// Rebootable gives the server a boot id that Reboot changes.
	Rebootable bool
	// HomeSize, such as "1m", puts HOME on a small file system that only the server sees.
	HomeSize string
	// Password makes the account an unprivileged one with this password, and
	// Sudoers is its sudo policy. Only root can set that up.
	Password, Sudoers string
	// Colleague adds the account of that name to one with a Password. It has its own home and the same group and key.
	Colleague bool
}

// Server is one host. The test's clean-up stops it and all that it started.
type Server struct {
	Address string
	Port    int
	User    string
	Home    string
	// Key logs in. HostKey is the server's ed25519 key in authorized_keys form.
	Key     *Key
	HostKey string

	t       testing.TB
	options Options
	dir     string
	process *os.Process
	exited  chan struct{}
}

// Start starts a server.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	// Unlike t.TempDir, this is short and an unprivileged account can enter it.
	dir, err := os.MkdirTemp("", "sshtest") //nolint:usetesting // sockets lie under it, and their paths must be short
	must(t, err)
	account, err := user.Current()
	must(t, err)
	s := &Server{Address: "127.0.0.1", User: account.Username, Home: filepath.Join(dir, "home"), Key: options.Key, t: t, options: options, dir: dir}
	t.Cleanup(func() {
		s.Stop()
		s.killSessions()
		_ = os.RemoveAll(dir)
	})
	if s.Key == nil {
		s.Key = NewKey(t)
	}
	must(t, os.MkdirAll(filepath.Join(s.Home, ".ssh"), 0o700))
	s.Authorize(s.Key.Public)
	s.NewHostKey()
	s.prepareNamespace()
	// Another process may take a free port before the server does.
	for range 5 {
		s.Port = freePort(t)
		if err = s.launch(); err == nil {
			break
		}
	}
	must(t, err)
	return s
}

// StartMany starts n OpenSSH servers that accept one key.
func StartMany(t testing.TB, n int) []*Server {
	t.Helper()
	key := NewKey(t)
	servers := make([]*Server, n)
	for i := range servers {
		servers[i] = Start(t, Options{Key: key})
	}
	return servers
}

// HostPort returns the address to dial.
func (s *Server) HostPort() string { return net.JoinHostPort(s.Address, strconv.Itoa(s.Port)) }

// Authorize replaces the account's authorized_keys.
func (s *Server) Authorize(lines ...string) {
	must(s.t, os.WriteFile(filepath.Join(s.Home, ".ssh", "authorized_keys"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// NewHostKey gives the server another identity from its next start on.
func (s *Server) NewHostKey() {
	key := NewKey(s.t)
	s.HostKey = key.Public
	s.write("host_key", key.Private)
	if s.options.HostAuthority != nil {
		s.write("host_key-cert.pub", s.options.HostAuthority.certifyHost(s.t, key, s.Address))
	}
	if s.options.Dropbear {
		run(s.t, tool(s.t, "dropbearconvert"), "openssh", "dropbear", s.path("host_key"), s.path("dropbear_key"))
	}
}

// Log returns what the server has logged since it last started.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("log"))
	return string(text)
}

// Stop ends the server and its connections. Detached processes go on.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	connections := serverChildren(s.process.Pid)
	_ = s.process.Kill()
	<-s.exited
	s.process = nil
	kill(connections)
}

// Restart stops the server if it runs, and starts it on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	var err error
	for range 50 {
		if err = s.launch(); err == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	must(s.t, err)
}

// PowerOff ends the server and all that runs on the host, and lets no process see another go. Restart powers it on.
func (s *Server) PowerOff() {
	s.Stop()
	kill(s.freezeSessions())
	s.killSessions()
}

// Reboot kills all that runs on the host and brings it back, with a new boot id if it is Rebootable.
func (s *Server) Reboot() {
	s.t.Helper()
	s.Stop()
	s.killSessions()
	s.newBootID()
	s.Restart()
}

// OpenHome lets other accounts reach what is in Home. Under root, a database changes to an account of its own.
func (s *Server) OpenHome() {
	for dir := s.Home; strings.HasPrefix(dir, filepath.Clean(os.TempDir())+"/"); dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		must(s.t, err)
		must(s.t, os.Chmod(dir, info.Mode()|0o011))
	}
}

func (s *Server) launch() error {
	arguments, ready := s.openSSH(), "Server listening"
	if s.options.Dropbear {
		arguments = []string{tool(s.t, "dropbear"), "-F", "-E", "-r", s.path("dropbear_key"), "-p", s.HostPort(), "-P", s.path("pid")}
		ready = "Not backgrounding"
	}
	arguments = s.inNamespace(arguments)
	log, err := os.Create(s.path("log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Stderr = log
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	deadline := time.After(30 * time.Second)
	for !strings.Contains(s.Log(), ready) {
		select {
		case <-exited:
			s.process = nil
			return fmt.Errorf("the SSH server ended: %s", s.Log())
		case <-deadline:
			s.Stop()
			return fmt.Errorf("the SSH server did not start: %s", s.Log())
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) openSSH() []string {
	path := os.Getenv("PATH")
	if s.options.Sh == "busybox" {
		path = s.path("bin")
	}
	if s.options.Bin != "" {
		path = s.options.Bin + ":" + path
	}
	lines := append([]string{}, s.options.Config...)
	lines = append(lines,
		"ListenAddress "+s.HostPort(),
		"HostKey "+s.path("host_key"),
		"AuthorizedKeysFile "+filepath.Join(s.Home, ".ssh", "authorized_keys"),
		"PidFile none", "StrictModes no", "UsePAM no", "PermitUserRC no", "KbdInteractiveAuthentication no",
		fmt.Sprintf(`SetEnv "HOME=%s" "PATH=%s"`, s.Home, path))
	if s.options.Password == "" {
		lines = append(lines, "PasswordAuthentication no")
	}
	if s.options.HostAuthority != nil {
		lines = append(lines, "HostCertificate "+s.path("host_key-cert.pub"))
	}
	if !s.options.ownAccount() {
		// sshd starts in the real account's directory, whatever HOME says.
		lines = append(lines, `ForceCommand cd && eval "$SSH_ORIGINAL_COMMAND"`)
	}
	if s.options.Colleague {
		lines = append(lines, "Match User "+Colleague, fmt.Sprintf(`SetEnv "HOME=%s" "PATH=%s"`, s.path(Colleague), path),
			"AuthorizedKeysFile "+filepath.Join(s.path(Colleague), ".ssh", "authorized_keys"))
	}
	s.write("sshd_config", strings.Join(lines, "\n")+"\n")
	return []string{tool(s.t, "sshd"), "-D", "-e", "-f", s.path("sshd_config")}
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) write(name, content string) {
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func freePort(t testing.TB) int {
	listener, port := listen(t)
	must(t, listener.Close())
	return port
}

func listen(t testing.TB) (*net.TCPListener, int) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	address, _ := listener.Addr().(*net.TCPAddr)
	return listener, address.Port
}

// tool also looks in /usr/sbin, which is not on an ordinary user's PATH.
func tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/" + name)
	}
	if err != nil {
		t.Fatalf("this test needs %s; install it", name)
	}
	return path
}

func run(t testing.TB, program string, arguments ...string) {
	t.Helper()
	if output, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", program, err, output)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
