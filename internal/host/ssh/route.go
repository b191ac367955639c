package ssh

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/host"
)

// route is a target with defaults and the SSH configuration applied.
type route struct {
	host, port, user string
	jump             *server
	proxyCommand     string

	agentSocket      string
	identityFiles    []string
	certificateFiles []string
	identitiesOnly   bool

	keyAlias        string
	knownHostsFiles []string
	revocationFiles []string
	strictHostKeys  bool
	// sha1Authorities admits host certificates that were signed with SHA-1.
	sha1Authorities bool

	// agentFirst and reordered belong to whoever dials. See server.dial.
	agentFirst, reordered bool
}

func (r *route) hostPort() string { return net.JoinHostPort(r.host, r.port) }

// principal is the name that a host certificate must hold.
func (r *route) principal() string { return strings.ToLower(cmp.Or(r.keyAlias, r.host)) }

// keyName is what to look up in known_hosts.
func (r *route) keyName() string {
	if r.keyAlias != "" || r.port == "22" {
		return r.principal()
	}
	return "[" + r.principal() + "]:" + r.port
}

func directRoute(t host.Target) *route {
	r := &route{
		host: strings.Trim(t.Address, "[]"), port: strconv.Itoa(cmp.Or(t.Port, 22)),
		user: t.User, agentSocket: os.Getenv("SSH_AUTH_SOCK"),
	}
	if account, err := user.Current(); err == nil && r.user == "" {
		// Windows puts the domain first.
		r.user = account.Username[strings.LastIndex(account.Username, `\`)+1:]
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		r.identityFiles = append(r.identityFiles, expandHome("~/.ssh/"+name))
	}
	for _, path := range []string{"~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"} {
		r.knownHostsFiles = append(r.knownHostsFiles, expandHome(path), expandHome(path+"2"))
	}
	return r
}

// resolve is for whoever dials.
func (s *server) resolve(ctx context.Context) (*route, error) {
	if s.route != nil {
		return s.route, nil
	}
	if s.target.Address == "" {
		return nil, errors.New("the host has no address")
	}
	r := directRoute(s.target)
	r.jump = s.bastion
	if s.dialer.settings.SSHConfigFile != "" {
		if err := s.applyConfig(ctx, r); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.route = r
	return r, nil
}

func expandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
