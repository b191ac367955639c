package assembly

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/store/record"
)

// peers is what the calls to one provider process know of each other. Terraform tells a
// create nothing of the object that it replaces, and runs the calls of different resources
// at once. But it shows the process each object of the state that it is going to work on.
type peers struct {
	// patience is how long a create waits for a call that Terraform may be making beside it.
	patience time.Duration

	mu sync.Mutex
	// held is keyed by generation.
	held  map[string]*held
	names map[string]*name
	// arrivals and departures are the instances that this process deploys and tears down.
	arrivals, departures []*move
}

func newPeers() *peers {
	return &peers{patience: 2 * time.Second, held: map[string]*held{}, names: map[string]*name{}}
}

// purpose is what Terraform has loaded an object for, as its next call shows.
type purpose uint8

const (
	// undecided stays the purpose of a tainted object, for which Terraform plans only a create.
	undecided purpose = iota
	// updated is an object that stays.
	updated
	// leaving is an object whose destroy is planned.
	leaving
	deleting
)

// held is an assembly in the state of the Terraform that this process serves.
type held struct {
	purpose purpose
	// refreshed shows that this process serves a plan, since an apply refreshes nothing.
	refreshed bool
	// record must not be changed. It is nil if it cannot be read.
	record func() *record.Record
	stored string
	// decided is closed, by decide, when the purpose is known.
	decided chan struct{}
	decide  func()
	// successor is the create that follows its delete, if one does.
	successor *Successor
	// destroyed is its last record before a destroy that has finished.
	destroyed *record.Record
}

// own returns a record to plan with. Planning fills the caches of its types, so no two calls may share one.
func (h held) own() *record.Record {
	r, _ := record.Decode(h.stored)
	return r
}

// Hold notes an assembly that Terraform has loaded from its state.
func (s *Service) Hold(generation, stored string) { s.peers.note(generation, stored, undecided) }

func (p *peers) note(generation, stored string, shown purpose) {
	p.change(generation, func(h *held) {
		h.stored = stored
		h.record = sync.OnceValue(func() *record.Record {
			r, _ := record.Decode(stored)
			return r
		})
		if h.purpose = max(h.purpose, shown); shown != undecided {
			h.decide()
		}
	})
}

func (p *peers) change(generation string, edit func(*held)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held[generation] == nil {
		decided := make(chan struct{})
		p.held[generation] = &held{decided: decided, decide: sync.OnceFunc(func() { close(decided) })}
	}
	edit(p.held[generation])
}

// find returns copies of the held assemblies that pass a test, in the order of their generations.
func (p *peers) find(wanted func(held) bool) []held {
	p.mu.Lock()
	var all []held
	for _, generation := range slices.Sorted(maps.Keys(p.held)) {
		all = append(all, *p.held[generation])
	}
	p.mu.Unlock()
	return slices.DeleteFunc(all, func(h held) bool { return h.record() == nil || !wanted(h) })
}

// await is find, after a short wait for Terraform's next call about each of them.
func (p *peers) await(ctx context.Context, wanted func(held) bool) []held {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	for _, h := range p.find(wanted) {
		select {
		case <-h.decided:
		case <-ctx.Done():
		}
	}
	return p.find(wanted)
}

// name is one `name`, which may pass from one resource to another.
type name struct {
	// busy is full while an operation works under the name.
	busy chan struct{}
	// destroying is closed, by announceDestroy, when a destroy under the name begins.
	destroying      chan struct{}
	announceDestroy func()
	// stranded is set while a create under the name has come to nothing. A destroy would then leave no service.
	stranded atomic.Bool
	// resumes is the tainted generation that a note of the plan lets the create take over.
	resumes atomic.Pointer[string]
	// created is set when a create under the name has returned a state.
	created atomic.Bool
}

func (p *peers) name(assembly string) *name {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.names[assembly] == nil {
		destroying := make(chan struct{})
		p.names[assembly] = &name{
			busy: make(chan struct{}, 1), destroying: destroying, announceDestroy: sync.OnceFunc(func() { close(destroying) }),
		}
	}
	return p.names[assembly]
}

// awaitDestroy reports whether a destroy under the name has begun, or does so soon.
func (n *name) awaitDestroy(ctx context.Context, patience time.Duration) bool {
	select {
	case <-n.destroying:
		return true
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return false
}

// lock keeps other operations on an assembly out, in this process and in others, until unlock is called.
func (s *Service) lock(ctx context.Context, assembly string) (unlock func(), diagnostics diag.List) {
	busy := s.peers.name(assembly).busy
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
