//go:build bench && linux

package bench

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/phrase"
)

// overFloor adds a row for the least that any provider could take: an apply of one that does nothing, and the bare work.
func overFloor(t *testing.T, work string, ours time.Duration, bare func(t *testing.T) time.Duration) {
	t.Helper()
	floor := contend(t, "floor", 1, func(t *testing.T) time.Duration {
		w := idle(t)
		independent.configure(w, 1)
		return medianOf(t, "an idle apply", *repeat, func() {
			w.Drain("terraform.tfstate")
			w.Apply().Says("1 added")
		}) + bare(t)
	})
	row(work, fmt.Sprintf("%.2f × the floor", ratio(ours, floor)), "the floor "+seconds(floor), "", true)
}

// bareShell runs scripts over one connection, without a receipt, a log or a timeout. They die with it.
type bareShell struct {
	client *ssh.Client
	input  io.Writer

	mu    sync.Mutex
	ended []chan struct{}
}

func (s site) logIn(host int) (*bareShell, error) {
	server := s.servers[host]
	signer, err := ssh.ParsePrivateKey([]byte(server.Key.Private))
	if err != nil {
		return nil, err
	}
	client, err := ssh.Dial("tcp", fmt.Sprint(server.Address, ":", s.port(host)), &ssh.ClientConfig{
		User: server.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil {
		return nil, err
	}
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	sh := &bareShell{client: client}
	sh.input, _ = session.StdinPipe() // These fail only once the session has started.
	output, _ := session.StdoutPipe()
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var job int
			if _, err := fmt.Sscanf(lines.Text(), "ended %d", &job); err == nil {
				sh.mu.Lock()
				close(sh.ended[job])
				sh.mu.Unlock()
			}
		}
	}()
	return sh, session.Start("exec /bin/sh")
}

func (sh *bareShell) run(script string) {
	ended := make(chan struct{})
	sh.mu.Lock()
	job := len(sh.ended)
	sh.ended = append(sh.ended, ended)
	_, _ = fmt.Fprintf(sh.input, "{ /bin/sh -euc %s; echo ended %d; } &\n", phrase.ShellWord(script), job) // The trace shows a step that did not run.
	sh.mu.Unlock()
	<-ended
}

func atOnce[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { do(item) })
	}
	all.Wait()
}

// visit logs in to all hosts, and gives the work a way to run a script where an instance is.
func (s site) visit(t *testing.T, work func(run func(instance, script string))) {
	shells := make([]*bareShell, len(s.servers))
	atOnce(slices.Compact(slices.Sorted(maps.Values(s.hostOf))), func(host int) {
		var err error
		if shells[host], err = s.logIn(host); err != nil {
			t.Error(err)
		}
	})
	if t.Failed() {
		t.FailNow()
	}
	work(func(instance, script string) { shells[s.hostOf[instance]].run(script) })
	for _, sh := range shells {
		_ = sh.client.Close()
	}
}

// bare starts each step as soon as those before it have ended.
func (w work) bare(t *testing.T) time.Duration {
	s, ended := w.start(t), map[string]chan struct{}{}
	for _, step := range w.steps {
		ended[step.name()] = make(chan struct{})
	}
	defer s.verify(t)
	return timed(t, "the bare steps", func() {
		s.visit(t, func(run func(instance, script string)) {
			atOnce(w.steps, func(step step) {
				for _, earlier := range step.after {
					<-ended[earlier]
				}
				run(step.instance, s.script(step.name(), step.seconds))
				close(ended[step.name()])
			})
		})
	})
}

// bareRoll makes the checks that an apply promises: of all members in the refresh, before each batch and at the end, and of each after its start.
// The steps are a stop and a start for each member in turn.
func (w work) bareRoll(t *testing.T, batch int) time.Duration {
	s := w.start(t)
	checkAll := func(run func(instance, script string)) {
		atOnce(slices.Collect(maps.Keys(w.hostOf)), func(member string) { run(member, s.check(member)) })
	}
	defer s.verify(t)
	return timed(t, "the bare roll", func() {
		s.visit(t, checkAll)
		s.visit(t, func(run func(instance, script string)) {
			for turns := range slices.Chunk(slices.Collect(slices.Chunk(w.steps, 2)), batch) {
				checkAll(run)
				atOnce(turns, func(turn []step) {
					for _, step := range turn {
						run(step.instance, s.script(step.name(), step.seconds))
					}
					run(turn[0].instance, s.check(turn[0].instance))
				})
			}
			checkAll(run)
		})
	})
}
