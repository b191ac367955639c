package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// fleetStory has db on host `a` and a local web. db's actions log which machine they ran on.
type fleetStory struct {
	*story
	key *sshtest.Key
}

func newFleetStory(t *testing.T, cli tftest.CLI) fleetStory {
	s := fleetStory{newStory(t, cli), sshtest.NewKey(t)}
	s.types["db"] = `{
	  initial     = "absent"
	  transitions = { for name, step in local.steps : name => merge(step, { run = "PARAM_VERSION=$(cat ~/name); ${local.log}" }) }
	  provides    = { sql = { during = ["running"] } }
	}`
	s.types["web"] = `merge(local.web_type, { transitions = {
	  for name, step in local.steps : name => merge(step, { run = "PARAM_VERSION=$${USE_DB_ADDRESS-}; ${local.log}" })
	} })`
	s.set("db", "db", `host = "a"`)
	s.set("web", "web", "")
	s.provider("")
	return s
}

func (s fleetStory) provider(arguments string) {
	s.Write("provider.tf", fmt.Sprintf("provider \"concerto\" {\ncredentials = { default = { private_key = %q } }\n%s\n}\n", s.key.Private, arguments))
}

func (s fleetStory) machine(name string) *sshtest.Server {
	server := sshtest.Start(s.t, sshtest.Options{Key: s.key, Rebootable: name == "rebootable"})
	s.Write(server.Home+"/name", name)
	return server
}

// wipe gives a server a fresh disk.
func (s fleetStory) wipe(server *sshtest.Server, name string) {
	if err := os.RemoveAll(server.Home + "/.concerto"); err != nil {
		s.t.Fatal(err)
	}
	s.Write(server.Home+"/name", name)
}

func fleetHost(server *sshtest.Server, attributes string) string {
	return fmt.Sprintf("merge({ address = %q, port = %d, user = %q }, { %s })", server.Address, server.Port, server.User, attributes)
}

// vm stands for a machine of another provider, which is replaced when its server is another.
func (s fleetStory) vm(server *sshtest.Server, createFirst bool) {
	s.rest = fmt.Sprintf(`resource "terraform_data" "vm" {
	  input            = %s
	  triggers_replace = %d
	  lifecycle { create_before_destroy = %t }
	}`, fleetHost(server, ""), server.Port, createFirst)
	s.hosts["a"] = `{ id = terraform_data.vm.id, address = terraform_data.vm.output.address, port = terraform_data.vm.output.port, user = "` + server.User + `" }`
}

// vmOutlives reports whether the old VM was destroyed after the assembly had been updated.
func (c chapter) vmOutlives() bool {
	_, after, _ := strings.Cut(c.Stdout, "concerto_assembly.shop: Modifications complete")
	return strings.Contains(after, ": Destroying...")
}

const (
	fleetWebStop  = "web.stop 127.0.0.1 db"
	fleetWebStart = "web.start 127.0.0.1 db"
)

func TestAVMThatIsCreatedBeforeItIsDestroyedIsDrained(t *testing.T) {
	s := newFleetStory(t, tftest.Terraform)
	one, two := s.machine("one"), s.machine("two")
	s.vm(one, true)
	s.apply()

	s.vm(two, true)
	c := s.settle().ran(fleetWebStop + " > db.stop one > db.remove one > db.install two > db.start two > " + fleetWebStart).tornDown("db")
	c.Says("Torn down (1):", "its machine changes")
	basicExpect(t, "the replaced VM outlives db", c.vmOutlives(), true)

	// The VM keeps its id, and gets an address that is not known in the plan.
	s.rest = strings.Replace(s.rest, "127.0.0.1", "localhost", 1)
	s.set("db", "db", `host = "a", protect = true`)
	s.apply().ran(fleetWebStop + " > web.start localhost db").tornDown("")
	s.vm(one, true)
	s.refused("db has `protect` set", "its machine changes")
	s.vm(two, true)
	s.set("db", "db", `host = "a"`)
	s.apply()

	s.rest = ""
	clear(s.hosts)
	clear(s.instances)
	c = s.settle().ran(fleetWebStop+" > db.stop two > db.remove two", "web.remove")
	basicExpect(t, "the removed VM outlives db", c.vmOutlives(), true)
}

