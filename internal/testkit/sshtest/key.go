package sshtest

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Key is an ed25519 key pair.
type Key struct {
	// Private is in OpenSSH's format, Public in authorized_keys form.
	Private, Public string

	raw    ed25519.PrivateKey
	signer ssh.Signer
}

// NewKey makes a key pair.
func NewKey(t testing.TB) *Key {
	t.Helper()
	_, raw, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(raw)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(raw, "")
	must(t, err)
	return &Key{Private: string(pem.EncodeToMemory(block)), Public: authorized(signer.PublicKey()), raw: raw, signer: signer}
}

// Encrypted returns the private key under a passphrase.
func (k *Key) Encrypted(t testing.TB, passphrase string) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKeyWithPassphrase(k.raw, "", []byte(passphrase))
	must(t, err)
	return string(pem.EncodeToMemory(block))
}

// File writes the private key to a file and returns its path.
func (k *Key) File(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "id_ed25519")
	must(t, os.WriteFile(path, []byte(k.Private), 0o600))
	return path
}

// Certify returns a user certificate for subject, signed by k.
func (k *Key) Certify(t testing.TB, subject *Key, user string) string {
	return k.certify(t, subject, ssh.UserCert, user)
}

func (k *Key) certifyHost(t testing.TB, subject *Key, address string) string {
	return k.certify(t, subject, ssh.HostCert, address)
}

func (k *Key) certify(t testing.TB, subject *Key, kind uint32, principal string) string {
	certificate := &ssh.Certificate{Key: subject.signer.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	must(t, certificate.SignCert(rand.Reader, k.signer))
	return authorized(certificate)
}

func authorized(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// StartAgent starts an ssh-agent that holds these key files, with the
// certificates beside them, and returns the value for SSH_AUTH_SOCK.
func StartAgent(t testing.TB, keyFiles ...string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "agent") //nolint:usetesting // a socket's path must be short
	must(t, err)
	socket := filepath.Join(dir, "socket")
	agent := exec.Command(tool(t, "ssh-agent"), "-D", "-a", socket)
	output, err := agent.StdoutPipe()
	must(t, err)
	must(t, agent.Start())
	t.Cleanup(func() {
		_ = agent.Process.Kill()
		_ = agent.Wait()
		_ = os.RemoveAll(dir)
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	for _, file := range keyFiles {
		run(t, "env", "SSH_AUTH_SOCK="+socket, tool(t, "ssh-add"), file)
	}
	return socket
}
