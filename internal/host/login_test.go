package host_test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/testkit/sshtest"
)

func TestLogIn(t *testing.T) {
	server, authority, key := sshtest.Start(t, sshtest.Options{}), sshtest.NewKey(t), sshtest.NewKey(t)
	server.Authorize(server.Key.Public, "cert-authority "+authority.Public)
	certificate, encrypted := authority.Certify(t, key, server.User), server.Key.Encrypted(t, "phrase")
	probe := func(c host.Credentials) error {
		target := targetOf(server)
		target.Credentials = c
		return machine(t, target).Probe(t.Context(), time.Minute)
	}
	must(t, probe(host.Credentials{PrivateKey: encrypted, Passphrase: "phrase"}))
	must(t, probe(host.Credentials{PrivateKey: key.Private, Certificate: certificate}))
	contains(t, fmt.Sprint(probe(host.Credentials{PrivateKey: encrypted})), "needs a passphrase")
	equal(t, errors.Is(probe(host.Credentials{}), host.ErrAuth), true)
	home := t.TempDir()
	t.Setenv("HOME", home)
	file := write(t, home+"/.ssh/id_ed25519", key.Private)
	write(t, file+"-cert.pub", certificate)
	must(t, probe(host.Credentials{}))
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", sshtest.StartAgent(t, file))
	must(t, probe(host.Credentials{}))
}

func TestHostKeys(t *testing.T) {
	t.Parallel()
	authority, other := sshtest.NewKey(t), sshtest.NewKey(t).Public
	server := sshtest.Start(t, sshtest.Options{HostAuthority: authority})
	name := knownhosts.Normalize(server.HostPort())
	for title, c := range map[string]struct {
		known, given, pinned string
		strict, rebuilt      bool
		want                 error
	}{
		"first use":       {},
		"strict":          {strict: true, want: host.ErrUnknownHostKey},
		"hashed":          {known: "junk\n" + knownhosts.HashHostname(name) + " " + server.HostKey + " a long comment", strict: true},
		"authority":       {known: "@cert-authority " + name + " " + authority.Public, strict: true},
		"revoked":         {known: "@revoked * " + server.HostKey, want: host.ErrHostKey},
		"stale":           {known: name + " " + other, want: host.ErrHostKey},
		"rebuilt":         {known: name + " " + other, rebuilt: true},
		"rebuilt, strict": {known: name + " " + other, rebuilt: true, strict: true, want: host.ErrHostKey},
		"changed":         {pinned: other, want: host.ErrHostKey},
		"given wins":      {pinned: other, given: server.HostKey, strict: true},
		"second given":    {given: "# a comment\r\n" + name + " " + other + "\r\n  " + name + " " + server.HostKey, strict: true},
		"none given":      {given: other + "\n" + authority.Public, known: name + " " + server.HostKey, want: host.ErrHostKey},
		"given authority": {given: "@cert-authority * " + authority.Public, strict: true},
		"other authority": {given: "@cert-authority " + other, want: host.ErrHostKey},
		"given, revoked":  {given: server.HostKey, known: "@revoked * " + authority.Public, want: host.ErrHostKey},
	} {
		target := targetOf(server)
		target.HostKey, target.PinnedKey, target.Rebuilt = c.given, c.pinned, c.rebuilt
		m := newPool(t, host.Settings{KnownHostsFile: write(t, t.TempDir()+"/known", c.known), StrictHostKeys: c.strict}).Machine(target)
		if err := m.Connect(t.Context()); !errors.Is(err, c.want) || err == nil && m.HostKeys()[0] != server.HostKey {
			t.Errorf("%s: got %v and keys %v, want %v", title, err, m.HostKeys(), c.want)
		}
	}
}

func TestBootingHost(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	server.Stop()
	server.Authorize()
	impatient := targetOf(server)
	impatient.ConnectTimeout = time.Second
	err := machine(t, impatient).Connect(t.Context())
	equal(t, errors.Is(err, host.ErrUnreachable), true)
	contains(t, err.Error(), server.User+"@"+server.HostPort(), "refused")
	m, done := machine(t, targetOf(server)), make(chan error)
	go func() { done <- m.Connect(t.Context()) }()
	server.Restart()
	eventually(t, "a failed log-in", func() bool { return strings.Contains(server.Log(), "[preauth]") })
	server.Authorize(server.Key.Public)
	must(t, <-done)
	equal(t, strings.Count(server.Log(), "[preauth]"), 1)
}

