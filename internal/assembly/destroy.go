package assembly

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/phrase"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

// Removal is a destroy.
type Removal struct {
	Record string
	// Successor is set when Terraform deletes only to create again.
	Successor *Successor
	// Kept names the instances that the configuration protects or would forget, for the plan.
	Kept []string
	// Spared names those that are dropped without a teardown, since a test has only adopted them.
	Spared []string
}

func (m Removal) spare(r *record.Record) diag.List {
	spared := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(m.Spared))), func(name string) bool { return r.Instances[name] == nil })
	if len(spared) == 0 || m.Successor != nil {
		return nil
	}
	for _, name := range spared {
		r.Instances[name].Forget = true
	}
	return diag.Warn("What a test has adopted is left running", "The test did not deploy "+phrase.Names(spared, 12)+", so its clean-up runs no teardown there.")
}

// Successor is the create that follows a destroy, as it was planned. Terraform keeps it in the private state.
type Successor struct {
	// Name is empty if it was not known.
	Name string `json:"name,omitempty"`
	// Protected lists its instances with `protect`, which the record may not know of yet.
	Protected []string `json:"protected,omitempty"`
	// NamesTeardown is set when its `plan` covers the destroy too.
	NamesTeardown bool `json:"names_teardown,omitempty"`
	// Tainted is set when the reason is a taint, and not -replace.
	Tainted bool `json:"tainted,omitempty"`
}

// Destroy tears an assembly down. After errors, the State is to be stored if there is one.
func (s *Service) Destroy(ctx context.Context, removal Removal) (*State, diag.List) {
	stored, diagnostics := decode(removal.Record)
	if stored == nil {
		return nil, diagnostics
	}
	passage := s.peers.enter(stored, stored.EmptyTarget())
	defer passage.ended.announce()
	// A create that waits for this call may go on now, since it will find the departure.
	s.peers.note(stored.Generation, removal.Record, deleting)
	s.peers.change(stored.Generation, func(o *object) { o.successor = removal.Successor })
	return s.locked(ctx, stored.Name, func() (*State, diag.List) { return s.destroy(ctx, stored, removal, passage) })
}

func (s *Service) destroy(ctx context.Context, stored *record.Record, removal Removal, passage *passage) (*State, diag.List) {
	slot, successor := s.peers.slot(stored.Name), removal.Successor
	prior, diagnostics := s.dir.Recall(stored)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	met, tainted := custody.Case{Call: custody.Destroy, State: prior.Custody, Own: true}, successor != nil && successor.Tainted
	if tainted && prior.Creating {
		met.Call = custody.DestroyTainted
	}
	verdict := custody.Decide(met)
	passage.finished = verdict != custody.Continue
	switch {
	case verdict == custody.LetGo && (tainted || slot.created.Load()):
		return nil, nil
	case verdict == custody.LetGo:
		return nil, diag.Warn("Nothing was torn down", fmt.Sprintf(
			"A later create has taken assembly %q over from this failed first apply. "+
				"If no state holds that create, its services still run: apply with CONCERTO_RESUME=%s, and then destroy.", prior.Name, prior.Generation))
	case verdict == custody.HandOver:
		if err := s.dir.HandOver(prior.Record, successor.Name); err != nil {
			return nil, journalFailure(err)
		}
		return nil, nil
	case slot.stalled.Load():
		return nil, diag.Fail("The assembly's name is passing to another resource", fmt.Sprintf(
			"Another resource was to create assembly %q in this apply, and could not while this one has the name. "+
				"Nothing was torn down, since no service would be left. To keep what runs, add a `moved` block. "+
				"To deploy anew, destroy this resource first, with -target.", prior.Name))
	}
	slot.destroying.announce()
	s.dir.TakeNote(s.peers.command, stored.Name)
	warnings := removal.spare(prior.Record)
	a := s.newApply(destroying, prior.Record, prior.EmptyTarget())
	a.replaced = successor != nil
	if successor != nil {
		preview.Protect(prior.Record, successor.Protected)
	}
	state, diagnostics := a.performAfter(ctx, passage)
	if !diagnostics.Failed() {
		s.peers.change(stored.Generation, func(o *object) { o.destroyed = prior.Record })
	}
	return state, append(warnings, diagnostics...)
}
