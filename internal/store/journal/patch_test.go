package journal

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"terraform-provider-concerto/internal/store/record"
)

// follow appends an entry after each of some changes to an instance, and expects to read the instance back.
func follow(t *testing.T, steps int, change func(step int, in *record.Instance)) (size int) {
	t.Helper()
	r, path := record.New(), filepath.Join(t.TempDir(), "journal")
	w, err := Start(path, Head{}, r)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	in, read, buffer := &record.Instance{Progress: &record.Progress{}}, record.New(), make([]byte, 1<<20)
	_, _ = file.Read(buffer)
	for step := range steps {
		change(step, in)
		if err := w.Append(Entry{Instances: map[string]*record.Instance{"a": in}}); err != nil {
			t.Fatal(err)
		}
		n, _ := file.Read(buffer)
		size += n
		var entry stored
		if text, whole := payload(buffer[:n-1]); !whole || json.Unmarshal(text, &entry) != nil || !entry.expand(read) {
			t.Fatalf("step %d: %s", step, text)
		}
		entry.apply(read)
		got, _ := json.Marshal(read.Instances["a"])
		if want, _ := json.Marshal(in); string(got) != string(want) {
			t.Fatalf("step %d: got %s, want %s", step, got, want)
		}
	}
	return size
}

func TestPatchesGiveTheInstanceBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	follow(t, 1500, func(step int, in *record.Instance) {
		name, p := fmt.Sprint("t", random.IntN(60)), in.Progress
		switch kind := random.IntN(100); {
		case p == nil:
			in.Progress = &record.Progress{}
		case kind == 0:
			in.Progress = nil
		case kind == 1:
			in.Durations = nil
		case kind < 5:
			delete(in.Durations, name)
		case kind < 40:
			in.Measure(name, time.Duration(step)*time.Second)
		case kind < 70 || len(p.Tokens) == 0:
			p.Tokens = slices.Insert(p.Tokens, random.IntN(len(p.Tokens)+1), record.Token{Transition: name, State: record.Running})
		case kind < 90:
			in.Succeed(&p.Tokens[random.IntN(len(p.Tokens))], "up", nil)
		default:
			at := random.IntN(len(p.Tokens))
			p.Tokens = slices.Delete(p.Tokens, at, at+1)
		}
	})
}

func TestEveryFieldTellsTokensApart(t *testing.T) {
	for field := range reflect.TypeFor[record.Token]().Fields() {
		var token record.Token
		switch value := reflect.ValueOf(&token).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Map:
			value.Set(reflect.MakeMap(field.Type))
			value.SetMapIndex(reflect.ValueOf("x"), reflect.Zero(field.Type.Elem()))
		default:
			value.SetInt(1)
		}
		if sameToken(&token, &record.Token{}) {
			t.Errorf("a change of %s would not reach the journal", field.Name)
		}
	}
}

func TestJournalGrowsLinearlyWithTransitions(t *testing.T) {
	size := func(n int) int {
		return follow(t, n, func(step int, in *record.Instance) {
			for len(in.Progress.Tokens) < n {
				in.Progress.Tokens = append(in.Progress.Tokens, record.Token{Transition: fmt.Sprint("t", len(in.Progress.Tokens)), State: record.Running})
			}
			in.Measure(in.Progress.Tokens[step].Transition, time.Second)
			in.Succeed(&in.Progress.Tokens[step], "up", nil)
		})
	}
	if small, large := size(50), size(200); large > 5*small {
		t.Errorf("%d bytes for 50 transitions, %d for 200", small, large)
	}
}
