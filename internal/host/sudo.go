package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// soleElevation is the weight of a start that lets no other call sudo meanwhile.
const soleElevation = 1 << 30

// sudoRefusals remembers what sudo said to a password, so that a wrong one is tried only once and locks no account.
type sudoRefusals struct {
	mu            sync.Mutex
	wrongPassword string
	byAccount     map[string]string
}

func (s *sudoRefusals) earlier(account string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.wrongPassword, s.byAccount[account])
}

// explain turns the words of sudo, or of sudo-rs, into advice.
func (s *sudoRefusals) explain(account, said string, hasPassword, unverified bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(said), phrase) })
	}
	quoted := ": " + strings.Join(strings.Fields(said), " ")
	advice := fmt.Sprintf("sudo refused to run /bin/sh as %s", account)
	switch {
	case says("must have a tty"):
		advice = `sudo wants a terminal (requiretty), and actions have none; add "Defaults:USER !requiretty" to sudoers`
	case says("sudo: not found", "sudo: command not found", "sudo: inaccessible or not found", "command not found: sudo",
		"no such command `sudo'"):
		advice = fmt.Sprintf("running as %s takes sudo, which the host lacks", account)
	case unverified && says("password is required", "authentication is required"):
		advice = "sudo needs a password, and none is sent to a host whose key is in neither host_key nor known_hosts, " +
			"nor pinned by an assembly; give the host a host_key, or allow NOPASSWD"
	case !hasPassword && says("password is required", "authentication is required"):
		advice = fmt.Sprintf("sudo needs a password to run /bin/sh as %s; "+
			"set sudo_password in the host's credentials, or allow NOPASSWD", account)
	case hasPassword && says("incorrect password", "authentication failed", "incorrect authentication"):
		advice = "sudo did not accept sudo_password"
		s.wrongPassword = advice + quoted
	}
	if hasPassword {
		s.byAccount[account] = advice + quoted
	}
	return advice + quoted
}

func (m *Machine) sudoPassword(l *link) string {
	if l.shell.Unverified {
		return ""
	}
	return m.target.Credentials.SudoPassword
}

// starter is the function of control.sh that starts the supervisor for an account, with its arguments.
func starter(account, password string) []string {
	command := []string{"c_guest", account}
	switch account {
	case "":
		return []string{"c_plain"}
	case superuser:
		command = []string{"c_sudo"}
	}
	if password != "" {
		command = append(command, password)
	}
	return command
}
