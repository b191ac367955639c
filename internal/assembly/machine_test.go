package assembly

import (
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
)

// withHosts gives a target other hosts, and puts all its instances on one of them.
func withHosts(target *concerto.Target, on string, hosts map[string]concerto.Host) *concerto.Target {
	target.Hosts = hosts
	for name, in := range target.Instances {
		in.Host = on
		target.Instances[name] = in
	}
	return target
}

func TestAKilledFirstApplyIsResumedHoweverItsMachineIsSpelt(t *testing.T) {
	db := func(h concerto.Host) *concerto.Target {
		return withHosts(services(t, "shop", `"db": {"type": "db"}`), "a", map[string]concerto.Host{"a": h})
	}
	for _, f := range []fate{journalKept, journalLost} {
		for _, spelling := range []concerto.Host{{Address: "box", Port: 22}, {Address: "BOX"}, {Address: "box."}} {
			s := newStage(t)
			s.mustConverge(s.crashAt("db.start", f, "", db(concerto.Host{Address: "box"})), "", db(spelling))
			s.expect("db.install db.start")
		}
	}
}

func TestAMoveBetweenNetworksThatShareAnAddressNeedsIDs(t *testing.T) {
	s := newStage(t)
	db := func(on string, ids ...string) *concerto.Target {
		return withHosts(services(t, "shop", `"db": {"type": "db"}`), on, map[string]concerto.Host{
			"gate1": {Address: "g1"}, "gate2": {Address: "g2"},
			"a": {Address: "10.0.0.5", Bastion: "gate1", ID: ids[0]}, "b": {Address: "10.0.0.5", Bastion: "gate2", ID: ids[1]},
		})
	}
	stored := s.deploy(db("a", "", ""))
	s.mustFail(stored, db("b", "", ""), "Two hosts may be one machine")
	for ids, tornDown := range map[string]int{"1 1": 0, "1 2": 1} {
		expected, diagnostics := s.start(s.dir, -1).Plan(stored, db("b", strings.Fields(ids)...))
		if diagnostics.Failed() || len(expected.Plan.TornDown) != tornDown {
			t.Errorf("ids %s: %+v, %v", ids, expected.Plan, diagnostics)
		}
	}
}
