//go:build examples

package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// joinTeam makes the workspace of one root module, which reaches the exchange over SSH under its own account.
func joinTeam(t *testing.T, cli tftest.CLI, name string, server *sshtest.Server, user, exchange string) *tftest.Workspace {
	w := copyExample(t, cli, "two-teams")
	w.Dir = w.Path(name)
	w.Env = append(w.Env, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, server.Key.File(t)))
	w.Write("exchange_override.tf", fmt.Sprintf(`resource "concerto_assembly" %q {
  hosts    = { ops = { address = %q, port = %d, user = %q } }
  exchange = { host = "ops", directory = %q }
}`, name, server.Address, server.Port, user, exchange))
	t.Cleanup(func() {
		pids, _ := filepath.Glob(w.Path("run/*/pid")) // The pattern is well formed.
		for _, file := range pids {
			if pid, err := strconv.Atoi(strings.Split(w.Read(file), " ")[0]); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
			}
		}
	})
	return w
}

func TestTwoTeamsWithAnAccountEach(t *testing.T) {
	server := sshtest.Start(t, sshtest.Options{Password: "unused", Colleague: true})
	home, err := os.Stat(server.Home)
	check(t, err)
	owner, _ := home.Sys().(*syscall.Stat_t)
	exchange := filepath.Join(filepath.Dir(server.Home), "exchange")
	run(t, "install", "-d", "-m", "3770", "-g", strconv.Itoa(int(owner.Gid)), exchange)
	data := joinTeam(t, tftest.Terraform, "data", server, server.User, exchange)
	shop := joinTeam(t, tftest.Tofu, "shop", server, sshtest.Colleague, exchange)
	data.Write("clients", "80")
	data.Apply().Omits(advice...)
	shop.Apply().Omits(advice...)

	data.Write("clients", "250")
	asking := data.Start("apply", "-auto-approve")
	asking.Until("the request", func() bool { return strings.Contains(data.Read(filepath.Join(exchange, "exports+data")), "until") })
	shop.Apply().Says("because data/sql goes down for a request of assembly data")
	asking.Wait().OK()
	shop.ExpectEmptyPlan()
	data.ExpectEmptyPlan()

	shop.Shell("setpriv --reuid " + strconv.Itoa(int(owner.Uid)+2) + " --regid " + strconv.Itoa(int(owner.Gid)) + " --clear-groups rm -f " + exchange + "/exports+data").
		Wait().Fails("not permitted")
	data.Write("main.tf", strings.Replace(data.Read("main.tf"), `"ask"`, `"refuse"`, 1))
	data.Apply()
	data.Run("destroy", "-auto-approve").Fails("A leased port would go down", "shop (web.main)")
	shop.Destroy()
	data.Destroy()
	expect(t, "files in the exchange", run(t, "ls", exchange), "")
}
