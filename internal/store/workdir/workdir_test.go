package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDir(t *testing.T) Dir {
	t.Setenv("TF_WORKSPACE", "default")
	d := Dir(t.TempDir())
	must(t, d.Create())
	return d
}

// firstApply is that of the assembly shop, on the machine a.
func firstApply(generation string) *record.Record {
	r := record.New()
	r.Name, r.Generation, r.Creating, r.Creates, r.Open = "shop", generation, true, 1, true
	r.Machines["a"] = record.Machine{Host: concerto.Host{Address: "a"}}
	return r
}

func targetOn(name, address string) *concerto.Target {
	return &concerto.Target{
		Name: name, Hosts: map[string]concerto.Host{"h": {Address: address}}, Instances: map[string]concerto.Instance{"db": {Host: "h"}},
	}
}

func TestACreateResumesOnlyWhatNoStateHolds(t *testing.T) {
	for name, c := range map[string]struct {
		head            journal.Head
		seen            bool
		workspace, word string
		address         string
		custody         custody.State
		resumed         bool
	}{
		"killed":                    {head: journal.Head{Name: "shop"}, address: "a", custody: custody.Unsaved, resumed: true},
		"killed on other machines":  {head: journal.Head{Name: "shop"}, address: "b", custody: custody.Unsaved},
		"killed under another name": {head: journal.Head{Name: "store"}, address: "a", custody: custody.Unsaved},
		"killed, and in a state":    {head: journal.Head{Name: "shop"}, seen: true, address: "a", custody: custody.Saved},
		"of another workspace":      {head: journal.Head{Name: "shop"}, workspace: "staging", address: "a", custody: custody.Saved},
		"returned":                  {head: journal.Head{Name: "shop", Returned: true}, address: "a", custody: custody.Returned},
		"returned, but not saved":   {head: journal.Head{Name: "shop", Returned: true}, word: "g", address: "a", custody: custody.Returned, resumed: true},
		"saved, whatever is said":   {head: journal.Head{Name: "shop", Returned: true}, seen: true, word: "g", address: "a", custody: custody.Saved},
		"handed over":               {head: journal.Head{Name: "shop", HandedOver: true}, address: "b", custody: custody.HandedOver, resumed: true},
		"handed over to another":    {head: journal.Head{Name: "store", HandedOver: true}, address: "a", custody: custody.HandedOver},
		"destroyed":                 {head: journal.Head{Name: "shop", Destroyed: true}, seen: true, address: "a", custody: custody.Destroyed},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDir(t)
			must(t, d.WriteJournal(c.head, firstApply("g")))
			if c.seen {
				d.Acknowledge("g")
			}
			t.Setenv("TF_WORKSPACE", c.workspace)
			r, _, diagnostics := d.UnfinishedCreate(targetOn("shop", c.address), c.word)
			if state := d.Custody("g"); state != c.custody || (r != nil) != c.resumed || diagnostics != nil {
				t.Errorf("custody %d, resumed %v, %v", state, r != nil, diagnostics)
			}
		})
	}
}

func TestAHandOverOutweighsThatAStateHeldIt(t *testing.T) {
	d := newDir(t)
	d.Acknowledge("g")
	must(t, d.HandOver(firstApply("g"), "shop"))
	// A remote state still has the object if the create was killed.
	d.Recall(firstApply("g"))
	if r, path, _ := d.UnfinishedCreate(targetOn("shop", "a"), ""); r == nil || path != "" {
		t.Errorf("found %v at %q", r, path)
	}
}

func TestADamagedJournalIsNotPassedOver(t *testing.T) {
	d := newDir(t)
	must(t, os.WriteFile(d.Journal("g"), []byte("concerto-journal/2\nrubbish\n\n"), 0o600))
	if _, _, diagnostics := d.UnfinishedCreate(targetOn("shop", "a"), ""); !strings.Contains(diagnostics.String(), "g.log is damaged") {
		t.Errorf("a create got %v", diagnostics)
	}
	if _, diagnostics := d.Recall(firstApply("g")); !diagnostics.Failed() {
		t.Error("it was recalled")
	}
}

func TestRecall(t *testing.T) {
	for name, c := range map[string]struct {
		revision, creates int
		returned          bool
		want              Recalled
	}{
		"behind the state":           {0, 1, true, Recalled{Custody: custody.Saved}},
		"level with it":              {1, 1, true, Recalled{Custody: custody.Saved, Journalled: true}},
		"ahead of it":                {2, 1, false, Recalled{Custody: custody.Saved, Merged: true, Journalled: true}},
		"of a create that was lost":  {2, 2, false, Recalled{Custody: custody.Saved, Merged: true, Journalled: true}},
		"of a create that was saved": {2, 2, true, Recalled{Custody: custody.Superseded}},
	} {
		d, saved, kept := newDir(t), firstApply("g"), firstApply("g")
		saved.Revision, kept.Revision, kept.Creates = 1, c.revision, c.creates
		must(t, d.WriteJournal(journal.Head{Name: "shop", Returned: c.returned}, kept))
		got, _ := d.Recall(saved)
		c.want.Record = got.Record
		if got != c.want || (got.Record != saved) != got.Merged {
			t.Errorf("a journal %s: %+v", name, got)
		}
	}
}

