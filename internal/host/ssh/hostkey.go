package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/host"
)

// hostKeyAlgorithms is in OpenSSH's order. SHA-1 comes last, for servers that have nothing else.
var hostKeyAlgorithms = []struct{ keyType, plain, certified string }{
	{ssh.KeyAlgoED25519, ssh.KeyAlgoED25519, ssh.CertAlgoED25519v01},
	{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA256, ssh.CertAlgoECDSA256v01},
	{ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA384, ssh.CertAlgoECDSA384v01},
	{ssh.KeyAlgoECDSA521, ssh.KeyAlgoECDSA521, ssh.CertAlgoECDSA521v01},
	{ssh.KeyAlgoRSA, ssh.KeyAlgoRSASHA512, ssh.CertAlgoRSASHA512v01},
	{ssh.KeyAlgoRSA, ssh.KeyAlgoRSASHA256, ssh.CertAlgoRSASHA256v01},
	{ssh.KeyAlgoRSA, ssh.KeyAlgoRSA, ""},
}

var errNoAuthority = errors.New("no authority is listed for it")

// keyCheck judges the host key of one connection.
type keyCheck struct {
	route *route
	// expected comes from source. If it trusts any key, known_hosts can only revoke.
	expected listedKeys
	source   string
	// known is listed under the host's name and port. portless is listed under the name alone, if the port is not 22.
	known, portless listedKeys
	// strictness names the setting that forbids an unknown key, if one does.
	strictness string
	rebuilt    bool
	// accepted is in authorized_keys form. Each later key exchange sets it again.
	accepted atomic.Pointer[string]
	// vouched is set if the key is not merely taken on first use.
	vouched atomic.Bool
}

func (s *server) newKeyCheck(r *route) (*keyCheck, error) {
	c := &keyCheck{route: r, rebuilt: s.target.Rebuilt, source: "host_key"}
	if s.target.HostKey == "" {
		c.source = "the key pinned at first contact (if the machine was rebuilt, give the host a new id or a host_key)"
	}
	c.vouched.Store(s.target.HostKey+s.target.PinnedKey != "" || s.connection != nil && !s.connection.unverified)
	text := cmp.Or(s.target.HostKey, s.target.PinnedKey, s.seenKey)
	if c.expected = parseHostKeys(text); text != "" && c.expected.trustsNothing() {
		return nil, errors.New(`host_key is not a public key such as "ssh-ed25519 AAAA..."`)
	}
	if s.dialer.settings.StrictHostKeys {
		c.strictness = "strict_host_keys"
	} else if r.strictHostKeys {
		c.strictness = "StrictHostKeyChecking"
	}
	files := r.knownHostsFiles
	if file := expandHome(s.dialer.settings.KnownHostsFile); file != "" {
		// A misspelt path must not turn into trust on first use.
		if info, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("known_hosts_file: %w", err)
		} else if info.IsDir() {
			return nil, fmt.Errorf("known_hosts_file: %s is a directory", file)
		}
		files = []string{file}
	}
	knownHosts, err := readKnownHosts(files)
	if c.known = lookUp(knownHosts, r.keyName()); r.keyName() != r.principal() {
		c.portless = lookUp(knownHosts, r.principal())
	}
	return c, err
}

// algorithms puts first what the listed keys can verify. The others follow, so that
// a server without those types gives a mismatch rather than a failed negotiation.
func (c *keyCheck) algorithms() []string {
	listed := c.expected
	if listed.trustsNothing() {
		listed = c.known
	}
	var certified, plain, otherCertified, otherPlain []string
	for _, a := range hostKeyAlgorithms {
		typeListed := slices.ContainsFunc(listed.plain, func(k ssh.PublicKey) bool { return k.Type() == a.keyType })
		if typeListed {
			plain = append(plain, a.plain)
		} else {
			otherPlain = append(otherPlain, a.plain)
		}
		switch {
		case a.certified == "":
		// An authority of one type may sign host keys of any other.
		case typeListed || len(listed.authorities) > 0:
			certified = append(certified, a.certified)
		default:
			otherCertified = append(otherCertified, a.certified)
		}
	}
	return slices.Concat(certified, plain, otherCertified, otherPlain)
}

func (c *keyCheck) verify(_ string, _ net.Addr, offered ssh.PublicKey) error {
	if err := c.checkRevocation(offered); err != nil {
		return err
	}
	judge := c.checkExpected
	if c.expected.trustsNothing() {
		judge = c.checkKnownHosts
	}
	if err := judge(offered); err != nil {
		return err
	}
	c.accepted.Store(new(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(plainKey(offered))))))
	return nil
}

