//go:build examples

package examples

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// client writes numbered rows to the nodes in turn, and watches their quorum.
type client struct {
	stop func()

	mu           sync.Mutex
	acknowledged []int
	lastWrite    time.Time
	seen         observations
}

// observations cover one stage.
type observations struct {
	writes     int
	longestGap time.Duration
	// samples counts the looks at the cluster, and withoutQuorum those in which no node was in a primary component.
	samples, withoutQuorum int
	// smallest is the size of the smallest primary component.
	smallest int
}

func startClient(t *testing.T, nodes []*sql.DB) *client {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	c := &client{lastWrite: time.Now(), stop: func() { cancel(); group.Wait() }}
	t.Cleanup(c.stop)
	group.Go(func() {
		for id := 1; ctx.Err() == nil; id++ {
			c.write(ctx, nodes[id%len(nodes)], id)
			time.Sleep(10 * time.Millisecond)
		}
	})
	group.Go(func() {
		for ctx.Err() == nil {
			c.sample(ctx, nodes)
			time.Sleep(100 * time.Millisecond)
		}
	})
	return c
}

func (c *client) write(ctx context.Context, node *sql.DB, id int) {
	if _, err := node.ExecContext(ctx, "INSERT INTO writes VALUES ("+strconv.Itoa(id)+")"); err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acknowledged = append(c.acknowledged, id)
	c.seen.writes++
	c.seen.longestGap, c.lastWrite = max(c.seen.longestGap, time.Since(c.lastWrite)), time.Now()
}

func (c *client) sample(ctx context.Context, nodes []*sql.DB) {
	var sizes []int
	for _, node := range nodes {
		if size := primarySize(ctx, node); size > 0 {
			sizes = append(sizes, size)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen.samples++
	if len(sizes) == 0 {
		c.seen.withoutQuorum++
	} else if size := slices.Min(sizes); c.seen.smallest == 0 || size < c.seen.smallest {
		c.seen.smallest = size
	}
}

// primarySize is 0 unless the node answers from within a primary component.
func primarySize(ctx context.Context, node *sql.DB) (size int) {
	const query = `SELECT SUM(IF(variable_name = 'wsrep_cluster_size', variable_value, 0)) * SUM(variable_value = 'Primary')
		FROM information_schema.global_status WHERE variable_name IN ('wsrep_cluster_size', 'wsrep_cluster_status')`
	if node.QueryRowContext(ctx, query).Scan(&size) != nil {
		return 0
	}
	return size
}

// take returns what was seen since the last call.
func (c *client) take() observations {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.seen
	c.seen = observations{}
	return seen
}

// expectRows fails unless the node has every write acknowledged so far, and returns their number.
func (c *client) expectRows(t *testing.T, name string, node *sql.DB) int {
	t.Helper()
	c.mu.Lock()
	acknowledged := slices.Clone(c.acknowledged)
	c.mu.Unlock()
	stored := column[int](t, node, "SELECT id FROM writes ORDER BY id")
	for _, id := range acknowledged {
		if _, found := slices.BinarySearch(stored, id); !found {
			t.Fatalf("%s lacks the acknowledged row %d", name, id)
		}
	}
	return len(acknowledged)
}

// column reads once the node has applied all that the cluster had committed.
func column[T any](t *testing.T, node *sql.DB, query string) (values []T) {
	t.Helper()
	conn, err := node.Conn(t.Context())
	check(t, err)
	defer conn.Close()
	_, err = conn.ExecContext(t.Context(), "SET wsrep_sync_wait = 1")
	check(t, err)
	rows, err := conn.QueryContext(t.Context(), query)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		var value T
		check(t, rows.Scan(&value))
		values = append(values, value)
	}
	check(t, rows.Err())
	_, err = conn.ExecContext(t.Context(), "SET wsrep_sync_wait = 0")
	check(t, err)
	return values
}

func execute(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		check(t, err)
	}
}
