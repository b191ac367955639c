package host

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"terraform-provider-concerto/internal/phrase"

	"golang.org/x/crypto/ssh"
)

// privateKey is what could be read of a key's text.
type privateKey struct {
	signer ssh.Signer
	// public may be known without a signer, and then finds the key in an agent.
	public ssh.PublicKey
	// problem completes a sentence that begins with the key's name.
	problem error
}

func (p *Pool) parseKey(text, passphrase string) privateKey {
	once := sync.OnceValue(func() privateKey { return decodeKey(text, passphrase) })
	entry, _ := p.parsedKeys.LoadOrStore([2]string{text, passphrase}, once)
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
	var encrypted *ssh.PassphraseMissingError
	if errors.As(err, &encrypted) {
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
