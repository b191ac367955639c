package sshtest

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

func processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// identify returns zero values for a process that has ended.
func identify(pid int) (name string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	head, rest, _ := strings.Cut(string(stat), ") ")
	if fields := strings.Fields(rest); len(fields) > 1 {
		_, name, _ = strings.Cut(head, "(")
		parent, _ = strconv.Atoi(fields[1])
	}
	return name, parent
}

// serverChildren returns the processes that serve a listener's connections.
func serverChildren(parent int) []int {
	children := map[int][]int{}
	for _, pid := range processes() {
		if name, ppid := identify(pid); strings.HasPrefix(name, "sshd") || strings.HasPrefix(name, "dropbear") {
			children[ppid] = append(children[ppid], pid)
		}
	}
	found := children[parent]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// sessions returns what was started through this server, which its HOME gives away. A daemon of another account has
// another HOME, and is known by its working directory.
func (s *Server) sessions() []int {
	mark := []byte("\x00HOME=" + s.Home + "\x00")
	return slices.DeleteFunc(processes(), func(pid int) bool {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		directory, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		return !bytes.Contains(append([]byte{0}, environment...), mark) && !strings.HasPrefix(directory, s.Home+"/")
	})
}

func (s *Server) killSessions() {
	for range 10 {
		found := s.sessions()
		if len(found) == 0 {
			return
		}
		kill(found)
	}
}

// freezeSessions stops the sessions and their descendants, which may have overwritten their environment, and returns them.
func (s *Server) freezeSessions() []int {
	var frozen []int
	for found := s.sessions(); len(found) > 0; {
		for _, pid := range found {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // It may just have ended.
		}
		frozen = append(frozen, found...)
		found = slices.DeleteFunc(processes(), func(pid int) bool {
			_, parent := identify(pid)
			return slices.Contains(frozen, pid) || !slices.Contains(frozen, parent)
		})
	}
	return frozen
}

func kill(pids []int) {
	for _, pid := range pids {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
			_ = process.Release()
		}
	}
}
