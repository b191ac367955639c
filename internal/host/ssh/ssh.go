// Package ssh is the transport to every machine but the local one. It logs in where OpenSSH would, and opens shells.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform-provider-concerto/internal/host"
)

// OpenSSH charges an address 5 s for a failed log-in and blocks it once the
// debt reaches 15 s. Waiting longer than the charge never builds any up.
const refusalDelay = 6 * time.Second

// NewPool returns a pool that reaches its remote machines over SSH.
func NewPool(settings host.Settings) *host.Pool {
	d := &dialer{settings: settings, parsedKeys: &sync.Map{}, servers: map[serverKey]*server{}}
	settings.Remote = func(t host.Target) host.Transport { return d.server(t) }
	return host.NewPool(settings)
}

// dialer holds what the servers of one pool share.
type dialer struct {
	settings host.Settings
	// parsedKeys caches decrypted keys, which take a tenth of a second each.
	parsedKeys *sync.Map

	mu      sync.Mutex
	servers map[serverKey]*server
}

type serverKey struct {
	target  host.Target
	bastion *server
}

// server gives the same one for equal targets, so they and all that jump through them share one connection.
func (d *dialer) server(t host.Target) *server {
	if t.Bastion == nil {
		return d.serverBehind(nil, t)
	}
	return d.serverBehind(d.server(*t.Bastion), t)
}

func (d *dialer) serverBehind(bastion *server, t host.Target) *server {
	t.Bastion, t.ConnectTimeout, t.RetryFor = nil, 0, 0
	d.mu.Lock()
	defer d.mu.Unlock()
	key := serverKey{t, bastion}
	if d.servers[key] == nil {
		d.servers[key] = &server{serverKey: key, dialer: d, dialling: semaphore.NewWeighted(1)}
	}
	return d.servers[key]
}

// server is one account on one SSH server.
type server struct {
	serverKey
	dialer   *dialer
	dialling *semaphore.Weighted
	// failure ended the last try. It is also the answer to all who asked before stale. Both are guarded by dialling.
	failure error
	stale   time.Time
	// answering is set from a try's first sign of life.
	answering atomic.Bool

	mu         sync.Mutex
	route      *route
	connection *connection
	// seenKey is the host key of the last log-in, if there was one.
	seenKey string
	closed  bool
}

func (s *server) Shell(ctx context.Context, patience time.Duration) (*host.Shell, error) {
	c, err := s.dial(ctx, patience)
	if err != nil {
		return nil, err
	}
	return c.shell(ctx)
}

func (s *server) Afresh() host.Transport {
	d := &dialer{settings: s.dialer.settings, parsedKeys: s.dialer.parsedKeys, servers: map[serverKey]*server{}}
	return s.copyTo(d)
}

func (s *server) copyTo(d *dialer) *server {
	var bastion *server
	if s.bastion != nil {
		bastion = s.bastion.copyTo(d)
	}
	c := d.serverBehind(bastion, s.target)
	s.mu.Lock()
	defer s.mu.Unlock()
	c.seenKey = s.seenKey
	return c
}

func (s *server) HostKeys() (keys []string) {
	for hop := s; hop != nil; hop = hop.bastion {
		hop.mu.Lock()
		keys = append(keys, hop.seenKey)
		hop.mu.Unlock()
	}
	return keys
}

func (s *server) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.route
	if r == nil {
		r = directRoute(s.target)
	}
	return r.user + "@" + r.hostPort()
}

func (s *server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.connection != nil {
		_ = s.connection.wire.Close()
	}
	if s.route != nil && s.route.jump != nil {
		s.route.jump.Close()
	}
}

// dial returns the server's connection, trying once to make one if there is none. All behind a bastion share that try,
// since they would otherwise wait for its silence in turn, or have it block this address for their failed log-ins.
func (s *server) dial(ctx context.Context, patience time.Duration) (*connection, error) {
	asked := time.Now()
	if err := s.dialling.Acquire(ctx, 1); err != nil {
		return nil, s.unreachable(err)
	}
	defer s.dialling.Release(1)
	// Only whoever dials writes the connection and the key.
	if s.connection != nil && !s.connection.wire.closed.Load() {
		return s.connection, nil
	}
	if asked.Before(s.stale) {
		return nil, s.failure
	}
	s.answering.Store(false)
	c, err := s.connect(ctx, patience)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		s.failure, s.stale = err, time.Now()
		if !errors.Is(err, host.ErrUnreachable) {
			s.stale = s.stale.Add(refusalDelay)
		}
	}
	return c, err
}

func (s *server) unreachable(cause error) error {
	if s.answering.Load() {
		return host.UnfinishedLogIn(cause)
	}
	return host.Unreachable(cause)
}

func (s *server) connect(ctx context.Context, patience time.Duration) (*connection, error) {
	r, err := s.resolve(ctx)
	if err != nil {
		return nil, err
	}
	c, err := s.logIn(ctx, r, patience)
	// Servers allow six attempts. Key files go first, but OpenSSH begins with the agent, so either order may be the one
	// that works. Only the first change is tried at once, since servers block an address for failures in quick succession.
	var refused *loginRefusal
	if errors.As(err, &refused) && refused.server == s && refused.cutShort {
		r.agentFirst = !r.agentFirst
		if !r.reordered {
			r.reordered = true
			c, err = s.logIn(ctx, r, patience)
		}
	}
	// A new or rebooted machine may still be setting up its accounts. Any other has no excuse.
	if errors.As(err, &refused) && refused.server == s && refused.byHost && (s.seenKey != "" || s.target.PinnedKey == "") {
		err = &host.RetryError{Cause: err, After: refusalDelay + rand.N(time.Second)}
	}
	if err != nil {
		return nil, err
	}
	go c.keepAlive(cmp.Or(s.dialer.settings.KeepAlive, host.KeepAlive))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		_ = c.wire.Close()
		return nil, net.ErrClosed
	}
	s.connection, s.seenKey = c, c.hostKey
	return c, nil
}
