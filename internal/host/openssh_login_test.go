package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
)

// agent starts a real agent with some of the scene's keys, and returns the line of ssh_config that names it.
func (s *scene) agent(keys ...string) string {
	for i := range keys {
		keys[i] = s.dir + "/" + keys[i]
	}
	return "IdentityAgent " + sshtest.StartAgent(s, keys...) + "\n"
}

func (s *scene) strangers(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
		s.newKey(names[i])
	}
	return names
}

// serveAuthority lets in only certificates from "ca", and certifies the key "user".
func (s *scene) serveAuthority(signing string) {
	s.serve()
	s.server.Authorize(s.fill("cert-authority {ca.pub}"))
	s.keygen("-I me -s ca -n {user} " + signing + " user.pub")
}

func (s *scene) move(from, to string) { must(s, os.Rename(s.dir+"/"+from, s.dir+"/"+to)) }

func TestKeysAndAgentsAsInOpenSSH(t *testing.T) {
	t.Parallel()
	const in, no, only = loggedIn, loginRefused, "IdentitiesOnly yes\n"
	faulty := func(fault sshtest.AgentFault) func(*scene) {
		return func(s *scene) {
			s.serve()
			agent := "IdentityAgent " + sshtest.StartFaultyAgent(s, fault) + "\n"
			s.expect(in, agent+lenient)
			s.expect(no, agent+"IdentityFile {dir}/other")
		}
	}
	badSigner := func(fault sshtest.AgentFault) func(*scene) {
		return func(s *scene) {
			first, second := s.newKey("first"), s.newKey("second")
			s.serve()
			s.server.Authorize(first.Public, second.Public)
			s.expect(in, "IdentityAgent "+sshtest.StartFaultyAgent(s, fault, first, second))
			s.expect(no, "IdentityAgent "+sshtest.StartFaultyAgent(s, fault, first))
		}
	}
	play(t, map[string]func(*scene){
		"files": func(s *scene) {
			s.serve()
			s.expect(no, "")
			s.expect(in, "IdentityFile {dir}/missing\nIdentityFile "+s.put("junk", "junk")+"\nIdentityFile {dir}/other\n"+lenient)
		},
		"other types": func(s *scene) {
			s.newKeyOfType("rsa", "rsa -b 1024 -m PEM")
			s.newKeyOfType("ecdsa", "ecdsa -m PKCS8")
			s.serve("AuthenticationMethods publickey,publickey")
			s.server.Authorize(s.fill("{rsa.pub}\n{ecdsa.pub}"))
			s.expect(no, "IdentityFile {dir}/rsa")
			s.expect(in, s.agent("rsa")+"IdentityFile {dir}/ecdsa")
		},
		"identities only": func(s *scene) {
			s.serve()
			agent := s.agent(append(s.strangers("k", 6), "user")...)
			s.expect(no, agent)
			s.expect(no, agent+only+"IdentityFile {dir}/other")
			s.expect(in, agent+"IdentityFile {dir}/user.pub")
		},
		"encrypted file names a key of the agent": func(s *scene) {
			s.serve()
			agent := s.agent("user")
			s.keygen("-p -a 1 -N secret -f user")
			s.move("user.pub", "gone")
			s.expect(no, lenient)
			s.expect(in, agent+only+lenient)
		},
		"files would use up the attempts": func(s *scene) {
			s.serve()
			files := "IdentityFile {dir}/" + strings.Join(s.strangers("f", 3), "\nIdentityFile {dir}/")
			s.expect(in, s.agent(append(s.strangers("k", 4), "user")...)+files)
		},
		"certificate beside the key": func(s *scene) {
			s.serveAuthority("")
			s.expect(in, lenient)
			s.expect(in, s.agent("user"))
		},
		"certificate elsewhere": func(s *scene) {
			s.serveAuthority("")
			s.move("user-cert.pub", "my certificate")
			const certificate = "CertificateFile \"{dir}/my certificate\"\n"
			s.expect(no, lenient)
			s.expect(in, certificate+lenient)
			s.expect(in, certificate+s.agent("user"))
			s.expect(no, certificate+"IdentityFile {dir}/other")
		},
		"expired certificate": func(s *scene) {
			s.serveAuthority("-V 20200101:20200102")
			s.expect(no, lenient)
			s.server.Authorize(s.fill("{user.pub}"))
			s.expect(in, lenient)
		},
		"agent is gone": func(s *scene) {
			s.serve()
			s.expect(in, "IdentityAgent {dir}/gone\n"+lenient)
		},
		"agent hangs up":        faulty(sshtest.AgentHangsUp),
		"agent talks nonsense":  faulty(sshtest.AgentTalksNonsense),
		"agent refuses to sign": badSigner(sshtest.AgentRefusesToSign),
		"agent signs wrongly":   badSigner(sshtest.AgentSignsWrongly),
		"large group only": func(s *scene) {
			s.serve("KexAlgorithms diffie-hellman-group16-sha512")
			s.expect(in, lenient)
		},
	})
}

