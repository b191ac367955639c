//go:build examples

package examples

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-concerto/internal/testkit/sshtest"
	"terraform-provider-concerto/internal/testkit/tftest"
)

// heldEtcd holds a start back while the file hold exists in the host's HOME, two levels above the member's directory.
const heldEtcd = `#!/bin/sh
while [ -e ../../hold ]; do echo held >../../hold; sleep 0.05; done
exec /usr/bin/etcd "$@"
`

type etcdPorts struct {
	Client int `json:"client"`
	Peer   int `json:"peer"`
}

type etcdMachine struct {
	login
	Ports etcdPorts `json:"ports"`
}

// store is the etcd example on six machines, with a client.
type store struct {
	*tftest.Workspace
	t        *testing.T
	machines map[string]*sshtest.Server
	ports    map[string]etcdPorts
	client   *etcdClient
	table    *timings
}

func newStore(t *testing.T) *store {
	t.Helper()
	requirePackages(t, "etcd-server", "etcd-client")
	s := &store{Workspace: copyExample(t, tftest.Terraform, "etcd"), t: t, ports: map[string]etcdPorts{}, table: newTimings(t)}
	s.machines = startMachines(t, s.Workspace, "a", "b", "c", "d", "e", "f")
	vars := site[etcdMachine]{Machines: map[string]etcdMachine{}, Directory: "my srv"}
	for name, machine := range s.machines {
		t.Cleanup(machine.PowerOff)
		port := freePorts(2)
		s.ports[name] = etcdPorts{Client: port, Peer: port + 1}
		vars.Machines[name] = etcdMachine{loginOf(machine), s.ports[name]}
	}
	writeJSON(t, s.Workspace, "terraform.tfvars.json", vars)
	bin := filepath.Join(s.machines["a"].Home, "bin")
	writeProgram(t, s.Workspace, filepath.Join(bin, "etcd"), heldEtcd)
	check(t, os.Chmod(bin, 0o755))
	s.Write("test_override.tf", fmt.Sprintf("module \"etcd\" { bin_directory = %q }\n", bin))
	return s
}

func (s *store) file(machine, name string) string {
	return filepath.Join(s.machines[machine].Home, "my srv/etcd."+machine, name)
}

func (s *store) pid(machine string) string { return strings.TrimSpace(s.Read(s.file(machine, "pid"))) }

func (s *store) pids(machines string) (pids string) {
	for name := range strings.FieldsSeq(machines) {
		pids += s.pid(name) + " "
	}
	return pids
}

// inOrderOfStart sorts machines by when their servers were started.
func (s *store) inOrderOfStart(machines string) string {
	started := map[string]time.Time{}
	for name := range strings.FieldsSeq(machines) {
		info, err := os.Stat(s.file(name, "pid"))
		check(s.t, err)
		started[name] = info.ModTime()
	}
	return strings.Join(slices.SortedFunc(maps.Keys(started), func(a, b string) int { return started[a].Compare(started[b]) }), " ")
}

// ask repeats a request until the member answers it, which it may not during an election.
func (s *store) ask(machine, path string, request, answer any) {
	s.t.Helper()
	await(s.t, path+" on "+machine, func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 15*time.Second)
		defer cancel()
		return callEtcd(ctx, s.ports[machine].Client, path, request, answer) == nil
	})
}

type etcdStatus struct {
	Header struct {
		ID string `json:"member_id"`
	}
	Leader, RaftTerm string
}

func (s *store) status(machine string) (status etcdStatus) {
	s.ask(machine, "maintenance/status", struct{}{}, &status)
	return status
}

// planUnder saves a plan that was made while one member was the leader throughout.
func (s *store) planUnder(leader, machines string, args ...string) tftest.Change {
	s.t.Helper()
	for range 10 {
		var before etcdStatus
		await(s.t, leader+" to lead", func() bool {
			before = s.status(leader)
			for name := range strings.FieldsSeq(machines) {
				if before.Leader != before.Header.ID && before.Leader == s.status(name).Header.ID {
					// If it fails, the next round tries again.
					_ = callEtcd(s.t.Context(), s.ports[name].Client, "maintenance/transfer-leadership", map[string]string{"targetID": before.Header.ID}, &struct{}{})
				}
			}
			return before.Leader == before.Header.ID
		})
		if change := s.SavePlan(args...); s.status(leader) == before {
			return change
		}
	}
	s.t.Fatalf("%s does not stay the leader", leader)
	return tftest.Change{}
}

// killAtStartOf kills an apply when it is about to start the server of a machine. That action then goes on by itself.
func (s *store) killAtStartOf(machine string, args ...string) {
	s.t.Helper()
	hold := filepath.Join(s.machines[machine].Home, "hold")
	s.Write(hold, "")
	check(s.t, os.Chmod(hold, 0o666))
	apply := s.Start(append([]string{"apply", "-auto-approve"}, args...)...)
	apply.Until("the start of "+machine, func() bool { return s.Read(hold) != "" })
	apply.Kill()
	check(s.t, os.Remove(hold))
}

// expectCluster expects a quorum since the last call, and exactly these members, each with every acknowledged write.
func (s *store) expectCluster(stage, machines string, mostDown int) {
	s.t.Helper()
	seen, acknowledged := s.client.take(s.t)
	s.table.add(stage, s.State(), seen.String())
	if seen.withoutQuorum > 0 || seen.mostDown > mostDown {
		s.t.Fatalf("%s: %v; want a quorum throughout, and at most %d down", stage, seen, mostDown)
	}
	var want []string
	for name := range strings.FieldsSeq(machines) {
		want = append(want, fmt.Sprintf("etcd.%s [http://%s] [http://%s] false", name, loopback(s.ports[name].Peer), loopback(s.ports[name].Client)))
	}
	for name, ports := range s.ports {
		if !slices.Contains(strings.Fields(machines), name) {
			expect(s.t, stage+": "+name+" listens", listening(ports.Client), false)
			continue
		}
		// This read also brings the member's own list up to date.
		var stored struct{ Kvs []etcdKeys }
		s.ask(name, "kv/range", etcdKeys{Key: []byte("w"), End: []byte("x")}, &stored)
		values := map[string]string{}
		for _, kv := range stored.Kvs {
			values[string(kv.Key)] = string(kv.Value)
		}
		lost := slices.DeleteFunc(slices.Clone(acknowledged), func(key string) bool { return values[key] == key })
		expect(s.t, stage+": acknowledged writes that "+name+" lacks", strings.Join(lost, " "), "")

		var list etcdMembers
		s.ask(name, "cluster/member/list", struct{}{}, &list)
		var got []string
		for _, m := range list.Members {
			got = append(got, fmt.Sprintf("%s %v %v %v", m.Name, m.PeerURLs, m.ClientURLs, m.IsLearner))
		}
		slices.Sort(got)
		expect(s.t, stage+": the member list of "+name, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (s *store) expectFlag(machines, flag string) {
	s.t.Helper()
	for name := range strings.FieldsSeq(machines) {
		if args := strings.Split(s.Read("/proc/"+s.pid(name)+"/cmdline"), "\x00"); !slices.Contains(args, flag) {
			s.t.Fatalf("%s runs without %s: %q", name, flag, args)
		}
	}
}
