package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/store/record"
)

// testdata/format1.log is the journal of a real apply in the middle of db.upgrade. It must never change.
func sample(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/format1.log")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestFormat1Opens(t *testing.T) {
	j, err := parse(sample(t))
	if err != nil {
		t.Fatal(err)
	}
	db, web := j.Record.Instances["db"], j.Record.Instances["web"]
	token := db.Progress.TokenAt("upgrade")
	if j.Name != "shop" || j.Workspace != "default" || j.Returned || !j.Record.Open || j.Record.Serial != 2 {
		t.Errorf("head %+v, record %+v", j.Head, j.Record)
	}
	if token.State != record.Running || token.Run != j.Record.CountedRun("db", "upgrade", false).String() || token.Params["version"].Text != "17" {
		t.Errorf("db's token: %+v", token)
	}
	if db.Params["version"].Value.Text != "16" || !slices.Equal(web.Places, []string{"installed"}) {
		t.Errorf("db %+v, web %+v", db, web)
	}
}

// testdata/format2.log is the journal of a real apply that settles after b.demote failed. It must never change.
func TestFormat2Opens(t *testing.T) {
	j, err := Read("testdata/format2.log")
	if err != nil {
		t.Fatal(err)
	}
	r := j.Record
	if j.Format != 2 || j.Returned || !r.Open || !r.IsLost(r.Instances["old~owed1"]) {
		t.Errorf("head %+v, record %+v", j.Head, r)
	}
	if b := r.Instances["b"]; !b.Progress.Has(record.Failed) || !b.StillUp {
		t.Errorf("b: %+v", b)
	}
	token := r.Instances["web"].Progress.TokenAt("start")
	if token.State != record.Running || token.Run != "3+settle~web.start~c341c45b+1" {
		t.Errorf("web's token: %+v", token)
	}
}

// testdata/format2-groups.log is the journal of a real apply that was killed in a revert. It must never change.
func TestFormat2OpensWithGroups(t *testing.T) {
	j, err := Read("testdata/format2-groups.log")
	if err != nil {
		t.Fatal(err)
	}
	if r := j.Record; !r.Groups["pool"].Reverting || !r.IsBack(r.Instances["b"]) || !r.Instances["a"].Progress.Has(record.Running) {
		t.Errorf("groups: %+v, a: %+v, b: %+v", r.Groups, r.Instances["a"], r.Instances["b"])
	}
}

// testdata/format3.log is the journal of a real apply that was killed in the revert of the assembly. It must never change.
func TestFormat3Opens(t *testing.T) {
	j, err := Read("testdata/format3.log")
	if err != nil {
		t.Fatal(err)
	}
	if r := j.Record; j.Format != 3 || !r.RevertsAll || r.LastRun != 14 || !r.IsBack(r.Instances["b"]) || !r.Instances["a"].Progress.Has(record.Running) {
		t.Errorf("record: %+v, a: %+v, b: %+v", r, r.Instances["a"], r.Instances["b"])
	}
}

func TestEveryPrefixIsAnErrorOrAnEarlierRecord(t *testing.T) {
	content := sample(t)
	for size := 0; size < len(content); size += 7 {
		whole := bytes.Count(content[:size+1], []byte("\n")) - 3
		j, err := parse(content[:size])
		if whole < 0 != (err != nil) {
			t.Fatalf("%d bytes, %d whole entries: %v", size, whole, err)
		}
		if start, _ := parse(bytes.Join(bytes.SplitAfter(content, []byte("\n"))[:3], nil)); err == nil && j.Record.Revision != start.Record.Revision+whole {
			t.Fatalf("%d bytes: revision %d with %d whole entries", size, j.Record.Revision, whole)
		}
	}
}

func TestDamageBeforeWholeEntriesIsAnError(t *testing.T) {
	lines := bytes.SplitAfter(sample(t), []byte("\n"))
	lines[3][20] ^= 1
	if _, err := parse(bytes.Join(lines, nil)); err == nil || !strings.Contains(err.Error(), "damaged at line 4") {
		t.Errorf("got %v", err)
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	_, err := parse(bytes.Replace(sample(t), []byte("concerto-journal/1"), []byte("concerto-journal/4"), 1))
	if err == nil || !strings.Contains(err.Error(), "format version 4") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedWriteKeepsTheOldJournal(t *testing.T) {
	j, _ := parse(sample(t))
	path := filepath.Join(t.TempDir(), "j.log")
	w, err := Start(path, j.Head, j.Record)
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Append(Entry{Instances: map[string]*record.Instance{"web": nil}}); err != nil {
		t.Fatal(err)
	}
	_ = w.file.Close()
	if err := w.Append(Entry{Instances: map[string]*record.Instance{"db": nil}}); err == nil {
		t.Error("an entry that was not written gave no error")
	}
	_ = w.Close()
	read, err := Read(path)
	if err != nil || read.Record.Instances["web"] != nil || read.Record.Instances["db"] == nil {
		t.Errorf("read %+v, %v", read, err)
	}
}
