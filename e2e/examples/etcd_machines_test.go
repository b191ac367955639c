//go:build examples && linux

package examples

import (
	"encoding/base64"
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/phrase"
)

const etcdTLS = `
tls = { ca = file("ca.pem"), members = { for host in ["a", "b", "c"] : host => { certificate = file("${host}.pem"), key_secret = host } } }
root_password_secret = "root"
`

// etcdRack is a cluster of three, and what a client needs to reach it.
type etcdRack struct {
	*rack
	all     []string
	secured bool
}

func etcdCall(inputs string) string {
	return "locals { modules = [module.etcd] }\nmodule \"etcd\" {\nsource = \"./modules/etcd\"\nhosts = [\"a\", \"b\", \"c\"]\n" + inputs + "\n}\n"
}

func (r *etcdRack) etcdctl(name, words string) string {
	if r.secured {
		return fmt.Sprintf("etcdctl --endpoints https://%s --cacert /etc/ca.pem --user root:%s %s", r.on(name).HostPort(2379), phrase.ShellWord(r.secrets["root"]), words)
	}
	return fmt.Sprintf("etcdctl --endpoints http://%s %s", r.on(name).HostPort(2379), words)
}

func (r *etcdRack) expectValue(value string) {
	r.t.Helper()
	for _, name := range r.all {
		r.until(name, r.etcdctl(name, "get key"), value)
	}
}

func TestEtcdOnMachines(t *testing.T) {
	t.Parallel()
	r := &etcdRack{rack: newRack(t, "a", "b", "c"), all: []string{"a", "b", "c"}}
	r.deployAsBefore(etcdCall(""))
	r.on("a").Run(r.etcdctl("a", "put key first"))
	r.Apply().Omits(advice...)
	r.mainProcesses(r.all...)
	r.expectValue("first")

	t.Log("After a power cut the cluster returns by itself, but for a member that has lost its data.")
	r.on("a").Run("mv /var/lib/concerto/etcd.a/data /lost")
	r.cutThePower(r.all...)
	r.until("b", r.etcdctl("b", "get key"), "first")
	r.until("a", "cat /var/lib/concerto/etcd.a/etcd.log", "only an apply may start it")
	r.Apply()
	r.expectValue("first")

	t.Log("Bad flags stop nobody.")
	r.expectRefusal(etcdCall(`flags = { election-timeout = 100 }`), r.all, "election-timeout", "keeps running with the old ones")
	r.occupy(2222)
	r.expectRefusal(etcdCall(`ports = { a = { client = 2222 }, b = { client = 2222 }, c = { client = 2222 } }`), r.all, "cannot listen", "2222")

	t.Log("A drained member stays down through a reboot, and a disabled unit is drift.")
	r.states["c"] = "drained"
	r.set(etcdCall("")).Apply()
	r.on("c").Reboot()
	expect(t, "the drained member runs", r.on("c").Holds("pgrep etcd"), false)
	delete(r.states, "c")
	r.on("b").Run("systemctl disable concerto-etcd.b")
	r.set(etcdCall("")).Apply()
	r.mainProcesses(r.all...)

	r.secure()
	r.raiseAnAlarm()
	r.restore()
}

func (r *etcdRack) secure() {
	r.t.Log("The running cluster takes on TLS and a password.")
	for _, name := range r.all {
		r.issueCertificate(name, r.on(name).Address)
	}
	r.secrets["root"] = ""
	r.expectRefusal(etcdCall(etcdTLS), r.all, "is empty")
	r.secrets["root"], r.secured = `p4ss:'w"\$x`, true
	r.set(etcdCall(etcdTLS)).Apply()
	r.expectValue("first")
	a := r.on("a")
	expect(r.t, "peers with TLS", a.Run(r.etcdctl("a", "member list | grep -c https://.*:2380")), "3")
	r.until("a", "etcdctl --cacert /etc/ca.pem --endpoints https://"+a.HostPort(2379)+" get key", "user name is empty")
	expect(r.t, "a stranger reaches the peer port", a.Holds("curl --cacert /etc/ca.pem https://"+a.HostPort(2380)+"/members"), false)

	r.t.Log("A new password restarts nobody, and a certificate for another address stops nobody.")
	before, former := r.mainProcesses(r.all...), r.etcdctl("a", "get key")
	r.secrets["root"] = "second-password"
	r.set(etcdCall(etcdTLS)).Apply()
	expect(r.t, "the servers", r.mainProcesses(r.all...), before)
	expect(r.t, "the former password works", a.Holds(former), false)
	r.issueCertificate("a", "10.77.0.99")
	r.expectRefusal(etcdCall(etcdTLS), r.all, "The certificate of etcd.a must")
	r.issueCertificate("a", a.Address)
	r.set(etcdCall(etcdTLS)).Apply()
	key := r.secrets["a"]
	r.secrets["a"] = r.secrets["b"]
	r.expectRefusal(etcdCall(etcdTLS), r.all, "does not belong to its certificate")
	r.secrets["a"] = key
	r.set(etcdCall(etcdTLS)).Apply()
	r.cutThePower(r.all...)
	r.expectValue("first")
	r.ExpectEmptyPlan()
}

func (r *etcdRack) raiseAnAlarm() {
	r.t.Log("Under an alarm the members are degraded, and only a new quota restarts them.")
	r.set(etcdCall(etcdTLS + "flags = { quota-backend-bytes = 2000000 }")).Apply()
	r.until("a", "head -c 900000 /dev/zero | "+r.etcdctl("a", "put big"), "space exceeded")
	before := r.mainProcesses(r.all...)
	r.Apply().Says("NOSPACE")
	expect(r.t, "the condition", r.State().Status["etcd.b"].Condition, "degraded")
	expect(r.t, "the servers", r.mainProcesses(r.all...), before)
	r.set(etcdCall(etcdTLS + "protect = false")).Apply()
	r.on("a").Run(r.etcdctl("a", "alarm disarm"))
}

func (r *etcdRack) restore() {
	r.t.Log("A snapshot starts a new cluster, and never replaces the data of one that runs.")
	r.Apply(`-var=run=["etcd.b:snapshot"]`)
	expect(r.t, "the condition", r.State().Status["etcd.b"].Condition, "ok")
	snapshot, err := base64.StdEncoding.DecodeString(r.on("b").Run("base64 -w0 " + r.State().Status["etcd.b"].Outputs["snapshot"]))
	check(r.t, err)
	r.Write("backup.db", string(snapshot))
	r.on("a").Run(r.etcdctl("a", "put key second"))

	const restored = etcdTLS + "protect = false\nrestore = \"backup.db\"\n"
	r.expectRefusal(etcdCall(restored), r.all, "Only a new cluster")
	r.expectValue("second")
	r.set(etcdCall(restored + `name = "again"`)).Apply()
	r.expectValue("first")
	r.set(etcdCall("protect = false\nname = \"again\"")).Apply()
	r.secured = false
	r.expectValue("first")
	r.ExpectEmptyPlan()
	r.Destroy()
	r.expectNothingLeft()
}
