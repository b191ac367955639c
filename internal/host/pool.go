package host

import (
	"cmp"
	"context"
	"errors"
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
	// parsedKeys caches decrypted keys, which take a tenth of a second each.
	parsedKeys sync.Map

	mu       sync.Mutex
	machines map[machineKey]*Machine
	secrets  []string
	// indexed is the set of the secrets, or nil if one was added since it was made.
	indexed *secret.Set
}

type machineKey struct {
	target  Target
	bastion *Machine
}

// NewPool returns an empty pool.
func NewPool(settings Settings) *Pool {
	settings.KeepAlive = cmp.Or(settings.KeepAlive, 5*time.Second)
	settings.Lease = cmp.Or(settings.Lease, 90*time.Second)
	settings.LockWait = cmp.Or(settings.LockWait, 10*time.Minute)
	if settings.Logger == nil {
		settings.Logger = hclog.NewNullLogger()
	}
	p := &Pool{settings: settings, machines: map[machineKey]*Machine{}, secrets: slices.Clone(settings.Secrets)}
	p.token = randomName()
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Machine does no I/O. Equal targets give the same machine, so they and all
// that jump through them share one connection.
func (p *Pool) Machine(t Target) *Machine {
	var bastion *Machine
	if t.Bastion != nil && !t.Local {
		bastion = p.Machine(*t.Bastion)
	}
	return p.machineBehind(bastion, t)
}

func (p *Pool) machineBehind(bastion *Machine, t Target) *Machine {
	t.Bastion = nil
	t.ConnectTimeout = cmp.Or(t.ConnectTimeout, 5*time.Minute)
	p.mu.Lock()
	defer p.mu.Unlock()
	key := machineKey{t, bastion}
	if p.machines[key] == nil {
		p.machines[key] = newMachine(p, t, bastion)
		c := t.Credentials
		for _, text := range []string{c.PrivateKey, c.Passphrase, c.Certificate, c.Password, c.SudoPassword} {
			if text != "" && !slices.Contains(p.secrets, text) {
				p.secrets, p.indexed = append(p.secrets, text), nil
			}
		}
	}
	return p.machines[key]
}

// Close frees the locks and ends the connections. It kills no action.
func (p *Pool) Close() {
	p.end()
	p.mu.Lock()
	var machines []*Machine
	for _, m := range p.machines {
		machines = append(machines, m)
	}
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
		m.hangUp()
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
