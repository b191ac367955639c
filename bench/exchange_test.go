//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// team is a state with one service, whose actions note when they begin.
func team(t *testing.T, name string, ops *sshtest.Proxy, server *sshtest.Server, arguments string) *tftest.Workspace {
	w := tftest.New(t, cli())
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)))
	w.Configure(fmt.Sprintf(`
variable "v" { default = 1 }
locals {
  note = "date +%%s%%N >$CONCERTO_TRANSITION"
  type = {
    initial     = "stopped"
    params      = { v = { applied_by = ["start"] } }
    transitions = { start = { from = "stopped", to = "running", run = local.note }, stop = { from = "running", to = "stopped", run = local.note } }
    provides    = { sql = { during = ["running"] } }
    uses        = { db = { during = ["start", "running", "stop"] } }
  }
  service = { type = "service", host = "local", behaviors = ["start"], params = { v = var.v }, connections = { db = [] } }
}
resource "concerto_assembly" "a" {
  name     = %q
  types    = { service = local.type }
  hosts    = { ops = { address = %q, port = %d, user = %q } }
  exchange = { host = "ops", directory = "exchange" }
  %s
}`, name, server.Address, ops.Port, server.User, arguments))
	w.Apply()
	return w
}

func noted(t *testing.T, w *tftest.Workspace, transition string) time.Time {
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(w.Read(transition)), 10, 64)
	must(t, err)
	return time.Unix(0, nanoseconds)
}

func TestExchange(t *testing.T) {
	server := sshtest.Start(t, sshtest.Options{})
	link := sshtest.StartDelayingProxy(t, server, roundTrip)
	data := team(t, "data", link, server, `instances = { db = local.service }
  exports = { sql = { port = "db.sql", when_used = "ask" } }`)
	shop := team(t, "shop", link, server, `instances = { web = merge(local.service, { connections = { db = "data/sql" } }) }`)
	dir := filepath.Join(server.Home, "exchange")

	asking := data.Start("apply", "-auto-approve", "-var=v=2")
	asking.Until("the request", func() bool { return strings.Contains(data.Read(filepath.Join(dir, "exports+data")), "until") })
	shop.Apply()
	asking.Wait().OK()
	for what, took := range map[string]time.Duration{
		"from the user's `stop` to the exporter's":  noted(t, data, "stop").Sub(noted(t, shop, "stop")),
		"from the exporter's `start` to the user's": noted(t, shop, "start").Sub(noted(t, data, "start")),
	} {
		row("An exchange at 50 ms: "+what, seconds(took), "", "1 s", took <= time.Second)
	}

	plan := func(what string) (took time.Duration, trips int) {
		took = medianOf(t, what, *repeat, func() {
			before := link.RoundTrips()
			data.ExpectEmptyPlan("-var=v=2")
			trips = link.RoundTrips() - before
		})
		return took, trips
	}
	few, fewTrips := plan("one lease")
	n := shrunk(1000)
	for i := range n - 1 {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("lease+data+sql+g", i)), fmt.Appendf(nil, `{"format":1,"assembly":"team%d","instances":["web"]}`, i), 0o600))
	}
	many, manyTrips := plan("many leases")
	data.Run("plan", "-var=v=3").OK().Says(fmt.Sprint(n-10, " more"))
	row(fmt.Sprintf("An empty plan with %d leases at 50 ms", n), fmt.Sprintf("%s and %d round trips with the log-in; with one lease, %s and %d", seconds(many), manyTrips, seconds(few), fewTrips),
		"", "no more round trips than with one", manyTrips <= fewTrips)
}
