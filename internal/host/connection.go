package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const silentProbes = 4

// keyExchanges adds the larger groups, which hardened servers ask for, to the library's defaults.
var keyExchanges = append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)

// connection is a logged-in SSH client.
type connection struct {
	client *ssh.Client
	wire   *watchedConn
	ended  chan struct{}
}

// watchedConn notes any traffic, since a probe's answer may queue behind an upload.
type watchedConn struct {
	net.Conn
	heard, closed atomic.Bool
	arrived       chan struct{}
}

func (c *watchedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.heard.Store(true)
	select {
	case c.arrived <- struct{}{}:
	default:
	}
	if err != nil {
		c.closed.Store(true)
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

// earlyRefusal is a failed log-in on a machine that may still be setting up its accounts.
type earlyRefusal struct{ error }

func (e *earlyRefusal) Unwrap() error { return e.error }

// dial returns the machine's connection, trying once to make one if there is none.
func (m *Machine) dial(ctx context.Context) (*connection, error) {
	if err := m.dialling.enter(ctx); err != nil {
		return nil, unreachable(err)
	}
	defer m.dialling.leave()
	m.mu.Lock()
	c, seenKey, loggedIn := m.connection, m.seenKey, m.loggedIn
	m.mu.Unlock()
	if c != nil && !c.wire.closed.Load() {
		return c, nil
	}
	r, err := m.resolve(ctx)
	if err != nil {
		return nil, err
	}
	c, key, err := m.logIn(ctx, r, seenKey)
	// Servers allow six attempts. Key files go first, but OpenSSH begins with the agent, so either order may be the one
	// that works. Only the first change is tried at once, since servers block an address for failures in quick succession.
	var refused *loginRefusal
	if errors.As(err, &refused) && refused.machine == m && refused.cutShort {
		if r.agentFirst = !r.agentFirst; !r.reordered {
			r.reordered = true
			c, key, err = m.logIn(ctx, r, seenKey)
		}
	}
	// A host that is known and was not just rebooted has no excuse.
	if errors.As(err, &refused) && refused.machine == m && refused.byHost && (loggedIn || m.target.PinnedKey == "") {
		err = &earlyRefusal{err}
	}
	if err != nil {
		return nil, err
	}
	go c.keepAlive(m.pool.settings.KeepAlive)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pool.life.Err() != nil {
		c.close()
		return nil, errClosed
	}
	m.connection, m.seenKey, m.loggedIn = c, key, true
	return c, nil
}

// logIn makes one connection, and returns it with the host's key.
func (m *Machine) logIn(ctx context.Context, r *route, seenKey string) (*connection, string, error) {
	check, err := m.newKeyCheck(r, seenKey)
	if err != nil {
		return nil, "", err
	}
	auth, err := m.newLogin(ctx, r)
	if err != nil {
		return nil, "", err
	}
	defer auth.close()
	raw, err := m.reach(ctx, r)
	if err != nil {
		return nil, "", err
	}
	wire := &watchedConn{Conn: raw, arrived: make(chan struct{}, 1)}
	// The library's own timeout does not cover the handshake.
	stop := context.AfterFunc(ctx, func() { _ = wire.Close() })
	conn, channels, requests, err := ssh.NewClientConn(wire, r.hostPort(), &ssh.ClientConfig{
		Config: ssh.Config{KeyExchanges: keyExchanges},
		User:   r.user, AuthCallback: auth.nextKeys, Auth: auth.passwordMethods(),
		HostKeyCallback: check.verify, HostKeyAlgorithms: check.algorithms(),
	})
	if !stop() {
		return nil, "", unreachable(ctx.Err())
	}
	var negotiation *ssh.AlgorithmNegotiationError
	proxy, proxied := raw.(*proxyConn)
	switch {
	case err == nil:
		return &connection{client: ssh.NewClient(conn, channels, requests), wire: wire, ended: make(chan struct{})}, check.accepted(), nil
	case errors.Is(err, ErrHostKey), errors.Is(err, ErrUnknownHostKey), errors.As(err, &negotiation):
		return nil, "", err
	case auth.refused(err):
		return nil, "", auth.explain(m, err)
	case proxied:
		return nil, "", proxy.failure(err)
	}
	return nil, "", unreachable(err)
}

// reach opens the byte stream to the SSH server.
func (m *Machine) reach(ctx context.Context, r *route) (net.Conn, error) {
	dial := (&net.Dialer{}).DialContext
	switch {
	case r.jump != nil:
		through, err := r.jump.dial(ctx)
		if err != nil {
			return nil, fmt.Errorf("bastion %s: %w", r.jump, err)
		}
		dial = through.client.DialContext
	case r.proxyCommand != "":
		return startProxyCommand(r.proxyCommand)
	}
	conn, err := dial(ctx, "tcp", r.hostPort())
	var refusal *ssh.OpenChannelError
	if errors.As(err, &refusal) && refusal.Reason == ssh.Prohibited {
		return nil, fmt.Errorf("bastion %s does not allow forwarding to this host: %w", r.jump, err)
	}
	if err != nil {
		return nil, unreachable(err)
	}
	if r.jump != nil {
		return detachable(conn), nil
	}
	return conn, nil
}

func (m *Machine) hangUp() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.connection != nil {
		m.connection.close()
	}
}

func (c *connection) close() { _ = c.wire.Close() }

func (c *connection) keepAlive(interval time.Duration) {
	go func() {
		_ = c.client.Wait()
		c.close()
		close(c.ended)
	}()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for silent := 0; silent < silentProbes; {
		select {
		case <-c.ended:
			return
		case <-ticker.C:
		}
		if silent++; c.wire.heard.Swap(false) {
			silent = 0
		}
		go func() { _, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil) }()
	}
	c.close()
}

// shell starts /bin/sh by a command that every login shell reads alike.
func (c *connection) shell(ctx context.Context) (*shell, error) {
	type outcome struct {
		shell *shell
		err   error
	}
	opened := make(chan outcome)
	go func() {
		sh, err := c.startShell()
		select {
		case opened <- outcome{sh, err}:
		case <-ctx.Done():
			if err == nil {
				sh.close()
			}
		}
	}()
	select {
	case o := <-opened:
		if o.err != nil {
			return nil, unreachable(fmt.Errorf("opening a session: %w", o.err))
		}
		return o.shell, nil
	case <-ctx.Done():
		return nil, unreachable(ctx.Err())
	}
}

// openSession answers whatever arrives meanwhile. Until its first session runs, sshd
// holds each small packet back until the last is acknowledged, which a silent client does after 40 ms.
func (c *connection) openSession() (*ssh.Session, error) {
	opened := make(chan struct{})
	defer close(opened)
	go func() {
		for {
			select {
			case <-opened:
				return
			case <-c.wire.arrived:
				_, _, _ = c.client.SendRequest("keepalive@openssh.com", false, nil)
			}
		}
	}()
	return c.client.NewSession()
}

func (c *connection) startShell() (*shell, error) {
	session, err := c.openSession()
	if err != nil {
		return nil, err
	}
	stdin, inErr := session.StdinPipe()
	stdout, outErr := session.StdoutPipe()
	stderr, errErr := session.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr, session.Start("exec /bin/sh")); err != nil {
		_ = session.Close()
		return nil, err
	}
	return &shell{stdin, stdout, stderr, func() { go func() { _ = session.Close() }() }}, nil
}

// detachable wraps a tunnel, whose own Close waits for a bastion that may be silent.
func detachable(tunnel net.Conn) net.Conn {
	ours, theirs := net.Pipe()
	go relay(tunnel, theirs)
	go relay(theirs, tunnel)
	return ours
}

func relay(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}
