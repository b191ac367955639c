//go:build examples && linux

package examples

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/testkit/machines"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// formerRelease is the last commit whose modules ran their servers without systemd.
const formerRelease = "0dbd058"

// rackConfig takes the modules from local.modules, in a way that the former release reads too.
const rackConfig = `
variable "secrets" { type = map(string) }
variable "states" { type = map(string) }
variable "run" {
  type    = list(string)
  default = null
}
provider "concerto" { secrets = var.secrets }
resource "concerto_assembly" "rack" {
  name      = "rack"
  run       = var.run
  types     = merge([for m in local.modules : m.types]...)
  instances = merge([for m in local.modules : m.instances]...)
  groups    = merge([for m in local.modules : try(m.groups, {})]...)
  hosts     = { for name, host in %s : name => merge(host, { sudo = false, state = lookup(var.states, name, "up") }) }
}
`

// rack is a workspace with the modules, on machines with a live systemd.
type rack struct {
	*tftest.Workspace
	t               *testing.T
	site            *machines.Site
	secrets, states map[string]string
}

func newRack(t *testing.T, names ...string) *rack {
	t.Helper()
	r := &rack{t: t, site: machines.Start(t, names...), Workspace: tftest.New(t, tftest.Terraform), secrets: map[string]string{}, states: map[string]string{}}
	r.site.Attach(r.Workspace)
	r.Configure(fmt.Sprintf(rackConfig, r.site.Hosts()))
	check(t, os.CopyFS(r.Path("modules"), os.DirFS(modulePath(""))))
	return r
}

func (r *rack) on(name string) *machines.Machine { return r.site.Machine(name) }

// set writes the module calls, and the secrets and states as they are now.
func (r *rack) set(calls string) *rack {
	r.t.Helper()
	r.Write("modules.tf", calls)
	writeJSON(r.t, r.Workspace, "terraform.tfvars.json", map[string]map[string]string{"secrets": r.secrets, "states": r.states})
	return r
}

// deployAsBefore applies with the provider and the modules of the former release, and then installs today's.
// A checkout without history has only today's to deploy.
func (r *rack) deployAsBefore(calls string) {
	r.t.Helper()
	r.set(calls)
	if exec.CommandContext(r.t.Context(), "git", "-C", tftest.Root(), "cat-file", "-e", formerRelease).Run() != nil {
		r.t.Logf("SKIPPED: taking over from %s, which this checkout's history lacks", formerRelease)
		r.Apply()
		return
	}
	tree := formerTree(r.t)
	mirror := filepath.Join(tree, "mirror")
	todays := r.Read(filepath.Join(r.Home, "cli.tfrc"))
	r.UseMirror(mirror)
	r.install(filepath.Join(tree, "examples/modules"))
	r.Apply()
	r.Write(filepath.Join(r.Home, "cli.tfrc"), todays)
	r.install(modulePath(""))
}

// formerTree keeps the former release in the user's cache, with its provider in the directory mirror.
func formerTree(t *testing.T) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	check(t, err)
	tree := filepath.Join(cache, "concerto-releases", formerRelease)
	check(t, os.MkdirAll(tree, 0o700))
	run(t, "flock", tree, "sh", "-ec", `[ ! -e "$3/built" ] || exit 0
		git -C "$1" archive "$2" | tar -xC "$3"
		go build -C "$3" -ldflags='-s -w' -o "mirror/terraform.local/concerto/concerto/0.1.0/$4/terraform-provider-concerto"
		touch "$3/built"`, "sh", tftest.Root(), formerRelease, tree, runtime.GOOS+"_"+runtime.GOARCH)
	return tree
}

func (r *rack) install(modules string) {
	r.t.Helper()
	for _, name := range []string{"modules", ".terraform/providers", ".terraform.lock.hcl"} {
		check(r.t, os.RemoveAll(r.Path(name)))
	}
	check(r.t, os.CopyFS(r.Path("modules"), os.DirFS(modules)))
	r.Init()
}

// cutThePower turns the machines off, and then all on again.
func (r *rack) cutThePower(names ...string) {
	r.t.Helper()
	for _, name := range names {
		r.on(name).PowerOff()
	}
	for _, name := range names {
		r.on(name).PowerOn()
	}
}

// occupy has another process listen on a port of every machine.
func (r *rack) occupy(port int) {
	r.t.Helper()
	for _, m := range r.site.Machines {
		m.Run(fmt.Sprintf("systemd-run --quiet systemd-socket-activate --listen=%d --accept true", port))
	}
}

// until waits for a script to print something on a machine.
func (r *rack) until(name, script, want string) {
	r.t.Helper()
	var got string
	waiting := true
	defer func() {
		if waiting {
			logs, _ := r.on(name).Try("ls /var/lib/concerto/* /var/lib/concerto/*/data; tail -n 25 /var/lib/concerto/*/*.log")
			r.t.Logf("it printed %q\n%s", got, logs)
		}
	}()
	r.site.Until(fmt.Sprintf("%q from `%s` on %s", want, script, name), func() bool {
		got, _ = r.on(name).Try(script)
		return strings.Contains(got, want)
	})
	waiting = false
}

// mainProcesses tells whether the modules' servers have restarted. It expects each to run under systemd, and to start at boot.
func (r *rack) mainProcesses(names ...string) (processes string) {
	r.t.Helper()
	for _, name := range names {
		processes += r.on(name).Run(`cd /etc/systemd/system
			for unit in concerto-*.service; do
				systemctl is-enabled $unit; systemctl is-active $unit; systemd-analyze verify $unit; systemctl show -p MainPID -p InvocationID $unit
			done`)
	}
	return processes
}

// expectRefusal applies an edit that must fail before any server has stopped.
func (r *rack) expectRefusal(calls string, names []string, phrases ...string) {
	r.t.Helper()
	before := r.mainProcesses(names...)
	r.set(calls).TryApply().Fails(phrases...)
	expect(r.t, "the servers after a refused edit", r.mainProcesses(names...), before)
}

// expectNothingLeft looks for units, and for secrets in the modules' directory. etcd itself writes passwords to its log of changes.
func (r *rack) expectNothingLeft() {
	r.t.Helper()
	for _, m := range r.site.Machines {
		expect(r.t, "units on "+m.Name, m.Run("find /etc/systemd/system -name 'concerto-*'"), "")
		for key, secret := range r.secrets {
			lines := strings.Split(strings.TrimSpace(secret), "\n")
			if secret != "" {
				expect(r.t, "files with the secret "+key, m.Run("grep -rlsF --exclude-dir=wal -- "+phrase.ShellWord(lines[len(lines)/2])+" /var/lib/concerto || true"), "")
			}
		}
	}
}

func hclString(t *testing.T, text string) string {
	t.Helper()
	quoted, err := json.Marshal(text)
	check(t, err)
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(quoted))
}

// issueCertificate makes <name>.pem in the workspace, signed by ca.pem, and makes its key the secret of that name.
func (r *rack) issueCertificate(name, address string) {
	r.t.Helper()
	run(r.t, "sh", "-ec", `cd "$1"; new='openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
		[ -e ca.pem ] || $new -subj /CN=ca -keyout ca.key -out ca.pem
		$new -subj "/CN=$2" -keyout "$2.key" -out "$2.pem" -CA ca.pem -CAkey ca.key -addext "subjectAltName=IP:$3" -addext basicConstraints=CA:FALSE`,
		"sh", r.Dir, name, address)
	r.secrets[name] = r.Read(name + ".key")
	for _, m := range r.site.Machines {
		m.Run("echo " + phrase.ShellWord(r.Read("ca.pem")) + " >/etc/ca.pem")
	}
}