func TestAReplacementThatWasNotSavedLeadsToItsSuccessor(t *testing.T) {
	d, ended := newDir(t), firstApply("old")
	ended.Serial++
	must(t, d.WriteJournal(journal.Head{Name: "shop", Destroyed: true}, ended))
	must(t, d.WriteJournal(journal.Head{Name: "shop", Destroyed: true}, firstApply("older")))
	must(t, d.WriteJournal(journal.Head{Name: "store", Destroyed: true}, firstApply("other")))
	must(t, d.Begin("shop", "new", "old"))
	must(t, d.WriteJournal(journal.Head{Name: "shop"}, firstApply("new")))
	if got, _ := d.Recall(firstApply("old")); got.Generation != "new" || d.Custody("new") != custody.Saved {
		t.Errorf("recalled %s, with custody %d", got.Generation, d.Custody("new"))
	}
	if shop, store := d.Destroyed("shop"), d.Destroyed("store"); len(shop) != 1 || shop[0].Generation != "old" || len(store) != 1 {
		t.Errorf("the destroyed are %v and %v", shop, store)
	}
}

func TestANoteIsForTheApplyOfItsOwnPlan(t *testing.T) {
	d, commands := newDir(t), t.TempDir()
	author, planning, applying := Command(commands+"/1"), Command(commands+"/2"), Command(commands+"/3")
	must(t, author.BeginPlan())
	must(t, planning.BeginPlan())
	for reader, want := range map[Command]bool{author: true, applying: true, planning: false} {
		d.LeaveNote(author, firstApply("g"), true)
		if other, note := d.TakeNote(reader, "store"), d.TakeNote(reader, "shop"); note.Resumes != want || other.Resumes {
			t.Errorf("%s got %+v and %+v", reader, note, other)
		}
		if again := d.TakeNote(author, "shop"); again.Resumes {
			t.Errorf("%s left the note", reader)
		}
	}
	// An earlier release names no author.
	must(t, os.WriteFile(d.path("locks", record.Digest("default\x00shop")+".note"), []byte(`{"record":"r","resumes":true}`), 0o600))
	if note := d.TakeNote(applying, "shop"); note.Record != "r" {
		t.Errorf("got %+v", note)
	}
}

func TestAPlanRemovesWhatCommandsOfLongAgoHaveLeft(t *testing.T) {
	t.Setenv("TF_DATA_DIR", t.TempDir())
	current := CurrentCommand()
	old, recent := filepath.Join(filepath.Dir(string(current)), "old"), filepath.Join(filepath.Dir(string(current)), "recent")
	must(t, Command(old).BeginPlan())
	must(t, Command(recent).BeginPlan())
	must(t, os.Chtimes(old, time.Time{}, time.Now().Add(-24*time.Hour)))
	must(t, current.BeginPlan())
	if exists(old) || !exists(recent) || !exists(string(CurrentCommand())) {
		t.Error("the wrong directories are left")
	}
}

func TestALockHoldsOneNameInOneWorkspace(t *testing.T) {
	d := newDir(t)
	synctest.Test(t, func(t *testing.T) {
		locks := func(name string) bool {
			unlock, diagnostics := d.Lock(t.Context(), name)
			if diagnostics == nil {
				unlock()
			}
			return diagnostics == nil
		}
		unlock, _ := d.Lock(t.Context(), "shop")
		if locks("shop") || !locks("store") {
			t.Error("the lock holds the wrong name")
		}
		unlock()
		if !locks("shop") {
			t.Error("the lock was not freed")
		}
	})
}

func TestWordIsLeftForOneCommandAlone(t *testing.T) {
	commands := t.TempDir()
	first, second, applying := Command(commands+"/1"), Command(commands+"/2"), Command(commands+"/3")
	must(t, errors.Join(first.BeginPlan(), second.BeginPlan(), first.Tell(Kept("shop"), []string{"db", "files"}), applying.Tell(Kept("shop"), nil)))
	hears := func(c Command, topic Topic, want string) {
		t.Helper()
		if got := fmt.Sprint(c.Hear(topic)); got != want {
			t.Errorf("%s hears %s of %q", c, got, topic)
		}
	}
	hears(first, Kept("shop"), "[db files] true")
	hears(first, Kept("store"), "[] false")
	hears(first, Adopted("shop"), "[] false")
	hears(second, Kept("shop"), "[] false")
	hears(applying, Kept("shop"), "[] false")
	must(t, first.Tell(Kept("shop"), nil))
	hears(first, Kept("shop"), "[] true")
}
