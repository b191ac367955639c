package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// teams is two states, each with a CLI of its own, that meet in a directory.
type teams struct {
	data, shop *story
	dir        string
}

func newTeams(t *testing.T, exchangeHost string) teams {
	data := newStory(t, tftest.Terraform)
	shop := &story{Workspace: tftest.New(t, tftest.Tofu), t: t, name: "shop", types: data.types, hosts: data.hosts, instances: map[string]string{}}
	both := teams{data, shop, filepath.Join(t.TempDir(), "the exchange")}
	data.name, shop.arguments = "data", fmt.Sprintf("exchange = { host = %q, directory = %q }\n", exchangeHost, both.dir+"/")
	data.set("db", "db", "")
	shop.set("web", "web", `connections = { db = "data/sql" }`)
	both.export("")
	return both
}

func (both teams) export(keys string) {
	both.data.arguments = both.shop.arguments + `exports = { sql = { port = "db.sql", ` + keys + ` } }`
}

// ask starts an apply of the data team, and waits until its request is posted.
func (both teams) ask() *tftest.Process {
	both.data.write()
	asking := both.data.Start("apply", "-auto-approve")
	asking.Until("the request", func() bool { return strings.Contains(both.data.Read(filepath.Join(both.dir, "exports+data")), "until") })
	return asking
}

func TestTwoTeamsShareAPort(t *testing.T) {
	both := newTeams(t, "local")
	data, shop := both.data, both.shop
	shop.write()
	early := shop.Start("apply", "-auto-approve")
	early.Until("the install", func() bool { return shop.Read("log") != "" })
	data.apply()
	shop.record(early.Wait().OK()).ran("web.install > web.start data/sql 1")
	basicExpect(t, "instances in status", len(shop.State().Status), 1)

	data.set("db", "db", "params = { port = 2 }")
	data.refused("A leased port would go down", "shop (web)")

	both.export(`when_used = "ask"`)
	both.ask().Kill()
	asking := data.Start("apply", "-auto-approve")
	shop.SavePlan().Result.Says("web: stop, deploy, because data/sql goes down for a request of assembly data", "waits for it to come back")
	shop.command("CLI show -json "+tftest.PlanFile+" | CONCERTO review").Wait().OK().Says("**Waits:** data/sql", "`data/sql.lease`")
	shop.command("CLI show -json " + tftest.PlanFile + " | CONCERTO status").Wait().OK().Says("shop data/sql data asked to leave web")
	c := shop.record(shop.Apply(tftest.PlanFile)).ran("web.stop data/sql 1 > web.start data/sql 2")
	data.record(asking.Wait().OK()).ran("db.stop v1 1 > db.start v1 2")
	data.command("CLI refresh >/dev/null; CLI show -json | CONCERTO status").Wait().OK().Says("data sql db.sql up ask shop (web)")
	if report := shop.Read(c.LastRun.Report); !strings.Contains(report, "data/sql.lease") {
		t.Errorf("the report does not show the wait:\n%s", report)
	}

	shop.apply("-destroy").ran("web.stop data/sql 2 > web.remove")
	data.apply("-destroy").ran("db.stop v1 2 > db.remove v1 2")
	if left, _ := os.ReadDir(both.dir); len(left) > 0 {
		t.Errorf("the exchange still has %v", left)
	}
}

func TestAnInterruptTakesARequestBackAndASilentExchangeHangsNoPlan(t *testing.T) {
	both := newTeams(t, "ops")
	data, shop := both.data, both.shop
	server := sshtest.Start(t, sshtest.Options{})
	proxy := sshtest.StartProxy(t, server)
	agent := "SSH_AUTH_SOCK=" + sshtest.StartAgent(t, server.Key.File(t))
	data.Env, shop.Env = append(data.Env, agent), append(shop.Env, agent)
	data.hosts["ops"] = fmt.Sprintf(`{ address = %q, port = %d, user = %q }`, server.Address, proxy.Port, server.User)
	both.export(`when_used = "ask"`)
	data.apply()
	shop.apply()

	data.set("db", "db", "params = { port = 2 }")
	asking := both.ask()
	asking.Signal(os.Interrupt)
	data.record(asking.Wait().Fails("interrupted")).ran()
	shop.ExpectEmptyPlan()

	published := filepath.Join(both.dir, "exports+data")
	for content, problem := range map[string]string{strings.Repeat("$(touch pwned) ", 1<<20): "too large", `{"format": 2}`: "later release"} {
		data.Write(published, content)
		shop.ExpectEmptyPlan().Says("exports+data", problem)
	}
	basicExpect(t, "a file was run", slices.Contains(strings.Fields(shop.command("ls . "+server.Home).Wait().Stdout), "pwned"), false)

	proxy.Mute()
	shop.ExpectEmptyPlan().Says("The exchange cannot be read")
}
