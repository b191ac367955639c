package sshtest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards a loopback port and can break the connections through it.
// Connections made after a break work again.
type Proxy struct {
	Port int

	mute  atomic.Bool
	mu    sync.Mutex
	links []*proxyLink
	// Requests and Answers hold up what goes to the server, and what comes from it, for as long as they are locked.
	Requests, Answers sync.RWMutex
}

type proxyLink struct {
	client, server net.Conn
	silent         atomic.Bool
	// delay is that of one way. heardByClient and heardByServer count the round trips that have led to what each has got.
	delay                        time.Duration
	heardByClient, heardByServer atomic.Int32
}

// StartProxy forwards a new port to the server.
func StartProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	return StartDelayingProxy(t, server, 0)
}

// StartDelayingProxy is StartProxy over a link of unlimited bandwidth. It charges a round trip for TCP's own handshake too.
func StartDelayingProxy(t testing.TB, server *Server, roundTrip time.Duration) *Proxy {
	t.Helper()
	return StartRelay(t, func() (net.Conn, error) { return net.Dial("tcp", server.HostPort()) }, roundTrip)
}

// StartRelay is StartDelayingProxy for any server.
func StartRelay(t testing.TB, dial func() (net.Conn, error), roundTrip time.Duration) *Proxy {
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
			upstream, err := dial()
			if err != nil {
				_ = client.Close()
				continue
			}
			link := &proxyLink{client: client, server: upstream, delay: roundTrip / 2}
			link.silent.Store(p.mute.Load())
			p.mu.Lock()
			p.links = append(p.links, link)
			p.mu.Unlock()
			connected := time.Now().Add(roundTrip)
			go link.forward(client, upstream, &p.Requests, connected, func() int32 { return link.heardByClient.Load() + 1 }, &link.heardByServer)
			go link.forward(upstream, client, &p.Answers, connected.Add(link.delay), link.heardByServer.Load, &link.heardByClient)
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

// Mute makes new connections drop everything too.
func (p *Proxy) Mute() {
	p.mute.Store(true)
	p.BlackHole()
}

// RoundTrips adds up, over all connections, the longest chain in which the client sent something after it had got an answer.
func (p *Proxy) RoundTrips() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, link := range p.links {
		n += int(link.heardByClient.Load())
	}
	return n
}

type packet struct {
	data  []byte
	last  bool
	due   time.Time
	trips int32
}

func (l *proxyLink) forward(from, to net.Conn, gate *sync.RWMutex, connected time.Time, trips func() int32, heard *atomic.Int32) {
	underWay := make(chan packet, 4096)
	defer close(underWay)
	go func() {
		for p := range underWay {
			if time.Sleep(time.Until(p.due)); !l.silent.Load() {
				gate.RLock()
				heard.Store(p.trips)
				gate.RUnlock()
				if _, failed := to.Write(p.data); failed != nil || p.last {
					_ = to.Close()
				}
			}
		}
	}()
	buffer := make([]byte, 256<<10)
	for {
		n, err := from.Read(buffer)
		underWay <- packet{bytes.Clone(buffer[:n]), err != nil, time.Now().Add(max(0, time.Until(connected)) + l.delay), trips()}
		if err != nil {
			return
		}
	}
}
