package health

import (
	"errors"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/check"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

func TestWhatARefreshMakesOfACheck(t *testing.T) {
	owed := func(in *record.Instance) { in.Repairing = true }
	drifted := func(in *record.Instance) { in.Drift = map[string]string{"running": "digest"} }
	degraded := func(in *record.Instance) { in.Finding = record.FoundDegraded }
	for _, row := range []struct {
		before             func(*record.Instance)
		verdict            check.Verdict
		doubt              record.Doubt
		err                error
		condition, warning string
		finding            record.Finding
		unchanged          bool
	}{
		{verdict: check.Healthy, condition: "ok", unchanged: true},
		{verdict: check.Sick, condition: "drifted", warning: "Checks have failed"},
		{verdict: check.Degraded, condition: "degraded", warning: "are degraded", finding: record.FoundDegraded},
		{verdict: check.Broken, condition: "unchecked", warning: "cannot run", finding: record.FoundUnchecked},
		{verdict: check.Excused, condition: "ok", warning: "gave no answer", unchanged: true},
		{verdict: check.Silent, condition: "unreachable", warning: "gave no answer"},
		{err: errors.New("no route"), condition: "unreachable", warning: "no route"},
		{doubt: record.Unmarked, condition: "unknown", warning: "marker is gone"},
		{before: owed, verdict: check.Healthy, condition: "ok"},
		{before: owed, verdict: check.Degraded, condition: "degraded", warning: "are degraded", finding: record.FoundWorsened},
		{before: owed, verdict: check.Broken, condition: "failed", warning: "cannot run", finding: record.FoundUnchecked},
		{before: drifted, verdict: check.Healthy, condition: "ok"},
		{before: drifted, verdict: check.Broken, condition: "drifted", warning: "cannot run", finding: record.FoundUnchecked},
		{before: degraded, verdict: check.Healthy, condition: "ok"},
		{before: degraded, verdict: check.Degraded, condition: "degraded", warning: "are degraded", finding: record.FoundDegraded, unchanged: true},
	} {
		r := dryrun.Deployed(t)
		db := r.Instances["db"]
		if row.before != nil {
			row.before(db)
		}
		var o observations
		o.noteMachine(r, "a", fleet.Visit{Doubt: row.doubt}, row.err, []*check.Check{{Instance: "db", Place: "running", Verdict: row.verdict}})
		said := o.warnings().String()
		if r.Conditions(db).String() != row.condition || db.Finding != row.finding || o.changed == row.unchanged ||
			!strings.Contains(said, row.warning) || (said == "") != (row.warning == "") {
			t.Errorf("%+v gives %s, %q, %+v", row, r.Conditions(db), db.Finding, o)
		}
	}
}

func TestACheckThatLacksItsSecretIsNotRun(t *testing.T) {
	round := Prepare(dryrun.Deployed(t), preview.Keys{}, nil)
	if db, web := round.byMachine["a"][0], round.byMachine["b"][0]; db.Verdict != check.Broken || web.Verdict != 0 {
		t.Errorf("prepared %+v and %+v", db, web)
	}
}

func TestAProbeTakesOnlyFiniteNumbers(t *testing.T) {
	if values, err := numbers(map[string]string{"load": " 1.5\n"}); err != nil || values["load"] != 1.5 {
		t.Errorf("read %v, %v", values, err)
	}
	for _, text := range []string{"", "NaN", "+Inf", "hunter2"} {
		if _, err := numbers(map[string]string{"load": text}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
