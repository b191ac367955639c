package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/phrase"
)

var errNotSigned = errors.New("the host accepts a key, but signing with it failed")

// login holds what one connection offers to log in.
type login struct {
	keyring
	password string
	// withheld is set if the server has asked for the password in vain.
	withheld bool
	// sources are asked in turn, so an agent is left alone as long as key files may do.
	sources []func() []ssh.Signer
	// twoSources is set if there are both key files and an agent.
	twoSources bool
	// queue holds the keys that have not signed yet, and found all that ever were in it.
	queue []ssh.Signer
	found []ssh.PublicKey
	// stopped is set if the last round of keys ended at one that had to sign, and unsigned if that failed in any round.
	stopped, unsigned bool
}

// searchesKeys reports whether key files and the agent are to be tried.
func searchesKeys(c host.Credentials) bool {
	return c.PrivateKey == "" && (c.Password == "" || c.Certificate != "")
}

func (s *server) newLogin(ctx context.Context, r *route) (*login, error) {
	c := s.target.Credentials
	l := &login{password: c.Password}
	if c.Certificate != "" {
		certificate, ok := parsePublicKey(strings.TrimPrefix(c.Certificate, phrase.ByteOrderMark)).(*ssh.Certificate)
		if !ok {
			return nil, fmt.Errorf("%w: certificate is not an OpenSSH certificate", host.ErrAuth)
		}
		l.addCertificate("certificate", certificate)
	}
	if c.PrivateKey != "" {
		key := s.dialer.parseKey(c.PrivateKey, c.Passphrase)
		if key.signer == nil {
			return nil, fmt.Errorf("%w: private_key %w", host.ErrAuth, key.problem)
		}
		if len(l.certificates) > 0 && !sameKey(l.certificates[0].Key, key.public) {
			return nil, fmt.Errorf("%w: certificate does not belong to private_key", host.ErrAuth)
		}
		l.own = []ssh.Signer{key.signer}
	}
	l.sources = append(l.sources, func() []ssh.Signer { return l.certify(l.own) })
	if !searchesKeys(c) {
		return l, nil
	}
	l.readFiles(s.dialer, r, c.Passphrase)
	if r.agentSocket != "" {
		l.sources, l.twoSources = append(l.sources, func() []ssh.Signer { return l.fromAgent(ctx, r) }), len(l.own) > 0
	}
	if r.agentFirst {
		slices.Reverse(l.sources)
	}
	return l, nil
}

// nextKeys begins another round of keys, while there are any. The library ends a round when a key cannot sign or
// the server wants a second one, and would not come back to the rest.
func (l *login) nextKeys(asked *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if !slices.Contains(asked.AllowedMethods, "publickey") {
		return nil, nil
	}
	if !l.stopped {
		l.queue = nil
	}
	for l.stopped = false; len(l.queue) == 0 && len(l.sources) > 0; l.sources = l.sources[1:] {
		for _, signer := range l.sources[0]() {
			if able, ok := signer.(ssh.AlgorithmSigner); ok && !holdsKey(l.found, signer.PublicKey()) {
				l.queue, l.found = append(l.queue, &queuedKey{able, l}), append(l.found, signer.PublicKey())
			}
		}
	}
	if len(l.queue) == 0 {
		return nil, nil
	}
	return ssh.PublicKeys(slices.Clone(l.queue)...), nil
}

// queuedKey tells its log-in how far a round has come.
type queuedKey struct {
	ssh.AlgorithmSigner
	login *login
}

func (k *queuedKey) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	l := k.login
	l.queue = l.queue[slices.Index(l.queue, ssh.Signer(k))+1:]
	signature, err := k.AlgorithmSigner.SignWithAlgorithm(rand, data, algorithm)
	if l.stopped = true; err != nil {
		l.unsigned = true
		l.notes = append(l.notes, fmt.Sprintf("the SSH agent did not sign with %s: %v", ssh.FingerprintSHA256(k.PublicKey()), err))
		return nil, errNotSigned
	}
	return signature, nil
}

var errPasswordWithheld = fmt.Errorf("%w: no password is sent to a host whose key is in neither host_key nor known_hosts, "+
	"nor pinned by an assembly; give the host a host_key, or log in with a key", host.ErrUnknownHostKey)

// passwordMethods asks unverified only when a password is due, since the host's key is known by then.
func (l *login) passwordMethods(unverified func() bool) []ssh.AuthMethod {
	if l.password == "" {
		return nil
	}
	password := func() (string, error) {
		l.withheld = unverified()
		if l.withheld {
			return "", errPasswordWithheld
		}
		return l.password, nil
	}
	answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
		text, err := password()
		return slices.Repeat([]string{text}, len(questions)), err
	}
	return []ssh.AuthMethod{ssh.PasswordCallback(password), ssh.KeyboardInteractive(answer)}
}

// loginRefusal is a log-in that a server did not grant.
type loginRefusal struct {
	error
	server *server
	// byHost is false if the fault lies on this side, where waiting for the host mends nothing.
	byHost bool
	// cutShort is set if the server ended the attempts, and another order would offer it other keys.
	cutShort bool
}

func (e *loginRefusal) Unwrap() error { return e.error }

// refused goes by the text, since the library has no error value for this.
func (l *login) refused(err error) bool {
	return errors.Is(err, errNotSigned) || strings.Contains(err.Error(), "unable to authenticate") || tooManyAttempts(err)
}

func tooManyAttempts(err error) bool {
	return strings.Contains(err.Error(), "authentication failures") || strings.Contains(err.Error(), "too many authentication attempts")
}

func (l *login) explain(s *server, err error) error {
	reasons := append([]string{err.Error(), fmt.Sprintf("keys on offer: %d", len(l.found))}, l.notes...)
	// A server that does not take keys yet has left the sources unasked.
	nothingToOffer := len(l.found) == 0 && len(l.sources) == 0 && l.password == ""
	return &loginRefusal{
		error:  fmt.Errorf("%w: %s", host.ErrAuth, strings.Join(reasons, "; ")),
		server: s, byHost: !l.unsigned && !nothingToOffer, cutShort: l.twoSources && tooManyAttempts(err),
	}
}