func TestAVMThatIsDestroyedFirstIsForgotten(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	one, two := s.machine("one"), s.machine("two")
	s.vm(one, false)
	s.apply()

	s.vm(two, false)
	one.Stop()
	c := s.settle().ran(fleetWebStop+" > "+fleetWebStart, "db.install two > db.start two > "+fleetWebStart).tornDown("db")
	c.Says("A replaced machine no longer answers")
	basicExpect(t, "the VM outlives db", c.vmOutlives(), false)

	// Simply removed, it takes an explicit word.
	two.Stop()
	s.rest = ""
	clear(s.hosts)
	clear(s.instances)
	s.write()
	apply := s.Start("apply", "-auto-approve")
	apply.Until("the apply to give up long before connect_timeout", apply.Done)
	s.record(apply.Wait()).Fails("forget_unreachable", "create_before_destroy", fmt.Sprint(two.Port))

	s.hosts["a"] = fleetHost(two, "connect_timeout = 1")
	s.Env = append(s.Env, "CONCERTO_FORGET_UNREACHABLE=1")
	c = s.settle()
	c.Says("Instances on an unreachable host are forgotten", "db")
	basicExpect(t, "instances left", len(c.Status), 0)
}

func TestReachingAMachineDifferentlyRunsNothing(t *testing.T) {
	s := newFleetStory(t, tftest.Terraform)
	one, jump := s.machine("one"), s.machine("jump")
	s.hosts["a"] = fleetHost(one, "")
	s.apply()

	// Its name, key, timeout and bastion change, and the old key no longer works.
	s.key = sshtest.NewKey(t)
	one.Authorize(s.key.Public)
	jump.Authorize(s.key.Public)
	s.provider("")
	s.hosts = map[string]string{"jump": fleetHost(jump, ""), "b": fleetHost(one, `bastion = "jump", connect_timeout = "1m"`)}
	s.set("db", "db", `host = "b"`)
	s.settle().ran().tornDown("").planned()

	// Without an id, a new address is a new machine, until it turns out to be the old one.
	door := sshtest.StartProxy(t, one)
	moved := fmt.Sprintf(`bastion = "jump", address = "localhost", port = %d`, door.Port)
	s.hosts["b"] = fleetHost(one, moved)
	s.refused("A new address leads to the old machine", "`id`")

	s.hosts["b"] = fleetHost(one, moved+`, id = "i-1"`)
	s.settle().ran(fleetWebStop + " > web.start localhost db").tornDown("")

	s.apply("-destroy").ran("web.stop localhost db > db.stop one > db.remove one", "web.remove")
	basicExpect(t, "went through the bastion", strings.Contains(jump.Log(), "Accepted publickey"), true)
}

func TestMovingAnInstanceToAnotherMachine(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	one, two := s.machine("one"), s.machine("two")
	s.hosts["a"], s.hosts["b"] = fleetHost(one, "connect_timeout = 3"), fleetHost(two, "")
	s.apply()

	s.set("db", "db", `host = "b"`)
	s.apply().ran(fleetWebStop+" > db.stop one > db.remove one", "db.install two > db.start two > "+fleetWebStart).tornDown("db")

	// The hosts trade addresses, which brings db back to the first machine.
	s.hosts["a"], s.hosts["b"] = s.hosts["b"], s.hosts["a"]
	s.settle().ran(fleetWebStop+" > db.stop two > db.remove two", "db.install one > db.start one > "+fleetWebStart).tornDown("db")

	one.Stop()
	s.provider("forget_unreachable = true")
	s.apply("-destroy").ran(fleetWebStop + " > web.remove").Says("Instances on an unreachable host are forgotten")
}

