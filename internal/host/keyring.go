package host

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring finds the keys of one log-in.
type keyring struct {
	// own needs no agent.
	own          []ssh.Signer
	certificates []*ssh.Certificate
	// named holds the keys of identity files, whether or not their private halves could be read.
	named []ssh.PublicKey
	// notes say why a key was of no use.
	notes []string
	agent net.Conn
}

// readFiles adds the route's keys and certificates, and the certificates beside the keys.
func (k *keyring) readFiles(p *Pool, r *route, passphrase string) {
	certificateFiles := slices.Clone(r.certificateFiles)
	for _, path := range r.identityFiles {
		stem := strings.TrimSuffix(path, ".pub")
		// An identity file may itself be a certificate.
		certificateFiles = append(certificateFiles, stem+"-cert.pub", path)
		if public, err := os.ReadFile(stem + ".pub"); err == nil {
			k.name(parsePublicKey(string(public)))
		}
		content, err := os.ReadFile(path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				k.notes = append(k.notes, err.Error())
			}
			continue
		}
		key := p.parseKey(string(content), passphrase)
		if k.name(key.public); key.signer != nil {
			k.own = append(k.own, key.signer)
		} else {
			k.notes = append(k.notes, path+" "+key.problem.Error())
		}
	}
	for _, path := range certificateFiles {
		content, _ := os.ReadFile(path)
		if certificate, ok := parsePublicKey(string(content)).(*ssh.Certificate); ok {
			k.addCertificate(path, certificate)
		}
	}
}

func (k *keyring) name(key ssh.PublicKey) {
	if key != nil {
		k.named = append(k.named, key)
	}
}

func (k *keyring) addCertificate(source string, certificate *ssh.Certificate) {
	k.certificates, k.named = append(k.certificates, certificate), append(k.named, certificate)
	if end := certificate.ValidBefore; end < uint64(time.Now().Unix()) {
		k.notes = append(k.notes, source+" expired at "+time.Unix(int64(end), 0).UTC().Format(time.RFC3339))
	}
}

// certify puts the certificates of some keys before those keys.
func (k *keyring) certify(signers []ssh.Signer) []ssh.Signer {
	var certified []ssh.Signer
	for _, certificate := range k.certificates {
		for _, signer := range signers {
			if with, err := ssh.NewCertSigner(certificate, signer); err == nil {
				certified = append(certified, with)
			}
		}
	}
	return append(certified, signers...)
}

// fromAgent returns the agent's keys, first those that a file names.
func (k *keyring) fromAgent(ctx context.Context, r *route) []ssh.Signer {
	signers, err := k.askAgent(ctx, r.agentSocket)
	if err != nil {
		k.notes = append(k.notes, "the SSH agent does not answer: "+err.Error())
	}
	var named, others []ssh.Signer
	for _, signer := range signers {
		// An agent may hold types of keys that the library does not know, and can still sign with them.
		key := signer.PublicKey()
		parsed, err := ssh.ParsePublicKey(key.Marshal())
		if holdsKey(k.named, key) || err == nil && holdsKey(k.named, plainKey(parsed)) {
			named = append(named, signer)
		} else if !r.identitiesOnly {
			others = append(others, signer)
		}
	}
	return k.certify(append(named, others...))
}

func (k *keyring) askAgent(ctx context.Context, socket string) ([]ssh.Signer, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	k.agent = conn
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// An agent may be waiting for its user. It must give up before the attempt does, or the host would get the blame.
	if deadline, limited := ctx.Deadline(); limited {
		_ = conn.SetDeadline(deadline.Add(-time.Until(deadline) / 5))
	}
	return agent.NewClient(conn).Signers()
}

func (k *keyring) close() {
	if k.agent != nil {
		_ = k.agent.Close()
	}
}
