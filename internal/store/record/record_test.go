package record

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
)

// testdata/format1.txt is the record of a real update that failed in db.start. It must never change.
func sample(t *testing.T) (string, *Record) {
	t.Helper()
	return openWhole(t, "testdata/format1.txt")
}

// openWhole decodes a stored record, and makes sure that nothing in it was lost.
func openWhole(t *testing.T, path string) (string, *Record) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(string(text))
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(string(text), ":")
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(body)))
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := io.ReadAll(packed)
	if again, _ := json.Marshal(r); !bytes.Equal(bytes.TrimSpace(stored), again) {
		t.Errorf("something was lost in reading:\n%s\n%s", stored, again)
	}
	return string(text), r
}

// testdata/format2.txt is the record of a real switchover that failed in b.demote and settled.
// Host a is lost, and owes a teardown. It must never change.
func TestFormat2OpensWhole(t *testing.T) {
	_, r := openWhole(t, "testdata/format2.txt")
	a, b, owed := r.Instances["a"], r.Instances["b"], r.Instances["old~owed1"]
	if !r.IsLost(a) || !a.Returning || !r.IsLost(owed) || r.Machines["a"].Labels["zone"] != "east" {
		t.Errorf("a: %+v, owed: %+v, host: %+v", a, owed, r.Machines["a"])
	}
	if place, failed := b.FailedExit(r.TypeOf(b)); place != "primary" || !failed || !b.StillUp || b.Assumed == "" {
		t.Errorf("b: %+v", b)
	}
	if id, _ := ParseRunID("3+settle~web.start~c341c45b+1"); !id.Settles() || id.Serial != r.Serial || id.Count != r.Runs[id.Name] {
		t.Errorf("the runs are %v", r.Runs)
	}
}

// testdata/format2-groups.txt is the record of a real roll that failed in b.start, and was killed in its revert.
// It must never change.
func TestFormat2OpensWholeWithGroups(t *testing.T) {
	_, r := openWhole(t, "testdata/format2-groups.txt")
	a, c := r.Instances["a"], r.Instances["c"]
	if !slices.Equal(r.Reverting(), []string{"pool"}) || !a.Touched || a.Previous["v"].Value.Text != "1" || c.Touched || !c.Last {
		t.Errorf("groups: %+v, a: %+v, c: %+v", r.Groups, a, c)
	}
}

// testdata/format2-exchange.txt is the record of a real user with an export of its own, which has been asked to leave.
// It must never change.
func TestFormat2OpensWholeWithAnExchange(t *testing.T) {
	_, r := openWhole(t, "testdata/format2-exchange.txt")
	imported := r.Instances["data/sql"].Imported()
	if port, serves := r.Exported(r.Instances["export:http"]); port.String() != "web.sql" || !serves || r.Exchange.Directory != "../exchange" ||
		imported.Request.Cause != "db" || imported.Files["ca"] != "a\nfile\n" || !slices.Equal(r.Importers()["data/sql"], []string{"web"}) {
		t.Errorf("exchange: %+v, import: %+v", r.Exchange, imported)
	}
}

// testdata/format3.txt is the record of a real change that failed in b.start, and was killed in the revert of the assembly.
// It must never change.
func TestFormat3OpensWhole(t *testing.T) {
	_, r := openWhole(t, "testdata/format3.txt")
	a, c := r.Instances["a"], r.Instances["c"]
	if !r.RevertsAll || !slices.Equal(a.InFlight(), []string{"2+a.start~9a8738c4+n14"}) || a.Previous["v"].Value.Text != "1" || r.Machines["local"].LastRun != 14 {
		t.Errorf("record: %+v, a: %+v", r, a)
	}
	if r.Conditions(c).String() != "degraded" || !c.Protect || c.Params["conf"].Value.Site.Path != "c.conf" || c.Seals["pw"] == "" {
		t.Errorf("c: %+v", c)
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	_, r := sample(t)
	db := r.Instances["db"]
	if !db.Progress.Has(Failed) || db.Params["version"].Value.Text != "17" || !slices.Equal(r.Whereabouts(db), []string{"installed"}) {
		t.Errorf("db: %+v", db)
	}
	if content := r.Text(db.Params["config"].Value); !strings.HasPrefix(content, "setting = 0\n") {
		t.Errorf("db's file: %q", content)
	}
	// Receipts on hosts go by these ids.
	if id := r.CountedRun("db", "start", false).String(); id != "2+db.start~d66dd729+3" {
		t.Errorf("the next run id is %s", id)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	text, _ := sample(t)
	for bad, want := range map[string]string{
		strings.Replace(text, "/1:", "/4:", 1): "format version 4",
		text[:len(text)-12]:                    "damaged",
		"{}":                                   "damaged",
	} {
		if _, err := Decode(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTypesAndFilesAreStoredOnceAndOnlyWhileUsed(t *testing.T) {
	_, r := sample(t)
	r.Keep(concerto.Value{Text: strings.Repeat("unused", 100)})
	for _, name := range []string{"db2", "db3"} {
		r.Instances[name] = r.Instances["db"].Clone()
	}
	delete(r.Instances, "web")
	again, err := Decode(r.Encode())
	if err != nil || len(again.Types) != 1 || len(again.Blobs) != 1 {
		t.Errorf("%d types and %d blobs, %v", len(again.Types), len(again.Blobs), err)
	}
}

func TestARespeltCollectionIsNoNewValue(t *testing.T) {
	r := New()
	quoted, bare := concerto.Value{Text: `[16]`, Written: `["16"]`}, concerto.Value{Text: `[16]`}
	for _, pair := range [][2]concerto.Value{{quoted, bare}, {bare, quoted}} {
		if p := (Param{Value: r.Keep(pair[0])}); r.KeepFor(p, pair[1]) != p.Value {
			t.Errorf("%+v is new beside %+v", pair[1], pair[0])
		}
	}
	if next := r.KeepFor(Param{Value: r.Keep(quoted)}, concerto.Value{Text: `[17]`, Written: `["17"]`}); r.Text(next) != `["17"]` {
		t.Errorf("actions would get %s", r.Text(next))
	}
}

func TestARunNamesItsOwnInstance(t *testing.T) {
	r, long := New(), strings.Repeat("x", 100)
	for _, instance := range []string{"web", "web.1", "web.start", long} {
		for _, id := range []RunID{r.NewRun("a", instance, long, false), r.CountedRun(instance, "start", true), r.NewRun("a", instance, EvictTransition, true)} {
			if got := id.Instance(); got != instance {
				t.Errorf("%s is a run of %q, not of %q", id, instance, got)
			}
		}
	}
}
