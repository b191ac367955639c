package ssh

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/phrase"
)

// listedKeys is what known_hosts, or host_key, says of one host.
type listedKeys struct {
	plain, authorities, revoked []ssh.PublicKey
}

func (l *listedKeys) add(marker string, key ssh.PublicKey) {
	switch marker {
	case "":
		l.plain = append(l.plain, key)
	case "@cert-authority":
		l.authorities = append(l.authorities, key)
	case "@revoked":
		l.revoked = append(l.revoked, plainKey(key))
	}
}

func (l *listedKeys) trustsNothing() bool { return len(l.plain)+len(l.authorities) == 0 }

// cutMarker splits a line into its marker, if any, and its other words. A comment has neither.
func cutMarker(line string) (marker string, words []string) {
	words = strings.Fields(line)
	switch {
	case len(words) == 0 || words[0][0] == '#':
		return "", nil
	case words[0][0] == '@':
		return words[0], words[1:]
	}
	return "", words
}

// parseHostKeys reads lines of .pub files, of ssh-keyscan and of known_hosts. It ignores their host names.
func parseHostKeys(text string) listedKeys {
	var listed listedKeys
	for line := range strings.Lines(strings.TrimPrefix(text, phrase.ByteOrderMark)) {
		marker, words := cutMarker(line)
		// A host name passes for the options of authorized_keys.
		if key := parsePublicKey(strings.Join(words, " ")); key != nil {
			listed.add(marker, plainKey(key))
		}
	}
	return listed
}

// readKnownHosts joins the files that exist.
func readKnownHosts(paths []string) (string, error) {
	var all strings.Builder
	for _, file := range paths {
		if !isFile(file) {
			continue
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("reading known hosts: %w", err)
		}
		all.WriteString(strings.TrimPrefix(string(content), phrase.ByteOrderMark) + "\n")
	}
	return all.String(), nil
}

// lookUp finds a name's entries, and skips lines that it cannot read. The library's knownhosts differs from
// OpenSSH: it matches ports apart from names, minds letter case, and takes an authority for a host's own key.
func lookUp(knownHosts, name string) listedKeys {
	var listed listedKeys
	for line := range strings.Lines(knownHosts) {
		if marker, words := cutMarker(line); len(words) >= 3 && namesHost(words[0], name) {
			if key := parsePublicKey(words[1] + " " + words[2]); key != nil {
				listed.add(marker, key)
			}
		}
	}
	return listed
}

// namesHost matches the first field of a line, as sshd(8) describes it.
func namesHost(field, name string) bool {
	if hashed, isHashed := strings.CutPrefix(field, "|1|"); isHashed {
		encodedSalt, hash, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == hash
	}
	named := false
	for pattern := range strings.SplitSeq(strings.ToLower(field), ",") {
		if pattern, negated := strings.CutPrefix(pattern, "!"); matchesWildcards(pattern, name) {
			if negated {
				return false
			}
			named = true
		}
	}
	return named
}

// onlyWildcards leaves * and ? as the only special characters of path.Match.
var onlyWildcards = strings.NewReplacer(`\`, `\\`, "[", `\[`)

func matchesWildcards(pattern, name string) bool {
	matches, err := path.Match(onlyWildcards.Replace(pattern), name)
	return matches && err == nil
}

func parsePublicKey(line string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(line))
	return key
}

func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return slices.Equal(a.Marshal(), b.Marshal()) }

func holdsKey(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return sameKey(k, key) })
}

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
	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case ran && exit.ExitCode() == 1:
		return true, nil
	case err != nil:
		return false, fmt.Errorf("ssh-keygen -Q: %w: %s", err, strings.TrimSpace(string(said)))
	}
	return false, nil
}
