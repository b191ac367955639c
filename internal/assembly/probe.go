package assembly

import (
	"context"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/health"
	"terraform-provider-concerto/internal/store/record"
)

// Probe takes a survey with the provider block's credentials.
func (s *Service) Probe(ctx context.Context, survey health.Survey) (health.Readings, diag.List) {
	// Without its credentials every host would fail, and the plan would act on that.
	if s.settings.Unknown {
		return health.Readings{}, diag.Fail("The probe cannot run yet",
			"Part of the provider block is not known before the apply. Give the probe a `depends_on` on what that part comes from.")
	}
	if _, here := survey.Hosts[concerto.Local]; here {
		if err := s.dir.Create(); err != nil {
			return health.Readings{}, diag.Fail("The work directory cannot be made", diag.Sentence(err)+" Set `work_dir` in the provider block to one that can.")
		}
	}
	pins, err := s.dir.Pins()
	if err != nil {
		return health.Readings{}, diag.Fail("The pinned host keys cannot be read",
			diag.Sentence(err)+" Delete that file. It is a copy, which the next refresh of its assembly writes again.")
	}
	return survey.Take(ctx, s.access(), pins)
}

// sharePins serves a work directory that has not seen the last apply.
func (s *Service) sharePins(r *record.Record) diag.List {
	if err := s.dir.SharePins(r.Generation, r.Pins()); err != nil {
		return diag.Warn("Probes cannot be told the pinned host keys", diag.Sentence(err)+" Until the work directory can be written, give their hosts a `host_key`.")
	}
	return nil
}
