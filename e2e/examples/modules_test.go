//go:build examples

package examples

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// awkward must reach a process unchanged.
const awkward = "it's \"$HOME\" `id` \\n\nsecond line"

func writeProgram(t *testing.T, w *tftest.Workspace, name, script string) {
	t.Helper()
	w.Write(name, script)
	check(t, os.Chmod(w.Path(name), 0o755))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestProcessFromGit(t *testing.T) {
	repository := t.TempDir()
	check(t, os.CopyFS(filepath.Join(repository, "examples/modules"), os.DirFS(modulePath(""))))
	for _, command := range []string{"init", "add .", "commit -m Modules", "tag v1"} {
		run(t, "env", append([]string{"GIT_CONFIG_GLOBAL=/dev/null", "git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"}, strings.Fields(command)...)...)
	}
	tftest.Each(t, func(t *testing.T, w *tftest.Workspace) {
		server := startMachines(t, w, "a")["a"]
		w.Env = append(w.Env, "TF_VAR_text="+awkward)
		w.Configure(fmt.Sprintf(`
variable "text" {}
variable "password" {}
provider "concerto" { secrets = { key = var.password } }
module "worker" {
  source       = "git::file://%s//examples/modules/process?ref=v1"
  name         = "worker"
  replicas     = { one = { host = "a" } }
  environment  = { TEXT = var.text }
  secrets      = { TOKEN = "key" }
  directory    = "srv"
  command      = "trap '' TERM; sleep 600 & echo $! >child; printf '%%s|%%s' \"$TEXT\" \"$TOKEN\" >seen; wait"
  ready        = "test -s seen && test \"$(cat seen)\" = \"$TEXT|$TOKEN\""
  stop_seconds = 0
}
resource "concerto_assembly" "a" {
  name      = "a"
  types     = module.worker.types
  instances = module.worker.instances
  hosts     = { a = { address = %q, port = %d } }
}`, repository, server.Address, server.Port))
		file := func(name string) string { return filepath.Join(server.Home, "srv/worker.one", name) }
		child := func() string { return strings.TrimSpace(w.Read(file("child"))) }
		alive := func(pid string) bool { return w.Read("/proc/"+pid+"/cmdline") != "" }

		w.Apply()
		expect(t, "environment", w.Read(file("seen")), awkward+"|"+password)
		w.ExpectEmptyPlan()

		first := child()
		w.Apply("-var=text=new")
		expect(t, "new environment", w.Read(file("seen")), "new|"+password)
		expect(t, "a child that ignores SIGTERM lives on", alive(first), false)

		check(t, os.Remove(file("seen")))
		server.Reboot()
		w.Apply("-var=text=new")
		second := child()
		expect(t, "runs again after a reboot", alive(second), true)

		w.Destroy()
		expect(t, "runs after destroy", alive(second), false)
		expect(t, "the process's own file", w.Read(file("seen")), "new|"+password)
	})
}

// privateApt gives the workspace an apt and a dpkg whose whole world is the returned directory.
func privateApt(t *testing.T, w *tftest.Workspace, packages ...string) string {
	t.Helper()
	root, index := w.Path("root"), ""
	for _, dir := range strings.Fields("var/lib/dpkg/updates var/lib/dpkg/info var/lib/apt/lists/partial var/cache/apt/archives/partial var/log/apt etc/apt/apt.conf.d etc/apt/preferences.d pool") {
		check(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	w.Write("root/var/lib/dpkg/status", "")
	for _, spec := range packages {
		name, version, _ := strings.Cut(spec, "=")
		control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: test <test@example.com>\nProvides: virtual-%[1]s\nDescription: test\n", name, version)
		w.Write("build/"+spec+"/DEBIAN/control", control)
		w.Write("build/"+spec+"/"+name, version)
		check(t, os.Chmod(w.Path("build/"+spec+"/DEBIAN"), 0o755))
		deb := filepath.Join(root, "pool", name+"_"+version+".deb")
		run(t, "dpkg-deb", "--root-owner-group", "--build", w.Path("build/"+spec), deb)
		index += fmt.Sprintf("%sFilename: ./%s\nSize: %d\nSHA256: %.64s\n\n", control, filepath.Base(deb), len(w.Read(deb)), run(t, "sha256sum", deb))
	}
	w.Write("root/pool/Packages", index)
	w.Write("root/etc/apt/sources.list", "deb [trusted=yes] file:"+root+"/pool ./\n")
	w.Write("apt.conf", fmt.Sprintf("Dir %q;\nDir::State::status %q;\nDir::Bin::dpkg %q;\nAPT::Sandbox::User root;\n", root, root+"/var/lib/dpkg/status", w.Path("bin/dpkg")))
	writeProgram(t, w, "bin/dpkg", fmt.Sprintf("#!/bin/sh\nexec /usr/bin/dpkg --root='%s' --log=/dev/null --force-not-root,bad-path \"$@\"\n", root))
	writeProgram(t, w, "bin/dpkg-query", fmt.Sprintf("#!/bin/sh\nexec /usr/bin/dpkg-query --root='%s' \"$@\"\n", root))
	writeProgram(t, w, "bin/apt-get", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>'%s'\nexec /usr/bin/apt-get \"$@\"\n", w.Path("apt.log")))
	writeProgram(t, w, "bin/systemctl", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>'%s'\n", w.Path("systemctl.log")))
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+os.Getenv("PATH"), "APT_CONFIG="+w.Path("apt.conf"))
	return root
}

func TestPackage(t *testing.T) {
	w := tftest.New(t, tftest.Terraform)
	root := privateApt(t, w, "concerto-one=1", "concerto-one=2", "concerto-two=1", "concerto-old=1")
	run(t, w.Path("bin/dpkg"), "--install", root+"/pool/concerto-old_1.deb")
	w.Configure(fmt.Sprintf(`
variable "one" { default = "1" }
module "packages" {
  source          = %q
  for_each        = { concerto-one = var.one, concerto-two = "", concerto-old = "" }
  package         = each.key
  package_version = each.value
  mask_units      = ["${each.key}.service"]
  hosts           = ["local"]
  sudo            = false
}
resource "concerto_assembly" "a" {
  name      = "a"
  include   = [module.packages]
}`, modulePath("package")))
	versions := func() string {
		return w.Read(root+"/concerto-one") + "," + w.Read(root+"/concerto-two") + "," + w.Read(root+"/concerto-old")
	}

	w.Apply()
	expect(t, "installed", versions(), "1,1,1")
	if estimate := w.State().Plan.EstimatedSeconds; estimate < 60 {
		t.Fatalf("three installs of 20 s each are estimated at %v s, although they share the lock", estimate)
	}
	expect(t, "units masked", len(w.Drain("systemctl.log")), 2)

	lists, err := os.Create(root + "/var/lib/apt/lists/lock")
	check(t, err)
	check(t, syscall.FcntlFlock(lists.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
	w.Drain("apt.log")
	upgrade := w.Start("apply", "-auto-approve", "-var=one=2")
	upgrade.Until("a second try at the locked lists", func() bool { return strings.Count(w.Read("apt.log"), "update") > 1 })
	check(t, lists.Close())
	upgrade.Wait().OK()
	expect(t, "upgraded", versions(), "2,1,1")

	run(t, w.Path("bin/dpkg"), "--remove", "concerto-two")
	w.Apply()
	expect(t, "downgraded and repaired", versions(), "1,1,1")
	expect(t, "masked again", fmt.Sprint(w.Drain("systemctl.log")), "[mask concerto-two.service]")

	// This is what dpkg leaves when it is killed before it has configured a package.
	run(t, w.Path("bin/dpkg"), "--unpack", root+"/pool/concerto-two_1.deb")
	w.Write("root/var/lib/dpkg/updates/0000", "")
	w.Apply()
	w.ExpectEmptyPlan()
	w.Drain("systemctl.log")

	w.Write("virtual_override.tf", `module "packages" { package = replace(each.key, "concerto-two", "virtual-concerto-two") }`)
	w.TryApply().Fails("apt has no package called virtual-concerto-")
	check(t, os.Remove(w.Path("virtual_override.tf")))
	w.Apply()
	w.Drain("systemctl.log")

	w.Destroy()
	expect(t, "left after destroy", versions(), ",,1")
	expect(t, "units unmasked", len(w.Drain("systemctl.log")), 2)
}
