//go:build examples

package examples

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// psql logs in as the example's user.
type psql struct{ program, password string }

func (p psql) command(ctx context.Context, port int, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, p.program, append([]string{"-XwqtA", "--set=ON_ERROR_STOP=1"}, args...)...)
	command.Env = []string{
		"PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(port), "PGUSER=shop", "PGDATABASE=shop", "PGPASSWORD=" + p.password, "PGSSLMODE=disable",
	}
	return command
}

func (p psql) query(t *testing.T, port int, statement string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	output, err := p.command(ctx, port, "-c", statement).CombinedOutput()
	if err != nil {
		t.Fatalf("%s on port %d: %v\n%s", statement, port, err, output)
	}
	return strings.TrimSpace(string(output))
}

// session is one connection, which the first statement after an error opens anew.
type session struct {
	psql
	port    int
	process *exec.Cmd
	input   io.Writer
	output  *bufio.Reader
}

// ask runs a statement that gives one line.
func (s *session) ask(ctx context.Context, statement string) (answer string, ok bool) {
	if s.process == nil && !s.open(ctx) {
		return "", false
	}
	// psql prints the mark only if the statement has been committed without an error.
	_, _ = io.WriteString(s.input, statement+";\n\\echo done\n") // A failure shows in the reading.
	answer, _ = s.output.ReadString('\n')
	if mark, _ := s.output.ReadString('\n'); mark != "done\n" {
		s.close()
		return "", false
	}
	return strings.TrimSpace(answer), true
}

func (s *session) open(ctx context.Context) bool {
	if !listening(s.port) {
		return false
	}
	process := s.command(ctx, s.port)
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	if inputErr != nil || outputErr != nil || process.Start() != nil {
		return false
	}
	s.process, s.input, s.output = process, input, bufio.NewReader(output)
	return true
}

func (s *session) close() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

// shopper writes numbered rows through the pooler, and watches the servers behind it.
type shopper struct {
	psql
	stop func()

	mu           sync.Mutex
	acknowledged []int
	lastWrite    time.Time
	seen         sightings
}

// sightings cover one stage.
type sightings struct {
	writes, errors int
	longestPause   time.Duration
	// writable names the servers that were seen writable, in that order.
	writable []string
	// together names two servers that were writable at the same time.
	together string
	// mostDown is the largest number of servers that were down at the same time.
	mostDown int
}

func startShopper(t *testing.T, p psql, pooler int, servers map[string]int) *shopper {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	s := &shopper{psql: p, lastWrite: time.Now(), stop: func() { cancel(); group.Wait() }}
	t.Cleanup(s.stop)
	group.Go(func() {
		connection := &session{psql: p, port: pooler}
		defer connection.close()
		for id := 1; ctx.Err() == nil; id++ {
			_, ok := connection.ask(ctx, fmt.Sprintf("INSERT INTO writes VALUES (%d) RETURNING id", id))
			s.noteWrite(id, ok)
			time.Sleep(10 * time.Millisecond)
		}
	})
	group.Go(func() {
		sessions := map[string]*session{}
		for name, port := range servers {
			sessions[name] = &session{psql: p, port: port}
			defer sessions[name].close()
		}
		for ctx.Err() == nil {
			s.sample(ctx, sessions)
			time.Sleep(20 * time.Millisecond)
		}
	})
	return s
}

func (s *shopper) noteWrite(id int, acknowledged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !acknowledged {
		s.seen.errors++
		return
	}
	s.acknowledged = append(s.acknowledged, id)
	s.seen.writes++
	s.seen.longestPause, s.lastWrite = max(s.seen.longestPause, time.Since(s.lastWrite)), time.Now()
}

// sample asks each server twice, since what holds in both rounds also held between them, on all servers at once.
func (s *shopper) sample(ctx context.Context, sessions map[string]*session) {
	const question = "SELECT pg_is_in_recovery()"
	first := map[string]string{}
	for name, server := range sessions {
		first[name], _ = server.ask(ctx, question)
	}
	var writable []string
	down := 0
	for name, server := range sessions {
		switch second, _ := server.ask(ctx, question); {
		case second != first[name]:
		case second == "f":
			writable = append(writable, name)
		case second == "":
			down++
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen.writable = slices.Compact(append(s.seen.writable, writable...))
	s.seen.mostDown = max(s.seen.mostDown, down)
	if len(writable) > 1 {
		s.seen.together = strings.Join(writable, " and ")
	}
}

// take returns what was seen since the last call.
func (s *shopper) take() sightings {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	s.seen = sightings{}
	return seen
}

func (s *shopper) rows() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.acknowledged)
}

// awaitWrites returns once some more rows have been acknowledged.
func (s *shopper) awaitWrites(t *testing.T) {
	t.Helper()
	before := len(s.rows())
	await(t, "writes through the pooler", func() bool { return len(s.rows()) >= before+10 })
}

// lacks returns those of the rows that a server does not have.
func (s *shopper) lacks(t *testing.T, port int, rows []int) []int {
	t.Helper()
	stored := map[string]bool{}
	for _, id := range strings.Fields(s.query(t, port, "SELECT id FROM writes")) {
		stored[id] = true
	}
	return slices.DeleteFunc(slices.Clone(rows), func(id int) bool { return stored[strconv.Itoa(id)] })
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