func (c *keyCheck) checkRevocation(offered ssh.PublicKey) error {
	what := showKey(offered)
	if isCertificate(offered) {
		what += ", or its authority"
	}
	if revokes(c.expected.revoked, offered) {
		return fmt.Errorf("%w: host_key revokes %s", host.ErrHostKey, what)
	}
	if revokes(slices.Concat(c.known.revoked, c.portless.revoked), offered) {
		return fmt.Errorf("%w: known_hosts revokes %s", host.ErrHostKey, what)
	}
	for _, file := range c.route.revocationFiles {
		if revoked, err := fileRevokes(file, offered); err != nil {
			return fmt.Errorf("%w: reading RevokedHostKeys: %w", host.ErrUnknownHostKey, err)
		} else if revoked {
			return fmt.Errorf("%w: %s revokes %s", host.ErrHostKey, file, what)
		}
	}
	return nil
}

func (c *keyCheck) checkExpected(offered ssh.PublicKey) error {
	flaw := c.checkCertificate(c.expected, offered)
	if flaw == nil || holdsKey(c.expected.plain, plainKey(offered)) {
		return nil
	}
	var wanted []string
	for _, key := range c.expected.plain {
		wanted = append(wanted, ssh.FingerprintSHA256(key))
	}
	for _, key := range c.expected.authorities {
		wanted = append(wanted, "a valid certificate from "+ssh.FingerprintSHA256(key))
	}
	return fmt.Errorf("%w: the host has %s, not %s, which is %s%s",
		host.ErrHostKey, showKey(offered), strings.Join(wanted, " or "), c.source, showFlaw(flaw))
}

// checkKnownHosts decides as OpenSSH does: a certificate that proves nothing counts as its plain key, and
// entries without the port can admit a key but not refuse one.
func (c *keyCheck) checkKnownHosts(offered ssh.PublicKey) error {
	key, flaw := plainKey(offered), c.checkCertificate(c.known, offered)
	admitted := holdsKey(c.known.plain, key) || len(c.known.plain) == 0 && holdsKey(c.portless.plain, key)
	if isCertificate(offered) && errors.Is(flaw, errNoAuthority) {
		flaw, admitted = c.checkCertificate(c.portless, offered), admitted || holdsKey(c.portless.plain, key)
	}
	switch {
	case flaw == nil, admitted:
		c.vouched.Store(true)
	case c.rebuilt && c.strictness == "":
	case len(c.known.plain) > 0:
		return fmt.Errorf("%w: the host has %s, and known_hosts lists another key for %s%s",
			host.ErrHostKey, showKey(key), c.route.keyName(), showFlaw(flaw))
	case c.strictness != "":
		return fmt.Errorf("%w: %s is set, and %s is in neither host_key nor known_hosts%s",
			host.ErrUnknownHostKey, c.strictness, showKey(key), showFlaw(flaw))
	}
	return nil
}

// checkCertificate returns nil if a listed authority vouches for the host.
func (c *keyCheck) checkCertificate(listed listedKeys, offered ssh.PublicKey) error {
	certificate, certified := offered.(*ssh.Certificate)
	switch {
	case !certified || !holdsKey(listed.authorities, certificate.SignatureKey):
		return errNoAuthority
	case certificate.CertType != ssh.HostCert:
		return errors.New("it is a user's")
	case certificate.Signature.Format == ssh.KeyAlgoRSA && !c.route.sha1Authorities:
		return errors.New("it was signed with SHA-1")
	}
	// The library knows no wildcards, so it is shown the principal that matches.
	name := c.route.principal()
	if i := slices.IndexFunc(certificate.ValidPrincipals, func(p string) bool { return matchesWildcards(p, name) }); i >= 0 {
		name = certificate.ValidPrincipals[i]
	}
	return new(ssh.CertChecker).CheckCert(name, certificate)
}

func isCertificate(key ssh.PublicKey) bool {
	_, certified := key.(*ssh.Certificate)
	return certified
}

func showKey(key ssh.PublicKey) string {
	return plainKey(key).Type() + " " + ssh.FingerprintSHA256(plainKey(key))
}

func showFlaw(flaw error) string {
	if errors.Is(flaw, errNoAuthority) {
		return ""
	}
	return "; its certificate is not valid: " + strings.TrimPrefix(flaw.Error(), "ssh: ")
}
