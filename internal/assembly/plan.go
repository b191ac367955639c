package assembly

import (
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/store/record"
)

// Plan previews a create, if stored is empty, or an update. The Preview depends
// on the arguments alone; what the work directory knows goes into warnings.
func (s *Service) Plan(stored string, target *concerto.Target) (preview.Preview, diag.List) {
	if stored == "" {
		return s.planCreate(target)
	}
	prior, diagnostics := decode(stored)
	if prior == nil {
		return preview.Preview{}, diagnostics
	}
	s.dir.Acknowledge(prior)
	return preview.Change(prior, target, s.keys())
}

func (s *Service) planCreate(target *concerto.Target) (preview.Preview, diag.List) {
	result, diagnostics := preview.Change(record.New(), target, s.keys())
	if result.Status == nil {
		return result, diagnostics
	}
	found, more := s.dir.UnfinishedCreate(target, s.names.createdNow)
	if found != nil {
		more = preview.Resume(found.Record, target)
	}
	return result, append(diagnostics, more...)
}

// PlanDestroy refuses to destroy protected instances, and sums up the rest.
func (s *Service) PlanDestroy(stored string) diag.List {
	prior, diagnostics := s.recall(stored)
	if diagnostics.Failed() || prior.Superseded {
		return diagnostics
	}
	return preview.Destroy(prior.Record)
}