func TestTokensAsInOpenSSH(t *testing.T) {
	t.Parallel()
	const tokens, settings = "%%-%C-%h-%i-%k-%L-%l-%n-%p-%r-%u", "HostKeyAlias alias\n"
	// A ControlPath would be the provider's own way to find the name, so this takes it from what ssh tries to open.
	nameOf := func(s *scene) string {
		file := s.put("config", settings+"ProxyCommand true\nIdentityFile {dir}/"+tokens+sceneDefaults)
		said, _ := exec.Command("ssh", "-v", "-F", file, "box").CombinedOutput()
		found := regexp.MustCompile(`(%-[0-9a-f]{40}-\S+-\w+)\s`).FindSubmatch(said)
		if found == nil {
			s.Fatalf("ssh names no key file: %s", said)
		}
		return string(found[1])
	}
	play(t, map[string]func(*scene){
		"files": func(s *scene) {
			s.serveAuthority("")
			name := nameOf(s)
			s.move("user", name)
			s.move("user-cert.pub", name+".certificate")
			s.put(name+".known", "alias {host.pub}")
			s.expect(loggedIn, settings+strings.ReplaceAll(
				"StrictHostKeyChecking yes\nIdentityFile @\nCertificateFile @.certificate\nUserKnownHostsFile @.known", "@", "{dir}/"+tokens))
		},
		"home": func(s *scene) {
			s.serve()
			account, err := user.Current()
			must(s, err)
			if _, err := os.Stat(account.HomeDir); err != nil {
				s.Skip("the account has no home directory")
			}
			s.define("up", strings.Repeat("/..", 10))
			s.expect(loggedIn, "IdentityFile %d{up}{dir}/user")
			s.expect(loggedIn, "IdentityFile ~{user}{up}{dir}/user")
		},
		"agent": func(s *scene) {
			s.serve()
			socket := sshtest.StartAgent(s, s.dir+"/user")
			must(s, os.Rename(socket, fmt.Sprintf("%s %%h %d box", socket, os.Getuid())))
			s.expect(loggedIn, `IdentityAgent "`+socket+` %%h %i %n"`)
		},
		"unknown": func(s *scene) {
			s.serve()
			s.expect(noRoute, lenient+"IdentityFile {dir}/%z")
			s.expect(noRoute, lenient+"IdentityFile ${NO_SUCH_VARIABLE}")
			s.expect(noRoute, lenient+"ProxyCommand busybox nc %h %p %u")
		},
		"ProxyCommand": func(s *scene) {
			s.serve()
			s.put("proxy", `[ "$*" = "% 127.0.0.1 alias box {port} {user}" ] && exec busybox nc "$2" "$5"`)
			s.expect(loggedIn, settings+lenient+"ProxyCommand sh {dir}/proxy %% %h %k %n %p %r")
		},
	})
}

func TestEnvironmentAsInOpenSSH(t *testing.T) {
	s := newScene(t)
	s.serve()
	t.Setenv("KEYS", s.dir)
	t.Setenv("SOCKET", sshtest.StartAgent(t, s.dir+"/user"))
	t.Setenv("SHELL", "/bin/bash")
	s.expect(loggedIn, "IdentityFile ${KEYS}/user\nProxyCommand busybox nc {%h,%p}")
	s.expect(loginRefused, "IdentityFile $KEYS/user")
	s.expect(loggedIn, "IdentityAgent $SOCKET")
}

func TestProxiesAsInOpenSSH(t *testing.T) {
	t.Parallel()
	// The server is its own jump host, so each hop shows as one more log-in.
	jumps := func(hops int, config string) func(*scene) {
		return func(s *scene) {
			s.serve()
			s.expect(loggedIn, lenient+"Host box\n"+config+"\nHost hop*\nHostName 127.0.0.1")
			equal(s, strings.Count(s.server.Log(), "Accepted"), 2*(hops+1))
		}
	}
	play(t, map[string]func(*scene){
		"IPv4":          jumps(1, "ProxyJump 127.0.0.1"),
		"user and port": jumps(1, "ProxyJump {user}@hop:{port}\nHost hop\nUser nobody\nPort 1"),
		"chain":         jumps(2, "ProxyJump ssh://{user}@hop1:{port},[hop2]:{port}"),
		"tokens":        jumps(1, "ProxyJump %r@hop-%n"),
		"nested":        jumps(2, "ProxyJump hop1\nHost hop1\nProxyJump hop2"),
		"none":          jumps(0, "ProxyJump none\nHost *\nProxyJump hop"),
		"hop has another key": func(s *scene) {
			s.serve()
			s.put("known", "hop {other.pub}")
			s.expect(hostRefused, lenient+"Host box\nProxyJump 127.0.0.1\nHost 127.0.0.1\nHostKeyAlias hop")
		},
		"no forwarding": func(s *scene) {
			s.serve("AllowTcpForwarding no")
			s.expect(noRoute, lenient+"Host box\nProxyJump 127.0.0.1")
		},
		"no such command": func(s *scene) {
			s.serve()
			s.expect(noRoute, lenient+"ProxyCommand {dir}/missing")
		},
	})
}
