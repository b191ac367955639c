package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// storyTypes is the shop of the reference. Each action adds a line to `log`, with the values that it saw.
const storyTypes = `
locals {
  log = "echo $CONCERTO_INSTANCE.$CONCERTO_TRANSITION $${PARAM_VERSION-} $${PARAM_PORT-} $${USE_DB-} $${USE_DB_PORT-} >>'${abspath(path.root)}/log'"
  steps = {
    install = { from = "absent", to = "installed", behavior = "deploy", run = local.log }
    start   = { from = "installed", to = "running", behavior = "deploy", run = local.log }
    stop    = { from = "running", to = "installed", run = local.log }
    remove  = { from = "installed", to = "absent", run = local.log }
  }
  db_type = {
    initial = "absent"
    params = {
      version = { applied_by = ["install", "upgrade"], default = "v1" }
      port    = { applied_by = ["start"], default = 1 }
    }
    transitions = merge(local.steps, {
      upgrade = { from = "installed", to = "installed", run = local.log }
      backup  = { from = "running", to = "running", run = local.log }
    })
    provides = { sql = { during = ["running"], data = ["port"] } }
  }
  web_type = {
    initial     = "absent"
    transitions = local.steps
    uses        = { db = { during = ["start", "running", "stop"] } }
    provides    = { sql = { during = ["running"] } }
  }
  db  = { type = "db", host = "local", behaviors = ["deploy"] }
  web = { type = "web", host = "local", behaviors = ["deploy"], connections = { db = "db.sql" } }
}
`

// story is one assembly that is edited again and again. Its fields are HCL.
type story struct {
	*tftest.Workspace
	t *testing.T
	// rest stands beside the resource.
	name, rest, groups, arguments string
	types, hosts, instances       map[string]string
}

func newStory(t *testing.T, cli tftest.CLI) *story {
	t.Parallel()
	return &story{
		Workspace: tftest.New(t, cli), t: t, name: "shop",
		types: map[string]string{"db": "local.db_type", "web": "local.web_type"}, hosts: map[string]string{}, instances: map[string]string{},
	}
}

// set makes each of the space-separated instances local.<base> with more attributes.
func (s *story) set(names, base, attributes string) {
	for name := range strings.FieldsSeq(names) {
		s.instances[name] = "merge(local." + base + ", { " + attributes + " })"
	}
}

func (s *story) drop(names string) {
	for name := range strings.FieldsSeq(names) {
		delete(s.instances, name)
	}
}

func (s *story) write() {
	object := func(entries map[string]string) string {
		text := "{\n"
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			text += `"` + key + `" = ` + entries[key] + "\n"
		}
		return text + "}\n"
	}
	s.Configure(storyTypes + s.rest + "\nresource \"concerto_assembly\" \"shop\" {\nname = \"" + s.name + "\"\n" +
		"types = " + object(s.types) + "hosts = " + object(s.hosts) + "instances = " + object(s.instances) + "groups = {" + s.groups + "}\n" + s.arguments + "\n}\n")
}

// chapter is one apply.
type chapter struct {
	tftest.Result
	*tftest.Assembly
	t   *testing.T
	log []string
}

func (s *story) record(result tftest.Result) chapter {
	s.t.Helper()
	c := chapter{Result: result, Assembly: s.State(), t: s.t, log: s.Drain("log")}
	output := result.Stdout + result.Stderr
	if at := slices.IndexFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "Warning: ") || strings.HasPrefix(line, "Error: ")
	}); at >= 0 {
		s.t.Log("\n" + strings.Join(strings.Split(output, "\n")[at:], "\n"))
	}
	return c
}

// try applies the edits so far, and may fail.
func (s *story) try(args ...string) chapter {
	s.t.Helper()
	s.write()
	return s.record(s.TryApply(args...))
}

// apply must succeed. settle also expects an empty next plan.
func (s *story) apply(args ...string) chapter {
	s.t.Helper()
	c := s.try(args...)
	c.OK().Omits("differs from the plan")
	return c
}

func (s *story) settle() chapter {
	s.t.Helper()
	c := s.apply()
	s.ExpectEmptyPlan()
	return c
}

// refused expects an apply that fails with these phrases and runs nothing.
func (s *story) refused(phrases ...string) {
	s.t.Helper()
	s.try().ran().Fails(phrases...)
}

// ran expects exactly the log lines that the chains name, and each chain "a > b" in its order.
// Chains may share a line; one that a chain repeats must have run that often.
func (c chapter) ran(chains ...string) chapter {
	c.t.Helper()
	want, got := map[string]int{}, map[string]int{}
	for _, line := range c.log {
		got[line]++
	}
	for _, chain := range chains {
		times := map[string]int{}
		for line := range strings.SplitSeq(chain, " > ") {
			times[line]++
			want[line] = max(want[line], times[line])
		}
	}
	if !maps.Equal(got, want) {
		c.t.Errorf("ran:\n  %s\nwant:\n  %s", strings.Join(c.log, "\n  "), strings.Join(chains, "\n  "))
		return c
	}
	return c.inOrder(chains...)
}

// inOrder expects each chain in the log, among other lines.
func (c chapter) inOrder(chains ...string) chapter {
	c.t.Helper()
	for _, chain := range chains {
		rest := c.log
		for line := range strings.SplitSeq(chain, " > ") {
			at := slices.Index(rest, line)
			if at < 0 {
				c.t.Errorf("ran:\n  %s\nwhich lacks %q at its place in:\n  %s", strings.Join(c.log, "\n  "), line, chain)
				break
			}
			rest = rest[at+1:]
		}
	}
	return c
}

// planned expects plan.behaviors, written as "db: stop deploy".
func (c chapter) planned(want ...string) chapter {
	c.t.Helper()
	var got []string
	for name, behaviors := range c.Plan.Behaviors {
		got = append(got, strings.TrimSpace(name+": "+strings.Join(behaviors, " ")))
	}
	basicExpect(c.t, "plan.behaviors", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	return c
}

func (c chapter) tornDown(names string) chapter {
	c.t.Helper()
	basicExpect(c.t, "plan.torn_down", strings.Join(c.Plan.TornDown, " "), names)
	return c
}

// down expects the ports of plan.downtime_seconds.
func (c chapter) down(ports string) chapter {
	c.t.Helper()
	basicExpect(c.t, "plan.downtime_seconds", strings.Join(slices.Sorted(maps.Keys(c.Plan.DowntimeSeconds)), " "), ports)
	return c
}

func (c chapter) at(instance, places string) chapter {
	c.t.Helper()
	basicExpect(c.t, "places of "+instance, strings.Join(c.Status[instance].Places, " "), places)
	return c
}
