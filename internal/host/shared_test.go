package host_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-concerto/internal/host"
)

// exerciseShare shares a directory with somebody who leaves all kinds of things there.
func exerciseShare(t *testing.T, m *host.Machine) {
	dir := filepath.Join(t.TempDir(), "it's $(shared)", "exchange")
	share := func(edits ...host.Edit) host.Listing {
		t.Helper()
		found, err := m.Share(t.Context(), host.ShareRequest{Directory: dir, Edits: edits, Reads: []host.Selection{
			{Patterns: []string{"a+*", "absent"}, MaxFiles: 20, MaxBytes: 100}, {Patterns: []string{"b"}, MaxFiles: 1, MaxBytes: 1000},
		}})
		must(t, err)
		return found
	}
	if found := share(); len(found.Files) > 0 || time.Since(found.Now).Abs() > time.Hour {
		t.Errorf("a directory that is not there: %+v", found)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a read has made the directory")
	}

	const text = `-n it's "$(echo code)" \n é: %s`
	share(host.Edit{Name: "a+text", Content: text, New: true}, host.Edit{Name: "a+gone", Content: "x"})
	write(t, filepath.Join(dir, "a+lines"), "one\n/\n=0\n!a+text:two")
	write(t, filepath.Join(dir, "a+large"), strings.Repeat("x", 200))
	write(t, filepath.Join(dir, "a+odd\nb:name"), "x")
	must(t, syscall.Mkfifo(filepath.Join(dir, "a+fifo"), 0o600))
	must(t, os.Symlink("/etc/passwd", filepath.Join(dir, "a+link")))
	must(t, os.Mkdir(filepath.Join(dir, "a+directory"), 0o700))
	found := share(
		host.Edit{Name: "a+text", Content: "taken", New: true}, host.Edit{Name: "a+gone"}, host.Edit{Name: "a+directory", Content: "x"},
		host.Edit{Name: "b", Content: "old"}, host.Edit{Name: "b", Content: strings.Repeat("x", 200)})
	if want := map[string]string{
		"a+text": text, "a+lines": "one/=0!a+text:two", "a+large": "", "a+fifo": "", "a+link": "", "a+directory": "", "b": strings.Repeat("x", 200),
	}; !maps.Equal(found.Files, want) || len(found.Refused) != 2 || found.Refused["a+text"] == "" {
		t.Errorf("found %q, and refused %q", found.Files, found.Refused)
	}
	info, err := os.Stat(filepath.Join(dir, "b"))
	must(t, err)
	equal(t, info.Mode().Perm(), 0o644)
}

func TestShareSaysWhyItCannotRead(t *testing.T) {
	dir := t.TempDir()
	m := newPool(t, host.Settings{LocalDir: t.TempDir()}).Machine(host.Target{Local: true})
	for i := range 3 {
		write(t, filepath.Join(dir, fmt.Sprint("a", i)), strings.Repeat("x", 12<<20))
	}
	for want, request := range map[string]host.ShareRequest{
		"more than 2 files":  {Directory: dir, Reads: []host.Selection{{Patterns: []string{"a*"}, MaxFiles: 2}}},
		"larger than 32 MiB": {Directory: dir, Reads: []host.Selection{{Patterns: []string{"a*"}, MaxFiles: 3, MaxBytes: 20 << 20}}},
		"is not a directory": {Directory: filepath.Join(dir, "a0")},
		"not a valid name":   {Directory: dir, Edits: []host.Edit{{Name: "../a"}}},
	} {
		_, err := m.Share(t.Context(), request)
		contains(t, fmt.Sprint(err), want)
	}
}
