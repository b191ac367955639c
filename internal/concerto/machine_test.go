package concerto_test

import (
	"maps"
	"testing"

	"terraform-provider-concerto/internal/concerto"
)

func TestTheSameMachine(t *testing.T) {
	type host = concerto.Host
	for name, c := range map[string]struct {
		old, now host
		sameName bool
		want     concerto.Likeness
	}{
		"letter case":         {host{Address: "box.example"}, host{Address: "BOX.example."}, false, concerto.Same},
		"port 22 written out": {host{Address: "box"}, host{Address: "box", Port: 22}, false, concerto.Same},
		"IPv6 notation":       {host{Address: "fd00::A"}, host{Address: "fd00:0:0::a"}, false, concerto.Same},
		"another user or bastion": {host{Address: "box"}, host{Address: "box", User: "u", Bastion: "b"}, true,
			concerto.Same},
		"another port":         {host{Address: "box"}, host{Address: "box", Port: 2222}, true, concerto.Different},
		"same id, new address": {host{Address: "a", ID: "1"}, host{Address: "b", ID: "1"}, false, concerto.Same},
		"new id, same address": {host{Address: "a", ID: "1"}, host{Address: "a", ID: "2"}, true, concerto.Different},
		"a first id":           {host{Address: "a"}, host{Address: "b", ID: "1"}, true, concerto.Same},
		"an id elsewhere":      {host{Address: "a"}, host{Address: "b", ID: "1"}, false, concerto.Different},
		"id taken out":         {host{Address: "a", ID: "1"}, host{Address: "A"}, true, concerto.Same},
		"unknown id": {host{Address: "a", ID: "1"}, host{Address: "a", IDUnknown: true}, true,
			concerto.MaybeSame},
		"unknown first id":        {host{Address: "a"}, host{Address: "a", IDUnknown: true}, true, concerto.Same},
		"unknown id, new address": {host{Address: "a"}, host{Address: "b", IDUnknown: true}, true, concerto.MaybeSame},
		"unknown address":         {host{Address: "a"}, host{AddressUnknown: true}, true, concerto.MaybeSame},
	} {
		if got := c.old.SameMachine(c.now, c.sameName); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestHostsSideBySideAreOneMachineByIDOrByRoute(t *testing.T) {
	got := concerto.Machines(map[string]concerto.Host{
		"a": {Address: "box"}, "b": {Address: "BOX", Port: 22, User: "other"}, "c": {Address: "box", ID: "1"},
		"d": {Address: "elsewhere", ID: "1"}, "e": {Address: "box", ID: "2"},
		"gate1": {Address: "g1"}, "gate1b": {Address: "G1"}, "gate2": {Address: "g2"},
		"p": {Address: "10.0.0.5", Bastion: "gate1"}, "q": {Address: "10.0.0.5", Bastion: "gate1b"},
		"r": {Address: "10.0.0.5", Bastion: "gate2"},
		"u": {AddressUnknown: true}, "v": {AddressUnknown: true},
	})
	want := map[string]string{
		"a": "a", "b": "a", "c": "a", "d": "a", "e": "e", "gate1": "gate1", "gate1b": "gate1", "gate2": "gate2",
		"p": "p", "q": "p", "r": "r", "u": "u", "v": "v",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
