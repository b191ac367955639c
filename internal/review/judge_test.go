package review

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"terraform-provider-concerto/internal/store/record"
)

func planWith(sections string) string {
	return `{"format_version": "1.2", "planned_values": {}, ` + sections + "}"
}

func resourceWith(kind, actions, more string) string {
	return fmt.Sprintf(`{"address": "%s.é", "type": %[1]q, "change": {"actions": [%s], "before": {"name": "shop", "record": %q}}%s}`,
		kind, actions, record.New().Encode(), more)
}

func changeOf(kind, actions, more string) string {
	return `"resource_changes": [` + resourceWith(kind, actions, more) + "]"
}

func deferralOf(kind string) string {
	return `"deferred_changes": [{"reason": "absent_prereq", "resource_change": ` + resourceWith(kind, `"create"`, "") + "}]"
}

func judged(t *testing.T, sections string, allowed ...string) Verdict {
	t.Helper()
	plan, err := ReadSaved(strings.NewReader(planWith(sections)))
	if err != nil {
		t.Fatal(err)
	}
	return Policy{Addresses: allowed}.Judge(plan)
}

func TestEveryPartOfAPlanIsJudged(t *testing.T) {
	const admitted, unlessAllowed, always = "", "unless allowed", "always"
	const moved, output = `, "previous_address": "vm.old"`, `"output_changes": {"o": {"actions": [%q]}}`
	for _, c := range []struct{ sections, changes, held string }{
		{changeOf("vm", `"no-op"`, "") + "," + fmt.Sprintf(output, "no-op"), "", admitted},
		{changeOf("vm", `"read"`, `, "mode": "data"`) + `, "applyable": true`, "", admitted},
		{changeOf("vault", `"open"`, `, "mode": "ephemeral"`), "", admitted},
		{`"resource_drift": [` + resourceWith("vm", `"delete"`, "") + "]", "", admitted},
		{fmt.Sprintf(output, "delete"), "output.o: delete", admitted},
		{changeOf("concerto_scaler", `"update"`, ""), "concerto_scaler.é: update", admitted},
		{changeOf(assemblyType, `"no-op"`, moved), "concerto_assembly.é: move", admitted},
		{changeOf(assemblyType, `"forget"`, ""), "concerto_assembly.é: forget", unlessAllowed},
		{changeOf("vm", `"create", "forget"`, ""), "vm.é: create, forget", unlessAllowed},
		{changeOf("vm", `"no-op"`, moved), "vm.é: move", unlessAllowed},
		{`"resource_drift": [` + resourceWith("vm", `"update"`, moved) + "]", "vm.é: move", unlessAllowed},
		{`"resource_changes": [{"address": "vm.a", "change": {"actions": ["no-op"], "importing": {}}}]`, "vm.a: import", unlessAllowed},
		{`"action_invocations": [{"address": "action.a.b"}]`, "action.a.b: invoke", unlessAllowed},
		{changeOf("concerto_scaler", `"update"`, "") + "," + deferralOf("vm"), "concerto_scaler.é: update; vm.é: deferred", unlessAllowed},
		{deferralOf(assemblyType), "concerto_assembly.é: deferred", always},
		{`"deferred_action_invocations": [{"action_invocation": {"address": "action.a.b"}}]`, "action.a.b: deferred", always},
		{changeOf("concerto_scaler", `"purge"`, ""), "concerto_scaler.é: purge", always},
		{changeOf(assemblyType, "", ""), "concerto_assembly.é: unnamed action", always},
		{fmt.Sprintf(output, "purge"), "output.o: purge", always},
		{`"policy_changes": [{}]`, "", always},
		{`"format_version": "2.0"`, "", always},
		{`"applyable": true`, "", always},
	} {
		v, held := judged(t, c.sections), admitted
		if len(judged(t, c.sections, "*").Held) > 0 {
			held = always
		} else if len(v.Held) > 0 {
			held = unlessAllowed
		}
		if changes := strings.Join(v.Changes, "; "); changes != c.changes || held != c.held {
			t.Errorf("%s\nchanges %q, and is held %s: %q", c.sections, changes, held, v.Held)
		}
	}
}

func TestOutputsDoNotMakeAFailingPlanNew(t *testing.T) {
	const output = `"output_changes": {"now": {"actions": ["update"], "after": %d}}`
	change := changeOf("concerto_scaler", `"update"`, "") + ","
	first, second := judged(t, change+fmt.Sprintf(output, 1)).Digest, judged(t, change+fmt.Sprintf(output, 2)).Digest
	if alone := judged(t, fmt.Sprintf(output, 1)).Digest; first != second || first == alone || alone != (Verdict{}).Digest {
		t.Errorf("%x, %x and alone %x", first, second, alone)
	}
}

func TestTheReviewNamesWhatHasNoSteps(t *testing.T) {
	for sections, want := range map[string]string{
		changeOf(assemblyType, `"no-op"`, ""):                                "`shop`: no change",
		changeOf(assemblyType, `"forget"`, ""):                               "`shop`: forgotten",
		changeOf(assemblyType, `"no-op"`, `, "previous_address": "old.one"`): "moved in the state\n\n- **Former address:** `old.one`",
		changeOf(assemblyType, `"purge"`, ""):                                "The plan says: purge",
		deferralOf(assemblyType):                                             "left to a later plan",
	} {
		changes, err := ReadPlan(strings.NewReader(planWith(sections)))
		if text := Markdown(changes, false); err != nil || !strings.Contains(text, want) {
			t.Errorf("%q is missing from %q: %v", want, text, err)
		}
	}
}

func TestWhatPowerShellSavesIsRead(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved, _ := e.NewEncoder().String(planWith(changeOf("vm", `"create"`, "")) + "\r\n")
		plan, err := ReadSaved(strings.NewReader(saved))
		if changes := (Policy{}).Judge(plan).Changes; err != nil || !slices.Equal(changes, []string{"vm.é: create"}) {
			t.Errorf("%v: %q, %v", e, changes, err)
		}
	}
}
