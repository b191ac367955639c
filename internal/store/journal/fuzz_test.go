package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"terraform-provider-concerto/internal/store/record"
)

// A journal is refused, or gives a record that a state can hold.
func FuzzJournal(f *testing.F) {
	samples, _ := filepath.Glob("testdata/*.log")
	for _, name := range samples {
		content, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(content, true)
		f.Add(content[:len(content)-20], false)
	}
	f.Fuzz(func(t *testing.T, content []byte, signed bool) {
		// Hardly any change would get past the checksums.
		if lines := bytes.SplitAfter(content, []byte("\n")); signed {
			for i := 1; i < len(lines); i++ {
				text, _ := payload(bytes.TrimSuffix(lines[i], []byte("\n")))
				lines[i] = line(text)
			}
			content = bytes.Join(lines, nil)
		}
		j, err := parse(content)
		if err != nil {
			return
		}
		if _, err := record.Decode(j.Record.Encode()); err != nil {
			t.Fatalf("the record cannot be read back: %v", err)
		}
	})
}
