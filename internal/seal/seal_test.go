package seal

import (
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/store/record"
)

func TestASealOfTheLastReleaseStillTells(t *testing.T) {
	typ, err := concerto.Compile("t", concerto.Definition{
		Initial:     "off",
		Transitions: map[string]concerto.TransitionDef{"start": {From: "off", To: []string{"on"}, Behavior: "start"}},
		Params:      map[string]concerto.ParamDef{"pw": {Kind: concerto.Secret, AppliedBy: []string{"start"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range []struct {
		key, secret string
		rotated     bool
	}{{"KEY", "one", false}, {"KEY", "two", true}, {"ANOTHER", "two", false}, {"", "two", false}} {
		r := record.New()
		r.Instances["db"] = &record.Instance{
			Type: r.KeepType(typ), Host: "a", Seals: map[string]string{"pw": "a50d9681:c6ac6d63c2d92066fe0e16ee"},
			Params: map[string]record.Param{"pw": {Value: record.Value{Kind: concerto.Secret, Text: "k"}}},
		}
		sealer, keys := Sealer{r, map[string]string{"k": row.secret}}, map[string]string{"a": row.key}
		if found := sealer.Compare(keys); found.Rotated["k"] != row.rotated || r.Instances["db"].Params["pw"].Rotated() != row.rotated {
			t.Errorf("%+v: %+v", row, found)
		}
		if again := sealer.Compare(keys); again.Changed {
			t.Errorf("%+v: a second look changes the record again", row)
		}
	}
}
