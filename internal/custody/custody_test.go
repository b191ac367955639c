package custody

import "testing"

func TestDecide(t *testing.T) {
	for name, row := range map[string]struct {
		Case
		want Verdict
	}{
		"a create on an empty machine":               {Case{Call: Create, State: Free}, Begin},
		"a create after another's destroy":           {Case{Call: Create, State: Destroyed}, Begin},
		"an update":                                  {Case{Call: Update, State: Saved, Own: true}, Continue},
		"a destroy":                                  {Case{Call: Destroy, State: Saved, Own: true}, Continue},
		"the delete of a failed first apply":         {Case{Call: DestroyTainted, State: Saved, Own: true}, HandOver},
		"the same, after its create":                 {Case{Call: DestroyTainted, State: Superseded, Own: true}, LetGo},
		"the destroy of what was taken over":         {Case{Call: Destroy, State: Superseded, Own: true}, LetGo},
		"the update of what was taken over":          {Case{Call: Update, State: Superseded, Own: true}, Refuse},
		"a state that is older than its destroy":     {Case{Call: Update, State: Destroyed, Own: true}, Refuse},
		"the same, with assumptions":                 {Case{Call: Update, State: Destroyed, Own: true, Vouched: true}, Adopt},
		"a create after a kill":                      {Case{Call: Create, State: Unsaved, Fits: true}, Resume},
		"the same, with assumptions too":             {Case{Call: Create, State: Unsaved, Fits: true, Vouched: true}, Resume},
		"a create that cannot go on from a kill":     {Case{Call: Create, State: Unsaved}, Refuse},
		"an update that meets a killed create":       {Case{Call: Update, State: Unsaved, Fits: true}, Refuse},
		"a create after a hand-over":                 {Case{Call: Create, State: HandedOver, Fits: true}, Resume},
		"a create after a hand-over to another":      {Case{Call: Create, State: HandedOver}, Refuse},
		"a create beside what may be saved":          {Case{Call: Create, State: Returned, Fits: true}, Refuse},
		"the same, if the user knows that it is not": {Case{Call: Create, State: Returned, Fits: true, Unclaimed: true}, Resume},
		"the same, if a state was seen to hold it":   {Case{Call: Create, State: Saved, Fits: true, Unclaimed: true}, Refuse},
		"a create beside another state":              {Case{Call: Create, State: Saved, Fits: true}, Refuse},
		"the same, if nothing has run there":         {Case{Call: Create, State: Saved, Untouched: true}, Resume},
		"the same, with assumptions for all":         {Case{Call: Create, State: Saved, Vouched: true}, Adopt},
		"a create before its delete":                 {Case{Call: Create, State: Saved, Fits: true, Replaces: true}, Resume},
		"the same, on other machines":                {Case{Call: Create, State: Saved, Replaces: true}, Refuse},
		"the same, after an earlier create":          {Case{Call: Create, State: Superseded, Fits: true, Replaces: true}, Refuse},
	} {
		if got := Decide(row.Case); got != row.want {
			t.Errorf("%s: verdict %d, want %d", name, got, row.want)
		}
	}
}

func TestNoCallActsOnAnotherStatesServicesWithoutAReason(t *testing.T) {
	for call := Update; call <= DestroyTainted; call++ {
		for state := Free; state <= Destroyed; state++ {
			for bits := range 1 << 6 {
				c := Case{call, state, bits&1 > 0, bits&2 > 0, bits&4 > 0, bits&8 > 0, bits&16 > 0, bits&32 > 0}
				verdict := Decide(c)
				if state == Saved && !c.Own && !c.Replaces && !c.Untouched && !c.Vouched && verdict != Refuse {
					t.Errorf("%+v: verdict %d", c, verdict)
				}
				if verdict == Resume && call != Create || verdict == Continue && (!c.Own || state == Superseded) {
					t.Errorf("%+v: verdict %d", c, verdict)
				}
			}
		}
	}
}
