package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"terraform-provider-concerto/internal/tree"
)

// sessionBlocks is how much of a file is worth a session of its own.
const sessionBlocks = 4

// upload makes sure that the space has a copy of the file. It returns the
// space's entry for it, and the copy's path, which keeps the file's name.
func (m *Machine) upload(ctx context.Context, l *link, space string, u Upload) (entry, path string, err error) {
	hash := strings.ToLower(u.SHA256)
	if raw, err := hex.DecodeString(hash); err != nil || len(raw) != sha256.Size {
		return "", "", refuse("sha256 is not 64 hexadecimal digits")
	}
	entry = "upload." + hash
	dir := space + "/" + entry
	path, u.SHA256 = dir+"/"+u.name(), hash
	m.mu.Lock()
	if m.uploads[dir] == nil {
		m.uploads[dir] = semaphore.NewWeighted(1)
	}
	turn := m.uploads[dir]
	m.mu.Unlock()
	if err := turn.Acquire(ctx, 1); err != nil {
		return "", "", err
	}
	defer turn.Release(1)
	// A copy that is there already may have been made before the file got its execute bit.
	permit := "true"
	info, missing := os.Stat(tree.Root(u.Path))
	if missing == nil && info.Mode()&0o111 != 0 {
		permit = "chmod 700"
	}
	present := sync.OnceValues(func() (bool, error) { return l.aside(ctx, words("c_reuse", path, hash)+" "+permit) })
	isTree := missing == nil && info.IsDir()
	if !isTree || u.Follows == hash {
		if there, err := present(); err != nil || there {
			return entry, path, err
		}
	}
	if isTree {
		return entry, path, m.sendTree(ctx, l, space, path, u, present)
	}
	// The copy gets its name only when it is whole and its hash is right.
	draft := space + "/work." + randomName()
	defer func() { _, _ = l.send(ctx, words("rm -rf", draft)) }()
	if err := m.sendFile(ctx, l, spot{dir: draft, name: "part"}, u.Path, hash); err != nil {
		return "", "", err
	}
	moved, err := l.call(ctx, "(umask 077; "+words("mkdir -p", dir)+") && "+words(permit, draft+"/part")+" && "+words("mv -f", draft+"/part", path))
	if err == nil && moved.status != 0 {
		err = refuse("the host could not store the file: %s", moved.text())
	}
	return entry, path, err
}

// name is that of the copy.
func (u Upload) name() string {
	absolute, _ := filepath.Abs(tree.Root(u.Path)) // Without a working directory, the upload cannot be read either.
	return cmp.Or(strings.Trim(filepath.Base(absolute), `/\`), "root")
}

// sendFile sends a large file in several pieces at once, since sshd lets one session carry only 2 MB in a round trip.
// SHA-256 needs the pieces in order, so it has a reading of its own, and checksums show that both saw the same.
func (m *Machine) sendFile(ctx context.Context, l *link, to spot, path, hash string) error {
	file, err := os.Open(path)
	if err != nil {
		return unreadable(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return unreadable(err)
	}
	blocks := max(1, (info.Size()+blockBytes-1)/blockBytes)
	stride := max(sessionBlocks, (blocks+maxTransfers-1)/maxTransfers)
	pieces := (blocks + stride - 1) / stride
	piece := func(i int64) io.Reader { return io.NewSectionReader(file, i*stride*blockBytes, stride*blockBytes) }
	sent, hashed := make([]uint32, pieces), make([]uint32, pieces)
	all, ctx := errgroup.WithContext(ctx)
	for i := range pieces {
		all.Go(func() error {
			sum := crc32.NewIEEE()
			if err := m.transfer(ctx, l, spot{to.dir, to.name, i * stride}, io.TeeReader(piece(i), sum)); err != nil {
				return err
			}
			sent[i] = sum.Sum32()
			return nil
		})
	}
	digest := sha256.New()
	all.Go(func() error {
		for i := range pieces {
			sum := crc32.NewIEEE()
			if _, err := io.Copy(io.MultiWriter(digest, sum), piece(i)); err != nil {
				return unreadable(err)
			}
			hashed[i] = sum.Sum32()
		}
		return nil
	})
	if err := all.Wait(); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != hash || !slices.Equal(sent, hashed) {
		return refuse("the file does not have the planned SHA-256 hash; it may have changed since the plan")
	}
	return nil
}

// unreadable leaves out the path, which is a parameter's value.
func unreadable(err error) error {
	if failure, named := errors.AsType[*fs.PathError](err); named {
		err = failure.Err
	}
	return refuse("the local file cannot be read: %s", err)
}
