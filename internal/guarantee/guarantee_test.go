package guarantee_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/guarantee"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/store/record"
)

// tiers is a database and some servers that use it.
func tiers(kind string, servers, dbVersion, version int) []service {
	services := []service{{name: "db", kind: "restarts", version: dbVersion, checked: true}}
	for i := range servers {
		services = append(services, service{name: fmt.Sprint("web", i), kind: kind, version: version, checked: true, uses: `"db.up"`})
	}
	return services
}

func group(servers int, keys string) string {
	var members []string
	for i := range servers {
		members = append(members, fmt.Sprintf(`"web%d"`, i))
	}
	return fmt.Sprintf(`, "groups": {"web": {"members": [%s], %s}}`, strings.Join(members, ","), keys)
}

func promise(pattern, keys string) string {
	return fmt.Sprintf(`, "guarantees": {"serves": {"ports": [%q]%s}}`, pattern, keys)
}

func TestARefusalTellsTheShortestStory(t *testing.T) {
	two, reverts := promise("web*.up", `, "at_least": 2`), `, "on_failure": "revert"`
	migration := tiers("restarts", 1, 1, 0)
	migration[0].kind = "migrates"
	for name, c := range map[string]struct {
		after   []service
		more    string
		options planner.Options
		want    []string
	}{
		"a roll within the guarantee": {after: tiers("restarts", 3, 0, 1), more: two + group(3, `"max_unavailable": 1`)},
		"half of three":               {after: tiers("restarts", 3, 0, 1), more: promise("web*.up", `, "at_least": "50%"`) + group(3, `"max_unavailable": 1`)},
		"a reload of all":             {after: tiers("reloads", 3, 0, 1), more: promise("web*.up", "")},
		"no group": {after: tiers("restarts", 3, 0, 1), more: two, want: []string{
			"which leaves 1 of the guarantee's ports up. It asks for 2.",
			"\n  web0.up: stop, deploy, because its parameter v changes\n  web1.up: stop, deploy, because its parameter v changes\n\n",
			"into a group with `max_unavailable = 1`",
		}},
		"a wide roll": {after: tiers("restarts", 3, 0, 1), more: two + group(3, `"max_unavailable": 2`), want: []string{"Give the group web `max_unavailable = 1`"}},
		"the restart of their provider": {after: tiers("restarts", 3, 1, 0), more: two, want: []string{
			"because db.up goes down for db's parameter v", "for the sake of db's parameter v",
		}},
		"a sick member": {
			after: append(tiers("restarts", 2, 0, 1), tiers("restarts", 3, 0, 0)[3]), more: two + group(3, `"max_unavailable": 2`),
			options: planner.Options{Sick: map[string]bool{"web2": true}}, want: []string{"web2.up: a health gate has found it sick", "Bring the others up first"},
		},
		"a switch":               {after: tiers("switches", 3, 0, 1), more: promise("web*.up", ""), want: []string{"prepare leads to stale, this port goes down"}},
		"many harmless switches": {after: tiers("detours", 40, 0, 1), more: promise("web*.up", `, "at_least": 39`) + group(40, `"max_unavailable": 1`)},
		"too many switches": {after: tiers("switches", 40, 0, 1), more: promise("web*.up", `, "at_least": 39`) + group(40, `"max_unavailable": 1`), want: []string{
			"could not be decided", "its 40 switches",
		}},
		"a failure without a revert": {after: tiers("restarts", 1, 1, 0), more: promise("db.up", `, "at_least": 0, "after_failure": 1`), want: []string{
			"If db.stop fails after it has ended the service, the apply ends with 0", `on_failure = "revert"`,
		}},
		"a failure with one": {after: tiers("restarts", 1, 1, 0), more: promise("db.up", `, "at_least": 0, "after_failure": 1`) + reverts},
		"a failure after a migration": {after: migration, more: promise("db.up", `, "at_least": 0, "after_failure": 1`) + reverts, want: []string{
			"If db.migrate fails", "db.up: it is not reverted, because",
		}},
	} {
		before := slices.Clone(c.after)
		for i := range before {
			before[i].version = 0
		}
		refusal := guarantee.Judge(changeOf(deployed(t, targetOf(t, before, c.more)), targetOf(t, c.after, c.more), c.options))
		lacks := func(text string) bool { return !strings.Contains(refusal.String(), text) }
		if len(refusal) != min(len(c.want), 1) || slices.ContainsFunc(c.want, lacks) {
			t.Errorf("%s gives %v", name, refusal)
		}
	}
}

func TestAGuaranteeThatIsBrokenAlreadyRefusesOnlyWhatMakesItWorse(t *testing.T) {
	more := promise("web*.up", `, "after_failure": "100%"`)
	steady := targetOf(t, tiers("restarts", 3, 0, 0), more)
	if refusal := guarantee.Judge(changeOf(record.New(), steady, planner.Options{})); refusal != nil {
		t.Errorf("a first deployment gives %v", refusal)
	}
	prior := deployed(t, steady)
	dead := prior.Instances["web0"]
	dead.Observe(prior.TypeOf(dead), "running", false)
	if refusal := guarantee.Judge(changeOf(prior, steady, planner.Options{})); refusal != nil {
		t.Errorf("a repair gives %v", refusal)
	}
	refusal := guarantee.Judge(changeOf(prior, targetOf(t, tiers("restarts", 3, 0, 1), more), planner.Options{}))
	if !strings.Contains(refusal.String(), "Only 2 are up now") || refusal.Has(diag.GaveUp) {
		t.Errorf("a restart of the others gives %v", refusal)
	}
}
