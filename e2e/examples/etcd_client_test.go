//go:build examples

package examples

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// callEtcd sends one request to the JSON gateway of a member.
func callEtcd(ctx context.Context, port int, path string, request, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+loopback(port)+"/v3/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Close = true
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(string(body))
	}
	return json.Unmarshal(body, answer)
}

type etcdMember struct {
	ID, Name             string
	PeerURLs, ClientURLs []string
	IsLearner            bool
}

type etcdMembers struct{ Members []etcdMember }

// etcdKeys is a range of keys, or one key with its value.
type etcdKeys struct {
	Key   []byte `json:"key"`
	End   []byte `json:"range_end,omitempty"`
	Value []byte `json:"value,omitempty"`
}

// etcdSightings is what the client has seen during one stage.
type etcdSightings struct {
	writes, samples int
	// mostDown counts voters, and withoutQuorum the samples in which no more than half of them were up.
	mostDown, withoutQuorum int
	longestPause            time.Duration
}

// etcdClient writes to the members in turn, and watches how many of the voters are up.
type etcdClient struct {
	stop  func()
	ports []etcdPorts

	mu           sync.Mutex
	acknowledged []string
	seen         etcdSightings
}

func startEtcdClient(t *testing.T, ports map[string]etcdPorts) *etcdClient {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	c := &etcdClient{stop: func() { cancel(); group.Wait() }, ports: slices.Collect(maps.Values(ports))}
	t.Cleanup(c.stop)
	group.Go(func() { c.write(ctx) })
	group.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			c.sample(ctx)
		}
	})
	return c
}

// write stays with a member until a write fails there.
func (c *etcdClient) write(ctx context.Context) {
	previous, patience := time.Now(), 500*time.Millisecond
	for n, at := 0, 0; ctx.Err() == nil; n++ {
		key := "w" + strconv.Itoa(n)
		attempt, cancel := context.WithTimeout(ctx, patience)
		err := callEtcd(attempt, c.ports[at%len(c.ports)].Client, "kv/put", etcdKeys{Key: []byte(key), Value: []byte(key)}, &struct{}{})
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			patience += 100 * time.Millisecond
		}
		if err != nil {
			at++
		} else {
			c.mu.Lock()
			c.acknowledged = append(c.acknowledged, key)
			c.seen.writes++
			c.seen.longestPause = max(c.seen.longestPause, time.Since(previous))
			c.mu.Unlock()
			previous, patience = time.Now(), 500*time.Millisecond
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// sample counts a voter as down if it refuses connections both before and after the member list is read. So those
// that it counts were down at the same moment, however slow this machine is.
func (c *etcdClient) sample(ctx context.Context) {
	var up, down []etcdPorts
	for _, ports := range c.ports {
		if listening(ports.Client) {
			up = append(up, ports)
		} else {
			down = append(down, ports)
		}
	}
	var list etcdMembers
	if len(up) > 0 && !slices.ContainsFunc(up, func(ports etcdPorts) bool {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return callEtcd(attempt, ports.Client, "cluster/member/list", struct{}{}, &list) == nil
	}) {
		return
	}
	voters := slices.DeleteFunc(list.Members, func(m etcdMember) bool { return m.IsLearner })
	down = slices.DeleteFunc(down, func(ports etcdPorts) bool {
		return listening(ports.Client) || !slices.ContainsFunc(voters, func(m etcdMember) bool { return m.PeerURLs[0] == "http://"+loopback(ports.Peer) })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen.samples++
	c.seen.mostDown = max(c.seen.mostDown, len(down))
	if 2*len(down) >= len(voters) {
		c.seen.withoutQuorum++
	}
}

// take waits for one more write and sample, and returns what has been seen since the last call.
func (c *etcdClient) take(t *testing.T) (seen etcdSightings, acknowledged []string) {
	t.Helper()
	c.mu.Lock()
	before := c.seen
	c.mu.Unlock()
	await(t, "a write and a sample", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.seen.writes == before.writes || c.seen.samples == before.samples {
			return false
		}
		seen, acknowledged, c.seen = c.seen, slices.Clone(c.acknowledged), etcdSightings{}
		return true
	})
	return seen, acknowledged
}

func (seen etcdSightings) String() string {
	return fmt.Sprintf("%d writes, longest pause %.1fs, at most %d down, %d of %d samples without quorum",
		seen.writes, seen.longestPause.Seconds(), seen.mostDown, seen.withoutQuorum, seen.samples)
}
