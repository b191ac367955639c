// Package journal keeps, in the work directory, what an apply has done and
// Terraform's state may not hold yet. A journal is a record followed by its changes.
package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"terraform-provider-concerto/internal/store/record"
)

// Format is the version of the journal that this release writes.
const Format = 3

const magic = "concerto-journal/"

// Head says whose journal it is, and how far Terraform has been told.
type Head struct {
	Workspace string `json:"workspace"`
	Name      string `json:"name"`
	// Digest identifies the configuration that the apply was for.
	Digest string `json:"digest"`
	// Returned is set once the apply has handed its result to Terraform.
	// Format 1 also set it if Terraform had been killed by then.
	Returned bool `json:"returned,omitempty"`
	// HandedOver is set when Terraform has let go of the record, for a create to take it up.
	// Name is then that of the create, or empty if it was not known.
	HandedOver bool `json:"handed_over,omitempty"`
	// Destroyed marks the journal that a destroy leaves, in case Terraform is killed before it saves.
	Destroyed bool `json:"destroyed,omitempty"`
	// Successor is then the generation that was created in its place, by the same replacement.
	Successor string `json:"successor,omitempty"`
}

// Entry is one atomic change of a record. A nil instance is deleted.
type Entry struct {
	Instances map[string]*record.Instance `json:"instances,omitempty"`
	Machines  map[string]record.Machine   `json:"machines,omitempty"`
	Runs      map[string]int              `json:"runs,omitempty"`
	// LastRuns holds the number of the latest run, by machine.
	LastRuns map[string]int          `json:"last_runs,omitempty"`
	Blobs    map[string]string       `json:"blobs,omitempty"`
	Groups   map[string]record.Group `json:"groups,omitempty"`
}

// Journal is a journal that has been read.
type Journal struct {
	Head
	Format int
	Record *record.Record
}

func line(payload []byte) []byte {
	return append(append(fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(payload)), payload...), '\n')
}

func payload(line []byte) ([]byte, bool) {
	sum, rest, _ := bytes.Cut(line, []byte(" "))
	want, err := strconv.ParseUint(string(sum), 16, 32)
	return rest, err == nil && len(rest) > 0 && uint64(crc32.ChecksumIEEE(rest)) == want
}

// Read returns the record after the last whole entry. A torn last line is what a
// crash leaves, and is ignored: the receipts on the hosts make up for it.
// Damage before whole lines is an error.
func Read(path string) (*Journal, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	j, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("the journal %s %w", path, err)
	}
	return j, nil
}

// ReadHead reads no more than a journal's head.
func ReadHead(path string) (Head, error) {
	file, err := os.Open(path)
	if err != nil {
		return Head{}, err
	}
	defer file.Close()
	var head Head
	lines := bufio.NewScanner(file)
	lines.Scan() // the format
	if lines.Scan() {
		if text, ok := payload(lines.Bytes()); ok && json.Unmarshal(text, &head) == nil {
			return head, nil
		}
	}
	return head, fmt.Errorf("the journal %s %w", path, damaged(2))
}

func damaged(line int) error {
	return fmt.Errorf("is damaged at line %d. Move it away and apply again, which reads the receipts on the hosts", line)
}

func parse(content []byte) (*Journal, error) {
	lines := bytes.Split(content, []byte("\n"))
	version, ours := strings.CutPrefix(string(lines[0]), magic)
	format, err := strconv.Atoi(version)
	if ours && err == nil && format > Format {
		return nil, fmt.Errorf("has format version %d, and this release of the provider reads up to version %d: upgrade the provider", format, Format)
	}
	if !ours || err != nil || len(lines) < 3 {
		return nil, damaged(1)
	}
	j := &Journal{Format: format, Record: record.New()}
	if head, ok := payload(lines[1]); !ok || json.Unmarshal(head, &j.Head) != nil {
		return nil, damaged(2)
	}
	if base, ok := payload(lines[2]); !ok || json.Unmarshal(base, j.Record) != nil {
		return nil, damaged(3)
	}
	torn := 0
	for i, text := range lines[3:] {
		var entry stored
		change, whole := payload(text)
		switch {
		case !whole && torn == 0:
			torn = i + 4
		case !whole:
		case torn > 0:
			return nil, damaged(torn)
		case json.Unmarshal(change, &entry) != nil, !entry.expand(j.Record):
			return nil, damaged(i + 4)
		default:
			entry.apply(j.Record)
		}
	}
	if err := j.Record.Restore(); err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	return j, nil
}

func (e Entry) apply(r *record.Record) {
	r.Revision++
	for name, in := range e.Instances {
		if r.Instances[name] = in; in == nil {
			delete(r.Instances, name)
		}
	}
	maps.Copy(r.Machines, e.Machines)
	for key, m := range e.Machines {
		r.NoteRun(key, m.LastRun)
	}
	for key, number := range e.LastRuns {
		r.NoteRun(key, number)
	}
	maps.Copy(r.Runs, e.Runs)
	maps.Copy(r.Blobs, e.Blobs)
	maps.Copy(r.Groups, e.Groups)
}

// Writer appends to a journal. An entry is safe from a kill once Append returns.
// It reaches the disk in the background: after a power cut the journal may be
// short, but the receipts on the hosts make up for that, so nothing runs twice.
type Writer struct {
	file    *os.File
	record  *record.Record
	blobs   map[string]bool
	written map[string]*growing
	unsaved chan struct{}
	synced  chan error
}

// Write replaces a journal, atomically, by a record without changes.
func Write(path string, head Head, r *record.Record) error {
	headText, err := json.Marshal(head)
	if err != nil {
		return err
	}
	base, err := json.Marshal(r)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "new-*")
	if err != nil {
		return err
	}
	_, err = file.Write(bytes.Join([][]byte{fmt.Appendf(nil, "%s%d\n", magic, Format), line(headText), line(base)}, nil))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Start writes a record, and returns a Writer for its changes.
func Start(path string, head Head, r *record.Record) (*Writer, error) {
	if err := Write(path, head, r); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, record: r, blobs: map[string]bool{}, written: map[string]*growing{}, unsaved: make(chan struct{}, 1), synced: make(chan error, 1)}
	for key := range r.Blobs {
		w.blobs[key] = true
	}
	go func() {
		var err error
		for range w.unsaved {
			if err == nil {
				err = file.Sync()
			}
		}
		w.synced <- err
	}()
	return w, nil
}

// Append adds a change that has been made to the record.
func (w *Writer) Append(entry Entry) error {
	if len(w.record.Blobs) > len(w.blobs) {
		entry.Blobs = maps.Clone(w.record.Blobs)
		maps.DeleteFunc(entry.Blobs, func(key, _ string) bool { return w.blobs[key] })
		for key := range entry.Blobs {
			w.blobs[key] = true
		}
	}
	text, err := json.Marshal(w.shorten(entry))
	if err != nil {
		return err
	}
	w.record.Revision++
	if _, err := w.file.Write(line(text)); err != nil {
		return err
	}
	select {
	case w.unsaved <- struct{}{}:
	default:
	}
	return nil
}

// Close waits for the last entry to reach the disk.
func (w *Writer) Close() error {
	close(w.unsaved)
	return errors.Join(<-w.synced, w.file.Close())
}
