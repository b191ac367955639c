//go:build linux

package machines

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

//go:embed boot.sh
var bootScript string

// rebootCode is how systemd-nspawn ends when its machine asks for a reboot.
const rebootCode = 133

var boots atomic.Int64

// PowerOff cuts the power: every process dies at once, and no peer hears of it. Unlike a real disk, this one keeps unsynced writes.
func (m *Machine) PowerOff() {
	_ = m.setLink("down") // A machine that is off has no link.
	m.mu.Lock()
	m.off = true
	if m.process != nil {
		_ = m.process.Kill() // It may just have ended.
	}
	m.mu.Unlock()
	<-m.halted
}

// PowerOn boots a machine that is off, and waits until it is up.
func (m *Machine) PowerOn() {
	m.site.t.Helper()
	select {
	case <-m.halted:
	default:
		m.site.t.Fatalf("%s is on already", m.Name)
	}
	m.switchOn()
	m.Await()
}

// PowerCycle is PowerOff and PowerOn.
func (m *Machine) PowerCycle() {
	m.site.t.Helper()
	m.PowerOff()
	m.PowerOn()
}

func (m *Machine) switchOn() {
	m.off, m.halted = false, make(chan struct{})
	go func() {
		// The machine dies with the thread that started it, and so with the test's process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(m.halted)
		for again := true; again; {
			again, m.failure = m.runUntilHalt()
		}
	}()
}

func (m *Machine) runUntilHalt() (again bool, err error) {
	groups := controlGroups(fmt.Sprintf("concerto-%d-%d", os.Getpid(), boots.Add(1)))
	var output strings.Builder
	cmd := exec.CommandContext(context.Background(), "sh", "-c", bootScript)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &output, &output, []*os.File{m.site.network}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Setsid: true, Pdeathsig: syscall.SIGKILL,
	}
	m.mu.Lock()
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "NAME=" + m.Name, "IMAGE=" + m.image, "DISK=" + m.disk, "CGROUPS=" + strings.Join(groups, " "),
		"ADDRESS=" + m.Address, fmt.Sprintf("MAC=02:00:00:00:00:%02x", m.number), "LINK=" + m.link, "LINK_STATE=" + linkState(m.cut),
		"SHARED=" + m.site.shared, "SHARED_AT=" + Shared,
	}
	if !m.off {
		err = cmd.Start()
	}
	m.process = cmd.Process
	m.mu.Unlock()
	if cmd.Process == nil {
		return false, err
	}
	if err = cmd.Wait(); err != nil {
		err = fmt.Errorf("%w\n%s", err, &output)
	}
	m.mu.Lock()
	m.process = nil
	m.mu.Unlock()
	// The kernel would delete the link too, but perhaps after the next boot wants its name.
	_ = m.site.Command(context.Background(), "ip", "link", "delete", m.link).Run()
	for _, group := range groups {
		err = errors.Join(err, removeControlGroup(group))
	}
	return cmd.ProcessState.ExitCode() == rebootCode, err
}

// controlGroups names a group in each hierarchy that systemd looks at: two on a hybrid system, or else the only one.
func controlGroups(name string) (groups []string) {
	for _, hierarchy := range []string{"/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"} {
		if _, err := os.Stat(hierarchy); err == nil {
			groups = append(groups, filepath.Join(hierarchy, name))
		}
	}
	if groups == nil {
		return []string{filepath.Join("/sys/fs/cgroup", name)}
	}
	return groups
}

func removeControlGroup(group string) error {
	var dirs []string
	err := filepath.WalkDir(group, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}
