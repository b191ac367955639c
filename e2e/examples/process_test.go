//go:build examples

package examples

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestProcessMishaps(t *testing.T) {
	w := tftest.New(t, tftest.Terraform)
	server, port := startMachines(t, w, "a")["a"], freePorts(1)
	apply := func(inputs string) tftest.Result {
		w.Configure(fmt.Sprintf(`
provider "concerto" { secrets = { empty = "" } }
module "app" {
  source        = %q
  name          = "app"
  replicas      = { a = { host = "a", port = %d } }
  directory     = "srv"
  start_seconds = 5
  %s
}
resource "concerto_assembly" "a" {
  name    = "a"
  include = [module.app]
  hosts   = { a = { address = %q, port = %d } }
}`, modulePath("process"), port, inputs, server.Address, server.Port))
		return w.TryApply()
	}
	pid := func(file string) string { return strings.Fields(w.Read(server.Home + "/srv/app.a/" + file))[0] }
	alive := func(pid string) bool { return w.Read("/proc/"+pid+"/cmdline") != "" }
	const withWorker = `command = "sleep 600 & echo $! >worker; wait"` + "\n"

	t.Log("A repair ends the workers of a process that was killed.")
	apply(withWorker).OK()
	worker := pid("worker")
	main, err := strconv.Atoi(pid("pid"))
	check(t, err)
	check(t, syscall.Kill(main, syscall.SIGKILL))
	apply(withWorker).OK()
	expect(t, "the first worker lives on", alive(worker), false)

	t.Log("A broken command and an empty secret stop nothing.")
	worker = pid("worker")
	apply(`command = "echo 'open"`).Fails("not valid shell text")
	apply(withWorker + `secrets = { Token = "empty" }`).Fails("The secret for Token is empty")
	apply(withWorker).OK()
	expect(t, "the worker lives on", alive(worker), true)

	t.Log("A start that runs out of time says why, and another process's answer does not count.")
	apply(`command = "exec sleep 600"` + "\n" + `ready = "echo status $((300 + 1)); false"`).Fails("status 301")
	stranger, err := net.Listen("tcp", loopback(port))
	check(t, err)
	defer stranger.Close()
	apply(`command = "exec sleep 601"` + "\n" + `ready = "true"`).Fails("Another process was listening on port")
	last := pid("pid")
	w.Destroy()
	expect(t, "the process lives on after destroy", alive(last), false)
}
