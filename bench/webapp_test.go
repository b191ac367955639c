//go:build bench && linux

package bench

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

//go:embed testdata/web-app.yml
var webAppPlaybook string

const apiKey = "the-api-key"

// webApp is a copy of the example, and a new machine with a live systemd behind a slow link.
type webApp struct {
	*tftest.Workspace
	machine *machines.Machine
	key     *sshtest.Key
	relay   *sshtest.Proxy
}

func newWebApp(t *testing.T) webApp {
	site := machines.Start(t, "a")
	app := webApp{Workspace: tftest.New(t, cli()), machine: site.Machine("a"), key: site.Key}
	app.relay = sshtest.StartRelay(t, func() (net.Conn, error) { return site.Dial(context.Background(), "tcp", app.machine.HostPort(22)) }, roundTrip)
	for _, name := range []string{"modules", "web-app"} {
		must(t, os.CopyFS(app.Path(name), os.DirFS(filepath.Join(tftest.Root(), "examples", name))))
	}
	app.Dir = app.Path("web-app")
	app.Write("tls/cert.pem", "")
	must(t, exec.Command("openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=shop",
		"-keyout", app.Path("tls/key.pem"), "-out", app.Path("tls/cert.pem")).Run())
	return app
}

// deployments are the times of a first deployment, a new release and a run that changes nothing.
type deployments [3][]time.Duration

// measure has a contender deploy, which has to log in anew each time.
func (d *deployments) measure(t *testing.T, app webApp, deploy func() (took time.Duration, changed bool)) {
	for stage, release := range []int{1, 2, 2} {
		app.Write("dist/app.py", strings.Replace(app.Read("dist/app.py"), `RELEASE = "1"`, fmt.Sprintf(`RELEASE = "%d"`, release), 1))
		app.relay.Cut()
		took, changed := deploy()
		page := app.machine.Run("systemctl list-timers | grep -q nightly; curl -fsSk -H 'X-Key: " + apiKey + "' https://localhost/orders")
		if page != fmt.Sprintf("release %d on a", release) || changed != (stage < 2) {
			t.Fatalf("stage %d has left %q; changed: %t", stage+1, page, changed)
		}
		d[stage] = append(d[stage], took)
	}
}

// TestWebApp gives neither contender a soak.
func TestWebApp(t *testing.T) {
	var ours, theirs deployments
	for range *repeat {
		t.Run("concerto", func(t *testing.T) {
			app := newWebApp(t)
			app.Env = append(app.Env, "TF_VAR_api_key="+apiKey, "SSH_AUTH_SOCK="+sshtest.StartAgent(t, app.key.File(t)))
			app.Write("terraform.tfvars", fmt.Sprintf(`hosts = { a = { address = "127.0.0.1", port = %d, user = %q, sudo = true } }`, app.relay.Port, machines.User))
			app.Write("soak_override.tf", "module \"shop\" {\nrollout = { soak = 0 }\n}")
			app.Init()
			ours.measure(t, app, func() (took time.Duration, changed bool) {
				took = timed(t, "apply", func() { changed = !strings.Contains(app.Apply().Stdout, "0 added, 0 changed") })
				t.Logf("of which the last run: %.2f s", app.State().LastRun.Seconds)
				return took, changed
			})
		})
		if !*peers {
			continue
		}
		t.Run("ansible", func(t *testing.T) {
			app := newWebApp(t)
			host := ansibleHost{port: app.relay.Port, user: machines.User, home: "/home/" + machines.User, hostKey: app.machine.Run("ssh-keygen -yf /etc/ssh/host_key")}
			tool := newAnsible(t, []ansibleHost{host}, app.key, "/usr/bin/python3")
			theirs.measure(t, app, func() (time.Duration, bool) {
				took, printed := tool.play(t, webAppPlaybook, "-e", "example="+app.Dir, "-e", "api_key="+apiKey)
				return took, !strings.Contains(printed, "changed=0")
			})
		})
	}
	for stage, name := range []string{"a first apply", "a new release", "no change"} {
		if name = "`web-app` at 50 ms, " + name; len(ours[stage]) > 0 {
			row(name, seconds(median(ours[stage])), "", "", true)
			if len(theirs[stage]) > 0 {
				versus(name, median(ours[stage]), "Ansible", median(theirs[stage]), []float64{3, 3, 5}[stage])
			}
		}
	}
}
