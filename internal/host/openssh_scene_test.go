package host_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/host/ssh"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

// verdict is how an attempt to log in ends.
type verdict string

const (
	loggedIn     verdict = "logged in"
	hostRefused  verdict = "host key refused"
	loginRefused verdict = "log-in refused"
	noRoute      verdict = "no way to the host"
)

// scene is a server, and files that ssh and the provider both get.
type scene struct {
	*testing.T
	dir    string
	server *sshtest.Server
	// words are pairs of a placeholder and its text.
	words []string
}

// sceneDefaults comes after each scene's own ssh_config. It keeps ssh away from the user's files, and quick.
const sceneDefaults = `
Host box
HostName 127.0.0.1
Host *
Port {port}
User {user}
IdentityFile none
IdentityAgent none
UserKnownHostsFile {dir}/known
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking accept-new
BatchMode yes
UpdateHostKeys no
KexAlgorithms curve25519-sha256,diffie-hellman-group16-sha512
`

// newScene has the key pairs host, user, other and ca, each as a file and as a placeholder for its public key.
func newScene(t *testing.T) *scene {
	s := &scene{T: t, dir: t.TempDir()}
	s.define("dir", s.dir)
	for _, name := range []string{"host", "user", "other", "ca"} {
		s.newKey(name)
	}
	return s
}

func (s *scene) define(name, text string) { s.words = append(s.words, "{"+name+"}", text) }

func (s *scene) fill(text string) string { return strings.NewReplacer(s.words...).Replace(text) }

func (s *scene) put(name, text string) string {
	return write(s, filepath.Join(s.dir, s.fill(name)), s.fill(text))
}

func (s *scene) newKey(name string) *sshtest.Key {
	key := sshtest.NewKey(s)
	s.put(name, key.Private)
	s.put(name+".pub", key.Public)
	s.define(name+".pub", key.Public)
	return key
}

// keygen runs ssh-keygen in the scene's directory.
func (s *scene) keygen(arguments string) {
	s.Helper()
	command := exec.Command("sh", "-c", "ssh-keygen -q "+s.fill(arguments))
	command.Dir = s.dir
	if said, err := command.CombinedOutput(); err != nil {
		s.Fatalf("ssh-keygen %s: %v: %s", arguments, err, said)
	}
}

func (s *scene) newKeyOfType(name, kind string) {
	s.keygen("-N '' -t " + kind + " -f " + name)
	s.define(name+".pub", strings.TrimSpace(read(s, filepath.Join(s.dir, name+".pub"))))
}

// serve starts the server with the key "host" and some lines of sshd_config. It lets the key "user" in.
func (s *scene) serve(lines ...string) {
	config := s.fill(strings.Join(append(lines, "HostKey {dir}/host"), "\n"))
	s.server = sshtest.Start(s, sshtest.Options{Config: []string{config}})
	s.server.Authorize(s.fill("{user.pub}"))
	s.define("port", fmt.Sprint(s.server.Port))
	s.define("user", s.server.User)
	s.define("name", fmt.Sprintf("[127.0.0.1]:%d", s.server.Port))
}

// compare logs in to "box" both ways, and returns the common verdict. The provider goes first, as ssh adds to known_hosts.
func (s *scene) compare(config string) verdict {
	s.Helper()
	file := s.put("config", config+sceneDefaults)
	ours, err := s.providerVerdict(file)
	theirs, said := s.sshVerdict(file)
	if ours != theirs {
		s.Fatalf("the provider: %s (%v)\nssh: %s (%s)", ours, err, theirs, said)
	}
	// Whatever passes for unreachable is retried, so ssh would be done long before.
	if errors.Is(err, host.ErrUnreachable) {
		s.Fatalf("the provider would keep trying: %v", err)
	}
	return ours
}

func (s *scene) expect(want verdict, config string) {
	s.Helper()
	equal(s, s.compare(config), want)
}

func (s *scene) providerVerdict(config string) (verdict, error) {
	pool := ssh.NewPool(host.Settings{SSHConfigFile: config})
	defer pool.Close()
	switch err := pool.Machine(host.Target{Address: "box"}).Probe(s.Context(), time.Minute); {
	case err == nil:
		return loggedIn, nil
	case errors.Is(err, host.ErrHostKey), errors.Is(err, host.ErrUnknownHostKey):
		return hostRefused, err
	case errors.Is(err, host.ErrAuth):
		return loginRefused, err
	default:
		return noRoute, err
	}
}

func (s *scene) sshVerdict(config string) (verdict, string) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, "ssh", "-F", config, "box", "true").CombinedOutput()
	switch said := string(output); {
	case err == nil:
		return loggedIn, said
	case strings.Contains(said, "Host key verification failed"), strings.Contains(said, "revoked by file"):
		return hostRefused, said
	case strings.Contains(said, "Permission denied ("), strings.Contains(said, "Too many authentication failures"):
		return loginRefused, said
	default:
		return noRoute, said
	}
}

func play(t *testing.T, scenes map[string]func(*scene)) {
	for title, act := range scenes {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			act(newScene(t))
		})
	}
}
