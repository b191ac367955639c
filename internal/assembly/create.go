package assembly

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

// Change is an approved create or update.
type Change struct {
	// Record is empty for a create.
	Record string
	Target *concerto.Target
	// Approved is the plan that the user saw, or nil if it was unknown.
	Approved *preview.Plan
}

// Apply creates or updates an assembly. The State is to be stored even after
// errors; it is nil only if nothing has happened.
func (s *Service) Apply(ctx context.Context, change Change) (*State, diag.List) {
	if change.Record != "" {
		return s.locked(ctx, change.Target.Name, func() (*State, diag.List) { return s.update(ctx, change) })
	}
	slot := s.peers.slot(change.Target.Name)
	slot.stalled.Store(false)
	// A destroy that Terraform starts at this very moment is let go first.
	s.peers.await(ctx, func(o object) bool {
		return o.record().Name != change.Target.Name && o.record().SharesMachine(change.Target)
	})
	create := func() (*State, diag.List) { return s.create(ctx, change) }
	state, diagnostics := s.locked(ctx, change.Target.Name, create)
	taken := func() bool { return state == nil && diagnostics.Has(diag.NameTaken) }
	soon, cancel := context.WithTimeout(ctx, s.peers.patience)
	defer cancel()
	if taken() && slot.destroying.await(soon) {
		state, diagnostics = s.locked(ctx, change.Target.Name, create)
	}
	slot.stalled.Store(taken())
	return state, diagnostics
}

func (s *Service) update(ctx context.Context, change Change) (*State, diag.List) {
	prior, diagnostics := s.recall(change.Record)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	if custody.Decide(custody.Case{Call: custody.Update, State: prior.Custody, Own: true}) == custody.Refuse {
		return nil, diag.Fail("The state is out of date", fmt.Sprintf(
			"A later create has taken assembly %q over. Nothing was run. Use the state that it wrote.", change.Target.Name))
	}
	a := s.newApply(updating, prior.Record, change.Target)
	a.approved, a.unjournalled = change.Approved, !prior.Journalled
	return a.performInOrder(ctx)
}

func (s *Service) create(ctx context.Context, change Change) (*State, diag.List) {
	prior, resumedJournal, diagnostics := s.unfinishedCreate(change.Target)
	if prior == nil && !diagnostics.Failed() {
		prior, diagnostics = s.newGeneration(change.Target)
	}
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	prior.Creating = true
	prior.Creates++
	a := s.newApply(creating, prior, change.Target)
	a.approved, a.resumedJournal = change.Approved, resumedJournal
	state, diagnostics := a.performInOrder(ctx)
	if state == nil && len(prior.Instances) > 0 && !diagnostics.Has(diag.StaleJournal) {
		// Terraform has let go of the first attempt, and must not lose sight of it.
		prior.Revision++
		state = stateOf(prior, prior.Encode())
		state.LastRun = &LastRun{}
		s.dir.Acknowledge(prior.Generation)
	}
	if state != nil {
		state.Inherited = resumedJournal != "" || a.recovered
	}
	s.peers.slot(change.Target.Name).created.Store(state != nil)
	return state, diagnostics
}

// unfinishedCreate finds the first apply that a create goes on from, or returns nil. It never finds what
// another state holds. path is that of its journal, if Terraform knows nothing of that first apply.
func (s *Service) unfinishedCreate(target *concerto.Target) (r *record.Record, path string, diagnostics diag.List) {
	tainted := s.peers.slot(target.Name).resumes.Load()
	if tainted == nil {
		return s.dir.UnfinishedCreate(target, s.settings.Resume)
	}
	old, diagnostics := s.dir.Recall(tainted.Clone())
	if custody.Decide(custody.Case{Call: custody.Create, State: old.Custody, Replaces: true, Fits: tainted.SharesMachine(target)}) == custody.Resume {
		r = old.Record
	}
	return r, "", diagnostics
}

// refuseSpent objects to the assumptions whose instances earlier generations have torn down. where says how that is known.
// The hosts remember them too, but only under that name, and may be new ones.
func refuseSpent(target *concerto.Target, where string, earlier ...*record.Record) diag.List {
	for _, old := range earlier {
		spent := slices.DeleteFunc(slices.Sorted(maps.Keys(target.Instances)), func(name string) bool {
			want := target.Instances[name]
			return want.Assume == nil || record.AssumptionDigest(want.Assume) != cmp.Or(old.Spent[name], old.Spent[want.MovedFrom])
		})
		if len(spent) > 0 {
			return diag.List{fleet.RefuseAssumptions(where, spent, false)}
		}
	}
	return nil
}

// newGeneration starts a record from nothing, but for what this process has just destroyed.
func (s *Service) newGeneration(target *concerto.Target) (*record.Record, diag.List) {
	r, replaced, refusal := record.New(), "", refuseSpent(target, "in this directory", s.dir.Destroyed(target.Name)...)
	r.Generation = strings.ToLower(rand.Text())
	for _, o := range s.peers.find(func(o object) bool { return o.destroyed != nil }) {
		if o.destroyed.Name == target.Name {
			// After a destroy by this very apply, the instances are deployed instead.
			refusal = nil
		}
		if o.successor != nil && o.successor.Name == target.Name {
			replaced = o.destroyed.Generation
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	if err := s.dir.Begin(target.Name, r.Generation, replaced); err != nil {
		return nil, journalFailure(err)
	}
	return r, nil
}
