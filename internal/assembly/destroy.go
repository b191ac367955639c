package assembly

import (
	"context"
	"fmt"

	"terraform-provider-concerto/internal/diag"
)

// Removal is an approved destroy.
type Removal struct {
	Record string
	// Successor is set when Terraform deletes only to create again.
	Successor *Successor
}

// Successor is the create that follows a destroy, as it was planned.
type Successor struct {
	// Name is empty if it was not known.
	Name string
	// Protected lists its instances with `protect`, which the record may not know of yet.
	Protected []string
	// NamesTeardown is set when its `plan` covers the destroy too.
	NamesTeardown bool
	// Tainted is set when the reason is a taint, and not -replace.
	Tainted bool
}

// Destroy tears an assembly down. After errors, the State is to be stored if there is one.
func (s *Service) Destroy(ctx context.Context, removal Removal) (*State, diag.List) {
	stored, diagnostics := decode(removal.Record)
	if stored == nil {
		return nil, diagnostics
	}
	name, successor := s.peers.name(stored.Name), removal.Successor
	way := s.peers.enter(stored, stored.EmptyTarget())
	defer way.leave(true)
	// A create that waits for this call may go on now, since it will find the departure.
	s.peers.note(stored.Generation, removal.Record, deleting)
	s.peers.change(stored.Generation, func(h *held) { h.successor = successor })
	unlock, diagnostics := s.lock(ctx, stored.Name)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
	prior, diagnostics := s.dir.Recall(stored)
	tainted := successor != nil && successor.Tainted
	switch {
	case diagnostics.Failed():
		return nil, diagnostics
	case prior.Superseded && (tainted || name.created.Load()):
		return nil, nil
	case prior.Superseded:
		return nil, diag.Warn("Nothing was torn down", fmt.Sprintf(
			"A later create has taken assembly %q over from this failed first apply. "+
				"If no state holds that create, its services still run: apply with CONCERTO_RESUME=%s, and then destroy.", prior.Name, prior.Generation))
	case tainted && prior.Creating:
		if err := s.dir.HandOver(prior.Record, successor.Name); err != nil {
			return nil, journalFailure(err)
		}
		return nil, nil
	case name.stranded.Load():
		return nil, diag.Fail("The assembly's name is passing to another resource", fmt.Sprintf(
			"Another resource was to create assembly %q in this apply, and could not while this one has the name. "+
				"Nothing was torn down, since no service would be left. To keep what runs, add a `moved` block. "+
				"To deploy anew, destroy this resource first, with -target.", prior.Name))
	}
	name.announceDestroy()
	s.dir.TakeNote(stored.Name)
	a := s.newApply(destroying, prior.Record, prior.EmptyTarget())
	a.replaced = successor != nil
	if successor != nil {
		for _, protected := range successor.Protected {
			if in := prior.Instances[protected]; in != nil {
				in.Protect = true
			}
		}
	}
	state, diagnostics := a.performAfter(ctx, way)
	if !diagnostics.Failed() {
		s.peers.change(stored.Generation, func(h *held) { h.destroyed = prior.Record })
	}
	return state, diagnostics
}
