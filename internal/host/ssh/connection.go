package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform-provider-concerto/internal/host"
)

const silentProbes = 4

// keyExchanges adds the larger groups, which hardened servers ask for, to the library's defaults.
var keyExchanges = append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)

// connection is a logged-in SSH client.
type connection struct {
	client  *ssh.Client
	wire    *watchedConn
	hostKey string
	// unverified is set if passwords are to be kept from this server.
	unverified bool
}

// watchedConn notes any traffic, since a probe's answer may queue behind an upload.
type watchedConn struct {
	net.Conn
	heard, closed atomic.Bool
	arrived       chan struct{}
	// first is called when something has arrived for the first time.
	first func()
}

func (c *watchedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	c.heard.Store(true)
	if n > 0 {
		c.first()
	}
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

// logIn makes one connection.
func (s *server) logIn(ctx context.Context, r *route, patience time.Duration) (*connection, error) {
	check, err := s.newKeyCheck(r)
	if err != nil {
		return nil, err
	}
	auth, err := s.newLogin(ctx, r)
	if err != nil {
		return nil, err
	}
	defer auth.close()
	var through *connection
	if r.jump != nil {
		if through, err = r.jump.dial(ctx, patience); err != nil {
			return nil, fmt.Errorf("bastion %s: %w", r.jump, err)
		}
	}
	began := time.Now()
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := time.AfterFunc(patience, func() { giveUp(context.DeadlineExceeded) })
	defer silence.Stop()
	timeUp := func() error {
		if through != nil && time.Since(began) < patience/2 {
			return fmt.Errorf("bastion %s: %w", r.jump, host.UnfinishedLogIn(context.Cause(waiting)))
		}
		return s.unreachable(context.Cause(waiting))
	}
	raw, err := reach(waiting, r, through)
	if err != nil && waiting.Err() != nil {
		return nil, timeUp()
	} else if err != nil {
		return nil, err
	}
	// A port that takes the connection may be a busy host's, but also a frozen one's, or a forwarder's with nothing behind it.
	silence.Reset(2 * patience)
	wire := &watchedConn{Conn: raw, arrived: make(chan struct{}, 1), first: sync.OnceFunc(func() {
		silence.Stop()
		s.answering.Store(true)
	})}
	// The library's own timeout does not cover the handshake.
	stop := context.AfterFunc(waiting, func() { _ = wire.Close() })
	unverified := func() bool { return s.target.GuardPasswords && !check.vouched.Load() }
	conn, channels, requests, err := ssh.NewClientConn(wire, r.hostPort(), &ssh.ClientConfig{
		Config: ssh.Config{KeyExchanges: keyExchanges},
		User:   r.user, AuthCallback: auth.nextKeys, Auth: auth.passwordMethods(unverified),
		HostKeyCallback: check.verify, HostKeyAlgorithms: check.algorithms(),
	})
	if !stop() {
		return nil, timeUp()
	}
	var negotiation *ssh.AlgorithmNegotiationError
	proxy, proxied := raw.(*proxyConn)
	switch {
	case err == nil:
		client := ssh.NewClient(conn, channels, requests)
		return &connection{client: client, wire: wire, hostKey: *check.accepted.Load(), unverified: unverified()}, nil
	case auth.withheld:
		return nil, errPasswordWithheld
	case errors.Is(err, host.ErrHostKey), errors.Is(err, host.ErrUnknownHostKey), errors.As(err, &negotiation):
		return nil, err
	case auth.refused(err):
		return nil, auth.explain(s, err)
	case proxied && !s.answering.Load():
		return nil, proxy.failure(err)
	}
	return nil, s.unreachable(err)
}

// reach opens the byte stream to the SSH server, through a bastion's connection if there is one.
func reach(ctx context.Context, r *route, through *connection) (net.Conn, error) {
	dial := (&net.Dialer{}).DialContext
	switch {
	case through != nil:
		dial = through.client.DialContext
	case r.proxyCommand != "":
		return startProxyCommand(r.proxyCommand)
	}
	conn, err := dial(ctx, "tcp", r.hostPort())
	if refusal, refused := errors.AsType[*ssh.OpenChannelError](err); refused && refusal.Reason == ssh.Prohibited {
		return nil, fmt.Errorf("bastion %s does not allow forwarding to this host: %w", r.jump, err)
	}
	if err != nil {
		return nil, host.Unreachable(err)
	}
	if through != nil {
		return detachable(conn), nil
	}
	return conn, nil
}

func (c *connection) keepAlive(interval time.Duration) {
	defer c.wire.Close()
	for silent := 0; silent < silentProbes && !c.wire.closed.Load(); {
		time.Sleep(interval)
		silent++
		if c.wire.heard.Swap(false) {
			silent = 0
		}
		go func() { _, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil) }()
	}
}

// shell starts /bin/sh by a command that every login shell reads alike.
func (c *connection) shell(ctx context.Context) (*host.Shell, error) {
	var sh *host.Shell
	opened := make(chan error)
	go func() {
		var err error
		sh, err = c.startShell()
		select {
		case opened <- err:
		case <-ctx.Done():
			if err == nil {
				sh.Close()
			}
		}
	}()
	select {
	case err := <-opened:
		if err != nil {
			return nil, host.UnfinishedLogIn(fmt.Errorf("opening a session: %w", err))
		}
		return sh, nil
	case <-ctx.Done():
		return nil, host.UnfinishedLogIn(ctx.Err())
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

func (c *connection) startShell() (*host.Shell, error) {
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
	return &host.Shell{Stdin: stdin, Stdout: stdout, Stderr: stderr, Unverified: c.unverified, Close: func() { go func() { _ = session.Close() }() }}, nil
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
