package host_test

import (
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"
)

const (
	lenient = "IdentityFile {dir}/user\n"
	strict  = lenient + "StrictHostKeyChecking yes\n"
)

func (s *scene) serveCertified(signing string) {
	s.keygen("-I box " + signing + " host.pub")
	s.serve("HostCertificate {dir}/host-cert.pub")
}

func TestHostCertificatesAsInOpenSSH(t *testing.T) {
	t.Parallel()
	const key, other, ca = "{name} {host.pub}\n", "{name} {other.pub}\n", "@cert-authority * {ca.pub}\n"
	const revokedCA = "@revoked * {ca.pub}\n"
	listings := [...]struct{ title, known, config string }{
		{"nothing", "", lenient},
		{"key", key, strict},
		{"authority", ca, strict},
		{"authority, lenient", ca, lenient},
		{"authority and key", ca + key, strict},
		{"authority and other key", ca + other, lenient},
		{"revoked authority and key", ca + revokedCA + key, lenient},
		{"authority and revoked key", ca + "@revoked * {host.pub}", lenient},
	}
	const in, no = loggedIn, hostRefused
	for title, c := range map[string]struct {
		signing string
		want    [len(listings)]verdict
	}{
		"no certificate":  {"", [...]verdict{in, in, no, in, in, no, in, no}},
		"valid":           {"-s ca -h -n 127.0.0.1", [...]verdict{in, in, in, in, in, in, no, no}},
		"expired":         {"-s ca -h -n 127.0.0.1 -V 20200101:20200102", [...]verdict{in, in, no, in, in, no, no, no}},
		"other authority": {"-s other -h -n 127.0.0.1", [...]verdict{in, in, no, in, in, no, in, no}},
	} {
		for i, listing := range listings {
			t.Run(title+"/"+listing.title, func(t *testing.T) {
				t.Parallel()
				s := newScene(t)
				if c.signing == "" {
					s.serve()
				} else {
					s.serveCertified(c.signing)
				}
				s.put("known", listing.known)
				s.expect(c.want[i], listing.config)
			})
		}
	}
	certified := func(want verdict, signing, known, config string) func(*scene) {
		return func(s *scene) {
			s.serveCertified(signing)
			s.put("known", known)
			s.expect(want, config)
		}
	}
	judged := func(want verdict, signing string) func(*scene) {
		return func(s *scene) {
			s.serveCertified(signing)
			s.put("known", ca)
			got, _ := s.providerVerdict(s.put("config", strict+sceneDefaults))
			equal(s, got, want)
		}
	}
	play(t, map[string]func(*scene){
		"other name":             certified(no, "-s ca -h -n elsewhere", ca, strict),
		"alias as principal":     certified(in, "-s ca -h -n alias", "@cert-authority alias {ca.pub}", strict+"HostKeyAlias Alias"),
		"authority without port": certified(in, "-s ca -h -n 127.0.0.1", "@cert-authority 127.0.0.? {ca.pub}", strict),
		"authority elsewhere":    certified(no, "-s ca -h -n 127.0.0.1", "@cert-authority *.example {ca.pub}", strict),
		"authority as plain key": certified(no, "-s ca -h -n 127.0.0.1", "{name} {ca.pub}", lenient),
		"no principals, but key": certified(in, "-s ca -h", ca+key, strict),
		"critical option":        certified(no, "-s ca -h -n 127.0.0.1 -O critical:x=y", ca, strict),
		// Versions of ssh differ on these two. The provider goes by 10.5.
		"no principals": judged(no, "-s ca -h"),
		"wildcard":      judged(in, "-s ca -h -n 'elsewhere,127.*'"),
		"SHA-1": func(s *scene) {
			s.newKeyOfType("rsa", "rsa -b 1024")
			certified(no, "-s rsa -t ssh-rsa -h -n 127.0.0.1", "@cert-authority * {rsa.pub}", strict)(s)
			s.expect(in, strict+"CASignatureAlgorithms +ssh-rsa")
		},
		"only a second key is certified": func(s *scene) {
			s.newKeyOfType("ecdsa", "ecdsa")
			s.keygen("-I box -s ca -h -n 127.0.0.1 ecdsa.pub")
			s.serve("HostKey {dir}/ecdsa", "HostCertificate {dir}/ecdsa-cert.pub")
			s.put("known", ca)
			s.expect(in, strict)
		},
		"revocation list": func(s *scene) {
			s.serveCertified("-s ca -h -n 127.0.0.1 -z 7")
			s.put("known", ca)
			for serial, want := range map[string]verdict{"7": no, "8": in} {
				s.keygen("-k -f list -s ca.pub " + s.put("serials", "serial: "+serial))
				s.expect(want, strict+"RevokedHostKeys {dir}/list")
			}
		},
	})
}

