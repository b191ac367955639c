package assembly

import (
	"context"

	"terraform-provider-concerto/internal/concerto"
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
func (s *Service) PlanDestroy(stored string) diag.List {
	prior, diagnostics := s.recall(stored)
	if diagnostics.Failed() || prior.Superseded {
		return diagnostics
	}
	s.peers.note(prior.Generation, stored, leaving)
	s.dir.TakeNote(prior.Name)
	return preview.Destroy(prior.Record)
}

// PlanCreate previews a create. replaces is the generation that -replace destroys before it, if any.
// Terraform plans again at apply, without that knowledge, and accepts no other known value. So the
// Successor goes to the destroy, which leaves it in this process for that second plan.
func (s *Service) PlanCreate(ctx context.Context, target *concerto.Target, replaces string) (preview.Preview, Successor, diag.List) {
	successor := Successor{Name: target.Name, Protected: preview.Protected(target)}
	if replaced := s.peers.find(func(h held) bool { return h.record().Generation == replaces }); len(replaced) > 0 {
		old := replaced[0].own()
		result, diagnostics := preview.Replace(old, target, s.keys())
		// Only if the two would collide is the destroy sure to come first.
		if successor.NamesTeardown = old.Name == target.Name && old.HoldsMachineOf(target); !successor.NamesTeardown {
			return preview.Preview{}, successor, diagnostics
		}
		return result, successor, append(diagnostics, s.dir.LeaveNote(old, false)...)
	}
	result, diagnostics := s.planBesideState(ctx, target)
	// An object whose `name` changes is no namesake. If it is tainted, that shows only in that nothing is
	// planned for it. If it leaves, its own plan names its teardown, but not that it voids assumptions.
	for _, old := range s.peers.await(ctx, func(h held) bool {
		r, after := h.record(), record.New()
		after.SpendAssumptions(r, target)
		return r.Name != target.Name &&
			(h.purpose == undecided && !r.Creating && (h.refreshed || r.SharesMachine(target)) || h.purpose == leaving && len(after.Spent) > 0)
	}) {
		diagnostics = append(diagnostics, preview.WarnOfTeardown(old.own(), target)...)
	}
	for _, old := range s.peers.find(func(h held) bool { return h.purpose == leaving }) {
		diagnostics = append(diagnostics, preview.RefuseVoidedProtection(old.record(), target)...)
	}
	return result, successor, diagnostics
}

// planBesideState previews a create by what the state holds under its name, or else the work directory.
func (s *Service) planBesideState(ctx context.Context, target *concerto.Target) (preview.Preview, diag.List) {
	note, noted := s.dir.TakeNote(target.Name)
	for _, old := range s.peers.await(ctx, func(h held) bool { return h.record().Name == target.Name }) {
		r := old.own()
		switch noted = false; {
		case old.successor != nil && old.successor.NamesTeardown:
			return preview.Replace(r, target, s.keys())
		case old.purpose == updated, old.purpose == deleting:
		case r.Creating && old.purpose == undecided && r.SharesMachine(target):
			// A failed first apply is resumed, and not torn down.
			if recalled, diagnostics := s.dir.Recall(r.Clone()); diagnostics.Failed() {
				return preview.Preview{}, diagnostics
			} else if !recalled.Superseded {
				result, diagnostics := preview.Resume(recalled.Record, target, s.keys())
				return result, append(diagnostics, s.dir.LeaveNote(r, true)...)
			}
		default:
			// If this is an apply after all, Terraform rejects the unknown plan, and the destroy must not go ahead.
			s.peers.name(target.Name).stranded.Store(true)
			return preview.MayReplace(r, target, s.keys())
		}
	}
	if old, _ := decode(note.Record); noted && old != nil {
		if !note.Resumes {
			// The create will be refused. Only then does Terraform put the old object back, so this plan must pass.
			return preview.Replace(old, target, s.keys())
		}
		s.peers.name(target.Name).resumes.Store(&old.Generation)
	}
	unfinished, _, diagnostics := s.unfinishedCreate(target)
	switch {
	case diagnostics.Failed():
		return preview.Preview{}, diagnostics
	case unfinished != nil:
		return preview.Resume(unfinished, target, s.keys())
	}
	return preview.Change(record.New(), target, s.keys())
}
