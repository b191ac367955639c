//go:build examples && linux

package examples

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// worker writes down its environment, and then waits.
const worker = `
  name          = "worker"
  replicas      = { one = { host = "a", port = 8080 } }
  exec_start    = "/bin/sh -c 'printenv TEXT TOKEN PORT USE_DB_ADDRESS >/run/%N/seen; exec sleep infinity'"
  service_lines = ["DynamicUser=yes", "RuntimeDirectory=%N"]
  environment   = { TEXT = var.text }
  secrets       = { TOKEN = "key" }
  connections   = { db = ["db.sql"] }
  ready         = "test \"$(cat /run/$CONCERTO_INSTANCE/seen)\" = \"$(printenv TEXT TOKEN PORT USE_DB_ADDRESS)\""
`

// neighbours are a provider for the worker, and something that reboots their machine.
const neighbours = `
  types = {
    db = {
      initial = "off", provides = { sql = { during = ["on"] } }
      transitions = { start = { from = "off", to = "on" }, stop = { from = "on", to = "off", destructive = false } }
    }
    os = { initial = "up", transitions = { patch = { from = "up", to = "up", run = "systemctl reboot", reboots = true } } }
  }
  instances = {
    db = { type = "db", host = "a", behaviors = ["start"] }
    os = { type = "os", host = "a", behaviors = [], triggers = { patch = %d } }
  }`

const shortSoak = "\n  rollout = { soak = \"1s\" }\n"

func TestServiceKeepsItsUnit(t *testing.T) {
	s := newServiceSite(t, tftest.Terraform)
	const unit, file = "worker.one.service", "/etc/systemd/system/worker.one.service"
	s.own = fmt.Sprintf(neighbours, 1)
	s.call(worker + shortSoak + "sudo = null\nstart_seconds = null\nunit_directory = null\nfiles = null\ntimers = null")

	s.a.Run("echo theirs >" + file)
	s.TryApply().Fails("is not this assembly's")
	expect(t, "the other unit", s.a.Run("cat "+file+"; rm "+file), "theirs")

	s.Apply().Omits(advice...)
	expect(t, "environment", s.a.Run("cat /run/worker.one/seen"), strings.Join([]string{awkward, password, "8080", s.a.Address}, "\n"))
	expect(t, "systemd's complaints", s.a.Run("systemd-analyze verify "+file), "")

	first := invocation(s.a, unit)
	s.a.Run("systemctl kill -s KILL " + unit)
	s.site.Until("systemd to restart it", func() bool {
		return s.a.Holds("systemctl is-active "+unit+"; test -s /run/worker.one/seen") && invocation(s.a, unit) != first
	})
	s.ExpectEmptyPlan()
	s.a.Run("systemctl kill -s KILL " + unit + "; until [ $(systemctl show --value -p NRestarts " + unit + ") = 2 ]; do sleep 0.1; done")
	s.Plan().Says(unit + " keeps crashing")

	s.a.Run("mkdir " + file + ".d; printf '[Service]\\nNice=5\\n' >" + file + ".d/override.conf; systemctl daemon-reload; chmod 644 /etc/systemd/system/worker.one.env")
	s.Plan().Says(file+".d/override.conf was added", "worker.one.env has another mode")
	s.Apply()
	expect(t, "niceness after the repair", s.a.Run("systemctl show --value -p Nice "+unit), "0")
	s.a.Run("grep Nice=5 /var/lib/concerto/" + unit + "/notes/edited/override.conf")

	// The text of a job is no specifier or variable of systemd.
	before := invocation(s.a, unit)
	const job = `timers = { tick = { on = "*:*:*", run = "printf '%s|100%%|%s\\n' $PORT \"$(id -u | grep -cx 0)\"" } }`
	s.call(worker + shortSoak + job).Apply()
	s.site.Until("the job's output", func() bool { return s.a.Holds("journalctl -t worker.one-tick | grep -F '8080|100%|0'") })
	s.call(worker + shortSoak + `timers = { tick = { on = "now and then", run = "true" } }`).TryApply().Fails("The timer tick has no valid calendar expression")
	s.call(worker + shortSoak).Apply()
	expect(t, "timers left", s.a.Run("systemctl list-units --all --no-legend 'worker.one-*'"), "")
	expect(t, "the process after edits of its timers", invocation(s.a, unit), before)

	s.own = fmt.Sprintf(neighbours, 2)
	expectOnlySummaries(t, s.call(worker+shortSoak).Apply().Says("os: patch"))
	s.ExpectEmptyPlan().Omits("Warning")

	s.Destroy()
	expect(t, "what is left", s.a.Run("systemctl list-units --all --no-legend 'worker*'; find /etc/systemd /var/lib/concerto -name 'worker*' ! -type d"), "")
	expectNoTrace(t, s.a, "p4ss")
}

