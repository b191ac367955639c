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
	"terraform-provider-concerto/internal/store/workdir"
)

// peers is what the calls to one provider process know of each other. Terraform tells a
// create nothing of the object that it replaces, and runs the calls of different resources
// at once. But it shows the process each object of the state that it is going to work on.
type peers struct {
	// patience is how long a create waits for a call that Terraform may be making beside it.
	patience time.Duration
	command  workdir.Command

	mu sync.Mutex
	// objects is keyed by generation, and slots by name.
	objects map[string]*object
	slots   map[string]*slot
	// passages holds the applies of this process, in the order in which they began.
	passages []*passage
}

func newPeers() *peers {
	return &peers{patience: 2 * time.Second, command: workdir.CurrentCommand(), objects: map[string]*object{}, slots: map[string]*slot{}}
}

// event is something that happens once.
type event struct {
	happened chan struct{}
	announce func()
}

func newEvent() event {
	happened := make(chan struct{})
	return event{happened, sync.OnceFunc(func() { close(happened) })}
}

func (e event) await(ctx context.Context) bool {
	select {
	case <-e.happened:
		return true
	case <-ctx.Done():
		return false
	}
}

// purpose is what Terraform has loaded an object for, as its calls show.
type purpose uint8

// A tainted object gets no further than refreshed, since Terraform plans only a create for it. An apply refreshes nothing.
const (
	loaded purpose = iota
	refreshed
	// updated is an object that stays.
	updated
	// leaving is an object whose destroy is planned.
	leaving
	deleting
)

// object is an assembly in the state of the Terraform that this process serves.
type object struct {
	purpose purpose
	// decided happens when the purpose gets past refreshed.
	decided event
	// record must not be changed. It is nil if it cannot be read.
	record func() *record.Record
	// own returns a record to plan with. Planning fills the caches of its types, so no two calls may share one.
	own func() *record.Record
	// successor is the create that follows its delete, if one does.
	successor *Successor
	// destroyed is its last record before a destroy that has finished.
	destroyed *record.Record
}

// Hold notes an assembly that Terraform has loaded from its state.
func (s *Service) Hold(generation, stored string) { s.peers.note(generation, stored, loaded) }

func (p *peers) note(generation, stored string, shown purpose) {
	own := func() *record.Record {
		r, _ := record.Decode(stored)
		return r
	}
	p.change(generation, func(o *object) {
		o.own, o.record, o.purpose = own, sync.OnceValue(own), max(o.purpose, shown)
		if shown > refreshed {
			o.decided.announce()
		}
	})
}

func (p *peers) change(generation string, edit func(*object)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.objects[generation] == nil {
		p.objects[generation] = &object{decided: newEvent()}
	}
	edit(p.objects[generation])
}

// find returns copies of the objects that pass a test, in the order of their generations.
func (p *peers) find(wanted func(object) bool) (all []object) {
	p.mu.Lock()
	for _, generation := range slices.Sorted(maps.Keys(p.objects)) {
		all = append(all, *p.objects[generation])
	}
	p.mu.Unlock()
	return slices.DeleteFunc(all, func(o object) bool { return o.record() == nil || !wanted(o) })
}

// await is find, after a short wait for Terraform's next call about each of them.
func (p *peers) await(ctx context.Context, wanted func(object) bool) []object {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	for _, o := range p.find(wanted) {
		o.decided.await(ctx)
	}
	return p.find(wanted)
}

// slot is an assembly's `name`, which may pass from one resource to another.
type slot struct {
	// busy is full while an apply works under the name.
	busy       chan struct{}
	destroying event
	// stalled is set while a create under the name has come to nothing. A destroy would then leave no service.
	stalled atomic.Bool
	// resumes is the failed first apply that the create replaces, as its plan has seen or been told.
	resumes atomic.Pointer[record.Record]
	// created is set when a create under the name has returned a state.
	created atomic.Bool
}

func (p *peers) slot(assembly string) *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slots[assembly] == nil {
		p.slots[assembly] = &slot{busy: make(chan struct{}, 1), destroying: newEvent()}
	}
	return p.slots[assembly]
}

// locked keeps other applies of an assembly out, in this process and in others, while work runs.
func (s *Service) locked(ctx context.Context, assembly string, work func() (*State, diag.List)) (*State, diag.List) {
	busy := s.peers.slot(assembly).busy
	select {
	case busy <- struct{}{}:
		defer func() { <-busy }()
	case <-ctx.Done():
		return nil, fleet.Interrupted(assembly)
	}
	unlock, diagnostics := s.dir.Lock(ctx, assembly)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
	return work()
}
