//go:build examples

package examples

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

type account struct {
	Address string `json:"address"`
	User    string `json:"user"`
	Port    int    `json:"port"`
}

type teamSite struct {
	Machine   account `json:"machine"`
	Ops       account `json:"ops"`
	Exchange  string  `json:"exchange"`
	Directory string  `json:"directory"`
	Sudo      bool    `json:"sudo"`
}

// joinTeam makes the workspace of one root module, with all that lies beside it.
func joinTeam(t *testing.T, cli tftest.CLI, name string, server *sshtest.Server, user, exchange string) *tftest.Workspace {
	w := copyExample(t, cli, "two-teams")
	w.Write("../rolling-upgrade/migrations/1.sql", w.Read(filepath.Join(tftest.Root(), "examples/rolling-upgrade/migrations/1.sql")))
	w.Dir = w.Path(name)
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)), "TF_VAR_password="+password)
	login := account{server.Address, user, server.Port}
	writeJSON(t, w, "terraform.tfvars.json", teamSite{Machine: login, Ops: login, Exchange: exchange, Directory: "srv"})
	return w
}

func TestTwoTeams(t *testing.T) {
	requirePackages(t, "mariadb-server", "haproxy")
	server := sshtest.Start(t, sshtest.Options{Password: "unused", Colleague: true})
	home, err := os.Stat(server.Home)
	check(t, err)
	owner, _ := home.Sys().(*syscall.Stat_t)
	exchange := filepath.Join(filepath.Dir(server.Home), "exchange")
	run(t, "install", "-d", "-m", "3770", "-g", strconv.Itoa(int(owner.Gid)), exchange)

	data := joinTeam(t, tftest.Terraform, "data", server, server.User, exchange)
	shop := joinTeam(t, tftest.Tofu, "shop", server, sshtest.Colleague, exchange)
	run(t, filepath.Join(tftest.Root(), "examples/rolling-upgrade/build.sh"), shop.Path("../../rolling-upgrade/releases"))
	port := freePorts(5)
	data.Env = append(data.Env, "TF_VAR_sql_port="+strconv.Itoa(port+3))
	shop.Env = append(shop.Env, "TF_VAR_http_port="+strconv.Itoa(port), "TF_VAR_web_ports={a="+strconv.Itoa(port+1)+",b="+strconv.Itoa(port+2)+"}")
	url, table := "http://"+loopback(port)+"/orders", newTimings(t)

	early := shop.Start("apply", "-auto-approve")
	data.Apply().Omits(advice...)
	early.Wait().OK().Omits(advice...)
	load := startStream(t, url)
	expect(t, "servers", load.servers(t), "web.a/1 web.b/1")

	data.Env = append(data.Env, "TF_VAR_max_connections=200")
	data.TryApply().Fails("A leased port would go down", "shop (web.a, web.b)")
	ask := func() *tftest.Process {
		asking := data.Start("apply", "-auto-approve", "-var=when_used=ask")
		asking.Until("the request", func() bool { return strings.Contains(data.Read(filepath.Join(exchange, "exports+data")), "until") })
		return asking
	}
	asking := ask()
	expect(t, "servers while the data team waits", load.servers(t), "web.a/1 web.b/1")
	load.stop()
	orders := len(load.posted)
	t.Logf("%d requests, none failed", load.count(t))
	shop.Apply().Says("because data/sql goes down for a request of assembly data")
	asking.Wait().OK()
	table.add("asked: data", data.State(), "")
	table.add("asked: shop", shop.State(), "")
	expect(t, "the new setting", queryInt(t, openDatabase(t, port+3, password), "SELECT @@max_connections"), 200)

	data.Env = append(data.Env, "TF_VAR_sql_port="+strconv.Itoa(port+4))
	ask().Kill()
	asking = ask()
	shop.Apply()
	asking.Wait().OK()
	table.add("new port: shop", shop.State(), "")
	expect(t, "the old port listens", listening(port+3), false)
	expect(t, "orders, as the shop counts them", strings.TrimSpace(get(t, url)), strconv.Itoa(orders))
	shop.ExpectEmptyPlan()
	data.ExpectEmptyPlan("-var=when_used=ask")

	shop.Shell("setpriv --reuid " + strconv.Itoa(int(owner.Uid)+2) + " --regid " + strconv.Itoa(int(owner.Gid)) + " --clear-groups rm -f " + exchange + "/exports+data").
		Wait().Fails("not permitted")
	data.Apply("-var=protect=false")
	data.Run("destroy", "-auto-approve", "-var=protect=false").Fails("A leased port would go down")
	shop.Destroy()
	data.Destroy("-var=protect=false")
	expect(t, "files in the exchange", run(t, "ls", exchange), "")
}
