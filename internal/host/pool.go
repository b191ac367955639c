package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"terraform-provider-concerto/internal/host/secret"
)

var errClosed = errors.New("the connections to hosts have been closed")

// Pool holds the machines of one operation.
type Pool struct {
	settings Settings
	// token marks the locks of this pool's actions.
	token string
	life  context.Context
	end   context.CancelFunc

	mu       sync.Mutex
	machines map[machineKey]*Machine
	secrets  []string
	// indexed is the set of the secrets, or nil if one was added since it was made.
	indexed *secret.Set
}

type machineKey struct {
	target    Target
	transport Transport
}

// NewPool returns an empty pool.
func NewPool(settings Settings) *Pool {
	settings.KeepAlive = cmp.Or(settings.KeepAlive, KeepAlive)
	settings.Lease = cmp.Or(settings.Lease, 90*time.Second)
	settings.LockWait = cmp.Or(settings.LockWait, 10*time.Minute)
	if settings.Logger == nil {
		settings.Logger = hclog.NewNullLogger()
	}
	p := &Pool{settings: settings, token: randomName(), machines: map[machineKey]*Machine{}, secrets: slices.Clone(settings.Secrets)}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Machine does no I/O. Equal targets give the same machine.
func (p *Pool) Machine(t Target) *Machine {
	var transport Transport = local{p.settings.LocalDir}
	if !t.Local {
		transport = p.settings.Remote(t)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var logInTime time.Duration
	for hop := &t; hop != nil; hop = hop.Bastion {
		logInTime += cmp.Or(hop.ConnectTimeout, defaultConnectTimeout)
		c := hop.Credentials
		for _, text := range []string{c.PrivateKey, c.Passphrase, c.Certificate, c.Password, c.SudoPassword} {
			if text != "" && !slices.Contains(p.secrets, text) {
				p.secrets, p.indexed = append(p.secrets, text), nil
			}
		}
	}
	t.Bastion, t.ConnectTimeout = nil, cmp.Or(t.ConnectTimeout, defaultConnectTimeout)
	t.RetryFor = cmp.Or(t.RetryFor, t.ConnectTimeout)
	key := machineKey{t, transport}
	if p.machines[key] == nil {
		p.machines[key] = newMachine(p, t, transport, logInTime)
	}
	return p.machines[key]
}

// Close frees the locks and ends the connections. It kills no action.
func (p *Pool) Close() {
	p.end()
	p.mu.Lock()
	machines := slices.Collect(maps.Values(p.machines))
	p.mu.Unlock()
	// The shells end first, since they need the connections to their bastions for that.
	var leaving sync.WaitGroup
	for _, m := range machines {
		if l := m.current(); l != nil {
			leaving.Go(l.leave)
		}
	}
	leaving.Wait()
	for _, m := range machines {
		m.transport.Close()
	}
}

// mask hides the pool's secrets, and some more.
func (p *Pool) mask(text string, cut secret.Cut, more ...string) string {
	p.mu.Lock()
	if p.indexed == nil {
		p.indexed = secret.New(p.secrets...)
	}
	shared := p.indexed
	p.mu.Unlock()
	return secret.Mask(text, cut, shared, secret.New(more...))
}