func TestKnownHostsAsInOpenSSH(t *testing.T) {
	t.Parallel()
	const in, no = loggedIn, hostRefused
	listed := func(want verdict, known, config string) func(*scene) {
		return func(s *scene) {
			s.serve()
			s.define("hashed", knownhosts.HashHostname(s.fill("{name}")))
			s.put("known", known)
			s.expect(want, config)
		}
	}
	inFile := func(file, option string) func(*scene) {
		return func(s *scene) {
			s.serve()
			s.put("empty", "")
			s.put(file, "{name} {other.pub}")
			s.expect(no, lenient+option)
		}
	}
	play(t, map[string]func(*scene){
		"unknown":                listed(no, "", strict),
		"changed":                listed(no, "{name} {other.pub}", lenient),
		"second of two":          listed(in, "{name} {other.pub}\n{name} {host.pub}", strict),
		"hashed":                 listed(in, "{hashed} {host.pub}", strict),
		"untidy":                 listed(in, "junk\n|1|x y z\n@odd * {other.pub}\n[ {other.pub}\n \ta,{name}\t{host.pub} a comment\r\n", strict),
		"commented out":          listed(no, "#,{name} {host.pub}", strict),
		"wildcard spans a port":  listed(no, "* {other.pub}", lenient),
		"wildcard port":          listed(in, "[127.0.0.?]:* {host.pub}", strict),
		"negated":                listed(no, "*,!{name},!127.0.0.1 {host.pub}", strict),
		"without port":           listed(in, "127.0.0.1 {host.pub}", strict),
		"other key without port": listed(in, "127.0.0.1 {other.pub}", lenient),
		"port wins":              listed(no, "127.0.0.1 {host.pub}\n{name} {other.pub}", lenient),
		"alias in capitals":      listed(no, "ALIAS {other.pub}", lenient+"HostKeyAlias alias"),
		"key as authority":       listed(no, "@cert-authority * {host.pub}", strict),
		"revoked elsewhere":      listed(in, "@revoked elsewhere {host.pub}\n{name} {host.pub}", strict),
		"no files":               listed(no, "{name} {host.pub}", strict+"UserKnownHostsFile none"),
		"revoked in a file":      listed(no, "", lenient+"RevokedHostKeys {dir}/host.pub"),
		"space in the path":      inFile("my keys/known  hosts", `UserKnownHostsFile "{dir}/my keys/known  hosts"`),
		"among other paths":      inFile("empty too", `UserKnownHostsFile "{dir}/no such" "{dir}/empty too" {dir}/empty`),
		"space in a global path": inFile("a b", `GlobalKnownHostsFile {dir}/empty "{dir}/a b"`),
		"tokens expand once":     inFile("%h-$HOME-127.0.0.1", "UserKnownHostsFile {dir}/%%h-$HOME-%h"),
		"several types": func(s *scene) {
			s.newKeyOfType("ecdsa", "ecdsa")
			s.serve("HostKey {dir}/ecdsa")
			s.put("known", "{name} {ecdsa.pub}")
			s.expect(in, strict)
			s.put("known", "{name} {ecdsa.pub}\n{name} {other.pub}")
			s.expect(no, lenient)
		},
		"a type that the host lacks": func(s *scene) {
			s.newKeyOfType("ecdsa", "ecdsa")
			listed(no, "{name} {ecdsa.pub}", lenient)(s)
		},
	})
}
