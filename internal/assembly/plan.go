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
	return preview.Destroy(prior.Record)
}

// PlanCreate previews a create. replaces is the generation that -replace destroys before it, if any.
// Terraform plans again at apply, without that knowledge, and accepts no other known value. So the
// Successor goes to the destroy, which leaves it in this process for that second plan.
func (s *Service) PlanCreate(ctx context.Context, target *concerto.Target, replaces string) (preview.Preview, Successor, diag.List) {
	successor := Successor{Name: target.Name, Protected: preview.Protected(target)}
	namesake := func(h held) bool { return h.record().Name == target.Name && !h.record().Creating }
	if replaced := s.peers.find(func(h held) bool { return h.record().Generation == replaces }); len(replaced) > 0 {
		result, diagnostics := preview.Replace(replaced[0].record(), target, s.keys())
		if successor.NamesTeardown = namesake(replaced[0]); !successor.NamesTeardown {
			// The second plan could not tell that the two belong together.
			result = preview.Preview{}
		}
		return result, successor, diagnostics
	}
	for _, old := range s.peers.await(ctx, namesake) {
		switch {
		case old.purpose == leaving, old.purpose == undecided && old.refreshed:
			result, diagnostics := preview.MayReplace(old.record(), target, s.keys())
			return result, successor, diagnostics
		case old.purpose == undecided:
			// Should a destroy come before this create after all, Terraform may have rejected this plan.
			s.peers.name(target.Name).stranded.Store(true)
			fallthrough
		case old.successor != nil && old.successor.NamesTeardown:
			successor.NamesTeardown = true
			result, diagnostics := preview.Replace(old.record(), target, s.keys())
			return result, successor, diagnostics
		}
	}
	unfinished, _, diagnostics := s.unfinishedCreate(target)
	var result preview.Preview
	if unfinished != nil {
		result, diagnostics = preview.Resume(unfinished, target, s.keys())
	} else if !diagnostics.Failed() {
		result, diagnostics = preview.Change(record.New(), target, s.keys())
	}
	// A tainted object whose `name` changes is no namesake. It shows only in that nothing is planned for it.
	for _, old := range s.peers.await(ctx, func(h held) bool { return h.refreshed && h.purpose == undecided && !h.record().Creating }) {
		diagnostics = append(diagnostics, preview.WarnOfTeardown(old.record())...)
	}
	return result, successor, diagnostics
}
