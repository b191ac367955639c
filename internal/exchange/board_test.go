package exchange

import (
	"errors"
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/host"
)

func firstApplyOn(configuration string, addresses ...string) string {
	target := &concerto.Target{Hosts: map[string]concerto.Host{}, Instances: map[string]concerto.Instance{"job": {Host: concerto.Local}}}
	for _, address := range addresses {
		target.Hosts[address], target.Instances[address] = concerto.Host{Address: address}, concerto.Instance{Host: address}
	}
	return FirstApply(configuration, target)
}

func TestACreateTakesOverTheFilesOfALostOneOnItsMachines(t *testing.T) {
	for name, c := range map[string]struct {
		lost, next string
		takes      bool
	}{
		"the same configuration":       {firstApplyOn("one"), firstApplyOn("one"), true},
		"another, on a shared machine": {firstApplyOn("one", "a", "b"), firstApplyOn("two", "B", "c"), true},
		"another, on other machines":   {firstApplyOn("one", "a"), firstApplyOn("two", "b"), false},
		"files of an earlier release":  {"one", firstApplyOn("one", "a"), true},
		"files that a state holds":     {"", firstApplyOn("one", "a"), false},
		"an update":                    {firstApplyOn("one", "a"), "", false},
	} {
		lease := LeaseFile("other/sql", "lost")
		b := newBoard(Party{Name: "data", Generation: "next", Creating: c.next, Exports: true}, host.Listing{Files: map[string]string{
			"exports+data": encode(exportsFile{head{Format, c.lost}, "lost", map[string]port{"sql": {State: up}}}),
			lease:          encode(leaseFile{head: head{Format, c.lost}, Assembly: "data"}),
		}})
		if taken := errors.Is(b.CheckName(), ErrTaken); taken == c.takes || b.isOwnLease(lease) != c.takes {
			t.Errorf("%s: the name is taken: %v; the lease is its own: %v", name, taken, b.isOwnLease(lease))
		}
	}
}

func TestTheLeaseOfALargeFirstApplyKeepsItsLimit(t *testing.T) {
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprintf("%0100d", i))
	}
	b := newBoard(Party{Name: names[0], Generation: "g", Creating: firstApplyOn(names[0], names...)}, host.Listing{})
	b.putLease("data/sql", names)
	if size := len(b.Edits()[0].Content); size > maxLeaseBytes {
		t.Errorf("the lease has %d bytes", size)
	}
}
