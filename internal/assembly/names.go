package assembly

import (
	"context"
	"sync"
	"time"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
)

// names is what the operations of one process know of each other. Terraform
// runs them at once, also where two resources have one `name`.
type names struct {
	mu     sync.Mutex
	byName map[string]*name
	// created holds the generations that this process has created.
	created map[string]bool
}

type name struct {
	// busy is full while an operation works on the name.
	busy chan struct{}
	// destroying is closed, by announceDestroy, when a destroy of the name begins.
	destroying      chan struct{}
	announceDestroy func()
}

func newNames() *names { return &names{byName: map[string]*name{}, created: map[string]bool{}} }

func (n *names) get(assembly string) *name {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byName[assembly] == nil {
		destroying := make(chan struct{})
		n.byName[assembly] = &name{make(chan struct{}, 1), destroying, sync.OnceFunc(func() { close(destroying) })}
	}
	return n.byName[assembly]
}

func (n *names) noteCreated(generation string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.created[generation] = true
}

func (n *names) createdNow(generation string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.created[generation]
}

// destroyPatience is how long a refused create waits for a destroy of the same
// name to begin. Terraform runs the two at once when a resource is renamed.
const destroyPatience = 2 * time.Second

// awaitDestroy reports whether a destroy of the name has begun, or does so soon.
func (n *names) awaitDestroy(ctx context.Context, assembly string) bool {
	select {
	case <-n.get(assembly).destroying:
		return true
	case <-time.After(destroyPatience):
	case <-ctx.Done():
	}
	return false
}

// lock keeps other operations on an assembly out, in this process and in others, until unlock is called.
func (s *Service) lock(ctx context.Context, assembly string) (unlock func(), diagnostics diag.List) {
	busy := s.names.get(assembly).busy
	select {
	case busy <- struct{}{}:
	case <-ctx.Done():
		return nil, fleet.Interrupted(assembly)
	}
	unlockDir, diagnostics := s.dir.Lock(ctx, assembly)
	if diagnostics.Failed() {
		<-busy
		return nil, diagnostics
	}
	return func() {
		unlockDir()
		<-busy
	}, nil
}
