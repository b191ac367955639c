//go:build examples

package examples

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

// TestEtcd takes one cluster through all stages, under constant writes.
func TestEtcd(t *testing.T) {
	s := newStore(t)
	s.found()
	s.grow()
	s.rollAFlag()
	s.shrinkWithAFlag()
	s.refuseABadFlag()
	s.revertAFailedStart()
	s.replaceALostMember()
	s.destroy()
}

func (s *store) found() {
	s.Apply(stageFile("1-found")).Says("founded by etcd.a, etcd.b").Omits(advice...)
	s.client = startEtcdClient(s.t, s.ports)
	s.expectCluster("1-found", "a b c", 0)
}

// grow is killed when the cluster has admitted d, whose server does not run yet.
func (s *store) grow() {
	founders := s.pids("a b c")
	s.killAtStartOf("d", stageFile("2-grow"))
	s.Apply(stageFile("2-grow"))
	s.expectCluster("2-grow", "a b c d e", 0)
	expect(s.t, "the founders' processes", s.pids("a b c"), founders)
}

func (s *store) rollAFlag() {
	const all = "a b c d e"
	s.planUnder("b", all, stageFile("3-flag")).Result.Says("etcd.a > etcd.c > etcd.d > etcd.e > etcd.b")
	s.Apply(tftest.PlanFile)
	s.expectCluster("3-flag", all, 1)
	s.expectFlag(all, "--quota-backend-bytes=3000000000")
	expect(s.t, "the order of the restarts", s.inOrderOfStart(all), "a c d e b")
}

// shrinkWithAFlag has the leader among those that leave.
func (s *store) shrinkWithAFlag() {
	s.planUnder("d", "a b c d e", stageFile("4-shrink"))
	s.Apply(tftest.PlanFile)
	s.expectCluster("4-shrink", "a b c", 1)
	s.expectFlag("a b c", "--quota-backend-bytes=4000000000")
	s.expectDataKept("d e")
}

func (s *store) refuseABadFlag() {
	before := s.pids("a b c")
	s.TryApply(stageFile("4-shrink"), "-var=flags={no-such-flag=1}").Fails("flag provided but not defined: -no-such-flag")
	s.expectCluster("a bad flag", "a b c", 0)
	expect(s.t, "the processes", s.pids("a b c"), before)
}

// revertAFailedStart uses a flag that the throw-away server does not try.
func (s *store) revertAFailedStart() {
	before := strings.Fields(s.pids("a b c"))
	s.TryApply(stageFile("4-shrink"), `-var=flags={log-outputs="/nowhere/log"}`).Fails("/nowhere/log", "Reverted to their previous values")
	s.expectCluster("a failed start", "a b c", 1)
	s.expectFlag("a b c", "--quota-backend-bytes=4000000000")
	restarted := 0
	for i, pid := range strings.Fields(s.pids("a b c")) {
		if pid != before[i] {
			restarted++
		}
	}
	expect(s.t, "members that the bad flag has reached", restarted, 1)
}

func (s *store) replaceALostMember() {
	survivors := s.pids("a b")
	s.machines["c"].PowerOff()
	s.Apply(stageFile("5-replace")).Says("evicts etcd.c")
	s.expectCluster("5-replace", "a b f", 1)
	expect(s.t, "the survivors' processes", s.pids("a b"), survivors)
	s.ExpectEmptyPlan(stageFile("5-replace"))
}

func (s *store) destroy() {
	_, acknowledged := s.client.take(s.t)
	s.client.stop()
	s.t.Logf("%d acknowledged writes, none lost", len(acknowledged))
	s.TryApply("-destroy", "-refresh=false", stageFile("5-replace")).Fails("protect", "etcd-cluster")
	s.Apply(stageFile("5-replace"), "-var=protect=false")
	s.Destroy(stageFile("5-replace"), "-var=protect=false")
	for name, ports := range s.ports {
		expect(s.t, name+" listens after destroy", listening(ports.Client), false)
	}
	s.expectDataKept("a b f")
}

func (s *store) expectDataKept(machines string) {
	s.t.Helper()
	for name := range strings.FieldsSeq(machines) {
		kept, err := filepath.Glob(s.file(name, "") + ".removed-*/data/member/wal")
		check(s.t, err)
		expect(s.t, "data kept on "+name, len(kept), 1)
	}
}

// TestEtcdFollowsANewAddress also has authentication turned on by hand, which the module cannot log in to.
func TestEtcdFollowsANewAddress(t *testing.T) {
	requirePackages(t, "etcd-server", "etcd-client")
	w := tftest.New(t, tftest.Terraform)
	server, port := startMachines(t, w, "a")["a"], freePorts(2)
	t.Cleanup(server.PowerOff)
	w.Configure(fmt.Sprintf(`
variable "address" { default = "127.0.0.1" }
module "etcd" {
  source    = %q
  hosts     = ["a"]
  ports     = { a = { client = %d, peer = %d } }
  directory = "srv"
  sudo      = false
}
resource "concerto_assembly" "a" {
  name    = "a"
  include = [module.etcd]
  hosts   = { a = { id = "vm", address = var.address, port = %d } }
}`, modulePath("etcd"), port, port+1, server.Port))
	etcdctl := func(words ...string) string {
		return run(t, "etcdctl", append([]string{"--endpoints=" + loopback(port)}, words...)...)
	}
	w.Apply()
	etcdctl("put", "key", "kept")
	w.Apply("-var=address=localhost")
	expect(t, "the value", etcdctl("get", "key"), "key\nkept\n")
	expect(t, "the member has its new address", strings.Contains(etcdctl("member", "list"), fmt.Sprintf("http://localhost:%d", port+1)), true)

	etcdctl("user", "add", "root:secret")
	etcdctl("auth", "enable")
	w.ExpectEmptyPlan("-var=address=localhost")
}
