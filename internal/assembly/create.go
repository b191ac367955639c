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
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/fleet"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/journal"
	"terraform-provider-concerto/internal/store/record"
	"terraform-provider-concerto/internal/store/workdir"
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
		return s.update(ctx, change)
	}
	name := s.peers.name(change.Target.Name)
	name.stranded.Store(false)
	// A destroy that Terraform starts at this very moment is let go first.
	s.peers.await(ctx, func(h held) bool {
		return h.record().Name != change.Target.Name && h.record().SharesMachine(change.Target)
	})
	state, diagnostics := s.create(ctx, change)
	taken := func() bool { return state == nil && diagnostics.Has(diag.NameTaken) }
	if taken() && name.awaitDestroy(ctx, s.peers.patience) {
		state, diagnostics = s.create(ctx, change)
	}
	name.stranded.Store(taken())
	return state, diagnostics
}

func (s *Service) update(ctx context.Context, change Change) (*State, diag.List) {
	unlock, diagnostics := s.lock(ctx, change.Target.Name)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
	prior, diagnostics := s.recall(change.Record)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	if prior.Superseded {
		return nil, diag.Fail("The state is out of date", fmt.Sprintf(
			"A later create has taken assembly %q over. Nothing was run. Use the state that it wrote.", change.Target.Name))
	}
	a := s.newApply(updating, prior.Record, change.Target)
	a.approved = change.Approved
	return a.performInOrder(ctx)
}

func (s *Service) create(ctx context.Context, change Change) (*State, diag.List) {
	unlock, diagnostics := s.lock(ctx, change.Target.Name)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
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
	s.peers.name(change.Target.Name).created.Store(state != nil)
	return state, diagnostics
}

// unfinishedCreate finds the first apply that a create goes on from, or returns nil. It never finds what
// another state holds. path is that of its journal, if Terraform knows nothing of that first apply.
func (s *Service) unfinishedCreate(target *concerto.Target) (r *record.Record, path string, diagnostics diag.List) {
	if generation := s.peers.name(target.Name).resumes.Load(); generation != nil {
		found, err := journal.Read(s.dir.Journal(*generation))
		if err != nil {
			return nil, "", workdir.Unreadable(err)
		}
		return found.Record, "", nil
	}
	found, diagnostics := s.dir.UnfinishedCreate(target, s.settings.Resume)
	switch {
	case found == nil:
		return nil, "", diagnostics
	case found.HandedOver:
		return found.Record, "", nil
	}
	return found.Record, s.dir.Journal(found.Record.Generation), nil
}

// refuseSpent objects to the assumptions of a generation that an earlier apply destroyed from this directory.
// The hosts remember them too, but may be new ones. After a destroy by this very apply, the instances are deployed instead.
func (s *Service) refuseSpent(target *concerto.Target) diag.List {
	if len(s.peers.find(func(h held) bool { return h.destroyed != nil && h.destroyed.Name == target.Name })) > 0 {
		return nil
	}
	for _, old := range s.dir.Destroyed(target.Name) {
		spent := slices.DeleteFunc(slices.Sorted(maps.Keys(target.Instances)), func(name string) bool {
			want := target.Instances[name]
			return want.Assume == nil || record.AssumptionDigest(want.Assume) != cmp.Or(old.Spent[name], old.Spent[want.MovedFrom])
		})
		if len(spent) > 0 {
			return diag.List{fleet.RefuseAssumptions("in this directory", spent, false)}
		}
	}
	return nil
}

// newGeneration starts a record from nothing, but for what this process has just destroyed.
func (s *Service) newGeneration(target *concerto.Target) (*record.Record, diag.List) {
	if refusal := s.refuseSpent(target); refusal != nil {
		return nil, refusal
	}
	r, replaced := record.New(), ""
	r.Generation = strings.ToLower(rand.Text())
	for _, h := range s.peers.find(func(h held) bool { return h.destroyed != nil }) {
		if h.successor != nil && h.successor.Name == target.Name {
			replaced = h.destroyed.Generation
		}
	}
	s.dir.ForgetDestroyed(target.Name, replaced)
	if replaced == "" {
		return r, nil
	}
	if err := s.dir.Succeed(replaced, r.Generation); err != nil {
		return nil, journalFailure(err)
	}
	return r, nil
}
