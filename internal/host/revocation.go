package host

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/crypto/ssh"
)

// revokes reports whether a key, or the authority that signed it, is among some keys.
func revokes(revoked []ssh.PublicKey, offered ssh.PublicKey) bool {
	certificate, certified := offered.(*ssh.Certificate)
	return holdsKey(revoked, plainKey(offered)) || certified && holdsKey(revoked, certificate.SignatureKey)
}

// fileRevokes consults a file of RevokedHostKeys, which holds public keys or a key revocation list.
func fileRevokes(file string, offered ssh.PublicKey) (bool, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return false, err
	}
	if !bytes.HasPrefix(content, []byte("SSHKRL\n")) {
		return revokes(parseHostKeys(string(content)).plain, offered), nil
	}
	// ssh-keygen reads the key only from a file.
	key, err := os.CreateTemp("", "host_key")
	if err != nil {
		return false, err
	}
	defer func() { _ = os.Remove(key.Name()) }()
	_, err = key.Write(ssh.MarshalAuthorizedKey(offered))
	if err := errors.Join(err, key.Close()); err != nil {
		return false, err
	}
	said, err := exec.Command("ssh-keygen", "-Q", "-f", file, key.Name()).CombinedOutput()
	var exit *exec.ExitError
	switch {
	case errors.As(err, &exit) && exit.ExitCode() == 1:
		return true, nil
	case err != nil:
		return false, fmt.Errorf("ssh-keygen -Q: %w: %s", err, strings.TrimSpace(string(said)))
	}
	return false, nil
}
