package receipt_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/receipt"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// written is the receipt of one action of an apply.
type written struct {
	dryrun.Attempt
	facts []string
}

// apply runs a change, and returns its receipts and its record.
func apply(t testing.TB, prior *record.Record, target *concerto.Target) (all []written, r *record.Record) {
	t.Helper()
	var writer *receipt.Writer
	r = dryrun.Apply(t, prior, target, func(l *ledger.Ledger, a dryrun.Attempt) bool {
		if writer == nil {
			writer = receipt.NewWriter(l.Record, func(string) bool { return true })
		}
		all = append(all, written{a, writer.Describe(a.Instance, a.Entry, l.Turn(a.Instance))})
		return true
	})
	return all, r
}

// fold writes receipts into a copy of a record. With running, the last has not ended.
func fold(t *testing.T, prior, view *record.Record, all []written, running bool) *record.Record {
	t.Helper()
	r := prior.Clone()
	var found []receipt.Found
	for i, w := range all {
		fact, err := receipt.Parse(w.facts)
		if err != nil {
			t.Fatal(err)
		}
		run := receipt.Run{ID: w.ID, Fact: fact, Outputs: w.Outputs}
		if running && i == len(all)-1 {
			run.Outputs = nil
		}
		found = append(found, receipt.Found{Key: fact.Instance.Host, Marked: "shop", LastRun: w.ID.Number, Runs: []receipt.Run{run}})
	}
	receipt.Fold(r, view, found, func(_ string, _ *record.Instance, _ *concerto.Transition, outputs map[string]string) (int, map[string]string, bool) {
		return 0, outputs, true
	})
	if err := r.Validate(); err != nil {
		t.Fatal(err)
	}
	return r
}

func names(all []written) (names []string) {
	for _, w := range all {
		names = append(names, w.Name())
	}
	return names
}

func TestAfterAnyActionTheReceiptsLeaveJustTheRestToDo(t *testing.T) {
	deployed := dryrun.Deployed(t)
	for name, c := range map[string]struct {
		prior   *record.Record
		db, web string
	}{
		"a first deployment": {record.New(), dryrun.Version(1), dryrun.Version(1)},
		"an upgrade":         {deployed, dryrun.Version(2), dryrun.Version(2)},
		"a teardown":         {deployed, dryrun.Version(1), ""},
	} {
		target := dryrun.Shop(t, c.db, c.web)
		all, end := apply(t, c.prior, target)
		for done := 1; done <= len(all); done++ {
			rest, _ := apply(t, fold(t, c.prior, end, all[:done], false), target)
			if got, want := slices.Sorted(slices.Values(names(rest))), slices.Sorted(slices.Values(names(all[done:]))); !slices.Equal(got, want) {
				t.Errorf("%s, after %s: %q is left, not %q", name, all[done-1].Name(), got, want)
			}
		}
	}
}

func TestARunWithoutAResultStaysUnderWay(t *testing.T) {
	prior := dryrun.Deployed(t)
	all, end := apply(t, prior, dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)))
	for done := 1; done <= len(all); done++ {
		r, last := fold(t, prior, end, all[:done], true), all[done-1]
		if got := r.Instances[last.Instance].InFlight(); !slices.Equal(got, []string{last.ID.String()}) {
			t.Errorf("during %s, %q are under way", last.Name(), got)
		}
	}
}

func TestTheCheckOfAChangeIsStillOwedAndProtectIsKept(t *testing.T) {
	all, end := apply(t, record.New(), dryrun.Shop(t, `"protect": true`, ""))
	r := fold(t, record.New(), end, all, false)
	if db := r.Instances["db"]; !db.Protect || r.Conditions(db) != record.OwesCheck {
		t.Errorf("db is %s, %+v", r.Conditions(db), db)
	}
}

func TestAFactHoldsNoSensitiveOutputAndTheFoldRestoresIt(t *testing.T) {
	prior := dryrun.Deployed(t)
	prior.Instances["db"].Seals = map[string]string{"password": "a-seal"}
	all, end := apply(t, prior, dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)))
	for _, w := range all {
		if text := fmt.Sprint(w.facts); strings.Contains(text, "token-of-run") || strings.Contains(text, "a-seal") || !strings.Contains(text, w.ID.String()) {
			t.Errorf("the fact of %s is %s", w.Name(), text)
		}
	}
	r := fold(t, prior, end, all, false)
	if got, want := r.Instances["web"].Uses["db"].Read[0].Data, end.Instances["web"].Uses["db"].Read[0].Data; !maps.Equal(got, want) {
		t.Errorf("web has read %+v, not %+v", got, want)
	}
}

func TestBadFactsAreRefused(t *testing.T) {
	all, _ := apply(t, record.New(), dryrun.Shop(t, dryrun.Version(1), ""))
	facts := all[0].facts
	for want, texts := range map[string][]string{
		"missing":           nil,
		"format version 3":  {`{"format":3}`},
		"names no instance": {`{"format":2}`},
		"unexpected EOF":    {facts[0][:40], facts[1]},
		"type":              facts[:1],
	} {
		if _, err := receipt.Parse(texts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzFact(f *testing.F) {
	prior := dryrun.Deployed(f)
	all, end := apply(f, prior, dryrun.Shop(f, dryrun.Version(2), dryrun.Version(1)))
	for _, w := range all {
		f.Add(w.facts[0], w.facts[1])
	}
	f.Fuzz(func(t *testing.T, text, attachment string) {
		if fact, err := receipt.Parse([]string{text, attachment}); err == nil && end.Machines[fact.Instance.Host].Address != "" {
			fold(t, prior, end, []written{{all[0].Attempt, []string{text, attachment}}}, false)
		}
	})
}
