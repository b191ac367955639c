package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/skeema/knownhosts"
)

var errClosed = errors.New("the connections to hosts have been closed")

// Pool holds the machines of one operation.
type Pool struct {
	settings Settings
	// token marks the locks of this pool's actions.
	token      string
	life       context.Context
	end        context.CancelFunc
	knownHosts func() (*knownhosts.HostKeyDB, error)
	// parsedKeys caches decrypted keys, which take a tenth of a second each.
	parsedKeys sync.Map

	mu       sync.Mutex
	machines map[machineKey]*Machine
	secrets  []string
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
	p.knownHosts = sync.OnceValues(func() (*knownhosts.HostKeyDB, error) { return loadKnownHosts(settings.KnownHostsFile) })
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
		for _, secret := range []string{c.PrivateKey, c.Passphrase, c.Certificate, c.Password, c.SudoPassword} {
			if secret != "" && !slices.Contains(p.secrets, secret) {
				p.secrets = append(p.secrets, secret)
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
	// Shells first, since they need their bastions to say goodbye.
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

func (p *Pool) masker(more ...string) masker {
	p.mu.Lock()
	secrets := slices.Concat(p.secrets, more)
	p.mu.Unlock()
	return newMasker(secrets)
}
