package tree

import (
	"path/filepath"
	"strings"
	"testing"
)

// A host sends these lines, and is then told to remove what they name.
func FuzzManifest(f *testing.F) {
	for _, line := range []string{"d - .", "f 00 ./a b", "l 00 ./a" + Newline + "b", "x 00 ./a/../../b", "f 00 ./..", "f 00 /etc", "d - ./", " - ./a", ""} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		kind, name, ok := ParseLine(line)
		if !ok {
			return
		}
		if !filepath.IsLocal(name) {
			t.Errorf("%q leaves the directory", name)
		}
		written := Entry{Name: name, Kind: kind}.Line()
		if strings.Contains(written, "\n") {
			t.Errorf("%q is more than one line", written)
		}
		if kindAgain, nameAgain, ok := ParseLine(written); !ok || kindAgain != kind || nameAgain != name {
			t.Errorf("%q is read back as %q %q", written, kindAgain, nameAgain)
		}
	})
}
