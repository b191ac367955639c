package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// login holds what one connection offers to log in.
type login struct {
	signers  []ssh.Signer
	password string
	// notes say why a key was left out.
	notes []string
	close func()
}

func (m *Machine) newLogin(ctx context.Context, r *route) (*login, error) {
	c := m.target.Credentials
	l := &login{password: c.Password, close: func() {}}
	var certificates []*ssh.Certificate
	if c.Certificate != "" {
		certificate := parseCertificate([]byte(c.Certificate))
		if certificate == nil {
			return nil, fmt.Errorf("%w: certificate is not an OpenSSH certificate", ErrAuth)
		}
		certificates = append(certificates, certificate)
	}
	switch {
	case c.PrivateKey != "":
		signer, err := m.pool.parseKey(c.PrivateKey, c.Passphrase)
		if err != nil {
			return nil, fmt.Errorf("%w: private_key %w", ErrAuth, err)
		}
		if len(certificates) > 0 && !sameKey(certificates[0].Key, signer.PublicKey()) {
			return nil, fmt.Errorf("%w: certificate does not belong to private_key", ErrAuth)
		}
		l.signers = []ssh.Signer{signer}
	case c.Password == "" || c.Certificate != "":
		certificates = append(certificates, l.findKeys(ctx, m, r)...)
	}
	var certified []ssh.Signer
	for _, certificate := range certificates {
		if i := l.indexOf(certificate.Key); i >= 0 {
			if signer, err := ssh.NewCertSigner(certificate, l.signers[i]); err == nil {
				certified = append(certified, signer)
			}
		}
	}
	l.signers = append(certified, l.signers...)
	return l, nil
}

// findKeys adds the keys of files and of the agent, and returns the certificates beside the files.
func (l *login) findKeys(ctx context.Context, m *Machine, r *route) (certificates []*ssh.Certificate) {
	var named []ssh.PublicKey
	certificateFiles := slices.Clone(r.certificateFiles)
	for _, path := range r.identityFiles {
		certificateFiles = append(certificateFiles, path+"-cert.pub")
		public, _ := os.ReadFile(strings.TrimSuffix(path, ".pub") + ".pub")
		if key, _, _, _, err := ssh.ParseAuthorizedKey(public); err == nil {
			named = append(named, key)
		}
		content, err := os.ReadFile(path)
		var signer ssh.Signer
		if err == nil {
			signer, err = m.pool.parseKey(string(content), m.target.Credentials.Passphrase)
		}
		if err == nil {
			l.signers, named = append(l.signers, signer), append(named, signer.PublicKey())
		} else if !errors.Is(err, fs.ErrNotExist) {
			l.notes = append(l.notes, path+" "+err.Error())
		}
	}
	// Servers allow six attempts, so keys that a file names go before the agent's others.
	var others []ssh.Signer
	for _, signer := range l.askAgent(ctx, r.agentSocket) {
		key := signer.PublicKey()
		if parsed, err := ssh.ParsePublicKey(key.Marshal()); err == nil {
			key = plainKey(parsed)
		}
		switch {
		case l.indexOf(signer.PublicKey()) >= 0:
		case slices.ContainsFunc(named, func(k ssh.PublicKey) bool { return sameKey(k, key) }):
			l.signers = append(l.signers, signer)
		case !r.identitiesOnly:
			others = append(others, signer)
		}
	}
	l.signers = append(l.signers, others...)
	for _, path := range certificateFiles {
		content, _ := os.ReadFile(path)
		if certificate := parseCertificate(content); certificate != nil {
			certificates = append(certificates, certificate)
		}
	}
	return certificates
}

func (l *login) askAgent(ctx context.Context, socket string) []ssh.Signer {
	if socket == "" {
		return nil
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
	var signers []ssh.Signer
	if err == nil {
		l.close = func() { _ = conn.Close() }
		context.AfterFunc(ctx, l.close)
		signers, err = agent.NewClient(conn).Signers()
	}
	if err != nil {
		l.notes = append(l.notes, "the SSH agent does not answer: "+err.Error())
	}
	return signers
}

// methods puts all keys in one method, since the library never tries a second of a kind.
func (l *login) methods() []ssh.AuthMethod {
	var methods []ssh.AuthMethod
	if len(l.signers) > 0 {
		methods = append(methods, ssh.PublicKeys(l.signers...))
	}
	if l.password != "" {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{l.password}, len(questions)), nil
		}
		methods = append(methods, ssh.Password(l.password), ssh.KeyboardInteractive(answer))
	}
	return methods
}

// refused goes by the text, since the library has no error value for this.
func (l *login) refused(err error) bool {
	return strings.Contains(err.Error(), "unable to authenticate") ||
		strings.Contains(err.Error(), "authentication failures")
}

func (l *login) explain(err error) error {
	offer := fmt.Sprintf("keys on offer: %d", len(l.signers))
	return fmt.Errorf("%w: %s", ErrAuth, strings.Join(append([]string{err.Error(), offer}, l.notes...), "; "))
}

func (p *Pool) parseKey(text, passphrase string) (ssh.Signer, error) {
	once := sync.OnceValues(func() (ssh.Signer, error) { return decodeKey(text, passphrase) })
	entry, _ := p.parsedKeys.LoadOrStore([2]string{text, passphrase}, once)
	decode, _ := entry.(func() (ssh.Signer, error))
	return decode()
}

func decodeKey(text, passphrase string) (ssh.Signer, error) {
	// A key in a heredoc is indented, and one from Windows has other line ends.
	var clean []byte
	for line := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
		clean = append(clean, strings.TrimSpace(line)+"\n"...)
	}
	signer, err := ssh.ParsePrivateKey(clean)
	var encrypted *ssh.PassphraseMissingError
	if errors.As(err, &encrypted) {
		if passphrase == "" {
			return nil, errors.New("is encrypted and needs a passphrase")
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(clean, []byte(passphrase))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read as a private key: %w", err)
	}
	return signer, nil
}

func parseCertificate(text []byte) *ssh.Certificate {
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	certificate, _ := key.(*ssh.Certificate)
	return certificate
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func (l *login) indexOf(key ssh.PublicKey) int {
	return slices.IndexFunc(l.signers, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), key) })
}
