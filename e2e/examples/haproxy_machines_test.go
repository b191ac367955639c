//go:build examples && linux

package examples

import (
	"fmt"
	"testing"
)

const haproxyCalls = `
locals { modules = [module.app, module.front] }
module "app" {
  source   = "./modules/process"
  name     = "app"
  replicas = { one = { host = "b", port = 8001 }, two = { host = "b", port = 8002 } }
  command  = "echo served by $PORT >index.html; touch \"it's#well\"; exec python3 -m http.server $PORT"
  ready    = "curl -fs localhost:$PORT"
}
module "front" {
  source   = "./modules/haproxy"
  name     = "front"
  host     = "a"
  backends = module.app.service
  %s
}`

func TestHAProxyOnMachines(t *testing.T) {
	t.Parallel()
	r := newRack(t, "a", "b")
	a, b, front := r.on("a"), r.on("b"), []string{"a"}
	calls := func(inputs string) string { return fmt.Sprintf(haproxyCalls, inputs) }
	// underLoad expects every request to be served during an apply, and for a moment after it.
	underLoad := func(inputs, want string) {
		t.Helper()
		b.Run(`systemd-run --quiet --unit=load sh -c 'while :; do curl -fsS ` + a.Address + `; sleep 0.02; done >/tmp/answers 2>&1'`)
		r.set(calls(inputs)).Apply().Omits(advice...)
		expect(t, "the answers", b.Run("sleep 1; systemctl stop load; sort -u /tmp/answers"), want)
	}

	r.deployAsBefore(calls(""))
	backends := b.Run("pgrep python3")
	underLoad("", "served by 8001\nserved by 8002")
	expect(t, "the backends' processes", b.Run("pgrep python3"), backends)
	before := r.mainProcesses("a")

	t.Log("A reload keeps a sick backend out, and a health path stays text.")
	const health = `health_path = "/it's%23well?$HOME#\\"` + "\n"
	r.set(calls(health)).Apply()
	b.Run("rm /home/deploy/.local/state/concerto-processes/app.two/it*")
	r.until("a", "cat /var/lib/concerto/front/haproxy.log", "app.two is DOWN")
	underLoad(health+`frontend_lines = ["option forwardfor"]`, "served by 8001")
	expect(t, "the master after reloads", r.mainProcesses("a"), before)

	t.Log("What HAProxy refuses is not loaded at boot either.")
	r.occupy(8080)
	r.expectRefusal(calls(`backend_lines = ["no-such-keyword"]`), front, "unknown keyword")
	r.expectRefusal(calls("port = 8080"), front, "cannot listen", "8080")
	r.expectRefusal(calls(`frontend_lines = ["bind :8080"]`), front, "cannot load the new configuration")
	r.until("a", "curl -fsS "+a.Address, "served by")
	a.PowerCycle()
	r.until("a", "curl -fsS "+a.Address, "served by")

	t.Log("It serves HTTPS, and takes a new certificate by a reload.")
	const tls = `tls = { certificate = file("site.pem"), key_secret = "site" }`
	for range 2 {
		r.issueCertificate("site", a.Address)
		before = r.mainProcesses("a")
		r.set(calls(tls)).Apply()
		r.until("b", "curl -fsS --cacert /etc/ca.pem https://"+a.Address, "served by")
		expect(t, "the certificate", b.Run("openssl s_client -connect "+a.HostPort(443)+" 2>/dev/null </dev/null | openssl x509")+"\n", r.Read("site.pem"))
	}
	expect(t, "the master after a new certificate", r.mainProcesses("a"), before)
	r.secrets["site"] = r.Read("ca.key")
	r.expectRefusal(calls(tls), front, "private key")
	a.Reboot()
	r.until("b", "curl -fsS --cacert /etc/ca.pem https://"+a.Address, "served by")

	r.secrets["site"] = r.Read("site.key")
	r.set(calls(tls)).Destroy()
	r.expectNothingLeft()
}

func TestPackageRestartsNoService(t *testing.T) {
	t.Parallel()
	r := newRack(t, "a")
	a := r.on("a")
	call := func(version string) string {
		return fmt.Sprintf(`locals { modules = [module.package] }
			module "package" {
			  source          = "./modules/package"
			  package         = "memcached"
			  hosts           = ["a"]
			  package_version = %s
			}`, version)
	}
	const process = "systemctl is-active memcached; systemctl show -p InvocationID memcached"
	a.Run(`apt-get install -y needrestart; echo '$nrconf{restart} = "a";' >/etc/needrestart/conf.d/automatic.conf`)
	r.set(call("null")).Apply()
	before := a.Run(process)

	a.Run(`cd /srv/packages; dpkg-deb --raw-extract memcached.deb /tmp/next; sed -i 's/^Version:.*/Version: 99/' /tmp/next/DEBIAN/control
		dpkg-deb --build /tmp/next next.deb
		{ dpkg-deb --field next.deb; echo "Filename: ./next.deb\nSize: $(wc -c <next.deb)\nSHA256: $(sha256sum <next.deb | cut -c-64)"; } >>Packages
		printf '#!/bin/sh\nexit 0\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d`)
	r.set(call(`"99"`)).Apply()
	expect(t, "the version", a.Run("dpkg-query -Wf '${Version}' memcached"), "99")
	expect(t, "the service after an upgrade", a.Run(process), before)
	expect(t, "the host's own policy", a.Run("cat /usr/sbin/policy-rc.d*"), "#!/bin/sh\nexit 0")

	r.Destroy()
	expect(t, "the service runs after destroy", a.Holds("pgrep memcached"), false)
}
