package tree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheHashCoversNamesContentsLinksAndExecuteBits(t *testing.T) {
	t.Chdir(t.TempDir())
	seen := map[string]bool{}
	for i, c := range []struct {
		edit    func() error
		differs bool
	}{
		{func() error { return os.WriteFile("a", []byte("1"), 0o644) }, true},
		{func() error { return os.Chmod("a", 0o600) }, false},
		{func() error { return os.WriteFile("a", []byte("1"), 0o644) }, false},
		{func() error { return os.WriteFile("a", []byte("2"), 0o644) }, true},
		{func() error { return os.Chmod("a", 0o700) }, true},
		{func() error { return os.Rename("a", "b") }, true},
		{func() error { return os.Mkdir("empty", 0o700) }, true},
		{func() error { return os.Symlink("b", "link") }, true},
		{func() error { _ = os.Remove("link"); return os.Symlink("./b", "link") }, true},
	} {
		must(t, c.edit())
		hash, err := Hash(".")
		if must(t, err); seen[hash] == c.differs {
			t.Errorf("edit %d: the hash differs: %v", i, !c.differs)
		}
		seen[hash] = true
	}
}

func TestALinkMayNotLeave(t *testing.T) {
	for target, leaves := range map[string]bool{
		"../file": false, "missing": false, "link": false, "up/sub": false, "..": false,
		"../..": true, "/etc": true, "../../dist/file": true, "up/..": true,
	} {
		root := filepath.Join(t.TempDir(), "dist")
		must(t, os.MkdirAll(root+"/sub", 0o700))
		must(t, os.Symlink("..", root+"/sub/up"))
		must(t, os.Symlink(target, root+"/sub/link"))
		if _, err := Hash(root); leaves != (err != nil) || leaves && !strings.Contains(err.Error(), `"sub/link" is a link that leaves`) {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestLimits(t *testing.T) {
	root := t.TempDir()
	deepest := root + strings.Repeat("/d", MaxDepth)
	must(t, os.MkdirAll(deepest, 0o700))
	_, err := Hash(root)
	must(t, err)
	must(t, os.WriteFile(deepest+"/f", nil, 0o600))
	if _, err := Hash(root); err == nil || !strings.Contains(err.Error(), "more than 100 deep") {
		t.Errorf("too deep: %v", err)
	}
	full := &Tree{Root: deepest, Entries: make([]Entry, MaxEntries+1)}
	if err := full.list(Entry{Name: "."}, 1); err == nil || !strings.Contains(err.Error(), "more than 500000 entries") {
		t.Errorf("too many: %v", err)
	}
}