func TestBastionsAndSSHConfig(t *testing.T) {
	t.Parallel()
	servers := []*sshtest.Server{sshtest.Start(t, sshtest.Options{}), sshtest.Start(t, sshtest.Options{}), sshtest.Start(t, sshtest.Options{})}
	outer, inner, last := targetOf(servers[0]), targetOf(servers[1]), targetOf(servers[2])
	inner.Bastion, last.Bastion = &outer, &inner
	pool := newPool(t, host.Settings{})
	equal(t, logOf(t, pool.Machine(last), action("pwd")), servers[2].Home+"\n")
	must(t, pool.Machine(inner).Connect(t.Context()))
	equal(t, fmt.Sprint(pool.Machine(last).HostKeys()), fmt.Sprint([]string{servers[2].HostKey, servers[1].HostKey, servers[0].HostKey}))
	equal(t, strings.Count(servers[0].Log()+servers[1].Log(), "Accepted"), 2)
	outer.PinnedKey = servers[1].HostKey
	equal(t, errors.Is(pool.Machine(last).Connect(t.Context()), host.ErrHostKey), true)

	config := "UserKnownHostsFile /dev/null\nMatch originalhost h2\nProxyCommand busybox nc %h " + fmt.Sprint(servers[1].Port) + "\nHost h1\nProxyJump h0\n"
	for i, s := range servers {
		config += fmt.Sprintf("Host h%d\nHostName %s\nPort %d\nUser %s\nIdentityFile %s\n", i, s.Address, s.Port, s.User, servers[min(i, 1)].Key.File(t))
	}
	pool = newPool(t, host.Settings{SSHConfigFile: write(t, t.TempDir()+"/config", config)})
	for _, alias := range []string{"h1", "h2"} {
		equal(t, logOf(t, pool.Machine(host.Target{Address: alias, ConnectTimeout: 20 * time.Second}), action("pwd")), servers[1].Home+"\n")
	}
	equal(t, strings.Count(servers[0].Log(), "Accepted"), 2)
}

func TestKnownKeyTypeIsNegotiated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, kind := range []string{"ecdsa", "rsa"} {
		must(t, exec.Command("ssh-keygen", "-q", "-N", "", "-t", kind, "-f", dir+"/"+kind).Run())
	}
	server := sshtest.Start(t, sshtest.Options{Config: []string{"HostKey " + dir + "/ecdsa", "HostKey " + dir + "/rsa"}})
	for _, key := range []string{server.HostKey, read(t, dir+"/ecdsa.pub"), read(t, dir+"/rsa.pub")} {
		known := write(t, dir+"/known", knownhosts.Normalize(server.HostPort())+" "+key)
		must(t, newPool(t, host.Settings{KnownHostsFile: known, StrictHostKeys: true}).Machine(targetOf(server)).Connect(t.Context()))
		pinned := targetOf(server)
		pinned.PinnedKey = key
		must(t, machine(t, pinned).Connect(t.Context()))
	}
}

func TestUnusableKeyIsExplained(t *testing.T) {
	t.Parallel()
	key := sshtest.NewKey(t)
	for text, want := range map[string]string{
		"\ufeffPuTTY-User-Key-File-3: ssh-ed25519\r\nEncryption: none\r\n":                   "PuTTY's format",
		"-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n": "PKCS #8",
		key.Public:  "is a public key",
		key.File(t): "with file()",
		strings.ReplaceAll(key.Private, "\n", " "): "line breaks",
	} {
		// The key is read before anything is dialled.
		err := machine(t, host.Target{Address: "127.0.0.1", Port: 1, Credentials: host.Credentials{PrivateKey: text}}).Connect(t.Context())
		equal(t, errors.Is(err, host.ErrAuth), true)
		contains(t, err.Error(), "private_key", want)
	}
}

// A new host that refuses a key is tried again, but no wait mends a fault on this side.
func TestOwnFaultsAreNamedAndNotRetried(t *testing.T) {
	t.Parallel()
	connect := func(s *scene, config string) string {
		pool := newPool(s, host.Settings{SSHConfigFile: s.put("config", config+sceneDefaults)})
		err := fmt.Sprint(pool.Machine(host.Target{Address: "box", ConnectTimeout: time.Minute}).Connect(s.Context()))
		if strings.Contains(err, "kept trying") {
			s.Fatalf("it was retried: %s", err)
		}
		return err
	}
	play(t, map[string]func(*scene){
		"no key": func(s *scene) {
			s.serve()
			contains(s, connect(s, "IdentityFile "+s.put("key.ppk", "PuTTY-User-Key-File-2: ssh-rsa")), "key.ppk is in PuTTY's format")
		},
		"agent refuses": func(s *scene) {
			key := s.newKey("held")
			s.serve()
			s.server.Authorize(key.Public)
			contains(s, connect(s, "IdentityAgent "+sshtest.StartFaultyAgent(s, sshtest.AgentRefusesToSign, key)), "agent did not sign")
		},
		"silent agent is not needed": func(s *scene) {
			s.serve()
			equal(s, connect(s, lenient+"IdentityAgent "+sshtest.StartFaultyAgent(s, sshtest.AgentStaysSilent)), "<nil>")
		},
		"no such command": func(s *scene) {
			s.serve()
			contains(s, connect(s, lenient+"ProxyCommand {dir}/missing"), "ProxyCommand exited with 127", "/missing")
		},
		"no revocation file": func(s *scene) {
			s.serve()
			contains(s, connect(s, lenient+"RevokedHostKeys {dir}/missing"), "RevokedHostKeys", "/missing")
		},
	})
}

