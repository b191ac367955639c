// Package tree reads an upload from the local disk: a file, or a directory whose hash covers names, contents, links and
// execute bits.
package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Limits on a directory. The resource's documentation lists them.
const MaxEntries, MaxDepth = 500_000, 100

// Newline stands for a line break in a name, so that a host can list names one to a line.
const Newline = "\x01"

// Kind is what an entry is. Its values are the letters of a manifest.
type Kind byte

// The kinds of entry.
const (
	Directory Kind = 'd'
	File      Kind = 'f'
	Program   Kind = 'x'
	Link      Kind = 'l'
)

// Entry is one name in a directory, however deep.
type Entry struct {
	// Name is "." for the directory itself, and otherwise begins with "./".
	Name   string
	Kind   Kind
	Size   int64
	Target string
	// Sum is the SHA-256 of a file's content, or of what `readlink` prints.
	Sum [sha256.Size]byte
}

// Line is the entry in a manifest, without the line's end.
func (e Entry) Line() string {
	sum := "-"
	if e.Kind != Directory {
		sum = hex.EncodeToString(e.Sum[:])
	}
	return string(e.Kind) + " " + sum + " " + strings.ReplaceAll(e.Name, "\n", Newline)
}

// ParseLine reads the kind and the name back from a line.
func ParseLine(line string) (kind Kind, name string, ok bool) {
	fields := strings.SplitN(line, " ", 3)
	if len(fields) < 3 || len(fields[0]) != 1 || !strings.Contains("dfxl", fields[0]) {
		return 0, "", false
	}
	name = strings.ReplaceAll(fields[2], Newline, "\n")
	rest, inside := strings.CutPrefix(name, "./")
	return Kind(line[0]), name, name == "." || inside && rest == path.Clean(rest) && !strings.HasPrefix(rest+"/", "../")
}

// Tree is a directory as it was read. Each directory comes before what is in it.
type Tree struct {
	Root    string
	Entries []Entry
	// hash is the SHA-256 of the manifest.
	hash string
	part *part
}

// WriteManifest writes one line for each entry, and returns their size.
func (t *Tree) WriteManifest(to io.Writer) (size int64, err error) {
	for _, e := range t.Entries {
		n, err := io.WriteString(to, e.Line()+"\n")
		if size += int64(n); err != nil {
			return size, err
		}
	}
	return size, nil
}

// Path is where an entry lies on the local disk.
func (t *Tree) Path(e Entry) string { return filepath.Join(t.Root, filepath.FromSlash(e.Name)) }

// Hash gives the hash of an upload. Its errors leave out the path, which is a parameter's value.
func Hash(upload string) (string, error) {
	info, err := os.Stat(Root(upload))
	switch {
	case err != nil:
		return "", cause(err)
	case info.IsDir():
		t, err := recall(upload, "")
		if err != nil {
			return "", err
		}
		return t.hash, nil
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file or a directory")
	}
	sum, _, err := hashFile(upload, nil)
	return hex.EncodeToString(sum[:]), cause(err)
}

// latest holds the last reading of each directory, by its path. Terraform plans again just before it applies, so that reading
// serves all hosts. Whoever sends a file holds it against its sum.
var latest = struct {
	sync.Mutex
	trees map[string]*Tree
}{trees: map[string]*Tree{}}

// ErrChanged says that an upload is no longer what was planned.
var ErrChanged = errors.New("it does not have the planned SHA-256 hash; it may have changed since the plan")

// Planned gives the directory with a hash.
func Planned(root, hash string) (t *Tree, err error) {
	if t, err = recall(root, hash); err == nil && t.hash != hash {
		return nil, ErrChanged
	}
	return t, err
}

// recall reads a directory, unless its last reading has the hash.
func recall(root, hash string) (t *Tree, err error) {
	latest.Lock()
	defer latest.Unlock()
	if t = latest.trees[root]; t != nil && t.hash == hash {
		return t, nil
	}
	if t, err = Read(root); err != nil {
		return nil, err
	}
	sum := sha256.New()
	_, _ = t.WriteManifest(sum) // A hash takes every write.
	t.hash, latest.trees[root] = hex.EncodeToString(sum.Sum(nil)), t
	return t, nil
}

