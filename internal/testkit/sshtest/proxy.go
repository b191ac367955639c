package sshtest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards a loopback port and can break the connections through it.
// Connections made after a break work again.
type Proxy struct {
	Port int

	mu    sync.Mutex
	links []*proxyLink
}

type proxyLink struct {
	client, server net.Conn
	silent         atomic.Bool
}

// StartProxy forwards a new port to the server.
func StartProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	listener, port := listen(t)
	p := &Proxy{Port: port}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server.HostPort())
			if err != nil {
				_ = client.Close()
				continue
			}
			link := &proxyLink{client: client, server: upstream}
			p.mu.Lock()
			p.links = append(p.links, link)
			p.mu.Unlock()
			go link.forward(client, upstream)
			go link.forward(upstream, client)
		}
	}()
	return p
}

// Connections counts the connections made so far.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Cut closes the open connections.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, link := range p.links {
		_ = link.client.Close()
		_ = link.server.Close()
	}
}

// BlackHole makes the open connections drop everything, even their end.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, link := range p.links {
		link.silent.Store(true)
	}
}

func (l *proxyLink) forward(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !l.silent.Load() {
			if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
				_ = to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}
