package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
}

// keyCheck judges the host key of one connection.
type keyCheck struct {
	name            string
	expected        ssh.PublicKey
	source          string
	known           *knownhosts.HostKeyDB
	strict, rebuilt bool

	mu   sync.Mutex
	seen ssh.PublicKey
}

func (m *Machine) newKeyCheck(r *route, seenKey string) (*keyCheck, error) {
	settings := m.pool.settings
	c := &keyCheck{name: r.keyName(), strict: settings.StrictHostKeys, rebuilt: m.target.Rebuilt, source: "host_key"}
	if m.target.HostKey == "" {
		c.source = "the key pinned at first contact (if the machine was rebuilt, give the host a new id or a host_key)"
	}
	if text := cmp.Or(m.target.HostKey, m.target.PinnedKey, seenKey); text != "" {
		// This also reads a line of ssh-keyscan, whose host name passes for options.
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
		if err != nil {
			return nil, errors.New(`host_key is not a public key such as "ssh-ed25519 AAAA..."`)
		}
		c.expected = plainKey(key)
	}
	var err error
	if settings.KnownHostsFile == "" && r.knownHostsFiles != nil {
		c.known, err = readKnownHosts(r.knownHostsFiles...)
	} else {
		c.known, err = m.pool.knownHosts()
	}
	return c, err
}

// algorithms puts the types of the known keys first. The others follow, so that
// a server without those types gives a mismatch rather than a failed negotiation.
func (c *keyCheck) algorithms() []string {
	var preferred []string
	switch {
	case c.expected == nil:
		preferred = c.known.HostKeyAlgorithms(c.name)
	case c.expected.Type() == ssh.KeyAlgoRSA:
		preferred = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	default:
		preferred = []string{c.expected.Type()}
	}
	// An authority of one type may sign host keys of any other.
	if slices.ContainsFunc(preferred, func(name string) bool { return strings.Contains(name, "-cert-") }) {
		preferred = append(preferred, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01,
			ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01)
	}
	return slices.Concat(preferred, plainAlgorithms)
}

func (c *keyCheck) verify(_ string, _ net.Addr, offered ssh.PublicKey) error {
	key := plainKey(offered)
	shown := key.Type() + " " + ssh.FingerprintSHA256(key)
	// A tunnel has no remote address, and only the name is looked up.
	err := c.known.HostKeyCallback()(c.name, &net.TCPAddr{IP: net.IPv4zero}, offered)
	var revoked *xknownhosts.RevokedError
	var unlisted *xknownhosts.KeyError
	switch {
	case errors.As(err, &revoked):
		return fmt.Errorf("%w: known_hosts revokes %s", ErrHostKey, shown)
	case c.expected != nil:
		if !bytes.Equal(key.Marshal(), c.expected.Marshal()) {
			return fmt.Errorf("%w: the host has %s, not %s, which is %s",
				ErrHostKey, shown, ssh.FingerprintSHA256(c.expected), c.source)
		}
	case err == nil, c.rebuilt && !c.strict:
	case !errors.As(err, &unlisted):
		return fmt.Errorf("%w: the certificate of %s is not valid: %w", ErrHostKey, shown, err)
	case slices.ContainsFunc(c.known.HostKeys(c.name), func(k knownhosts.PublicKey) bool { return !k.Cert }):
		return fmt.Errorf("%w: the host has %s, and known_hosts lists another key for %s",
			ErrHostKey, shown, knownhosts.Normalize(c.name))
	case c.strict:
		return fmt.Errorf("%w: strict_host_keys is set, and %s is in neither host_key nor known_hosts",
			ErrUnknownHostKey, shown)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = key
	return nil
}

func (c *keyCheck) accepted() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(c.seen)))
}

func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func loadKnownHosts(configured string) (*knownhosts.HostKeyDB, error) {
	if configured == "" {
		return readKnownHosts(expandHome("~/.ssh/known_hosts"), "/etc/ssh/ssh_known_hosts")
	}
	// A misspelt path must not turn into trust on first use.
	if _, err := os.Stat(expandHome(configured)); err != nil {
		return nil, fmt.Errorf("known_hosts_file: %w", err)
	}
	return readKnownHosts(expandHome(configured))
}

// readKnownHosts skips missing files and unreadable lines, as OpenSSH does. The
// library would reject the whole file, and reads only files, hence the copy.
func readKnownHosts(paths ...string) (*knownhosts.HostKeyDB, error) {
	var usable []byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading known hosts: %w", err)
		}
		for line := range strings.Lines(string(content)) {
			fields, needed := strings.Fields(line), 3
			if len(fields) > 0 && fields[0][0] == '@' {
				needed++
			}
			entry := []byte(strings.Join(fields[:min(needed, len(fields))], " ") + "\n")
			if _, _, _, _, _, err := ssh.ParseKnownHosts(entry); err == nil {
				usable = append(usable, entry...)
			}
		}
	}
	if len(usable) == 0 {
		return knownhosts.NewDB()
	}
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(usable)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	known, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", strings.Join(paths, " and "), err)
	}
	return known, nil
}
