package ledger_test

import (
	"fmt"
	"slices"
	"testing"

	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

// sees is an action with its own version and, within its port, that of its provider.
func sees(l *ledger.Ledger, a dryrun.Attempt) string {
	text := a.Name() + "@" + l.Record.Text(a.Inputs.Params["version"])
	for _, b := range a.Inputs.Reads["db"] {
		text += fmt.Sprintf(" on %s@%s", b.Instance, l.Record.Text(b.Data["version"]))
	}
	return text
}

func TestAnActionSeesTheNewValueOnlyOfWhatItApplies(t *testing.T) {
	var seen []string
	dryrun.Apply(t, dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)), func(l *ledger.Ledger, a dryrun.Attempt) bool {
		seen = append(seen, sees(l, a))
		return true
	})
	if want := []string{"web.stop@1 on db@1", "db.stop@1", "db.upgrade@2", "db.start@2", "web.start@1 on db@2"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q", seen)
	}
}

func TestTheRecordHasAnActionBeforeItRunsAndItsValueOnlyAfterwards(t *testing.T) {
	r := dryrun.Apply(t, dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)), func(l *ledger.Ledger, a dryrun.Attempt) bool {
		if !slices.Equal(a.Entry.InFlight(), []string{a.ID.String()}) || l.Record.Serving(a.Entry).Active[0] && a.Instance == "db" {
			t.Errorf("during %s, the record has %+v", a.Name(), a.Entry.Progress)
		}
		return a.Name() != "db.upgrade"
	})
	db := r.Instances["db"]
	if version := db.Params["version"]; r.Text(version.Value) != "1" || !version.Pending() || r.Conditions(db).String() != "failed" {
		t.Errorf("after the failure, db is %s with %+v", r.Conditions(db), version)
	}
}

func TestAnUndoSeesWhatTheFailedAttemptSaw(t *testing.T) {
	failed := dryrun.Apply(t, dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)), func(_ *ledger.Ledger, a dryrun.Attempt) bool {
		return a.Name() != "web.start"
	})
	var undos []string
	dryrun.Apply(t, failed, dryrun.Shop(t, dryrun.Version(1), dryrun.Version(1)), func(l *ledger.Ledger, a dryrun.Attempt) bool {
		if a.Undo {
			undos = append(undos, sees(l, a))
		}
		return true
	})
	if !slices.Equal(undos, []string{"web.stop@1 on db@2"}) {
		t.Errorf("saw %q", undos)
	}
}

func TestOnlyTheLastBehaviorOfAChangeSaysWhatFollowsIt(t *testing.T) {
	r := dryrun.Apply(t, dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(2), ""), func(l *ledger.Ledger, a dryrun.Attempt) bool {
		arrival, last := l.Turn(a.Instance).Arrival, a.Name() == "db.start" || a.Name() == "web.remove"
		if (arrival != nil) != last || last && (arrival.Removed != (a.Instance == "web") || arrival.Verifies != (a.Instance == "db")) {
			t.Errorf("%s has the arrival %+v", a.Name(), arrival)
		}
		return true
	})
	if r.Instances["web"] != nil || r.Conditions(r.Instances["db"]) != record.Conditions(0) {
		t.Errorf("it ends with %+v", r.Instances)
	}
}
