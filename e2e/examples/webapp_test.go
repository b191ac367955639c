//go:build examples && linux

package examples

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestWebApp(t *testing.T) {
	t.Parallel()
	app := newWebApp(t, tftest.Terraform, "a")
	a := app.site.Machine("a")
	url := "https://" + a.Address
	serves := func(release int) {
		t.Helper()
		expect(t, "the page", app.get(url, "").body, fmt.Sprintf("release %d on a", release))
	}
	comesBack := func(release int) {
		t.Helper()
		app.site.Until("the shop to be back", func() bool { return app.get(url, "").status == http.StatusOK })
		serves(release)
	}
	// The only replica has to restart, but nginx answers meanwhile.
	restarting := func(name string, stage func()) {
		t.Helper()
		expect(t, name+": requests without a reply", app.under(url, name, stage)[0], 0)
	}

	app.Apply().Omits(advice...)
	serves(1)
	app.ExpectEmptyPlan()
	expect(t, "files with secrets", a.Run("stat -c '%U:%G %a' /etc/shop/shop.conf /etc/nginx/tls/shop.key"), "root:shop 640\nroot:root 600")
	expect(t, "accounts", a.Run("systemctl is-active -q shop.a-nightly.timer; systemctl start shop.a-nightly; stat -c %U ~shop/report.txt /proc/$(systemctl show --value -p MainPID shop.a)"), "shop\nshop")
	nginx := invocation(a, "nginx")

	app.release(2, diesLater)
	restarting("dies after five seconds", func() { app.TryApply().Fails("out of handles", "Reverted", "Still down: nothing") })
	serves(1)

	app.soak("0")
	app.release(3, "")
	restarting("a new release", func() { app.Apply() })
	serves(3)

	app.release(4, diesAtOnce)
	restarting("dies at once", func() { app.TryApply().Fails("cannot open the ledger", "Reverted", "Still down: nothing") })
	serves(3)
	app.release(3, "")

	app.setKey("second-api-key")
	restarting("a new secret", func() { app.Apply().Omits("second-api-key") })
	expect(t, "the new key", app.get(url+"/orders", "second-api-key").status, http.StatusOK)
	expect(t, "the old key", app.get(url+"/orders", "first-api-key").status, http.StatusForbidden)

	app.certify(2)
	app.flawless(url, "a new certificate", func() { app.Apply() })
	expect(t, "the certificate", app.get(url, "").serial, 2)

	good := app.Read("nginx.conf")
	app.Write("nginx.conf", good+"nonsense;\n")
	app.flawless(url, "a broken nginx file", func() { app.TryApply().Fails(`unknown directive "nonsense"`) })
	expect(t, "nginx's process so far", invocation(a, "nginx"), nginx)
	a.Reboot()
	comesBack(3)
	app.Write("nginx.conf", good)

	const edited = "/etc/nginx/conf.d/shop.conf /etc/systemd/system/shop.a.service"
	a.Run("echo '# by hand' | tee -a " + edited)
	restarting("edits by hand", func() {
		app.Plan().Says(strings.Fields(edited)...)
		app.Apply()
	})
	a.Run("! grep 'by hand' " + edited)

	a.Run("systemctl disable shop.a nginx")
	app.under(url, "disabled units", func() {
		app.Plan().Says("shop.a.service is disabled", "nginx.service is disabled")
		app.Apply()
	})
	a.PowerCycle()
	comesBack(3)
	app.ExpectEmptyPlan()

	const patch = `resource "concerto_assembly" "shop" {
  types     = { os = { initial = "up", transitions = { patch = { from = "up", to = "up", run = "systemctl reboot", reboots = true } } } }
  instances = { os = { type = "os", host = "a", behaviors = ["patch"] } }
}`
	app.Write("patch_override.tf", patch)
	app.under(url, "a patch with a reboot", func() { expectOnlySummaries(t, app.Apply().Says("os: patch")) })
	serves(3)

	for _, secret := range app.secrets {
		expect(t, "a secret is in the state", strings.Contains(app.Read("terraform.tfstate"), secret), false)
	}
	app.Destroy()
	expectNoTrace(t, a, app.secrets...)
	a.Reboot()
	expect(t, "units that start after a destroy", a.Run("systemctl list-units --no-legend 'shop*' 'nginx*'"), "")
}

