package assembly

import (
	"context"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

// Plan previews an update. The Preview depends on the arguments alone.
func (s *Service) Plan(stored string, target *concerto.Target) (preview.Preview, diag.List) {
	prior, diagnostics := decode(stored)
	if prior == nil {
		return preview.Preview{}, diagnostics
	}
	s.peers.note(prior.Generation, stored, updated)
	s.dir.Acknowledge(prior.Generation)
	return preview.Change(prior, target, s.keys())
}

// PlanDestroy refuses to destroy protected instances, and sums up the rest.
func (s *Service) PlanDestroy(removal Removal) diag.List {
	prior, diagnostics := s.recall(removal.Record)
	if diagnostics.Failed() || prior.Custody == custody.Superseded {
		return diagnostics
	}
	s.peers.note(prior.Generation, removal.Record, leaving)
	if refusal := preview.RefuseUnapplied(prior.Record, removal.Kept); refusal != nil {
		return refusal
	}
	warnings := removal.spare(prior.Record)
	return append(warnings, preview.Destroy(prior.Record)...)
}

// PlanCreate previews a create. replaces is the generation that -replace destroys before it, if any.
// Terraform plans again at apply, without that knowledge, and accepts no other known value. So the
// Successor goes to the destroy, which leaves it in this process for that second plan.
func (s *Service) PlanCreate(ctx context.Context, target *concerto.Target, replaces string) (preview.Preview, Successor, diag.List) {
	successor := Successor{Name: target.Name, Protected: preview.Protected(target)}
	if replaced := s.peers.find(func(o object) bool { return o.record().Generation == replaces }); len(replaced) > 0 {
		old := replaced[0].own()
		result, diagnostics := preview.Replace(old, target, s.keys())
		// Only if the two would collide is the destroy sure to come first.
		successor.NamesTeardown = old.Name == target.Name && old.HoldsMachineOf(target)
		if !successor.NamesTeardown || diagnostics.Failed() {
			return preview.Preview{}, successor, diagnostics
		}
		return result, successor, append(diagnostics, s.dir.LeaveNote(s.peers.command, old, false)...)
	}
	result, diagnostics := s.planBesideState(ctx, target)
	// An object whose `name` changes is no namesake. If it is tainted, that shows only in that nothing is
	// planned for it. If it leaves, its own plan names its teardown, but not that it voids assumptions.
	for _, old := range s.peers.await(ctx, func(o object) bool {
		r := o.record()
		unplanned := o.purpose == refreshed || o.purpose == loaded && r.SharesMachine(target)
		return r.Name != target.Name && (unplanned && !r.Creating || o.purpose == leaving && len(preview.After(r, target).Spent) > 0)
	}) {
		diagnostics = append(diagnostics, preview.WarnOfTeardown(old.own(), target)...)
	}
	for _, old := range s.peers.find(func(o object) bool { return o.purpose == leaving }) {
		diagnostics = append(diagnostics, preview.RefuseVoidedProtection(old.record(), target)...)
		if old.record().Name == target.Name {
			diagnostics = append(diagnostics, preview.RefuseUnapplied(old.record(), successor.Protected)...)
		}
		if old.record().SharesMachine(target) {
			diagnostics = append(diagnostics, refuseSpent(target, "in this state", old.record())...)
		}
	}
	return result, successor, diagnostics
}

// planBesideState previews a create by what the state holds under its name, or else the work directory.
func (s *Service) planBesideState(ctx context.Context, target *concerto.Target) (preview.Preview, diag.List) {
	note, slot := s.dir.TakeNote(s.peers.command, target.Name), s.peers.slot(target.Name)
	noted, _ := decode(note.Record)
	for _, old := range s.peers.await(ctx, func(o object) bool { return o.record().Name == target.Name }) {
		r := old.own()
		noted = nil
		switch {
		case old.successor != nil && old.successor.NamesTeardown:
			return preview.Replace(r, target, s.keys())
		case old.purpose == updated, old.purpose == deleting:
		case old.purpose == leaving, !r.Creating, !r.SharesMachine(target):
			// If this is an apply after all, Terraform rejects the unknown plan, and the destroy must not go ahead.
			slot.stalled.Store(true)
			return preview.MayReplace(r, target, s.keys())
		default:
			slot.resumes.Store(r)
			result, diagnostics := s.planFromJournals(target)
			return result, append(diagnostics, s.dir.LeaveNote(s.peers.command, r, true)...)
		}
	}
	if noted != nil && note.Resumes {
		slot.resumes.Store(noted)
	} else if noted != nil && noted.HoldsMachineOf(target) {
		// The create will be refused. Only then does Terraform put the old object back, so this plan must pass.
		return preview.Replace(noted, target, s.keys())
	}
	return s.planFromJournals(target)
}

func (s *Service) planFromJournals(target *concerto.Target) (preview.Preview, diag.List) {
	unfinished, _, diagnostics := s.unfinishedCreate(target)
	switch {
	case diagnostics.Failed():
		return preview.Preview{}, diagnostics
	case unfinished != nil:
		return preview.Resume(unfinished, target, s.keys())
	}
	return preview.Change(record.New(), target, s.keys())
}
