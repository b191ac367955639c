package sshtest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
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

// serverChildren returns the processes that serve a listener's connections.
func serverChildren(parent int) []int {
	children := map[int][]int{}
	for _, pid := range processes() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		name, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > 1 && (strings.Contains(name, "(sshd") || strings.Contains(name, "(dropbear")) {
			ppid, _ := strconv.Atoi(fields[1])
			children[ppid] = append(children[ppid], pid)
		}
	}
	found := children[parent]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// killSessions ends what was started through this server, which its HOME gives away.
func (s *Server) killSessions() {
	mark := []byte("\x00HOME=" + s.Home + "\x00")
	for range 10 {
		var found []int
		for _, pid := range processes() {
			environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
			if bytes.Contains(append([]byte{0}, environment...), mark) {
				found = append(found, pid)
			}
		}
		if len(found) == 0 {
			return
		}
		kill(found)
	}
}

func kill(pids []int) {
	for _, pid := range pids {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
			_ = process.Release()
		}
	}
}
