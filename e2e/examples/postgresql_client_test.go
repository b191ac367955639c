//go:build examples && linux

package examples

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/testkit/machines"
)

// psql logs in from the site's network.
func psql(ctx context.Context, site *machines.Site, user, server string, args ...string) *exec.Cmd {
	words := []string{"PGPASSWORD=" + password, "PGCONNECT_TIMEOUT=5", "psql", "-XwqtA", "--set=ON_ERROR_STOP=1", "postgresql://" + user + "@" + server}
	return site.Command(ctx, "env", append(words, args...)...)
}

// ledger keeps the rows that a server has acknowledged to any of the test's clients.
type ledger struct {
	site   *machines.Site
	lastID atomic.Int64

	mu           sync.Mutex
	acknowledged []int64
	lastWrite    time.Time
	longestPause time.Duration
	errors       int
}

// write inserts rows at a server until it is told to stop.
func (l *ledger) write(server string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var client sync.WaitGroup
	client.Go(func() {
		for ctx.Err() == nil {
			l.session(ctx, server)
			time.Sleep(500 * time.Millisecond)
		}
	})
	return func() { cancel(); client.Wait() }
}

func (l *ledger) session(ctx context.Context, server string) {
	process := psql(ctx, l.site, "shop", server+"/shop")
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	if inputErr != nil || outputErr != nil || process.Start() != nil {
		return
	}
	defer func() { _ = process.Wait() }() // It has ended with an error, or was killed.
	for lines := bufio.NewScanner(output); ; time.Sleep(50 * time.Millisecond) {
		// psql prints the mark only if the row has been committed.
		id := l.lastID.Add(1)
		_, _ = io.WriteString(input, fmt.Sprintf("INSERT INTO writes VALUES (%d);\n\\echo done\n", id)) // A failure shows in the reading.
		if !lines.Scan() {
			l.locked(func() { l.errors++ })
			return
		}
		l.locked(func() {
			l.acknowledged = append(l.acknowledged, id)
			l.longestPause, l.lastWrite = max(l.longestPause, time.Since(l.lastWrite)), time.Now()
		})
	}
}

func (l *ledger) locked(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	work()
}

func (l *ledger) rows() (rows []int64) {
	l.locked(func() { rows = slices.Clone(l.acknowledged) })
	return rows
}

// take describes what the clients have seen since the last call.
func (l *ledger) take() (seen string) {
	l.locked(func() {
		seen = fmt.Sprintf("%d rows so far, longest pause %.1f s, %d errors", len(l.acknowledged), l.longestPause.Seconds(), l.errors)
		l.longestPause, l.errors = 0, 0
	})
	return seen
}