func TestWebAppBehindHAProxy(t *testing.T) {
	t.Parallel()
	app := newWebApp(t, tftest.Tofu, "a", "b", "c")
	app.Write("balancer.tf", `module "balancer" {
  source      = "../modules/haproxy"
  name        = "balancer"
  host        = "a"
  port        = 8080
  backends    = module.shop.service
  health_path = "/health"
}`)
	app.Write("balancer_override.tf", `resource "concerto_assembly" "shop" { include = [module.shop, module.nginx, module.balancer] }`)
	url := "http://" + app.site.Machine("a").HostPort(8080)
	allServe := func(release int) {
		t.Helper()
		seen := map[string]bool{}
		app.site.Until("an answer from each machine", func() bool {
			page := app.get(url, "").body
			expect(t, "the release in "+page, strings.HasPrefix(page, fmt.Sprintf("release %d on ", release)), true)
			seen[page] = true
			return len(seen) == 3
		})
	}
	others := func() string {
		return invocation(app.site.Machine("b"), "shop.b") + invocation(app.site.Machine("c"), "shop.c")
	}

	app.soak("0")
	app.Apply()
	allServe(1)

	app.release(2, "")
	app.flawless(url, "a new release", func() { app.Apply() })
	allServe(2)

	app.setKey("second-api-key")
	app.flawless(url, "a new secret", func() { app.Apply() })
	for _, m := range app.site.Machines {
		expect(t, "the new key on "+m.Name, app.get("https://"+m.Address+"/orders", "second-api-key").status, http.StatusOK)
	}

	app.site.Machine("b").Run("echo '# by hand' >>/etc/systemd/system/shop.b.service")
	app.flawless(url, "a unit edited by hand", func() { app.Apply() })

	untouched := others()
	app.release(3, diesAtOnce)
	app.flawless(url, "dies at once", func() { app.TryApply().Fails("cannot open the ledger", "Reverted") })
	allServe(2)

	app.soak("null")
	app.release(4, diesLater)
	app.under(url, "dies after five seconds", func() { app.TryApply().Fails("out of handles", "Reverted") })
	allServe(2)
	expect(t, "the processes of the other replicas", others(), untouched)
}

// pauses stand in front of some programs. Each runs the real one, and then hangs once if the call fits the pattern in /pause.
const pauses = `for program in bin/sync bin/systemctl sbin/nginx; do
cat >/usr/local/$program <<'END'
#!/bin/sh
"/usr${0#/usr/local}" "$@"
status=$?
case "${0##*/} $*" in $(cat /pause 2>/dev/null)) mv /pause /paused; sleep 600 ;; esac
exit $status
END
chmod +x /usr/local/$program
done`

func TestWebAppSurvivesPowerCutsInAnApply(t *testing.T) {
	t.Parallel()
	app := newWebApp(t, tftest.Terraform, "a")
	a := app.site.Machine("a")
	url := "https://" + a.Address
	app.soak("0")
	app.Apply()
	a.Run(pauses)
	cutAfter := func(command string) {
		t.Helper()
		a.Run("echo '" + command + "' >/pause")
		apply := app.Start("apply", "-auto-approve")
		apply.Until(command, func() bool { return a.Holds("rm /paused") })
		a.PowerOff()
		apply.Kill()
		a.PowerOn()
		a.Run("systemctl is-system-running --wait || ! journalctl -b -u nginx -u shop.a")
		app.site.Until("the shop to be back after "+command, func() bool { return app.get(url, "").status == http.StatusOK })
	}
	goOn := func(release int) {
		t.Helper()
		// The first apply after the cut may only report the action that was lost.
		if result := app.TryApply(); result.Code != 0 {
			result.Fails("lost")
			app.Apply()
		}
		expect(t, "the reply", app.get(url, ""), reply{http.StatusOK, fmt.Sprintf("release %d on a", release), int64(release)})
	}

	release := 1
	for _, command := range []string{
		"sync -f *unfinished", "systemctl stop shop.a.service", "systemctl restart shop.a.service",
		"sync *shop.key", "systemctl reload nginx.service",
	} {
		release++
		app.release(release, "")
		app.certify(int64(release))
		cutAfter(command)
		goOn(release)
	}

	// A file that is new to the host is about to be refused.
	configured := app.Read("main.tf")
	app.Write("main.tf", strings.Replace(configured, "files = {\n", "files = {\n\"/etc/nginx/conf.d/more.conf\" = { content = \"nonsense;\" }\n", 1))
	cutAfter("nginx -t")
	app.Write("main.tf", configured)
	goOn(release)
	app.ExpectEmptyPlan()
	app.Destroy()
	expectNoTrace(t, a, app.secrets...)
}
