package preview_test

import (
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/ledger"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/testkit/dryrun"
)

var keys = preview.Keys{Secrets: []string{"k"}}

func change(t *testing.T, prior *record.Record, target *concerto.Target) preview.Preview {
	t.Helper()
	p, diagnostics := preview.Change(prior, target, keys)
	if diagnostics.Failed() {
		t.Fatal(diagnostics)
	}
	return p
}

func TestAPlanSaysWhatRunsForHowLongAndWhatIsDown(t *testing.T) {
	p := change(t, dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1)))
	if plan := p.Plan; plan.EstimatedSeconds != 1+1+5+2+2 || plan.DowntimeSeconds["db.sql"] != 1+5+2 || len(plan.TornDown) > 0 ||
		!slices.Equal(plan.Behaviors["db"], []string{"stop", "upgrade", "deploy"}) {
		t.Errorf("the plan is %+v", plan)
	}
	if outputs := p.Status["db"].SensitiveOutputs; !slices.Equal(outputs.Unknown, []string{"token"}) || outputs.Known != nil {
		t.Errorf("the output that start sets anew is %+v", outputs)
	}
}

func TestOnlyAFinishedRecordAtItsTargetIsIdle(t *testing.T) {
	r, target := dryrun.Deployed(t), dryrun.Shop(t, dryrun.Version(1), dryrun.Version(1))
	if p := change(t, r, target); !p.Idle || p.Status["db"].SensitiveOutputs.Known["token"] == "" {
		t.Errorf("the preview is %+v", p)
	}
	if r.Open = true; change(t, r, target).Idle {
		t.Error("an apply that has not finished is left so")
	}
}

func TestAConditionIsPromisedOnlyIfNoCheckCanChangeIt(t *testing.T) {
	for _, row := range []struct {
		finding record.Finding
		web     int
		want    string
	}{
		{"", 2, "ok"},
		{record.FoundDegraded, 1, "degraded"},
		{record.FoundUnchecked, 1, "unchecked"},
		{record.FoundDegraded, 2, ""},
		{record.FoundUnchecked, 2, ""},
		{record.FoundWorsened, 1, ""},
	} {
		r := dryrun.Deployed(t)
		r.Instances["db"].Finding = row.finding
		if got := change(t, r, dryrun.Shop(t, dryrun.Version(1), dryrun.Version(row.web))).Status["db"].Condition; got != row.want {
			t.Errorf("%+v gives %q", row, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	protected := dryrun.Apply(t, record.New(), dryrun.Shop(t, dryrun.Version(1), `"protect": true`), nil)
	refusal := func(_ preview.Preview, diagnostics diag.List) diag.List { return diagnostics }
	for name, c := range map[string]struct {
		got  diag.List
		want string
	}{
		"a removal":           {refusal(preview.Change(protected, dryrun.Shop(t, dryrun.Version(1), ""), keys)), "protected"},
		"a destroy":           {preview.Destroy(protected), "protected"},
		"a replacement":       {refusal(preview.Replace(protected, dryrun.Shop(t, dryrun.Version(1), dryrun.Version(1)), keys)), "protected"},
		"a `protect` to come": {preview.RefuseUnapplied(dryrun.Deployed(t), []string{"db"}), "protect"},
		"a missing secret":    {refusal(preview.Change(protected, dryrun.Shop(t, dryrun.Version(2), `"protect": true`), preview.Keys{})), "Unknown secret"},
	} {
		if failure, _ := c.got.FirstError(); !strings.Contains(failure.Error(), c.want) {
			t.Errorf("%s gives %v", name, c.got)
		}
	}
}

func TestWhatATeardownAddsToAPlanIsNotApproved(t *testing.T) {
	r := dryrun.Deployed(t)
	approved := change(t, r, dryrun.Shop(t, dryrun.Version(2), dryrun.Version(1))).Plan
	plan, _ := preview.Approvable(r, dryrun.Shop(t, dryrun.Version(2), ""), keys, planner.Options{})
	if got := approved.Lacks(plan); !slices.Equal(got, []string{"web", "web.remove"}) {
		t.Errorf("it lacks %q", got)
	}
}

func TestAResumedFirstApplyPromisesNoOutputsThatItMayNotEndWith(t *testing.T) {
	target := dryrun.Shop(t, dryrun.Version(1), dryrun.Version(1))
	prior := dryrun.Apply(t, record.New(), target, func(_ *ledger.Ledger, a dryrun.Attempt) bool { return a.Name() != "web.start" })
	if p, _ := preview.Resume(prior, target, keys); p.Status["db"].SensitiveOutputs.NamesUnknown {
		t.Errorf("the same way gives %+v", p.Status["db"])
	}
	delete(prior.Instances["db"].Outputs, "token")
	if p, _ := preview.Resume(prior, target, keys); !p.Status["db"].SensitiveOutputs.NamesUnknown {
		t.Errorf("a way without the output gives %+v", p.Status["db"])
	}
}
