package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// HasUpload reports whether an action in a space could be given an upload: the host has it, or the local file is the one.
func (m *Machine) HasUpload(ctx context.Context, space string, u Upload) (present bool, err error) {
	hash := strings.ToLower(u.SHA256)
	if err := checkNames(space, hash); err != nil {
		return false, err
	}
	err = m.withLink(ctx, func(l *link) (err error) {
		present, err = l.aside(ctx, words("c_reuse", l.space(space)+"/upload."+hash+"/"+filepath.Base(u.Path), hash, "true"))
		return err
	})
	return present || err == nil && hasHash(u.Path, hash), err
}

func hasHash(path, hash string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return err == nil && hex.EncodeToString(digest.Sum(nil)) == hash
}
