package review

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

func TestAServiceThatAnApplyHasLeftDownIsNotWell(t *testing.T) {
	const arguments = `"name": "shop", "instances": {"db": {"type": "db", "host": "local", "behaviors": ["deploy"]}},
		"types": {"db": {"initial": "absent", "transitions": {
			"install": {"from": "absent", "to": "stopped", "behavior": "deploy"}, "start": {"from": "stopped", "to": "running", "behavior": "deploy"}}}}`
	values, _ := config.FromJSON([]byte("{" + arguments + "}"))
	target, problems := config.Planned(values, values)
	if problems != nil {
		t.Fatal(problems)
	}
	plan, problems := planner.Make(record.New(), target, planner.Options{})
	if problems != nil {
		t.Fatal(problems)
	}
	r, db := plan.Start, plan.Changes[0].Entry
	r.Open, r.Instances["db"], db.Behaviors, db.FirstDeployment = true, db, []string{"deploy"}, false
	for place, want := range map[string]map[string]string{"running": {}, "stopped": {"shop/db": "unfinished"}} {
		db.Places = []string{place}
		unwell, err := Unwell(strings.NewReader(fmt.Sprintf(`{"format_version": "1.0", "values": {"root_module": {"resources": [
			{"type": %q, "values": {%s, "record": %q}}]}}}`, assemblyType, arguments, r.Encode())))
		if err != nil || !maps.Equal(unwell, want) {
			t.Errorf("at %s: %v, %v", place, unwell, err)
		}
	}
}
