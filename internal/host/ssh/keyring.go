package ssh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"terraform-provider-concerto/internal/phrase"
)

const agentPatience = 24 * time.Second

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
func (k *keyring) readFiles(d *dialer, r *route, passphrase string) {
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
		key := d.parseKey(string(content), passphrase)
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
		_ = conn.SetDeadline(time.Now().Add(min(time.Until(deadline)*4/5, agentPatience)))
	}
	return agent.NewClient(conn).Signers()
}

func (k *keyring) close() {
	if k.agent != nil {
		_ = k.agent.Close()
	}
}

// privateKey is what could be read of a key's text.
type privateKey struct {
	signer ssh.Signer
	// public may be known without a signer, and then finds the key in an agent.
	public ssh.PublicKey
	// problem completes a sentence that begins with the key's name.
	problem error
}

func (d *dialer) parseKey(text, passphrase string) privateKey {
	once := sync.OnceValue(func() privateKey { return decodeKey(text, passphrase) })
	entry, _ := d.parsedKeys.LoadOrStore([2]string{text, passphrase}, once)
	decode, _ := entry.(func() privateKey)
	return decode()
}

func decodeKey(text, passphrase string) privateKey {
	// A key in a heredoc is indented, and one from Windows has other line ends.
	var clean []byte
	for line := range strings.Lines(strings.TrimPrefix(text, phrase.ByteOrderMark)) {
		clean = append(clean, strings.TrimSpace(line)+"\n"...)
	}
	signer, err := ssh.ParsePrivateKey(clean)
	if encrypted, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if passphrase == "" {
			return privateKey{public: encrypted.PublicKey, problem: errors.New("is encrypted and needs a passphrase")}
		}
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(clean, []byte(passphrase)); err != nil {
			return privateKey{public: encrypted.PublicKey, problem: fmt.Errorf("cannot be decrypted with the passphrase: %w", err)}
		}
	}
	if err != nil {
		return privateKey{public: parsePublicKey(string(clean)), problem: whyUnreadable(string(clean), err)}
	}
	return privateKey{signer: signer, public: signer.PublicKey()}
}

func whyUnreadable(text string, err error) error {
	switch text = strings.TrimSpace(text); {
	case strings.HasPrefix(text, "PuTTY-User-Key-File-"):
		return errors.New("is in PuTTY's format (.ppk); convert it with `puttygen KEY.ppk -O private-openssh -o KEY`, " +
			"or with Conversions > Export OpenSSH key in PuTTYgen")
	case strings.Contains(text, "BEGIN ENCRYPTED PRIVATE KEY"):
		return errors.New("is encrypted in the format PKCS #8; convert it with `ssh-keygen -p -f KEY`")
	case parsePublicKey(text) != nil, strings.Contains(text, "PUBLIC KEY-"), strings.Contains(text, "SSH2 PUBLIC KEY"):
		return errors.New("is a public key, not a private one")
	case strings.HasPrefix(text, "-----") && !strings.Contains(text, "\n"):
		return errors.New("has lost its line breaks")
	case !strings.Contains(text, "\n") && isFile(expandHome(text)):
		return errors.New("is the name of a file; give its content, with file()")
	}
	return fmt.Errorf("cannot be read as a private key: %w", err)
}