func TestServiceSaysWhyItDoesNotStart(t *testing.T) {
	s := newServiceSite(t, tftest.Tofu)
	const web = "name = \"web\"\nreplicas = { a = { host = \"a\", port = 8080 } }\nstart_seconds = 3\n" + shortSoak
	s.call(web+`exec_start = "/bin/sh -c 'echo warming up; exec sleep infinity'"
ready = "echo the health path answers with $((300 + 1)); false"`).TryApply().Fails("warming up", "answers with 301", "not ready after 3 seconds")
	s.a.Run("! systemctl is-enabled web.a && ! systemctl is-active web.a")

	// A busy journald reads this complaint only after the process that made it has gone.
	s.a.Run(`systemd-run -q sh -c 'timeout 20 sh -c "until systemctl show web.a | grep -q status=203; do sleep 0.1; done"; systemctl kill -s CONT systemd-journald'
		systemctl kill -s STOP systemd-journald`)
	s.call(web + `exec_start = "/usr/bin/absent"`).TryApply().Fails("/usr/bin/absent: No such file or directory")

	s.a.Run("systemd-run --unit=squatter python3 -m http.server 8080; until curl -s localhost:8080; do sleep 0.1; done")
	s.call(web + `exec_start = "/bin/sleep infinity"
ready = "curl -fsS localhost:$PORT"`).TryApply().Fails("Another process listens on port 8080")

	s.call(web + "unit = \"nginx\"\nexec_start = \"/bin/sleep infinity\"").TryApply().Fails("The host has a unit nginx.service already")
	s.call(web + `unit = "ngnix"`).TryApply().Fails("The host has no unit ngnix.service")
	s.Destroy()
	s.a.Run(`test -z "$(ls /var/lib/concerto)"; test -e /lib/systemd/system/nginx.service`)

	for arguments, complaint := range map[string]string{
		``:                                    "Give exec_start",
		`exec_start = "/bin/true\nUser=root"`: "exec_start is one command",
		"unit = \"nginx\"\nrelease = \"main.tf\"":                                                    "need exec_start",
		"unit = \"nginx\"\ntimers = { a = { on = \"daily\\nUnit=reboot.target\", run = \"true\" } }": "one calendar expression",
	} {
		s.call(web + arguments).Run("plan").Fails(complaint)
	}
}

func TestServiceTakesAnArchiveOrAProgram(t *testing.T) {
	s := newServiceSite(t, tftest.Terraform)
	build := func(number int) {
		writeProgram(t, s.Workspace, "build/bin/tool", fmt.Sprintf("#!/bin/sh\necho %d $(id -un) $(ls) >$HOME/seen\nexec sleep infinity\n", number))
		run(t, "tar", "-czf", s.Path("tool.tar.gz"), "-C", s.Path("build"), ".")
	}
	const tool = "name = \"tool\"\nreplicas = { a = { host = \"a\" } }\naccount = \"tool\"\nready = \"test -s ~tool/seen\"\nrollout = { soak = 0 }\n"
	seen := func() string {
		return s.a.Run("cat ~tool/seen; rm ~tool/seen; echo >~tool/seen; chown tool ~tool/seen")
	}

	s.call(tool + "release = \"tool.tar.gz\"\nexec_start = \"bin/tool\"")
	for number := 1; number <= 4; number++ {
		build(number)
		s.Apply()
		expect(t, "the release", seen(), fmt.Sprint(number, " tool bin"))
	}
	expect(t, "releases kept", s.a.Run("echo $(ls /var/lib/concerto/tool.a.service/releases)"), "2 3 4")

	s.Write("tool.tar.gz", "cut off")
	s.TryApply().Fails("tool.a.stage", "not in gzip format")
	s.a.Run("systemctl is-active tool.a; grep -q 'echo 4' /proc/$(systemctl show --value -p MainPID tool.a)/cwd/bin/tool")

	build(5)
	s.call(tool + "release = \"build/bin/tool\"\nexec_start = \"./tool --serve\"").Apply()
	expect(t, "the program", seen(), "5 tool tool")

	// Without a revert, the service stays down, but a reboot loads what last served.
	s.Write("build/bin/tool", "#!/bin/sh\necho out of order\nexit 1\n")
	s.call(strings.Replace(tool, "soak = 0", `on_failure = "stop"`, 1) + "release = \"build/bin/tool\"\nexec_start = \"./tool\"").TryApply().Fails("out of order")
	s.a.PowerCycle()
	s.site.Until("the former release", func() bool { return s.a.Holds("grep '5 tool tool' ~tool/seen") })
}

func TestServiceTakesOverFromTheEarlierModule(t *testing.T) {
	s := newServiceSite(t, tftest.Tofu)
	check(t, os.CopyFS(s.Path("earlier"), os.DirFS("testdata/earlier-systemd-service")))
	s.source, s.own = "./earlier", fmt.Sprintf(neighbours, 1)
	s.call(strings.Replace(worker, "replicas      = {", `replicas = { two = { host = "a", port = 8081 },`, 1)).Apply()
	before := invocation(s.a, "worker.one")

	s.source = "./module"
	s.call(worker + shortSoak).Init()
	expect(t, "torn down", fmt.Sprint(s.SavePlan().Plan.TornDown), "[worker.two]")
	s.Apply(tftest.PlanFile)
	s.ExpectEmptyPlan()
	expect(t, "the process after the upgrade", invocation(s.a, "worker.one"), before)
	s.a.Run("! systemctl cat worker.two")

	s.a.Run("echo Nice=5 >>/etc/systemd/system/worker.one.service")
	s.Plan().Says("worker.one.service was edited")
	s.Apply("-var=text=new")
	s.a.Run("grep -x new /run/worker.one/seen")
	s.Destroy()
	expectNoTrace(t, s.a, "p4ss")
}