func TestHostKeysFollowTheMachinesIdentity(t *testing.T) {
	s := newFleetStory(t, tftest.Terraform)
	one := s.machine("one")
	s.drop("web")
	s.hosts["a"] = fleetHost(one, `id = "i-1"`)
	s.provider("strict_host_keys = true")
	s.refused("strict_host_keys")

	s.provider("")
	s.apply().ran("db.install one > db.start one")

	// The machine is rebuilt at the same address, and known_hosts still has the old key.
	s.Write(s.Home+"/.ssh/known_hosts", fmt.Sprintf("[%s]:%d %s\n", one.Address, one.Port, one.HostKey))
	one.NewHostKey()
	s.wipe(one, "rebuilt")
	one.Restart()
	s.set("db", "db", `host = "a", behaviors = ["deploy", "stop"]`)
	s.refused("host key mismatch", "pinned", "new id")

	s.set("db", "db", `host = "a"`)
	s.hosts["a"] = fleetHost(one, `id = "i-2"`)
	s.settle().ran("db.install rebuilt > db.start rebuilt").tornDown("db")

	// Rebuilt from an image that brings its host key along, it is still not the old machine.
	s.wipe(one, "cloned")
	s.hosts["a"] = fleetHost(one, `id = "i-3"`)
	s.apply().ran("db.install cloned > db.start cloned").Says("lacks the assembly's marker")
	s.apply("-destroy").ran("db.stop cloned > db.remove cloned")
}

func TestNothingGoesDownForAHostThatCannotBeUsed(t *testing.T) {
	s := newFleetStory(t, tftest.Terraform)
	one, two := s.machine("one"), s.machine("two")
	s.hosts["a"] = fleetHost(one, "connect_timeout = 2")
	s.set("front", "web", `connections = { db = "web.sql" }`)
	s.apply()

	one.Stop()
	s.set("db", "db", `host = "a", triggers = { stop = 1 }`)
	s.set("apart", "web", `connections = { db = [] }`)
	s.try().ran("apart.install > apart.start").at("web", "running").at("front", "running").Fails("A host cannot be used", "in vain: front, web.")

	one.Restart()
	two.Stop()
	s.hosts["b"] = fleetHost(two, "connect_timeout = 2")
	s.set("db", "db", `host = "b"`)
	s.try().ran().at("db", "running").Fails("Host b")

	s.set("db", "db", `host = "a"`)
	s.settle().ran()
}

func TestAFirstIDOnAnotherMachine(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	one, two := s.machine("one"), s.machine("two")
	s.drop("web")
	s.hosts["a"] = fleetHost(one, "")
	s.apply()

	s.hosts["a"] = fleetHost(two, "id = local.later.id")
	s.later(1, `{ id = "i-2" }`)
	s.refused("A first id came with another machine", "without the `id`")
	s.later(2, `{ id = tostring(null) }`)
	s.settle().ran("db.stop one > db.remove one > db.install two > db.start two")
}

func TestTheVMExample(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	one, two := s.machine("one"), s.machine("two")
	s.Write("main.tf", exampleFiles(t, "vms/variables.tf", "vms/worker.tf", "vms/main.tf"))
	works := func(server *sshtest.Server) bool {
		_, err := os.Stat(server.Home + "/worker-a")
		return err == nil
	}
	for _, server := range []*sshtest.Server{one, two} {
		s.Apply(fmt.Sprintf(`-var=machines={ a = { address = %q, port = %d, user = %q } }`, server.Address, server.Port, server.User))
		basicExpect(t, "where the worker is", []bool{works(one), works(two)}, []bool{server == one, server == two})
	}
}

func TestRebootsThroughTheProvider(t *testing.T) {
	s := newFleetStory(t, tftest.Tofu)
	server := s.machine("rebootable")
	s.hosts["a"] = fleetHost(server, "")
	s.drop("web")
	s.types["db"] = `{ initial = "absent", transitions = {
	  patch = { from = "absent", to = "patched", behavior = "deploy", run = "${local.log}; sleep 600", reboots = true }
	  start = { from = "patched", to = "running", behavior = "deploy", run = "${local.log}; sleep 600" }
	} }`
	s.write()
	apply := s.Start("apply", "-auto-approve")
	for _, action := range []string{"db.patch", "db.start"} {
		apply.Until(action, func() bool { return strings.Contains(s.Read("log"), action) })
		server.Reboot()
	}
	s.record(apply.Wait()).ran("db.patch > db.start").Fails("db.start", "lost")
}