func TestHostThatComesBackIsUsedAgain(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	server.Stop()
	target := targetOf(server)
	target.ConnectTimeout = 50 * time.Millisecond
	m := newPool(t, host.Settings{KeepAlive: 500 * time.Millisecond}).Machine(target)
	equal(t, errors.Is(m.Connect(t.Context()), host.ErrUnreachable), true)
	server.Restart()
	eventually(t, "the host to count as reachable", func() bool { return m.Connect(t.Context()) == nil })
}

func TestAHostThatAnswersHasItsConnectTimeout(t *testing.T) {
	t.Parallel()
	const patience = time.Second
	server := sshtest.Start(t, sshtest.Options{Config: []string{"ForceCommand sleep 2.5; exec /bin/sh"}})
	gate := sshtest.Start(t, sshtest.Options{})
	bastion, target := targetOf(gate), targetOf(server)
	// Its greeting comes within the patience, and its log-in takes several times that.
	bastion.Port = sshtest.StartDelayingProxy(t, gate, 300*time.Millisecond).Port
	target.Bastion, target.RetryFor = &bastion, patience
	pool, other := newPool(t, host.Settings{}), target
	other.HostKey = server.HostKey
	done := make(chan error)
	go func() { done <- pool.Machine(other).Connect(t.Context()) }()
	must(t, pool.Machine(target).Probe(t.Context(), patience))
	must(t, <-done)

	hurried := targetOf(server)
	hurried.ConnectTimeout = 2 * time.Second
	equal(t, errors.Is(machine(t, hurried).Probe(t.Context(), patience), host.ErrUnfinishedLogIn), true)
}

// behind tries ten hosts behind one bastion, and returns their errors.
func behind(t *testing.T, pool *host.Pool, bastion host.Target, patience time.Duration) []error {
	errs := make([]error, 10)
	var all sync.WaitGroup
	for i := range errs {
		m := pool.Machine(host.Target{Address: "127.0.0.1", Port: bastion.Port, User: fmt.Sprint("u", i), Bastion: &bastion})
		all.Go(func() { errs[i] = m.Probe(t.Context(), patience) })
	}
	all.Wait()
	return errs
}

func TestOneTryOfABastionCountsForAllBehindIt(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, sshtest.Options{})
	for want, spoil := range map[error]func(*host.Target, *sshtest.Proxy){
		host.ErrAuth:        func(b *host.Target, _ *sshtest.Proxy) { b.Credentials.PrivateKey = sshtest.NewKey(t).Private },
		host.ErrHostKey:     func(b *host.Target, _ *sshtest.Proxy) { b.PinnedKey = sshtest.NewKey(t).Public },
		host.ErrUnreachable: func(_ *host.Target, p *sshtest.Proxy) { p.Mute() },
	} {
		proxy, bastion, pool := sshtest.StartProxy(t, server), targetOf(server), newPool(t, host.Settings{})
		bastion.Port = proxy.Port
		spoil(&bastion, proxy)
		var errs []error
		if errors.Is(want, host.ErrUnreachable) {
			errs = behind(t, pool, bastion, 300*time.Millisecond)
		} else {
			errs = append(behind(t, pool, bastion, time.Minute), behind(t, pool, bastion, time.Minute)...)
		}
		for _, err := range errs {
			equal(t, errors.Is(err, want) && !errors.Is(err, host.ErrUnfinishedLogIn), true)
		}
		equal(t, proxy.Connections(), 1)
	}
}

func TestGuardedPasswordsGoOnlyToAVerifiedHost(t *testing.T) {
	t.Parallel()
	server, target := unprivileged(t, sshtest.Options{Sudoers: "deploy ALL=(ALL) ALL"}, loginPassword)
	target.GuardPasswords = true
	err := machine(t, target).Connect(t.Context())
	equal(t, errors.Is(err, host.ErrUnknownHostKey), true)
	contains(t, err.Error(), "no password is sent")
	equal(t, strings.Contains(server.Log(), "password"), false)

	elevated := action("id -u")
	elevated.Sudo = true
	withKey := target
	withKey.Credentials.PrivateKey = server.Key.Private
	contains(t, expect(t, machine(t, withKey), elevated, host.Refused).Problem, "none is sent", "host_key")

	known := write(t, t.TempDir()+"/known", knownhosts.Normalize(server.HostPort())+" "+server.HostKey)
	equal(t, logOf(t, newPool(t, host.Settings{KnownHostsFile: known}).Machine(target), elevated), "0\n")
	target.PinnedKey, elevated.ID = server.HostKey, "pinned"
	equal(t, logOf(t, machine(t, target), elevated), "0\n")
}
