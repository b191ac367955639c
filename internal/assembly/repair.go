package assembly

import (
	"context"
	"fmt"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/custody"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/planner"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

// Repair is an apply that makes the repairs of a refreshed record, and no change. applied is the configuration in the
// state, and unsaved is set if Terraform will not save the result. The State is nil if nothing has happened.
func (s *Service) Repair(ctx context.Context, refreshed string, applied *concerto.Target, unsaved bool) (*State, diag.List) {
	if s.settings.Unknown {
		return nil, diag.Fail("Part of the provider block is not known yet", "Nothing was run. Apply what it depends on.")
	}
	return s.locked(ctx, applied.Name, func() (*State, diag.List) { return s.repair(ctx, refreshed, applied, unsaved) })
}

func (s *Service) repair(ctx context.Context, refreshed string, applied *concerto.Target, unsaved bool) (*State, diag.List) {
	prior, diagnostics := s.recall(refreshed)
	if diagnostics.Failed() || prior.Custody == custody.Superseded {
		return nil, diagnostics
	}
	if plan, problems := preview.Repairs(prior.Record, applied, s.keys()); plan == nil {
		return nil, problems
	}
	a := s.newApply(updating, prior.Record, applied)
	// A change that is unfinished stays so, and is resumed as if nothing had come between. A repair that no state will
	// hold counts as cut off, since a state that is older than a finished apply is refused.
	a.repairsOnly, a.leavesOpen = true, prior.Open || unsaved
	a.fingerprint = record.Fingerprint{Digest: prior.Digest}
	return a.perform(ctx)
}

func (a *apply) planRepairs() (*planner.Plan, diag.List) {
	plan, diagnostics := preview.Repairs(a.record, a.target, a.keys())
	if plan == nil && !diagnostics.Failed() {
		return nil, diag.Fail("Nothing can be repaired any more", fmt.Sprintf(
			"What an earlier apply of assembly %q left on its hosts has changed the plan. The next round looks again.", a.record.Name))
	}
	return plan, diagnostics
}
