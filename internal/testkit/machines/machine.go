//go:build linux

package machines

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
)

// Machine is a container with its own disk, network stack, systemd and OpenSSH server.
type Machine struct {
	Name, Address string

	site              *Site
	number            int
	image, disk, link string

	mu sync.Mutex
	// process is the first of the machine's outer process namespace, so that its end is the end of all. It is nil between boots.
	process *os.Process
	off     bool
	cut     bool
	// halted is closed when the machine has stopped for good, and failure then says why, unless it was meant to.
	halted  chan struct{}
	failure error
}

func (s *Site) newMachine(name string, number int, image string) *Machine {
	s.t.Helper()
	m := &Machine{
		Name: name, Address: fmt.Sprintf("10.77.0.%d", number),
		site: s, number: number, image: image, disk: s.t.TempDir(), link: fmt.Sprintf("link%d", number),
	}
	must(s.t, os.Mkdir(filepath.Join(m.disk, "root"), 0o755))
	for path, content := range map[string]string{
		"etc/hostname":                      name + "\n",
		"etc/hosts":                         "127.0.0.1 localhost " + name + "\n",
		"etc/ssh/authorized_keys":           s.Key.Public + "\n",
		"etc/ssh/sshd_config.d/00-key.conf": "AuthorizedKeysFile /etc/ssh/authorized_keys\n",
		// The image's keys would be those of every machine.
		"etc/ssh/host_key":                   sshtest.NewKey(s.t).Private,
		"etc/ssh/sshd_config.d/00-host.conf": "HostKey /etc/ssh/host_key\n",
	} {
		path = filepath.Join(m.disk, "changes", path)
		must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(s.t, os.WriteFile(path, []byte(content), 0o644))
	}
	must(s.t, os.Chmod(filepath.Join(m.disk, "changes/etc/ssh/host_key"), 0o600))
	m.switchOn()
	s.t.Cleanup(m.PowerOff)
	return m
}

// HostPort joins the machine's address and a port.
func (m *Machine) HostPort(port int) string { return net.JoinHostPort(m.Address, strconv.Itoa(port)) }

// Try runs a script as root with `sh -e`, and returns what it prints, without the last line break.
// It needs no network, and any goroutine may call it. A process that is to stay must be started by systemd.
func (m *Machine) Try(script string) (string, error) {
	pid, err := m.initPid()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nsenter", "--target", pid, "--all", "--root", "--wd", "/bin/sh", "-ec", script)
	cmd.Env, cmd.WaitDelay = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8"}, time.Second
	output, err := cmd.CombinedOutput()
	return strings.TrimSuffix(string(output), "\n"), err
}

// Run is Try for a script that must succeed.
func (m *Machine) Run(script string) string {
	m.site.t.Helper()
	output, err := m.Try(script)
	if err != nil {
		m.site.t.Fatalf("on %s: %s: %v\n%s", m.Name, script, err, output)
	}
	return output
}

// Holds reports whether a script succeeds.
func (m *Machine) Holds(script string) bool {
	_, err := m.Try(script)
	return err == nil
}

// initPid finds systemd. Before it has started, a script could land in this computer's own file system.
func (m *Machine) initPid() (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", m.process.Pid))
		for pid := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + pid + "/comm"); string(name) == "systemd\n" {
				return pid, nil
			}
		}
	}
	return "", fmt.Errorf("%s is not running", m.Name)
}

// Await waits until the machine runs its SSH server and lets users in. Other units may still be starting.
func (m *Machine) Await() {
	m.site.t.Helper()
	m.site.Until(m.Name+" to boot", func() bool {
		select {
		case <-m.halted:
			m.site.t.Fatalf("%s is off: %v", m.Name, m.failure)
		default:
		}
		return m.Holds("for unit in ssh systemd-logind systemd-user-sessions; do systemctl -q is-active $unit; done")
	})
}

// rebootSignal is SIGRTMIN+5, which systemd takes for `systemctl reboot`.
const rebootSignal = syscall.Signal(39)

// Reboot shuts the machine down in good order, and waits until it is up again.
func (m *Machine) Reboot() {
	m.site.t.Helper()
	before, err := m.initPid()
	must(m.site.t, err)
	// No script may run there meanwhile. The shutdown would stop it, nsenter would stop with it, and nobody would reap it.
	pid, _ := strconv.Atoi(before)
	must(m.site.t, syscall.Kill(pid, rebootSignal))
	m.site.Until(m.Name+" to reboot", func() bool {
		now, err := m.initPid()
		return err == nil && now != before
	})
	m.Await()
}

// CutLink drops every packet to and from the machine, also after a reboot, until RestoreLink.
func (m *Machine) CutLink() { m.setCut(true) }

// RestoreLink ends CutLink.
func (m *Machine) RestoreLink() { m.setCut(false) }

func (m *Machine) setCut(cut bool) {
	m.site.t.Helper()
	m.mu.Lock()
	m.cut = cut
	m.mu.Unlock()
	must(m.site.t, m.setLink(linkState(cut)))
}

func linkState(cut bool) string {
	if cut {
		return "down"
	}
	return "up"
}

func (m *Machine) setLink(state string) error {
	return m.site.Command(context.Background(), "ip", "link", "set", m.link, state).Run()
}
