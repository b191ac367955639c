package host

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"terraform-provider-concerto/internal/tree"
)

// Compression pays where tar's padding is much of the stream.
const smallFiles = 32 << 10

// sendTree makes the copy at path from the one that the upload follows, and sends only what differs. It takes a shell of its own,
// which it opens while present finds out whether the copy is there already.
func (m *Machine) sendTree(ctx context.Context, l *link, space, path string, u Upload, present func() (bool, error)) error {
	go func() { _, _ = present() }()
	return m.withShell(ctx, l, func(sh *Shell) error {
		if there, err := present(); there || err != nil {
			return err
		}
		mark := randomName()
		_, _ = fmt.Fprintf(sh.Stdin, firstLine+"{\n%s%s\nexit\n}\n", receivingTrees(),
			words("c_receive_tree", mark, space+"/upload."+u.Follows, space+"/work."+randomName(), path))
		answers, had := bufio.NewReader(sh.Stdout), map[string]bool{}
		// What rc files print comes before the first mark, and the manifest before the second.
		if _, err := readUntil(answers, mark, func(string) {}); err != nil {
			return err
		}
		if _, err := readUntil(answers, mark, func(line string) { had[line] = true }); err != nil {
			return err
		}
		t, err := tree.Planned(u.Path, u.SHA256)
		if err != nil {
			return refuse("%s", err)
		}
		unsent := writeChanges(sh.Stdin, t, had)
		if _, ours := errors.AsType[*refusal](unsent); ours {
			return unsent
		}
		_ = sh.Stdin.Close()
		var complaint string
		verdict, err := readUntil(answers, mark, func(line string) {
			if len(complaint) < 300 {
				complaint += " " + line
			}
		})
		if err == nil && (verdict != "stored" || unsent != nil) {
			err = refuse("the host could not store the directory; is the disk full?%s", complaint)
		}
		return err
	})
}

// writeChanges writes the archive that trees.sh describes. had holds the lines of the manifest that the host starts from.
func writeChanges(to io.Writer, t *tree.Tree, had map[string]bool) error {
	var changed []tree.Entry
	var size int64
	for _, e := range t.Entries {
		if line := e.Line(); had[line] {
			delete(had, line)
		} else {
			changed, size = append(changed, e), size+e.Size
		}
	}
	var gone strings.Builder
	for line := range had {
		if _, name, ok := tree.ParseLine(line); ok {
			gone.WriteString(name + "\x00")
		}
	}
	level := gzip.BestSpeed
	if size > smallFiles*int64(len(changed)) {
		level = gzip.NoCompression
	}
	buffered := bufio.NewWriterSize(to, 64<<10)
	packed, _ := gzip.NewWriterLevel(buffered, level) // The level is valid.
	archive, buffer := tar.NewWriter(packed), make([]byte, 64<<10)
	header := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644, Format: tar.FormatGNU})
	}
	for _, e := range changed {
		if err := writeEntry(archive, t, e, buffer); err != nil {
			return err
		}
	}
	err := header("gone", int64(gone.Len()))
	_, unwritten := io.WriteString(archive, gone.String())
	length, _ := t.WriteManifest(io.Discard)
	err = errors.Join(err, unwritten, header("manifest", length))
	_, unwritten = t.WriteManifest(archive)
	return errors.Join(err, unwritten, header("whole", 0), archive.Close(), packed.Close(), buffered.Flush())
}

func writeEntry(archive *tar.Writer, t *tree.Tree, e tree.Entry, buffer []byte) error {
	// This format keeps the bytes of a name as they are, whatever the host's locale.
	header := &tar.Header{Name: "new" + e.Name[1:], Size: e.Size, Mode: 0o755, Format: tar.FormatGNU}
	switch e.Kind {
	case tree.Directory:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case tree.Link:
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.Target
		return archive.WriteHeader(header)
	case tree.File:
		header.Mode = 0o644
	case tree.Program:
	}
	file, err := os.Open(t.Path(e))
	if err != nil {
		return unreadable(err)
	}
	defer func() { _ = file.Close() }()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.CopyBuffer(io.MultiWriter(hash, archive), io.LimitReader(file, e.Size), buffer)
	switch {
	case isLocalRead(err):
		return unreadable(err)
	case err == nil && [sha256.Size]byte(hash.Sum(nil)) != e.Sum:
		return refuse("%s", tree.ErrChanged)
	}
	return err
}
