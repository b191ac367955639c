package assembly

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/journal"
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

// Removal is an approved destroy.
type Removal struct {
	Record string
	// BeforeCreate is set when Terraform deletes only to replace a tainted object.
	BeforeCreate bool
	// Successor is then the name that the create will have, or empty if that is not known yet.
	Successor string
}

// Apply creates or updates an assembly. The State is to be stored even after
// errors; it is nil only if nothing has happened.
func (s *Service) Apply(ctx context.Context, change Change) (*State, diag.List) {
	if change.Record != "" {
		return s.update(ctx, change)
	}
	state, diagnostics := s.create(ctx, change.Target)
	if state == nil && diagnostics.Has(diag.NameTaken) && s.names.awaitDestroy(ctx, change.Target.Name) {
		return s.create(ctx, change.Target)
	}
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
	if change.Approved != nil {
		a.approved = append([]string{}, change.Approved.TornDown...)
	}
	return a.perform(ctx)
}

func (s *Service) create(ctx context.Context, target *concerto.Target) (*State, diag.List) {
	unlock, diagnostics := s.lock(ctx, target.Name)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
	found, diagnostics := s.dir.UnfinishedCreate(target, s.names.createdNow)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	prior, resumedJournal := record.New(), ""
	if found == nil {
		prior.Generation = strings.ToLower(rand.Text())
		s.dir.ForgetDestroyed(target.Name)
	} else if prior = found.Record; !found.HandedOver {
		resumedJournal = s.dir.Journal(prior.Generation)
	}
	prior.Creating = true
	prior.Creates++
	s.names.noteCreated(prior.Generation)
	a := s.newApply(creating, prior, target)
	a.resumedJournal = resumedJournal
	state, diagnostics := a.perform(ctx)
	if state == nil && len(prior.Instances) > 0 && !diagnostics.Has(diag.StaleJournal) {
		// Terraform has let go of the first attempt, and must not lose sight of it.
		prior.Revision++
		state = stateOf(prior, prior.Encode())
		state.LastRun = &LastRun{}
	}
	return state, diagnostics
}

// Destroy tears an assembly down. After errors, the State is to be stored if there is one.
func (s *Service) Destroy(ctx context.Context, removal Removal) (*State, diag.List) {
	stored, diagnostics := decode(removal.Record)
	if stored == nil {
		return nil, diagnostics
	}
	unlock, diagnostics := s.lock(ctx, stored.Name)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	defer unlock()
	s.names.get(stored.Name).announceDestroy()
	prior, diagnostics := s.dir.Recall(stored)
	switch {
	case diagnostics.Failed():
		return nil, diagnostics
	case prior.Superseded && (removal.BeforeCreate || s.names.createdNow(prior.Generation)):
		return nil, nil
	case prior.Superseded:
		return nil, diag.Warn("Nothing was torn down", fmt.Sprintf(
			"A later create has taken assembly %q over from this failed first apply. "+
				"If no state holds that create, its services still run: apply, which resumes it, and then destroy.", prior.Name))
	case removal.BeforeCreate && prior.Creating:
		// The create may never come, so the record goes to the disk and not to memory.
		if err := s.dir.WriteJournal(journal.Head{Name: removal.Successor, HandedOver: true}, prior.Record); err != nil {
			return nil, journalFailure(err)
		}
		return nil, nil
	}
	return s.newApply(destroying, prior.Record, prior.EmptyTarget()).perform(ctx)
}
