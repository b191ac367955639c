package assembly

import (
	"context"
	"fmt"

	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/health"
	"terraform-provider-concerto/internal/store/workdir"
)

// Refresh merges the journal into a record and runs the checks. After errors the State is nil.
func (s *Service) Refresh(ctx context.Context, stored string) (*State, diag.List) {
	saved, diagnostics := decode(stored)
	if saved == nil {
		return nil, diagnostics
	}
	r, diagnostics := s.dir.Recall(saved)
	if diagnostics.Failed() {
		return nil, diagnostics
	}
	if r.Generation != saved.Generation {
		// The object goes on as its successor.
		s.peers.note(saved.Generation, stored, updated)
	}
	changed, current := r.Merged, r.Custody == custody.Saved
	if r.Merged {
		diagnostics = diag.Warn("The journal is ahead of the state", fmt.Sprintf(
			"An apply of assembly %q ended before Terraform had saved its result. "+
				"What it did has been read from the work directory.", r.Name))
	}
	inform := func() diag.List { return nil }
	diagnostics = append(diagnostics, s.sharePins(r.Record)...)
	if r.UsesExchange() && !s.settings.Unknown && current {
		// What the exchange shows is seldom news. The encoding is then the same.
		inform, changed = s.lookAtExchange(ctx, r.Record), true
	}
	if !s.settings.SkipChecks && current {
		observed, more := s.check(ctx, r)
		changed, diagnostics = changed || observed, append(diagnostics, more...)
	}
	if !s.settings.Unknown && current {
		changed = health.Revisit(ctx, r.Record, s.access(), s.settings.SkipChecks) || changed
	}
	if diagnostics = append(diagnostics, inform()...); ctx.Err() != nil {
		return nil, diag.Fail("The refresh was interrupted", "Nothing was changed.")
	}
	if changed {
		stored = r.Encode()
	}
	s.peers.note(r.Generation, stored, refreshed)
	return stateOf(r.Record, stored), diagnostics
}

func (s *Service) check(ctx context.Context, r workdir.Recalled) (changed bool, warnings diag.List) {
	round := health.Prepare(r.Record, s.keys(), s.settings.Secrets)
	if !r.Journalled {
		round.AskVacant()
	}
	if round.Empty() || s.settings.Unknown && !round.HasChecks() {
		return false, nil
	}
	if s.settings.Unknown {
		return false, diag.Warn("Checks were not run", "Part of the provider block is not known yet, so this plan sees no drift. Plan again after the apply.")
	}
	if err := s.dir.Create(); err != nil {
		return false, diag.Warn("Checks were not run", diag.Sentence(err)+" So this plan sees no drift. Free some space, or set `work_dir` in the provider block.")
	}
	return round.Run(ctx, s.access())
}
