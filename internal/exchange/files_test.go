package exchange

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
	"terraform-provider-concerto/internal/store/record"
)

// samples is a real exchange in which data has asked shop to leave. Its files must never change.
func samples(t testing.TB) map[string]string {
	paths, _ := filepath.Glob("testdata/format1/*")
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = strings.TrimSpace(string(content))
	}
	return files
}

func TestFormat1OpensWhole(t *testing.T) {
	files := samples(t)
	b := newBoard(Party{Name: "data", Generation: "g5u7lpmpqopjicmhjals5hsoqw"}, host.Listing{Now: time.Unix(1798531643, 0), Files: files})
	f, err := b.exportsOf("data")
	if err != nil || encode(*f) != files["exports+data"] {
		t.Fatalf("something was lost in reading: %+v, %v", f, err)
	}
	if p, _ := b.portOf("data/sql"); p.Request.DownFor != 217*time.Millisecond || record.NameHolders(b.holders("sql")) != "shop (web)" {
		t.Errorf("port: %+v, holders: %v", p, b.holders("sql"))
	}
	b.Now = b.Now.Add(time.Second)
	if p, _ := b.portOf("data/sql"); p.Request != nil || p.State != up {
		t.Errorf("after the request's end: %+v", p)
	}
}

func TestBadFilesAreRefusedWithoutBeingQuoted(t *testing.T) {
	good := samples(t)["exports+data"]
	for old, bad := range map[string]string{
		`"up"`: `"$(reboot)"`, `"port":"1"`: `"$(reboot)":"1"`, `"1"`: `"$(reboot)\u0000"`, `"ca"`: `"PORT"`, `"sql"`: `"$(reboot)"`,
		`"db"`: `"$(reboot)"`, `217000000`: `-1`, `127.0.0.1`: `a\n$(reboot)`, `a\nfile`: `"}`, `"format":1`: `"format":"$(reboot)"`,
		`{"port"`: `{"long":"` + strings.Repeat("x", concerto.MaxPublishedText) + `","port"`,
	} {
		if _, err := parseExports(strings.Replace(good, old, bad, 1)); !errors.Is(err, errDamaged) || strings.Contains(err.Error(), "reboot") {
			t.Errorf("with %.40s: %v", bad, err)
		}
	}
	if _, err := parseExports(strings.Replace(good, `{"format":1`, `{"new":[],"format":1`, 1)); err != nil {
		t.Errorf("a field that a later release adds: %v", err)
	}
}

func TestNothingIsPublishedThatItsUsersWouldRefuse(t *testing.T) {
	for name, published := range map[string]record.Published{
		"text": {Data: map[string]string{"x": strings.Repeat("x", concerto.MaxPublishedText)}},
		"file": {Files: map[string]string{"x": strings.Repeat("x", concerto.MaxPublishedBytes)}},
		// JSON takes six bytes for each of these.
		"escapes": {Files: map[string]string{"x": strings.Repeat("\x01", concerto.MaxPublishedBytes/2)}},
	} {
		if err := newBoard(Party{Name: "data"}, host.Listing{}).publish("sql", published); err == nil {
			t.Errorf("too much %s was published", name)
		}
	}
}

// FuzzFiles holds that whatever another party writes, a lease still counts, and what is accepted can be written back and read again.
func FuzzFiles(f *testing.F) {
	for _, content := range samples(f) {
		f.Add(content)
		f.Add(content[:len(content)/2])
	}
	f.Add(`{"format":1,"generation":"g","ports":{"sql":null}}`)
	f.Fuzz(func(t *testing.T, content string) {
		b := newBoard(Party{Name: "data"}, host.Listing{Files: map[string]string{"exports+other": content, "lease+data+sql+g": content}})
		if holders := b.holders("sql"); len(holders) != 1 || strings.ContainsAny(holders[0].String(), "$`\n\x1b") {
			t.Errorf("holders: %q", holders)
		}
		if file, err := b.exportsOf("other"); err == nil {
			if again, err := parseExports(encode(*file)); err != nil || encode(*again) != encode(*file) {
				t.Errorf("written back, it reads as %+v, %v", again, err)
			}
		}
	})
}
