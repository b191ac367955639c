package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
)

const maxJumps = 16

// route is a target with defaults and the SSH configuration applied.
type route struct {
	host, port, user string
	keyAlias         string
	jump             *Machine
	proxyCommand     string
	agentSocket      string
	identityFiles    []string
	certificateFiles []string
	identitiesOnly   bool
	knownHostsFiles  []string
}

func (r *route) hostPort() string { return net.JoinHostPort(r.host, r.port) }

// keyName is what to look up in known_hosts.
func (r *route) keyName() string {
	if r.keyAlias != "" {
		return net.JoinHostPort(r.keyAlias, "22")
	}
	return strings.ToLower(r.hostPort())
}

func directRoute(t Target) *route {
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
	return r
}

func (m *Machine) resolve(ctx context.Context) (*route, error) {
	m.mu.Lock()
	r := m.route
	m.mu.Unlock()
	if r != nil {
		return r, nil
	}
	if m.target.Address == "" {
		return nil, errors.New("the host has no address")
	}
	r = directRoute(m.target)
	r.jump = m.bastion
	if m.pool.settings.SSHConfigFile != "" {
		if err := m.applyConfig(ctx, r); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.route = r
	return r, nil
}

// askOpenSSH returns what "ssh -G" makes of a target: no library reads Match blocks as it does.
func (p *Pool) askOpenSSH(ctx context.Context, t Target) (map[string][]string, error) {
	arguments := []string{"-G", "-F", expandHome(p.settings.SSHConfigFile)}
	if t.User != "" {
		arguments = append(arguments, "-l", t.User)
	}
	if t.Port != 0 {
		arguments = append(arguments, "-p", strconv.Itoa(t.Port))
	}
	command := exec.CommandContext(ctx, "ssh", append(arguments, "--", strings.Trim(t.Address, "[]"))...)
	var complaint strings.Builder
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("reading ssh_config_file with ssh -G: %w: %s",
			err, strings.TrimSpace(complaint.String()))
	}
	options := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		options[name] = append(options[name], value)
	}
	return options, nil
}

func (m *Machine) applyConfig(ctx context.Context, r *route) error {
	options, err := m.pool.askOpenSSH(ctx, m.target)
	if err != nil {
		return err
	}
	one := func(name string) string { return cmp.Or(options[name]...) }
	r.host, r.port, r.user, r.keyAlias = one("hostname"), one("port"), one("user"), one("hostkeyalias")
	r.identitiesOnly = one("identitiesonly") == "yes"
	tokens := strings.NewReplacer("%%", "%", "%h", r.host, "%p", r.port, "%r", r.user, "%n", m.target.Address,
		"%d", expandHome("~/"), "%u", directRoute(Target{}).user)
	paths := func(values []string) (expanded []string) {
		for _, value := range values {
			expanded = append(expanded, expandHome(tokens.Replace(os.ExpandEnv(value))))
		}
		return expanded
	}
	r.identityFiles, r.certificateFiles = paths(options["identityfile"]), paths(options["certificatefile"])
	r.knownHostsFiles = paths(strings.Fields(one("userknownhostsfile") + " " + one("globalknownhostsfile")))
	switch socket := one("identityagent"); socket {
	case "", "SSH_AUTH_SOCK":
	case "none":
		r.agentSocket = ""
	default:
		r.agentSocket = paths([]string{socket})[0]
	}
	if r.jump != nil {
		return nil
	}
	if command := one("proxycommand"); command != "" && command != "none" {
		if strings.ContainsAny(r.host+r.user+m.target.Address, "'\"`$\\;&|<>(){}*?! \t\n") {
			return errors.New("the address or user holds characters that ProxyCommand would read as shell code")
		}
		r.proxyCommand = tokens.Replace(command)
	}
	r.jump, err = m.jumps(ctx, tokens.Replace(one("proxyjump")), 0)
	return err
}

// jumps returns the last machine of a ProxyJump chain. As in OpenSSH, only the
// first hop's own ProxyJump counts.
func (m *Machine) jumps(ctx context.Context, chain string, depth int) (*Machine, error) {
	if chain == "" || chain == "none" {
		return nil, nil
	}
	if depth > maxJumps {
		return nil, errors.New("ProxyJump in ssh_config_file leads in a circle")
	}
	var last *Machine
	for hop := range strings.SplitSeq(chain, ",") {
		address, err := url.Parse("ssh://" + strings.TrimPrefix(hop, "ssh://"))
		if err != nil {
			return nil, fmt.Errorf("ProxyJump in ssh_config_file: %w", err)
		}
		port, _ := strconv.Atoi(address.Port())
		t := Target{Address: address.Hostname(), Port: port, User: address.User.Username()}
		if last == nil {
			options, err := m.pool.askOpenSSH(ctx, t)
			if err != nil {
				return nil, err
			}
			if last, err = m.jumps(ctx, cmp.Or(options["proxyjump"]...), depth+1); err != nil {
				return nil, err
			}
		}
		last = m.pool.machineBehind(last, t)
	}
	return last, nil
}

func expandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}