// Read lists and hashes a directory. It opens no file before all names have been accepted.
func Read(upload string) (*Tree, error) {
	root, err := filepath.EvalSymlinks(Root(upload))
	if err != nil {
		return nil, cause(err)
	}
	t := &Tree{Root: root, Entries: []Entry{{Name: ".", Kind: Directory}}}
	if t.part, err = partOf(upload); err != nil {
		return nil, err
	}
	if err := t.list(t.Entries[0], 1); err != nil {
		return nil, err
	}
	if err := t.checkLinks(); err != nil {
		return nil, err
	}
	var all errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		all.Go(func() error {
			buffer := make([]byte, 64<<10)
			for i := first; i < len(t.Entries); i += workers {
				if err := t.sum(&t.Entries[i], buffer); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return t, all.Wait()
}

func (t *Tree) list(dir Entry, depth int) error {
	found, err := t.part.read(t, dir, MaxEntries+1-len(t.Entries))
	switch {
	case err != nil:
		return dir.problem("cannot be listed: %v", cause(err))
	case len(t.Entries)-1+len(found) > MaxEntries:
		return fmt.Errorf("it has more than %d entries, which is the limit", MaxEntries)
	case len(found) > 0 && depth > MaxDepth:
		return fmt.Errorf("it is nested more than %d deep, which is the limit", MaxDepth)
	}
	for _, item := range found {
		e := Entry{Name: dir.Name + "/" + item.Name(), Kind: File}
		switch {
		case strings.Contains(item.Name(), Newline):
			return e.problem("has the control character U+0001 in its name")
		case item.IsDir():
			e.Kind = Directory
		case item.Type() == fs.ModeSymlink:
			if e.Target, err = os.Readlink(t.Path(e)); err != nil {
				return e.problem("cannot be read: %v", cause(err))
			}
			e.Kind, e.Target = Link, filepath.ToSlash(e.Target)
		case !item.Type().IsRegular():
			return e.problem("is neither a file, a directory nor a link")
		}
		t.Entries = append(t.Entries, e)
	}
	// A directory's own entries stay together, so that a host can handle them in one command.
	for _, e := range t.Entries[len(t.Entries)-len(found):] {
		if e.Kind != Directory {
			continue
		}
		if err := t.list(e, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// readDir stops soon after it has found more than room entries.
func readDir(name string, room int) (found []fs.DirEntry, err error) {
	dir, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	for len(found) <= room {
		more, err := dir.ReadDir(4096)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	slices.SortFunc(found, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return found, nil
}

func (t *Tree) checkLinks() error {
	targets := map[string]string{}
	for _, e := range t.Entries {
		if e.Kind == Link {
			targets[e.Name] = e.Target
		}
	}
	for _, e := range t.Entries {
		if e.Kind == Link && leaves(e.Name, targets) {
			return e.problem("is a link that leaves the directory; make it a relative link to something inside, or a copy")
		}
	}
	return nil
}

// leaves follows a name as a host would, since a link can also leave by way of another.
func leaves(name string, targets map[string]string) bool {
	const mostHops = 40 // Linux gives up there, so a loop leads nowhere.
	at, rest := []string{"."}, strings.Split(name, "/")
	for hops := 0; len(rest) > 0 && hops <= mostHops; {
		part := rest[0]
		rest = rest[1:]
		target, isLink := targets[strings.Join(at, "/")+"/"+part]
		switch {
		case part == "" || part == ".":
		case part == ".." && len(at) == 1, isLink && (path.IsAbs(target) || filepath.IsAbs(target)):
			return true
		case part == "..":
			at = at[:len(at)-1]
		case isLink:
			hops, rest = hops+1, append(strings.Split(target, "/"), rest...)
		default:
			at = append(at, part)
		}
	}
	return false
}

func (t *Tree) sum(e *Entry, buffer []byte) error {
	if e.Kind == Link {
		e.Sum = sha256.Sum256([]byte(e.Target + "\n"))
	}
	if e.Kind != File {
		return nil
	}
	sum, info, err := hashFile(t.Path(*e), buffer)
	if err != nil {
		return e.problem("cannot be read: %v", cause(err))
	}
	e.Sum, e.Size = sum, info.Size()
	if info.Mode()&0o111 != 0 {
		e.Kind = Program
	}
	return nil
}

func hashFile(name string, buffer []byte) (sum [sha256.Size]byte, info fs.FileInfo, err error) {
	file, err := os.Open(name)
	if err != nil {
		return sum, nil, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	// A bare file would bring a new buffer of its own.
	if _, err := io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer); err != nil {
		return sum, nil, err
	}
	hash.Sum(sum[:0])
	info, err = file.Stat()
	return sum, info, err
}

func (e Entry) problem(format string, arguments ...any) error {
	return fmt.Errorf("its entry %q %s", strings.TrimPrefix(e.Name, "./"), fmt.Sprintf(format, arguments...))
}

func cause(err error) error {
	if failure, named := errors.AsType[*fs.PathError](err); named {
		return failure.Err
	}
	return err
}
